"""Standard theorems, each as a rule that checks its hypotheses."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from derive.algebra.normal import differentiation, inverses, matrices, rebuild, scalars, signs, sums, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.operator_norm import spectral_norm
from derive.algebra.normal.poly import HALF, ONE, Atom, Poly, multiply
from derive.algebra.normal.translate import Translator
from derive.algebra.properties.justifications import Argument
from derive.algebra.properties.kernels import Kernels
from derive.core import build
from derive.core.functions import FUNCTIONS, Smoothness
from derive.core.tree import Node
from derive.prove.trusted.facts import Fact, Prove, prove_checked, sealed, special_indices, summed

_CONTINUOUS = {"base", "log", "sum"}
_CONTINUOUS |= {name for name, f in FUNCTIONS.items() if f.is_total and f.smoothness is not Smoothness.JUMPING}


def _theorem(ctx: Context, name: str, p: Poly, is_strict: bool = False) -> Fact:
    return sealed(ctx, p, is_strict, "theorem", (), name)


def cauchy_schwarz(ctx: Context, u: Matrix, v: Matrix, metric: Matrix | None = None) -> Fact | None:
    """⟨u, v⟩² ≤ ⟨u, u⟩⟨v, v⟩, where the inner product may be that of a semidefinite matrix."""
    if (u.rows, u.cols) != (v.rows, v.cols):
        return None
    if metric and not (metric.rows == u.rows and metric.is_symmetric() and inverses.is_semidefinite(metric)):
        return None
    uu, vv, uv = ((a.transposed @ (metric @ b if metric else b)).trace() for a, b in ((u, u), (v, v), (u, v)))
    return _theorem(ctx, "the Cauchy–Schwarz inequality", uu * vv - uv * uv)


def cauchy_schwarz_for_sums(ctx: Context, index: Atom, f: Poly, g: Poly, mean: Poly) -> Fact | None:
    """(Σ m)² ≤ Σ f · Σ g, where f and g are not negative and m² = fg."""
    if not all(signs.holds(ctx, p, signs.NONNEGATIVE) for p in (f, g)) or not zero.vanishes(ctx, f * g - mean * mean):
        return None
    a, b, c = (sums.summed(ctx, [index], p) for p in (f, g, mean))
    return _theorem(ctx, "the Cauchy–Schwarz inequality", a * b - c * c)


def jensen(ctx: Context, indices: list[Atom], weight: Poly, x: Poly) -> Fact | None:
    """Σ wx ≥ −W log(Σ w exp(−x) / W), where the weights are not negative and their sum W is positive."""
    whole = sums.summed(ctx, indices, weight)
    if not (signs.holds(ctx, weight, signs.NONNEGATIVE) and signs.holds(ctx, whole, signs.POSITIVE)):
        return None
    spread = sums.summed(ctx, indices, weight * scalars.exp(ctx, -x))
    bound = whole * (scalars.log(ctx, whole) - scalars.log(ctx, spread))
    return _theorem(ctx, "Jensen's inequality", sums.summed(ctx, indices, weight * x) - bound)


def exp_above_tangent(ctx: Context, x: Poly) -> Fact:
    gap = scalars.exp(ctx, x) - 1 - x
    return _theorem(ctx, "exp(t) ≥ 1 + t", gap, signs.holds(ctx, x, signs.NONZERO))


def absolute_bound(ctx: Context, x: Poly) -> Fact:
    return _theorem(ctx, "t ≤ |t|", scalars.absolute(ctx, x) - x)


def triangle(ctx: Context, a: Matrix, b: Matrix) -> Fact | None:
    if (a.rows, a.cols) != (b.rows, b.cols):
        return None
    return _theorem(ctx, "the triangle inequality", a.norm() + b.norm() - (a + b).norm())


def triangle_for_sums(ctx: Context, indices: Sequence[Atom], term: Matrix) -> Fact | None:
    if special_indices(ctx).intersection(indices):
        return None
    whole = term.map(lambda p: sums.summed(ctx, indices, p))
    each, size = (scalars.absolute(ctx, m.at()) if m.rows == m.cols == ONE else m.norm() for m in (term, whole))
    return _theorem(ctx, "the triangle inequality", sums.summed(ctx, indices, each) - size)


def product_bound(ctx: Context, a: Matrix, b: Matrix) -> Fact | None:
    """‖AB‖² ≤ ‖A‖²‖B‖²."""
    if a.cols != b.rows:
        return None
    first, second, both = (m.squared_norm() for m in (a, b, a @ b))
    return _theorem(ctx, "the Cauchy–Schwarz inequality in each entry", first * second - both)


def stretch(reader: Translator, before: Sequence[Node], norm: Node, after: Sequence[Node]) -> list[Fact]:
    """‖ABXC‖ ≤ ‖A‖₂‖B‖₂‖X‖‖C‖₂ and its square, for the spectral or the Frobenius norm of X."""
    gains = [build.make("spectral_norm", a) for a in (*before, *after)]
    chain = [reader.matrix(a) for a in (*before, *norm.args, *after)]
    if any(a.cols != b.rows for a, b in pairwise(chain)):
        return []
    whole, bound = reduce(Matrix.__matmul__, chain), multiply(map(reader.scalar, (*gains, norm)))
    size = whole.norm() if norm.op == "norm" else spectral_norm(reader.ctx, whole)
    name = "the bound by the spectral norm"
    sizes = [size, whole.at(), -whole.at()] if whole.rows == whole.cols == ONE else [size]
    return [_theorem(reader.ctx, name, gap) for gap in (*[bound - own for own in sizes], bound * bound - size * size)]


def spectral_norm_bounds(reader: Translator, a: Node) -> list[Fact]:
    """‖A‖₂ is bounded both ways by the Frobenius norm, and obeys the triangle inequality."""
    gain, size = (reader.scalar(build.make(op, a)) for op in ("spectral_norm", "norm"))
    found = [
        _theorem(reader.ctx, "the bound by the Frobenius norm", gap) for gap in (size - gain, size * size - gain * gain)
    ]
    for count in map(reader.scalar, (build.rows(a), build.cols(a))):
        gaps = (count * gain * gain - size * size, scalars.power(reader.ctx, count, HALF) * gain - size)
        found += [_theorem(reader.ctx, "the bound on each row or column by the spectral norm", gap) for gap in gaps]
    if a.op in ("add", "sub") and a.args[0].shape == a.args[1].shape:
        total = Poly.total(reader.scalar(build.make("spectral_norm", part)) for part in a.args)
        found.append(_theorem(reader.ctx, "the triangle inequality", total - gain))
    return found


def definite_form(ctx: Context, m: Matrix, v: Matrix) -> Fact | None:
    """vᵀMv > 0 for a positive definite M and a v that is not zero."""
    if m.rows == v.rows and inverses.is_definite(m) and signs.holds(ctx, (v.transposed @ v).trace(), signs.POSITIVE):
        return _theorem(ctx, "positive definiteness", (v.transposed @ m @ v).trace(), True)
    return None


def known_form(reader: Translator, matrix: Node, parts: list[Matrix]) -> Fact | None:
    """zᵀMz ≥ 0 for the z that stacks the parts, where M is declared or assumed to be semidefinite."""
    ctx, m, z = reader.ctx, reader.matrix(matrix), matrices.stacked(reader.ctx, parts)
    if matrix not in reader.semidefinite or m.rows != z.rows or any(part.cols != ONE for part in parts):
        return None
    is_apart = any(signs.holds(ctx, part.squared_norm(), signs.POSITIVE) for part in parts)
    return sealed(
        ctx, (z.transposed @ m @ z).at(), reader.semidefinite[matrix] and is_apart, "known form", (), matrix, parts
    )


def log_det_below_tangent(ctx: Context, a: Matrix, b: Matrix) -> Fact | None:
    """log det(B⁻¹A) ≤ tr(B⁻¹A) − n, for definite A and B."""
    if a.rows != b.rows or not all(m.is_symmetric() and inverses.is_definite(m) for m in (a, b)):
        return None
    first, second = (scalars.log(ctx, ctx.determinant(m)) for m in (a, b))
    name = "log t ≤ t − 1 for each eigenvalue of the quotient of two definite matrices, as these are positive"
    return _theorem(ctx, name, (inverses.inverse(ctx, b) @ a).trace() - a.rows - first + second)


def rayleigh(reader: Translator, matrix: Node, x: Matrix) -> list[Fact]:
    """xᵀMx lies between the least and the greatest eigenvalue of a symmetric M, times ‖x‖²."""
    m, values = reader.matrix(matrix), reader.matrix(build.make("eigenvalues", matrix))
    if (x.rows, x.cols) != (m.rows, ONE) or not m.is_symmetric():
        return []
    form, length = (x.transposed @ m @ x).at(), x.squared_norm()
    gaps = (values.at() * length - form, form - values.at(values.rows) * length)
    return [_theorem(reader.ctx, "Rayleigh's bound", gap) for gap in gaps]


def below_maximum(ctx: Context, greatest: Atom, place: Poly) -> Fact | None:
    if greatest.kind != "max" or len(greatest.bound) != 1 or not signs.within(ctx, place, greatest.bound[0].arg):
        return None
    value = rebuild.substitute(ctx, greatest.arg, {greatest.bound[0]: place})
    return _theorem(ctx, "a maximum is at least each value", greatest.poly - value)


def of_maxima(ctx: Context, index: Atom, low: Poly, fact: Fact) -> Fact | None:
    """max low ≤ max (low + gap), where the fact is that the gap is not negative at any value of the index."""
    if summed(ctx, [index], fact) is None or not signs.holds(ctx, index.arg, signs.POSITIVE):
        return None
    gap = sums.greatest(ctx, [index], low + fact.poly) - sums.greatest(ctx, [index], low)
    return _theorem(ctx, "a maximum rises with its terms", gap)


def at_place(ctx: Context, index: Atom, fact: Fact, place: Poly) -> Fact | None:
    """What holds at any value of the index holds at this one."""
    if summed(ctx, [index], fact) is None or not signs.within(ctx, place, index.arg):
        return None
    return _theorem(ctx, "the bound on each entry", rebuild.substitute(ctx, fact.poly, {index: place}), fact.is_strict)


def telescoped(ctx: Context, index: Atom, f: Poly) -> Fact | None:
    """Σ (f(k + 1) − f(k)) ≥ f(n + 1) − f(1), as they are equal."""
    following, last, first = (rebuild.substitute(ctx, f, {index: k}) for k in (index.poly + 1, index.arg + 1, ONE))
    if not signs.holds(ctx, index.arg, signs.NONNEGATIVE) or not all(
        signs.is_total(ctx, p) for p in (following, first)
    ):
        return None
    return _theorem(ctx, "the sum of a geometric series", sums.summed(ctx, [index], following - f) - last + first)


def sum_of_kernel(ctx: Context, i: Atom, j: Atom, body: Poly, prove: Prove) -> Fact | None:
    """The entries of a Gram matrix add up to a quadratic form."""

    def oracle(p: Poly) -> Argument | None:
        return () if prove_checked(ctx, prove, p, False) else None

    if i is j or i.arg != j.arg or {i, j} & special_indices(ctx) or Kernels(ctx, i, j, oracle).of(body) is None:
        return None
    return _theorem(ctx, "the summand is a kernel in its two indices", sums.summed(ctx, [i, j], body))


def rank_bounds(ctx: Context, m: Matrix) -> list[Fact]:
    rank = inverses.rank(ctx, m)
    pairs = [(rank, Poly.of(0)), (m.rows, rank), (m.cols, rank)]
    return [_theorem(ctx, "the bounds on a rank", a - b) for a, b in pairs]


def rank_of_product(ctx: Context, a: Matrix, b: Matrix) -> list[Fact]:
    if a.cols != b.rows:
        return []
    first, second, both = (inverses.rank(ctx, m) for m in (a, b, a @ b))
    upper = [_theorem(ctx, "the rank of a product", own - both) for own in (first, second)]
    return [*upper, _theorem(ctx, "Sylvester's rank inequality", both - (first + second - a.cols))]


def rank_of_sum(ctx: Context, a: Matrix, b: Matrix, whole: Matrix) -> list[Fact]:
    if (a.rows, a.cols) != (b.rows, b.cols) or not ((a + b - whole).is_zero() or (a - b - whole).is_zero()):
        return []
    first, second, both = (inverses.rank(ctx, m) for m in (a, b, whole))
    return [_theorem(ctx, "the rank of a sum", first + second - both)]


def mean_value(ctx: Context, p: Poly, is_strict: bool, variable: Atom, start: Poly, prove: Prove) -> Fact | None:
    """p ≥ 0 by the mean value theorem: it holds at `start`, and p does not decrease from there to the variable."""
    x = variable.poly
    side = next((side for side in (1, -1) if signs.holds(ctx, (x - start) * side, signs.NONNEGATIVE)), 0)
    holders = [atom for own in p.atoms for atom in own.support if variable in atom.support and atom is not variable]
    if not side or start.mentions(variable) or any(atom.operation not in _CONTINUOUS for atom in holders):
        return None
    is_apart = signs.holds(ctx, x - start, signs.NONZERO)
    with ctx.case():
        t = ctx.atom("symbol", name=f"t{len(ctx.atoms)}")
        _learn_between(ctx, t, variable, start, side)
        path = rebuild.substitute(ctx, p, {variable: t.poly})
        if not _is_defined_along(ctx, p, variable, t):
            return None
        for gap in (t.poly - start, x - t.poly):
            signs.learn(ctx, gap * side, signs.POSITIVE)
        _learn_between(ctx, t, variable, start, side, is_inside=True)
        rate = differentiation.derivative(ctx, rebuild.refresh(ctx, path), t) * side
        first = rebuild.substitute(ctx, p, {variable: start})
        needs_rise = is_strict and not signs.holds(ctx, first, signs.POSITIVE) and is_apart
        rising = prove_checked(ctx, prove, rate, needs_rise)
    if not rising:
        return None
    at_start = prove_checked(ctx, prove, rebuild.substitute(ctx, p, {variable: start}), is_strict and not needs_rise)
    return at_start and sealed(ctx, p, is_strict, "mean value", [at_start, rising], variable, start, t, side)


def _is_defined_along(ctx: Context, p: Poly, variable: Atom, t: Atom) -> bool:
    """Whether each denominator and each argument of a log that holds the variable keeps clear of zero."""
    for term in p.terms:
        for atom, exponent in term:
            if variable not in atom.support:
                continue
            risky = [atom.poly] * (exponent < 0 and atom.kind != "exp") + [*atom.args] * (atom.kind == "log")
            if not all(signs.holds(ctx, rebuild.substitute(ctx, q, {variable: t.poly}), signs.NONZERO) for q in risky):
                return False
            inner = [] if atom is variable else [ctx.opened(atom)[1]] if atom.bound else atom.args
            if not all(_is_defined_along(ctx, q, variable, t) for q in inner):
                return False
    return True


def _learn_between(ctx: Context, t: Atom, variable: Atom, start: Poly, side: int, is_inside: bool = False) -> None:
    """Assumes that t is between `start` and the variable, with the linear bounds that hold at both ends."""
    x = variable.poly
    lines = [x, *[known.poly for known in signs.instances(ctx, x) if known.poly.linear_in(variable)]]
    lines = [line for line in dict.fromkeys(lines) if not line.mentions(t)]
    for gap in (t.poly - start, x - t.poly):
        signs.learn(ctx, gap * side, signs.NONNEGATIVE)
    for line in [*lines, -x]:
        slope, rest = line.linear_in(variable) or (line, line)
        ends = [signs.sign(ctx, line), signs.sign(ctx, slope * start + rest)]
        if not any(end & signs.NEGATIVE for end in ends):
            is_positive = (any if is_inside else all)(end == signs.POSITIVE for end in ends)
            signs.learn(ctx, slope * t.poly + rest, signs.POSITIVE if is_positive else signs.NONNEGATIVE)
