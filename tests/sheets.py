"""Short ways to a sheet's answers through the public interface. In a sheet's text, ' | ' separates lines."""

from decimal import Decimal
from fractions import Fraction

import pytest

import derive


def parse(text):
    return derive.parse(text.replace(" | ", "\n"))


def solve(text, **options):
    return parse(text).solve(**options)


def answer(expression, givens="", **options):
    return solve(f"{givens}\nfind {expression}", **options).answers[0]


def digits(expression, givens="", figures=15):
    """The entries row by row, correctly rounded. An entry is 0 only if it is exactly zero."""
    return list(map(Decimal, answer(expression, givens, sig=figures).decimal()))


def floats(expression, givens=""):
    return list(map(float, digits(expression, givens, 17)))


def sign(expression, givens=""):
    (entry,) = digits(expression, givens, 5)
    return (entry > 0) - (entry < 0)


def fractions(expression, givens=""):
    return list(map(Fraction, answer(expression, givens).record()["exact"]))


def exact(expression, givens=""):
    """The closed form as one expression, or None if there is none."""
    record = answer(expression, givens).record()
    entries, width = record["exact"], record["shape"][1]
    if entries is None or len(entries) == 1:
        return entries and entries[0]
    if width > 1:
        entries = [typed(entries[start : start + width]) for start in range(0, len(entries), width)]
    return typed(entries)


def typed(entries):
    """Nested lists, as a sheet writes them."""
    return f"[{', '.join(map(typed, entries))}]" if isinstance(entries, list) else str(entries)


def check_verdicts(text, **options):
    return derive.Verdicts(solve(text, **options)).checks


def one_line(report):
    """The printed text, with each run of white space as one space."""
    return " ".join(str(report).split())


def raises(kind, match=None):
    """Expects a SheetError of one kind: "Undefined", "Unsettled" or "TooLarge"; or "SheetError" for any."""
    return pytest.raises(
        derive.SheetError, match=match, check=lambda error: kind in [base.__name__ for base in type(error).__mro__]
    )
