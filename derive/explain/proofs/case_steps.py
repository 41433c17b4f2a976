"""A comparison shown in each case: of a function that is defined by cases, and of abs, max and their kin."""

from __future__ import annotations

from derive.algebra.normal import signs, zero
from derive.algebra.properties import conditions
from derive.core import build
from derive.core.by_cases import has_join, supposed, tests_in
from derive.core.steps import Link, Step, listed
from derive.core.substitute import replaced
from derive.core.tree import Node
from derive.explain.proofs.bounding.workbench import Workbench
from derive.prove.bounding import reshaping
from derive.prove.bounding.bound_chains import Search, backwards

MOST_SPLITS = 3


def split_at(node: Node) -> tuple[Node, Node, Node, Node] | None:
    """The test that splits a node into cases, its opposite, and the node's value in each."""
    args = node.args
    if not (args[0] if node.op == "cases" else node).is_scalar or node.reads_locals:
        return None
    if node.op == "cases" and any(branch.shape != node.shape for branch in args[1:]):
        return None
    if node.op == "cases" and (first := next(tests_in(args[0]), node)).op == "compare" and not has_join(node):
        test, values = first, (supposed(node, first, True), supposed(node, first, False))
    elif node.op == "compare" and node.relation not in ("=", "!="):
        test, values = node, (build.ONE, build.ZERO)
    elif node.function in ("abs", "relu"):
        test, values = (
            build.compare(">=", args[0], build.ZERO),
            (args[0], build.neg(args[0]) if node.function == "abs" else build.ZERO),
        )
    elif node.function in ("max", "min"):
        a, b = args if args[0].free else args[::-1]
        test, values = build.compare(">=", a, b), (a, b) if node.function == "max" else (b, a)
    else:
        return None
    return test, next(conditions.conjuncts(test, is_negated=True)), *values


def in_each_case(
    bench: Workbench, lines: tuple[Node, Node], relation: str, stated: tuple[Node, Node], cases: tuple[Node, ...] = ()
) -> list[Step] | None:
    """A chain for each case of the kinks in the sides, which are now written as `lines`."""
    kinks = [(part, split) for side in lines for part in side.walk() if (split := split_at(part))]
    braces = [pair for pair in kinks if pair[0].op == "cases" and not pair[0].args[0].contains("cases")]
    # Once the cases that were typed are settled, the kinks inside them may need none.
    may_end = not kinks or (
        not braces and cases and any(part.op == "cases" for part in bench.setting.derived.parts(*stated))
    )
    if may_end and (links := _in_one_case(bench, lines, relation)) is not None and cases:
        first, last = ([Link("=", line, ("in this case",))] * (line is not side) for side, line in zip(stated, lines))
        links = [*first, *links, *backwards(stated[1], last)]
        return [Step(("If ", *listed([(case,) for case in cases])), stated[0], tuple(links), supposes=cases)]
    if not kinks:
        return None
    kink, (test, opposite, *values) = braces[0] if braces else kinks[-1]
    steps: list[Step] = []
    gap = bench.value(build.sub(*test.args))
    open_cases = [
        (case, value)
        for case, value in zip((test, opposite), values)
        if signs.sign(bench.ctx, gap) & signs.OF_RELATION[case.relation]
    ]
    if kink.op == "map" and signs.holds(bench.ctx, gap, signs.NONPOSITIVE):
        # Both values are the same at the kink itself, which so needs no case of its own.
        open_cases = [(build.compare("<=", *test.args), values[1])]
    for case, value in open_cases:
        own = cases + (case,) * (len(open_cases) > 1)
        a, b = (_without_idle_parts(bench, reshaping.added([replaced(line, kink, value)])) for line in lines)
        with zero.supposing(bench.ctx, (gap, signs.OF_RELATION[case.relation])):
            if kink.op == "cases" and not all(_is_possible(bench, earlier) for earlier in cases):
                continue
            found = len(own) <= MOST_SPLITS and in_each_case(bench, (a, b), relation, stated, own)
        if not found:
            return None
        steps += found
    return steps


def _is_possible(bench: Workbench, test: Node) -> bool:
    gap = zero.restricted(bench.ctx, bench.value(build.sub(*test.args)))
    return bool(signs.sign(bench.ctx, gap) & signs.OF_RELATION[test.relation])


def _without_idle_parts(bench: Workbench, line: Node) -> Node:
    """The line, tidied if the last case has left a 0, a factor 1 or z − z in it."""
    pairs = [part for part in line.walk() if part.op in ("mul", "sub")]
    is_idle = any(
        build.ZERO in part.args or (build.ONE in part.args if part.op == "mul" else part.args[0] is part.args[1])
        for part in pairs
    )
    return bench.tidy(line) if is_idle and not line.contains("cases", "map") else line


def _in_one_case(bench: Workbench, lines: tuple[Node, Node], relation: str) -> list[Link] | None:
    if lines[0] is lines[1]:
        return []
    if relation != "=":
        return Search(bench, lines[0], relation, lines[1]).chain()
    is_plain = not any(map(split_at, build.sub(*lines).walk()))
    return [Link("=", lines[1], ("simplify",))] if is_plain and bench.same(*lines) else None


def case_by_case(bench: Workbench, left: Node, relation: str, right: Node) -> list[Step] | None:
    """A claim about a function that is defined by cases, shown in each of them."""
    lines = tuple(bench.setting.derived.without_jumps(bench.unfolded(side)) for side in (left, right))
    has_brace = any(part.op == "cases" and split_at(part) for line in lines for part in line.walk())
    return in_each_case(bench, (lines[0], lines[1]), relation, (left, right)) if has_brace and left.is_scalar else None
