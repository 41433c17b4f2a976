"""Rewrites that the simplifier doesn't try, as they seldom help. Each is kept only where it makes a formula shorter."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from math import isqrt

from derive.algebra.properties.sign import sign
from derive.algebra.sign_sets import POSITIVE, declared
from derive.algebra.simplify.as_written import letters, plus, product, summands
from derive.algebra.simplify.cancel import Canceller
from derive.algebra.simplify.rational_functions import RationalFunctions, TooBig, is_sum
from derive.algebra.simplify.simplifier import Simplifier
from derive.algebra.simplify.terms import Term, write
from derive.core import build
from derive.core.idioms import split_and
from derive.core.substitute import transform
from derive.core.tree import Node

_LONGEST = 120
_MOST_LETTERS, _MOST_DEGREE, _MOST_TERMS = 6, 8, 40


def shortened(tidy: Simplifier, node: Node) -> Node:
    """The same value wherever the node has one."""
    for rewrite in _REWRITES if tidy.weight(node) <= _LONGEST else ():
        node = min(node, rewrite(tidy, node), key=tidy.weight)
    return node


def _by_pythagoras(tidy: Simplifier, node: Node) -> Node:
    def replaced(part: Node) -> Node:
        if part.op != "pow" or part.args[0].function not in ("sin", "sinh") or part.args[1] is not build.TWO:
            return part
        is_circular = part.args[0].function == "sin"
        square = build.power(build.entrywise("cos" if is_circular else "cosh", *part.args[0].args), build.TWO)
        return build.sub(build.ONE, square) if is_circular else build.sub(square, build.ONE)

    changed = transform(node, replaced)
    return node if changed is node else Canceller(tidy).visit(changed)


def multiplied_out(tidy: Simplifier, node: Node) -> Node | None:
    """x - A⁻¹(Ax - b) as x - A⁻¹Ax + A⁻¹b: the formula with those brackets opened in which an inverse cancels."""
    opened = []

    def distributed(part: Node) -> Node:
        if part.op == "sub" and part.args[1] in opened:
            return plus([part.args[0], *[product(build.number(-1), term) for term in summands(part.args[1])]]) or part
        *front, last = letters(part)
        terms = summands(last)
        if not any(letter.op == "inv" for letter in front) or len(terms) < 2 or any(term.is_scalar for term in terms):
            return part
        line = plus(product(*front, term) for term in terms)
        if line is None or without_inverses(line) is line:
            return part
        opened.append(line)
        return line

    line = transform(tidy.visit(node), distributed) if node.contains("inv") else node
    return line if opened else None


def without_inverses(node: Node) -> Node:
    """The formula without each (XᵀX)⁻¹ that is followed by XᵀX."""

    def cancelled(part: Node) -> Node:
        word = letters(part)
        if part.op == "tr" and (cycle := letters(part.args[0]))[1:]:
            turns = [product(*cycle[place:], *cycle[:place]) for place in range(len(cycle)) if cycle[place].op == "inv"]
            shorter = [cancelled(turn) for turn in turns if not turn.is_scalar and cancelled(turn) is not turn]
            return build.make("tr", shorter[0]) if shorter else part
        for place, letter in enumerate(word):
            inside = letters(letter.args[0]) if letter.op == "inv" else []
            if inside and word[place + 1 : place + 1 + len(inside)] == inside:
                identity = build.make("eye", build.rows(letter))
                return product(*word[:place], identity, *word[place + 1 + len(inside) :])
        return part

    return transform(node, cancelled)


def _by_inverses(tidy: Simplifier, node: Node) -> Node:
    line = multiplied_out(tidy, node) or node
    changed = without_inverses(line)
    return node if changed is line else tidy.visit(changed)


def _as_one_sum(tidy: Simplifier, node: Node) -> Node:
    """Σ yᵢxᵢ - Σ pᵢxᵢ as Σ (yᵢ - pᵢ)xᵢ."""
    if node.op not in ("add", "sub") or any((arg.op, arg.kind) != ("fold", "sum") for arg in node.args):
        return node
    a, b = node.args
    (first, vector), (second, other) = (tidy.term(arg.args[2]).split_scalars() for arg in node.args)
    if build.with_argument(b, 2, a.args[2]) is not a or vector != other or not vector.factors:
        return node
    weight = write([first, second if node.op == "add" else second.scaled(-1)])
    return build.with_argument(a, 2, build.mul(weight, write([vector])))


def _out_of_roots(tidy: Simplifier, node: Node) -> Node:
    """√(s² − s²r²) as s√(1 − r²), where s is known to be positive."""

    def known(part: Node) -> int | None:
        if part.op != "name" or part.name in tidy.changing or part.name in tidy.sheet.definitions:
            return None
        tests = [test for each in tidy.sheet.assumptions for test in split_and(each.node)]
        is_above = build.compare(">", part, build.ZERO) in tests or build.compare("<", build.ZERO, part) in tests
        return POSITIVE if is_above else declared(tidy.sheet.properties(part.name))

    def rooted(part: Node) -> Node:
        if part.function != "sqrt" or not part.is_scalar or not part.free or not is_sum(part.args[0]):
            return part
        with suppress(TooBig):
            functions = RationalFunctions.of(tidy, part.args[0], _MOST_LETTERS, _MOST_DEGREE, _MOST_TERMS)
            above, below = map(functions.factors, functions.fraction(part.args[0]))
            whole = above.times(below.raised(-1))
            halves = tuple((x, k // 2) for x, k in whole.factors if k % 2 == 0 and sign(x, known) == POSITIVE)
            if halves and (size := abs(whole.coefficient)):
                root = Fraction(isqrt(size.numerator), isqrt(size.denominator))
                outside = Term(root if root**2 == size else Fraction(1), halves)
                inside = tidy.visit(write([whole.times(outside.raised(-2))]))
                top, bottom = functions.fraction(inside)
                inside = min(inside, write(functions.terms(top)) if bottom == 1 else inside, key=tidy.weight)
                return build.mul(write([outside]), inside if inside is build.ONE else build.entrywise("sqrt", inside))
        return part

    changed = transform(node, rooted)
    return node if changed is node else Canceller(tidy).visit(tidy.visit(changed))


_REWRITES: list[Callable[[Simplifier, Node], Node]] = [_by_pythagoras, _by_inverses, _as_one_sum, _out_of_roots]
