"""Conditions in their plainest form: 0 < p < 1 for p/(1 − p) > 0."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce

from derive.algebra.properties.definiteness import factors_of
from derive.algebra.sign_sets import NIL, POSITIVE
from derive.algebra.simplify.rational_functions import TooBig
from derive.algebra.simplify.terms import Term, atom, write
from derive.core import build
from derive.core.tree import Node
from derive.solve.by_hand.rearranging import Algebra


def _tests(algebra: Algebra, node: Node, relation: str) -> list[Node]:
    """Plain tests that together say `node relation 0`, for > >= or !=. Factors of known sign are left out."""
    try:
        term = algebra.factorised(node)
    except TooBig:
        term = atom(node)
    side, rest = (term.coefficient > 0) - (term.coefficient < 0), []
    for base, power in term.factors:
        if known := algebra.provisos.side(base):
            side *= known ** abs(power)
        else:
            rest.append((_plain_factor(algebra, base), power))
    if not side or (relation == ">=" and len(rest) > 1):
        return [build.compare(relation, node, build.ZERO)]
    if relation == ">=":
        return [_test(algebra, write([Term(Fraction(side), tuple(rest))]), relation)]
    even = [base for base, power in rest if relation == "!=" or power % 2 == 0]
    odd = [base for base, _ in rest if base not in even]
    tests = [_test(algebra, base, "!=") for base in even]
    # Two factors whose sum is positive can't both be negative.
    if len(odd) == 2 and side > 0 and algebra.provisos.side(build.add(*odd)) > 0:
        return [*tests, *[_test(algebra, base, ">") for base in odd]]
    if relation == "!=":
        return tests
    if len(odd) == 1 and odd[0].function == "log":
        return [*tests, *_tests(algebra, build.mul(build.number(side), build.sub(odd[0].args[0], build.ONE)), ">")]
    signed = tuple((base, 1 if power > 0 or len(odd) == 1 else -1) for base, power in rest if base in odd)
    return [*tests, _test(algebra, write([Term(Fraction(side), signed)]), ">")]


def _plain_factor(algebra: Algebra, node: Node) -> Node:
    """What has the same sign: ‖v‖ for vᵀAv, where A is definite."""
    first, *middle, last = factors_of(node) if node.op == "matmul" else (node, node)
    is_form = node.op == "matmul" and first is build.flipped(last)
    if is_form and (not middle or algebra.provisos.definiteness(reduce(build.times, middle)) == "definite"):
        return build.make("norm", last)
    return node


def _test(algebra: Algebra, node: Node, relation: str) -> Node:
    """`node relation 0` with no minus sign in it: x < n for n − x > 0."""
    if relation == "!=" and algebra.provisos.sign(node) == POSITIVE | NIL:
        relation = ">"
    terms = algebra.tidy.terms(node)
    if len(terms) == 2 and all(term.coefficient > 0 for term in terms) and not all(t.factors for t in terms):
        letter, number = sorted(terms, key=lambda term: not term.factors)
        return build.compare(relation, write([letter]), write([number.scaled(-1)]))
    left, right = (write([t.scaled(s) for t in terms if t.coefficient * s > 0]) for s in (1, -1))
    if left.free and not (algebra.varies(right) and not algebra.varies(left)):
        return build.compare(relation, left, right)
    return build.compare(relation.replace(">", "<"), right, left)


def require(algebra: Algebra, node: Node, relation: str) -> None:
    if not algebra.provisos.holds(whole := build.compare(relation, node, build.ZERO)):
        for test in _tests(algebra, node, relation):
            algebra.provisos.require(test)
        algebra.provisos.infer(whole)


def tests_for(algebra: Algebra, test: Node) -> list[Node]:
    """The test, made plain if it compares two scalars."""
    if test.op == "fold":
        index, source, each, condition = test.args
        if each.op == "compare" and (entry := each.args[0]).op == "index" and entry.args[1:] == (index, build.ONE):
            # Every entry of a vector is so.
            is_whole = entry.args[0].shape.is_column and algebra.tidy.covers(source, entry.args[0].shape.rows)
            if is_whole and condition is build.ALWAYS and not each.args[1].free and index not in entry.args[0].free:
                return [build.with_argument(each, 0, entry.args[0])]
        return [build.with_argument(test, 2, inner) for inner in tests_for(algebra, test.args[2])]
    if test.op != "compare" or not test.is_scalar or test.relation == "=" or test.args[0].op == "det":
        return [test]
    sides = test.args[:: -1 if "<" in test.relation else 1]
    return _tests(algebra, build.sub(*sides), test.relation.replace("<", ">"))
