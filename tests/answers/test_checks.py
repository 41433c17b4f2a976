import pytest

import derive
from tests.sheets import check_verdicts, one_line, parse, solve


@pytest.mark.parametrize(
    ("value", "stated", "verdict"),
    [
        ("sigmoid(1)", "= 0.7311", "right"),
        ("sigmoid(1)", "= 0.7310", "wrong"),
        ("sigmoid(1)", "= .73", "right"),
        ("sigmoid(1)", "= 1", "wrong"),
        ("sigmoid(1)", "= 1.", "right"),
        ("sigmoid(1)", "= exp(1)/(1 + exp(1))", "right"),
        ("sigmoid(1)", "= 7311/10000", "wrong"),
        ("-sigmoid(1)", "= -0.7311", "right"),
        ("-sigmoid(1)", "= 0.7311", "wrong"),
        ("1/8", "= 0.13", "right"),
        ("1/8", "= 0.12", "wrong"),
        ("-1/8", "= -0.13", "right"),
        ("-1/8", "= -0.12", "wrong"),
        ("(sigmoid(2) + sigmoid(-2))/8", "= 0.13", "right"),
        ("0.001549", "= 1.5e-3", "right"),
        ("0.00155", "= 1.5e-3", "wrong"),
        ("1449", "= 1.4e3", "right"),
        ("exp(-30)", "= 0.0000", "right"),
        ("exp(-30)", "= 0", "wrong"),
        ("-0.05", "= 0.0", "wrong"),
        ("-0.049", "= 0.0", "right"),
        ("exp(-16) - 24", "= -24", "wrong"),
        ("exp(-16) - 24", "= -24 to 0 places", "right"),
        ("0.334", "= 1/3 to 2 places", "right"),
        ("0.336", "= 1/3 to 2 places", "wrong"),
        ("0.004", "= 0.001 to 2 places", "right"),
        ("2349", "= 2300 to 2 figures", "right"),
        ("2350", "= 2300 to 2 figures", "wrong"),
        ("0.995", "= 1.0 to 2 figures", "right"),
        ("0.994", "= 1.0 to 2 figures", "wrong"),
        ("1.049", "= 1.0 to 2 figures", "right"),
        ("sqrt(2)", "in 1.41..1.42", "right"),
        ("sqrt(2)^2", "in 1..2", "right"),
        ("sqrt(2)", "in 1..1.414", "wrong"),
        ("[0.2, 0.7]", "in 0..1", "right"),
        ("[0.2, 1.7]", "in 0..1", "wrong"),
        ("[0, 1/3, -7/3]", "= [0, 0.333, -2.3]", "right"),
        ("[0.01, 1/3]", "= [0, 0.333]", "wrong"),
        ("[[1/3, 2/3]]", "= [0.33, 0.67]'", "right"),
        ("[1/3, 2/3]", "= -[-0.33, -0.67]", "right"),
        ("[[1/3, 1], [2/3, 2]]", "= hcat([0.33, 0.67], [1, 2])", "right"),
        ("[1/3, 2/3]", "= [0.66, 1.34]/2", "wrong"),
        ("[1, 2]", "= [[1, 2]]", "wrong"),
        ("[0, 0]", "= 0", "wrong"),
    ],
)
def test_a_stated_value_is_judged_at_its_own_precision(value, stated, verdict):
    assert check_verdicts(f"x = {value}\ncheck x {stated}") == [verdict]


def test_an_empty_range_is_refused_at_its_line():
    with pytest.raises(derive.SheetError, match="smaller end first") as error:
        solve("x = 1\ncheck x in 2..0")
    assert error.value.place.line == 2


def test_formulas_are_compared_for_all_values():
    sheet = "a, b : real\ns = (a + b)^2\nv = [s, 1/3]\n"
    checks = "check s = a^2 + 2*a*b + b^2\ncheck s = a^2 + b^2\n"
    checks += "check v = [(b + a)^2, 0.33]\ncheck v = [s, 0.34]\ncheck s = 1.5"
    assert check_verdicts(sheet + checks) == ["right", "wrong", "right", "wrong", "wrong"]


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("V[:, 1] = [-0.7071, -0.7071]", "right"),
        ("V[:, 1] = [-0.7071, 0.7071]", "wrong"),
        ("V = [[0.7071, -0.7071], [0.7071, 0.7071]]", "right"),
        ("V = [[-1, -1], [-1, 1]]/sqrt(2)", "right"),
        ("scores = [[-2.12, 0.71], [-2.12, -0.71]]", "right"),
        ("V'*[1, 2] = [-2.12, 0.71]", "right"),
        ("V[:, 1] + V[:, 2] = [0.00, -1.41]", "right"),
        ("V[:, 1]*V[:, 1]' = -ones(2, 2)/2", "wrong"),
        ("eigenvalues(S) = [-3, -1]", "wrong"),
    ],
)
def test_only_what_rests_on_an_eigenvector_may_have_the_other_sign(check, verdict):
    assert check_verdicts(f"S = [[2, 1], [1, 2]]\nV = eigenvectors(S)\nscores = S*V\ncheck {check}") == [verdict]


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("V[:, 2] = [0, 1, -1]/sqrt(2)", "right"),
        ("V[:, 2] = [0, 0.7071, -0.7071]", "right"),
        ("V = [0.5774, 0, 0.8165; 0.5774, 0.7071, -0.4082; 0.5774, -0.7071, -0.4082]", "right"),
        ("V = hcat(-[1, 1, 1]/sqrt(3), [1, 2, -3]/sqrt(14), [5, -4, -1]/sqrt(42))", "right"),
        ("scores[:, [1, 3]] = [1.1547, 0; 1.1547, 0.7071; 1.1547, -0.7071]", "right"),
        ("V[:, 2] = [0, 1, -1]", "wrong"),
        ("V[:, 2] = [0, 0.7071, 0.7071]", "wrong"),
        ("V[:, 2] = [1, 1, 1]/sqrt(3)", "wrong"),
        ("V[:, 1] = [0, 1, -1]/sqrt(2)", "wrong"),
        ("V[:, [2, 3]] = hcat([0, 1, -1], [1, 0, -1])/sqrt(2)", "wrong"),
        ("V*V' = 2*eye(3)", "wrong"),
        ("V[1, 2] = 0.5", "undecided"),
    ],
)
def test_a_repeated_eigenvalue_may_have_any_orthonormal_basis(check, verdict):
    text = "S = [2, 1, 1; 1, 2, 1; 1, 1, 2]\nV = eigenvectors(S)\nscores = V*diag(sqrt(eigenvalues(S)))\n"
    assert check_verdicts(f"{text}check {check}") == [verdict]


def test_a_wrong_check_names_the_entry_and_shows_a_further_digit():
    text = one_line(parse("x = [1/3, sqrt(2)]\ncheck x = [0.3333, 1.4143]").verify())
    assert "entry 2 is wrong" in text
    assert "1.41421" in text


def test_a_wrong_shape_is_named():
    assert "it is 1×2, but the true value is 2×1" in one_line(parse("x = [1, 2]\ncheck x = [[1, 2]]").verify())
