"""The steps of a proof of anything but a plain equation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from derive.algebra.normal.poly import Atom, GiveUp, Poly
from derive.algebra.normal.readback import Writer
from derive.algebra.properties.justifications import Remark, Said, Subject
from derive.core import build
from derive.core.errors import SheetError
from derive.core.operations import DERIVATIVES
from derive.core.steps import Assertion, Link, Step
from derive.core.substitute import substitute
from derive.core.tree import Node, Shape
from derive.explain.proofs import curvature_steps, identity_steps
from derive.explain.proofs.bound_chains import FLIPPED
from derive.explain.proofs.comparison_steps import PROOF, compared, with_extremes_as_written
from derive.explain.proofs.evident_signs import against_zero
from derive.explain.proofs.fact_steps import FactWriter
from derive.explain.proofs.form_steps import towards_squares
from derive.explain.proofs.identity_steps import Line
from derive.explain.proofs.induction_steps import by_induction
from derive.explain.proofs.reshaping import printed_size
from derive.explain.proofs.workbench import Workbench
from derive.prove.refolding import Names
from derive.prove.setting import Setting
from derive.prove.trusted.facts import Fact
from derive.syntax.assertions import asserted, sentence

LONGEST_TRANSPOSED = 20
STEPS_TO_WRITE = 20_000


def claimed(setting: Setting) -> Assertion:
    stated = setting.stated
    if setting.kind == "chain":
        return asserted("it holds", build.as_a_whole(build.compare(setting.relation, *stated)))
    if setting.kind == "kernel":
        return asserted("kernel", stated[2], *stated[:2])
    if setting.kind in ("convex", "minimizes"):
        return curvature_steps.conclusion(setting, setting.kind)
    return asserted(setting.kind, *stated)


def _attempt(setting: Setting, write: Callable[[Workbench], list[Step] | None]) -> list[Step] | None:
    """The steps in the sheet's own notation, or None if there are none within the budget."""
    with setting.writing(), suppress(GiveUp, SheetError):
        setting.ctx.steps = STEPS_TO_WRITE
        return write(Workbench(setting))
    return None


def _inequality(setting: Setting, *facts: tuple[int, Fact]) -> Iterator[Step]:
    left, right = setting.stated
    above = {"=": ">=", "!=": ">"}.get(setting.relation, setting.relation.replace("<", ">"))
    for side, fact in facts:
        larger, smaller = setting.stated[::side]
        gap = larger if smaller is build.ZERO else build.sub(larger, smaller)
        write = partial(compared, left=left, relation=above if side > 0 else FLIPPED[above], right=right, fact=fact)
        # Of arrays that are written out, each entry has a fact of its own.
        if (gap.is_scalar or len(facts) == 1) and (found := _attempt(setting, write)):
            yield from with_extremes_as_written(found, setting.stated)
        elif gap.is_scalar:
            caption = PROOF if gap is larger else ("Take the difference of the sides",)
            yield from _named(setting, FactWriter(setting).steps(fact, gap, caption))
        else:
            with setting.writing(fact.scope):
                entry = setting.writer.scalar(fact.poly)
            opening = sentence(asserted("entry", gap, entry))
            *steps, last = FactWriter(setting).steps(fact, entry, opening.caption) or [
                sentence(*opening.asserts, " is ", entry, ".")
            ]
            yield from _named(setting, (*steps, last._replace(asserts=(*last.asserts, *opening.asserts))))


def _named(setting: Setting, steps: Iterable[Step]) -> list[Step]:
    return list(map(Names(setting).step, steps))


def _apart(setting: Setting, fact: Fact) -> Iterator[Step]:
    length = build.power(build.make("norm", build.sub(*setting.stated)), build.TWO)
    yield from FactWriter(setting).steps(fact, length, ("The difference of the sides is not zero",))


def _symmetric(setting: Setting) -> Iterator[Step]:
    (matrix,) = setting.parts
    inner = matrix.args[2] if matrix.op == "fold" else matrix
    is_table = matrix.op == inner.op == "fold" and {matrix.kind, inner.kind} == {"hcat", "vcat"}
    if is_table and inner.args[1] is matrix.args[1] and inner.args[2].is_scalar:
        i, j, entry = matrix.args[0], inner.args[0], inner.args[2]
        caption = ("Exchanging ", i, " and ", j, " leaves each entry of ", setting.stated[0], " as it is")
        yield Step(caption, substitute(entry, {i: j, j: i}), (Link("=", entry, ("rearrange",)),))
    else:
        lines = identity_steps.opened(setting, setting.stated[0], matrix)
        transposed = [line._replace(node=build.transpose(line.node)) for line in lines]
        yield from identity_steps.chain(setting, transposed, lines, ("It is its own transpose",))


def _asserted(writer: Writer, said: str | Node | Said) -> str | Node | Assertion:
    def shown(part: Subject) -> Node:
        try:
            if isinstance(part, Poly):
                return writer.factored(part)
            if isinstance(part, Atom):
                return writer.local(part) if part.kind == "index" else writer.variable(part)
            return part if isinstance(part, Node) else build.make("vcat", *map(writer.matrix, part))
        except GiveUp:
            return build.words("this part")

    return Assertion(said.kind, tuple(map(shown, said.parts))) if isinstance(said, Said) else said


def _remarks(setting: Setting, reasons: Iterable[object]) -> Iterator[Step]:
    for reason in dict.fromkeys(reasons):
        if isinstance(reason, Remark):
            yield sentence(*[_asserted(setting.writer, part) for part in reason.parts])
        elif isinstance(reason, Fact) and reason.rule != "signs":
            yield from FactWriter(setting).steps(reason)


def _semidefinite(bench: Workbench) -> list[Step] | None:
    (matrix,) = bench.setting.stated
    if not (steps := curvature_steps.form_sign(bench, matrix)):
        return None
    if len(steps) > 1:
        return [*steps, sentence("So ", asserted("psd", matrix), ".")]
    mirrored = [] if matrix.op in DERIVATIVES else bench.equation(build.transpose(matrix), matrix, ("It is symmetric",))
    if len(mirrored) != 1 or not mirrored[0].start or printed_size(bench.unfolded(matrix)) > LONGEST_TRANSPOSED:
        mirrored = [sentence(asserted("symmetric", matrix), ".")]
    return [*mirrored, *steps, sentence("So ", asserted("psd", matrix), ".")]


def _by_features(bench: Workbench) -> list[Step] | None:
    """A kernel that is an inner product, by the quadratic form of its Gram matrix."""
    setting = bench.setting
    u, v, kernel = setting.stated
    whole = frozenset({"integer", "positive"})
    count = setting.writer.variable(bench.ctx.atom("symbol", name="N of points", properties=whole))
    bench.reader.declared[count] = whole
    size, source = build.to_size(count), build.span(build.ONE, count)
    points = (
        bench.fresh("xzp", Shape(size, build.SINGLE)) if u.is_scalar else bench.fresh("XZP", Shape(u.shape.rows, size))
    )
    c, i, j = bench.fresh("cab", Shape(size, build.SINGLE)), bench.fresh("ikp"), bench.fresh("jlq")
    at = {x: build.index(points, k) if u.is_scalar else build.index(points, build.ALL, k) for x, k in ((u, i), (v, j))}
    term = build.mul(build.mul(build.index(c, i), build.index(c, j)), substitute(kernel, at))
    form = build.fold("sum", i, source, build.fold("sum", j, source, term))
    links = towards_squares(bench, form)
    if not links or not (last := against_zero(bench, links[-1].node, ">=")):
        return None
    caption = (
        "For any ",
        count,
        f" points, the {'entries' if u.is_scalar else 'columns'} of ",
        points,
        ", and any weights ",
        c,
    )
    ending = "The function is symmetric, so every Gram matrix is positive semidefinite, and "
    return [Step(caption, form, (*links, last)), sentence(ending, asserted("kernel", kernel, u, v), ".")]


def _curvature(setting: Setting, reasons: Iterable[object]) -> list[Step]:
    return _attempt(setting, curvature_steps.by_second_derivative) or _by_rules(setting, reasons)


def _argument(setting: Setting, *reasons: object) -> Iterator[Step]:
    if setting.kind == "convex":
        yield from curvature_steps.with_objective_named(Workbench(setting), _curvature(setting, reasons))
    else:
        yield from _attempt(setting, _semidefinite if setting.kind == "psd" else _by_features) or _by_rules(
            setting, reasons
        )


def _by_rules(setting: Setting, reasons: Iterable[object]) -> list[Step]:
    """The closure rules in sentences, ending in the claim."""
    steps = _named(setting, _remarks(setting, reasons))
    wanted = claimed(setting) if setting.kind in ("psd", "kernel") else curvature_steps.conclusion(setting, "convex")
    if setting.is_negated:
        # The prover goes on to say that minus the function is convex.
        steps = [
            step
            for step in steps
            if [said[:1] + said.parts[:1] for said in step.asserts] != [("convex", setting.stated[-2])]
        ]
    subject, last = (
        wanted.parts[0],
        [said.parts[0] for said in steps[-1].asserts if said.kind == wanted.kind] if steps else [],
    )
    if subject in last or setting.unfolded(subject) in last:
        return steps
    if setting.kind == "kernel" and last and Workbench(setting).same(last[0], subject):
        lines = [Link("=", setting.unfolded(subject)), Link("=", last[0], ("expand",))]
        renamed = [
            step._replace(caption=tuple(subject if part is last[0] else part for part in step.caption))
            for step in steps
        ]
        return [Step(PROOF, subject, tuple(lines)), *renamed]
    return [*steps, sentence("So ", wanted, ".")]


def _least(setting: Setting, fact: Fact) -> Iterator[Step]:
    if steps := _attempt(setting, curvature_steps.by_slope):
        yield from steps
        return
    point, objective, variable = setting.stated[0], curvature_steps.objective_of(setting), setting.stated[2]
    sides = [setting.parts[1].args[0] if setting.is_negated else setting.parts[1]] if setting.renaming else [objective]
    gap = build.sub(*[*sides, build.at(objective, {variable: point})][:: -1 if setting.is_negated else 1])
    caption = ("Compare its value anywhere with its value at the point",)
    yield from _named(setting, FactWriter(setting).steps(fact, gap, caption))
    yield sentence("So ", claimed(setting), ".")


def _stationary(setting: Setting, *reasons: object) -> Iterator[Step]:
    steps = curvature_steps.stationary(Workbench(setting), _curvature(setting, reasons))
    yield from curvature_steps.with_objective_named(Workbench(setting), list(steps))


def _induction(setting: Setting, size: Node, start: int, *facts: Fact) -> Iterator[Step]:
    caption = ("Step. The difference of the sides for ", build.add(size, build.ONE))
    step = FactWriter(setting).steps(facts[1], None, caption) if facts else []
    yield from _named(setting, by_induction(Workbench(setting), size, start, step))


def _steps(setting: Setting, count: Node, first: tuple[Node, Node], later: tuple[Node, Node]) -> Iterator[Step]:
    captions = ("The formula is right at the start", "One more step from the formula gives the next")
    for (left, right), caption in zip((first, later), captions):
        yield from identity_steps.chain(setting, [Line(left)], [Line(right)], (caption,))
    yield sentence("By induction ", claimed(setting), " for every ", count, ".")


WRITERS: dict[str, Callable[..., Iterator[Step]]] = {
    "inequality": _inequality,
    "apart": _apart,
    "symmetric": _symmetric,
    "argument": _argument,
    "least": _least,
    "stationary": _stationary,
    "induction": _induction,
    "steps": _steps,
}
