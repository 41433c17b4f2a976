"""Entry-by-entry arithmetic as a list of terms, each a number times whole powers of other nodes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from derive.core import build
from derive.core.names import GREEK
from derive.core.operations import SPREADING
from derive.core.tree import Node

_DECIMAL_DIGITS = 30


class Term(NamedTuple):
    coefficient: Fraction
    factors: tuple[tuple[Node, int], ...] = ()
    # Whether a decimal was typed in it, so that the coefficient should print as one.
    decimal: bool = False

    @property
    def key(self) -> frozenset[tuple[Node, int]]:
        return frozenset(self.factors)

    def scaled(self, by: Fraction | int) -> Term:
        return self._replace(coefficient=self.coefficient * by)

    def times(self, other: Term) -> Term:
        powers = dict(self.factors)
        for base, exponent in other.factors:
            powers[base] = powers.get(base, 0) + exponent
        factors = tuple((base, exponent) for base, exponent in powers.items() if exponent)
        return Term(self.coefficient * other.coefficient, factors, self.decimal or other.decimal)

    def raised(self, power: int) -> Term:
        factors = tuple((base, exponent * power) for base, exponent in self.factors if power)
        return Term(self.coefficient**power, factors, self.decimal)

    def split(self, outside: Iterable[Node]) -> tuple[Term, Term]:
        """The coefficient with the factors in `outside`, and the rest."""
        chosen = set(outside)
        return (
            self._replace(factors=tuple(factor for factor in self.factors if factor[0] in chosen)),
            Term(Fraction(1), tuple(factor for factor in self.factors if factor[0] not in chosen)),
        )

    def split_scalars(self) -> tuple[Term, Term]:
        return self.split(base for base, _ in self.factors if base.is_scalar)


UNIT = Term(Fraction(1))


def atom(node: Node) -> Term:
    return Term(Fraction(1), ((node, 1),))


def jump(gap: Node) -> Node:
    """The derivative of a function that is flat but for a jump where `gap` is 0: zero, and no value at the jump."""
    return build.div(build.ZERO, gap)


def is_jump(node: Node) -> bool:
    return node.op == "div" and node.args[0] is build.ZERO


def filled(kind: str, like: Node) -> Node:
    """Ones or zeros in the shape of a node."""
    if like.is_scalar:
        return build.ONE if kind == "ones" else build.ZERO
    return build.make(kind, side(like, 0), side(like, 1))


def side(node: Node, axis: int) -> Node:
    """The number of rows (axis 0) or columns. Where only values settle it, it asks the smallest part that has it."""
    if node.shape[axis].unknown:
        if node.op in ("ones", "zeros", "eye"):
            return node.args[-axis]
        if node.op in ("matmul", "transpose"):
            return side(node.args[axis], axis) if node.op == "matmul" else side(node.args[0], 1 - axis)
        if node.op in SPREADING:
            return side(next(arg for arg in node.args if not arg.is_scalar), axis)
    return (build.rows, build.cols)[axis](node)


def collect(terms: Iterable[Term]) -> list[Term]:
    like: dict[frozenset[tuple[Node, int]], Term] = {}
    for term in terms:
        earlier = like.get(term.key)
        if term.coefficient and any(is_jump(base) for base, _ in term.factors):
            # Jumps of unknown heights must not cancel.
            term = term._replace(coefficient=Fraction(1))
        elif earlier:
            term = Term(earlier.coefficient + term.coefficient, earlier.factors, earlier.decimal or term.decimal)
        like[term.key] = term
    return [term for term in like.values() if term.coefficient]


def write(terms: Sequence[Term], like: Node | None = None) -> Node:
    """The sum of the terms, spread to the shape of `like` if they are all scalars."""
    if not terms:
        return filled("zeros", like) if like else build.ZERO
    if like and not like.is_scalar and all(base.is_scalar for term in terms for base, _ in term.factors):
        return _write_term((terms[0] if len(terms) == 1 else atom(write(terms))).times(atom(filled("ones", like))))
    first = next((term for term in terms if term.coefficient > 0), terms[0])
    result = _write_term(first)
    for term in terms:
        if term is not first:
            combine = build.add if term.coefficient > 0 else build.sub
            result = combine(result, _write_term(term._replace(coefficient=abs(term.coefficient))))
    return result


def _write_term(term: Term) -> Node:
    size = abs(term.coefficient)
    digits = as_decimal(size) if term.decimal else None
    if not term.factors and not digits:
        return build.number(term.coefficient)
    above = [digits] if digits else [build.number(size.numerator)] * (size.numerator != 1)
    below = [] if digits else [build.number(size.denominator)] * (size.denominator != 1)
    for base, exponent in _in_order(term.factors):
        factor = base if abs(exponent) == 1 else build.power(base, build.number(abs(exponent)))
        (above if exponent > 0 else below).append(factor)
    result = reduce(build.mul, above or [build.ONE])
    if below:
        result = build.div(result, reduce(build.mul, below))
    return build.neg(result) if term.coefficient < 0 else result


def _in_order(factors: Sequence[tuple[Node, int]]) -> list[tuple[Node, int]]:
    """Scalars before matrices, functions last, and 1 - z after z; letters side by side in the order of the alphabet."""
    bases = {base for base, _ in factors}
    complements = {f[0].args[1]: f for f in factors if f[0].op == "sub" and f[0].args[0] is build.ONE}
    complements = {base: factor for base, factor in complements.items() if base in bases}
    others = [factor for factor in factors if factor not in complements.values()]
    ordered = sorted(others, key=lambda factor: (not factor[0].is_scalar, _rank(*factor)))
    runs = [
        sorted(run, key=lambda factor: alphabetical(factor[0]) or ()) if are_letters else list(run)
        for are_letters, run in groupby(ordered, key=lambda factor: bool(alphabetical(factor[0])))
    ]
    return [part for run in runs for factor in run for part in (factor, complements.get(factor[0])) if part]


def _rank(factor: Node, power: int) -> int:
    """x₁(x₂ - 1), a(ax + b)², and k p^k (1 - p)^n exp(x)."""
    if factor.op in ("add", "sub") and power > 1:
        return 1
    if factor.op == "pow":
        return 3 if factor.args[0].args else 2
    is_polynomial = factor.op in ("add", "sub") and any(
        part.op == "index" and alphabetical(part) for part in factor.walk()
    )
    return 4 if factor.op == "map" else int(is_polynomial)


def alphabetical(node: Node) -> tuple | None:
    """A sort key for a scalar that is a name or a numbered entry of one, with Greek letters first."""
    name, *places = node.args if node.op == "index" else (node,)
    if name.op != "name" or not node.is_scalar or any(place.op != "number" for place in places):
        return None
    return name.name not in GREEK, name.name, *[place.value for place in places]


def in_polynomial_order(terms: list[Term]) -> list[Term]:
    """The terms of a polynomial by falling powers of each letter in turn; any others as they are."""
    keys = {base: alphabetical(base) for term in terms for base, _ in term.factors}
    if not all(keys.values()):
        return terms
    unknowns = sorted(keys, key=lambda base: keys[base] or ())
    return sorted(terms, key=lambda term: [-dict(term.factors).get(base, 0) for base in unknowns])


def as_decimal(value: Fraction) -> Node | None:
    if value.denominator == 1 or value.numerator.bit_length() > 100 or 10**_DECIMAL_DIGITS % value.denominator:
        return None
    quotient = Context(prec=3 * _DECIMAL_DIGITS).divide(Decimal(value.numerator), Decimal(value.denominator))
    return build.decimal(str(quotient).lower())
