"""How each kind of expression is worked: by plain arithmetic, or by a method of its own."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build, detail
from derive.core.errors import SheetError
from derive.core.idioms import extreme_sought, is_taylor
from derive.core.operations import DERIVATIVES, LIMITING, SPREADING
from derive.core.tree import Node
from derive.exact.numbers.value import Formula
from derive.explain.worked import (
    derived_programmes,
    rebinding,
    worked_cases,
    worked_derivatives,
    worked_determinants,
    worked_eigen,
    worked_eigenvectors,
    worked_factors,
    worked_integrals,
    worked_iteration,
    worked_matrices,
    worked_programmes,
    worked_searches,
    worked_systems,
    worked_taylor,
)
from derive.explain.worked.calculation import Task
from derive.explain.worked.counting import work_sides
from derive.explain.worked.eigen_statements import is_eigenspaces
from derive.explain.worked.entry_by_entry import called
from derive.explain.worked.listings import is_list
from derive.explain.worked.numerals import laid_out, tree_size
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

Method = Callable[["Planner", Task, Quantity], None]

# Nodes in one row of a matrix that is written out, and in all of it.
_ROW_SIZE = 42
_EXPANDED_SIZE = 130
_SCALAR_SIZE = 170
_ALL_ENTRIES = 4
_TALLEST = 6


def method_for(planner: Planner, node: Node, scope: Scope) -> Method | None:
    """The method that works this operation; None where it is written out as part of a line."""
    match node.op:
        case "call" if is_eigenspaces(node):
            return worked_eigenvectors.by_eigenspaces
        case "call" if is_taylor(node):
            return worked_taylor.by_derivatives
        case "det" if worked_eigen.characteristic_forms(scope, node):
            return worked_eigen.by_expanding
        case "matmul" if worked_systems.projected(planner, node, scope):
            return worked_systems.by_projecting
        case "call" if node.is_built_in and node.name == "median":
            return worked_cases.by_the_middle
        case "at" | "call" | "div" | "mul" | "add" | "sub" if worked_searches.reads_a_formula_found(
            planner, node, scope
        ):
            return worked_searches.by_putting_in
        case "call":
            return None if node.is_built_in else by_definition
        case "at" if worked_derivatives.is_directional(planner, node, scope):
            return worked_derivatives.by_direction
        case "joint" if derived_programmes.is_derived(planner, node, scope):
            return derived_programmes.by_deriving_programme
        case "cols" if node.args[0].op == "nullspace":
            return worked_matrices.by_rank_and_nullity
        case "norm" if node.args[0].shape.is_column and planner.knows(_square(node.args[0]), scope):
            return by_known_square
        case "fold":
            return by_entries if node.kind in ("vcat", "hcat") else None
        case "matmul":
            return worked_systems.by_solving if worked_systems.is_system(planner, node, scope) else None
    return METHODS.get(node.op)


def by_arithmetic(planner: Planner, task: Task, result: Quantity) -> None:
    """Puts the numbers in: as whole matrices, entry by entry, or both."""
    expander, scope = planner.expander, task.scope
    if formula := planner.formula_behind(task.node, scope):
        planner.prepare(formula, scope)
        planner.plan_from(task.then(formula), result)
        return planner.remember(scope.shown(task.node), result)
    if worked_derivatives.only_derivative(task.node):
        return worked_derivatives.by_deriving(planner, task, result)
    if isinstance(result.value, Formula):
        if worked_derivatives.is_by_a_column(planner, task):
            return worked_derivatives.by_the_column(planner, task, result)
        worked_derivatives.derive_parts(planner, task)
    if worked_cases.is_settled(task.node, scope):
        return worked_cases.by_the_case(planner, task, result)
    if is_lone_entry(planner, task.node, scope):
        return _by_one_entry(planner, task, result)
    if task.node.op == "only":
        return planner.plan_from(task.then(task.node.args[0])._replace(forms=task.forms), result)
    node = expander.regrouped(task.node, scope)
    if node is not task.node and (method := method_for(planner, node, scope)):
        return method(planner, task._replace(node=node), result)
    rows, cols = scope.size(node)
    if min(rows, cols) > 1 and not result.stays_exact and (factors := _three_factors(planner, node, scope)):
        # Each product that is written down on the way costs a rounding, and so more digits in all before it.
        line = reduce(build.times, [expander.whole(factor, scope) for factor in factors])
        return planner.calculate(task, result, [line], line)
    first = expander.expanded(node, scope)
    if rows * cols == 1:
        return planner.calculate(
            task, result, [first] if tree_size(first) <= detail.shown(_SCALAR_SIZE, 1000) else [], first
        )
    expanded = laid_out(rows, cols, lambda i, j: expander.expanded(node, scope, i, j))
    room = detail.shown(1, 20)
    fits = tree_size(first) * min(cols, 8) <= _ROW_SIZE * room and tree_size(expanded) <= _EXPANDED_SIZE * room
    if node.op not in (*SPREADING, "matmul") or node.op in ("compare", "cases"):
        return planner.calculate(task, result, [expanded] if fits else [], expanded)
    whole = expander.whole(node, scope)
    multiplies = whole.contains("matmul")
    if multiplies:
        is_small = fits and not expanded.contains("dots") and (min(rows, cols) == 1 or rows * cols <= _all_entries())
        # Long factors take much room, and only repeat what is above.
        heights = [len(part.args) // part.columns for part in whole.walk() if part.op == "matrix"]
        is_long = whole.contains("dots") or max(heights, default=0) > detail.shown(_TALLEST, detail.FULL_SIDE)
        is_divided = node.op == "div" and node.args[1].is_scalar and min(rows, cols) > 1
        if is_small and is_divided:
            sums = laid_out(rows, cols, lambda i, j: expander.entry(node.args[0], scope, i, j))
            expanded = build.div(sums, expanded.args[0].args[1])
        templates = [whole] * (not is_long) + [expanded] * is_small
    else:
        is_combination = not whole.contains("map", "pow", "compare", "cases")
        is_scaled = node.op == "div" and node.args[1].is_scalar and expander.is_ready(node.args[0], scope)
        templates = [expanded] if fits and not is_scaled and (min(rows, cols) == 1 or not is_combination) else [whole]
    return planner.calculate(task, result, templates, expanded if whole.contains("dots") else whole)


def _all_entries() -> int:
    return detail.shown(_ALL_ENTRIES, detail.FULL_ENTRIES)


def by_definition(planner: Planner, task: Task, result: Quantity) -> None:
    """A call of the sheet's function. A long argument is worked first, and its number goes into the formula."""
    call, scope = task.node, task.scope
    for place in range(2, len(call.args), 2):
        argument = call.args[place]
        if argument.is_scalar and argument.contains("call", "fold", "reduce", "matmul") and not call.is_guard:
            value = planner.quantity(argument, scope)
            if value.is_short_rational and value.stays_exact:
                call = build.with_argument(call, place, value.exact_form())
    planner.plan_from(task.then(call.args[0], called(call, scope)), result)


def by_entries(planner: Planner, task: Task, result: Quantity) -> None:
    """A matrix given by a rule for its entries. If the rule takes work, a few entries show it."""
    expander, node, scope = planner.expander, task.node, task.scope
    rows, cols = scope.size(node)
    body, inner, *_ = expander.element(node, scope, 0, 0)
    parts = _outer_parts(best.args[0] if (best := extreme_sought(body)) else body)
    takes_steps = any(part.op in ("fold", "matmul") or method_for(planner, part, inner) for part in parts)
    is_listed = is_list(planner.derived, task.label, result.value)
    if not takes_steps and not is_listed:
        expanded = laid_out(rows, cols, lambda i, j: expander.expanded(node, scope, i, j))
        if tree_size(expanded) <= _EXPANDED_SIZE and tree_size(expanded) <= _ROW_SIZE * rows:
            return planner.calculate(task, result, [expanded], expanded)
    is_all = is_listed or rows * cols <= _all_entries() or (min(rows, cols) == 1 and rows * cols <= 6)
    few = [(0, 0), (0, 1), (1, min(2, cols - 1))] if min(rows, cols) > 1 else result.cells[:2]
    shown = {}
    for i, j in result.cells if is_all else few:
        body, inner, row, column = expander.element(node, scope, i, j)
        if inner.size(body) != (1, 1):
            shown[i, j] = planner.slots.entry(planner.quantity(body, inner), row, column)
            continue
        label = build.index(task.label, build.number(i + 1), build.number(j + 1))
        label = label if task.label.op == "name" else inner.shown(body)
        entry = planner.quantity(body, inner) if planner.knows(body, inner) and not is_listed else None
        shown[i, j] = planner.slots.entry(entry or planner.work(Task(label, body, inner, minor=True)), 0, 0)
    if is_all:
        return planner.calculate(task, result, [], laid_out(rows, cols, lambda i, j: shown[i, j]))
    planner.remark("The other entries follow in the same way.")
    return planner.calculate(task, result)


def by_known_square(planner: Planner, task: Task, result: Quantity) -> None:
    planner.plan_from(task.then(build.entrywise("sqrt", _square(task.node.args[0]))), result)


def _square(vector: Node) -> Node:
    return build.times(build.transpose(vector), vector)


def by_expanding_kernel(planner: Planner, task: Task, result: Quantity) -> None:
    planner.plan_from(task.then(planner.derived.lower(task.node)), result)


def by_statement(planner: Planner, task: Task, result: Quantity) -> None:
    """The value is stated, after whatever its conditions compare."""
    planner.prepare(task.node, task.scope)
    # A side that a condition skips may have no value.
    with suppress(SheetError):
        work_sides(planner, task.node, task.scope)
    planner.calculate(task, result)


def is_lone_entry(planner: Planner, node: Node, scope: Scope) -> bool:
    """Whether the node is one entry of a comprehension that no answer needs whole."""
    if node.op != "index" or not node.is_scalar or (matrix := node.args[0]).op != "name":
        return False
    formula = planner.formula(matrix.name)
    if formula is None or formula.op != "fold" or formula.kind != "vcat" or scope is not planner.root:
        return False
    return matrix.name not in planner.needed_whole and not planner.knows(matrix, scope)


def _by_one_entry(planner: Planner, task: Task, result: Quantity) -> None:
    matrix, *selectors = task.node.args
    i, j = (task.scope.integers(selector)[0] - 1 if selector is not build.ALL else 0 for selector in selectors)
    formula = planner.formula(matrix.name)
    assert formula is not None
    body, inner, row, column = planner.expander.element(formula, task.scope, i, j)
    entry = build.entry(body, row, column)
    planner.prepare(entry, inner)
    planner.plan_from(task.then(entry, inner), result)


def _three_factors(planner: Planner, node: Node, scope: Scope) -> list[Node]:
    if node.op != "matmul" or node.args[0].op != "matmul" or planner.knows(node.args[0], scope):
        return []
    factors = [*node.args[0].args, node.args[1]]
    return factors if all(planner.expander.is_ready(factor, scope) for factor in factors) else []


def _outer_parts(node: Node) -> list[Node]:
    """The nodes of a formula, but not those in the bodies of the functions that it calls."""
    args = node.args[2::2] if node.op == "call" else node.args
    return [node, *[part for arg in args for part in _outer_parts(arg)]]


METHODS: dict[str, Method] = {
    **dict.fromkeys(DERIVATIVES, worked_derivatives.by_deriving),
    **dict.fromkeys(("iterate", "iterates"), worked_iteration.by_iterating),
    **dict.fromkeys(("argmin", "argmax"), worked_searches.by_optimising),
    **dict.fromkeys(("solve", "solutions"), worked_searches.by_solving_equation),
    **dict.fromkeys(("rank", "nullspace"), worked_matrices.by_reducing),
    **dict.fromkeys(("logic", "apply", "apply_each", "table"), by_statement),
    **dict.fromkeys((*LIMITING, "inf"), worked_integrals.by_closing),
    "features": by_expanding_kernel,
    "separator": worked_searches.by_searching,
    "joint": worked_programmes.by_conditions,
    "sort": worked_cases.by_sorting,
    "at": rebinding.by_recomputing,
    "inv": worked_matrices.by_inverting,
    "pinv": worked_matrices.by_pseudo_inverting,
    "det": worked_determinants.by_determinant,
    "matpow": worked_matrices.by_powering,
    **worked_factors.METHODS,
    "eigenvalues": worked_eigen.by_characteristic_polynomial,
    "eigenvectors": worked_eigenvectors.by_null_spaces,
}
