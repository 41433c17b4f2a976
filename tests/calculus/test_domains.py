"""A derivative has a value only where its function has one, and a search keeps to what the sheet allows."""

import mpmath
import pytest

import derive

ROUTES = pytest.mark.parametrize("numpy", [False, True])


def solved(text, **options):
    """Statements are separated by ' | '."""
    return derive.parse(text.replace(" | ", "\n")).solve(**options)


def number(text, **options):
    return float(solved(text, digits=10, **options).answers[0].digits[0])


@ROUTES
@pytest.mark.parametrize(
    "text",
    [
        "t = {} | find diff(log(t), t)",
        "t = {} | find diff(log(t), t, 3)",
        "t : real | f = log(t) | g = diff(f, t) | find at(g, t = {})",
        "g(t) = 2*diff(log(t), t) | find g({})",
        "t : real | find sum(at(diff(log2(t), t), t = k) for k in [1, {}])",
        "t = 1 | find iterate(t = {}*diff(log(t), t) for k in 1..2)",
        "t : real | slope(h) = diff(h, t) | find at(slope(log(t)), t = {})",
        "t = 1 | c = {} | find at(diff(t + sqrt(c), t), t = 2)",
        "w : vector(2) | find at(hessian(sum(log(w[i]) for i in 1..2), w), w = [1, {}])",
        "A : matrix(2, 2) | find at(grad(log(det(A)), A), A = [[1, 0], [0, {}]])",
        "t : real | check at(diff(log(t), t), t = {}) = 1",
        "t = 1 | z = sigmoid(t) | find at(diff(log(z), z), z = {})",
    ],
)
def test_a_derivative_has_no_value_outside_its_functions_domain(text, numpy):
    inside = solved(text.format(3), numpy=numpy)
    assert inside.answers or inside.checks
    with pytest.raises(derive.SheetError, match=r"positive|negative|no value"):
        solved(text.format(-3), numpy=numpy)


def test_a_long_iteration_stops_where_it_leaves_the_domain():
    with pytest.raises(derive.SheetError, match="positive"):
        solved("t = 3 | find iterate(t = t - diff(log(t), t)/7 for k in 1..60)")


@ROUTES
def test_what_a_filter_or_an_at_leaves_out_needs_no_value(numpy):
    assert number("t = -1 | z = log(t) | find at(diff(z^2, z), z = 3)", numpy=numpy) == 6
    assert number("t : real | find sum(at(diff(log(t), t), t = k) for k in -2..2 if k > 0)", numpy=numpy) == 1.5


def test_searches_keep_to_the_domain_of_a_derivative():
    first, second = solved("t : real | find solutions(diff(log(t), t) = -2, t), solutions(1/t = -2, t)").answers
    assert (first.digits, second.digits) == ([], ["-0.5000"])
    with pytest.raises(derive.SheetError, match="positive"):
        solved("t : real | find argmin((diff(log(t), t) + 2)^2, t)")


def test_a_point_outside_the_domain_refutes_nothing():
    assert solved("t : real | prove diff(log(t), t) > 0").verdicts[0].verdict != "refuted"


@pytest.mark.parametrize(
    "text",
    [
        "a = 1 | find diff(argmin(t^(7/2) + (t + a)^2, t), a)",
        "a = 0 | find diff(argmin(t^(7/2) + (t + a)^2, t), a)",
        "a = 1 | p = 5/2 | m = argmax(-t^p - (t + a)^2, t) | find diff(m + a, a)",
        "a = 1 | find diff(sum(argmin(t^(5/2) + (t + k*a)^2, t) for k in [-1, 1]), a)",
        "a = 1/4 | find diff(argmin(abs(t) + (t + a)^2, t), a)",
        "a = 0 | find diff(solve(t^(3/2) + t = a, t), a)",
        "a = 1 | c = 0 | find diff(argmin(c*(t - a)^2, t), a)",
        "a = 1 | A = [[1, 1]] | w : vector(2) | find diff(argmin(norm(A*(w - [a, 0]))^2, w), a)",
    ],
)
def test_no_derivative_is_taken_through_a_search_that_ends_on_an_edge(text):
    with pytest.raises(derive.SheetError, match="derivative"):
        solved(f"t : real | {text}")


@ROUTES
def test_a_minimiser_has_a_derivative_beside_a_kink_but_none_is_taken_on_it(numpy):
    text = "t : real | a = {} | find diff(argmin(abs(t) + (t + a)^2, t), a)"
    assert number(text.format(2), numpy=numpy) == -1
    with pytest.raises(derive.SheetError):
        solved(text.format(0.2), numpy=numpy)


def test_a_derivative_through_a_search_inside_its_domain():
    truth = mpmath.diff(lambda a: mpmath.findroot(lambda t: 2.5 * t**1.5 + 2 * (t + a), 0.5), -1, h=1e-5)
    assert number("t : real | a = -1 | find diff(argmin(t^(5/2) + (t + a)^2, t), a)") == pytest.approx(truth)
    assert number("t : real | a = 2 | find diff(a*(1 + argmin(t^(5/2) + (t + 1)^2, t)), a)") == 1


@ROUTES
@pytest.mark.parametrize(
    "text",
    [
        "u = 2*t | assume t >= 2 | find argmin(u^2, u)",
        "m = argmin(t^2, t) | assume t >= m + 1 | find m",
    ],
)
def test_an_assumption_that_cannot_be_a_constraint_is_refused(text, numpy):
    with pytest.raises(derive.SheetError, match="can't keep to the assumption"):
        solved(f"t : real | {text}", numpy=numpy).record()


def test_other_assumptions_leave_a_search_alone():
    assert number("t : real | a = 3 | assume a > 2 | find argmin((t - a)^2, t)") == 3
    assert solved("t : real | assume t >= 2 | m = argmin(t^2, t) | prove t^2 >= 4").status == 0


@ROUTES
@pytest.mark.parametrize(
    "condition", ["a > 1", "s > 0 and a > 1", "[s, a] > 1", "not a < 1", "2 < a + 1 < s", "a*s > 0"]
)
def test_givens_that_break_an_assumption_are_refused(condition, numpy):
    assert number(f"a = 3 | s : real | assume {condition} | find a", numpy=numpy) == 3
    with pytest.raises(derive.SheetError, match="break the assumption"):
        solved(f"a = 0 | s : real | assume {condition} | find a", numpy=numpy)
