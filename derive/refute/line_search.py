"""Finds where a function of one number is least, in exact fractions, and guesses the closed form of that place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import isqrt

from flint import arb, fmpz_mat

from derive.core import build
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.tree import Node
from derive.exact.numbers.balls import midpoint, working_precision
from derive.refute.points import Entry

Objective = Callable[[Fraction], Fraction | None]
_Sample = tuple[Fraction, Fraction]

_STEPS = [Fraction(word) for word in ("0.01", "0.1", "0.4", "1", "2.3", "5", "13", "100", "1e4", "1e8")]
_GOLDEN = Fraction(382, 1000)
_BITS = 80


def local_minima(objective: Objective, start: Fraction, is_rough: bool = False) -> Iterator[Fraction]:
    """The two lowest local minima that a scan around `start` brackets; only one, coarsely, if `is_rough`."""
    places = sorted({start, *(start + sign * step for step in _STEPS[1::2] for sign in (1, -1))})
    if not is_rough:
        places = sorted({*places, Fraction(0), *(sign * step for step in _STEPS for sign in (1, -1))})
    values = [objective(place) for place in places]
    # A place with no value counts as very high, as the minimum may be at the edge of the domain.
    penalty = 2 * max((abs(value) for value in values if value is not None), default=Fraction(0)) + 1
    samples = [(place, penalty if value is None else value) for place, value in zip(places, values)]
    brackets = [(a, b, c) for a, b, c in zip(samples, samples[1:], samples[2:]) if a[1] > b[1] <= c[1]]
    for bracket in sorted(brackets, key=lambda triple: triple[1][1])[: 1 if is_rough else 2]:
        yield _refine(lambda x: penalty if (value := objective(x)) is None else value, *bracket, 8 if is_rough else 110)
    if not brackets:
        yield min(samples, key=lambda sample: (sample[1], abs(sample[0] - start)))[0]


def _refine(
    objective: Callable[[Fraction], Fraction], left: _Sample, best: _Sample, right: _Sample, steps: int
) -> Fraction:
    """Brent's method: parabolic steps while they converge fast, and else golden sections."""
    lowest_three, moves = [left, best, right], [right[0] - left[0]] * 2
    for iteration in range(steps):
        tolerance = (abs(best[0]) + Fraction(1, 2**40)) / 2 ** (_BITS - 8)
        place = _vertex(*lowest_three)
        if right[0] - left[0] < tolerance or (place is not None and abs(place - best[0]) < tolerance and iteration > 0):
            break
        if place is None or not left[0] < place < right[0] or not tolerance < abs(place - best[0]) < moves[-2] / 2:
            far = max(left[0], right[0], key=lambda end: abs(end - best[0]))
            place = best[0] + _GOLDEN * (far - best[0])
        place = _rounded(place)
        moves.append(abs(place - best[0]))
        sample = place, objective(place)
        lowest_three = sorted([*lowest_three, sample], key=lambda other: other[1])[:3]
        if sample[1] < best[1]:
            left, best, right = (best, sample, right) if place > best[0] else (left, sample, best)
        else:
            left, right = (left, sample) if place > best[0] else (sample, right)
    return best[0]


def _vertex(a: _Sample, b: _Sample, c: _Sample) -> Fraction | None:
    near, far = (b[0] - a[0]) * (b[1] - c[1]), (b[0] - c[0]) * (b[1] - a[1])
    return None if near == far else b[0] - ((b[0] - a[0]) * near - (b[0] - c[0]) * far) / (2 * (near - far))


def _rounded(value: Fraction) -> Fraction:
    if value.denominator.bit_length() < _BITS // 2:
        return value
    scale = Fraction(2) ** (_BITS - value.numerator.bit_length() + value.denominator.bit_length())
    return round(value * scale) / scale


def closed_form(place: Fraction) -> Entry:
    """A simple number that agrees with `place` to many digits, or else `place`. The caller tests it exactly."""
    if abs(place) < Fraction(1, 10**15):
        return Fraction(0)
    with working_precision(2 * _BITS):
        forms = _irrational_forms(arb(as_fmpq(place))) if abs(place) < 10**6 else iter(())
        return _nearby_fraction(place, 10**6) or next(forms, place)


def _nearby_fraction(value: Fraction, largest: int) -> Fraction | None:
    guess = value.limit_denominator(largest)
    tolerance = Fraction(1, 10**5 * largest**2) * max(Fraction(1), abs(value))
    return guess if guess and abs(guess - value) < tolerance else None


def _irrational_forms(x: arb) -> Iterator[Node]:
    def signed(node: Node) -> Node:
        return build.neg(node) if x < 0 else node

    guesses: list[tuple[arb, Callable[[Node], Node]]] = [
        (x * x, lambda r: signed(build.entrywise("sqrt", r))),
        (x / arb.pi(), lambda r: build.PI if r is build.ONE else build.mul(r, build.PI)),
        (x.exp(), lambda r: build.entrywise("log", r)),
        (abs(x).log(), lambda r: signed(build.entrywise("exp", r))),
        (abs(x) ** 3, lambda r: signed(build.power(r, build.number(Fraction(1, 3))))),
        (x**4, lambda r: signed(build.power(r, build.number(Fraction(1, 4))))),
        ((2 * x).exp(), lambda r: build.div(build.entrywise("log", r), build.TWO)),
        (x * x / arb.pi(), lambda r: signed(build.entrywise("sqrt", build.mul(r, build.PI)))),
    ]
    for value, form in guesses:
        if abs(value) < 10**5 and (simple := _nearby_fraction(as_fraction(midpoint(value)), 1000)) is not None:
            yield form(build.number(simple))
    yield from _quadratic_root(as_fraction(midpoint(x)))


def _quadratic_root(x: Fraction) -> Iterator[Node]:
    """p + q·sqrt(r), by a short whole-number relation among x², x and 1."""
    lattice = [[int(row == column) for column in range(3)] + [round(x ** (2 - row) * 10**15)] for row in range(3)]
    a, b, c, _ = map(int, fmpz_mat(lattice).lll().tolist()[0])
    discriminant = b * b - 4 * a * c
    if a and b and max(abs(a), abs(b), abs(c)) < 1000 and discriminant > 0:
        square = next(k for k in range(isqrt(discriminant), 0, -1) if discriminant % (k * k) == 0)
        centre, weight = Fraction(-b, 2 * a), Fraction(square, 2 * abs(a))
        root = build.entrywise("sqrt", build.number(discriminant // square**2))
        term = root if weight == 1 else build.mul(build.number(weight), root)
        yield (build.add if x > centre else build.sub)(build.number(centre), term)
