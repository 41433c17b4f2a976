"""Short ways to evaluate the text of a sheet."""

from decimal import ROUND_HALF_UP, Context, Decimal

import mpmath

from derive.calculus.derived import Derived
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.solve.evaluator import Evaluator
from derive.syntax.reader import parse


def opened(expression, givens=""):
    """An evaluator and the expression's node. Statements in `givens` are separated by ' | '."""
    sheet = parse(givens.replace(" | ", "\n") + f"\nfind {expression}")
    return Evaluator(Derived(sheet)), sheet.finds[0].node


def value(expression, givens=""):
    evaluator, node = opened(expression, givens)
    return evaluator.value(node)


def digits(expression, givens="", figures=15):
    return [Decimal(text) for text in value(expression, givens).decimal(Precision(figures, True))]


def exact(expression, givens=""):
    node = value(expression, givens).exact()
    return node and unparse(node)


def rounded(numbers, figures=15):
    """mpmath's numbers, which must have many more digits, rounded as the product rounds."""
    return [Context(figures, ROUND_HALF_UP).create_decimal(mpmath.nstr(x, figures + 25)) for x in numbers]


def typed(entries):
    return str(entries).replace("'", "")
