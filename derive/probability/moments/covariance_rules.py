"""The rules for Var and Cov. Each takes one step, and gives None where it does not apply."""

from __future__ import annotations

from functools import reduce

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import product, summands, unsigned
from derive.core import build
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.probability.model.common_formulas import covariance_by_means, outer, square
from derive.probability.moments.derived_laws import affine_part, is_gaussian, transposed_inside
from derive.probability.moments.mean_rules import (
    family_moment,
    has_independent_terms,
    has_no_variance_formula,
    listed_entries,
    require_mean,
    squared_length,
)
from derive.probability.moments.model_view import ModelView, Rewrite
from derive.probability.moments.polynomial_moments import multiplied_out


def no_covariance(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    zero = build.ZERO if u.is_scalar and v.is_scalar else build.make("zeros", build.rows(u), build.rows(v))
    if not (view.units(u) and view.units(v)):
        return zero, ("a constant does not vary",)
    return (zero, ("independence",)) if view.are_independent(u, v) and view.has_moments(u, v) else None


def scaling(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    (a, x, _), (b, y, _) = affine_part(view, u), affine_part(view, v)
    if x is u and y is v:
        return None
    inner = view.covariance(x, y)
    if a is build.ONE and b is build.ONE:
        return inner, ("adding a constant changes no " + "co" * (u is not v) + "variance",)
    if u is v and a.is_scalar:
        return product(simplify(square(a)), inner), ("Var(aU + b) = a² Var(U)",)
    rule = "Var(Au + b) = A Var(u) Aᵀ" if u is v else "constants come out of a covariance"
    return product(a, inner, transposed_inside(b)), (rule,)


def _terms(u: Node) -> list[tuple[bool, Node]]:
    """Whether each term is subtracted, and the term in the shape of the sum."""
    ones = build.make("ones", build.rows(u), build.ONE)
    return [
        (sign, term if term.shape == u.shape else build.mul(term, ones)) for sign, term in map(unsigned, summands(u))
    ]


def of_sums(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    left, right = _terms(u), _terms(v)
    if not left[1:] and not right[1:]:
        return _of_folds(view, view.as_fold(u), view.as_fold(v))
    variances = [(True, view.covariance(term, term)) for _, term in left]
    if u is v and view.are_independent(*[term for _, term in left]):
        return build.signed_sum(variances), ("independent terms' variances add",)
    if u is v and u.is_scalar:
        pairs = [(s == t, a, b) for place, (s, a) in enumerate(left) for t, b in left[place + 1 :]]
        mixed = [(sign, build.mul(build.TWO, view.covariance(a, b))) for sign, a, b in pairs]
        return build.signed_sum([*variances, *mixed]), ("the variance of a sum",)
    terms = [(s == t, view.covariance(a, b)) for s, a in left for t, b in right]
    return build.signed_sum(terms), ("covariance is linear in each argument",)


def _of_folds(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    sums = [side for side in (u, v) if (side.op, side.kind) == ("fold", "sum") and has_independent_terms(view, side)]
    if u is v and sums:
        return build.with_argument(u, 2, view.covariance(u.args[2], u.args[2])), ("independent terms' variances add",)
    if not sums or any(side.args[3] is not build.ALWAYS or not view.has_moments(side) for side in sums):
        return None
    source, other = sums[0].args[1], v if sums[0] is u else u
    if sums[1:] and other.args[1] is source:
        place = fresh_local("i", u, v)
    else:
        unit, sums = view.units(other)[0], sums[:1]
        plate = view.facts.plate(unit)
        if not plate or [own for _, own in plate.loops] != [source] or unit.op == "name":
            return None
        place = unit.args[plate.node.args.index(plate.loops[0][0])]
    sides = [substitute(side.args[2], {side.args[0]: place}) if side in sums else side for side in (u, v)]
    if not view.is_per_draw(build.add(*map(build.total, sides)), place):
        return None
    found = view.covariance(*sides)
    return (build.fold("sum", place, source, found) if sums[1:] else found), ("different draws are independent",)


def of_entries(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    def picked(side: Node) -> tuple[Node, Node]:
        is_part = side.op == "index" and side.args[0].shape.is_column and not view.units(side.args[1])
        is_part = is_part and not view.law(side) and not view.facts.plate(side)
        return (side.args[0], side.args[1]) if is_part else (side, build.ONE if side.is_scalar else build.ALL)

    (x, row), (y, column) = picked(u), picked(v)
    if x is not u or y is not v:
        return build.index(view.covariance(x, y), row, column), ("an entry of the covariance matrix",)
    if (
        u is v
        and not family_moment(view, u, "variance")
        and (found := view.entries(u))
        and view.is_per_draw(found[2], found[0])
    ):
        column = build.fold("vcat", *found[:2], view.covariance(found[2], found[2]))
        return build.make("diag", column), ("the entries are independent",)
    if view.degree(u) == view.degree(v) == 1 and not any(side.op in ("matrix", "name") for side in (u, v)):
        return None
    rows, columns = ([side] if side.is_scalar else listed_entries(view, side) for side in (u, v))
    if not rows or not columns or len(rows) * len(columns) == 1:
        return None
    return build.matrix([view.covariance(a, b) for a in rows for b in columns], len(columns)), ("entry by entry",)


def known_variance(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    return family_moment(view, u, "variance") if u is v else None


def quadratic_form(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    x, middle = squared_length(u), []
    if u.op == "matmul" and u.is_scalar and u.args[0].op == "matmul" and u.args[0].args[0] is build.flipped(u.args[1]):
        x, middle = u.args[1], [matrix := u.args[0].args[1]]
        if not view.facts.holds(build.compare("=", matrix, build.transpose(matrix))):
            middle = [build.div(build.add(matrix, build.transpose(matrix)), build.TWO)]
    if u is not v or not x or not x.shape.is_column or not is_gaussian(view, x) or any(map(view.units, middle)):
        return None
    word, mean = [*middle, view.covariance(x, x)], view.mean(x)
    trace = build.make("tr", reduce(build.times, word * 2))
    form = reduce(build.times, [build.transpose(mean), *word, *middle, mean])
    return build.add(build.mul(build.TWO, trace), build.mul(build.number(4), form)), (
        "a quadratic form in a normal vector",
    )


def total_covariance(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    if not (above := view.conditioning_set(u, v)):
        return None
    for part in () if u is v else (u, v, outer(u, v)):
        require_mean(view, part, above)
    within = view.query("E", view.covariance(u, v, given=above))
    between = view.covariance(*[view.query("E", side, given=above) for side in (u, v)])
    return build.add(within, between), ("the law of total " + "co" * (u is not v) + "variance",)


def from_moments(view: ModelView, u: Node, v: Node) -> Rewrite | None:
    if view.degree(u) == view.degree(v) == 1 and not (u is v and has_no_variance_formula(view, u)):
        # `second_moment` would lead back here.
        means = outer(view.mean(u), view.mean(v))
        return build.sub(multiplied_out(view, outer(u, v)), means), ("multiply out the definition",)
    rule = "Var(U) = E[U²] − E[U]²" if u is v and u.is_scalar else "Cov(U, V) = E[UV] − E[U] E[V]"
    return covariance_by_means(u, v, view.mean), (
        rule if u.is_scalar and v.is_scalar else "the definition of covariance",
    )
