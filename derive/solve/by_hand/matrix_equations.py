"""A linear equation in a vector or a matrix of any size, and whether its matrix is definite."""

from __future__ import annotations

from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from derive.algebra.properties.definiteness import factors_of
from derive.algebra.simplify.as_written import summands
from derive.algebra.simplify.rational_functions import is_sum
from derive.algebra.simplify.terms import UNIT, Term, atom, collect, filled, write
from derive.core import build
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.solve.by_hand.plain_conditions import require
from derive.solve.by_hand.provisos import Stuck
from derive.solve.by_hand.rearranging import Algebra, over
from derive.solve.by_hand.scalar_equations import Line


class Linear(NamedTuple):
    """The residual is scale·(A·x − b), or scale·(x·A − b). A is a scalar if it is a multiple of the identity."""

    scale: Term
    matrix: Node
    right: Node
    is_on_left: bool

    def times(self, matrix: Node, other: Node) -> Node:
        return build.times(matrix, other) if self.is_on_left or matrix.is_scalar else build.times(other, matrix)


def linear_form(algebra: Algebra, residual: Node, sign: int = 0) -> Linear:
    """Proposes A and b from the terms as written, and checks them. `sign` is the one wanted of the scale."""
    unknown = algebra.unknown
    terms = algebra.multiplied_out(residual)
    varying = [term for term in terms if algebra.varies(write([term]))]
    if not varying:
        raise Stuck
    constants = [term.scaled(-1) for term in terms if term not in varying]
    for is_on_left in (True, False):
        with suppress(Stuck):
            parts = [part for term in varying for part in _multiplier(algebra, term, is_on_left)]
            parts = collect(piece for part in parts for piece in _with_factors_out(algebra, part))
            # Beside Σrᵢ, a weighted mean reads better as a sum.
            is_mean = all(write([part]).is_scalar for part in parts)
            fixed = [t for term in constants for t in ([term] if is_mean else _with_factors_out(algebra, term))]
            scale = _common_factor(algebra, parts)
            # I − γP, not γP − I.
            identity = next((part for part in parts if not part.factors), scale)
            if (algebra.provisos.side(write([scale])) * sign or identity.coefficient * scale.coefficient) < 0:
                scale = scale.scaled(-1)
            parts, right = ([term.times(scale.raised(-1)) for term in side] for side in (parts, collect(fixed)))
            size = (build.rows if is_on_left else build.cols)(unknown)
            parts.sort(key=lambda part: all(base.is_scalar or base.op == "eye" for base, _ in part.factors))
            if not all(write([part]).is_scalar for part in parts):
                eye = atom(build.make("eye", size))
                parts = [part.times(eye) if write([part]).is_scalar else part for part in parts]
            form = Linear(scale, write(parts), write(right, residual), is_on_left)
            rebuilt = build.mul(write([scale]), build.sub(form.times(form.matrix, unknown), form.right))
            fits = algebra.provisos.background.sheet.may_match(rebuilt.shape, residual.shape)
            if fits and rebuilt.is_scalar == residual.is_scalar and algebra.provisos.same(rebuilt, residual):
                return form
    raise Stuck


def _multiplier(algebra: Algebra, term: Term, is_on_left: bool) -> list[Term]:
    """M, where the term is M·x or x·M."""
    tidy, (constant, varying) = algebra.tidy, algebra.split(term)
    if len(varying.factors) != 1 or varying.factors[0][1] != 1:
        raise Stuck
    base = varying.factors[0][0]
    scalars, arrays = constant.split_scalars()
    if base.kind == "sum" and base.op == "fold":
        inner = [part for term in tidy.terms(base.args[2]) for part in _multiplier(algebra, term, is_on_left)]
        found = build.with_argument(base, 2, write(inner))
    elif base.kind == "sum" and base.args[0].shape.is_column and is_on_left:
        inner = [part for term in tidy.terms(base.args[0]) for part in _multiplier(algebra, term, is_on_left)]
        found = build.times(build.transpose(filled("ones", base.args[0])), write(inner))
    else:
        letters = factors_of(base)
        if base.is_scalar and letters[0] is build.transpose(algebra.unknown):
            letters = [tidy.visit(build.transpose(letter)) for letter in reversed(letters)]
        end = letters.pop(-1 if is_on_left else 0)
        if end.op in ("mul", "div") and is_on_left and letters:
            letters.append(write([part for term in tidy.terms(end) for part in _multiplier(algebra, term, True)]))
        elif end is not algebra.unknown:
            raise Stuck
        found = reduce(build.times, letters, build.ONE)
    if arrays.factors:
        # (aᵀx)·v is (vaᵀ)·x, and v ⊙ (Mx) is diag(v)·Mx.
        vector = write([arrays])
        if not vector.shape.is_column or not is_on_left:
            raise Stuck
        found = build.times(vector if base.is_scalar else build.make("diag", vector), found)
    if algebra.varies(found):
        raise Stuck
    return [scalars.times(part) for part in tidy.terms(found)]


def _with_factors_out(algebra: Algebra, term: Term) -> list[Term]:
    """Σ(M·aᵢ) as M·Σaᵢ, and a sum over the rows or columns of a matrix as a product: Σ cᵢxᵢxᵢᵀ = XᵀCX."""
    tidy, (scalars, rest) = algebra.tidy, term.split_scalars()
    total = write([rest])
    if total.op == "transpose":
        (inner,) = _with_factors_out(algebra, atom(total.args[0]))
        return [scalars.times(tidy.term(build.transpose(write([inner]))))]
    if total.op != "fold" or total.kind != "sum":
        return [term]
    weight, word = (write([part]) for part in tidy.term(total.args[2]).split_scalars())
    first, *later = factors_of(word)
    if later and total.args[0] not in first.free:
        rest_sum = build.with_argument(total, 2, build.mul(weight, reduce(build.times, later)))
        return [scalars.times(tidy.term(build.times(first, rest_sum)))]
    if first.shape.is_column and len(later) < 2 and (later or weight is not build.ONE):
        index, source, _, condition = total.args
        pieces = [("hcat", first), ("vcat", weight), *[("vcat", row) for row in later]]
        columns, weights, *rows = (
            tidy.visit(build.fold(kind, index, source, body, condition)) for kind, body in pieces
        )
        middle = [build.make("diag", weights)] * (weight is not build.ONE) if rows else [weights]
        whole = reduce(build.times, [columns, *middle, *rows])
        if not whole.contains("fold"):
            return [scalars.times(tidy.term(whole))]
    return [term]


def _common_factor(algebra: Algebra, parts: list[Term]) -> Term:
    """What to divide by, so that the first matrix stands alone: XᵀX + nλI from XᵀX/n + λI."""
    first = next((part for part in parts if not write([part]).is_scalar), parts[0])
    scalars, rest = first.split_scalars()
    if rest.factors and (len(parts) == 1 or all(power < 0 for _, power in scalars.factors)):
        known = [base for base, _ in scalars.factors if algebra.provisos.side(base)]
        return scalars.split(known)[0]._replace(decimal=False)
    return UNIT.scaled(scalars.coefficient)


def solved_linear(algebra: Algebra, form: Linear) -> list[Line]:
    """The lines from A·x = b to x."""
    unknown, tidy, matrix, provisos = algebra.unknown, algebra.tidy, form.matrix, algebra.provisos
    lines = [Line(unknown if matrix is build.ONE else form.times(matrix, unknown), form.right, ("rearrange",))]
    if matrix.is_scalar:
        require(algebra, matrix, "!=")
        shares = write([term.times(tidy.term(matrix).raised(-1)) for term in _summands(algebra, form.right)], unknown)
        value = min(tidy.visit(over(form.right, matrix)), tidy.visit(shares), key=tidy.weight)
        return [*lines, *[Line(unknown, value)] * (matrix is not build.ONE)]
    if provisos.same(matrix, identity := build.make("eye", build.rows(matrix))):
        return [*lines, Line(unknown, form.right, ("as ", build.compare("=", matrix, identity)))]
    if common := _without_common_factor(algebra, form):
        factor, rest_form = common
        provisos.require(is_invertible(factor))
        first, *later = solved_linear(algebra, rest_form)
        return [*lines, first._replace(rule=("multiply by ", build.make("inv", factor))), *later]
    scalars, rest = tidy.term(matrix).split_scalars()
    core = write([rest])
    require(algebra, write([scalars]), "!=")
    inverse = core.args[0] if core.op == "inv" else build.make("inv", core)
    rule: Phrase = ("multiply by ", inverse) if core.op == "inv" else (core, " is invertible")
    if core.op != "inv":
        rule = (
            ("a positive definite matrix is invertible",) if algebra.provisos.definiteness(core) == "definite" else rule
        )
        provisos.require(is_invertible(core))
        rule = ("provided that ", core, " is invertible") if is_invertible(core) in provisos.conditions() else rule
    start, rest_terms = _starting_point(algebra, form)
    right = write(rest_terms, form.right) if start else form.right
    value = tidy.visit(over(form.times(inverse, right), write([scalars])))
    if start and rest_terms:
        lines = [Line(form.times(matrix, build.sub(unknown, start)), right, ("rearrange",))]
        value = write([*tidy.terms(start), *tidy.terms(value)])
    return [*lines, Line(unknown, start if start and not rest_terms else value, rule)]


def _starting_point(algebra: Algebra, form: Linear) -> tuple[Node | None, list[Term]]:
    """x₀ and the terms of r, where b is A·x₀ + r."""
    terms, letters = _summands(algebra, form.right), factors_of(form.matrix)
    for term in terms if form.is_on_left else ():
        *first, last = factors_of(write([term]))
        if first == list(letters) and last.shape == algebra.unknown.shape:
            return last, [other for other in terms if other is not term]
    return None, terms


def solved_between(algebra: Algebra, left: Node, right: Node) -> list[Line]:
    """The lines from A·X·B = C to X, or none if the equation is not of that form."""
    letters, unknown = list(factors_of(left)), algebra.unknown
    if algebra.varies(right) or unknown not in letters[1:-1] or sum(map(algebra.varies, letters)) > 1:
        return []
    place = letters.index(unknown)
    before, after = (reduce(build.times, part) for part in (letters[:place], letters[place + 1 :]))
    for side in (before, after):
        if side.shape.rows != side.shape.cols:
            raise Stuck
        algebra.provisos.require(is_invertible(side))
    first, last = (algebra.tidy.visit(build.make("inv", side)) for side in (before, after))
    half = build.times(first, right)
    return [
        Line(build.times(unknown, after), half, ("multiply on the left by ", first)),
        Line(unknown, build.times(half, last), ("multiply on the right by ", last)),
    ]


def _without_common_factor(algebra: Algebra, form: Linear) -> tuple[Node, Linear] | None:
    """K and (K + λI)x = y, from (K² + λK)x = Ky."""
    if not form.is_on_left or not is_sum(form.matrix):
        return None
    firsts, sides = set(), []
    for side in (form.matrix, form.right):
        rests = []
        for scalars, word in (term.split_scalars() for term in _summands(algebra, side)):
            first, *later = factors_of(write([word]))
            firsts.add(first)
            rest = reduce(build.times, later) if later else build.make("eye", build.cols(first))
            rests.append(scalars.times(atom(rest)))
        sides.append(write(sorted(rests, key=lambda term: term.factors[-1][0].op == "eye")))
    if len(firsts) != 1 or first.shape != form.matrix.shape or sides[1].shape != form.right.shape:
        return None
    return first, form._replace(matrix=sides[0], right=sides[1])


def quadratic_form(algebra: Algebra, matrix: Node, v: Node) -> Node:
    """vᵀAv, written so that its sign shows: ‖Xv‖² + λ‖v‖² for XᵀX + λI."""
    parts = []
    for term in _summands(algebra, matrix):
        scalars, rest = term.split_scalars()
        base = write([rest])
        if base.op == "fold" and base.kind == "sum":
            inner = build.with_argument(base, 2, quadratic_form(algebra, base.args[2], v))
        else:
            letters, image = [] if base.op == "eye" else factors_of(base), v
            while len(letters) > 1 and letters[0] is algebra.tidy.visit(build.transpose(letters[-1])):
                image, letters = build.times(letters[-1], image), letters[1:-1]
            inner = build.power(image if image.is_scalar else build.make("norm", image), build.TWO)
            if letters:
                inner = reduce(build.times, [build.transpose(image), *letters, image])
        parts.append(scalars.times(atom(inner)))
    return write(parts)


def _summands(algebra: Algebra, node: Node) -> list[Term]:
    """The terms as they are written; the simplifier would gather those with a common factor."""
    return [term for part in summands(node) for term in algebra.tidy.terms(part)]


def is_invertible(matrix: Node) -> Node:
    return build.compare("!=", build.make("det", matrix), build.ZERO)


def is_definite(matrix: Node) -> Node:
    return build.compare(">", build.make("eigenvalues", matrix), build.ZERO)
