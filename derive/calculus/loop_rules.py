"""The differentials of what binds a variable: sums and their kin, iterations, and searches."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from derive.calculus import programmes
from derive.calculus.parts import added, attains, flattened, only_if
from derive.core import build
from derive.core.build import ALWAYS, ONE, add, div, entrywise, make, mul, neg, sub, times
from derive.core.errors import SheetError
from derive.core.operations import POINT_SEARCHES
from derive.core.substitute import fresh_local, fresh_name, substitute
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.differential import Differential


def _fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    if variable in d.tangents or any(variable in tangent.free for tangent in d.tangents.values()):
        other = fresh_local(variable.name, node, *d.tangents, *d.tangents.values(), variable, shape=variable.shape)
        return d.of(_refolded(node, other, source, other), out)
    if source.op == "groups" and (node.kind == "prod" or d.of(source)):
        return d.of(_unrolled(node))
    is_entries = source.op not in ("span", "groups", "batches")
    if is_entries and (node.kind == "prod" or d.of(source)):
        entries, place = flattened(source), fresh_local("i", node)
        return d.of(_refolded(node, place, build.span(ONE, build.rows(entries)), build.index(entries, place)), out)
    d.require_constant(node, "the range of a loop", source)
    result = _FOLDS[node.kind](d, node, out)
    edges = d.of_truth(condition)
    return added([result, edges and build.fold("sum", variable, source, edges)])


def _refolded(node: Node, variable: Node, source: Node, taken: Node) -> Node:
    old, _, body, condition = node.args
    return build.fold(node.kind, variable, source, substitute(body, {old: taken}), substitute(condition, {old: taken}))


def _unrolled(node: Node) -> Node:
    variable, source, body, condition = node.args
    if condition is not ALWAYS:
        raise SheetError("no derivative can be taken through a filtered loop over a list of lists", node=node)
    parts = [substitute(body, {variable: group}) for group in source.args]
    if node.kind in ("hcat", "vcat"):
        return make(node.kind, *parts)
    return reduce({"sum": add, "prod": mul}.get(node.kind) or (lambda a, b: entrywise(node.kind, a, b)), parts)


def _linear_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    is_listed = node.kind == "vcat" and body.is_scalar and condition is ALWAYS and source.op == "span"
    entry = build.index(out, add(sub(variable, source.args[0]), ONE)) if is_listed and out.op == "name" else None
    change = d.of(body, entry and d.lowering.tidy.visit(entry))
    return change and build.fold(node.kind, variable, source, change, condition)


def _product_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    change = d.of(body)
    if change is None:
        return None
    if out in d.nonzero:
        return mul(out, build.fold("sum", variable, source, div(change, body), condition))
    if source.op == "batches":
        raise SheetError("no derivative can be taken through a product over batches; sum the logarithms", node=node)
    other = fresh_local("j", node, variable)
    _, _, factor, allowed = _refolded(node, other, source, other).args
    differs = build.compare("!=", other, variable)
    allowed = differs if allowed is ALWAYS else make("logic", differs, allowed, kind="and")
    others = build.fold("prod", other, source, factor, allowed)
    return build.fold("sum", variable, source, mul(others, change), condition)


def _extreme_fold(d: Differential, node: Node, out: Node) -> Node | None:
    variable, source, body, condition = node.args
    change, winner = d.of(body), attains(body, out)
    is_alone = build.compare("=", build.fold("sum", variable, source, winner, condition), ONE)
    return change and only_if(is_alone, build.fold("sum", variable, source, mul(winner, change), condition))


_FOLDS = {
    **dict.fromkeys(("sum", "vcat", "hcat"), _linear_fold),
    **dict.fromkeys(("max", "min"), _extreme_fold),
    "prod": _product_fold,
}


def _iterate(d: Differential, node: Node, _: Node) -> Node | None:
    """Forward mode: the same iteration, with a tangent carried beside each state."""
    taken = {part.name for root in (node, *d.tangents.values()) for part in root.walk() if part.is_variable}
    carried = {}
    for variable, _, _ in node.states:
        carried[variable] = build.local(fresh_name(f"d{variable.name}", taken), variable.shape)
        taken.add(carried[variable].name)
    inner = d.within(carried, hidden=[index for index, _, _ in node.loops])
    ranges = [part for loop in node.loops for part in loop[1:]]
    inner.require_constant(node, "the range or filter of an iteration", *ranges)
    tangents: list[Node] = []
    for variable, start, update in node.states:
        tangents += [carried[variable], d.or_zeros(start), inner.or_zeros(update)]
    return make(node.op, *tangents, *node.args, state_count=2 * node.state_count)


def _implicit(d: Differential, node: Node, out: Node) -> Node | None:
    """The implicit function theorem, for the equation that a solution or a minimiser satisfies."""
    variable = node.args[0]
    if node.domain not in ("", "positive"):
        raise SheetError(f"no derivative can be taken through {node.op} over the {node.domain} values", node=node)
    if not variable.shape.is_column:
        raise SheetError(f"a derivative through {node.op} needs a scalar or a vector as its variable", node=node)
    equation = flattened(sub(*node.args[1:]) if node.op == "solve" else d.lowering.gradient(node.args[1], variable))
    return _change_of_root(d, equation, variable, out)


def _change_of_root(d: Differential, equation: Node, variable: Node, out: Node) -> Node | None:
    change = d.within({}, hidden=[variable]).of(equation)
    jacobian = d.lowering.jacobian(equation, variable)
    inverse = div(ONE, jacobian) if jacobian.is_scalar else make("inv", jacobian)
    return change and substitute(neg(times(inverse, change)), {variable: out})


def _implicit_joint(d: Differential, node: Node, _: Node) -> Node | None:
    system = programmes.defining_system(node, d.lowering.gradient, *d.tangents, *d.tangents.values())
    change = _change_of_root(d, system.zero, system.vector, system.root)
    return change and substitute(system.result, {system.vector: change})


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    "fold": _fold,
    **dict.fromkeys(("iterate", "iterates"), _iterate),
    **dict.fromkeys(POINT_SEARCHES, _implicit),
    "joint": _implicit_joint,
}
