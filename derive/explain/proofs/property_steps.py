"""The steps of a proof of anything but a plain equation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from derive.algebra.normal.inverses import is_definite
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import GiveUp
from derive.algebra.properties.justifications import Remark, Said
from derive.core import build
from derive.core.operations import APPLICATIONS
from derive.core.steps import FLIPPED, Link, Step
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.explain.proofs import curvature_steps, identity_steps
from derive.explain.proofs.block_steps import by_corner
from derive.explain.proofs.bounding.workbench import Workbench, attempt, in_own_names
from derive.explain.proofs.case_steps import case_by_case
from derive.explain.proofs.closure_steps import by_rules
from derive.explain.proofs.comparison_steps import compared, with_extremes_as_written
from derive.explain.proofs.conclusions import claimed, objective_of
from derive.explain.proofs.fact_steps import FactWriter
from derive.explain.proofs.induction_steps import by_induction
from derive.explain.proofs.quadratic_steps import by_jump, by_threshold
from derive.explain.proofs.semidefinite_steps import by_features, by_minors, by_positive_form, by_quadratic_form
from derive.prove.bounding.form_steps import quadratic_form
from derive.prove.bounding.proof_phrases import DIFFERENCE, PROOF
from derive.prove.bounding.reshaping import is_table
from derive.prove.setting import Setting
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted.facts import Fact
from derive.prove.trusted.proof import definite_excess
from derive.syntax.assertions import asserted, sentence

STEPS_TO_KEEP_WHOLE = 1_500

_OF_DEFINITE = {"kron": "products of those of its factors", "matroot": "square roots of those of its square"}


def _inequality(setting: Setting, *facts: tuple[int, Fact]) -> Iterator[Step]:
    # An iteration has been put in closed form above.
    sides = (
        setting.parts
        if any(setting.unfolded(side).contains("iterate") for side in setting.stated) and setting.solved
        else setting.stated
    )
    left, right = sides
    above = {"=": ">=", "!=": ">"}.get(setting.relation, setting.relation.replace("<", ">"))
    for side, fact in facts:
        larger, smaller = sides[::side]
        gap = larger if smaller is build.ZERO else build.sub(larger, smaller)
        write = partial(compared, left=left, relation=above if side > 0 else FLIPPED[above], right=right, fact=fact)
        # Of arrays that are written out, each entry has a fact of its own.
        if (gap.is_scalar or len(facts) == 1) and (found := attempt(setting, write)):
            yield from with_extremes_as_written(found, [*sides, *[known.node for known in setting.sheet.assumptions]])
        elif gap.is_scalar:
            caption = PROOF if gap is larger else DIFFERENCE
            own, argument = _with_squashing_whole(setting, side) or (setting, fact)
            yield from in_own_names(setting, FactWriter(own).steps(argument, gap, caption))
        else:
            with setting.writing(fact.scope):
                entry = setting.writer.scalar(fact.poly)
            opening = sentence(asserted("entry", gap, entry))
            *steps, last = FactWriter(setting).steps(fact, entry, opening.caption) or [
                sentence(*opening.asserts, " is ", entry, ".")
            ]
            yield from in_own_names(setting, (*steps, last._replace(asserts=(*last.asserts, *opening.asserts))))


def _apart(setting: Setting, fact: Fact) -> Iterator[Step]:
    length = build.power(build.make("norm", build.sub(*setting.stated)), build.TWO)
    yield from FactWriter(setting).steps(fact, length, ("The difference of the sides is not zero",))


def _symmetric(setting: Setting) -> Iterator[Step]:
    (matrix,) = setting.parts
    if is_table(matrix) and matrix.args[2].args[1] is matrix.args[1]:
        i, (j, _, entry, _) = matrix.args[0], matrix.args[2].args
        caption = ("Exchanging ", i, " and ", j, " leaves each entry of ", setting.stated[0], " as it is")
        yield Step(caption, substitute(entry, {i: j, j: i}), (Link("=", entry, ("rearrange",)),))
    else:
        lines = identity_steps.opened(setting, setting.stated[0], matrix)
        transposed = [line._replace(node=build.transpose(line.node)) for line in lines]
        yield from identity_steps.chain(setting, transposed, lines, ("It is its own transpose",))


def _curvature(setting: Setting, reasons: Sequence[object]) -> list[Step]:
    # A function that one rule settles, such as a norm, deserves a proof of that rule.
    writers: list[Callable[[Workbench], list[Step] | None]] = [
        curvature_steps.by_earlier_claim,
        curvature_steps.by_second_derivative,
        *[curvature_steps.by_chord] * (len(reasons) == 1),
        partial(curvature_steps.by_outer_chord, reasons=reasons),
    ]
    # The rules of composition are the textbook's proof for a declared function, unless the question asks for another.
    said = {part.kind for r in reasons if isinstance(r, Remark) for part in r.parts if isinstance(part, Said)}
    is_composed = setting.parts[-2].contains(*APPLICATIONS) and said <= {"convex", "concave", "affine"}
    asks = " ".join([setting.sheet.title, *setting.sheet.prose]).lower()
    if is_composed and "hessian" not in asks and "second derivative" not in asks:
        del writers[1 : 2 if "definition" in asks else None]
    if setting.stated[-1].op == "groups":
        del writers[1:]
    return next(filter(None, (attempt(setting, write) for write in writers)), None) or by_rules(setting, reasons)


def _argument(setting: Setting, *reasons: object) -> Iterator[Step]:
    if setting.kind == "convex":
        yield from curvature_steps.with_objective_named(Workbench(setting), _curvature(setting, reasons))
        return
    remarks = [part for reason in reasons if isinstance(reason, Remark) for part in reason.parts]
    has_form = any(isinstance(part, Said) and part.kind == "quadratic form" for part in remarks)
    write = partial(by_quadratic_form, may_search=has_form) if setting.kind == "psd" else by_features
    yield from attempt(setting, write) or by_rules(setting, reasons)


def _definite(setting: Setting) -> Iterator[Step]:
    matrix = setting.parts[0]
    if (reason := _OF_DEFINITE.get(matrix.op)) and all(is_definite(setting.reader.matrix(a)) for a in matrix.args):
        yield sentence(f"Its eigenvalues are the {reason}, which are positive. So ", claimed(setting), ".")
        return
    if setting.reading.pivot and (steps := attempt(setting, by_corner)):
        yield from steps
        return
    if excess := definite_excess(setting, matrix):
        why = ". A definite matrix plus a semidefinite one is definite. So "
        yield sentence("The matrix is the sum of ", excess, " and ", excess.args[1], why, claimed(setting), ".")
        return
    words = "An invertible semidefinite matrix is definite, and stays so in a positive multiple, a power, an inverse "
    words += "or a sum with a semidefinite matrix. So "
    yield from attempt(setting, by_positive_form) or [sentence(words, claimed(setting), ".")]


def _positive_form(setting: Setting, h: Matrix, fact: Fact) -> Iterator[Step]:
    (matrix,), v = setting.stated, setting.writer.matrix(h)
    caption = ("For any vector ", build.compare("!=", v, build.ZERO))
    is_not_zero = build.compare(">", build.make("norm", v), build.ZERO)
    yield sentence("The matrix ", asserted("symmetric", matrix), ".")
    for step in FactWriter(setting).steps(fact, quadratic_form(matrix, v), caption):
        yield step._replace(supposes=(*step.supposes, is_not_zero))
    yield sentence("So ", claimed(setting), ".")


def _least(setting: Setting, fact: Fact) -> Iterator[Step]:
    if (
        steps := attempt(setting, curvature_steps.by_slope)
        or attempt(setting, by_threshold)
        or attempt(setting, by_jump)
    ):
        yield from steps
        return
    point, objective, variable = setting.stated[0], objective_of(setting), setting.stated[2]
    there, relation = build.at(objective, {variable: point}), "<=" if setting.is_negated else ">="
    write = partial(case_by_case, left=objective, relation=relation, right=there)
    if not setting.renaming and (steps := attempt(setting, write)):
        yield from (*steps, sentence("So ", claimed(setting), "."))
        return
    sides = [setting.parts[1].args[0] if setting.is_negated else setting.parts[1]] if setting.renaming else [objective]
    gap = build.sub(*[*sides, there][:: -1 if setting.is_negated else 1])
    caption = ("Compare its value anywhere with its value at the point",)
    if fact.rule == "cases" and not setting.renaming:
        value = setting.writer.scalar(Workbench(setting).value(there))
        yield Step(("Its value at the point is",), there, (Link("=", value),))
    yield from in_own_names(setting, FactWriter(setting).steps(fact, gap, caption))
    yield sentence("So ", claimed(setting), ".")


def _only(setting: Setting, fact: Fact) -> Iterator[Step]:
    point, objective, x = setting.stated[0], objective_of(setting), setting.stated[2]
    if steps := attempt(setting, by_jump):
        yield from steps[:-1]
    else:
        gap = build.sub(*(objective, build.at(objective, {x: point}))[:: -1 if setting.is_negated else 1])
        is_apart = build.compare(">", build.make("norm", build.sub(x, point)), build.ZERO)
        yield Step(("Take any ", build.compare("!=", x, point), ":"))
        for step in in_own_names(setting, FactWriter(setting).steps(fact, gap, ("Compare the values",))):
            yield step._replace(supposes=(*step.supposes, is_apart))
    yield sentence("So ", claimed(setting), ", and no other point does.")


def _stationary(setting: Setting, *reasons: object) -> Iterator[Step]:
    steps = curvature_steps.stationary(Workbench(setting), _curvature(setting, reasons))
    yield from curvature_steps.with_objective_named(Workbench(setting), list(steps))


def _induction(setting: Setting, size: Node, start: int, *facts: Fact) -> Iterator[Step]:
    caption = ("Step. The difference of the sides for ", build.add(size, build.ONE))
    step = FactWriter(setting).steps(facts[1], None, caption) if facts else []
    yield from in_own_names(setting, by_induction(Workbench(setting), size, start, step))


def _steps(setting: Setting, count: Node, first: tuple[Node, Node], later: tuple[Node, Node]) -> Iterator[Step]:
    step = ("Step. Suppose that the formula is right after ", count, " steps. Then one more gives")
    for (left, right), caption in ((first, ("Base case. The formula is right at the start",)), (later, step)):
        yield from identity_steps.between(setting, left, right, caption)
    yield sentence("By induction ", claimed(setting), " for every ", count, ".")


def _with_squashing_whole(setting: Setting, side: int) -> tuple[Setting, Fact] | None:
    """The prover's argument with sigmoid and tanh left as they are, if it has one."""
    if not any(part.function in identity_steps.SQUASHING for tree in setting.parts for part in tree.walk()):
        return None
    brief = setting.read_as(setting.reading._replace(opaque_functions=identity_steps.SQUASHING))
    with suppress(GiveUp):
        brief.ctx.steps = STEPS_TO_KEEP_WHOLE
        gap = brief.reader.scalar(build.sub(*brief.parts[::side]))
        fact = InequalityProver(brief.ctx, brief.reader, brief.parts).prove(gap, "=" not in setting.relation)
        return (brief, fact) if fact and fact.rule in ("signs", "restated", "total", "product", "square") else None
    return None


WRITERS: dict[str, Callable[..., Iterator[Step]]] = {
    "inequality": _inequality,
    "apart": _apart,
    "symmetric": _symmetric,
    "argument": _argument,
    "definite": _definite,
    "positive form": _positive_form,
    "minors": by_minors,
    "least": _least,
    "only": _only,
    "stationary": _stationary,
    "induction": _induction,
    "steps": _steps,
}
