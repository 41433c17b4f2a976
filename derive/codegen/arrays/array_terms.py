"""Interned array terms, and tensors: terms whose axes carry labels.

A term knows its axes by position only, so equal work is one term and is computed once. A tensor that lacks an axis is
constant along it, which is how `ones` and a scalar in a sum cost nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from derive.codegen.arrays.array_operations import DETERMINANT, EXTREME, PRODUCT, REAL, WHOLE

Wiring = tuple[tuple[int, ...], ...]
_INTERNED: WeakValueDictionary[tuple, Term] = WeakValueDictionary()
_SERIALS = count()


class Term:
    """`wiring` numbers the axes of each operand: those of the result first, then those that are summed over."""

    __slots__ = ("op", "args", "detail", "dims", "kind", "wiring", "free", "extreme", "__weakref__")
    op: str
    args: tuple[Term, ...]
    detail: Any
    # None where only the value tells the size.
    dims: tuple[Term | None, ...]
    kind: str
    wiring: Wiring
    free: frozenset[Term]
    # Whether it may overflow or underflow where an expression that it stands in does not.
    extreme: bool

    def __new__(
        cls,
        op: str,
        args: tuple[Term, ...] = (),
        detail: Any = None,
        dims: tuple[Term | None, ...] = (),
        kind: str = REAL,
        wiring: Wiring = (),
    ) -> Term:
        key = (op, args, detail, dims, kind, wiring)
        term = _INTERNED.get(key)
        if term is None:
            term = _INTERNED[key] = object.__new__(cls)
            term.op, term.args, term.detail, term.dims, term.kind, term.wiring = key
            term.free = frozenset([term]) if op == "variable" else frozenset().union(*[arg.free for arg in args])
            if op in ("function", "loop"):
                term.free = term.free.difference(detail)
            if op in ("map", "contract"):
                term.extreme = detail in EXTREME or any(arg.extreme for arg in args)
            else:
                term.extreme = op == "code" and detail in (PRODUCT, DETERMINANT)
        return term

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def level(self) -> int:
        """How deep among loops and functions it has to be computed."""
        return max((variable.detail[1] for variable in self.free), default=0)

    def size(self, axis: int) -> Term:
        return self.dims[axis] or Term("length", (self,), axis, kind=WHOLE)

    def with_args(self, args: Iterable[Term]) -> Term:
        return Term(self.op, tuple(args), self.detail, self.dims, self.kind, self.wiring)

    def is_map(self, *names: str) -> bool:
        return self.op == "map" and self.detail in names

    def is_code(self, template: str) -> bool:
        return self.op == "code" and self.detail == template

    def is_code_like(self, *prefixes: str) -> bool:
        return self.op == "code" and self.detail.startswith(prefixes)


class Axis:
    """A label for an axis. Two tensors are aligned where they carry the same label."""

    __slots__ = ("size",)

    def __init__(self, size: Term) -> None:
        self.size = size


class Tensor(NamedTuple):
    term: Term
    axes: tuple[Axis, ...] = ()

    @property
    def value(self) -> Fraction | None:
        return self.term.detail if self.term.op == "constant" else None

    def operands(self) -> list[Tensor]:
        """The wired operands, in this tensor's labels. Axes that are summed over get new ones."""
        labels = dict(enumerate(self.axes))
        operands = []
        for arg, wires in zip(self.term.args, self.term.wiring):
            for position, wire in enumerate(wires):
                if wire not in labels:
                    labels[wire] = Axis(arg.size(position))
            operands.append(Tensor(arg, tuple([labels[wire] for wire in wires])))
        return operands


def walk(*roots: Term) -> Iterator[Term]:
    """Each distinct term once, after its arguments."""
    seen: set[Term] = set()
    pending = [(root, False) for root in reversed(roots)]
    while pending:
        term, finished = pending.pop()
        if finished:
            yield term
        elif term not in seen:
            seen.add(term)
            pending.append((term, True))
            pending += [(arg, False) for arg in reversed(term.args)]


def constant(value: int | Fraction) -> Tensor:
    value = Fraction(value)
    is_whole = value.denominator == 1 and abs(value) < 2**31
    return Tensor(Term("constant", (), value, kind=WHOLE if is_whole else REAL))


ZERO, ONE, TWO = constant(0), constant(1), constant(2)


def variable(name: str, level: int, dims: tuple[Term | None, ...] = (), kind: str = REAL) -> Term:
    return Term("variable", (), (name, level, next(_SERIALS)), dims, kind)


def code(template: str, *args: Term, dims: Sequence[Term | None] = (), kind: str = REAL) -> Term:
    return Term("code", args, template, tuple(dims), kind)


def placeholders(count: int, first: int = 0) -> str:
    """Such as '{0}, {1}, {2}'."""
    return ", ".join(f"{{{place}}}" for place in range(first, first + count))


def arange(first: Term, count: Term) -> Term:
    return Term("range", (first, count), None, (count,), WHOLE)


def labelled(term: Term) -> Tensor:
    """The term with a new label on each axis."""
    return Tensor(term, tuple([Axis(term.size(position)) for position in range(term.ndim)]))


def axes_of(tensors: Iterable[Tensor]) -> tuple[Axis, ...]:
    return tuple(dict.fromkeys(axis for tensor in tensors for axis in tensor.axes))


def wired(op: str, operands: Sequence[Tensor], axes: Sequence[Axis], detail: Any = None, kind: str = REAL) -> Tensor:
    """An operation on operands that are aligned by their labels. The result has `axes`."""
    numbers = {axis: number for number, axis in enumerate(axes)}
    sizes: dict[Axis, Term] = {}
    for operand in operands:
        for position, axis in enumerate(operand.axes):
            numbers.setdefault(axis, len(numbers))
            sizes.setdefault(axis, operand.term.size(position))
    wiring = tuple([tuple([numbers[axis] for axis in operand.axes]) for operand in operands])
    args = tuple([operand.term for operand in operands])
    return Tensor(Term(op, args, detail, tuple([sizes[axis] for axis in axes]), kind, wiring), tuple(axes))


def arranged(tensor: Tensor, axes: Sequence[Axis]) -> Term:
    """The tensor as a plain array with exactly these axes, which must include its own."""
    if tensor.axes == tuple(axes):
        return tensor.term
    own = {axis: tensor.term.size(position) for position, axis in enumerate(tensor.axes)}
    dims = tuple([own.get(axis, axis.size) for axis in axes])
    wires = tuple([axes.index(axis) for axis in tensor.axes])
    sizes = dims if len(axes) > len(own) else ()
    return Term("arrange", (tensor.term, *sizes), None, dims, tensor.term.kind, (wires,))


def oriented(tensor: Tensor, axes: Sequence[Axis]) -> Tensor:
    return Tensor(arranged(tensor, axes), tuple(axes))


def identity(row: Axis, column: Axis) -> Tensor:
    return Tensor(Term("identity", (row.size,), None, (row.size, row.size)), (row, column))
