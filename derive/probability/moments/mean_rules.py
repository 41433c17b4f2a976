"""The rules for E. Each takes one step, and gives None where it does not apply."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from derive.algebra.properties.degree import linear_arguments
from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, product, transposed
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
from derive.probability.model.common_formulas import square
from derive.probability.model.stated_laws import Law
from derive.probability.moments.derived_laws import (
    affine_part,
    constant_cases,
    is_gaussian,
    is_named,
    law_of,
    transposed_inside,
)
from derive.probability.moments.model_view import ModelView, Rewrite
from derive.probability.moments.polynomial_moments import multiplied_out
from derive.solve.by_hand.provisos import needs_of
from derive.solve.by_hand.rearranging import simplified

_MOST_LISTED = 6
_MOST_POWER = 12


def _pushed(view: ModelView, node: Node) -> Node:
    """E[node], with E taken inside all that is linear."""
    node = view.as_fold(node) if node.kind == "sum" else node
    places = [place for place, arg in enumerate(node.args) if view.units(arg)]
    is_together = OPS[node.op].linear is Linear.ALL or node.op == "cases"
    linear = (1, 2) if node.op == "cases" else linear_arguments(node)
    is_drawn = node.op == "index" and (view.facts.plate(node) or view.law(node))
    if is_drawn or not places or not set(places) <= set(linear) or (places[1:] and not is_together):
        return view.mean(node)
    return build.rebuild(node, [view.mean(arg) if is_named(view, arg) else _pushed(view, arg) for arg in node.args])


def linearity(view: ModelView, u: Node) -> Rewrite | None:
    if not view.units(u):
        return view.put_in(u), ("the mean of a constant",)
    found = _pushed(view, u)
    return None if found is view.mean(view.as_fold(u)) or found is view.mean(u) else (found, ("linearity",))


def logarithms(view: ModelView, u: Node) -> Rewrite | None:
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


def independent_factors(view: ModelView, u: Node) -> Rewrite | None:
    if u.op == "pow" and u.args[1].is_integer and ((fold := view.as_fold(u.args[0])).op, fold.kind) == ("fold", "prod"):
        u = build.with_argument(fold, 2, build.power(fold.args[2], u.args[1]))
    u = view.as_fold(u)
    if u.op in ("mul", "matmul", "div") and all(map(view.units, u.args)) and view.are_independent(*u.args):
        a, b = u.args
        if u.op == "div":
            return build.mul(view.mean(a), view.mean(build.div(build.ONE, b))), ("independence",)
        return build.rebuild(u, [view.mean(a), view.mean(b)]), ("independence",)
    if (u.op, u.kind) == ("fold", "prod") and has_independent_terms(view, u):
        return build.with_argument(u, 2, view.mean(u.args[2])), ("independence",)
    return None


def has_independent_terms(view: ModelView, fold: Node) -> bool:
    index, source, body, condition = fold.args
    return source.op == "span" and not view.units(source) + view.units(condition) and view.is_per_draw(body, index)


def squared_length(u: Node) -> Node | None:
    """The v of ‖v‖², however that is written."""
    if u.op == "pow" and u.args[1] is build.TWO and u.args[0].op == "norm":
        return u.args[0].args[0]
    if (u.op, u.kind) == ("reduce", "sum") and u.args[0].op == "pow" and u.args[0].args[1] is build.TWO:
        return u.args[0].args[0]
    return u.args[1] if u.op == "matmul" and u.is_scalar and u.args[0] is build.flipped(u.args[1]) else None


def has_no_variance_formula(view: ModelView, u: Node) -> bool:
    """Whether it is a variable whose variance comes from its second moment."""
    return bool((law := view.law(u)) and law.node.name in ("Density", "Categorical"))


def second_moment(view: ModelView, u: Node) -> Rewrite | None:
    if (v := squared_length(u)) and v.shape.is_column and view.degree(v) == 1:
        length = square(build.make("norm", view.mean(v)))
        return build.add(build.make("tr", view.covariance(v, v)), length), ("E‖u‖² = tr Var(u) + ‖E[u]‖²",)
    if u.op not in ("mul", "matmul") and not (u.op == "pow" and u.args[1] is build.TWO):
        return None
    a, b = u.args[:1] * 2 if u.op == "pow" else u.args
    if view.degree(a) != 1 or view.degree(b) != 1 or (a is b and has_no_variance_formula(view, a)):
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
        return build.add(build.make("tr", view.covariance(b, transposed_inside(a))), means), (
            "E[uᵀv] = tr Cov(v, u) + E[u]ᵀE[v]",
        )
    if u.op == "matmul" and a.shape.is_column:
        return build.add(view.covariance(a, transposed_inside(b)), means), ("E[uvᵀ] = Cov(u, v) + E[u] E[v]ᵀ",)
    return None


def by_values(view: ModelView, u: Node) -> Rewrite | None:
    """Of an indicator, or of any function of a value by cases."""
    if is_event(u) and u.is_scalar:
        return view.query("P", *(u.args if u.kind == "and" else [u])), ("the mean of an indicator",)
    if view.outcomes(view.units(u)) or not (found := constant_cases(view, u)):
        return None
    terms = [
        product(simplify(value), view.query("P", *events))
        for events, value in found
        if simplify(value) is not build.ZERO
    ]
    return (reduce(build.add, terms), ("each value times its probability",)) if terms else None


def listed_entries(view: ModelView, u: Node) -> list[Node] | None:
    """The entries of a short column."""
    if u.op == "matrix" and u.shape.is_column:
        return list(u.args)
    count = view.work.whole_number(build.rows(u)) if u.shape.is_column and not u.is_scalar else None
    is_apart = u.op == "name" and not view.law(u) and not view.facts.plate(u)
    if not count or u.contains("cases") or count > _MOST_LISTED or not (is_apart or u.op in SPREADING):
        return None
    view.facts.hold_sizes(u)
    return [build.entry_of_operands(u, build.number(k + 1)) for k in range(count)]


def by_entries(view: ModelView, u: Node) -> Rewrite | None:
    if family_moment(view, u, "mean") or (u.op == "name" and view.parents(u)):
        return None
    if found := view.entries(u):
        return build.fold("vcat", *found[:2], view.mean(found[2])), ("entry by entry",)
    if (u.op, u.kind) == ("reduce", "sum") or not (entries := listed_entries(view, u)):
        return None
    return build.matrix(map(view.mean, entries)), ("entry by entry",)


def _fixed_law(view: ModelView, u: Node) -> Law | None:
    is_share = u.op == "index" and (own := view.law(u.args[0])) and own.node.name == "Dirichlet"
    found = (view.law(u) or is_share) and law_of(view, u) if not view.conditioning_set(u) else None
    return found[0] if found and found[0].family and found[0].values is None else None


def _because(law: Law) -> Phrase:
    return ("as ", build.make("drawn", law.variable, law.node))


def family_moment(view: ModelView, u: Node, field: str) -> Rewrite | None:
    """A family's mean or variance, of one draw or of a plate."""
    if (law := _fixed_law(view, u)) and not (law.node.name == "Categorical" and field == "variance"):
        found = law.formula(getattr(law.family, field))
        return (transposed(found) if not u.shape.is_column and field == "mean" else found), _because(law)
    entries = view.entries(u) if u.op == "name" else None
    if not entries or not (each := family_moment(view, entries[2], field)):
        return None
    (i, source, _), (value, reason) = entries, each
    column = simplified(view.facts.provisos(), build.fold("vcat", i, source, value)) if i in value.free else None
    if field == "mean":
        return column or (filled("zeros", u) if value is build.ZERO else product(value, filled("ones", u))), reason
    matrix = build.make("diag", column) if column else product(value, build.make("eye", build.rows(u)))
    return matrix, (*reason, ", independently")


def known_mean(view: ModelView, u: Node) -> Rewrite | None:
    if found := family_moment(view, u, "mean"):
        return found
    if not u.args or not (law := _fixed_law(view, u.args[0])) or not u.is_scalar:
        return None
    if u.function == "log" and law.moments.mean_log:
        return law.formula(law.moments.mean_log), _because(law)
    if u.op == "pow" and u.args[1].is_integer and 0 < u.args[1].value <= _MOST_POWER and law.moments.power:
        return simplify(law.formula(law.moments.power(int(u.args[1].value)))), _because(law)
    return None


def exponential(view: ModelView, u: Node) -> Rewrite | None:
    if u.function != "exp" or not u.is_scalar or view.conditioning_set(u):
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


def tower(view: ModelView, u: Node) -> Rewrite | None:
    if not (above := view.conditioning_set(u)):
        return None
    require_mean(view, u, above)
    return view.averaged("E", [u], above), ("the tower rule",)


def require_mean(view: ModelView, u: Node, above: Sequence[Node]) -> None:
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


def polynomial(view: ModelView, u: Node) -> Rewrite | None:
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
