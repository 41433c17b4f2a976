"""Finite models, against enumeration of their joint distributions and against published answers."""

import random
from fractions import Fraction
from itertools import product
from math import comb, prod
from operator import add, and_, eq, ge, gt, lt, mul, ne, neg, not_, or_, sub

import numpy as np
import pytest
from scipy import stats

import derive
from tests.explain.audit import Audit
from tests.sheets import command, one_line, raises, records

RULES = {"=": eq, "!=": ne, ">": gt, ">=": ge, "<": lt, "or": or_, "and": and_, "not": not_, "neg": neg}
RULES |= {"add": add, "sub": sub, "mul": mul, "pow": pow}


def solved(text, **options):
    return derive.parse(text).solve(**options)


def exact(solution):
    return [list(map(Fraction, answer.record()["exact"])) for answer in solution.answers]


def floats(text):
    return [list(map(float, answer.decimal())) for answer in solved(text, sig=14).answers]


def random_model(rng, size):
    """The lines of a sheet, and each outcome with its probability."""
    lines, tables = [], []
    for k in range(size):
        parents = rng.sample(range(k), min(k, rng.choice([0, 1, 1, 2, 2, 3])))
        kind = rng.choice(["Bernoulli", "Bernoulli", "Binomial", "Categorical", "listed"])
        values = {"Bernoulli": [0, 1], "Binomial": [0, 1, 2], "Categorical": [1, 2, 3], "listed": [2, -1]}[kind]
        rows, text = {}, ""
        for case in product(*[tables[parent][1] for parent in parents]):
            if kind in ("Bernoulli", "Binomial"):
                p, n = Fraction(rng.randint(0, 6), 6), len(values) - 1
                rows[case], own = [comb(n, j) * p**j * (1 - p) ** (n - j) for j in values], str(p)
            else:
                weights = [rng.randint(place == 0, 3) for place in range(len(values))]
                rows[case] = [Fraction(weight, sum(weights)) for weight in weights]
                own = f"[{', '.join(map(str, rows[case]))}]"
            if rng.random() < 0.3:
                lines.append(f"g{len(lines)} = {own}")
                own = f"g{len(lines) - 1}"
            test = " and ".join(f"x{parent} = {value}" for parent, value in zip(parents, case))
            text = f"if {test} then {own} else {text}" if text else own
        law = {"Binomial": f"Binomial(2, {text})", "listed": f"Categorical({text}, [2, -1])"}.get(
            kind, f"{kind}({text})"
        )
        lines.append(f"x{k} ~ {law}")
        tables.append((parents, values, rows))
    joint = {
        outcome: prod(
            rows[tuple(outcome[parent] for parent in parents)][values.index(own)]
            for own, (parents, values, rows) in zip(outcome, tables)
        )
        for outcome in product(*[values for _, values, _ in tables])
    }
    return lines, joint


def random_event(rng, joint):
    outcome = rng.choice(list(joint))
    a, b = rng.sample(range(len(outcome)), 2)
    return rng.choice(
        [(f"x{a} = {outcome[a]}", lambda x: x[a] == outcome[a])] * 6
        + [
            (f"x{a} + x{b} > 1", lambda x: x[a] + x[b] > 1),
            (f"x{a} != x{b}", lambda x: x[a] != x[b]),
            (f"(x{a} = 1 or not x{b} >= 1)", lambda x: x[a] == 1 or x[b] < 1),
        ]
    )


def plain_value(node, x):
    if node.op in ("name", "number"):
        return x[int(node.name[1:])] if node.name else node.value
    parts = [plain_value(arg, x) for arg in node.args]
    return RULES[node.relation or node.kind or node.op](*parts)


def assert_labels_are_true(solution, joint):
    """Each probability that the working names on the way has the value that its label says."""
    sheet, joint = solution.sheet, {x: p for x, p in joint.items() if p}
    for name, label in sheet.labels.items():
        parts = label.args[1:]
        if label.name == "P" and all(part.args[1:] and part.args[0] is not part.args[1] for part in parts):
            given = {
                x: p for x, p in joint.items() if all(plain_value(part, x) for part in parts[label.subject_count :])
            }
            both = sum(p for x, p in given.items() if all(plain_value(part, x) for part in parts))
            assert not given or solution.value_of(sheet.node(name)).fractions() == [both / sum(given.values())]


@pytest.mark.parametrize("seed", range(24))
def test_random_models_agree_with_enumeration(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 7)
    lines, joint = random_model(rng, size)
    model, finds, truths = "\n".join(lines), [], []
    for _ in range(3):
        conditions = [random_event(rng, joint) for _ in range(rng.randint(0, 3))]
        bar = " | " * bool(conditions) + ", ".join(text for text, _ in conditions)
        kept = {x: p for x, p in joint.items() if all(holds(x) for _, holds in conditions)}
        events = [random_event(rng, joint) for _ in range(rng.randint(1, 2))]
        asked, (a, b) = f"P({', '.join(text for text, _ in events)}{bar})", rng.sample(range(size), 2)
        if not (total := sum(kept.values())):
            for query in (asked, f"E(x{a}{bar})", f"mode(x{a}, x{b}{bar})"):
                with raises("Undefined", "impossible"):
                    solved(f"{model}\nfind {query}")
            continue
        mean = sum(p * (x[a] * x[b] + x[a]) for x, p in kept.items()) / total
        finds += [asked, f"E(x{a}*x{b} + x{a}{bar})", f"Var(x{a}*x{b} + x{a}{bar})"]
        truths += [
            [sum(p for x, p in kept.items() if all(holds(x) for _, holds in events)) / total],
            [mean],
            [sum(p * (x[a] * x[b] + x[a] - mean) ** 2 for x, p in kept.items()) / total],
        ]
        chosen = rng.sample(range(size), rng.randint(1, size))
        (best,), table = exact(solved(f"{model}\nfind mode({', '.join(f'x{k}' for k in chosen)}{bar})")), {}
        for x, p in kept.items():
            key = tuple(x[k] for k in chosen)
            table[key] = table.get(key, 0) + p
        assert table[tuple(best)] == max(table.values())
        (rows,) = exact(solved(f"{model}\nfind distribution(x{a} - x{b}{bar})"))
        assert rows[::2] == sorted(set(rows[::2])) and sum(rows[1::2]) == 1
        for value, chance in zip(rows[::2], rows[1::2]):
            assert chance == sum(p for x, p in kept.items() if x[a] - x[b] == value) / total
    if finds:
        solution = solved(f"{model}\nfind {', '.join(finds)}")
        assert exact(solution) == truths
        assert seed % 8 or not Audit(solution).faults
        assert_labels_are_true(solution, joint)


T, B = np.array([[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]]), np.array([[0.9, 0.4, 0.2], [0.1, 0.6, 0.8]])


def chain(data, emission="Categorical(B[:, h[t]])"):
    return f"""
T = {T.tolist()}
B = {B.tolist()}
data = {data}
n = {len(data)}
h[1] ~ Categorical([0.5, 0.3, 0.2])
h[t] ~ Categorical(T[:, h[t - 1]]) for t in 2..n
v[t] ~ {emission} for t in 1..n
"""


def passes(likelihoods):
    """The likelihood, the smoothed probabilities and the likeliest path, by NumPy."""
    forward, backward = [likelihoods[0] * [0.5, 0.3, 0.2]], [np.ones(3)]
    best, paths = forward[0], [[1], [2], [3]]
    for early, late in zip(likelihoods[1:], likelihoods[:0:-1]):
        forward.append(early * (T @ forward[-1]))
        backward.insert(0, T.T @ (late * backward[0]))
        paths = [[*paths[source], k + 1] for k, source in enumerate((T * best).argmax(1))]
        best = early * (T * best).max(1)
    return forward[-1].sum(), np.array(forward) * backward / forward[-1].sum(), paths[best.argmax()]


@pytest.mark.parametrize("steps", [5, 200])
def test_a_hidden_chain(steps):
    data = random.Random(steps).choices([1, 2], k=steps)
    likelihood, smoothed, path = passes(B[np.array(data) - 1])
    text = chain(data) + "find P(v = data), [P(h[3] = k | v = data) for k in 1..3], mode(h | v = data)"
    found = floats(text)
    assert found[0] == pytest.approx([likelihood], rel=1e-10, abs=0)
    assert found[1:] == [pytest.approx(smoothed[2]), path]
    page = str(solved(text))
    assert all(words in page for words in ("Forward message", "Backward message", "Viterbi")) and page.count("\n") < 400


def test_a_chain_with_normal_emissions_is_smoothed_at_every_step():
    data = [0.5, 2.5, 3.1, 1.2, 0.8, 2.0]
    _, smoothed, path = passes(stats.norm.pdf(np.array(data)[:, None], [1, 2, 3]))
    text = chain(data, "Normal(h[t], 1)") + "find [P(h[t] = 2 | v = data) for t in 1..n], mode(h | v = data)"
    assert floats(text) == [pytest.approx(smoothed[:, 1]), path]


def test_generated_code_takes_other_tables_and_data_but_refuses_another_length():
    likelihood = derive.parse(chain([1, 2, 2, 1]) + "L = P(v = data)").lambdify("L")
    assert likelihood(data=[2, 2, 1, 2]) == pytest.approx(passes(B[[1, 1, 0, 1]])[0])
    with pytest.raises((ValueError, ZeroDivisionError)):
        likelihood(data=[1, 2, 2, 1, 1], n=5)


def test_a_formula_that_rests_on_a_given_is_not_used_for_another_value():
    with raises("Undefined", "own values of"):
        solved(chain([1, 2, 1]) + "p = P(h[n] = 1)\nfind at(p, n = 2)")
    text = "c = 1\na ~ Bernoulli(1/2)\nb ~ Bernoulli(1/4 + a/2)\np = P(a + b > c)\nfind p, at(p, c = 0)"
    assert exact(solved(text)) == [[Fraction(3, 8)], [Fraction(5, 8)]]


def test_an_exported_formula_has_no_symbol_for_a_given_that_it_rests_on():
    sheet = derive.parse("n = 3\nc = 0.1\na ~ Binomial(n, 1/2)\nb ~ Bernoulli(c*a)\nq = P(b = 1)")
    assert str(sheet.sympy("q").expand()) == "3*c/2"
    with pytest.raises(ValueError, match="own values of n"):
        sheet.lambdify("q")(n=4)


def test_a_long_sum_is_never_enumerated():
    found = floats("x[i] ~ Bernoulli(i/50) for i in 1..40\nfind P(sum(x) = 15)")
    counts = [1.0]
    for i in range(1, 41):
        counts = np.convolve(counts, [1 - i / 50, i / 50])
    assert found == [pytest.approx([counts[15]])]


def test_too_wide_a_network_is_refused():
    lines = [f"a{i} ~ Bernoulli(0.5)" for i in range(20)]
    pairs = [(i, j) for i in range(20) for j in range(i)]
    lines += [f"b{i}x{j} ~ Bernoulli((1 + a{i} + a{j})/4)" for i, j in pairs]
    with raises("TooLarge", "table of 1,048,576 entries"):
        solved("\n".join([*lines, f"find P(a0 = 1 | {', '.join(f'b{i}x{j} = 1' for i, j in pairs)})"]))


def test_symbolic_probabilities_give_a_formula_that_can_be_differentiated():
    text = "p : positive\nd ~ Bernoulli(p)\nt ~ Bernoulli(if d = 1 then 0.9 else 0.2)\nq = P(d = 1 | t = 1)\n"
    solution = solved(text + "check q = 9*p/(7*p + 2)\ncheck diff(q, p) = 18/(7*p + 2)^2\nfind q")
    assert derive.Verdicts(solution).checks == ["right", "right"]


def test_the_page_of_a_small_problem_is_bayes_rule():
    page = one_line(solved("d ~ Bernoulli(0.1)\nt ~ Bernoulli(if d = 1 then 0.9 else 0.2)\nfind P(d = 1 | t = 1)"))
    assert (
        "Total probability P(t = 1) = P(t = 1 ∣ d = 0)P(d = 0) + P(t = 1 ∣ d = 1)P(d = 1) = 0.2·0.9 + 0.9·0.1" in page
    )
    assert "Bayes' rule P(d = 1 ∣ t = 1) = P(t = 1 ∣ d = 1)P(d = 1)/" in page


def test_of_equally_likely_values_the_mode_is_the_first():
    assert exact(solved("a ~ Categorical([1/5, 2/5, 2/5], [7, 5, 6])\nb ~ Bernoulli(1/2)\nfind mode(a, b)")) == [[5, 0]]


def test_a_mixture():
    text = """
mu = [-1, 2]
z ~ Categorical([0.3, 0.7])
x ~ Normal(mu[z], z)
y ~ Normal(x, 1)
find E(x), Var(x), density(y = 1), P(z = 1 | y = 1), E(x | y = 1), P(z = 1 | x > 0)
find E(x^2 | z = 2), P((z - 1)*x > 1 | z = 1)
"""
    weights, means, variances = np.array([0.3, 0.7]), np.array([-1, 2]), np.array([1, 2])
    joint, tails = (
        weights * stats.norm.pdf(1, means, np.sqrt(variances + 1)),
        weights * stats.norm.sf(0, means, variances**0.5),
    )
    truths = [1.1, weights @ (variances + means**2) - 1.21, joint.sum(), joint[0] / joint.sum()]
    truths += [joint @ (means + variances / (variances + 1) * (1 - means)) / joint.sum(), tails[0] / tails.sum(), 6, 0]
    assert [value for (value,) in floats(text)] == pytest.approx(truths)


CHAIN = "h[1] ~ Categorical([0.5, 0.5])\nh[t] ~ Categorical(T[:, h[t - 1]]) for t in 2..n"


@pytest.mark.parametrize(
    ("model", "line", "cause"),
    [
        ("x ~ Bernoulli(1.2)", 1, "between 0 and 1, but it is 1.2"),
        ("x ~ Categorical([0.5, 0.6, -0.1])", 1, "one is -0.1"),
        ("x ~ Normal(0, -4)", 1, "variance must be positive, but it is -4"),
        ("x ~ Normal([0, 0], [[1, 2], [2, 1]])", 1, "has the eigenvalue -1"),
        ("x ~ Normal([0, 0], [[1, 2], [0, 1]])", 1, "not symmetric"),
        ("x ~ Binomial(2.5, 0.5)", 1, "whole number"),
        (f"T = [[0.5, 0.5], [0.5, 0.4]]\nn = 9\n{CHAIN}", 4, r"where h\[1\] = 2 they add up to 0.9"),
        (f"T = [[0.5, 0.5], [0.5, 0.4]]\nn : positive integer\n{CHAIN}", 4, "they add up to 0.9"),
        ("p = [0.2, 1.4]\nx[i] ~ Bernoulli(p[i]) for i in 1..2", 2, "where i = 2 it is 1.4"),
        ("u ~ Uniform(0, 2)\nx ~ Bernoulli(u)", 2, "where u = 1.974 it is 1.974"),
        ("u ~ Normal(9, 1)\nx ~ Exponential(u)", 2, "rate must be positive"),
        ("n : positive integer\nx[t] ~ Bernoulli(x[t - 1]/2) for t in 2..n", 2, r"x\[1\] is never drawn"),
        ("a[i] ~ Normal(b[i], 1) for i in 1..n\nb[i] ~ Normal(a[i], 1) for i in 1..n", 1, "cycle"),
        ("a ~ Bernoulli(b/2)\nb ~ Bernoulli(a/2)", 1, "cycle"),
        ("x[t] ~ Bernoulli(x[t - 1]/2) for t in 2..4", 1, r"x\[1\] is never drawn"),
        ("x[1] ~ Bernoulli(0.5)\nx[t] ~ Bernoulli(0.5) for t in 1..4", 2, r"x\[1\] is drawn twice"),
    ],
)
def test_a_bad_model_gets_its_line_and_cause(model, line, cause):
    with raises("SheetError", f":{line}:.*{cause}"):
        solved(f"{model}\nfind 1")


@pytest.mark.parametrize(
    ("model", "query", "truth"),
    [
        ("a ~ Bernoulli(1/4)\nb ~ Bernoulli((1 - a)/3)\nc ~ Bernoulli((1 - a - b)/2)", "P(c = 1)", "1/4"),
        ("a ~ Bernoulli(1/5)\nb ~ Bernoulli(1/4)", "P(a != b)", "7/20"),
        ("u ~ Uniform(0, 1)\nv ~ Uniform(0, u)\nx ~ Bernoulli(v/u)", "E(u)", "1/2"),
        (
            "a[1] ~ Bernoulli(1)\nb[t] ~ Bernoulli(a[t]/2) for t in 1..2\na[t] ~ Bernoulli(b[t - 1]) for t in 2..3",
            "P(a[3] = 1)",
            "1/4",
        ),
    ],
)
def test_a_good_model_that_looks_bad(model, query, truth):
    assert exact(solved(f"{model}\nfind {query}")) == [[Fraction(truth)]]


def test_other_givens_are_checked_too():
    text = "q = 0.2\na ~ Bernoulli(0.5)\nb ~ Bernoulli(q + a/2)\nfind P(a = 1 | b = 1)\n"
    with raises("SheetError", "where a = 1 it is 1.2"):
        derive.parse(text).given(q=0.7).solve()
    run = command("key", text + "vary q in [0.7, 0.8]", variants=2)
    assert run.status == 2 and "between 0 and 1" in run.errors
    assert len(records(text + "vary q in [0.1, 0.3]", variants=2)) == 2
