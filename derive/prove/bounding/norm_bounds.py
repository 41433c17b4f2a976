"""The bounds that the spectral norm gives."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.written import multiplied, product
from derive.core import build
from derive.core.tree import SINGLE, Node, Shape
from derive.prove.bounding.spots import UP, Lines, Spot


def _gain(a: Node) -> Node:
    return build.make("spectral_norm" if a.shape.is_matrix else "norm", a)


def _length(a: Node, v: Node) -> Node:
    return build.make("norm", build.times(a, v))


def operator_bounds(spot: Spot) -> Iterator[Lines]:
    node = spot.node
    gains = {part.args[0] for part in spot.hints.parts if part.op == "spectral_norm"}
    if spot.side != UP or not gains or node.op not in ("norm", "spectral_norm"):
        return
    (inner,) = node.args
    whole, v = product(inner), build.local(spot.bench.fresh("vuz").name, Shape(inner.shape.cols, SINGLE))

    def at_unit_vectors(middle: Node, bound: Node) -> Lines:
        reason = ("for every unit vector ", v, ", ", _length(inner, v), " ≤ ", middle, " ≤ ", bound)
        return (spot.to(bound, *reason),)

    for cut in range(1, len(whole.chain)) if not whole.scalars and abs(whole.number) == 1 else ():
        a, b = multiplied(whole.chain[:cut]), multiplied(whole.chain[cut:])
        bound = build.mul(_gain(a), build.with_argument(node, 0, b))
        if node.op == "spectral_norm":
            yield at_unit_vectors(build.mul(_gain(a), _length(b, v)), bound)
        elif b.shape.is_column:
            yield (spot.to(bound, _gain(a), " is the largest factor by which ", a, " stretches a vector"),)
        else:
            yield (spot.to(bound, a, " stretches each column by at most ", _gain(a)),)
            yield (spot.to(build.mul(build.make("norm", a), _gain(b)), b, " stretches each row by at most ", _gain(b)),)
    if node.op == "spectral_norm" and inner.op in ("add", "sub") and inner.args[0].shape == inner.args[1].shape:
        yield at_unit_vectors(build.add(*[_length(a, v) for a in inner.args]), build.add(*map(_gain, inner.args)))
    if node.op == "spectral_norm" and (total := build.make("norm", inner)) in spot.hints.parts:
        squared = build.power(total, build.TWO)
        yield (spot.to(total, node, " is the largest singular value, and their squares add up to ", squared),)
