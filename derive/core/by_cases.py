"""A value by cases: its rows and conditions, and the forms of it that a reading needs if it cannot skip a branch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, reduce

from derive.core import build
from derive.core.build import ONE, ZERO
from derive.core.functions import FUNCTIONS
from derive.core.operations import SPREADING
from derive.core.tree import NEGATED, Node

# Every function has a value here. No number of a sheet has these digits.
HARMLESS = build.decimal(".5")


def cases(condition: Node, then: Node, otherwise: Node, *join: Node) -> Node:
    return build.make("cases", condition, then, otherwise, *join)


def has_join(node: Node) -> bool:
    """Whether it is a derivative by cases whose pieces are not known to agree where they meet."""
    return node.op == "cases" and len(node.args) > 3


def rows_of(node: Node) -> list[tuple[Node | None, Node]]:
    """Each condition of a chain of cases with its value, and last None with the value that is left."""
    return [(node.args[0], node.args[1]), *rows_of(node.args[2])] if node.op == "cases" else [(None, node)]


def negation(condition: Node) -> Node:
    if condition.op == "compare":
        return build.compare(NEGATED[condition.relation], *condition.args)
    return build.make("logic", condition, kind="not") if condition.is_scalar else build.sub(ONE, condition)


def tests_in(condition: Node) -> Iterator[Node]:
    """The comparisons, and any other truth values, that a condition joins."""
    if condition.op in ("logic", "mul", "add", "sub") or condition.function in ("max", "min"):
        for part in condition.args:
            yield from tests_in(part)
    elif condition.free or condition.args:
        yield condition


def supposed(node: Node, test: Node, holds: bool) -> Node:
    """The scalar cases, where one comparison of the first condition is known to hold, or to fail."""

    def rest(condition: Node) -> Node:
        if condition.op != "logic":
            return build.number(holds) if condition is test else condition
        parts = [rest(part) for part in condition.args]
        if condition.kind == "not":
            return build.number(not parts[0].value) if parts[0].op == "number" else negation(parts[0])
        neutral, decisive = (ONE, ZERO) if condition.kind == "and" else (ZERO, ONE)
        parts = [decisive] if decisive in parts else [part for part in parts if part is not neutral] or [neutral]
        return build.rebuild(condition, parts) if parts[1:] else parts[0]

    condition = rest(node.args[0])
    return (
        node.args[1 if condition.value else 2] if condition.op == "number" else build.with_argument(node, 0, condition)
    )


def is_partial(node: Node) -> bool:
    """Whether an entry-by-entry operation can fail, or overflow, on operands that have values."""
    return _risky_operand(node) is not None


def _risky_operand(node: Node) -> int | None:
    match node.op, node.args:
        case "div", (_, below) if not below.value:
            return 1
        case "pow", (base, exponent) if not (exponent.is_integer and exponent.value >= 0) and base.value <= 0:
            return 0
        case "map", _ if not FUNCTIONS[node.function].is_total:
            return 0
    return None


def made_total(node: Node, overflows: bool = False) -> Node:
    """The same cases, with log(if c then x else ½) for the log(x) of a branch, and so on.

    Arithmetic in a branch then has a value where the branch is not taken. With `overflows`, it stays small there too.
    """

    @cache
    def visit(part: Node, around: tuple[tuple[Node, bool], ...]) -> Node:
        """`around` has the condition of each case that the part stands in, and whether it holds there."""
        if _is_shield(part):
            return part
        if part.op == "cases":
            condition, *join = (visit(arg, around) for arg in (part.args[0], *part.args[3:]))
            branches = [visit(arg, (*around, (condition, holds))) for arg, holds in zip(part.args[1:], (True, False))]
            return cases(condition, *branches, *join)
        if part.op not in SPREADING and (None in part.scopes() or not all(test.is_scalar for test, _ in around)):
            return part
        place = 0 if overflows and part.op == "map" and FUNCTIONS[part.function].may_overflow else _risky_operand(part)
        args = [visit(arg, around) for arg in part.args]
        if place is not None and not _is_shield(args[place]):
            for test, holds in reversed(around):
                args[place] = cases(test, *(args[place], HARMLESS)[:: 1 if holds else -1])
        return build.rebuild(part, args)

    return visit(node, ())


def _is_shield(node: Node) -> bool:
    return node.op == "cases" and HARMLESS in node.args


def with_join_opened(node: Node, room: Node = ZERO) -> Node:
    """A derivative with a join, in plain cases. The pieces may differ by `room` there, for rounding."""
    condition, then, otherwise, gap, *mismatches = node.args
    mismatch = reduce(build.add, [build.entrywise("abs", part) for part in mismatches])
    between = build.add(otherwise, build.mul(build.entrywise("step", gap), build.sub(then, otherwise)))
    at_join = build.div(between, build.compare("<=", mismatch, room))
    return cases(build.compare("=", gap, ZERO), at_join, cases(condition, then, otherwise))
