from fractions import Fraction
from functools import reduce

import pytest

from derive.core.functions import FUNCTIONS
from derive.render.formats import render
from derive.render.snippets import label
from tests.internals import build, checked
from tests.render.samples import chain, expression, latex, mathml, numbers, report, text
from tests.sheets import one_line, parse


def test_no_two_entrywise_functions_print_alike():
    x = build.name("x")
    printed = {latex(build.entrywise(name, *[x] * len(f.parameters))) for name, f in FUNCTIONS.items()}
    assert len(printed) == len(FUNCTIONS)


GOLDEN = [
    ("x - (x + 1)", "x − (x + 1)", "x - (x + 1)"),
    ("(x - a) + 1", "x − a + 1", "x - a + 1"),
    ("5 - -4", "5 − (-4)", "5 - (-4)"),
    ("(-2)^2", "(-2)²", "(-2)^{2}"),
    ("-2^2", "−2²", "-2^{2}"),
    ("-(-x)", "−(−x)", "-(-x)"),
    ("(x^a)^2", "(x^a)²", "(x^{a})^{2}"),
    ("(1/3)^2", "(1/3)²", r"\left(\frac{1}{3}\right)^{2}"),
    ("x^(a*b)", "x^(ab)", "x^{ab}"),
    ("x^a*b", "x^a b", "x^{a}b"),
    ("x^(1/2)", "x^(1/2)", "x^{1/2}"),
    ("1 + -2*3", "1 + (-2)·3", r"1 + (-2) \cdot 3"),
    ("2*(1/3)", "2·(1/3)", r"2 \cdot \frac{1}{3}"),
    ("-2/3", "-2/3", r"-\frac{2}{3}"),
    ("a/(b*c)", "a/(bc)", r"\frac{a}{bc}"),
    ("a/b*c", "(a/b)c", r"\frac{a}{b}c"),
    ("(a/b)/c", "(a/b)/c", r"\frac{a/b}{c}"),
    ("2*x*(1 - x)", "2x(1 − x)", "2x(1 - x)"),
    ("x*2", "x·2", r"x \cdot 2"),
    ("1.389e-11*x", "1.389e-11·x", r"1.389 \times 10^{-11} \cdot x"),
    ("2*exp(-1)", "2 e⁻¹", r"2\,\mathrm{e}^{-1}"),
    ("exp(u)", "exp(u)", r"\exp(u)"),
    ("eta*u", "ηu", r"\eta u"),
    ("A'*(u .* v)", "Aᵀ(u ⊙ v)", r"A^{\top}(u \odot v)"),
    ("(A*u) .* v", "(Au) ⊙ v", r"(Au) \odot v"),
    ("(u'*v)*w", "(uᵀv)w", r"(u^{\top}v)w"),
    ("A^2 - A.^2", "A² − A ⊙ A", r"A^{2} - A \odot A"),
    ("A.^3", "A^⊙3", r"A^{{\odot}3}"),
    ("u ./ v", "u ⊘ v", r"u \oslash v"),
    ("abs(x)*abs(u)", "|x| abs(u)", r"\lvert x\rvert\operatorname{abs}(u)"),
    ("norm(u - v)^2/2", "½‖u − v‖²", r"\frac{1}{2}\lVert u - v\rVert^{2}"),
    ("sum((u - v).^2)", "Σᵢ (uᵢ − vᵢ)²", r"\sum_{i}(u_{i} - v_{i})^{2}"),
    ("sum(u[i] + 1 for i in 1..d)*x", "(Σᵢ₌₁ᵈ (uᵢ + 1))x", r"\left(\sum_{i = 1}^{d}(u_{i} + 1)\right)x"),
    ("w_star'*y_hat", "(w*)ᵀŷ", r"(w^{*})^{\top}\hat{y}"),
    ("W1[1, 2]", "(W₁)₁₂", "(W_{1})_{12}"),
    ("X[:, 1]'", "X[:,1]ᵀ", r"X_{{:}, 1}^{\top}"),
    ("pinv(X')", "(Xᵀ)†", r"(X^{\top})^{\dagger}"),
    ("inv(A + eta*eye(d))", "(A + ηI_d)⁻¹", r"(A + \eta I_{d})^{-1}"),
    ("diff(g(x), x)", "∂g(x)/∂x", r"\frac{\partial g(x)}{\partial x}"),
    ("grad(k(u, w), w)'", "(∇_w k(u, w))ᵀ", r"(\nabla_{w}k(u, w))^{\top}"),
    ("argmin(g(p), p)", "arg min_(p>0) g(p)", r"\operatorname*{arg\,min}_{p > 0}g(p)"),
    ("at(x + a, x = 2)", "(x + a)|_(x=2)", r"\left.(x + a)\right\rvert_{x = 2}"),
    ("(x < 1)*a", "𝟏[x < 1]a", r"\mathbf{1}[x < 1]a"),
    ("[1, 2; 3, 4]", "[1, 2; 3, 4]", r"\begin{bmatrix} 1 & 2 \\ 3 & 4 \end{bmatrix}"),
]


@pytest.mark.parametrize(("typed", "as_text", "as_latex"), GOLDEN)
def test_expressions(typed, as_text, as_latex):
    node = expression(typed)
    assert (text(node), latex(node)) == (as_text, as_latex)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("iterate(x = x/2, a = x for t in 1..3 if t != 2)", "(x after x ← x/2, a ← x for t = 1, …, 3 if t ≠ 2)"),
        ("sum(norm(u[S]) for S in [[1, 3], [2]])", "Σ_(S∈[[1,3],[2]]) ‖u_S‖"),
        ("prod(u[i]*prod(v) for i in 1..d)", "Πᵢ₌₁ᵈ (uᵢ Πⱼ vⱼ)"),
        ("solutions(x^2 = 2, x)", "{x : x² = 2}"),
        ("solve(p^2 = 2, p)", "(p > 0 such that p² = 2)"),
        ("(x < 1 and not (a > 2 or b = 0))*2", "𝟏[x < 1 and not (a > 2 or b = 0)]·2"),
        ("[i = j for i in 1..d, j in 1..d]", "[δᵢⱼ]_(i,j=1)ᵈ"),
        ("vcat(hcat(A, B), hcat(B, A))", "[A, B; B, A]"),
        ("features(k, u)", "φₖ(u)"),
        ("det([1, 2; 3, 4])", "|1, 2; 3, 4|"),
        ("(-1)*(-1) + 4*relu(5)", "(-1)·(-1) + 4·ReLU(5)"),
        ("hcat(phi(X[:, i]) for i in 1..n)", "[φ(X[:,1]), ⋯, φ(X[:,n])]"),
        ("hcat((i + 1)*u for i in 1..n)", "[⋯, (i + 1)u, ⋯]ᵢ₌₁ⁿ"),
        ("[u[i]^2 for i in 1..d]", "(u₁², …, u_d²)ᵀ"),
        ("iterate(x = x/2 + t for t in 1..n)", "(x⁽ⁿ⁾ where x⁽⁰⁾ = x, x⁽ᵗ⁾ = x⁽ᵗ⁻¹⁾/2 + t)"),
        ("mean(X[2, :])", "(1/n) Σᵢ₌₁ⁿ X₂ᵢ"),
        ("diff(diff(g(x)*a, x, 3), a)", "(∂⁴/(∂a ∂x³))(g(x)a)"),
        ("sum(norm(u[S]) for S in batches(1..d, 2))", "Σ_(S∈batches of 2 from {1,…,d}) ‖u_S‖"),
        ("eigenvectors(A + A')[:, [1, 2]]", "[v₁(A + Aᵀ), v₂(A + Aᵀ)]"),
        ("argmin(u)", "arg min_(1≤i≤d) uᵢ"),
        ("sum(u[u > 0])", "Σ_(i=1; uᵢ>0)^d uᵢ"),
        ("dot(u, v) + binomial(n, 2)", "uᵀv + C(n, 2)"),
        ("eigenvalues(A + A')[1]", "λ₁(A + Aᵀ)"),
        ("sum(u[i] - sum(u[i] for i in 1..d) for i in 1..d)", "Σᵢ₌₁ᵈ (uᵢ − Σⱼ₌₁ᵈ uⱼ)"),
        (
            "sum(sum(u[j]*sum(v[i]*u[j] for i in 1..d) for j in 1..d)*v[i] for i in 1..d)",
            "Σᵢ₌₁ᵈ (Σⱼ₌₁ᵈ uⱼ Σₖ₌₁ᵈ vₖuⱼ)vᵢ",
        ),
    ],
)
def test_rarer_expressions(typed, printed):
    assert text(expression(typed)) == printed


def test_signed_and_fractional_numbers_are_bracketed_like_the_expressions_they_stand_for():
    minus_four, third = build.number(-4), build.number(Fraction(-1, 3))
    assert latex(build.sub(build.number(5), minus_four)) == "5 - (-4)"
    assert latex(build.power(minus_four, build.TWO)) == "(-4)^{2}"
    assert latex(build.mul(build.TWO, third)) == r"2 \cdot \left(-\frac{1}{3}\right)"
    assert latex(build.power(build.decimal("1.5e+3"), build.TWO)) == r"(1.5 \times 10^{3})^{2}"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("eta", r"\eta"),
        ("K_tilde", r"\tilde{K}"),
        ("w1", "w_{1}"),
        ("x_test", r"x_{\mathrm{test}}"),
        ("W1_next", r"W_{1, \mathrm{next}}"),
        ("sigma2_hat", r"\hat{\sigma}^{2}"),
        ("xbar", r"\bar{x}"),
        ("lam", r"\lambda"),
        ("ell", r"\ell"),
        ("dE_dw5", r"\frac{\mathrm{d}E}{\mathrm{d}w_{5}}"),
        ("sse", r"\mathrm{sse}"),
        ("learning_rate", r"\mathrm{learning\_rate}"),
        ("y_hat^(1)", r"\hat{y}^{(1)}"),
        ("rows(X)", r"\operatorname{rows}(X)"),
    ],
)
def test_names(name, printed):
    assert latex(build.name(name)) == printed


@pytest.mark.parametrize(
    ("sheet", "printed"),
    [
        ("w, w2 : vector(2)\nfind w[2]*w2", "[w]_{2}w_{2}"),
        ("w1, w_1 : real\nfind w1 + w_1", r"w_{1} + \mathrm{w\_1}"),
        ("sigma : real\nfind sigmoid(sigma)", r"\operatorname{sigmoid}(\sigma)"),
        ("sigma1, sigma2 : real\nfind sigma1 + sigma2", r"\sigma_{1} + \sigma_{2}"),
        ("xbar, x_bar : real\nfind xbar + x_bar", r"\mathrm{xbar} + \bar{x}"),
        ("e : real\nfind exp(e)", r"\exp(e)"),
        ("I : matrix(2, 2)\nfind I + eye(2)", r"I + \operatorname{eye}(2)"),
    ],
)
def test_two_things_never_print_alike(sheet, printed):
    assert latex(checked(sheet).finds[0].node) == printed


def test_shown_notation_is_bracketed_as_it_needs():
    shown = report(notation={"u": "w_{k+1}", "x": "a + b", "sigmoid": r"\varphi"})
    assert latex(expression("u'*u"), shown) == r"w_{k + 1}^{\top}w_{k + 1}"
    assert latex(expression("u[1]*x"), shown) == "(w_{k + 1})_{1}(a + b)"
    assert latex(expression("sigmoid(a)"), shown) == r"\varphi(a)"


@pytest.mark.parametrize(
    ("sheet", "legend", "printed"),
    [
        ("s = sum(X[:, i] for i in 1..n)", "xᵢ is the ith column of X", "Σᵢ₌₁ⁿ xᵢ"),
        ("s = sum(X[i, :]*X[i, :]' for i in 1..d)", "xᵢᵀ is the ith row of X", "Σᵢ₌₁ᵈ xᵢᵀxᵢ"),
        ("s = sum(X[i, :]*X'*X[:, j] for i in 1..d, j in 1..n)", None, "X[i,:]"),
        ("x : vector(d) | s = sum(x[1]*X[:, i] for i in 1..n)", None, "x₁X[:,i]"),
        ("s = X*eye(n)[:, 1]", "eᵢ is the ith column of the identity", "Xe₁"),
        ("x1 : real | s = sum(x1*X[:, i] for i in 1..n)", None, "x₁X[:,i]"),
    ],
)
def test_rows_or_columns_get_a_letter_only_where_it_is_free_and_explained(sheet, legend, printed):
    page = one_line(parse(f"X : matrix(d, n) | {sheet} | find s"))
    assert printed in page
    assert legend in page if legend else "Throughout" not in page


def test_an_update_that_reads_its_state_through_a_definition_is_not_numbered():
    page = one_line(parse("x : real | f = x^2 | y = iterate(x = x - f for t in 1..3) | find y"))
    assert "x after x ← x − f for t = 1, …, 3" in page


def test_a_size_with_no_name_prints_as_its_number():
    assert latex(build.make("eye", build.name("rows(X)")), report(sizes={"rows(X)": 3})) == "I_{3}"


def test_a_gradient_shown_as_a_row_stays_true():
    rows = report(chain("", "grad(k(u, w), w)", "-A*u", "[1, 2]"), title="", row_gradients=True)
    assert text(expression("w - grad(k(u, w), w)"), rows) == "w − (∇_w k(u, w))ᵀ"
    line, _, convention = render([rows], "txt").decode().strip().splitlines()
    assert (line.strip(), convention) == ("∇_w k(u, w) = uᵀ(−Aᵀ) = [1  2]", "Here a gradient is written as a row.")


def test_a_large_matrix_is_elided_in_the_working_with_its_corners_kept():
    large = numbers(40, 40)
    printed = render([report(chain("", "A", large))], "txt").decode()
    assert "⋱" in printed
    assert all(large.args[corner].digits in printed for corner in (0, 39, -40, -1))


def test_a_tree_that_shares_its_parts_is_not_written_out_exponentially():
    doubled = reduce(lambda inner, _: build.add(inner, build.mul(inner, inner)), range(200), build.name("x"))
    assert len(latex(doubled)) < 500_000


def test_mathml():
    assert mathml(expression("x^2/a")) == (
        '<math displaystyle="true"><mfrac><msup><mi>x</mi><mn>2</mn></msup><mi>a</mi></mfrac></math>'
    )


def test_matplotlib_sets_every_label():
    from matplotlib.mathtext import MathTextParser

    parser = MathTextParser("path")
    hostile = report(notation={"x": r"\input{a} \text{50% & #1 $ ^_~ é}"})
    for typed, _, _ in GOLDEN:
        assert parser.parse(label(expression(typed))).width > 0
    assert parser.parse(label(expression("x"), hostile)).width > 0


@pytest.mark.parametrize(
    ("reason", "printed"),
    [
        ("a matrix times its inverse is I", "a matrix times its inverse is $I$"),
        ("‖v‖² = vᵀv", r"= $v^{\top}v$"),
        ("(A⁻¹)⁻¹ = A", "($A^{-1})^{-1}$"),
        ("Jensen's inequality, i.e. the SVD", "s inequality, i.e. the SVD"),
    ],
)
def test_symbols_in_a_reason_are_set_as_mathematics(reason, printed):
    page = report(chain("", "x", ("=", "a", reason)), title="")
    assert printed in render([page], "tex").decode()
    assert f"({reason})" in render([page], "txt").decode()
