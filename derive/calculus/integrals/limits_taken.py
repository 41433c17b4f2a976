"""Limits: from each side on which the variable may lie and the formula has a value."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import sympy
from sympy import S, oo

from derive.algebra.sign_sets import NEGATIVE, NIL, POSITIVE
from derive.calculus.integrals.circumstances import Diverges, Fork, Stuck
from derive.calculus.integrals.scalar_letters import Letters
from derive.calculus.integrals.splitting import first_kink, on_one_side
from derive.calculus.integrals.stretches import Stretch
from derive.calculus.integrals.tending import end_value, is_regular_at, with_largest_taken_out
from derive.calculus.integrals.textbook_form import neat
from derive.calculus.integrals.written_lines import Working
from derive.core import build
from derive.core.steps import listed
from derive.core.tree import Node
from derive.core.unparse import brief

_MOST_DERIVATIVES = 4
_CALLS = 150_000


class _Beside(Stretch):
    """The points just inside one end of a stretch: the end at which `op` is, high or low."""

    def sign(self, g: Any, depth: int = 0) -> int:
        if not g.has(self.x):
            return self.letters.sign(g)
        if (found := Stretch(*self).sign(g)) in (POSITIVE, NEGATIVE):
            return found
        is_high = self.op == "high"
        point = self.high if is_high else self.low
        # The sign beside a point is that of the first derivative that is not 0 there.
        for order in range(_MOST_DERIVATIVES):
            value = end_value(Stretch(*self), g.diff(self.x, order), is_high)
            if value is S.NaN:
                break
            if (found := self.letters.sign(value)) in (POSITIVE, NEGATIVE):
                return found if not (is_high and order % 2) else POSITIVE + NEGATIVE - found
            if found != NIL:
                raise Fork(self.letters.visit(value), is_continuous=False)
            if point.is_infinite:
                return self.sign(1 / g)
        raise Stuck


def limit(work: Working, letters: Letters, node: Node, allowed: list[Node]) -> Any:
    """`allowed` are the comparisons that the variable must meet."""
    variable, body, point = node.args[0], node.args[1], letters.read(node.args[2])
    x = letters.variable(variable)
    if "integer" in node.domain and not point.is_infinite:
        raise Diverges(f"{variable.name} is an integer, so it can tend only to inf or -inf")
    sides = [_Beside(letters, x, -oo, point, "high"), _Beside(letters, x, point, oo, "low")]
    values = []
    for on in [side for side in sides if side.low != side.high]:
        signs = [on.sign(letters.read(build.sub(*test.args), x)) for test in allowed]
        if any(found != (POSITIVE if ">" in test.relation else NEGATIVE) for found, test in zip(signs, allowed)):
            continue
        plain, kink = on_one_side(on, body)
        if kink is not None or (f := letters.read(plain, x)).has(*letters.opaque):
            raise Stuck
        if f.has(sympy.factorial, sympy.gamma):
            f = letters.budget.run(_CALLS, partial(_with_factorials_cancelled, f)) or f
        needs = [(on.sign(part), signs) for part, signs in on.needs(f)] if not point.is_infinite else []
        if all(found & signs for found, signs in needs):
            values.append((on, f, end_value(Stretch(*on), f, on.op == "high")))
    if not values:
        raise Diverges(f"the formula has no value as {variable.name} comes near {brief(node.args[2])} in its domain")
    on, f, value = values[-1]
    if value is S.NaN:
        raise Stuck if "integer" in node.domain else Diverges("the formula oscillates")
    if value != values[0][2]:
        gap = value - values[0][2]
        if not (gap.is_infinite or letters.side(neat(gap))):
            raise Stuck
        raise Diverges(
            f"it is {brief(letters.visit(values[0][2]))} from the left and {brief(letters.visit(value))} from the right"
        )
    if value.is_infinite:
        raise Diverges(f"the formula tends to {'-' * (value == -oo)}∞")
    if len({own for _, own, _ in values}) == 1:
        with work.attempt(on), suppress(Fork):
            if first_kink(body, variable):
                work.then(build.with_argument(node, 1, letters.visit(f)), "near that point")
            _explain(work, on, node, f, lambda line: line)
    return value


def _with_factorials_cancelled(f: Any) -> Any:
    return f.replace(sympy.factorial, lambda n: sympy.expand_func(sympy.gamma(n + 1)))


def _explain(work: Working, on: Stretch, node: Node, f: Any, outer: Any) -> None:
    """The usual route: continuity, the exponential of a logarithm, the highest power, or l'Hôpital's rule."""
    x, tree, is_high = on.x, on.letters.visit, on.op == "high"
    point, plain = on.high if is_high else on.low, Stretch(*on)

    def line(formula: Node, *rule: str | Node) -> None:
        work.then(outer(build.with_argument(node, 1, formula)), *rule)

    def tends(g: Any) -> Any:
        return end_value(plain, g, is_high)

    if not is_regular_at(plain, f, point) and (taken := with_largest_taken_out(plain, f, is_high)) != f:
        line(tree(f := taken), "take out the largest exponential")
    for _ in range(_MOST_DERIVATIVES + 1):
        if is_regular_at(plain, f, point):
            return work.then(
                outer(tree(f.subs(x, point))), "by continuity, at ", build.compare("=", tree(x), tree(point))
            )
        if f.is_Pow and f.base.has(x) and f.exp.has(x) and tends(logarithm := f.exp * sympy.log(f.base)).is_finite:
            work.then(outer(build.entrywise("exp", build.with_argument(node, 1, tree(logarithm)))), "exp is continuous")
            return _explain(work, on, node, logarithm, lambda inner: outer(build.entrywise("exp", inner)))
        if f.is_Add and all(tends(term).is_finite for term in f.args):
            break
        above, below = sympy.fraction(sympy.together(f) if f.is_Add or f.is_rational_function(x) else f)
        if f.is_rational_function(x) and point.is_infinite and (power := sympy.degree(below, x)) > 0:
            parts = [tree(sympy.expand(part / x**power)) for part in (above, below)]
            line(build.div(*parts), "divide above and below by ", tree(x**power))
            return work.then(outer(tree(neat(tends(f)))), tree(1 / x), " tends to 0")
        if not below.has(x) and f.is_Mul and f.has(sympy.log):
            others, above = f.as_independent(sympy.log, as_Add=False)
            below = 1 / others
        ends = [tends(above), tends(below)] if below.has(x) and above.has(x) else [S.One]
        if not (all(end == 0 for end in ends) or all(end.is_infinite for end in ends)):
            break
        slopes = [part.diff(x) for part in (above, below)]
        simpler = on.letters.budget.run(_CALLS, partial(_factored, slopes[0] / slopes[1]))
        if simpler is None or sympy.count_ops(simpler) > 2 * sympy.count_ops(f) or tends(simpler) != tends(f):
            break
        if below.is_Pow and below.exp.is_negative:
            line(build.div(tree(above), tree(below)))
        line(
            tree(slopes[0]) if slopes[1] == 1 else build.div(*map(tree, slopes)),
            f"l'Hôpital's rule for {'0/0' if ends[0] == 0 else '∞/∞'}",
        )
        line(tree(f := simpler), "simplify")
    powers = sorted(f.atoms(sympy.exp, sympy.Pow), key=sympy.default_sort_key)
    vanishing = [
        (tree(part),) for part in powers if part.has(x) and not part.as_base_exp()[0].is_Add and tends(part) == 0
    ]
    reason = (*listed(vanishing), " tend to 0" if vanishing[1:] else " tends to 0") if vanishing else ()
    return work.then(outer(tree(neat(tends(f)))), *reason)


def _factored(f: Any) -> Any:
    return sympy.powsimp(sympy.factor(f))
