"""Verdicts on `check` lines, and on givens that the other givens determine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.evaluate.value import Value
from derive.language import build
from derive.language.errors import Place
from derive.language.sheet import Check, Claim
from derive.language.tree import Node
from derive.working.eigenbases import with_other_eigenvectors
from derive.working.expectation import Expectation, every, has_bare_decimals

VERDICTS = {True: "right", False: "wrong", None: "undecided"}


class Outcome(NamedTuple):
    check: Check
    # right, wrong or undecided
    verdict: str
    value: Value
    expectation: Expectation
    # 'sign' or 'basis', if the verdict rests on another choice of eigenvectors.
    other_choice: str = ""


class Conflict(NamedTuple):
    """A given that disagrees with what the other givens make it. `outcome.value` is what they make it."""

    name: str
    place: Place
    outcome: Outcome


class Checker:
    """`value_of` is exact, or NumPy's if `floating`."""

    def __init__(self, derived: Derived, value_of: Callable[[Node], Value], floating: bool) -> None:
        self.derived = derived
        self.value_of = value_of
        self.floating = floating

    def outcome(self, check: Check) -> Outcome:
        value = self.value_of(check.subject)
        expectation = Expectation(self.value_of, check, self.floating)
        if value.is_formula or expectation.stated.is_formula:
            return Outcome(check, VERDICTS[self._symbolic(expectation, value)], value, expectation)
        verdict = expectation.judge(value)
        if verdict is False and expectation.fits(value):
            verdict, choice = with_other_eigenvectors(self.derived, self.value_of, expectation)
            return Outcome(check, VERDICTS[verdict], value, expectation, choice)
        return Outcome(check, VERDICTS[verdict], value, expectation)

    def _symbolic(self, expectation: Expectation, value: Value) -> bool | None:
        check = expectation.check
        if check.upper is not None:
            return self._proves((check.stated, check.subject, check.upper), "<=", check.place)
        if not expectation.targets or not (has_bare_decimals(check.stated) or check.places or check.figures):
            return value.equals(expectation.stated) or self._proves((check.subject, check.stated), "=", check.place)
        if not expectation.fits(value):
            return False
        return every(self._symbolic_entries(expectation, value))

    def _symbolic_entries(self, expectation: Expectation, value: Value) -> Iterator[bool | None]:
        check = expectation.check
        for position, (entry, target) in enumerate(zip(value.entries(), expectation.targets)):
            if entry.is_formula or target.value.is_formula:
                row, column = (build.number(index + 1) for index in divmod(position, value.cols))
                sides = [
                    side if side.is_scalar else build.index(side, row, column) for side in (check.subject, check.stated)
                ]
                yield entry.equals(target.value) or self._proves(tuple(sides), "=", check.place)
            else:
                yield expectation.meets(entry, target)

    def _proves(self, sides: tuple[Node, ...], relation: str, place: Place) -> bool | None:
        from derive.prove.verdicts import decide

        claim = Claim("chain", sides, place, (relation,) * (len(sides) - 1))
        return {"proved": True, "refuted": False}.get(decide(self.derived, claim).verdict)
