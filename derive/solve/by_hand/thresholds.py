"""Soft thresholding: the least point of a parabola plus a multiple of |x|, found on each side of the kink."""

from __future__ import annotations

from derive.core import build
from derive.core.build import ZERO, compare
from derive.core.by_cases import cases
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local, replaced, substitute
from derive.core.tree import Node
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.write_up import Derivation, WriteUp


def thresholded(work: WriteUp, objective: Node) -> Derivation:
    x, search, tidy = work.unknown, work.search, work.algebra.tidy.visit
    size, letter = build.entrywise("abs", x), fresh_local("size", objective)
    if search.op != "argmin" or search.domain or not x.is_scalar or size not in objective.walk():
        raise Stuck
    if not work.derived.free_symbols(search):
        raise Stuck  # With numbers, only one of the cases is of interest.
    opened = replaced(objective, size, letter)
    work.admit(smooth := substitute(opened, {letter: ZERO}))
    weight = tidy(work.derived.lower(build.make("diff", opened, letter)))
    slope = work.derivative("diff", smooth)
    bend, pull = work.derivative("diff", slope), tidy(build.neg(substitute(slope, {x: ZERO})))
    if work.domain or any(x in part.free or letter in part.free or part.contains("compare") for part in (weight, bend)):
        raise Stuck
    work.provisos.require(compare(">", bend, ZERO))
    work.provisos.require(compare(">=", weight, ZERO))
    steps, rows = [], []
    for relation, side, word in ((">", weight, "positive"), ("<", tidy(build.neg(weight)), "negative")):
        root = build.sub(pull, weight) if relation == ">" else build.add(pull, weight)
        root = root if bend is build.ONE else build.div(root, bend)
        rows.append((compare(relation, pull, side), root))
        rate = build.make("diff", search.args[1], x), (Link("=", tidy(build.add(slope, side))),)
        steps.append(Step(("For ", compare(relation, x, ZERO), ":"), *rate, supposes=(compare(relation, x, ZERO),)))
        steps.append(Step(("This is zero at ", compare("=", x, root), f", which is {word} just if ", rows[-1][0], ".")))
    within = compare("<=", build.entrywise("abs", pull), weight)
    sides = "negative for ", compare("<", x, ZERO), " and positive for ", compare(">", x, ZERO)
    steps.append(Step(("If ", within, ", the derivative is ", *sides, ", so the least point is the kink at 0.")))
    steps.append(Step(("The objective is strictly convex, so in each case the point found is its only minimiser.",)))
    return Derivation((cases(*rows[0], cases(*rows[1], ZERO)),), tuple(work.provisos.conditions()), tuple(steps))
