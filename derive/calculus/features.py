"""The explicit feature map of a polynomial kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import sympy

from derive.algebra.properties.degree import degree, named
from derive.core import build
from derive.core.errors import SheetError, TooLarge
from derive.core.names import scratch
from derive.core.substitute import unfold
from derive.core.tree import Node
from derive.sympy_bridge.conversion import from_sympy
from derive.sympy_bridge.export.expansion import written_out
from derive.sympy_bridge.to_sympy import Translator

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering

MOST_FEATURES = 500


def feature_vector(lowering: Lowering, node: Node) -> Node:
    """φ(x) with k(u, v) = φ(u)'φ(v): monomials from the highest degree down, each with the root of its weight."""
    x, u, v, kernel = node.args
    sheet = lowering.sheet
    length = sheet.bound_size(build.entry_count(x.shape))
    if length is None:
        raise SheetError("a feature map needs a vector of a known length, such as x : vector(2)", node=node)
    left, right = ([build.local(scratch(side, place)) for place in range(length)] for side in "uv")
    vectors = {u: left[0] if u.is_scalar else build.matrix(left), v: right[0] if v.is_scalar else build.matrix(right)}
    written = unfold(kernel, lambda name: None if name in lowering.changing else lowering.formula(name), vectors)
    to_sympy = Translator(sheet).visit
    expression = written_out(to_sympy(written))
    lefts, rights = ([to_sympy(entry) for entry in side] for side in (left, right))
    if not expression.is_polynomial(*lefts, *rights):
        reason = "only a polynomial kernel has a finite feature map, and this one is not a polynomial"
        raise SheetError(reason, node=node)
    names = {part.name: part for part in written.free}
    tree = from_sympy(expression, {**names, **dict(zip([*lefts, *rights], [*left, *right]))})
    if sympy.binomial(length + degree(tree, named(*[entry.name for entry in left])), length) > 10 * MOST_FEATURES:
        raise TooLarge(f"this feature map is too large: the limit is {MOST_FEATURES} features", node=node)
    terms = sympy.Poly(expression, *lefts, *rights).terms()
    weights = {(powers[:length], powers[length:]): weight for powers, weight in terms}
    features = _cholesky_features(weights, lefts, node)
    entries = x.args if x.op == "matrix" else [build.entry(x, place, 0) for place in range(length)]
    known = {**names, **dict(zip(lefts, entries))}
    return build.matrix([from_sympy(feature, known) for feature in features or [sympy.S.Zero]])


def _cholesky_features(weights: dict[tuple[Any, Any], Any], variables: list[Any], node: Node) -> list[Any]:
    """Cholesky's method on the weights of the pairs of monomials."""
    invalid = SheetError("this function is not a valid kernel, so it has no feature map", node=node)
    if any(sympy.expand(weight - weights.get((b, a), 0)) != 0 for (a, b), weight in weights.items()):
        raise invalid
    monomials = sorted({a for a, _ in weights}, key=lambda powers: (sum(powers), powers), reverse=True)
    if len(monomials) > MOST_FEATURES:
        raise TooLarge(f"this feature map is too large: the limit is {MOST_FEATURES} features", node=node)
    features = []
    for place, a in enumerate(monomials):
        row = {b: weights[a, b] for b in monomials[place:] if weights.get((a, b), 0) != 0}
        if not row:
            continue
        pivot = row.get(a, sympy.S.Zero)
        if pivot.is_nonpositive:
            raise invalid
        parts = [sympy.cancel(weight / pivot) * sympy.prod(map(pow, variables, b)) for b, weight in row.items()]
        features.append(sympy.sqrt(pivot) * sympy.Add(*parts))
        for b in row:
            for c in row:
                weights[b, c] = sympy.cancel(weights.get((b, c), 0) - row[b] * row[c] / pivot)
    return features
