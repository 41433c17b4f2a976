"""The minimum of a quadratic plus a multiple of |x|, in its three cases."""

from __future__ import annotations

from derive.algebra.normal import scalars, signs
from derive.core import build
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import substitute
from derive.explain.proofs.bounding.reshaping import added, product
from derive.explain.proofs.bounding.workbench import Workbench, replaced
from derive.explain.proofs.conclusions import claimed, objective_of
from derive.syntax.assertions import asserted, sentence


def by_threshold(bench: Workbench) -> list[Step] | None:
    """For c(x − m)² + w|x| and a constant. The least point is unique, so it is the one that was claimed."""
    setting, ctx, write = bench.setting, bench.ctx, bench.setting.writer.factored
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    is_free = not bench.declared(x) - {"real"} and not any(x in known.free for known in setting.assumptions)
    if setting.is_negated or setting.renaming or not x.is_scalar or not is_free:
        return None
    formula, size = bench.in_terms_of(objective, {x.name}), build.entrywise("abs", x)
    smooth, with_one = (bench.value(replaced(formula, size, number)) for number in (build.ZERO, build.ONE))
    powers, w = smooth.by_powers(atom := bench.reader.atom(x)), with_one - smooth
    if not {1, 2} <= set(powers) <= {0, 1, 2} or any(p.mentions(atom) for p in (w, *powers.values())):
        return None
    c, pull = powers[2], -powers[1]
    if not signs.holds(ctx, c, signs.POSITIVE) or not signs.holds(ctx, w, signs.POSITIVE):
        return None
    steps = []
    for side in (1, -1, 0):
        beyond = [pull * sign - w for sign in ((side,) if side else (1, -1))]
        if any(signs.holds(ctx, gap, signs.NONPOSITIVE if side else signs.POSITIVE) for gap in beyond):
            continue
        least, reason = build.ZERO, ("a square is not negative; ",)
        case = build.compare("<=", build.entrywise("abs", write(pull)), write(w))
        rest = build.sub(product(write(w), size), product(write(pull), x))
        why: Phrase = (case,)
        if side:
            least = setting.writer.scalar(scalars.divide(ctx, pull - w * side, c * 2))
            case = build.compare(">" if side > 0 else "<", write(pull), write(w * side))
            rest = product(write(w), (build.sub if side > 0 else build.add)(size, x))
            why = (build.compare(">=", size, x if side > 0 else build.neg(x)),)
        line = added([product(write(c), build.power(build.sub(x, least) if side else x, build.TWO)), rest])
        there = substitute(replaced(formula, size, product(build.number(side), x)), {x: least})
        if not bench.same(build.sub(formula, there), line):
            return None
        opening = sentence("If ", case, ", then ", asserted("valued", point, least), ", and")
        links = (Link("=", build.sub(formula, there), ("substitute",)), Link("=", line, ("complete the square",)))
        gap = build.sub(objective, build.at(objective, {x: least}))
        steps.append(
            opening._replace(start=gap, links=(*links, Link(">=", build.ZERO, reason + why)), supposes=(case,))
        )
    return [*steps, sentence("So ", claimed(setting), ".")]
