"""The small formulas, events and queries that all the methods build."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from derive.algebra.properties.sign import constant
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import product
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.queries import Query, whole
from derive.core.steps import Step
from derive.core.substitute import transform
from derive.core.tree import NEGATED, RELATIONS, Node


def column(node: Node) -> Node:
    return node if node.shape.is_column else build.flipped(node)


def flipped(node: Node) -> Node:
    """The transpose. A scalar gets no mark."""
    return node if node.is_scalar else build.flipped(node)


def stack(columns: Sequence[Node]) -> Node:
    if len(columns) == 1:
        return columns[0]
    return build.matrix(columns) if all(part.is_scalar for part in columns) else build.make("vcat", *columns)


def filled_with(value: Node, like: Node) -> Node:
    return product(value, filled("ones", like)) if value.is_scalar and not like.is_scalar else value


def determinant(spread: Node) -> Node:
    return spread if spread.is_scalar else build.make("det", spread)


def square(node: Node) -> Node:
    return build.power(node, build.TWO)


def outer(u: Node, v: Node) -> Node:
    return square(u) if u is v and u.is_scalar else build.times(u, flipped(v))


def covariance_query(u: Node, v: Node, conditions: Iterable[Node] = ()) -> Node:
    return (Query("Var", (u,), tuple(conditions)) if u is v else Query("Cov", (u, v), tuple(conditions))).node


def covariance_by_means(u: Node, v: Node, mean: Callable[[Node], Node]) -> Node:
    """E[uvᵀ] − E[u] E[v]ᵀ."""
    means = outer(mean(u), mean(v))
    return build.sub(mean(outer(u, v)), means)


def all_of(tests: Sequence[Node]) -> Node:
    """One scalar test that they all hold, in every entry."""
    return tests[0] if len(tests) == 1 and tests[0].is_scalar else build.make("logic", *tests, kind="and")


def only_if(tests: Sequence[Node], value: Node) -> Node:
    """The value where the tests hold, and 0 elsewhere."""
    return build.make("cases", all_of(tests), value, filled("zeros", value)) if tests else value


def negation(event: Node) -> Node:
    if event.op == "compare" and event.is_scalar:
        return build.compare(NEGATED[event.relation], *event.args)
    return event.args[0] if event.kind == "not" else build.make("logic", event, kind="not")


def inclusion_exclusion(union: Node, probability: Callable[..., Node], rest: Sequence[Node] = ()) -> Node:
    """P(a or b) = P(a) + P(b) − P(a, b), each together with the `rest`."""
    a, b = union.args[0], build.rebuild(union, union.args[1:]) if union.args[2:] else union.args[1]
    return build.sub(build.add(probability(a, *rest), probability(b, *rest)), probability(a, b, *rest))


def at_own_values(variables: Iterable[Node]) -> tuple[Node, ...]:
    """The events x = x, which print as the x of p(x)."""
    return tuple(build.compare("=", variable, variable) for variable in variables)


def are_disjoint(a: Node, b: Node) -> bool:
    """Whether two names, or parts of names, surely have no entry in common."""

    def is_after(one: Node, other: Node) -> bool:
        first, last = (pick.args[end] if pick.op == "span" else pick for pick, end in ((one, 0), (other, 1)))
        if first.is_integer and last.is_integer:
            return first.value > last.value
        gap = constant(simplify(build.sub(first, last)))
        return gap is not None and gap > 0

    picks = [pair for pair in zip(a.args[1:], b.args[1:]) if build.ALL not in pair and pair[0] is not pair[1]]
    return whole(a) is not whole(b) or any(is_after(x, y) or is_after(y, x) for x, y in picks)


def in_step(step: Step, change: Callable[[Node], Node]) -> Step:
    return step.with_nodes(change)._replace(substeps=tuple(in_step(own, change) for own in step.substeps))


def with_positions(node: Node) -> Node:
    """The node with each index that is arithmetic on numbers worked out, so that h[3 - 1] is h[2]."""

    def position(pick: Node) -> Node:
        value = constant(pick)
        return pick if value is None else build.number(value)

    def rule(part: Node) -> Node:
        return build.rebuild(part, [part.args[0], *map(position, part.args[1:])]) if part.op == "index" else part

    return transform(node, rule)


def is_zero(node: Node) -> bool:
    return node is build.ZERO or node.op == "zeros" or (node.op == "matrix" and set(node.args) == {build.ZERO})


def settled(node: Node) -> Node:
    """The node with the choices made that numbers settle, and without the 0s and 1s that do nothing."""

    def rule(part: Node) -> Node:
        match part.op, part.args:
            case "cases", (test, a, b) if test.op == "compare" and (gap := constant(build.sub(*test.args))) is not None:
                branch = a if RELATIONS[test.relation](gap, 0) else b
                return branch if branch.shape == part.shape else part
            case "index", (array, *picks) if array.op in ("matrix", "eye") and all(pick.is_integer for pick in picks):
                return simplify(part)
            case "pow", (base, exponent) if part.is_scalar and (power := constant(exponent)) in (0, 1):
                return base if power else build.ONE
            case "sub" | "add" | "div" | "mul", (a, b) if b is (build.ZERO if part.op in ("add", "sub") else build.ONE):
                return a
            case "sub", (a, b) if is_zero(b) and a.shape == part.shape:
                return a
            case "pow", (build.ONE, _) if part.is_scalar:
                return build.ONE
            case "mul", (build.ONE, b):
                return b
            case "map", (build.ONE,) if part.function == "Gamma":
                return build.ONE
            case "div", (a, b) if (
                a.function == b.function == "Gamma" and simplify(build.sub(*a.args, *b.args)) is build.ONE
            ):
                return b.args[0]
        return part

    return transform(node, rule)
