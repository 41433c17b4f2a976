"""Sums, products and maxima over indices. A sum of one term splits into connected parts, each canonically named."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from math import comb

from derive.algebra.normal import factoring, index_graph, named_functions, scalars, signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Monomial, Poly, magnitude, monomial, multiply

MOST_NAMINGS = 24
MOST_INDICES = 24
# Terms that may be taken off or put on one end of a sum.
MOST_END_TERMS = 12


class OtherBlocks(GiveUp):
    """A position was not written in the blocks that a Kronecker product needs."""


def over(ctx: Context, size: Poly, body: Callable[[Poly], Poly]) -> Poly:
    """The sum of body(k) for k in 1..size."""
    if ctx.is_written_out(size):
        return Poly.total(body(Poly.of(k + 1)) for k in range(int(size.constant)))
    for count, length in list(ctx.block_sizes.get(size, ())):
        with suppress(OtherBlocks):
            return _over_blocks(ctx, count, length, body)
    index = ctx.index(size)
    return summed(ctx, [index], body(index.poly))


def _over_blocks(ctx: Context, count: Poly, length: Poly, body: Callable[[Poly], Poly]) -> Poly:
    return over(ctx, count, lambda a: over(ctx, length, lambda b: body((a - 1) * length + b)))


def summed(ctx: Context, indices: Sequence[Atom], p: Poly) -> Poly:
    if not indices:
        return p
    return Poly.total(_sum_of_term(ctx, indices, term) * coefficient for term, coefficient in p.terms.items())


def flattened(ctx: Context, term: Monomial, among: Sequence[Atom] | None = None) -> tuple[list[Atom], Poly]:
    """The term as one sum: its indices and its body. Only sums that mention one of `among` are opened, if given."""
    indices: list[Atom] = []
    kept, bodies = [], []
    for atom, exponent in term:
        wanted = among is None or any(index in among for index in atom.indices)
        if atom.kind == "sum" and wanted and exponent > 0 and exponent.denominator == 1:
            if len(indices) + exponent * len(atom.bound) > MOST_INDICES:
                raise GiveUp
            for _ in range(int(exponent)):
                inner, body = ctx.opened(atom)
                indices += inner
                bodies.append(body)
        else:
            kept.append((atom, exponent))
    return indices, multiply([Poly({tuple(kept): 1}), *bodies])


def _sum_of_term(ctx: Context, indices: Sequence[Atom], term: Monomial) -> Poly:
    ctx.spend()
    inner, body = flattened(ctx, term, indices)
    if inner:
        return summed(ctx, [*indices, *inner], body)
    for rule in (_contract_delta, _split, _align_range, _of_powers, _cancel_denominator):
        for index in indices:
            result = rule(ctx, index, body)
            if result is not None:
                return summed(ctx, [other for other in indices if other is not index], result)
    outside, parts = index_graph.connected(indices, term)
    return multiply([Poly({tuple(outside): 1}), *[_canonical_sum(ctx, *part) for part in parts]])


def _contract_delta(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    for atom in body.atoms:
        value = zero_of(atom.arg, index) if atom.kind == "delta" and index in atom.indices else None
        if value is not None:
            inside = scalars.at_least(ctx, value - 1) * scalars.at_least(ctx, index.arg - value)
            result = ctx.substitute(body, {index: value}) * inside if inside else ZERO
            if inside.is_number or signs.is_total(ctx, result):
                return result
    return None


def zero_of(p: Poly, index: Atom) -> Poly | None:
    """The value of the index at which p is zero, where p is ± the index plus something else."""
    line = p.linear_in(index)
    return line[1] * -line[0].constant if line and line[0].is_number and magnitude(line[0].constant) == 1 else None


def _partial_sum(ctx: Context, index: Atom, body: Poly, start: Poly, size: Poly) -> Poly:
    return over(ctx, size, lambda k: ctx.substitute(body, {index: start + k}))


def _split(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum in two parts, where its body changes form at a fixed place."""
    for atom in body.nested("above"):
        edge = zero_of(atom.arg, index) if atom.indices == (index,) else None
        if edge is None:
            continue
        before = edge - 1 if atom.arg.terms[((index, 1),)] > 0 else edge
        after = index.arg - before
        if signs.holds(ctx, before, signs.NONNEGATIVE) and signs.holds(ctx, after, signs.NONNEGATIVE):
            ctx.note("split the sum where the blocks meet")
            return _partial_sum(ctx, index, body, ZERO, before) + _partial_sum(ctx, index, body, before, after)
    return None


def _align_range(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum as sums that start at the first entry and end at a plain size, with the terms that this adds or drops."""
    size = index.arg
    if ctx.is_written_out(size):
        return _partial_sum(ctx, index, body, ZERO, size)
    if _runs_backwards(index, body):
        ctx.note("sum in the opposite order")
        return over(ctx, size, lambda k: ctx.substitute(body, {index: size + 1 - k}))
    shift = _shift(index, body)
    if not ctx.peel or not (shift or (size.constant and not size.is_number)):
        return None
    if not signs.holds(ctx, size, signs.NONNEGATIVE):
        return None
    try:
        upper, lower = (_prefix(ctx, index, body, shift, end) for end in (size + shift, shift))
    except GiveUp:
        ctx.spend()
        return None
    if upper is None or lower is None:
        return None
    ctx.note("set the end terms apart")
    return upper - lower


def _runs_backwards(index: Atom, body: Poly) -> bool:
    slots = [slot for own in body.atoms for atom in own.support if atom.kind == "entry" for slot in atom.args[1:]]
    return {slot.terms.get(((index, 1),)) for slot in slots if index in slot.indices} == {-1}


def _shift(index: Atom, body: Poly) -> Poly:
    """How far the position in the smallest matrix that the index reads is ahead of the index."""
    found = []
    for atom in {inner for own in body.atoms for inner in own.support if index in inner.indices}:
        if atom.kind == "entry":
            matrix = atom.matrix
            for place, (size, slot) in enumerate(zip(matrix.args, atom.args[1:])):
                offset = slot - index.poly
                if index in slot.indices and not offset.indices:
                    key = len(size.atoms), size.constant, matrix.outline, place, (offset - offset.constant).order
                    found.append(((*key, offset.constant), offset))
    return min(found, key=lambda pair: pair[0])[1] if found else ZERO


def _prefix(ctx: Context, index: Atom, body: Poly, shift: Poly, end: Poly) -> Poly | None:
    """The sum of body(k − shift) for k in 1..end, or None if one of its terms may have no value."""
    extra = end.constant if not end.is_number or end.constant <= MOST_END_TERMS else 0
    plain = end - extra
    if magnitude(extra) > MOST_END_TERMS or not signs.holds(ctx, plain, signs.NONNEGATIVE):
        return None
    offsets = range(1, int(extra) + 1) if extra > 0 else range(int(extra) + 1, 1)
    terms = [ctx.substitute(body, {index: plain + offset - shift}) for offset in offsets]
    inner = ctx.index(plain) if plain else None
    moved = ctx.substitute(body, {index: inner.poly - shift}) if inner else ZERO
    if (shift or extra < 0) and not all(signs.is_total(ctx, part) for part in [moved, *terms]):
        return None
    return (summed(ctx, [inner], moved) if inner else ZERO) + Poly.total(terms) * (1 if extra > 0 else -1)


def _of_powers(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    ((exponent, rest),) = body.by_powers(index).items()
    if index in rest.indices or exponent < 0 or exponent.denominator != 1:
        return None
    if not signs.holds(ctx, index.arg, signs.NONNEGATIVE):
        return None
    if exponent:
        ctx.note("the formulas for Σi, Σi², …")
    totals: list[Poly] = []
    for k in range(1, int(exponent) + 2):
        lower = Poly.total(total * comb(k, j) for j, total in enumerate(totals))
        totals.append(((index.arg + 1) ** k - 1 - lower) / k)
    return rest * totals[-1]


def _cancel_denominator(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum over this index alone, where it cancels against a denominator, as in a softmax."""
    (term,) = body.terms
    below = [atom for atom, k in term if atom.kind == "sum" and k < 1 and atom.indices and index not in atom.indices]
    if not any(len(atom.bound) == 1 for atom in below):
        return None
    inner = _canonical_sum(ctx, [index], [pair for pair in term if index in pair[0].indices])
    if inner.atom not in below:
        return None
    return inner * Poly({tuple(pair for pair in term if index not in pair[0].indices): 1})


def _canonical_sum(ctx: Context, indices: list[Atom], factors: index_graph.Factors) -> Poly:
    ctx.spend(len(indices) * len(factors) / 3)
    body = Poly({monomial(factors): 1})
    height = 1 + max([atom.height for atom, _ in factors], default=0)
    namings: dict[Poly, tuple[Atom, ...]] = {}
    for order in islice(index_graph.orders(indices, factors, {}), MOST_NAMINGS):
        labels = tuple(ctx.label(height, place, index.arg) for place, index in enumerate(order))
        renamed = ctx.substitute(body, {index: label.poly for index, label in zip(order, labels)})
        if namings.get(-renamed) == labels:
            return ZERO
        namings[renamed] = labels
    best = min(namings, key=lambda p: p.order)
    return Poly.total(ctx.atom("sum", Poly({term: 1}), bound=namings[best]).poly * c for term, c in best.terms.items())


def binder(ctx: Context, kind: str, indices: Sequence[Atom], args: Sequence[Poly], name: str = "") -> Atom:
    """An atom that binds the indices in the order given."""
    height = 1 + max([atom.height for arg in args for atom in arg.atoms], default=0)
    labels = tuple(ctx.label(height, place, index.arg) for place, index in enumerate(indices))
    values = {index: label.poly for index, label in zip(indices, labels)}
    return ctx.atom(kind, *[ctx.substitute(arg, values) for arg in args], name=name, bound=labels)


def multiplied(ctx: Context, index: Atom, p: Poly) -> Poly:
    """The product of p over the index."""
    size = index.arg
    if ctx.is_written_out(size):
        return multiply(ctx.substitute(p, {index: Poly.of(k + 1)}) for k in range(int(size.constant)))
    if not signs.holds(ctx, size, signs.NONNEGATIVE):
        return binder(ctx, "prod", [index], [p]).poly
    coefficient, factors = factoring.factor(ctx, p)
    parts = [scalars.raised(ctx, Poly.of(coefficient), size)]
    for part, exponent in factors.items():
        if index not in part.indices:
            whole = scalars.raised(ctx, part, size)
        elif part == index.poly:
            whole = named_functions.function(ctx, "factorial", size)
        elif signs.holds(ctx, part, signs.POSITIVE):
            whole = scalars.exp(ctx, summed(ctx, [index], scalars.log(ctx, part)))
        elif size.constant > 0 and not size.is_number and signs.holds(ctx, size - 1, signs.NONNEGATIVE):
            shorter = ctx.index(size - 1)
            whole = multiplied(ctx, shorter, ctx.substitute(part, {index: shorter.poly}))
            whole *= ctx.substitute(part, {index: size})
        else:
            whole = binder(ctx, "prod", [index], [part]).poly
        parts.append(scalars.power(ctx, whole, exponent))
    return multiply(parts)


def greatest(ctx: Context, indices: Sequence[Atom], p: Poly) -> Poly:
    """The maximum of p over ranges that are not empty."""
    p = ctx.settle(p)
    constant = p.select(lambda part: not set(part.indices) & set(indices))
    p -= constant
    if not p:
        return constant
    entry = (p / p.lead).atom
    if entry and entry.kind == "entry" and "descending" in entry.matrix.properties:
        index = entry.args[1].atom
        if index and index in indices and index.arg == entry.matrix.arg:
            return constant + ctx.substitute(p, {index: ONE if p.lead > 0 else index.arg})
    fixed = [pair for pair in factoring.split_common(p)[0] if not set(pair[0].indices) & set(indices)]
    outside = [
        (atom, k) for atom, k in fixed if signs.holds(ctx, atom.poly, signs.POSITIVE if k < 0 else signs.NONNEGATIVE)
    ]
    size = max(map(magnitude, p.terms.values()))
    rest = p * Poly({tuple((atom, -k) for atom, k in outside): 1}) / size
    used = [index for index in indices if index in p.indices]
    return constant + Poly.product(outside, size) * binder(ctx, "max", used, [rest]).poly
