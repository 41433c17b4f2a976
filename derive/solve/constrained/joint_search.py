"""Solves a programme once, for all its results."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from flint import fmpq

from derive.algebra.simplify.terms import Term, write
from derive.calculus.linear_system import LinearSystem
from derive.calculus.programmes import Lifting, minimised, opened
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.programme import Programme
from derive.core.rationals import as_fraction
from derive.core.tree import Node
from derive.core.unparse import brief, unparse
from derive.exact.interpreter import Bindings, Interpreter
from derive.exact.linalg import dense
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number, Symbolic, dot
from derive.exact.numbers.value import Value
from derive.solve import optimum, solutions
from derive.solve.constrained.curved import Curved, Optima, minimise_within, unbounded
from derive.solve.constrained.stacked import Stacked
from derive.solve.optimise import polyhedra
from derive.solve.optimise.piecewise import is_semidefinite
from derive.solve.optimise.pivoting import Rows, check_size
from derive.solve.optimise.polyhedra import Face, Vector
from derive.solve.outcomes import WORDINGS, Found, ManyOptima, NoOptimum
from derive.solve.quoting import format_point, listed, plain_text, sentence, short_form
from derive.solve.scalarised import Scalars


class JointSearch:
    def __init__(self, interpreter: Interpreter, typed: Programme, bindings: Bindings) -> None:
        self._interpreter, self._bindings, self._typed = interpreter, bindings, typed
        fixed = {variable.name for variable in bindings if variable.op == "name"} | set(interpreter.values)
        programme = opened(typed, lambda name: None if name in fixed else interpreter.meaning(name))
        self.problem = self._stacked(programme)
        # The entries of the sheet's own unknowns. Those that stand for kinks come after them.
        self.count = self.problem.count
        if self.problem.has_symbols:
            raise Symbolic
        self.letters: dict[Node, Node] = {}
        if not self.problem.is_solving and not self.problem.domain:
            taken = {*interpreter.sheet.symbols, *interpreter.sheet.definitions}
            taken |= {part.name for part in programme.result(0).walk() if part.is_variable}
            lifting = Lifting(programme, self._side, taken)
            lifted = self._stacked(lifting.programme) if lifting.letters else self.problem
            if self._is_quadratic(lifted) or (self.count > 1 and not self.problem.is_plain):
                self.problem, self.letters = lifted, lifting.letters

    def _stacked(self, programme: Programme) -> Stacked:
        return Stacked(self._interpreter, self._typed, programme, self._bindings)

    def _side(self, constant: Node) -> int:
        signs = set(map(certain.sign, self._interpreter.value(constant, self._bindings).cells))
        return 1 if -1 not in signs else -1 if 1 not in signs else 0

    def _is_quadratic(self, problem: Stacked) -> bool:
        return problem.degree(_squared(problem)) <= 2 and all(problem.degree(gap) <= 1 for gap in problem.gaps)

    def found(self, node: Node) -> Found:
        """The value of one of the programme's nodes."""
        if node.goal == "multipliers":
            return Found(Value.of(self._unique_multipliers()), lambda: ())
        whole = self.whole
        if node.goal == "solutions":
            return whole
        return whole._replace(value=list(self.problem.split(whole.value.cells).values())[node.position])

    @cached_property
    def whole(self) -> Found:
        problem = self.problem
        if problem.is_solving:
            return solutions.solution(problem)
        if problem.is_plain:
            return optimum.optimiser(problem)
        first, *others = self.optima.points
        with optimum.reported(problem, WORDINGS[problem.node.op]):
            shown = [short_form(point[: self.count])[1:] for point in (first, *others)] if others else []
            if others or self.optima.segment:
                raise ManyOptima(self.optima.segment or plain_text(listed(shown)))
        return Found(Value.of(first), self.optima.explain)

    @cached_property
    def quadratic(self) -> tuple[Rows, Vector] | None:
        """The Hessian and the gradient at 0 of what is minimised, if this is a convex quadratic programme."""
        problem = self.problem
        if problem.domain or not self._is_quadratic(problem):
            return None
        check_size(problem.count)
        system = LinearSystem.of_quadratic(self._interpreter.derived, _squared(problem), problem.unknown)
        hessian = dense.rows_of(problem.at(system.matrix))
        curved = [place for place, row in enumerate(hessian) if any(row)]
        is_convex = is_semidefinite([[hessian[i][j] for j in curved] for i in curved]) if curved else True
        return (hessian, problem.at(system.offset).cells) if is_convex else None

    @cached_property
    def optima(self) -> Optima:
        problem, words = self.problem, WORDINGS[self.problem.node.op]
        try:
            found = self._on_polyhedron(*self.quadratic) if self.quadratic else self._on_curved_set()
            found = self._within_strict_limits(found)
        except (NoOptimum, ManyOptima) as reason:
            if self.letters and isinstance(reason, ManyOptima):
                raise Unsettled("there may be several optima, or only several values of a slack variable") from None
            if len(problem.tests) > bool(problem.domain):
                raise Unsettled(f"this search can't keep to {brief(problem.tests[-1])}") from None
            with optimum.reported(problem, words):
                raise
        for point in found.points:
            optimum.require_value(problem, point, words)
        if found.segment and problem.tests:
            raise Unsettled(f"this search can't keep to {brief(problem.tests[-1])}")
        return found

    def _on_curved_set(self) -> Optima:
        self._require_feasible_faces()
        scalars, (node,), limits = self._written
        scalars.auxiliary = scalars.unknowns[self.count :]
        return minimise_within(scalars, node, limits, scalars.unknowns, WORDINGS[self.problem.node.op])

    @cached_property
    def _written(self) -> tuple[Scalars, list[Node], list[Node]]:
        return self.problem.written_limits(_objective(self.problem))

    @cached_property
    def curved(self) -> Curved:
        scalars, (node,), limits = self._written
        return Curved(scalars, node, limits, scalars.unknowns, WORDINGS[self.problem.node.op])

    def _on_polyhedron(self, hessian: Rows, linear: Vector) -> Optima:
        faces, count = list(self.problem.faces.values()), len(linear)
        words = WORDINGS[self.problem.node.op]
        if (vertex := polyhedra.minimum(hessian, linear, faces)) is None:
            self._require_feasible_faces()
            start = polyhedra.minimum(None, [ZERO] * count, faces)
            assert start is not None
            ray = polyhedra.falling_ray(hessian, linear, faces)
            raise NoOptimum(unbounded(words, start.point[: self.count], ray[: self.count]))
        point, multipliers, slacks = vertex
        (basis, direction), segment = polyhedra.other_minimisers(hessian, faces, vertex, self.count), ""
        if direction and (
            self.letters or (any(linear) and not any(map(any, hessian))) or "<" in self.problem.relations
        ):
            other = polyhedra.farthest(point, direction, faces, slacks)
            segment = f"every point between {format_point(point[: self.count])} and {format_point(other[: self.count])}"
            point = [(x + y) / 2 for x, y in zip(point, other)]
        elif direction:
            point = polyhedra.nearest_origin(point, basis, faces, slacks)
        if direction:
            slacks = [-face.constant - dot(face.normal, point) for face in faces]
        active = {own for own, slack in enumerate(slacks) if not certain.sign(slack)}
        steps = [sentence(f"There are many {words.optimiser}s, and this one has least norm.")] if direction else []
        is_squared = _squared(self.problem) is not _objective(self.problem)
        return Optima([point], lambda: steps, True, active, None if is_squared else multipliers, segment)

    def _require_feasible_faces(self) -> None:
        faces, problem = self.problem.faces, self.problem
        if not faces or (weights := polyhedra.contradiction(list(faces.values()), problem.count)) is None:
            return
        used = {own: weight for own, weight in zip(faces, weights) if certain.sign(weight)}
        total = short_form([dot(used.values(), [faces[own].constant for own in used])])
        terms = [
            (f"{format_point([weight])} × {self._named(own)}".removeprefix("1 × "),) for own, weight in used.items()
        ]
        raise Undefined(
            "the problem is infeasible: no point satisfies all the constraints. With each written as g <= 0 or g = 0, "
            f"adding {plain_text(listed(terms))} gives {brief(total[1])} <= 0"
        )

    def _named(self, own: int) -> str:
        face = self.problem.faces[own]
        form = affine_formula(face.normal, face.constant, self.problem.labels)
        form = form if form and brief(form) == unparse(form) else None
        return f"constraint {own + 1}" + (f" ({brief(form)} {'=' if face.is_equation else '<='} 0)" if form else "")

    def _within_strict_limits(self, found: Optima) -> Optima:
        """The search has let each strict inequality be an equation too."""
        strict = [own for own, relation in enumerate(self.problem.relations) if relation == "<"]
        inside = [point for point in found.points if not self._active(found, point, strict)] if strict else found.points
        if inside:
            return found._replace(points=inside)
        words, edge = WORDINGS[self.problem.node.op], format_point(found.points[0][: self.count])
        if found.is_convex and not found.segment:
            raise NoOptimum(f"it is {words.least} only in the limit {edge}, which a strict inequality rules out")
        raise Unsettled(
            f"no {words.optimiser} could be certified: a strict inequality rules out the best point, {edge}"
        )

    def _active(self, found: Optima, point: Vector, places: Sequence[int]) -> list[int]:
        if self.quadratic:
            return [own for own in places if own in found.active]
        scalars, _, limits = self._written
        at = dict(zip(scalars.unknowns, point))
        known = {*found.active, *[own for own in places if limits[own].relation == "="]}
        return [own for own in places if own in known or not certain.sign(scalars.value(limits[own].args[0], at))]

    def active(self, point: Vector) -> list[int]:
        """The places of the scalar constraints that hold as equations at one of the optima."""
        return self._active(self.optima, point, range(len(self.problem.relations)))

    def _touching(self, point: Vector) -> dict[int, Face]:
        if self.quadratic:
            return {own: self.problem.faces[own] for own in self.active(point)}
        limits = {own: self._written[2][own] for own in self.active(point)}
        return {own: Face(self._gradient(g.args[0], point), ZERO, g.relation == "=") for own, g in limits.items()}

    def _gradient(self, node: Node, point: Vector) -> list[Number]:
        scalars = self._written[0]
        slopes = [scalars.derivative(node, unknown) for unknown in scalars.unknowns]
        return list(map(certain.determined, scalars.values(slopes, dict(zip(scalars.unknowns, point)))))

    def multipliers(self, point: Vector) -> list[Number]:
        """Some multipliers of all the scalar constraints at one of the optima. Raises Undefined if there are none."""
        if self.optima.multipliers is not None:
            return self.optima.multipliers
        if self.problem.domain:
            raise Undefined("a search over the integers has no multipliers")
        try:
            faces = self._touching(point)
            found = polyhedra.balancing(self._gradient(self._written[1][0], point), [*faces.values()]) if faces else []
        except Undefined:
            raise Undefined("no multipliers can be given, as a derivative has no value at the optimum") from None
        if found is None:
            raise Undefined("there are no multipliers: the constraints' gradients can't balance the objective's")
        weights = dict(zip(faces, found))
        return [weights.get(own, ZERO) for own in range(len(self.problem.relations))]

    def _unique_multipliers(self) -> list[Number]:
        sizes = map(self.problem.size_of, self.problem.programme.stated)
        stated, found = sum(rows * cols for rows, cols in sizes), []
        for point in self.optima.points:
            found.append(first := self.multipliers(point))
            faces = self._touching(point)
            watched = [position for position, own in enumerate(faces) if own < stated]
            if other := polyhedra.other_multipliers([*faces.values()], [first[own] for own in faces], watched):
                found.append([dict(zip(faces, other)).get(own, ZERO) for own in range(stated)])
        for other in found[1:]:
            if certain.compare_lists(found[0][:stated], other):
                both = f"{format_point(found[0][:stated])} and {format_point(other[:stated])}"
                raise Undefined(f"the multipliers are not unique: both {both} meet the KKT conditions")
        return found[0][:stated]


def _objective(problem: Stacked) -> Node:
    return minimised(problem.programme._replace(objective=problem.body))


def _squared(problem: Stacked) -> Node:
    """What is minimised, or its square if it is a norm."""
    objective = _objective(problem)
    return build.power(objective, build.TWO) if objective.op == "norm" else objective


def affine_formula(weights: Vector, constant: Number, labels: Sequence[Node], decimals: bool = False) -> Node | None:
    """The sum as it is written, if all its numbers are rational."""
    terms = []
    for x, factors in zip((*weights, constant), (*[((label, 1),) for label in labels], ())):
        if type(x) is not fmpq:
            return None
        terms += [Term(as_fraction(x), factors, decimals)] if x else []
    return write(terms)
