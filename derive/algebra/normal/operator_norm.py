"""The spectral norm, as a number of which only its invariances are known here."""

from __future__ import annotations

from derive.algebra.normal import matrices, named_functions, signs, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.kronecker import Kronecker
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import ONE, ZERO, Poly


def spectral_norm(ctx: Context, m: Matrix) -> Poly:
    if ONE in (m.rows, m.cols):
        return m.norm()
    if isinstance(m, Kronecker):
        return spectral_norm(ctx, m.a) * spectral_norm(ctx, m.b)
    terms = words.read(m)
    if len(terms) != 1:
        return _as_number(m) if terms else ZERO
    ((word, coefficient),) = terms.items()
    while word and (word[0].has("orthogonal") or word[-1].has("orthogonal")):
        ctx.note("an orthogonal matrix keeps lengths")
        word = word[1:] if word[0].has("orthogonal") else word[:-1]
    scale, half = named_functions.applied(ctx, "abs", coefficient), len(word) // 2
    if not word:
        return scale if signs.holds(ctx, m.rows, signs.POSITIVE) else _as_number(m)
    cut = next((k + 1 for k, own in enumerate(word[:-1]) if own.cols == ONE), 0)
    if cut := half if word[:half] == words.transposed(word[half:]) else cut:
        ctx.note("‖AᵀA‖₂ = ‖A‖₂²" if word[cut].rows != ONE else "‖uvᵀ‖₂ = ‖u‖‖v‖")
        left, right = (spectral_norm(ctx, words.of_word(ctx, part, part[0].rows)) for part in (word[:cut], word[cut:]))
        return scale * left * right
    return scale * _as_number(words.of_word(ctx, word, word[0].rows))


def _as_number(m: Matrix) -> Poly:
    """The same for a matrix, its transpose and their negatives."""
    alike = [matrices.table(side * sign) for sign in (ONE, -ONE) for side in (m, m.transposed)]
    first = min(alike, key=lambda table: table.serial)
    atom = matrices.named(m.ctx, "derived", ONE, ONE, first, name="spectral_norm", has={"nonnegative"})
    return matrices.entry(m.ctx, atom, ONE, ONE)
