"""The truth that digits are compared with."""

from decimal import ROUND_HALF_UP, Context

import mpmath


def rounded(numbers, figures=15):
    """mpmath's numbers, which must have many more digits, rounded as the product rounds."""
    return [Context(figures, ROUND_HALF_UP).create_decimal(mpmath.nstr(x, figures + 25)) for x in numbers]
