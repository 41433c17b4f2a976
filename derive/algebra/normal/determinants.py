"""Determinants, as products of determinants that no rule splits further."""

from __future__ import annotations

from derive.algebra.normal import factoring, inverses, matrices, scalars, signs, sums, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, ZERO, Atom, GiveUp, Poly, multiply


def of_blocks(a: matrices.Matrix, b: matrices.Matrix, c: matrices.Matrix, d: matrices.Matrix) -> Poly | None:
    """The determinant of [A B; C D], by a Schur complement."""
    ctx = a.ctx
    if not (a.rows == a.cols == b.rows == c.cols and d.rows == d.cols == c.rows == b.cols):
        return None
    if b.is_zero() or c.is_zero():
        ctx.note("the determinant of a block triangular matrix")
        return determinant(ctx, a) * determinant(ctx, d)
    for pivot, right, below, rest in ((a, b, c, d), (d, c, b, a)):
        if inverses.is_invertible(pivot):
            ctx.note("the Schur complement")
            return determinant(ctx, pivot) * determinant(ctx, rest - below @ inverses.inverse(ctx, pivot) @ right)
    return None


def determinant(ctx: Context, m: matrices.Matrix) -> Poly:
    if m.rows != m.cols:
        raise GiveUp
    if ctx.is_written_out(m.rows):
        places = tuple(range(1, int(m.rows.constant) + 1))
        return matrices.minor(m, places, places)
    if not signs.holds(ctx, m.rows, signs.POSITIVE):
        raise GiveUp
    if m.rows in ctx.cuts and (by_blocks := of_blocks(*matrices.quarters(m))) is not None:
        return by_blocks
    terms = words.read(m)
    key = ("det", m.rows, tuple(terms.items()), len(ctx.scope.known))
    if key not in ctx.scope.memory:
        start = len(ctx.rules)
        value = _of_terms(ctx, terms, m.rows)
        if len(terms) > 1 and not signs.holds(ctx, value, signs.POSITIVE) and inverses.is_definite(m):
            signs.learn_everywhere(ctx, value, signs.POSITIVE)
        ctx.scope.memory[key] = value, ctx.rules[start:]
    value, rules = ctx.scope.memory[key]
    ctx.rules += rules
    return value


def _of_terms(ctx: Context, terms: words.Words, size: Poly) -> Poly:
    m = words.as_matrix(ctx, terms, size, size)
    if not terms:
        return ZERO
    if inverses.is_diagonal(terms):
        index = ctx.index(size)
        return sums.multiplied(ctx, index, m.at(index.poly, index.poly))
    if len(terms) == 1:
        ((word, coefficient),) = terms.items()
        squares = words.squares(word)
        if coefficient != ONE:
            ctx.note("det(cA) = cⁿ det(A)")
        if len(squares) > 1:
            ctx.note("det(AB) = det(A) det(B)")
        return scalars.raised(ctx, coefficient, size) * multiply(_of_square(ctx, square) for square in squares)
    if basis := inverses.diagonalising(terms):
        return determinant(ctx, basis.transposed @ m @ basis)
    if update := inverses.rank_one_update(ctx, terms, size):
        ctx.note("the matrix determinant lemma")
        return determinant(ctx, update[0]) * (1 + (inverses.inverse(ctx, update[0]) @ update[1]).trace())
    for rule in (_without_common_letter, _without_scale, _without_invertible_term, _by_sylvester):
        value = rule(ctx, terms, size)
        if value is not None:
            return value
    return _as_atom(m)


def _of_square(ctx: Context, word: words.Word) -> Poly:
    m, own = words.of_word(ctx, word, word[0].rows), word[0]
    if len(word) == 1 and own.is_diagonal:
        return determinant(ctx, m)
    if len(word) == 1 and own.atom and own.atom.kind == "inv":
        ctx.note("det(A⁻¹) = 1/det(A)")
        return scalars.power(ctx, determinant(ctx, inverses.operand(own)), -1)
    value = _as_atom(m)
    if len(word) == 1 and own.has("orthogonal"):
        value.atoms[0].overflow = 2, ONE
    return value


def _as_atom(m: matrices.Matrix) -> Poly:
    table = min(matrices.table(m), matrices.table(m.transposed), key=lambda atom: atom.serial)
    return m.ctx.atom("det", table.poly).poly


def _without_common_letter(ctx: Context, terms: words.Words, size: Poly) -> Poly | None:
    for side in (terms, words.transposed_terms(terms)):
        first = {word[:1] for word in side}
        if len(first) == 1 and (common := first.pop())[0].cols == size:
            ctx.note("det(AB) = det(A) det(B)")
            rest = words.as_matrix(ctx, {word[1:]: c for word, c in side.items()}, size, size)
            return _of_square(ctx, common) * determinant(ctx, rest)
    return None


def _without_scale(ctx: Context, terms: words.Words, size: Poly) -> Poly | None:
    """Factors out the coefficient of the simplest word, or as much of it as can be done without dividing by zero."""
    scale = terms[min(terms, key=words.order)]
    if not signs.holds(ctx, scale, signs.NONZERO):
        marked = Poly.total(c * ctx.index(size).poly for c in terms.values())
        common = [pair for pair in factoring.split_common(marked)[0] if pair[1] > 0]
        scale = Poly.product(common, scale.lead)
        inverse = Poly({tuple((atom, -exponent) for atom, exponent in common): 1}) / scale.lead
    else:
        inverse = scalars.power(ctx, scale, -1)
    if scale == ONE:
        return None
    ctx.note("det(cA) = cⁿ det(A)")
    scaled = {word: scalars.lowest_terms(ctx, c * inverse) for word, c in terms.items()}
    if not all(signs.is_total(ctx, c) for c in scaled.values()):
        return None
    return scalars.raised(ctx, scale, size) * _of_terms(ctx, scaled, size)


def _without_invertible_term(ctx: Context, terms: words.Words, size: Poly) -> Poly | None:
    if () in terms:
        return None
    for word in sorted(terms, key=words.order):
        if signs.holds(ctx, terms[word], signs.NONZERO) and all(map(inverses.is_invertible_letter, word)):
            ctx.note("det(AB) = det(A) det(B)")
            part = words.as_matrix(ctx, {word: terms[word]}, size, size)
            rest = words.as_matrix(ctx, {other: c for other, c in terms.items() if other != word}, size, size)
            quotient = matrices.identity(ctx, size) + inverses.inverse(ctx, part) @ rest
            return determinant(ctx, part) * determinant(ctx, quotient)
    return None


def _rotations(word: words.Word) -> list[words.Word]:
    return [own[k:] + own[:k] for own in (word, words.transposed(word)) for k in range(len(word))] or [word]


def _by_sylvester(ctx: Context, terms: words.Words, size: Poly) -> Poly | None:
    """det(cI + UV) = det(cI + VU), if c is 1 or the factors are square."""
    if len(terms) != 2 or () not in terms:
        return None
    word = max(terms, key=len)
    if terms[()] == ONE and signs.holds(ctx, terms[word], signs.NONZERO) and all(own.has("invertible") for own in word):
        part = words.as_matrix(ctx, {word: terms[word]}, size, size)
        inverted = inverses.inverse(ctx, part)
        longest = max(words.read(inverted), key=len)
        if min(map(words.order, _rotations(longest))) < min(map(words.order, _rotations(word))):
            ctx.note("det(AB) = det(A) det(B)")
            return determinant(ctx, part) * determinant(ctx, matrices.identity(ctx, size) + inverted)
    options = []
    for rotation in _rotations(word):
        side = rotation[0].rows
        if side == size or (terms[()] == ONE and signs.holds(ctx, side, signs.POSITIVE)):
            shortened = words.read(words.of_word(ctx, rotation, side))
            if len(shortened) == 1:
                options.append((words.order(*shortened), side, rotation))
    order, side, rotation = min(options, key=lambda option: option[0], default=(words.order(word), size, word))
    if order >= words.order(word):
        return None
    if rotation != words.transposed(word):
        ctx.note("Sylvester's identity det(I + UV) = det(I + VU)")
    return determinant(ctx, words.as_matrix(ctx, {(): terms[()], rotation: terms[word]}, side, side))


def sign(ctx: Context, table: Atom) -> int:
    m = matrices.view(ctx, table)
    terms = words.read(m)
    is_compound = len(terms) > 1 or len(next(iter(terms), ())) > 1
    if inverses.is_definite(m) if is_compound else _is_letter_with(terms, "positive definite"):
        return signs.POSITIVE
    allowed = signs.NONZERO if _is_letter_with(terms, "invertible") else signs.ANY
    return allowed & signs.NONNEGATIVE if m.is_symmetric() and inverses.is_semidefinite(m) else allowed


def _is_letter_with(terms: words.Words, wanted: str) -> bool:
    return list(terms.values()) == [ONE] and all(len(word) == 1 and word[0].has(wanted) for word in terms)
