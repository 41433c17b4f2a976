"""Each rule of the core gives what is true at random points, and refuses when a hypothesis is missing."""

import re
from pathlib import Path

import pytest

from derive.algebra.normal import signs
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import ONE, ZERO, Poly
from derive.algebra.normal.translate import Translator
from derive.explain.proofs.proof_steps import steps_of
from derive.prove import trusted
from derive.prove.prover import find_proof
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact
from derive.prove.trusted.proof import Proof
from tests.internals import Derived, checked
from tests.prove.expressions import DECLARATIONS
from tests.prove.points import PolyValues, scenes

SHEET = checked(DECLARATIONS)
SCENES = scenes(SHEET, 30)


class Bench:
    """m and s read an expression of the sheet as a matrix and as a scalar; `each` is its entry at the index."""

    def __init__(self):
        self.ctx = Normaliser()
        self.reader = Translator(SHEET, self.ctx)
        self.prove = InequalityProver(self.ctx, self.reader, ()).prove
        self.index = self.ctx.index(self.s("n"))

    def m(self, text):
        sheet = checked(f"{DECLARATIONS}\ne = {text}")
        return self.reader.matrix(Derived(sheet).unfold(sheet.node("e")))

    def s(self, text):
        return self.m(text).at()

    def each(self, text):
        return self.m(text).at(self.index.poly)

    def plain(self, text):
        return facts.by_signs(self.ctx, self.s(text))


RIGHT = {
    "signs": lambda t: facts.by_signs(t.ctx, t.s("x'*P*x + p*exp(a)"), True),
    "square": lambda t: facts.square(t.ctx, t.s("a - x'*y")),
    "product": lambda t: facts.product(t.ctx, [t.plain("p"), t.plain("q")]),
    "total": lambda t: facts.total(t.ctx, [t.plain("p"), t.plain("a^2")]),
    "restated": lambda t: facts.restated(t.ctx, t.s("1 - sigmoid(a)"), t.plain("sigmoid(-a)")),
    "summed": lambda t: facts.summed(t.ctx, [t.index], facts.square(t.ctx, t.each("A*x - y"))),
    "cases": lambda t: facts.by_cases(t.ctx, t.s("abs(a) - a"), False, t.s("a"), [6, 1], t.prove),
    "squares compared": lambda t: facts.by_monotonicity(t.ctx, "square", t.s("sqrt(a^2 + 1)"), t.s("a"), True, t.prove),
    "exponentials compared": lambda t: facts.by_monotonicity(
        t.ctx, "exp", t.s("log(p + 1)"), t.s("log(p)"), True, t.prove
    ),
    "logs compared": lambda t: facts.by_monotonicity(t.ctx, "log", t.s("exp(a + q)"), t.s("exp(a)"), False, t.prove),
    "discriminant": lambda t: facts.by_discriminant(t.ctx, *map(t.s, ("q", "q*b", "q*b^2", "a")), t.prove),
    "quadratic form": lambda t: facts.quadratic_form(t.ctx, t.m("X'*X"), t.m("x - A*y"), t.prove),
    "maximum": lambda t: facts.at_maximum(t.ctx, t.s("max(x) - x[1]"), False, t.s("max(x)").atom, t.prove),
    "Cauchy-Schwarz": lambda t: theorems.cauchy_schwarz(t.ctx, t.m("A"), t.m("B'")),
    "Cauchy-Schwarz in a metric": lambda t: theorems.cauchy_schwarz(t.ctx, t.m("x"), t.m("y"), t.m("P")),
    "Cauchy-Schwarz for sums": lambda t: theorems.cauchy_schwarz_for_sums(
        t.ctx, t.index, *map(t.each, ("c", "c .* x.^2", "c .* x"))
    ),
    "Jensen": lambda t: theorems.jensen(t.ctx, [t.index], t.each("c"), t.each("x")),
    "tangent": lambda t: theorems.exp_above_tangent(t.ctx, t.s("a - b")),
    "absolute value": lambda t: theorems.absolute_bound(t.ctx, t.s("a*b")),
    "triangle": lambda t: theorems.triangle(t.ctx, t.m("x"), t.m("A*y")),
    "norm of a product": lambda t: theorems.product_bound(t.ctx, t.m("X"), t.m("A")),
    "definite form": lambda t: theorems.definite_form(t.ctx, t.m("P"), t.m("c")),
    "rank": lambda t: theorems.rank_bounds(t.ctx, t.m("X")),
    "rank of a product": lambda t: theorems.rank_of_product(t.ctx, t.m("X"), t.m("A")),
    "rank of a sum": lambda t: theorems.rank_of_sum(t.ctx, t.m("A"), t.m("B"), t.m("A - B")),
    "mean value": lambda t: theorems.mean_value(t.ctx, t.s("q - sin(q)"), False, t.s("q").atom, ZERO, t.prove),
}
WRONG = {
    "a sign that is not known": lambda t: facts.by_signs(t.ctx, t.s("x'*S*x")),
    "strictness that is not known": lambda t: facts.by_signs(t.ctx, t.s("x'*P*x"), True),
    "another polynomial": lambda t: facts.restated(t.ctx, t.s("q - 1"), t.plain("q")),
    "a missing case": lambda t: facts.by_cases(t.ctx, t.s("abs(a)"), True, t.s("a"), [4, 1], t.prove),
    "an answer to another question": lambda t: facts.by_cases(
        t.ctx, t.s("a"), False, t.s("b"), [7], lambda *_: t.plain("q")
    ),
    "squares of a negative side": lambda t: facts.by_monotonicity(
        t.ctx, "square", t.s("-2*p"), t.s("p"), False, t.prove
    ),
    "logs of negative sides": lambda t: facts.by_monotonicity(t.ctx, "log", t.s("-2*p"), t.s("-p"), False, t.prove),
    "a quadratic that opens downwards": lambda t: facts.by_discriminant(t.ctx, -ONE, ZERO, -ONE, t.s("a"), t.prove),
    "an indefinite form": lambda t: facts.quadratic_form(t.ctx, t.m("S"), t.m("x"), t.prove),
    "an indefinite metric": lambda t: theorems.cauchy_schwarz(t.ctx, t.m("x"), t.m("y"), t.m("S")),
    "weights of either sign": lambda t: theorems.jensen(t.ctx, [t.index], t.each("y"), t.each("x")),
    "summands of either sign": lambda t: theorems.cauchy_schwarz_for_sums(t.ctx, t.index, *[t.each("x")] * 3),
    "a vector that may be zero": lambda t: theorems.definite_form(t.ctx, t.m("P"), t.m("x")),
    "a matrix that is not the sum": lambda t: theorems.rank_of_sum(t.ctx, t.m("A"), t.m("B"), t.m("S")),
    "a pole on the way": lambda t: theorems.mean_value(
        t.ctx, t.s("1/(1 - q) - 1"), False, t.s("q").atom, ZERO, t.prove
    ),
    "a jump on the way": lambda t: theorems.mean_value(t.ctx, t.s("-floor(q)"), False, t.s("q").atom, ZERO, t.prove),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_rule_gives_a_true_inequality(name):
    found = RIGHT[name](Bench())
    assert found
    for fact in found if isinstance(found, list) else [found]:
        values = [value for scene in SCENES for value in PolyValues(scene).everywhere(fact.poly)]
        assert min(values) > (0 if fact.is_strict else -1e-7)


@pytest.mark.parametrize("name", WRONG)
def test_a_rule_refuses(name):
    assert not WRONG[name](Bench())


def test_a_fact_of_one_case_cannot_be_used_in_another():
    bench = Bench()
    with bench.ctx.case():
        signs.learn(bench.ctx, bench.s("a"), signs.POSITIVE)
        inside = bench.plain("a")
    with pytest.raises(TypeError, match="outside"):
        facts.total(bench.ctx, [inside])


def test_a_fact_about_one_index_cannot_be_summed():
    bench = Bench()
    with bench.ctx.case():
        signs.learn(bench.ctx, bench.each("x"), signs.POSITIVE)
        assert facts.summed(bench.ctx, [bench.index], facts.by_signs(bench.ctx, bench.each("x"))) is None


@pytest.mark.parametrize(
    ("rule", "declarations", "true", "false"),
    [
        ("identity", "x : real", "(x + 1)^2 = x^2 + 2*x + 1", "(x + 1)^2 = x^2 + 1"),
        ("inequality", "x : real", "x^2 + 1 > x", "x^2 + 1 > 2*x"),
        ("inequality", "x : real | assume x > 1 or x < -2", "x^2 > 1", "x^2 > 2"),
        ("product", "A, B : matrix(n, n)", "inv(A*B) = inv(B)*inv(A)", "inv(A*B) = inv(A)*inv(B)"),
        ("penrose", "A : matrix(m, n), full row rank", "pinv(A) = A'*inv(A*A')", "pinv(A) = A'"),
        ("length", "A : matrix(m, n) | x : vector(n) | assume A'*A*x = 0", "A*x = 0", "x = 0"),
        ("symmetric", "A : matrix(n, n)", "symmetric(A + A')", "symmetric(A - A')"),
        ("argument", "A : matrix(n, n)", "psd(exp(A'*A))", "psd(exp(A + A'))"),
        ("stationary", "x : real", "minimizes(0, exp(x) - x, x)", "minimizes(0, x^3, x)"),
        ("least", "x : real", "minimizes(0, 1 - exp(-x^2), x)", "minimizes(0, exp(-x^2), x)"),
        (
            "induction",
            "n : integer, positive",
            "sum(2^i for i in 1..n) = 2^(n + 1) - 2",
            "sum(2^i for i in 1..n) = 2^n",
        ),
        (
            "steps",
            "w, r : real | T : integer, positive",
            "iterate(w = r*w for t in 1..T) = r^T*w",
            "iterate(w = r*w + t for t in 1..T) = r^T*w + T",
        ),
        ("value", "A = [[2, 3.9], [3.9, 8]]", "psd(A)", "psd(A - eye(2))"),
    ],
)
def test_a_rule_for_claims_tells_true_from_false(rule, declarations, true, false):
    sheet = checked(f"{declarations} | prove {true} | prove {false}".replace(" | ", "\n"))
    first, second = (find_proof(Derived(sheet), claim, 1) for claim in sheet.claims)
    assert first.rule == rule
    assert second is None


def test_only_the_core_makes_facts_and_proofs():
    with pytest.raises(TypeError):
        Fact(object(), Poly.of(-1), True, "signs", Normaliser().scope)
    with pytest.raises(TypeError):
        Proof(object(), None, "identity")
    inside = Path(trusted.__file__).parent
    for path in inside.parents[1].rglob("*.py"):
        source = path.read_text()
        if "derive.prove" in source and inside not in path.parents:
            assert not re.search(r"\bSEAL\b|\bsealed\(|import.*\bsealed\b", source), path


@pytest.mark.parametrize(
    ("text", "domain", "is_convex"),
    [
        ("sum(log(1 + exp(X*x))) + p*norm(x)^2", None, True),
        ("-sum(z .* log(sigmoid(X*x)) + (1 - z) .* log(1 - sigmoid(X*x)))", None, True),
        ("sum(x .* log(x))", "positive", True),
        ("sum(x .* log(x))", None, False),
        ("norm(sigmoid(X*x) - z)^2", None, False),
    ],
)
def test_convexity_holds_on_the_declared_domain(text, domain, is_convex):
    variable = f"point : vector(rows(x)), {domain or 'real'}"
    sheet = checked(f"{DECLARATIONS}\n{variable}\nprove convex(at({text}, x = point), point)")
    proof = find_proof(Derived(sheet), sheet.claims[0], 1)
    steps = proof and steps_of(proof)
    assert bool(steps) == is_convex
