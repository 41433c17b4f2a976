"""What SymPy's `lambdify` prints for a formula: its own code for the scalars, around calls on arrays.

Its printers have no code for most matrix expressions on mpmath, and on NumPy some of theirs broadcast wrongly.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from derive.core.errors import SheetError
from derive.core.operations import FACTORS, SOLVED
from derive.sympy_bridge.sympy_objects import (
    UNKNOWN,
    Choice,
    ComplexRootOf,
    Determinant,
    Entry,
    Loop,
    Operation,
    Size,
    Trace,
    is_explicit,
    is_matrix,
)

# Only the generated code imports it.
_ARRAYS = "derive.codegen.sympy_arrays"
_METHODS = {
    Entry: "entry",
    MatrixElement: "entry",
    Size: "size",
    sympy.Identity: "eye",
    sympy.OneMatrix: "ones",
    sympy.ZeroMatrix: "zeros",
    Trace: "trace",
    Determinant: "determinant",
    sympy.Inverse: "power",
    sympy.MatPow: "power",
    sympy.MatAdd: "add",
    sympy.HadamardProduct: "multiply",
}


def source(expression: Any, shapes: Any, printer: Any, backend: str) -> str:
    """The expression as Python code for the backend. `shapes` are the (matrix, rows, cols) to check."""
    writer = type("Writer", (_Writer, type(printer)), {})(printer._settings)
    writer.module_imports, writer._not_supported = printer.module_imports, printer._not_supported
    writer.arrays = arrays = printer._module_format(f"{_ARRAYS}.{backend}_arrays")
    symbols = sorted(sympy.Tuple(expression, shapes).free_symbols, key=sympy.default_sort_key)
    values = [
        f"{arrays}.argument({printer._print(symbol)}, {symbol.name!r}, {symbol.rows == 1}, {symbol.cols == 1})"
        if is_matrix(symbol)
        else f"{arrays}.number({printer._print(symbol)})"
        for symbol in symbols
    ]
    checks = [Operation("sized", rows, cols, matrix) for matrix, rows, cols in shapes]
    return f"{arrays}.run({', '.join([writer.function(symbols, *checks, expression), *values])})"


class _Writer:
    """Each matrix is worked out once, when it is first needed, in the outermost function that knows its symbols."""

    arrays: str
    printmethod: str
    _settings: dict[str, Any]

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)  # type: ignore[call-arg]
        self.names = (f"_v{number}" for number in count())
        self.scopes: list[tuple[dict[Any, str], dict[Any, tuple[str, str]]]] = []

    def function(self, variables: Sequence[Any], *parts: Any) -> str:
        """A function that works out the parts and gives the last."""
        self.scopes.append(({variable: next(self.names) for variable in variables}, {}))
        results = [self._print(part) for part in parts]
        parameters, shared = self.scopes.pop()
        lines = [f"{name} := {self.arrays}.once(lambda: {code})" for name, code in shared.values()] + results
        body = lines[0] if len(lines) == 1 else f"({', '.join(lines)})[-1]"
        return f"(lambda {', '.join(parameters.values())}: {body})"

    def call(self, method: str, *parts: Any) -> str:
        return f"{self.arrays}.{method}({', '.join(p if isinstance(p, str) else self._print(p) for p in parts)})"

    def _print(self, part: Any, **settings: Any) -> str:
        if isinstance(part, sympy.Symbol | sympy.MatrixSymbol):
            return next(names[part] for names, _ in reversed(self.scopes) if part in names)
        if is_matrix(part):
            free = part.free_symbols
            _, shared = next((scope for scope in reversed(self.scopes) if free & scope[0].keys()), self.scopes[0])
            if part not in shared:
                shared[part] = next(self.names), self._matrix(part)
            return f"{shared[part][0]}()"
        if type(part) in _METHODS:
            return self.call(_METHODS[type(part)], *part.args)
        if isinstance(part, Choice):
            return self.call("number", "{1} if {0} else {2}".format(*map(self._print, part.args)))
        if isinstance(part, sympy.Subs | sympy.Derivative):
            return self._declared_derivative(part)
        if isinstance(part, sympy.Heaviside):
            # SymPy's code for it simplifies a Piecewise, which takes the matrices inside for scalars.
            x = sympy.Dummy(real=True)
            return f"{self.function([x], (1 + x / sympy.Abs(x)) / 2)}({self._print(part.args[0])})"
        if isinstance(part, sympy.factorial):
            return self._print(sympy.gamma(part.args[0] + 1, evaluate=False))
        if isinstance(part, sympy.CRootOf):
            return getattr(ComplexRootOf, self.printmethod)(part, self)
        if part is sympy.zoo:
            return self._print(sympy.nan)
        if part is sympy.E:
            # SymPy's name for it is e, which may be an argument.
            return self._print(sympy.exp(1, evaluate=False))
        return super()._print(part, **settings)  # type: ignore[misc]

    def _declared_derivative(self, part: Any) -> str:
        """A call of the function that is passed for it, under the name that generated code gives it."""
        slope, points = (part.expr, dict(zip(*part.args[1:]))) if isinstance(part, sympy.Subs) else (part, {})
        if not isinstance(slope, sympy.Derivative) or not isinstance(slope.expr, AppliedUndef):
            raise SheetError("lambdify has no code for a derivative that is not yet taken; call doit first")
        value = slope.expr
        by = sorted(value.args.index(variable) for variable in slope.variables)
        name = "diff_" * len(by) + value.name + "".join(f"_{k + 1}" for k in by if value.args[1:])
        return self._print(sympy.Function(name)(*[points.get(arg, arg) for arg in value.args]))

    def _matrix(self, part: Any) -> str:
        if type(part) in _METHODS:
            return self.call(_METHODS[type(part)], *part.args)
        if is_explicit(part):
            return self.call("matrix", *map(str, part.shape), *part)
        match part:
            case sympy.MatMul():
                scale, matrices = part.as_coeff_matrices()
                return self.call("product", scale, *matrices)
            case sympy.Transpose():
                return f"{self._print(part.arg)}.T"
            case sympy.FunctionMatrix():
                return self.call("tabulate", *part.shape, self.function(part.lamda.variables, part.lamda.expr))
            case Loop():
                return self._loop(part)
            case Operation():
                return self._operation(part)
        raise SheetError(f"lambdify has no code for {type(part).__name__} inside this formula")

    def _operation(self, part: Any) -> str:
        label, first = part.label, part.operands[0]
        if label in SOLVED:
            what = "search" if label == "joint" else label
            raise SheetError(f"this {what} has no closed form, and SymPy cannot search; sheet.lambdify can")
        if label == "bound":
            return self._print(first)
        if label == "sized":
            return self.call("sized", first, *part.shape, repr(first.name if first.is_symbol else "a matrix"))
        if label == "apply":
            # NumPy's or mpmath's function of the same name must not stand in for the sheet's.
            function = first.name if first.name in self._settings["user_functions"] else "None"
            return self.call("apply", function, repr(first.name), *part.shape, *part.operands[1:])
        if label in ("pinv", "rank", "eigenvalues", "eigenvectors", "nullspace", *FACTORS):
            return self.call("primitive", repr(label), first)
        return self.call(label, *part.operands)

    def _loop(self, loop: Any) -> str:
        body, levels, states = loop.args[3:]
        indices, variables = ([triple[0] for triple in triples] for triples in (levels, states))
        steps = [
            f"({self.function(indices[:place], values)}, {self.function(indices[: place + 1], test)})"
            for place, (_, values, test) in enumerate(levels)
        ]
        starts = [self._print(start) for _, start, _ in states]
        update = self.function(indices + variables, sympy.Tuple(*[update for _, _, update in states]))
        result = self.function(indices * (loop.label != "iterate") + variables, body)
        sizes = [0 if size == UNKNOWN else size for size in loop.args[1:3]]
        return self.call(
            "loop", repr(loop.label), *sizes, f"[{', '.join(steps)}]", f"[{', '.join(starts)}]", update, result
        )

    def _print_Tuple(self, parts: Any) -> str:
        return f"[{', '.join(map(self._print, parts))}]"
