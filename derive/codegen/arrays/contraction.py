"""Sums of products over labelled axes. Matrix products, traces and indexed sums all come here, and leave as a few
products of two arrays each, in a cheap order, with no identity, diagonal or constant matrix among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations
from math import prod

from derive.codegen.arrays import stability
from derive.codegen.arrays.arithmetic import add, div, factors, from_factors, linear, mul, multiplied, neg, real
from derive.codegen.arrays.array_terms import ONE, TWO, Axis, Tensor, Term, axes_of, constant, oriented, wired
from derive.codegen.arrays.exponentials import safer_product

# What a size is taken to be when it is not known until the function is called.
_NOMINAL_SIZE = 1000
_MOST_OPERANDS = 8
_MOST_DISTRIBUTIONS = 3


def relabel(a: Tensor, labels: Mapping[Axis, Axis]) -> Tensor:
    """The tensor with other labels. Two axes that get one label give the diagonal; no other entry is computed."""
    return _diagonal(Tensor(a.term, tuple([labels.get(axis, axis) for axis in a.axes])), {})


def _diagonal(a: Tensor, done: dict[Tensor, Tensor]) -> Tensor:
    axes = tuple(dict.fromkeys(a.axes))
    if len(axes) == len(a.axes):
        return a
    if a not in done:
        if a.term.op == "identity":
            done[a] = ONE
        elif a.term.op in ("map", "contract"):
            done[a] = rebuilt(a, lambda operand: _diagonal(operand, done))
        else:
            done[a] = wired("contract", [a], axes, kind=a.term.kind)
    return done[a]


def rebuilt(a: Tensor, change: Callable[[Tensor], Tensor]) -> Tensor:
    """A map or a contraction, with `change` applied to each of its operands."""
    operands = a.operands()
    changed = [change(operand) for operand in operands]
    if a.term.op == "map":
        return stability.remapped(a, changed)
    return contract([relabel(operand, {}) for operand in changed], _summed(a, operands))


def _summed(a: Tensor, operands: Sequence[Tensor]) -> list[Axis]:
    return [axis for axis in axes_of(operands) if axis not in a.axes]


def contract(operands: Sequence[Tensor], summed: Sequence[Axis], distributions: int = 0) -> Tensor:
    """The product of the operands, summed over the given axes."""
    operands, summed = _without_identities(list(operands), list(summed))
    if sum(operand.term.extreme for operand in operands) > 1:
        safer = safer_product([(operand, 1) for operand in operands])
        operands = _split(safer) if safer else operands
    inside = [operand for operand in operands if not set(summed).isdisjoint(operand.axes)]
    outside = [operand for operand in operands if set(summed).isdisjoint(operand.axes)]
    outside += [Tensor(axis.size) for axis in summed if axis not in axes_of(inside)]
    summed = [axis for axis in summed if axis in axes_of(inside)]
    if inside:
        routine = _distances(inside, summed) or _form_distances(inside, summed)
        outside.append(routine or _sum_product(inside, summed, distributions))
    return _product(outside)


def _product(operands: list[Tensor]) -> Tensor:
    """The product of the operands, with reciprocals put back as divisors, so that sum(x)/n is rounded once."""
    above, below = [], []
    for operand in sorted(operands, key=lambda operand: len(operand.axes)):
        is_reciprocal = operand.term.is_map("div") and operand.operands()[0].value == 1
        below += operand.operands()[1:] if is_reciprocal else []
        above += [] if is_reciprocal else [operand]
    return stability.over(reduce(stability.times, above, ONE), reduce(mul, below, ONE))


def _split(a: Tensor) -> list[Tensor]:
    """The factors of a product, as far as they differ in their axes: a scale, the vector of a diagonal matrix."""
    if a.term.is_map("neg"):
        return [neg(ONE), *_split(a.operands()[0])]
    if a.term.is_map("mul", "div"):
        left, right = a.operands()
        if set(left.axes) != set(right.axes) or any(map(_has_identity, (left, right))):
            if a.term.detail == "mul":
                return _split(left) + _split(right)
            if len(right.axes) < len(a.axes):
                return [*_split(left), div(ONE, right)]
    return [] if a.value == 1 else [a]


def _has_identity(a: Tensor) -> bool:
    return any(base.term.op == "identity" and exponent > 0 for base, exponent in factors(a).powers.items())


def diagonal_entries(a: Tensor, axes: Sequence[Axis]) -> Tensor | None:
    """The diagonal, along the first axis, of a tensor that has the identity on these axes as a factor."""
    for base, exponent in factors(a).powers.items():
        if base.term.op == "identity" and exponent > 0 and set(base.axes) == set(axes):
            return real(relabel(from_factors(multiplied(factors(a), factors(base), -1)), {axes[1]: axes[0]}))
    return None


def _is_sparse(a: Tensor) -> bool:
    return _has_identity(a) or any(base.term.is_map("one_hot") for base in factors(a).powers)


def _without_identities(operands: list[Tensor], summed: list[Axis]) -> tuple[list[Tensor], list[Axis]]:
    operands = [factor for operand in operands for factor in _split(operand)]
    for position, operand in enumerate(operands):
        dropped = next((axis for axis in operand.axes if axis in summed), None)
        if operand.term.op == "identity" and dropped:
            kept = next(axis for axis in operand.axes if axis is not dropped)
            others = [relabel(other, {dropped: kept}) for other in operands[:position] + operands[position + 1 :]]
            return _without_identities(others, [axis for axis in summed if axis is not dropped])
    return operands, summed


def is_distances(term: Term) -> bool:
    return term.is_code_like("squared_distances(", "absolute_distances(", "form_distances(")


def _point_lists(difference: Tensor, coordinate: Axis) -> list[Tensor]:
    """The two sides of aᵢₖ - bⱼₖ, each with a row for a point; none if the tensor is anything else."""
    sides = difference.operands() if difference.term.is_map("sub") and len(difference.axes) == 3 else []
    if any(len(side.axes) != 2 or coordinate not in side.axes for side in sides):
        return []
    return [oriented(real(side), sorted(side.axes, key=lambda axis: axis is coordinate)) for side in sides]


def _form_distances(operands: list[Tensor], summed: list[Axis]) -> Tensor | None:
    """Σₖₗ (aᵢₖ - bⱼₖ)·Mₖₗ·(aᵢₗ - bⱼₗ), without the array of all the differences."""
    if sum(len(operand.axes) == 3 for operand in operands) != 2:
        return None
    flat, summed = [], list(summed)
    for operand in operands:
        parts = operand.operands() if len(operand.axes) == 3 and operand.term.op == "contract" else [operand]
        summed += _summed(operand, parts)
        flat += [factor for part in parts for factor in _split(part)]
    wide = [operand for operand in flat if len(operand.axes) == 3]
    form = [operand for operand in flat if len(operand.axes) < 3]
    if len(summed) != 2 or len(wide) != 2 or set(axes_of(form)) != set(summed):
        return None
    own = [[axis for axis in operand.axes if axis in summed] for operand in wide]
    if any(len(axes) != 1 for axes in own) or relabel(wide[1], {own[1][0]: own[0][0]}) != wide[0] or own[0] == own[1]:
        return None
    arrays = _point_lists(wide[0], own[0][0])
    points = [array.axes[0] for array in arrays]
    matrix = oriented(real(_product(form)), (own[0][0], own[1][0]))
    return wired("code", [*arrays, matrix], points, "form_distances({0}, {1}, {2})") if arrays else None


def _distances(operands: list[Tensor], summed: list[Axis]) -> Tensor | None:
    """Σₖ wₖ·(aᵢₖ - bⱼₖ)² or Σₖ wₖ·|aᵢₖ - bⱼₖ|, which have routines of their own."""
    product = reduce(multiplied, map(factors, operands))
    wide = [base for base in product.powers if not set(base.axes) <= set(summed)]
    if len(summed) != 1 or len(wide) != 1 or len(wide[0].axes) != 3:
        return None
    is_absolute = wide[0].term.is_map("abs")
    difference = wide[0].operands()[0] if is_absolute else wide[0]
    arrays = _point_lists(difference, summed[0])
    if product.powers[wide[0]] != (1 if is_absolute else 2) or not arrays:
        return None
    points = tuple(array.axes[0] for array in arrays)
    weights = from_factors(product._replace(powers={key: n for key, n in product.powers.items() if key != wide[0]}))
    routine = "absolute_distances" if is_absolute else "squared_distances"
    if weights.axes:
        return wired("code", [*arrays, real(weights)], points, routine + "({0}, {1}, {2})")
    return mul(weights, wired("code", arrays, points, routine + "({0}, {1})"))


def _sum_product(operands: list[Tensor], summed: list[Axis], distributions: int) -> Tensor:
    if len(operands) == 1 and operands[0].term.is_map("mul", "pow"):
        left, right = operands[0].operands()
        if operands[0].term.detail == "mul":
            return contract([left, right], summed, distributions)
        if right == TWO:
            return _pairwise([left, left], summed)
    flat, flat_summed, opened_cost = _flattened(operands, summed)
    if opened_cost and 2 * _cost(flat, flat_summed) < opened_cost + _cost(operands, summed):
        return contract(flat, flat_summed, distributions)
    for position, operand in enumerate(operands):
        others = operands[:position] + operands[position + 1 :]
        if distributions < _MOST_DISTRIBUTIONS and _is_worth_distributing(operand, others, summed):
            terms = [[*others[:position], constant(c), atom, *others[position:]] for atom, c in linear(operand).items()]
            return reduce(add, [contract(term, summed, distributions + 1) for term in terms], constant(0))
    return _pairwise(operands, summed)


def _is_worth_distributing(a: Tensor, others: list[Tensor], summed: list[Axis]) -> bool:
    """Whether a sum is made of parts that are cheaper to multiply than to add up.

    A difference of full matrices, or data less its mean, is left alone: multiplying it out would lose digits.
    """
    if not a.term.is_map("add", "sub") or len(a.axes) < 2 or any(set(a.axes) <= set(other.axes) for other in others):
        return False
    full = [atom for atom in linear(a) if len(atom.axes) == len(a.axes)]
    shrinks = _volume(axis for axis in axes_of([a, *others]) if axis not in summed) < _volume(a.axes)

    def is_cheap(atom: Tensor) -> bool:
        parts = _split(atom)
        is_product = sum(bool(part.axes) for part in parts) > 1 or any(_is_openable(p, a.term.level) for p in parts)
        return _is_sparse(atom) or (shrinks and is_product)

    level = max(operand.term.level for operand in (a, *others))
    return bool(full) and all(map(is_cheap, full)) and (a.term.level == level or all(map(_is_sparse, full)))


def _is_openable(a: Tensor, level: int) -> bool:
    """Whether it is a matrix product whose factors may be regrouped. One that a loop can hoist stays whole."""
    return a.term.op == "contract" and len(a.axes) > 1 and len(a.term.args) > 1 and a.term.level == level


def _flattened(operands: list[Tensor], summed: list[Axis]) -> tuple[list[Tensor], list[Axis], int]:
    """The operands with the matrix products among them opened, and what those products would have cost."""
    level = max(operand.term.level for operand in operands)
    flat: list[Tensor] = []
    summed, cost, pending = list(summed), 0, operands[::-1]
    while pending:
        operand = pending.pop()
        if _is_openable(operand, level) and len(flat) + len(pending) + 2 <= _MOST_OPERANDS:
            inner = operand.operands()
            summed += _summed(operand, inner)
            cost += _volume(axes_of(inner))
            pending += [factor for part in inner for factor in _split(part)][::-1]
        else:
            flat.append(operand)
    return flat, summed, cost


def _volume(axes: Iterable[Axis]) -> int:
    return prod(int(axis.size.detail) if axis.size.op == "constant" else _NOMINAL_SIZE for axis in axes)


def _pairings(groups: list[tuple[Axis, ...]], summed: Sequence[Axis]) -> list[tuple[int, int, tuple[Axis, ...], int]]:
    """Which two operands to multiply at each step, the axes that are left, and the cost. The smallest result wins."""
    steps = []
    while len(groups) > 1:
        options = []
        for first, second in combinations(range(len(groups)), 2):
            others = {axis for place, group in enumerate(groups) if place not in (first, second) for axis in group}
            both = tuple(dict.fromkeys(groups[first] + groups[second]))
            kept = tuple(axis for axis in both if axis in others or axis not in summed)
            apart = set(groups[first]).isdisjoint(groups[second])
            options.append(((apart, _volume(kept), _volume(both), -len(both) + len(kept)), first, second, kept))
        (_, _, cost, _), first, second, kept = min(options, key=lambda option: option[:3])
        steps.append((first, second, kept, cost))
        groups = [kept if position == first else group for position, group in enumerate(groups) if position != second]
    return steps


def _cost(operands: list[Tensor], summed: list[Axis]) -> int:
    steps = _pairings([operand.axes for operand in operands], summed)
    return sum(step[3] for step in steps) + sum(_volume(operand.axes) for operand in operands)


def _pairwise(operands: list[Tensor], summed: list[Axis]) -> Tensor:
    # Of pairs that cost the same the first is taken, so a selection comes last, when it can be done by indexing.
    operands = list(map(real, sorted(operands, key=lambda operand: operand.term.is_map("one_hot"))))
    for position, operand in enumerate(operands):
        others = axes_of(operands[:position] + operands[position + 1 :])
        kept = tuple(axis for axis in operand.axes if axis in others or axis not in summed)
        if kept != operand.axes:
            operands[position] = wired("contract", [operand], kept)
    for first, second, kept, _ in _pairings([operand.axes for operand in operands], summed):
        pair = [operands[first], operands.pop(second)]
        operands[first] = mul(*pair) if len(kept) == len(axes_of(pair)) else wired("contract", pair, kept)
    return operands[0]
