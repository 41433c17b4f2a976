"""Tries the slips, simplest first, against each wrong check."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import merge
from typing import TYPE_CHECKING, NamedTuple

from derive.answers.checks import Outcome
from derive.core.errors import SheetError
from derive.core.sheet import Claim
from derive.core.steps import Phrase, Step
from derive.exact.numbers.value import Value
from derive.teaching.causes import result_slips
from derive.teaching.causes.budget import Budget
from derive.teaching.causes.evidence import Evidence
from derive.teaching.causes.formula_slips import formula_slips, query_slips
from derive.teaching.causes.rounding_slips import early_roundings
from derive.teaching.causes.route import Route
from derive.teaching.causes.slip import Slip, normalised, plain_text
from derive.teaching.causes.stated_slips import conflicting_givens, earlier_lines
from derive.teaching.causes.trail import working_steps
from derive.teaching.causes.update_slips import miscounts

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

# What an error of each kind amounts to for a later line that is worked from it.
_DOWNSTREAM = {"truncated": "rounded-early", **dict.fromkeys(("sign", "factor", "other-quantity"), "formula")}
# These kinds say what is wrong with a result, and a slip in a formula may say how it came about.
_HAVE_ALTERNATIVES = ("sign", "factor", "other-quantity", "rounded-early", "formula")
_MOST_ALTERNATIVES = 3
_WORTH_A_PROOF = 0.03
# An alternative that is this many times less likely than the first slip is not worth a mention.
_ALTERNATIVE_ODDS = 2.5


class Cause(NamedTuple):
    kind: str
    # The message, with its mathematics as nodes.
    phrase: Phrase
    # The working that the slip leads to. An arrow marks each value that is not the true one.
    steps: tuple[Step, ...]
    # For an error carried forward, the line of the first wrong check that it goes back to.
    follows: int | None = None

    @property
    def message(self) -> str:
        return plain_text(self.phrase)


def find_causes(solution: Solution) -> list[Cause | None]:
    """A cause for each check. None where it is not wrong, or where no slip accounts for it beyond chance."""
    budget = Budget(solution.derived, solution.evaluator)
    found: dict[int, _Finding] = {}
    causes: list[Cause | None] = []
    for position, outcome in enumerate(solution.checks):
        finding = None
        if outcome.verdict == "wrong":
            route = Route(solution, outcome.check.subject, budget, not outcome.expectation.fits(outcome.value))
            finding = _Search(route, outcome, solution, solution.checks[:position], found).finding()
        if finding:
            found[outcome.check.place.line] = finding
        causes.append(finding.cause if finding else None)
    return [cause and _with_followers(cause, check, solution, causes) for cause, check in zip(causes, solution.checks)]


def _with_followers(cause: Cause, outcome: Outcome, solution: Solution, causes: list[Cause | None]) -> Cause:
    line = outcome.check.place.line
    later = [str(other.check.place.line) for other, why in zip(solution.checks, causes) if why and why.follows == line]
    if not later:
        return cause
    lines = f"Line {later[0]} is" if len(later) == 1 else f"Lines {', '.join(later[:-1])} and {later[-1]} are"
    is_first = outcome is next(other for other in solution.checks if other.verdict == "wrong")
    start = "This is the first wrong line." if is_first else "A new error starts here."
    return cause._replace(phrase=(*cause.phrase, f" {start} {lines} right given it."))


class _Finding(NamedTuple):
    cause: Cause
    slip: Slip


class _Search:
    """The search for one wrong check. `found` holds what was found for the `earlier` ones, by line."""

    def __init__(
        self, route: Route, outcome: Outcome, solution: Solution, earlier: list[Outcome], found: dict[int, _Finding]
    ) -> None:
        self.route = route
        self.stated = outcome.expectation
        self.evidence = Evidence(outcome)
        self.conflicts = solution.conflicts
        self.earlier = earlier
        self.found = found

    def finding(self) -> _Finding | None:
        route = self.route
        if slip := self._first(conflicting_givens(route, self.conflicts)):
            return self._new_error(slip)
        from_lines = list(earlier_lines(route, self.earlier))
        for slip, carried in from_lines:
            if carried and self._explains(slip):
                return self._carried_error(slip, carried[-1].check.place.line)
        for line, (_, earlier) in self.found.items():
            # The working went on from all the digits of the wrong value, not from those written down.
            if earlier.formulas.keys() & route.typed_reads.of(route.subject).keys() and earlier.kind == "formula":
                again = earlier._replace(subject=route.subject, likelihood=0.3)
                if self._explains(again):
                    return self._carried_error(again, line)
        slip = self._first(self._fresh_slips(slip for slip, carried in from_lines if not carried))
        return slip and self._new_error(slip)

    def _fresh_slips(self, roundings: Iterable[Slip]) -> Iterator[Slip]:
        route = self.route
        yield from result_slips.truncations(route, self.stated)
        yield from self._probability_slips
        yield from self._result_slips()
        yield from roundings
        if route.budget.is_spent:
            return
        yield from miscounts(route)
        yield from self._other_quantities
        places = max(filter(None, map(result_slips.stated_places, self.stated.targets)), default=None)
        # A long search may run out, so the likeliest go first; and rounding seldom moves a value far.
        if self.evidence.is_near_miss:
            yield from merge(early_roundings(route, places), self._formula_slips, key=lambda slip: -slip.likelihood)
        else:
            yield from self._formula_slips
            yield from early_roundings(route, places)
        yield from result_slips.rare_factors(route)
        yield from result_slips.reciprocals(route)
        yield from result_slips.rescalings(route, self.stated)

    @cached_property
    def _other_quantities(self) -> list[Slip]:
        return result_slips.other_quantities(self.route, self.stated.check.stated)

    @cached_property
    def _probability_slips(self) -> list[Slip]:
        return list(query_slips(self.route))

    @cached_property
    def _formula_slips(self) -> list[Slip]:
        return normalised(0.4, formula_slips(self.route), most=0.012)

    def _result_slips(self) -> Iterator[Slip]:
        route, stated = self.route, self.stated
        yield from result_slips.truncations(route, stated)
        yield from result_slips.reversals(route)
        yield from result_slips.permutations(route, stated)
        yield from result_slips.entry_signs(route, stated)
        yield from result_slips.common_factors(route)

    def _first(self, slips: Iterable[Slip]) -> Slip | None:
        return next(filter(self._explains, slips), None)

    def _explains(self, slip: Slip) -> bool:
        value = self.route.value_with(slip, self.evidence.is_close) if self.evidence.could_explain(slip) else None
        if value is None:
            return False
        try:
            return self.evidence.explains(slip, value) or (value.is_formula and self._is_proved(slip, value))
        except SheetError:
            return False

    def _is_proved(self, slip: Slip, value: Value) -> bool:
        """Whether the slip's formula is provably the stated one. Proofs are slow, so only likely slips get one."""
        check = self.stated.check
        if slip.site is not None or slip.likelihood < _WORTH_A_PROOF or value.equals(self.stated.stated) is not None:
            return False
        from derive.prove.prover import find_proof

        claim = Claim("chain", (slip.subject, check.stated), check.place, ("=",))
        return self.stated.fits(value) and find_proof(self.route.derived, claim) is not None

    def _new_error(self, slip: Slip) -> _Finding:
        phrase: Phrase = ("The stated value follows if ", *slip.clause, ".")
        alternatives = self._alternatives(slip) if slip.kind in _HAVE_ALTERNATIVES else []
        for position, alternative in enumerate(alternatives):
            phrase = (*phrase[:-1], ", or if " if position else ". It also follows if ", *alternative.clause, ".")
        return _Finding(Cause(slip.kind, phrase, working_steps(self.route, slip, self.stated)), slip)

    def _alternatives(self, slip: Slip) -> list[Slip]:
        """Slips elsewhere that account for the value as well: the answer alone cannot tell them apart."""
        if self.route.budget.is_spent:
            return []
        value = self.route.value_with(slip)
        rivals = self._other_quantities if slip.kind in ("sign", "factor") else []
        alternatives = [rival for rival in rivals if self._is_alternative(rival, value)][:1]
        least = slip.likelihood / _ALTERNATIVE_ODDS if slip.kind == "formula" else 0
        for other in (*self._probability_slips, *self._formula_slips):
            if other.likelihood < least or len(alternatives) == _MOST_ALTERNATIVES:
                break
            is_new = all(other.site != known.site for known in (slip, *alternatives) if known.kind == "formula")
            if is_new and self._is_alternative(other, value):
                alternatives.append(other)
                least = least or other.likelihood / _ALTERNATIVE_ODDS
        return alternatives

    def _is_alternative(self, slip: Slip, value: Value | None) -> bool:
        """Whether the slip also explains the stated value, on its own evidence or by giving exactly `value`."""
        if value is None or (own := self.route.value_with(slip, self.evidence.is_close)) is None:
            return False
        try:
            return self.evidence.is_met_by(own) and (self.evidence.explains(slip, own) or own.equals(value) is True)
        except SheetError:
            return False

    def _carried_error(self, slip: Slip, line: int) -> _Finding:
        source = self.found[line].cause if line in self.found else None
        first = source.follows if source and source.follows else line
        if own := self._first(self._result_slips()):
            kind = own.kind
        else:
            kind = _DOWNSTREAM.get(source.kind, source.kind) if source else "given"
        phrase = (f"Error carried forward from line {first}: the stated value is right if ", *slip.clause, ".")
        return _Finding(Cause(kind, phrase, working_steps(self.route, slip, self.stated), first), slip)
