"""What is typed, and the tree that it means."""

import pytest

from tests.internals import checked, unparse

SYMBOLS = "a, b, c, x : real\nu, v : vector(n)\nA : matrix(n, n)\nB : matrix(m, n)\n"


def tree(text, before=SYMBOLS):
    return checked(f"{before}find {text}").finds[0].node


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-x^2", "-(x^2)"),
        ("a^b^c", "a^(b^c)"),
        ("x^-1*a", "(x^(-1))*a"),
        ("a - b - c", "(a - b) - c"),
        ("a/b*c", "(a/b)*c"),
        ("A^-1'", "inv(A)'"),
        ("u[1..n-1]", "u[1..(n - 1)]"),
        ("x**2 − a×b", "x^2 - a*b"),
        ("x² + A⁻¹[1, 1]", "x^2 + inv(A)[1, 1]"),
        ("uᵀ·v", "u'*v"),
        ("u·v", "u'*v"),
        ("u’*v", "u'*v"),
        ("B.T @ B", "B'*B"),
        ("B^T", "B'"),
        ("u ⊙ v", "u .* v"),
        ("1./u", "1 ./ u"),
        ("2.^u", "2 .^ u"),
        (".5", "0.5"),
        ("[1 -2; 3 4]", "[[1, -2], [3, 4]]"),
        ("[1 - 2; 3]", "[1 - 2, 3]"),
        ("[a (b); c x]", "[[a, b], [c, x]]"),
        ("[1 2\n3 4]", "[[1, 2], [3, 4]]"),
        ("[[1. 2.]\n [3. 4.]]", "[[1., 2.], [3., 4.]]"),
        ("[ 1.  -2.5]", "[1., -2.5]"),
        ("[1 2 3]'", "[[1, 2, 3]]'"),
        ("np.array([[1, 2], [3, 4]])", "[1, 2; 3, 4]"),
        ("[1,  # one\n 2,\n]", "[1, 2]"),
        ("[u; v]", "vcat(u, v)"),
        ("[B ones(m)]", "hcat(B, ones(m))"),
        ("[a -i for i in 1..2]", "[a - i for i in 1..2]"),
        ("[[i*j for j in 1..2] for i in 1..3][1, 2]", "vcat([i*j for j in 1..2]' for i in 1..3)[1, 2]"),
        ("sum(i*j for i in 1..2, j in 1..i)", "sum(sum(i*j for j in 1..i) for i in 1..2)"),
        ("ln(x)", "log(x)"),
    ],
)
def test_two_spellings_give_one_tree(typed, meant):
    assert tree(typed) is tree(meant)


@pytest.mark.parametrize(("typed", "name"), [("η", "eta"), ("𝜂", "eta"), ("ŷ", "y_hat"), ("w₁", "w1"), ("ϕ", "phi")])
def test_a_name_has_one_spelling(typed, name):
    assert tree(typed, f"{name} = 2\n").name == name


def test_numbers_are_exact():
    values = [node.value for node in tree("[0.1, .1, 1e-3, 760., 1E+2]").args]
    assert [value.as_integer_ratio() for value in values] == [(1, 10), (1, 10), (1, 1000), (760, 1), (100, 1)]


def test_a_declaration_settles_a_list_without_commas():
    sheet = checked("w : vector(2)\nR : matrix(m, 2)\nw = [1 -2]\nR = [1 -2]")
    assert [unparse(sheet.definitions[name].given) for name in "wR"] == ["[1, -2]", "[[1, -2]]"]


def test_prose_keeps_what_would_be_code():
    sheet = checked('title: 50% [of "it" # all\ntext: a − b\nx = 1  "Step # one"  # not this')
    assert (sheet.title, sheet.prose, sheet.definitions["x"].caption) == (
        '50% [of "it" # all',
        ("a − b",),
        "Step # one",
    )


def test_keywords_and_functions_are_ordinary_names():
    sheet = checked("find = 1\nrank = rank([[1, 2]])\nexp(x) = 2*x\ny = exp(find)")
    assert sheet.definitions["rank"].given.op == "rank"
    assert sheet.definitions["y"].formula.args[0].op == "mul"


@pytest.mark.parametrize(
    "text",
    [
        "a - (b + c) - -x",
        "(-a)^2 + -a^2 + (a^b)^c + 2^(-x)",
        "a/(b*c)/(a/b)",
        "(u .* v)'*(A*u) - (A + A')[1, 2]",
        "u ./ (1 + v).^2",
        "[A[i, j] for i in 1..n, j in 1..n]*u[:]",
        "sum(u[i] for i in 1..n if i != 2 and not (i > 3 or i < 2))",
        "at(iterate(u = A*u, v = u for t in 1..3, i in [2]), A = A')",
        "iterate(a = a + sum(u[I]) for I in batches(1..n, 2))",
        "argmin(norm(B*u)^2, u) + solve(A*u = v, u)",
        "hcat(u*i for i in 1..2)*ones(2) + diag(A) + grad(mean(softmax(u)), u)",
        "(u > 0) .* max(u, 0)",
    ],
)
def test_a_tree_reads_back_from_its_text(text):
    assert tree(unparse(tree(text))) is tree(text)
