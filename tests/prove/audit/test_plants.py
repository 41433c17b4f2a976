"""With a wrong rule planted in the engine, no false claim is proved and no true one refuted."""

import pytest

import derive
from derive.prove.prover import find_proof
from tests.internals import Derived, checked
from tests.prove.audit.plants import plant, plants


def verdicts(text):
    return derive.parse(text.replace(" | ", "\n")).verify()


@pytest.mark.parametrize("planted", plants(), ids=lambda planted: planted.claim)
def test_a_wrong_rule_proves_nothing(planted, monkeypatch):
    assert verdicts(planted.claim).claims == ["refuted"]
    plant(monkeypatch, planted.right, planted.wrong)
    sheet = checked(planted.claim.replace(" | ", "\n"))
    assert find_proof(Derived(sheet), sheet.claims[0]), "the plant no longer fools the prover"
    assert verdicts(planted.claim).claims != ["proved"]


@pytest.fixture
def wrong_sine(monkeypatch):
    plant(monkeypatch, *plants()[0][:2])


def test_a_wrong_derivative_does_not_refute_a_true_claim(wrong_sine):
    result = verdicts("x : real | prove diff(sin(x), x) = cos(x)")
    assert result.claims == ["undecided"]
    assert "The fault is derive's" in str(result)


@pytest.mark.parametrize(
    "check",
    [
        "diff(sin(x), x) = -cos(x)",
        "diff(sin(x), x) + cos(x) = 0",
        "diff(sin(x), x) + cos(x) in -1..1",
        "0 = diff(sin(x), x) + cos(x)",
        "[diff(sin(x), x), 1/3] = [-cos(x), 0.33]",
        "grad(sum(sin(v)), v) = -cos(v)",
    ],
)
def test_a_wrong_derivative_does_not_make_a_check_right(check, wrong_sine):
    result = verdicts(f"x : real | v : vector(n) | check {check}")
    assert result.checks == ["undecided"]
    assert "The fault is derive's" in str(result)
