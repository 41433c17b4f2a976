"""Pages of arithmetic, as a lecturer reads them: the step that earns the marks is there, and no internals are."""

import random

import pytest

from tests.explain.audit import Audit, lines, tables
from tests.internals import unparse
from tests.sheets import answer, printed, solve, typed

LABELS = "y = [1, 0, 1, 1, 0, 1] | p = [1, 1, 1, 0, 0, 1] | x = [2, 4, 6, 9, 1, 5] | "


def page(text):
    """The printed page, once the audit has found every line of it true."""
    audit = Audit(solve(text))
    assert audit.faults == []
    return printed(text.replace(" | ", "\n"))


@pytest.mark.parametrize(
    ("asked", "ending"),
    [("1/8", "0.125"), ("[3, 1/301]", "[3, 0.0033]"), ("0.5^2*12", "3"), ("0.1^8", "1e-8"), ("0.50001", "0.5000")],
)
def test_only_a_rounded_answer_keeps_its_zeros(asked, ending):
    assert lines(f"a = 1\nx = a*{asked}\nfind x")[-1].endswith(" " + ending)


def test_the_digits_of_a_record_stay_padded():
    assert answer("1/8").record()["decimal"] == ["0.1250"]


def test_a_column_is_padded_only_if_it_is_rounded():
    (table,) = tables(solve("w = [1, 1] | find iterate(w = [w[1]/2, w[2]/3] for t in 1..4)").report())
    assert [unparse(cell) for (cell,) in table.rows[0]] == ["0", "1", "1.0000"]


@pytest.mark.parametrize(
    ("count", "said"),
    [
        ("sum((y = 1) .* (p = 1))", "yᵢ = 1 and pᵢ = 1 for i = 1, 3 and 6, which is 3 of the 6."),
        ("mean(y != p)", "yᵢ ≠ pᵢ for i = 2 and 4, which is 2 of the 6."),
        ("sum(max(y = 0, x > 8))", "yᵢ = 0 or xᵢ > 8 for i = 2, 4 and 5,"),
        ("sum(x[j] > 8 for j in 1..6)", "xⱼ > 8 for j = 4 only."),
        ("sum(x > 9)", "xᵢ > 9 for no i."),
        ("sum(x > 0)", "xᵢ > 0 for all 6 values of i."),
        ("sum(x .* (y != p))", "yᵢ ≠ pᵢ for i = 2 and 4,"),
        ("length(x[y = 0])", "yᵢ = 0 for i = 2 and 5,"),
        ("mean(x[y = 0])", "yᵢ = 0 for i = 2 and 5,"),
        ("mean(x[i] for i in 2..6 if p[i] = 1)", "pᵢ = 1 for i = 2, 3 and 6, which is 3 of the 5."),
    ],
)
def test_a_count_says_which_items_count(count, said):
    text = page(f"{LABELS}c = {count} | find c")
    assert text.count(said) == 1
    assert "𝟏[1" not in text
    assert "𝟏[0" not in text


def test_the_position_of_an_extreme_is_written_as_it_was_asked():
    assert "dᵢ = arg min((3.2, 1.5, 2.7)ᵀ) = 2" in page("d = [3.2, 1.5, 2.7] | k = argmin(d) | find k")
    assert "arg max((4, 3)ᵀ)" in page("D = [1, 2; 4, 3] | z = [argmax(D[i, :]) for i in 1..2] | find z")


def test_a_position_used_as_an_index_is_worked_as_a_position():
    text = page("d = [3, 1, 2] | y = [0, 1, 0] | label = y[argmin(d)] | find label")
    assert "arg min((3, 1, 2)ᵀ) = 2" in text
    assert "We have" not in text


def test_a_perceptrons_table_has_the_margin_that_each_step_tests():
    update = "w + (y[i]*X[i, :]*w <= 0)*y[i]*X[i, :]'"
    text = f"X = [1, 2; 2, -1] | y = [1, -1] | w = [0, 0] | find iterate(w = {update} for e in 1..2, i in 1..2)"
    (table,) = tables(solve(text).report())
    assert [row[2][0].value for row in table.rows[1:]] == [0, 0, 5, 5]


@pytest.mark.parametrize(
    ("matrix", "said"),
    [
        ("[1, 3, 5; 2, 4, 6; 0, 2, 4]", "Expand along row 3."),
        ("[1, 0, 0, 2; 3, 1, 0, 1; 2, 0, 4, 1; 1, 0, 0, 3]", "Expand along column 2, and each minor"),
        ("[0, 2, 3, 4; 1, 3, 4, 1; 3, 4, 1, 2; 4, 1, 2, 3]", "a swap changes its sign"),
        ("[2, 0, 0; 5, 3, 0; 1, 1, 4]", "triangular"),
        ("[1, a, 0; a, 1, 2; 0, 2, 1]", "Expand along row 1."),
    ],
)
def test_a_determinant_goes_the_way_that_suits_it(matrix, said):
    assert said in page(f"a : real | A = {matrix} | find det(A)")


@pytest.mark.parametrize("size", [3, 4, 5, 6])
def test_random_matrices_of_a_courses_size_have_true_working(size):
    draw = random.Random(size)
    for zeros in (0, 4, 12):
        rows = [[draw.choice([-2, -1, 1, 2, 3, *[0] * zeros]) for _ in range(size)] for _ in range(size)]
        audit = Audit(solve(f"A = {typed(rows)} | find det(A), rank(A), nullspace(A)"))
        assert audit.faults == []
        assert audit.counts["equal"] >= 2
        assert audit.counts["row-equivalent"] > 0


def test_a_five_by_five_inverse_is_worked():
    assert "Reduce A to the identity" in page("A = [min(i, j) for i in 1..5, j in 1..5] | find inv(A)")


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("solutions([1, 2; 2, 4]*x = [1, 3], x)", "Row 2 has only zeros on the left, but not on the right"),
        ("solutions([1, 2; 3, 4]*x = [1, 3], x)", "just one solution"),
        ("nullspace([1, 2; 3, 4])", "= {0}"),
        ("nullspace([1, 2; 2, 4])", "Column 2 has no pivot."),
        ("inv([1, a; 2, 3])", "Provided that 3 − 2a ≠ 0:"),
        ("inv([1, a, 0; a, 1, 2; 0, 2, 5])", "cofactors"),
        ("[1, 1; 0, 1]^10", "1·5 + 5·1"),
        ("sum(i*log(1/(i + 2)) + (1 - i)*log(3) for i in 0..1)", "= log(3) + log(1/(1 + 2))"),
        ("solutions(det([4, 2; 1, 3] - a*eye(2)) = 0, a)", "(4 − a)(3 − a) − 2 = a² − 7a + 10"),
        ("det([0, -1, 1; -1, 1, -2; 2, -1, 0] - a*eye(3))", "−a³ + a² + 5a + 3"),
        ("eigenvalues([2, a; a, 2])", "|a|"),
        ("eigenvalues([2, 1; 1, 3])", "√(5² − 4·5)"),
        ("2*eigenvectors([2, 1, 1; 1, 2, 1; 1, 1, 2])", "any 2 orthogonal solutions serve"),
        ("eigenvectors([2, -1, 0; -1, 2, -1; 0, -1, 2])", "For the eigenvalue 2 − √2, solve"),
    ],
)
def test_the_step_that_a_marker_looks_for(asked, said):
    assert said in page(f"a : real | x : vector(2) | find {asked}")


@pytest.mark.parametrize("at", [-3, 1])
def test_eigenvalues_in_a_symbol_are_in_order_for_every_value(at):
    formula = answer("eigenvalues([a, 0; 0, 2*a])", "a : real").record()["exact"]
    assert [answer(entry, f"a = {at}").record()["exact"] for entry in formula] == [
        [str(value)] for value in sorted([at, 2 * at], reverse=True)
    ]


def test_an_inner_iteration_has_no_headings_of_its_own():
    text = page("x = 1 | r = iterate(x = 2*iterate(x = x/2 + 1 for s in 1..3) for t in 1..2) | find r")
    assert [text.count(heading) for heading in ("Iteration", "First iterate", "The other steps")] == [1, 1, 1]


def test_a_short_iteration_is_worked_at_every_step():
    assert "w^(2) = w^(1)/2 + 1 = 3/2/2 + 1 = 7/4" in lines("w = 1\nfind iterate(w = w/2 + 1 for t in 1..2)")[1]


def test_two_iterations_do_not_share_their_iterates():
    steps = "iterate(w = w - {}*diff(f, w) for t in 1..2)"
    text = f"w = 1 | f = w^2 | a = {steps.format(0.1)} | b = {steps.format(0.2)} | find a, b"
    assert "= 0.36" in page(text)


def test_a_claim_on_numbers_shows_the_arithmetic_of_both_sides():
    text = printed("u = [1, 2]\nv = [2, -1]\nprove u'*v < v'*v")
    assert "uᵀv = 1·2 + 2·(-1) = 0" in text
    assert "vᵀv = 2² + (-1)²" in text


def test_a_step_of_a_perceptron_says_whether_its_condition_holds():
    text = page("x = [1, 2] | w = [1, 1] | v = w + (w'*x <= 0)*x | find v")
    assert "So the condition wᵀx ≤ 0 does not hold." in text
    assert "0·" not in text


def test_a_long_argument_goes_into_a_formula_as_its_number():
    text = page("y = [1, 1, 0, 1] | H(p) = -p*log2(p) - (1 - p)*log2(1 - p) | h = H(mean(y)) | find h")
    assert "(3/4) log₂(3/4) − (1/4) log₂(1/4) = 2 − 3 log₂(3)/4 ≈ 0.8113" in text


def test_a_polynomial_among_decimals_has_decimals():
    assert "λ² − 1.3333λ + 0.3233" in page("S = [3, 0.3; 0.3, 1]/3 | find eigenvalues(S)")


def test_a_mean_of_squares_is_one_sum():
    assert "((1 − 2)² + (3 − 2)²)/2" in page("x = [1, 3] | m = 2 | v = mean((x - m).^2) | find v")


def test_a_check_works_its_stated_side_too():
    assert "b² − 1 = 3² − 1 = 8" in page("b = 3 | c = 8 | check c = b^2 - 1")
