"""argmin, solve and the like. A linear condition is solved in print; any other shows how the search certified it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from derive.algebra.simplify import simplify
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.operations import ALL_SEARCHES, SEARCHES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import unfold
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.formulas import has_givens
from derive.explain.worked.linearity import coefficients, is_cut_off, prepare_constants
from derive.explain.worked.listings import columns_of, phrase
from derive.explain.worked.numerals import is_printable, literal, tree_size
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope
from derive.explain.worked.stationary_points import classify, points_of
from derive.explain.worked.worked_equations import by_multiplying, written_out
from derive.explain.worked.worked_systems import solution_family, solve_system

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner
    from derive.solve.by_hand.write_up import Derivation

# A longer formula for a coefficient says less than its value does.
_LONGEST_COEFFICIENT = 24


def by_optimising(planner: Planner, task: Task, result: Quantity) -> None:
    variable, objective = task.node.args
    prepare_constants(planner, task, [variable])
    if _by_hand(planner, task, result):
        return None
    gradient = build.make("diff" if variable.is_scalar else "grad", objective, variable)
    if is_cut_off(task.scope, objective, variable):
        return by_searching(planner, task, result)
    if objective.name in planner.sheet.labels and planner.derived.formula_of(objective).kind == "prod":
        # The search takes the logarithm of a likelihood.
        planner.add_derivation(
            *planner.derived.derivation(build.with_argument(gradient, 0, build.entrywise("log", objective)))
        )
    elif "integer" not in task.node.domain:
        planner.add_derivation(*planner.derived.derivation(gradient))
    system = _linear_system(planner, task, gradient)
    if system is None:
        return by_searching(planner, task, result)
    kind = "convex quadratic, so it is least" if task.node.op == "argmin" else "concave quadratic, so it is greatest"
    words = f"The objective is a {kind} where its {'derivative' if variable.is_scalar else 'gradient'} is zero: "
    return _solve(planner, task, result, system, (words,))


def by_solving_equation(planner: Planner, task: Task, result: Quantity) -> None:
    variable, left, right = task.node.args
    prepare_constants(planner, task, [variable])
    for part in dict.fromkeys([*left.walk(), *right.walk()]):
        if part.op in ("diff", "grad"):
            planner.add_derivation(*planner.derived.derivation(part))
    if _by_hand(planner, task, result):
        return None
    if found := written_out(planner, task, result):
        return _by_derivation(planner, task, result, planner.derived.lower(task.node), found)
    if by_multiplying(planner, task._replace(label=label_for(planner.derived, task.label)), result):
        return None
    system = _linear_system(planner, task, build.sub(left, right))
    equation = build.compare("=", task.scope.shown(left), task.scope.shown(right))
    # The equation is stated in words, so the last line need not have it again.
    task = task._replace(is_stated=task.node.op == "solve" and not task.forms and not task.scope.bound)
    task = task if task.minor else task._replace(label=label_for(planner.derived, task.label))
    if is_any_number(planner.derived, task.node, result.value):
        planner.remark("So ", equation, " holds whatever ", variable, " is.")
        return planner.conclude(task)
    if system is None or (task.node.op == "solutions" and variable.is_scalar):
        if task.is_stated or system:
            planner.remark("Solve ", equation, " for ", variable, ".")
        return by_searching(planner, task, result)
    is_unknown = planner.derived.meaning(variable.name) is None and not task.scope.binding(variable)
    if is_unknown and not any(part.free for part in system):
        planner.prepare(build.sub(left, right), task.scope)
    if right is build.ZERO and left is build.times(system[0], variable) and not task.scope.bound:
        zeros = planner.new_quantity(right, task.scope.value(system[1]), False)
        return solve_system(planner, task, result, system[0], zeros, variable)
    is_standard = task.scope.bound or (left, right) == (build.times(system[0], variable), system[1])
    words = ("The system is ",) if is_standard else ("Collect the terms in ", variable, ": ", equation, " becomes ")
    # Where x = solve(A*u = b, u), the letter u has no other use.
    if is_standard and task.is_stated and task.label.op == "name" and task.label.shape == variable.shape:
        task = task._replace(caption=("Solve for ", task.label)) if task.caption == ("Solve for ", variable) else task
        return solve_system(planner, task, result, *system, task.label)
    return _solve(planner, task, result, system, words)


def _by_hand(planner: Planner, task: Task, result: Quantity) -> bool:
    """Plans the search's derivation, if it has one that gives its value. Numbers then go into the formula."""
    scope, search = task.scope, planner.derived.lower(task.node)
    is_called = bool(scope.bound) and result.value.is_formula and not scope.changes(task.node)
    if is_called:
        search = unfold(planner.derived.lower(scope.shown(task.node)), lambda _: None)
    variable, is_formula = search.args[0], result.value.is_formula
    # A system in whole matrices of numbers is better solved by elimination.
    has_entries = any(part.op == "index" and part.args[0] is variable for part in planner.derived.parts(search))
    has_entries = has_entries and not has_givens(planner.derived, search)
    if (scope.bound and not is_called) or not (is_formula or variable.is_scalar or has_entries):
        return False
    found = scope.evaluator.derivations.of(search)
    if found is None:
        return False
    if not is_formula:
        values = [scope.value(answer) for answer in found.answers]
        rows = points_of(task.node, result.value)
        if len(rows) != len(values) or not all(any(value.equals(row) for value in values) for row in rows):
            return False
    for name in planner.derived.depends_on(search):
        if (formula := planner.formula(name)) and formula.op in SEARCHES:
            planner.prepare(planner.sheet.node(name), scope)
    _by_derivation(planner, task, result, search, found)
    return True


def _by_derivation(planner: Planner, task: Task, result: Quantity, search: Node, found: Derivation) -> None:
    variable, is_formula, steps = search.args[0], result.value.is_formula, list(found.steps)
    task = task if task.minor else task._replace(label=label_for(planner.derived, task.label))
    is_final = search.op != "solutions" and is_formula and not has_givens(planner.derived, search)
    last = steps[-1].substeps[-1] if steps and steps[-1].substeps and search.op != "solutions" else None
    # A last line that gives the result is not followed by the result again.
    is_stated = last is not None and last.start is variable and not task.minor and not task.scope.bound
    if is_stated := is_stated and (is_final or (result.stays_exact and literal(found.answers[0]) is not None)):
        assert last is not None
        named = last._replace(start=task.label) if task.label.op == "name" else last
        steps[-1] = steps[-1]._replace(substeps=(*steps[-1].substeps[:-1], named))
    for step in steps:
        planner.note(step)
    if any(variable in test.free for test in found.conditions) and not planner.derived.free_symbols(search):
        planner.remark("No value of ", variable, " outside that range does better.")
    if task.caption in (("Minimiser",), ("Maximiser",)):
        subject = (" of ", search.args[1]) if search.args[1].op == "name" else ()
        task = task._replace(caption=(*task.caption, *subject, " over ", variable))
    if is_stated or (task.label is variable and variable.is_scalar and task.node.contains("rank")):
        planner.conclude(task)
    elif search.op == "solutions" and not is_formula:
        classify(planner, task, result)
        planner.calculate(task._replace(is_stated=True), result)
    elif search.op == "solutions" and not task.minor:
        planner.conclude(task, phrase(name=task.label.name))
    elif search.op == "solutions" or is_final:
        planner.conclude(task, task.label, Link("=", found.rows if search.op == "solutions" else found.answers[0]))
    else:
        planner.plan_from(task._replace(node=found.answers[0]), result)


def label_for(derived: Derived, label: Node) -> Node:
    """An equation's solution that has no name goes by that of its unknown, if that stands for nothing else."""
    if label.op != "solve" or derived.meaning(label.args[0].name):
        return label
    rivals = [find for find in derived.sheet.finds if find.node.op == "solve" and find.node.args[0] is label.args[0]]
    return label.args[0] if len(rivals) == 1 else label


def is_any_number(derived: Derived, search: Node, value: Value) -> bool:
    """Whether the solutions are given as a free parameter alone."""
    form = value.exact() if search.op == "solutions" and search.args[0].is_scalar and value.is_formula else None
    return (
        form is not None and form.op == "name" and form.name not in {*derived.sheet.symbols, *derived.sheet.definitions}
    )


def reads_a_formula_found(planner: Planner, node: Node, scope: Scope) -> bool:
    """Whether an `at`, or a call of the sheet's function in the node, puts in the result of a search with symbols."""
    parts = planner.derived.parts(*_put_in(node))
    if scope.bound or not any(part.op in ALL_SEARCHES for part in parts) or not scope.value(node).is_formula:
        return False
    return scope.evaluator.derivations.closed_form(node, True) is not None


def _put_in(node: Node) -> list[Node]:
    calls = [node] if node.op == "at" else [part for part in node.walk() if part.op == "call" and not part.is_built_in]
    return [value for call in calls for _, value in call.bindings if not value.reads_locals]


def by_putting_in(planner: Planner, task: Task, result: Quantity) -> None:
    """The value at an optimum: the formula found goes in, and the result is simplified."""
    derivations = task.scope.evaluator.derivations
    for value in _put_in(task.node):
        planner.prepare(value, task.scope)
    closed = derivations.closed_form(task.node, True)
    assert closed is not None
    lines = [line for line in dict.fromkeys([task.node, closed.substituted, closed.formula]) if line is not task.label]
    rules = {closed.formula: ("simplify",), closed.substituted: ("substitute",)}
    links = tuple(Link("=", line, rules.get(line, ())) for line in lines if is_printable(line))
    planner.note(Step(task.caption, task.label, links), task.minor)


def _solve(planner: Planner, task: Task, result: Quantity, system: tuple[Node, Node], words: Phrase) -> None:
    variable, (matrix, constants) = task.node.args[0], map(task.scope.shown, system)
    # A function may be called on the very name that it searches for.
    if any(free.name == variable.name for free in (*matrix.free, *constants.free)):
        variable = planner.new_letter(variable.name, variable.shape)
        words = ("With ", variable, " for the unknown, the condition is linear: ")
    value = task.scope.value(system[0])
    is_identity = value.rows == value.cols > 1 and value.equals(
        task.scope.value(build.make("eye", build.number(value.rows)))
    )
    collected = variable if is_identity else build.times(matrix, variable)
    planner.remark(*words, build.compare("=", collected, constants), ".")
    solve_system(planner, task, result, *system, variable, stated=True)


def by_searching(planner: Planner, task: Task, result: Quantity) -> None:
    scope = task.scope
    if task.node.op == "separator":
        planner.prepare(task.node, scope)
    steps = scope.evaluator.search_steps(planner.derived.guarded(task.node), scope.values)
    for step in steps:
        planner.note(step)
    classify(planner, task, result)
    if task.node.op == "solutions" and not (unknown := task.node.args[0]).shape.is_column:
        # Its value holds each matrix as a row, which is no way to state one.
        family = solution_family(scope, result.value, result.decimals, columns_of(scope, unknown))
        if family or (steps and task.label.op != "name"):
            return planner.conclude(task, family and unknown, *[Link("=", family)] if family else ())
    if steps and task.node.op == "solve" and task.label is task.node.args[0] and result.is_short_rational:
        return planner.conclude(task)
    return planner.calculate(task, result)


def _linear_system(planner: Planner, task: Task, zero: Node) -> tuple[Node, Node] | None:
    """A and b such that `zero` vanishes exactly where A·variable = b, if it is linear and the variable is free."""
    scope = task.scope
    linear = None if task.node.domain else coefficients(planner, zero, task.node.args[0], scope)
    if linear is None:
        return None
    matrix, constants = linear[0], build.neg(linear[1])
    factors = [build.number(factor) for factor in ((-1, -2) if task.node.op == "argmax" else (1, 2))]
    scaled = [(_divided(matrix, factor), _divided(constants, factor)) for factor in factors]
    system = min(scaled, key=lambda sides: sum(map(tree_size, sides)))
    left, right = build.times(system[0], task.node), system[1]
    if task.node.op != "solutions" and not scope.value(left).equals(scope.value(right)):
        return None
    if all(map(_is_tidy, system)):
        return system
    first, second = (planner.new_quantity(side, scope.value(side), scope.in_decimals(task.node)) for side in system)
    if not all(side.is_short_rational and max(side.size) <= 8 for side in (first, second)):
        return system
    return first.exact_form(), second.exact_form()


def _divided(node: Node, factor: Node) -> Node:
    if node.op in ("add", "sub", "neg"):
        return simplify(build.rebuild(node, [_divided(term, factor) for term in node.args]))
    return simplify(build.div(node, factor))


def _is_tidy(formula: Node) -> bool:
    is_assembled = formula.contains("matrix", "vcat", "hcat")
    return not is_assembled and tree_size(formula) <= _LONGEST_COEFFICIENT
