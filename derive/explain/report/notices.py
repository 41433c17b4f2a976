"""The verdicts on checks, givens and claims, as a report states them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from derive.answers.checks import Outcome
from derive.core import build
from derive.core.document import Block, Heading, Notice, Paragraph
from derive.core.errors import SheetError
from derive.core.limits import PRINTED_DIGITS
from derive.core.sheet import Check, Claim
from derive.core.steps import Phrase, Step
from derive.core.unparse import unparse
from derive.exact.numbers.rounding import Precision
from derive.explain.phrases import claim_step
from derive.explain.report.abridging import brief_proof, without_repeats
from derive.explain.report.matrix_answers import decision
from derive.explain.report.results import stated_step, value_links

if TYPE_CHECKING:
    from derive.prove.verdicts import Verdict
    from derive.teaching.solution import Solution

_TONES = {"right": "good", "wrong": "bad", "undecided": "unsure"}
_CHOICES = {
    ("sign", "right"): ", with the other sign for an eigenvector",
    ("basis", "right"): ", with another orthonormal basis for a repeated eigenvalue",
    ("basis", "undecided"): ": the value depends on the choice of a basis for a repeated eigenvalue",
}


def givens(solution: Solution) -> Iterator[Block]:
    """A notice for each given that conflicts with the others, or could not be compared."""
    for outcome in solution.comparisons:
        check = outcome.check
        given = ("The given ", *_statement(check), f" (line {check.place.line})")
        if outcome.verdict == "wrong":
            ending = " disagrees with the other givens. The answers follow from those, which give:"
            yield Notice("bad", "Conflict", (*given, ending))
            yield _true_value(solution, outcome)
        elif outcome.verdict == "undecided":
            yield Notice("unsure", "Undecided", (*given, " could not be compared with what the other givens make it."))


def checks(solution: Solution, with_lines: bool, after_conflicts: bool = False) -> Iterator[Block]:
    """The verdict on each check, with the true value and the likely cause where it is not right."""
    if solution.checks:
        yield Heading(("Checks",))
    for outcome, cause in zip(solution.checks, solution.causes):
        yield _check_notice(outcome, with_lines)
        if outcome.verdict != "right":
            yield _true_value(solution, outcome, ("The true value",))
        if cause:
            yield Paragraph(("Likely cause. ", *cause.phrase))
            yield from () if after_conflicts and cause.kind == "given" else cause.steps


def claims(
    solution: Solution,
    places: Sequence[int],
    with_lines: bool,
    worked: Sequence[Block] = (),
    arithmetic: Sequence[list[Block]] = (),
) -> Iterator[Block]:
    """Each claim with its verdict and steps. `with_lines` is for the author: every claim has its line number."""
    for number, verdict in ((at + 1, solution.verdicts[at]) for at in places):
        from derive.explain.proofs.verdict_steps import argument_steps, verdict_steps
        from derive.explain.report.counterexample_working import worked_at

        claim = verdict.claim
        notice = _claim_notice(verdict, with_audit=True)
        if not with_lines and (plain := _claim_notice(verdict)) != notice:
            notice = plain._replace(aside=notice.text[-1:])
        is_handed_out = not with_lines and notice.tone == "good"
        is_example = is_handed_out and _wants_example(solution, verdict)
        # What is to be refuted is not the page's own claim.
        noun = "Example" if is_example else "Claim" if claim.expects_proof or with_lines else "Statement"
        yield Heading((f"{noun} {number}" if len(solution.verdicts) > 1 else noun,))
        if not is_example:
            yield claim_step((f"Line {claim.place.line}",) if with_lines else (), claim)
        reading = [f"The LaTeX was read as: {_as_typed(claim)}"] if claim.from_latex else []
        steps: list[Block] = [*arithmetic[number - 1]] if arithmetic else []
        settled = decision(solution, verdict)
        is_equation = verdict.verdict == "proved" and claim.relations == ("=",) and not claim.predicate
        if is_equation and steps and not settled and all(map(_is_exact, steps)):
            settled = Step(("So the two sides are equal.",))
        own = () if claim.is_general else [settled] if settled else verdict_steps(verdict, worked_at, not is_handed_out)
        steps += [
            brief_proof(step) if solution.detail == "brief" and isinstance(step, Step) else step
            for step in (argument_steps(verdict) if claim.is_general else without_repeats(own, worked))
        ]
        if arithmetic and arithmetic[number - 1] and verdict.verdict == "proved":
            steps[-1] = _after_arithmetic(steps[-1])
        if claim.predicate and not settled and verdict.verdict == "proved":
            steps.append(Step(("So ", *claim_step((), claim).caption)))
        if is_handed_out:
            yield from _handed_out(verdict, steps, reading, is_example)
        else:
            yield from (*map(Paragraph, zip(reading)), notice, *steps)


def _is_exact(block: Block) -> bool:
    """Whether it rounds nothing. Values that only agree to some digits prove no equation."""
    if not isinstance(block, Step):
        return True
    return all(link.relation != "≈" for link in block.links) and all(map(_is_exact, block.substeps))


def _after_arithmetic(step: Block) -> Block:
    """The comparison of two sides whose values have just been worked out."""
    if not (isinstance(step, Step) and step.links and step.links[0].rule == ("by calculation",)):
        return step
    if all(link.relation == "=" for link in step.links):
        return Step(("So the two sides are equal.",))
    return step._replace(links=(step.links[0]._replace(rule=()), *step.links[1:]))


def _wants_example(solution: Solution, verdict: Verdict) -> bool:
    """Whether the question asks for values at which the claim fails, and poses no statement to be judged."""
    prose = " ".join(solution.sheet.prose)
    is_asked = re.search(r"\b(give|find|construct) an example\b", prose, re.I)
    return bool(is_asked and verdict.counterexample and not re.search(r"\b(true|false|prove)\b", prose, re.I))


def _handed_out(verdict: Verdict, steps: list[Block], reading: list[str], is_example: bool) -> Iterator[Block]:
    """A proof or a counterexample as a textbook sets it, with the verdict at its end."""
    is_true = verdict.verdict == "proved"
    label = ("Counterexample" if verdict.counterexample else "Proof" if is_true else "Working",)
    is_labelled = any(isinstance(step, Step) and step.caption == label for step in steps[:1])
    yield from steps[:1] if is_labelled else [Step(label)] * bool(steps and not is_example)
    for step in steps[is_labelled:]:
        # Inside a proof, a caption leads in to its formula and is no heading.
        if isinstance(step, Step) and step.caption and (step.start or step.substeps):
            *words, end = ("Then",) if step.caption == label else step.caption
            is_ended = isinstance(end, str) and end.rstrip().endswith(tuple(".,:;"))
            step = step._replace(caption=(*words, end, *[":"] * (not is_ended)))
        yield step
    ending = "Proved." if is_true else "So this is such an example." if is_example else "So the statement is false."
    opinion = _second_opinion(verdict.confirmed, _is_audited(verdict))
    yield Notice("good", ending, (), tuple(filter(None, [" ".join([opinion, *reading]).strip()])))


def audits(solution: Solution) -> tuple[bool, ...]:
    proofs = [verdict.confirmed for verdict in solution.verdicts if _is_audited(verdict)]
    checks = [outcome.confirmed for outcome in solution.checks if outcome.decided and outcome.verdict == "right"]
    return tuple(map(bool, (*proofs, *checks)))


def in_brief(solution: Solution, places: Sequence[int]) -> Iterator[Block]:
    """For a key: each claim's verdict."""
    for verdict in (solution.verdicts[at] for at in places):
        yield claim_step(("Claim",), verdict.claim)
        yield _claim_notice(verdict)


def failed_checks(solution: Solution) -> Iterator[Block]:
    """For a key: the checks that account for the exit status."""
    yield from (_check_notice(outcome) for outcome in solution.checks if outcome.verdict != "right")


def _claim_notice(verdict: Verdict, with_audit: bool = False) -> Notice:
    # Only a sheet with a claim loads the prover.
    from derive.explain.proofs.verdict_steps import summary

    is_expected = (verdict.verdict == "proved") == verdict.claim.expects_proof
    tone = "unsure" if verdict.verdict == "undecided" else "good" if is_expected else "bad"
    remark = ""
    if not verdict.claim.expects_proof and verdict.verdict != "undecided":
        remark = ", as expected" if is_expected else ", though a refutation was expected"
    second = _second_opinion(verdict.confirmed, _is_audited(verdict)) * with_audit
    second = f" {second}" if second and summary(verdict) else second
    return Notice(tone, verdict.verdict.capitalize() + remark, (*summary(verdict), *filter(None, [second])))


def _is_audited(verdict: Verdict) -> bool:
    """A proof on a graph has no formula for SymPy to check."""
    return verdict.verdict == "proved" and verdict.claim.kind != "independent"


def _second_opinion(points: int, is_true: bool) -> str:
    """What SymPy's audit found. It sees only counterexamples that rest on a derivative, so others get no remark."""
    if not is_true:
        return "SymPy confirmed the counterexample." * bool(points)
    return f"SymPy confirmed it{f' at {points} points' * (points > 1)}." if points else "SymPy could not check it."


def _as_typed(claim: Claim) -> str:
    parts = [unparse(part) for part in claim.parts]
    if claim.kind != "chain":
        return f"{claim.kind}({', '.join(parts)})"
    return parts[0] + "".join(f" {relation} {part}" for relation, part in zip(claim.relations, parts[1:]))


def _statement(check: Check) -> Phrase:
    if check.upper is not None:
        return (check.subject, " lies between ", check.stated, " and ", check.upper)
    count, unit = (check.figures, "significant figure") if check.figures else (check.places, "decimal place")
    precision = () if count is None else (f" to {count} {unit}{'' if count == 1 else 's'}",)
    return (build.compare("=", check.subject, check.stated), *precision)


def _check_notice(outcome: Outcome, with_line: bool = True) -> Notice:
    check, expectation, value = outcome.check, outcome.expectation, outcome.value
    remark = ""
    if outcome.other_choice:
        remark = _CHOICES[outcome.other_choice, outcome.verdict]
    elif outcome.verdict == "wrong" and not value.is_formula and not expectation.stated.is_formula:
        remark = _wrong_entries(outcome)
    audit = next((verdict.fault for verdict in outcome.decided if verdict.fault), "")
    if outcome.decided and outcome.verdict == "right":
        audit = _second_opinion(outcome.confirmed, True)
    if outcome.verdict == "right" and not with_line:
        text, opinion = (*_statement(check), f"{remark}."), (f" {audit}",) if audit else ()
        return Notice("good", "Right", text, opinion)
    text = (*_statement(check), f" (line {check.place.line}){remark}. {audit}".rstrip())
    return Notice(_TONES[outcome.verdict], outcome.verdict.capitalize(), text)


def _wrong_entries(outcome: Outcome) -> str:
    """What is wrong, where the two values side by side would not show it at a glance."""
    expectation, value = outcome.expectation, outcome.value
    if not expectation.fits(value):
        stated = expectation.stated
        return f": it is {stated.rows}×{stated.cols}, but the true value is {value.rows}×{value.cols}"
    wrong = [k for k, verdict in enumerate(expectation.entry_verdicts(value)) if verdict is False]
    if len(wrong) in (0, value.rows * value.cols) or len(wrong) > 4:
        return ""
    places = [
        str(k + 1) if min(value.rows, value.cols) == 1 else f"({k // value.cols + 1}, {k % value.cols + 1})"
        for k in wrong
    ]
    if len(wrong) == 1:
        return f": entry {places[0]} is wrong"
    return f": entries {', '.join(places[:-1])} and {places[-1]} are wrong"


def _true_value(solution: Solution, outcome: Outcome, caption: Phrase = ()) -> Step:
    """The true value, with a digit more than was stated, so that the fault can be seen."""
    units = [target.unit for target in outcome.expectation.targets if target.unit]
    precision = solution.precision
    if units and not precision.significant and not outcome.value.is_formula:
        finest = min(units)
        places = (Decimal(finest.denominator) / Decimal(finest.numerator)).adjusted()
        if outcome.value.fractions() is None or not outcome.value.rounded(places).equals(outcome.value):
            places += 1
        precision = Precision(min(max(precision.count, places), PRINTED_DIGITS))
    subject = outcome.check.subject
    try:
        links = value_links(solution, subject, outcome.value, precision=precision)
    except SheetError:
        return Step(("The digits of ", subject, " could not be certified."))
    return stated_step(caption, subject, links)
