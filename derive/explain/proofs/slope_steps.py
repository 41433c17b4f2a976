"""Where a function of one variable is least, by the sign of its derivative."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from derive.algebra import sign_sets
from derive.algebra.normal import scalars, signs, zero
from derive.algebra.normal.poly import GiveUp
from derive.algebra.properties import conditions
from derive.algebra.properties.degree import is_affine
from derive.algebra.written import is_square, printed_size
from derive.core import build
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.steps import FLIPPED, Link, Step
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.bounding.sign_chains import visible_sign
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.conclusions import so
from derive.prove.bounding import reshaping
from derive.prove.bounding.proof_phrases import DIFFERENCE
from derive.prove.bounding.reshaping import with_indices
from derive.prove.trusted.facts import Fact

LONGEST_REST = 25


def is_smooth(tree: Node) -> bool:
    """Whether it has no kink, so that a second derivative speaks for all of it."""
    squared = {part.args[0] for part in tree.walk() if is_square(part)}
    return not any(
        (part.op == "norm" and part not in squared)
        or part.op in ("compare", "cases", "sort", "eigenvalues")
        or part.kind in ("max", "min")
        or (part.op == "map" and FUNCTIONS[part.function].smoothness is not Smoothness.ANALYTIC)
        for part in tree.walk()
    )


def _starts(bench: Workbench, gap: Node, fact: Fact) -> Iterator[tuple[Node, Node]]:
    """A variable, and a value of it from which to argue."""
    if fact.rule == "mean value" and (variable := bench.ctx.variables.get(fact.details[0])):
        yield variable, bench.setting.writer.scalar(fact.details[1])
    elif fact.rule == "theorem" and len(gap.free) == 1:
        yield from ((variable, start) for variable in gap.free for start in (build.ZERO, build.ONE))
    for premise in fact.premises if fact.rule in ("cases", "restated", "total", "product") else ():
        yield from _starts(bench, gap, premise)


def is_interval_around(bench: Workbench, x: Node, start: Node) -> bool:
    """Whether the variable ranges over an interval that has the start in it, or at an end."""
    declared = bench.reader.properties(x)
    if (
        not x.is_scalar
        or "integer" in declared
        or any(x in need.test.free for need in bench.setting.needs)
        or start.reads_locals
    ):
        return False
    for condition in (node for node in bench.setting.assumptions if x in node.free):
        gap = build.sub(*condition.args[:: -1 if "<" in condition.relation else 1]) if condition.op == "compare" else x
        if condition.relation in ("", "=", "!=") or not is_affine(gap, x):
            return False
        if not bench.is_nonnegative(substitute(gap, {x: start})):
            return False
    return not declared & {"positive", "nonnegative"} or bench.is_nonnegative(start)


def by_derivative(bench: Workbench, smaller: Node, larger: Node, fact: Fact) -> list[Step] | None:
    """The difference of the sides is least at a point, where it is not negative."""
    gap = bench.tidy(bench.unfolded(build.sub(larger, smaller)))
    for x, start in dict.fromkeys(_starts(bench, gap, fact)) if is_smooth(gap) else ():
        there = substitute(gap, {x: start})
        with suppress(GiveUp):
            if not is_interval_around(bench, x, start) or conditions.take(
                bench.reader, conditions.requirements([there])
            ):
                continue
            if not bench.same(there, build.ZERO):
                continue
            g = bench.function("ghfF", gap, x)
            if steps := _least_at(bench, g, gap, start):
                least = Link(">=", build.with_argument(g, 2, start)), Link("=", build.ZERO)
                last = steps.pop()._replace(start=g, links=least)
                opening = Step(DIFFERENCE, g, (Link("=", gap),))
                return [opening, *steps, last, so("That is, ", smaller, "<=", larger)]
    return None


def _least_at(bench: Workbench, g: Node, gap: Node, start: Node) -> list[Step] | None:
    """The steps that show a function of one variable to be least at `start`. The last has only a caption."""
    x, name = g.args[2], build.name(g.name)
    slope = bench.tidy(bench.setting.derived.lower(build.make("diff", gap, x)))
    rate = build.make("diff", g, x)
    first = Step(("Differentiate",), rate, (Link("=", slope),))
    if bench.signs(build.sub(x, start)) == signs.ANY and bench.same(substitute(slope, {x: start}), build.ZERO):
        bend = bench.tidy(bench.setting.derived.lower(build.make("diff", slope, x)))
        if links := visible_sign(bench, bend, ">="):
            second = Step((), build.make("diff", rate, x), (Link("=", bend), *links))
            words = ("So ", name, " is convex, and its derivative is zero at ", build.compare("=", x, start))
            return [first, second, Step((*words, ". It is least there"))]
    steps = signs_of_slope(bench, slope, x, start)
    return steps and [first, *steps, Step(("So ", name, " is least at ", build.compare("=", x, start)))]


def signs_of_slope(bench: Workbench, slope: Node, x: Node, start: Node, side: int = 1) -> list[Step] | None:
    """The steps that show the slope to have the sign of x − start, or with side -1 the other sign."""
    offset, steps = bench.value(build.sub(x, start)), []
    factored = _with_root_shown(bench, slope, x, start)
    for relation, allowed in (("<", signs.NEGATIVE), (">", signs.POSITIVE)):
        if signs.sign(bench.ctx, offset) & allowed:
            supposed, wanted = build.compare(relation, x, start), (relation if side > 0 else FLIPPED[relation]) + "="
            with zero.supposing(bench.ctx, (offset, allowed)):
                links = visible_sign(bench, factored, wanted, given=supposed)
            if not links:
                return None
            steps.append(Step(("For ", supposed), factored, tuple(links), supposes=(supposed,)))
    rewritten = [Step(("Factorise",), slope, (Link("=", factored),))] * (unparse(factored) != unparse(slope))
    return rewritten + steps if steps else None


def _with_root_shown(bench: Workbench, slope: Node, x: Node, start: Node) -> Node:
    """The slope as a multiple of x − start, or of the difference of their squares, if the rest has one sign."""
    for root in (build.sub(x, start), build.sub(reshaping.squared(x), reshaping.squared(start))):
        with suppress(GiveUp):
            ratio = scalars.lowest_terms(bench.ctx, scalars.divide(bench.ctx, bench.value(slope), bench.value(root)))
            rest = with_indices(bench.setting.writer.factored(ratio))
            is_plain = start.free and printed_size(rest) < LONGEST_REST
            if (
                is_plain
                and sign_sets.side(bench.signs(rest))
                and bench.same(whole := reshaping.product(rest, root), slope)
            ):
                return whole
    return slope
