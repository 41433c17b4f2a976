"""What a report prints for a verdict: a summary, then the proof, the counterexample or what was tried."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from weakref import WeakKeyDictionary

from derive.algebra.properties import existence
from derive.algebra.properties.conditions import Requirement
from derive.algebra.written import length
from derive.core import build
from derive.core.document import Block
from derive.core.names import is_typed
from derive.core.steps import FLIPPED, Link, Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.proofs.curvature_steps import against_convexity
from derive.explain.proofs.proof_steps import steps_of
from derive.prove.refolding import Names
from derive.prove.trusted.proof import Proof
from derive.prove.verdicts import Certificate, Finding, Verdict
from derive.refute.exhibit import Work

_FEWEST_FOR_EVIDENCE = 5
_LONGEST_CONDITION = 30
_SOUGHT = {"argmin": "minimiser", "argmax": "maximiser"}
# Writing a proof costs about as much as finding it, and one solution may be saved in several formats.
_WRITTEN: WeakKeyDictionary[Verdict, tuple[Step, ...]] = WeakKeyDictionary()


def summary(verdict: Verdict) -> Phrase:
    """The sentence after the verdict's one word: which link fails or is open, or for what the claim holds."""
    is_chain = len(verdict.claim.relations) > 1
    if verdict.verdict == "refuted":
        return (f"Link {verdict.link} fails.",) if is_chain else ()
    if verdict.verdict == "undecided":
        numbers = [(str(n),) for n, found in enumerate(verdict.findings, 1) if found.verdict == "undecided"]
        ending = " are open." if len(numbers) > 1 else " is open."
        return ("Links " if len(numbers) > 1 else "Link ", *listed(numbers), ending) if is_chain else ()
    if verdict.claim.is_general:
        return ("It holds for every distribution that the sheet allows, and for which the moments exist.",) * (
            verdict.claim.kind != "independent"
        )
    trials = [finding.trials[0] for finding in verdict.findings]
    has_sizes = any(is_typed(name) for each in trials for name in each.size_names)
    if not has_sizes and not any(each.unknowns for each in trials):
        return ()
    limits = ["the assumptions"] * bool(verdict.derived.sheet.assumptions) + ["the conditions below"] * bool(
        _unstated(verdict)
    )
    scope = f"under {' and '.join(limits)}" if limits else f"for all {'sizes and ' * has_sizes}values"
    names = [(verdict.derived.sheet.node(name),) for name in verdict.givens]
    rest = (f" This rests on the given value{'s' * (len(names) > 1)} of ", *listed(names), ".") if names else ()
    return (f"{'Each link holds' if is_chain else 'It holds'} {scope}.", *rest)


def _unstated(verdict: Verdict) -> list[Node]:
    """The conditions that are not plain from the question, or from one another."""
    derived, conditions = verdict.derived, verdict.conditions
    plain = {condition.node for condition in derived.sheet.assumptions}
    for condition in conditions:
        if all(derived.sheet.is_size(free.name) and derived.meaning(free.name) for free in condition.free):
            plain.add(condition)
        # What is compared with a number has a value.
        test = condition.args[2] if condition.op == "fold" else condition
        if test.op == "compare" and test.args[0] is not test.args[1]:
            implied = existence.has_value(test.args[0])
            plain.add(implied if test is condition else build.with_argument(condition, 2, implied))
    return [condition for condition in conditions if condition not in plain]


def verdict_steps(verdict: Verdict, work: Work | None = None, with_repair: bool = True) -> tuple[Step, ...]:
    """All that a report prints under the verdict. A repair is for an author who did not expect a refutation."""
    is_refuted = verdict.verdict == "refuted"
    if verdict not in _WRITTEN:
        _WRITTEN[verdict] = (*_refutation(verdict, work),) if is_refuted else (*_links(verdict), *_premises(verdict))
    repair = (*_repair(verdict), *_premises(verdict)) if is_refuted and with_repair else ()
    return (*verdict.opening, *_WRITTEN[verdict], *repair)


def argument_steps(verdict: Verdict) -> Iterator[Block]:
    """The same for a claim about any distribution. Its algebra is written as any other proof is."""
    from derive.prove.any_law.moments_as_symbols import Remainder

    conditions: list[Node] = []
    for part in verdict.argument:
        if isinstance(part, Remainder):
            yield from map(part.in_moments, steps_of(part.proof) if part.is_shown else ())
            assumed = [each.node for each in part.proof.setting.sheet.assumptions]
            conditions += [part.restored(test) for test in part.proof.conditions if test not in assumed]
        else:
            yield part
    if conditions:
        yield Step(("Conditions: ", *listed(_as_clauses(list(dict.fromkeys(conditions)))), "."))


def _links(verdict: Verdict) -> Iterator[Step]:
    """The proof of each link that has one, then what was tried for the others."""
    claim, is_chain = verdict.claim, len(verdict.findings) > 1
    for link, finding in enumerate(verdict.findings, 1):
        if finding.proof and finding.verdict == "proved":
            steps = list(finding.proof.steps if isinstance(finding.proof, Certificate) else steps_of(finding.proof))
            if is_chain:
                heading = ("To show that ", build.compare(claim.relations[link - 1], *claim.parts[link - 1 : link + 1]))
                is_bare = steps and steps[0].caption == ("Proof",)
                steps[: bool(is_bare)] = [steps[0]._replace(caption=heading) if is_bare else Step((*heading, ":"))]
            yield from steps
    for link, finding in enumerate(verdict.findings, 1):
        if finding.verdict == "undecided":
            yield Step((f"Link {link}: " * is_chain + _what_was_tried(finding),))


def _refutation(verdict: Verdict, work: Work | None) -> Iterator[Step]:
    assert verdict.exhibit
    for link, finding in enumerate(verdict.findings[:-1], 1):
        ending = "is proved." if finding.verdict == "proved" else f"is undecided. {_what_was_tried(finding)}"
        yield Step((f"Link {link} {ending}",))
    yield from against_convexity(verdict.derived, verdict.claim) or verdict.exhibit.steps(work)


def _repair(verdict: Verdict) -> Iterator[Step]:
    if verdict.proved_repair:
        repaired, change = verdict.proved_repair[0]
        if repaired.kind == "chain":
            last = Link(repaired.relations[0], repaired.parts[1])
            yield Step(("With ", *change, ", it is proved"), repaired.parts[0], (last,))
        else:
            yield Step(("With ", *change, ", it is proved: the point is ", repaired.parts[0], "."))


def _premises(verdict: Verdict) -> Iterator[Step]:
    if conditions := _unstated(verdict):
        heading = "Conditions: " if verdict.verdict == "proved" else "Conditions of what is proved: "
        clauses = _as_clauses(conditions)
        settings = [each.proof.setting for each in verdict.findings if isinstance(each.proof, Proof)]
        for setting in (setting for setting in settings if setting.solved):
            # A search's conditions only spell out that it has a result, which is better said where they are long.
            own = [Names(setting).node(need.over_loops()) for found in setting.solved for need in found.conditions()]
            if any(length(test) > _LONGEST_CONDITION for test in own):
                conditions = [test for test in conditions if test not in own]
                nodes = map(setting.sheet.node, setting.used_names)
                names = [node for node in nodes if verdict.derived.formula_of(node).op in _SOUGHT]
                subjects = names if len(names) >= len(setting.solved) else ["each optimum or solution"]
                exists: list[Phrase] = [(subject, " exists") for subject in subjects]
                clauses = list(dict.fromkeys([*exists, *_as_clauses(conditions)]))
        yield Step((heading, *listed(clauses), "."))


def _as_clauses(conditions: list[Node]) -> list[Phrase]:
    """The conditions in words, with the two bounds on an index as one."""
    clauses: list[Phrase] = []
    for before, condition in pairwise([None, *[part for each in conditions for part in _plainly(each)]]):
        assert condition
        test = condition.args[2] if condition.op == "fold" else condition
        lower = build.compare(">=", test.args[0], build.ONE) if test.relation == "<=" and test.is_scalar else None
        if lower and before is (lower if test is condition else build.with_argument(condition, 2, lower)):
            clauses[-1] = ("1 ≤ ", *worded(condition))
        elif condition.relation == "!=" and condition.args[0].op == "norm" and condition.args[1] is build.ZERO:
            clauses.append((condition.args[0].args[0], " is not zero"))
        else:
            clauses.append(worded(condition))
    return list(dict.fromkeys(clauses))


def _plainly(condition: Node) -> list[Node]:
    """The same condition as a person states it: a < b for b − a > 0, and ‖x‖ ≠ 0 for xᵀx ≠ 0."""
    if condition.op != "compare" or condition.args[1] is not build.ZERO or not condition.is_scalar:
        return [condition]
    subject, relation = condition.args[0], condition.relation
    if subject.op == "sub" and not subject.args[0].free:
        return [build.compare(FLIPPED[relation], *subject.args[::-1])]
    if relation == "!=" and subject.op == "mul" and all(part.op == "norm" for part in subject.args):
        return [build.compare("!=", part, build.ZERO) for part in subject.args]
    if relation == "!=" and subject.op == "matmul" and subject.args[0] is build.transpose(subject.args[1]):
        return [build.compare("!=", build.make("norm", subject.args[1]), build.ZERO)]
    return [condition]


def _what_was_tried(finding: Finding) -> str:
    trials = finding.trials[0]
    if finding.fault:
        return finding.fault
    if not trials.passed or (finding.proof and not finding.has_witness):
        obstacle = f" At one point tried, {trials.obstacle.message}." if trials.obstacle else ""
        outcome = "No point was found at which it has a value and all its conditions hold, so it may say nothing."
        return outcome + obstacle
    if not trials.unknowns and not trials.size_names:
        return "Its values agree to many digits, but no proof was found that they do so exactly."
    if len(trials.passed) < _FEWEST_FOR_EVIDENCE:
        return "No proof was found, and no counterexample, though it could be tested at very few points."
    largest = max((size for point in trials.passed for name, size in point.sizes.items()), default=0)
    sizes = f" with sizes up to {largest:,}" if largest else ""
    return (
        f"No proof was found, and no counterexample among {len(trials.passed):,} points{sizes}: small, extreme and "
        "special values were tried. That is evidence, not a proof."
    )


def worded(condition: Node) -> Phrase:
    """A condition in words where it has some, such as 'A is invertible'."""
    if condition.op == "fold":
        index, source, test, chosen = condition.args
        return (*worded(test), " for each ", index, " in ", source, *(" with ", chosen) * (chosen is not build.ALWAYS))
    if condition.op != "compare":
        return (condition,)
    left, right = condition.args
    if condition is existence.has_value(left):
        if left.op in _SOUGHT:
            return (left.args[1], f" has a {_SOUGHT[left.op]} in ", left.args[0])
        return (left, " is defined")
    if condition is existence.is_symmetric(left):
        return (left, " is symmetric")
    if condition is existence.is_whole(right):
        return (right, " is a whole number" if right.is_scalar else " holds whole numbers")
    if left.op == "eigenvalues" and condition is existence.is_semidefinite(left.args[0]):
        return (left.args[0], " is positive semidefinite")
    if right is build.ZERO and (matrix := Requirement(condition).inverted):
        return (matrix, " is invertible")
    return (condition,) if condition.is_scalar or condition.relation == "=" else (condition, " in every entry")
