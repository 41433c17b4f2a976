"""Compares sizes, and puts them into words."""

from __future__ import annotations

from collections.abc import Mapping

from derive.language import build
from derive.language.errors import Place, SheetError
from derive.language.sheet import Definition, Symbol, resolve_size
from derive.language.tree import SINGLE, Node, Shape, Size
from derive.language.unparse import brief, unparse


class Sizes:
    """The most general reading comes first: sizes are compared as names, and only then by what the givens bind."""

    def __init__(self, symbols: Mapping[str, Symbol], definitions: Mapping[str, Definition]) -> None:
        self.symbols = symbols
        self.definitions = definitions

    def resolve(self, size: Size) -> Size:
        return resolve_size(size, self.definitions)

    def gap(self, a: Size, b: Size) -> Size:
        return self.resolve(a.plus(b, -1))

    def same(self, a: Size, b: Size) -> bool:
        return self.gap(a, b).fixed == 0

    def is_open(self, atom: Node) -> bool:
        """Whether it is a size name that stands for every size."""
        symbol = self.symbols.get(atom.name) if atom.op == "name" else None
        return symbol is not None and symbol.is_size and atom.name not in self.definitions

    def may_match(self, a: Size, b: Size) -> bool:
        """False only where the sizes surely differ; the rest is settled with the values."""
        if a == b:
            return True
        gap = self.gap(a, b)
        return gap.unknown or gap.fixed == 0 or not all(self.is_open(atom) for atom, _ in gap.terms)

    def fit(self, a: Shape, b: Shape) -> bool:
        return self.may_match(a.rows, b.rows) and self.may_match(a.cols, b.cols)

    def is_single(self, node: Node) -> bool:
        return node.is_scalar or all(self.same(size, SINGLE) for size in node.shape)

    def is_vector(self, node: Node) -> bool:
        return any(self.same(size, SINGLE) for size in node.shape)

    def scalar(self, node: Node, role: str, place: Place, mend: str = "") -> Node:
        if node.is_scalar:
            return node
        if not self.fit(node.shape, build.SCALAR):
            raise SheetError(f"{role} must be a scalar, but {self.describe(node)}{mend}", place)
        return build.only(node)

    def square(self, node: Node, function: str, place: Place, mend: str = "") -> Node:
        if not self.may_match(*node.shape):
            raise SheetError(f"{function} needs a square matrix, but {self.describe(node)}{mend}", place)
        return node

    def spelt(self, shape: Shape) -> str:
        sizes = [self.resolve(size) for size in shape]
        words = ["?" if size.unknown else unparse(build.size_node(size)) for size in sizes]
        return "×".join(f"({word})" if " " in word else word for word in words)

    def describe(self, node: Node) -> str:
        return f"{brief(node)} is {'a scalar' if node.is_scalar else self.spelt(node.shape)}"

    def both(self, a: Node, b: Node) -> str:
        return f"{self.describe(a)} and {self.describe(b)}"


def solve_for(atom: Node, wanted: Size, actual: Size) -> Node | None:
    """The value of one of its size names that makes `wanted` equal `actual`; None if that takes a division."""
    count = dict(wanted.terms)[atom]
    rest = actual.plus(wanted.plus(Size(0, ((atom, count),)), -1), -1)
    if rest.constant % count or any(times % count for _, times in rest.terms):
        return None
    return build.size_node(Size(rest.constant // count, tuple((other, times // count) for other, times in rest.terms)))
