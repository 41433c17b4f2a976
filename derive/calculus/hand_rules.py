"""The rules of differentiation as they are written by hand. They explain a derivative; `differential` computes it."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

from derive.algebra.simplify.as_written import (
    negative,
    plus,
    product,
    quotient,
    rebuilt,
    scalars_in_front,
    summands,
    transposed,
)
from derive.algebra.simplify.terms import filled
from derive.calculus.function_rules import sigmoid_argument, softmax_argument
from derive.calculus.lexical import base_variable
from derive.calculus.lowering import Lowering
from derive.core import build
from derive.core.build import ONE, TWO
from derive.core.functions import FUNCTIONS
from derive.core.operations import POINT_SEARCHES, SPREADING
from derive.core.steps import Phrase
from derive.core.substitute import transform
from derive.core.tree import DIFFERENTIAL, Node
from derive.syntax.record_formulas import formula

_MATRIX_RULES = {
    "det": "Jacobi's formula",
    "inv": "derivative of an inverse",
    "matpow": "product rule",
    "eigenvalues": "first-order change of an eigenvalue",
    "iterate": "chain rule through each step",
    **dict.fromkeys(POINT_SEARCHES, "implicit function theorem"),
}
_LINEAR = frozenset({"transpose", "tr", "only", "diag", "diagonal", "index", "matrix", "hcat", "vcat"})
_ENTRY = build.local("an entry")
_SIGMOID = "σ′ = σ(1 − σ)"


def rule_name(formula: Node, variable: Node) -> str:
    """The rule that does most of the work in differentiating a formula that reads the variable directly."""
    varying = [part for part in formula.walk() if variable in part.free]
    functions = list(dict.fromkeys(part.function or part.name for part in varying if part.op in ("map", "call")))
    if named := next((_MATRIX_RULES[part.op] for part in varying if part.op in _MATRIX_RULES), None):
        return named
    if functions:
        return f"derivative of {functions[0]}" if len(functions) == 1 else "chain rule"
    for part in varying:
        if part.op == "matmul" and part.args[0] is build.transpose(part.args[1]):
            return "derivative of a square"
        if part.op in ("mul", "matmul") and all(variable in arg.free for arg in part.args) or part.kind == "prod":
            return "product rule"
        if part.op in ("pow", "norm") or part.op == "div" and variable in part.args[1].free:
            return "quotient rule" if part.op == "div" else "power rule"
    has_extreme = any((part.function or part.kind) in ("max", "min") for part in varying)
    return "the extreme entry" if has_extreme else "linearity"


class Operator:
    """A derivative that has the shape of its operand. A subclass says how one that is still open is written."""

    def __init__(self, lowering: Lowering, expression: Node, variable: Node) -> None:
        self.lowering, self.tidy = lowering, lowering.tidy
        self.variable = variable
        self.chain = lowering.chain(expression, variable)
        # Each derivative that has been left open, with its operand.
        self.opened: dict[Node, Node] = {}
        # A name for the value of a function, for its derivative to be written in.
        self.names: dict[Node, Node] = {}
        # The softmax whose denominator each sum is.
        self.softmaxes: dict[Node, Node] = {}
        # Each function that has been replaced by its definition.
        self.defined: dict[Node, Node] = {}
        self.reasons: dict[Phrase, None] = {}

    def open(self, node: Node) -> Node:
        raise NotImplementedError

    def value(self, node: Node) -> Node:
        """The finished derivative."""
        return self.lowering.lower(self.open(node))

    def scaled(self, factor: Node, change: Node, part: Node) -> Node:
        """The change in `factor .* part`, for a constant factor and this change in the part."""
        return product(factor, change, entrywise=True)

    def weighted(self, weights: Node, vector: Node) -> Node:
        """The change in weightsᵀvector, for constant weights."""
        return product(transposed(weights), self.later(vector))

    def spread_over(self, change: Node, part: Node, whole: Node) -> Node:
        """The change in a part, as a change in the sum that it is added to."""
        return self.scaled(filled("ones", whole), change, part) if part.is_scalar and not whole.is_scalar else change

    def varies(self, node: Node) -> bool:
        """A comparison counts as constant: the step says where it jumps."""
        if node.op in ("compare", "logic") or not any(variable in self.chain.tangents for variable in node.free):
            return False
        if node.op in SPREADING and node.contains("compare"):
            return any(map(self.varies, node.args))
        return self.variable.is_variable or bool(self.tidy.terms(self.value(node)))

    def definition(self, name: Node) -> Node | None:
        """The formula of a name that lies between the variable and the expression."""
        typed = self.chain.formulas.get(name.name) if name.op == "name" and name.name != self.variable.name else None
        return typed and scalars_in_front(typed)

    def behind(self, node: Node) -> Node:
        """The formula of a name on the way, or of an entry of one; else the node."""
        if node.op == "index" and node.is_scalar and (whole := self.definition(node.args[0])):
            return self.tidy.visit(build.with_argument(node, 0, whole))
        return self.definition(node) or node

    def because(self, *reason: str | Node) -> None:
        self.reasons[reason] = None

    def opened_in(self, line: Node) -> list[Node]:
        return [self.opened[part] for part in line.walk() if part in self.opened]

    def length(self, line: Node) -> int:
        return 1 + sum(
            map(self.length, line.args[2:] if line.name == DIFFERENTIAL else line.args[: 3 * (line.op != "index")])
        )

    def is_tabled(self, node: Node) -> bool:
        """Whether a term needs no line of its own before its derivative: it is linear, or a power of a scalar."""
        is_power = node.op == "pow" and node.args[0] is self.variable and not self.varies(node.args[1])
        return is_power or (self.variable.shape.is_column and self.is_affine(node))

    def is_affine(self, node: Node) -> bool:
        """Whether the node is linear in the variable itself, but for constants."""
        varying = [arg for arg in node.args if self.varies(arg)]
        if node.op in ("mul", "matmul", "div", "index"):
            is_constant = [arg not in varying for arg in node.args]
            is_linear = any(is_constant) if node.op in ("mul", "matmul") else all(is_constant[1:])
            return is_linear and all(map(self.is_affine, varying))
        if node.op in ("add", "sub", "neg", "transpose"):
            return all(map(self.is_affine, varying))
        return node.key == base_variable(self.variable).key

    def later(self, node: Node) -> Node:
        """The derivative, left open for the next line unless it can be seen at a glance."""
        return self.value(node) if self.is_affine(node) else self._left_open(node)

    def _left_open(self, node: Node) -> Node:
        self.opened[opened := self.open(node)] = node
        return opened

    def spread(self, node: Node) -> Node:
        """The derivative taken inside sums and constant factors."""
        if self.variable.is_scalar and self.is_affine(node):
            return self.value(node)
        line = self.linear(node, self.spread) if node.op in ("add", "sub", "neg", "mul", "div", "fold") else None
        return line or (self.value(node) if node is self.variable else self._left_open(node))

    def rewritten(self, node: Node) -> Node:
        """The derivative after one more rule."""
        if node is self.variable or (self.variable.is_scalar and self.is_affine(node)):
            return self.value(node)
        if self._has_one_varying_term(node):
            self.because("only one term of the sum has ", self.variable, " in it")
            return self.value(node)
        out = self.names.get(node, node)
        if (meaning := self.behind(node)) is not node:
            out, node = node, meaning
            if not self.varies(node):
                return self.looked_up(out)
            if not (self.sigmoid_of(node) or self.softmax_of(node)):
                self.because("the definition of ", out.args[0] if out.op == "index" else out)
        return self.linear(node, self._operand) or self.by_rule(node, out) or self.looked_up(node)

    def _operand(self, node: Node) -> Node:
        """The derivative of a name is shown before its definition goes in."""
        return self.later(node) if self.definition(node) else self.rewritten(node)

    def _has_one_varying_term(self, node: Node) -> bool:
        """Whether it is a sum over the entries of the vector that the variable is an entry of."""
        whole = base_variable(self.variable)
        if node.kind != "sum" or whole is self.variable or not self.variable.is_scalar or not whole.shape.is_column:
            return False
        term = build.entry_of_operands(node.args[0], _ENTRY, ONE) if node.op == "reduce" else node.args[2]
        own = build.index(whole, _ENTRY if node.op == "reduce" else node.args[0])
        others = transform(term, lambda part: ONE if part is own else part)
        return (node.op == "reduce" or node.args[1].op == "span") and self.chain.tangents.keys().isdisjoint(others.free)

    def looked_up(self, node: Node) -> Node:
        is_direct = all(part.key == base_variable(self.variable).key for part in node.free if self.varies(part))
        self.because(rule_name(node, base_variable(self.variable)) if is_direct else "chain rule")
        return self.value(node)

    def linear(self, node: Node, inner: Callable[[Node], Node]) -> Node | None:
        """The derivative of an operation that is linear in what varies, with `inner` for that of its operands."""
        varying = [arg for arg in node.args if self.varies(arg)]
        match node.op, node.args:
            case "add" | "sub", _:
                terms = [term for term in summands(node) if self.varies(term)]
                return plus(self.spread_over(inner(term), term, node) for term in terms)
            case "neg", (a,):
                return negative(inner(a))
            case "mul", (a, b) if len(varying) == 1:
                return self.scaled(b, inner(a), a) if varying == [a] else self.scaled(a, inner(b), b)
            case "div", (a, b) if varying == [a]:
                return self.scaled(build.div(ONE, b), inner(a), a)
            case "fold", (_, _, body, _) if node.kind == "sum" and varying == [body]:
                if self._has_one_varying_term(node):
                    return None
                return rebuilt(node, [*node.args[:2], inner(body), node.args[3]])
        return self.linear_in_matrices(node, varying, inner) if varying else None

    def linear_in_matrices(self, node: Node, varying: list[Node], inner: Callable[[Node], Node]) -> Node | None:
        if node.op == "index" and (varying != [node.args[0]] or node.args[0] is base_variable(self.variable)):
            return None
        if node.op in ("matrix", "hcat", "vcat"):
            return build.rebuild(node, [inner(arg) if arg in varying else filled("zeros", arg) for arg in node.args])
        if node.op in _LINEAR or (node.op, node.kind) == ("reduce", "sum") or (node.op, len(varying)) == ("matmul", 1):
            return rebuilt(node, [inner(arg) if arg in varying else arg for arg in node.args])
        return None

    def by_rule(self, node: Node, out: Node) -> Node | None:
        if out is not node and (response := self.sigmoid_of(node)):
            self.because(_SIGMOID)
            return self.scaled(build.mul(out, build.sub(ONE, out)), self.later(response), response)
        if (out is not node or node.op == "call") and (scores := self.softmax_of(node)):
            self.because("derivative of softmax")
            return product(build.sub(build.make("diag", out), build.times(out, transposed(out))), self.later(scores))
        rule = RULES.get(node.op)
        return rule(self, node, out) if rule else None

    def sigmoid_of(self, node: Node) -> Node | None:
        node = self.behind(node)
        response = sigmoid_argument(self.tidy, node)
        return node.args[0] if node.function == "sigmoid" else response and self.tidy.visit(response)

    def softmax_of(self, node: Node) -> Node | None:
        node = self.behind(node)
        scores = node.args[2] if (node.op, node.name) == ("call", "softmax") else softmax_argument(self.tidy, node)
        return scores if scores and scores.shape.is_column else None

    def chained(self, derivative: Node, inner: Node, name: str) -> Node:
        """The chain rule, for an outer function with this derivative."""
        self.because(name if inner is self.variable else "chain rule")
        return self.scaled(derivative, self.later(inner), inner)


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
        d.because(_SIGMOID)
        return d.scaled(formula(derivative, x=x, y=out), d.later(x), x)
    return d.chained(formula(derivative, x=x, y=out if name == "tanh" else node), x, f"derivative of {name}")


def _logarithm(d: Operator, x: Node) -> Node | None:
    """The logarithms that a course knows the derivatives of, where the chain rule would bring in a quotient."""
    if x.op == "det" and not x.args[0].is_scalar and (line := _jacobi(d, x.args[0])):
        d.because("derivative of log det")
        return line
    if softmax := d.softmaxes.get(x):
        d.because("the gradient of log Σ exp is the softmax")
        return d.weighted(softmax, x.args[0].args[0])
    if x.function == "Gamma":
        return d.chained(build.entrywise("digamma", x.args[0]), x.args[0], "(log Γ)′ = ψ")
    is_complement = x.op == "sub" and x.args[0] is ONE
    if response := d.sigmoid_of(x.args[1] if is_complement else x):
        d.because(_SIGMOID)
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


def _inverse(d: Operator, node: Node, _: Node) -> Node:
    d.because(_MATRIX_RULES["inv"])
    return negative(product(node, d.later(node.args[0]), node))


def _matrix_power(d: Operator, node: Node, _: Node) -> Node | None:
    a, power = node.args
    if power is build.number(-1):
        return _inverse(d, node, node)
    if not power.is_integer or not 2 <= power.value <= 4:
        return None
    d.because("product rule")
    count = int(power.value)
    return plus(product(*[a] * place, d.later(a), *[a] * (count - place - 1)) for place in range(count))


RULES: dict[str, Callable[[Operator, Node, Node], Node | None]] = {
    **dict.fromkeys(("mul", "matmul"), _product),
    "div": _quotient,
    "pow": _power,
    "norm": _norm,
    "map": _function,
    "det": _determinant,
    "inv": _inverse,
    "matpow": _matrix_power,
}
