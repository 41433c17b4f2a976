"""Equations read as the values of draws, and those among them that depend on only one unknown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from derive.algebra.simplify.as_written import product
from derive.core import build
from derive.core.queries import law, whole
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.gaussian.affine_terms import picked
from derive.probability.inference import Inference
from derive.probability.model.common_formulas import are_disjoint, column, filled_with, with_positions
from derive.probability.model.stated_laws import Law
from derive.probability.model.variables import Variable


class Observation(NamedTuple):
    """A draw, or with loops a plate of them, and its value."""

    law: Law
    value: Node
    loops: tuple[tuple[Node, Node], ...] = ()

    def over_all(self, kind: str, term: Node) -> Node:
        """The sum or the product over the plate."""
        for index, source in reversed(self.loops):
            if index in term.free or kind not in ("sum", "prod"):
                term = build.fold(kind, index, source, term)
            elif term is not build.ONE or kind == "sum":
                term = product(build.rows(source), term) if kind == "sum" else build.power(term, build.rows(source))
        return term


class Evidence(NamedTuple):
    """Events whose laws read nothing random but `unknown` and one another. With no unknown they only fix values."""

    unknown: Variable | None
    events: tuple[Node, ...]
    # Their laws have the observed values in them.
    observations: tuple[Observation, ...]
    values: dict[Node, Node]

    def put_in(self, node: Node) -> Node:
        names = {name: value for name, value in self.values.items() if name.op == "name"}
        return transform(substitute(node, names), lambda part: self.values.get(part, part))


def _observed(work: Inference, event: Node) -> tuple[Node, Node, list[Observation]] | None:
    """What the event fixes, its value, and the draws."""
    if event.relation != "=":
        return None
    side, value = event.args if work.is_random(event.args[0]) else event.args[::-1]
    total, divisor = side.args if side.op == "div" and side.args[0].op == "reduce" else (side, build.ONE)
    name = _name_in(side)
    drawn = work.model.named(name)
    if not drawn or work.is_random(value) or event.shape != side.shape:
        return None
    each, value = value, filled_with(value, side)
    if side is name:
        return side, value, [Observation(own.law, substitute(own.node, {name: value}), own.loops) for own in drawn]
    if (own := work.model.variables.get(side)) and not own.loops:
        return side, value, [Observation(own.law, value)]
    plate = drawn[0]
    if not (plate.loops and work.is_all_of_its_name(plate)) or name in plate.law.node.free:
        return None
    ((index, source),) = plate.loops
    if total.op == "reduce":
        if total.kind != "sum" or index in plate.law.node.free or divisor not in (build.ONE, build.rows(source)):
            return None
        seen = _summary(plate.law, build.rows(source), divisor, value)
        return seen and (side, value, [seen])
    pick = side.args[1]
    if pick.is_integer and pick.value >= 1:
        work.require(build.compare("<=", pick, source.args[1]), f"there is no {brief(side)}")
        return side, value, [Observation(Law(with_positions(substitute(plate.law.node, {index: pick})), side), value)]
    if pick.op == "span" and pick.args[0] is build.ONE and not work.is_random(pick):
        work.require(build.compare("<=", pick.args[1], source.args[1]), f"there is no {brief(side)}")
        return side, value, [Observation(plate.law, picked(each, index), ((index, pick),))]
    return None


def _name_in(side: Node) -> Node:
    """Of x, x[i], sum(x) or mean(x)."""
    side = side.args[0] if side.op == "div" and side.args[0].op == "reduce" else side
    return side.args[0] if side.op in ("index", "reduce") else side


def _summary(each: Law, count: Node, divisor: Node, value: Node) -> Observation | None:
    """The sum or the mean of independent draws, as one draw."""
    parameters, is_mean = each.node.args, divisor is not build.ONE
    match each.node.name:
        case "Normal" if is_mean:
            stated = law("Normal", (parameters[0], build.div(parameters[1], count)))
        case "Normal":
            stated = law("Normal", [product(count, parameter) for parameter in parameters])
        case "Exponential":
            stated = law("Gamma", (count, product(divisor, parameters[0])))
        case "Bernoulli":
            stated, value = law("Binomial", (count, *parameters)), product(divisor, value)
        case "Poisson":
            stated, value = law("Poisson", (product(count, *parameters),)), product(divisor, value)
        case _:
            return None
    return Observation(Law(stated, each.variable), value)


def _uses(node: Node, name: Node) -> Iterator[Node]:
    if whole(node) is name:
        yield node
    elif name in node.free:
        for arg in node.args:
            yield from _uses(arg, name)


def evidence_in(work: Inference, events: Sequence[Node], others: Sequence[Node]) -> Iterator[Evidence]:
    """First the events that have no unknown above them; then those of each unknown that has a prior of its own.

    `others` are the rest of the query, which must not read a part of what is observed.
    """
    found = {event: seen for event in events if (seen := _observed(work, event))}
    roots = [own for own in work.model.variables.values() if work.is_all_of_its_name(own)]
    for unknown in (None, *[own for own in roots if not work.is_random(_parameters(own.law))]):
        theta = whole(unknown.node) if unknown else build.ZERO
        kept = {event: seen for event, seen in found.items() if not unknown or _name_in(seen[0]) is not theta}
        while kept:
            evidence = Evidence(unknown, tuple(kept), (), {side: value for side, value, _ in kept.values()})
            laws = {event: [evidence.put_in(_parameters(own.law)) for own in kept[event][2]] for event in kept}
            gone = {theta: build.name("", theta.shape)} if unknown else {}
            closed = [event for event in kept if not any(work.is_random(substitute(own, gone)) for own in laws[event])]
            if len(closed) == len(kept):
                break
            kept = {event: kept[event] for event in closed}
        if not kept or (unknown and all(theta not in own.free for each in laws.values() for own in each)):
            continue
        rest = [*others, *[event for event in events if event not in kept]]
        if len(evidence.values) == len(kept) and _is_whole(work, evidence, rest):
            observations = [_with_values(own, evidence) for *_, draws in kept.values() for own in draws]
            yield evidence._replace(observations=tuple(observations))


def _parameters(own: Law) -> Node:
    return replaced(own.node, own.variable, build.ZERO) if own.node.name == "Density" else own.node


def _with_values(seen: Observation, evidence: Evidence) -> Observation:
    letter = build.local("draw", seen.law.variable.shape)
    stated = replaced(seen.law.node, seen.law.variable, letter) if seen.law.node.name == "Density" else seen.law.node
    return seen._replace(law=Law(evidence.put_in(stated), letter), value=column(seen.value))


def _is_whole(work: Inference, evidence: Evidence, rest: Sequence[Node]) -> bool:
    """Whether all else that reads a name of which only a part is observed reads another part of it."""
    parts = [side for side in evidence.values if side.op != "name"]
    if not parts:
        return True
    rest = [evidence.put_in(node) for node in rest]
    laws = [own.law.node for own in work.model.ancestry(*rest) if own.node not in evidence.values]
    for side in parts:
        name = _name_in(side)
        uses = [use for node in (*rest, *map(evidence.put_in, laws)) for use in _uses(node, name)]
        uses += [other for other in evidence.values if other is not side and name in other.free]
        if not all(side.op == use.op == "index" and are_disjoint(side, use) for use in uses):
            return False
    return True


def remaining(work: Inference, evidence: Evidence) -> Iterator[Variable]:
    """The variables that are not observed, with the values put into their laws."""
    for own in work.model.variables.values():
        if own.node not in evidence.values and whole(own.node) not in evidence.values:
            yield own._replace(law=own.law._replace(node=evidence.put_in(own.law.node)))


def range_tests(seen: Observation) -> Iterator[Node]:
    """That each value is one that its law can give."""
    if seen.law.values is not None:
        tests = [build.compare(">", build.total(build.compare("=", seen.law.values, seen.value)), build.ZERO)]
    else:
        tests = list(seen.law.within_support(seen.value))
    for test in tests:
        yield seen.over_all("min", test if test.is_scalar else build.make("reduce", test, kind="min"))
