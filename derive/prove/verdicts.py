"""Decides a claim. It is proved by a proof of each link and one point where it is defined, or refuted by one point."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError, Unsettled
from derive.core.sheet import Claim
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.explain.proofs.premises import worded
from derive.prove.audit.auditor import Audit, audit_counterexample, audit_proof
from derive.prove.prover import Proof, find_proof
from derive.refute.exhibit import Exhibit, listed
from derive.refute.goals import Separation, goals
from derive.refute.points import Point
from derive.refute.repair import Repair, repair
from derive.refute.stages import THOROUGH, Search
from derive.refute.stand_ins import testable
from derive.refute.trials import Counterexample, Trials


class _Certificate(NamedTuple):
    steps: tuple[Step, ...]
    conditions: tuple[Node, ...]
    givens: tuple[str, ...]


@dataclass(frozen=True)
class _Finding:
    """What is known of one link."""

    trials: Sequence[Trials]
    proof: Proof | _Certificate | None = None
    counterexample: Counterexample | None = None
    # Whether some point meets the assumptions and the proof's conditions, and gives the link a value.
    is_inhabited: bool = False
    audit: Audit = Audit()

    @property
    def verdict(self) -> str:
        if self.audit.fault:
            return "undecided"
        return "refuted" if self.counterexample else "proved" if self.proof and self.is_inhabited else "undecided"


class Verdict:
    """The words, the steps and the repair are worked out only when they are asked for."""

    def __init__(self, derived: Derived, claim: Claim, findings: Sequence[_Finding]) -> None:
        self.derived = derived
        self.claim = claim
        self._findings = findings
        verdicts = {finding.verdict for finding in findings}
        self.verdict = next(word for word in ("refuted", "undecided", "proved") if word in verdicts)
        # The link that fails, counted from 1.
        self.link = len(findings) if self.verdict == "refuted" and claim.kind == "chain" else None
        # At how many points SymPy confirmed the verdict; of a chain, at how many it confirmed each link.
        deciding = {"proved": findings, "refuted": findings[-1:], "undecided": []}[self.verdict]
        self.confirmed = min((finding.audit.confirmed for finding in deciding), default=0)
        # What disagreed with a proof or a counterexample, if anything did.
        self.fault = next((_fault(finding.audit) for finding in findings if finding.audit.fault), "")

    @cached_property
    def _exhibit(self) -> Exhibit | None:
        counterexample = self._findings[-1].counterexample
        return Exhibit(self.derived, self.claim, counterexample) if counterexample else None

    @property
    def counterexample(self) -> dict[str, Node] | None:
        """Each `key = value` is a line of a sheet. It is empty where the claim has no symbols."""
        return self._exhibit.values if self._exhibit else None

    @cached_property
    def conditions(self) -> tuple[Node, ...]:
        """Of all that the report calls proved: the claim, or else some of its links and a repair."""
        findings = [*self._findings, *([self._repair[1]] if self._repair else [])]
        proofs = [finding.proof for finding in findings if finding.proof and finding.verdict == "proved"]
        return tuple(dict.fromkeys(condition for proof in proofs for condition in proof.conditions))

    @cached_property
    def givens(self) -> tuple[str, ...]:
        """The given values on which the verdict rests."""
        if self.verdict == "proved":
            return tuple(dict.fromkeys(name for found in self._findings if found.proof for name in found.proof.givens))
        return _givens_read(self._findings[-1].trials[0]) if self.verdict == "refuted" else ()

    @cached_property
    def _repair(self) -> tuple[Repair, _Finding] | None:
        counterexample = self._findings[-1].counterexample
        if counterexample is None:
            return None
        examine = cache(lambda claim: _examine(self.derived, counterexample.trials.derived, claim, 1, 0))
        found = repair(self.claim, counterexample, lambda claim: examine(claim).verdict)
        return found and (found, examine(found.claim))

    @property
    def repair(self) -> Claim | None:
        """The failing link with one small edit, which is proved."""
        return self._repair[0].claim if self._repair else None

    @cached_property
    def summary(self) -> Phrase:
        """What the one word of the verdict leaves unsaid."""
        is_chain = len(self.claim.relations) > 1
        if self.verdict == "refuted":
            return (f"Link {self.link} fails.",) if is_chain else ()
        if self.verdict == "undecided":
            numbers: list[Phrase] = [
                (str(n),) for n, found in enumerate(self._findings, 1) if found.verdict == "undecided"
            ]
            ending = " are open." if len(numbers) > 1 else " is open."
            return ("Links " if len(numbers) > 1 else "Link ", *listed(numbers), ending) if is_chain else ()
        trials = [finding.trials[0] for finding in self._findings]
        has_sizes = any(name.isidentifier() for each in trials for name in each.size_names)
        if not has_sizes and not any(each.unknowns for each in trials):
            return ()
        which = f"all {'sizes and ' * has_sizes}values{' that meet the conditions below' * bool(self.conditions)}"
        return (f"{'Each link holds' if is_chain else 'It holds'} for {which}.",)

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """All that a report prints under the verdict."""
        endings = {"proved": self._proof_steps, "refuted": self._refutation_steps, "undecided": self._open_steps}
        return (*endings[self.verdict](), *self._premises())

    def _statement(self, link: int) -> Node:
        return build.compare(self.claim.relations[link - 1], *self.claim.parts[link - 1 : link + 1])

    def _proof_steps(self) -> Iterator[Step]:
        for link, finding in enumerate(self._findings, 1):
            if finding.proof and finding.verdict == "proved":
                if len(self._findings) > 1:
                    yield Step((f"Link {link}: ", self._statement(link), "."))
                yield from finding.proof.steps

    def _open_steps(self) -> Iterator[Step]:
        yield from self._proof_steps()
        for link, finding in enumerate(self._findings, 1):
            if finding.verdict == "undecided":
                yield Step((f"Link {link}: " * (len(self._findings) > 1) + _what_was_tried(finding),))

    def _refutation_steps(self) -> Iterator[Step]:
        assert self._exhibit
        for link, finding in enumerate(self._findings[:-1], 1):
            ending = "is proved." if finding.verdict == "proved" else f"is undecided. {_what_was_tried(finding)}"
            yield Step((f"Link {link} {ending}",))
        yield from self._exhibit.steps()
        if self._repair:
            mended, change = self._repair[0]
            if mended.kind == "chain":
                last = Link(mended.relations[0], mended.parts[1])
                yield Step(("With ", *change, ", it is proved"), mended.parts[0], (last,))
            else:
                yield Step(("With ", *change, ", it is proved: the minimiser is ", mended.parts[0], "."))

    def _premises(self) -> Iterator[Step]:
        if self.conditions:
            heading = "Conditions: " if self.verdict == "proved" else "Conditions of what is proved: "
            yield Step((heading, *listed([*map(worded, self.conditions)]), "."))
        if self.givens:
            names: list[Phrase] = [(self.derived.sheet.node(name),) for name in self.givens]
            yield Step((f"This rests on the given value{'s' * (len(names) > 1)} of ", *listed(names), "."))


def _fault(audit: Audit) -> str:
    assert audit.point
    values = {name: build.number(size) for name, size in audit.point.sizes.items()}
    values |= {name: grid.node() for name, grid in audit.point.grids.items()}
    place = ", ".join(f"{name} = {brief(value)}" for name, value in values.items() if name.isidentifier())
    return f"The fault is derive's, not the sheet's: {audit.fault}{' at ' * bool(place)}{place}. Please report it."


def _what_was_tried(finding: _Finding) -> str:
    trials = finding.trials[0]
    if finding.audit.fault:
        return _fault(finding.audit)
    if not trials.passed or (finding.proof and not finding.is_inhabited):
        obstacle = f" At one point tried, {trials.obstacle.message}." if trials.obstacle else ""
        return (
            f"No point was found at which it has a value and all its conditions hold, so it may say nothing.{obstacle}"
        )
    if not trials.unknowns and not trials.size_names:
        return "Its values agree to many digits, but no proof was found that they do so exactly."
    largest = max((size for point in trials.passed for name, size in point.sizes.items()), default=0)
    sizes = f" with sizes up to {largest:,}" if largest else ""
    return (
        f"No proof was found, and no counterexample among {len(trials.passed):,} points{sizes}: small, extreme and "
        "special values were tried. That is evidence, not a proof."
    )


def decide(derived: Derived, claim: Claim, is_shown: bool = False) -> Verdict:
    """Raises SheetError if the claim itself is bad input. If the evaluator has shown it, only the audit is left."""
    for part in claim.parts:
        derived.lower(part)
    fit = testable(derived)
    findings: list[_Finding] = []
    allowance = THOROUGH
    for link in range(1, max(len(claim.relations), 1) + 1):
        findings.append(_examine(derived, fit, claim, link, allowance, is_shown))
        if findings[-1].verdict == "refuted":
            break
        # The links of a chain share a bounded allowance, however many of them stay open.
        allowance //= 1 if findings[-1].verdict == "proved" else 3
    return Verdict(derived, claim, findings)


def _examine(
    derived: Derived, fit: Derived, claim: Claim, link: int, allowance: int, is_shown: bool = False
) -> _Finding:
    searches = [Search(fit, goal) for goal in goals(fit, claim, link)]
    trials = [search.trials for search in searches]
    for search in searches:
        if counterexample := search.glance():
            return _refuted(trials, counterexample)

    proof: Proof | _Certificate | None = _Certificate((), (), ())
    if not is_shown:
        proof = _separator(trials[0]) if claim.kind == "separable" else find_proof(derived, claim, link)
    if proof:
        is_inhabited = _Inhabitation(trials[0], proof)
        if not is_inhabited() and (counterexample := searches[0].until(is_inhabited)):
            return _refuted(trials, counterexample)
        return _Finding(trials, proof, None, True, audit_proof(searches)) if is_inhabited() else _Finding(trials, proof)
    for search in searches if allowance else ():
        if counterexample := search.thorough(allowance * 3 // 4 if search is searches[0] else allowance // 4):
            return _refuted(trials, counterexample)
    return _Finding(trials)


def _refuted(trials: Sequence[Trials], counterexample: Counterexample) -> _Finding:
    audit = audit_counterexample(counterexample)
    return _Finding(trials, counterexample=None if audit.fault else counterexample, audit=audit)


def _separator(trials: Trials) -> _Certificate | None:
    """Weights that separate given data are their own proof."""
    assert isinstance(trials.goal, Separation)
    if trials.unknowns or trials.size_names:
        return None
    try:
        weights, _, steps = trials.goal.certificate(trials.scene(Point({}, {})))
    except Unsettled:
        return None
    return _Certificate(steps, (), _givens_read(trials)) if weights else None


def _givens_read(trials: Trials) -> tuple[str, ...]:
    sheet = trials.derived.sheet
    read = dict.fromkeys(name for part in trials.goal.parts for name in trials.reads(part) if name in sheet.definitions)
    given = [name for name in read if trials.derived.meaning(name) is sheet.definitions[name].given]
    return tuple(name for name in given if not sheet.is_size(name))


class _Inhabitation:
    """Whether any of the points passed so far meets the conditions of a proof."""

    def __init__(self, trials: Trials, proof: Proof | _Certificate) -> None:
        self.trials = trials
        known = {*trials.size_names, *(unknown.node.name for unknown in trials.unknowns)}
        # A condition on an index or a bound variable is one of having a value, which each passed point has met.
        self.conditions = [
            node
            for node in proof.conditions
            if all(free.op == "name" for free in node.free)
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
