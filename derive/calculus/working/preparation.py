"""What is done to a formula before it is differentiated by hand: logarithms are split and squares multiplied out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import POSITIVE
from derive.algebra.simplify.as_written import negative, plus, product, rebuilt, summands, transposed, unsigned
from derive.algebra.simplify.final_form import where
from derive.algebra.simplify.log_laws import by_log_law, has_log_law
from derive.calculus.lexical import base_variable
from derive.calculus.working.hand_operator import Operator
from derive.core import build
from derive.core.build import ONE, TWO
from derive.core.functions import FUNCTIONS
from derive.core.steps import Phrase
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import Node
from derive.syntax.record_formulas import formula

_DEFINITIONS = {
    **{name: FUNCTIONS[name].definition for name in ("sigmoid", "cosh", "sinh", "tan")},
    "tanh": "(exp(x) - exp(-x))/(exp(x) + exp(-x))",
    "softplus": "log(1 + exp(x))",
}


def with_indices(d: Operator, node: Node) -> Node:
    """A cross-entropy as the sum over examples that it prints as, so that it can be taken term by term."""

    def indexed(part: Node) -> Node:
        if (part.op, part.kind) != ("reduce", "sum") or not part.args[0].shape.is_column or part.args[0].shape.unknown:
            return part
        responses = [d.sigmoid_of(log.args[0]) for log in part.walk() if log.function == "log"]
        if part.args[0].is_scalar or not any(u and u.op == "matmul" for u in responses):
            return part
        return _as_loop(d, part.args[0], node)

    return transform(node, indexed) if d.shows_losses and not node.contains("fold") else node


def _as_loop(d: Operator, terms: Node, *context: Node) -> Node:
    i = fresh_local("i", terms, d.variable, *context, *d.chain.formulas.values())
    return build.fold("sum", i, build.span(ONE, build.rows(terms)), d.entry(terms, i))


def prepared(d: Operator, node: Node) -> Iterator[tuple[Node, Phrase]]:
    """Each rewriting of the formula that applies, with its reason."""
    for rewrite, reason in _REWRITES:
        if (changed := rewrite(d, node)) is not node:
            conditions = where([build.compare(">", base, build.ZERO) for base in d.bases])
            yield (node := changed), (reason + ", " * bool(conditions), *conditions)
        d.bases.clear()


def _by_definition(d: Operator, node: Node) -> Node:
    """Where a function's own derivative is asked for, with symbols, it is derived and not quoted."""
    variable = base_variable(d.variable)
    whole, *entry = node.args if node.op == "index" else (node,)
    function = d.behind(whole)
    if variable.name in d.lowering.sheet.definitions or function.args[-1:] != (variable,):
        return node
    if (function.op, function.name) == ("call", "softmax"):
        meaning = substitute(function.args[0], dict(function.bindings))
    elif function.is_scalar and function.function in _DEFINITIONS:
        meaning = formula(_DEFINITIONS[function.function], x=variable)
    else:
        return node
    d.defined[function] = meaning
    return d.tidy.visit(build.index(meaning, *entry)) if entry else meaning


def _without_trace(d: Operator, node: Node) -> Node | None:
    """By a vector, the trace of an outer product is an inner product."""
    is_by_vector = node.op == "tr" and d.variable.shape.is_column and not d.variable.is_scalar
    return d.tidy.visit(node) if is_by_vector else None


def _everywhere(rule: Callable[[Operator, Node], Node | None]) -> Callable[[Operator, Node], Node]:
    def rewrite(d: Operator, node: Node) -> Node:
        if not d.varies(node) or (None in node.scopes() and node.op != "fold"):
            return node
        typed, node = node, rebuilt(node, [rewrite(d, arg) for arg in node.args])
        if node.op == "neg" and node.args[0].op in ("add", "sub") and node is not typed:
            return plus(map(negative, summands(node.args[0]))) or node
        return rule(d, node) or node

    return rewrite


def _log(node: Node) -> Node:
    return build.entrywise("log", node)


def _log_of_softmax(d: Operator, node: Node) -> Node | None:
    if node.op == "matmul" and node.is_scalar and _is_shifted(node.args[1]) and not d.varies(node.args[0]):
        weights, (scores, shift) = node.args[0], node.args[1].args
        is_negative, weights = unsigned(weights)
        line = build.sub(product(weights, scores), product(build.total(transposed(weights)), shift))
        return negative(line) if is_negative else line
    if (node.op, node.kind) == ("reduce", "sum") and node.args[0].op == "mul":
        weights, logs = sorted(node.args[0].args, key=_is_shifted)
        is_product = _is_shifted(logs) and not weights.is_scalar
        return _log_of_softmax(d, build.times(transposed(weights), logs)) if is_product else None
    if node.function != "log":
        return None
    whole, *entry = node.args[0].args if node.args[0].op == "index" else node.args
    if not (logits := d.softmax_of(whole)):
        return None
    own = d.tidy.visit(build.index(logits, *entry)) if entry else logits
    denominator = build.total(build.entrywise("exp", logits))
    if d.shows_losses and logits.op == "matmul" and not logits.shape.unknown:
        denominator = _as_loop(d, denominator.args[0], node)
    d.softmaxes[denominator] = whole, logits
    return build.sub(own, _log(denominator))


def _is_shifted(node: Node) -> bool:
    return (
        node.op == "sub"
        and node.shape.is_column
        and not node.is_scalar
        and node.args[1].is_scalar
        and node.args[1].function == "log"
    )


def _split_logarithm(d: Operator, node: Node) -> Node | None:
    if node.function != "log" or d.sigmoid_of(node.args[0]):
        return None
    split = _logarithm(d, node.args[0])
    return None if split.function == "log" else split


def _logarithm(d: Operator, x: Node) -> Node:
    """The logarithm of a positive x, as a sum of those of its factors where they too are positive."""
    if not d.varies(x):
        return x.args[0] if x.function == "exp" else _log(x)
    meaning = d.behind(x)
    if meaning.op in ("mul", "div") and any(_is_positive(d, arg) for arg in meaning.args):
        a, b = meaning.args
        right = _logarithm(d, b)
        right = right if meaning.op == "mul" else reduce(build.add, map(negative, summands(right)))
        return plus([None if a is ONE else _logarithm(d, a), right]) or x
    return by_log_law(meaning, partial(_logarithm, d)) if _obeys_log_law(d, meaning) else _log(x)


def _obeys_log_law(d: Operator, node: Node) -> bool:
    if not has_log_law(node):
        return False
    inner = node.args[2 if node.op == "fold" else 0]
    if node.op == "map":
        return node.function == "exp" or d.varies(inner)
    return _is_positive(d, inner) or _takes_positive_base(d, node)


def _takes_positive_base(d: Operator, node: Node) -> bool:
    """Whether it is a power with a symbol for its exponent. Its base then becomes a condition of the line."""
    if node.op != "pow" or node.args[1].op == "number":
        return False
    if not _is_positive(d, node.args[0]):
        d.bases[node.args[0]] = None
    return True


def _is_positive(d: Operator, node: Node) -> bool:
    """Whether the node is positive, if it is not 0."""

    def known(part: Node) -> int | None:
        if part.op == "name" and (meaning := d.definition(part)):
            return sign(meaning, known, {})
        sheet = d.lowering.sheet
        is_declared = part.op == "name" and ("positive" in sheet.properties(part.name) or sheet.is_size(part.name))
        is_root = part.function in ("sqrt", "abs", "factorial") or _takes_positive_base(d, part)
        return POSITIVE if is_declared or is_root else None

    return sign(node, known, {}) == POSITIVE


def _multiplied_out(d: Operator, node: Node) -> Node:
    """‖Xw − y‖² as wᵀXᵀXw − 2yᵀXw + yᵀy, in the terms of a formula of the vector w."""
    if node.op in ("add", "sub", "neg", "mul", "div"):
        factors = {"mul": node.args, "div": node.args[1:]}.get(node.op)
        is_linear = not factors or not all(map(d.varies, factors))
        return rebuilt(node, [_multiplied_out(d, arg) for arg in node.args]) if is_linear and node.is_scalar else node
    middle: list[Node] = []
    if node.op == "pow" and node.args[0].op == "norm" and node.args[1] is TWO:
        u = node.args[0].args[0]
    elif node.op == "matmul" and node.is_scalar:
        left, u = node.args
        if left.op == "matmul":
            left, *middle = left.args
        if left is not build.transpose(u) or any(d.varies(a) or not d.tidy.is_symmetric(a) for a in middle):
            return node
    else:
        return node
    terms = sorted(summands(u), key=d.varies) if u.shape.is_column and not u.is_scalar else []
    if len(terms) != 2 or d.varies(terms[0]) or terms[0].is_scalar:
        return node
    (is_subtracted, y), (is_negative, linear) = map(unsigned, terms)
    if linear.op != "matmul" or linear.args[1] is not d.variable or d.varies(linear.args[0]):
        return node
    x, w = linear.args
    crossed = product(TWO, product(transposed(y), *middle, x, w))
    quadratic = product(transposed(w), transposed(x), *middle, x, w)
    crossed = negative(crossed) if is_subtracted != is_negative else crossed
    return plus([quadratic, crossed, product(transposed(y), *middle, y)]) or node


_REWRITES: list[tuple[Callable[[Operator, Node], Node], str]] = [
    (_by_definition, "by definition"),
    (_everywhere(_log_of_softmax), "the logarithm of a softmax"),
    (_everywhere(_split_logarithm), "the laws of logarithms"),
    (_everywhere(_without_trace), "the trace is linear and cyclic"),
    (_multiplied_out, "multiply out"),
]
