"""Products of exponentials, rewritten so that no factor overflows or vanishes on the way to a moderate result.

The rules look at sums and products, not at syntax: 1/(1 + exp(-u)), exp(u)/(exp(u) + 1) and sigmoid(u) become the
same term, and a sum of exponentials is shifted by its greatest exponent wherever it divides.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache, reduce

from derive.codegen.arrays.arithmetic import (
    UNIT,
    Linear,
    Product,
    add,
    all_of,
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
    truth,
)
from derive.codegen.arrays.array_operations import TRUTH
from derive.codegen.arrays.array_terms import ONE, ZERO, Axis, Tensor, Term, code, constant, labelled, wired
from derive.core.functions import FUNCTIONS

PEAK = "greatest_exponent({0}, {1})"
_LEAST = Tensor(code("-np.inf"))
_MOST_TERMS = 12
_DIVIDES_BY_SUM = 5


def single(base: Tensor) -> Product:
    return Product(Fraction(1), {base: 1})


def argument(a: Tensor) -> Tensor:
    return a.operands()[0]


def exp(a: Tensor) -> Tensor:
    return ONE if a.value == 0 else plain("exp", a)


def sigmoid(a: Tensor) -> Tensor:
    return plain("sigmoid", a)


def is_peak(a: Tensor) -> bool:
    """Whether it is a peak: the greatest exponent of a sum of exponentials, by which that sum is shifted."""
    return a.term.is_code(PEAK) or a.term.is_map("peak")


def _exponent_terms(a: Tensor) -> Linear:
    """An exponent as a sum, opened only as far as it takes to see the shifts in it."""
    if a.term.is_map("neg"):
        return combined({}, _exponent_terms(argument(a)), -1)
    if a.term.is_map("add", "sub") and any(map(is_peak, linear(a))):
        left, right = map(_exponent_terms, a.operands())
        return combined(left, right, 1 if a.term.detail == "add" else -1)
    return linear(a) if a.value is not None or any(map(is_peak, linear(a))) else {a: Fraction(1)}


def _split_exponent(product: Product) -> tuple[Tensor, Product]:
    """The product as exp(exponent) times the rest."""
    terms: Linear = {}
    for base, exponent in product.powers.items():
        if base.term.is_map("exp"):
            terms = combined(terms, _exponent_terms(argument(base)), exponent)
    rest = {base: exponent for base, exponent in product.powers.items() if not base.term.is_map("exp")}
    total = from_linear(terms)
    return total if linear(total) else ZERO, Product(product.coefficient, rest)


def with_exponent(exponent: Tensor, rest: Product) -> Product:
    return rest if exponent.value == 0 else multiplied(rest, single(exp(exponent)))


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
    return scale, first, add(sub(second, first), ZERO if other == scale else plain("log", constant(other / scale)))


def _shifted_sum(a: Tensor, divides: bool = True, peaks: Sequence[Tensor] = ()) -> tuple[Tensor, Tensor] | None:
    """(m, s) where the tensor is a sum of exponentials that equals exp(m)·s, and m is the greatest exponent that has
    a weight. A sum that multiplies shares one of the `peaks` if it can, and keeps a shift that it has."""
    if not a.term.extreme:
        return None
    if a.term.op == "contract":
        return _shifted_contraction(a, divides, peaks)
    parts = [_split_exponent(summand) for summand in _summands(a)]
    exponents = list(dict.fromkeys(exponent for exponent, _ in parts))
    if len(exponents) < 2 or any(is_peak(atom) for exponent in exponents for atom in linear(exponent)):
        return None
    if any(rest.coefficient < 0 or any(base.term.extreme for base in rest.powers) for _, rest in parts):
        return None
    weighted = dict.fromkeys(_where_weighted(exponent, list(rest.powers), _LEAST) for exponent, rest in parts)
    peak = reduce(lambda left, right: plain("peak", left, right), weighted)
    peak = peak if divides else _shared(peak, peaks)
    return peak, reduce(add, [from_factors(with_exponent(sub(exponent, peak), rest)) for exponent, rest in parts])


def _shifted_contraction(a: Tensor, divides: bool, peaks: Sequence[Tensor]) -> tuple[Tensor, Tensor] | None:
    parts = [_split_exponent(factors(operand)) for operand in a.operands()]
    terms = reduce(combined, [_exponent_terms(exponent) for exponent, _ in parts])
    # An earlier shift, which is the same for every term of the sum, comes out.
    earlier = {atom: count for atom, count in terms.items() if is_peak(atom) and set(atom.axes) <= set(a.axes)}
    exponent = from_linear(combined(terms, earlier, -1))
    summed = [axis for axis in exponent.axes if axis not in a.axes]
    holders = [place for place, (own, _) in enumerate(parts) if set(own.axes) & set(summed)]
    if not summed or (earlier and not divides):
        return None
    weights = [base for _, rest in parts for base, count in rest.powers.items() if count > 0 and not base.term.extreme]
    weights = [base for base in weights if set(base.axes) & set(summed) and set(base.axes) <= {*a.axes, *summed}]
    peak = _peak(_where_weighted(exponent, weights, _LEAST), summed)
    peak = peak if divides else _shared(peak, peaks)
    if peak in earlier:
        return None
    shifts = [sub(exponent, peak) if position == holders[0] else ZERO for position in range(len(parts))]
    operands = [real(from_factors(with_exponent(shift, rest))) for shift, (_, rest) in zip(shifts, parts)]
    operands = [operand for operand in operands if operand.value != 1]
    return add(peak, from_linear(earlier)), wired("contract", operands, a.axes)


def _where_weighted(exponent: Tensor, weights: list[Tensor], otherwise: Tensor) -> Tensor:
    return plain("where", all_of(map(truth, weights)), real(exponent), otherwise) if weights else exponent


def _peak(exponent: Tensor, summed: list[Axis]) -> Tensor:
    kept = [axis for axis in exponent.axes if axis not in summed]
    positions = tuple(exponent.axes.index(axis) for axis in summed)
    return wired("code", [real(exponent), Tensor(code(repr(positions)))], kept, PEAK)


def _unweighted(a: Tensor) -> Tensor:
    """A peak as it would be if every exponent had a weight."""
    if a.term.is_code(PEAK):
        exponent = _unweighted(argument(a))
        return _peak(exponent, [axis for axis in exponent.axes if axis not in a.axes])
    if a.term.is_map("peak"):
        return plain("peak", *map(_unweighted, a.operands()))
    return a.operands()[1] if a.term.is_map("where") and a.term.args[2] is _LEAST.term else real(a)


def _shared(peak: Tensor, others: Sequence[Tensor]) -> Tensor:
    return next((other for other in others if is_peak(other) and _unweighted(other) == _unweighted(peak)), peak)


def stabilise_sums(product: Product) -> Product:
    """The product with its sums of exponentials as sigmoids or shifted sums, where they divide or are divided."""
    result = Product(product.coefficient, {})
    logits = [linear(argument(base)) for base in product.powers if base.term.is_map("sigmoid")]
    peaks = [atom for base in product.powers if base.term.is_map("exp") for atom in linear(argument(base))]
    for base, exponent in sorted(product.powers.items(), key=lambda item: item[1] > 0):
        part = single(base)
        form = _logistic_form(base) if base.term.extreme else None
        if form and (exponent < 0 or linear(form[2]) in logits or linear(neg(form[2])) in logits):
            logits.append(linear(form[2]))
            part = with_exponent(form[1], Product(form[0], {sigmoid(neg(form[2])): -1}))
        elif (shifted := _shifted_sum(base, exponent < 0, peaks)) and (exponent < 0 or shifted[0] in peaks):
            peaks += linear(shifted[0])
            part = with_exponent(shifted[0], single(shifted[1]))
        result = multiplied(result, part, exponent)
    return result


def merge_exponentials(product: Product) -> Product:
    """The product with at most one exponential: exp(-u)·sigmoid(u) is sigmoid(-u)."""
    exponent, rest = _split_exponent(product)
    for base, count in rest.powers.items():
        if base.term.is_map("sigmoid") and exponent.value != 0:
            for times in range(1, min(abs(count), 8) + 1):
                moved = times if count > 0 else -times
                if not combined(linear(exponent), linear(argument(base)), moved):
                    return multiplied(rest, Product(Fraction(1), {base: -1, sigmoid(neg(argument(base))): 1}), moved)
    return with_exponent(exponent, rest)


def _unify_sigmoids(product: Product) -> Product:
    result, first_seen = Product(product.coefficient, {}), {}  # type: Product, dict[object, Tensor]
    for base, exponent in product.powers.items():
        key = frozenset(linear(argument(base)).items()) if base.term.is_map("sigmoid") else base
        result = multiplied(result, single(first_seen.setdefault(key, base)), exponent)
    return result


def _hazard(product: Product) -> int:
    """A score of the factors that may be infinite or zero where the product is not."""
    return _total_hazard([(base, count) for base, count in product.powers.items() if base.term.extreme])


def _total_hazard(powers: list[tuple[Tensor, int]]) -> int:
    scores = [_factor_hazard(base, count > 0) for base, count in powers]
    # What a sum holds is out of reach of the factors beside it.
    is_hidden = any(score and base.term.is_map("add", "sub") for score, (base, _) in zip(scores, powers))
    return sum(scores) + (is_hidden and len(powers) > 1)


@lru_cache(maxsize=4096)
def _factor_hazard(base: Tensor, multiplies: bool) -> int:
    if base.term.is_map("exp"):
        terms = linear(argument(base))
        peaks = [coefficient for atom, coefficient in terms.items() if is_peak(atom)]
        return 0 if multiplies and peaks and max(peaks) < 0 and len(terms) > len(peaks) else 2
    if base.term.is_map("sigmoid") or base.term.op == "code":
        return 0 if multiplies else 2
    if _logistic_form(base) or _shifted_sum(base, not multiplies):
        return 3 if multiplies else _DIVIDES_BY_SUM
    return max(map(_hazard, _summands(base)), default=0) if multiplies else 0


def _distributed(product: Product) -> Product:
    """Multiplies out a sum if that cancels what it divides by, as in (y/z - (1 - y)/(1 - z))·z·(1 - z)."""
    for base, exponent in product.powers.items():
        if exponent != 1 or not base.term.is_map("add", "sub") or not _hazard(single(base)):
            continue
        moved = {other: count for other, count in product.powers.items() if other != base and other.term.extreme}
        terms = [_stabilised(multiplied(summand, Product(Fraction(1), moved))) for summand in _summands(base) if moved]
        rest = Product(product.coefficient, {key: n for key, n in product.powers.items() if not key.term.extreme})
        if terms and max(map(_hazard, terms)) < _hazard(product):
            return multiplied(rest, factors(reduce(add, map(from_factors, terms))))
    return product


def _stabilised(product: Product) -> Product:
    return _distributed(_unify_sigmoids(merge_exponentials(_unify_sigmoids(stabilise_sums(product)))))


def as_one_exponential(a: Tensor, beside: Sequence[Tensor] = ()) -> Tensor:
    """A product in which a factor may still overflow, with its exponentials and sigmoids merged into one exp. An
    exponent that a zero multiplies away, here or `beside` it, is made zero first."""
    product = factors(a)
    others = [base for one in (a, *beside) for base, count in factors(one).powers.items() if count > 0]
    others = [base for base in dict.fromkeys(others) if set(base.axes) <= set(a.axes) and not base.term.extreme]
    for base, count in product.powers.items():
        if count == 1 and others and any(map(_may_exceed_its_shift, _exponentials_in(_summands(base)))):
            total = reduce(add, [as_one_exponential(from_factors(term), others) for term in _summands(base)])
            return from_factors(multiplied(multiplied(product, single(base), -1), single(total)))
    powers = {base: count for base, count in product.powers.items() if base.term.is_map("exp", "sigmoid")}
    part = Product(Fraction(1), powers)
    is_exposed = any(map(_may_exceed_its_shift, _exponentials_in([part])))
    masks = [base for base in others if is_exposed or base.term.kind == TRUTH]
    if len(powers) + len(masks) < 2 or not (is_exposed or _hazard(part)):
        return a
    if not any(set(base.axes) == set(a.axes) for base in powers):
        return a
    exponent = reduce(add, [mul(constant(count), positive_log(base) or ZERO) for base, count in powers.items()])
    return from_factors(with_exponent(_where_weighted(exponent, masks, real(ZERO)), multiplied(product, part, -1)))


def _exponentials_in(products: list[Product]) -> list[Tensor]:
    return [base for product in products for base in product.powers if base.term.is_map("exp")]


def _may_exceed_its_shift(power: Tensor) -> bool:
    """Whether an exponent is shifted by a peak that may leave it out, by its weight or by a filter."""
    exponent = argument(power)
    while exponent.term.is_map("where"):
        exponent = exponent.operands()[1]
    peaks = {atom.term for atom in linear(exponent) if is_peak(atom)}
    terms = {atom.term for atom in linear(exponent)} - peaks

    def covered(peak: Term) -> set[Term]:
        if peak.is_map("peak"):
            return covered(peak.args[0]) | covered(peak.args[1])
        return {atom.term for atom in linear(labelled(peak.args[0] if peak.is_code(PEAK) else peak))}

    return bool(peaks) and not terms <= set().union(*map(covered, peaks))


def may_overflow(power: Tensor) -> bool:
    return _may_exceed_its_shift(power) or _factor_hazard(power, True) > 0


def safer_product(operands: list[tuple[Tensor, int]]) -> Tensor | None:
    """The product of these powers in a safer form, if there is one."""
    if not any(operand.term.extreme for operand, _ in operands):
        return None
    parts = [multiplied(UNIT, factors(operand), exponent) for operand, exponent in operands]
    powers = [(base, count) for part in parts for base, count in part.powers.items() if base.term.extreme]
    # A plain product of exponentials stays as it is: merged, it could be a larger array.
    if all(base.term.is_map("exp") and n > 0 and not any(map(is_peak, linear(argument(base)))) for base, n in powers):
        return None
    # A divisor that is itself a reciprocal may be infinite, though the quotient shows no sign of it.
    divisors = [factors(operand) for operand, exponent in operands if exponent < 0]
    hazard = _total_hazard(powers) + sum(_hazard(part) for part in divisors if min(part.powers.values(), default=0) < 0)
    if not hazard:
        return None
    stable = _stabilised(reduce(multiplied, parts))
    divides_by_sum = any(_factor_hazard(base, count > 0) == _DIVIDES_BY_SUM for base, count in powers)
    return from_factors(stable) if divides_by_sum or _hazard(stable) < hazard else None


def positive_log(base: Tensor) -> Tensor | None:
    """The logarithm of a factor that is positive by its form."""
    if base.term.is_map("exp"):
        return argument(base)
    has_own = base.term.is_map("sigmoid", "factorial", *[name for name, f in FUNCTIONS.items() if f.logarithm])
    return plain(f"log_{base.term.detail}", argument(base)) if has_own else None
