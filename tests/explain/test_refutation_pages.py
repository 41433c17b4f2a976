"""The page of a `disprove`: what it states, which counterexample it takes, and that its arithmetic is true."""

import pytest

from derive.explain.proofs.verdict_steps import verdict_steps
from derive.explain.report.counterexample_working import worked_at
from tests.explain.audit import Audit
from tests.sheets import one_line, solve

STATIONARY = (
    "S : matrix(n, n), symmetric, {} | x, a, b : vector(n) | f = x'*S*x/2 - b'*x"
    " | assume at(grad(f, x), x = a) = 0 | disprove minimizes(a, f, x) | answer: False."
)
PROJECTION = "u, v, w : vector(n) | assume v'*w = 0 | p = (w'*u)/(u'*u)*u | disprove v'*p = 0"
INVERSE = "A, B : matrix(n, n), invertible | disprove inv(A*B) = inv(A)*inv(B)"
IN_THE_PLANE = [
    STATIONARY.format("invertible"),
    STATIONARY.format("positive"),
    PROJECTION,
    INVERSE,
    "A, B : matrix(n, n), positive definite | disprove psd(A*B)",
    "A, B : matrix(n, n), orthogonal | disprove (A + B)'*(A + B) = eye(n)",
    "x : vector(n) | m = sum(x)/n | disprove x'*x/n = m^2",
    "u, v : vector(n) | assume u'*v = 0 | disprove rank(hcat(u, v)) = 2",
]


@pytest.mark.parametrize("text", IN_THE_PLANE)
def test_a_counterexample_is_in_the_plane_and_its_working_is_true(text):
    solution = solve(text)
    values = solution.record()["claims"][0]["counterexample"]
    assert values["n"] == "2" and not set("./") & set("".join(values.values()))
    lines = [line for line in text.split(" | ") if not line.startswith(("disprove", "answer"))]
    audit = Audit(solve(" | ".join([*lines, *[f"{name} = {value}" for name, value in values.items()], "find n"])))
    for step in verdict_steps(solution.verdicts[0], worked_at, with_repair=False):
        if step.links:
            audit.read(step)
    assert not audit.faults and audit.counts["equal"] > 1


def test_the_statement_is_called_false_once():
    page = one_line(solve(STATIONARY.format("invertible")))
    assert "Statement" in page and "a minimises f over x." in page and "Refuted" not in page
    assert page.lower().count("false") == 1
    assert all(words in page for words in ("S is invertible, as", "= Sa − b", "f(a) = ", " = f(x)"))


def test_assumptions_are_checked_and_other_claims_symbols_are_left_out():
    page = one_line(solve(f"P : matrix(m, k) | assume P*P' = eye(m) | {PROJECTION}")).partition("Counterexample")[2]
    assert "The assumption vᵀw = 0 holds" in page and "P" not in page and "k =" not in page


def test_a_repair_is_only_for_the_author():
    solution = solve(INVERSE)
    assert "it is proved" not in one_line(solution) and "it is proved" in one_line(solution.report("verify"))


def test_an_example_that_is_asked_for_is_no_statement():
    page = one_line(solve(f"text: Give an example of dependent orthogonal vectors. | {IN_THE_PLANE[-1]}"))
    assert "linearly dependent" in page and "such an example" in page and "false" not in page


def test_unit_columns_need_not_be_orthogonal():
    text = "V : matrix(3, 3), invertible | assume V*diag([2, 2, 1]) = diag([2, 2, 1])*V | assume diag(V'*V) = ones(3)"
    assert solve(f"{text} | disprove V'*V = eye(3)").status == 0
