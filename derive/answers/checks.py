"""Verdicts on `check` lines, and on givens that the other givens determine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from derive.answers.eigenbases import with_other_eigenvectors
from derive.answers.expectation import Expectation, all_true, has_bare_decimals
from derive.answers.found import has_work_left
from derive.core import build
from derive.core.errors import Place
from derive.core.operations import ALL_SEARCHES
from derive.core.sheet import Check, Claim
from derive.core.tree import Node
from derive.exact.numbers.value import Formula, Value
from derive.solve.evaluator import Evaluator

if TYPE_CHECKING:
    from derive.prove.verdicts import Verdict

VERDICTS = {True: "right", False: "wrong", None: "undecided"}


class Outcome(NamedTuple):
    check: Check
    # right, wrong or undecided
    verdict: str
    value: Value
    expectation: Expectation
    # 'sign' or 'basis', if the verdict rests on another choice of eigenvectors.
    other_choice: str = ""
    # The prover's verdicts, for a check of formulas.
    decided: tuple[Verdict, ...] = ()

    @property
    def confirmed(self) -> int:
        """At how many points SymPy confirmed the verdict."""
        return min((verdict.confirmed for verdict in self.decided), default=0)


class Conflict(NamedTuple):
    """A given that disagrees with the value that the other givens imply, which is `outcome.value`."""

    name: str
    place: Place
    outcome: Outcome


class Checker:
    """Judges checks. `value_of` evaluates exactly, or with NumPy if `floating`."""

    def __init__(self, evaluator: Evaluator, value_of: Callable[[Node], Value], floating: bool) -> None:
        self.evaluator, self.derived = evaluator, evaluator.derived
        self.value_of = value_of
        self.floating = floating

    def outcome(self, check: Check) -> Outcome:
        value = self.value_of(check.subject)
        expectation = Expectation(self.value_of, check, self.floating)
        decided: list[Verdict] = []

        def holds(relation: str, *sides: Node, known_equal: bool | None = False) -> bool | None:
            from derive.answers.closed_claims import decided as decide

            claim = Claim("chain", sides, check.place, (relation,) * (len(sides) - 1))
            decided.append(decide(self.evaluator, claim, True, bool(known_equal)))
            return {"proved": True, "refuted": False}.get(decided[-1].verdict)

        choice = ""
        if value.is_formula or expectation.stated.is_formula:
            verdict = all_true(_of_formulas(expectation, value, holds))
        elif (verdict := expectation.judge(value)) is False and expectation.fits(value):
            verdict, choice = with_other_eigenvectors(self.derived, self.value_of, expectation)
        elif verdict and not self.floating:
            # Where the symbols cancel, the number that is left is a claim about all their values.
            sides = ((check.subject, value), (check.stated, expectation.stated))
            numbers = [(side, number.exact()) for side, number in sides if self.derived.free_symbols(side)]
            verdict = all_true(holds("=", side, exact, known_equal=True) for side, exact in numbers if exact)
        if verdict is not True and has_work_left(value) and self.derived.formula_of(check.subject).op in ALL_SEARCHES:
            closed = self.evaluator.derivations.closed_form(check.subject, False)
            value = Formula(closed.formula, self.derived.sheet) if closed and not closed.conditions else value
        return Outcome(check, VERDICTS[verdict], value, expectation, choice, tuple(decided))


def _of_formulas(expectation: Expectation, value: Value, holds: Callable[..., bool | None]) -> Iterator[bool | None]:
    """A verdict on the whole, or on each entry where some are rounded."""
    check = expectation.check
    if check.upper is not None:
        yield holds("<=", check.stated, check.subject, check.upper)
    elif not expectation.targets or not (has_bare_decimals(check.stated) or check.places or check.figures):
        yield holds("=", check.subject, check.stated, known_equal=value.equals(expectation.stated))
    elif not expectation.fits(value):
        yield False
    else:
        for position, (entry, target) in enumerate(zip(value.entries(), expectation.targets)):
            if entry.is_formula or target.value.is_formula:
                sides = [build.entry(side, *divmod(position, value.cols)) for side in (check.subject, check.stated)]
                yield holds("=", *sides, known_equal=entry.equals(target.value))
            else:
                yield expectation.meets(entry, target)
