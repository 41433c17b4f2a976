"""The parameters of a generated function: the symbols, givens, sizes, tables and declared functions that it reads."""

from __future__ import annotations

from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.codegen.arrays.arithmetic import add
from derive.codegen.arrays.array_operations import OTHER, REAL, WHOLE
from derive.codegen.arrays.array_terms import Tensor, Term, constant
from derive.codegen.translate.tensors import Matrix
from derive.core.declared import split_name
from derive.core.tree import SINGLE, Node, Shape, Size


class Parameter(NamedTuple):
    """`kind` is scalar, vector, row, matrix, size or function. `default` is a value made of numbers alone."""

    name: str
    kind: str
    node: Node | None = None
    default: Node | None = None


def kind_of(node: Node) -> str:
    shape = node.shape
    return "scalar" if node.is_scalar else "vector" if shape.is_column else "row" if shape.is_row else "matrix"


class Inputs:
    def __init__(self, derived: Derived) -> None:
        self.derived, self.sheet = derived, derived.sheet

    def parameter(self, name: str) -> Parameter | None:
        """The parameter for a name; None for a name that is computed from others."""
        sheet = self.sheet
        if split_name(name)[0] in sheet.signatures:
            return Parameter(name, "function")
        if name in sheet.tables:
            table = sheet.tables[name]
            node = Node("table", label=name, shape=Shape(Size(table.rows), Size(table.cols)))
            return Parameter(name, kind_of(node), node, node)
        meaning, node = self.derived.meaning(name), sheet.node(name)
        if meaning is not None and (meaning.free or not sheet.definitions[name].given):
            return None
        kind = "size" if sheet.is_size(name) else kind_of(node)
        return Parameter(name, kind, node, self.derived.guarded_meaning(name))

    def argument(self, name: str) -> Parameter:
        """As `parameter`, but a name that is computed from others is taken as passed in."""
        return self.parameter(name) or Parameter(name, kind_of(node := self.sheet.node(name)), node)

    def size_name(self, size: Size) -> str | None:
        """The name of the size parameter p, if the size is p plus a constant."""
        if len(size.terms) != 1 or size.terms[0][1] != 1 or size.terms[0][0].op != "name":
            return None
        parameter = self.parameter(size.terms[0][0].name)
        return parameter.name if parameter and parameter.kind == "size" else None

    def matrix(self, parameter: Parameter) -> Matrix:
        """The term by which a function's body reads the parameter."""
        if parameter.node is None or parameter.kind == "size":
            return Matrix(Tensor(Term("argument", (), parameter.name, kind=WHOLE if parameter.node else OTHER)))
        shape = parameter.node.shape
        term = Term("argument", (), parameter.name, tuple(self._dim(size) for size in shape if size != SINGLE), REAL)
        return Matrix.of(term).transposed if parameter.kind == "row" else Matrix.of(term)

    def _dim(self, size: Size) -> Term | None:
        if size.fixed is not None:
            return constant(size.fixed).term
        name = self.size_name(size)
        return add(Tensor(Term("argument", (), name, kind=WHOLE)), constant(size.constant)).term if name else None
