"""Looks for one small edit that makes a refuted link provable."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from derive.core import build
from derive.core.errors import SheetError
from derive.core.names import is_typed
from derive.core.sheet import Claim
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.refute.edits import Edit, conforms, edits
from derive.refute.goals import Relation
from derive.refute.trials import Counterexample

_MOST_EDITS = 250
_MOST_DECISIONS = 25
_MOST_PROOFS = 3
_OTHER_RELATIONS = {"<": ("<=", ">"), ">": (">=", "<"), "<=": (">=",), ">=": ("<=",)}
_CHANGES = {
    "sign": "one sign changed",
    "factor": "one factor changed",
    "term": "one term left out",
    "transpose": "one transpose changed",
    "order": "two factors in the other order",
    "power": "one power changed",
    "inverse": "one inverse left out",
    "relation": "another relation",
}


class Repair(NamedTuple):
    # The one link, as it can be proved.
    claim: Claim
    change: Phrase


def repair(claim: Claim, counterexample: Counterexample, verdict_on: Callable[[Claim], str]) -> Repair | None:
    """The first edit of the refuted link that `verdict_on`, a quick decision, calls proved."""
    survivors = (found for found in _candidates(claim, counterexample) if _holds_there(found.claim, counterexample))
    unproved = 0
    for candidate in islice(survivors, _MOST_DECISIONS):
        with suppress(SheetError):
            verdict = verdict_on(candidate.claim)
            if verdict == "proved":
                return candidate
            unproved += verdict == "undecided"
        if unproved == _MOST_PROOFS:
            break
    return None


def _candidates(claim: Claim, counterexample: Counterexample) -> Iterator[Repair]:
    """The edited links to try. The later side comes first, as that is where a derivation usually goes wrong."""
    trials = counterexample.trials
    relation: tuple[str, ...]
    if claim.kind == "minimizes" and isinstance(trials.goal, Relation):
        editable, relation = [0], ()
    elif claim.kind == "chain" and isinstance(trials.goal, Relation):
        editable, relation = [1, 0], (trials.goal.relation,)
        claim = claim._replace(parts=trials.goal.parts, relations=relation, predicate=None)
    else:
        return
    for other in _OTHER_RELATIONS.get("".join(relation), ()):
        yield Repair(claim._replace(relations=(other,)), (_CHANGES["relation"],))
    sizes = [build.name(name) for name in trials.size_names if is_typed(name)]
    scalars = [unknown.node for unknown in trials.unknowns if unknown.node.is_scalar and is_typed(unknown.node.name)]
    is_inequality = relation not in ((), ("=",))
    factors = [build.TWO] if is_inequality else [build.TWO, *sizes[:3], *scalars[:3], *_ratio(counterexample)]
    is_varying = all(part.free for part in claim.parts)
    for place in editable:
        for edit in islice(edits(claim.parts[place], factors), _MOST_EDITS):
            parts = (*claim.parts[:place], edit.tree, *claim.parts[place + 1 :])
            is_useful = not is_inequality or (is_varying and _is_plausible(edit, claim.parts[place]))
            if edit.tree not in claim.parts and is_useful and conforms(edit.tree, trials.derived.sheet):
                yield Repair(claim._replace(parts=parts), (_CHANGES[edit.kind],))


def _is_plausible(edit: Edit, side: Node) -> bool:
    """Whether an edit to an inequality is a likely slip, as almost any large enough change makes one true."""
    is_scaled = edit.kind == "factor" and edit.before is side and edit.tree.free.keys() == side.free.keys()
    return is_scaled or edit.kind in ("power", "transpose", "order", "inverse")


def _ratio(counterexample: Counterexample) -> list[Node]:
    """The whole number by which the sides differ at the counterexample, if there is one."""
    trials, point, failure = counterexample
    with suppress(SheetError, IndexError, ZeroDivisionError):
        left, right = (trials.scene(point).value(part).floats()[failure.position] for part in trials.goal.parts)
        ratio = max(abs(left / right), abs(right / left))
        if 2.5 < ratio < 100 and abs(ratio - round(ratio)) < 1e-9:
            return [build.number(round(ratio))]
    return []


def _holds_there(claim: Claim, counterexample: Counterexample) -> bool:
    trials, point, _ = counterexample
    assert isinstance(trials.goal, Relation)
    parts = claim.parts
    if claim.kind == "minimizes":
        parts = (build.at(parts[1], {parts[2]: parts[0]}), trials.goal.parts[1])
    goal = replace(trials.goal, parts=parts, relation=claim.relations[0] if claim.relations else "<=")
    try:
        return goal.probe(trials.scene(point)).failure is None
    except SheetError:
        return False
