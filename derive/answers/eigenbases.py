"""Whether a stated value is right for other signs of the eigenvectors, or another basis of an eigenspace."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from itertools import product
from math import hypot, isclose

from derive.answers.expectation import Expectation, all_true
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import SheetError
from derive.core.operations import SINGULAR
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.linalg.eigen import asymmetry
from derive.exact.numbers.value import Value

_BASES = ("eigenvectors", *SINGULAR[::2])
# Up to this many eigenvectors, every choice of signs is tried; beyond it, one sign at a time.
_JOINT_SIGNS = 6
# Floating point only proposes a basis, or holds back a verdict of wrong.
_CLOSE = 1e-9


def with_other_eigenvectors(
    derived: Derived, value_of: Callable[[Node], Value], expectation: Expectation
) -> tuple[bool | None, str]:
    """The verdict on a value that is wrong for the fixed eigenvectors, and the choice that it rests on, if any."""
    subject = expectation.check.subject
    if not any(part.op in _BASES for part in derived.parts(subject)):
        return False, ""
    choices = _Choices(derived.unfold(subject), value_of, expectation)
    if (verdict := choices.by_signs()) is not False:
        return verdict, "sign" if verdict else ""
    verdicts = [choices.by_rotation(basis) for basis in choices.sizes]
    return (True, "basis") if any(verdicts) else (None, "basis") if None in verdicts else (False, "")


class _Choices:
    def __init__(self, subject: Node, value_of: Callable[[Node], Value], expectation: Expectation) -> None:
        self.subject = subject
        self.value_of = value_of
        self.expectation = expectation
        # The left singular vectors change with the right ones, which stand for both.
        bases = [
            build.make(SINGULAR[2], *part.args) if part.op in SINGULAR else part
            for part in subject.walk()
            if part.op in _BASES
        ]
        self.sizes = {basis: value_of(basis).cols for basis in bases if all(v.op != "local" for v in basis.free)}

    def value_with(self, bases: Mapping[Node, Node]) -> Value:
        lefts = [(build.make(SINGULAR[0], *old.args), new) for old, new in bases.items() if old.op in SINGULAR]
        bases = {**bases, **{left: build.with_argument(new, 0, left) for left, new in lefts}}
        return self.value_of(transform(self.subject, lambda part: bases.get(part, part)))

    def by_signs(self) -> bool | None:
        def verdicts(flips: frozenset[tuple[Node, int]]) -> list[bool | None]:
            flipped = {}
            for basis, size in self.sizes.items():
                signs = [build.number(-1 if (basis, column) in flips else 1) for column in range(size)]
                flipped[basis] = build.make("matmul", basis, build.make("diag", build.matrix(signs)))
            return list(self.expectation.entry_verdicts(self.value_with(flipped)))

        columns = [(basis, column) for basis, size in self.sizes.items() for column in range(size)]
        chosen: frozenset[tuple[Node, int]] = frozenset()
        best = verdicts(chosen)
        for column in columns:
            if False in best and (trial := verdicts(chosen | {column})).count(False) < best.count(False):
                chosen, best = chosen | {column}, trial
        if False in best and len(columns) <= _JOINT_SIGNS:
            for choice in product((False, True), repeat=len(columns)):
                if False not in (trial := verdicts(frozenset(c for c, taken in zip(columns, choice) if taken))):
                    return all_true(trial)
        return all_true(best)

    def by_rotation(self, basis: Node) -> bool | None:
        """True if another basis of the eigenspaces gives the stated value, False if none can, else None."""
        is_singular = basis.op in SINGULAR
        values = self.value_of(build.make("singular_values" if is_singular else "eigenvalues", *basis.args)).entries()
        spaces = [[k for k, other in enumerate(values) if other is value or other.equals(value)] for value in values]
        pairs = [(space[0], k) for k, space in enumerate(spaces) if k != space[0]]
        true = self.value_of(self.subject)
        others = [_rotated(basis, len(values), *pair) for pair in pairs]
        if is_singular and not values[-1].sign():
            # The vectors of a singular value 0 are free to leave the space that they span.
            scales = [build.ONE if value.sign() else build.TWO for value in values]
            others.append(build.make("matmul", basis, build.make("diag", build.matrix(scales))))
        rotated = (self.value_with({basis: other}).floats() for other in others)
        if all(isclose(a, b, rel_tol=_CLOSE) for other in rotated for a, b in zip(other, true.floats())):
            return False
        if is_singular:
            return None
        matches = _column_matches(true, self.value_of(basis))
        # A reflection within one eigenspace leaves the others alone only if they are orthogonal to it.
        if matches is None or self.expectation.check.upper is not None or asymmetry(self.value_of(basis.args[0])):
            return None
        with suppress(SheetError):
            nearest = self.value_with({basis: self._aligned_basis(basis, spaces, matches)})
            if (verdict := self.expectation.judge(nearest)) is not False:
                return verdict
            # The basis nearest to rounded columns may miss their digits, where one beside it would not.
            slack = 2 * len(values) * max(target.unit or 0 for target in self.expectation.targets)
            gaps = [abs(a - b) for a, b in zip(nearest.floats(), self.expectation.stated.floats())]
            return None if slack and max(gaps) <= slack else False
        return None

    def _aligned_basis(self, basis: Node, spaces: list[list[int]], matches: dict[int, tuple[int, int]]) -> Node:
        """The basis, reflected within each eigenspace until its columns point where the stated ones do."""
        stated, fixed = self.expectation.check.stated, set()
        for column, (position, sign) in matches.items():
            free = _columns(basis, [k for k in spaces[position] if k not in fixed])
            wanted = build.mul(build.number(sign), _columns(stated, [column]))
            target = build.times(free, build.times(build.transpose(free), wanted))
            fixed.add(position)
            if hypot(*self.value_of(target).floats()) < _CLOSE:
                continue
            normal = build.sub(_columns(basis, [position]), build.div(target, build.make("norm", target)))
            if hypot(*self.value_of(normal).floats()) > _CLOSE:
                moved = build.times(normal, build.times(build.transpose(normal), basis))
                scale = build.div(build.TWO, build.times(build.transpose(normal), normal))
                basis = build.sub(basis, build.mul(scale, moved))
        return basis


def _column_matches(value: Value, basis: Value) -> dict[int, tuple[int, int]] | None:
    """For each column that is not zero, the eigenvector of which it is a multiple, and the sign of that multiple."""
    if value.rows != basis.rows:
        return None
    entries, vectors, matches = value.floats(), basis.floats(), dict[int, tuple[int, int]]()
    for j in range(value.cols):
        if length := hypot(*(column := entries[j :: value.cols])):
            cosines = [sum(a * b for a, b in zip(column, vectors[k :: basis.cols])) / length for k in range(basis.cols)]
            position = max(range(basis.cols), key=lambda k: abs(cosines[k]))
            if abs(cosines[position]) < 1 - _CLOSE or any(position == taken for taken, _ in matches.values()):
                return None
            matches[j] = (position, 1 if cosines[position] > 0 else -1)
    return matches


def _columns(matrix: Node, positions: list[int]) -> Node:
    chosen = [build.number(position + 1) for position in positions]
    return build.index(matrix, build.ALL, build.matrix(chosen) if chosen[1:] else chosen[0])


def _rotated(basis: Node, size: int, first: int, second: int) -> Node:
    """The basis with two columns rotated through a generic angle."""
    cos, sin = Fraction(20, 29), Fraction(21, 29)
    rotation = {(first, first): cos, (first, second): -sin, (second, first): sin, (second, second): cos}
    entries = [build.number(rotation.get((i, j), int(i == j))) for i in range(size) for j in range(size)]
    return build.make("matmul", basis, build.matrix(entries, size))
