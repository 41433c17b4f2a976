"""Entry-by-entry operations, rewritten so that nothing overflows or cancels on the way to a moderate result.

The rules look at sums and products of exponentials, not at spellings: 1/(1 + exp(-u)), exp(u)/(exp(u) + 1) and
sigmoid(u) become the same term, and a sum of exponentials is shifted by its greatest exponent wherever it divides.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, reduce

from derive.numeric.arrays import arithmetic
from derive.numeric.arrays.arithmetic import (
    UNIT,
    Linear,
    Product,
    add,
    combined,
    factors,
    from_factors,
    from_linear,
    linear,
    mul,
    multiplied,
    neg,
    plain,
    real,
    sub,
)
from derive.numeric.arrays.terms import (
    DETERMINANT,
    ONE,
    TWO,
    ZERO,
    Axis,
    Tensor,
    axes_of,
    code,
    constant,
    oriented,
    wired,
)

PEAK = "greatest_exponent({0}, {1})"
_MOST_TERMS = 12


def _one(base: Tensor, exponent: int = 1) -> Product:
    return Product(Fraction(1), {base: exponent})


def _inner(a: Tensor) -> Tensor:
    return a.operands()[0]


def exp(a: Tensor) -> Tensor:
    return ONE if a.value == 0 else plain("exp", real(a))


def sigmoid(a: Tensor) -> Tensor:
    return plain("sigmoid", real(a))


def _is_peak(a: Tensor) -> bool:
    return a.term.is_code(PEAK) or a.term.is_map("peak")


def _exponent_terms(a: Tensor) -> Linear:
    """An exponent as a sum, opened only as far as it takes to see the shifts in it."""
    if a.term.is_map("neg"):
        return combined({}, _exponent_terms(_inner(a)), -1)
    if a.term.is_map("add", "sub") and any(map(_is_peak, linear(a))):
        left, right = map(_exponent_terms, a.operands())
        return combined(left, right, 1 if a.term.detail == "add" else -1)
    return linear(a) if a.value is not None or any(map(_is_peak, linear(a))) else {a: Fraction(1)}


def _split_exponent(product: Product) -> tuple[Tensor, Product]:
    """The product as exp(exponent) times the rest."""
    terms: Linear = {}
    for base, exponent in product.powers.items():
        if base.term.is_map("exp"):
            terms = combined(terms, _exponent_terms(_inner(base)), exponent)
    rest = {base: exponent for base, exponent in product.powers.items() if not base.term.is_map("exp")}
    total = from_linear(terms)
    return total if linear(total) else ZERO, Product(product.coefficient, rest)


def _with_exponent(exponent: Tensor, rest: Product) -> Product:
    return rest if exponent.value == 0 else multiplied(rest, _one(exp(exponent)))


def _summands(a: Tensor) -> list[Product]:
    terms = linear(a) if a.term.is_map("add", "sub") else {}
    if len(terms) > _MOST_TERMS:
        return []
    return [multiplied(Product(coefficient, {}), factors(atom)) for atom, coefficient in terms.items()]


def _logistic_form(a: Tensor) -> tuple[Fraction, Tensor, Tensor] | None:
    """(c, s, u) where the tensor is c·exp(s)·(1 + exp(u))."""
    parts = sorted(map(_split_exponent, _summands(a)), key=lambda part: part[0].value != 0)
    if len(parts) != 2 or parts[0][1].powers or parts[1][1].powers or parts[1][0].value == 0:
        return None
    (first, (scale, _)), (second, (other, _)) = parts
    if other / scale < 0:
        return None
    return scale, first, add(sub(second, first), log(constant(other / scale)))


def _shifted_sum(a: Tensor) -> tuple[Tensor, Tensor] | None:
    """(m, s) where the tensor is a sum of exponentials that equals exp(m)·s, and m is their greatest exponent."""
    if not a.term.extreme:
        return None
    if a.term.op == "contract":
        operands = a.operands()
        for position, operand in enumerate(operands):
            exponent, rest = _split_exponent(factors(operand))
            summed = [axis for axis in exponent.axes if axis not in a.axes]
            if summed and not any(map(_is_peak, linear(exponent))):
                peak = _peak(exponent, summed)
                operands[position] = from_factors(_with_exponent(sub(exponent, peak), rest))
                return peak, wired("contract", operands, a.axes)
        return None
    parts = [_split_exponent(summand) for summand in _summands(a)]
    exponents = list(dict.fromkeys(exponent for exponent, _ in parts))
    if len(exponents) < 2 or any(_is_peak(atom) for exponent in exponents for atom in linear(exponent)):
        return None
    if any(rest.coefficient < 0 or any(base.term.extreme for base in rest.powers) for _, rest in parts):
        return None
    peak = reduce(lambda left, right: plain("peak", left, right), exponents)
    return peak, reduce(add, [from_factors(_with_exponent(sub(exponent, peak), rest)) for exponent, rest in parts])


def _peak(exponent: Tensor, summed: list[Axis]) -> Tensor:
    kept = [axis for axis in exponent.axes if axis not in summed]
    positions = tuple(exponent.axes.index(axis) for axis in summed)
    return wired("code", [exponent, Tensor(code(repr(positions)))], kept, PEAK)


def _tame_sums(product: Product) -> Product:
    """Sums of exponentials become sigmoids or shifted sums: those that divide, and those that they divide."""
    result = Product(product.coefficient, {})
    slopes = [linear(_inner(base)) for base in product.powers if base.term.is_map("sigmoid")]
    peaks = [atom for base in product.powers if base.term.is_map("exp") for atom in linear(_inner(base))]
    for base, exponent in sorted(product.powers.items(), key=lambda item: item[1] > 0):
        part = _one(base)
        form = _logistic_form(base) if base.term.extreme else None
        if form and (exponent < 0 or linear(form[2]) in slopes or linear(neg(form[2])) in slopes):
            slopes.append(linear(form[2]))
            part = _with_exponent(form[1], Product(form[0], {sigmoid(neg(form[2])): -1}))
        elif (shifted := _shifted_sum(base)) and (exponent < 0 or shifted[0] in peaks):
            peaks.append(shifted[0])
            part = _with_exponent(shifted[0], _one(shifted[1]))
        result = multiplied(result, part, exponent)
    return result


def _merge_exponentials(product: Product) -> Product:
    """One exponential is left, or none: exp(-u)·sigmoid(u) is sigmoid(-u)."""
    exponent, rest = _split_exponent(product)
    for base, count in rest.powers.items():
        if base.term.is_map("sigmoid"):
            for times in range(1, min(abs(count), 8) + 1):
                moved = times if count > 0 else -times
                if not combined(linear(exponent), linear(_inner(base)), moved):
                    return multiplied(rest, Product(Fraction(1), {base: -1, sigmoid(neg(_inner(base))): 1}), moved)
    return _with_exponent(exponent, rest)


def _unify_sigmoids(product: Product) -> Product:
    result, spellings = Product(product.coefficient, {}), {}  # type: Product, dict[object, Tensor]
    for base, exponent in product.powers.items():
        key = frozenset(linear(_inner(base)).items()) if base.term.is_map("sigmoid") else base
        result = multiplied(result, _one(spellings.setdefault(key, base)), exponent)
    return result


def _hazard(product: Product) -> int:
    """A score of the factors that may be infinite or zero where the product is not."""
    return sum(_factor_hazard(base, exponent > 0) for base, exponent in product.powers.items() if base.term.extreme)


@lru_cache(maxsize=4096)
def _factor_hazard(base: Tensor, multiplies: bool) -> int:
    if base.term.is_map("exp"):
        terms = linear(_inner(base))
        peaks = [coefficient for atom, coefficient in terms.items() if _is_peak(atom)]
        return 0 if multiplies and peaks and max(peaks) < 0 and len(terms) > len(peaks) else 2
    if base.term.is_map("sigmoid") or base.term.op == "code":
        return 0 if multiplies else 2
    if _logistic_form(base) or _shifted_sum(base):
        return 3 if multiplies else 5
    return max(map(_hazard, _summands(base)), default=0) if multiplies else 0


def _distributed(product: Product) -> Product:
    """Multiplies out a sum if that cancels what it divides by, as in (y/z - (1 - y)/(1 - z))·z·(1 - z)."""
    for base, exponent in product.powers.items():
        if exponent != 1 or not base.term.is_map("add", "sub") or not _hazard(_one(base)):
            continue
        moved = {other: count for other, count in product.powers.items() if other != base and other.term.extreme}
        terms = (
            [_tamed(multiplied(summand, Product(Fraction(1), moved))) for summand in _summands(base)] if moved else []
        )
        rest = Product(product.coefficient, {key: n for key, n in product.powers.items() if not key.term.extreme})
        if terms and max(map(_hazard, terms)) < _hazard(product):
            return multiplied(rest, factors(reduce(plus, map(from_factors, terms))))
    return product


def _tamed(product: Product) -> Product:
    product = _unify_sigmoids(_merge_exponentials(_unify_sigmoids(_tame_sums(product))))
    return _distributed(product)


def safer_product(operands: list[tuple[Tensor, int]]) -> Tensor | None:
    """The product of these powers in a safer form, if there is one."""
    if not any(operand.term.extreme for operand, _ in operands):
        return None
    parts = [multiplied(UNIT, factors(operand), exponent) for operand, exponent in operands]
    product = reduce(multiplied, parts)
    hazard = sum(map(_hazard, parts))
    if not hazard:
        return None
    tamed = _tamed(product)
    divides = any(count < 0 or any(map(_is_peak, linear(_inner(base)))) if base.term.is_map("exp") else True
                  for part in parts for base, count in part.powers.items() if base.term.extreme)  # fmt: skip
    if not divides:
        return None
    was_tamed = any(count < 0 and _factor_hazard(base, False) == 5 for base, count in product.powers.items())
    return from_factors(tamed) if was_tamed or _hazard(tamed) < hazard else None


def times(a: Tensor, b: Tensor) -> Tensor:
    return (a.term.extreme and b.term.extreme and safer_product([(a, 1), (b, 1)])) or mul(a, b)


def over(a: Tensor, b: Tensor) -> Tensor:
    return (b.term.extreme and safer_product([(a, 1), (b, -1)])) or arithmetic.div(a, b)


def raised(a: Tensor, b: Tensor) -> Tensor:
    if a.term.is_map("exp"):
        return exp(b if _inner(a).value == 1 else mul(_inner(a), b))
    if b.value is not None and b.value.denominator == 1 and -64 <= b.value < 0:
        return safer_product([(a, int(b.value))]) or arithmetic.power(a, b)
    return arithmetic.power(a, b)


def _complement(a: Tensor, b: Tensor, sign: int) -> Tensor | None:
    """a + sign·b, where that is a multiple of 1 - sigmoid(u), 1 - tanh(u)², 1 ± tanh(u) or 1 - exp(u)."""
    if not (a.term.extreme or b.term.extreme):
        return None
    first, second = factors(a), multiplied(Product(Fraction(sign), {}), factors(b))
    for whole, part in ((first, second), (second, first)):
        ratio = multiplied(part, whole, -1)
        if len(ratio.powers) != 1:
            continue
        ((base, exponent),) = ratio.powers.items()
        rule = _COMPLEMENTS.get((ratio.coefficient, base.term.detail, exponent)) if base.term.op == "map" else None
        if rule and not (base.term.detail == "exp" and whole.powers):
            return times(from_factors(whole), rule(_inner(base)))
    return None


def _twice_sigmoid(a: Tensor) -> Tensor:
    return mul(TWO, sigmoid(mul(TWO, a)))


# 1 + coefficient·function(u)^exponent
_COMPLEMENTS: dict[tuple[Fraction | int, str, int], Callable[[Tensor], Tensor]] = {
    (-1, "sigmoid", 1): lambda u: sigmoid(neg(u)),
    (-1, "tanh", 2): lambda u: plain("tanh_slope", u),
    (-1, "tanh", 1): lambda u: _twice_sigmoid(neg(u)),
    (1, "tanh", 1): _twice_sigmoid,
    (-1, "exp", 1): lambda u: neg(plain("expm1", u)),
}


def plus(a: Tensor, b: Tensor) -> Tensor:
    return _complement(a, b, 1) or add(a, b)


def minus(a: Tensor, b: Tensor) -> Tensor:
    return _complement(a, b, -1) or sub(a, b)


def _positive_log(base: Tensor) -> Tensor | None:
    """The logarithm of a factor that is positive by its form."""
    if base.term.is_map("exp"):
        return _inner(base)
    if base.term.is_map("sigmoid"):
        return plain("log_sigmoid", _inner(base))
    return plain("log_factorial", _inner(base)) if base.term.is_map("factorial") else None


def _split_log(a: Tensor) -> tuple[Tensor, Tensor]:
    """(l, r) where the tensor is exp(l)·r."""
    product = factors(a)
    inverse = _tame_sums(multiplied(UNIT, product, -1))
    product = _merge_exponentials(multiplied(UNIT, _tame_sums(multiplied(UNIT, inverse, -1)), 1))
    total, rest = ZERO, Product(product.coefficient, {})
    for base, exponent in product.powers.items():
        logarithm, remainder = _positive_log(base), ONE
        if base.term.op == "code" and base.term.extreme:
            logarithm, remainder = _log_of_product(base)
        if logarithm is None:
            rest = multiplied(rest, _one(base), exponent)
        else:
            total = add(total, mul(constant(exponent), logarithm))
            rest = multiplied(rest, factors(remainder), exponent)
    return total, from_factors(rest)


def _log_of_product(base: Tensor) -> tuple[Tensor, Tensor]:
    """The logarithm of the magnitude of a determinant or of a product of entries, and its sign."""
    (array,) = base.term.args
    if base.term.is_code(DETERMINANT):
        both = code("log_determinant_of({0})", array)
        return Tensor(code("{0}[1]", both)), Tensor(code("{0}[0]", both))
    axes = (Axis(array.size(0)), *base.axes)
    logarithm, rest = _split_log(Tensor(array, axes))
    magnitudes = oriented(add(logarithm, plain("log", plain("abs", real(rest)))), axes)
    signs = oriented(plain("sign", real(rest)), axes)
    return wired("contract", [magnitudes], base.axes), wired("code", [signs], base.axes, "{0}.prod(axis=0)")


def log(a: Tensor) -> Tensor:
    total, rest = _split_log(a) if a.term.extreme else (ZERO, a)
    if rest.value == 1:
        return total
    if rest.term.is_map("add", "sub") and linear(rest).get(ONE) == 1 and not rest.term.extreme:
        return add(total, plain("log1p", real(from_linear(combined(linear(rest), {ONE: Fraction(1)}, -1)))))
    return add(total, plain("log", real(rest)))


def _log_to_base(base: int) -> Callable[[Tensor], Tensor]:
    return lambda a: arithmetic.div(log(a), log(constant(base))) if a.term.extreme else plain(f"log{base}", real(a))


_RULES: dict[str, Callable[..., Tensor]] = {
    "add": plus,
    "sub": minus,
    "neg": neg,
    "mul": times,
    "div": over,
    "pow": raised,
    "power": raised,
    "log": log,
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    **{relation: lambda a, b, r=relation: arithmetic.compare(r, a, b) for relation in arithmetic.RELATIONS},
}


def entrywise(function: str, *operands: Tensor) -> Tensor:
    if function in _RULES:
        return _RULES[function](*operands)
    return plain(function, *map(real, operands))


def remapped(a: Tensor, operands: list[Tensor]) -> Tensor:
    """The same entry-by-entry function of other operands."""
    if a.term.detail in _RULES:
        result = entrywise(a.term.detail, *operands)
        return real(result) if a.term.kind == "real" else result
    return wired(
        "map", operands, axes_of(sorted(operands, key=lambda operand: -len(operand.axes))), a.term.detail, a.term.kind
    )
