"""Writes a whole function: its parameters, the reading of its arguments, its docstring and its body."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator
from itertools import product

from derive.calculus.derived import Derived
from derive.codegen.arrays.array_terms import walk
from derive.codegen.translate.inputs import Inputs, Parameter, kind_of
from derive.codegen.translate.term_rules import Program
from derive.codegen.writing.blocking import in_blocks
from derive.codegen.writing.function_body import Body
from derive.codegen.writing.python_names import Names, docstring
from derive.codegen.writing.routines import with_routines
from derive.codegen.writing.runtime_source import BUILT_INS, OWN_VARIABLES, helpers
from derive.core import build
from derive.core.declared import derivative_name, split_name
from derive.core.names import is_typed, split_size
from derive.core.tree import SINGLE, Node, Shape, Size
from derive.core.unparse import unparse

_READERS = {"scalar": "as_scalar", "vector": "as_vector", "row": "as_vector", "matrix": "as_matrix"}
_SYMMETRIC = frozenset({"symmetric", "positive definite", "positive semidefinite", "diagonal"})
WIDTH = 116


class Writer:
    """Writes the functions of one sheet, which all give its inputs the same Python names."""

    def __init__(
        self, derived: Derived, precise: bool = False, has_default: Callable[[Parameter], bool] = lambda _: True
    ) -> None:
        self.sheet, self.inputs, self.precise, self.has_default = derived.sheet, Inputs(derived), precise, has_default
        self.reserved = (*helpers(), *BUILT_INS, *OWN_VARIABLES)
        names, sheet = Names(self.reserved), derived.sheet
        typed = list(dict.fromkeys([*sheet.symbols, *sheet.signatures, *sheet.definitions]))
        typed.sort(key=lambda name: name in names.taken or not is_typed(name))
        self.py_names = {name: names.unique(name) for name in typed}
        self._names = names
        self.py_names |= {name: names.unique(name) for name in self._usual_derivatives()}
        self.py_names |= {name: names.numbered("table") for name in sheet.tables}
        declared = sorted(sheet.symbols, key=lambda name: sheet.symbols[name].place[:2])
        self.places = {name: place for place, name in enumerate(dict.fromkeys([*declared, *self.py_names]))}

    def _usual_derivatives(self) -> Iterator[str]:
        """The first and second derivatives of the declared functions, which may be passed even if they are not used."""
        for name, signature in self.sheet.signatures.items():
            orders = (product(range(len(signature.parameters)), repeat=order) for order in (1, 2))
            yield from dict.fromkeys(derivative_name(name, signature, by) for order in orders for by in order)

    def input_names(self) -> tuple[str, ...]:
        """What may be passed to any function of the sheet."""
        sheet = self.sheet
        typed = [name for name in self.py_names if is_typed(name) and name not in sheet.broken]
        inputs = [name for name in typed if name not in sheet.definitions or self._is_given(name)]
        passed = [py_name for name in inputs for py_name in (name, self.py_names[name])]
        return tuple(dict.fromkeys([*passed, *[self.py_names[name] for name in self._usual_derivatives()]]))

    def defined_names(self) -> dict[str, str]:
        """The names that are computed from others, by their own names and by their Python names."""
        sheet, inputs = self.sheet, set(self.input_names())
        names = [
            name for name in sheet.definitions if is_typed(name) and name not in inputs and name not in sheet.broken
        ]
        return {key: name for name in names if not sheet.is_size(name) for key in (name, self.py_names[name])}

    def _is_given(self, name: str) -> bool:
        return self.sheet.definitions[name].given is not None and self.inputs.parameter(name) is not None

    def write(self, name: str, node: Node, program: Program, summary: str) -> tuple[str, dict[str, Parameter]]:
        """The function's source, and its parameters by their Python names. A default is written GIVENS[name]."""
        program = with_routines(program)
        program = program if self.precise else in_blocks(program)
        terms = walk(*program.checks, program.result)
        found = [self.inputs.argument(term.detail) for term in terms if term.op == "argument"]
        for entry in (entry for entry in found if entry.name not in self.py_names):
            self.py_names[entry.name], self.places[entry.name] = self._names.unique(entry.name), len(self.places)
        arrays = sorted((entry for entry in found if entry.kind != "size"), key=self._place)
        sizes = dict.fromkeys(size for array in arrays for _, size, _ in self._sides(array) if size)
        loose = [entry for entry in found if entry.kind == "size" and entry.name not in sizes]
        # A size like rows(X) has no name that could be passed, so X is passed for its shape.
        owners = [self.inputs.parameter(split_size(entry.name)[1]) for entry in loose if not is_typed(entry.name)]
        arrays += [owner for owner in dict.fromkeys(owners) if owner and owner not in arrays]
        sizes = dict.fromkeys(size for array in arrays for _, size, _ in self._sides(array) if size)
        loose = [entry for entry in loose if entry.name not in sizes]
        parameters = {self.py_names[entry.name]: entry for entry in (*arrays, *loose)}
        heads = [self._head(py_name, entry) for py_name, entry in parameters.items()]
        names = Names([*self.reserved, *parameters, *[self.py_names[size] for size in sizes]])
        lines = [
            *docstring(self._description(node, summary, parameters)),
            *self._conversions(parameters),
            *self._sizes(arrays, loose),
            *Body(program, self.py_names, names, self.precise).lines(),
        ]
        head = _wrapped(f"def {name}", [f"{part}," for part in (*["*"] * bool(heads), *heads, "**other_inputs")], ":")
        return "\n".join([*head, *[f"    {line}" if line else "" for line in lines]]), parameters

    def _place(self, parameter: Parameter) -> tuple[bool, int]:
        return parameter.kind in ("scalar", "function"), self.places[parameter.name]

    def _head(self, py_name: str, parameter: Parameter) -> str:
        if parameter.default is not None and parameter.kind != "size" and self.has_default(parameter):
            return f"{py_name}=GIVENS[{py_name!r}]"
        is_renamed = py_name != parameter.name and not split_name(parameter.name)[1]
        return f"{py_name}=None" if parameter.kind == "size" or is_renamed else py_name

    def _sides(self, parameter: Parameter) -> Iterator[tuple[int, str | None, Size]]:
        """For each dimension of an array: its position, the size parameter in it if there is one, and its size."""
        sides = [size for size in parameter.node.shape if size != SINGLE] if parameter.node else []
        return ((position, self.inputs.size_name(size), size) for position, size in enumerate(sides))

    def _conversions(self, parameters: dict[str, Parameter]) -> list[str]:
        renamed = {py_name: entry.name for py_name, entry in parameters.items() if py_name != entry.name}
        lines = ["if other_inputs:", "    check_names(other_inputs, INPUTS)"]
        lines += [f"    {new} = other_inputs.get({old!r}, {new})" for new, old in renamed.items() if is_typed(old)]
        for py_name, entry in parameters.items():
            if entry.kind in _READERS:
                lines.append(f"{py_name} = {_READERS[entry.kind]}({py_name}, {py_name!r})")
        return lines

    def _sizes(self, arrays: list[Parameter], loose: list[Parameter]) -> list[str]:
        """Binds each size to the first array that has it, and compares the other arrays with it."""
        bound: dict[str, str] = {}
        misfits, involved = [], []
        for array in arrays:
            for position, name, size in self._sides(array):
                actual = f"{self.py_names[array.name]}.shape[{position}]"
                if name and name not in bound:
                    bound[name] = actual + (f" - {size.constant}" if size.constant else "")
                elif name:
                    misfits.append(f"{actual} != {self.py_names[name]}" + f" + {size.constant}" * bool(size.constant))
                elif size.fixed is not None:
                    misfits.append(f"{actual} != {size.fixed}")
                involved += [array] * (array not in involved and bool(name or size.fixed))
        lines = [f"{self.py_names[name]} = {value}" for name, value in bound.items()]
        if stated := ", ".join(f"{name!r}: {self.py_names[name]}" for name in bound if is_typed(name)):
            lines += ["if other_inputs:", f"    check_sizes(other_inputs, {{{stated}}})"]
        if misfits:
            declared = ", ".join(f"{array.name} : {_shape_text(array.node.shape)}" for array in involved if array.node)
            values = [f"{name}={name}" for name in (self.py_names[array.name] for array in involved)]
            lines += _wrapped("if ", [f"or {misfit}" if place else misfit for place, misfit in enumerate(misfits)], ":")
            raising = _wrapped("raise shape_error", [f"{part}," for part in (repr(declared), *values)])
            lines += [f"    {line}" for line in raising]
        lines += [self._loose_size(entry) for entry in loose]
        return lines + [
            f"check_symmetric({self.py_names[array.name]}, {array.name!r})"
            for array in arrays
            if array.kind == "matrix" and self.sheet.properties(array.name) & _SYMMETRIC
        ]

    def _loose_size(self, size: Parameter) -> str:
        py_name = self.py_names[size.name]
        inputs = self.input_names()
        symbols = [symbol.node for name, symbol in self.sheet.symbols.items() if name in inputs]
        holders = [
            f", {(self.py_names[node.name], position if kind_of(node) == 'matrix' else -1)!r}"
            for node in symbols
            for position, side in enumerate(node.shape)
            if not side.constant and self.inputs.size_name(side) == size.name
        ]
        default = build.to_size(size.default).fixed if size.default else None
        return f"{py_name} = as_size({py_name}, {py_name!r}, {default}, other_inputs{''.join(holders)})"

    def _description(self, node: Node, summary: str, parameters: dict[str, Parameter]) -> list[str]:
        lines = [*textwrap.wrap(summary, WIDTH - 8), ""]
        for py_name, entry in parameters.items():
            words = _shape_text(entry.node.shape) if entry.node and entry.kind != "size" else entry.kind
            if entry.default is not None:
                origin = "by default the sheet's value" if self.has_default(entry) else f"from {unparse(entry.default)}"
                words += f", {textwrap.shorten(origin, 80)}"
            lines.append(f"{py_name} : {words}")
        return [*lines, f"Returns : {_shape_text(node.shape)}"]


def _wrapped(start: str, parts: list[str], end: str = "") -> list[str]:
    """A statement whose parts stand on one line if they fit, and else on a line each, in brackets."""
    joined = " ".join(parts).removesuffix(",")
    if len(start + joined) < WIDTH - 12:
        return [start + (joined if start.endswith(" ") else f"({joined})") + end]
    return [f"{start}(", *[f"    {part}" for part in parts], f"){end}"]


def _shape_text(shape: Shape) -> str:
    sides = ["?" if size.unknown else unparse(build.size_node(size)) for size in shape]
    return "real" if shape.is_scalar else f"vector({sides[0]})" if shape.is_column else f"matrix({', '.join(sides)})"
