"""What a claim asks of a single point, and the certain test of whether it fails there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import Undefined
from derive.core.idioms import variables_of
from derive.core.rationals import as_fmpq
from derive.core.sheet import Claim
from derive.core.substitute import fresh_local, fresh_name, substitute
from derive.core.tree import RELATIONS, Node, Shape
from derive.exact.linalg.declarations import missing_property
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Number, dot
from derive.exact.numbers.value import Value
from derive.refute.directions import least_pivot, negative_directions
from derive.refute.points import Unknown
from derive.refute.scenes import Scene, estimate

if TYPE_CHECKING:
    from derive.solve.optimise.separability import Separability

# The size that counts the points on which a kernel is tried. No sheet can have this name.
COUNT = "#points"


class Failure(NamedTuple):
    """The kinds are shape, value, asymmetric, negative, singular, hole, outside and inseparable."""

    kind: str
    # The entry that shows it, counted row by row from 0.
    position: int = 0
    direction: tuple[Fraction, ...] = ()
    # The property or the assumption that a claimed minimiser lacks.
    lacks: str | Node = ""


class Outcome(NamedTuple):
    # The slack of the claim at the point, where that can be measured; less is closer to failing.
    margin: Fraction | None = None
    failure: Failure | None = None


@dataclass(frozen=True, kw_only=True)
class Goal:
    # The expressions that it evaluates.
    parts: tuple[Node, ...]
    assumptions: tuple[Node, ...]
    # Unknowns that the sheet does not have, such as the two ends of a chord.
    witnesses: tuple[Unknown, ...] = ()
    # Values that must have these properties for the point to count.
    members: tuple[Unknown, ...] = ()

    def probe(self, scene: Scene) -> Outcome:
        """Tests the goal at a point. Raises SheetError where the claim has no value."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Relation(Goal):
    relation: str

    def probe(self, scene: Scene) -> Outcome:
        left, right = map(scene.value, self.parts)
        if (left.rows, left.cols) != (right.rows, right.cols) and 1 not in (len(left.cells), len(right.cells)):
            return Outcome(failure=Failure("shape"))
        count = len((right if len(left.cells) == 1 else left).cells)
        pairs = list(zip(*[list(side.cells) * (count if len(side.cells) == 1 else 1) for side in (left, right)]))
        gaps = [b - a for a, b in pairs]
        if self.relation == "!=":
            is_equal = all(certain.sign(gap) == 0 for gap in gaps)
            return Outcome(sum(map(abs, map(estimate, gaps)), Fraction(0)), Failure("value") if is_equal else None)
        holds = RELATIONS[self.relation]
        for position, gap in enumerate(gaps):
            # Only a strict relation needs to know whether a gap that is too small to see is zero.
            sign = _visible_sign(gap) if holds(0, 0) else certain.sign(gap)
            if not holds(0, sign):
                return Outcome(failure=Failure("value", position))
        return Outcome(None if self.relation == "=" or not gaps else min(map(self._slack, pairs, gaps)))

    def _slack(self, pair: tuple[Number, Number], gap: Number) -> Fraction:
        """The gap of one entry. It is relative if both sides vary, or a search would shrink both towards zero."""
        slack = abs(estimate(gap))
        if not all(side.free for side in self.parts):
            return slack
        size = abs(estimate(pair[0])) + abs(estimate(pair[1]))
        return slack / size if size else Fraction(1)


def _visible_sign(number: Number) -> int:
    sign = certain.quick_sign(number)
    if sign is None:
        number = certain.determined(number)
        sign = certain.sign(number) if estimate(number) else 0
    return sign


class Symmetry(Goal):
    def probe(self, scene: Scene) -> Outcome:
        return Outcome(failure=_asymmetry(scene.value(self.parts[0])))


def _asymmetry(matrix: Value) -> Failure | None:
    side, numbers = matrix.rows, matrix.cells
    if matrix.cols != side:
        raise Undefined("the matrix is not square")
    for row, column in combinations(range(side), 2):
        if _visible_sign(numbers[row * side + column] - numbers[column * side + row]):
            return Failure("asymmetric", row * side + column)
    return None


class Semidefiniteness(Goal):
    def probe(self, scene: Scene) -> Outcome:
        matrix = scene.value(self.parts[0])
        if failure := _asymmetry(matrix):
            return Outcome(failure=failure)
        side = matrix.rows
        rows = [list(map(certain.determined, matrix.cells[start : start + side])) for start in range(0, side**2, side)]
        margin = least_pivot(rows)
        for direction in negative_directions(rows) if margin < 0 else ():
            weights = list(map(as_fmpq, direction))
            if _visible_sign(dot(weights, [dot(row, weights) for row in rows])) < 0:
                return Outcome(margin, Failure("negative", direction=direction))
        return Outcome(margin)


class Definiteness(Semidefiniteness):
    def probe(self, scene: Scene) -> Outcome:
        outcome = super().probe(scene)
        if not outcome.failure and scene.holds(build.compare("=", build.make("det", self.parts[0]), build.ZERO)):
            return outcome._replace(failure=Failure("singular"))
        return outcome


class DefinedThroughout(Goal):
    """A function that has a value at one point of its domain must have one at any other."""

    def probe(self, scene: Scene) -> Outcome:
        list(scene.value(self.parts[0]).cells)
        try:
            list(scene.value(self.parts[1]).cells)
        except Undefined:
            return Outcome(failure=Failure("hole"))
        return Outcome()


@dataclass(frozen=True, kw_only=True)
class Membership(Goal):
    """A minimiser must be one of the values that the variable may take."""

    properties: frozenset[str]
    limits: tuple[tuple[Node, Node], ...]

    def probe(self, scene: Scene) -> Outcome:
        # Evaluating the objective too rules out a point at which it has no value.
        point, _ = map(scene.value, self.parts)
        lacked: list[str | Node] = [word for word in sorted(self.properties) if missing_property(point, [word])]
        lacked += [typed for typed, there in self.limits if scene.evaluator.holds(scene.prepare(there)) is False]
        return Outcome(failure=Failure("outside", lacks=lacked[0]) if lacked else None)


class Separation(Goal):
    def certificate(self, scene: Scene) -> Separability:
        from derive.solve.optimise.separability import separability

        return separability(*map(scene.value, self.parts))

    def probe(self, scene: Scene) -> Outcome:
        return Outcome(failure=Failure("inseparable") if self.certificate(scene).weights is None else None)


def goals(derived: Derived, claim: Claim, link: int) -> list[Goal]:
    """The ways in which the link could fail. The first has a value wherever the claim itself has one."""
    assumptions = tuple(condition.node for condition in derived.sheet.assumptions)
    match claim.kind:
        case "chain":
            sides = claim.parts[link - 1 : link + 1]
            return [Relation(parts=sides, relation=claim.relations[link - 1], assumptions=assumptions)]
        case "symmetric" | "psd" | "pd" | "separable":
            goal = {"symmetric": Symmetry, "psd": Semidefiniteness, "pd": Definiteness, "separable": Separation}
            return [goal[claim.kind](parts=claim.parts, assumptions=assumptions)]
        case "kernel":
            return [_kernel(derived, claim, assumptions)]
        case "convex":
            return _convexity(derived, *claim.parts, assumptions=assumptions)
    return _minimality(derived, *claim.parts, assumptions=assumptions)


def unused_name(derived: Derived, wanted: str) -> str:
    sheet = derived.sheet
    return fresh_name(wanted, {*sheet.symbols, *sheet.definitions, *sheet.functions, *sheet.signatures})


def _kernel(derived: Derived, claim: Claim, assumptions: tuple[Node, ...]) -> Goal:
    u, v, value = claim.parts
    count = build.name(COUNT)
    points = build.name(unused_name(derived, "points"), Shape(u.shape.rows, build.to_size(count)))
    i = fresh_local("i", value)
    j = fresh_local("j", value, i)
    entry = substitute(value, {u: build.index(points, build.ALL, i), v: build.index(points, build.ALL, j)})
    every = build.span(build.ONE, count)
    gram = build.fold("vcat", i, every, build.fold("hcat", j, every, entry))
    return Semidefiniteness(parts=(gram,), assumptions=assumptions, witnesses=(Unknown(points, is_layout=True),))


def _at_each(derived: Derived, assumptions: Sequence[Node], points: Sequence[dict[Node, Node]]) -> tuple[Node, ...]:
    """The assumptions, with each one that reads the variables repeated at each of the points."""
    found = []
    for condition in assumptions:
        is_read = any(variable.name in derived.depends_on(condition) for variable in points[0])
        found += [build.at(condition, point) for point in points] if is_read else [condition]
    return tuple(found)


def _convexity(derived: Derived, objective: Node, variable: Node, *, assumptions: tuple[Node, ...]) -> list[Goal]:
    properties = {x: derived.sheet.properties(x.name) for x in variables_of(variable)}
    a, b = ({x: build.name(unused_name(derived, f"{x.name}_{end}"), x.shape) for x in properties} for end in "ab")
    middle = {x: build.div(build.add(a[x], b[x]), build.TWO) for x in properties}
    at_a, at_b, at_middle = (build.at(objective, point) for point in (a, b, middle))
    first = tuple(Unknown(a[x], properties[x]) for x in properties)
    chord = Relation(
        parts=(at_middle, build.div(build.add(at_a, at_b), build.TWO)),
        relation="<=",
        assumptions=_at_each(derived, assumptions, (a, b, middle)),
        witnesses=(*first, *[Unknown(b[x], properties[x], near=a[x]) for x in properties]),
        members=tuple(Unknown(middle[x], properties[x]) for x in properties),
    )
    ends = (*first, *[Unknown(b[x], properties[x]) for x in properties])
    at_ends = _at_each(derived, assumptions, (a, b))
    return [chord, DefinedThroughout(parts=(at_a, at_b), assumptions=at_ends, witnesses=ends)]


def _minimality(
    derived: Derived, point: Node, objective: Node, variable: Node, *, assumptions: tuple[Node, ...]
) -> list[Goal]:
    properties = derived.sheet.properties(variable.name)
    is_read = variable.name in derived.depends_on(point)
    is_free = derived.meaning(variable.name) is None and not is_read
    rival = variable if is_free else build.name(unused_name(derived, f"{variable.name}_other"), variable.shape)
    if not is_free:
        assumptions = _at_each(derived, assumptions, [{variable: x} for x in [*[variable] * is_read, rival]])
    at_rival = objective if is_free else build.at(objective, {variable: rival})
    witnesses = (Unknown(rival, properties, near=point),)
    parts = (build.at(objective, {variable: point}), at_rival)
    found: list[Goal] = [Relation(parts=parts, relation="<=", assumptions=assumptions, witnesses=witnesses)]
    limits = tuple(
        (condition.node, build.at(condition.node, {variable: point}))
        for condition in derived.sheet.assumptions
        if variable.name in derived.depends_on(condition.node)
    )
    if properties or limits:
        found.append(Membership(parts=(point, parts[0]), assumptions=assumptions, properties=properties, limits=limits))
    return found
