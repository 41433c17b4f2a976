"""The rules of differentiation as they are written by hand. They explain a derivative; `differential` computes it."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING

from derive.algebra.simplify.as_written import (
    negative,
    plus,
    product,
    quotient,
    rebuilt,
    transposed,
)
from derive.calculus.declared_rules import chain_rule
from derive.core import build, declared
from derive.core.build import ONE, TWO
from derive.core.by_cases import cases
from derive.core.functions import FUNCTIONS
from derive.core.operations import APPLICATIONS, POINT_SEARCHES, SINGULAR
from derive.core.tree import Node
from derive.syntax.record_formulas import formula

if TYPE_CHECKING:
    from derive.calculus.working.hand_operator import Operator

_MATRIX_RULES = {
    "det": "Jacobi's formula",
    "inv": "derivative of an inverse",
    "matpow": "product rule",
    "sort": "each entry keeps its place in the order",
    "eigenvalues": "first-order change of an eigenvalue",
    "cholesky": "differentiate LLᵀ = S, with dL lower triangular",
    "matroot": "differentiate the square of the root",
    "kron": "product rule",
    **dict.fromkeys(("spectral_norm", "singular_values"), "first-order change of a singular value"),
    **dict.fromkeys(SINGULAR[::2], "first-order change of a singular vector"),
    "integral": "Leibniz's rule",
    "iterate": "chain rule through each step",
    **dict.fromkeys(POINT_SEARCHES, "implicit function theorem"),
}
BY_PIECES = "piece by piece"
SIGMOID_RULE = "σ′ = σ(1 − σ)"


def rule_name(formula: Node, variable: Node) -> str:
    """The rule that does most of the work in differentiating a formula that reads the variable directly."""
    varying = [part for part in formula.walk() if variable in part.free]
    functions = list(dict.fromkeys(part.function or part.name for part in varying if part.op in ("map", "call")))
    if named := next((_MATRIX_RULES[part.op] for part in varying if part.op in _MATRIX_RULES), None):
        return named
    if any(part.op == "cases" for part in varying):
        return BY_PIECES
    if any(part.op in APPLICATIONS for part in varying):
        return "chain rule"
    if functions:
        return f"derivative of {functions[0]}" if len(functions) == 1 else "chain rule"
    for part in varying:
        if part.op == "matmul" and part.args[0] is build.transpose(part.args[1]):
            return "derivative of a square"
        if part.op == "pow" and part.args[0].op == "norm" and part.args[1] is TWO:
            return "derivative of a squared norm"
        if part.op in ("mul", "matmul") and all(variable in arg.free for arg in part.args) or part.kind == "prod":
            return "product rule"
        if part.op in ("pow", "norm") or part.op == "div" and variable in part.args[1].free:
            return "quotient rule" if part.op == "div" else "power rule"
    has_extreme = any((part.function or part.kind) in ("max", "min") for part in varying)
    return "the extreme entry" if has_extreme else "linearity"


def _product(d: Operator, node: Node, _: Node) -> Node | None:
    a, b = node.args
    d.because("product rule")
    if node.op == "matmul" or (node.is_scalar and d.open(a).is_scalar):
        return plus([product(d.later(a), b), product(a, d.later(b))])
    return plus([d.scaled(b, d.later(a), a), d.scaled(a, d.later(b), b)])


def _quotient(d: Operator, node: Node, _: Node) -> Node | None:
    a, b = node.args
    if a is build.ZERO:
        return None
    square = build.power(b, TWO)
    if not d.varies(a):
        if b.function == "sqrt":
            steeper = build.mul(TWO, build.power(b.args[0], build.number(Fraction(3, 2))))
            return d.chained(negative(quotient(a, steeper)), b.args[0], "power rule")
        constant, varying = b.args if b.op == "mul" and not d.varies(b.args[0]) else (ONE, b)
        if constant is not ONE or (varying.op == "pow" and varying.args[1].op == "number"):
            base, power = varying.args if varying.op == "pow" and varying.args[1].op == "number" else (varying, ONE)
            steeper = product(constant, build.power(base, build.number(power.value + 1)), entrywise=True)
            return d.chained(negative(quotient(product(power, a, entrywise=True), steeper)), base, "power rule")
        return d.chained(negative(quotient(a, square)), b, "power rule")
    d.because("quotient rule")
    if not b.is_scalar:
        return plus(
            [d.scaled(build.div(ONE, b), d.later(a), a), d.scaled(negative(build.div(a, square)), d.later(b), b)]
        )
    crossed = plus([d.scaled(b, d.later(a), a), negative(d.scaled(a, d.later(b), b))])
    return crossed and build.div(crossed, square)


def _power(d: Operator, node: Node, _: Node) -> Node | None:
    base, exponent = node.args
    if base.op == "norm" and exponent is TWO and not base.args[0].is_scalar:
        d.because("derivative of a squared norm")
        return product(TWO, _inner_product(base.args[0], d.later(base.args[0])))
    by_exponent = build.mul(node, build.entrywise("log", base))
    if not d.varies(base):
        return d.chained(by_exponent, exponent, "derivative of an exponential")
    if not exponent.is_scalar or exponent.reads_locals or exponent is build.ZERO:
        return None
    lowered = d.tidy.visit(build.sub(exponent, ONE))
    by_base = (
        exponent if lowered is build.ZERO else product(exponent, base if lowered is ONE else build.power(base, lowered))
    )
    line = d.chained(by_base, base, "power rule")
    return plus([line, d.chained(by_exponent, exponent, "chain rule")]) if d.varies(exponent) else line


def _inner_product(a: Node, b: Node) -> Node:
    joined = product(transposed(a), b)
    return joined if joined.is_scalar else rebuilt(build.make("tr", a), [joined])


def _norm(d: Operator, node: Node, _: Node) -> Node | None:
    d.because("derivative of a norm")
    return quotient(_inner_product(node.args[0], d.later(node.args[0])), node)


def _function(d: Operator, node: Node, out: Node) -> Node | None:
    x, name = node.args[0], node.function
    if len(node.args) == 2:
        a, b = node.args
        if d.varies(a) and d.varies(b):
            return None
        x, other = (a, b) if d.varies(a) else (b, a)
        lead = d.tidy.visit(build.sub(x, other) if name == "max" else build.sub(other, x))
        return d.chained(build.entrywise("step", lead), x, f"derivative of {name}")
    if name == "log" and (line := _logarithm(d, x)):
        return line
    derivative = FUNCTIONS[name].derivative
    if not derivative or derivative.startswith("0/"):
        return None
    if name == "sigmoid":
        d.because(SIGMOID_RULE)
        return d.scaled(formula(derivative, x=x, y=out), d.later(x), x)
    return d.chained(formula(derivative, x=x, y=out if name == "tanh" else node), x, f"derivative of {name}")


def _cases(d: Operator, node: Node, _: Node) -> Node | None:
    if not node.args[0].is_scalar and not node.is_scalar and d.open(node).shape != node.shape:
        return None
    d.because(BY_PIECES)

    def piece(branch: Node) -> Node:
        if branch.op == "cases" and branch.shape == node.shape:
            return _cases(d, branch, branch) or d.later(branch)
        return d.spread_over(d.later(branch), branch, node) if d.varies(branch) else build.ZERO

    pieces = [piece(branch) for branch in node.args[1:3]]
    return None if all(part is build.ZERO for part in pieces) else cases(node.args[0], *pieces)


def _declared(d: Operator, node: Node, _: Node) -> Node | None:
    sheet = d.lowering.sheet
    signature = sheet.signatures[declared.split_name(node.name)[0]]
    varying = [(k, arg) for k, arg in enumerate(node.args) if d.varies(arg)]
    if node.op == "apply":
        if any(declared.positions_needed(node, signature, k) for k, _ in varying):
            return None
        d.because("chain rule")
        return chain_rule(sheet, node, lambda arg: d.later(arg) if d.varies(arg) else None)
    return plus(d.chained(declared.derivative(node, signature, k), arg, "chain rule") for k, arg in varying)


def _logarithm(d: Operator, x: Node) -> Node | None:
    """The logarithms that a course knows the derivatives of, where the chain rule would bring in a quotient."""
    inner = x.args[0] if x.function == "abs" else x
    if inner.op == "det" and not inner.args[0].is_scalar and (line := _jacobi(d, inner.args[0])):
        d.because("derivative of log det")
        return line
    if inner is not x:
        return d.chained(build.div(ONE, inner), inner, "derivative of log")
    if x in d.softmaxes and not d.shows_losses:
        d.because("the gradient of log Σ exp is the softmax")
        return d.weighted(*d.softmaxes[x])
    if x.function == "Gamma":
        return d.chained(build.entrywise("digamma", x.args[0]), x.args[0], "(log Γ)′ = ψ")
    is_complement = x.op == "sub" and x.args[0] is ONE
    if not (d.shows_losses and x.is_scalar) and (response := d.sigmoid_of(x.args[1] if is_complement else x)):
        d.because(SIGMOID_RULE)
        d.because("(log(1 − σ))′ = −σ" if is_complement else "(log σ)′ = 1 − σ")
        return d.scaled(negative(x.args[1]) if is_complement else build.sub(ONE, x), d.later(response), response)
    return None


def _jacobi(d: Operator, a: Node) -> Node | None:
    return build.make("tr", product(build.make("inv", a), d.later(a))) if d.open(ONE).is_scalar else None


def _determinant(d: Operator, node: Node, _: Node) -> Node | None:
    # A small determinant may be singular, and its derivative is then written by cofactors.
    if not d.value(node).contains("inv") or not (trace := _jacobi(d, node.args[0])):
        return None
    d.because(_MATRIX_RULES["det"])
    return product(node, trace)


def _trace_of_root(d: Operator, node: Node, _: Node) -> Node | None:
    (root,) = node.args
    if root.op != "matroot" or not d.open(ONE).is_scalar:
        return None
    d.because("differentiate the square of the root, multiply by its inverse, and take the trace")
    return build.div(build.make("tr", product(build.make("inv", root), d.later(root.args[0]))), TWO)


def _inverse(d: Operator, node: Node, _: Node) -> Node:
    d.because(_MATRIX_RULES["inv"])
    return negative(product(node, d.later(node.args[0]), node))


def _matrix_power(d: Operator, node: Node, _: Node) -> Node | None:
    a, power = node.args[0], d.tidy.visit(node.args[1])
    if power is build.number(-1):
        return _inverse(d, node, node)
    if not power.is_integer or not 2 <= abs(power.value) <= 4:
        return None
    d.because("product rule")
    a, count = a if power.value > 0 else build.make("inv", a), abs(int(power.value))
    return plus(product(*[a] * place, d.later(a), *[a] * (count - place - 1)) for place in range(count))


RULES: dict[str, Callable[[Operator, Node, Node], Node | None]] = {
    **dict.fromkeys(("mul", "matmul"), _product),
    "div": _quotient,
    "pow": _power,
    "norm": _norm,
    "map": _function,
    "cases": _cases,
    **dict.fromkeys(APPLICATIONS, _declared),
    "det": _determinant,
    "tr": _trace_of_root,
    "inv": _inverse,
    "matpow": _matrix_power,
}
