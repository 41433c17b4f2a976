import pytest

import derive
from tests.explain.audit import Audit, lines, tables, worked_steps
from tests.internals import unparse
from tests.sheets import printed, solve

NEURON = "use neuron\nA = [[1, 3], [1, 2]]\ny = [1, 0]\nw = [-2, 1, 1]\neta = 1\n"


def line(text, start, places=4):
    return next(chain for chain in lines(text, places) if chain.startswith(start + " "))


def test_a_step_goes_from_the_formula_through_the_numbers_to_the_result():
    assert line(NEURON + "find r", "r") == "r = y - z ≈ [1 - 0.8808, 0 - 0.7311] = [0.1192, -0.7311]"


def test_only_the_steps_that_are_needed_are_taken_and_each_once():
    steps = [step for step in solve(NEURON + "find r, z, r").report().blocks if getattr(step, "links", None)]
    assert [step.start.name for step in steps] == ["X", "u", "z", "r"]


def test_an_earlier_step_has_more_digits_where_a_later_one_needs_them():
    text = "u = 1\nz = sigmoid(u)\ns = 1000*z\nfind z, s"
    assert line(text, "s").endswith("≈ 1000*0.7310586 = 731.0586")
    assert lines(text)[-2].endswith("≈ 0.7311")


def test_a_line_that_cancels_every_digit_is_left_out():
    assert line("u = 100\nz = sigmoid(u)\nr = 1 - z\ns = log(r)\nfind s", "r").startswith("r = 1 - z ≈ 3.72")


@pytest.mark.parametrize(("given", "result"), [("0.5", "0.125"), ("1/2", "1/8")])
def test_decimals_stay_decimals_and_fractions_stay_fractions(given, result):
    assert line(f"a = {given}\nb = a^3\nc = b + 1\nfind c", "b").endswith(f"= {result}")


def test_roots_stay_exact():
    assert line("a = 2\nb = sqrt(a)\nc = sqrt(4*a)\nd = b*c\nfind d", "d").endswith("= 4")


def test_a_gradient_is_derived_before_the_numbers_go_in():
    chains = lines(NEURON + "find d")
    derivation = next(k for k, chain in enumerate(chains) if chain.startswith("grad(f, w) ="))
    assert chains[derivation + 1].startswith("d = -grad(f, w) = X'*b ≈")


def test_one_entry_of_a_gram_matrix_does_not_need_the_rest():
    chains = lines("use gram\nA = [[1, 2], [3, 2], [2, 3]]\nk(u, v) = u'*v\nfind K[1, 2]")
    assert any(chain.endswith("= 1*3 + 2*2 = 7") for chain in chains)
    assert not any(chain.startswith("K =") and "13" in chain for chain in chains)


def test_a_sum_is_written_term_by_term():
    assert "= 1*2 + 2*5 + 3*7 =" in line("x = [2, 5, 7]\ns = sum(i*x[i] for i in 1..3)\nfind s", "s")


def test_elimination_ends_in_the_solution():
    report = solve("A = [[0, 2], [1, 1]]\nb = [4, 3]\nx = inv(A)*b\nfind x").report()
    (step,) = [step for step in worked_steps(report) if step.start and step.start.op == "augmented"]
    assert " ↔ " in step.links[0].rule
    assert [[entry.value for entry in side.args] for side in step.links[-1].node.args] == [[1, 0, 0, 1], [1, 2]]


@pytest.mark.parametrize("formula", ["pinv(A)*b", "argmin(norm(A*w - b)^2, w)"])
def test_a_singular_system_shows_all_its_solutions_and_the_least(formula):
    chains = lines(f"A = [[1, 2], [2, 4]]\nb = [5, 10]\nw : vector(2)\nx = {formula}\nfind x")
    assert "p + t*v = [5, 0] + t*[-2, 1]" in chains
    assert any(chain.startswith("t =") and chain.endswith("= 2") for chain in chains)


@pytest.mark.parametrize("start", ["w = [3, 2]", "w : vector(2)"])
def test_the_system_of_a_quadratic_does_not_depend_on_the_variables_own_value(start):
    text = f"{start}\nL = norm([[1, 1], [0, 1]]*w - [0, -1])^2\nbest = argmin(L, w)\nfind best"
    (step,) = [step for step in worked_steps(solve(text).report()) if step.start and step.start.op == "augmented"]
    assert [entry.value for entry in step.links[-1].node.args[1].args] == [1, -1]


def test_ridge_gets_the_normal_equations_of_a_textbook():
    text = "X = [[1, 2], [3, 4]]\ny = [3, 5]\nc = 1\nw : vector(2)\nfind argmin(norm(X'*w - y)^2 + c*norm(w)^2, w)"
    assert "(XXᵀ + cI₂)w = Xy" in printed(text)


def test_a_kink_is_not_taken_for_a_quadratic():
    assert "quadratic" not in printed("x : real\nbest = argmin(x^2 + abs(x - 3), x)\nfind best")


def test_eigenvalues_show_the_characteristic_polynomial():
    assert "λ² − 4λ + 3 = (λ − 1)(λ − 3)" in str(solve("S = [[2, 1], [1, 2]]\nfind eigenvalues(S)"))


@pytest.mark.parametrize("beside", [1, -1])
def test_irrational_eigenvectors_of_a_two_by_two_matrix_are_worked(beside):
    text = f"S = [[2, {beside}], [{beside}, 3]]\nV = eigenvectors(S)\nfind V"
    assert "hcat(u1/norm(u1), u2/norm(u2))" in line(text, "V")
    assert Audit(solve(text)).faults == []


def test_a_part_that_the_sheet_names_is_worked_once():
    text = "S = [[2, 1], [1, 3]]\nl = eigenvalues(S)\nv = eigenvectors(S)[:, 1]\nfind v, l"
    assert printed(text).count("characteristic polynomial") == 1


def test_recomputed_values_get_new_names():
    text = "x = 1\nh = x + 1\nf = h^2\nx_next = 3\ng = at(f, x = x_next)\nk = at(f, x = 5)\nfind f, g, k"
    names = [step.start.name for step in worked_steps(solve(text).report()) if step.start and "^" in step.start.name]
    assert names == ["h^next", "h^(a)"]
    assert Audit(solve(text)).faults == []


def test_each_iteration_has_its_own_first_step():
    text = "w = 1\nc = 1\nu = w + c\na = iterate(w = at(u, c = 2*t) for t in 1..2)\n"
    text += "b = iterate(w = at(u, c = 5*t) for t in 1..2)\nfind a, b"
    firsts = [step for step in worked_steps(solve(text).report()) if step.start and step.start.name == "w^(1)"]
    assert [(step.links[-1].node.value, len(step.links) > 2) for step in firsts] == [(3, True), (6, True)]


def test_a_long_iteration_has_a_short_table_that_ends_in_the_answer():
    report = solve("w = 0\nx = iterate(w = w + 1/2 for t in 1..500)\nfind x").report()
    (table,) = tables(report)
    cells = [row[1][0] for row in table.rows]
    assert [cell.text or unparse(cell) for cell in cells] == ["0", "0.5", "1", "1.5", "2", "2.5", "⋮", "250"]


@pytest.mark.parametrize(
    ("rate", "said", "unsaid"),
    [
        ("0.25", "converges", "oscillat"),
        ("0.75", "oscillating", "diverges"),
        ("1", "without settling", "converges"),
        ("1.25", "diverges", "falls"),
    ],
)
def test_how_a_descent_behaves(rate, said, unsaid):
    text = printed(f"t = 1\nf = t^2\nx = iterate(t = t - {rate}*diff(f, t) for k in 1..4)\nfind x")
    assert said in text
    assert unsaid not in text


def test_nothing_is_claimed_of_where_a_nonlinear_iteration_goes():
    text = printed("t = 1\nf = t^4\nx = iterate(t = t - 0.1*diff(f, t) for k in 1..4)\nfind x")
    assert "falls at every step" in text
    assert "converges" not in text


def test_a_large_matrix_is_never_built_as_a_tree():
    report = solve("n = 120\nB = [i*j for i in 1..n, j in 1..n]\nC = B*B + B\nfind C").report()
    nodes = [link.node for step in worked_steps(report) for link in step.links]
    assert max(len(list(node.walk())) for node in nodes) < 200
    assert any(part.op == "dots" for node in nodes for part in node.walk())


def test_a_part_with_no_value_does_not_spoil_the_working():
    assert lines("x = 0\ns = sum(1/i for i in x..2 if i != 0) + (x != 0 and 1/x > 0)\nfind s")[-1] == "s = 3/2 = 1.5"


def test_a_formula_answer_keeps_the_sheets_names():
    assert lines("use neuron\nfind d")[-1] == "d = X'*b"


@pytest.mark.parametrize(
    "text",
    [
        "x = 2\nh = x + 1\nf(a) = at(h*a, x = 10)\ny = f(h)",
        "f(x) = x^2\ng(x) = diff(f(x), x)\ny = g(3)",
        "x = 1\nh = 2*x\ny = at(h + at(h, x = x + 1), x = 5)",
        "x = [1, 2]\nh = sum(x)\ny = sum(at(h, x = x*i) for i in 1..3)",
        "x = 1\nc = 2\nh = c*x\ny = at(iterate(x = h for t in 1..2), c = x + 2)",
        "x = 0\nb = 1/x\ny = (x != 0 and b > 0)",
        "a = 10^7\nb = exp(-a)\ny = b + 1",
        "x = [1, 2, 3]\ny = vcat(x[1..i] for i in 1..3)",
    ],
)
def test_awkward_scopes_and_values_print_only_true_lines(text):
    audit = Audit(solve(text + "\nfind y"))
    assert audit.faults == []
    assert audit.counts["equal"] > 0


def test_a_derivative_runs_on_into_its_numbers():
    assert line("t = 1\nf = 2*t^2\ns = t - diff(f, t)\nfind s", "diff(f,") == "diff(f, t) = 4*t = 4*1 = 4"


def test_a_derivative_has_no_value_where_its_function_has_none():
    with pytest.raises(derive.SheetError, match="log needs a positive number"):
        solve("x = -1\nfind diff(log(x), x)")


@pytest.mark.parametrize("matrix", ["[39.38, 11.4; 11.4, 4]", "[1, exp(-1); exp(-1), 1]", "[502, 136; 136, 55]"])
def test_a_system_that_would_run_in_long_numbers_goes_by_determinants(matrix):
    text = f"A = {matrix}\nb = [7, 2]\nx = inv(A)*b\nfind x"
    assert "[Delta1, Delta2]/Delta" in line(text, "x")
    assert Audit(solve(text)).faults == []


def test_many_solutions_are_a_point_and_directions():
    text = "A = [1, 2, 1, 0; 0, 1, 1, 1]\nb = [3, 2]\nx : vector(4)\nfind solutions(A*x = b, x)"
    assert lines(text)[-2:] == ["x = [-1, 2, 0, 0] + t1*[1, -1, 1, 0] + t2*[2, -1, 0, 1]"] * 2


@pytest.mark.parametrize(("update", "is_rounded"), [("w/2", False), ("w/3", True)])
def test_a_table_speaks_of_rounding_only_if_it_is_rounded(update, is_rounded):
    assert ("unrounded" in printed(f"w = 1\nx = iterate(w = {update} for t in 1..4)\nfind x")) == is_rounded


def test_steps_without_captions_get_headings_that_say_what_they_find():
    text = printed("w = 1\na = 2*w\nb = a^2\ng = diff(b, w)\nposterior = g/b\nv = w - diff(b, w)\nfind posterior, v")
    assert all(heading in text for heading in ("Compute a and b", "Derivative", "Posterior", "Update of w"))


def test_a_nested_at_names_what_it_replaces():
    assert "y^(a) in place of x" in printed("x = 2\ny = x^2\nr = at(at(y + x, x = y), x = y)\nfind r")


def test_an_unknown_is_not_spelt_like_an_argument():
    assert "2x₁ = x." in printed("x = 3\ng(c) = argmin((x - c)^2 + x^2, x)\na = g(x)\nfind a")


def test_no_slope_is_taken_through_a_name_that_at_holds():
    sheet = "w = 2\nc = 2*w\nfind "
    assert "diverges" in printed(sheet + "iterate(w = w + c for t in 1..2)")
    assert "diverges" not in printed(sheet + "at(iterate(w = w + c for t in 1..2), c = 1)")
    assert "chain rule" not in printed(sheet + "at(argmin((w - c)^2 + w^2, w), c = 1)")


def test_the_rule_of_an_iteration_keeps_its_filter():
    assert "Take 4 steps of w ← wt for t = 1, …, 5 if t ≠ 3." in printed(
        "w = 1\nfind iterate(w = w*t for t in 1..5 if t != 3)"
    )
