"""The bounds that the spectral norm gives."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.written import multiplied, product
from derive.core import build
from derive.core.steps import Link
from derive.core.tree import Node
from derive.prove.bounding.spots import UP, Lines, Spot


def _gain(a: Node) -> Node:
    return build.make("spectral_norm" if a.shape.is_matrix else "norm", a)


def _by_eigenvalues(spot: Spot, a: Node, x: Node) -> Lines:
    """The proof that a matrix stretches no vector by more than its spectral norm."""
    gram, length = build.times(build.flipped(a), a), build.make("norm", x)
    largest = build.index(build.make("eigenvalues", gram), build.ONE)
    form = multiplied([build.flipped(x), build.flipped(a), a, x])
    bound = build.entrywise("sqrt", build.mul(largest, build.power(length, build.TWO)))
    return (
        Link("=", build.entrywise("sqrt", form), ("‖v‖² = vᵀv",)),
        spot.to(bound, "the Rayleigh quotient of ", gram, " is at most its largest eigenvalue"),
        Link("=", build.mul(_gain(a), length), (_gain(a), " is the root of that eigenvalue")),
    )


def operator_bounds(spot: Spot) -> Iterator[Lines]:
    node = spot.node
    gains = {part.args[0] for part in spot.hints.parts if part.op == "spectral_norm"}
    if spot.side != UP or not gains or node.op not in ("norm", "spectral_norm"):
        return
    (inner,) = node.args
    whole = product(inner)
    for cut in range(1, len(whole.chain)) if not whole.scalars and abs(whole.number) == 1 else ():
        a, b = multiplied(whole.chain[:cut]), multiplied(whole.chain[cut:])
        bound = build.mul(_gain(a), build.with_argument(node, 0, b))
        if node.op == "spectral_norm":
            yield (spot.to(bound, "each factor stretches a vector by at most its spectral norm"),)
        elif b.shape.is_column and set(spot.hints.parts) <= {*node.walk(), *bound.walk()}:
            yield _by_eigenvalues(spot, a, b)
        else:
            each = "a vector" if b.shape.is_column else "each column"
            yield (spot.to(bound, a, f" stretches {each} by at most ", _gain(a)),)
            if b in gains:
                yield (
                    spot.to(build.mul(build.make("norm", a), _gain(b)), b, " stretches each row by at most ", _gain(b)),
                )
    if node.op == "spectral_norm" and inner.op in ("add", "sub") and inner.args[0].shape == inner.args[1].shape:
        yield (
            spot.to(
                build.add(*map(_gain, inner.args)), "the triangle inequality, at the unit vector that is stretched most"
            ),
        )
    if node.op == "spectral_norm" and (total := build.make("norm", inner)) in spot.hints.parts:
        squares = build.total(build.power(build.make("singular_values", inner), build.TWO))
        yield (
            spot.to(build.entrywise("sqrt", squares), "it is the largest singular value"),
            Link("=", total, ("their squares add up to ", build.make("tr", build.times(build.flipped(inner), inner)))),
        )
