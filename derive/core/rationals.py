"""Between Python's fractions and those of FLINT and SymPy."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from flint import fmpq


def as_fraction(rational: Any) -> Fraction:
    """A FLINT or SymPy rational as a Fraction; both keep their numerator in `p` and their denominator in `q`."""
    return Fraction(int(rational.p), int(rational.q))


def as_fmpq(rational: Fraction | int) -> fmpq:
    return fmpq(rational.numerator, rational.denominator)
