"""Lagrange's method on numbers: textbook answers, and pages whose cases SymPy follows line by line."""

from math import pi, sqrt

import pytest
import sympy

from derive.core.steps import Step
from tests.explain.audit import Audit
from tests.internals import unparse
from tests.sheets import exact, one_line, solve

CAN = (500 / pi) ** (1 / 3)
# The declaration of the unknowns, the search, the optimum, and something that the page must say.
PROBLEMS = [
    ("real", "argmax(3*x + 4*y, x, y where x^2 + y^2 = 25)", [3, 4], "closed and bounded"),
    ("real", "argmin(x^2 + y^2, x, y where x*y = 4 and x < 0)", [-2, -2], "Of these, (-2, -2) has x < 0"),
    ("real", "argmin(x^2 + y^2, x, y where x*y^2 = 2 and y >= 0)", [1, sqrt(2)], "rises without bound"),
    ("real", "argmax(x^2 + 2*y^2, x, y where x^2 + y^2 <= 1 and y > 0)", [0, 1], "there are two cases"),
    ("real", "argmax(x + 2*y + 3*z, x, y, z where x - y + z = 1 and x^2 + y^2 = 29)", [-2, 5, 8], "λ = 3"),
    ("real", "argmin((x - 6)^2 + (y - 8)^2 + z^2, x, y, z where z^2 = x^2 + y^2, z > 0)", [3, 4, 5], "zero at (0, 0"),
    ("real", "argmax(x*y*z, x, y, z where x^2 + y^2 + z^2 = 3, x >= 0, y >= 0)", [1, 1, 1], "The candidates"),
    ("real", "argmin(x^2 + y^2, x, y where (x - 3)^2 + y^2 <= 4, x^2 + y^2 <= 9)", [1, 0], "Try equality in"),
    ("positive", "argmax(x*y^2, x, y where x^2 + y^2 = 3)", [1, sqrt(2)], "On the edge, where x = 0 or y = 0, f is 0"),
    ("positive", "argmax(x*y*z, x, y, z where 2*x*z + 2*y*z + x*y = 12)", [2, 2, 1], "logarithms of the unknowns"),
    ("positive", "argmin(x*y*z, x, y, z where 1/x + 2/y + 3/z = 1)", [3, 6, 9], "Lagrangian convex"),
    ("positive", "argmin(x*y + 2*x*z + 2*y*z, x, y, z where x*y*z = 32)", [4, 4, 2], "z³ = 8"),
    ("positive", "argmin(2*pi*x^2 + 2*pi*x*y, x, y where pi*x^2*y = 1000)", [CAN, 2 * CAN], "2x = y"),
    ("positive", "argmax(x^(1/4)*y^(3/4), x, y where 2*x + 3*y = 120)", [15, 30], "Take logarithms"),
]  # fmt: skip


def difference(sides):
    left, right = (sympy.sympify(unparse(side).replace("lambda", "lam"), rational=True) for side in sides)
    return left - right


def check_cases(steps, solutions):
    """Each equation in a case holds at all SymPy's solutions in that case, and no solution is outside all cases."""
    covered = []
    for step in steps:
        tests = [part for part in step.caption if getattr(part, "op", "") == "compare" and "=" in part.relation]
        meet = [
            s for s in solutions if all((abs(difference(t.args).subs(s)) < 1e-9) == (t.relation == "=") for t in tests)
        ]
        if step.substeps:
            check_cases(step.substeps, meet)
            covered += meet
        else:
            assert meet == solutions, step
            assert not (solutions and any("cannot hold" in str(part) for part in step.caption))
    assert not any(step.substeps for step in steps) or len(covered) == len(solutions)


@pytest.mark.parametrize(("kind", "search", "point", "words"), PROBLEMS, ids=[case[1] for case in PROBLEMS])
def test_the_conditions_are_solved_on_the_page(kind, search, point, words):
    names = ", ".join("abc"[: len(point)])
    solution = solve(f"x, y, z : {kind} | {names} = {search} | find {names}")
    assert [answer.value.floats()[0] for answer in solution.answers] == pytest.approx(point)
    page, audit = one_line(solution), Audit(solution)
    assert words in page and "Compute" not in page and not audit.faults
    sections = {block.caption: block.substeps for block in solution.report().blocks if isinstance(block, Step)}
    conditions = sections.get(("Lagrange's conditions",)) or sections["KKT conditions",]
    numbered = [step for step in conditions if step.links and step.links[0].rule]
    zeros = [difference(step.lines) for step in numbered]
    letters = {letter for zero in zeros for letter in zero.free_symbols}
    if kind == "real":
        found = [{x: value.n(30, chop=True) for x, value in s.items()} for s in sympy.solve(zeros, letters, dict=True)]
        found = [s for s in found if len(s) == len(letters) and all(value.is_real for value in s.values())]
    else:  # These have one positive solution, and SymPy is slow to list the others.
        there = dict(zip(sympy.symbols("x y z"), map(sympy.Float, point)))
        found = [there | sympy.solve(zeros[0].subs(there), dict=True)[0]]
        assert all(abs(zero.subs(found[0])) < 1e-9 for zero in zeros)
    steps = sections["Solve the conditions",]
    assert found
    check_cases([step for step in steps if "edge" not in str(step.caption[0])], found)


def test_a_maximum_and_a_minimum_share_their_lagrangian():
    page = one_line(solve("a, b = argmax(x - y, x, y where x^2 + 3*y^2 = 12) | c, d = argmin(x - y, x, y where x^2 + 3*y^2 = 12) | find a, c"))  # fmt: skip # noqa: E501
    assert page.count("the Lagrangian is") == 1 and "greatest value is 4" in page and "least value is -4" in page


def test_roots_of_a_power_are_radicals():
    assert exact("solutions(x^6 = 2, x)") == "[-2^(1/6), 2^(1/6)]"


def test_a_categorical_likelihood_on_numbers_is_derived():
    page = one_line(
        solve("N = [3, 5, 2] | p : vector(3), positive | find argmax(sum(N .* log(p)), p where sum(p) = 1)")
    )
    assert "pₖ = Nₖ/λ" in page and "3 + 5 + 2 = 10" in page
