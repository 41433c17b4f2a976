"""Tests a derived formula against the evaluator, at a few points. The two share no algebra."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import product

from derive.algebra.simplify.terms import filled
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import Unsettled
from derive.core.operations import ALL_SEARCHES
from derive.core.programme import Programme
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.refute.goals import Relation
from derive.refute.stages import Refuter
from derive.refute.stand_ins import testable
from derive.refute.trials import Exhausted, Found

_POINTS = 2
# In the units of `core.cost`.
_ALLOWANCE = 200_000
# More rows than columns come first, so that a least-squares problem has one solution.
_SIZES = ((3, 2), (2, 3), (2, 2))
_STYLES = ("proper", "plain", "positive")


def spot_check(derived: Derived, asked: Node, formula: Node, conditions: Sequence[Node]) -> None:
    """Raises Unsettled if the formula is not the value asked for, at a point that meets the conditions."""
    held = derived.depends_on(asked)
    searches = [part for part in derived.parts(derived.lower(asked)) if part.op in ALL_SEARCHES]
    # A condition on an unknown says where it was sought, so the search's own result must meet it.
    results = {
        unknown: Programme.of(search).result(position) if search.op == "joint" else search
        for search in searches
        for position, unknown in enumerate(Programme.of(search).unknowns)
        if unknown.name not in held
    }
    tests = (*[known.node for known in derived.sheet.assumptions], *[substitute(test, results) for test in conditions])
    _compare(derived, asked, Relation(parts=(asked, formula), assumptions=tests, relation="="))


def check_identity(derived: Derived, search: Node) -> None:
    """Raises Unsettled if the sides of a `for all`, as they were typed, differ at the values that were found."""
    programme, assumed = Programme.of(search), tuple(known.node for known in derived.sheet.assumptions)
    results = {unknown: programme.result(position) for position, unknown in enumerate(programme.unknowns)}
    for identity in programme.stated:
        equation, *variables = identity.args
        # Only names are drawn at random.
        locals_ = [variable for variable in variables if variable.op == "local"]
        values = {x: build.div(filled("ones", x), build.number(place + 3)) for place, x in enumerate(locals_)}
        sides = tuple(build.at(side, results | values) for side in equation.args)
        _compare(derived, search, Relation(parts=sides, assumptions=assumed, relation="="))


def _compare(derived: Derived, asked: Node, claim: Relation) -> None:
    refuter = Refuter(testable(derived), claim)
    # Drawing a point may try its conditions many times, so those that run a search only judge it.
    drawn = tuple(test for test in claim.assumptions if not test.contains(*ALL_SEARCHES))
    sampler = Refuter(testable(derived), Relation(parts=claim.parts, assumptions=drawn, relation="=")).sampler
    sampler.trials.allowance = len(_SIZES) * len(_STYLES) * _ALLOWANCE
    trials = refuter.trials
    trials.allowance = _ALLOWANCE
    try:
        with suppress(Exhausted):
            for lengths, style in product(_SIZES, _STYLES):
                if len(trials.passed) < _POINTS and (point := sampler.point(refuter.plan(*lengths), style)):
                    trials.margin(point)
    except Found:
        raise Unsettled(
            f"the formula that was derived for {unparse(asked)} fails at a trial point, so derive itself is at fault"
        ) from None
