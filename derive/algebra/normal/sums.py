"""Sums, products and maxima over indices. A sum of one term splits into connected parts, each canonically named."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from math import comb

from derive.algebra.normal import factoring, ranges, rebuild, scalars, signs
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ZERO, Atom, GiveUp, Monomial, Number, Poly, magnitude, monomial, multiply

Factors = list[tuple[Atom, Number]]
MOST_NAMINGS = 24
MOST_INDICES = 24


def over(ctx: Context, size: Poly, body: Callable[[Poly], Poly]) -> Poly:
    """The sum of body(k) for k in 1..size."""
    if ctx.is_written_out(size):
        return Poly.total(body(Poly.of(k + 1)) for k in range(int(size.constant)))
    index = ctx.index(size)
    return summed(ctx, [index], body(index.poly))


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
                inner, body = rebuild.opened(ctx, atom)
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
    for rule in (_contracted, ranges.split, ranges.aligned, _of_powers, _cancelled):
        for index in indices:
            result = rule(ctx, index, body)
            if result is not None:
                return summed(ctx, [other for other in indices if other is not index], result)
    outside, parts = connected(indices, term)
    return multiply([Poly({tuple(outside): 1}), *[_named(ctx, *part) for part in parts]])


def _contracted(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    for atom in body.atoms:
        value = zero_of(atom.arg, index) if atom.kind == "delta" and index in atom.indices else None
        if value is not None:
            inside = scalars.at_least(ctx, value - 1) * scalars.at_least(ctx, index.arg - value)
            result = rebuild.substitute(ctx, body, {index: value}) * inside if inside else ZERO
            if inside.is_number or signs.is_total(ctx, result):
                return result
    return None


def zero_of(p: Poly, index: Atom) -> Poly | None:
    """The value of the index at which p is zero, where p is ± the index plus something else."""
    line = p.linear_in(index)
    return line[1] * -line[0].constant if line and line[0].is_number and magnitude(line[0].constant) == 1 else None


def _of_powers(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    ((exponent, rest),) = body.by_powers(index).items()
    if index in rest.indices or exponent < 0 or exponent.denominator != 1:
        return None
    if not signs.holds(ctx, index.arg, signs.NONNEGATIVE):
        return None
    if exponent:
        ctx.note("the sums of powers of 1, …, n")
    totals: list[Poly] = []
    for k in range(1, int(exponent) + 2):
        lower = Poly.total(total * comb(k, j) for j, total in enumerate(totals))
        totals.append(((index.arg + 1) ** k - 1 - lower) / k)
    return rest * totals[-1]


def _cancelled(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum over this index alone, where it cancels against a denominator, as in a softmax."""
    (term,) = body.terms
    below = [atom for atom, k in term if atom.kind == "sum" and k < 1 and atom.indices and index not in atom.indices]
    if not any(len(atom.bound) == 1 for atom in below):
        return None
    inner = _named(ctx, [index], [pair for pair in term if index in pair[0].indices])
    if inner.atom not in below:
        return None
    return inner * Poly({tuple(pair for pair in term if index not in pair[0].indices): 1})


def connected(indices: Sequence[Atom], factors: Iterable[tuple[Atom, Number]]) -> tuple[Factors, list]:
    """The factors that mention none of the indices, and the (indices, factors) of each part that they tie together."""
    parts: list[tuple[list[Atom], Factors]] = [([index], []) for index in indices]
    outside = []
    for pair in factors:
        touched = [part for part in parts if any(index in part[0] for index in pair[0].indices)]
        if not touched:
            outside.append(pair)
            continue
        for other in touched[1:]:
            touched[0][0].extend(other[0])
            touched[0][1].extend(other[1])
            parts.remove(other)
        touched[0][1].append(pair)
    return outside, parts


def _named(ctx: Context, indices: list[Atom], factors: Factors) -> Poly:
    ctx.spend(len(indices) * len(factors) / 3)
    body = Poly({monomial(factors): 1})
    height = 1 + max([atom.height for atom, _ in factors], default=0)
    namings: dict[Poly, tuple[Atom, ...]] = {}
    for order in islice(_orders(indices, factors, {}), MOST_NAMINGS):
        labels = tuple(ctx.label(height, place, index.arg) for place, index in enumerate(order))
        renamed = rebuild.substitute(ctx, body, {index: label.poly for index, label in zip(order, labels)})
        if namings.get(-renamed) == labels:
            return ZERO
        namings[renamed] = labels
    best = min(namings, key=lambda p: p.order)
    return Poly.total(ctx.atom("sum", Poly({term: 1}), bound=namings[best]).poly * c for term, c in best.terms.items())


def alike(indices: Sequence[Atom], factors: Factors, marks: dict[Atom, int] | None = None) -> list[list[Atom]]:
    """The indices in groups that the shape of the sum does not tell apart, in an order that ignores their names."""
    colours: dict[Atom, tuple] = {index: ((marks or {}).get(index, 0), index.arg.order) for index in indices}
    count = 0
    while len(set(colours.values())) > count:
        palette = sorted(set(colours.values()))
        count = len(palette)
        if count == len(indices):
            break
        numbers = {index: palette.index(colour) for index, colour in colours.items()}
        seen: dict[Atom, list[tuple]] = {index: [] for index in indices}
        for atom, exponent in factors:
            roles = _roles(atom)
            others = tuple(sorted((role, numbers.get(index, -index.serial)) for role, index in roles))
            for role, index in roles:
                if index in seen:
                    seen[index].append((atom.outline, exponent, role, others))
        colours = {index: (numbers[index], tuple(sorted(seen[index]))) for index in indices}
    return [[index for index in indices if colours[index] == colour] for colour in sorted(set(colours.values()))]


def _roles(atom: Atom) -> list[tuple[int, Atom]]:
    if atom.kind != "entry":
        return [(0, index) for index in atom.indices]
    symmetric = "symmetric" in atom.arg.atoms[0].properties
    return [(min(k, 1) if symmetric else k, index) for k, slot in enumerate(atom.args) for index in slot.indices]


def _orders(indices: list[Atom], factors: Factors, marks: dict[Atom, int]) -> Iterator[list[Atom]]:
    groups = alike(indices, factors, marks) if len(indices) > 1 else [indices]
    tied = next((group for group in groups if len(group) > 1), None)
    if tied is None:
        yield [group[0] for group in groups]
        return
    for index in tied:
        yield from _orders(indices, factors, {**marks, index: len(marks) + 1})


def binder(ctx: Context, kind: str, indices: Sequence[Atom], args: Sequence[Poly], name: str = "") -> Atom:
    """An atom that binds the indices in the order given."""
    height = 1 + max([atom.height for arg in args for atom in arg.atoms], default=0)
    labels = tuple(ctx.label(height, place, index.arg) for place, index in enumerate(indices))
    values = {index: label.poly for index, label in zip(indices, labels)}
    return ctx.atom(kind, *[rebuild.substitute(ctx, arg, values) for arg in args], name=name, bound=labels)


def multiplied(ctx: Context, index: Atom, p: Poly) -> Poly:
    """The product of p over the index."""
    size = index.arg
    if ctx.is_written_out(size):
        return multiply(rebuild.substitute(ctx, p, {index: Poly.of(k + 1)}) for k in range(int(size.constant)))
    if not signs.holds(ctx, size, signs.NONNEGATIVE):
        return binder(ctx, "prod", [index], [p]).poly
    coefficient, factors = factoring.factor(ctx, p)
    parts = [scalars.raised(ctx, Poly.of(coefficient), size)]
    for part, exponent in factors.items():
        if index not in part.indices:
            whole = scalars.raised(ctx, part, size)
        elif part == index.poly:
            whole = scalars.function(ctx, "factorial", size)
        elif signs.holds(ctx, part, signs.POSITIVE):
            whole = scalars.exp(ctx, summed(ctx, [index], scalars.log(ctx, part)))
        elif size.constant > 0 and not size.is_number and signs.holds(ctx, size - 1, signs.NONNEGATIVE):
            shorter = ctx.index(size - 1)
            whole = multiplied(ctx, shorter, rebuild.substitute(ctx, part, {index: shorter.poly}))
            whole *= rebuild.substitute(ctx, part, {index: size})
        else:
            whole = binder(ctx, "prod", [index], [part]).poly
        parts.append(scalars.power(ctx, whole, exponent))
    return multiply(parts)


def greatest(ctx: Context, indices: Sequence[Atom], p: Poly) -> Poly:
    """The maximum of p over ranges that are not empty."""
    steady = Poly.total(part for part in p.parts() if not set(part.indices) & set(indices))
    p -= steady
    if not p:
        return steady
    common, _ = factoring.split_common(p)
    scale = Poly.product(
        [
            (atom, exponent)
            for atom, exponent in common
            if not set(atom.indices) & set(indices) and signs.holds(ctx, atom.poly, signs.POSITIVE)
        ],
        max(map(magnitude, p.terms.values())),
    )
    used = [index for index in indices if index in p.indices]
    return steady + scale * binder(ctx, "max", used, [scalars.divide(ctx, p, scale)]).poly
