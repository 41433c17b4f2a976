"""Entry-by-entry operations, each in the form that keeps most digits: 1 - sigmoid(u) is sigmoid(-u), and the logarithm
of a product of exponentials is a sum."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from derive.codegen.arrays import arithmetic
from derive.codegen.arrays.arithmetic import Product, add, factors, from_factors, mul, multiplied, neg, plain, real
from derive.codegen.arrays.array_operations import DETERMINANT
from derive.codegen.arrays.array_terms import ONE, TWO, ZERO, Axis, Tensor, code, constant, oriented, walk, wired
from derive.codegen.arrays.exponentials import (
    argument,
    exp,
    merge_exponentials,
    positive_log,
    safer_product,
    sigmoid,
    single,
    stabilise_sums,
)
from derive.core.tree import RELATIONS


def times(a: Tensor, b: Tensor) -> Tensor:
    product = (a.term.extreme and b.term.extreme and safer_product([(a, 1), (b, 1)])) or mul(a, b)
    return mul(real(a), real(b)) if arithmetic.may_wrap(product.term) else product


def over(a: Tensor, b: Tensor) -> Tensor:
    quotient = (b.term.extreme and safer_product([(a, 1), (b, -1)])) or arithmetic.div(a, b)
    # An exponent that cancels must still have a value.
    for exponent in [argument(base) for base in factors(b).powers if base.term.is_map("exp")]:
        lost = set(walk(exponent.term)).difference(walk(quotient.term))
        if any(part.op == "code" or part.is_map("div", "log", "log2", "log10", "sqrt", "power") for part in lost):
            quotient = plain("add", real(quotient), plain("mul", real(ZERO), real(exponent)))
    return quotient


def raised(a: Tensor, b: Tensor) -> Tensor:
    if a.term.is_map("exp"):
        return exp(b if argument(a).value == 1 else mul(argument(a), b))
    if a.term.extreme and (b.value is None or b.value.denominator != 1):
        logarithm, rest = _split_log(a)
        if rest == ONE:
            return exp(mul(b, logarithm))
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
            return times(from_factors(whole), rule(argument(base)))
    return None


def _twice_sigmoid(a: Tensor) -> Tensor:
    return mul(TWO, sigmoid(arithmetic.from_linear(arithmetic.combined({}, arithmetic.linear(a), 2))))


# 1 + coefficient·function(u)^exponent
_COMPLEMENTS: dict[tuple[Fraction | int, str, int], Callable[[Tensor], Tensor]] = {
    (-1, "sigmoid", 1): lambda u: sigmoid(neg(u)),
    (-1, "tanh", 2): lambda u: mul(_twice_sigmoid(u), _twice_sigmoid(neg(u))),
    (-1, "tanh", 1): lambda u: _twice_sigmoid(neg(u)),
    (1, "tanh", 1): _twice_sigmoid,
    (-1, "exp", 1): lambda u: neg(plain("expm1", u)),
}


def plus(a: Tensor, b: Tensor) -> Tensor:
    return _complement(a, b, 1) or add(a, b)


def minus(a: Tensor, b: Tensor) -> Tensor:
    return _complement(a, b, -1) or arithmetic.sub(a, b)


def _split_log(a: Tensor) -> tuple[Tensor, Tensor]:
    """(l, r) where the tensor is exp(l)·r."""
    # Sums are stabilised where they divide, so the product is inverted twice.
    inverse = stabilise_sums(multiplied(arithmetic.UNIT, factors(a), -1))
    product = merge_exponentials(stabilise_sums(multiplied(arithmetic.UNIT, inverse, -1)))
    total, rest = ZERO, Product(product.coefficient, {})
    for base, exponent in product.powers.items():
        logarithm, remainder = positive_log(base), ONE
        if base.term.op == "contract" and all(arg.is_map("exp") for arg in base.term.args):
            logarithm = plain("log", base)
        elif base.term.op == "code" and base.term.extreme:
            logarithm, remainder = _log_of_product(base)
        if logarithm is None:
            rest = multiplied(rest, single(base), exponent)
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
    magnitudes = oriented(add(logarithm, plain("log_abs", rest)), axes)
    signs = oriented(plain("parity", rest), axes)
    return wired("contract", [magnitudes], base.axes), wired("code", [signs], base.axes, "{0}.prod(axis=0)")


def log(a: Tensor) -> Tensor:
    total, rest = _split_log(a) if a.term.extreme else (ZERO, a)
    if rest.value == 1:
        return total
    match rest.term.detail, rest.operands() if rest.term.is_map("add", "sub") else []:
        case ("add", [Tensor(value=1), small] | [small, Tensor(value=1)]):
            return add(total, plain("log1p", small))
        case "sub", [Tensor(value=1), small]:
            return add(total, plain("log1p", neg(small)))
    return add(total, plain("log", rest))


def _log_to_base(base: int) -> Callable[[Tensor], Tensor]:
    return lambda a: arithmetic.div(log(a), log(constant(base))) if a.term.extreme else plain(f"log{base}", a)


_RULES: dict[str, Callable[..., Tensor]] = {
    "add": plus,
    "sub": minus,
    "neg": neg,
    "mul": times,
    "div": over,
    "pow": raised,
    "power": raised,
    "log": log,
    # As exponentials, they can cancel before they overflow.
    "sinh": lambda a: over(minus(exp(a), exp(neg(a))), TWO),
    "cosh": lambda a: over(plus(exp(a), exp(neg(a))), TWO),
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    **{relation: lambda a, b, r=relation: arithmetic.compare(r, a, b) for relation in RELATIONS},
}


def entrywise(function: str, *operands: Tensor) -> Tensor:
    return _RULES[function](*operands) if function in _RULES else plain(function, *operands)


def remapped(a: Tensor, operands: list[Tensor]) -> Tensor:
    """The same entry-by-entry function of other operands."""
    if a.term.detail in _RULES:
        result = entrywise(a.term.detail, *operands)
        return real(result) if a.term.kind == "real" else result
    operands = [real(new) if old.kind == "real" else new for old, new in zip(a.term.args, operands)]
    return plain(a.term.detail, *operands, kind=a.term.kind)
