"""Reads relations, sums, products and powers. Factors side by side bind more tightly than any written operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from derive.language import limits
from derive.language.errors import SheetError, TooLarge
from derive.language.latex import atoms, forms, scripts
from derive.language.latex.layout import RELATIONS
from derive.language.latex.lexicon import Lexicon
from derive.language.latex.pieces import OPENERS, Piece, Source, contents
from derive.language.latex.shapes import Outline, Shapes
from derive.language.latex.stream import Stream
from derive.language.syntax import Syntax
from derive.language.vocabulary import Vocabulary

_PRODUCTS = {"⋅": "*", "×": "*", "*": "*", "/": "/", "⊙": ".*", "⊘": "./"}
_STARTERS = frozenset({*OPENERS, "∑", "∏", "∇", "∂"})
_CONNECTIVES = ("or", "and")


class Grammar(Stream):
    def __init__(self, source: Source, vocabulary: Vocabulary, variable: str = "") -> None:
        super().__init__(source)
        self.vocabulary = vocabulary
        self.lexicon = Lexicon(vocabulary)
        self.shapes = Shapes(vocabulary)
        # The indices of the sums that are open, and those that no sum binds, with where each first stands.
        self.bound: list[str] = []
        self.free: dict[str, Piece] = {}
        # The indices of the sums that ended in the terms so far, so that one that has slipped out is noticed.
        self.closed: list[str] = []
        # The upper limit of each open sum, as typed.
        self.last_index: dict[str, Sequence[Piece]] = {}
        self.in_subscript = False
        # The names that the formula writes as functions of their variables, as in L(w).
        self.applied: dict[str, list[Syntax]] = {}
        # The variable of a ∇ that has no subscript, and those that it could be while none is chosen.
        self.variable = variable
        self.possible_variables: list[str] = []
        self.depth = 0
        self.effort = 0

    @property
    def indices(self) -> list[str]:
        return [*self.free, *self.bound]

    def shape(self, syntax: Syntax) -> Outline:
        return self.shapes.of(syntax, self.indices)

    @contextmanager
    def binding(self, indices: Sequence[str], batches: Sequence[str] = ()) -> Iterator[None]:
        """`batches` are those of the indices that are vectors."""
        outside, self.shapes.batches = self.shapes.batches, [*self.shapes.batches, *batches]
        self.bound += indices
        try:
            yield
        finally:
            self.shapes.batches = outside
            del self.bound[len(self.bound) - len(indices) :]

    def whole(self, pieces: Sequence[Piece]) -> Syntax:
        return self.within(pieces, self.condition)

    def argument(self) -> Syntax:
        return self.whole(contents(self.take()))

    def condition(self, level: int = 0) -> Syntax:
        if level == len(_CONNECTIVES):
            sign = self.peek()
            if sign.text in ("not", "¬") and self.take():
                return Syntax("unary", self.place(sign), "not", (self.chain(),))
            return self.chain()
        left = self.condition(level + 1)
        while self.peek().text == _CONNECTIVES[level]:
            left = forms.binary(self.take().text, left, self.condition(level + 1))
        return left

    def chain(self) -> Syntax:
        sides, signs = [self.sum()], []
        if self.sees("⪰", "⪯"):
            return self._semidefinite(sides[0])
        while self.sees(*RELATIONS):
            signs.append(self.take())
            sides.append(self.sum())
        if not signs:
            return sides[0]
        return Syntax("chain", self.place(signs[0]), " ".join(RELATIONS[sign.text] for sign in signs), tuple(sides))

    def _semidefinite(self, left: Syntax) -> Syntax:
        larger, smaller = (left, self.sum()) if self.take().text == "⪰" else (self.sum(), left)
        if smaller.kind == "number" and smaller.text == "0":
            return forms.call("psd", larger)
        is_zero = larger.kind == "number" and larger.text == "0"
        return forms.call(
            "psd", Syntax("unary", smaller.place, "-", (smaller,)) if is_zero else forms.binary("-", larger, smaller)
        )

    def sum(self) -> Syntax:
        first, outside = self.peek(), len(self.closed)
        left, count = self.term(), 1
        while self.sees("+", "-"):
            count = self._one_more(count)
            sign, closed = self.take(), self.closed[outside:]
            right = self.term()
            for index in closed:
                if index in self.free and index not in self.bound and forms.mentions(right, index):
                    raise self.ambiguous(
                        first, "a sum over all these terms", f"one that ends before the {sign.text}", "add brackets"
                    )
            left = forms.binary(sign.text, left, right, self.place(sign))
        del self.closed[outside:]
        return left

    def term(self) -> Syntax:
        first = self.peek()
        left, count = forms.product(self.run()), 1
        while self.sees(*_PRODUCTS):
            count = self._one_more(count)
            sign, start = self.take(), self.peek()
            factors = self.run()
            if sign.text == "/" and len(factors) > 1:
                self._refuse_slash(first, start)
            left = self.joined(sign, left, forms.product(factors))
        return scripts.evaluated(self, left)

    def _refuse_slash(self, first: Piece, start: Piece) -> None:
        above, below = self.source.text[first.start : start.start].strip(), self.typed(start)
        raise self.ambiguous(first, f"{above}({below})", "a quotient times the later factors", "write it with \\frac")

    def joined(self, sign: Piece, left: Syntax, right: Syntax) -> Syntax:
        operator, place = _PRODUCTS[sign.text], self.place(sign)
        if operator == "/":
            return self.quotient(sign, left, right)
        if sign.text == "⋅" and self.shape(right).is_column and self.shape(left).is_column:
            left = forms.transposed(left)
        return forms.binary(operator, left, right, place)

    def quotient(self, sign: Piece, above: Syntax, below: Syntax) -> Syntax:
        shape = self.shape(below)
        return forms.binary("/" if shape.is_scalar or shape.is_matrix else "./", above, below, self.place(sign))

    def run(self) -> list[Syntax]:
        """Factors side by side, the first with its signs."""
        signs = []
        while self.sees("+", "-"):
            signs.append(self.take())
        factors = [self.factor()]
        while self.starts_factor():
            self._one_more(len(factors) + len(signs))
            factors.append(self.next_factor())
        for sign in reversed(signs):
            factors[0] = Syntax("unary", self.place(sign), "-", (factors[0],)) if sign.text == "-" else factors[0]
        return factors

    def starts_factor(self) -> bool:
        piece = self.peek()
        if piece.kind == "sign":
            return piece.text in _STARTERS or atoms.opens_bar(self)
        if piece.kind == "command":
            return piece.text in atoms.COMMANDS
        return piece.kind != "end" and piece.text not in _CONNECTIVES

    def next_factor(self) -> Syntax:
        """A factor that follows another with no sign between them."""
        before, piece = self.previous, self.peek()
        is_plain = self.position < 2 or self.pieces[self.position - 2].text not in ("^", "_")
        if (
            piece.kind == "digit"
            and is_plain
            and (before.kind == "digit" or before.kind == "letter" and self.is_glued())
        ):
            self.take()
            other = "one number" if before.kind == "digit" else "a subscript"
            raise self.ambiguous(before, "a product", other, "write \\cdot for a product")
        return self.factor()

    def factor(self) -> Syntax:
        first = self.peek()
        return scripts.with_scripts(self, self.bare_factor(), first)

    def bare_factor(self) -> Syntax:
        """A factor without the power or transpose after it."""
        self.depth += 1
        self.effort += 1
        try:
            if self.depth > limits.BRACKET_DEPTH:
                raise self._too_large(f"the formula is nested more than {limits.BRACKET_DEPTH} deep")
            if self.effort > 4 * len(self.source.text) + 1000:
                raise self._too_large("the bars can be paired in too many ways; write \\left| and \\right|")
            return atoms.atom(self)
        finally:
            self.depth -= 1

    def _one_more(self, count: int) -> int:
        if count >= limits.EXPRESSION_DEPTH:
            raise self._too_large(f"too many operations in a row; the limit is {limits.EXPRESSION_DEPTH:,}")
        return count + 1

    def _too_large(self, message: str) -> SheetError:
        return TooLarge(message, self.place(self.peek()))
