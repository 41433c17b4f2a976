"""Makes a claim fit for trials: each declared function becomes a formula that has its properties, with symbols for
coefficients, and each derivative has a value only where what it differentiates has one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, reduce
from typing import NamedTuple

from derive.algebra.simplify import simplify
from derive.calculus.derived import Derived
from derive.calculus.lexical import expressions
from derive.core import build, declared
from derive.core.operations import APPLICATIONS, DERIVATIVES, LIMITING
from derive.core.sheet import Sheet, Signature, Symbol
from derive.core.substitute import fresh_local, fresh_name, transform
from derive.core.tree import SINGLE, Node, Shape, Size
from derive.syntax.record_formulas import formula

# Functions of one number, and their properties. A sum with nonnegative weights keeps those that they share.
_RATIONAL = {
    "x": "convex, concave, increasing",
    "-x": "convex, concave, decreasing",
    "x^2": "strictly convex, nonnegative",
    "-x^2": "strictly concave",
    "x^3": "increasing",
    "-x^3": "decreasing",
    "1/(1 + x^2)": "positive",
    "x^4": "strictly convex, nonnegative",
    "-x^4": "strictly concave",
}
# These are slower, and overflow, so they serve only where the others are too few.
_EXPONENTIAL = {
    "exp(x)": "strictly convex, increasing, positive",
    "exp(-x)": "strictly convex, decreasing, positive",
    "-exp(-x)": "strictly concave, increasing",
    "-exp(x)": "strictly concave, decreasing",
    "sigmoid(x)": "increasing, positive",
    "sigmoid(-x)": "decreasing, positive",
}


class _Term(NamedTuple):
    """A coefficient times a function g of the entries s of the arguments. The forms:

    constant  c       each  Σ cᵢ g(sᵢ)      total  c Σ g(sᵢ)      of sum  c g(Σ sᵢ)      ridge  c g(pᵀs + q)
    """

    form: str
    g: str = "x"
    is_signed: bool = False
    # The strict properties that the whole has where the coefficient is not 0.
    gives: frozenset[str] = frozenset()


def is_coefficient(name: str) -> bool:
    return "#" in name


def _inputs(signature: Signature) -> Size:
    return reduce(Size.plus, map(build.entry_count, signature.parameters))


@cache
def _terms(properties: frozenset[str], has_one_input: bool) -> list[_Term]:
    if not properties:
        return [_Term("constant"), _Term("each"), _Term("each", "x^2"), _Term("of sum", "x^3")]
    weak = {declared.PROPERTIES[word] for word in properties}
    strict = properties - weak

    def fitting(table: Mapping[str, str]) -> dict[str, frozenset[str]]:
        listed = {g: words.split(", ") for g, words in table.items()}
        return {
            g: strict.intersection(own) for g, own in listed.items() if weak <= {*map(declared.PROPERTIES.get, own)}
        }

    functions = fitting(_RATIONAL)
    functions |= fitting(_EXPONENTIAL) if len(functions) < 2 else {}
    terms = [_Term("constant", "x", "nonnegative" in weak, strict & {"positive"})]
    terms += [_Term("ridge", g, True, own if has_one_input else own & {"positive"}) for g, own in functions.items()]
    for word in () if has_one_input else sorted(strict - {"positive"}):
        terms.append(next(_Term("total", g, True, frozenset([word])) for g, own in functions.items() if word in own))
    return terms


def _coefficients(name: str, signature: Signature) -> dict[str, Symbol]:
    """Each by its role: the place of its term, with p or q after it for those inside a ridge."""
    inputs, found = _inputs(signature), {}
    is_monotone = bool(declared.directions(declared.properties(signature, ())))

    def add(role: str, rows: Size, cols: Size, is_signed: bool) -> None:
        node = build.name(f"{name}#{role}", Shape(rows, cols))
        found[role] = Symbol(node, signature.place, frozenset(["nonnegative"] * is_signed))

    for place, term in enumerate(_terms(signature.properties, inputs == SINGLE)):
        add(f"{place}", signature.result.rows, inputs if term.form == "each" else SINGLE, term.is_signed)
        if term.form == "ridge" and inputs != SINGLE:
            add(f"{place}p", SINGLE, inputs, is_monotone)
        if term.form == "ridge" and term.g.strip("-") != "x":
            add(f"{place}q", SINGLE, SINGLE, False)
    return found


def _formula(signature: Signature, inputs: Sequence[Node] | Node, coefficients: Mapping[str, Node]) -> Node:
    """The stand-in. Its inputs are one column that holds them all, or else a list, of which it acts on each entry."""

    def weighted(row: Node | None, g: str = "x") -> Node:
        if isinstance(inputs, Node):
            return build.times(row, formula(g, x=inputs)) if row else build.total(formula(g, x=inputs))
        values = [formula(g, x=entry) for entry in inputs]
        return reduce(build.add, [build.mul(build.entry(row, 0, k), v) if row else v for k, v in enumerate(values)])

    terms = _terms(signature.properties, _inputs(signature) == SINGLE)
    weights = [coefficients[f"{place}"] for place in range(len(terms))]
    for word in sorted({word for term in terms for word in term.gives}):
        # Where none of the terms that give a strict property is there, the first is put in.
        places = [place for place, term in enumerate(terms) if word in term.gives]
        total = reduce(build.add, [weights[place] for place in places])
        is_missing = build.compare("=", total, build.ZERO)
        if not total.free:
            is_missing = build.number(int(not any(part.value for part in total.walk())))
        weights[places[0]] = build.add(weights[places[0]], is_missing)

    def value(place: int, term: _Term) -> Node:
        if term.form in ("constant", "each"):
            return weights[place] if term.form == "constant" else weighted(weights[place], term.g)
        if term.form == "total":
            return build.mul(weights[place], weighted(None, term.g))
        inner, shift = weighted(coefficients.get(f"{place}p")), coefficients.get(f"{place}q")
        return build.mul(weights[place], formula(term.g, x=build.add(inner, shift) if shift else inner))

    whole = reduce(
        build.add, [value(*pair) for pair in enumerate(terms) if not (signature.is_integrated and "/" in pair[1].g)]
    )
    return build.mul(whole, formula("exp(-x)", x=weighted(None, "x^2"))) if signature.decays else whole


def testable(derived: Derived) -> Derived:
    """The sheet with its formulas made fit for trials."""
    sheet = derived.sheet
    if sheet.signatures and any(root.contains(*LIMITING) for root in expressions(sheet)):
        is_improper = any(root.contains("inf") for root in expressions(sheet))
        decaying = {
            name: own._replace(is_integrated=True, decays=is_improper and not own.properties & declared.SHAPING)
            for name, own in sheet.signatures.items()
        }
        sheet = replace(sheet, signatures=decaying)
    changed = {
        name: entry._replace(formula=formula)
        for name, entry in sheet.definitions.items()
        if entry.formula and (formula := with_stand_ins(entry.formula, sheet.signatures)) is not entry.formula
    }
    coefficients = {
        symbol.node.name: symbol
        for name, signature in sheet.signatures.items()
        for symbol in _coefficients(name, signature).values()
    }
    if not changed and not coefficients:
        return derived
    symbols = {**sheet.symbols, **coefficients}
    return Derived(replace(sheet, definitions={**sheet.definitions, **changed}, symbols=symbols))


def with_stand_ins(node: Node, signatures: Mapping[str, Signature]) -> Node:
    def rule(part: Node) -> Node:
        if part.op in DERIVATIVES:
            # The formula 1/x for the derivative of log(x) has a value at -1, where the derivative has none.
            return _also_reading(part, part.args[0])
        if part.op not in APPLICATIONS:
            return part
        name, by = declared.split_name(part.name)
        signature = signatures[name]
        coefficients = {role: symbol.node for role, symbol in _coefficients(name, signature).items()}

        def value(args: Sequence[Node]) -> Node:
            if signature.is_entrywise:
                # A constant must be spread over the entries too.
                spread = build.mul(build.ZERO, reduce(build.add, args))
                return build.add(_formula(signature, args, coefficients), spread)
            columns = [_by_columns(arg) for arg in args]
            column = _formula(
                signature, columns[0] if len(columns) == 1 else build.make("vcat", *columns), coefficients
            )
            cols = build.size_node(signature.result.cols)
            return column if signature.result.is_column else build.times(column, build.make("ones", build.ONE, cols))

        return _differentiated(part, signature, value) if by else value(part.args)

    return transform(node, rule)


def _also_reading(node: Node, other: Node) -> Node:
    return build.add(node, build.mul(build.ZERO, build.total(other)))


def _differentiated(node: Node, signature: Signature, value: Callable[[Sequence[Node]], Node]) -> Node:
    """The derivative that a node applies, as one that is still to be taken of the function's formula."""
    args, by = list(node.args), declared.split_name(node.name)[1]
    if node.op == "apply_each" and not node.is_scalar:
        ones = build.make("ones", build.rows(node), build.cols(node))
        args = [build.mul(arg, ones) if arg.is_scalar else arg for arg in args]
    # A size in the caller's indices would mean something else in the body.
    shapes = [build.resize(a.shape, lambda size: Node("rows", (size,)) if size.reads_locals else size) for a in args]
    points = [build.local(f"t{k}", shape) for k, shape in enumerate(shapes)]
    count = len(signature.parameters)
    body, positions = value(points[:count]), points[count:]
    for order, k in enumerate(by):
        own, added = declared.axes(signature, by[:order]), declared.sides(signature.parameters[k])
        if (needed := min(len(own), 2) + len(added) - 2) > 0:
            picks = [positions.pop(0) for _ in range(needed)]
            body = build.index(body, *([build.ONE, *picks] if own == [1] else [*picks, build.ALL][:2]))
        if node.op == "apply_each" and not node.is_scalar:
            body = build.make("grad", build.total(body), points[k])
        else:
            is_number = max(needed, 0) == len(own[:2])
            body = build.make("diff" if not added else "grad" if is_number else "jacobian", body, points[k])
    body = _also_reading(body, value(points[:count]))
    return build.make("call", body, *[part for pair in zip(points, args) for part in pair], name=node.name)


def _by_columns(matrix: Node) -> Node:
    if matrix.shape.is_column:
        return matrix
    column = fresh_local("j", matrix)
    return build.fold("vcat", column, build.span(build.ONE, build.cols(matrix)), build.index(matrix, build.ALL, column))


def written_out(
    sheet: Sheet, name: str, shapes: Sequence[tuple[int, int]], values: Mapping[str, Sequence[Fraction]]
) -> tuple[Node, Node]:
    """The function applied to its parameters, and its formula. `shapes` are those of the parameters and the result."""
    signature, parameters = sheet.signatures[name], list[Node]()
    for shape in signature.parameters:
        wanted = "t" if len(signature.parameters) == 1 else f"t{len(parameters) + 1}"
        taken = [*sheet.symbols, *sheet.definitions, *[node.name for node in parameters]]
        parameters.append(build.local(fresh_name(wanted, taken), shape))
    inputs = [
        build.entry(node, row, column)
        for node, (height, width) in zip(parameters, shapes)
        for column in range(width)
        for row in range(height)
    ]
    height, width = shapes[-1]

    def row_of(role: str, symbol: Symbol, row: int) -> Node:
        entries, count = values[symbol.node.name], 1 if symbol.node.shape.is_column else len(inputs)
        start = row * count * role.isdecimal()
        return build.scalar_or_matrix(map(build.number, entries[start : start + count]), count)

    entries = []
    for row in range(height):
        numbers = {role: row_of(role, symbol, row) for role, symbol in _coefficients(name, signature).items()}
        entries += [simplify(_formula(signature, inputs, numbers), sheet)] * width
    head = Node("apply", tuple(parameters), name, shape=signature.result)
    return head, entries[0] if signature.result.is_scalar else build.matrix(entries, width)
