"""The parts of the engine that tests of internal contracts share, so that a move in derive/ changes one file here."""

from derive.calculus.derived import Derived
from derive.core import build, progress
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from derive.explain.proofs.verdict_steps import verdict_steps
from derive.solve.evaluator import Evaluator
from derive.syntax import reader

__all__ = [
    "Derived",
    "Evaluator",
    "Precision",
    "Value",
    "build",
    "checked",
    "opened",
    "progress",
    "reader",
    "unparse",
    "verdict_steps",
]


def checked(text):
    """The checked sheet. In its text, ' | ' separates lines."""
    return reader.parse(text.replace(" | ", "\n"))


def opened(expression, givens=""):
    """An evaluator of the sheet, and the tree of the expression."""
    sheet = checked(f"{givens}\nfind {expression}")
    return Evaluator(Derived(sheet)), sheet.finds[0].node
