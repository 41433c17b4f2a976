"""Generated functions, ready to call."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, wraps
from inspect import signature
from itertools import count
from math import prod
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from derive.calculus.derived import Derived
from derive.codegen.runtime.arguments import PrecisionError, within_conditions
from derive.codegen.translate.inputs import Parameter
from derive.codegen.translate.tensors import MOST_ENTRIES
from derive.codegen.translate.term_rules import Program, translate
from derive.codegen.writing import runtime_source
from derive.codegen.writing.definition import Writer
from derive.codegen.writing.python_names import Names
from derive.core import limits, progress
from derive.core.errors import SheetError, TooLarge, Undefined
from derive.core.host_state import guarded
from derive.core.operations import ALL_SEARCHES, FACTORS, ITERATIONS, LIMITING, SPECTRAL
from derive.core.tree import Node
from derive.core.unparse import brief

BACKENDS = ("numpy", "mpmath")
# Results that take long to compute and that no rewrite looks into, so that later answers may start from them.
_CACHED_OPS = ITERATIONS | ALL_SEARCHES | SPECTRAL | FACTORS
# For each sheet, those results by their names, and the tables that have been read.
_COMPUTED: WeakKeyDictionary[Derived, dict[str, Any]] = WeakKeyDictionary()
_KEEP_LARGE_WORK: WeakSet[Derived] = WeakSet()
_SERIALS = count(1)


def lambdify(
    derived: Derived, target: str | Node, backend: str = "numpy", leaves_gaps: bool = False
) -> Callable[..., Any]:
    """A function that computes a name or an expression. Its keyword arguments are the symbols and the givens that it
    reads, and a given's value is its default; a defined name may be passed too, in place of its formula.
    Vectors are 1-D arrays, in and out, and scalars are floats."""
    if backend not in BACKENDS:
        raise ValueError(f"the backend is {' or '.join(map(repr, BACKENDS))}, not {backend!r}")
    if target in derived.sheet.functions:
        raise SheetError(f"{target} is a function; declare its arguments and name its value, as in a = {target}(…)")
    node = derived.sheet.node(target) if isinstance(target, str) else target
    writer = Writer(derived, precise=backend == "mpmath")
    defined = writer.defined_names()

    @cache
    @guarded
    def starting_from(supplied: frozenset[str]) -> Callable[..., Any]:
        return _generated(writer, node, translate(derived, node, supplied=supplied))[0]

    usual = starting_from(frozenset())

    @wraps(usual)
    def function(**arguments: Any) -> Any:
        try:
            if defined.keys().isdisjoint(arguments):
                return usual(**arguments)
            special = starting_from(frozenset(defined[name] for name in arguments if name in defined))
            wanted = signature(special).parameters
            arguments = {writer.py_names[defined[key]] if key in defined else key: x for key, x in arguments.items()}
            return special(**{key: value for key, value in arguments.items() if key in wanted or key not in defined})
        except ZeroDivisionError:
            raise ValueError("division by zero") from None
        except OverflowError:
            raise ValueError("a number is too large for floating point") from None

    if backend == "numpy":
        return within_conditions(function) if has_conditions(derived, node) and not leaves_gaps else function
    from derive.codegen.mpmath_backend import with_guard_digits

    return guarded(with_guard_digits(function))


def has_conditions(derived: Derived, node: Node) -> bool:
    """Whether its code may use a closed form that holds only for some arguments."""
    parts = derived.parts(derived.lower(node))
    return any(part.op in LIMITING or (part.op == "div" and part.args[1].op == "logic") for part in parts)


def numeric_value(derived: Derived, node: Node) -> np.ndarray:
    """The value in floating point, as a matrix, from the sheet's own givens."""
    computed = _COMPUTED.setdefault(derived, {})
    program = translate(derived, node, watched=True, supplied=frozenset(computed))
    steps = _Steps(node)
    function, parameters = _generated(Writer(derived), node, program, steps)
    needed = {key: entry.name for key, entry in parameters.items() if entry.default is None}
    if free := ", ".join(name for name in needed.values() if name not in computed):
        raise SheetError(f"--numpy needs numbers, but {brief(node)} depends on {free}, with no value", node=node)

    def with_more_range() -> Any:
        from derive.codegen.mpmath_backend import as_doubles

        return as_doubles(_generated(Writer(derived, precise=True), node, translate(derived, node, watched=True))[0])

    try:
        arguments = {key: computed[name] for key, name in needed.items()}
        steps.side = np.inf if arguments and derived in _KEEP_LARGE_WORK else steps.side
        value = _in_range(lambda: function(**arguments), with_more_range, steps)
    except MemoryError:
        raise TooLarge(f"{brief(node)} is too large for this computer's memory", node=node) from None
    except OverflowError:
        value = np.inf
    except (ArithmeticError, ValueError) as error:
        cause = str(error) or "division by zero"
        raise Undefined(f"{brief(node)} has no value in floating point: {cause}", node=node) from None
    if not np.isfinite(value).all():
        raise Undefined(f"{brief(node)} is too large for floating point", node=node)
    meaning = derived.meaning(node.name) if node.op == "name" else None
    if meaning and (meaning.op in _CACHED_OPS or (meaning.op == "matmul" and node.shape.is_column)):
        computed[node.name] = value
        if not steps.are_few:
            _KEEP_LARGE_WORK.add(derived)
    return np.array(value, ndmin=2).T if np.ndim(value) < 2 else value


def _in_range(run: Callable[[], Any], with_more_range: Callable[[], Any], steps: _Steps) -> Any:
    """What doubles give, unless they overflow, underflow or lose a matrix's rank. Small work is then done again in
    mpmath. Large work goes on after an underflow alone, which as a rule only drops what is negligible."""
    events: set[str] = set()
    try:
        with np.errstate(all="raise", over="call", under="call", call=lambda kind, _: events.add(kind)):
            value = run()
    except (ArithmeticError, ValueError) as error:
        if steps.are_few and (events or isinstance(error, np.linalg.LinAlgError | OverflowError | PrecisionError)):
            return with_more_range()
        raise
    if events and steps.are_few:
        return with_more_range()
    if "overflow" in events:
        raise OverflowError
    return value


def summary(derived: Derived, node: Node) -> str:
    """A definition's caption and formula, for a docstring."""
    definition = derived.sheet.definitions.get(node.name) if node.op == "name" else None
    if definition is None or definition.formula is None:
        return brief(node)
    return f"{definition.caption}: " * bool(definition.caption) + f"{node.name} = {brief(definition.formula, 200)}"


def given_value(derived: Derived, parameter: Parameter) -> Any:
    """The default of a parameter, as an array that cannot be changed or as a scalar."""
    node = parameter.default
    assert node is not None
    if node.op == "table":
        computed = _COMPUTED.setdefault(derived, {})
        if node.name not in computed:
            computed[node.name] = derived.sheet.tables[node.name].floats()
        value = computed[node.name]
    elif entries := _plain_entries(node):
        value = np.array(entries).reshape(-1, node.columns if node.op == "matrix" else 1)
    else:
        value = numeric_value(derived, node)
    value = _shaped(value, parameter).view()
    value.flags.writeable = False
    return value.item() if parameter.kind == "scalar" else value


def _precise_given(derived: Derived, parameter: Parameter) -> Callable[[], np.ndarray]:
    """A function for the default of a parameter, as that depends on the precision of each call."""
    node = parameter.default
    assert node is not None
    if node.op == "table":
        table = derived.sheet.tables[node.name]
        return lambda: _shaped(np.array(table.cells(), object).reshape(table.rows, table.cols), parameter)
    function, _ = _generated(Writer(derived, precise=True), node, translate(derived, node))
    return lambda: _shaped(np.array(function(), ndmin=1), parameter)


def _shaped(value: np.ndarray, parameter: Parameter) -> np.ndarray:
    return value.reshape(-1) if parameter.kind != "matrix" else value if value.ndim == 2 else value[:, None]


def _plain_entries(node: Node) -> list[float] | None:
    typed = node.args if node.op == "matrix" else [node]
    entries = [(-1, entry.args[0]) if entry.op == "neg" else (1, entry) for entry in typed]
    if any(entry.op != "number" or abs(entry.value) > 1e308 for _, entry in entries):
        return None
    return [float(sign * entry.value) for sign, entry in entries]


def _generated(
    writer: Writer, node: Node, program: Program, steps: _Steps | None = None
) -> tuple[Callable[..., Any], dict[str, Parameter]]:
    derived = writer.inputs.derived
    name = Names(writer.reserved).unique(node.name if node.op == "name" else "value")
    source, parameters = writer.write(name, node, program, summary(derived, node))
    # Tracebacks and inspect.getsource then show the lines.
    file = f"<derive {name} {next(_SERIALS)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    defaults = {py_name: entry for py_name, entry in parameters.items() if entry.default and entry.kind != "size"}
    if writer.precise:
        from derive.codegen.mpmath_backend import Pending, runtime

        namespace = dict(runtime())
        namespace["GIVENS"] = {key: Pending(_precise_given(derived, entry)) for key, entry in defaults.items()}
    else:
        namespace = runtime_source.imported(runtime_source.names_in(source))
        namespace["GIVENS"] = {py_name: given_value(derived, entry) for py_name, entry in defaults.items()}
        if steps:
            steps.side = max([1, *[side for given in namespace["GIVENS"].values() for side in np.shape(given)]])
            # Python's own floats overflow and underflow unseen.
            namespace["as_scalar"] = lambda value, _: np.float64(value)
    steps = steps or _Steps(node)
    namespace.update(INPUTS=writer.input_names(), watch=partial(_Watched, steps))
    namespace.update(within_limit=steps.within_limit, within_entries=steps.within_entries)
    exec(compile(source, file, "exec"), namespace)
    return namespace[name], parameters


class _Steps:
    """Keeps loops within the limit on steps, and reports how far the outermost iteration is."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.outer_steps = 1
        # The longest side of a given, a range or a size, and the most passes of a nest of loops.
        self.side: float = 1
        self.passes = 1

    @property
    def are_few(self) -> bool:
        """Whether mpmath, which is a thousand times slower, can do the work in a moment."""
        return self.side**3 * self.passes <= 40**3

    def within_limit(self, source: Sequence[Any]) -> Sequence[Any]:
        self.passes = max(self.passes, len(source) * self.outer_steps)
        if len(source) * self.outer_steps > limits.STEPS:
            raise TooLarge(f"{brief(self.node)} takes too many steps; the limit is {limits.STEPS:,}", node=self.node)
        return source

    def within_entries(self, *sides: int) -> bool:
        self.side = max(self.side, *sides)
        if prod(sides) > MOST_ENTRIES:
            message = f"{brief(self.node)} needs too large a range or matrix; the limit is {MOST_ENTRIES:,} entries"
            raise TooLarge(message, node=self.node)
        return True


class _Watched:
    """A loop's source that reports progress. Not a generator, as an inner loop goes over it many times."""

    def __init__(self, steps: _Steps, source: Sequence[Any]) -> None:
        self.steps, self.source = steps, source

    def __iter__(self) -> Iterator[Any]:
        outside, total = self.steps.outer_steps, len(self.steps.within_limit(self.source))
        self.steps.outer_steps *= total
        for done, value in enumerate(self.source):
            if outside == 1:
                progress.advance("steps", done, total)
            yield value
        self.steps.outer_steps = outside
