"""The immutable, shape-checked expression tree that every other package reads.

Nodes are interned: equal trees are one object, so `is`, `==` and dictionary look-ups are constant time.
Trees share subtrees, so a traversal must memoise. Make nodes with `derive.core.build`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from derive.core.operations import OPS

# The names of the calls that guard a derivative (see `calculus.guards`), which no function of a sheet can have.
HAS_VALUE, IS_REGULAR = "has a value", "is regular"
# The name of the call that prints as the differential of its argument.
DIFFERENTIAL = "the differential of"
# The name of a call that only shows its body with the point at which it is taken, as ∇f(1, 1).
AT_POINT = "at a point"
# The name of a call that is p log p or p log(p/q), and prints so, but is 0 where p is.
WEIGHTED_LOG = "a weighted logarithm"
_Item = TypeVar("_Item")
_ARGUMENTS = operator.attrgetter("args")
Relation = Literal["", "=", "!=", "<", "<=", ">", ">="]
RELATIONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
NEGATED = {"=": "!=", "!=": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
Kind = Literal["", "sum", "prod", "max", "min", "vcat", "hcat", "and", "or", "not", "clamped", "unsized"]
Domain = Literal["", "positive", "nonnegative", "integer", "positive integer", "nonnegative integer"]


class Size(NamedTuple):
    """A constant plus whole multiples of scalar nodes (size names, mostly), or a size that only values settle."""

    constant: int
    terms: tuple[tuple[Node, int], ...] = ()
    unknown: bool = False

    @property
    def fixed(self) -> int | None:
        return None if self.terms or self.unknown else self.constant

    def plus(self, other: Size, times: int = 1) -> Size:
        if self.unknown or other.unknown:
            return UNKNOWN
        counts = dict(self.terms)
        for atom, count in other.terms:
            counts[atom] = counts.get(atom, 0) + times * count
        terms = sorted(((atom, count) for atom, count in counts.items() if count), key=lambda term: term[0].order)
        return Size(self.constant + times * other.constant, tuple(terms))


UNKNOWN = Size(0, (), True)
SINGLE = Size(1)


class Shape(NamedTuple):
    rows: Size
    cols: Size

    @property
    def is_scalar(self) -> bool:
        return self == SCALAR

    @property
    def is_column(self) -> bool:
        """Whether it has one column, as a scalar has too."""
        return self.cols == SINGLE

    @property
    def is_row(self) -> bool:
        return self.rows == SINGLE

    @property
    def is_matrix(self) -> bool:
        """Whether it is neither a scalar nor a vector."""
        return SINGLE not in self

    @property
    def unknown(self) -> bool:
        return any(size.unknown for size in self)

    @property
    def transposed(self) -> Shape:
        return Shape(self.cols, self.rows)

    @property
    def atoms(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(atom for size in self for atom, _ in size.terms))


SCALAR = Shape(SINGLE, SINGLE)
_ZERO = Fraction(0)
_INTERNED: WeakValueDictionary[tuple, Node] = WeakValueDictionary()


class Node:
    """An operation on its arguments. Its record says which fields it fills; the others are '', 0 or False."""

    __slots__ = (
        *("op", "args", "shape", "depth", "detail", "name", "value", "digits", "function", "relation", "kind"),
        *("domain", "text", "columns", "state_count", "typed_count", "is_built_in", "is_with_extreme"),
        *("goal", "position", "position_count", "subject_count", "_free", "_order", "__weakref__"),
    )
    op: str
    args: tuple[Node, ...]
    shape: Shape
    depth: int
    # The fields that it fills, as (label, amount): for comparing and copying nodes of any operation.
    detail: tuple[str, Fraction | int]
    # Of a variable, a table, or the function that is applied or called.
    name: str
    # Of a number: its value, and the digits of a decimal as typed or rounded, such as '0.70' or '1e-3'.
    value: Fraction
    digits: str
    # Of `map`: a key of `functions.FUNCTIONS`.
    function: str
    relation: Relation
    # Of `reduce`, `fold` and `logic`: how the parts are combined. Of `span`: '' where last ≥ first - 1 for certain,
    # 'clamped' for any other whole ends, and 'unsized' for the rest.
    kind: Kind
    # Of a search: the values that its variable may take.
    domain: Domain
    # Of `joint`: argmin, argmax, solve, solutions or multipliers, and which unknown's value it is, from 0.
    goal: str
    position: int
    subject_count: int
    text: str
    columns: int
    # Of an iteration: how many variables it updates.
    state_count: int
    # Of `at`: how many of its pairs the user typed. The rest bind sizes anew.
    typed_count: int
    # Of `apply`: how many of its last arguments are positions in a derivative that is more than a matrix.
    position_count: int
    is_built_in: bool
    # Of `compare`: whether b is the greatest or the least of some entries, and a is among them.
    is_with_extreme: bool
    _free: dict[Node, None] | None
    _order: tuple | None

    def __new__(
        cls, op: str, args: tuple[Node, ...] = (), label: str = "", amount: Fraction | int = 0, shape: Shape = SCALAR
    ) -> Node:
        key = (op, args, label, amount.numerator, amount.denominator, shape)
        node = _INTERNED.get(key)
        if node is None:
            if op not in OPS:
                raise KeyError(f"the operation {op} has no record in core.operations")
            node = object.__new__(cls)
            node.op, node.args, node.shape, node.detail = op, args, shape, (label, amount)
            node.name = node.digits = node.function = node.relation = node.kind = node.domain = node.text = ""
            node.goal = ""
            node.columns = node.state_count = node.typed_count = node.position_count = node.position = 0
            node.subject_count = 0
            node.is_built_in = node.is_with_extreme = False
            node.value = _ZERO
            if label:
                setattr(node, OPS[op].label, label)
            if amount:
                setattr(node, OPS[op].amount, amount)
            node.depth = 1 + max([arg.depth for arg in args], default=0)
            node._free = node._order = None
            _INTERNED[key] = node
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.args, *self.detail, self.shape)

    def __repr__(self) -> str:
        return f"({' '.join([self.op, *map(str, filter(None, self.detail)), *map(repr, self.args)])})"

    @property
    def is_scalar(self) -> bool:
        return self.shape == SCALAR

    @property
    def is_integer(self) -> bool:
        """Whether it is a whole number, written as one."""
        return self.op == "number" and self.value.denominator == 1

    @property
    def is_variable(self) -> bool:
        return self.op in ("name", "local")

    @property
    def key(self) -> tuple[str, str]:
        """The identity of a variable, whatever sizes its shape has been given."""
        return self.op, self.name

    @property
    def is_guard(self) -> bool:
        return self.op == "call" and self.name in (HAS_VALUE, IS_REGULAR)

    @property
    def guards_search(self) -> bool:
        """Whether it is the guard that a derivative can be taken through a search's result."""
        return self.op == "call" and self.name == IS_REGULAR

    @property
    def order(self) -> tuple:
        """A sort key that is the same on every machine, which a node's hash is not."""
        if self._order is None:
            self._order = (self.op, *self.detail, tuple([arg.order for arg in self.args]))
        return self._order

    @property
    def free(self) -> dict[Node, None]:
        """The names and locals that stand free in this tree, in order. It does not look into definitions."""
        if self._free is None:
            found: dict[Node, None] = {self: None} if self.is_variable else {}
            for arg, bound in zip(self.args, self.scopes()):
                if bound:
                    found.update({variable: None for variable in arg.free if variable not in bound})
                elif bound is not None:
                    found.update(arg.free)
            self._free = found
        return self._free

    @property
    def reads_locals(self) -> bool:
        """Whether a free variable of the tree is a local, and not a name of the sheet."""
        return any(variable.op == "local" for variable in self.free)

    @property
    def bindings(self) -> list[tuple[Node, Node]]:
        """The (variable, value) pairs of an `at` or a `call`."""
        return list(zip(self.args[1::2], self.args[2::2]))

    @property
    def states(self) -> list[tuple[Node, Node, Node]]:
        """The (variable, start, update) triples of an iteration."""
        return self._triples()[: self.state_count]

    @property
    def loops(self) -> list[tuple[Node, Node, Node]]:
        """The (index, source, condition) triples of an iteration, outermost first."""
        return self._triples()[self.state_count :]

    def _triples(self) -> list[tuple[Node, Node, Node]]:
        return list(zip(self.args[0::3], self.args[1::3], self.args[2::3]))

    def scopes(self) -> list[tuple[Node, ...] | None]:
        """For each argument, the variables that this node binds in it; None where it is such a variable."""
        return OPS[self.op].binds(self)

    def contains(self, *ops: str) -> bool:
        """Whether the tree has a node with one of these operations."""
        return any(part.op in ops for part in self.walk())

    def walk(self) -> Iterator[Node]:
        """Each distinct node of the tree once, parents first."""
        return reachable([self], _ARGUMENTS)


def reachable(roots: Iterable[_Item], successors: Callable[[_Item], Sequence[_Item]]) -> Iterator[_Item]:
    """The roots and all that `successors` leads to from them, each once, depth first and without recursion."""
    pending = list(dict.fromkeys(roots))[::-1]
    seen = set(pending)
    while pending:
        item = pending.pop()
        yield item
        for successor in reversed(successors(item)):
            if successor not in seen:
                seen.add(successor)
                pending.append(successor)
