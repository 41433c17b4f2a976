"""A search with symbols is derived. Numbers then test its formula, against the certified search, and its every line."""

import json

import pytest

import derive
from derive.core.document import Equations
from derive.core.steps import Step
from derive.solve.by_hand import derivations
from tests.internals import Evaluator, build, unparse
from tests.sheets import command, one_line, parse, solve

DATA = "x : vector(n), positive | y : vector(n)"
DESIGN = "X : matrix(n, d) | y : vector(n) | w : vector(d)"
VALUES = {
    "x": "[1/2, 1/4, 3/4]",
    "y": "[1, 0, 1]",
    "X": "[[1, 2], [0, 1], [3, -1]]",
    "Y": "[[1, 0], [2, 2], [0, -1]]",
    "A": "[[2, 1], [1, 3]]",
    "g": "[1, -2]",
    "u": "[2, 1]",
    "a": "3",
    "b": "5/2",
    "c": "1/3",
}
# The declarations, the search, and its answer as a textbook has it.
SEARCHES = [
    (DATA, "argmax(sum(y[i]*log(t) + (1 - y[i])*log(1 - t) for i in 1..n), t)", "sum(y[i] for i in 1..n)/n"),
    (f"{DATA} | t : positive", "argmax(prod(t^x[i]*exp(-t) for i in 1..n), t)", "sum(x[i] for i in 1..n)/n"),
    (f"{DATA} | t : positive", "argmax(prod(t*exp(-t*x)), t)", "n/sum(x)"),
    (
        f"{DATA} | t : positive",
        "argmax(prod(x[i]/t^2*exp(-x[i]^2/(2*t^2)) for i in 1..n), t)",
        "sqrt(sum(x[i]^2 for i in 1..n)/(2*n))",
    ),
    (
        f"{DATA} | t : positive",
        "argmax(prod(t*x[i]^(t - 1) for i in 1..n), t)",
        "-n/sum(log(x[i]) for i in 1..n)",
    ),
    (
        f"{DATA} | a : real | t : positive",
        "argmax(sum(-log(2*pi*t)/2 - (x[i] - a)^2/(2*t) for i in 1..n), t)",
        "sum((x[i] - a)^2 for i in 1..n)/n",
    ),
    ("a, b : positive", "argmax((a - 1)*log(t) + (b - 1)*log(1 - t), t)", None),
    (DATA, "argmin(sum((y[i] - t*x[i])^2 for i in 1..n), t)", None),
    (f"{DATA} | v : vector(2)", "argmin(sum((y[i] - v[1] - v[2]*x[i])^2 for i in 1..n), v)", None),
    (DESIGN, "argmin(norm(X*w - y), w)", "inv(X'*X)*X'*y"),
    (f"{DESIGN} | a : positive", "argmin(norm(X*w - y)^2 + a*w'*w, w)", "inv(X'*X + a*eye(d))*X'*y"),
    (f"{DESIGN} | x : vector(n), positive", "argmin(sum(x[i]*(X[i, :]*w - y[i])^2 for i in 1..n), w)", None),
    ("X : matrix(n, d) | Y : matrix(n, k) | W : matrix(d, k)", "argmin(norm(X*W - Y)^2, W)", "inv(X'*X)*X'*Y"),
    ("X : matrix(n, d) | w : vector(d)", "argmin(sum(norm(X[i, :]' - w)^2 for i in 1..n), w)", None),
    ("A : matrix(d, d), symmetric | g, w : vector(d)", "argmax(g'*w - w'*A*w/2, w)", "inv(A)*g"),
    ("A : matrix(d, d), positive definite | g, w : vector(d)", "argmin(norm(A*w - g)^2 + w'*A*w, w)", None),
    ("A : matrix(d, d), positive definite | g, u : vector(d)", "argmin((u - t*g)'*A*(u - t*g), t)", None),
    ("c : positive", "argmin((1 - c)*exp(-t) + c*exp(t), t)", "log((1 - c)/c)/2"),
    ("c : positive", "argmin(c*log(1 + exp(-t)) + (1 - c)*log(1 + exp(t)), t)", "log(c/(1 - c))"),
    ("a, b : real", "argmin(a*t^2 + b*t, t)", "-b/(2*a)"),
    ("a, b : real | t : positive", "argmin(log(t) + (1 + (a - b)^2)/(2*t^2), t)", "sqrt(1 + (a - b)^2)"),
    (DESIGN, "argmin(sum((y[i] - sum(X[i, j]*w[j] for j in 1..d))^2 for i in 1..n), w)", "inv(X'*X)*X'*y"),
    (
        "A : matrix(d, d), positive definite | g, u : vector(d) | f = u'*A*u/2 - g'*u | r = grad(f, u)",
        "argmin(at(f, u = u - t*r), t)",
        "r'*r/(r'*A*r)",
    ),
    ("A : matrix(d, d), positive definite | g, u, w : vector(d)", "solve(g + A*(w - u) = 0, w)", "u - inv(A)*g"),
    (
        f"{DESIGN} | t : real | a : positive | J = norm(X*w + t - y)^2 + a*w'*w | bias = argmin(J, t)",
        "argmin(at(J, t = bias), w)",
        None,
    ),
    ("a : positive | v : vector(2)", "argmin(a*(v[1] - v[2])^2 + exp(v[2]) - 2*v[2], v)", None),
    (f"{DESIGN} | x : vector(n), positive", "argmin(sum(x .* (X*w - y).^2), w)", "inv(X'*diag(x)*X)*X'*diag(x)*y"),
    (f"{DATA} | a, t : positive", "argmin(sum(a*log(t) + (x[i]/t)^a for i in 1..n), t)", None),
    (DATA, "argmax(sum(y[i]*t - exp(t + x[i]) for i in 1..n), t)", None),
    ("A, W : matrix(d, d)", "solve(A*W*A' = eye(d), W)", None),
    ("a, b, c : real", "solve(1/(1 + exp(-(a*t + b))) = c, t)", None),
    ("a, c : positive | t : positive", "solve(2*exp(-a*t^2) = c, t)", None),
    ("a, c : real", "solve(log(t) - log(1 - t) = a*c, t)", None),
    ("a, b, c : real", "solutions(c*t^2 + a*t + b = 0, t)", None),
    ("A : matrix(d, d) | g, w : vector(d) | c : real", "solve(w = g + c*A*w, w)", "inv(eye(d) - c*A)*g"),
    ("a, b : real | v : vector(2)", "solve([v[1] + v[2], v[1] - a*v[2]] = [1, b], v)", None),
    ("v : vector(2)", "solutions(grad(v[1]^2*v[2] + v[2]^3/3 - v[2], v) = 0, v)", None),
    ("a, b : positive | assume b < a", "argmin(max(abs(1 - t*a), abs(1 - t*b)), t)", "2/(a + b)"),
    ("c : positive | assume c < 1/2", "argmin(c*relu(1 - t) + (1 - c)*max(0, 1 + t), t)", "-1"),
    ("a, b : positive", "argmax(min(a*t, b*(1 - t)), t)", "b/(a + b)"),
]


def chains(blocks):
    for block in blocks:
        if isinstance(block, Equations):
            yield from chains(block.steps)
        elif isinstance(block, Step):
            yield from chains(block.substeps)
            yield from [block] * bool(block.start and block.links)


def with_numbers(text):
    symbols = parse(text).solve().sheet.symbols
    return " | ".join([text, *[f"{name} = {value}" for name, value in VALUES.items() if name in symbols]])


def holds(evaluator, relation, left, right, bindings):
    gap = evaluator.value(build.sub(left, right), bindings)
    if relation == "=":
        return all(abs(entry) < 1e-12 for entry in gap.floats())
    return all(entry for entry in evaluator.value(build.compare(relation, left, right), bindings).floats())


@pytest.mark.parametrize(("declared", "search", "textbook"), SEARCHES, ids=[case[1] for case in SEARCHES])
def test_the_formula_and_every_line_are_true(declared, search, textbook):
    text = f"{declared} | found = {search} | find found"
    solution, numeric = solve(text), solve(with_numbers(text))
    node = solution.derived.meaning("found")
    derivation, unknown = solution.evaluator.derivations.of(node), node.args[0]
    assert solution.status == 0
    if textbook:
        assert unparse(derivation.answers[0]) == textbook
    evaluator = Evaluator(numeric.derived)
    assert all(evaluator.holds(test) for test in derivation.conditions if unknown not in test.free)
    certified = sorted(numeric["found"].value.floats())
    points = [evaluator.value(answer) for answer in derivation.answers]
    assert sorted(entry for point in points for entry in point.floats()) == pytest.approx(certified)

    elsewhere = evaluator.value(
        build.add(build.mul(derivation.answers[0], build.decimal("0.9")), build.decimal("0.01"))
    )
    # The tests of derivatives read the lines in differentials.
    steps = [step for step in chains(derivation.steps) if not any("∂" in free.name for free in step.links[0].node.free)]
    assert any(step.supposes for step in steps)
    for step in steps:
        others = {
            free: evaluator.value(build.make("ones", build.rows(free), build.ONE))
            for free in step.start.free
            if free.op == "local" and free is not unknown
        }
        at = [evaluator.value(case.args[1]) for supposed in step.supposes for case in supposed.args] or [elsewhere]
        lines = [step.start, *[link.node for link in step.links]]
        for point in at:
            for before, link in zip(lines, step.links):
                assert holds(evaluator, link.relation, before, link.node, {unknown: point, **others}), unparse(before)


def test_the_page_differentiates_solves_and_checks():
    page = one_line(solve("h, k : positive | L = t^h*(1 - t)^k | t : real | best = argmax(L, t) | find best"))
    parts = [
        "Take 0 < t < 1",
        "maximise log(L)",
        "h/t − k/(1 − t) = 0",
        "t = h/(h + k)",
        "second derivative is negative",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    assert page.endswith("This holds on the range 0 < t < 1.")


def test_a_formula_carries_its_conditions():
    solution = solve(f"{DESIGN} | J = norm(X*w - y)^2 | fit = argmin(J, w) | least = at(J, w = fit) | find fit, least")
    assert [answer["where"] for answer in solution.record()["answers"]] == [["det(X'*X) != 0"]] * 2
    assert one_line(solution).endswith("These hold provided that XᵀX is invertible.")
    assert "where" not in solve(f"{DESIGN} | find argmin(norm(X*w - y)^2 + w'*w, w)").record()["answers"][0]


def test_a_search_uses_the_result_of_another_by_name():
    solution = solve(
        f"{DESIGN} | s : positive | l = -n*log(s)/2 - norm(y - X*w)^2/(2*s) | fit = argmax(l, w)"
        " | noise = argmax(at(l, w = fit), s) | find noise"
    )
    (boxed,) = [block for block in solution.report().blocks if isinstance(block, Equations) and block.boxed]
    assert unparse(boxed.steps[0].links[-1].node) == "norm(y - X*fit)^2/n"
    assert "argmax" not in solution["noise"].exact_entries()[0]


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        (f"{DATA} | t : positive | find argmax(sum(y)*t*exp(-t), t)", "sum(y) > 0"),
        (
            f"{DESIGN} | z : vector(n) | J = norm(X*w + t*z - y)^2 | t : real"
            " | find argmin(at(J, w = argmin(J, w)) + t^2, t)",
            "det(X'*X) != 0",
        ),
    ],
)
def test_a_condition_is_not_lost_to_the_formula_that_needs_it(text, condition):
    (record,) = solve(text).record()["answers"]
    assert record.get("finished") is False or condition in record["where"]


def test_the_least_value_is_simplified():
    solution = solve("c : positive | t : real | Z = (1 - c)*exp(-t) + c*exp(t) | find at(Z, t = argmin(Z, t))")
    assert solution.answers[0].exact_entries() == ["2*sqrt(c*(1 - c))"]


def test_a_new_value_must_have_what_was_declared():
    text = f"{DESIGN} | a : positive | b : real | fit = argmin(norm(X*w - y)^2 + a*w'*w, w) | find at(fit, a = b)"
    assert solve(text).record()["answers"][0]["where"] == ["b > 0"]


@pytest.mark.parametrize(
    "text",
    [
        f"{DESIGN} | find argmin(sum(log(1 + exp(-y .* (X*w)))), w)",
        # The only stationary point is a maximum.
        f"{DATA} | t : positive | find argmin(n*log(t) - t*sum(x), t)",
        # The domain has a gap, and either side has a stationary point.
        f"{DATA} | find argmin(t + sum(x)/t, t)",
        # Both signs do equally well.
        f"{DATA} | find argmax(-n*log(t^2) - sum(x)/t^2, t)",
        f"{DATA} | find argmin(sum(abs(x - t)), t)",
        "a : real | find argmin(t^a, t)",
        # What the derivation took from the sheet is not true of the new value.
        f"{DATA} | a : real | assume a > 0 | best = argmin(a*t^2 - sum(x)*t, t) | find at(best, a = -1)",
        "A : matrix(d, d), positive definite | B : matrix(d, d) | g, w : vector(d) | best = argmin(w'*A*w - g'*w, w)"
        " | find at(best, A = B)",
        f"{DATA} | find solve(t^2 = sum(x), t)",
        f"{DESIGN} | find argmax(norm(X*w - y)^2, w)",
    ],
)
def test_an_unfinished_answer_is_not_passed_off(text):
    solution = solve(text)
    assert solution.status == 3
    assert solution.record()["answers"][0]["finished"] is False
    for kind in ("solve", "key"):
        blocks = solution.report(kind).blocks
        assert not any(isinstance(block, Equations) and (block.boxed or kind == "key") for block in blocks)
        assert "Unfinished" in [getattr(block, "label", "") for block in blocks]


def test_the_command_reports_an_unfinished_answer():
    text = "x : vector(n)\nfind argmin(sum(abs(x - t)), t)"
    run = command("solve", text, json=True)
    assert (run.status, json.loads(run.output)[0]["answers"][0]["finished"]) == (3, False)
    run = command("key", text, written="key.csv")
    assert run.status == 3
    assert b",unfinished," in run.output


def test_stationary_points_are_classified():
    page = one_line(solve("v : vector(2) | f = v[1]^3 - 3*v[1] + v[2]^2 | find solutions(grad(f, v) = 0, v)"))
    assert page.index("v = (-1, 0)ᵀ it is") < page.index("saddle point") < page.index("v = (1, 0)ᵀ it is")
    assert "local minimum" in page


@pytest.mark.parametrize(("declared", "search", "_"), SEARCHES[:12], ids=[case[1] for case in SEARCHES[:12]])
def test_a_wrong_formula_is_never_an_answer(monkeypatch, declared, search, _):
    monkeypatch.setattr(derivations, "in_order", lambda _, formula: build.mul(build.TWO, formula))
    with pytest.raises(derive.SheetError, match="derive itself is at fault"):
        solve(f"{declared} | found = {search} | find found")


def test_an_assumption_may_read_the_result():
    solution = solve(f"{DATA} | best = argmin(norm(y - t*x)^2, t) | assume best > 0 | twice = 2*best | find twice")
    assert solution.status == 0 and "argmin" not in solution.record()["answers"][0]["exact"][0]
