"""Slips of rounding too early: a name, a part of a formula, every line of the working, or each step of a loop."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import floor, isfinite, log10

from derive.core import build
from derive.core.operations import ITERATIONS
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, sharing

# What a calculator gives a long decimal for.
_INEXACT = frozenset({"map", "div", "pow", "norm", "inv", "pinv", "pi", "call", "eigenvalues", "eigenvectors"})
_MOST_QUANTITIES = 40
# How likely it is that so many digits are kept.
_KEPT = {1: 0.5, 2: 2, 3: 2, 4: 2, 5: 0.5, 6: 0.5}
_USUAL = 4
_TRUNCATING = 0.25
_Kept = dict[int, float]
_VERBS = {False: "rounded", True: "cut off"}


def shortened(node: Node, places: int, truncating: bool = False) -> Node:
    """The node rounded, or cut off, at so many decimal places: a call that prints as `round(node, places)`."""
    value, count = build.local("x", node.shape), build.local("places")
    scale = build.power(build.number(10), count)
    scaled = build.mul(build.entrywise("abs", value), scale)
    whole = build.entrywise("floor", scaled if truncating else build.add(scaled, build.decimal("0.5")))
    body = build.div(build.mul(build.entrywise("sign", value), whole), scale)
    function = "truncate" if truncating else "round"
    return build.make("call", body, value, node, count, build.number(places), name=function, is_built_in=True)


def early_roundings(route: Route, usual: int | None) -> list[Slip]:
    """People mostly work to the `usual` places, those of the value that they state."""
    if route.value.is_formula:
        return []
    names = _magnitudes(route, (route.sheet.node(name) for name in reversed(route.formulas)))
    names.pop(route.subject, None)
    parts = _magnitudes(route, _inexact_parts(route))
    kept = {places: likelihood * (_USUAL if places == usual else 1) for places, likelihood in _KEPT.items()}
    slips = [
        *_of_every_line(route, names, parts, kept),
        *_of_each_step(route, kept),
        *_of_one(route, names | parts, kept),
        *_of_inner_values(route, kept),
    ]
    return sharing(0.25, slips)


def _of_one(route: Route, magnitudes: dict[Node, int], kept: _Kept) -> Iterator[Slip]:
    for node, magnitude in magnitudes.items():
        # A small number keeps so many figures, a large one so many places.
        counts = dict(kept)
        for figures, likelihood in _KEPT.items():
            counts[figures - 1 - magnitude] = max(likelihood, kept.get(figures - 1 - magnitude, 0))
        for places, likelihood in counts.items():
            for truncating in (False, True) if places >= max(-magnitude, 0) else ():
                clause = (node, f" is {_VERBS[truncating]} to {_places(places)} before it is used")
                weight = likelihood * (_TRUNCATING if truncating else 1) * (1 if node.op == "name" else 0.5)
                yield route.changed("rounded-early", clause, weight, _rounded(route, {node: places}, truncating))


def _of_every_line(route: Route, names: dict[Node, int], parts: dict[Node, int], kept: _Kept) -> Iterator[Slip]:
    groups = {"every named quantity": names, "every function and quotient": parts}
    if names and parts:
        groups["everything"] = names | parts
    for what, group in groups.items():
        for count, likelihood in kept.items() if len(group) > 1 else ():
            figures = {node: count - 1 - magnitude for node, magnitude in group.items()}
            for places, truncating, weight, amount in (
                (dict.fromkeys(group, count), False, 2, _places(count)),
                (dict.fromkeys(group, count), True, 2 * _TRUNCATING, _places(count)),
                (figures, False, 0.5, f"{count} significant figure{'s' * (count > 1)}"),
            ):
                clause = (f"{what} on the way to ", route.subject, f" is {_VERBS[truncating]} to {amount}")
                yield route.changed("rounded-early", clause, weight * likelihood, _rounded(route, places, truncating))


def _of_each_step(route: Route, kept: _Kept) -> Iterator[Slip]:
    for name, formula in route.worked():
        for loop in (part for part in formula.walk() if part.op in ITERATIONS):
            for places, likelihood in kept.items():
                args = list(loop.args)
                updates = slice(2, 3 * loop.state_count, 3)
                args[updates] = [shortened(update, places) for update in args[updates]]
                clause = (loop.args[0], f" is rounded to {_places(places)} after each step")
                changed = replaced(formula, loop, build.rebuild(loop, args))
                yield route.changed("rounded-early", clause, 2 * likelihood, {name: changed})


def _of_inner_values(route: Route, kept: _Kept) -> Iterator[Slip]:
    """What a calculator shows on the way, though the sheet gives it no name and no one value."""
    for what, shorten in (("every exponential", _short_exponential), ("each term's function value", _short_term)):
        for places, likelihood in kept.items():
            rule = partial(shorten, places=places)
            changes = {name: new for name, old in route.worked() if (new := transform(old, rule)) is not old}
            if changes:
                clause = (f"{what} on the way to ", route.subject, f" is rounded to {_places(places)}")
                yield route.changed("rounded-early", clause, 0.4 * likelihood, changes)


def _short_exponential(node: Node, places: int) -> Node:
    match node.op, node.function or node.name:
        case "map", "exp":
            return shortened(node, places)
        case "map", "sigmoid":
            power = shortened(build.entrywise("exp", build.neg(node.args[0])), places)
            return build.div(build.ONE, build.add(build.ONE, power))
        case "call", "softmax" if node.is_built_in:
            # Its body has been shortened already, and would not show in print.
            return substitute(node.args[0], dict(node.bindings))
    return node


def _short_term(node: Node, places: int) -> Node:
    is_function = node.op in ("map", "call") and node.name != "round"
    return shortened(node, places) if is_function and any(free.op == "local" for free in node.free) else node


def replaced(tree: Node, before: Node, after: Node) -> Node:
    return transform(tree, lambda part: after if part is before else part)


def _rounded(route: Route, places: dict[Node, int], truncating: bool) -> dict[str, Node]:
    """The formulas that change when each of these names and parts is shortened."""
    done: dict[Node, Node] = {}

    def visit(node: Node) -> Node:
        if node not in done:
            inner = build.rebuild(node, [visit(arg) for arg in node.args])
            done[node] = shortened(inner, places[node], truncating) if node in places and node.op != "name" else inner
        return done[node]

    changes = {}
    for name, formula in (("", route.lowered), *route.formulas.items()):
        # The last operation gives the line's result, which is rounded as a name or not at all.
        changed = build.rebuild(formula, [visit(arg) for arg in formula.args])
        if name and (node := route.sheet.node(name)) in places:
            changed = shortened(changed, places[node], truncating)
        if changed is not formula:
            changes[name] = changed
    return changes


def _inexact_parts(route: Route) -> Iterator[Node]:
    for _, formula in route.worked():
        for part in formula.walk():
            if part.op in _INEXACT and part is not formula and all(free.op == "name" for free in part.free):
                yield part


def _magnitudes(route: Route, nodes: Iterator[Node]) -> dict[Node, int]:
    """For each node that has digits to lose, the power of ten of its largest entry."""
    found = {}
    for node in islice(nodes, _MOST_QUANTITIES):
        value = route.value_of(node)
        if value is None or value.is_formula:
            continue
        exact = value.fractions()
        is_short = exact is not None and all((10 * entry).denominator == 1 for entry in exact)
        largest = 0 if is_short else max(map(abs, value.floats()), default=0)
        if largest and isfinite(largest):
            found[node] = floor(log10(largest))
    return found


def _places(count: int) -> str:
    return "a whole number" if count == 0 else f"{count} place{'s' * (count > 1)}"
