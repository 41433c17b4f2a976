"""Counts and selections: the working says which items meet the condition, and how many."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from derive.core import build
from derive.core.idioms import as_condition, condition_at, extreme_sought, is_tally, selecting_mask
from derive.core.steps import Phrase, listed
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.explain.worked.listings import marks_the_best
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, loop_values

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_LISTED = 20
# With more items, the sides of their conditions are not worked one by one.
_MOST_WORKED = 10
# A longer loop is too slow to go through item by item.
_MOST_TESTED = 1_000


class Selection(NamedTuple):
    """The values of `variable` in `source` for which `condition` holds. A `mask` has all its truth values."""

    variable: Node
    source: Node
    condition: Node
    scope: Scope
    mask: Node | None = None


def counted(node: Node, scope: Scope) -> Selection | None:
    """What the node counts, if it is a sum of truth values."""
    if node.kind != "sum":
        return None
    if node.op == "reduce":
        return _of_mask(node.args[0], scope)
    index, source, body, condition = node.args
    if source.op in ("groups", "batches"):
        return None
    test = condition if is_tally(node) else as_condition(body) if body.is_scalar and condition is build.ALWAYS else None
    return Selection(index, source, test, scope) if test and max(scope.size(source)) <= _MOST_TESTED else None


def selected(node: Node, scope: Scope) -> Selection | None:
    """What the node picks out by the data, if it is a mask, one used as an index, or a loop with such a filter."""
    if mask := node if node.op == "compare" else selecting_mask(node):
        return _of_mask(mask, scope)
    if node.op != "fold" or extreme_sought(node) or not node.args[3].contains("index", "call"):
        return None
    return Selection(node.args[0], node.args[1], node.args[3], scope)


def say_which(planner: Planner, selection: Selection) -> int:
    """Works what the condition compares, says once for which items it holds, and returns how many they are."""
    index, source, condition, scope, mask = selection
    everything = loop_values(index, source, build.ALWAYS, scope)
    if mask:
        chosen: Sequence[Node | int] = [i for i, truth in enumerate(scope.integers(mask), 1) if truth]
        work_sides(planner, mask, scope)
    else:
        chosen = loop_values(index, source, condition, scope)
        for value in everything if len(everything) <= _MOST_WORKED else ():
            work_sides(planner, condition, scope.within(scope.alias(index, _as_node(value))))
    # As a whole sum, it is printed with the values of outer indices put in.
    shown = scope.shown(build.fold("sum", index, source, build.ONE, condition))
    if shown.op == "fold" and shown not in planner.selections and (chosen or not scope.is_in_loop):
        planner.selections.add(shown)
        is_count = not marks_the_best(planner.derived, mask)
        planner.remark(
            "We have ", shown.args[3], " for ", *_items(shown.args[0], chosen, len(everything), is_count), "."
        )
    return len(chosen)


def say_whether(planner: Planner, comparison: Node, scope: Scope) -> None:
    """After the step for a side of one comparison, says once whether it holds."""
    shown = scope.shown(comparison)
    is_worked = any(scope.shown(side).free and not side.is_variable and side.op != "index" for side in comparison.args)
    if is_worked and shown.op == "compare" and shown not in planner.selections:
        planner.selections.add(shown)
        planner.remark("So the condition ", shown, " holds." if scope.holds(comparison) else " does not hold.")


def is_switched(node: Node) -> bool:
    """Whether the node is a comparison, or a product that one turns on and off."""
    return node.op == "compare" or (node.op == "mul" and any(map(is_switched, node.args)))


def without_switches(node: Node, parts: list[Node]) -> Node:
    """The operation on these parts, less a factor 1 or a term 0 that a comparison among its operands gave."""
    for side, (arg, part) in enumerate(zip(node.args, parts)):
        if not is_switched(arg):
            continue
        if node.op == "mul" and (part is build.ZERO or (part is build.ONE and arg.op == "compare")):
            return part if part is build.ZERO else parts[1 - side]
        if part is build.ZERO and (node.op == "add" or (node.op == "sub" and side)):
            return parts[1 - side]
    return build.rebuild(node, parts)


def work_sides(planner: Planner, truth: Node, scope: Scope) -> None:
    """Gives a step to each side of a comparison that takes arithmetic."""
    for side in _sides(truth):
        if scope.shown(side).free and not planner.expander.is_ready(side, scope):
            planner.quantity(side, scope)


def _sides(truth: Node) -> Iterator[Node]:
    if truth.op == "compare":
        yield from truth.args
    elif truth.op == "transpose" or as_condition(truth):
        for part in truth.args:
            yield from _sides(part)


def _of_mask(mask: Node, scope: Scope) -> Selection | None:
    while mask.op == "local" and (binding := scope.binding(mask)) and not isinstance(binding.source, Quantity):
        mask, scope = binding.source
    index = fresh_local("i", mask, *scope.values)
    if (condition := condition_at(mask, index)) is None:
        return None
    rows, cols = scope.size(mask)
    return Selection(index, build.span(build.ONE, build.number(rows * cols)), condition, scope, mask)


def _items(index: Node, chosen: Sequence[Node | int], total: int, is_count: bool) -> Phrase:
    if not chosen:
        return ("no ", index)
    if len(chosen) == total:
        return (f"all {total:,} values of " if total > 2 else "every ", index)
    share = f"{len(chosen):,} of the {total:,}"
    if len(chosen) > _MOST_LISTED:
        return (f"{share} values of ", index)
    first, *others = map(_as_node, chosen)
    items = listed([(build.compare("=", index, first),), *[(item,) for item in others]])
    return (*items, f", which is {share}" * is_count if others else " only")


def _as_node(value: Node | int) -> Node:
    return build.number(value) if isinstance(value, int) else value
