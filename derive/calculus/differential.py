"""The differential of a formula: an expression that is linear in the tangents of its variables.

These are the only rules of differentiation. Gradients and Jacobians are both read off a differential (see `pullback`
and `jacobian`). A rule gets the node and `out`, the way to write its value, and gives None for 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import filled, is_jump, jump
from derive.calculus import factor_rules, joins, leibniz, loop_rules, matrix_rules
from derive.calculus.declared_rules import chain_rule
from derive.calculus.function_rules import sigmoid_argument, softmax_argument, tanh_argument
from derive.calculus.parts import added, attains, flattened, only_if
from derive.core import build
from derive.core.build import ONE, div, entrywise, mul, neg, sub, times, total
from derive.core.errors import SheetError
from derive.core.functions import FUNCTIONS
from derive.core.idioms import selecting_mask
from derive.core.operations import APPLICATIONS
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.syntax.record_formulas import formula

if TYPE_CHECKING:
    from derive.calculus.lowering import Lowering


class Differential:
    def __init__(self, lowering: Lowering, tangents: Mapping[Node, Node], nonzero: Iterable[Node] = ()) -> None:
        self.lowering = lowering
        self.tangents = tangents
        # Values that something divides by or takes the logarithm of, so that a rule may divide by them too.
        self.nonzero = set(nonzero)
        self._done: dict[tuple[Node, Node], Node | None] = {}

    def of(self, node: Node, out: Node | None = None) -> Node | None:
        """The node's differential, or None for 0. `out` is a name by which its value may be written."""
        if not any(variable in self.tangents for variable in node.free):
            return None
        key = (node, out or node)
        if key not in self._done:
            result = RULES[node.op](self, *key) if out is None else self._of_named(node, out)
            self._done[key] = result and _in_shape_of(node, result)
        return self._done[key]

    def _of_named(self, node: Node, out: Node) -> Node | None:
        """A sigmoid or a softmax that has a name has a short derivative, however it is written."""
        if response := sigmoid_argument(self.lowering.tidy, node):
            return self.scaled(formula(FUNCTIONS["sigmoid"].derivative, x=response, y=out), response)
        if response := tanh_argument(self.lowering.tidy, node):
            return self.scaled(formula(FUNCTIONS["tanh"].derivative, x=response, y=out), response)
        if scores := softmax_argument(self.lowering.tidy, node):
            return _softmax(self, scores, out)
        if (node.kind == "prod" or node.op in ("mul", "div")) and out in self.nonzero:
            change = _logarithm(Differential(self.lowering, self.tangents, [node]), node)
            return change and mul(out, change)
        return RULES[node.op](self, node, out)

    def scaled(self, derivative: Node, node: Node) -> Node | None:
        change = self.of(node)
        return change and mul(derivative, change)

    def of_truth(self, condition: Node) -> Node | None:
        """The differential of a condition: zero, with no value where the condition is about to change."""
        change = self.of(condition) if condition.op in ("compare", "logic") else self.scaled(jump(condition), condition)
        return change and total(change)

    def or_zeros(self, node: Node) -> Node:
        return self.of(node) or filled("zeros", node)

    def within(self, tangents: Mapping[Node, Node], hidden: Iterable[Node] = ()) -> Differential:
        outer = {variable: tangent for variable, tangent in self.tangents.items() if variable not in set(hidden)}
        return Differential(self.lowering, {**outer, **tangents})

    def require_constant(self, node: Node, what: str, *parts: Node) -> None:
        if any(self.of(part) for part in parts):
            raise SheetError(f"no derivative can be taken here: {what} depends on the variable", node=node)


def _same_operation(d: Differential, node: Node, _: Node) -> Node | None:
    change = d.of(node.args[0])
    return change and build.rebuild(node, [change])


def _trace(d: Differential, node: Node, out: Node) -> Node | None:
    (inner,) = node.args
    return factor_rules.trace_of_root(d, inner) if inner.op == "matroot" else _same_operation(d, node, out)


def _blocks(d: Differential, node: Node, _: Node) -> Node | None:
    return build.rebuild(node, [d.or_zeros(arg) for arg in node.args]) if any(map(d.of, node.args)) else None


def _sub(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = map(d.of, node.args)
    return added([a, b and neg(b)])


def _product(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = node.args
    da, db = d.of(a), d.of(b)
    combine = mul if node.op == "mul" else times
    return added([da and combine(da, b), db and combine(a, db)])


def _div(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = node.args
    if is_jump(node):
        return d.scaled(node, b)
    return added([d.scaled(div(ONE, b), a), d.scaled(neg(div(a, build.power(b, build.TWO))), b)])


def _pow(d: Differential, node: Node, out: Node) -> Node | None:
    base, exponent = node.args
    lowered = sub(exponent, ONE)
    has_list = any(part.op in ("span", "matrix") or (part.op == "local" and part.is_scalar) for part in exponent.walk())
    if has_list or (exponent.op == "name" and not exponent.is_scalar):
        # Among many exponents one may be 0, as in polynomial features, and 0*x^-1 has no value at 0.
        lowered = sub(exponent, build.compare("!=", exponent, build.ZERO))
    by_base = d.scaled(mul(exponent, build.power(base, lowered)), base) if d.lowering.tidy.terms(exponent) else None
    return added([by_base, d.scaled(mul(out, entrywise("log", base)), exponent)])


def _map(d: Differential, node: Node, out: Node) -> Node | None:
    x = node.args[0]
    if node.function in ("max", "min"):
        a, b = node.args
        leads = (sub(a, b), sub(b, a)) if node.function == "max" else (sub(b, a), sub(a, b))
        first, second = (entrywise("step", lead) for lead in leads)
        # Floating point takes step(0) as 0, and at a tie the two shares must still add up to 1.
        return added([d.scaled(first, a), d.scaled(sub(ONE, first) if d.of(a) else second, b)])
    if not (derivative := FUNCTIONS[node.function].derivative):
        d.require_constant(node, f"the argument of {node.function}", x)
        return None
    if node.function.startswith("log") and (products := _products(x)):
        d = Differential(d.lowering, d.tangents, products)
    return _logarithm(d, x) if node.function == "log" else d.scaled(formula(derivative, x=x, y=out), x)


def _logarithm(d: Differential, x: Node) -> Node | None:
    """dx/x, factor by factor, so that nothing is brought in only to cancel. No factor is 0 where log(x) has a value."""
    match x.op, x.args:
        case "mul" | "div", (a, b) if a.shape == b.shape and not sigmoid_argument(d.lowering.tidy, x):
            below = _logarithm(d, b)
            return added([_logarithm(d, a), below and (below if x.op == "mul" else neg(below))])
        case "pow", (base, exponent) if exponent.op != "number" and not d.of(exponent):
            change = _logarithm(d, base)
            return change and mul(exponent, change)
        case "fold", (index, source, body, condition) if x.kind == "prod" and not (d.of(source) or d.of(condition)):
            change = _logarithm(d, body)
            return change and build.fold("sum", index, source, _in_shape_of(body, change), condition)
        case "reduce", (factors,) if x.kind == "prod":
            change = _logarithm(d, factors)
            return change and total(_in_shape_of(factors, change))
        case "map", (a,) if x.function == "exp":
            return d.of(a)
        case "map", (a,) if x.function == "abs":
            return _logarithm(d, a)
        case "map", (a,) if x.function == "sqrt":
            change = _logarithm(d, a)
            return change and div(change, build.TWO)
    return d.scaled(formula(FUNCTIONS["log"].derivative, x=x), x)


def _in_shape_of(node: Node, change: Node) -> Node:
    return mul(change, filled("ones", node)) if change.is_scalar and not node.is_scalar else change


def _products(node: Node) -> list[Node]:
    """The products and determinants that cannot be 0 unless the node is."""
    found, pending = [], [node]
    for part in pending:
        if part.op == "det" or part.kind == "prod":
            found.append(part)
        is_product = part.op in ("mul", "div", "neg") or (part.op == "map" and part.function in ("abs", "sqrt"))
        factors = part.args if is_product else part.args[:1] if part.op == "pow" and part.args[1].value else ()
        pending += [factor for factor in dict.fromkeys(factors) if factor not in pending]
    return found


def _compare(d: Differential, node: Node, _: Node) -> Node | None:
    if node.is_with_extreme:
        return None
    count, gap = node.args[0], sub(*node.args)
    if count.op in ("reduce", "fold") and (winner := count.args[2 * (count.op == "fold")]).is_with_extreme:
        # The test that one entry alone is the greatest: the winners change only where that fails.
        return d.scaled(jump(node), winner.args[1])
    return d.scaled(jump(gap), gap)


def _reduce(d: Differential, node: Node, out: Node) -> Node | None:
    (x,) = node.args
    change = d.of(x)
    if change is None or node.kind == "sum" or x.is_scalar:
        return change and total(change)
    if node.kind != "prod":
        winner = attains(x, out)
        return only_if(build.compare("=", total(winner), ONE), total(mul(winner, change)))
    if out in d.nonzero:
        return mul(out, total(div(change, x)))
    entries, i = flattened(x), fresh_local("i", x)
    return d.of(build.fold("prod", i, build.span(ONE, build.rows(entries)), build.index(entries, i)))


def _norm(d: Differential, node: Node, out: Node) -> Node | None:
    change = d.scaled(node.args[0], node.args[0])
    return change and div(total(change), out)


def _index(d: Differential, node: Node, _: Node) -> Node | None:
    whole, *selectors = node.args
    masks = [selector for selector in selectors if _is_selection(selector) and not d.of(selector.args[1])]
    d.require_constant(node, "an index", *[selector for selector in selectors if selector not in masks])
    change = d.of(whole)
    # The same entries stay selected, unless one of them is at the edge of its condition.
    edges = [
        build.fold("sum", index, source, edge)
        for index, source, _, condition in (mask.args for mask in masks)
        if (edge := d.within({}, [index]).of(condition))
    ]
    return added([change and build.index(change, *selectors), *edges])


def _is_selection(selector: Node) -> bool:
    """Whether it lists the positions at which a condition holds."""
    is_listed = (selector.op, selector.kind) == ("fold", "vcat") and selector.args[2] is selector.args[0]
    return is_listed and (selector.args[3].op in ("compare", "logic") or bool(selecting_mask(selector)))


def _softmax(d: Differential, scores: Node, out: Node) -> Node | None:
    change = d.of(scores)
    return change and sub(mul(out, change), mul(out, total(mul(change, out))))


def _declared(d: Differential, node: Node, _: Node) -> Node | None:
    return chain_rule(d.lowering.sheet, node, d.of)


def _no_derivative(d: Differential, node: Node, _: Node) -> None:
    operands = [arg for arg, bound in zip(node.args, node.scopes()) if bound is not None]
    d.require_constant(node, f"the argument of {node.op}", *operands)


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    **dict.fromkeys(("name", "local"), lambda d, node, _: d.tangents[node]),
    **dict.fromkeys(("number", "pi", "table", "all", "eye", "ones", "zeros", "rows", "cols"), lambda *_: None),
    **dict.fromkeys(("neg", "transpose", "only", "diag", "diagonal", "vec"), _same_operation),
    "tr": _trace,
    **dict.fromkeys(("matrix", "hcat", "vcat", "groups"), _blocks),
    "add": lambda d, node, _: added(map(d.of, node.args)),
    "sub": _sub,
    **dict.fromkeys(("mul", "matmul"), _product),
    "div": _div,
    "pow": _pow,
    "map": _map,
    "compare": _compare,
    "logic": lambda d, node, _: added(map(d.of_truth, node.args)),
    "cases": joins.of_cases,
    "sort": joins.of_sorted,
    "reduce": _reduce,
    "norm": _norm,
    "index": _index,
    **matrix_rules.RULES,
    **factor_rules.RULES,
    **loop_rules.RULES,
    **dict.fromkeys(APPLICATIONS, _declared),
    **leibniz.RULES,
    "call": lambda d, node, out: _softmax(d, node.args[2], out),
    **dict.fromkeys(("rank", "nullspace", "span", "batches", "solutions", "separator"), _no_derivative),
}
