"""The density of an expression: from its distribution, by a change of variable, or by a convolution."""

from __future__ import annotations

from functools import reduce

from derive.algebra.simplify import simplify
from derive.algebra.simplify.as_written import negative, plus, product, summands
from derive.core import build
from derive.core.functions import FUNCTIONS, Monotony
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.probability.model.common_formulas import only_if
from derive.probability.moments.derived_laws import affine_part, law_of
from derive.probability.moments.model_view import ModelView, Rewrite
from derive.probability.moments.univariate_rules import density_in_support, random_on_left, remaining_tests
from derive.syntax.record_formulas import formula

_CHANGE = ("change of variable",)


def known_density(view: ModelView, *events: Node) -> Rewrite | None:
    if events[1:] or all(map(view.units, events[0].args)):
        return None
    u, _, t = random_on_left(view, events[0])
    if not (found := law_of(view, u)) or t.shape != u.shape:
        return None
    return density_in_support(view, found[0], t if t.shape.is_column else build.flipped(t)), found[1]


def change_of_variable(view: ModelView, *events: Node) -> Rewrite | None:
    """The density of a function of one scalar, or of a sum of two."""
    if events[1:] or all(map(view.units, events[0].args)) or not events[0].is_scalar:
        return None
    u, _, t = random_on_left(view, events[0])
    laws = [view.typical_law(unit) for unit in view.units(u)]
    if not laws:
        return None
    if all(law.is_discrete for law in laws) and not view.law(u):
        return view.query("P", *events), ("the variable is discrete",)

    def density(x: Node, value: Node) -> Node:
        return view.query("density", build.compare("=", x, simplify(value)))

    if any(law.is_discrete for law in laws):
        discrete = [unit for unit, law in zip(view.units(u), laws) if law.is_discrete and unit.is_scalar]
        if not discrete or view.law(u) or view.conditioning_set(u) or view.degree(u) > 2:
            return None
        return view.averaged("density", events, discrete), ("the law of total probability",)
    scale, core, shift = affine_part(view, u)
    if core is not u and core.is_scalar:
        side = view.facts.side(scale)
        stretch = build.entrywise("abs", scale) if not side else scale if side > 0 else negative(scale)
        found = density(core, build.div(build.sub(t, shift), scale))
        return product(simplify(build.div(build.ONE, stretch)), found), _CHANGE
    if (terms := summands(u))[1:] and (last := view.units(terms[-1])) and view.are_independent(u.args[0], terms[-1]):
        if view.conditioning_set(u) or not all(map(view.law, last)) or u.args[0] is not plus(terms[:-1]):
            return None
        rest = build.compare("=", u.args[0], build.sub(t, terms[-1]))
        return view.query("E", view.query("density", rest, given=last)), ("convolution",)
    s = fresh_local("s", u, t)
    if not (inverted := _inverses(view, u, s)):
        return None
    inner, branches, tests = inverted
    slope = simplify(view.work.derived.lower(build.make("diff", branches[0], s)))
    side = view.facts.provisos(*tests).side(slope)
    size = slope if side > 0 else negative(slope) if side else build.entrywise("abs", slope)
    if (kept := remaining_tests(view, [substitute(test, {s: t}) for test in tests], not view.conditions)) is None:
        # Where two branches meet, as those of |x| do at 0, it does take the value.
        is_join = branches[1:] and view.facts.holds(build.compare("=", t, build.ZERO))
        return None if is_join else (build.ZERO, (u, " never takes this value"))
    terms = [density(inner, substitute(branch, {s: t})) for branch in branches]
    return only_if(kept, product(substitute(size, {s: t}), reduce(build.add, terms))), _CHANGE


def _inverses(view: ModelView, u: Node, t: Node) -> tuple[Node, list[Node], list[Node]] | None:
    """For u = g(x): x, its values at which u is t, and the tests that t is in the range of g."""
    varying = [arg for arg in u.args if view.units(arg)]
    if len(varying) != 1 or not (x := varying[0]).is_scalar:
        return None
    positive = [build.compare(">", t, build.ZERO)]
    if u.op == "pow" and x is u.args[0] and view.is_surely(build.compare(">=", x, build.ZERO)):
        return (x, [build.power(t, build.div(build.ONE, u.args[1]))], positive) if view.facts.side(u.args[1]) else None
    if u.function == "abs" or (u.op == "pow" and u.args[1] is build.TWO):
        root = t if u.function else build.entrywise("sqrt", t)
        return x, [root, build.neg(root)], positive
    if u.op == "div" and x is u.args[1]:
        return x, [build.div(u.args[0], t)], []
    record = FUNCTIONS.get(u.function)
    if not record or record.monotony is not Monotony.INCREASING or not record.inverse or record.branch:
        return None
    domain = [(">=", record.domain.low), ("<=", record.domain.high)]
    if not all(view.is_surely(build.compare(sign, x, formula(end))) for sign, end in domain if end):
        return None
    ends = [(">", record.range.low), ("<", record.range.high)]
    return x, [formula(record.inverse, y=t)], [build.compare(sign, t, formula(end)) for sign, end in ends if end]
