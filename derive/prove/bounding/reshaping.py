"""Takes a formula apart into terms, factors and entries, and puts it together again as a person would write it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from derive.algebra import written
from derive.algebra.properties.sign import constant
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.steps import Step
from derive.core.substitute import fresh_name, substitute, transform
from derive.core.tree import Node

# The sums and other loops around a part, outermost first.
Loops = tuple[Node, ...]


def summands(node: Node) -> list[Node]:
    """The terms of a sum. One that is subtracted has a minus in front."""
    return [term if sign > 0 or term is build.ZERO else build.neg(term) for sign, term in written.summands(node)]


def added(terms: Iterable[Node]) -> Node:
    signed = [pair for term in terms for pair in written.summands(term)]
    return build.signed_sum((sign > 0, part) for sign, part in signed if part is not build.ZERO)


class Factors(NamedTuple):
    """A sign, scalars above and below the line, and matrices. Unlike `written.Product`, it merges no powers."""

    sign: int = 1
    above: tuple[Node, ...] = ()
    below: tuple[Node, ...] = ()
    matrices: tuple[Node, ...] = ()

    def times(self, other: Factors) -> Factors:
        return Factors(self.sign * other.sign, *[a + b for a, b in zip(self[1:], other[1:])])

    def scaling(self, node: Node) -> Node:
        """The product, with the node in place of its matrices."""
        return self._replace(matrices=()).times(factors(node)).node

    def without(self, place: int) -> Factors:
        return self._replace(above=self.above[:place] + self.above[place + 1 :])

    @property
    def node(self) -> Node:
        above, below = list(self.above), []
        for factor in self.below:
            above.remove(factor) if factor in above else below.append(factor)
        above.sort(key=lambda factor: factor.op != "number")
        above += [reduce(build.times, self.matrices)] if self.matrices else []
        result = reduce(build.mul, above) if above else build.ONE
        result = build.div(result, reduce(build.mul, below)) if below else result
        return result if self.sign > 0 else build.neg(result)


def factors(node: Node) -> Factors:
    """The node as a product. A product of matrices is one factor."""
    args = node.args
    if node.op == "neg":
        return Factors(-1).times(factors(args[0]))
    if node.op == "number" and node.value < 0:
        return Factors(-1).times(factors(build.number(-node.value)))
    if node.op == "mul" and (args[0].is_scalar or args[1].is_scalar):
        return factors(args[0]).times(factors(args[1]))
    if node.op == "div" and args[1].is_scalar:
        sign, above, below, _ = factors(args[1])
        return factors(args[0]).times(Factors(sign, below, above))
    if node is build.ONE:
        return Factors()
    return Factors(above=(node,)) if node.is_scalar else Factors(matrices=(node,))


def matrix_factors(node: Node) -> Factors:
    """The node as a product, with each product of matrices in it taken apart."""
    if node.op == "transpose" and node.args[0].op in ("matmul", "transpose"):
        inner = matrix_factors(node.args[0])
        return inner._replace(matrices=tuple(map(build.flipped, inner.matrices[::-1])))
    if node.op == "matmul":
        return matrix_factors(node.args[0]).times(matrix_factors(node.args[1]))
    whole = factors(node)
    if whole.matrices in ((), (node,)):
        return whole
    return whole._replace(matrices=()).times(matrix_factors(whole.matrices[0]))


def bare_matrices(node: Node) -> tuple[Node, ...]:
    """The matrices of a product that has no sign and no scalar factor; else none."""
    whole = matrix_factors(node)
    return whole.matrices if whole == Factors(matrices=whole.matrices) else ()


def trace_as_sum(matrix: Node, i: Node) -> Node:
    return written.summed(i, matrix, build.index(matrix, i, i))


def product(*nodes: Node) -> Node:
    return reduce(Factors.times, map(factors, nodes), Factors()).node


def reciprocal(node: Node) -> Node:
    return factors(build.div(build.ONE, node)).node


def squared(node: Node) -> Node:
    def each(part: Node) -> Node:
        if part.function == "sqrt":
            return part.args[0]
        if part.op == "number":
            return build.number(part.value**2)
        return build.power(part.args[0] if part.function == "abs" and part.args[0].op == "matmul" else part, build.TWO)

    _, above, below, _ = factors(node)
    return Factors(1, tuple(map(each, above)), tuple(map(each, below))).node


def magnitude(node: Node) -> Node:
    """|x| or ‖x‖."""
    return build.entrywise("abs", node) if node.is_scalar else build.make("norm", node)


def entry(node: Node, row: Node, column: Node = build.ONE) -> Node:
    """An entry, with the index moved as far inside as it goes."""
    args = node.args
    if node.is_scalar:
        return node
    if node.op in SPREADING:
        return build.rebuild(node, [entry(arg, row, column) for arg in args])
    if node.op == "transpose":
        return entry(args[0], column, row)
    if node.op == "ones":
        return build.ONE
    is_listed = (node.op, node.kind) == ("fold", "vcat") and args[2].is_scalar and args[3] is build.ALWAYS
    if is_listed and args[1].op == "span" and args[1].args[0] is build.ONE:
        return substitute(args[2], {args[0]: row})
    if node.op == "diagonal":
        return build.index(args[0], row, row)
    if node.op == "matmul" and all(arg.op == "name" for arg in args):
        left = args[0] if args[0].shape.is_row else build.index(args[0], row, build.ALL)
        return build.times(left, args[1] if args[1].shape.is_column else build.index(args[1], build.ALL, column))
    if node.op == "index" and all(pick is build.ALL or pick.is_scalar for pick in args[1:]):
        return build.index(args[0], *[new if old is build.ALL else old for old, new in zip(args[1:], (row, column))])
    return build.index(node, row, column)


def over_entries(kind: str, body: Node, taken: Iterable[str] = ()) -> Node:
    """The sum, product or extreme of an array's entries, written with indices."""
    names = {*taken, *(variable.name for variable in body.free)}
    picks, loops = [], []
    for size in (build.rows(body), build.cols(body)):
        picks.append(build.ONE if size is build.ONE else build.local(fresh_name("i", names)))
        names.add(picks[-1].name)
        loops += [(picks[-1], build.span(build.ONE, size))] * (size is not build.ONE)
    result = entry(body, *picks)
    for index, source in reversed(loops):
        result = build.fold(kind, index, source, result)
    return result


def is_table(node: Node) -> bool:
    """Whether it is [f(i, j) for i in …, j in …]."""
    inner = node.args[2] if node.op == "fold" else node
    return inner.op == "fold" and {node.kind, inner.kind} == {"hcat", "vcat"} and inner.args[2].is_scalar


def nest(node: Node) -> tuple[Loops, Node]:
    """The sums that stand one directly inside another, and their term."""
    loops: Loops = ()
    while written.is_sigma(node):
        loops, node = (*loops, node), node.args[2]
    return loops, node


def under(loops: Sequence[Node], body: Node) -> Node:
    """The same loops around another term."""
    for loop in reversed(loops):
        body = build.with_argument(loop, 2, body)
    return body


def with_means_written(node: Node) -> Node:
    """The node with each mean as the sum and quotient that it is printed as."""
    return transform(node, lambda part: written.body_of(part) if written.is_mean(part) else part)


def with_indices(node: Node, taken: frozenset[str] = frozenset()) -> Node:
    """The node with an index in each sum of entries, and none inside the scope of its namesake."""

    def indexed(part: Node) -> Node:
        is_plain = part.op == "reduce" and not part.args[0].shape.unknown
        return over_entries(part.kind, part.args[0]) if is_plain else part

    return written.unshadowed(transform(node, indexed), taken)


def with_distinct_indices(step: Step) -> Step:
    """The step with no index bound where it is in use already."""
    lines = step.lines
    picks = {pick for line in lines for part in line.walk() if part.op == "index" for pick in part.args[1:]}
    taken = frozenset(free.name for line in lines for free in line.free if free.op == "local" and free in picks)
    return step.with_lines(lambda line: with_indices(line, taken) if taken else written.unshadowed(line))


def logarithm(node: Node) -> Node:
    """The logarithm of a product or a power of positive numbers, as a sum."""
    if node.op == "pow":
        exponent = node.args[1]
        return product(exponent, logarithm(node.args[0])) if constant(exponent) != 0 else build.ZERO
    if (node.op, node.kind) == ("fold", "prod"):
        return build.fold("sum", node.args[0], node.args[1], logarithm(node.args[2]), node.args[3])
    if node.op == "mul":
        return added(map(logarithm, node.args))
    return node.args[0] if node.function == "exp" else build.entrywise("log", node)
