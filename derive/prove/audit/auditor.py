"""The audit of a proof, and of a counterexample that rests on a derivative."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from derive.prove.audit.audit_points import audited_points
from derive.refute.goals import Relation
from derive.refute.points import Point
from derive.refute.stages import Refuter
from derive.refute.trials import Counterexample, Found, Trials

# Allowances for a refuter after the fixed points. A false identity fails almost everywhere, but a false bound may fail
# only where it is tight.
_FOR_AN_IDENTITY, _FOR_A_BOUND = 30_000, 240_000
_FAILS = "it found a proof, but the claim fails when evaluated exactly"


class Audit(NamedTuple):
    # At how many points SymPy's values of the claim's parts are the exact ones.
    confirmed: int = 0
    # What disagrees with the verdict, and where. Then derive itself is at fault.
    fault: str = ""
    point: Point | None = None


def audit_proof(refuters: Sequence[Refuter]) -> Audit:
    """Checks a proved link by trials and by SymPy. `refuters` has one for each way in which the link could fail."""
    try:
        points, *_ = map(audited_points, refuters)
    except Found as found:
        return Audit(0, _FAILS, found.counterexample.point)
    for refuter in refuters:
        goal = refuter.trials.goal
        is_bound = refuter is refuters[0] and not (isinstance(goal, Relation) and goal.relation == "=")
        if counterexample := refuter.thorough(_FOR_A_BOUND if is_bound else _FOR_AN_IDENTITY):
            return Audit(0, _FAILS, counterexample.point)
    return confirmed_by_sympy(refuters[0].trials, points or refuters[0].trials.passed[-1:])


def audit_counterexample(counterexample: Counterexample) -> Audit:
    """The evaluator takes its derivatives from the prover's rules, so a wrong rule would refute a true claim."""
    trials, point, _ = counterexample
    has_derivative = any(
        map(trials.derived.has_derivative, map(trials.prepare, (*trials.goal.parts, *trials.goal.assumptions)))
    )
    return confirmed_by_sympy(trials, [point]) if has_derivative else Audit()


def confirmed_by_sympy(trials: Trials, points: Sequence[Point]) -> Audit:
    from derive.prove.audit.second_opinion import second_opinion

    agreed, disputed = second_opinion(trials, points)
    return Audit(0, "its values are not those that SymPy computes", disputed) if disputed else Audit(agreed)
