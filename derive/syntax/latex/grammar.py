"""Reads relations, sums, products and powers. Factors side by side bind more tightly than any written operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.core import limits
from derive.core.errors import SheetError, TooLarge
from derive.core.names import is_typed
from derive.core.tree import Node, Shape
from derive.syntax.latex import applications, forms, primaries, printed_forms, probability_forms, remarks, scripts
from derive.syntax.latex.implied_shapes import Shapes
from derive.syntax.latex.lexicon import Lexicon
from derive.syntax.latex.pieces import OPENERS, RELATIONS, WIDE, Piece, Source, contents, split
from derive.syntax.latex.stream import Stream
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context

_PRODUCTS = {"⋅": "*", "×": "*", "*": "*", "/": "/", "⊙": ".*", "⊘": "./"}
_STARTERS = frozenset({*OPENERS, "∑", "∏", "∫", "∇", "∂"})
_CONNECTIVES = ("or", "and")
# In ems: \; may stand in a product, but the space between words may part two formulas.
_WIDEST_IN_PRODUCT = 0.3
_ONE_A_LINE = "take out the space, or give each formula a line of its own"
# The possible answers to each ambiguity that only shapes can settle, keyed by its offset in the text, or by "∇".
Options = dict[int | str, list[str]]


class Grammar(Stream):
    """A recursive-descent parser for one reading of a formula. The other modules' rules take it as `reader`."""

    def __init__(self, source: Source, context: Context, choices: Mapping[int | str, str] | None = None) -> None:
        super().__init__(source)
        self.context = context
        self.lexicon = Lexicon(context)
        self.shapes = Shapes(context)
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
        # The questions that are settled for this reading, and the one that ended it.
        self.choices = choices or {}
        self.options: Options = {}
        # Whether a choice stands for several readings.
        self.is_guess = False
        self.chains: list[Syntax] = []
        # The indices that a sum runs over only because nothing had mentioned them.
        self.presumed: list[Piece] = []
        # The fonts in which each name was first met.
        self.fonts: dict[tuple[str, bool, bool], frozenset[str]] = {}
        # The variables of the derivatives whose operand is being read, with the pieces that it stands among.
        self.differentiating: list[tuple[Sequence[Piece], Syntax]] = []
        # The factor that was read last, and what the last written operator of the last term joined to it.
        self.last_factor: Syntax | None = None
        self.last_operand: Syntax | None = None
        # The last term that ended in a bar with no \left., and what the bar sets.
        self.evaluated: tuple[Syntax, list[Syntax]] | None = None
        self.depth = 0
        self.effort = 0

    @property
    def indices(self) -> list[str]:
        return [*self.free, *self.bound]

    def shape(self, syntax: Syntax) -> Shape:
        return self.shapes.of(syntax, self.indices)

    def is_vector(self, syntax: Syntax) -> bool:
        return self.shape(syntax).is_column and not self.shape(syntax).is_scalar

    def node(self, syntax: Syntax) -> Node:
        return self.shapes.node(syntax, self.indices)

    def may_be_alike(self, a: Syntax, b: Syntax) -> bool:
        return self.shapes.may_be_alike(a, b, self.indices)

    def depends_on(self, value: Syntax, name: str) -> bool:
        """Whether the value reads the name or the index, directly or through definitions and functions."""
        if name not in self.lexicon.values or name in self.indices:
            return forms.mentions(value, name)
        return any(other.name == name for other in self.context.table.names_read(self.node(value)))

    def variables_of(self, value: Syntax) -> list[Syntax]:
        """The symbols and givens, other than sizes, that the value depends on."""
        context = self.context
        named = [part.text for part in value.walk() if part.kind == "name" and part.text in self.lexicon.values]
        read = dict.fromkeys(other for name in named for other in context.reads(name) or [name])
        found = [forms.name(name, value.place) for name in read if is_typed(name) and not context.reads(name)]
        sizes = {atom.name for name in found for atom in context.check(name).shape.atoms}
        return [name for name in found if name.text not in sizes]

    def sole_variable(self, name: Syntax) -> Syntax | None:
        """The scalar from which the name is defined, if it depends on nothing else."""
        variables = self.variables_of(name) if name.kind == "name" else []
        is_sole = len(variables) == 1 and variables[0].text != name.text and self.shape(variables[0]).is_scalar
        return variables[0] if is_sole else None

    def choice(self, question: int | str, answers: list[str], refusal: SheetError) -> str:
        """The answer that this reading tries. With none, records the options for other readings and raises."""
        if self.choices.get(question) in answers:
            return self.choices[question]
        self.options = {} if question in self.choices else {question: answers}
        raise refusal

    @contextmanager
    def binding(self, indices: Sequence[str], batches: Sequence[str] = ()) -> Iterator[None]:
        """Puts the indices in scope. `batches` are those of them that are vectors."""
        outside, self.shapes.batches = self.shapes.batches, [*self.shapes.batches, *batches]
        self.bound += indices
        try:
            yield
        finally:
            self.shapes.batches = outside
            del self.bound[len(self.bound) - len(indices) :]

    def whole(self, pieces: Sequence[Piece]) -> Syntax:
        """All of the pieces as one expression or condition."""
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
            sign = self.take()
            left = forms.binary(sign.text, left, self.condition(level + 1))
            if not all(arg.kind == "chain" or arg.text in (*_CONNECTIVES, "not") for arg in left.args):
                raise self.error(f"{self.typed(sign, sign)} stands between two conditions, such as x > 0", sign)
        return left

    def chain(self) -> Syntax:
        first = self.peek()
        if not self.position and (stated := probability_forms.independence(self)):
            return stated
        sides, signs = [self.sum()], []
        if self.sees("⪰", "⪯", "≻", "≺"):
            return self._semidefinite(sides[0])
        while self.sees(*RELATIONS):
            signs.append(self.take())
            sides.append(self.sum())
        if not signs:
            return sides[0]
        for sign, pair in zip(signs, pairwise(sides)):
            if sign.text not in "=≠" and any(self.shapes.may_be_square(side, self.indices) for side in pair):
                raise self.ambiguous(first, "definiteness", "each entry", "write \\succeq, or the entries as A_{ij}")
        relations = " ".join(RELATIONS[sign.text] for sign in signs)
        self.chains.append(Syntax("chain", self.place(signs[0]), relations, tuple(sides)))
        return self.chains[-1]

    def _semidefinite(self, left: Syntax) -> Syntax:
        sign = self.take().text
        kind = "pd" if sign in "≻≺" else "psd"
        larger, smaller = (left, self.sum()) if sign in "⪰≻" else (self.sum(), left)
        if smaller.kind == "number" and smaller.text == "0":
            return forms.call(kind, larger)
        is_zero = larger.kind == "number" and larger.text == "0"
        return forms.call(kind, forms.negated(smaller) if is_zero else forms.binary("-", larger, smaller))

    def sum(self) -> Syntax:
        first, outside = self.peek(), len(self.closed)
        left, count = self.term(), 1
        while self.sees("+", "-"):
            count = self._one_more(count)
            is_apart = self.space() >= WIDE and "\\\\" not in self.source.between(self.previous, self.peek())
            if is_apart and self._is_between_relations() and self.source.space(self.peek(), self.peek(1)) < WIDE:
                raise self.ambiguous(self.take(), "one more term", "the start of another formula", _ONE_A_LINE)
            sign, closed = self.take(), self.closed[outside:]
            right = self.term()
            for index in closed:
                if index not in self.bound and self.depends_on(right, index):
                    shorter = f"one that ends before the {sign.text}"
                    raise self.ambiguous(first, "an operator on all these terms", shorter, "add brackets")
            if self.evaluated and self.evaluated[0] is right:
                scripts.refuse_if_also_of(self, left, self.evaluated[1], first)
            left = forms.binary(sign.text, left, right, self.place(sign))
        del self.closed[outside:]
        return left

    def _is_between_relations(self) -> bool:
        before, after = self.pieces[: self.position], self.pieces[self.position :]
        return len(split(before, *RELATIONS)) > 1 and len(split(after, *RELATIONS)) > 1

    def term(self) -> Syntax:
        first = self.peek()
        factors = self.run()
        if self.sees("⊗"):
            return self._kronecker(first, factors)
        left, count = forms.product(factors), 1
        right = None
        # For each sign so far that stood between two arrays, whether it works entry by entry.
        is_entrywise: set[bool] = set()
        while self.sees(*_PRODUCTS):
            count = self._one_more(count)
            sign, start = self.take(), self.peek()
            factors = self.run()
            if sign.text == "/" and len(factors) > 1:
                divided = f"{self.source.text[first.start : start.start].strip()}({self.typed(start)})"
                raise self.ambiguous(first, divided, "a quotient times the later factors", "write it with \\frac")
            right = forms.product(factors)
            if (is_entrywise or not self.shape(left).is_scalar) and not self.shape(right).is_scalar:
                is_entrywise.add(sign.text in "⊙⊘/")
                if len(is_entrywise) > 1:
                    raise self.ambiguous(first, "the product first", "the entry-by-entry one first", "add brackets")
                if sign.text == "*" and self.may_be_alike(left, right):
                    raise self.ambiguous(first, "a product, \\cdot", "a product of entries, \\odot")
            left = self.joined(sign, left, right)
        if self.sees("⊗"):
            raise self.ambiguous(first, "the product first", "the Kronecker product first", "add brackets")
        self.last_operand = right
        return scripts.evaluated(self, left)

    def _kronecker(self, first: Piece, factors: list[Syntax]) -> Syntax:
        runs = [factors]
        while self.sees("⊗"):
            self._one_more(len(runs))
            self.take()
            runs.append(self.run())
        arrays = [[shape for shape in map(self.shape, run) if not shape.is_scalar] for run in runs]
        if self.sees(*_PRODUCTS) or any(len(shapes) > 1 for shapes in arrays):
            raise self.ambiguous(first, "the product first", "the Kronecker product first", "add brackets")
        if all(shape.is_column for shapes in arrays for shape in shapes) and all(arrays):
            raise self.ambiguous(first, "the outer product, u v^\\top", "one long vector, \\operatorname{kron}(u, v)")
        self.last_operand = None
        return forms.call("kron", *map(forms.product, runs), place=self.place(first))

    def joined(self, sign: Piece, left: Syntax, right: Syntax) -> Syntax:
        """The product or quotient that a written sign makes. A dot between two columns is their inner product."""
        operator, place = _PRODUCTS[sign.text], self.place(sign)
        if operator == "/":
            return self.quotient(sign, left, right)
        if sign.text == "⋅" and self.is_vector(right) and self.is_vector(left):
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
            factors.append(self.next_factor(factors[-1]))
        for sign in reversed(signs):
            factors[0] = forms.negated(factors[0], self.place(sign)) if sign.text == "-" else factors[0]
        return factors

    def starts_factor(self) -> bool:
        piece = self.peek()
        if piece.kind == "sign":
            return piece.text in _STARTERS or primaries.opens_bar(self)
        if piece.kind == "command":
            return piece.text in primaries.COMMANDS
        return piece.kind != "end" and piece.text not in _CONNECTIVES

    def next_factor(self, last: Syntax) -> Syntax:
        """A factor that follows another with no sign between them."""
        before, piece, space = self.previous, self.peek(), self.space()
        if space >= WIDE or space > _WIDEST_IN_PRODUCT and self._is_between_relations():
            message = "what follows this space could be a factor, or a formula or remark of its own"
            raise self.error(f"{message}; {_ONE_A_LINE}", piece)
        if self.sees("(", "["):
            self._refuse_aside(space)
            applications.refuse_if_argument(self, last)
        is_plain = self.position < 2 or self.pieces[self.position - 2].text not in ("^", "_")
        could_join = before.kind == "digit" or before.kind == "letter" and self.is_glued()
        if piece.kind == "digit" and is_plain and could_join:
            self.take()
            other = "one number" if before.kind == "digit" else "a subscript"
            raise self.ambiguous(before, "a product", other, "write \\cdot for a product")
        return self.factor()

    def _refuse_aside(self, space: float) -> None:
        """Refuses a bracket that could hold a condition, or the number of the equation."""
        first, start = self.peek(), self.position
        is_spaced = space > 0 or self.source.text[self.previous.end : self.previous.end + 1].isspace()
        inside = self.enclosed()
        if len(split(inside, *RELATIONS)) > 1 and (first.text == "(" or space) and not printed_forms.is_worded(inside):
            hint = "put a condition on an `assume` line, and write an indicator as \\mathbf{1}[…]"
            raise self.ambiguous(first, "a condition", "a factor that is 1 or 0", hint)
        ends_row = self.peek().kind == "end" or "\\\\" in self.source.between(self.previous, self.peek())
        is_label = remarks.LABEL.fullmatch("".join(part.text for part in self.pieces[start : self.position]))
        if is_label and is_spaced and ends_row and len(split(self.pieces[:start], *RELATIONS)) > 1:
            raise self.ambiguous(first, "a factor", "the number of the equation", "write \\cdot, or \\tag")
        self.position = start

    def factor(self) -> Syntax:
        first = self.peek()
        self.last_factor = scripts.with_scripts(self, self.bare_factor(), first)
        return self.last_factor

    def bare_factor(self) -> Syntax:
        """A factor without the power or transpose after it."""
        self.depth += 1
        self.effort += 1
        try:
            if self.depth > limits.BRACKET_DEPTH:
                raise self._too_large(f"the formula is nested more than {limits.BRACKET_DEPTH} deep")
            if self.effort > 4 * len(self.source.text) + 1000:
                raise self._too_large("the bars can be paired in too many ways; write \\left| and \\right|")
            return primaries.atom(self)
        finally:
            self.depth -= 1

    def _one_more(self, count: int) -> int:
        if count >= limits.EXPRESSION_DEPTH:
            raise self._too_large(f"too many operations in a row; the limit is {limits.EXPRESSION_DEPTH:,}")
        return count + 1

    def _too_large(self, message: str) -> SheetError:
        return TooLarge(message, self.place(self.peek()))
