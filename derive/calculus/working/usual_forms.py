"""A finished line as a textbook writes it. The simplifier would undo these forms, so they come last."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from itertools import groupby

from derive.algebra.simplify.as_written import operands, plus, product, summands, unsigned
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import Term, atom, write
from derive.calculus.working.hand_operator import Operator
from derive.core import build
from derive.core.operations import DERIVATIVES
from derive.core.substitute import transform
from derive.core.tree import DIFFERENTIAL, Node

_MOST_WORDS = 8


def constants_first(operator: Operator, line: Node) -> Node:
    """cos(ax)·a as a cos(ax): the chain rule leaves the inner derivative last."""

    def ordered(node: Node) -> Node:
        if node in typed or node.name == DIFFERENTIAL or node.op in DERIVATIVES:
            return node
        # A fraction stays beside what it will cancel.
        if node.op != "mul" or not node.is_scalar or any(part.op in ("div", "compare") for part in operands(node)):
            return build.rebuild(node, [ordered(arg) for arg in node.args])
        moved = sorted(map(ordered, operands(node)), key=rank)
        runs = [list(run) for _, run in groupby(moved, rank)]
        joined = [[operator.tidy.visit(reduce(build.mul, run))] if rank(run[0]) in (0, 3) else run for run in runs]
        return node if moved == operands(node) else reduce(build.mul, [part for run in joined for part in run])

    def rank(node: Node) -> int:
        """Numbers, π, other constants, powers of the variable, and the rest. Those at 0 and 3 are multiplied out."""
        if node.contains("call", *DERIVATIVES) or operator.varies(node):
            return 3 if operator.variable is (node.args[0] if node.op == "pow" else node) else 4
        return (node.op != "number") + bool(node.free)

    typed = {part for formula in operator.chain.formulas.values() for part in formula.walk()}
    return ordered(line)


def with_powers(tidy: Simplifier, node: Node) -> Node:
    """AAH as A²H, and u√u as u^(3/2)."""

    def joined(part: Node) -> Node:
        if part.op == "matmul" and not part.is_scalar:
            word = _word(part)
            runs = [(letter, len(list(run))) for letter, run in groupby(word)]
            if len(runs) < len(word) and not any(letter.is_scalar for letter in word):
                return product(*[build.make("matpow", a, build.number(n)) if n > 1 else a for a, n in runs])
        if part.op == "mul" and part.is_scalar and any(inner.function == "sqrt" for inner in part.walk()):
            term = tidy.term(part)
            powers = dict(term.factors)
            for root in (base for base in powers if base.function == "sqrt" and powers[base] == 1):
                if (whole := powers.get(base := root.args[0], 0)) > 0 and base.free:
                    power = build.power(base, build.number(whole + Fraction(1, 2)))
                    return write([term.times(Term(Fraction(1), ((root, -1), (base, -whole)))).times(atom(power))])
        return part

    return transform(node, lambda part: part if part in tidy.sheet.places else joined(part))


def usual(tidy: Simplifier, node: Node) -> Node:
    """A result: a polynomial in matrices by its terms, and ABx + CDx as (AB + CD)x."""
    if node.op in ("add", "sub") and not node.is_scalar:
        words = _words(node)
        flat = plus(product(*word) for word in words) or node
        if len(summands(node)) < len(words) <= _MOST_WORDS and not node.shape.is_column:
            node = flat if with_powers(tidy, flat) is not flat else node
        elif len(words) == 2 and (x := words[0][-1]) is words[1][-1] and x.op == "name" and x.shape.is_column:
            fronts = [product(*word[:-1]) for word in words if len(word) > 2]
            if len(fronts) == 2 and fronts[0].shape == fronts[1].shape and not fronts[0].is_scalar:
                node = build.times(plus(fronts) or node, x)
    return with_powers(tidy, node)


def _word(node: Node) -> list[Node]:
    """The factors of a matrix product, with small powers spelt out."""
    if node.op == "matpow" and node.args[1].is_integer and 1 < node.args[1].value <= _MOST_WORDS:
        return [node.args[0]] * int(node.args[1].value)
    return [part for arg in node.args for part in _word(arg)] if node.op == "matmul" and not node.is_scalar else [node]


def _words(node: Node) -> list[list[Node]]:
    """The products that a formula multiplies out to."""
    is_negative, rest = unsigned(node)
    if node.op in ("add", "sub") and all(arg.shape == node.shape for arg in node.args):
        return [word for term in summands(node) for word in _words(term)]
    if is_negative:
        return [[build.neg(first), *others] for first, *others in _words(rest)]
    if node.op == "matmul" and not any(part.is_scalar for part in (node, *node.args)):
        left, right = map(_words, node.args)
        return [a + b for a in left for b in right] if len(left) * len(right) <= _MOST_WORDS else [[node]]
    return [[node]]


def is_by_selectors(node: Node, stacks: bool = True) -> bool:
    """Whether a formula picks its entries with parts of the identity, or `stacks` them in a loop."""
    return any(
        (part.op == "index" and part.args[0].op == "eye" and not part.is_scalar)
        or (stacks and part.op == "fold" and part.kind in ("vcat", "hcat"))
        for part in node.walk()
    )
