"""A definite or semidefinite matrix, and a kernel, by the sign of the quadratic form."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from derive.algebra.normal import signs, zero
from derive.algebra.normal.context import STEPS
from derive.algebra.written import printed_size, summed
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import substitute, transform
from derive.core.tree import Node, Shape
from derive.core.unparse import unparse
from derive.explain.proofs.bounding.sign_chains import by_eigenbasis, sign_shown, visible_sign
from derive.explain.proofs.bounding.workbench import Workbench
from derive.explain.proofs.conclusions import so
from derive.explain.proofs.fact_steps import FactWriter
from derive.prove.bounding.evident_signs import against_zero
from derive.prove.bounding.form_steps import PROJECTION, is_projection, quadratic_form, towards_squares
from derive.prove.bounding.proof_phrases import DIFFERENCE
from derive.prove.setting import Setting
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted.facts import Fact
from derive.prove.trusted.proof import leading_minors
from derive.solve.evaluator import Evaluator
from derive.syntax.assertions import asserted, sentence

LONGEST_TRANSPOSED = 20
_UNIT_INTERVAL = (("<=", build.ONE), (">=", build.ZERO))


def _any_vector(bench: Workbench, matrix: Node) -> Node:
    return bench.fresh("vzuhc", Shape(matrix.shape.rows, build.SINGLE))


def form_sign(bench: Workbench, matrix: Node, relation: str = ">=", may_search: bool = False) -> list[Step] | None:
    """The steps that compare vᵀMv with zero, for any v. With `may_search`, the prover's if no chain is found."""
    if matrix.is_scalar or matrix.shape.unknown:
        return None
    setting, v = bench.setting, _any_vector(bench, matrix)
    caption: Phrase = ("For any vector ", v)
    if setting.kind != "psd" and relation == ">=" and (cited := bench.cited_semidefinite(matrix)):
        return [sentence(f"By {cited}, ", asserted("psd", matrix), ".")]
    if matrix.op in DERIVATIVES:
        matrix = setting.derived.lower(matrix)
    form = quadratic_form(matrix, v)
    is_written_out = bench.unfolded(matrix).op == "matrix"
    # No standard bound speaks of an inverse.
    show = visible_sign if bench.unfolded(matrix).contains("inv", "pinv") else sign_shown
    links = None
    with bench.ctx.budget(0.4 if may_search and show is visible_sign else 1):
        links = None if is_written_out else by_eigenbasis(bench, form, relation) or show(bench, form, relation)
    if links:
        steps = []
        for part in dict.fromkeys(link.rule[0] for link in links if link.rule[1:] == PROJECTION):
            assert isinstance(part, Node)
            steps += _projection(bench, part)
        return [*steps, Step(caption, form, tuple(links))]
    signed = form if relation == ">=" else build.neg(form)
    if may_search or is_written_out:
        bench.ctx.steps = STEPS
        fact = InequalityProver(bench.ctx, bench.reader, setting.parts).prove(bench.value(signed), False)
        return FactWriter(setting).steps(fact, signed, caption) if fact else None
    return None


def by_quadratic_form(bench: Workbench, may_search: bool) -> list[Step] | None:
    (matrix,) = bench.setting.stated
    if not (steps := form_sign(bench, matrix, may_search=may_search)):
        return None
    is_shown = any(link.rule[1:] == PROJECTION and link.rule[0] is matrix for link in steps[-1].links)
    return [*([] if is_shown else _mirrored(bench, matrix)), *steps, sentence("So ", asserted("psd", matrix), ".")]


def _mirrored(bench: Workbench, matrix: Node) -> list[Step]:
    is_short = matrix.op not in DERIVATIVES and printed_size(bench.unfolded(matrix)) <= LONGEST_TRANSPOSED
    chain = _transposed(bench, matrix) if is_short and "symmetric" not in bench.declared(matrix) else []
    return chain or [sentence("The matrix ", asserted("symmetric", matrix), ".")]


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


def by_assumed_form(bench: Workbench, smaller: Node, larger: Node) -> list[Step] | None:
    """Two sides that differ by xᵀMx, where M is assumed to be semidefinite."""
    gap = build.sub(larger, smaller)
    for matrix, _ in bench.assumed_definite():
        for x in (x for x in gap.free if x.shape == Shape(matrix.shape.rows, build.SINGLE)):
            if bench.same(form := quadratic_form(matrix, x), gap) and (last := against_zero(bench, form, ">=")):
                return [Step(DIFFERENCE, gap, (Link("=", form, ("factorise",)), last))]
    return None


def by_leverage(bench: Workbench, entry: Node, relation: str, bound: Node) -> list[Step] | None:
    """A diagonal entry of an orthogonal projection is at least its own square, and so lies between 0 and 1."""
    if entry.op != "index" or entry.args[1] is not entry.args[2] or (relation, bound) not in _UNIT_INTERVAL:
        return None
    matrix, i, _ = entry.args
    if not is_projection(bench, matrix):
        return None
    j, square = bench.index("jkl", [i.name]), build.power(entry, build.TWO)
    total = partial(summed, j, matrix)
    across, down = build.index(matrix, i, j), build.index(matrix, j, i)
    links = (
        Link("=", total(build.mul(across, down)), (build.compare("=", matrix, build.times(matrix, matrix)),)),
        Link("=", total(build.power(across, build.TWO)), (matrix, " is symmetric")),
        Link(">=", square, ("keep only the term with ", build.compare("=", j, i))),
    )
    ending = so("A number that is at least its own square lies between 0 and 1, so ", entry, relation, bound)
    return [*_projection(bench, matrix), Step(("For each ", i), entry, links), ending]


def _projection(bench: Workbench, matrix: Node) -> list[Step]:
    squared = bench.equation(build.times(matrix, matrix), matrix, ("It is equal to its square",))
    return [*_transposed(bench, matrix, (matrix, " is symmetric")), *squared]


def by_positive_form(bench: Workbench) -> list[Step] | None:
    """A definite matrix, by the sign of vᵀMv where v is not zero."""
    (matrix,) = bench.setting.stated
    step = _positive_form(bench, matrix)
    return step and [*_mirrored(bench, matrix), step, sentence("So ", asserted("pd", matrix), ".")]


def by_trivial_null_space(bench: Workbench) -> list[Step] | None:
    """A determinant that is not zero, because the matrix sends no vector but 0 to 0."""
    (matrix,) = bench.setting.stated[0].args
    if matrix.is_scalar or not (step := _positive_form(bench, matrix)):
        return None
    v = _any_vector(bench, matrix)
    image, zero = (build.compare("=", side, build.ZERO) for side in (build.times(matrix, v), v))
    regular = asserted("compared", build.compare("!=", *bench.setting.stated))
    return [step, sentence("So ", image, " only for ", zero, ". The columns are then independent, and ", regular, ".")]


def _positive_form(bench: Workbench, matrix: Node) -> Step | None:
    v = _any_vector(bench, matrix)
    form = quadratic_form(bench.setting.derived.lower(matrix), v)
    is_not_zero = build.compare(">", build.make("norm", v), build.ZERO)
    with zero.supposing(bench.ctx, (bench.value(build.times(build.transpose(v), v)), signs.POSITIVE)):
        links = by_eigenbasis(bench, form, ">") or visible_sign(bench, form, ">")
    if not links:
        return None
    return Step(("For any vector ", build.compare("!=", v, build.ZERO)), form, tuple(links), supposes=(is_not_zero,))


def by_minors(setting: Setting, *facts: Fact) -> Iterator[Step]:
    minors = leading_minors(setting.parts[0], len(facts))
    for place, (minor, fact) in enumerate(zip(minors, facts), 1):
        caption = (f"The leading minor of order {place}",)
        yield from FactWriter(setting).steps(fact, minor, caption) or [Step(caption, minor, (Link(">", build.ZERO),))]
    yield _sylvester(setting.stated[0])


def by_numerical_minors(setting: Setting, entries: Node, side: int) -> Iterator[Step]:
    evaluator = Evaluator(setting.derived)
    for place, minor in enumerate(leading_minors(entries, side), 1):
        lines = [_expanded(minor.args[0]) if minor.op == "det" else minor, evaluator.value(minor).exact() or minor]
        distinct = {unparse(line): Link("=", line) for line in lines if unparse(line) != unparse(minor)}
        yield Step((f"The leading minor of order {place}:",), minor, (*distinct.values(), Link(">", build.ZERO)))
    yield _sylvester(setting.stated[0])


def _expanded(matrix: Node) -> Node:
    """A determinant of order 2 or 3, along its first row."""
    if matrix.op != "matrix" or (side := matrix.columns) > 3:
        return build.make("det", matrix)
    terms = []
    for column, first in enumerate(matrix.args[:side]):
        rest = [entry for place, entry in enumerate(matrix.args) if place >= side and place % side != column]
        terms.append(build.make("mul", first, rest[0] if side == 2 else _expanded(build.scalar_or_matrix(rest, 2))))
    return build.signed_sum(zip((True, False, True), terms))


def _sylvester(matrix: Node) -> Step:
    rest = " and its leading minors are positive, so by Sylvester's criterion "
    return sentence(asserted("symmetric", matrix), rest, asserted("pd", matrix), ".")


def by_features(bench: Workbench) -> list[Step] | None:
    """A kernel that is made of inner products, by the quadratic form of its Gram matrix."""
    setting, whole = bench.setting, frozenset({"integer", "positive"})
    u, v, kernel = setting.stated
    count = setting.writer.variable(
        bench.ctx.atom("symbol", name=f"{bench.index('NnLP').name} of points", properties=whole)
    )
    bench.reader.declared[count] = whole
    size, source = build.to_size(count), build.span(build.ONE, count)
    c, i, j = bench.fresh("cab", Shape(size, build.SINGLE)), bench.index("ikp"), bench.index("jlq")
    points = bench.fresh("xzp", c.shape if u.is_scalar else Shape(u.shape.rows, size))

    def point(k: Node) -> Node:
        return build.index(points, k) if u.is_scalar else build.index(points, build.ALL, k)

    def lettered(part: Node) -> Node:
        if part.op != "index" or part.args[0] is not points or u.is_scalar:
            return part
        _, row, k = part.args
        whole = build.make("call", point(k), name=f"{points.name}_{unparse(k)}")
        return whole if row is build.ALL else build.index(whole, row)

    term = build.mul(build.mul(build.index(c, i), build.index(c, j)), substitute(kernel, {u: point(i), v: point(j)}))
    form = build.fold("sum", i, source, build.fold("sum", j, source, term))
    links = towards_squares(bench, form)
    if not links or not (last := against_zero(bench, links[-1].node, ">=")):
        return None
    first, final = (lettered(point(k)) for k in (build.ONE, count))
    caption = ("For any points ", first, ", …, ", final, " and any weights ", build.index(c, i))
    ending = "So every Gram matrix is positive semidefinite. It is also symmetric, and so "
    step = Step(caption, form, (*links, last)).with_lines(lambda line: transform(line, lettered))
    return [step, sentence(ending, asserted("kernel", kernel, u, v), ".")]
