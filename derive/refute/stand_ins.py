"""Makes a claim fit for trials: each declared function becomes a polynomial whose coefficients are symbols, and each
derivative has a value only where what it differentiates has one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.sheet import Signature, Symbol
from derive.core.substitute import fresh_local, fresh_name, transform
from derive.core.tree import SINGLE, Node, Shape, Size

_BLOCKS = ("constant", "linear", "square", "cube")


def is_coefficient(name: str) -> bool:
    return "#" in name


def testable(derived: Derived) -> Derived:
    """The sheet with its formulas made fit for trials."""
    sheet = derived.sheet
    changed = {
        name: entry._replace(formula=formula)
        for name, entry in sheet.definitions.items()
        if entry.formula and (formula := with_stand_ins(entry.formula, sheet.signatures)) is not entry.formula
    }
    coefficients = {
        node.name: Symbol(node, signature.place)
        for name, signature in sheet.signatures.items()
        for node in _coefficients(name, signature)
    }
    if not changed and not coefficients:
        return derived
    symbols = {**sheet.symbols, **coefficients}
    return Derived(replace(sheet, definitions={**sheet.definitions, **changed}, symbols=symbols))


def with_stand_ins(node: Node, signatures: Mapping[str, Signature]) -> Node:
    def rule(part: Node) -> Node:
        if part.op in DERIVATIVES:
            # The formula 1/x for the derivative of log(x) has a value at -1, where the derivative has none.
            return build.add(part, build.mul(build.ZERO, build.total(part.args[0])))
        return _polynomial(part, signatures[part.name]) if part.op == "apply" else part

    return transform(node, rule)


def _coefficients(name: str, signature: Signature) -> list[Node]:
    inputs = reduce(Size.plus, map(build.entry_count, signature.parameters))
    widths = (SINGLE, inputs, inputs, SINGLE)
    return [build.name(f"{name}#{block}", Shape(signature.result.rows, width)) for block, width in zip(_BLOCKS, widths)]


def _polynomial(application: Node, signature: Signature) -> Node:
    """a + B s + C s² + d (Σ s)³ in each column, where s holds all entries of the arguments."""
    columns = [_by_columns(arg) for arg in application.args]
    stacked = columns[0] if len(columns) == 1 else build.make("vcat", *columns)
    terms = (stacked, build.power(stacked, build.TWO), build.power(build.total(stacked), build.number(3)))
    constant, *factors = _coefficients(application.name, signature)
    column = reduce(build.add, map(build.times, factors, terms), constant)
    if application.shape.is_column:
        return column
    return build.times(column, build.make("ones", build.ONE, build.cols(application)))


def _by_columns(matrix: Node) -> Node:
    if matrix.shape.is_column:
        return matrix
    column = fresh_local("j", matrix)
    return build.fold("vcat", column, build.span(build.ONE, build.cols(matrix)), build.index(matrix, build.ALL, column))


def written_out(
    name: str,
    signature: Signature,
    shapes: Sequence[tuple[int, int]],
    coefficients: Mapping[str, Sequence[Fraction]],
    taken: Sequence[str],
) -> tuple[Node, Node]:
    """The function applied to its parameters, and its formula. `shapes` are those of the parameters and the result."""
    parameters: list[Node] = []
    for shape in signature.parameters:
        wanted = "t" if len(signature.parameters) == 1 else f"t{len(parameters) + 1}"
        parameters.append(build.local(fresh_name(wanted, [*taken, *[node.name for node in parameters]]), shape))
    inputs = [
        build.entry(node, row, column)
        for node, (height, width) in zip(parameters, shapes)
        for column in range(width)
        for row in range(height)
    ]
    squares = [build.power(entry, build.TWO) for entry in inputs]
    terms = ([build.ONE], inputs, squares, [build.power(reduce(build.add, inputs), build.number(3))])
    height, width = shapes[-1]
    entries = []
    for row in range(height):
        weighted = [
            (coefficients[f"{name}#{block}"][row * len(nodes) + position], node)
            for block, nodes in zip(_BLOCKS, terms)
            for position, node in enumerate(nodes)
        ]
        entries += [build.signed_sum((c > 0, _scaled(abs(c), node)) for c, node in weighted if c)] * width
    head = Node("apply", tuple(parameters), name, shape=signature.result)
    return head, entries[0] if signature.result.is_scalar else build.matrix(entries, width)


def _scaled(size: Fraction, node: Node) -> Node:
    return build.number(size) if node is build.ONE else node if size == 1 else build.mul(build.number(size), node)
