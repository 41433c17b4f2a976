"""Polynomials in atoms, with rational coefficients and rational exponents."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any, TypeVar

Number = int | Fraction
Key = TypeVar("Key")
# Pairs of terms in one product.
PRODUCT_LIMIT = 40_000
PAIRS_IN_A_STEP = 5
MOST_BITS = 100_000


class GiveUp(Exception):
    """The expression is outside what the normal form covers, or the search has used up its steps."""


class Atom:
    """A factor that the polynomials do not look into. A Context interns atoms and numbers them as they appear.

    index                    runs over 1..args[0]
    symbol, pi               a scalar
    entry                    (matrix, row, column)
    base                     (p,): p itself, kept whole under a negative or fractional exponent
    exp, sin, cos            of one term
    log                      (p,): the logarithm of |p|
    abs, sign                (p,)
    delta, above, order      of a whole number p: [p = 0], [p >= 0], and the sign of a difference of indices
    power                    (base, exponent), where the base may not be positive
    function                 `name` of its arguments: atan, erf, floor, factorial and the like
    det                      (table,)
    sum, prod, max           (body,) over the `bound` indices
    filtered                 (body, condition): the sum, prod, max or min `name` of the body where the condition is 1
    table, grid              (rows, columns, entry at the two `bound` indices), or with every entry written out
    letter, inv, pinv, derived    a matrix: (rows, columns, operands…)
    applied                  likewise: the value of the declared function `name`
    """

    def __init__(
        self, kind: str, name: str, args: tuple[Poly, ...], bound: tuple[Atom, ...], properties: frozenset[str]
    ) -> None:
        self.kind, self.name, self.args, self.bound, self.properties = kind, name, args, bound, properties
        self.serial = 0
        # Charges work to the attempt that the atom belongs to.
        self.spend: Callable[[float], None] = lambda steps: None
        inner = [atom for arg in args for atom in arg.atoms] + list(bound)
        self.support: frozenset[Atom] = frozenset([self]).union(*[atom.support for atom in inner])
        free = dict.fromkeys(index for atom in inner for index in atom.indices if index not in bound)
        self.indices: tuple[Atom, ...] = (self,) if kind == "index" else tuple(free)
        self.height: int = max([atom.height for atom in inner], default=0)
        # What is left of the atom when the names of its indices are forgotten.
        self.outline: tuple = (kind, "" if kind == "index" else name, tuple(sorted([atom.outline for atom in inner])))
        # (k, p) where the k-th power of the atom is to be written p.
        self.overflow: tuple[int, Poly] | None = None
        self.poly = Poly({((self, 1),): 1})

    @property
    def arg(self) -> Poly:
        return self.args[0]

    @property
    def matrix(self) -> Atom:
        """The matrix atom of an entry or a determinant."""
        return self.args[0].atoms[0]

    @property
    def operation(self) -> str:
        """The kind, or which function it is. No other name counts: a symbol or a filtered sum may be called `sum`."""
        return self.name if self.kind == "function" else self.kind

    def __repr__(self) -> str:
        if self.kind in ("index", "symbol", "letter"):
            return self.name
        return f"{self.name or self.kind}{list(self.bound) or ''}({', '.join(map(repr, self.args))})"


Monomial = tuple[tuple[Atom, Number], ...]


def monomial(factors: Iterable[tuple[Atom, Number]]) -> Monomial:
    powers: dict[Atom, Number] = {}
    for atom, exponent in factors:
        powers[atom] = powers[atom] + exponent if atom in powers else exponent
    return tuple(sorted([pair for pair in powers.items() if pair[1]], key=lambda pair: pair[0].serial))


def rank(term: Monomial) -> tuple:
    """A sort key for terms that is the same on every machine."""
    return tuple([(atom.serial, exponent) for atom, exponent in term])


def magnitude(value: Number) -> Number:
    return -value if value < 0 else value


def ratio(a: Number, b: Number) -> Number:
    quotient = Fraction(a, b)
    return quotient.numerator if quotient.denominator == 1 else quotient


class Poly:
    __slots__ = ("terms", "_hash", "_atoms")

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = terms
        self._hash: int | None = None
        self._atoms: tuple[Atom, ...] | None = None

    @staticmethod
    def of(value: Poly | Number) -> Poly:
        if isinstance(value, Poly):
            return value
        return Poly({(): value.numerator if value.denominator == 1 else value} if value else {})

    @staticmethod
    def product(factors: Iterable[tuple[Atom, Number]], coefficient: Number = 1) -> Poly:
        terms: dict[Monomial, Number] = {}
        _collect(terms, monomial(factors), coefficient)
        return Poly(terms)

    @staticmethod
    def total(parts: Iterable[Poly]) -> Poly:
        terms: dict[Monomial, Number] = {}
        for part in parts:
            for term, coefficient in part.terms.items():
                add_term(terms, term, coefficient)
        return Poly(terms)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Poly) and self.terms == other.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __add__(self, other: Poly | Number) -> Poly:
        return Poly.total((self, Poly.of(other)))

    __radd__ = __add__

    def __neg__(self) -> Poly:
        return Poly({term: -coefficient for term, coefficient in self.terms.items()})

    def __sub__(self, other: Poly | Number) -> Poly:
        return self + -other

    def __rsub__(self, other: Number) -> Poly:
        return -self + other

    def __mul__(self, other: Poly | Number) -> Poly:
        if not isinstance(other, Poly):
            return self if other == 1 else Poly({term: c * other for term, c in self.terms.items()} if other else {})
        pairs = len(self.terms) * len(other.terms)
        if pairs > PRODUCT_LIMIT:
            raise GiveUp
        if pairs > 2:
            (self.atoms or other.atoms)[0].spend(pairs / PAIRS_IN_A_STEP)
        terms: dict[Monomial, Number] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                _collect(terms, monomial(left + right) if left and right else left or right, a * b)
        return Poly(terms)

    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> Poly:
        return self * ratio(1, other)

    def __pow__(self, exponent: int) -> Poly:
        if exponent < 2:
            return self if exponent else ONE
        bits = max([max(c.numerator.bit_length(), c.denominator.bit_length()) for c in self.terms.values()], default=0)
        if (bits - 1) * exponent > MOST_BITS or exponent > MOST_BITS:
            raise GiveUp
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __repr__(self) -> str:
        terms = [
            "*".join([str(c), *[f"{atom}^{exponent}" if exponent != 1 else f"{atom}" for atom, exponent in term]])
            for term, c in self.terms.items()
        ]
        return " + ".join(term.removeprefix("1*") for term in terms) or "0"

    @property
    def atoms(self) -> tuple[Atom, ...]:
        if self._atoms is None:
            self._atoms = tuple({atom: None for term in self.terms for atom, _ in term})
        return self._atoms

    @property
    def indices(self) -> tuple[Atom, ...]:
        return tuple({index: None for atom in self.atoms for index in atom.indices})

    @property
    def constant(self) -> Number:
        return self.terms.get((), 0)

    @property
    def is_number(self) -> bool:
        return not self.terms or (len(self.terms) == 1 and () in self.terms)

    @property
    def atom(self) -> Atom | None:
        """The atom that this polynomial is, if it is just one."""
        if len(self.terms) == 1:
            for term, coefficient in self.terms.items():
                if len(term) == 1 and coefficient == 1 and term[0][1] == 1:
                    return term[0][0]
        return None

    @property
    def lead(self) -> Number:
        """The coefficient of the term that sorts last."""
        return self.terms[max(self.terms, key=rank)]

    @property
    def order(self) -> tuple:
        return tuple(sorted([(rank(term), coefficient) for term, coefficient in self.terms.items()]))

    def parts(self) -> Iterator[Poly]:
        return (Poly({term: coefficient}) for term, coefficient in self.terms.items())

    def select(self, is_wanted: Callable[[Poly], object]) -> Poly:
        """The sum of the terms that pass the test."""
        return Poly.total(filter(is_wanted, self.parts()))

    def has_kind(self, *kinds: str) -> bool:
        return any(atom.kind in kinds for own in self.atoms for atom in own.support)

    @property
    def positions(self) -> list[Poly]:
        """The free indices, and the rows and columns at which matrices are read."""
        slots = [slot for atom in self.nested("entry") for slot in atom.args[1:]]
        return list(dict.fromkeys([*(index.poly for index in self.indices), *slots]))

    def mentions(self, atom: Atom) -> bool:
        return any(atom in own.support for own in self.atoms)

    def nested(self, *kinds: str) -> list[Atom]:
        """The atoms of these kinds at any depth, oldest first, except those that use an index bound inside."""
        free = set(self.indices)
        found = {atom for own in self.atoms for atom in own.support if atom.kind in kinds}
        return sorted((atom for atom in found if free.issuperset(atom.indices)), key=lambda atom: atom.serial)

    def by_powers(self, atom: Atom) -> dict[Number, Poly]:
        """The coefficient of each power of the atom. It may still hold the atom inside others."""
        groups: dict[Number, dict[Monomial, Number]] = {}
        for term, coefficient in self.terms.items():
            exponent = next((exponent for own, exponent in term if own is atom), 0)
            groups.setdefault(exponent, {})[tuple(pair for pair in term if pair[0] is not atom)] = coefficient
        return {exponent: Poly(terms) for exponent, terms in groups.items()}

    def linear_in(self, atom: Atom) -> tuple[Poly, Poly] | None:
        """(a, b) free of the atom, where this is a·atom + b and a is not zero."""
        powers = self.by_powers(atom)
        if 1 not in powers or set(powers) - {0, 1} or any(part.mentions(atom) for part in powers.values()):
            return None
        return powers[1], powers.get(0, ZERO)


def add_term(terms: dict[Key, Any], term: Key, coefficient: Any) -> None:
    """Adds to one coefficient of a sparse sum, which holds no zeros."""
    if term in terms:
        coefficient = terms[term] + coefficient
    if coefficient:
        terms[term] = coefficient
    else:
        terms.pop(term, None)


def _collect(terms: dict[Monomial, Number], term: Monomial, coefficient: Number) -> None:
    for atom, exponent in term:
        if atom.overflow and exponent >= atom.overflow[0]:
            step, value = atom.overflow
            count = int(exponent // step)
            rest = Poly({monomial([*term, (atom, -count * step)]): coefficient})
            for lowered, product in (rest * value**count).terms.items():
                add_term(terms, lowered, product)
            return
    add_term(terms, term, coefficient)


def multiply(parts: Iterable[Poly]) -> Poly:
    result = ONE
    for part in parts:
        result = part if result is ONE else result * part
    return result


ZERO, ONE = Poly({}), Poly({(): 1})
HALF = Fraction(1, 2)
