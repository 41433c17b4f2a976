"""The rules for E, Var and Cov. Each takes one step, and gives None where it does not apply."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from derive.algebra.properties.degree import linear_arguments
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, product, summands, transposed, unsigned
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.operations import OPS, SPREADING, Linear
from derive.core.programme import conjuncts
from derive.core.queries import is_event
from derive.core.steps import Phrase
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.model.common_formulas import covariance_by_means, outer, square
from derive.probability.model.stated_laws import Law
from derive.probability.moments.derived_laws import affine_part, is_gaussian, is_named, law_of, turned, zones
from derive.probability.moments.polynomial_moments import multiplied_out
from derive.probability.moments.viewpoint import Rewrite, Viewpoint
from derive.solve.by_hand.provisos import needs_of
from derive.solve.by_hand.rearranging import simplified

_MOST_LISTED = 6
_MOST_POWER = 12


def _pushed(view: Viewpoint, node: Node) -> Node:
    """E[node], with E taken inside all that is linear."""
    node = view.as_fold(node) if node.kind == "sum" else node
    places = [place for place, arg in enumerate(node.args) if view.units(arg)]
    is_together = OPS[node.op].linear is Linear.ALL or node.op == "cases"
    linear = (1, 2) if node.op == "cases" else linear_arguments(node)
    is_drawn = node.op == "index" and (view.facts.plate(node) or view.law(node))
    if is_drawn or not places or not set(places) <= set(linear) or (places[1:] and not is_together):
        return view.mean(node)
    return build.rebuild(node, [view.mean(arg) if is_named(view, arg) else _pushed(view, arg) for arg in node.args])


def linearity(view: Viewpoint, u: Node) -> Rewrite | None:
    if not view.units(u):
        return view.put_in(u), ("the mean of a constant",)
    found = _pushed(view, u)
    return None if found is view.mean(view.as_fold(u)) or found is view.mean(u) else (found, ("linearity",))


def logarithms(view: Viewpoint, u: Node) -> Rewrite | None:
    """The logarithm of a density as a sum, so that the family's moments answer for its terms."""

    def is_positive(part: Node) -> bool:
        return part.function == "exp" or view.is_surely(build.compare(">", part, build.ZERO))

    def terms(part: Node) -> list[Node]:
        if part.op == "cases" and all(map(view.is_surely, conjuncts(part.args[0]))):
            return terms(part.args[1])
        if part.function in ("exp", "sqrt"):
            inner = part.args[0]
            return [inner] if part.function == "exp" else [build.div(term, build.TWO) for term in terms(inner)]
        if view.units(part) and all(arg.is_scalar for arg in part.args):
            # The whole is positive, so if one factor is then both are.
            if part.op in ("mul", "div") and any(map(is_positive, part.args)):
                first, second = map(terms, part.args)
                return first + (second if part.op == "mul" else list(map(negative, second)))
            if part.op == "pow" and is_positive(part.args[0]):
                return [product(part.args[1], term) for term in terms(part.args[0])]
        return [] if part is build.ONE else [build.entrywise("log", part)]

    if u.function != "log" or not u.is_scalar or (found := plus(terms(u.args[0]))) in (u, None):
        return None
    return view.query("E", found), ("the laws of logarithms",)


def independent_factors(view: Viewpoint, u: Node) -> Rewrite | None:
    if u.op == "pow" and u.args[1].is_integer and ((fold := view.as_fold(u.args[0])).op, fold.kind) == ("fold", "prod"):
        u = build.with_argument(fold, 2, build.power(fold.args[2], u.args[1]))
    u = view.as_fold(u)
    if u.op in ("mul", "matmul", "div") and all(map(view.units, u.args)) and view.are_independent(*u.args):
        a, b = u.args
        if u.op == "div":
            return build.mul(view.mean(a), view.mean(build.div(build.ONE, b))), ("independence",)
        return build.rebuild(u, [view.mean(a), view.mean(b)]), ("independence",)
    if (u.op, u.kind) == ("fold", "prod") and _has_independent_terms(view, u):
        return build.with_argument(u, 2, view.mean(u.args[2])), ("independence",)
    return None


def _has_independent_terms(view: Viewpoint, fold: Node) -> bool:
    index, source, body, condition = fold.args
    return source.op == "span" and not view.units(source) + view.units(condition) and view.is_own(body, index)


def _squared_length(u: Node) -> Node | None:
    """The v of ‖v‖², however that is written."""
    if u.op == "pow" and u.args[1] is build.TWO and u.args[0].op == "norm":
        return u.args[0].args[0]
    if (u.op, u.kind) == ("reduce", "sum") and u.args[0].op == "pow" and u.args[0].args[1] is build.TWO:
        return u.args[0].args[0]
    return u.args[1] if u.op == "matmul" and u.is_scalar and u.args[0] is build.flipped(u.args[1]) else None


def _has_no_record(view: Viewpoint, u: Node) -> bool:
    """Whether it is a variable whose variance comes from its second moment."""
    return bool((law := view.law(u)) and law.node.name in ("Density", "Categorical"))


def second_moment(view: Viewpoint, u: Node) -> Rewrite | None:
    if (v := _squared_length(u)) and v.shape.is_column and view.degree(v) == 1:
        length = square(build.make("norm", view.mean(v)))
        return build.add(build.make("tr", view.covariance(v, v)), length), ("E‖u‖² = tr Var(u) + ‖E[u]‖²",)
    if u.op not in ("mul", "matmul") and not (u.op == "pow" and u.args[1] is build.TWO):
        return None
    a, b = u.args[:1] * 2 if u.op == "pow" else u.args
    if view.degree(a) != 1 or view.degree(b) != 1 or (a is b and _has_no_record(view, a)):
        return None
    if a is b and a.is_scalar:
        # An error such as y − E[y | x] is simplest given x.
        if any(parent in view.units(a) for unit in view.units(a) for parent in view.parents(unit)):
            return None
        return build.add(view.covariance(a, a), square(view.mean(a))), ("E[U²] = Var(U) + E[U]²",)
    means = build.rebuild(u, [view.mean(a), view.mean(b)])
    if a.is_scalar and b.is_scalar:
        return build.add(view.covariance(a, b), means), ("E[UV] = Cov(U, V) + E[U] E[V]",)
    if u.op == "matmul" and u.is_scalar:
        return build.add(build.make("tr", view.covariance(b, turned(a))), means), ("E[uᵀv] = tr Cov(v, u) + E[u]ᵀE[v]",)
    if u.op == "matmul" and a.shape.is_column:
        return build.add(view.covariance(a, turned(b)), means), ("E[uvᵀ] = Cov(u, v) + E[u] E[v]ᵀ",)
    return None


def by_values(view: Viewpoint, u: Node) -> Rewrite | None:
    """Of an indicator, or of any function of a value by cases."""
    if is_event(u) and u.is_scalar:
        return view.query("P", *(u.args if u.kind == "and" else [u])), ("the mean of an indicator",)
    if view.outcomes(view.units(u)) or not (found := zones(view, u)):
        return None
    terms = [
        product(simplify(value), view.query("P", *events))
        for events, value in found
        if simplify(value) is not build.ZERO
    ]
    return (reduce(build.add, terms), ("each value times its probability",)) if terms else None


def _listed(view: Viewpoint, u: Node) -> list[Node] | None:
    """The entries of a short column."""
    if u.op == "matrix" and u.shape.is_column:
        return list(u.args)
    count = view.work.whole_number(build.rows(u)) if u.shape.is_column and not u.is_scalar else None
    is_apart = u.op == "name" and not view.law(u) and not view.facts.plate(u)
    if not count or u.contains("cases") or count > _MOST_LISTED or not (is_apart or u.op in SPREADING):
        return None
    view.facts.hold_sizes(u)
    return [build.entry_of_operands(u, build.number(k + 1)) for k in range(count)]


def by_entries(view: Viewpoint, u: Node) -> Rewrite | None:
    if _recorded(view, u, "mean") or (u.op == "name" and view.parents(u)):
        return None
    if found := view.entries(u):
        return build.fold("vcat", *found[:2], view.mean(found[2])), ("entry by entry",)
    if (u.op, u.kind) == ("reduce", "sum") or not (entries := _listed(view, u)):
        return None
    return build.matrix(map(view.mean, entries)), ("entry by entry",)


def _fixed_law(view: Viewpoint, u: Node) -> Law | None:
    is_share = u.op == "index" and (own := view.law(u.args[0])) and own.node.name == "Dirichlet"
    found = (view.law(u) or is_share) and law_of(view, u) if not view.layer_above(u) else None
    return found[0] if found and found[0].family and found[0].values is None else None


def _because(law: Law) -> Phrase:
    return ("as ", build.make("drawn", law.variable, law.node))


def _recorded(view: Viewpoint, u: Node, field: str) -> Rewrite | None:
    """A family's mean or variance, of one draw or of a plate."""
    if (law := _fixed_law(view, u)) and not (law.node.name == "Categorical" and field == "variance"):
        found = law.formula(getattr(law.family, field))
        return (transposed(found) if not u.shape.is_column and field == "mean" else found), _because(law)
    entries = view.entries(u) if u.op == "name" else None
    if not entries or not (each := _recorded(view, entries[2], field)):
        return None
    (i, source, _), (value, reason) = entries, each
    column = simplified(view.facts.provisos(), build.fold("vcat", i, source, value)) if i in value.free else None
    if field == "mean":
        return column or (filled("zeros", u) if value is build.ZERO else product(value, filled("ones", u))), reason
    matrix = build.make("diag", column) if column else product(value, build.make("eye", build.rows(u)))
    return matrix, (*reason, ", independently")


def known_mean(view: Viewpoint, u: Node) -> Rewrite | None:
    if found := _recorded(view, u, "mean"):
        return found
    if not u.args or not (law := _fixed_law(view, u.args[0])) or not u.is_scalar:
        return None
    if u.function == "log" and law.moments.mean_log:
        return law.formula(law.moments.mean_log), _because(law)
    if u.op == "pow" and u.args[1].is_integer and 0 < u.args[1].value <= _MOST_POWER and law.moments.power:
        return simplify(law.formula(law.moments.power(int(u.args[1].value)))), _because(law)
    return None


def exponential(view: Viewpoint, u: Node) -> Rewrite | None:
    if u.function != "exp" or not u.is_scalar or view.layer_above(u):
        return None
    exponent = u.args[0]
    scale, core, shift = affine_part(view, exponent)
    if (law := _fixed_law(view, core)) and law.moments.generating and core.is_scalar:
        text, bound = law.moments.generating
        if not bound or view.facts.holds(law.formula(bound, scale)):
            value = law.formula(text, scale)
            value = value if shift is build.ZERO else build.mul(build.entrywise("exp", shift), value)
            return value, ("the moment generating function, ", *_because(law))
    elif is_gaussian(view, exponent):
        inside = build.add(view.mean(exponent), build.div(view.covariance(exponent, exponent), build.TWO))
        return build.entrywise("exp", inside), ("the moment generating function of a normal variable",)
    elif ((fold := view.as_fold(core)).op, fold.kind) == ("fold", "sum") and fold.is_scalar:
        i = fresh_local("i", u)
        body, condition = (substitute(part, {fold.args[0]: i}) for part in fold.args[2:])
        factors = build.fold("prod", i, fold.args[1], build.entrywise("exp", product(scale, body)), condition)
        whole = factors if shift is build.ZERO else build.mul(build.entrywise("exp", shift), factors)
        return view.mean(whole), ("the exponential of a sum",)
    return None


def tower(view: Viewpoint, u: Node) -> Rewrite | None:
    if not (above := view.layer_above(u)):
        return None
    _require_mean(view, u, above)
    return view.averaged("E", [u], above), ("the tower rule",)


def _require_mean(view: Viewpoint, u: Node, above: Sequence[Node]) -> None:
    """The tower rule needs E|u| < ∞: a Cauchy variable is a mixture of normal ones that all have the mean 0."""
    work = view.work
    if view.has_moments(u) or u.reads_locals or not all(map(is_event, view.conditions)):
        return
    if any(view.is_surely(build.compare(sign, u, build.ZERO)) for sign in (">=", "<=")):
        return
    squared, diverges = square(u if u.is_scalar else build.make("norm", u)), False
    # Each of these being finite is enough, by Jensen's inequality.
    for size in (lambda mean: mean, lambda mean: build.entrywise("sqrt", mean)):
        try:
            bound = work.expectation(size(work.expectation(squared, (*above, *view.conditions))), view.conditions)
            if work.derived.free_symbols(bound) or not work.evaluator.value(bound).is_formula:
                return
        except Undefined:
            diverges = True
        except Unsettled:
            pass
        if not diverges:
            return
    raise Undefined(f"the tails of {brief(u)} are too heavy: its mean does not exist, or can't be shown to")


def polynomial(view: Viewpoint, u: Node) -> Rewrite | None:
    first, *others = view.units(u)
    if view.outcomes(view.units(u)):
        return None
    # n/n would cancel, though n may be 0.
    for test in needs_of(u):
        if any(view.typical_law(own).is_discrete for own in view.units(test)) and not view.is_surely(test):
            return None
    if not others and first.is_scalar and u.is_scalar:
        law = view.law(first)
        is_power = u is first or u.args[:1] == (first,)
        if (is_power and u.op != "mul") or view.degree(u) > _MOST_POWER or not (law and law.moments.power):
            return None
    elif view.degree(u) > _MOST_POWER and u.op not in ("pow", "mul", "matmul") and u.function != "exp":
        return None
    found = multiplied_out(view, u)
    vectors = {view.typical_law(unit).node.name for unit in view.units(u)}
    reason = "multiply out" + "; independence" * bool(others or first.op == "name" and view.facts.plate(first))
    reason += "; Isserlis's theorem" * ("MultivariateNormal" in vectors) + "; a Dirichlet's moments" * (
        "Dirichlet" in vectors
    )
    return None if view.mean(u) in found.walk() else (found, (reason,))


def no_covariance(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    zero = build.ZERO if u.is_scalar and v.is_scalar else build.make("zeros", build.rows(u), build.rows(v))
    if not (view.units(u) and view.units(v)):
        return zero, ("a constant does not vary",)
    return (zero, ("independence",)) if view.are_independent(u, v) and view.has_moments(u, v) else None


def scaling(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    (a, x, _), (b, y, _) = affine_part(view, u), affine_part(view, v)
    if x is u and y is v:
        return None
    inner = view.covariance(x, y)
    if a is build.ONE and b is build.ONE:
        return inner, ("adding a constant changes no " + "co" * (u is not v) + "variance",)
    if u is v and a.is_scalar:
        return product(simplify(square(a)), inner), ("Var(aU + b) = a² Var(U)",)
    rule = "Var(Au + b) = A Var(u) Aᵀ" if u is v else "constants come out of a covariance"
    return product(a, inner, turned(b)), (rule,)


def _terms(u: Node) -> list[tuple[bool, Node]]:
    """Whether each term is subtracted, and the term in the shape of the sum."""
    ones = build.make("ones", build.rows(u), build.ONE)
    return [
        (sign, term if term.shape == u.shape else build.mul(term, ones)) for sign, term in map(unsigned, summands(u))
    ]


def of_sums(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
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


def _of_folds(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    sums = [side for side in (u, v) if (side.op, side.kind) == ("fold", "sum") and _has_independent_terms(view, side)]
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
    if not view.is_own(build.add(*map(build.total, sides)), place):
        return None
    found = view.covariance(*sides)
    return (build.fold("sum", place, source, found) if sums[1:] else found), ("different draws are independent",)


def of_entries(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    def picked(side: Node) -> tuple[Node, Node]:
        is_part = side.op == "index" and side.args[0].shape.is_column and not view.units(side.args[1])
        is_part = is_part and not view.law(side) and not view.facts.plate(side)
        return (side.args[0], side.args[1]) if is_part else (side, build.ONE if side.is_scalar else build.ALL)

    (x, row), (y, column) = picked(u), picked(v)
    if x is not u or y is not v:
        return build.index(view.covariance(x, y), row, column), ("an entry of the covariance matrix",)
    if u is v and not _recorded(view, u, "variance") and (found := view.entries(u)) and view.is_own(found[2], found[0]):
        column = build.fold("vcat", *found[:2], view.covariance(found[2], found[2]))
        return build.make("diag", column), ("the entries are independent",)
    if view.degree(u) == view.degree(v) == 1 and not any(side.op in ("matrix", "name") for side in (u, v)):
        return None
    rows, columns = ([side] if side.is_scalar else _listed(view, side) for side in (u, v))
    if not rows or not columns or len(rows) * len(columns) == 1:
        return None
    return build.matrix([view.covariance(a, b) for a in rows for b in columns], len(columns)), ("entry by entry",)


def known_variance(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    return _recorded(view, u, "variance") if u is v else None


def quadratic_form(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    x, middle = _squared_length(u), []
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


def total_covariance(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    if not (above := view.layer_above(u, v)):
        return None
    for part in () if u is v else (u, v, outer(u, v)):
        _require_mean(view, part, above)
    within = view.query("E", view.covariance(u, v, given=above))
    between = view.covariance(*[view.query("E", side, given=above) for side in (u, v)])
    return build.add(within, between), ("the law of total " + "co" * (u is not v) + "variance",)


def from_moments(view: Viewpoint, u: Node, v: Node) -> Rewrite | None:
    if view.degree(u) == view.degree(v) == 1 and not (u is v and _has_no_record(view, u)):
        # `second_moment` would lead back here.
        means = outer(view.mean(u), view.mean(v))
        return build.sub(multiplied_out(view, outer(u, v)), means), ("multiply out the definition",)
    rule = "Var(U) = E[U²] − E[U]²" if u is v and u.is_scalar else "Cov(U, V) = E[UV] − E[U] E[V]"
    return covariance_by_means(u, v, view.mean), (
        rule if u.is_scalar and v.is_scalar else "the definition of covariance",
    )
