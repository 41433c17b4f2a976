"""Eigenvalues as the roots of the characteristic polynomial, and eigenvectors from null spaces."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from itertools import groupby, pairwise
from math import lcm
from typing import TYPE_CHECKING

from flint import fmpq_mat, fmpq_poly

from derive.core import build
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_name
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.numerals import exact_number, laid_out, negated, rational, scaled, short_number, signed_sum
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope, fixed_shape
from derive.explain.worked.worked_determinants import expansions, zero_test
from derive.explain.worked.worked_elimination import Rows, as_matrix, eliminate, rows_of

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_ROWS = 4
_MOST_EXPANDED = 3


def by_characteristic_polynomial(planner: Planner, task: Task, result: Quantity) -> None:
    matrix = planner.quantity(task.node.args[0], task.scope)
    taken = {*planner.sheet.definitions, *planner.sheet.symbols}
    root = build.local(next((name for name in ("lambda", "t", "mu") if name not in taken), fresh_name("t", taken)))
    size, shifted = matrix.size[0], build.make("det", _shifted(matrix, root))
    if not 1 < size <= _MOST_ROWS:
        planner.remark("The eigenvalues are the roots of ", shifted, ", largest first.")
        return planner.calculate(task, result)
    rows, exact = rows_of(planner, matrix), matrix.value.fractions()
    if matrix.is_diagonal:
        planner.remark("The eigenvalues of a diagonal matrix are its diagonal entries, here taken largest first.")
        return planner.calculate(task, result)
    whole = build.make(
        "det", laid_out(size, size, lambda i, j: _less(planner, rows[i][j], root) if i == j else rows[i][j])
    )
    lines = [whole]
    if size <= _MOST_EXPANDED:
        is_zero = zero_test(planner)
        lines += list(expansions(whole, lambda entry: root not in entry.free and is_zero(entry)))[-1:]
    forms = _polynomial_forms(exact, size, root, matrix.decimals) if exact and matrix.stays_exact else []
    coefficients = exact if forms else None
    forms = forms or (_in_decimals(planner, exact, size, root) if exact else _in_symbols(planner, matrix, whole))
    caption = ("The eigenvalues are the roots of the characteristic polynomial, largest first:",)
    planner.note(Step(caption, shifted, tuple(Link("=", line) for line in dict.fromkeys([*lines, *forms]))))
    if size > 2 or result.is_short_rational:
        recipe = None if exact or matrix.value.is_formula else build.make("eigenvalues", as_matrix(rows))
        return planner.calculate(task, result, [], recipe)
    formula = _quadratic_formula(rows, coefficients, matrix.decimals)
    return planner.calculate(task, result, [formula], formula)


def _shifted(matrix: Quantity, value: Node) -> Node:
    """A − λI."""
    identity = build.make("eye", build.number(matrix.size[0]))
    if value.op != "number":
        return build.sub(matrix.label, build.mul(value, identity))
    return signed_sum([matrix.label, scaled(negated(value), identity)]) if value.value else matrix.label


def _less(planner: Planner, entry: Node, root: Node) -> Node:
    return build.neg(root) if zero_test(planner)(entry) else build.sub(entry, root)


def _in_decimals(planner: Planner, entries: list[Fraction], size: int, root: Node) -> list[Node]:
    """The characteristic polynomial, with slots for coefficients that may need rounding."""

    def slot(coefficient: Fraction) -> Node:
        length = planner.new_quantity(root, Value.of(abs(coefficient)), decimals=True)
        return build.ONE if abs(coefficient) == 1 else planner.slots.whole(length)

    return [_polynomial((-1) ** size * _characteristic(entries, size), root, slot)]


def _in_symbols(planner: Planner, matrix: Quantity, polynomial: Node) -> list[Node]:
    """The characteristic polynomial of a matrix with symbols in it, multiplied out, if that is short."""
    if not matrix.value.is_formula:
        return []
    form = planner.new_quantity(polynomial, planner.slots.true_value(polynomial), matrix.decimals).exact(0, 0)
    return [form] if form else []


def _quadratic_formula(rows: Rows, exact: list[Fraction] | None, decimals: bool) -> Node:
    """Both roots for a 2×2 matrix: from the polynomial's coefficients, if its entries are `exact`."""
    (a, b), (c, d) = rows
    if exact:
        p, q, r, s = exact
        trace, product = (exact_number(number, decimals) for number in (p + s, p * s - q * r))
        gap = build.sub(build.power(trace, build.TWO), build.mul(build.number(4), product))
    else:
        beside = build.mul(build.number(4), build.mul(b, c))
        trace, gap = build.add(a, d), build.add(build.power(build.sub(a, d), build.TWO), beside)
    root = build.entrywise("sqrt", gap)
    return build.matrix([build.div(combine(trace, root), build.TWO) for combine in (build.add, build.sub)])


def by_null_spaces(planner: Planner, task: Task, result: Quantity) -> None:
    source = task.node.args[0]
    matrix = planner.quantity(source, task.scope)
    values = planner.quantity(build.make("eigenvalues", source), task.scope)
    size = matrix.size[0]
    is_worked = 1 < size <= _MOST_ROWS and matrix.is_short_rational and not result.value.is_formula
    if size == 2 and not values.value.is_formula and values.fraction(0, 0) is None and matrix.entry(0, 1).sign():
        return _by_first_row(planner, task, result, values)
    if is_worked and matrix.is_diagonal:
        planner.remark("The coordinate axes are eigenvectors of a diagonal matrix.")
    elif is_worked and values.has_closed_form:
        directions = [_direction(planner, result, position) for position in range(size)]
        if all(direction.has_closed_form for direction in directions):
            return _by_elimination(planner, task, result, values, directions)
    planner.remark("Each column is a unit eigenvector, in the same order, with its first non-zero entry positive.")
    if remark := repeated_eigenvalue(values.value):
        planner.note(Step(remark))
    return planner.calculate(task, result)


def repeated_eigenvalue(values: Value) -> Phrase:
    """A warning that the eigenvectors are not the only ones, if some eigenvalue certainly repeats."""
    for k, (larger, smaller) in enumerate(pairwise(values.entries()), 1):
        if larger.equals(smaller):
            advice = "Any other orthonormal basis of a repeated eigenvalue's eigenspace serves as well as the one given"
            return (f"Eigenvalues {k} and {k + 1} are equal. {advice} here.",)
    return ()


def _by_first_row(planner: Planner, task: Task, result: Quantity, values: Quantity) -> None:
    """For a 2×2 matrix, the first row of (S − λI)v = 0 gives each direction."""
    source, scope = task.node.args[0], task.scope
    is_named = values.label.name in planner.sheet.definitions and scope is planner.root
    roots = values.label if is_named else build.make("eigenvalues", source)
    corner, beside = (build.index(source, build.ONE, column) for column in (build.ONE, build.TWO))
    planner.remark("For each eigenvalue, the first row of the eigenvector equation gives the direction:")
    directions = []
    for position in (1, 2):
        root = build.index(roots, build.number(position))
        is_positive = task.scope.value(beside).sign() == 1
        entries = (beside, build.sub(root, corner)) if is_positive else (build.neg(beside), build.sub(corner, root))
        letter = planner.new_letter(f"u{position}", fixed_shape(2, 1))
        directions.append(planner.work(Task(letter, build.matrix(entries), task.scope, minor=True)))
    _normalise(planner, task, result, directions)


def _direction(planner: Planner, vectors: Quantity, position: int) -> Quantity:
    """An eigenvector scaled as a hand would find it: to whole numbers, or else to start with 1."""
    column = [planner.slots.entry(vectors, i, position) for i in range(vectors.size[0])]
    first = next((entry for entry in column if planner.slots.true_value(entry).sign()), build.ONE)
    value = planner.slots.true_value(build.div(build.matrix(column), first))
    exact = [entry for entry in map(rational, value.entries()) if entry is not None]
    if len(exact) == len(column):
        common = lcm(*[entry.denominator for entry in exact])
        value = planner.root.value(build.matrix([build.number(entry * common) for entry in exact]))
    return planner.new_quantity(first, value, False)


def _by_elimination(
    planner: Planner, task: Task, result: Quantity, values: Quantity, directions: list[Quantity]
) -> None:
    """For each eigenvalue, the solutions of (A − λI)u = 0."""
    matrix, size = planner.quantity(task.node.args[0], task.scope), len(directions)
    for position, direction in enumerate(directions):
        direction.label = planner.new_letter(f"u{position + 1}", fixed_shape(size, 1))
    for value, group in groupby(enumerate(directions), key=lambda pair: values.quoted(pair[0], 0, exactly=True)[0]):
        found, label = [direction for _, direction in group], _shifted(matrix, value)
        identity = build.make("eye", build.number(size))
        numbers = planner.slots.true_value(build.sub(planner.slots.whole(matrix), build.mul(value, identity)))
        shifted = planner.new_quantity(label, numbers, matrix.decimals)
        equation = build.compare("=", build.times(label, found[0].label), build.ZERO)
        opening = ("For the eigenvalue ", value, ", solve ", equation)
        if shifted.is_short_rational:
            eliminate(planner, (*opening, " by elimination:"), shifted)
        else:
            relation = "=" if shifted.has_closed_form else "≈"
            planner.note(Step((*opening, ":"), label, (Link(relation, shifted.exact_form()),)))
        if found[1:]:
            planner.remark(f"With {len(found)} free unknowns, any {len(found)} orthogonal solutions serve:")
        for direction in found:
            direction.shows_closed_form = True
            planner.note(Step((), direction.label, (Link("=", direction.exact_form()),)))
    _normalise(planner, task, result, directions)


def _normalise(planner: Planner, task: Task, result: Quantity, directions: list[Quantity]) -> None:
    planner.remark("Divide each by its length, to get the unit eigenvectors as columns.")
    scope = reduce(Scope.with_quantity, directions, task.scope)
    columns = [build.div(direction.label, build.make("norm", direction.label)) for direction in directions]
    planner.plan_from(task.then(build.make("hcat", *columns), scope), result)


def _characteristic(entries: list[Fraction], size: int) -> fmpq_poly:
    return fmpq_mat(size, size, list(map(as_fmpq, entries))).charpoly()


def _polynomial_forms(entries: list[Fraction], size: int, root: Node, decimals: bool) -> list[Node]:
    """det(A − λI) multiplied out, and then its factors; nothing if their coefficients are long."""
    polynomial, sign = _characteristic(entries, size), (-1) ** size
    pairs = sorted(
        polynomial.factor()[1], key=lambda pair: (pair[0].degree(), pair[0] != fmpq_poly([0, 1]), str(pair[0]))
    )
    monics = [(factor / factor.leading_coefficient(), power) for factor, power in pairs]
    coefficients = [number for each in (polynomial, *[monic for monic, _ in monics]) for number in each.coeffs()]
    if not all(short_number(as_fraction(number), decimals) for number in coefficients):
        return []

    def written(each: fmpq_poly, power: int = 1) -> Node:
        base = _polynomial(each, root, lambda coefficient: exact_number(abs(coefficient), decimals))
        return base if power == 1 else build.power(base, build.number(power))

    factored = scaled(build.number(sign), reduce(build.mul, [written(*pair) for pair in monics]))
    is_irreducible = [power for _, power in monics] == [1]
    return [written(sign * polynomial), *[factored] * (not is_irreducible)]


def _polynomial(polynomial: fmpq_poly, root: Node, magnitude: Callable[[Fraction], Node]) -> Node:
    terms = []
    for degree, coefficient in reversed(list(enumerate(map(as_fraction, polynomial.coeffs())))):
        if coefficient:
            power = root if degree == 1 else build.power(root, build.number(degree))
            term = scaled(magnitude(coefficient), power) if degree else magnitude(coefficient)
            terms.append(term if coefficient > 0 else build.neg(term))
    return signed_sum(terms)
