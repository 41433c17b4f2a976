"""A semidefinite matrix, and a kernel, by the sign of the quadratic form."""

from __future__ import annotations

from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import substitute
from derive.core.tree import Node, Shape
from derive.explain.proofs.bounding.evident_signs import against_zero
from derive.explain.proofs.bounding.form_steps import PROJECTION, quadratic_form, towards_squares
from derive.explain.proofs.bounding.reshaping import printed_size
from derive.explain.proofs.bounding.sign_chains import sign_shown, visible_sign
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.fact_steps import FactWriter
from derive.prove.tactics.inequalities import InequalityProver
from derive.syntax.assertions import asserted, sentence

LONGEST_TRANSPOSED = 20


def form_sign(bench: Workbench, matrix: Node, relation: str = ">=", may_search: bool = False) -> list[Step] | None:
    """The steps that compare vᵀMv with zero, for any v. With `may_search`, the prover's if no chain is found."""
    if matrix.is_scalar or matrix.shape.unknown:
        return None
    setting, v = bench.setting, bench.fresh("vzuhc", Shape(matrix.shape.rows, build.SINGLE))
    caption: Phrase = ("For any vector ", v)
    if setting.kind != "psd" and relation == ">=" and (cited := bench.cited_semidefinite(matrix)):
        return [sentence(f"By {cited}, ", asserted("psd", matrix), ".")]
    if matrix.op in DERIVATIVES:
        matrix = setting.derived.lower(matrix)
    form = quadratic_form(matrix, v)
    is_written_out = bench.unfolded(matrix).op == "matrix"
    # No standard bound speaks of an inverse.
    show = visible_sign if bench.unfolded(matrix).contains("inv", "pinv") else sign_shown
    if not is_written_out and (links := show(bench, form, relation)):
        steps = []
        for part in dict.fromkeys(link.rule[0] for link in links if link.rule[1:] == PROJECTION):
            assert isinstance(part, Node)
            steps += _transposed(bench, part, (part, " is symmetric"))
            steps += bench.equation(build.times(part, part), part, ("It is equal to its square",))
        return [*steps, Step(caption, form, tuple(links))]
    signed = form if relation == ">=" else build.neg(form)
    if may_search or is_written_out:
        fact = InequalityProver(bench.ctx, bench.reader, setting.parts).prove(bench.value(signed), False)
        return FactWriter(setting).steps(fact, signed, caption) if fact else None
    return None


def by_quadratic_form(bench: Workbench, may_search: bool) -> list[Step] | None:
    (matrix,) = bench.setting.stated
    if not (steps := form_sign(bench, matrix, may_search=may_search)):
        return None
    mirrored = [sentence("The matrix ", asserted("symmetric", matrix), ".")]
    if any(link.rule[1:] == PROJECTION and link.rule[0] is matrix for link in steps[-1].links):
        mirrored = []
    elif matrix.op not in DERIVATIVES and printed_size(bench.unfolded(matrix)) <= LONGEST_TRANSPOSED:
        mirrored = _transposed(bench, matrix) or mirrored
    return [*mirrored, *steps, sentence("So ", asserted("psd", matrix), ".")]


def _transposed(bench: Workbench, matrix: Node, caption: Phrase = ("It is symmetric",)) -> list[Step]:
    """The chain from the transpose to the matrix, through its definition unless an earlier claim is that."""
    is_cited = any(lemma.sides == (build.transpose(matrix), matrix) for lemma in bench.earlier)
    found = None if is_cited else bench.opened(matrix)
    formula = found[0] if found else matrix
    steps = bench.equation(build.transpose(formula), formula, caption)
    if len(steps) != 1 or not steps[0].start:
        return []
    if not found:
        return steps
    links = (Link("=", steps[0].start, found[1]), *steps[0].links, Link("=", matrix, found[1]))
    return [steps[0]._replace(start=build.transpose(matrix), links=links)]


def by_features(bench: Workbench) -> list[Step] | None:
    """A kernel that is an inner product, by the quadratic form of its Gram matrix."""
    setting, whole = bench.setting, frozenset({"integer", "positive"})
    u, v, kernel = setting.stated
    count = setting.writer.variable(bench.ctx.atom("symbol", name="N of points", properties=whole))
    bench.reader.declared[count] = whole
    size, source = build.to_size(count), build.span(build.ONE, count)
    c, i, j = bench.fresh("cab", Shape(size, build.SINGLE)), bench.index("ikp"), bench.index("jlq")
    points = bench.fresh("xzp", c.shape) if u.is_scalar else bench.fresh("XZP", Shape(u.shape.rows, size))

    def point(k: Node) -> Node:
        return build.index(points, k) if u.is_scalar else build.index(points, build.ALL, k)

    term = build.mul(build.mul(build.index(c, i), build.index(c, j)), substitute(kernel, {u: point(i), v: point(j)}))
    form = build.fold("sum", i, source, build.fold("sum", j, source, term))
    links = towards_squares(bench, form)
    if not links or not (last := against_zero(bench, links[-1].node, ">=")):
        return None
    caption = ("For any points ", point(build.ONE), ", …, ", point(count), " and any weights ", build.index(c, i))
    ending = "The function is symmetric, so every Gram matrix is positive semidefinite, and "
    return [Step(caption, form, (*links, last)), sentence(ending, asserted("kernel", kernel, u, v), ".")]
