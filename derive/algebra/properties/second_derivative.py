"""Convexity by calculus: the second derivative along a line, and the first on either side of each kink."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from derive.algebra.normal import differentiation, matrices, rebuild, reduction, scalars, signs, zero
from derive.algebra.normal.context import Context
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, Atom, GiveUp, Poly
from derive.algebra.properties.justifications import Argument, Oracle, Said, say, that
from derive.core.tree import Node

MOST_KINKS = 5


def any_direction(ctx: Context, variable: Atom, is_joint: bool) -> Atom | None:
    """An arbitrary direction in which a variable can move; None for a scalar that moves alone."""
    if variable.kind != "letter":
        return ctx.atom("symbol", name=f"s{len(ctx.atoms)}") if is_joint else None
    return matrices.arbitrary(ctx, variable.arg, variable.args[1], variable.properties & {"symmetric", "diagonal"})


def second_derivative(ctx: Context, p: Poly, directions: Mapping[Atom, Atom | None]) -> Poly:
    def rate(q: Poly, variable: Atom, along: Atom | None) -> Poly:
        direction: Poly | Matrix = ONE if not along else matrices.view(ctx, along) if along.args else along.poly
        return differentiation.derivative(ctx, q, variable, direction)

    for _ in range(2):
        p = Poly.total([rate(p, *pair) for pair in directions.items()])
    return reduction.settle(ctx, p)


class Piece(NamedTuple):
    """A function between two kinks. An end that is None is the end of the domain."""

    low: Poly | None
    high: Poly | None
    value: Poly
    derivative: Poly


def piecewise_convex(ctx: Context, f: Node, p: Poly, x: Atom, oracle: Oracle) -> Argument | None:
    """Shows that f, with normal form p, is convex in x on each piece, and continuous and turning upwards at kinks."""
    pieces = _pieces(ctx, p, x, None, None, oracle, MOST_KINKS)
    if pieces is None:
        return None
    for piece in pieces:
        for end in (piece.low, piece.high):
            if end is not None and not zero.vanishes(ctx, rebuild.substitute(ctx, piece.value - p, {x: end})):
                return None
    for left, right in zip(pieces, pieces[1:]):
        if left.high is None or left.high != right.low:
            return None
        if oracle(rebuild.substitute(ctx, right.derivative - left.derivative, {x: left.high})) is None:
            return None
    merged = pieces[:1]
    for piece in pieces[1:]:
        is_same = piece.value == merged[-1].value
        merged[len(merged) - is_same :] = [piece._replace(low=merged[-1].low) if is_same else piece]
    listed: list[str | Said] = []
    for piece in merged:
        ends = [x.poly + side if end is None else end for end, side in zip(piece[:2], (-1, 1))]
        kind = "slope below" if piece.low is None else "slope above" if piece.high is None else "slope"
        listed += [", and " if piece is merged[-1] else ", ", that(kind, f, x, *ends, piece.derivative)]
    closing = (that("rising slope", f, x), ", within a piece or where two meet.")
    slopes = [", and its slope is ", *listed[1:]] if merged[1:] else []
    return say(f, " is continuous", *slopes, ". ", *closing)


def _pieces(
    ctx: Context, p: Poly, x: Atom, low: Poly | None, high: Poly | None, oracle: Oracle, splits: int
) -> list[Piece] | None:
    kink = next((atom for atom in zero.kinks(p) if x in atom.support), None)
    if kink is None:
        is_convex = oracle(second_derivative(ctx, p, {x: None})) is not None
        return [Piece(low, high, p, differentiation.derivative(ctx, p, x))] if is_convex else None
    line = kink.arg.linear_in(x)
    if not splits or line is None or not signs.holds(ctx, line[0], signs.NONZERO):
        raise GiveUp
    place = -scalars.divide(ctx, line[1], line[0])
    # The order of the kinks must not depend on where the variable is, so only the facts that leave it out count.
    with ctx.case():
        ctx.scope.known = [known for known in ctx.scope.known if not known.poly.mentions(x)]
        gaps = [(place - end) * side for end, side in ((low, 1), (high, -1)) if end is not None]
        if not all(signs.holds(ctx, gap, signs.POSITIVE) for gap in gaps):
            return None
    found: list[Piece] = []
    for side, start, end in ((signs.NEGATIVE, low, place), (signs.POSITIVE, place, high)):
        with zero.supposing(ctx, (x.poly - place, side)):
            if zero.is_impossible(ctx):
                continue
            inside = _pieces(ctx, rebuild.refresh(ctx, p), x, start, end, oracle, splits - 1)
        if inside is None:
            return None
        found += inside
    return found
