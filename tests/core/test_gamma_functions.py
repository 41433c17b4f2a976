"""The gamma function and its logarithmic derivatives, through sheets."""

import mpmath
import pytest

import derive
from derive.core.errors import SheetError


def sheet(text):
    return derive.parse(text.replace(" | ", "\n"))


@pytest.mark.parametrize(
    ("expression", "exact"),
    [
        ("digamma(3) - digamma(1)", "3/2"),
        ("Gamma(5)", "24"),
        ("Gamma(1/2)", "sqrt(pi)"),
        ("Gamma(4/3)/Gamma(1/3)", "1/3"),
        ("diff(log(Gamma(x)), x, 2)", "trigamma(x)"),
        (r"$\Gamma(4)$", "6"),
        ("trigamma(1/2)", "pi^2/2"),
        ("diff(digamma(x), x, 50)", "polygamma50(x)"),
    ],
)
def test_exact_forms(expression, exact):
    assert sheet(f"x : positive | f = {expression} | find f").solve()["f"].exact_entries() == [exact]


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("x : real | prove digamma(x + 1) = digamma(x) + 1/x", "proved"),
        ("x : real | prove Gamma(x + 1) = x*Gamma(x)", "proved"),
        ("x : real | assume x = 0 | prove Gamma(x + 1) = 0", "refuted"),
        ("x : positive | prove diff(log(Gamma(x)), x) = digamma(x)", "proved"),
        ("n : positive integer | prove Gamma(n + 1) = factorial(n)", "proved"),
        ("x : positive | prove convex(log(Gamma(x)), x)", "proved"),
        ("x : real | prove Gamma(x) > 0", "refuted"),
        ("x : positive | prove concave(digamma(x), x)", "proved"),
        ("x : real | prove concave(digamma(x), x)", "refuted"),
        ("x : real | prove convex(trigamma(x), x)", "refuted"),
        (r"x : positive | prove $\psi'(x) = \operatorname{trigamma}(x)$", "proved"),
    ],
)
def test_claims(claim, verdict):
    assert sheet(claim).verify().claims == [verdict]


def test_psi_gives_way_to_the_sheets_own():
    assert "ψ′(x)" in str(sheet("x : real | find diff(digamma(x), x)").solve())
    assert "ψ trigamma(x)" in str(sheet("x, psi : real | find diff(psi*digamma(x), x)").solve())
    assert sheet(r"psi(u) = 2*u | f = $\psi(3)$ | find f").solve()["f"].exact == 6
    assert sheet(r"Psi = [[1, 2], [3, 4]] | f = $\psi_{12}$ | find f").solve()["f"].exact == 2


@pytest.mark.parametrize("latex", [r"\psi_1(x)", r"\psi^{(1)}(x)", r"\psi x", r"\psi^{-1}(x)", r"\gamma(x)"])
def test_doubtful_latex_is_refused(latex):
    with pytest.raises(SheetError):
        sheet(f"x : positive | find ${latex}$").solve()


@pytest.mark.parametrize("on_numpy", [False, True])
@pytest.mark.parametrize("search", ["argmin(trigamma(x) + x^2, x)", "solutions(digamma(x) = 1, x)"])
def test_a_search_among_the_poles_is_refused(search, on_numpy):
    with pytest.raises(SheetError, match="infinitely many breaks"):
        sheet(f"x : real | find {search}").solve(numpy=on_numpy)


def test_newtons_method_inverts_digamma():
    found = sheet("w = 2 | f = iterate(w = w - (digamma(w) - 1)/trigamma(w) for k in 1..200) | find f").solve(sig=12)
    assert found["f"].digits == [mpmath.nstr(mpmath.findroot(lambda x: mpmath.digamma(x) - 1, 3), 12)]


def test_a_sheets_own_gamma_hides_the_function():
    assert list(sheet(r"Gamma = [[1, 2], [3, 4]] | x = [1, 1] | f = $\Gamma (x + x)$ | find f").solve()["f"].exact) == [
        6,
        14,
    ]


def test_the_logarithm_of_a_beta_function_does_not_overflow():
    model = sheet("a : vector(n), positive | f = log(prod(Gamma(a))/Gamma(sum(a))) | H = hessian(f, a)")
    assert model.lambdify("f")(a=[200, 300]) == pytest.approx(float(mpmath.log(mpmath.beta(200, 300))))
    assert model.lambdify("H")(a=[200, 300])[0, 1] == pytest.approx(-float(mpmath.psi(1, 500)))


def test_the_least_value_on_the_positive_numbers():
    found = sheet("x : positive | f = argmin(Gamma(x), x) | find f").solve(numpy=True)
    assert found["f"].digits == [mpmath.nstr(mpmath.findroot(mpmath.digamma, 1.5), 5)]


@pytest.mark.parametrize("on_numpy", [False, True])
def test_an_argument_far_below_zero_is_refused_at_once(on_numpy):
    with pytest.raises(SheetError, match="too far below zero"):
        sheet("find trigamma(-10^12 - 1/2)").solve(numpy=on_numpy)


@pytest.mark.parametrize(
    ("expression", "x", "truth"),
    [
        ("Gamma(x)/Gamma(x + 2)", 170.5, 1 / (170.5 * 171.5)),
        ("60^x/factorial(x)", 171, mpmath.mpf(60) ** 171 / mpmath.factorial(171)),
        ("2^1000/binomial(x, 400)", 1100, 2**1000 / mpmath.binomial(1100, 400)),
        ("Gamma(x)*1e300*1e30", -180.5, mpmath.gamma(-180.5) * 10**330),
    ],
)
def test_a_part_beyond_the_range_of_doubles_does_not_make_the_answer_zero(expression, x, truth):
    found = sheet(f"x = {x} | f = {expression} | find f").solve(numpy=True, sig=10)
    assert float(found["f"].digits[0]) == pytest.approx(float(truth), rel=1e-9, abs=0)


@pytest.mark.parametrize("claim", ["convex(Gamma(p), p)", "concave(digamma(p), p)"])
def test_a_proof_says_where_the_curvature_holds(claim):
    assert ", as p > 0" in " ".join(str(sheet(f"p : positive | prove {claim}").solve()).split())


def test_psi_is_pointed_to_digamma():
    with pytest.raises(SheetError, match="digamma"):
        sheet("find psi(2)").solve()


def test_a_missing_size_names_each_array_once():
    with pytest.raises(TypeError, match=r"pass n or A$"):
        sheet("A : matrix(n, n) | f = Gamma(n)").lambdify("f")()
