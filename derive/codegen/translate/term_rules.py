"""The table of rules, one for each primitive, and the translation of a whole expression."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.calculus.guards import NOT_REGULAR
from derive.codegen.arrays.arithmetic import add, compare, mul, plain, real, sub, truth
from derive.codegen.arrays.array_operations import OTHER, TRUTH
from derive.codegen.arrays.array_terms import (
    ONE,
    Tensor,
    Term,
    arranged,
    axes_of,
    code,
    constant,
    labelled,
    placeholders,
    walk,
)
from derive.codegen.translate import case_terms, integral_terms, loop_terms, matrix_terms, programme_terms, search_terms
from derive.codegen.translate.inputs import Inputs
from derive.codegen.translate.model_checks import model_checks
from derive.codegen.translate.tensors import CodeScope, Context, Matrix, copy_axis, new_axis, size_of, unit_axis
from derive.core import build, declared
from derive.core.errors import SheetError
from derive.core.names import is_typed
from derive.core.operations import LIMITING
from derive.core.tree import SINGLE, Node


class Program(NamedTuple):
    """`result` has no dimensions for a scalar, one for a vector and two for anything else."""

    checks: tuple[Term, ...]
    result: Term
    labels: Mapping[Term, str]


def _name(scope: CodeScope, node: Node) -> Matrix:
    if bound := scope.lookup(node):
        return bound
    context = scope.context
    inputs = Inputs(context.derived)
    if inputs.parameter(node.name) or (node.name in context.supplied and scope.parent is None):
        return inputs.matrix(inputs.argument(node.name))
    # Under --numpy a supplied value came from the formula, which can be used again.
    if node.name in context.supplied and not context.watched:
        raise SheetError(f"{node.name} can't be passed in, as this function changes what it depends on", node=node)
    meaning = context.derived.guarded_meaning(node.name)
    assert meaning is not None
    typed = context.derived.typed(node.name) or meaning
    # Inside a loop or an `at`, an impossible condition gives nan, so that a plot can leave a gap.
    for quotient in (*context.derived.sheet.query_guards.get(node.name, ()), typed) if scope.parent is None else ():
        if quotient.op == "div" and (cause := context.derived.sheet.failures.get(quotient)):
            _require(scope, build.compare("!=", quotient.args[1], build.ZERO), cause)
    matrix = scope.value(meaning)
    if meaning.shape.unknown:
        _require_shape(scope, node, meaning, matrix)
    if matrix.tensor.axes == matrix.axes and is_typed(node.name):
        context.labels.setdefault(matrix.tensor.term, node.name)
    return matrix


def _require_shape(scope: CodeScope, variable: Node, source: Node, matrix: Matrix) -> None:
    for wanted, written, axis in zip(variable.shape, source.shape, (matrix.row, matrix.column)):
        if not wanted.unknown and wanted != written:
            scope.same_size(new_axis(scope.size(build.size_node(wanted))), axis)


def _guarded(scope: CodeScope, node: Node) -> Matrix:
    """A derivative's formula, with checks that it holds. They ask for no argument that the formula does not need."""
    context, formula = scope.context, node.args[0]

    def open_symbols(part: Node) -> set[str]:
        names = (name for name in context.derived.depends_on(part) if context.derived.meaning(name) is None)
        return {name for name in names if not scope.lookup(context.derived.sheet.node(name))}

    matrix = scope.value(formula)
    for _, condition in node.bindings if context.watched or not context.supplied else ():
        if not open_symbols(condition) <= open_symbols(formula):
            continue
        term, axes = real(scope.scalar(build.total(build.entrywise("abs", condition))))
        if context.watched:
            message = NOT_REGULAR if node.guards_search else "what is differentiated has no value here"
            scope.require(Tensor(code("np.all({0} < np.inf)", term, kind=TRUTH)), message)
        else:
            # A generated function gives nan, as it does for log(-1), and a plot leaves a gap there.
            dims = [axis.size for axis in axes]
            unit = code("np.where({0} < np.inf, {1}, np.nan)[()]", term, real(ONE).term, dims=dims)
            matrix = matrix._replace(tensor=mul(real(matrix.tensor), Tensor(unit, axes)))
    return matrix


def _substitution(scope: CodeScope, node: Node) -> Matrix:
    if node.is_guard:
        return _guarded(scope, node)
    if node.op == "call" and node.is_built_in and node.name == "binomial":
        # Its factorials overflow long before it does.
        return scope.value(build.entrywise("binomial", *node.args[2::2]))
    inner = scope.within({variable.key: scope.value(value) for variable, value in node.bindings})
    if node.op == "at" and any(value.shape.unknown for value in node.args[2::2]):
        for variable, value in node.bindings:
            _require_shape(inner, variable, value, scope.value(value))
    return inner.value(node.args[0])


def _apply(scope: CodeScope, node: Node) -> Matrix:
    """A declared function is a Python callable, which gets and gives what a generated function does."""
    signature = scope.context.derived.sheet.signatures[declared.split_name(node.name)[0]]
    operands = []
    for arg, shape in zip(node.args, (*signature.parameters, *[build.SCALAR] * node.position_count)):
        matrix = scope.value(arg)
        wanted = (shape.rows != SINGLE or shape.cols != SINGLE, shape.cols != SINGLE)
        row, column = (copy_axis(axis) or unit_axis() if is_kept else None for axis, is_kept in zip(matrix[1:], wanted))
        operands.append(Matrix(real(scope.fit(matrix, row, column)), row, column))
    outer = axes_of(Tensor(operand.tensor.term, operand.outer_axes) for operand in operands)
    arrays = [arranged(operand.tensor, (*outer, *operand.axes)) for operand in operands]
    sides = declared.axes(signature, declared.split_name(node.name)[1])
    present = [len(sides) > 1 or side in sides for side in (0, 1)]
    template = f"call_declared({{0}}, {node.name!r}, {sum(present)}, {len(outer)}, {placeholders(len(arrays), 1)})"
    dims = [*[axis.size for axis in outer], *[None] * sum(present)]
    term = code(template, Term("argument", (), node.name, kind=OTHER), *arrays, dims=dims)
    axes = iter(labelled(term).axes[len(outer) :])
    row, column = (next(axes) if is_present else None for is_present in present)
    return Matrix(Tensor(term, (*outer, *filter(None, (row, column)))), row, column)


def _apply_each(scope: CodeScope, node: Node) -> Matrix:
    lead, tensors = matrix_terms.spread(scope, node)
    outer = axes_of(tensors)
    template = f"call_declared({{0}}, {node.name!r}, 0, {len(outer)}, {placeholders(len(tensors), 1)})"
    arrays = [arranged(real(tensor), outer) for tensor in tensors]
    term = code(template, Term("argument", (), node.name, kind=OTHER), *arrays, dims=[axis.size for axis in outer])
    return lead._replace(tensor=Tensor(term, tuple(outer)))


RULES: dict[str, Callable[[CodeScope, Node], Matrix]] = {
    "number": lambda _, node: Matrix(constant(node.value)),
    "pi": lambda *_: Matrix(Tensor(code("np.pi"))),
    **dict.fromkeys(("name", "local", "table"), _name),
    **matrix_terms.RULES,
    "logic": loop_terms.logic,
    "cases": case_terms.cases,
    "sort": case_terms.ascending,
    "fold": loop_terms.fold,
    "apply": _apply,
    "apply_each": _apply_each,
    **dict.fromkeys(("call", "at"), _substitution),
    **dict.fromkeys(("iterate", "iterates"), loop_terms.iteration),
    **dict.fromkeys(("argmin", "argmax"), search_terms.extremum),
    **dict.fromkeys(("solve", "solutions"), search_terms.equation),
    "inf": lambda *_: Matrix(Tensor(code("np.inf"))),
    **dict.fromkeys(LIMITING, integral_terms.limiting),
    "separator": search_terms.separator,
    "joint": programme_terms.joint,
}


def translate(derived: Derived, node: Node, watched: bool = False, supplied: frozenset[str] = frozenset()) -> Program:
    """The program that computes the node. See `Context` for `watched` and `supplied`."""
    scope = CodeScope(Context(derived, RULES, watched, supplied))
    for test, message in model_checks(derived, node):
        _require(scope, test, message)
    matrix = scope.value(derived.guarded(node))
    row = None if node.is_scalar else copy_axis(matrix.row) or unit_axis()
    column = None if node.shape.is_column else copy_axis(matrix.column) or unit_axis()
    tensor = scope.fit(matrix, row, column)
    if scope.context.steps:
        tensor = _nan_at_kinks(scope.context, derived.guarded(node), Matrix(tensor, row, column))
    result = Matrix(tensor, row, column).array()
    scope.limit(size_of(row).term, size_of(column).term)
    checks = tuple(scope.checks)
    return Program((*_declared_sizes(scope, (*checks, result)), *checks), result, scope.context.labels)


def _require(scope: CodeScope, test: Node, message: str) -> None:
    holds = scope.value(scope.context.derived.guarded(build.make("logic", test, kind="and")))
    scope.require(truth(holds.tensor), message.replace("{", "{{").replace("}", "}}"))


def _nan_at_kinks(context: Context, node: Node, value: Matrix) -> Tensor:
    """The value, or nan where it changes when the steps take other values at their kinks."""
    context.raises_steps = True
    scope, usual = CodeScope(context), real(value.tensor)
    other = real(scope.fit(scope.value(node), value.row, value.column))
    room = mul(real(constant(Fraction(1, 10**12))), add(plain("abs", usual), real(ONE)))
    return matrix_terms.nan_unless(compare("<=", plain("abs", sub(usual, other)), room), usual)


def _declared_sizes(scope: CodeScope, roots: tuple[Term, ...]) -> list[Term]:
    """Checks of the arguments whose declared sizes are formulas, as far as the other arguments settle those."""
    inputs, checks = Inputs(scope.context.derived), CodeScope(scope.context)
    arguments = dict.fromkeys(term for term in walk(*roots) if term.op == "argument")
    at_hand = {part for term in arguments for part in walk(term, *filter(None, term.dims))}
    for term in arguments:
        parameter = inputs.argument(term.detail) if None in term.dims else None
        sizes = [size for size in parameter.node.shape if size != SINGLE] if parameter and parameter.node else []
        for position, size in enumerate(sizes):
            if term.dims[position] or size.unknown:
                continue
            wanted = CodeScope(scope.context).count(build.size_node(size))
            actual = Tensor(term.size(position))
            is_known = all(part in at_hand for part in walk(wanted.term) if part.op == "argument")
            if is_known and sub(wanted, actual).value != 0:
                unit = "entries" if term.ndim == 1 else ("rows", "columns")[position]
                message = f"{term.detail} has {{0}} {unit}, but it needs {{1}}"
                checks.require(compare("=", actual, wanted), message, actual, wanted)
    return list(checks.checks)
