"""A checked tree as SymPy formulas, entry by entry, at the sizes of one point.

It reads the tree as it was typed. Nothing here may use derive's own derivatives, simplifier or evaluator, as its
purpose is to catch their faults.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import TYPE_CHECKING, Any

import mpmath
import sympy
from sympy import Matrix

from derive.core import build
from derive.core.operations import DERIVATIVES, FACTORS, SINGULAR
from derive.core.programme import Programme
from derive.core.substitute import substitute
from derive.core.tree import RELATIONS, Node
from derive.sympy_bridge.explicit import mpmath_routines as routines
from derive.sympy_bridge.explicit.straight_line import Program, Unreadable
from derive.sympy_bridge.to_sympy import MAPS

if TYPE_CHECKING:
    from derive.calculus.derived import Derived
    from derive.refute.points import Point

# Past this side, a determinant has too many terms to write out.
_LARGEST_EXPANDED = 4
_LARGEST_EXACT_POWER = 64


class Formulas:
    """What all the scopes of one reading share. `arguments` are the symbols for the entries of the point."""

    def __init__(self, derived: Derived, point: Point, work: int) -> None:
        self.derived, self.sheet, self.point = derived, derived.sheet, point
        self.program = program = Program(work)
        self.arguments = [program.variable() for grid in point.grids.values() for _ in grid.entries]
        symbols = iter(self.arguments)
        self.free = {name: Matrix(*grid[:2], lambda *_: next(symbols)) for name, grid in point.grids.items()}
        self.free |= {name: Matrix([size]) for name, size in point.sizes.items()}
        # False once an index or a filter has been settled by the point's values.
        self.holds_at_other_points = True
        # True once Newton's method stands for a search, as it may find another stationary point.
        self.has_guess = False

    def of(self, node: Node) -> Any:
        """The node as a matrix of symbols and fractions of the program. Raises Unreadable."""
        return _EntryReader(self, {}, {}, False).get(node)

    def integer(self, entry: Any) -> int:
        if entry.is_Integer:
            return int(entry)
        self.holds_at_other_points = False
        needed = self.program.needed([entry])
        self.program.spend(len(needed))
        (number,) = self.program.lambdified(self.arguments, [entry])(*numbers_of(self.point))
        return int(mpmath.nint(number))


def numbers_of(point: Point) -> list[Any]:
    """The values of `Formulas.arguments`, at mpmath's present precision."""
    return [mpmath.mpf(x.numerator) / x.denominator for grid in point.grids.values() for x in grid.fractions or ()]


class _EntryReader:
    def __init__(self, formulas: Formulas, bound: dict[Node, Any], shared: dict[Node, Any], is_varied: bool) -> None:
        self.formulas, self.program, self.bound = formulas, formulas.program, bound
        # What reads no local has one value for as long as no name is bound anew.
        self._shared, self._own = shared, dict(bound)
        self.is_varied = is_varied

    def within(self, values: Mapping[Node, Any], is_varied: bool = False) -> _EntryReader:
        shared = self._shared if all(variable.op == "local" for variable in values) else {}
        return _EntryReader(self.formulas, {**self.bound, **values}, shared, self.is_varied or is_varied)

    def get(self, node: Node) -> Any:
        done = self._own if node in self._own or node.reads_locals else self._shared
        if node not in done:
            value = RULES[node.op](self, node)
            self.program.spend(len(value))
            done[node] = self.named(value)
        return done[node]

    def named(self, value: Any) -> Any:
        entries = value.flat()
        names = list(map(self.program.named, entries))
        return value if names == entries else Matrix(*value.shape, names)

    def integers(self, node: Node) -> list[int]:
        return [self.formulas.integer(entry) for entry in self.get(node).flat()]

    def integer(self, node: Node) -> int:
        return self.integers(node)[0]

    def holds(self, node: Node) -> bool:
        return bool(self.formulas.integer(_truth(self, node)))

    def loop(self, loops: Sequence[tuple[Node, Node, Node]]) -> Iterator[dict[Node, Any]]:
        """The values of the indices in each pass that the filters let through."""
        if not loops:
            yield {}
            return
        (index, source, condition), *inner = loops
        for step in _loop_values(self, source):
            self.program.spend(1)
            scope = self.within({index: step})
            if condition is build.ALWAYS or scope.holds(condition):
                yield from ({index: step, **others} for others in scope.loop(inner))

    def varying(self, variable: Node, start: Any) -> tuple[_EntryReader, Any]:
        """The scope in which the variable is new symbols, equal to `start`, and those symbols."""
        symbols = Matrix(*start.shape, list(map(self.program.variable, start.flat())))
        return self.within({variable: symbols}, is_varied=True), symbols

    def shape(self, node: Node) -> list[int]:
        """The declared rows and columns, with 0 for a size that only values settle."""
        return [0 if size.unknown else self.integer(build.size_node(size)) for size in node.shape]

    def filled(self, shape: Sequence[int], entry: Callable[[int, int], Any]) -> Any:
        self.program.spend(shape[0] * shape[1])
        return Matrix(*shape, entry)


_Rule = Callable[[_EntryReader, Node], Any]


def _name(scope: _EntryReader, node: Node) -> Any:
    formulas = scope.formulas
    if node.name in formulas.free:
        return formulas.free[node.name]
    definition = formulas.sheet.definitions.get(node.name)
    is_overridden = node.name in formulas.derived.used_givens
    # A derivative through a given that stands in for a formula is that of no function.
    if definition is None or (is_overridden and scope.is_varied):
        raise Unreadable
    typed = definition.given if is_overridden else definition.formula or definition.given
    assert typed is not None
    return scope.get(typed)


def _table(scope: _EntryReader, node: Node) -> Any:
    table = scope.formulas.sheet.tables[node.name]
    cells = cache(table.cells)
    return scope.filled((table.rows, table.cols), lambda i, j: sympy.Rational(cells()[i * table.cols + j]))


def _broadcast(function: Callable[..., Any], values: Sequence[Any]) -> Any:
    shape = next((value.shape for value in values if len(value) != 1), (1, 1))
    columns = [value.flat() * (shape[0] * shape[1] if len(value) == 1 else 1) for value in values]
    return Matrix(*shape, [function(*entries) for entries in zip(*columns, strict=True)])


def _entrywise(function: Callable[..., Any]) -> _Rule:
    return lambda scope, node: _broadcast(function, [scope.get(arg) for arg in node.args])


def _power(scope: _EntryReader, base: Any, exponent: Any) -> Any:
    is_long = base.is_Rational and exponent.is_Rational and max(abs(exponent.p), exponent.q) > _LARGEST_EXACT_POWER
    return (scope.program.variable(base) if is_long else base) ** exponent


def _extreme(scope: _EntryReader, kind: str, a: Any, b: Any) -> Any:
    """The max or min of two entries, by Abs, which SymPy builds many times as fast as Max."""
    spread = sympy.Abs(scope.program.named(a - b))
    return scope.program.named((a + b + (spread if kind == "max" else -spread)) / 2)


def _function(scope: _EntryReader, name: str, *entries: Any) -> Any:
    if name in ("max", "min", "relu"):
        return _extreme(scope, name.replace("relu", "max"), *(*entries, sympy.S.Zero)[:2])
    if name in routines.JUMPS and not entries[0].is_Rational:
        return scope.program.call(routines.JUMPS[name], 0, entries)
    return MAPS[name](*entries)


def _comparison(scope: _EntryReader, relation: str, a: Any, b: Any) -> Any:
    gap = scope.program.named(a - b)
    if gap.is_Rational:
        return sympy.S(int(bool(RELATIONS[relation](gap, 0))))
    return scope.program.call(routines.comparison(relation), 0, [gap])


def _truth(scope: _EntryReader, node: Node) -> Any:
    entries = scope.get(node).flat()
    return scope.program.named(sympy.Mul(*[_comparison(scope, "!=", entry, 0) for entry in entries]))


def _logic(scope: _EntryReader, node: Node) -> Any:
    if node.kind == "not":
        return Matrix([1 - _truth(scope, node.args[0])])
    # It short-circuits, as a later operand may have no value.
    return Matrix([int({"and": all, "or": any}[node.kind](map(scope.holds, node.args)))])


def _cases(scope: _EntryReader, node: Node) -> Any:
    """The point settles each case. A line of the program that no result rests on is never evaluated."""
    truths = scope.get(node.args[0]).applyfunc(lambda truth: scope.formulas.integer(_comparison(scope, "!=", truth, 0)))
    is_read = [len(truths) > 1 or not node.is_scalar or truths[0] == wanted for wanted in (1, 0)]
    branches = [scope.get(branch) if is_own else truths for branch, is_own in zip(node.args[1:], is_read)]
    return _broadcast(lambda truth, a, b: a if truth else b, [truths, *branches])


def _sort(scope: _EntryReader, a: Any) -> Any:
    entries = a.flat()
    for k in (k for end in range(len(a) - 1, 0, -1) for k in range(end)):
        scope.program.spend(2)
        entries[k : k + 2] = [_extreme(scope, kind, *entries[k : k + 2]) for kind in ("min", "max")]
    return Matrix(*a.shape, entries)


def _combined(scope: _EntryReader, kind: str, entries: Sequence[Any]) -> Any:
    if kind in ("sum", "prod"):
        return (sympy.Add if kind == "sum" else sympy.Mul)(*entries)
    return reduce(lambda a, b: _extreme(scope, kind, a, b), entries)


def _product(scope: _EntryReader, a: Any, b: Any) -> Any:
    scope.program.spend(len(a) * b.cols // 2)
    columns = b.T.tolist()
    entries = [
        sympy.Add(*[x * y for x, y in zip(row, column, strict=True)]) for row in a.tolist() for column in columns
    ]
    return scope.named(Matrix(a.rows, b.cols, entries))


def _matrix_power(scope: _EntryReader, node: Node) -> Any:
    a, exponent = scope.get(node.args[0]), scope.integer(node.args[1])
    factor = scope.named(_inverse(scope, a)) if exponent < 0 else a
    return reduce(lambda power, _: _product(scope, power, factor), range(abs(exponent)), sympy.eye(a.rows))


@cache
def _expansion(side: int) -> tuple[list[Any], Any, Any]:
    """A matrix of symbols, its determinant and its adjugate."""
    general = Matrix(side, side, sympy.symbols(f"a:{side * side}", real=True))
    return general.flat(), general.det(method="laplace"), general.adjugate(method="laplace")


def _by_mpmath(scope: _EntryReader, op: str, a: Any, rows: int, cols: int) -> Any:
    if not len(a):
        raise Unreadable
    scope.program.spend(len(a) * rows * cols // 4)
    routine, entries = routines.of_a_matrix(op, a.cols), a.flat()
    return Matrix(rows, cols, [scope.program.call(routine, place, entries) for place in range(rows * cols)])


def _determinant(scope: _EntryReader, a: Any) -> Any:
    if not 0 < a.rows <= _LARGEST_EXPANDED:
        return _by_mpmath(scope, "det", a, 1, 1)
    symbols, determinant, _ = _expansion(a.rows)
    return Matrix([scope.program.named(determinant.xreplace(dict(zip(symbols, a.flat()))))])


def _inverse(scope: _EntryReader, a: Any) -> Any:
    if not 0 < a.rows <= _LARGEST_EXPANDED:
        return _by_mpmath(scope, "inv", a, *a.shape)
    symbols, _, adjugate = _expansion(a.rows)
    cofactors = scope.named(adjugate.xreplace(dict(zip(symbols, a.flat()))))
    return _broadcast(operator.truediv, [cofactors, _determinant(scope, a)])


def _factor(scope: _EntryReader, node: Node) -> Any:
    a = scope.get(node.args[0])
    count = min(a.shape)
    shapes = dict(zip(SINGULAR, [(a.rows, count), (count, 1), (a.cols, count)]), spectral_norm=(1, 1))
    return _by_mpmath(scope, node.op, a, *shapes.get(node.op, a.shape))


def _kronecker(scope: _EntryReader, node: Node) -> Any:
    a, b = map(scope.get, node.args)
    shape = a.rows * b.rows, a.cols * b.cols
    return scope.filled(shape, lambda i, j: a[i // b.rows, j // b.cols] * b[i % b.rows, j % b.cols])


def _unary(function: Callable[[_EntryReader, Any], Any]) -> _Rule:
    return lambda scope, node: function(scope, scope.get(node.args[0]))


def _stacked(kind: str, blocks: Sequence[Any]) -> Any:
    return (Matrix.hstack if kind == "hcat" else Matrix.vstack)(
        *[block for block in blocks if len(block)] or blocks[:1]
    )


def _span(scope: _EntryReader, node: Node) -> Any:
    first, last = map(scope.integer, node.args)
    return scope.filled((max(last - first + 1, 0), 1), lambda i, _: first + i)


def _selected(scope: _EntryReader, a: Any, index: Node) -> Any:
    rows, cols = (
        list(range(length)) if selector is build.ALL else [position - 1 for position in scope.integers(selector)]
        for length, selector in zip(a.shape, index.args[1:])
    )
    if min([*rows, *cols], default=0) < 0:
        raise Unreadable
    return a.extract(rows, cols)


def _loop_values(scope: _EntryReader, source: Node) -> list[Any]:
    if source.op == "groups":
        return [scope.get(group) for group in source.args]
    entries = scope.get(source.args[0] if source.op == "batches" else source).flat()
    size = scope.integer(source.args[1]) if source.op == "batches" else 1
    return [Matrix(entries[start : start + size]) for start in range(0, len(entries), size)]


def _fold(scope: _EntryReader, node: Node) -> Any:
    index, source, body, condition = node.args
    terms = [scope.within(step).get(body) for step in scope.loop([(index, source, condition)])]
    if node.kind in ("hcat", "vcat"):
        return _stacked(node.kind, terms or [sympy.zeros(*scope.shape(node))])
    if not terms:
        return scope.filled(scope.shape(node), lambda *_: _combined(scope, node.kind, []))
    return _broadcast(lambda *entries: _combined(scope, node.kind, entries), terms)


def _bind(scope: _EntryReader, node: Node) -> Any:
    return scope.within({variable: scope.get(value) for variable, value in node.bindings}).get(node.args[0])


def _call(scope: _EntryReader, node: Node) -> Any:
    """A call's value. In `step(f) = w - grad(f, w)` the argument is passed as a formula, to be differentiated."""
    by_formula = {
        parameter: argument
        for part in node.args[0].walk()
        if part.op in DERIVATIVES and (variable := _variable_of(part)).op == "name"
        for parameter, argument in node.bindings
        if parameter in part.args[0].free and variable.name in scope.formulas.derived.depends_on(argument)
    }
    by_value = {parameter: scope.get(argument) for parameter, argument in node.bindings if parameter not in by_formula}
    return scope.within(by_value).get(substitute(node.args[0], by_formula))


def _variable_of(derivative: Node) -> Node:
    by = derivative.args[1]
    return by if by.is_variable else by.args[0]


def _states(scope: _EntryReader, node: Node) -> list[Any]:
    """The first variable at the start and after each step."""
    state = {variable: scope.get(start) for variable, start, _ in node.states}
    history = [state[node.args[0]]]
    for step in scope.loop(node.loops):
        inner = scope.within({**step, **state})
        state = {variable: inner.get(update) for variable, _, update in node.states}
        history.append(state[node.args[0]])
    return history


def _jacobian(scope: _EntryReader, outputs: Sequence[Any], variables: Sequence[Any]) -> Any:
    entries = [entry for output in outputs for entry in scope.program.gradient(output, variables)]
    return Matrix(len(outputs), len(variables), entries)


def _derivative(scope: _EntryReader, node: Node) -> Any:
    (target, by), variable = node.args, _variable_of(node)
    inner, symbols = scope.varying(variable, scope.get(variable))
    chosen = symbols if by.is_variable else _selected(scope, symbols, by)
    value = inner.get(target)
    first = _jacobian(scope, value.flat(), chosen.flat())
    if node.op == "hessian":
        return _jacobian(scope, first.flat(), chosen.flat())
    return first.reshape(*{"diff": value.shape, "grad": chosen.shape, "jacobian": first.shape}[node.op])


def _search(scope: _EntryReader, node: Node) -> Any:
    """A zero of the gradient, or of the difference of the sides: the one of least norm, if that is linear."""
    program, variable = scope.program, node.args[0]
    if "integer" in node.domain:
        raise Unreadable
    inner, symbols = scope.varying(variable, sympy.zeros(*scope.shape(variable)))
    unknowns = symbols.flat()
    if node.op == "solve":
        equations = inner.get(build.sub(*node.args[1:])).flat()
    else:
        equations = program.gradient(inner.get(node.args[1])[0], unknowns)
    jacobian = _jacobian(scope, equations, unknowns)
    if not node.domain and not program.varying(jacobian.flat(), unknowns) and set(unknowns).isdisjoint(jacobian.flat()):
        step = _product(scope, _by_mpmath(scope, "pinv", jacobian, jacobian.cols, jacobian.rows), Matrix(equations))
        return -step.reshape(*symbols.shape)
    return Matrix(*symbols.shape, _by_newton(scope, equations, unknowns))


def _joint(scope: _EntryReader, node: Node) -> Any:
    """A point that meets the equations, or the KKT conditions. Strict conditions play no part there."""
    program, programme, inner, blocks = scope.program, Programme.of(node), scope, []
    if node.goal == "solutions":
        raise Unreadable
    for variable in programme.unknowns:
        inner, symbols = inner.varying(variable, sympy.zeros(*scope.shape(variable)))
        blocks.append(symbols)
    kinds = ("=",) if node.goal == "solve" else ("=", "<=", ">=")
    limits = [*programme.stated, *[part for part in programme.implied if part.relation in kinds]]
    sides = [(part.relation, part.args[:: -1 if ">" in part.relation else 1]) for part in limits]
    gaps = [(relation, gap) for relation, pair in sides for gap in inner.get(build.sub(*pair)).flat()]
    unknowns, equations = [x for block in blocks for x in block.flat()], [gap for _, gap in gaps]
    if node.goal != "solve":
        weights = [program.variable(sympy.S.Zero) for _ in gaps]
        objective = inner.get(build.neg(programme.objective) if node.goal == "argmax" else programme.objective)
        parts = [program.gradient(part, unknowns) for part in (objective[0], *equations)]
        equations = [slope + sum(w * x for w, x in zip(weights, pulls)) for slope, *pulls in zip(*parts)]
        # Fischer and Burmeister's function is zero just where w ≥ 0, g ≤ 0 and wg = 0.
        equations += [g if kind == "=" else w - g - sympy.sqrt(w**2 + g**2) for w, (kind, g) in zip(weights, gaps)]
        unknowns, equations = [*unknowns, *weights], list(map(program.named, equations))
    found = dict(zip(unknowns, _by_newton(scope, equations, unknowns)))
    if node.goal == "multipliers":
        return Matrix([found[weight] for weight in weights[: scope.shape(node)[0]]])
    return blocks[node.position].xreplace(found)


def _by_newton(scope: _EntryReader, equations: list[Any], unknowns: list[Any]) -> list[Any]:
    program, scope.formulas.has_guess = scope.program, True
    lines = program.varying(equations, unknowns)
    read = dict.fromkeys([*[read for reads in lines.values() for read in reads], *equations])
    parameters = [symbol for symbol in read if symbol.is_Symbol and symbol not in lines and symbol not in unknowns]
    routine = routines.newton(program.lambdified([*unknowns, *parameters], equations), len(unknowns))
    return [program.call(routine, place, parameters) for place in range(len(unknowns))]


def _integral(scope: _EntryReader, node: Node) -> Any:
    """An integral over 0 < s < 1, by a change of variable, so that SymPy differentiates only its integrand."""
    program, (variable, body, *ends) = scope.program, node.args
    if not variable.is_scalar:
        raise Unreadable
    s = program.variable()
    ways = [(1 if end is build.INF else -1) if end.contains("inf") else 0 for end in ends]
    low, high = (sympy.S.Zero if way else scope.get(end)[0] for way, end in zip(ways, ends))
    x = low + (high - low) * s if not any(ways) else low + high + ways[1] * s / (1 - s) + ways[0] * (1 - s) / s
    if node.op == "series":
        x = low + s
    # Quadrature may miss a narrow peak on a long range.
    scope.formulas.has_guess |= any(ways)
    entries = scope.within({variable: Matrix([program.variable(x)])}, is_varied=True).get(body)
    return entries.applyfunc(lambda e: program.accumulated(node.op, program.named(e * x.diff(s)), s))


def _unreadable(_: _EntryReader, __: Node) -> Any:
    raise Unreadable


RULES: dict[str, _Rule] = {
    "number": lambda _, node: Matrix([sympy.Rational(node.value.numerator, node.value.denominator)]),
    "pi": lambda *_: Matrix([sympy.pi]),
    "name": _name,
    "table": _table,
    "add": _entrywise(operator.add),
    "sub": _entrywise(operator.sub),
    "neg": _entrywise(operator.neg),
    "mul": _entrywise(operator.mul),
    "div": _entrywise(operator.truediv),
    "pow": lambda scope, node: _entrywise(lambda *pair: _power(scope, *pair))(scope, node),
    "map": lambda scope, node: _entrywise(lambda *entries: _function(scope, node.function, *entries))(scope, node),
    "compare": lambda scope, node: _entrywise(lambda *pair: _comparison(scope, node.relation, *pair))(scope, node),
    "logic": _logic,
    "cases": _cases,
    "sort": _unary(_sort),
    "matmul": lambda scope, node: _product(scope, *map(scope.get, node.args)),
    "matpow": _matrix_power,
    "transpose": _unary(lambda _, a: a.T),
    "only": _unary(lambda _, a: a),
    "reduce": lambda scope, node: Matrix([_combined(scope, node.kind, scope.get(node.args[0]).flat())]),
    "norm": _unary(lambda scope, a: Matrix([sympy.sqrt(scope.program.named(sympy.Add(*[x**2 for x in a.flat()])))])),
    "inv": _unary(_inverse),
    "det": _unary(_determinant),
    "pinv": _unary(lambda scope, a: _by_mpmath(scope, "pinv", a, a.cols, a.rows)),
    "rank": _unary(lambda scope, a: _by_mpmath(scope, "rank", a, 1, 1)),
    "eigenvalues": _unary(lambda scope, a: _by_mpmath(scope, "eigenvalues", a, a.rows, 1)),
    "eigenvectors": _unary(lambda scope, a: _by_mpmath(scope, "eigenvectors", a, *a.shape)),
    **dict.fromkeys(FACTORS, _factor),
    "kron": _kronecker,
    "vec": _unary(lambda _, a: a.vec()),
    "tr": _unary(lambda _, a: Matrix([a.trace()])),
    "diag": _unary(lambda scope, a: scope.filled((len(a), len(a)), lambda i, j: a[i] if i == j else 0)),
    "diagonal": _unary(lambda _, a: a.diagonal().T),
    "eye": lambda scope, node: scope.filled([scope.integer(node.args[0])] * 2, lambda i, j: int(i == j)),
    "ones": lambda scope, node: scope.filled(list(map(scope.integer, node.args)), lambda *_: 1),
    "zeros": lambda scope, node: scope.filled(list(map(scope.integer, node.args)), lambda *_: 0),
    "rows": _unary(lambda _, a: Matrix([a.rows])),
    "cols": _unary(lambda _, a: Matrix([a.cols])),
    "matrix": lambda scope, node: Matrix([scope.get(arg)[0] for arg in node.args]).reshape(*scope.shape(node)),
    **dict.fromkeys(("hcat", "vcat"), lambda scope, node: _stacked(node.op, [scope.get(arg) for arg in node.args])),
    "span": _span,
    "index": lambda scope, node: _selected(scope, scope.get(node.args[0]), node),
    "fold": _fold,
    "call": _call,
    "at": _bind,
    "iterate": lambda scope, node: _states(scope, node)[-1],
    "iterates": lambda scope, node: Matrix([state.flat() for state in _states(scope, node)]),
    **dict.fromkeys(DERIVATIVES, _derivative),
    **dict.fromkeys(("argmin", "argmax", "solve"), _search),
    # These are one choice among many right answers, or a list that Newton's method cannot know to be whole.
    **dict.fromkeys(("nullspace", "separator", "features", "every", "solutions"), _unreadable),
    "joint": _joint,
    **dict.fromkeys(("integral", "series"), _integral),
    **dict.fromkeys(("limit", "inf"), _unreadable),
    # These have values only where something above binds, replaces or reads them.
    **dict.fromkeys(("local", "apply", "apply_each", "all", "groups", "batches"), _unreadable),
}
