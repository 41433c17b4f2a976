"""Eigenvalues as the roots of the characteristic polynomial, and eigenvectors from null spaces."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from itertools import pairwise
from math import gcd, isqrt, lcm
from typing import TYPE_CHECKING

from flint import fmpq_mat, fmpq_poly

from derive.core import build
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_name
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.numerals import exact_number, laid_out, scaled, short_number, signed_sum
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import fixed_shape

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner

_MOST_ROWS = 4


def by_characteristic_polynomial(planner: Planner, task: Task, result: Quantity) -> None:
    matrix = planner.quantity(task.node.args[0], task.scope)
    taken = {*planner.sheet.definitions, *planner.sheet.symbols}
    root = build.local(next((name for name in ("lambda", "t", "mu") if name not in taken), fresh_name("t", taken)))
    size = matrix.size[0]
    shifted = build.make("det", build.sub(build.mul(root, build.make("eye", build.number(size))), matrix.label))
    exact = matrix.value.fractions() if size <= _MOST_ROWS else None
    forms = _polynomial_forms(exact, size, root, matrix.decimals) if exact else []
    if forms:
        caption = ("The eigenvalues are the roots of the characteristic polynomial, largest first:",)
        planner.note(Step(caption, shifted, tuple(Link("=", form) for form in forms)))
        return planner.calculate(task, result)
    planner.remark("The eigenvalues are the roots of ", shifted, ", largest first.")
    recipe = build.make("eigenvalues", planner.slots.whole(matrix)) if 1 < size <= _MOST_ROWS else None
    return planner.calculate(task, result, [], recipe)


def by_null_spaces(planner: Planner, task: Task, result: Quantity) -> None:
    source = task.node.args[0]
    matrix = planner.quantity(source, task.scope)
    values = planner.quantity(build.make("eigenvalues", source), task.scope)
    size = matrix.size[0]
    planner.remark("Each column is a unit eigenvector, in the same order, with its first non-zero entry positive.")
    if size == 2 and not values.value.is_formula and values.fraction(0, 0) is None and matrix.entry(0, 1).sign():
        return _by_first_row(planner, task, result, values)
    if size <= _MOST_ROWS and matrix.is_short_rational:
        for position in range(size):
            _show_direction(planner, matrix, values, position)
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
    columns = []
    for position in (1, 2):
        root = build.index(roots, build.number(position))
        is_positive = task.scope.value(beside).sign() == 1
        entries = (beside, build.sub(root, corner)) if is_positive else (build.neg(beside), build.sub(corner, root))
        letter = planner.new_letter(f"u{position}", fixed_shape(2, 1))
        scope = scope.with_quantity(planner.work(Task(letter, build.matrix(entries), task.scope, minor=True)))
        columns.append(build.div(letter, build.make("norm", letter)))
    planner.plan_from(task.then(build.make("hcat", *columns), scope), result)


def _show_direction(planner: Planner, matrix: Quantity, values: Quantity, position: int) -> None:
    """For a simple rational eigenvalue, the whole-number vector that the shifted matrix sends to zero."""
    value, size = values.fraction(position, 0), matrix.size[0]
    number = None if value is None else short_number(value, matrix.decimals)
    if value is None or number is None:
        return
    entries = [[(matrix.fraction(i, j) or 0) - value * (i == j) for j in range(size)] for i in range(size)]
    shifted = laid_out(size, size, lambda i, j: exact_number(entries[i][j], matrix.decimals))
    direction = planner.root.value(build.make("nullspace", shifted)).fractions() if size > 1 else None
    if direction is None or len(direction) != size:
        return
    whole = [int(entry * lcm(*[other.denominator for other in direction])) for entry in direction]
    divisor = gcd(*whole) * (1 if next(entry for entry in whole if entry) > 0 else -1)
    vector = build.matrix([build.number(entry // divisor) for entry in whole])
    squared = sum((entry // divisor) ** 2 for entry in whole)
    root = isqrt(squared)
    length = build.number(root) if root**2 == squared else build.entrywise("sqrt", build.number(squared))
    advice = ("this solution has length 1",) if squared == 1 else ("divide this solution by its length, ", length)
    identity = build.make("eye", build.number(size))
    start = signed_sum([matrix.label, scaled(build.number(-value), identity)]) if value else matrix.label
    links = (Link("=", build.times(shifted, vector)), Link("=", build.matrix([build.ZERO] * size)))
    planner.note(Step(("For the eigenvalue ", number, ", ", *advice, ":"), build.times(start, vector), links))


def _polynomial_forms(entries: list[Fraction], size: int, root: Node, decimals: bool) -> list[Node]:
    """The characteristic polynomial, and then its factors; nothing if its coefficients are long."""
    polynomial = fmpq_mat(size, size, list(map(as_fmpq, entries))).charpoly()
    expanded = _polynomial(polynomial, root, decimals)
    factors = []
    for factor, power in sorted(
        polynomial.factor()[1], key=lambda pair: (pair[0].degree(), pair[0] != fmpq_poly([0, 1]), str(pair[0]))
    ):
        monic = _polynomial(factor / factor.leading_coefficient(), root, decimals)
        if monic is None or expanded is None:
            return []
        factors.append(monic if power == 1 else build.power(monic, build.number(power)))
    return list(dict.fromkeys([expanded, reduce(build.mul, factors)])) if expanded else []


def _polynomial(polynomial: fmpq_poly, root: Node, decimals: bool) -> Node | None:
    terms = []
    for degree, coefficient in reversed(list(enumerate(polynomial.coeffs()))):
        number = short_number(as_fraction(coefficient), decimals)
        if number is None:
            return None
        if coefficient:
            power = root if degree == 1 else build.power(root, build.number(degree))
            terms.append(scaled(number, power) if degree else number)
    return signed_sum(terms)
