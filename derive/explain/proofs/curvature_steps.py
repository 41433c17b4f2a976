"""Convexity by the sign of the second derivative, and a minimum by a zero gradient."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from derive.algebra.normal import signs, zero
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Step
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.explain.proofs.comparison_steps import by_bounds, with_extremes_as_written
from derive.explain.proofs.conclusions import conclusion, objective_of
from derive.explain.proofs.reshaping import printed_size
from derive.explain.proofs.semidefinite_steps import form_sign
from derive.explain.proofs.sign_chains import visible_sign
from derive.explain.proofs.slope_steps import is_smooth, is_within_reach, signs_of_slope
from derive.explain.proofs.workbench import Workbench, replaced
from derive.prove.setting import Setting
from derive.syntax.assertions import sentence

LONGEST_HESSIAN = 70
SHORTEST_NAMED = 7


def with_objective_named(bench: Workbench, steps: list[Step]) -> list[Step]:
    """The steps with a letter for a long function that they differentiate."""
    objective, x = objective_of(bench.setting), bench.setting.stated[-1]
    if printed_size(objective) < SHORTEST_NAMED or objective.op == "call" or not any(step.start for step in steps):
        return steps
    f = bench.function("fgFL", objective, x)
    if not any(step.start and step.start.op in DERIVATIVES for step in steps):
        return steps

    def named(part: Node) -> Node:
        return replaced(part, objective, f)

    def renamed(step: Step) -> Step:
        links = tuple(link._replace(node=named(link.node)) for link in step.links)
        return step._replace(
            caption=tuple(part if isinstance(part, str) else named(part) for part in step.caption),
            start=step.start and named(step.start),
            links=links,
        )

    return [Step(("Write",), f, (Link("=", objective),)), *map(renamed, steps)]


def _worked(setting: Setting, derivative: Node) -> list[Step]:
    """The derivation. A long one of a function of one number is left to the reader, as in a textbook."""
    steps = list(setting.derived.derivation(derivative))
    if derivative.op == "diff" and len(steps) > 1:
        return [Step((), derivative, (Link("=", setting.derived.lower(derivative)),))]
    return steps


def by_second_derivative(bench: Workbench) -> list[Step] | None:
    setting = bench.setting
    objective, x = objective_of(setting), setting.stated[-1]
    if not x.shape.is_column or setting.renaming or not is_smooth(bench.unfolded(objective)):
        return None
    relation = "<=" if setting.is_negated else ">="
    first = build.make("diff" if x.is_scalar else "grad", objective, x)
    second = build.make("diff", first, x) if x.is_scalar else build.make("hessian", objective, x)
    lowered = setting.derived.lower(second)
    if printed_size(lowered) > LONGEST_HESSIAN or lowered is build.ZERO or lowered.contains("zeros", "ones"):
        return None
    worked = once([*_worked(setting, first), *_worked(setting, second)])
    shown: list[Step] | None
    if x.is_scalar:
        links = [] if lowered.op == "number" else visible_sign(bench, lowered, relation)
        shown = None if links is None else []
        if links:
            worked[-1] = worked[-1]._replace(links=(*worked[-1].links, *links))
        ending = f"The second derivative is never {'positive' if setting.is_negated else 'negative'}, so "
    else:
        shown = form_sign(bench, second, relation)
        ending = f"The Hessian is {'negative' if setting.is_negated else 'positive'} semidefinite, so "
    if shown is None:
        return None
    return [*headed(worked, "Differentiate twice"), *shown, sentence(ending, conclusion(setting, "convex"), ".")]


def by_chord(bench: Workbench) -> list[Step] | None:
    """Convexity from its definition."""
    setting = bench.setting
    objective, x = objective_of(setting), setting.stated[-1]
    if setting.renaming or setting.assumptions or bench.reader.properties(x) - {"real"}:
        return None
    a, b, t = bench.fresh("aup", x.shape), bench.fresh("bvq", x.shape), bench.fresh("ts")
    formula, rest = bench.in_terms_of(objective, {x.name}), build.sub(build.ONE, t)

    def mixed(first: Node, second: Node) -> Node:
        return build.add(build.mul(t, first), build.mul(rest, second))

    left, right = substitute(formula, {x: mixed(a, b)}), mixed(*[substitute(formula, {x: end}) for end in (a, b)])
    with (
        zero.supposing(bench.ctx, (bench.value(t), signs.NONNEGATIVE)),
        zero.supposing(bench.ctx, (bench.value(rest), signs.NONNEGATIVE)),
    ):
        steps = by_bounds(bench, left, ">=" if setting.is_negated else "<=", right, ())
    if not steps or len(steps) > 1:
        return None
    (step,) = with_extremes_as_written(steps, (left, right))
    supposed = (build.compare("<=", build.ZERO, t), build.compare("<=", t, build.ONE))
    step = step._replace(caption=("For any ", a, " and ", b, ", and ", supposed[0], " ≤ 1"), supposes=supposed)
    return [step, sentence("So, by the definition, ", conclusion(setting, "convex"), ".")]


def once(steps: Iterable[Step], printed: Iterable[Step] = ()) -> list[Step]:
    """The steps, less those that work out again what an earlier one has."""
    seen, kept = {step.start for step in printed}, []
    for step in steps:
        kept += [step] * (step.start is None or step.start not in seen)
        seen.add(step.start)
    return kept


def headed(steps: list[Step], caption: str) -> list[Step]:
    return [step if place or step.caption else step._replace(caption=(caption,)) for place, step in enumerate(steps)]


def stationary(bench: Workbench, curvature: list[Step]) -> Iterator[Step]:
    """The gradient, its value at the point, the `curvature` and the conclusion."""
    setting = bench.setting
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    noun = "derivative" if x.is_scalar else "gradient"
    gradient = build.make("diff" if x.is_scalar else "grad", objective, x)
    worked = headed(once(_worked(setting, gradient)), f"The {noun}")
    yield from worked
    there = substitute(bench.in_terms_of(gradient, {x.name}), {x: point})
    if setting.renaming:
        there = substitute(setting.unfolded(gradient), {setting.unfolded(x): setting.parts[0]})
    first, *rest = bench.equation(there, build.ZERO, (f"The {noun} at ", build.compare("=", x, point)))
    if objective.op == "name" and first.start:
        first = first._replace(
            caption=(f"The {noun} is zero at the point",),
            start=build.at(gradient, {x: point}),
            links=(Link("=", first.start, ("substitute",)), *first.links),
        )
    yield from (first, *rest)
    yield from headed(once(curvature, worked), "The second derivative" if x.is_scalar else "The Hessian")
    shape, end = ("concave", "greatest") if setting.is_negated else ("convex", "least")
    yield sentence(f"A {shape} function is {end} where its {noun} is zero, so ", conclusion(setting, "minimizes"), ".")


def by_slope(bench: Workbench) -> list[Step] | None:
    """An optimum in one variable, where the derivative changes sign."""
    setting = bench.setting
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    if (
        setting.renaming
        or not is_smooth(bench.unfolded(objective))
        or not is_within_reach(bench, x, bench.unfolded(point))
    ):
        return None
    rate = build.make("diff", objective, x)
    cases = signs_of_slope(bench, setting.derived.lower(rate), x, point, -1 if setting.is_negated else 1)
    if not cases:
        return None
    before, after = ("rises", "falls") if setting.is_negated else ("falls", "rises")
    ending = sentence(
        f"The function {before} up to that point and {after} beyond it, so ", conclusion(setting, "minimizes"), "."
    )
    return with_objective_named(bench, [*headed(_worked(setting, rate), "The derivative"), *cases, ending])
