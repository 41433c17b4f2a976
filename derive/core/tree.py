"""The immutable, shape-checked expression tree that every other package reads.

Nodes are interned: equal trees are one object, so `is`, `==` and dictionary look-ups are constant time.
Trees share subtrees, so a traversal must memoise. Make nodes with `derive.core.build`.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

# Each primitive, with the layout of its arguments. "Spreads": an operand whose *static* shape is a scalar is
# spread over the entries of the other; any other two operands must have the same size.
PRIMITIVES = {
    "number": "`value`; `name` holds the digits of a decimal as typed or rounded ('0.70', '1e-3'), else ''",
    "pi": "",
    "name": "a symbol, a size or a definition of the sheet; `at` and its kin change it for all that depend on it",
    "local": "an index or a parameter, seen only inside its binder",
    "table": "`name` is its key in Sheet.tables",
    "add": "(a, b), spreads",
    "sub": "(a, b), spreads",
    "neg": "(a,)",
    "mul": "(a, b) entry by entry, spreads: both `2*A` and `A .* B`",
    "div": "(a, b) entry by entry, spreads",
    "pow": "(a, b) entry by entry, spreads",
    "matmul": "(a, b)",
    "matpow": "(square matrix, integer)",
    "transpose": "(a,)",
    "only": "(a,): a matrix that the givens make 1×1, as a scalar; an error if it has another size",
    "map": "(a,) or (a, b), spreads; `name` is a key of ENTRYWISE",
    "compare": "(a, b) entry by entry, spreads, 1 or 0; `name` is one of = != < <= > >=. `value` is 1 where "
    "b is the greatest or the least of some entries, and a is among them",
    "logic": "operands that hold when every entry is non-zero; 1 or 0; `name` is and, or, not; stops early",
    "reduce": "(a,) over all entries; `name` is sum, prod, max or min",
    "norm": "(a,)",
    "inv": "(a,)",
    "pinv": "(a,)",
    "det": "(a,)",
    "tr": "(a,)",
    "rank": "(a,)",
    "diag": "(vector,) to a diagonal matrix",
    "diagonal": "(square matrix,) to a vector",
    "eigenvalues": "(symmetric matrix,), descending",
    "eigenvectors": "(symmetric matrix,), unit columns whose first non-zero entry is positive",
    "nullspace": "(a,): a basis as columns, one for each free column of the reduced row echelon form",
    "eye": "(n,)",
    "ones": "(rows, cols)",
    "zeros": "(rows, cols)",
    "rows": "(a,), only where the size is known with the values alone",
    "cols": "(a,), likewise",
    "matrix": "scalar entries, row by row; `value` is the number of columns",
    "hcat": "blocks",
    "vcat": "blocks",
    "span": "(first, last): the vector of the integers between them, both included; it may be empty. `name` "
    "is '' where last ≥ first - 1 for certain, 'clamped' for any other whole ends, and 'unsized' for the rest",
    "index": "(a, rows, cols); a selector is an integer, a vector of integers or `all`; v[i] is (v, i, 1)",
    "all": "the selector `:`",
    "fold": "(index, source, body, condition); `name` is sum, prod, max, min, vcat or hcat. The index runs over the "
    "entries of a vector, or over `groups` or `batches`. [e for i…] is a vcat; [e for i…, j…] a vcat of hcats",
    "groups": "vectors that a loop takes one at a time",
    "batches": "(order, size): a loop takes `size` entries of the vector at a time; the last batch may be short",
    "apply": "arguments of the declared function `name`",
    "call": "(body, parameter, argument, …) of the defined function `name`; it means its body",
    "at": "(body, variable, value, …); the user typed the first `value` pairs, and the rest bind sizes anew",
    "iterate": "`value` triples (variable, start, update), then triples (index, source, condition)",
    "iterates": "as iterate, but the first variable at the start and after each step, one row each",
    "argmin": "(variable, objective); `name` is the domain, such as '', 'positive' or 'nonnegative integer'",
    "argmax": "as argmin",
    "solve": "(variable, left, right); `name` is the domain",
    "solutions": "as solve; one row for each solution, ascending, or one row with free parameters t1, t2, …",
    "separator": "(points as rows, labels): weights, bias last, that are positive exactly on the greater label",
    "features": "(x, u, v, k(u, v)): the feature vector at x of a polynomial kernel",
    "diff": "(e, scalar variable); a variable is a name, a local or an `index` of one",
    "grad": "(scalar, variable), in the shape of the variable",
    "jacobian": "(vector, variable); the entries of a matrix variable count row by row",
    "hessian": "(scalar, variable)",
}
DERIVATIVES = frozenset({"diff", "grad", "jacobian", "hessian"})
# The names of the calls that guard a derivative (see `calculus.guards`), which no function of a sheet can have.
HAS_VALUE, IS_REGULAR = "has a value", "is regular"
# Printed in worked solutions, never evaluated.
DISPLAY_ONLY = {
    "dots": "`name` is ⋯, ⋮ or ⋱",
    "augmented": "(left, right): a matrix with a bar",
    "words": "`name` is plain text",
}

# Entry-by-entry functions and how many arguments each takes. `step` is 0 below zero and 1 above; at zero it has
# no value, because it stands for the slope at a kink.
ENTRYWISE = dict.fromkeys(
    ("exp", "log", "log2", "log10", "factorial", "sqrt", "abs", "sign", "sin", "cos", "tan", "atan", "tanh"), 1
) | {"sigmoid": 1, "relu": 1, "step": 1, "erf": 1, "floor": 1, "ceil": 1, "max": 2, "min": 2}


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
        """True of a scalar too."""
        return self.cols == SINGLE

    @property
    def is_row(self) -> bool:
        return self.rows == SINGLE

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
    __slots__ = ("op", "args", "name", "value", "shape", "depth", "_free", "_order", "__weakref__")
    op: str
    args: tuple[Node, ...]
    name: str
    value: Fraction
    shape: Shape
    depth: int
    _free: dict[Node, None] | None
    _order: tuple | None

    def __new__(
        cls, op: str, args: tuple[Node, ...] = (), name: str = "", value: Fraction = _ZERO, shape: Shape = SCALAR
    ) -> Node:
        key = (op, args, name, value.numerator, value.denominator, shape)
        node = _INTERNED.get(key)
        if node is None:
            node = object.__new__(cls)
            node.op, node.args, node.name, node.value, node.shape = op, args, name, value, shape
            node.depth = 1 + max([arg.depth for arg in args], default=0)
            node._free = node._order = None
            _INTERNED[key] = node
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.args, self.name, self.value, self.shape)

    def __repr__(self) -> str:
        from derive.core.unparse import unparse

        return f"<{unparse(self)}>"

    @property
    def is_scalar(self) -> bool:
        return self.shape == SCALAR

    @property
    def is_variable(self) -> bool:
        return self.op in ("name", "local")

    @property
    def is_guard(self) -> bool:
        return self.op == "call" and self.name in (HAS_VALUE, IS_REGULAR)

    @property
    def order(self) -> tuple:
        """A sort key that is the same on every machine, which a node's hash is not."""
        if self._order is None:
            self._order = (self.op, self.name, self.value, tuple([arg.order for arg in self.args]))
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
    def bindings(self) -> list[tuple[Node, Node]]:
        """The (variable, value) pairs of an `at` or a `call`."""
        return list(zip(self.args[1::2], self.args[2::2]))

    @property
    def states(self) -> list[tuple[Node, Node, Node]]:
        """The (variable, start, update) triples of an iteration."""
        return self._triples()[: int(self.value)]

    @property
    def loops(self) -> list[tuple[Node, Node, Node]]:
        """The (index, source, condition) triples of an iteration, outermost first."""
        return self._triples()[int(self.value) :]

    def _triples(self) -> list[tuple[Node, Node, Node]]:
        return list(zip(self.args[0::3], self.args[1::3], self.args[2::3]))

    def scopes(self) -> list[tuple[Node, ...] | None]:
        """For each argument, the variables that this node binds in it; None where it is such a variable."""
        args = self.args
        match self.op:
            case "fold":
                return [None, (), args[:1], args[:1]]
            case "at" | "call":
                return [args[1::2], *[None, ()] * (len(args) // 2)]
            case "argmin" | "argmax" | "solve" | "solutions":
                return [None, *[args[:1]] * (len(args) - 1)]
            case "features":
                return [(), None, None, args[1:3]]
            case "iterate" | "iterates":
                scopes: list[tuple[Node, ...] | None] = [None, (), args[0::3]] * int(self.value)
                indices = args[3 * int(self.value) :: 3]
                for position in range(len(indices)):
                    scopes += [None, indices[:position], indices[: position + 1]]
                return scopes
        return [()] * len(args)

    def walk(self) -> Iterator[Node]:
        """Each distinct node of the tree once, parents first."""
        seen, pending = {self}, [self]
        while pending:
            node = pending.pop()
            yield node
            for arg in reversed(node.args):
                if arg not in seen:
                    seen.add(arg)
                    pending.append(arg)
