"""Decides a claim about any distribution. A proof's lines are audited on the tables that might have refuted it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise, product
from weakref import WeakKeyDictionary

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.document import Block
from derive.core.errors import SheetError, Unsettled
from derive.core.queries import Query
from derive.core.sheet import Claim
from derive.core.steps import Phrase, Step, listed
from derive.probability.general.general_model import GeneralModel
from derive.probability.general.moment_forms import queries_in
from derive.probability.lowered_sheet import METHODS
from derive.probability.model.common_formulas import square
from derive.prove.any_law.expectation_proofs import Argument, LinkProof
from derive.prove.any_law.independence_claims import independence
from derive.prove.any_law.rulings import Ruling, outcomes_shown, worked_out
from derive.prove.any_law.symbolic_tables import SymbolicTable, spaces
from derive.prove.audit.auditor import confirmed_by_sympy
from derive.prove.verdicts import Verdict
from derive.refute.exhibit import Exhibit
from derive.refute.goals import goals
from derive.refute.shown_values import links_to_value
from derive.refute.stages import THOROUGH, Refuter
from derive.refute.trials import Counterexample

_FOR_AN_AUDIT = 40_000
_AUDITED_POINTS = 3
# The claims of a sheet share it, so that each may cite the earlier ones.
_KNOWN: WeakKeyDictionary[Derived, GeneralModel] = WeakKeyDictionary()


def decide_generally(derived: Derived, claim: Claim) -> Verdict:
    typed = derived.sheet.as_typed
    assert typed
    place = derived.sheet.claims.index(claim)
    known, stated = _KNOWN.get(derived) or _KNOWN.setdefault(derived, GeneralModel(typed, METHODS)), typed.claims[place]
    links = [stated._replace(parts=pair, relations=(r,)) for pair, r in zip(pairwise(stated.parts), stated.relations)]
    rulings: list[Ruling] = []
    for link in links or [stated]:
        try:
            rulings.append(_independence(known, link) if link.kind == "independent" else _ruling(known, link))
        except Unsettled as error:
            rulings.append(Ruling("undecided", (Step((f"It is past the rules of expectation: {error.message}.",)),)))
        if rulings[-1].verdict == "refuted":
            break
    verdict = Verdict(derived, claim, rulings)
    for number, (link, ruling) in enumerate(zip(links or [stated], rulings), 1):
        if links[1:] and verdict.verdict == "refuted" and ruling is not rulings[-1]:
            verdict.argument += (Step((f"Link {number} is {ruling.verdict}.",)),)
        elif links[1:] and ruling.verdict != "refuted":
            verdict.argument += (
                Step(("To show that ", build.compare(link.relations[0], *link.parts), ":")),
                *ruling.steps,
            )
        else:
            verdict.argument += ruling.steps
    if verdict.verdict == "proved" and {*stated.relations} == {"="} and stated.parts[0].op == "query":
        known.lemmas.setdefault(stated.parts[0], (stated.parts[-1], f"claim {place + 1}"))
    verdict.counterexample = rulings[-1].table
    return verdict


def _independence(known: GeneralModel, claim: Claim) -> Ruling:
    """Where coins show no dependence, a covariance of powers may."""
    ruling, (_, sides, given, _) = independence(known, claim.parts[0]), Query.of(claim.parts[0])
    if ruling.verdict == "undecided" and len(sides) == 2 and all(side.is_scalar for side in sides):
        for pair in product(*[(side, square(side)) for side in sides]):
            zero = claim._replace(kind="chain", parts=(Query("Cov", pair, given).node, build.ZERO), relations=("=",))
            opened = zero._replace(parts=tuple(map(known.opened, zero.parts)))
            for refuter in (search := _Search(known, opened)):
                if found := refuter.thorough(_FOR_AN_AUDIT):
                    ruling = _refuted(search.refuters[refuter], zero, opened, found, ())
                    ruling.steps += (Step(("For independent variables it would be 0.",)),)
                    return ruling
    return ruling


class _Search:
    """The refuters of one claim, one for each table and each way in which it could fail."""

    def __init__(self, known: GeneralModel, claim: Claim) -> None:
        self.claim, self.refuters = claim, dict[Refuter, SymbolicTable]()
        self._spaces = spaces(known, claim.parts)

    def __iter__(self) -> Iterator[Refuter]:
        yield from list(self.refuters)
        for space in self._spaces:
            plain = self.claim._replace(parts=tuple(map(space.table.at, self.claim.parts)))
            with suppress(SheetError):
                refuter = Refuter(space.derived, goals(space.derived, plain, 1)[0])
                self.refuters[refuter] = space
                yield refuter


def _ruling(known: GeneralModel, typed: Claim) -> Ruling:
    proof = LinkProof(known, typed)
    search, opening = _Search(known, proof.claim), []
    if not next(iter(search), None):
        # What the rules leave of it may have a table, where a named law or a long plate has none.
        lines = [proof.lines(part) for part in typed.parts]
        search = _Search(known, typed._replace(parts=tuple(own[-1].node for own in lines)))
        opening = [Step((), own[0].node, tuple(own[1:])) for own in lines if own[1:]]
    shown = search.claim if opening else typed
    for refuter, _ in zip(search, range(2)):
        if found := refuter.glance():
            return _refuted(search.refuters[refuter], shown, search.claim, found, opening)
    argument = proof.argument()
    for rank, refuter in enumerate(search, 1):
        if argument and rank > 2 and any(own.trials.passed for own in search.refuters):
            break
        has_point = not argument or any(own.trials.passed for own in search.refuters)
        if found := refuter.thorough(_FOR_AN_AUDIT if argument and has_point else THOROUGH // 5):
            if argument:
                return Ruling.at_fault("it found a proof, but the claim fails on a table of outcomes")
            return _refuted(search.refuters[refuter], shown, search.claim, found, opening)
    tried = [refuter for refuter in search.refuters if refuter.trials.passed]
    if not argument:
        count = sum(len(refuter.trials.passed) for refuter in tried)
        among = f", and no counterexample among {count:,} small tables of outcomes" * bool(count)
        return Ruling("undecided", (Step((f"No proof was found{among}.",)),))
    if search.refuters and not tried and not proof.algebra.has_point:
        said = "No table of outcomes was found that meets the assumptions and gives it a value, so it may say nothing."
        return Ruling("undecided", (Step((said,)),))
    for refuter in tried[-1:]:
        if not _lines_hold(search.refuters[refuter], refuter, argument):
            return Ruling.at_fault("a line of its proof fails on a table of outcomes")
    audit = confirmed_by_sympy(tried[0].trials, tried[0].trials.passed[:_AUDITED_POINTS]) if tried else None
    if audit and audit.fault:
        return Ruling.at_fault(audit.fault)
    return Ruling("proved", tuple(argument), audit.confirmed if audit else 0)


def _lines_hold(space: SymbolicTable, refuter: Refuter, argument: Argument) -> bool:
    known, steps = space.known, [step for step in argument if isinstance(step, Step)]
    tests = [build.compare(b.relation, a, b.node) for step in steps for a, b in zip(step.lines, step.links)]
    for point in refuter.trials.passed[:_AUDITED_POINTS]:
        scene = refuter.trials.scene(point)
        for test in tests:
            inside = [arg for query in queries_in(known.opened(test)) for arg in query.args]
            if test.reads_locals or not {*known.variables(inside)} <= {*space.variables}:
                continue
            with suppress(SheetError):
                if scene.evaluator.holds(scene.prepare(space.table.at(known.opened(test)))) is False:
                    return False
    return True


def _refuted(
    space: SymbolicTable, typed: Claim, opened: Claim, found: Counterexample, opening: Sequence[Step]
) -> Ruling:
    plain = opened._replace(parts=tuple(map(space.table.at, opened.parts)))
    exhibit, sheet = Exhibit(space.derived, plain, found), space.known.sheet
    scene, chosen = exhibit.scene, [(size, build.number(count)) for size, count in space.sizes.items()]
    chosen += [(name, value) for name, value in exhibit.chosen if not name.name.endswith("~")]
    table, grid, values = outcomes_shown(space.table, space.variables, scene.value)
    take: Phrase = (
        ("Take ", *listed([(build.compare("=", *pair),) for pair in chosen]), ", and") if chosen else ("Take",)
    )
    steps: list[Block] = [*opening, Step((*take, " this distribution:")), grid]
    tests = [node for node in space.assumed if node.contains("query") and not space.known.leaves(node)]
    if tests:
        sides = dict.fromkeys(own for test in tests for own in test.args if own.contains("query"))
        said: list[Phrase] = [
            (own, f" {link.relation} ", link.node)
            for own in sides
            for link in links_to_value(scene.value(table.at(own)))[-1:]
        ]
        steps.append(Step(("It meets the assumptions, as ", *listed(said), ".")))
    parts = [pair for pair in zip(typed.parts, opened.parts) if pair[1].free and pair[1] not in dict(chosen)]
    if typed.kind in ("chain", "psd", "pd", "symmetric"):
        first = {**dict(chosen), **table.outcomes[0].values}
        where = "In the first outcome" if any(map(space.known.leaves, opened.parts)) else "Then"
        steps += worked_out(where, parts, table, scene.value, first)
    ending = {
        "value": "These differ." if typed.relations == ("=",) else "That breaks the claim.",
        "shape": "Their shapes differ.",
    }
    ending |= {
        "asymmetric": "That is not symmetric.",
        "negative": "That has a negative eigenvalue.",
        "singular": "That is singular.",
    }
    if typed.kind == "chain" and found.failure.kind == "value" and all(part.is_scalar for part in plain.parts):
        left, right = (scene.value(part) for part in plain.parts)
        relation = (
            "!=" if typed.relations == ("=",) else "<=>"[(left.entries()[0].compare(right.entries()[0]) or 0) + 1]
        )
        steps.append(Step(("So ", build.compare(relation, *typed.parts), ".")))
    else:
        steps.append(Step((ending.get(found.failure.kind, ending["value"]),)))
    return Ruling(
        "refuted",
        tuple(steps),
        table={
            **{k: v for k, v in exhibit.values.items() if k in sheet.symbols or "(" in k},
            **{size.name: build.number(n) for size, n in space.sizes.items()},
            **values,
        },
    )
