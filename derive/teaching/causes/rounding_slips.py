"""Slips of rounding too early: a name, a part of a formula, every line of the working, or each step of a loop."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from math import floor, isfinite, log10

from derive.core import build
from derive.core.operations import ITERATIONS
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, normalised

# The operations whose results are long decimals.
_INEXACT = frozenset({"map", "div", "pow", "norm", "inv", "pinv", "pi", "call", "eigenvalues", "eigenvectors"})
_KIND = "rounded-early"
_MOST_QUANTITIES = 40
# How likely it is that so many digits are kept.
_DIGIT_WEIGHTS = {1: 0.5, 2: 2, 3: 2, 4: 2, 5: 0.5, 6: 0.5}
_USUAL = 4
_TRUNCATING = 0.25
_Weights = dict[int, float]
_VERBS = {False: "rounded", True: "cut off"}


def round_node(node: Node, places: int, truncating: bool = False) -> Node:
    """The node rounded, or cut off, at so many decimal places: a call that prints as `round(node, places)`."""
    value, count = build.local("x", node.shape), build.local("places")
    scale = build.power(build.number(10), count)
    scaled = build.mul(build.entrywise("abs", value), scale)
    whole = build.entrywise("floor", scaled if truncating else build.add(scaled, build.decimal("0.5")))
    body = build.div(build.mul(build.entrywise("sign", value), whole), scale)
    function = "truncate" if truncating else "round"
    return build.make("call", body, value, node, count, build.number(places), name=function, is_built_in=True)


def early_roundings(route: Route, usual: int | None) -> list[Slip]:
    """The slips of early rounding. The likeliest keep the `usual` places, those of the stated value."""
    if route.value.is_formula:
        return []
    names = _magnitudes(route, (route.sheet.node(name) for name in reversed(route.formulas)))
    names.pop(route.subject, None)
    parts = _magnitudes(route, _inexact_parts(route))
    weights = {places: likelihood * (_USUAL if places == usual else 1) for places, likelihood in _DIGIT_WEIGHTS.items()}
    slips = [
        *_round_all(route, names, parts, weights),
        *_round_each_step(route, weights),
        *_round_one(route, names | parts, weights),
        *_round_inner_values(route, weights),
    ]
    return normalised(0.25, slips)


def _round_one(route: Route, magnitudes: dict[Node, int], weights: _Weights) -> Iterator[Slip]:
    for node, magnitude in magnitudes.items():
        # A small number keeps so many figures, a large one so many places.
        counts = dict(weights)
        for figures, likelihood in _DIGIT_WEIGHTS.items():
            counts[figures - 1 - magnitude] = max(likelihood, weights.get(figures - 1 - magnitude, 0))
        for places, likelihood in counts.items():
            for truncating in (False, True) if places >= max(-magnitude, 0) else ():
                clause = (node, f" is {_VERBS[truncating]} to {_places(places)} before it is used")
                weight = likelihood * (_TRUNCATING if truncating else 1) * (1 if node.op == "name" else 0.5)
                yield route.slip(_KIND, clause, weight, _rounded_formulas(route, {node: places}, truncating))


def _round_all(route: Route, names: dict[Node, int], parts: dict[Node, int], weights: _Weights) -> Iterator[Slip]:
    groups = {"every named quantity": names, "every function and quotient": parts}
    if names and parts:
        groups["everything"] = names | parts
    for what, group in groups.items():
        for count, likelihood in weights.items() if len(group) > 1 else ():
            figures = {node: count - 1 - magnitude for node, magnitude in group.items()}
            for places, truncating, weight, amount in (
                (dict.fromkeys(group, count), False, 2, _places(count)),
                (dict.fromkeys(group, count), True, 2 * _TRUNCATING, _places(count)),
                (figures, False, 0.5, f"{count} significant figure{'s' * (count > 1)}"),
            ):
                clause = (f"{what} on the way to ", route.subject, f" is {_VERBS[truncating]} to {amount}")
                yield route.slip(_KIND, clause, weight * likelihood, _rounded_formulas(route, places, truncating))


def _round_each_step(route: Route, weights: _Weights) -> Iterator[Slip]:
    for name, loop in route.parts(ITERATIONS):
        for places, likelihood in weights.items():
            args = list(loop.args)
            updates = slice(2, 3 * loop.state_count, 3)
            args[updates] = [round_node(update, places) for update in args[updates]]
            clause = (loop.args[0], f" is rounded to {_places(places)} after each step")
            yield route.slip(_KIND, clause, 2 * likelihood, route.edited(name, loop, build.rebuild(loop, args)))


def _round_inner_values(route: Route, weights: _Weights) -> Iterator[Slip]:
    """Slips that round intermediate values which have no name in the sheet."""
    for what, round_part in (("every exponential", _round_exponential), ("each term's function value", _round_term)):
        for places, likelihood in weights.items():
            rule = partial(round_part, places=places)
            changes = {name: new for name, old in route.computations() if (new := transform(old, rule)) is not old}
            if changes:
                clause = (f"{what} on the way to ", route.subject, f" is rounded to {_places(places)}")
                yield route.slip(_KIND, clause, 0.4 * likelihood, changes)


def _round_exponential(node: Node, places: int) -> Node:
    match node.op, node.function or node.name:
        case "map", "exp":
            return round_node(node, places)
        case "map", "sigmoid":
            power = round_node(build.entrywise("exp", build.neg(node.args[0])), places)
            return build.div(build.ONE, build.add(build.ONE, power))
        case "call", "softmax" if node.is_built_in:
            # Its body has been rounded already, and would not show in print.
            return substitute(node.args[0], dict(node.bindings))
    return node


def _round_term(node: Node, places: int) -> Node:
    is_function = node.op in ("map", "call") and node.name != "round"
    return round_node(node, places) if is_function and node.reads_locals else node


def _rounded_formulas(route: Route, places: dict[Node, int], truncating: bool) -> dict[str, Node]:
    """The formulas that change when each of these names and parts is rounded."""

    @cache
    def visit(node: Node) -> Node:
        inner = build.rebuild(node, [visit(arg) for arg in node.args])
        return round_node(inner, places[node], truncating) if node in places and node.op != "name" else inner

    changes = {}
    for name, formula in (("", route.lowered), *route.formulas.items()):
        # The last operation gives the line's result, which is rounded as a name or not at all.
        changed = build.rebuild(formula, [visit(arg) for arg in formula.args])
        if name and (node := route.sheet.node(name)) in places:
            changed = round_node(changed, places[node], truncating)
        if changed is not formula:
            changes[name] = changed
    return changes


def _inexact_parts(route: Route) -> Iterator[Node]:
    for _, formula in route.computations():
        for part in formula.walk():
            if part.op in _INEXACT and part is not formula and not part.reads_locals:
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
