"""Entry-by-entry arithmetic as it is typed, and two ways to look into it: as a sum and as a product."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import cache, lru_cache, reduce
from math import prod
from typing import NamedTuple

from derive.codegen.arrays.array_operations import REAL, TRUTH, WHOLE
from derive.codegen.arrays.array_terms import ONE, ZERO, Tensor, Term, arange, axes_of, code, constant, wired
from derive.core.tree import RELATIONS

AT_LEAST_ZERO = "max({0}, 0)"
# Constants are combined exactly while they stay this short.
_CONSTANT_BITS = 4096
# Functions whose callers see to it that the result is real.
_KEEP_KINDS = ("add", "sub", "mul", "div", "pow", "where")
_REAL_ONE = Tensor(Term("constant", (), Fraction(1)))

# Coefficients by tensor. The constant term is the coefficient of ONE.
Linear = Mapping[Tensor, Fraction]


class Product(NamedTuple):
    coefficient: Fraction
    powers: Mapping[Tensor, int]


def plain(function: str, *operands: Tensor, kind: str = REAL) -> Tensor:
    """The function of each entry, with no rewriting. The operand with most axes sets their order."""
    if kind == REAL and function not in _KEEP_KINDS:
        # NumPy would take the exponential of truth values in half precision.
        operands = tuple(map(real, operands))
    widest = max(operands, key=lambda operand: len(operand.axes))
    return wired("map", operands, axes_of([widest, *operands]), function, kind)


def real(a: Tensor) -> Tensor:
    """The tensor as reals: in NumPy, whole numbers wrap around and truth values do not add."""
    if a.term.kind == REAL:
        return a
    return Tensor(Term("constant", (), a.value)) if a.value is not None else plain("mul", _REAL_ONE, a)


def _binary(function: str, a: Tensor, b: Tensor, stays_whole: bool) -> Tensor:
    if a.term.kind == b.term.kind == WHOLE and stays_whole:
        return plain(function, a, b, kind=WHOLE)
    if REAL in (a.term.kind, b.term.kind):
        return plain(function, a, b)
    return plain(function, a, real(b)) if b.value is not None else plain(function, real(a), b)


def may_wrap(term: Term) -> bool:
    """Whether a product of whole numbers is more than a small multiple of an index, or one size times another."""

    @cache
    def growth(part: Term) -> Fraction | int:
        if part.is_map("add", "sub", "neg", "mul") or part.op == "range":
            return prod(map(growth, part.args)) if part.is_map("mul") else max(map(growth, part.args))
        return abs(part.detail) if part.op == "constant" else 2**10

    return term.kind == WHOLE and term.op == "map" and growth(term) > 2**20


def _folded(combine: Callable[[Fraction, Fraction], Fraction], a: Tensor, b: Tensor) -> Tensor | None:
    if a.value is None or b.value is None or _bits(a.value) + _bits(b.value) > _CONSTANT_BITS:
        return None
    return constant(combine(a.value, b.value))


def _bits(value: Fraction) -> int:
    return value.numerator.bit_length() + value.denominator.bit_length()


def _is_count(a: Tensor) -> bool:
    return a.term.kind == WHOLE and not a.axes


def neg(a: Tensor) -> Tensor:
    if a.value is not None:
        return constant(-a.value)
    if a.term.is_map("neg"):
        return a.operands()[0]
    return plain("neg", a, kind=WHOLE if a.term.kind == WHOLE else REAL)


def add(a: Tensor, b: Tensor) -> Tensor:
    if a.value == 0 or b.value == 0:
        return b if a.value == 0 else a
    if _is_count(a) and _is_count(b):
        return from_linear(combined(linear(a), linear(b)))
    for sequence, step in ((a, b), (b, a)):
        if sequence.term.op == "range" and _is_count(step):
            first, count = sequence.term.args
            return Tensor(arange(add(Tensor(first), step).term, count), sequence.axes)
    if b.term.is_map("neg"):
        return sub(a, neg(b))
    return _folded(operator.add, a, b) or _binary("add", a, b, True)


def sub(a: Tensor, b: Tensor) -> Tensor:
    is_offset = _is_count(b) and (_is_count(a) or a.term.op == "range")
    if a.value == 0 or b.value == 0 or b.term.is_map("neg") or is_offset:
        return add(a, neg(b))
    return _folded(operator.sub, a, b) or _binary("sub", a, b, True)


def mul(a: Tensor, b: Tensor) -> Tensor:
    for factor, other in ((a, b), (b, a)):
        if factor.value in (1, -1):
            return other if factor.value == 1 else neg(other)
    if a.term.is_map("neg") or b.term.is_map("neg"):
        return neg(mul(neg(a), b) if a.term.is_map("neg") else mul(a, neg(b)))
    stays_whole = not (a.axes or b.axes) or a.value is not None or b.value is not None
    return _folded(operator.mul, a, b) or _binary("mul", a, b, stays_whole)


def div(a: Tensor, b: Tensor) -> Tensor:
    if b.value == 1:
        return a
    if a.term.is_map("neg"):
        return neg(div(neg(a), b))
    return (b.value != 0 and _folded(operator.truediv, a, b)) or _binary("div", a, b, False)


def power(a: Tensor, b: Tensor) -> Tensor:
    if b.value is None or b.value.denominator != 1:
        return plain("power", real(a), b)
    exponent = int(b.value)
    if a.value is not None and _bits(a.value) * abs(exponent) <= _CONSTANT_BITS and (a.value or exponent >= 0):
        return constant(a.value**exponent)
    if exponent == 1:
        return a
    if exponent % 2 == 0 and a.term.is_map("abs", "neg"):
        return power(a.operands()[0], b)
    if exponent > 0 and exponent % 2 == 0 and a.term.is_map("root"):
        return power(a.operands()[0], constant(exponent // 2))
    return plain("pow", real(a), b)


def compare(relation: str, a: Tensor, b: Tensor) -> Tensor:
    if a.value is not None and b.value is not None:
        return constant(int(RELATIONS[relation](a.value, b.value)))
    return plain(relation, a, b, kind=TRUTH)


def truth(a: Tensor) -> Tensor:
    return a if a.term.kind == TRUTH else compare("!=", a, ZERO)


def all_of(conditions: Iterable[Tensor]) -> Tensor:
    return reduce(lambda first, second: plain("and", first, second, kind=TRUTH), conditions)


def whole(a: Tensor) -> Tensor:
    """The tensor as an index or a size. Anything but a whole number is refused when the function runs."""
    return a if a.term.kind == WHOLE else Tensor(code("as_whole({0})", a.term, dims=a.term.dims, kind=WHOLE), a.axes)


def combined(a: Linear, b: Linear, times: Fraction | int = 1) -> Linear:
    """a + times·b."""
    result = dict(a)
    for atom, coefficient in b.items():
        result[atom] = result.get(atom, 0) + times * coefficient
    return {atom: coefficient for atom, coefficient in result.items() if coefficient}


@lru_cache(maxsize=4096)
def linear(a: Tensor) -> Linear:
    """The tensor as a sum of constant multiples of others."""
    if a.value is not None:
        return {ONE: a.value} if a.value else {}
    if a.term.is_map("add", "sub", "neg", "mul", "div"):
        match a.term.detail, a.operands():
            case "neg", [only]:
                return combined({}, linear(only), -1)
            case "add" | "sub" as function, [left, right]:
                return combined(linear(left), linear(right), 1 if function == "add" else -1)
            case "mul", [Tensor(value=Fraction() as scale), other] | [other, Tensor(value=Fraction() as scale)]:
                return combined({}, linear(other), scale)
            case "div", [other, Tensor(value=Fraction() as scale)] if scale:
                return combined({}, linear(other), 1 / scale)
    return {a: Fraction(1)}


def from_linear(terms: Linear) -> Tensor:
    result = None
    for atom, coefficient in sorted(terms.items(), key=lambda item: (item[1] < 0, item[0] == ONE)):
        if result is None:
            result = mul(constant(coefficient), atom)
        else:
            result = _binary("add" if coefficient > 0 else "sub", result, mul(constant(abs(coefficient)), atom), True)
    return result or ZERO


def multiplied(a: Product, b: Product, times: int = 1) -> Product:
    """a·b^times."""
    powers = dict(a.powers)
    for base, exponent in b.powers.items():
        powers[base] = powers.get(base, 0) + times * exponent
    return Product(a.coefficient * b.coefficient**times, {base: n for base, n in powers.items() if n})


UNIT = Product(Fraction(1), {})


@lru_cache(maxsize=4096)
def factors(a: Tensor) -> Product:
    """The tensor as a constant times whole powers of others."""
    if a.value:
        return Product(a.value, {})
    # 0/g stands for the derivative at a jump, and must not cancel.
    if a.term.is_map("mul", "div", "neg", "pow") and Tensor(a.term.args[0]).value != 0:
        first, *rest = a.operands()
        product = factors(first)
        if not rest:
            return product._replace(coefficient=-product.coefficient)
        if a.term.detail != "pow":
            return multiplied(product, factors(rest[0]), 1 if a.term.detail == "mul" else -1)
        exponent = int(rest[0].term.detail)
        if _bits(product.coefficient) * abs(exponent) <= _CONSTANT_BITS:
            return multiplied(UNIT, product, exponent)
    return Product(Fraction(1), {a: 1})


def from_factors(product: Product) -> Tensor:
    """The product as a tensor. Small factors are multiplied together before they meet the large ones."""
    ordered = sorted(product.powers.items(), key=lambda item: len(item[0].axes))
    above = [power(base, constant(exponent)) for base, exponent in ordered if exponent > 0]
    below = [power(base, constant(-exponent)) for base, exponent in ordered if exponent < 0]
    return div(reduce(mul, above, constant(product.coefficient)), reduce(mul, below, ONE))


def is_nonnegative(count: Tensor) -> bool:
    """Whether the form of a whole number shows it to be at least 0. The sizes of arguments are at least 1."""
    least = Fraction(0)
    for atom, coefficient in linear(count).items():
        is_length = atom.term.op == "length" or atom.term.is_code(AT_LEAST_ZERO)
        if atom != ONE and (coefficient < 0 or not (is_length or atom.term.op == "argument")):
            return False
        least += 0 if is_length else coefficient
    return least >= 0
