"""Arithmetic for a line of working: signs go in front and factors of 1 go, but nothing is reordered or collected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce

from derive.core import build
from derive.core.build import ONE
from derive.core.substitute import transform
from derive.core.tree import Node


def unsigned(node: Node) -> tuple[bool, Node]:
    """Whether the node is written with a minus in front, and the node without it."""
    if node.op == "neg":
        is_negative, rest = unsigned(node.args[0])
        return not is_negative, rest
    if node.op == "number" and node.value < 0:
        return True, build.decimal(node.digits.lstrip("-")) if node.digits else build.number(-node.value)
    if node.op in ("mul", "matmul", "div") and (first := unsigned(node.args[0]))[0]:
        return True, build.with_argument(node, 0, first[1])
    return False, node


def negative(node: Node) -> Node:
    is_negative, rest = unsigned(node)
    return rest if is_negative else build.neg(rest)


def summands(node: Node) -> list[Node]:
    """The terms of a sum, each with its sign. A bracket that is subtracted stays whole."""
    terms: list[Node] = []
    while node.op in ("add", "sub"):
        node, last = node.args[0], summands(node.args[1]) if node.op == "add" else [negative(node.args[1])]
        terms += reversed(last)
    return [node, *reversed(terms)]


def plus(parts: Iterable[Node | None]) -> Node | None:
    def joined(left: Node, right: Node) -> Node:
        is_negative, rest = unsigned(right)
        return build.sub(left, rest) if is_negative else build.add(left, rest)

    terms = [term for part in parts if part for term in summands(part)]
    return reduce(joined, terms) if terms else None


def product(*factors: Node, entrywise: bool = False) -> Node:
    """The factors in their order, multiplied as `*` does or entry by entry. Scalars go in front of matrices."""
    signs, sizes = zip(*map(unsigned, factors))
    if entrywise and sum(not factor.is_scalar for factor in sizes) > 1:
        result = reduce(build.mul, [factor for factor in sizes if factor is not ONE])
    else:
        parts = [part for factor in sizes for part in _factors(factor) if part is not ONE]
        matrices = [part for part in parts if not part.is_scalar]
        matrices = [part for part in matrices if part.op != "eye"] or matrices[:1]
        word = [reduce(build.times, matrices)] if matrices else []
        scalars = sorted((part for part in parts if part.is_scalar), key=lambda part: bool(word and part.free))
        if len(scalars) == 2 and scalars[1].op == "number" and scalars[0].free:
            scalars.reverse()  # 3x, not x·3.
        if scalars[1:] and scalars[1].op == "div" and scalars[1].args[0] is ONE and all(s.free for s in scalars[:2]):
            scalars[:2] = [build.div(scalars[0], scalars[1].args[1])]  # t/y, not t·(1/y).
        result = reduce(build.mul, [*scalars, *word] or [ONE])
    return build.neg(result) if sum(signs) % 2 else result


def _factors(node: Node) -> list[Node]:
    is_scaled = node.op == "mul" and any(arg.is_scalar for arg in node.args)
    if node.op == "div" and node.args[1].is_scalar and not node.is_scalar:
        return [build.div(ONE, node.args[1]), *_factors(node.args[0])]
    if is_scaled or (node.op == "matmul" and not node.is_scalar and not _has_inner_product(node)):
        return [part for arg in node.args for part in _factors(arg)]
    return [node]


def _has_inner_product(node: Node) -> bool:
    return any(arg.is_scalar for arg in node.args)


@lru_cache(maxsize=256)
def scalars_in_front(node: Node) -> Node:
    """(½xᵀ)Ax as ½(xᵀAx), which prints alike."""

    def split(part: Node) -> tuple[list[Node], Node]:
        if part.is_scalar or part.op not in ("neg", "mul", "div"):
            return [], part
        if part.op == "neg":
            scalar, rest = build.number(-1), part.args[0]
        elif part.args[1].is_scalar:
            scalar, rest = part.args[1] if part.op == "mul" else build.div(ONE, part.args[1]), part.args[0]
        elif part.op == "mul" and part.args[0].is_scalar:
            scalar, rest = part.args
        else:
            return [], part
        scalars, rest = split(rest)
        return [scalar, *scalars], rest

    def moved(part: Node) -> Node:
        if part.op != "matmul":
            return part
        (left, a), (right, b) = map(split, part.args)
        return product(*left, *right, build.times(a, b)) if left or right else part

    return transform(node, moved)


def regrouped(node: Node) -> Node:
    """The formula with its matrix products read from the left, so that they need no brackets."""

    def from_the_left(part: Node) -> Node:
        if part.op != "matmul" or _has_inner_product(part):
            return part
        left, right = part.args
        if right.op != "matmul" or _has_inner_product(right) or build.times(left, right.args[0]).is_scalar:
            return part
        return build.times(from_the_left(build.times(left, right.args[0])), right.args[1])

    return transform(node, from_the_left)


def quotient(top: Node, bottom: Node) -> Node:
    is_negative, rest = unsigned(top)
    return build.neg(build.div(rest, bottom)) if is_negative else build.div(rest, bottom)


def transposed(node: Node) -> Node:
    is_negative, rest = unsigned(node)
    if len(parts := _factors(rest)) > 1 and not rest.is_scalar and rest.op != "matmul":
        matrices = product(*[part for part in parts if not part.is_scalar])
        rest = product(*[part for part in parts if part.is_scalar], transposed(matrices))
    elif not rest.is_scalar and rest.op not in ("eye", "diag"):
        rest = build.flipped(rest)
    return build.neg(rest) if is_negative else rest


def operands(node: Node) -> list[Node]:
    """The factors of a product of products. An inner product inside a matrix product is a number, and stays whole."""
    is_inner = [arg.op == node.op and (arg.op == "mul" or not arg.is_scalar) for arg in node.args]
    return [part for arg, inner in zip(node.args, is_inner) for part in (operands(arg) if inner else [arg])]


def letters(node: Node) -> list[Node]:
    """The factors of a matrix product. An inner product is one of them."""
    return operands(node) if node.op == "matmul" and not node.is_scalar else [node]


def letters_of(node: Node, is_whole: bool = True) -> list[Node]:
    """As `letters`, but an inner product at the top and a transposed product are taken apart too."""
    if node.op == "matmul" and (is_whole or not node.is_scalar):
        return [letter for arg in node.args for letter in letters_of(arg, False)]
    if node.op == "transpose" and node.args[0].op == "matmul":
        return [transposed(letter) for letter in reversed(letters_of(node.args[0], False))]
    return [node]


def rebuilt(node: Node, args: Sequence[Node]) -> Node:
    """As `build.rebuild`, with this module's arithmetic."""
    if tuple(args) == node.args:
        return node
    match node.op, args:
        case "add" | "sub", (a, b):
            return plus([a, b if node.op == "add" else negative(b)]) or node
        case "mul" | "matmul", _:
            return product(*args, entrywise=node.op == "mul")
        case "neg" | "transpose", (a,):
            return negative(a) if node.op == "neg" else transposed(a)
        case "div", (a, b):
            return quotient(a, b)
    body = 2 if node.op == "fold" else 0
    if (node.op == "tr" or node.kind == "sum") and unsigned(args[body])[0]:
        return negative(build.rebuild(node, [*args[:body], negative(args[body]), *args[body + 1 :]]))
    return build.rebuild(node, args)


def is_rearranged(a: Node, b: Node) -> bool:
    """Whether two formulas differ only in the order and the bracketing of their terms and factors."""
    return a is b or _arrangement(a) == _arrangement(b)


@lru_cache(maxsize=4096)
def _arrangement(node: Node) -> Hashable:
    if node.op in ("add", "sub"):
        return "sum", frozenset(Counter(map(_arrangement, summands(node))).items())
    if node.op in ("mul", "div", "neg", "matmul", "number"):
        coefficient, numbers, powers, letters = Fraction(1), Counter[tuple[int, int]](), Counter[Hashable](), []
        pending = [(node, 1)]
        while pending:
            part, power = pending.pop()
            is_scaling = part.op in ("mul", "div") and (
                part.args[1].is_scalar or part.op == "mul" and part.args[0].is_scalar
            )
            if part.op == "neg":
                coefficient *= -1
                pending.append((part.args[0], power))
            elif part.op == "number" and (part.value or power > 0):
                coefficient *= part.value**power
                value = abs(part.value**power)
                numbers.update([(value.numerator, 1), (value.denominator, -1)])
            elif is_scaling or (part.op == "matmul" and (part is node or not part.is_scalar)):
                pending += [(part.args[1], -power if part.op == "div" else power), (part.args[0], power)]
            elif part.is_scalar:
                powers[_arrangement(part), power] += 1
            else:
                letters.append(_opaque(part) if part.op in ("mul", "div") else _arrangement(part))
        # 2·3x is not yet 6x.
        written = frozenset(item for item in numbers.items() if item[0][0] != 1)
        return coefficient, written, frozenset(powers.items()), tuple(letters)
    return _opaque(node)


def _opaque(node: Node) -> Hashable:
    return (node.op, node.detail, *map(_arrangement, node.args))
