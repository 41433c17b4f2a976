"""Inverses, pseudo-inverses and powers: in closed form if there is one, else as a letter with rules."""

from __future__ import annotations

from functools import reduce

from derive.algebra.normal import matrices, named_functions, scalars, signs, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import HALF, ONE, ZERO, Atom, GiveUp, Poly, magnitude

LARGEST_POWER = 12


def is_diagonal(terms: words.Words) -> bool:
    return all(own.is_diagonal for word in terms for own in word)


def inverse(ctx: Context, m: matrices.Matrix) -> matrices.Matrix:
    """The inverse of a matrix that has one."""
    if m.rows != m.cols:
        raise GiveUp
    if ctx.is_written_out(m.rows):
        return matrices.adjugate(m) * scalars.power(ctx, ctx.determinant(m), -1)
    if m.rows in ctx.cuts and is_invertible(matrices.quarters(m)[0]):
        return _by_blocks(ctx, *matrices.quarters(m))
    terms = words.read(m)
    if is_diagonal(terms):
        return matrices.diagonal(ctx, m.rows, lambda i: scalars.power(ctx, m.at(i, i), -1))
    if len(terms) == 1:
        ((word, coefficient),) = terms.items()
        parts = [_of_square(ctx, square) for square in reversed(words.squares(word))]
        if len(parts) > 1:
            ctx.note("the inverse of a product")
        return reduce(matrices.Matrix.__matmul__, parts) * scalars.power(ctx, coefficient, -1)
    if basis := diagonalising(terms):
        return basis @ inverse(ctx, basis.transposed @ m @ basis) @ basis.transposed
    if update := rank_one_update(ctx, terms, m.rows):
        ctx.note("the Sherman–Morrison formula")
        old = inverse(ctx, update[0])
        change = old @ update[1]
        return old - change @ old * scalars.power(ctx, 1 + change.trace(), -1)
    return _as_letter(ctx, "inv", terms, m)


def _by_blocks(ctx: Context, *blocks: matrices.Matrix) -> matrices.Matrix:
    """The inverse of [A B; C D]. As A has an inverse too, so has its Schur complement."""
    a, b, c, d = blocks
    ctx.note("the inverse of a partitioned matrix")
    first = inverse(ctx, a)
    last = inverse(ctx, (d - c @ first @ b).map(ctx.settle))
    right, below = first @ b @ last * -ONE, last @ c @ first * -ONE
    rows = [[first - right @ c @ first, right], [below, last]]
    return matrices.stacked(ctx, [matrices.side_by_side(ctx, row[:: ctx.pivot]) for row in rows[:: ctx.pivot]])


def _of_square(ctx: Context, word: words.Word) -> matrices.Matrix:
    m = words.of_word(ctx, word, word[0].rows)
    if len(word) == 1:
        (own,) = word
        if own.is_diagonal:
            return inverse(ctx, m)
        if own.has("orthogonal"):
            ctx.note("orthogonality")
            return m.transposed
        if own.atom and own.atom.kind == "inv":
            return operand(own)
    return _as_letter(ctx, "inv", {word: ONE}, m)


def diagonalising(terms: words.Words) -> matrices.Matrix | None:
    """An orthogonal V, if each word is the identity or V D Vᵀ with D diagonal."""
    ends = {(word[0], word[-1]) for word in terms if word}
    if len(ends) != 1 or any(len(word) == 1 or not is_diagonal({word[1:-1]: ONE}) for word in terms):
        return None
    ((first, last),) = ends
    return first.matrix if first.has("orthogonal") and last is first.transposed else None


def root(ctx: Context, m: matrices.Matrix) -> matrices.Matrix:
    """The semidefinite root of a matrix that is diagonal, or is written in its eigenvectors."""
    terms = words.read(m)
    if is_diagonal(terms):
        return matrices.diagonal(ctx, m.rows, lambda i: scalars.power(ctx, ctx.settle(m.at(i, i)), HALF))
    if not (basis := diagonalising(terms)):
        raise GiveUp
    return basis @ root(ctx, basis.transposed @ m @ basis) @ basis.transposed


def operand(own: words.Letter) -> matrices.Matrix:
    """The matrix of which the letter is the inverse or pseudo-inverse."""
    assert own.atom
    m = matrices.view(own.ctx, own.atom.args[2].atoms[0])
    return m.transposed if own.is_flipped else m


def rank_one_update(ctx: Context, terms: words.Words, size: Poly) -> tuple[matrices.Matrix, matrices.Matrix] | None:
    """The matrix as an invertible one plus one of rank at most 1."""
    thin = {word: c for word, c in terms.items() if words.is_broken(word)}
    if not thin or len(thin) == len(terms):
        return None
    for chosen in [thin, *[{word: thin[word]} for word in thin if 1 < len(thin) < 4]]:
        change = words.as_matrix(ctx, chosen, size, size)
        rest = words.as_matrix(ctx, {word: c for word, c in terms.items() if word not in chosen}, size, size)
        i, j, k, l = (ctx.position(size) for _ in range(4))
        if change.at(i, j) * change.at(k, l) == change.at(i, l) * change.at(k, j) and is_invertible(rest):
            return rest, change
    return None


def is_invertible(m: matrices.Matrix) -> bool:
    ctx, start = m.ctx, len(m.ctx.rules)
    holds = m.rows == m.cols and signs.holds(ctx, ctx.determinant(m), signs.NONZERO)
    # The rules for determinants were not steps of the proof.
    del ctx.rules[start:]
    return holds


def _as_letter(ctx: Context, kind: str, terms: words.Words, m: matrices.Matrix) -> matrices.Matrix:
    """The inverse or pseudo-inverse as a letter. A multiple or transpose of an earlier operand reuses its letter."""
    earlier: list[tuple[Atom, words.Words]] = ctx.scope.letters
    for atom, known in earlier:
        if atom.kind != kind:
            continue
        for flipped in (False, True):
            own = words.transposed_terms(terms) if flipped else terms
            scale = _proportion(ctx, own, known)
            fits = atom.args[:2] == ((m.rows, m.cols) if flipped else (m.cols, m.rows))
            if fits and scale is not None and (kind == "inv" or signs.holds(ctx, scale, signs.NONZERO)):
                found = matrices.view(ctx, atom) * scalars.power(ctx, scale, -1)
                return found.transposed if flipped else found
        old = matrices.view(ctx, atom.args[2].atoms[0])
        if (old.rows, old.cols) == (m.rows, m.cols) and _has_fractions(known) and (old - m).is_zero():
            return matrices.view(ctx, atom)
    has = {"invertible"} if kind == "inv" else set()
    if m.is_symmetric():
        has |= {"symmetric", "positive semidefinite"} if is_semidefinite(m) else {"symmetric"}
    if len(terms) == 1 and signs.holds(ctx, Poly.total(terms.values()), signs.NONZERO):
        (word,) = terms
        ranks = {"full row rank": "full column rank", "full column rank": "full row rank"}
        has |= {ranks[rank] for rank in ranks if all(own.has(rank) for own in word)}
    atom = matrices.named(ctx, kind, m.cols, m.rows, matrices.table(m), has=has)
    earlier.append((atom, terms))
    return matrices.view(ctx, atom)


def take_as_definite(m: matrices.Matrix) -> None:
    """Takes it as a fact that a sum of words, such as a Schur complement, is positive definite."""
    ctx, m = m.ctx, m.map(m.ctx.settle)
    signs.learn(ctx, ctx.determinant(m), signs.POSITIVE, (), "a Schur complement of a definite matrix is definite")
    if not ctx.is_written_out(m.rows):
        atom = matrices.named(ctx, "inv", m.rows, m.rows, matrices.table(m), has={"positive definite"})
        ctx.scope.letters.append((atom, words.read(m)))


def _has_fractions(terms: words.Words) -> bool:
    return any(own.atom is None and own.body.atoms for word in terms for own in word)


def _proportion(ctx: Context, a: words.Words, b: words.Words) -> Poly | None:
    """The scalar c with a = c·b."""
    if a.keys() != b.keys():
        return None
    if a == b:
        return ONE
    first = next((word for word in b if signs.holds(ctx, b[word], signs.NONZERO)), None)
    if first is None or any(scalars.lowest_terms(ctx, a[w] * b[first] - b[w] * a[first]) for w in b):
        return None
    return scalars.lowest_terms(ctx, scalars.divide(ctx, a[first], b[first]))


def is_semidefinite(m: matrices.Matrix) -> bool:
    """Whether hᵀMh is plainly never negative."""
    h = matrices.view(m.ctx, matrices.arbitrary(m.ctx, m.rows))
    return signs.holds(m.ctx, (h.transposed @ m @ h).at(), signs.NONNEGATIVE)


def is_definite(m: matrices.Matrix) -> bool:
    """Whether the matrix is a sum of semidefinite words, one of which is definite."""
    ctx, terms = m.ctx, words.read(m)
    for word, coefficient in terms.items():
        if signs.holds(ctx, coefficient, signs.POSITIVE) and _is_definite_word(ctx, word):
            rest = {other: c for other, c in terms.items() if other != word}
            return m.is_symmetric() and is_semidefinite(words.as_matrix(ctx, rest, m.rows, m.cols))
    return False


def _is_definite_word(ctx: Context, word: words.Word) -> bool:
    if len(word) > 1:
        outer = word[-1]
        injective = outer.has("full column rank") or (outer.atom is not None and is_invertible_letter(outer))
        return word[0] is outer.transposed and injective and _is_definite_word(ctx, word[1:-1])
    return all(
        signs.holds(ctx, own.sample(), signs.POSITIVE) if own.is_diagonal else own.has("positive definite")
        for own in word
    )


def is_invertible_letter(own: words.Letter) -> bool:
    if own.is_diagonal:
        return signs.holds(own.ctx, own.sample(), signs.NONZERO)
    return own.has("invertible") or is_invertible(own.matrix)


def pseudoinverse(ctx: Context, m: matrices.Matrix) -> matrices.Matrix:
    if ONE in (m.rows, m.cols):
        return m.transposed * named_functions.function(ctx, "pinv", m.squared_norm())
    if is_invertible(m):
        ctx.note("the pseudo-inverse of an invertible matrix is its inverse")
        return inverse(ctx, m)
    terms = words.read(m)
    if not terms:
        return matrices.Matrix(ctx, m.cols, m.rows, lambda i, j: ZERO)
    if is_diagonal(terms):
        return matrices.diagonal(ctx, m.rows, lambda i: named_functions.function(ctx, "pinv", m.at(i, i)))
    # Blocks and weights hide from the rules for words that a Gram matrix of these columns or rows is invertible.
    if any(own.atom is None for word in terms for own in word):
        for side in (m, m.transposed):
            if is_invertible(gram := side.transposed @ side):
                ctx.note("the full-rank formula")
                found = inverse(ctx, gram) @ side.transposed
                return found if side is m else found.transposed
    if len(terms) > 1:
        if m.is_symmetric() and (m @ m - m).is_zero():
            ctx.note("a projection is its own pseudo-inverse")
            return m
        return _as_letter(ctx, "pinv", terms, m)
    ((word, coefficient),) = terms.items()
    return _of_word(ctx, word) * named_functions.function(ctx, "pinv", coefficient)


def _of_word(ctx: Context, word: words.Word) -> matrices.Matrix:
    m, half = words.of_word(ctx, word, word[0].rows), len(word) // 2
    if len(word) == 1 and word[0].atom and word[0].atom.kind == "pinv":
        return operand(word[0])
    if len(word) > 1:
        cut = 1 if word[0].has("orthogonal") else len(word) - 1 if word[-1].has("orthogonal") else 0
        cut = cut or next((k + 1 for k, own in enumerate(word[:-1]) if own.cols == ONE), 0)
        if word[:half] == words.transposed(word[half:]):
            ctx.note("(BᵀB)† = B†(B†)ᵀ")
            cut = half
        if cut:
            left, right = (words.of_word(ctx, part, part[0].rows) for part in (word[:cut], word[cut:]))
            return pseudoinverse(ctx, right) @ pseudoinverse(ctx, left)
    return _as_letter(ctx, "pinv", {word: ONE}, m)


def rank(ctx: Context, m: matrices.Matrix) -> Poly:
    """The trace of the projection on the columns, once the factors that keep the rank are taken off."""
    terms = words.read(m)
    if len(terms) == 1 and signs.holds(ctx, Poly.total(terms.values()), signs.NONZERO):
        (word,) = terms
        while len(word) > 1 and (word[0].has("full column rank") or is_invertible_letter(word[0])):
            word = word[1:]
        while len(word) > 1 and (word[-1].has("full row rank") or is_invertible_letter(word[-1])):
            word = word[:-1]
        m = words.of_word(ctx, word, m.rows)
    ctx.note("the rank of A is the trace of AA†")
    if m.rows == m.cols and (m @ m - m).is_zero():
        return m.trace()
    return (m @ pseudoinverse(ctx, m)).trace()


def power(ctx: Context, m: matrices.Matrix, exponent: Poly) -> matrices.Matrix:
    count, rest = exponent.constant, exponent - exponent.constant
    if magnitude(count) > LARGEST_POWER or count.denominator != 1:
        raise GiveUp
    start = matrices.identity(ctx, m.rows)
    if rest:
        # The power one below is the letter, as it is the lowest that a count from 1 can ask for.
        if signs.holds(ctx, rest, signs.POSITIVE):
            rest, count = rest - 1, count + 1
        if count < 0 or not signs.is_integer(rest) or not signs.holds(ctx, rest, signs.NONNEGATIVE):
            raise GiveUp
        operands = matrices.table(m), matrices.table(matrices.scalar(ctx, rest))
        has = {"symmetric"} if m.is_symmetric() else set()
        start = matrices.view(ctx, matrices.named(ctx, "derived", m.rows, m.cols, *operands, name="matpow", has=has))
    factors = [m if count > 0 else inverse(ctx, m) for _ in range(abs(int(count)))]
    return reduce(matrices.Matrix.__matmul__, factors, start)
