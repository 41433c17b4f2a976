"""Verdicts on `check` lines, and on givens that the other givens determine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from derive.calculus.derived import Derived
from derive.evaluate.value import Value
from derive.language import build
from derive.language.errors import Place
from derive.language.sheet import Check, Claim
from derive.language.substitute import transform
from derive.language.tree import Node
from derive.working.expectation import Expectation, every, has_bare_decimals

VERDICTS = {True: "right", False: "wrong", None: "undecided"}
# Up to this many eigenvectors, every choice of signs is tried; beyond it, one sign at a time.
_JOINT_SIGNS = 6


class Outcome(NamedTuple):
    check: Check
    # right, wrong or undecided
    verdict: str
    value: Value
    expectation: Expectation
    # It is right once some eigenvectors are taken with the other sign.
    other_sign: bool = False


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
            flipped = self._with_other_signs(expectation)
            return Outcome(check, VERDICTS[flipped], value, expectation, other_sign=bool(flipped))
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

    def _with_other_signs(self, expectation: Expectation) -> bool | None:
        """Whether the stated value is right for some other choice of the signs of the eigenvectors it rests on."""
        subject = expectation.check.subject
        meanings = [self.derived.meaning(name) for name in self.derived.depends_on(subject)]
        if not any(part.op == "eigenvectors" for node in (subject, *meanings) if node for part in node.walk()):
            return False
        unfolded = self.derived.unfold(subject)
        bases = [part for part in unfolded.walk() if part.op == "eigenvectors" and not _has_locals(part)]
        sizes = {basis: self.value_of(basis).cols for basis in bases}

        def verdicts(flips: frozenset[tuple[Node, int]]) -> list[bool | None]:
            def flip(part: Node) -> Node:
                if part not in sizes:
                    return part
                signs = [build.number(-1 if (part, column) in flips else 1) for column in range(sizes[part])]
                return build.make("matmul", part, build.make("diag", build.matrix(signs)))

            return list(expectation.entry_verdicts(self.value_of(transform(unfolded, flip))))

        columns = [(basis, column) for basis in bases for column in range(sizes[basis])]
        chosen: frozenset[tuple[Node, int]] = frozenset()
        best = verdicts(chosen)
        for column in columns:
            if False in best and (trial := verdicts(chosen | {column})).count(False) < best.count(False):
                chosen, best = chosen | {column}, trial
        if False in best and len(columns) <= _JOINT_SIGNS:
            for choice in product((False, True), repeat=len(columns)):
                if False not in (trial := verdicts(frozenset(c for c, taken in zip(columns, choice) if taken))):
                    return every(trial)
        return every(best)


def _has_locals(node: Node) -> bool:
    return any(variable.op == "local" for variable in node.free)
