from decimal import ROUND_HALF_UP, Context, Decimal
from random import Random

import pytest

from tests.sheets import answer, raises


@pytest.mark.parametrize(
    ("expression", "precision", "printed"),
    [
        ("1/8", {"digits": 2}, "0.13"),
        ("-1/8", {"digits": 2}, "-0.13"),
        ("5/2", {"digits": 0}, "3"),
        ("14/17", {"sig": 3}, "0.824"),
        ("0", {"digits": 4}, "0.0000"),
        ("0", {"sig": 4}, "0"),
        ("0.00005", {"digits": 4}, "0.0001"),
        ("0.000049999", {"digits": 4}, "5.000e-5"),
        ("-exp(-25)", {"digits": 4}, "-1.389e-11"),
        ("0.3", {"digits": 0}, "3e-1"),
        ("9.9995", {"sig": 4}, "10.00"),
        ("9999.5", {"sig": 4}, "1.000e+4"),
        ("1 - sigmoid(800)", {"digits": 4}, "3.668e-348"),
        ("1 - 1/(1 + exp(-10^6))", {"digits": 4}, "3.297e-434295"),
        ("exp(1000)", {"digits": 4}, "1.970e+434"),
        ("(sigmoid(2) + sigmoid(-2))/8", {"digits": 2}, "0.13"),
        ("-sqrt(2)*sqrt(8)/32", {"digits": 2}, "-0.13"),
        ("1/8 - exp(-5000)", {"digits": 2}, "0.12"),
        ("1/8 - exp(-10^6)", {"digits": 2}, "0.12"),
        ("sum(softmax([1, 2, 3]))", {"sig": 3}, "1.00"),
        ("pi", {"digits": 50}, "3.14159265358979323846264338327950288419716939937511"),
    ],
)
def test_digits(expression, precision, printed):
    assert answer(expression, **precision).decimal() == [printed]


def test_rationals_round_as_the_decimal_module_does():
    random = Random(1)
    for _ in range(2000):
        text = f"{random.randint(-99999, 99999) * 5}e{random.randint(-30, 20)}"
        figures = random.randint(1, 7)
        (printed,) = answer(text, sig=figures).decimal()
        assert Decimal(printed) == Context(figures, ROUND_HALF_UP).create_decimal(text)
        assert len(Decimal(printed).as_tuple().digits) == figures or not Decimal(text)


def test_a_tie_that_cannot_be_shown_is_not_guessed():
    machin = answer("(4*atan(1/5) - atan(1/239))/pi")
    assert machin.decimal(3) == ["0.250"]
    with raises("Unsettled"):
        machin.decimal(1)
