"""A programme with symbols is derived. Numbers then test its formulas, against the certified search, and every line."""

import numpy
import pytest
import sympy

import derive
from derive.core.substitute import transform
from derive.solve.by_hand import derivations
from tests.internals import Evaluator, build, unparse
from tests.sheets import check_verdicts, one_line, parse, solve
from tests.solve.test_derivations import chains, holds

SIMPLEX = "q, p : vector(n), positive"
NEAREST = "u, z, w : vector(n) | c : positive"
DESIGN = "X : matrix(n, d) | z : vector(n) | g : vector(d) | b : real"
DEFINITE = "A : matrix(d, d), positive definite | g, e : vector(d)"
# The two settings of c and z fall on either side of each inequality.
VALUES = {"X": "[[1, 2], [0, 1], [3, -1]]", "A": "[[2, 1], [1, 3]]", "q": "[1, 2, 5]", "u": "[1, 2, 2]", "e": "[1, -2]"}
VALUES |= {"y": "[1, 0, 1]", "a": "3/2"}
SETTINGS = ({"c": "1/2", "z": "[2, -1, 2]"}, {"c": "4", "z": "[-2, 1/3, 1]"})
# The declarations, the results, and their search.
PROGRAMMES = [
    ("z : vector(n) | s : positive", "m1, s1", "argmax(sum(-log(s)/2 - (z[i] - m)^2/(2*s) for i in 1..n), m, s)"),
    ("z, u : vector(n)", "m1, b1", "argmin(sum((z[i] - m*u[i] - b)^2 for i in 1..n), m, b)"),
    (f"{DESIGN} | c : positive", "g1, b1", "argmin(norm(X*g + b - z)^2 + c*g'*g, g, b)"),
    (
        "z, y : vector(n) | assume y .* (1 - y) = 0 and 0 < sum(y) < n",
        "m1, b1",
        "argmin(sum((z[i] - y[i]*m - (1 - y[i])*b)^2 for i in 1..n), m, b)",
    ),
    ("a, c, s, t : positive", "s1, t1", "argmax(a*log(s) + c*log(t) + log(1 - s - t), s, t)"),
    ("a, c : positive | t : real | assume 0 < t < 1", "t1", "argmax(t^a*(1 - t)^c, t)"),
    ("c : real | t : nonnegative", "t1", "argmin((t - c)^2/2 + t, t)"),
    ("c : real", "t1", "argmin((t - c)^2, t where 1 <= t <= 3)"),
    ("c : real", "t1", "argmin((t - c)^2/2 + abs(t), t)"),
    ("q : vector(n), positive | t : positive", "t1", "argmax(-n*log(t), t where t >= q)"),
    (NEAREST, "w1", "argmin(norm(w - z)^2, w where w >= 0)"),
    (NEAREST, "w1", "argmin(norm(w - z)^2, w where norm(w) <= c)"),
    (NEAREST, "w1", "argmin(norm(w - z)^2, w where u'*w <= c)"),
    (NEAREST, "w1", "argmax(z'*w, w where w'*w = c)"),
    (NEAREST, "w1", "argmax(z'*w, w where w >= -c and w <= c)"),
    (SIMPLEX, "p1", "argmin(-sum(q .* log(p)), p where sum(p) = 1)"),
    (f"{SIMPLEX} | z : vector(n)", "p1", "argmax(z'*p - sum(p .* log(p)), p where sum(p) = 1)"),
    ("X : matrix(n, d) | e : vector(d) | w : vector(n)", "w1", "argmin(norm(w)^2, w where X'*w = e)"),
    (DEFINITE, "g1", "argmin(g'*A*g, g where sum(g) = 1)"),
    (DEFINITE, "g1", "argmin(g'*A*g, g where e'*g >= 1)"),
    (DEFINITE, "g1", "argmax(g'*A*g, g where g'*g = 1 and g[1] > 0)"),
    ("c, s, t : positive", "s1, t1", "argmax(s*t, s, t where s + 2*t = c)"),
    ("a, c, s, t : positive", "s1, t1", "solve(s/t = a and s/t^2 = c, s, t)"),
    ("a, c : real", "s1, t1", "solve(a*s + t = 1 and c*s - a*t = 2, s, t)"),
]


def with_numbers(text, setting):
    symbols = parse(text).solve().sheet.symbols if " : " in text else ()
    values = [f"{name} = {value}" for name, value in (VALUES | setting).items() if name in symbols]
    return " | ".join([text, *values])


def assert_every_line_is_true(evaluator, steps, point):
    """A line holds at any allowed point, or else once the unknown that it speaks of has the value found."""
    meanings = {}

    def opened(node):
        return transform(node, lambda part: meanings.get(part, part))

    for step in chains(steps):
        if step.start.op == "local" and not step.supposes:
            meanings[step.start] = opened(step.links[0].node)
        lines = list(map(opened, step.lines))
        loose = {free for line in (*lines, *step.supposes) for free in opened(line).free if free.op == "local"}
        ones = {free: evaluator.value(build.make("ones", build.rows(free), build.cols(free))) for free in loose}
        bindings = ones | point
        for case in (case for supposed in step.supposes for case in opened(supposed).args):
            unknown, value = case.args
            if unknown.op == "index":
                unknown, value = (
                    unknown.args[0],
                    build.mul(value, build.make("ones", build.rows(unknown.args[0]), build.ONE)),
                )
            bindings = bindings | {unknown: evaluator.value(value, bindings)}
        for before, after, link in zip(lines, lines[1:], step.links):
            assert holds(evaluator, link.relation, before, after, bindings), unparse(before)


@pytest.mark.parametrize(("declared", "names", "search"), PROGRAMMES, ids=[case[2] for case in PROGRAMMES])
def test_the_formulas_and_every_line_are_true(declared, names, search):
    text = f"{declared} | {names} = {search}"
    if " where " in search and search.startswith("argmin"):
        text, names = f"{text} | nu = multipliers{search.removeprefix('argmin')}", f"{names}, nu"
    solution = solve(f"{text} | find {names}")
    assert solution.status == 0 and "Unfinished" not in one_line(solution)
    first = solution.derived.meaning(names.split(",")[0])
    unknowns = first.args[3:] if first.op == "joint" else first.args[:1]
    for setting in SETTINGS:
        numeric = solve(with_numbers(text, setting))
        evaluator = Evaluator(numeric.derived)
        for answer in solution.answers:
            assert all(map(evaluator.holds, answer.conditions))
            certified = numeric[answer.name].value.floats()
            assert list(evaluator.value(answer.closed_form()).floats()) == pytest.approx(list(certified))
    nearby = [build.mul(build.decimal("0.9"), numeric.sheet.node(name)) for name in names.split(", ")]
    point = {unknown: evaluator.value(value) for unknown, value in zip(unknowns, nearby)}
    assert_every_line_is_true(evaluator, solution.evaluator.derivations.of(first).steps, point)


def test_the_page_has_the_lagrangian_and_works_it_once():
    search = "p where sum(p) = 1"
    text = f"{SIMPLEX} | f = sum(q .* log(p)) | best = argmax(f, {search}) | nu = multipliers(-f, {search})"
    page = one_line(solve(f"{text} | find best, nu"))
    parts = ["L = f − ν(", "∂L/∂pₖ", "pₖ = qₖ/ν", "fixes ν", "Substitute back", "constrained maximiser", "Answers"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places) and page.count("the Lagrangian is") == 1


def test_a_later_result_is_boxed_in_terms_of_an_earlier_one():
    declared, names, search = PROGRAMMES[0]
    page = one_line(solve(f"{declared} | {names} = {search} | find {names}"))
    assert page.endswith("s₁ = (1/n) Σᵢ₌₁ⁿ (zᵢ − m₁)² These hold provided that Σᵢ₌₁ⁿ (zᵢ − m₁)² > 0.")


def test_a_covariance_and_a_precision():
    text = "A, P : matrix(d, d), positive definite | f = log(det(P)) - tr(A*P) | h = log(det(P)) + tr(A*inv(P))"
    answers = solve(f"{text} | find argmax(f, P), argmin(h, P)").answers
    assert [answer.exact_entries() for answer in answers] == [["inv(A)"], ["A"]]


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (
            "X : matrix(n, d) | z : vector(n) | g : vector(d) | j : integer | best = argmin(norm(X*g - z)^2, g[j])",
            "g[j] + X[:, j]'*(z - X*g)/norm(X[:, j])^2",
        ),
        (
            "q : vector(n), positive | u : vector(n) | assume u.^2 = 1"
            " | best = argmin(sum(q[i]*exp(-t*u[i]) for i in 1..n), t)",
            "log(q'*(1 + u)/(q'*(1 - u)))/2",
        ),
        ("u, z : vector(n) | assume 0 < u < 1 | best = solve(sigmoid(z) = u, z)", "log(u ./ (1 - u))"),
        (
            "X : matrix(n, d) | Y : matrix(n, k) | W : matrix(d, k) | P : matrix(k, k), positive definite"
            " | best = argmin(tr(P*(Y - X*W)'*(Y - X*W)), W)",
            "inv(X'*X)*X'*Y",
        ),
    ],
)
def test_a_textbook_formula_is_right(text, formula):
    assert check_verdicts(f"{text} | check best = {formula}") == ["right"]


def test_a_formula_serves_where_no_search_on_numbers_does():
    rows = [[1, 2], [0, 1], [3, -1], [2, 2]]
    solution = solve(
        f"X = {rows} | m : vector(2) | S : matrix(2, 2), positive definite | r(i) = X[i, :]' - m"
        " | m1, S1 = argmin(sum(log(det(S)) + r(i)'*inv(S)*r(i) for i in 1..4), m, S) | find m1, S1"
    )
    assert list(solution["S1"].value.floats()) == pytest.approx(list(numpy.cov(rows, rowvar=False, bias=True).flat))


def test_checks_are_judged_on_the_formula():
    text = f"{SIMPLEX} | best = argmax(q'*log(p), p where sum(p) = 1) | check best = q/sum(q) | check best = q/n"
    assert check_verdicts(text) == ["right", "wrong"]


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f"{SIMPLEX} | best = argmax(q'*log(p), p where sum(p) = 1) | prove best > 0", "proved"),
        ("c : real | best = argmin((t - c)^2, t where t >= 0) | prove best = c", "refuted"),
        (f"{DESIGN} | g1, b1 = argmin(norm(X*g + b - z)^2, g, b) | prove sum(X*g1 + b1 - z) = 0", "proved"),
        # It is true wherever the formula is, but the search has a value at c = 0 too.
        ("c : real | s1, t1 = argmin(c^2*(s - 1)^2 + t^2, s, t) | prove s1 = 1", "refuted"),
    ],
)
def test_a_claim_must_hold_wherever_the_search_has_a_value(text, verdict):
    (found,) = solve(text).verdicts
    assert found.verdict == verdict


@pytest.mark.parametrize(
    "text",
    [
        # The only stationary point is a maximum.
        "c : positive | s1, t1 = argmin(s*t, s, t where s + t = c) | find s1",
        f"{NEAREST} | find argmin(norm(w - z)^2, w where sum(w) = 1 and w >= 0)",
        "c : positive | s1, t1 = solve(s^2 + t^2 = c and s = t, s, t) | find s1",
        "c : real | t : integer | s1, t1 = argmin((s - c)^2 + (t - c)^2, s, t) | find t1",
        "c : real | s1, t1 = argmin((s - c)^2 - t^2, s, t) | find s1",
    ],
)
def test_what_is_not_shown_is_unfinished(text):
    assert solve(text).record()["answers"][0]["finished"] is False


def test_a_function_of_an_unknown_is_not_left_in_a_result():
    text = "z : vector(n) | m : real | s : positive | r(i) = z[i] - m | l = sum(log(s) + r(i)^2/s for i in 1..n)"
    page = one_line(solve(f"{text} | m1, s1 = argmin(l, m, s) | find m1, s1"))
    assert "s₁ = (1/n) Σᵢ₌₁ⁿ (zᵢ − m₁)²" in page


def test_a_given_does_not_stand_in_for_an_unknown():
    text = "c : real | s = 1 | t = 5 | s1, t1 = argmin(t*(s - c)^2 + t^2 - t, s, t) | find s1"
    assert solve(text).record()["answers"][0].get("finished") is False


@pytest.mark.parametrize(("declared", "names", "search"), [PROGRAMMES[k] for k in (0, 2, 11, 15, 17, 22)])
def test_a_wrong_formula_is_never_an_answer(monkeypatch, declared, names, search):
    monkeypatch.setattr(derivations, "in_order", lambda _, formula: build.mul(build.TWO, formula))
    with pytest.raises(derive.SheetError, match="derive itself is at fault"):
        solve(f"{declared} | {names} = {search} | find {names}")


def test_the_formulas_are_exported():
    sheet = parse("a, s, t : positive | c = 4 | s1, t1 = argmin(a*s^2 + t^2, s, t where s + t = c)")
    a, c = sheet.symbols("a c")
    assert sympy.simplify(sheet.sympy("s1").subs({a: 3, c: 8})) == 2
    assert sheet.lambdify("t1")(a=3, c=8) == pytest.approx(6)
    projection = parse(f"{NEAREST} | w1 = argmin(norm(w - z)^2, w where norm(w) <= c)").lambdify("w1")
    assert projection(z=numpy.array([3.0, 4.0]), c=1) == pytest.approx([0.6, 0.8])
