"""What generated code must test of its arguments, for the answers to a sheet's queries to hold."""

from __future__ import annotations

from collections.abc import Iterator

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.operations import LIMITING
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.core.unparse import brief

_ROUNDING = build.decimal("1e-9")


def model_checks(derived: Derived, node: Node) -> Iterator[tuple[Node, str]]:
    """Each test that the model implies for the node's inputs, with what to say if it fails."""
    sheet = derived.sheet
    read = set(derived.depends_on(node)) if sheet.as_typed else set()
    if not sheet.as_typed or read.isdisjoint(sheet.labels):
        return
    typed = {condition.place for condition in sheet.as_typed.assumptions}
    tests = [test for test, place in sheet.assumptions if place not in typed]
    bearing = read | sheet.behind_queries(read)
    bearing |= {atom.name for name in bearing if name in sheet.definitions for atom in sheet.node(name).shape.atoms}
    for test in tests:
        is_of_inputs = not bearing.isdisjoint(derived.depends_on(test)) and read.issuperset(derived.free_symbols(test))
        if is_of_inputs and not any(part.op in LIMITING for part in derived.parts(test)):
            yield transform(test, _with_room), sheet.failures.get(test) or f"the model needs {brief(test, 80)}"


def _with_room(test: Node) -> Node:
    """Probabilities seldom add up to 1 in floating point, nor is an eigenvalue exactly 0."""
    if test.op != "compare":
        return test
    left, right = test.args
    if left.op == "eigenvalues" and test.relation == ">=":
        return build.compare(">=", left, build.neg(build.mul(_ROUNDING, build.make("norm", left))))
    if test.relation == "=" and (left.op == "reduce" or right.op == "transpose"):
        room = build.mul(_ROUNDING, build.total(build.entrywise("abs", right)))
        return build.compare("<=", build.entrywise("abs", build.sub(left, right)), room)
    return test
