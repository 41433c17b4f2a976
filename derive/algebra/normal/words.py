"""Matrices as sums of words in letters that do not commute, read off from their indexed form."""

from __future__ import annotations

from functools import cached_property, reduce

from derive.algebra.normal import index_graph, matrices, scalars, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Monomial, Poly, add_term, magnitude, monomial


class Letter:
    """A matrix whose entry is one term. A diagonal letter holds only its diagonal."""

    def __init__(self, ctx: Context, rows: Poly, cols: Poly, body: Poly, is_diagonal: bool) -> None:
        self.ctx, self.rows, self.cols, self.body, self.is_diagonal = ctx, rows, cols, body, is_diagonal
        self.serial = len(ctx.memory)
        self.weight = 1 + int(sum(2 * magnitude(k) * (1 + atom.height) for term in body.terms for atom, k in term))
        # The matrix atom, where the letter is just that or its transpose.
        self.atom: Atom | None = None
        self.is_flipped = False
        own, axes = body.atom, (_axis(ctx, "row", rows), _axis(ctx, "col", cols))
        if own and own.kind == "entry" and not is_diagonal and own.args[1:] in (axes, axes[::-1]):
            matrix = own.arg.atoms[0]
            self.is_flipped = own.args[1:] != axes and "symmetric" not in matrix.properties
            sizes = (cols, rows) if self.is_flipped else (rows, cols)
            if matrix.args[:2] == sizes and not any(axis.atom in matrix.indices for axis in axes):
                self.atom = matrix

    def at(self, row: Poly, col: Poly) -> Poly:
        axes = _axis(self.ctx, "row", self.rows), _axis(self.ctx, "col", self.cols)
        values = {axis.atom: place for axis, place in zip(axes, (row, col)) if axis.atom}
        return self.ctx.cached((self, row, col), lambda: self.ctx.substitute(self.body, values))

    def sample(self) -> Poly:
        """Any one entry of a diagonal."""
        place = self.ctx.position(self.rows)
        return self.at(place, place)

    @property
    def matrix(self) -> matrices.Matrix:
        if self.is_diagonal:
            return matrices.diagonal(self.ctx, self.rows, lambda i: self.at(i, i))
        return matrices.Matrix(self.ctx, self.rows, self.cols, self.at)

    @cached_property
    def transposed(self) -> Letter:
        if self.is_diagonal:
            return self
        row, col = self.ctx.position(self.cols), self.ctx.position(self.rows)
        return letter(self.ctx, self.at(col, row), row.atom, col.atom)

    @cached_property
    def family(self) -> int:
        """The same number for a letter and its transpose."""
        return min(self.serial, self.transposed.serial)

    def has(self, wanted: str) -> bool:
        if self.is_flipped:
            wanted = {"full row rank": "full column rank", "full column rank": "full row rank"}.get(wanted, wanted)
        return self.atom is not None and wanted in self.atom.properties

    def __repr__(self) -> str:
        return f"{self.atom}{chr(39) * self.is_flipped}" if self.atom else f"[{self.body}]"


Word = tuple[Letter, ...]
Words = dict[Word, Poly]


def _axis(ctx: Context, name: str, size: Poly) -> Poly:
    return ONE if size == ONE else ctx.atom("index", size, name=name).poly


def letter(ctx: Context, body: Poly, row: Atom | None, col: Atom | None) -> Letter:
    """The letter with this entry at (row, col). None is a side of size 1; one index twice makes it diagonal."""
    rows, cols = (index.arg if index else ONE for index in (row, col))
    values = {index: _axis(ctx, name, index.arg) for index, name in ((col, "col"), (row, "row")) if index}
    key = (rows, cols, ctx.substitute(body, values), row is col and row is not None)
    if key not in ctx.memory:
        ctx.memory[key] = Letter(ctx, *key)
    return ctx.memory[key]


def transposed(word: Word) -> Word:
    return tuple(own.transposed for own in reversed(word))


def transposed_terms(terms: Words) -> Words:
    return {transposed(word): coefficient for word, coefficient in terms.items()}


def level(word: Word) -> tuple:
    """The part of a word's sort key that its transpose shares."""
    return sum(own.weight for own in word), len(word), tuple(sorted((own.family for own in word), reverse=True))


def order(word: Word) -> tuple:
    return level(word), tuple(own.serial for own in word)


def is_broken(word: Word) -> bool:
    """Whether the word passes through size 1, as u vᵀ does."""
    return any(own.cols == ONE for own in word[:-1])


def product(a: Words, b: Words) -> Words:
    terms: Words = {}
    for left, c in a.items():
        for right, d in b.items():
            add_term(terms, left + right, c * d)
    return terms


def as_matrix(ctx: Context, terms: Words, rows: Poly, cols: Poly) -> matrices.Matrix:
    parts = [(of_word(ctx, word, rows), coefficient) for word, coefficient in terms.items()]
    return matrices.Matrix(ctx, rows, cols, lambda i, j: Poly.total(part.at(i, j) * c for part, c in parts))


def of_word(ctx: Context, word: Word, rows: Poly) -> matrices.Matrix:
    if not word:
        return matrices.identity(ctx, rows)
    return reduce(matrices.Matrix.__matmul__, [own.matrix for own in word])


def squares(word: Word) -> list[Word]:
    """A square word cut into the shortest square words."""
    ends = [k + 1 for k, own in enumerate(word) if own.cols == word[0].rows]
    return [word[start:end] for start, end in zip([0, *ends], ends)]


def read(m: matrices.Matrix, settled: bool = True) -> Words:
    """The matrix as a sum of words with scalar coefficients; with `settled`, under the equations in force."""
    ctx = m.ctx
    row, col = ctx.position(m.rows), ctx.position(m.cols)
    body = ctx.settle(m.at(row, col)) if settled else m.at(row, col)
    ends = [index for index in (row.atom, col.atom) if index]
    terms: Words = {}
    for term, coefficient in body.terms.items():
        inside = tuple(pair for pair in term if any(index in ends for index in pair[0].indices))
        scale = Poly({tuple(pair for pair in term if pair not in inside): coefficient})
        add_term(terms, of_term(ctx, inside, row.atom, col.atom) if ends else (), scale)
    return terms


def of_term(ctx: Context, term: Monomial, row: Atom | None, col: Atom | None) -> Word:
    if row and col and row.arg == col.arg and (on := (scalars.delta(ctx, row.poly - col.poly).atom, 1)) in term:
        rest = ctx.substitute(Poly({tuple(pair for pair in term if pair != on): 1}), {col: row.poly})
        return () if rest == ONE else (letter(ctx, rest, row, row),)
    bound, body = sums.flattened(ctx, term)
    if list(body.terms.values()) == [1]:
        factors = list(next(iter(body.terms)))
        nodes = [*bound, *[index for index in (row, col) if index]]
        word = _walk(ctx, factors, nodes, row, col) if row else ()
        if word is not None and col and (not word or word[-1].cols == ONE):
            back = _walk(ctx, factors, nodes, col, None)
            word = None if back is None else word + transposed(back)
        if word is not None and not factors and not set(bound) & set(nodes):
            return word
    return (letter(ctx, Poly({term: 1}), row, col),)


def _walk(ctx: Context, factors: index_graph.Factors, nodes: list[Atom], here: Atom, end: Atom | None) -> Word | None:
    """The letters on the path from `here` to `end`, or to a vector. Removes what it passes from the two lists."""
    word: list[Letter] = []
    while True:
        nodes.remove(here)
        touching = [pair for pair in factors if here in pair[0].indices]
        onward = [pair for pair in touching if any(index in nodes for index in pair[0].indices)]
        ahead = list(dict.fromkeys(index for atom, _ in onward for index in atom.indices if index in nodes))
        own = Poly({monomial(pair for pair in touching if pair not in onward): 1})
        factors[:] = [pair for pair in factors if pair not in touching]
        if len(ahead) > 1 or (ahead and here is end):
            return None
        if not ahead and here is not end:
            return (*word, letter(ctx, own, here, None))
        if own != ONE:
            word.append(letter(ctx, own, here, here))
        if here is end:
            return tuple(word)
        word.append(letter(ctx, Poly({monomial(onward): 1}), here, ahead[0]))
        here = ahead[0]
