"""The ranges of sums: cut where blocks meet, and shifted and completed so that partial sums can be compared."""

from __future__ import annotations

from derive.algebra.normal import rebuild, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ZERO, Atom, GiveUp, Poly, magnitude

# Terms that may be taken off or put on one end of a sum.
MOST_END_TERMS = 12


def _part(ctx: Context, index: Atom, body: Poly, start: Poly, size: Poly) -> Poly:
    return sums.over(ctx, size, lambda k: rebuild.substitute(ctx, body, {index: start + k}))


def split(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum in two parts, where its body changes form at a fixed place."""
    for atom in body.nested("above"):
        edge = sums.zero_of(atom.arg, index) if atom.indices == (index,) else None
        if edge is None:
            continue
        before = edge - 1 if atom.arg.terms[((index, 1),)] > 0 else edge
        after = index.arg - before
        if signs.holds(ctx, before, signs.NONNEGATIVE) and signs.holds(ctx, after, signs.NONNEGATIVE):
            ctx.note("split the sum where the blocks meet")
            return _part(ctx, index, body, ZERO, before) + _part(ctx, index, body, before, after)
    return None


def aligned(ctx: Context, index: Atom, body: Poly) -> Poly | None:
    """The sum as sums that start at the first entry and end at a plain size, with the terms that this adds or drops."""
    size = index.arg
    if ctx.is_written_out(size):
        return _part(ctx, index, body, ZERO, size)
    if _runs_backwards(index, body):
        ctx.note("sum in the opposite order")
        return sums.over(ctx, size, lambda k: rebuild.substitute(ctx, body, {index: size + 1 - k}))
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
            matrix = atom.arg.atoms[0]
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
    terms = [rebuild.substitute(ctx, body, {index: plain + offset - shift}) for offset in offsets]
    inner = ctx.index(plain) if plain else None
    moved = rebuild.substitute(ctx, body, {index: inner.poly - shift}) if inner else ZERO
    if (shift or extra < 0) and not all(signs.is_total(ctx, part) for part in [moved, *terms]):
        return None
    return (sums.summed(ctx, [inner], moved) if inner else ZERO) + Poly.total(terms) * (1 if extra > 0 else -1)
