"""Random claims about declared functions with random properties. The audit finds no fault in any proof of one."""

from random import Random

import derive
from derive.core.declared import PROPERTIES
from tests.fuzz.routes import ROUNDS, SEED
from tests.sheets import solve

FORMULAS = ["f(g(x))", "f(x) + g(2*x - y)", "f(x)*g(x)", "f(x) - g(x)", "f(x^2)", "f(-abs(x))", "exp(f(x))", "f(x)^2"]
CLAIMS = [
    *[f"{word}({formula}, x)" for word in ("convex", "concave") for formula in FORMULAS],
    *[f"{formula} ? at({formula}, x = x + t)" for formula in FORMULAS[:4]],
    "convex(f(x + g(y)), x, y)",
    "f(t*x + (1 - t)*y) ? t*f(x) + (1 - t)*f(y)",
    "f(x + t) ? f(x) + t*diff(f)(x)",
    "diff(f)(x) ? diff(f)(x + t)",
    "diff(f(g(x)), x) ? 0",
    "diff(f(g(x)), x, 2) ? 0",
    "f(x + t) ? max(f(x), f(x + 1))",
    "f(mean(v)) ? mean(f(v))",
    "h(v) ? h(v + t)",
    "convex(h(f(v)), v)",
    "h(2*v) ? h(v) + grad(h)(v)'*v",
]


def test_no_proof_from_declared_properties_is_at_fault():
    random, verdicts = Random(SEED), []
    for tried in range(200 * ROUNDS):
        # Few random claims are true, so it goes on until one is.
        if tried >= 16 * ROUNDS and "proved" in verdicts:
            break
        words = [", ".join(random.sample(list(PROPERTIES), random.choice((1, 2, 2, 3)))) for _ in range(3)]
        claim = random.choice(CLAIMS).replace("?", random.choice(("<=", ">=", "<", ">")))
        text = f"f : real -> real, {words[0]} | g : real -> real, {words[1]} | h : vector(n) -> real, {words[2]} | "
        text += f"x, y : real | v : vector(n) | t : positive | assume t <= 1 | prove {claim}"
        try:
            (verdict,) = solve(text).verdicts
        except derive.SheetError as error:
            assert "no function" in error.message, text
            continue
        assert not verdict.fault, text
        verdicts.append(verdict.verdict)
    assert {"proved", "refuted"} <= set(verdicts)
