"""Linear equations and quadratic objectives, in closed form and with whole matrices."""

from __future__ import annotations

from derive.calculus.linear_system import LinearSystem
from derive.core import build
from derive.core.substitute import fresh_name
from derive.exact.linalg import declarations, dense, elimination, inversion
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ONE, Symbolic, Unknown, dot, symbol
from derive.exact.numbers.value import REAL, Value
from derive.solve.outcomes import Found, NoOptimum, Wording
from derive.solve.problem import Problem
from derive.solve.quoting import sentence


def _sides(problem: Problem, system: LinearSystem) -> tuple[Value, Value]:
    """The values of A and b in A·x = b."""
    matrix = problem.at(system.matrix)
    return matrix, Value(matrix.rows, 1, [-x for x in problem.at(system.offset).cells])


def minimise_quadratic(problem: Problem, system: LinearSystem, words: Wording) -> Found:
    """The minimiser of least norm of a quadratic, given its Hessian and gradient. Raises NoOptimum."""
    hessian, right = _sides(problem, system)
    is_strict = declarations.missing_property(hessian, ["positive definite"]) is None
    if is_strict:
        point, which = inversion.solve(hessian, right), "That is a linear system with one solution."
    else:
        if declarations.missing_property(hessian, ["positive semidefinite"]):
            raise NoOptimum(f"it is a quadratic that is not {words.convex}, so it {words.falls} without bound")
        point = dense.product(inversion.pseudo_inverse(hessian), right)
        if any(map(certain.sign, dense.add(dense.product(hessian, point), right, -ONE).cells)):
            raise NoOptimum(f"its gradient is never zero, and it {words.falls} without bound")
        which = "Of the many such points, this has least norm."
    reason = f"The objective is a {words.convex} quadratic, so it is {words.least} where its gradient is zero. {which}"
    return Found(Value(*problem.size, point.cells), lambda: [sentence(reason)])


def linear_solutions(problem: Problem, system: LinearSystem) -> tuple[Value, Value] | None:
    """One solution, and a basis of the directions in which it may move. None if there is no solution."""
    count = problem.count
    matrix, right = _sides(problem, system)
    if matrix.rows == count and _is_regular(matrix):
        return inversion.solve(matrix, right), Value(count, 0, [])
    augmented = dense.augmented(matrix, right)
    basis = elimination.null_vectors(augmented)
    if not basis or certain.is_zero(basis[-1][-1]):
        if augmented.kind > REAL:
            raise Symbolic
        return None
    *directions, particular = (vector[:-1] for vector in basis)
    return Value(count, 1, [-x for x in particular]), dense.from_columns(count, directions)


def _is_regular(square: Value) -> bool:
    """A matrix of formulas counts as regular unless it never is; the solution then has no value where it is not."""
    return (len(elimination.eliminate(square).pivots) if square.is_formula else elimination.rank(square)) == square.rows


def general_solution(problem: Problem, point: Value, directions: Value) -> Value:
    """The solutions as one row, with a free parameter for each direction."""
    sheet = problem.interpreter.sheet
    taken, parameters = {*sheet.symbols, *sheet.definitions}, []
    for _ in range(directions.cols):
        name = fresh_name("t1", taken)
        taken.add(name)
        parameters.append(symbol(Unknown(build.name(name))))
    return Value(1, point.rows, [x + dot(row, parameters) for x, row in zip(point.cells, dense.rows_of(directions))])
