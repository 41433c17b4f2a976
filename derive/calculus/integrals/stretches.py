"""A variable between two ends: the signs of formulas there, and whether they are analytic."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import sympy
from sympy import S

from derive.algebra import sign_sets
from derive.algebra.sign_sets import ANY, NEGATIVE, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE
from derive.calculus.integrals.circumstances import Stuck
from derive.calculus.integrals.scalar_letters import Letters, evident_sign
from derive.core import build
from derive.core.tree import Node

_ENTIRE = (sympy.exp, sympy.sin, sympy.cos, sympy.sinh, sympy.cosh, sympy.tanh, sympy.atan, sympy.erf, sympy.erfc)
_OF_POSITIVES = (sympy.log, sympy.gamma, sympy.polygamma)
_MOST_DERIVATIVES = 2
_FACTORING = 100_000


class Stretch(NamedTuple):
    """low < x < high. `op` is integral, or series for the whole numbers from low on."""

    letters: Letters
    x: Any
    low: Any
    high: Any
    op: str = "integral"

    def shown(self, f: Any) -> Node:
        """The integral or the sum of f, with its constant factor in front."""
        tree = self.letters.visit
        constant, rest = f.as_independent(self.x, as_Add=False)
        return self.scaled(constant, build.make(self.op, tree(self.x), tree(rest), tree(self.low), tree(self.high)))

    def scaled(self, constant: Any, node: Node) -> Node:
        if constant.could_extract_minus_sign() and not constant.is_Add:
            return build.neg(self.scaled(-constant, node))
        return node if constant == 1 else build.mul(self.letters.visit(constant), node)

    def sign(self, g: Any, depth: int = 0) -> int:
        """The signs that g can have between the ends. A strict sign also shows that g has no pole there."""
        x, letters = self.x, self.letters
        if not g.has(x):
            return letters.sign(g)
        if g.is_Mul:
            return reduce(sign_sets.times, [self.sign(factor, depth) for factor in g.args])
        if g.func is sympy.exp or (g.func is sympy.factorial and self.sign(g.args[0] + 1, depth) == POSITIVE):
            return POSITIVE
        if g.is_Pow and (base := self.sign(g.base, depth)) in (POSITIVE, NEGATIVE):
            return POSITIVE if base == POSITIVE else sign_sets.raised(base, int(g.exp)) if g.exp.is_Integer else ANY
        if g.is_Pow:
            return sign_sets.raised(base, int(g.exp)) if g.exp.is_Integer and g.exp > 0 else ANY
        if g.func in (sympy.sin, sympy.cos) and g.args[0].diff(x).is_number and (self.high - self.low).is_finite:
            # It keeps its sign within each half turn.
            turns = [g.args[0].subs(x, end) / S.Pi + S.Half * int(g.func is sympy.cos) for end in (self.low, self.high)]
            if all(turn.is_number for turn in turns) and sympy.ceiling(max(turns)) - sympy.floor(min(turns)) == 1:
                return NEGATIVE if sympy.floor(min(turns)) % 2 else POSITIVE
        if g.func is sympy.log:
            return self.sign(g.args[0] - 1, depth)
        if (found := evident_sign(g)) in (POSITIVE, NEGATIVE):
            return found
        if g.is_Add and (found := reduce(sign_sets.plus, [self.sign(term, depth) for term in g.args])) != ANY:
            return found
        if (gap := self.in_logarithms(g)) is not g:
            return self.sign(gap, depth)
        factored = letters.sign_budget.run(_FACTORING, lambda: sympy.factor(g)) if g.is_Add else g
        if factored is None:
            return found
        is_product = g.is_Add and not factored.as_coeff_Mul()[1].is_Add
        if is_product and (found := self.sign(factored, depth)) != ANY:
            return found
        return self._by_ends(g, depth) if depth < _MOST_DERIVATIVES and self.is_analytic(g, False) else found

    def in_logarithms(self, g: Any) -> Any:
        """For a difference of two multiples of exponentials, that of their logarithms, which has the same sign."""
        pairs = [term.as_independent(self.x, as_Add=False) for term in sympy.Add.make_args(g)]
        sides = [self.letters.side(scale) if rest == 1 or rest.func is sympy.exp else 0 for scale, rest in pairs]
        if sorted(sides) != [-1, 1]:
            return g
        return sympy.expand(sum(s * (sympy.log(s * c) + (0 if e == 1 else e.exp)) for s, (c, e) in zip(sides, pairs)))

    def _by_ends(self, g: Any, depth: int) -> int:
        x, letters = self.x, self.letters
        if letters.sign(self.high - self.low) & NEGATIVE:
            return ANY
        ends = [g.subs(x, end) for end in (self.low, self.high)]
        first, last = (
            letters.sign(end) if end.is_extended_real is not False and end is not S.NaN else ANY for end in ends
        )
        first, last = (ANY if end.has(sympy.AccumBounds) else found for end, found in zip(ends, (first, last)))
        slope = self.sign(g.diff(x), depth + 1)
        least, greatest = {POSITIVE: (first, last), NEGATIVE: (last, first)}.get(slope, (ANY, ANY))
        if not least & NEGATIVE or not greatest & POSITIVE:
            return NEGATIVE if least & NEGATIVE else POSITIVE
        bend = self.sign(g.diff(x, 2), _MOST_DERIVATIVES)
        # A concave function lies above its chord.
        for side, weak, other in ((POSITIVE, NONNEGATIVE, NEGATIVE), (NEGATIVE, NONPOSITIVE, POSITIVE)):
            is_level = not (first | last) & ~weak
            if is_level and not bend & side and (side in (first, last) or bend == other):
                return side
        if g.free_symbols == {x} and (polynomial := g.as_poly(x)) and polynomial.domain in (sympy.ZZ, sympy.QQ):
            roots = [
                root
                for root in polynomial.real_roots()
                if not ((root <= self.low) is S.true or (root >= self.high) is S.true)
            ]
            if not roots and not self.inside().free_symbols:
                return evident_sign(g.subs(x, self.inside()))
        return ANY

    def inside(self) -> Any:
        """A point of no significance between the ends."""
        low, high, share = self.low, self.high, S(37) / 101
        if low.is_infinite:
            return share if high.is_infinite else high - share
        return low + share * (1 if high.is_infinite else high - low)

    def needs(self, f: Any) -> Iterator[tuple[Any, int]]:
        """The parts whose signs make f analytic, each with the signs that it must have."""
        for part in sympy.postorder_traversal(f):
            if not part.has(self.x) or part.is_Add or part.is_Mul or part.is_Symbol or part.func in _ENTIRE:
                continue
            if part.is_Pow:
                if not (part.exp.is_integer and part.exp.is_nonnegative):
                    yield part.base, NONZERO if part.exp.is_integer else POSITIVE
            elif part.func in _OF_POSITIVES:
                yield part.args[-1], POSITIVE
            elif part.func in (sympy.asin, sympy.acos):
                yield 1 - part.args[0] ** 2, POSITIVE
            elif part.func is sympy.tan:
                yield sympy.cos(*part.args), NONZERO
            elif part.func is sympy.factorial:
                yield part.args[0] + 1, POSITIVE
            else:
                raise Stuck

    def is_analytic(self, f: Any, may_ask: bool = True) -> bool:
        """Whether f has a value and is analytic all the way between the ends."""
        try:
            return all(
                self.letters.require(part, signs) if may_ask and not part.has(self.x) else not self.sign(part) & ~signs
                for part, signs in self.needs(f)
            )
        except Stuck:
            return False

    def with_logarithms_split(self, f: Any) -> Any:
        def logarithm(g: Any) -> Any:
            parts, rest = [], S.One
            for factor in sympy.Mul.make_args(sympy.factor(g) if g.is_Add and g.has(self.x) else g):
                base, power = factor.as_base_exp()
                if power.has(self.x) and not base.has(self.x):
                    self.letters.require(base)
                if base.is_Rational and base > 0:
                    parts.append(power * (sympy.log(base.p) - sympy.log(base.q)))
                elif base.func is sympy.factorial or (side := self.sign(base)) == POSITIVE:
                    parts.append(power * (logarithm(base) if base.is_Mul else sympy.log(base)))
                elif side == NEGATIVE and base.is_Add and power.is_Integer:
                    parts.append(power * sympy.log(-base))
                    rest *= (-1) ** power
                else:
                    rest *= factor
            return sympy.Add(*parts, sympy.log(rest)) if rest.is_extended_negative is not True else sympy.log(g)

        return f.replace(lambda part: part.func is sympy.log and part.has(self.x), lambda part: logarithm(*part.args))

    def by_kernels(self, f: Any) -> dict[Any, Any]:
        """f as a sum of kernels, each times a polynomial in x and its logarithms, with the exponentials joined."""
        x = self.x
        if f.xreplace({part: x * sympy.Dummy() for part in f.atoms(sympy.log) if part.has(x)}).is_polynomial(x):
            return {S.One: f}
        if f.is_Add:
            pairs = [pair for term in f.args for pair in self.by_kernels(term).items()]
        elif f.is_Mul or (f.is_Pow and f.base.is_Add and f.exp.is_Integer and 1 < f.exp <= 6):
            pairs = [(S.One, S.One)]
            for factor in f.args if f.is_Mul else [f.base] * f.exp:
                pairs = [(k * own, p * q) for k, p in pairs for own, q in self.by_kernels(factor).items()]
        else:
            return {f: S.One}
        found: dict[Any, Any] = {}
        for kernel, polynomial in pairs:
            constant, kernel = sympy.powsimp(kernel, combine="exp").as_independent(x, as_Add=False)
            kernel = kernel.replace(sympy.exp, lambda power: sympy.exp(sympy.collect(power, x)))
            found[kernel] = found.get(kernel, 0) + constant * polynomial
        return found
