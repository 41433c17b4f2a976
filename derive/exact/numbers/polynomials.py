"""Polynomials in atoms such as e, √2 and log 3, whose exponents may be negative or fractional."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import count
from math import floor, lcm
from typing import Any
from weakref import WeakValueDictionary

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from derive.exact.numbers.reals import ONE, Block, Number, Real

Exponent = int | Fraction
Monomial = tuple[tuple["Atom", Exponent], ...]
Polynomial = dict[Monomial, fmpq]

UNIT: Polynomial = {(): ONE}
# Products of more pairs of terms than this go through FLINT.
_PRODUCTS_BY_HAND = 100


class FormTooLarge(Exception):
    """An exact form has grown past what is worth working on."""


class Budget:
    """Inside its `with` block, polynomial arithmetic raises FormTooLarge after so many operations on terms."""

    current: Budget | None = None

    def __init__(self, operations: int) -> None:
        self.left = operations

    def __enter__(self) -> None:
        self.outer = Budget.current
        Budget.current = self

    def __exit__(self, *_: object) -> None:
        Budget.current = self.outer


def spend(operations: int) -> None:
    if budget := Budget.current:
        budget.left -= operations
        if budget.left < 0:
            raise FormTooLarge


class Atom:
    """A number that polynomials treat as a variable. Atoms with one key are one object.

    Only a `positive` atom takes fractional exponents. A radical stands for its `base`, and its exponents lie
    between 0 and 1. An algebraic atom has a `degree`, at which its power equals `base`.
    """

    __slots__ = ("kind", "number", "label", "serial", "positive", "argument", "base", "degree", "blocks", "__weakref__")

    def __init__(self, kind: str, number: Number, label: tuple, positive: bool) -> None:
        self.kind = kind
        self.number = number
        # Orders the atoms for printing, the same way in every run.
        self.label = label
        self.serial = next(_SERIALS)
        self.positive = positive
        self.argument: Any = None
        self.base: Polynomial | None = None
        self.degree = 1
        self.blocks: tuple[Block, ...] = ()

    @property
    def detail(self) -> Any:
        """The Unknown of a symbol, or the block and position of an entry."""
        return self.number.detail if type(self.number) is Real else None


_SERIALS = count()
ATOMS: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()


def _serial(power: tuple[Atom, Exponent]) -> int:
    return power[0].serial


def tidy(exponent: Exponent) -> Exponent:
    """The exponent as an int if it is whole, else as a fraction with a cached hash."""
    return exponent if type(exponent) in (int, _Ratio) else _exponent(exponent.numerator, exponent.denominator)


class _Ratio(Fraction):
    """A fraction that caches its hash, as monomials are hashed all the time."""

    known_hash = 0

    def __hash__(self) -> int:  # type: ignore[override]
        return self.known_hash


@lru_cache(maxsize=2**16)
def _exponent(numerator: int, denominator: int) -> Exponent:
    if denominator == 1:
        return numerator
    ratio = _Ratio(numerator, denominator)
    ratio.known_hash = Fraction.__hash__(ratio)
    return ratio


@lru_cache(maxsize=2**16)
def _sum(a: Exponent, b: Exponent) -> Exponent:
    return tidy(a + b)


_floor = lru_cache(maxsize=2**16)(floor)


def monomial(powers: Iterable[tuple[Atom, Exponent]]) -> Monomial:
    return tuple(sorted([(atom, tidy(exponent)) for atom, exponent in powers if exponent], key=_serial))


def monomial_product(a: Monomial, b: Monomial) -> Monomial:
    if not a or not b:
        return a or b
    powers = dict(a)
    for atom, exponent in b:
        powers[atom] = _sum(powers[atom], exponent) if atom in powers else exponent
    return monomial(powers.items())


def atoms_of(*polynomials: Polynomial) -> list[Atom]:
    found = {atom: None for polynomial in polynomials for term in polynomial for atom, _ in term}
    return sorted(found, key=lambda atom: atom.serial)


def add_into(target: Polynomial, other: Polynomial, factor: fmpq = ONE) -> Polynomial:
    spend(len(other))
    for term, coefficient in other.items():
        known = target.get(term)
        coefficient = coefficient * factor if known is None else known + coefficient * factor
        if coefficient:
            target[term] = coefficient
        elif known is not None:
            del target[term]
    return target


def shifted(a: Polynomial, by: Monomial, factor: fmpq = ONE) -> Polynomial:
    """The polynomial times the monomial `by` and a rational."""
    spend(len(a) * (2 + len(by)) + sum(map(len, a)) // 2 if by else len(a))
    return {monomial_product(term, by): coefficient * factor for term, coefficient in a.items()}


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    """a·b, with each power of a radical or an algebraic atom brought below its degree."""
    if a is UNIT or b is UNIT:
        return b if a is UNIT else a
    if len(a) > len(b):
        a, b = b, a
    spend(len(a) * len(b) // 20)
    if len(a) > 3 and len(a) * len(b) > _PRODUCTS_BY_HAND:
        ring = Ring([a, b])
        (left, left_shift), (right, right_shift) = ring.split(a), ring.split(b)
        return reduced(ring.polynomial(left * right, monomial_product(left_shift, right_shift)))
    result: Polynomial = {}
    for term, coefficient in a.items():
        add_into(result, shifted(b, term) if term else b, coefficient)
    return reduced(result)


def reduced(a: Polynomial) -> Polynomial:
    while True:
        high = [atom for term in a for atom, power in term if atom.base is not None and _floor(power) >= atom.degree]
        if not high:
            return a
        # The base of an atom holds only older atoms and lower powers of itself, so this ends.
        atom = max(high, key=lambda atom: atom.serial)
        assert atom.base is not None
        a = lowered(a, atom, atom.degree, atom.base)


def lowered(a: Polynomial, atom: Atom, degree: int, base: Polynomial) -> Polynomial:
    """`a` with `base` put for the power `degree` of the atom, until only lower powers of it are left."""
    layers = by_power(a, atom)
    while layers and (top := max(layers)) >= degree:
        layer = layers.pop(top)
        for term, coefficient in base.items():
            rest = tuple(power for power in term if power[0] is not atom)
            add_into(layers.setdefault(top - degree + dict(term).get(atom, 0), {}), shifted(layer, rest), coefficient)
    result: Polynomial = {}
    for exponent, layer in layers.items():
        result.update(shifted(layer, monomial([(atom, exponent)])))
    return result


def by_power(a: Polynomial, atom: Atom) -> dict[Exponent, Polynomial]:
    """The coefficient of each power of the atom."""
    spend(2 * len(a))
    layers: dict[Exponent, Polynomial] = {}
    for term, coefficient in a.items():
        rest = tuple(power for power in term if power[0] is not atom)
        layers.setdefault(dict(term)[atom] if len(rest) < len(term) else 0, {})[rest] = coefficient
    return layers


def common_monomial(a: Polynomial) -> Monomial:
    """The least power of each atom."""
    spend(len(a))
    least: dict[Atom, Exponent] = {}
    uses = Counter[Atom]()
    for term in a:
        for atom, exponent in term:
            least[atom] = min(least.get(atom, exponent), exponent)
            uses[atom] += 1
    return monomial((atom, exponent) for atom, exponent in least.items() if exponent < 0 or uses[atom] == len(a))


def inverted(term: Monomial) -> Monomial:
    return tuple((atom, tidy(-exponent)) for atom, exponent in term)


def printing_order(term: Monomial) -> tuple:
    """Higher powers first, and the constant last."""
    return (not term, sorted((atom.label, -exponent) for atom, exponent in term))


def leading(a: Polynomial) -> fmpq:
    spend(2 * len(a))
    return a[min(a, key=printing_order)]


class Ring:
    """FLINT's polynomials in enough roots of the atoms to make every exponent whole, and in some `spare` variables."""

    def __init__(self, polynomials: Sequence[Polynomial], spare: int = 0) -> None:
        self.atoms = atoms_of(*polynomials)
        self.scales = dict.fromkeys(self.atoms, 1)
        for polynomial in polynomials:
            for term in polynomial:
                for atom, exponent in term:
                    if type(exponent) is not int:
                        self.scales[atom] = lcm(self.scales[atom], exponent.denominator)
        self.size = len(self.atoms) + spare
        spend((4 + self.size) * sum(map(len, polynomials)) // 2)
        self.places = {atom: place for place, atom in enumerate(self.atoms)}
        self.context = fmpq_mpoly_ctx.get(("x", max(self.size, 1)), "lex")

    def split(self, a: Polynomial) -> tuple[fmpq_mpoly, Monomial]:
        """The polynomial as one that no atom divides, times a monomial."""
        shift = common_monomial(a)
        return self.element(shifted(a, inverted(shift)) if shift else a), shift

    def element(self, a: Polynomial) -> fmpq_mpoly:
        """FLINT's form of a polynomial with no negative exponent."""
        terms = {}
        for term, coefficient in a.items():
            exponents = [0] * max(self.size, 1)
            for atom, exponent in term:
                exponents[self.places[atom]] = int(exponent * self.scales[atom])
            terms[tuple(exponents)] = coefficient
        return self.context.from_dict(terms)

    def polynomial(self, element: fmpq_mpoly, shift: Monomial = ()) -> Polynomial:
        spend((4 + self.size) * len(element) // 2)
        scales = list(self.scales.items())
        result = {
            tuple(
                (atom, int(exponent) if scale == 1 else tidy(Fraction(int(exponent), scale)))
                for (atom, scale), exponent in zip(scales, exponents)
                if exponent
            ): coefficient
            for exponents, coefficient in element.terms()
        }
        return shifted(result, shift) if shift else result
