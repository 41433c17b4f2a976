"""Finds the names of a sheet that are results of one programme."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra.simplify import simplify
from derive.calculus.programmes import minimised
from derive.core import build
from derive.core.programme import Programme
from derive.core.sheet import Sheet
from derive.core.steps import Link, Step, listed
from derive.core.tree import Node
from derive.explain.worked.listings import phrase
from derive.explain.worked.scope import Scope


def _name_of(sheet: Sheet, result: Node) -> Node | None:
    return next((sheet.node(name) for name in sheet.definitions if sheet.formula_or_given(name) is result), None)


def result_names(sheet: Sheet, programme: Programme) -> list[Node]:
    """The sheet's names for all the results, if it has them."""
    names = [_name_of(sheet, programme.result(position)) for position in range(len(programme.unknowns))]
    return [] if None in names else list(filter(None, names))


def with_fellow_results(sheet: Sheet, definitions: Sequence[Step]) -> list[Step]:
    """The definitions, with those of the results of one programme made one."""

    def joined(definition: Step) -> Step:
        node = definition.links[0].node if len(definition.links) == 1 else build.ZERO
        names = result_names(sheet, Programme.of(node)) if node.op == "joint" else []
        if len(names) < 2 or definition.start not in names:
            return definition
        start = phrase(*listed([(name,) for name in names], last=", "))
        return Step((), start, (Link("=", Programme.of(node).in_print()),))

    return list(dict.fromkeys(map(joined, definitions)))


def posed(scope: Scope, node: Node) -> Programme:
    """The same for all the results of one problem, whether it is posed as a maximum or as a minimum."""
    typed = Programme.of(node)
    objective = simplify(scope.shown(minimised(typed)))
    stated, implied = (tuple(map(scope.shown, parts)) for parts in (typed.stated, typed.implied))
    return Programme(typed.goal.replace("argmax", "argmin"), typed.unknowns, objective, stated, implied)
