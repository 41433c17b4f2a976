"""Convexity by the sign of the second derivative, and a minimum by a zero gradient."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.algebra.normal import signs, zero
from derive.algebra.properties import conditions
from derive.algebra.properties.convex_claims import affine_arguments
from derive.algebra.written import is_sigma, printed_size
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.operations import DERIVATIVES
from derive.core.sheet import Claim
from derive.core.steps import Link, Step
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.explain.proofs.bounding.sign_chains import visible_sign
from derive.explain.proofs.bounding.workbench import Workbench, attempt
from derive.explain.proofs.closure_steps import by_rules
from derive.explain.proofs.comparison_steps import by_bounds, with_extremes_as_written
from derive.explain.proofs.conclusions import conclusion, objective_of
from derive.explain.proofs.rewriting.bridges import bridged
from derive.explain.proofs.semidefinite_steps import form_sign
from derive.explain.proofs.slope_steps import is_interval_around, is_smooth, signs_of_slope
from derive.prove.bounding.proof_phrases import merged
from derive.solve.evaluator import Evaluator
from derive.syntax.assertions import asserted, sentence

LONGEST_HESSIAN = 70
SHORTEST_NAMED = 7
MOST_LINES = 3
_TWICE = "Differentiate twice"


def with_objective_named(bench: Workbench, steps: list[Step]) -> list[Step]:
    """The steps with a letter for a long function that they differentiate."""
    objective, x = objective_of(bench.setting), bench.setting.stated[-1]
    if printed_size(objective) < SHORTEST_NAMED or objective.op == "call":
        return steps
    if not any(step.start and step.start.op in DERIVATIVES for step in steps):
        return steps
    f = bench.function("fgFL", objective, x)

    def named(part: Node) -> Node:
        return replaced(part, objective, f)

    def renamed(step: Step) -> Step:
        caption = tuple(part if isinstance(part, str) else named(part) for part in step.caption)
        return step.with_lines(named)._replace(caption=caption)

    return [Step(("Call the function ", build.name(f.name)), f, (Link("=", objective),)), *map(renamed, steps)]


def _worked(bench: Workbench, derivative: Node) -> tuple[list[Step], Node, bool]:
    """The steps that give a derivative, its formula, and whether an earlier claim gave that."""
    derived = bench.setting.derived
    for lemma in bench.earlier:
        if lemma.kind == "=" and derivative in lemma.sides:
            other = lemma.sides[lemma.sides[0] is derivative]
            if not other.contains(*DERIVATIVES) and other.shape == derivative.shape:
                return [Step((), derivative, (Link("=", other, (lemma.name,)),))], other, True
    steps, formula = list(derived.derivation(derivative)), derived.lower(derivative)
    # A textbook leaves a long derivation of a function of one number to the reader.
    if derivative.op == "diff" and sum(len(step.links) for step in steps) > MOST_LINES:
        steps = [Step((), derivative, (Link("=", formula),))]
    return steps, formula, False


def by_earlier_claim(bench: Workbench) -> list[Step] | None:
    setting = bench.setting
    for lemma in bench.earlier:
        if lemma.kind == "convex" and lemma.sides == setting.stated[-2:]:
            return [sentence(f"By {lemma.name}, ", conclusion(setting, "convex"), ".")]
    return None


def _term_by_term(bench: Workbench) -> list[Step] | None:
    """A sum of g(an affine function), by the second derivative of g, which is far shorter than the Hessian."""
    setting, x = bench.setting, bench.setting.stated[-1]
    total = bench.in_terms_of(objective_of(setting), {x.name})
    is_mean = total.op == "div" and total.args[1].op == "name" and setting.sheet.is_size(total.args[1].name)
    total = total.args[0] if is_mean else total
    if not is_sigma(total) or x in total.args[3].free or x in total.args[1].free:
        return None
    term, t = total.args[2], bench.fresh("tsu")
    inner, *others = affine_arguments(term, x) or [x]
    outer = replaced(term, inner, t)
    if others or not inner.is_scalar or set(outer.free) != {t} or outer.op == "pow" or not outer.contains("map"):
        return None
    # The sign of g″ speaks only of an interval on which g has a value.
    if not all(conditions.is_evident(bench.reader, need) for need in conditions.requirements([outer])):
        return None
    g = bench.function("ghq", outer, t)
    first = build.make("diff", g, t)
    second = build.make("diff", first, t)
    slope, bend = map(setting.derived.lower, (first, second))
    relation, shape = ("<=", "concave") if setting.is_negated else (">=", "convex")
    if not (links := visible_sign(bench, bend, relation)):
        return None
    rule = (
        f"A {shape} function of an affine function is {shape}, and so is a {'mean' if is_mean else 'sum'} of them. So "
    )
    return [
        Step(("Each term is ", build.with_argument(g, 2, inner), ", where"), g, (Link("=", outer),)),
        Step((_TWICE,), first, (Link("=", slope),)),
        Step((), second, (Link("=", bend), *links)),
        sentence("So ", asserted(shape, g, t), ", and ", asserted("affine", inner, x), "."),
        sentence(rule, conclusion(setting, "convex"), "."),
    ]


def by_second_derivative(bench: Workbench) -> list[Step] | None:
    setting = bench.setting
    objective, x = objective_of(setting), setting.stated[-1]
    if not x.shape.is_column or setting.renaming or not is_smooth(bench.unfolded(objective)):
        return None
    relation, sign = ("<=", "negative") if setting.is_negated else (">=", "positive")
    first = build.make("diff" if x.is_scalar else "grad", objective, x)
    second = build.make("diff", first, x) if x.is_scalar else build.make("hessian", objective, x)
    worked, formula, is_cited = _worked(bench, second)
    if printed_size(formula) > LONGEST_HESSIAN or formula is build.ZERO or formula.contains("zeros", "ones"):
        return None
    wants_hessian = is_cited or "hessian" in " ".join([setting.sheet.title, *setting.sheet.prose]).lower()
    wants_hessian |= any(find.node.contains("hessian") for find in setting.sheet.finds)
    if not (x.is_scalar or wants_hessian) and (shorter := _term_by_term(bench)):
        return shorter
    worked = (
        headed(worked, "The Hessian")
        if is_cited and not x.is_scalar
        else headed(once([*_worked(bench, first)[0], *worked]), _TWICE)
    )
    if not x.is_scalar:
        shown = form_sign(bench, formula, relation)
        ending = sentence(f"The Hessian is {sign} semidefinite, so ", conclusion(setting, "convex"), ".")
        return None if shown is None else [*worked, *shown, ending]
    links = [] if formula.op == "number" else visible_sign(bench, formula, relation)
    if links is None:
        return None
    worked[-1] = worked[-1]._replace(links=(*worked[-1].links, *links))
    never = f"The second derivative is never {'positive' if setting.is_negated else 'negative'}, so "
    return [*worked, sentence(never, conclusion(setting, "convex"), ".")]


def against_convexity(derived: Derived, claim: Claim) -> list[Step] | None:
    """A small whole number at which the second derivative of a function of one variable has the wrong sign."""
    if claim.kind != "convex" or derived.sheet.assumptions or derived.sheet.signatures:
        return None
    objective, x = claim.parts[0].args[0] if claim.is_negated else claim.parts[0], claim.parts[1]
    formula = derived.unfold(objective, {x.name})
    declared = derived.sheet.properties(x.name)
    if not x.is_scalar or set(formula.free) != {x} or not is_smooth(formula) or "integer" in declared:
        return None
    first = build.make("diff", objective, x)
    second = build.make("diff", first, x)
    bend, relation = derived.unfold(derived.lower(second), {x.name}), ">" if claim.is_negated else "<"
    evaluator = Evaluator(derived)
    for point in map(build.number, (1, 2, 3) if declared else (0, 1, -1, 2, -2)):
        with suppress(SheetError):
            there = substitute(bend, {x: point})
            value = evaluator.value(there).exact()
            # The second derivative speaks only of where the function has a value.
            has_value = evaluator.value(substitute(formula, {x: point})).exact()
            if value and has_value and evaluator.holds(build.compare(relation, there, build.ZERO)):
                lines = {unparse(node): Link("=", node) for node in (there, value)}
                links = (*lines.values(), Link(relation, build.ZERO))
                shape, wrong = ("concave", "positive") if claim.is_negated else ("convex", "negative")
                return [
                    Step((_TWICE,), first, (Link("=", derived.lower(first)),)),
                    Step((), second, (Link("=", derived.lower(second)),)),
                    Step(("At ", build.compare("=", x, point)), build.at(second, {x: point}), links),
                    Step((f"A {shape} function has no {wrong} second derivative, so ", objective, f" is not {shape}.")),
                ]
    return None


class _Chord(NamedTuple):
    """Two points, and the weight t of the first in a point between them."""

    bench: Workbench
    a: Node
    b: Node
    t: Node

    @classmethod
    def of(cls, bench: Workbench) -> _Chord | None:
        setting, x = bench.setting, bench.setting.stated[-1]
        if setting.renaming or setting.assumptions or bench.reader.properties(x) - {"real"}:
            return None
        pairs = [[bench.fresh(letter, x.shape) for letter in pair] for pair in ("ab", "uv", "pq")]
        a, b = next((pair for pair in pairs if all(len(end.name) == 1 for end in pair)), pairs[0])
        return cls(bench, a, b, bench.fresh("ts"))

    def mixed(self, first: Node, second: Node) -> Node:
        return build.add(build.mul(self.t, first), build.mul(build.sub(build.ONE, self.t), second))

    def sides(self, formula: Node) -> tuple[Node, Node]:
        """The function between the points, and its chord there."""
        x = self.bench.setting.stated[-1]
        between, *ends = (substitute(formula, {x: point}) for point in (self.mixed(self.a, self.b), self.a, self.b))
        return between, self.mixed(*ends)

    def concluded(self, step: Step) -> list[Step]:
        supposed = (build.compare("<=", build.ZERO, self.t), build.compare("<=", self.t, build.ONE))
        caption = ("For any ", self.a, " and ", self.b, ", and ", supposed[0], " ≤ 1")
        ending = sentence("So, by the definition, ", conclusion(self.bench.setting, "convex"), ".")
        return [step._replace(caption=caption, supposes=supposed), ending]


def by_chord(bench: Workbench) -> list[Step] | None:
    """Convexity from its definition."""
    setting = bench.setting
    if not (chord := _Chord.of(bench)):
        return None
    left, right = chord.sides(bench.in_terms_of(objective_of(setting), {setting.stated[-1].name}))
    with (
        zero.supposing(bench.ctx, (bench.value(chord.t), signs.NONNEGATIVE)),
        zero.supposing(bench.ctx, (bench.value(build.sub(build.ONE, chord.t)), signs.NONNEGATIVE)),
    ):
        steps = by_bounds(bench, left, ">=" if setting.is_negated else "<=", right)
    steps = steps and [bridged(setting, step) for step in steps]
    return chord.concluded(*with_extremes_as_written(steps, (left, right))) if steps and len(steps) == 1 else None


def by_outer_chord(bench: Workbench, reasons: Sequence[object]) -> list[Step] | None:
    """A maximum of convex functions, or a norm of an affine one, from the definition."""
    setting, x = bench.setting, bench.setting.stated[-1]
    formula = bench.in_terms_of(objective_of(setting), {x.name})
    is_maximum = formula.function == "max"
    if setting.is_negated or not (is_maximum or formula.op == "norm" or formula.function == "abs"):
        return None
    if not (chord := _Chord.of(bench)):
        return None
    parts = [arg for arg in formula.args if x in arg.free]
    curved = [part for part in parts if not bench.same(*chord.sides(part))]
    before = by_rules(setting, reasons)[:-1] if curved else []
    shown = {said.parts[0] for step in before for said in step.asserts if said.kind == "convex"}
    if curved and not (is_maximum and shown.issuperset(curved)):
        return None
    left, right = chord.sides(formula)
    inside = build.rebuild(formula, [chord.sides(arg)[1] if arg in parts else arg for arg in formula.args])
    kinds = [(part, " is convex" if part in curved else " is affine") for part in parts]
    outer = "at each end, both are at most their maximum" if is_maximum else "the triangle inequality"
    links = (Link("<=" if curved else "=", inside, merged(kinds)), Link("<=", right, (outer,)))
    return [*before, *chord.concluded(Step((), left, links))]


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
    worked, formula, _ = _worked(bench, gradient)
    worked = headed(once(worked), f"The {noun}")
    yield from worked
    there = substitute(bench.in_terms_of(formula, {x.name}), {x: point})
    if setting.renaming:
        there = substitute(setting.unfolded(gradient), {setting.unfolded(x): setting.parts[0]})
    elif setting.solved:
        there = substitute(bench.in_terms_of(formula, {x.name}), {x: setting.parts[0]})
    caption = (f"The {noun} at ", build.compare("=", x, point))
    shown = attempt(setting, lambda own: own.equation(there, build.ZERO, caption))
    first, *rest = shown or [Step(caption, there, (Link("=", build.ZERO, ("multiply out, and the terms cancel",)),))]
    if objective.op == "name" and first.start:
        first = first._replace(
            caption=(f"The {noun} is zero at the point",),
            start=build.at(gradient, {x: point}),
            links=(Link("=", first.start, ("substitute",)), *first.links),
        )
    yield from (first, *rest)
    further = once(curvature, worked)
    yield from (
        headed(further, "The second derivative" if x.is_scalar else "The Hessian") if further[0].start else further
    )
    shape, end = ("concave", "greatest") if setting.is_negated else ("convex", "least")
    yield sentence(f"A {shape} function is {end} where its {noun} is zero, so ", conclusion(setting, "minimizes"), ".")


def by_slope(bench: Workbench) -> list[Step] | None:
    """An optimum in one variable, where the derivative changes sign."""
    setting = bench.setting
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    if (
        setting.renaming
        or not is_smooth(bench.unfolded(objective))
        or not is_interval_around(bench, x, bench.unfolded(point))
    ):
        return None
    rate = build.make("diff", objective, x)
    worked, slope, _ = _worked(bench, rate)
    cases = signs_of_slope(bench, slope, x, point, -1 if setting.is_negated else 1)
    if not cases:
        return None
    before, after = ("rises", "falls") if setting.is_negated else ("falls", "rises")
    ending = sentence(
        f"The function {before} up to that point and {after} beyond it, so ", conclusion(setting, "minimizes"), "."
    )
    return with_objective_named(bench, [*headed(worked, "The derivative"), *cases, ending])
