"""Kernels in normal form: products f(u) f(v), exponentials, and Schoenberg's theorems on distances."""

from __future__ import annotations

from derive.algebra.normal import factoring, matrices, rebuild, scalars, signs, sums, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, Number, Poly
from derive.algebra.properties.justifications import Argument, Oracle, Said, because, say, that, together

BY_SERIES = (
    ". Indeed, exp(t) is the limit of the partial sums 1 + t + t²/2! + … + tᴺ/N!. With the exponent for t, each "
    "is a kernel, as products, positive multiples and sums of kernels are. And a pointwise limit of kernels is a "
    "kernel, since the limit keeps each quadratic form of a Gram matrix nonnegative."
)


class Kernels:
    """u and v are letters, symbols or indices."""

    def __init__(self, ctx: Context, u: Atom, v: Atom, oracle: Oracle) -> None:
        self.ctx, self.u, self.v, self.oracle = ctx, u, v, oracle

    def _is(self, p: Poly, kind: str = "kernel") -> Said:
        return that(kind, p, self.u, self.v)

    def _is_mixed(self, p: Poly) -> bool:
        return p.mentions(self.u) and p.mentions(self.v)

    def _is_symmetric(self, p: Poly) -> bool:
        swapped = rebuild.substitute(self.ctx, p, {self.u: self.v.poly, self.v: self.u.poly})
        return zero.vanishes(self.ctx, p - swapped)

    def of(self, p: Poly) -> Argument | None:
        return self.ctx.cached(("kernel", self.u, self.v, p), lambda: self._kernel(p))

    def _kernel(self, p: Poly) -> Argument | None:
        if not (p.mentions(self.u) or p.mentions(self.v)):
            return self.oracle(p)
        if not self._is_symmetric(p):
            return None
        if self._is_separable(p):
            return self._by_definition(p)
        argument = self._as_product(p)
        if argument is None and len(p.terms) > 1:
            plain = p.select(self._is_separable)
            parts = [self.of(part) for part in [plain, *(p - plain).parts()]]
            argument = because(parts, "As a sum of kernels, ", self._is(p), ".")
        return self._centred(p) if argument is None else argument

    def _centred(self, p: Poly) -> Argument | None:
        """If d is conditionally negative definite, d(u, 0) + d(0, v) − d(u, v) − d(0, 0) is a kernel."""
        ctx = self.ctx
        if self.u.kind not in ("letter", "symbol") or len(p.terms) < 2 or not signs.is_total(ctx, p):
            return None
        origin = matrices.origin(ctx, self.u) if self.u.kind == "letter" else ZERO
        if any(known.reason != signs.SQUARES and known.poly.mentions(self.u) for known in ctx.scope.known):
            return None
        if not zero.vanishes(ctx, rebuild.substitute(ctx, p, {self.v: origin})):
            return None
        return because([self._distance(-p)], "Centring it at the origin shows that ", self._is(p), ".")

    def _is_separable(self, p: Poly) -> bool:
        """Whether each term is a sum of products of a function of u and a function of v."""
        return all(
            not self._is_mixed(atom.poly)
            or (atom.kind == "sum" and exponent > 0 and exponent.denominator == 1 and self._is_separable(atom.arg))
            or (atom.kind == "entry" and not self._is_mixed(atom.arg))
            for term in p.terms
            for atom, exponent in term
        )

    def _by_definition(self, p: Poly) -> Argument | None:
        """Σₐ Σᵦ cₐ cᵦ k(xₐ, xᵦ) is never negative."""
        ctx = self.ctx
        count = ctx.atom("symbol", name=f"N{len(ctx.atoms)}", properties=["integer", "positive"]).poly
        weights = matrices.view(ctx, matrices.arbitrary(ctx, count))
        whole = {"integer", "positive"} if self.u.kind == "index" else set()
        rows, cols = self.u.args if self.u.kind == "letter" else (ONE, ONE)

        def point(a: Poly) -> Poly:
            family = ctx.atom("derived", rows, cols, a, name="point", properties=whole)
            return family.poly if self.u.kind == "letter" else matrices.entry(ctx, family, ONE, ONE)

        def term(a: Poly, b: Poly) -> Poly:
            return weights.at(a) * weights.at(b) * rebuild.substitute(ctx, p, {self.u: point(a), self.v: point(b)})

        if self.oracle(sums.over(ctx, count, lambda a: sums.over(ctx, count, lambda b: term(a, b)))) is None:
            return None
        return say(self._is(p), ", as it is an inner product of features.")

    def _as_product(self, p: Poly) -> Argument | None:
        ctx = self.ctx
        coefficient, factors = factoring.factor(ctx, p)
        exponent, plain, premises = Poly.of(0), Poly.of(coefficient), []
        for part, power in factors.items():
            if not self._is_mixed(part) or (power > 0 and power.denominator == 1 and self._is_separable(part)):
                plain *= scalars.power(ctx, part, power)
            elif part.atom and part.atom.kind == "exp":
                exponent += part.atom.arg * power
            else:
                premises.append(self._factor(part, power, is_whole=len(factors) == 1 and part.atom is None))
                if premises[-1] is None:
                    return None
        if exponent:
            premises.append(self._exponential(exponent))
        if plain.is_number and plain.constant > 0 and len(premises) == 1:
            return premises[0]
        if len(plain.terms) == 1 and not any(self._is_mixed(atom.poly) for atom in plain.atoms) and self.of(plain):
            (term,) = plain.terms
            split = that("product", p, plain, p * Poly.product((atom, -k) for atom, k in term) / plain.lead)
            return because(
                [say(split, "."), self._of_one_feature(plain), *premises], "As a product of kernels, ", self._is(p), "."
            )
        return because([self.of(plain), *premises], "As a product of kernels, ", self._is(p), ".")

    def _of_one_feature(self, p: Poly) -> Argument:
        """The words for a term f(u) f(v)."""
        (term,) = p.terms
        a, b = (Poly.product(pair for pair in term if pair[0].poly.mentions(x)) for x in (self.u, self.v))
        what = that("inner product", p, a, b) if a * b == p else self._is(p, "rank one")
        return say(what, ", so it is a kernel.")

    def _factor(self, part: Poly, power: Number, is_whole: bool) -> Argument | None:
        ctx, atom = self.ctx, part.atom
        if power < 0:
            part = -part if signs.holds(ctx, part, signs.NEGATIVE) and power % 2 == 0 else part
            if not signs.holds(ctx, part, signs.POSITIVE):
                return None
            why = ": a negative power is a mixture of the exponentials that Schoenberg's theorem covers."
            return because([self._distance(part)], self._is(scalars.power(ctx, part, power)), why)
        if power.denominator != 1 or (is_whole and power == 1):
            return None
        if atom is None:
            return self.of(part)
        if atom.kind == "sum":
            return because([self.of(ctx.opened(atom)[1])], "As a sum of kernels, ", self._is(part), ".")
        if atom.kind == "delta" and atom.arg in (self.u.poly - self.v.poly, self.v.poly - self.u.poly):
            return say(self._is(part), ", whose Gram matrix on distinct points is the identity.")
        return None

    def _exponential(self, exponent: Poly) -> Argument | None:
        whole = scalars.exp(self.ctx, exponent)
        if (inner := self.of(exponent)) is not None:
            why = BY_SERIES
            return because([inner], self._is(whole), why)
        return because([self._distance(-exponent)], "By Schoenberg's theorem, ", self._is(whole), ".")

    def _distance(self, p: Poly) -> Argument | None:
        """An argument that p is conditionally negative definite, ignoring the terms in only one of the points."""
        mixed = p.select(self._is_mixed)
        if not self._is_symmetric(p):
            return None
        plain = mixed.select(self._is_separable)
        premises = []
        if plain or not mixed:
            premises.append(because([self.of(-plain)], "So ", self._is(p - mixed + plain, "distance"), "."))
        return together([*premises, *map(self._distance_term, (mixed - plain).parts())])

    def _distance_term(self, p: Poly) -> Argument | None:
        ctx, (term,) = self.ctx, p.terms
        varying = [pair for pair in term if self.u in pair[0].support or self.v in pair[0].support]
        scale = Poly({tuple(pair for pair in term if pair not in varying): p.lead})
        if len(varying) != 1 or not signs.holds(ctx, scale, signs.NONNEGATIVE):
            return self.of(-p)
        ((atom, power),) = varying
        if atom.kind == "sum" and power == 1:
            return self._distance(ctx.opened(atom)[1])
        if atom.kind == "log" and power == 1 and signs.holds(ctx, atom.arg, signs.POSITIVE):
            return because([self._distance(atom.arg)], "By Schoenberg's theorem, ", self._is(p, "distance"), " too.")
        inner, power = (atom.arg * atom.arg, power * HALF) if atom.kind == "abs" else (atom.arg, power)
        if atom.kind not in ("abs", "base") or not 0 < power <= 1:
            return None
        why = "By Schoenberg's theorem on powers up to 1, "
        return because([self._distance(inner)], why, self._is(p, "distance"), " too.")
