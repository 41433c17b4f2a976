"""Compares sizes, and puts them into words."""

from __future__ import annotations

from collections.abc import Mapping

from derive.core import build
from derive.core.errors import Place, SheetError
from derive.core.functions import FUNCTIONS
from derive.core.sheet import Definition, Symbol, resolve_size
from derive.core.tree import SINGLE, Node, Shape, Size
from derive.core.unparse import brief, unparse


class Sizes:
    """Compares sizes as names first, which holds for all data, and only then by the values that the givens bind."""

    def __init__(
        self, symbols: Mapping[str, Symbol], definitions: Mapping[str, Definition], assigned: frozenset[str]
    ) -> None:
        self.symbols = symbols
        self.definitions = definitions
        # The names that may get values which their declarations and formulas would not give them.
        self.assigned = assigned
        self._sure: dict[Node, bool] = {}

    def resolve(self, size: Size) -> Size:
        return resolve_size(size, self.definitions)

    def gap(self, a: Size, b: Size) -> Size:
        """a − b, with the sizes that the givens bind put in."""
        return self.resolve(a.plus(b, -1))

    def same(self, a: Size, b: Size) -> bool:
        return self.gap(a, b).fixed == 0

    def is_open(self, atom: Node) -> bool:
        """Whether the atom is a size name that no given binds, so that it stands for every size."""
        symbol = self.symbols.get(atom.name) if atom.op == "name" else None
        return symbol is not None and symbol.is_size and atom.name not in self.definitions

    def may_match(self, a: Size, b: Size) -> bool:
        """False only where the sizes surely differ; the rest is settled with the values."""
        if a == b:
            return True
        gap = self.gap(a, b)
        return gap.unknown or gap.fixed == 0 or not all(self.is_open(atom) for atom, _ in gap.terms)

    def span(self, first: Node, last: Node, ranges: Mapping[Node, Node]) -> Node:
        """`first..last`, marked with what is certain of its length. `ranges` are those of the loops around it."""
        length = build.span_length(first, last)
        if not all(self._is_whole(build.to_size(end)) for end in (first, last)):
            return build.make("span", first, last, kind="unsized")
        least = self._least(length, ranges)
        return build.make("span", first, last, kind="clamped" if length.terms and (least is None or least < 0) else "")

    def has_sure_shape(self, node: Node, ranges: Mapping[Node, Node]) -> bool:
        """Whether the ranges, slices and sizes from which the node takes its shape are certainly valid."""
        if node.op == "name":
            formula = formula_of(node, self.definitions)
            if formula and formula not in self._sure:
                self._sure[formula] = self.has_sure_shape(formula, {})
            return not formula or self._sure[formula]
        if node.op in ("span", "zeros", "ones", "eye"):
            typed = [build.to_size(arg) for arg in node.args]
            has_parameter = any(atom.op == "local" and atom not in ranges for size in typed for atom, _ in size.terms)
            is_whole = not has_parameter and all(map(self._is_whole, typed))
            return is_whole and not any(self._may_be_negative(size, ranges) for size in node.shape)
        if node.op == "index":
            picks = [(pick, side) for pick, side in zip(node.args[1:], node.args[0].shape) if pick.op == "span"]
            gaps = [build.to_size(pick.args[0]).plus(SINGLE, -1) for pick, _ in picks]
            gaps += [side.plus(build.to_size(pick.args[1]), -1) for pick, side in picks]
            if any(self._may_be_negative(gap, ranges) for gap in gaps):
                return False
        # One operand of the same shape is enough, which keeps the walk to a single path.
        parts = [arg for arg in node.args if not arg.is_scalar]
        alike = [arg for arg in parts if arg.shape == node.shape][:1] if node.op != "index" else []
        return node.is_scalar or all(self.has_sure_shape(part, ranges) for part in alike or parts)

    def _may_be_negative(self, size: Size, ranges: Mapping[Node, Node]) -> bool:
        """Whether a size may be negative. Open sizes don't count, unless an `at` may make one 0."""
        changed = self.assigned & self.symbols.keys()
        emptied = {atom for name in changed for atom in self.symbols[name].node.shape.atoms}
        if any(atom in emptied for atom, _ in size.terms):
            return size.constant < 0 or any(count < 0 for _, count in size.terms)
        size = self.resolve(size)
        least = self._least(size, ranges)
        return (least is None or least < 0) and not (size.terms and all(self.is_open(atom) for atom, _ in size.terms))

    def _properties(self, atom: Node) -> frozenset[str]:
        return self.symbols[atom.name].properties if atom.op == "name" and atom.name in self.symbols else frozenset()

    def _is_whole(self, size: Size) -> bool:
        return all(
            all(self._is_whole(build.to_size(arg)) for arg in atom.args)
            if atom.op == "mul" or (atom.op == "map" and atom.function in ("max", "min", "abs"))
            else atom.op == "local"
            or (atom.op == "map" and FUNCTIONS[atom.function].is_whole_valued)
            or "integer" in self._properties(atom)
            for atom, _ in self.resolve(size).terms
        )

    def _least(self, size: Size, ranges: Mapping[Node, Node]) -> int | None:
        """A lower bound that holds whatever the givens are, as a variant or a generated function may change them."""
        for index, source in reversed(list(ranges.items())):
            if count := dict(size.terms).get(index):
                size = _replaced(size, index, source.args[count < 0])
        bound = size.constant
        for atom, count in size.terms:
            if atom.op == "name" and atom.name in self.assigned:
                return None
            definition = self.definitions.get(atom.name) if atom.op == "name" else None
            if definition and definition.formula and not definition.given and not self._properties(atom):
                return self._least(_replaced(size, atom, definition.formula), {})
            least = self._least_atom(atom) if count > 0 else None
            if least is None:
                return None
            bound += count * least
        return None if size.unknown else bound

    def _least_atom(self, atom: Node) -> int | None:
        if atom.op == "mul" or atom.function == "min":
            a, b = (self._least(build.to_size(arg), {}) for arg in atom.args)
            return None if a is None or b is None or min(a, b) < 0 else min(a, b) if atom.function else a * b
        properties = self._properties(atom)
        return 1 if "positive" in properties else 0 if "nonnegative" in properties or build.is_clamped(atom) else None

    def fit(self, a: Shape, b: Shape) -> bool:
        return self.may_match(a.rows, b.rows) and self.may_match(a.cols, b.cols)

    def is_single(self, node: Node) -> bool:
        """Whether the node is 1×1 with the sizes that the givens bind."""
        return node.is_scalar or all(self.same(size, SINGLE) for size in node.shape)

    def is_vector(self, node: Node) -> bool:
        return any(self.same(size, SINGLE) for size in node.shape)

    def scalar(self, node: Node, role: str, place: Place, hint: str = "") -> Node:
        """The node as a scalar. Raises if it can't be one, with its `role` and the `hint` in the message."""
        if node.is_scalar:
            return node
        if not self.fit(node.shape, build.SCALAR):
            raise SheetError(f"{role} must be a scalar, but {self.describe(node)}{hint}", place)
        return build.only(node)

    def square(self, node: Node, function: str, place: Place, hint: str = "") -> Node:
        if not self.may_match(*node.shape):
            raise SheetError(f"{function} needs a square matrix, but {self.describe(node)}{hint}", place)
        return node

    def shape_text(self, shape: Shape) -> str:
        sizes = [self.resolve(size) for size in shape]
        words = ["?" if size.unknown else unparse(build.size_node(size)) for size in sizes]
        return "×".join(f"({word})" if " " in word else word for word in words)

    def describe(self, node: Node) -> str:
        return f"{brief(node)} is {'a scalar' if node.is_scalar else self.shape_text(node.shape)}"

    def both(self, a: Node, b: Node) -> str:
        return f"{self.describe(a)} and {self.describe(b)}"


def formula_of(node: Node, definitions: Mapping[str, Definition]) -> Node | None:
    """The formula that defines the node, if it is a name that has one."""
    definition = definitions.get(node.name) if node.op == "name" else None
    return definition.formula if definition else None


def _replaced(size: Size, atom: Node, value: Node) -> Size:
    return build.mapped_size(size, lambda other: value if other is atom else other)


def solve_for(atom: Node, wanted: Size, actual: Size) -> Node | None:
    """The value of one of its size names that makes `wanted` equal `actual`; None if that takes a division."""
    count = dict(wanted.terms)[atom]
    rest = actual.plus(wanted.plus(Size(0, ((atom, count),)), -1), -1)
    if rest.constant % count or any(times % count for _, times in rest.terms):
        return None
    return build.size_node(Size(rest.constant // count, tuple((other, times // count) for other, times in rest.terms)))
