"""The shapes of what has been read, and the sizes that LaTeX leaves unsaid: of I, 1 and 0, and of a bare index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.names import scratch
from derive.core.tree import SCALAR, SINGLE, UNKNOWN, Node, Shape, Size
from derive.core.unparse import unparse
from derive.syntax.latex import forms
from derive.syntax.parse_tree import Syntax
from derive.syntax.parser import Parser
from derive.syntax.tokens import statements

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context


_SCALAR_RESULTS = frozenset({"det", "tr", "rank", "norm", "sum", "prod", "mean", "rows", "cols", "psd", "pd"})


class Shapes:
    """Infers shapes while a formula is read, and solves for its gaps by unification."""

    def __init__(self, context: Context) -> None:
        self.context = context
        # For each gap, how to write its size instead.
        self.hints: dict[Size, str] = {}
        # What a gap is known to equal.
        self.equal: dict[Size, Size] = {}
        # The indices in scope that are vectors.
        self.batches: list[str] = []
        # Keyed by identity, as hashing a syntax walks all of it; the syntax is kept so that its identity is.
        self.known: dict[int, tuple[Syntax, Shape]] = {}

    def gap(self, hint: str, place: Place) -> Syntax:
        """A placeholder for a size that the rest of the formula must settle. `hint` shows how to write it instead."""
        gap = Syntax("gap", place, scratch("size", len(self.hints)))
        self.hints[_own_size(gap)] = hint
        return gap

    def of(self, syntax: Syntax, indices: Sequence[str]) -> Shape:
        """The shape. Working it out equates each gap with the size that it must match."""
        if id(syntax) not in self.known:
            self.known[id(syntax)] = syntax, self._shape(syntax, indices)
        return Shape(*map(self._resolved, self.known[id(syntax)][1]))

    def node(self, syntax: Syntax, indices: Sequence[str]) -> Node:
        return self._checked(self.completed(syntax, indices), indices)

    def accepts(self, syntax: Syntax, indices: Sequence[str]) -> bool:
        """Whether the shapes fit. Only the checker knows which sizes the givens make equal."""
        try:
            self.node(syntax, indices)
        except TooLarge:
            raise
        except SheetError:
            return False
        return True

    def may_be_square(self, syntax: Syntax, indices: Sequence[str]) -> bool:
        shape = self.of(syntax, indices)
        return shape.is_matrix and (self._has_gaps(syntax) or self.accepts(forms.call("tr", syntax), indices))

    def may_be_alike(self, a: Syntax, b: Syntax, indices: Sequence[str]) -> bool:
        """Whether the two may have the same shape."""
        if [size == SINGLE for size in self.of(a, indices)] != [size == SINGLE for size in self.of(b, indices)]:
            return False
        return self._has_gaps(a) or self._has_gaps(b) or self.accepts(forms.binary(".*", a, b), indices)

    def _checked(self, syntax: Syntax, indices: Sequence[str]) -> Node:
        vectors = [build.local(batch, Shape(UNKNOWN, SINGLE)) for batch in self.batches]
        return self.context.binding(*map(build.local, indices), *vectors).check(syntax)

    def completed(self, syntax: Syntax, indices: Sequence[str]) -> Syntax:
        """The syntax with a size in each gap."""
        if not self._has_gaps(syntax):
            return syntax
        self.of(syntax, indices)
        if unsettled := self._unsettled(syntax):
            self.equal |= dict.fromkeys(map(self._size, unsettled), self._only_size(syntax, unsettled[0]))
        return self._filled(syntax)

    def ranges(self, index: str, body: Syntax, indices: Sequence[str]) -> list[Size]:
        """The distinct lengths of the arrays that the index selects from in the body."""
        found: dict[Size, None] = {}
        for part, inner in _scoped(body, tuple(indices), index):
            picks = part.kind == "index" or (part.kind == "call" and part.text in self.context.functions())
            if picks and any(arg.kind == "name" and arg.text == index for arg in part.args):
                found.update(dict.fromkeys(picked_sizes(self.node(part, inner), build.local(index))))
        return [size for size in found if not size.unknown]

    def _only_size(self, syntax: Syntax, gap: Syntax) -> Size:
        """The one size that the formula mentions, or else that the sheet has."""
        names = self.context.names()
        used = [part.text for part in syntax.walk() if part.kind == "name" and part.text in names]
        everywhere = self._sizes(names, gap.place)
        settled = [size for size in map(self._resolved, self.hints) if size not in self.hints and size != SINGLE]
        named = [size for size in everywhere if unparse(build.size_node(size)) in used]
        for sizes in (settled, [*named, *self._sizes(used, gap.place)], everywhere):
            if len(set(sizes)) == 1:
                return sizes[0]
        raise SheetError(f"nothing in the formula settles this size; write {self.hints[_own_size(gap)]}", gap.place)

    def _sizes(self, names: Iterable[str], place: Place) -> list[Size]:
        sizes = []
        for name in dict.fromkeys(names):
            try:
                sizes += [size for size in self.context.check(forms.name(name, place)).shape if size != SINGLE]
            except SheetError:
                continue  # The name that is being defined has no shape yet.
        return sizes

    def _has_gaps(self, syntax: Syntax) -> bool:
        return bool(self.hints) and any(part.kind == "gap" for part in syntax.walk())

    def _unsettled(self, syntax: Syntax) -> list[Syntax]:
        return [gap for gap in syntax.walk() if gap.kind == "gap" and self._size(gap) in self.hints]

    def _resolved(self, size: Size) -> Size:
        while size in self.equal:
            size = self.equal[size]
        return size

    def _size(self, gap: Syntax) -> Size:
        return self._resolved(_own_size(gap))

    def _equate(self, a: Size, b: Size) -> Size:
        """Unifies two sizes and returns the better known. Sizes that differ are left for the checker to report."""
        a, b = self._resolved(a), self._resolved(b)
        if a in self.hints:
            a, b = b, a
        if b in self.hints and a != b and not a.unknown:
            self.equal[b] = a
        return a

    def _filled(self, syntax: Syntax) -> Syntax:
        if syntax.kind == "gap":
            return size_syntax(self._size(syntax), syntax.place)
        return syntax._replace(args=tuple(map(self._filled, syntax.args))) if syntax.args else syntax

    def _shape(self, syntax: Syntax, indices: Sequence[str]) -> Shape:
        match syntax.kind, syntax.text:
            case "binary", "*":
                a, b = (self.of(arg, indices) for arg in syntax.args)
                if a.is_scalar or b.is_scalar:
                    return b if a.is_scalar else a
                self._equate(a.cols, b.rows)
                return Shape(a.rows, b.cols)
            case ("binary", "+" | "-" | ".*" | "./" | ".^" | "/" | "^") | ("chain", _) | ("unary", "-"):
                return self._spread([self.of(arg, indices) for arg in syntax.args])
            case "infinity", _:
                return SCALAR
            case "unary", "'":
                return self.of(syntax.args[0], indices).transposed
        if not self._has_gaps(syntax):
            return self._checked(syntax, indices).shape
        return self._with_gaps(syntax, [*indices, *(arg.text for arg in syntax.args if arg.kind == "for")])

    def _spread(self, shapes: Sequence[Shape]) -> Shape:
        arrays = [shape for shape in shapes if not shape.is_scalar]
        return reduce(lambda a, b: Shape(*map(self._equate, a, b)), arrays or [SCALAR])

    def _with_gaps(self, syntax: Syntax, indices: Sequence[str]) -> Shape:
        """A call, an entry or a block matrix that holds a gap."""
        function = syntax.text if syntax.kind == "call" and syntax.text not in self.context.functions() else ""
        if function in ("eye", "ones", "zeros") and syntax.args[0].kind == "gap":
            sides = [self._size(arg) for arg in syntax.args]
            return Shape(sides[0], sides[-1] if function == "eye" or len(sides) > 1 else SINGLE)
        if syntax.kind == "rows":
            return self._blocks([[self.of(block, indices) for block in row.args] for row in syntax.args])
        for arg in syntax.args:
            inner = arg.args[-1] if function == "at" and arg.kind == "chain" else arg
            if inner.kind != "for" and self._has_gaps(inner):
                self.of(inner, indices)
        is_loop = syntax.args[-1].kind == "for"
        if function in ("max", "min") and not is_loop and len(syntax.args) > 1:
            return self._spread([self.of(arg, indices) for arg in syntax.args])
        if function in ("max", "min") or (function in _SCALAR_RESULTS and not is_loop):
            return SCALAR
        if not self._unsettled(syntax):
            return self._checked(self._filled(syntax), indices).shape
        first = self.of(syntax.args[0], indices)
        if syntax.kind == "index":
            kept = [side if part.kind == "all" else SINGLE for side, part in zip(first, syntax.args[1:])]
            return Shape(*[*kept, SINGLE][:2])
        if function == "diag":
            return Shape(first.rows, first.rows if first.is_column else SINGLE)
        if function == "kron":
            shapes = [self.of(arg, indices) for arg in syntax.args]
            return Shape(*[reduce(build.size_product, map(self._resolved, sides)) for sides in zip(*shapes)])
        if function == "vec":
            return Shape(build.size_product(*map(self._resolved, first)), SINGLE)
        if function == "grad":
            return self.of(syntax.args[1], indices)
        return first.transposed if function == "pinv" else first

    def _blocks(self, rows: list[list[Shape]]) -> Shape:
        for row in rows:
            for block, top in zip(row, rows[0]):
                self._equate(block.rows, row[0].rows)
                self._equate(block.cols, top.cols)
        return Shape(self._total([row[0].rows for row in rows]), self._total([block.cols for block in rows[0]]))

    def _total(self, sizes: list[Size]) -> Size:
        sizes = list(map(self._resolved, sizes))
        return UNKNOWN if len(sizes) > 1 and self.hints.keys() & sizes else reduce(Size.plus, sizes)


def _own_size(gap: Syntax) -> Size:
    return build.to_size(build.local(gap.text))


def picked_sizes(node: Node, index: Node) -> Iterator[Size]:
    """The lengths along which the index picks, through the functions that it is passed to."""
    pending, seen = [(node, index)], set()
    while pending:
        part, variable = item = pending.pop()
        if item in seen or variable not in part.free:
            continue
        seen.add(item)
        if part.op == "index":
            yield from (size for selector, size in zip(part.args[1:], part.args[0].shape) if selector is variable)
        elif part.op == "call":
            pending += [(part.args[0], parameter) for parameter, value in part.bindings if value is variable]
        inside = [arg for arg, bound in zip(part.args, part.scopes()) if bound is not None and variable not in bound]
        pending += [(arg, variable) for arg in reversed(inside)]


def size_syntax(size: Size, place: Place) -> Syntax:
    def placed(syntax: Syntax) -> Syntax:
        return syntax._replace(place=place, args=tuple(map(placed, syntax.args)))

    (tokens,) = statements(unparse(build.size_node(size)), place.file)
    return placed(Parser(tokens).expression())


def _scoped(body: Syntax, indices: tuple[str, ...], index: str) -> Iterator[tuple[Syntax, tuple[str, ...]]]:
    """Each part in which the index means what it means outside, with the indices that are in scope there."""
    pending = [(body, indices)]
    while pending:
        part, scope = pending.pop()
        bound = tuple(arg.text for arg in part.args if arg.kind == "for")
        if index not in bound:
            yield part, scope
            pending += [(arg, scope + bound) for arg in reversed(part.args)]
