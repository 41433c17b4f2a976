"""How each matrix primitive is tidied. A rule gets a node whose arguments are tidy, and gives None to keep it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify.as_written import letters
from derive.algebra.simplify.entry_identities import chosen_columns, indexed, unit_position
from derive.algebra.simplify.terms import UNIT, Term, filled, write
from derive.core import build
from derive.core.build import ALL, ALWAYS, ONE, ZERO
from derive.core.operations import SPREADING
from derive.core.tree import RELATIONS, SINGLE, Node

if TYPE_CHECKING:
    from derive.algebra.simplify.simplifier import Simplifier


def _split_scalars(tidy: Simplifier, node: Node) -> tuple[Term, Node]:
    """A matrix as its scalar factors and the rest."""
    scalars, rest = tidy.term(node).split_scalars()
    return scalars, write([rest], node)


def _product_of_pair(a: Node, b: Node) -> Node | None:
    """A shorter way to write the product of two letters."""
    if a.op == "eye" or b.op == "eye":
        return b if a.op == "eye" else a
    if (a.op == "inv" and a.args[0] is b) or (b.op == "inv" and b.args[0] is a):
        return build.make("eye", build.rows(a))
    if a.op == b.op == "diag" and a.args[0].shape.is_column and b.args[0].shape.is_column:
        return build.make("diag", build.mul(a.args[0], b.args[0]))
    if a.op == "diag" and b.op == "ones" and a.args[0].shape.is_column and b.shape.is_column:
        return a.args[0]
    if b.op == "diag" and a.op == "ones" and b.args[0].shape.is_column and a.shape.is_row:
        return build.transpose(b.args[0])
    if a.op == "ones" and a.shape.is_row and b.shape.is_column:
        return build.total(b)
    if columns := chosen_columns(b):
        return build.index(a, ALL, columns)
    if a.op == "transpose" and (rows := chosen_columns(a.args[0])):
        return build.index(b, rows, ALL)
    return None


def _scaled(tidy: Simplifier, scalars: Term, node: Node) -> Node:
    return node if scalars == UNIT else tidy.visit(build.mul(write([scalars]), node))


def _multiplied(word: list[Node]) -> Node:
    """A product that ends in a vector is taken from the right, which is cheaper."""
    if word[-1].shape.is_column:
        return reduce(lambda right, left: build.times(left, right), reversed(word))
    return reduce(build.times, word)


def _matmul(tidy: Simplifier, node: Node) -> Node:
    if any(arg.is_scalar for arg in node.args):
        return tidy.visit(build.mul(*node.args))
    (left_scalars, left), (right_scalars, right) = (_split_scalars(tidy, arg) for arg in node.args)
    scalars = left_scalars.times(right_scalars)
    if not scalars.coefficient:
        return filled("zeros", node)
    word = [*letters(left), *letters(right)]
    for position, letter in enumerate(word):
        # (m - x)*(x - m)' as -(x - m)*(x - m)'.
        opposite = tidy.visit(build.neg(letter)) if letter.op == "sub" else None
        if opposite and opposite.op == "sub" and build.transpose(opposite) in word:
            word[position], scalars = opposite, scalars.scaled(-1)
    for position, (a, b) in enumerate(zip(word, word[1:])):
        is_inner_product = a.shape.is_row and b.shape.is_column and len(word) > 2
        if joined := _product_of_pair(a, b) or (build.times(a, b) if is_inner_product else None):
            joined = tidy.visit(joined)
            rest = [*word[:position], *[joined] * (not joined.is_scalar), *word[position + 2 :]]
            product = _multiplied(rest) if rest else ONE
            return _scaled(tidy, scalars, tidy.visit(build.mul(joined, product) if joined.is_scalar else product))
    return _scaled(tidy, scalars, tidy.finished(_multiplied(word)))


def gather_products(tidy: Simplifier, terms: list[Term]) -> list[Term]:
    """X*a + X*b as X*(a + b), A*x + B*x as (A + B)*x, and diag(a) + diag(b) as diag(a + b)."""
    words = []
    for position, term in enumerate(terms):
        scalars, rest = term.split_scalars()
        if len(rest.factors) == 1 and rest.factors[0][1] == 1 and rest.factors[0][0].op in ("matmul", "diag"):
            words.append((position, write([scalars]), letters(rest.factors[0][0])))
    for count, (first, a, left) in enumerate(words):
        for second, b, right in words[count + 1 :]:
            if joined := _gather_pair(a, left, b, right):
                others = [term for position, term in enumerate(terms) if position not in (first, second)]
                return gather_products(tidy, [*others[:first], *tidy.terms(joined), *others[first:]])
    return terms


def _gather_pair(a: Node, left: list[Node], b: Node, right: list[Node]) -> Node | None:
    def both(one: Node, other: Node) -> Node:
        return build.add(build.mul(a, one), build.mul(b, other))

    if len(left) == len(right) == 1 and left[0].args[0].shape.is_column and right[0].args[0].shape.is_column:
        return build.make("diag", both(left[0].args[0], right[0].args[0]))
    if len(left) == 1 or len(right) == 1:
        return None
    if left[0] is right[0]:
        return build.times(left[0], both(_multiplied(left[1:]), _multiplied(right[1:])))
    # Adding whole matrices pays only where neither has to be multiplied out first.
    if left[-1] is right[-1] and "diag" in (left[0].op, right[0].op) and not left[-1].shape.is_column:
        return build.times(both(_multiplied(left[:-1]), _multiplied(right[:-1])), left[-1])
    if left[-1] is right[-1] and len(left) == len(right) == 2:
        if left[0].op == "transpose" and right[0].op != "transpose":
            return _gather_pair(b, right, a, left)
        return build.times(both(left[0], right[0]), left[1])
    return None


def _transpose(tidy: Simplifier, node: Node) -> Node | None:
    (a,) = node.args
    if tidy.is_symmetric(a):
        return a
    scalars, rest = _split_scalars(tidy, a)
    if scalars != UNIT:
        return _scaled(tidy, scalars, tidy.visit(build.transpose(rest)))
    match a.op:
        case "transpose":
            return a.args[0]
        case "ones":
            return build.make("ones", *reversed(a.args))
        case "matmul":
            return tidy.visit(build.times(*[build.transpose(arg) for arg in reversed(a.args)]))
        case "matrix" if not a.shape.is_column:
            width = a.columns
            entries = [entry for column in range(width) for entry in a.args[column::width]]
            return build.matrix(entries, len(a.args) // width)
        case "fold" if a.kind == "sum" and a.shape.is_row:
            return tidy.visit(build.rebuild(a, [*a.args[:2], build.transpose(a.args[2]), a.args[3]]))
        case "inv" if tidy.visit(build.transpose(a.args[0])) is a.args[0]:
            return a
    if a.op in SPREADING:
        transposed = tidy.visit(build.rebuild(a, [arg if arg.is_scalar else build.transpose(arg) for arg in a.args]))
        return transposed if _transposes(transposed) <= _transposes(a) else None
    return None


def _transposes(node: Node) -> int:
    return sum(part.op == "transpose" for part in node.walk())


def _compare(_: Simplifier, node: Node) -> Node | None:
    a, b = node.args
    if node.relation in ("=", "!=") and a.is_scalar and (a is b or a.op == b.op == "number"):
        return ONE if (a.value == b.value) == (node.relation == "=") else ZERO
    return None


def _cases(tidy: Simplifier, node: Node) -> Node | None:
    condition, then, otherwise, *join = node.args
    truth = _plain_truth(condition)
    if (truth is None and then is not otherwise) or (join and not join[0].value):
        return None
    return tidy.write(tidy.terms(then if truth else otherwise), node)


def _rounded(_: Simplifier, node: Node) -> Node | None:
    is_known = node.function in ("floor", "ceil") and node.args[0].op == "number"
    return build.number(getattr(math, node.function)(node.args[0].value)) if is_known else None


def _plain_truth(condition: Node) -> bool | None:
    if condition.op == "compare" and all(side.op == "number" for side in condition.args):
        return RELATIONS[condition.relation](*[side.value for side in condition.args])
    return bool(condition.value) if condition.op == "number" else None


def _reduce(tidy: Simplifier, node: Node) -> Node | None:
    (a,) = node.args
    if a.is_scalar:
        return a
    if node.kind != "sum":
        return None
    scalars, rest = _split_scalars(tidy, a)
    if scalars != UNIT:
        return _scaled(tidy, scalars, tidy.visit(build.total(rest)))
    if a.op == "ones":
        return tidy.visit(build.mul(*a.args))
    if a.op == "transpose":
        return tidy.visit(build.total(a.args[0]))
    if a.op == "mul" and not (a.shape.is_column or a.shape.is_row) and not any(arg.is_scalar for arg in a.args):
        left, right = sorted(a.args, key=lambda arg: arg.op == "eye")
        if right.op == "eye":
            return tidy.visit(build.make("tr", left))
    return ONE if unit_position(a) else None


def _norm(tidy: Simplifier, node: Node) -> Node | None:
    (a,) = node.args
    inside = tidy.term(a)
    if not inside.coefficient or (a.op == "matrix" and not any(map(tidy.terms, a.args))):
        return ZERO
    return build.rebuild(node, [tidy.visit(build.neg(a))]) if inside.coefficient < 0 else None


def _linear(tidy: Simplifier, node: Node) -> Node | None:
    """diag, diagonal, tr and only."""
    (a,) = node.args
    if a.is_scalar:
        return a
    scalars, rest = _split_scalars(tidy, a)
    if scalars != UNIT:
        return _scaled(tidy, scalars, tidy.visit(build.rebuild(node, [rest])))
    match node.op, a.op:
        case "diag", "ones":
            return build.make("eye", build.rows(node))
        case "diagonal", "eye":
            return filled("ones", node)
        case "diagonal", "diag" if a.args[0].shape.is_column:
            return a.args[0]
        case "tr", "eye":
            return a.args[0]
        case "tr", "add" | "sub" if not any(arg.is_scalar for arg in a.args):
            return tidy.visit(build.rebuild(a, [build.make("tr", arg) for arg in a.args]))
        case "tr", "transpose":
            return tidy.visit(build.make("tr", a.args[0]))
        case "tr", "matmul":
            # The trace of an outer product is an inner product.
            word = letters(a)
            cut = next((place for place, letter in enumerate(word) if place and letter.shape.is_row), None)
            return tidy.visit(_multiplied([*word[cut:], *word[:cut]])) if cut else None
    return None


def _inverse(tidy: Simplifier, node: Node) -> Node | None:
    (a,) = node.args
    if a.is_scalar:
        return None
    scalars, rest = _split_scalars(tidy, a)
    if scalars != UNIT and scalars.coefficient and not a.shape.unknown:
        return _scaled(tidy, scalars.raised(-1), tidy.visit(build.make("inv", rest)))
    return a if a.op == "eye" else a.args[0] if a.op == "inv" else None


def _matpow(tidy: Simplifier, node: Node) -> Node | None:
    a, power = node.args
    return {ZERO: tidy.visit(build.make("eye", build.rows(a))), ONE: a}.get(power)


def _fold(tidy: Simplifier, node: Node) -> Node | None:
    variable, source, body, condition = node.args
    if node.kind not in ("sum", "vcat", "hcat") or node.shape.unknown:
        return None
    if not tidy.terms(body):
        return filled("zeros", node)
    term = tidy.term(body)
    # A filter may be what keeps a factor from being evaluated, as in sum(log(s) … if s > 0).
    constant, varying = term.split(
        base
        for base, power in term.factors
        if base.is_scalar
        and variable not in base.free
        and ((base.is_variable and power > 0) or base.free.keys().isdisjoint(condition.free))
    )
    if constant != UNIT and (varying.factors or condition is ALWAYS):
        rest = build.fold(node.kind, variable, source, write([varying], body), condition)
        return _scaled(tidy, constant, tidy.visit(rest))
    if condition is not ALWAYS or source.op != "span":
        return None
    first, *others = letters(body)
    if (
        node.kind == "sum"
        and variable in body.free
        and variable not in first.free
        and not first.shape.is_column
        and others
    ):
        return tidy.visit(build.times(first, build.with_argument(node, 2, _multiplied(others))))
    if node.kind == "sum":
        count = source.shape.rows
        is_size = all(times > 0 and tidy.sheet.is_size(size.name) for size, times in count.terms)
        is_counted = is_size and count.constant >= 0 and not count.unknown and variable not in body.free
        return tidy.visit(build.mul(build.size_node(count), body)) if is_counted else None
    axis = int(node.kind == "hcat")
    whole = _vectorise(tidy, body, variable, source, axis) if body.shape[axis] == SINGLE else None
    return whole and tidy.write(tidy.terms(whole), node)


def _vectorise(tidy: Simplifier, body: Node, variable: Node, source: Node, axis: int) -> Node | None:
    """A comprehension's body as a formula of whole vectors: [v[i]^2 for i in 1..n] as v.^2."""
    if variable not in body.free:
        return body if body.is_scalar else None
    if body.op == "index" and variable not in body.args[0].free:
        whole, *selectors = body.args
        for side in (axis, 1 - axis):
            if selectors[side] is variable and variable not in selectors[1 - side].free:
                selectors[side] = ALL
                part = build.index(whole, *selectors)
                if tidy.covers(source, whole.shape[side]) and (side == axis or body.is_scalar):
                    return part if side == axis else build.transpose(part)
                return None
    if body.op == "transpose":
        inner = _vectorise(tidy, body.args[0], variable, source, 1 - axis)
        return inner and build.transpose(inner)
    if body.op in SPREADING and all(arg.shape == body.shape or variable not in arg.free for arg in body.args):
        parts = [_vectorise(tidy, arg, variable, source, axis) for arg in body.args]
        return None if None in parts else build.rebuild(body, [part for part in parts if part])
    return None


RULES: dict[str, Callable[[Simplifier, Node], Node | None]] = {
    "matmul": _matmul,
    "transpose": _transpose,
    "index": indexed,
    "compare": _compare,
    "cases": _cases,
    "map": _rounded,
    "reduce": _reduce,
    **dict.fromkeys(("diag", "diagonal", "tr", "only"), _linear),
    "norm": _norm,
    "matpow": _matpow,
    "inv": _inverse,
    "det": lambda _, node: ONE if node.args[0].op == "eye" else None,
    "eye": lambda _, node: ONE if node.is_scalar else None,
    "fold": _fold,
    **dict.fromkeys(("matrix", "hcat", "vcat"), lambda _, node: node.args[0] if len(node.args) == 1 else None),
}
