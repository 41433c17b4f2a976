from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from random import Random

import pytest

from derive.core.errors import Unsettled
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Value
from tests.exact.sheets import value


@pytest.mark.parametrize(
    ("expression", "precision", "printed"),
    [
        ("1/8", Precision(2), "0.13"),
        ("-1/8", Precision(2), "-0.13"),
        ("5/2", Precision(0), "3"),
        ("14/17", Precision(3, True), "0.824"),
        ("0", Precision(4), "0.0000"),
        ("0", Precision(4, True), "0"),
        ("0.00005", Precision(4), "0.0001"),
        ("0.000049999", Precision(4), "5.000e-5"),
        ("-exp(-25)", Precision(4), "-1.389e-11"),
        ("0.3", Precision(0), "3e-1"),
        ("9.9995", Precision(4, True), "10.00"),
        ("9999.5", Precision(4, True), "1.000e+4"),
        ("1 - sigmoid(800)", Precision(4), "3.668e-348"),
        ("1 - 1/(1 + exp(-10^6))", Precision(4), "3.297e-434295"),
        ("exp(1000)", Precision(4), "1.970e+434"),
        ("(sigmoid(2) + sigmoid(-2))/8", Precision(2), "0.13"),
        ("-sqrt(2)*sqrt(8)/32", Precision(2), "-0.13"),
        ("1/8 - exp(-5000)", Precision(2), "0.12"),
        ("1/8 - exp(-10^6)", Precision(2), "0.12"),
        ("sum(softmax([1, 2, 3]))", Precision(3, True), "1.00"),
        ("pi", Precision(50), "3.14159265358979323846264338327950288419716939937511"),
    ],
)
def test_digits(expression, precision, printed):
    assert value(expression).decimal(precision) == [printed]


def test_rationals_round_as_the_decimal_module_does():
    random = Random(1)
    for _ in range(2000):
        text = f"{random.randint(-99999, 99999) * 5}e{random.randint(-30, 20)}"
        figures = random.randint(1, 7)
        (printed,) = Value.of(Fraction(text)).decimal(Precision(figures, True))
        assert Decimal(printed) == Context(figures, ROUND_HALF_UP).create_decimal(text)
        assert len(Decimal(printed).as_tuple().digits) == figures or not Decimal(text)


def test_a_tie_that_cannot_be_shown_is_not_guessed():
    machin = value("(4*atan(1/5) - atan(1/239))/pi")
    assert machin.decimal(Precision(3)) == ["0.250"]
    with pytest.raises(Unsettled):
        machin.decimal(Precision(1))


def test_rounded_may_be_zero():
    assert value("[exp(-30), -1/8, pi]").rounded(2).fractions() == [0, Fraction("-0.13"), Fraction("3.14")]
