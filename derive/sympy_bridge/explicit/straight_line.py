"""SymPy formulas kept as a list of short assignments, which SymPy differentiates and lambdifies line by line.

Written out as one expression, the Hessian of a small network would have millions of operations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import mpmath
import sympy

from derive.core.tree import reachable
from derive.sympy_bridge.explicit import mpmath_routines
from derive.sympy_bridge.explicit.mpmath_routines import Routine

# A longer fraction gets a line, so that mpmath rounds it and SymPy never factorises it.
_LONGEST_FRACTION_BITS = 64
# How often the integrands of one program are evaluated in all.
_MOST_SAMPLES = 1_000
_DECAY = {sympy.exp: lambda x: x, sympy.tanh: lambda x: 2 * x, sympy.erf: lambda x: x**2}


class Unreadable(Exception):
    """SymPy cannot build this formula, or not within the limit of work."""


class Program:
    """A straight-line program: each symbol is an argument or has a short formula in earlier symbols."""

    def __init__(self, work: int) -> None:
        # How many more entries may be built.
        self.work = work
        # Each symbol's formula, in the order of evaluation, and the symbols that the formula reads.
        self._lines: dict[Any, Any] = {}
        self._reads: dict[Any, list[Any]] = {}
        self._symbols: dict[Any, Any] = {}
        self._namespace: dict[str, Callable[..., Any]] = dict(mpmath_routines.KINKS)
        self._samples: float = _MOST_SAMPLES
        self._partial = cache(lambda symbol, by: self.named(self._lines[symbol].diff(by)))
        self._function = cache(self._new_function)

    def spend(self, work: int) -> None:
        self.work -= work
        if self.work < 0:
            raise Unreadable

    def variable(self, value: Any = None) -> Any:
        """A new symbol, equal to `value`. With none, it is an argument."""
        self.spend(1)
        symbol = sympy.Symbol(f"t{len(self._reads):06}", real=True)
        self._reads[symbol] = [] if value is None else sorted(value.free_symbols, key=lambda read: read.name)
        if value is not None:
            self._lines[symbol] = value
        return symbol

    def named(self, formula: Any) -> Any:
        """A symbol or a short fraction that stands for the formula."""
        if formula.is_Symbol or (formula.is_Rational and (formula.p * formula.q).bit_length() < _LONGEST_FRACTION_BITS):
            return formula
        if formula not in self._symbols:
            self._symbols[formula] = self.variable(formula)
        return self._symbols[formula]

    def call(self, routine: Routine, position: int, arguments: Iterable[Any]) -> Any:
        """One entry of what mpmath computes from the arguments. Its derivatives are mpmath's too."""
        return self.named(self._function(routine)(position, *arguments))

    def _new_function(self, routine: Routine) -> Any:
        name = f"routine{len(self._namespace)}"
        cached = lru_cache(8)(lambda _, numbers: routine(*map(mpmath.mpmathify, numbers)))
        self._namespace[name] = lambda position, *numbers: cached(mpmath.mp.prec, numbers)[position]
        derivative = cache(lambda place: self._function(mpmath_routines.derivative(routine, place)))
        # SymPy counts arguments from 1, and the first is the position.
        return type(name, (sympy.Function,), {"fdiff": lambda call, place: derivative(place - 2)(*call.args)})

    def accumulated(self, kind: str, output: Any, s: Any) -> Any:
        """The integral of the output over 0 < s < 1, or its sum over s = 0, 1, … Derivatives pass inside."""
        lines = self.varying([output], [s])
        read = dict.fromkeys([*[symbol for reads in lines.values() for symbol in reads], output])
        parameters = [symbol for symbol in read if symbol.is_Symbol and symbol not in lines and symbol != s]
        name, function = f"routine{len(self._namespace)}", self.lambdified([s, *parameters], [output])
        self._namespace[name] = partial(mpmath_routines.ACCUMULATIONS[kind], self._counted(function))

        def derivative(_: Any, place: int) -> Any:
            return self.accumulated(kind, self.gradient(output, [*parameters, s])[place - 2], s)

        return self.named(type(name, (sympy.Function,), {"fdiff": derivative})(0, *parameters))

    def _counted(self, function: Callable[..., list[Any]]) -> Callable[..., Any]:
        def counted(*numbers: Any) -> Any:
            # A higher precision means that a disagreement is being settled, which is worth more work.
            self._samples -= (200 / mpmath.mp.prec) ** 3
            if self._samples < 0:
                raise Unreadable
            return function(*numbers)[0]

        return counted

    def needed(self, outputs: Iterable[Any], known: Iterable[Any] = ()) -> list[Any]:
        """The symbols that the outputs rest on, in order, without looking behind the known ones."""
        symbols, ends = [output for output in outputs if output.is_Symbol], set(known)
        found = reachable(symbols, lambda symbol: [] if symbol in ends else self._reads[symbol])
        return sorted(found, key=lambda symbol: symbol.name)

    def varying(self, outputs: Iterable[Any], variables: Iterable[Any]) -> dict[Any, list[Any]]:
        """The lines between the variables and the outputs, each with the symbols that it reads."""
        reached, lines = set(variables), {}
        for symbol in self.needed(outputs, reached):
            if not reached.isdisjoint(self._reads[symbol]):
                reached.add(symbol)
                lines[symbol] = self._reads[symbol]
        return lines

    def gradient(self, output: Any, variables: Sequence[Any]) -> list[Any]:
        """The gradient of the output by the variables, in reverse mode."""
        lines = self.varying([output], variables)
        adjoints: dict[Any, list[Any]] = {symbol: [] for symbol in (*variables, *lines, output)}
        adjoints[output].append(sympy.S.One)
        for symbol, reads in reversed(lines.items()):
            weight = self.named(sympy.Add(*adjoints[symbol]))
            self.spend(len(reads))
            for read in reads:
                if read in adjoints:
                    adjoints[read].append(weight * self._partial(symbol, read))
        return [self.named(sympy.Add(*adjoints[variable])) for variable in variables]

    def scales(self, outputs: Iterable[Any]) -> list[Any]:
        """The values on the way to the outputs, and how closely each tanh, erf or sigmoid has come to its limit."""
        lines = [symbol for symbol in self.needed(outputs) if symbol in self._lines]
        calls = [call for symbol in lines for call in self._lines[symbol].atoms(*_DECAY)]
        return lines + [self.named(sympy.exp(_DECAY[call.func](*call.args))) for call in calls]

    def lambdified(self, arguments: Sequence[Any], outputs: Sequence[Any]) -> Callable[..., list[Any]]:
        """The outputs as an mpmath function of the arguments."""
        needed = [symbol for symbol in self.needed(outputs, arguments) if symbol not in arguments]
        if not self._lines.keys() >= set(needed):
            raise Unreadable  # They move with the variable of an integral, so the point does not settle them.
        lines = [(symbol, self._lines[symbol]) for symbol in needed]
        return sympy.lambdify(
            list(arguments),
            list(outputs),
            [self._namespace, "mpmath"],
            use_imps=False,
            cse=lambda results: (lines, results),
            docstring_limit=0,
        )
