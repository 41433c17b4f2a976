"""Kronecker products, the Cholesky factor, the semidefinite root and the singular value decomposition, by hand."""

from __future__ import annotations

from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.build import ALL, TWO, ZERO, make, number
from derive.core.operations import SINGULAR
from derive.core.tree import Node
from derive.explain.worked import worked_eigenvectors
from derive.explain.worked.calculation import Task
from derive.explain.worked.eigen_statements import MOST_ROWS
from derive.explain.worked.numerals import laid_out
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_WRITTEN_SIDE = 6


def by_blocks(planner: Planner, task: Task, result: Quantity) -> None:
    a, b = (planner.quantity(arg, task.scope) for arg in task.node.args)
    planner.remark("Each entry of ", a.label, " multiplies the whole of ", b.label, ".")
    if not 0 < min(result.size) <= max(result.size) <= _MOST_WRITTEN_SIDE:
        return planner.calculate(task, result)
    whole, (rows, cols) = planner.slots.whole(b), map(range, a.size)
    blocks = [[build.mul(planner.slots.entry(a, i, j), whole) for j in cols] for i in rows]
    line = make("vcat", *[make("hcat", *row) if row[1:] else row[0] for row in blocks])
    return planner.calculate(task, result, [line], line)


def _named(planner: Planner, name: str, node: Node, scope: Scope) -> Quantity:
    """Works a part under a letter of its own."""
    return planner.work(Task(planner.new_letter(name, fixed_shape(*scope.size(node))), node, scope, minor=True))


def _put_in(planner: Planner, task: Task, result: Quantity, node: Node, parts: list[Quantity]) -> None:
    """Ends the task with a formula in the letters of its parts."""
    planner.plan_from(task._replace(node=node, scope=reduce(Scope.with_quantity, parts, task.scope)), result)


def by_matching_entries(planner: Planner, task: Task, result: Quantity) -> None:
    source, scope = task.node.args[0], task.scope
    side = planner.quantity(source, scope).size[0]
    equation = build.compare("=", build.times(task.label, build.transpose(task.label)), scope.shown(source))
    opening = ("The factor is lower triangular, with a positive diagonal. Match the entries of ", equation)
    planner.remark(*opening, ", column by column" + (":" if 0 < side <= MOST_ROWS else "."))
    if not 0 < side <= MOST_ROWS:
        return planner.calculate(task, result)
    found: dict[tuple[int, int], Quantity] = {}
    for j, i in combinations_with_replacement(range(side), 2):
        pairs = [(found[i, k].label, found[j, k].label) for k in range(j)]
        products = [build.power(a, TWO) if a is b else build.mul(a, b) for a, b in pairs]
        rest = reduce(build.sub, products, build.entry(source, i, j))
        formula = build.entrywise("sqrt", rest) if i == j else build.div(rest, found[j, j].label)
        found[i, j] = _named(planner, f"ell_{i + 1}{j + 1}", formula, scope)
        scope = scope.with_quantity(found[i, j])
    table = laid_out(side, side, lambda i, j: found[i, j].label if i >= j else ZERO)
    return _put_in(planner, task, result, table, list(found.values()))


def by_diagonalising(planner: Planner, task: Task, result: Quantity) -> None:
    source, scope = task.node.args[0], task.scope
    matrix = planner.quantity(source, scope)
    if 0 < matrix.size[0] <= MOST_ROWS and matrix.is_diagonal:
        planner.remark("The root of a diagonal matrix has the roots of its entries.")
        roots = [build.entrywise("sqrt", planner.slots.entry(matrix, i, i)) for i in range(matrix.size[0])]
        line = laid_out(*matrix.size, lambda i, j: roots[i] if i == j else ZERO)
        return planner.calculate(task, result, [line], line)
    values, vectors = make("eigenvalues", source), make("eigenvectors", source)
    if matrix.size[0] == 2 and not planner.new_quantity(values, scope.value(values), False).is_short_rational:
        shift = _named(planner, "delta", build.entrywise("sqrt", make("det", source)), scope)
        planner.remark("By the Cayley–Hamilton theorem, the root of a 2×2 semidefinite matrix is:")
        scale = build.entrywise("sqrt", build.add(make("tr", source), build.mul(TWO, shift.label)))
        formula = build.div(build.add(source, build.mul(shift.label, make("eye", TWO))), scale)
        return _put_in(planner, task, result, formula, [shift])
    planner.remark("Diagonalise ", matrix.label, ", and take the root of each eigenvalue.")
    spectrum, slots = planner.quantity(values, scope), planner.slots
    if matrix.size[0] > MOST_ROWS:
        return planner.calculate(task, result)
    if planner.knows(vectors, scope):
        basis = planner.quantity(vectors, scope)
    else:
        letter = planner.new_letter("Q", fixed_shape(*matrix.size))
        basis = planner.work(Task(letter, vectors, scope, minor=True, is_stated=True))

    def middle(i: int, j: int) -> Node:
        return build.entrywise("sqrt", slots.entry(spectrum, i, 0)) if i == j else ZERO

    flipped = laid_out(*matrix.size, lambda i, j: slots.entry(basis, j, i))
    line = reduce(build.times, [slots.whole(basis), laid_out(*matrix.size, middle), flipped])
    planner.remark("Put the roots of the eigenvalues between ", basis.label, " and ", build.transpose(basis.label), ":")
    return planner.calculate(task._replace(is_stated=True), result, [line], line)


def _part(planner: Planner, node: Node, scope: Scope) -> Quantity:
    """A part of the decomposition, under the sheet's name for it if there is one."""
    names = [entry.node for entry in planner.sheet.definitions.values() if entry.formula is node and not entry.given]
    return planner.quantity(names[0] if names and scope is planner.root else node, scope)


def _gram(source: Node, of_rows: bool = False) -> Node:
    return build.times(*(source, build.flipped(source))[:: 1 if of_rows else -1])


def _prefers_rows(task: Task) -> bool:
    """Whether AAᵀ is the smaller, and no singular vectors will be worked from AᵀA anyway."""
    scope, source = task.scope, task.node.args[0]
    rows, cols = scope.size(source)
    asked = set(scope.derived.parts(*[find.node for find in scope.derived.sheet.finds]))
    return rows < cols and (cols > MOST_ROWS or asked.isdisjoint(make(op, source) for op in SINGULAR[::2]))


def by_gram_eigenvalues(planner: Planner, task: Task, result: Quantity) -> None:
    """The singular values, or the largest alone."""
    source, scope = task.node.args[0], task.scope
    if task.node.op == "spectral_norm" and planner.knows(known := make("singular_values", source), scope):
        planner.remark("The spectral norm is the largest singular value.")
        return planner.plan_from(task.then(build.entry(planner.quantity(known, scope).label, 0, 0)), result)
    gram, count = _gram(source, _prefers_rows(task)), result.size[0]
    planner.quantity(source, scope)
    if task.node.op == "spectral_norm":
        planner.remark("The spectral norm is the square root of the largest eigenvalue of ", scope.shown(gram), ".")
    else:
        largest = "" if count == scope.size(gram)[0] else f"{count} largest " if count > 1 else "largest "
        planner.remark(
            f"The singular values are the square roots of the {largest}eigenvalues of ", scope.shown(gram), "."
        )
    if task.node.op == "spectral_norm" and scope.size(gram)[0] > 3 and scope.value(source).fractions() is None:
        return planner.calculate(task, result)
    values = make("eigenvalues", gram)
    planner.quantity(values, scope)
    if count > MOST_ROWS:
        return planner.calculate(task._replace(is_stated=_is_found(result)), result)
    roots = [build.entrywise("sqrt", build.entry(values, k, 0)) for k in range(count)]
    return planner.plan_from(task._replace(node=build.scalar_or_matrix(roots), is_stated=True), result)


def _is_found(result: Quantity) -> bool:
    """Whether the entries are known, as numbers or as formulas."""
    return not result.value.is_formula or bool((form := result.value.exact()) and not form.contains(*SINGULAR))


def by_right_vectors(planner: Planner, task: Task, result: Quantity) -> None:
    source, scope = task.node.args[0], task.scope
    _part(planner, make("singular_values", source), scope)
    gram, (side, count) = _gram(source), result.size
    planner.remark("The right singular vectors are unit eigenvectors of ", scope.shown(gram), ", in the same order.")
    if not 1 < side <= MOST_ROWS or result.value.is_formula:
        return planner.calculate(task._replace(is_stated=_is_found(result)), result)
    matrix, values = planner.quantity(gram, scope), planner.quantity(make("eigenvalues", gram), scope)
    directions = [worked_eigenvectors.direction_of(planner, result, k) for k in range(count)]
    is_closed = values.has_closed_form and all(each.has_closed_form for each in directions)
    if side == 2 and values.fraction(0, 0) is None and matrix.entry(0, 1).sign():
        directions = worked_eigenvectors.from_first_row(planner, gram, scope, values, count)
    elif is_closed and matrix.is_short_rational:
        worked_eigenvectors.solve_for_each(planner, matrix, values, directions)
    else:
        return planner.calculate(task._replace(is_stated=True), result)
    planner.remark("Divide each by its length:" if count > 1 else "Divide it by its length:")
    inner = reduce(Scope.with_quantity, directions, scope)
    units = [build.div(each.label, make("norm", each.label)) for each in directions]
    columns = [_named(planner, f"v{k}", unit, inner) for k, unit in enumerate(units, 1)]
    for k, column in enumerate(columns, 1):
        planner.remember(scope.shown(build.index(task.node, ALL, number(k))), column)
    return _as_columns(planner, task, result, columns)


def _as_columns(planner: Planner, task: Task, result: Quantity, columns: list[Quantity]) -> None:
    labels = [column.label for column in columns]
    _put_in(planner, task, result, make("hcat", *labels) if labels[1:] else labels[0], columns)


def _in_column(planner: Planner, matrix: Quantity, column: int, row: int, _: int) -> Node:
    return planner.slots.entry(matrix, row, column)


def by_left_vectors(planner: Planner, task: Task, result: Quantity) -> None:
    source, scope = task.node.args[0], task.scope
    _, values, vectors = (make(op, source) for op in SINGULAR)
    sigma, right = _part(planner, values, scope), _part(planner, vectors, scope)
    shown, (rows, count) = scope.shown(source), result.size
    planner.remark("Each left singular vector is ", shown, " times a right one, divided by its singular value.")
    if count > MOST_ROWS or not all(map(_is_found, (result, sigma, right))):
        return planner.calculate(task._replace(is_stated=_is_found(result)), result)
    columns, slots = [], planner.slots
    entries = [sigma.entry(k, 0) for k in range(count)]
    is_zero = [entry.exact() is ZERO if entry.is_formula else not entry.sign() for entry in entries]
    for k in range(count):
        letter = planner.new_letter(f"u{k + 1}", fixed_shape(rows, 1))
        value = scope.value(build.index(task.node, ALL, number(k + 1)))
        columns.append(u := planner.new_quantity(letter, value, result.decimals))
        if is_zero[k]:
            if not k or not is_zero[k - 1]:
                equation = build.compare("=", build.times(build.flipped(shown), letter), ZERO)
                planner.remark(
                    "A singular value of 0 gives none. Complete the orthonormal columns by solving ", equation, ":"
                )
            planner.calculate(Task(letter, letter, scope.with_quantity(u), minor=True), u)
            continue
        column = build.index(vectors, ALL, number(k + 1))
        if planner.knows(column, scope):
            inner = scope.with_quantity(v := planner.quantity(column, scope))
            column = v.label
        else:
            inner, column = scope, build.with_argument(column, 0, right.label if right.label.op == "name" else vectors)
        divisor = build.entry(sigma.label if sigma.label.op == "name" else values, k, 0)
        numbers = laid_out(right.size[0], 1, partial(_in_column, planner, right, k))
        line = build.div(build.times(slots.whole(planner.quantity(source, scope)), numbers), slots.entry(sigma, k, 0))
        formula = build.div(build.times(source, column), divisor)
        planner.calculate(Task(letter, formula, inner, minor=True), u, [line] * (rows <= _MOST_WRITTEN_SIDE), line)
    return _as_columns(planner, task, result, columns)


METHODS = {
    "kron": by_blocks,
    "cholesky": by_matching_entries,
    "matroot": by_diagonalising,
    **dict.fromkeys(("singular_values", "spectral_norm"), by_gram_eigenvalues),
    "right_singular_vectors": by_right_vectors,
    "left_singular_vectors": by_left_vectors,
}
