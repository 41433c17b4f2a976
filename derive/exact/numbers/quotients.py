"""Quotients of polynomials in atoms. A form whose numerator has no terms is exactly zero."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cached_property, reduce
from math import prod

from flint import fmpq

from derive.core.rationals import as_fmpq, as_fraction
from derive.exact.numbers import polynomials
from derive.exact.numbers.polynomials import UNIT, Atom, Exponent, Monomial, Polynomial, Ring, add_into, product, spend
from derive.exact.numbers.reals import HALF, ONE, ZERO, Block, Number, Real, total

# FLINT's greatest common divisor is dense in each variable.
_MOST_GCD_DEGREE = 20_000
_MOST_GCD_VOLUME = 10**9
_MOST_POWER_BITS = 4_000_000


class Form:
    """top/bottom. The denominator is never zero in value, and is UNIT wherever negative exponents can replace it."""

    def __init__(self, top: Polynomial, bottom: Polynomial = UNIT) -> None:
        self.top = top
        self.bottom = bottom

    @staticmethod
    def constant(value: fmpq | int) -> Form:
        return Form({(): fmpq(value)} if value else {})

    @staticmethod
    def of(atom: Atom, exponent: Exponent = 1) -> Form:
        return Form({polynomials.monomial([(atom, exponent)]): ONE})

    @property
    def rational(self) -> fmpq | None:
        if not self.top:
            return ZERO
        return self.top.get(()) if len(self.top) == 1 and self.bottom is UNIT else None

    @cached_property
    def key(self) -> tuple:
        """Equal for forms that are written alike."""
        spend(len(self))
        return tuple(
            frozenset([(term, int(coefficient.p), int(coefficient.q)) for term, coefficient in part.items()])
            for part in (self.top, self.bottom)
        )

    @property
    def atoms(self) -> list[Atom]:
        return polynomials.atoms_of(self.top, self.bottom)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return tuple({block: None for atom in self.atoms for block in atom.blocks})

    def __len__(self) -> int:
        return len(self.top) + len(self.bottom)

    def __add__(self, other: Form) -> Form:
        if not self.top or not other.top:
            return self if self.top else other
        if self.bottom == other.bottom:
            return quotient(add_into(dict(self.top), other.top), self.bottom)
        mine, theirs = _coprime(self.bottom, other.bottom)
        top = add_into(dict(product(self.top, theirs)), product(other.top, mine))
        return quotient(top, product(self.bottom, theirs))

    def __neg__(self) -> Form:
        return self.scaled(-ONE)

    def __sub__(self, other: Form) -> Form:
        return self + -other

    def __mul__(self, other: Form) -> Form:
        for constant, rest in ((self, other), (other, self)):
            if (factor := constant.rational) is not None:
                return rest.scaled(factor)
        return quotient(product(self.top, other.top), product(self.bottom, other.bottom))

    def __truediv__(self, other: Form) -> Form:
        return quotient(product(self.top, other.bottom), product(self.bottom, other.top))

    def __pow__(self, exponent: int) -> Form:
        if exponent < 0:
            return quotient(self.bottom, self.top) ** -exponent
        if exponent < 2:
            return self if exponent else Form(UNIT)
        half = self ** (exponent // 2)
        if any(coefficient.height_bits() > _MOST_POWER_BITS for coefficient in half.top.values()):
            raise polynomials.FormTooLarge
        return half * half * self if exponent % 2 else half * half

    def scaled(self, factor: fmpq) -> Form:
        if not factor:
            return Form({})
        spend(len(self.top))
        return Form({term: coefficient * factor for term, coefficient in self.top.items()}, self.bottom)

    @cached_property
    def number(self) -> Number:
        """The same value as a rational or a Real, written as a person would write it."""
        if self.bottom is UNIT:
            denominators = {coefficient.q for coefficient in self.top.values()}
            common = fmpq(denominators.pop()) if len(denominators) == 1 else ONE
            return _polynomial_number(polynomials.shifted(self.top, (), common)) / common
        lowest = polynomials.common_monomial(self.top)
        shift = polynomials.inverted(tuple(power for power in lowest if power[1] < 0))
        scale = ONE / content([*self.top.values(), *self.bottom.values()])
        top, bottom = (_polynomial_number(polynomials.shifted(part, shift, scale)) for part in (self.top, self.bottom))
        return top / bottom


def form_sum(forms: Iterable[Form]) -> Form:
    """The sum. Terms with one denominator are added first, where they may cancel."""
    groups: dict[Hashable, Form] = {}
    for form in forms:
        key = None if form.bottom is UNIT else form.key[1]
        add_into(groups.setdefault(key, Form({}, form.bottom)).top, form.top)
    sums = [quotient(group.top, group.bottom) for group in groups.values()]
    whole: Polynomial = {}
    for form in sums:
        if form.bottom is UNIT:
            add_into(whole, form.top)
    return sum((form for form in sums if form.bottom is not UNIT), Form({})) + Form(whole)


def content(coefficients: Iterable[fmpq]) -> fmpq:
    """The greatest rational of which all are whole multiples."""
    return reduce(fmpq.gcd, coefficients, ZERO)


def quotient(top: Polynomial, bottom: Polynomial) -> Form:
    """top/bottom in lowest terms, with radicals cleared from the denominator where that is easy."""
    if not bottom:
        raise polynomials.FormTooLarge
    if not top or bottom is UNIT:
        return Form(top)
    top, bottom = _coprime(top, bottom)
    while (multiplier := _rationaliser(bottom)) is not None:
        top, bottom = product(top, multiplier), product(bottom, multiplier)
    shift = tuple((atom, -exponent) for atom, exponent in polynomials.common_monomial(bottom) if atom.base is None)
    bottom = polynomials.shifted(bottom, shift)
    scale = ONE / polynomials.leading(bottom)
    bottom = polynomials.shifted(bottom, (), scale)
    return Form(polynomials.shifted(top, shift, scale), UNIT if bottom == UNIT else bottom)


def _rationaliser(bottom: Polynomial) -> Polynomial | None:
    """A factor, not zero, that clears a radical from a denominator."""
    if len(bottom) == 1:
        radicals = tuple((atom, 1 - exponent) for atom, exponent in next(iter(bottom)) if atom.kind == "radical")
        return {radicals: ONE} if radicals else None
    atoms = polynomials.atoms_of(bottom)
    # Square roots of primes are independent, so a conjugate of a sum of them is not zero.
    if len(atoms) > 3 or not all(atom.kind == "radical" and atom.argument == "prime" for atom in atoms):
        return None
    if any(exponent != Fraction(1, 2) for term in bottom for _, exponent in term):
        return None
    return conjugate(bottom, atoms[-1])


def conjugate(a: Polynomial, root: Atom) -> Polynomial:
    """The polynomial with the square root `root` negated."""
    return {term: -coefficient if root in dict(term) else coefficient for term, coefficient in a.items()}


def _coprime(a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Both polynomials divided by their greatest common divisor, where that is cheap to find."""
    if len(a) == 1 or len(b) == 1:
        return a, b
    ring = Ring([a, b])
    (left, left_shift), (right, right_shift) = ring.split(a), ring.split(b)
    degrees = [int(max(pair)) for pair in zip(left.degrees(), right.degrees())]
    if max(degrees) > _MOST_GCD_DEGREE or prod(degree for degree in degrees if degree > 8) > _MOST_GCD_VOLUME:
        return a, b
    spend(max(degrees) // 20)
    common = left.gcd(right)
    if common.is_constant():
        return a, b
    left, right = left / common, right / common
    # 1 - x^1000 over 1 - x is better left as it is.
    if len(left) + len(right) > 4 * (len(a) + len(b)):
        return a, b
    return ring.polynomial(left, left_shift), ring.polynomial(right, right_shift)


def as_exponent(value: fmpq) -> Exponent:
    return polynomials.tidy(as_fraction(value))


def _polynomial_number(a: Polynomial) -> Number:
    spend(4 * len(a))
    terms = sorted(a, key=polynomials.printing_order)
    first = next((term for term in terms if a[term] > 0), None)
    if first is not None and a[terms[0]] < 0:
        terms.remove(first)
        terms.insert(0, first)
    parts = [a[term] * _monomial_number(term) for term in terms]
    return Real("sum", parts) if len(parts) > 1 else total(parts)


def _monomial_number(term: Monomial) -> Number:
    above: Number = ONE
    below: Number = ONE
    logarithms = []
    radicands: dict[Exponent, list[Atom]] = {}
    for atom, exponent in sorted(term, key=lambda power: power[0].label):
        if atom.kind == "exp":
            logarithms.append(as_fmpq(exponent) * atom.argument.number)
        elif atom.kind == "radical" and atom.positive:
            radicands.setdefault(exponent, []).append(atom)
        elif exponent > 0:
            above *= _raised(atom.number, exponent)
        else:
            below *= _raised(atom.number, -exponent)
    for exponent, atoms in radicands.items():
        radicand = reduce(product, [atom.base or UNIT for atom in atoms])
        above = _raised(Form(radicand).number if len(atoms) > 1 else atoms[0].number, exponent) * above
    if logarithms:
        above *= Real("exp", (total(logarithms),))
    return above / below


def _raised(base: Number, exponent: Exponent) -> Number:
    if exponent == 1:
        return base
    power = as_fmpq(exponent)
    return Real("sqrt", (base,)) if power == HALF else Real("pow", (base, power))
