"""Eigenvalues, as the roots of the characteristic polynomial."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from math import isqrt
from typing import TYPE_CHECKING

from flint import fmpq_mat, fmpq_poly

from derive.calculus.lexical import expressions
from derive.core import build
from derive.core.operations import FACTORS
from derive.core.rationals import as_fmpq, as_fraction
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_name, transform
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.eigen_statements import (
    MOST_ROWS,
    is_operand,
    is_wanted_as_spaces,
    shifted,
    spaces_of,
    value_stated,
)
from derive.explain.worked.named_methods import names_method
from derive.explain.worked.numerals import exact_number, scaled, short_number, signed_sum
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.scope import Scope
from derive.explain.worked.worked_determinants import expansions, is_triangular, zero_test
from derive.explain.worked.worked_elimination import Rows, as_matrix, rows_of

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner


def by_characteristic_polynomial(planner: Planner, task: Task, result: Quantity) -> None:
    source = task.node.args[0]
    matrix = planner.quantity(source, task.scope)
    size = matrix.size[0]
    if not 1 < size <= MOST_ROWS:
        polynomial = build.make("det", shifted(matrix.label, size, _root_letter(planner)))
        subject = polynomial if size else "the characteristic polynomial"
        planner.remark("The eigenvalues are the roots of ", subject, ", largest first.")
        return planner.calculate(task, result)
    rows, exact = rows_of(planner, matrix), matrix.value.fractions()
    is_read_off = is_triangular(rows, zero_test(planner)) and not names_method(
        planner.sheet, "characteristic", task.label
    )
    if is_read_off:
        kind = "diagonal" if matrix.is_diagonal else "triangular"
        planner.remark(f"The eigenvalues of a {kind} matrix are its diagonal entries. Largest first, they are:")
    is_exact = not is_read_off and _show_polynomial(planner, matrix)
    spaces = None if task.forms or task.scope.bound else spaces_of(task.scope, source)
    if spaces and ((result.is_short_rational and result.stays_exact) or _is_only_stated(task.scope, source)):
        is_quadratic = size == 2 and is_exact and not result.is_short_rational
        formulas = _quadratic_formula(rows, exact, matrix.decimals).args if is_quadratic else ()
        for position, space in enumerate(spaces):
            forms = dict.fromkeys([*formulas[position : position + 1], space.value])
            planner.note(value_stated(task.scope, source, space.places, *[Link("=", form) for form in forms]))
        if repeated := [(space.value,) for space in spaces if space.places[1:]]:
            planner.remark("So ", *listed(repeated), f" {'are' if repeated[1:] else 'is'} repeated.")
        return planner.conclude(task)
    if is_read_off:
        return planner.calculate(task, result)
    if size > 2 or result.is_short_rational:
        recipe = None if exact or matrix.value.is_formula else build.make("eigenvalues", as_matrix(rows))
        return planner.calculate(task, result, [], recipe)
    formula = _quadratic_formula(rows, exact if is_exact else None, matrix.decimals)
    return planner.calculate(task, result, [formula], formula)


def _is_only_stated(scope: Scope, matrix: Node) -> bool:
    """Whether no later line will need the eigenvalues' decimals."""
    vectors = build.make("eigenvectors", matrix)
    if any(part.op in FACTORS for tree in expressions(scope.derived.sheet) for part in tree.walk()):
        return False
    is_wanted = vectors in scope.derived.parts(*[find.node for find in scope.derived.sheet.finds])
    is_normalised = is_operand(scope, vectors) or (is_wanted and not is_wanted_as_spaces(scope, vectors))
    return not (is_normalised or is_operand(scope, build.make("eigenvalues", matrix)))


def _root_letter(planner: Planner) -> Node:
    taken = {*planner.sheet.definitions, *planner.sheet.symbols}
    taken |= {"lambda" for name in taken & {"lam"} if planner.sheet.node(name).is_scalar}
    return build.local(next((name for name in ("lambda", "t", "mu") if name not in taken), fresh_name("t", taken)))


def _show_polynomial(planner: Planner, matrix: Quantity, ending: str = "Its roots, largest first, are:") -> bool:
    """Expands det(A − λI), unless that has been done, and sets it to zero. Says if its coefficients are exact."""
    root, size, exact = _root_letter(planner), matrix.size[0], matrix.value.fractions()
    forms = _polynomial_forms(exact, size, root, matrix.decimals) if exact and matrix.stays_exact else []
    is_exact = bool(forms)
    if matrix not in planner.polynomials:
        lines = _expanded(planner, matrix, root)
        forms = forms or (_in_decimals(planner, exact, size, root) if exact else _in_symbols(planner, matrix, lines[0]))
        start = planner.polynomials[matrix] = build.make("det", shifted(matrix.label, size, root))
        planner.note(
            Step(("The characteristic polynomial is",), start, _links(lines, forms, exact if is_exact else None))
        )
    planner.remark("Set ", build.compare("=", planner.polynomials[matrix], build.ZERO), f". {ending}")
    return is_exact


def show_real_roots(planner: Planner, matrix: Quantity) -> None:
    """For a rational matrix with complex eigenvalues: its polynomial, and the factors that have no real root."""
    _show_polynomial(planner, matrix, "Only its real roots count.")
    for factor, _ in _characteristic(matrix.value.fractions() or [], matrix.size[0]).factor()[1]:
        c, b, *rest = (as_fraction(number / factor.leading_coefficient()) for number in factor.coeffs())
        if len(rest) == 1 and b * b < 4 * c:
            written = _polynomial(factor / factor[2], _root_letter(planner), lambda x: exact_number(abs(x), False))
            gap = build.sub(build.power(build.number(b), build.TWO), build.mul(build.number(4), build.number(c)))
            negative = build.compare("<", build.number(b * b - 4 * c), build.ZERO)
            planner.remark(written, " has no real root, as its discriminant is ", gap, " = ", negative, ".")


def _expanded(planner: Planner, matrix: Quantity, root: Node, sign: int = 1) -> list[Node]:
    """det(A − λI) written out, and its expansion if that is short. With `sign` −1 it is det(λI − A)."""
    size, is_zero = matrix.size[0], zero_test(planner)
    rows = rows_of(planner, matrix)
    if sign < 0:
        rows = [
            [exact_number(-(matrix.fraction(i, j) or Fraction(0)), matrix.decimals) for j in range(size)]
            for i in range(size)
        ]

    def on_diagonal(entry: Node) -> Node:
        return _less(planner, entry, root) if sign > 0 else root if is_zero(entry) else signed_sum([root, entry])

    def is_absent(entry: Node) -> bool:
        return root not in entry.free and is_zero(entry)

    rows = [[on_diagonal(entry) if i == j else entry for j, entry in enumerate(row)] for i, row in enumerate(rows)]
    whole = build.make("det", as_matrix(rows))
    if is_triangular(rows, is_absent):
        return [whole, reduce(build.mul, [row[i] for i, row in enumerate(rows)])]
    steps = list(expansions(whole, is_absent))
    if size < MOST_ROWS:
        return [whole, *steps]

    def worked(part: Node) -> Node:
        if part.op != "det":
            return part
        return planner.new_quantity(part, planner.slots.true_value(part), matrix.decimals).exact(0, 0) or part

    return [whole, steps[0], transform(steps[0], worked)] if matrix.stays_exact else [whole]


def _links(lines: list[Node], forms: list[Node], exact: list[Fraction] | None) -> tuple[Link, ...]:
    """The lines and the polynomial's forms as a chain. Past degree 2, the factors come with how they are found."""
    rules: dict[Node, Phrase] = {}
    if exact and len(exact) > 4 and forms[1:]:
        polynomial = _characteristic(exact, isqrt(len(exact)))
        roots = sorted(as_fraction(root) for root, _ in polynomial.roots())
        if roots and polynomial[0] and polynomial.denom() == 1:
            found = listed([(build.number(root),) for root in reversed(roots)])
            verb = " are roots" if roots[1:] else " is a root"
            rules[forms[1]] = (
                *found,
                verb,
                ", found among the divisors of ",
                build.number(abs(as_fraction(polynomial[0]))),
            )
    return tuple(Link("=", line, rules.get(line, ())) for line in dict.fromkeys([*lines, *forms]))


def _shift_in(node: Node) -> tuple[Node, Node, int] | None:
    """The matrix, the variable and the sign of det(A − xI) or det(xI − A)."""
    if node.op == "det" and node.args[0].op == "sub":
        for sign, (matrix, shift) in ((1, node.args[0].args), (-1, node.args[0].args[::-1])):
            if (
                shift.op == "mul"
                and shift.args[0].op == "name"
                and shift.args[0].is_scalar
                and shift.args[1].op == "eye"
            ):
                return matrix, shift.args[0], sign
    return None


def characteristic_forms(scope: Scope, node: Node) -> list[Node]:
    """If the node is the characteristic polynomial of a small rational matrix: it multiplied out, and its factors."""
    if not (found := _shift_in(node)) or scope.bound or node.reads_locals or scope.derived.meaning(found[1].name):
        return []
    matrix, root, sign = found
    value = scope.value(matrix)
    if not (exact := value.fractions()) or not 1 < value.rows <= MOST_ROWS:
        return []
    return _polynomial_forms(exact, value.rows, root, scope.in_decimals(matrix), sign)


def by_expanding(planner: Planner, task: Task, _: Quantity) -> None:
    """A characteristic polynomial that the sheet asks for itself."""
    found, forms = _shift_in(task.node), characteristic_forms(task.scope, task.node)
    assert found
    matrix, shown = planner.quantity(found[0], task.scope), task.scope.shown(task.node)
    lines = [
        *[shown] * (shown is not task.label),
        *(_expanded(planner, matrix, *found[1:]) if matrix.stays_exact else []),
    ]
    planner.polynomials[matrix] = task.label
    planner.conclude(task, task.label, *_links(lines, forms, matrix.value.fractions()))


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


def _characteristic(entries: list[Fraction], size: int) -> fmpq_poly:
    return fmpq_mat(size, size, list(map(as_fmpq, entries))).charpoly()


def _polynomial_forms(entries: list[Fraction], size: int, root: Node, decimals: bool, way: int = 1) -> list[Node]:
    """det(`way`·(A − λI)) multiplied out, and then its factors; nothing if their coefficients are long."""
    polynomial, sign = _characteristic(entries, size), (-way) ** size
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
    return list(dict.fromkeys([written(sign * polynomial), *[factored] * (not is_irreducible)]))


def _polynomial(polynomial: fmpq_poly, root: Node, magnitude: Callable[[Fraction], Node]) -> Node:
    terms = []
    for degree, coefficient in reversed(list(enumerate(map(as_fraction, polynomial.coeffs())))):
        if coefficient:
            power = root if degree == 1 else build.power(root, build.number(degree))
            term = scaled(magnitude(coefficient), power) if degree else magnitude(coefficient)
            terms.append(term if coefficient > 0 else build.neg(term))
    return signed_sum(terms)
