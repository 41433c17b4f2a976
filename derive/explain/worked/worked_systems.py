"""Linear systems: the elimination, the normal equations, and the solution of least norm among many."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.lines import Demand
from derive.explain.worked.numerals import with_literals
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape
from derive.explain.worked.worked_elimination import Reduced, as_matrix, determinant, eliminate, is_small, rows_of

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

# With more unknowns, the normal equations are named but not formed.
_MOST_FORMED = 5
_MOST_DETERMINANT_ROWS = 3
_LARGEST_DENOMINATOR = 500
# Of two equations, if dividing by either first entry would start long fractions.
_LARGEST_PIVOT = 20
NO_SOLUTION = build.words("∅")


def inverted(node: Node) -> Node | None:
    """The matrix of which the node is the inverse or the pseudo-inverse."""
    is_power = node.op == "matpow" and node.args[1] in (build.neg(build.ONE), build.number(-1))
    return node.args[0] if node.op in ("inv", "pinv") or is_power else None


def is_system(planner: Planner, node: Node, scope: Scope) -> bool:
    """Whether a product is inv(A)*b or pinv(A)*b in numbers, and the inverse has no step yet."""
    left, right = node.args
    if inverted(left) is None or not right.shape.is_column or planner.knows(left, scope):
        return False
    return not scope.value(node).is_formula


def by_solving(planner: Planner, task: Task, result: Quantity) -> None:
    """inv(A)*b and pinv(A)*b, without the inverse."""
    (left, right), scope = task.node.args, task.scope
    matrix = left.args[0]
    unknown = task.label if task.label.op == "name" else planner.new_letter("x", task.node.shape)
    rows, cols = scope.size(matrix)
    if unknown is not task.label:
        planner.remark("Write ", unknown, " for ", task.label, ".")
    if left.op != "pinv":
        return solve_system(planner, task, result, matrix, right, unknown)
    if rows <= cols <= 8 and scope.value(build.times(matrix, task.node)).equals(scope.value(right)):
        return solve_system(planner, task, result, matrix, right, unknown)
    if rows == cols > 3 and not is_small(square := planner.quantity(matrix, scope)):
        line = build.times(build.make("pinv", planner.slots.whole(square)), planner.expander.whole(right, scope))
        return planner.calculate(task, result, [line] if rows <= 6 else [], line)
    gram, moments = (build.make("matmul", build.flipped(matrix), other) for other in (matrix, right))
    equations = build.compare("=", build.times(scope.shown(gram), unknown), scope.shown(moments))
    if cols <= _MOST_FORMED and scope.integers(build.make("rank", matrix)) == [cols]:
        opening = ("The columns of ", scope.shown(matrix), " are independent, so ", unknown, " is the only solution")
        planner.remark(*opening, " of the normal equations ", equations, ".")
    else:
        planner.remark("The pseudo-inverse gives the least-norm solution of the normal equations ", equations, ".")
    if cols > _MOST_FORMED:
        return planner.calculate(task, result)
    return solve_system(planner, task, result, gram, moments, unknown, stated=True)


def projected(planner: Planner, node: Node, scope: Scope) -> Node | None:
    """B*(pinv(B)*x), if that is what the product is, B has dependent columns, and the coefficients are not wanted."""
    if node.op != "matmul" or not node.shape.is_column or node.reads_locals or scope.bound:
        return None
    matrix, right = node.args
    if matrix.op == "matmul" and matrix.args[1].op == "pinv":
        matrix, right = matrix.args[0], build.make("matmul", matrix.args[1], right)
    if right in planner.asked or planner.knows(right, scope):
        return None
    right = (right.op == "name" and planner.formula(right.name)) or right
    if right.op != "matmul" or right.args[0] is not build.make("pinv", matrix) or planner.knows(right.args[0], scope):
        return None
    value = scope.value(matrix)
    if value.cols > _MOST_FORMED or None in (value.fractions(), scope.value(right.args[1]).fractions()):
        return None
    is_dependent = 0 < scope.integers(build.make("rank", matrix))[0] < value.cols
    return build.make("matmul", matrix, right) if is_dependent else None


def by_projecting(planner: Planner, task: Task, result: Quantity) -> None:
    """Every solution of the normal equations gives the same projection, so the plainest serves."""
    scope, product = task.scope, projected(planner, task.node, task.scope)
    assert product
    matrix, point = product.args[0], product.args[1].args[1]
    unknown = planner.new_letter("c", fixed_shape(scope.size(matrix)[1], 1))
    gram, moments = (build.make("matmul", build.flipped(matrix), other) for other in (matrix, point))
    combination = build.times(scope.shown(matrix), unknown)
    equations = build.compare("=", build.times(scope.shown(gram), unknown), scope.shown(moments))
    opening = (
        "The projection is ",
        combination,
        ", with a residual orthogonal to the columns of ",
        scope.shown(matrix),
    )
    planner.remark(*opening, ", so ", equations, ".")
    left, right = (planner.quantity(node, scope) for node in (gram, moments))
    if not is_small(left):
        return planner.calculate(task, result)
    reduced = eliminate(planner, ("Solve these normal equations by elimination:",), left, rows_of(planner, right))
    planner.remark(
        *("Not every column has a pivot, so the columns of ", scope.shown(matrix), " are dependent. All solutions "),
        *("give the same ", combination, ", so set each free unknown to 0:"),
    )
    chosen = planner.new_quantity(unknown, planner.slots.true_value(_particular(reduced)), result.decimals)
    planner.calculate(Task(unknown, unknown, scope, minor=True), chosen, [], _particular(reduced))
    chain = task._replace(node=build.times(matrix, unknown), scope=scope.with_quantity(chosen))
    return planner.plan_from(chain, result)


def solve_system(
    planner: Planner,
    task: Task,
    result: Quantity,
    matrix: Node,
    right: Node | Quantity,
    unknown: Node,
    stated: bool = False,
) -> None:
    """Works `matrix*unknown = right`, which has solutions. If it has many, the result is the one of least norm."""
    left = planner.quantity(matrix, task.scope)
    constants = right if isinstance(right, Quantity) else planner.quantity(right, task.scope)
    slots = planner.slots
    if task.node.op != "solutions" and (earlier := planner.solved.setdefault((left, constants), result)) is not result:
        planner.remark("This is the system that was solved above.")
        return planner.calculate(task.then(earlier.label, planner.root), result, [], slots.whole(earlier))
    # With a symbol on the right, only a system with one solution is sure to have any.
    has_symbols = left.value.is_formula or constants.value.is_formula
    if has_symbols and (task.node.op == "solutions" or not _is_regular(planner, left) or not result.has_closed_form):
        return planner.calculate(task, result)
    is_identity = left.size[0] == left.size[1] and all(left.fraction(i, j) == (i == j) for i, j in left.cells)
    if is_identity and is_small(left) and task.node.op != "solutions":
        return planner.calculate(task, result, [], slots.whole(constants))
    if left.size == (1, 1) and left.value.sign():
        quotient = build.div(slots.whole(constants), slots.whole(left))
        return planner.calculate(task, result, [quotient], quotient)
    if not is_small(left):
        is_regular = task.node.op == "matmul" and task.node.args[0].op != "pinv"
        recipe = build.times(build.make("inv" if is_regular else "pinv", slots.whole(left)), slots.whole(constants))
        return planner.calculate(task, result, [recipe] if max(left.size) <= 6 else [], recipe)
    equations = build.compare("=", build.times(left.label, unknown), constants.label)
    opening = ("Solve it",) if stated else ("Solve ", equations)
    if task.node.op != "solutions" and _is_unwieldy(planner, left, constants, result):
        planner.remark(*opening, " by Cramer's rule:")
        return _by_cramers_rule(planner, task, result, left, constants)
    caption = (*opening, " by elimination:")
    if (left, constants) in planner.reductions:
        planner.remark("This system was reduced above.")
    else:
        planner.reductions[left, constants] = eliminate(planner, caption, left, rows_of(planner, constants))
    reduced = planner.reductions[left, constants]
    if task.node.op == "solutions" and not result.value.rows:
        at = next(i for i, row in enumerate(reduced.rows) if i >= len(reduced.pivots) and row[-1] is not build.ZERO)
        planner.remark(f"Row {at + 1} has only zeros on the left, but not on the right, so there is no solution.")
        return planner.conclude(task, task.label, Link("=", NO_SOLUTION))
    if len(reduced.pivots) == left.size[1] and task.node.op == "solutions" and task.label.op != "name":
        planner.remark("Every unknown has a pivot, so there is just one solution.")
        point = planner.new_quantity(unknown, slots.true_value(_particular(reduced)), result.decimals)
        return planner.conclude(task, unknown, Link("=" if point.has_closed_form else "≈", point.exact_form()))
    if len(reduced.pivots) == left.size[1]:
        return planner.calculate(task, result, [], _particular(reduced))
    if task.node.op == "solutions":
        family = solution_family(planner.root, result.value, result.decimals, 1)
        if family is None:
            return planner.calculate(task, result)
        planner.remark("Each unknown without a pivot is free, and the rows give the others:")
        start = task.label if task.label.op == "name" else unknown
        return planner.conclude(task, start, Link("=", family, ("for any ", *listed([(t,) for t in family.free]))))
    return _least_norm(planner, task, result, reduced, unknown)


def solution_family(scope: Scope, row: Value, decimals: bool, columns: int) -> Node | None:
    """p + t₁v₁ + …, for the one row in which `solutions` gives the many solutions of a linear system."""
    form = row.exact() if row.is_formula and row.rows == 1 < row.cols else None
    sheet = scope.derived.sheet
    if form is None or any(free.name in sheet.symbols or free.name in sheet.definitions for free in form.free):
        return None

    def point(chosen: Node | None) -> Node:
        return build.transpose(substitute(form, {free: build.number(int(free is chosen)) for free in form.free}))

    terms = []
    for parameter in (None, *sorted(form.free, key=lambda free: (len(free.name), free.name))):
        vector = scope.value(point(None) if parameter is None else build.sub(point(parameter), point(None)))
        if (written := Value(row.cols // columns, columns, vector.cells).exact()) is None:
            return None
        written = with_literals(written, decimals)
        if parameter or any(entry.sign() != 0 for entry in vector.entries()):
            terms.append(build.mul(parameter, written) if parameter else written)
    return reduce(build.add, terms)


def _is_regular(planner: Planner, left: Quantity) -> bool:
    """Whether the matrix is square, small enough for Cramer's rule, and has a determinant that is not plainly 0."""
    if not left.size[0] == left.size[1] <= _MOST_DETERMINANT_ROWS:
        return False
    value = planner.slots.true_value(build.make("det", planner.slots.whole(left)))
    return value.sign() != 0 if value.is_formula else bool(value.sign())


def _is_unwieldy(planner: Planner, left: Quantity, constants: Quantity, result: Quantity) -> bool:
    """Whether the system is non-singular and its elimination would need long fractions, or round at every pivot."""
    if not _is_regular(planner, left):
        return False
    if left.value.is_formula or constants.value.is_formula:
        return left.value.is_formula
    exact = [left.fraction(0, 0), *[result.fraction(*cell) for cell in result.cells]]
    if None in exact or not (left.stays_exact and constants.stays_exact):
        return True
    pivot, *solution = (entry or Fraction(0) for entry in exact)
    if left.size == (2, 2) and all(abs(left.fraction(i, 0) or Fraction(0)) > _LARGEST_PIVOT for i in (0, 1)):
        return True
    return max(abs(pivot.numerator), *[entry.denominator for entry in solution]) > _LARGEST_DENOMINATOR


def _by_cramers_rule(planner: Planner, task: Task, result: Quantity, left: Quantity, constants: Quantity) -> None:
    rows, right, slots = rows_of(planner, left), rows_of(planner, constants), planner.slots
    found = []
    for column in (None, *range(len(rows))):
        changed = [[b if j == column else a for j, a in enumerate(row)] for row, (b,) in zip(rows, right)]
        whole = build.make("det", as_matrix(changed))
        letter = planner.new_letter("Delta" if column is None else f"Delta{column + 1}")
        value = planner.new_quantity(letter, slots.true_value(whole), result.decimals)
        lines = [whole, determinant(changed)] if len(rows) == 2 else [whole]
        planner.calculate(Task(letter, letter, planner.root, minor=True), value, lines, whole)
        found.append(value)
    common, *others = found
    say_if_nonzero(planner, common)
    formula = build.div(build.matrix([other.label for other in others]), common.label)
    line = build.div(build.matrix([slots.whole(other) for other in others]), slots.whole(common))
    planner.calculate(task.then(formula, planner.root), result, [line], line)


def say_if_nonzero(planner: Planner, divisor: Quantity) -> None:
    """Where a determinant holds a symbol, what follows needs it not to be 0."""
    if divisor.value.is_formula and divisor.value.sign() is None and (form := divisor.exact(0, 0)):
        planner.remark("Provided that ", build.compare("!=", form, build.ZERO), ":")


def null_directions(reduced: Reduced, width: int) -> Node:
    """A column for each free unknown: that unknown is 1, the other free ones are 0, and the pivots follow."""
    free = [column for column in range(width) if column not in reduced.pivots]
    row_of = dict(zip(reduced.pivots, reduced.rows))
    return as_matrix(
        [[build.neg(row_of[i][f]) if i in row_of else build.number(int(i == f)) for f in free] for i in range(width)]
    )


def _particular(reduced: Reduced) -> Node:
    """The solution whose free unknowns are 0."""
    row_of = dict(zip(reduced.pivots, reduced.rows))
    return build.matrix([row_of[i][-1] if i in row_of else build.ZERO for i in range(len(reduced.rows[0]) - 1)])


def _least_norm(planner: Planner, task: Task, result: Quantity, reduced: Reduced, unknown: Node) -> None:
    width = len(reduced.rows[0]) - 1
    count = width - len(reduced.pivots)
    point = planner.new_letter("p", fixed_shape(width, 1))
    basis = planner.new_letter("v" if count == 1 else "N", fixed_shape(width, count))
    weights = planner.new_letter("t", fixed_shape(count, 1))
    general = build.add(point, build.mul(weights, basis) if count == 1 else build.times(basis, weights))
    scope, numbers = task.scope, {}
    for letter, recipe in ((point, _particular(reduced)), (basis, null_directions(reduced, width))):
        value = planner.slots.true_value(recipe)
        part = planner.new_quantity(letter, value, result.decimals and value.fractions() is None)
        planner.demands.append(Demand(recipe, part))
        scope, numbers[letter] = scope.with_quantity(part), planner.slots.whole(part)
    free = "One unknown is free" if count == 1 else f"{count} unknowns are free"
    caption = (f"{free}, so the solutions ", unknown, " are these, for any ", weights, ":")
    planner.note(Step(caption, general, (Link("=", substitute(general, numbers)),)))
    transposed = build.transpose(basis)
    squares, overlap = (build.make("matmul", transposed, other) for other in (basis, point))
    formula = build.div(overlap, squares) if count == 1 else build.times(build.make("inv", squares), overlap)
    planner.remark("The one of least norm is orthogonal to " + ("" if count == 1 else "the columns of "), basis, ":")
    found = planner.work(Task(weights, build.neg(formula), scope, minor=True))
    planner.plan_from(task.then(general, scope.with_quantity(found)), result)
