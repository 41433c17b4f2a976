"""The steps of a derivative within one formula: the sum, product, quotient and chain rules, from the inside out."""

from __future__ import annotations

from functools import reduce

from derive.algebra.properties.degree import is_affine
from derive.calculus.function_rules import sigmoid_argument
from derive.calculus.lowering import Lowering
from derive.core import build
from derive.core.operations import POINT_SEARCHES
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import substitute, unfold
from derive.core.tree import Node

# A longer derivation is harder to follow than the result.
_MOST_STEPS = 7
_MATRIX_RULES = {
    "det": "Jacobi's formula",
    "inv": "the differential of an inverse",
    "matpow": "product rule",
    "eigenvalues": "first-order change of an eigenvalue",
    "iterate": "chain rule through each step",
    **dict.fromkeys(POINT_SEARCHES, "implicit function theorem"),
}


def equalities(rule: Phrase, start: Node, *lines: Node) -> Step:
    """The step start = line = line …, without repeated lines, and with the rule on its first link."""
    first, *rest = [*[line for line in dict.fromkeys(lines) if line not in (start, lines[-1])], lines[-1]]
    return Step((), start, (Link("=", first, rule), *[Link("=", line) for line in rest]))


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


class Breakdown:
    """Explains the derivative of a scalar formula that reads the variable directly, and through no other name."""

    def __init__(self, lowering: Lowering, op: str, variable: Node) -> None:
        self.lowering = lowering
        self.op = op
        self.variable = variable

    def steps(self, formula: Node, start: Node, result: Node) -> list[Step]:
        if result.op == "matrix" and self.variable.shape.is_column:
            entries = [build.index(self.variable, build.number(place + 1)) for place in range(len(result.args))]
            partials = build.matrix([build.make("diff", start.args[0], entry) for entry in entries])
            return [equalities(("partial derivatives",), start, partials, result)]
        steps = list(dict.fromkeys(self._explained(formula, start, result, _MOST_STEPS)))
        return steps if len(steps) <= _MOST_STEPS else steps[-1:]

    def _explained(self, formula: Node, start: Node, result: Node, depth: int) -> list[Step]:
        core = self._without_factors(formula)
        if (
            core.op == "fold"
            and core.kind == "sum"
            and not self._varies(core.args[1])
            and not self._varies(core.args[3])
        ):
            inside = build.rebuild(core, [*core.args[:2], self._derivative(core.args[2]), core.args[3]])
            stand_in = build.local("∂")
            multiple = self.lowering.gradient(_replaced(formula, {core: stand_in}), stand_in)
            return [equalities(("term by term",), start, self.lowering.tidy.visit(build.mul(multiple, inside)), result)]
        rule, parts = self._rule(core)
        if not parts or not depth:
            return [equalities((rule or rule_name(core, self.variable),), start, result)]
        if not parts[0].is_scalar:
            inner = (parts[0], " has the Jacobian ", self.lowering.lower(self._derivative(parts[0])))
            return [equalities(("chain rule: ", *inner) if len(parts) == 1 else (rule,), start, result)]
        if rule == "chain rule" and all(self.lowering.lower(self._derivative(part)) is build.ONE for part in parts):
            return [equalities((rule_name(core, self.variable),), start, result)]
        before = []
        for part in parts:
            derivative = self._derivative(part)
            value = self.lowering.lower(derivative)
            if not self._is_obvious(part):
                before += self._explained(part, derivative, value, depth - 1)
        line = (
            self._quotient_rule(formula)
            if rule == "quotient rule" and formula is core
            else self._in_terms_of(formula, parts)
        )
        # The derivative of a written-out sigmoid uses its name; the line before shows where that comes from.
        unnamed = [self.lowering.lower(self._derivative(formula))] * bool(sigmoid_argument(self.lowering.tidy, formula))
        return [*before, equalities((rule,), start, line, *unnamed, result)]

    def _quotient_rule(self, formula: Node) -> Node:
        top, bottom = formula.args
        crossed = build.sub(build.mul(self._derivative(top), bottom), build.mul(top, self._derivative(bottom)))
        return build.div(crossed, build.power(bottom, build.TWO))

    def _varies(self, node: Node) -> bool:
        return self.variable in node.free

    def _derivative(self, part: Node) -> Node:
        op = self.op if part.is_scalar else "diff" if self.variable.is_scalar else "jacobian"
        return build.make(op, part, self.variable)

    def _without_factors(self, node: Node) -> Node:
        """The node without its sign and its constant factors."""
        varying = [arg for arg in node.args if self._varies(arg)]
        is_scaled = node.op in ("neg", "mul") or (node.op == "div" and not self._varies(node.args[1]))
        return self._without_factors(varying[0]) if is_scaled and len(varying) == 1 else node

    def _is_obvious(self, node: Node) -> bool:
        """Whether its derivative can be seen at a glance: a sum of multiples of powers of the variable."""
        core = self._without_factors(node)
        if core.op in ("add", "sub"):
            return all(map(self._is_obvious, core.args))
        if core.op == "pow" and not self._varies(core.args[1]):
            core = core.args[0]
        return not self._varies(core) or self._is_variable(core)

    def _is_variable(self, node: Node) -> bool:
        return (node.args[0] if node.op == "index" else node) is self.variable

    def _rule(self, core: Node) -> tuple[str, list[Node]]:
        """The rule for the outermost operation, and the parts whose derivatives it calls for."""
        inner = [arg for arg in dict.fromkeys(core.args) if self._varies(arg) and not self._is_variable(arg)]
        if core.op in ("add", "sub"):
            cores = [self._without_factors(term) for term in _terms(core) if not self._is_obvious(term)]
            return "term by term", list(dict.fromkeys(cores))
        if core.op == "mul":
            return "product rule", inner
        if core.op == "div":
            return "quotient rule" if self._varies(core.args[0]) else "chain rule", inner
        if core.op in ("map", "pow") and core.args[0].op != "norm":
            is_power = core.op == "pow" and not self._varies(core.args[1])
            return "chain rule" if inner else "power rule" if is_power else "", inner
        affine = list(dict.fromkeys(self._affine_parts(core))) if self.variable.shape.is_column else []
        return "chain rule" if affine else "", affine

    def _affine_parts(self, node: Node) -> list[Node]:
        if not self._varies(node) or self._is_variable(node) or None in node.scopes():
            return []
        if node.shape.is_column and not node.is_scalar and is_affine(unfold(node, lambda _: None), self.variable):
            return [node]
        return [part for arg in node.args for part in self._affine_parts(arg)]

    def _in_terms_of(self, formula: Node, parts: list[Node]) -> Node:
        """The derivative of the formula, in terms of the derivatives of these parts of it."""
        stand_ins = {part: build.local(f"∂{place}", part.shape) for place, part in enumerate(parts)}
        outer = _replaced(formula, stand_ins)
        terms = [self.lowering.gradient(outer, self.variable)]
        for part, stand_in in stand_ins.items():
            terms.append(build.mul(self.lowering.gradient(outer, stand_in), self._derivative(part)))
        line = substitute(reduce(build.add, terms), {stand_in: part for part, stand_in in stand_ins.items()})
        return self.lowering.tidy.visit(line)


def _terms(node: Node) -> list[Node]:
    return [term for arg in node.args for term in _terms(arg)] if node.op in ("add", "sub") else [node]


def _replaced(node: Node, parts: dict[Node, Node]) -> Node:
    """The node with the parts replaced, except under a binder, where the same tree may mean something else."""
    if node in parts or None in node.scopes():
        return parts.get(node, node)
    return build.rebuild(node, [_replaced(arg, parts) for arg in node.args])
