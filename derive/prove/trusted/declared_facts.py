"""What the declared properties of a function say of its values at two points."""

from __future__ import annotations

from derive.algebra.normal import signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.function_atoms import Application
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import Poly
from derive.core import declared
from derive.prove.trusted.facts import Fact, Prove, prove_all, sealed


def _steps(ctx: Context, start: Application, end: Application) -> list[Matrix] | None:
    """How far each argument moves, if the two are values of one function whose value is a number."""
    if (start.function, start.by) != (end.function, end.by) or start.places or end.places:
        return None
    pairs = list(zip(start.arguments(ctx), end.arguments(ctx)))
    return [b - a for a, b in pairs] if all((a.rows, a.cols) == (b.rows, b.cols) for a, b in pairs) else None


def tangent(ctx: Context, start: Application, end: Application, side: int) -> Fact | None:
    """A convex function (1) is nowhere below its tangent at `start`, and a concave one (-1) nowhere above it."""
    has, steps = start.properties(ctx), _steps(ctx, start, end)
    if steps is None or side not in declared.curvatures(has):
        return None
    word = "convex" if side > 0 else "concave"
    lengths = (step.at() if step.rows == step.cols == Poly.of(1) else step.squared_norm() for step in steps)
    is_strict = f"strictly {word}" in has and any(signs.holds(ctx, length, signs.NONZERO) for length in lengths)
    gap = (end.value(ctx) - start.value(ctx) - start.change(ctx, steps)) * side
    name = f"a {word} function lies {'above' if side > 0 else 'below'} its tangents"
    return sealed(ctx, gap, is_strict, "theorem", (), name, start, end, side)


def chord(ctx: Context, middle: Application, a: Application, b: Application, weight: Poly, side: int) -> Fact | None:
    """A convex function (1) is not above its chord, if `middle` is `weight` of the way from b to a."""
    whole, part = _steps(ctx, b, a), _steps(ctx, b, middle)
    if not whole or not part or side not in declared.curvatures(middle.properties(ctx)):
        return None
    if not all(signs.holds(ctx, share, signs.NONNEGATIVE) for share in (weight, 1 - weight)):
        return None
    if not all((step * weight - made).is_zero() for step, made in zip(whole, part)):
        return None
    gap = (a.value(ctx) * weight + b.value(ctx) * (1 - weight) - middle.value(ctx)) * side
    name = f"a {'convex function lies below' if side > 0 else 'concave function lies above'} its chords"
    return sealed(ctx, gap, False, "theorem", (), name, middle, a, b, weight, side)


def monotone(ctx: Context, low: Application, high: Application, is_strict: bool, prove: Prove) -> Fact | None:
    """The value `high` is at least `low`, as its arguments are no smaller, or for a falling function no larger."""
    has, steps = low.properties(ctx), _steps(ctx, low, high)
    for side in declared.directions(has) if steps else ():
        word = "increasing" if side > 0 else "decreasing"
        gaps = [p * side for step in steps or () for p in step.entries()]
        if (word in has or not is_strict) and (premises := prove_all(ctx, prove, gaps, is_strict)):
            name = f"the function is {declared.described(has, declared.PROPERTIES[word])}"
            return sealed(ctx, high.value(ctx) - low.value(ctx), is_strict, "theorem", premises, name, low)
    return None


def ordered(ctx: Context, low: Application, high: Application) -> Fact | None:
    """The order of two numbers, from that of a monotone function's values at them."""
    has, steps = low.properties(ctx), _steps(ctx, low, high)
    if not steps or steps[1:] or not ctx.signatures[low.function].is_entrywise:
        return None
    rise = signs.sign(ctx, high.value(ctx) - low.value(ctx))
    for side in declared.directions(has):
        word = "increasing" if side > 0 else "decreasing"
        if rise == signs.POSITIVE or (word in has and not rise & signs.NEGATIVE):
            name = f"the function is {declared.described(has, declared.PROPERTIES[word])}"
            return sealed(ctx, steps[0].at() * side, rise == signs.POSITIVE, "theorem", (), name, low)
    return None
