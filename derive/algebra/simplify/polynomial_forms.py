"""The forms in which a textbook leaves a polynomial: in order of its powers, or wholly in factors."""

from __future__ import annotations

from contextlib import suppress

from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum, letters_in
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import alphabetical, atom, write
from derive.core.substitute import transform
from derive.core.tree import Node

_MOST_DEGREE = 12
_MOST_TERMS = 60


def expanded(tidy: Simplifier, node: Node) -> Node:
    """A polynomial in one symbol by falling powers; any other node as it is."""
    letters = list(set(letters_in(tidy, node)))
    if len(letters) == 1 and alphabetical(letters[0]) and node.is_scalar:
        functions = RationalFunctions(tidy, letters, _MOST_DEGREE, _MOST_TERMS)
        with suppress(TooBig):
            above, below = functions.fraction(node)
            if below.is_constant():
                return write([term._replace(decimal=functions.has_decimals) for term in functions.terms(above / below)])
    return node


def without_half_factorised(tidy: Simplifier, node: Node) -> Node:
    """x(x - 4) + 2 multiplied out. A sum that the sheet typed stays, as does one in powers of x - a."""

    def restated(part: Node) -> Node:
        if not is_sum(part) or part in tidy.sheet.places:
            return part
        is_mixed = any(len(term.factors) > 1 for term in tidy.terms(part))
        return expanded(tidy, part) if is_mixed else part

    return transform(node, restated)


def with_one_polynomial(tidy: Simplifier, node: Node) -> Node:
    """x(3x - 4)eˣ as (3x² - 4x)eˣ, which takes one product rule and not two."""
    term = tidy.term(node)
    own = [base for base, power in term.factors if alphabetical(base) and power > 0 or is_sum(base) and power == 1]
    polynomial, rest = term.split(own)
    if len(own) < 2 or (whole := expanded(tidy, factorised := write([polynomial]))) is factorised:
        return node
    return write([atom(whole).times(rest)])
