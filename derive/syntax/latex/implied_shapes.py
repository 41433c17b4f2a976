"""The shapes of what has been read, and the sizes that LaTeX leaves unsaid: of I, 1 and 0, and of a bare index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

from derive.core import build
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.tree import SINGLE, UNKNOWN, Node, Size
from derive.core.unparse import unparse
from derive.syntax.latex import forms
from derive.syntax.parse_tree import Syntax
from derive.syntax.parser import Parser
from derive.syntax.tokens import statements

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context

# A size, or the number of a gap: a size that the rest of the formula must settle.
Extent = Size | int
_SCALAR_RESULTS = frozenset({"det", "tr", "rank", "norm", "sum", "prod", "mean", "rows", "cols", "psd"})


class Outline(NamedTuple):
    """A shape whose sides may still be gaps."""

    rows: Extent
    cols: Extent

    @property
    def is_scalar(self) -> bool:
        return self.rows == self.cols == SINGLE

    @property
    def is_column(self) -> bool:
        return self.cols == SINGLE != self.rows

    @property
    def is_matrix(self) -> bool:
        return SINGLE not in self


class Shapes:
    """Infers shapes while a formula is read, and solves for its gaps by unification."""

    def __init__(self, context: Context) -> None:
        self.context = context
        # What each gap is known to equal; itself while nothing is known.
        self.gaps: list[Extent] = []
        self.hints: list[str] = []
        # The indices in scope that are vectors.
        self.batches: list[str] = []
        # Keyed by identity, as hashing a syntax walks all of it; the syntax is kept so that its identity is.
        self.known: dict[int, tuple[Syntax, Outline]] = {}

    def gap(self, hint: str, place: Place) -> Syntax:
        """A placeholder for a size that the rest of the formula must settle. `hint` shows how to write it instead."""
        self.gaps.append(len(self.gaps))
        self.hints.append(hint)
        return Syntax("gap", place, str(len(self.gaps) - 1))

    def of(self, syntax: Syntax, indices: Sequence[str]) -> Outline:
        """The shape. Working it out equates each gap with the size that it must match."""
        if id(syntax) not in self.known:
            self.known[id(syntax)] = syntax, self._outline(syntax, indices)
        return Outline(*map(self._resolved, self.known[id(syntax)][1]))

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
        """The checked node. An index counts as a scalar, so each batch is bound by a sum that is then removed."""
        one = forms.number("1", syntax.place)
        source = forms.call("batches", forms.binary("..", one, one), one)
        for batch in self.batches:
            syntax = forms.call("sum", syntax, forms.clause(batch, source))
        node = self.context.binding(*map(build.local, indices)).check(syntax)
        for _ in self.batches:
            node = node.args[2]
        return node

    def completed(self, syntax: Syntax, indices: Sequence[str]) -> Syntax:
        """The syntax with a size in each gap."""
        if not self._has_gaps(syntax):
            return syntax
        self.of(syntax, indices)
        unsettled = [gap for gap in syntax.walk() if gap.kind == "gap" and isinstance(self._extent(gap), int)]
        if unsettled:
            size = self._only_size(syntax, unsettled[0])
            for gap in unsettled:
                self._equate(self._extent(gap), size)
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
        settled = [extent for extent in map(self._resolved, self.gaps) if isinstance(extent, Size) and extent != SINGLE]
        named = [size for size in everywhere if unparse(build.size_node(size)) in used]
        for sizes in (settled, [*named, *self._sizes(used, gap.place)], everywhere):
            if len(set(sizes)) == 1:
                return sizes[0]
        raise SheetError(f"nothing in the formula settles this size; write {self.hints[int(gap.text)]}", gap.place)

    def _sizes(self, names: Iterable[str], place: Place) -> list[Size]:
        sizes = []
        for name in dict.fromkeys(names):
            try:
                sizes += [size for size in self.context.check(forms.name(name, place)).shape if size != SINGLE]
            except SheetError:
                continue  # The name that is being defined has no shape yet.
        return sizes

    def _has_gaps(self, syntax: Syntax) -> bool:
        return bool(self.gaps) and any(part.kind == "gap" for part in syntax.walk())

    def _resolved(self, extent: Extent) -> Extent:
        while isinstance(extent, int) and self.gaps[extent] != extent:
            extent = self.gaps[extent]
        return extent

    def _extent(self, size: Syntax, indices: Sequence[str] = ()) -> Extent:
        if size.kind == "gap":
            return self._resolved(int(size.text))
        return build.to_size(self.node(size, indices))

    def _equate(self, a: Extent, b: Extent) -> Extent:
        """Unifies two extents and returns the better known. Sizes that differ are left for the checker to report."""
        a, b = self._resolved(a), self._resolved(b)
        if isinstance(a, int):
            a, b = b, a
        if isinstance(b, int) and not (isinstance(a, Size) and a.unknown):
            self.gaps[b] = a
        return a

    def _filled(self, syntax: Syntax) -> Syntax:
        if syntax.kind == "gap":
            size = self._extent(syntax)
            assert isinstance(size, Size)
            return size_syntax(size, syntax.place)
        return syntax._replace(args=tuple(map(self._filled, syntax.args))) if syntax.args else syntax

    def _outline(self, syntax: Syntax, indices: Sequence[str]) -> Outline:
        match syntax.kind, syntax.text:
            case "binary", "*":
                a, b = (self.of(arg, indices) for arg in syntax.args)
                if a.is_scalar or b.is_scalar:
                    return b if a.is_scalar else a
                self._equate(a.cols, b.rows)
                return Outline(a.rows, b.cols)
            case ("binary", "+" | "-" | ".*" | "./" | ".^" | "/" | "^") | ("chain", _) | ("unary", "-"):
                return self._spread([self.of(arg, indices) for arg in syntax.args])
            case "unary", "'":
                return Outline(*reversed(self.of(syntax.args[0], indices)))
        if not self._has_gaps(syntax):
            return Outline(*self._checked(syntax, indices).shape)
        return self._with_gaps(syntax, [*indices, *(arg.text for arg in syntax.args if arg.kind == "for")])

    def _spread(self, outlines: Sequence[Outline]) -> Outline:
        result = Outline(SINGLE, SINGLE)
        for outline in outlines:
            if not outline.is_scalar:
                result = outline if result.is_scalar else Outline(*map(self._equate, result, outline))
        return result

    def _with_gaps(self, syntax: Syntax, indices: Sequence[str]) -> Outline:
        """A call, an entry or a block matrix that holds a gap."""
        function = syntax.text if syntax.kind == "call" and syntax.text not in self.context.functions() else ""
        if function in ("eye", "ones", "zeros"):
            sides = [self._extent(arg, indices) for arg in syntax.args]
            return Outline(sides[0], sides[-1] if function == "eye" or len(sides) > 1 else SINGLE)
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
            return Outline(SINGLE, SINGLE)
        if all(isinstance(self._extent(part), Size) for part in syntax.walk() if part.kind == "gap"):
            return Outline(*self._checked(self._filled(syntax), indices).shape)
        first = self.of(syntax.args[0], indices)
        if syntax.kind == "index":
            kept = [side if part.kind == "all" else SINGLE for side, part in zip(first, syntax.args[1:])]
            return Outline(*[*kept, SINGLE][:2])
        if function == "diag":
            return Outline(first.rows, first.rows if first.is_column else SINGLE)
        if function == "grad":
            return self.of(syntax.args[1], indices)
        return Outline(*reversed(first)) if function == "pinv" else first

    def _blocks(self, rows: list[list[Outline]]) -> Outline:
        for row in rows:
            for block, top in zip(row, rows[0]):
                self._equate(block.rows, row[0].rows)
                self._equate(block.cols, top.cols)
        return Outline(self._total([row[0].rows for row in rows]), self._total([block.cols for block in rows[0]]))

    def _total(self, extents: list[Extent]) -> Extent:
        resolved = list(map(self._resolved, extents))
        sizes = [extent if isinstance(extent, Size) else UNKNOWN for extent in resolved]
        return resolved[0] if len(resolved) == 1 else reduce(Size.plus, sizes, Size(0))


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
