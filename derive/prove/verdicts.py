"""Decides a claim: proved, refuted or undecided."""

from __future__ import annotations

from dataclasses import dataclass

from derive.calculus.derived import Derived
from derive.language.sheet import Claim
from derive.language.steps import Phrase, Step
from derive.language.tree import Node


@dataclass(frozen=True, eq=False)
class Verdict:
    claim: Claim
    verdict: str
    link: int | None = None
    counterexample: dict[str, Node] | None = None
    conditions: tuple[Node | Phrase, ...] = ()
    givens: tuple[str, ...] = ()
    summary: Phrase = ()
    steps: tuple[Step, ...] = ()
    repair: Claim | None = None


def decide(derived: Derived, claim: Claim) -> Verdict:
    return Verdict(claim, "undecided", summary=("Neither a proof nor a counterexample was found.",))
