import pytest
import sympy

import derive
from tests.explain.audit import lines
from tests.internals import Evaluator
from tests.sheets import check_verdicts, printed, solve

STEP = "use neuron\nA = [[1, 2]]\ny = [1]\nw = [0.3, -0.2, 0.1]\neta = 1\n"


def test_the_record_lists_answers_checks_and_conflicts():
    record = solve(STEP + "b = 0.1114\nfind b, X\ncheck z = 0.5").record()
    assert record == {
        "file": "<sheet>",
        "answers": [
            {"name": "b", "shape": [1, 1], "exact": ["1/8"], "decimal": ["0.1250"]},
            {"name": "X", "shape": [1, 3], "exact": ["1", "2", "1"], "decimal": ["1.0000", "2.0000", "1.0000"]},
        ],
        "claims": [],
        "checks": [{"line": 8, "verdict": "right", "cause": None}],
        "conflicts": [{"line": 6, "name": "b"}],
        "error": None,
    }


def test_a_formula_has_no_decimals():
    (answer,) = solve("a : real\nx = [a + a, 1]\nfind x").record()["answers"]
    assert (answer["exact"], answer["decimal"]) == (["2*a", "1"], None)


def test_a_symbolic_size_is_recorded_as_an_expression():
    (answer,) = solve("x : vector(n)\ng = grad(x'*x, x)\nfind g").record()["answers"]
    assert (answer["shape"], answer["exact"]) == (["n", 1], ["2*x"])


def test_a_refuted_claim_is_recorded_with_its_link():
    (claim,) = solve("x : real\nprove x + x = 2*x = x^2").record()["claims"]
    assert (claim["line"], claim["verdict"], claim["link"], list(claim["counterexample"])) == (2, "refuted", 2, ["x"])


def test_any_name_can_be_looked_up():
    solution = solve(STEP + "find z")
    assert solution["w_next"].decimal(2) == ["0.43", "0.05", "0.23"]
    assert solution["w_next"].decimal(figures=1) == ["0.4", "0.05", "0.2"]
    assert solution["ψ"].exact == sympy.Rational(1, 4)
    with pytest.raises(derive.SheetError, match="did you mean w_next"):
        solution["wnext"]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("x = 1\ncheck x = 1", 0),
        ("x = 1\ncheck x = 2", 1),
        (STEP + "b = 0.13", 0),
        (STEP + "b = 0.12", 1),
        ("x : real\nprove x^2 = x", 1),
        ("x : real\ndisprove x^2 = x", 0),
    ],
)
def test_status(text, status):
    assert solve(text).status == status


def test_an_error_is_placed_in_the_users_sheet():
    with pytest.raises(derive.SheetError, match="log") as error:
        solve("a = 1\nb = 2\nc = log(a - b)\nfind c")
    assert error.value.place.line == 3


def test_a_conflict_shows_where_the_given_would_have_led():
    text = STEP + "b = 0.1114\nfind w_next"
    assert "Conflict" in printed(text)
    assert lines(text)[-1].endswith("= [0.4114, 0.0228, 0.2114]")
    assert solve(text)["w_next"].digits == ["0.4250", "0.0500", "0.2250"]


def test_numpy_says_that_it_is_not_certified():
    text = STEP + "find w_next"
    record = solve(text, numpy=True).record()
    assert record["certified"] is False
    assert (record["answers"][0]["exact"], record["answers"][0]["decimal"]) == (None, ["0.4250", "0.0500", "0.2250"])
    assert all("not certified" in printed(text, kind, numpy=True) for kind in ("solve", "key", "verify"))


def test_numpy_checks_allow_for_floating_point():
    assert check_verdicts("a = 0.1\nx = 3*a*10\ncheck x = 3\ncheck x = 4\ncheck x = 3.00", numpy=True) == [
        "right",
        "wrong",
        "right",
    ]


def test_numpy_does_no_exact_arithmetic_on_a_table(tmp_path, monkeypatch):
    (tmp_path / "d.csv").write_text("x,y\n1,2\n2,4.5\n3,6\n")
    sheet = tmp_path / "fit.drv"
    sheet.write_text(
        'x = read("d.csv", "x")\ny = read("d.csv", "y")\nw = pinv(x)*y\nfind w\ncheck w = 2.1\ncheck w in 0..mean(x)'
    )
    exact = Evaluator.value

    def guarded(self, node, *bindings):
        assert not self.derived.depends_on(node), f"{node} was evaluated exactly"
        return exact(self, node, *bindings)

    monkeypatch.setattr(Evaluator, "value", guarded)
    solution = derive.load(sheet).solve(numpy=True)
    assert solution.record()["answers"][0]["decimal"] == ["2.0714"]
    assert [outcome.verdict for outcome in solution.checks] == ["right", "wrong"]
    assert all(solution.report(kind).blocks for kind in ("solve", "verify", "key", "paper"))
