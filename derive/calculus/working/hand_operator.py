"""One step of a derivative by hand: linearity, the names on the way, and the derivatives that are left open."""

from __future__ import annotations

from collections.abc import Callable

from derive.algebra.simplify.as_written import (
    negative,
    plus,
    product,
    rebuilt,
    scalars_in_front,
    summands,
    transposed,
)
from derive.algebra.simplify.terms import filled
from derive.calculus.function_rules import sigmoid_argument, softmax_argument
from derive.calculus.lexical import base_variable
from derive.calculus.lowering import Lowering
from derive.calculus.working.hand_rules import RULES, SIGMOID_RULE, rule_name
from derive.core import build
from derive.core.build import ONE
from derive.core.operations import APPLICATIONS, SPREADING
from derive.core.steps import Phrase
from derive.core.substitute import substitute, transform
from derive.core.tree import DIFFERENTIAL, Node

_LINEAR = frozenset({"transpose", "tr", "only", "diag", "diagonal", "vec", "index", "matrix", "hcat", "vcat"})
_ENTRY = build.local("an entry")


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
        # The softmax whose denominator each sum is, with its scores.
        self.softmaxes: dict[Node, tuple[Node, Node]] = {}
        # Each function that has been replaced by its definition.
        self.defined: dict[Node, Node] = {}
        # The bases of powers that have been taken to be positive, so as to split a logarithm.
        self.bases: dict[Node, None] = {}
        self.reasons: dict[Phrase, None] = {}
        # With no numbers to put in, the derivative of a logistic or softmax loss is the exercise, so is not quoted.
        names = [base_variable(variable).name, *lowering.dependencies.of(base_variable(variable))]
        formulas = filter(None, map(lowering.sheet.formula_or_given, names))
        self.shows_losses = all(formula.free and formula.op != "table" for formula in formulas)
        # Whether a part had no rule to be worked by.
        self.is_stuck = False
        # Whether even a derivative that can be seen at a glance is first written out.
        self.is_deliberate = False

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
        line = product(transposed(weights), self.later(vector))
        return self.tidy.visit(line) if vector is base_variable(self.variable) and self.variable.is_scalar else line

    def spread_over(self, change: Node, part: Node, whole: Node) -> Node:
        """The change in a part, as a change in the sum that it is added to."""
        return self.scaled(filled("ones", whole), change, part) if part.is_scalar and not whole.is_scalar else change

    def varies(self, node: Node) -> bool:
        """A comparison counts as constant: the step says where it jumps."""
        if node.op in ("compare", "logic") or not any(variable in self.chain.tangents for variable in node.free):
            return False
        if node.op in SPREADING and node.contains("compare"):
            return node.op == "cases" or any(map(self.varies, node.args))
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
        is_plain = self.is_affine(node) or (node.is_scalar and self.is_declared(node))
        return self.value(node) if is_plain and not self.is_deliberate else self.left_open(node)

    def is_declared(self, node: Node) -> bool:
        """Whether it is a declared function of the variable itself, whose derivative only has a name."""
        return node.op in APPLICATIONS and [arg for arg in node.args if self.varies(arg)] == [self.variable]

    def left_open(self, node: Node) -> Node:
        self.opened[opened := self.open(node)] = node
        return opened

    def spread(self, node: Node) -> Node:
        """The derivative taken inside sums and constant factors."""
        if self.variable.is_scalar and self.is_affine(node):
            return self.value(node)
        line = self.linear(node, self.spread) if node.op in ("add", "sub", "neg", "mul", "div", "fold") else None
        return line or (self.value(node) if node is self.variable else self.left_open(node))

    def rewritten(self, node: Node) -> Node:
        """The derivative after one more rule."""
        if node is self.variable or (self.variable.is_scalar and self.is_affine(node)):
            return self.value(node)
        if term := self.only_term(node):
            self.because("only one term of the sum depends on ", self.variable)
            return self.later(term)
        out = self.names.get(node, node)
        if (meaning := self.behind(node)) is not node:
            out, node = node, meaning
            if not self.varies(node):
                return self.looked_up(out)
            if not (self.sigmoid_of(node) or self.softmax_of(node)):
                self.because("the definition of ", out.args[0] if out.op == "index" else out)
        if self.is_declared(node):
            function = build.local(node.name)
            is_spread = node.op == "apply_each" and not node.is_scalar
            self.because(*((function, " acts entry by entry") if is_spread else ("the derivative of ", function)))
            return self.value(node)
        is_of_root = node.op == "tr" and node.args[0].op == "matroot"
        return (not is_of_root and self.linear(node, self._operand)) or self.by_rule(node, out) or self.looked_up(node)

    def _operand(self, node: Node) -> Node:
        """The derivative of a name is shown before its definition goes in."""
        return self.later(node) if self.definition(node) and not self.sigmoid_of(node) else self.rewritten(node)

    def only_term(self, node: Node, variable: Node | None = None) -> Node | None:
        """Term k of a sum whose terms each read their own entry or column alone, if the variable is the kth."""
        variable = variable or self.variable
        if node.kind != "sum" or not node.is_scalar or variable.op != "index" or not variable.args[0].is_variable:
            return None
        axis = int(variable.args[1] is build.ALL)
        whole, place = variable.args[0], variable.args[1 + axis]
        if node.op == "fold":
            index, source, term, condition = node.args
            is_whole = condition is build.ALWAYS and self.tidy.covers(source, whole.shape[axis])
        else:
            index, term = _ENTRY, self.entry(node.args[0], _ENTRY)
            is_whole = node.args[0].shape.is_column and node.args[0].shape.rows == whole.shape[axis]
        own = build.with_argument(variable, 1 + axis, index)

        def is_own(part: Node) -> bool:
            if part is own or self.chain.tangents.keys().isdisjoint(part.free):
                return True
            meaning = self.behind(part)
            return is_own(meaning) if meaning is not part else bool(part.args) and all(map(is_own, part.args))

        return substitute(term, {index: place}) if is_whole and is_own(term) else None

    def entry(self, vector: Node, place: Node) -> Node:
        """An entry of a formula as a formula of entries, in the order in which it was typed."""
        term = build.entry_of_operands(vector, place, ONE)
        return transform(term, lambda part: self.tidy.visit(part) if part.op == "index" else part)

    def looked_up(self, node: Node) -> Node:
        self.is_stuck = True
        is_direct = all(part.key == base_variable(self.variable).key for part in node.free if self.varies(part))
        self.because(rule_name(node, base_variable(self.variable)) if is_direct else "chain rule")
        return self.value(node)

    def linear(self, node: Node, inner: Callable[[Node], Node]) -> Node | None:
        """The derivative of an operation that is linear in what varies, with `inner` for that of its operands."""
        varying = [arg for arg in node.args if self.varies(arg)]
        match node.op, node.args:
            case "reduce", _ if self.only_term(node):
                return None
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
                if self.only_term(node):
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
            self.because(SIGMOID_RULE)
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


class ByScalar(Operator):
    def open(self, node: Node) -> Node:
        return build.make("diff", node, self.variable)
