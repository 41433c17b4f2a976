"""Matrices as tensors, and the scopes in which names have values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.codegen.arrays.arithmetic import compare, is_nonnegative, real, sub, whole
from derive.codegen.arrays.array_operations import OTHER, TRUTH, WHOLE
from derive.codegen.arrays.array_terms import ONE, ZERO, Axis, Tensor, Term, arranged, code, labelled, placeholders
from derive.codegen.arrays.contraction import relabel
from derive.codegen.arrays.selection import select
from derive.core.errors import TooLarge
from derive.core.tree import Node

# Entries of one range, or of one answer, under --numpy.
MOST_ENTRIES = 200_000_000
_MOST_SCOPES = 10_000
# Python compiles no more than 20 blocks one inside another.
_DEEPEST_LOOP = 16
Key = tuple[str, str]
_MISMATCH = "the shapes do not fit: a size of {0} meets a size of {1}"


class Matrix(NamedTuple):
    """An axis is None where the size is surely 1. The tensor's other axes are those of the sums that it stands in."""

    tensor: Tensor
    row: Axis | None = None
    column: Axis | None = None

    @staticmethod
    def of(term: Term) -> Matrix:
        """A plain array as a scalar, a column or a matrix, with new axes."""
        tensor = labelled(term)
        return Matrix(tensor, *tensor.axes)

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in (self.row, self.column) if axis)

    @property
    def outer_axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.tensor.axes if axis not in self.axes)

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.tensor, self.column, self.row)

    def flat(self) -> Matrix:
        """The entries as a column, row by row."""
        if self.row and self.column:
            return Matrix(*merged(self.tensor, self.row, self.column))
        return self if self.row else self.transposed

    def single(self) -> Matrix:
        """The matrix itself, for work that cannot be vectorised. Raises NeedsLoop if it varies with an index."""
        if self.outer_axes:
            raise NeedsLoop(self.outer_axes[0])
        return self

    def array(self) -> Term:
        """A plain array of reals, with as many dimensions as there are axes."""
        return arranged(real(self.single().tensor), self.axes)

    def grid(self) -> Term:
        """A plain array of reals with two dimensions."""
        return arranged(real(self.single().tensor), (self.row or unit_axis(), self.column or unit_axis()))

    def holding(self, term: Term) -> Matrix:
        """A matrix with the same axes and this array as its entries."""
        return Matrix(Tensor(term, self.axes), self.row, self.column)


class NeedsLoop(Exception):
    """Tells the sum or comprehension that owns the axis to run as a Python loop."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis


def unit_axis() -> Axis:
    return Axis(ONE.term)


def new_axis(size: Term) -> Axis | None:
    return None if Tensor(size).value == 1 else Axis(size)


def copy_axis(axis: Axis | None) -> Axis | None:
    return axis and Axis(axis.size)


def size_of(axis: Axis | None) -> Tensor:
    return Tensor(axis.size) if axis else ONE


@dataclass
class Context:
    """What all the scopes of one function share."""

    derived: Derived
    rules: Mapping[str, Callable[[CodeScope, Node], Matrix]]
    # Whether loops count their steps against the limit, and report their progress.
    watched: bool
    # Names that have formulas, but whose values are passed in.
    supplied: frozenset[str]
    # The scalar steps outside any loop, each with the value at its kink that it has if `raises_steps`.
    steps: dict[Node, Fraction] = field(default_factory=dict)
    raises_steps: bool = False
    scopes: int = 0
    labels: dict[Term, str] = field(default_factory=dict)
    # Each pair of sizes is compared one way round, so that its checks are one term.
    size_pairs: dict[frozenset[Tensor], tuple[Tensor, Tensor]] = field(default_factory=dict)


class CodeScope:
    """`checks` gathers what must hold before the values of the scope are computed."""

    def __init__(
        self,
        context: Context,
        parent: CodeScope | None = None,
        bindings: Mapping[Key, Matrix] | None = None,
        checks: dict[Term, None] | None = None,
        level: int = 0,
    ) -> None:
        self.context, self.parent, self.level = context, parent, level
        context.scopes += 1
        if context.scopes > _MOST_SCOPES or level > _DEEPEST_LOOP:
            limit = f"{_MOST_SCOPES:,} calls, sums and ats, and {_DEEPEST_LOOP} loops one inside another"
            raise TooLarge(f"the formula is too large to generate code for; the limit is {limit}")
        self.bindings = bindings or {}
        self._bound = sum(map(context.derived.reads.bit_of, self.bindings))
        self.checks = {} if checks is None else checks
        self._values: dict[Node, Matrix] = {}

    def within(self, bindings: Mapping[Key, Matrix]) -> CodeScope:
        return CodeScope(self.context, self, bindings, self.checks, self.level)

    def nested(self, bindings: Mapping[Key, Matrix]) -> CodeScope:
        """A scope with checks of its own: the body of a loop or a function."""
        return CodeScope(self.context, self, bindings, None, self.level + 1)

    def lookup(self, variable: Node) -> Matrix | None:
        found = self.bindings.get(variable.key)
        return self.parent.lookup(variable) if found is None and self.parent else found

    def value(self, node: Node) -> Matrix:
        if node not in self._values:
            if self.parent and not self.context.derived.reads[node] & self._bound:
                self._values[node] = self.parent.value(node)
            else:
                self._values[node] = self.context.rules[node.op](self, node)
        return self._values[node]

    def scalar(self, node: Node) -> Tensor:
        return self.fit(self.value(node), None, None)

    def count(self, node: Node) -> Tensor:
        """A whole number that is the same for every value of the indices around it."""
        return whole(Matrix(self.scalar(node)).single().tensor)

    def size(self, node: Node) -> Term:
        count = self.count(node)
        if not is_nonnegative(count):
            self.require(compare(">=", count, ZERO), "a size cannot be {0}", count)
        self.limit(count.term)
        return count.term

    def limit(self, *sizes: Term) -> None:
        """Keeps an array of these sizes within the limit, under --numpy."""
        if self.context.watched and any(Tensor(size).value != 1 for size in sizes):
            self.require(Tensor(code(f"within_entries({placeholders(len(sizes))})", *sizes, kind=TRUTH)), "")

    def require(self, condition: Tensor, message: str, *values: Tensor) -> None:
        if not condition.value:
            self.checks.setdefault(Term("require", tuple(t.term for t in (condition, *values)), message, kind=OTHER))

    def same_size(self, first: Axis | None, second: Axis | None) -> None:
        sizes = size_of(first), size_of(second)
        if sub(*sizes).value != 0:
            sizes = self.context.size_pairs.setdefault(frozenset(sizes), sizes)
            self.require(compare("=", *sizes), _MISMATCH, *sizes)

    def fit(self, matrix: Matrix, row: Axis | None, column: Axis | None) -> Tensor:
        """The entries of the matrix along the given axes, which must have its sizes."""
        tensor, labels = matrix.tensor, {}
        for own, wanted in ((matrix.row, row), (matrix.column, column)):
            self.same_size(wanted, own)
            if own and wanted:
                labels[own] = wanted
            elif own:
                tensor = select(tensor, own, ONE, lambda *_: None)
        return relabel(tensor, labels)

    def guards(self, nodes: Iterable[Node], variable: Term) -> dict[Key, Matrix]:
        """Bindings that tie what the filters test to `variable`, so that guarded work is not hoisted past them."""
        guarded, sheet = {}, self.context.derived.sheet
        for node in nodes:
            tested = [free for free in node.free if free.op == "local" and free.is_scalar and self.lookup(free)]
            for name in self.context.derived.depends_on(node) if is_index_free(node) else ():
                meaning = self.context.derived.meaning(name)
                if not sheet.is_size(name) and not (meaning and meaning.free):
                    tested.append(sheet.node(name))
            for free in tested:
                matrix = self.value(free)
                term, axes = matrix.tensor
                if not matrix.outer_axes and matrix.tensor.value is None:
                    term = Term("guarded", (term, variable), dims=term.dims, kind=term.kind)
                    guarded[free.key] = matrix._replace(tensor=Tensor(term, axes))
        return guarded


def is_index_free(node: Node) -> bool:
    """Whether it is a condition that reads no index."""
    return node.op in ("compare", "logic") and all(free.op != "local" for free in node.free)


def merged(tensor: Tensor, slow: Axis, fast: Axis) -> tuple[Tensor, Axis]:
    """The tensor with two axes made into one, which is returned too."""
    rest = [axis for axis in tensor.axes if axis not in (slow, fast)]
    axis = Axis(Term("map", (slow.size, fast.size), "mul", kind=WHOLE, wiring=((), ())))
    sizes = [axis.size, *[other.size for other in rest]]
    template = "{0}.reshape(" + placeholders(len(sizes), 1) + ")"
    term = code(template, arranged(tensor, [slow, fast, *rest]), *sizes, dims=sizes, kind=tensor.term.kind)
    return Tensor(term, (axis, *rest)), axis
