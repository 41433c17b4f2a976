"""Decides a claim. It is proved by a proof of each link and one point where it is defined, or refuted by one point."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError, Unsettled
from derive.core.names import is_typed
from derive.core.sheet import Claim
from derive.core.steps import Step
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.prove.audit.auditor import Audit, audit_counterexample, audit_proof
from derive.prove.prover import Proof, find_proof
from derive.prove.setting import Lemma
from derive.refute.exhibit import Exhibit
from derive.refute.goals import Separation, goals
from derive.refute.points import Point
from derive.refute.repair import Repair, repair
from derive.refute.shrink import for_teaching
from derive.refute.stages import THOROUGH, Refuter
from derive.refute.stand_ins import testable
from derive.refute.trials import Counterexample, Trials

if TYPE_CHECKING:
    from derive.core.document import Block
    from derive.prove.any_law.moments_as_symbols import Remainder


class Certificate(NamedTuple):
    """A proof by values, such as weights that separate given data."""

    steps: tuple[Step, ...]
    conditions: tuple[Node, ...]
    givens: tuple[str, ...]


@dataclass(frozen=True)
class Finding:
    """What is known of one link."""

    trials: Sequence[Trials]
    proof: Proof | Certificate | None = None
    counterexample: Counterexample | None = None
    # Whether some point meets the assumptions and the proof's conditions, and gives the link a value.
    has_witness: bool = False
    audit: Audit = Audit()

    @property
    def verdict(self) -> str:
        if self.audit.fault:
            return "undecided"
        return "refuted" if self.counterexample else "proved" if self.proof and self.has_witness else "undecided"

    @property
    def fault(self) -> str:
        """What the audit disagreed with, and at which point. It is empty if the audit agreed."""
        fault, point = self.audit.fault, self.audit.point
        if not fault:
            return ""
        assert point
        values = {name: build.number(size) for name, size in point.sizes.items()}
        values |= {name: grid.node() for name, grid in point.grids.items()}
        place = ", ".join(f"{name} = {brief(value)}" for name, value in values.items() if is_typed(name))
        return f"The fault is derive's, not the sheet's: {fault}{' at ' * bool(place)}{place}. Please report it."


class Verdict:
    """Proved, refuted or undecided, with a finding for each link. The repair is looked for only when asked for."""

    def __init__(self, derived: Derived, claim: Claim, findings: Sequence[Finding]) -> None:
        self.derived = derived
        self.claim = claim
        self.findings = findings
        # How the formulas were found that stand for the claim's searches, if it was decided on those.
        self.opening: tuple[Step, ...] = ()
        # For a claim about any distribution, all that is printed under it.
        self.argument: tuple[Block | Remainder, ...] = ()
        verdicts = {finding.verdict for finding in findings}
        self.verdict = next(word for word in ("refuted", "undecided", "proved") if word in verdicts)
        # The link that fails, counted from 1.
        self.link = len(findings) if self.verdict == "refuted" and claim.kind == "chain" else None
        # At how many points SymPy confirmed the verdict; of a chain, at how many it confirmed each link.
        deciding = {"proved": findings, "refuted": findings[-1:], "undecided": []}[self.verdict]
        self.confirmed = min((finding.audit.confirmed for finding in deciding), default=0)
        # What disagreed with a proof or a counterexample, if anything did.
        self.fault = next((finding.fault for finding in findings if finding.fault), "")

    @cached_property
    def exhibit(self) -> Exhibit | None:
        counterexample = self.findings[-1].counterexample
        return Exhibit(self.derived, self.claim, counterexample) if counterexample else None

    @cached_property
    def counterexample(self) -> dict[str, Node] | None:
        """Each `key = value` is a line of a sheet. It is empty where the claim has no symbols."""
        return self.exhibit.values if self.exhibit else None

    @cached_property
    def conditions(self) -> tuple[Node, ...]:
        """The conditions of everything reported as proved: the claim, or else some of its links and a repair."""
        findings = [*self.findings, *([self.proved_repair[1]] if self.proved_repair else [])]
        proofs = [finding.proof for finding in findings if finding.proof and finding.verdict == "proved"]
        return tuple(dict.fromkeys(condition for proof in proofs for condition in proof.conditions))

    @cached_property
    def givens(self) -> tuple[str, ...]:
        """The given values on which the verdict rests."""
        if self.verdict == "proved":
            return tuple(dict.fromkeys(name for found in self.findings if found.proof for name in found.proof.givens))
        return _givens_read(self.findings[-1].trials[0]) if self.verdict == "refuted" else ()

    @cached_property
    def proved_repair(self) -> tuple[Repair, Finding] | None:
        counterexample = self.findings[-1].counterexample
        if counterexample is None:
            return None
        examine = cache(lambda claim: _examine(self.derived, counterexample.trials.derived, claim, 1, 0))
        found = repair(self.claim, counterexample, lambda claim: examine(claim).verdict)
        return found and (found, examine(found.claim))


def decide(derived: Derived, claim: Claim, is_shown: bool = False) -> Verdict:
    """The verdict; SheetError for bad input. With `is_shown` the evaluator has proved the claim, so it only audits."""
    for part in claim.parts:
        derived.lower(part)
    for_trials = testable(derived)
    findings: list[Finding] = []
    allowance = THOROUGH
    for link in range(1, max(len(claim.relations), 1) + 1):
        findings.append(_examine(derived, for_trials, claim, link, allowance, is_shown))
        if findings[-1].verdict == "refuted":
            break
        # The links of a chain share a bounded allowance, however many of them stay open.
        allowance //= 1 if findings[-1].verdict == "proved" else 3
    return Verdict(derived, claim, findings)


def share_lemmas(verdicts: Sequence[Verdict]) -> None:
    """Lets the proof of each of a sheet's claims cite what was proved before it."""
    lemmas: list[Lemma] = []
    for number, verdict in enumerate(verdicts, 1):
        proofs = [finding.proof for finding in verdict.findings if isinstance(finding.proof, Proof)]
        for proof in proofs:
            proof.setting.lemmas = tuple(lemma for lemma in lemmas if lemma.kind == "=")
            proof.setting.results = tuple(lemma for lemma in lemmas if lemma.kind != "=")
        for proof in proofs if verdict.verdict == "proved" and number < len(verdicts) else ():
            sides, kind = proof.setting.stated, proof.setting.relation or proof.setting.kind
            if kind == "symmetric":
                sides, kind = (build.transpose(sides[0]), sides[0]), "="
            lemmas.append(Lemma(f"claim {number}", sides, proof.conditions, proof.givens, kind))


def _examine(
    derived: Derived, for_trials: Derived, claim: Claim, link: int, allowance: int, is_shown: bool = False
) -> Finding:
    refuters = [Refuter(for_trials, goal) for goal in goals(for_trials, claim, link)]
    trials = [refuter.trials for refuter in refuters]
    for refuter in refuters:
        if counterexample := refuter.glance():
            return _refuted(trials, counterexample, is_printed=bool(allowance) and not is_shown)

    proof: Proof | Certificate | None = Certificate((), (), ())
    if not is_shown:
        proof = _separator(trials[0]) if claim.kind == "separable" else find_proof(derived, claim, link)
    if proof:
        has_witness = _WitnessSearch(trials[0], proof)
        if not has_witness() and (counterexample := refuters[0].until(has_witness)):
            return _refuted(trials, counterexample)
        return Finding(trials, proof, None, True, audit_proof(refuters)) if has_witness() else Finding(trials, proof)
    for refuter in refuters if allowance else ():
        if counterexample := refuter.thorough(allowance * 3 // 4 if refuter is refuters[0] else allowance // 4):
            return _refuted(trials, counterexample, is_printed=not is_shown)
    return Finding(trials)


def _refuted(trials: Sequence[Trials], counterexample: Counterexample, is_printed: bool = False) -> Finding:
    audit = audit_counterexample(counterexample)
    if is_printed and not audit.fault and (plainer := for_teaching(counterexample)) is not counterexample:
        # A plainer point may lie on a kink, where SymPy can't confirm it.
        second = audit_counterexample(plainer)
        if not second.fault and second.confirmed >= audit.confirmed:
            counterexample, audit = plainer, second
    return Finding(trials, counterexample=None if audit.fault else counterexample, audit=audit)


def _separator(trials: Trials) -> Certificate | None:
    """Weights that separate given data are their own proof."""
    assert isinstance(trials.goal, Separation)
    if trials.unknowns or trials.size_names:
        return None
    try:
        weights, _, steps = trials.goal.certificate(trials.scene(Point({}, {})))
    except Unsettled:
        return None
    return Certificate(steps, (), _givens_read(trials)) if weights else None


def _givens_read(trials: Trials) -> tuple[str, ...]:
    sheet = trials.derived.sheet
    read = dict.fromkeys(name for part in trials.goal.parts for name in trials.reads(part) if name in sheet.definitions)
    given = [name for name in read if trials.derived.meaning(name) is sheet.definitions[name].given]
    return tuple(name for name in given if not sheet.is_size(name))


class _WitnessSearch:
    """Whether some point that has passed so far meets the conditions of a proof, so that the proof is not vacuous."""

    def __init__(self, trials: Trials, proof: Proof | Certificate) -> None:
        self.trials = trials
        known = {*trials.size_names, *(unknown.node.name for unknown in trials.unknowns)}
        # A condition on an index or a bound variable is one of having a value, which each passed point has met.
        self.conditions = [
            node
            for node in proof.conditions
            if not node.reads_locals
            and all(name in known or trials.derived.meaning(name) for name in trials.reads(node))
        ]
        self.checked = 0
        self.is_found = False

    def __call__(self) -> bool:
        while not self.is_found and self.checked < len(self.trials.passed):
            scene = self.trials.scene(self.trials.passed[self.checked])
            self.checked += 1
            with suppress(SheetError):
                self.is_found = all(map(scene.holds, self.conditions))
        return self.is_found
