"""A programme as a problem in one vector, which holds the entries of all its unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from derive.calculus.linear_system import LinearSystem
from derive.calculus.programmes import Stack, column, equations, gap, is_constraint, shared_domain
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.programme import SCALAR_DOMAINS, Programme
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.interpreter import Bindings, Interpreter
from derive.exact.linalg import dense
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.reals import ZERO, Number, dot
from derive.exact.numbers.value import Value
from derive.solve.optimise import polyhedra
from derive.solve.optimise.polyhedra import Face
from derive.solve.problem import Problem, entry_labels
from derive.solve.quoting import format_point
from derive.solve.scalarised import Scalars


class Stacked(Problem):
    """`typed` is the programme as the sheet has it. `programme` is opened, and may have more unknowns after its."""

    def __init__(self, interpreter: Interpreter, typed: Programme, programme: Programme, bindings: Bindings) -> None:
        self.typed, self.programme = typed, programme
        self.is_solving = typed.goal in ("solve", "solutions")
        stated = () if self.is_solving else programme.stated
        # With no more than a declaration to keep to, it is a plain search.
        domain = None if stated else shared_domain(programme)
        self.is_plain = domain == "" or (domain is not None and "integer" in domain)
        self.constraints = [] if self.is_plain else [*stated, *filter(is_constraint, programme.implied)]
        self.tests = [] if self.is_plain else [part for part in programme.implied if not is_constraint(part)]
        self.stack = Stack(programme.unknowns, programme.result(0), *bindings)
        sides = (column(equations(programme)), build.ZERO) if self.is_solving else (programme.objective,)
        node = build.make(typed.goal, self.stack.vector, *map(self.stack.put, sides), domain=domain or "")
        super().__init__(interpreter, node, bindings)
        self.subject, self.kind = typed.objective, self.kind if self.is_plain else "feasible"
        self.gaps = [self.opened(self.stack.put(gap(constraint))) for constraint in self.constraints]
        self.label = typed.unknowns[0] if len(typed.unknowns) == 1 else column(typed.unknowns)
        if not self.is_plain:
            is_whole = self.count == 1 and SCALAR_DOMAINS["integer"](programme.unknowns[0]) in self.tests
            self.domain = "integer" if is_whole else ""

    def size_of(self, node: Node) -> tuple[int, int]:
        sides = (self.interpreter.value(side(node), self.bindings) for side in (build.rows, build.cols))
        rows, cols = (elementary.whole_number(side.cells[0], "a size") for side in sides)
        return rows, cols

    @cached_property
    def labels(self) -> list[Node]:
        return [label for unknown in self.programme.unknowns for label in entry_labels(unknown, *self.size_of(unknown))]

    @cached_property
    def inputs(self) -> list[Value]:
        parts = (self.body, *self.gaps, *[self.opened(self.stack.put(test)) for test in self.tests])
        others = {free: None for part in parts for free in part.free if free.name != self.unknown.name}
        return [self.interpreter.value(free, self.bindings) for free in others]

    @cached_property
    def relations(self) -> list[str]:
        """How each entry of each gap compares with zero: =, < or <=."""
        sizes = [self.size_of(gap(constraint)) for constraint in self.constraints]
        kinds = [constraint.relation.replace(">", "<") for constraint in self.constraints]
        return [kind for kind, (rows, cols) in zip(kinds, sizes) for _ in range(rows * cols)]

    def split(self, point: Sequence[Number]) -> dict[Node, Value]:
        """The value of each unknown that the point has entries for."""
        found, rest = {}, list(point)
        for unknown in self.programme.unknowns:
            rows, cols = self.size_of(unknown)
            if len(rest) >= rows * cols:
                found[unknown], rest = Value(rows, cols, rest[: rows * cols]), rest[rows * cols :]
        return found

    def require_value(self, point: Sequence[Number]) -> None:
        """Raises Undefined also where a condition fails that the search itself has not kept to."""
        bindings = {**self.bindings, **dict(zip(self.typed.unknowns, self.split(point).values()))}
        for part in (self.typed.objective, *[side for stated in self.typed.stated for side in stated.args]):
            self.interpreter.value(part, bindings)
        for part, put_in in zip(self.typed.implied, self.programme.implied):
            is_kept = is_constraint(put_in) and (put_in.relation == "=" or not self.is_solving)
            if not is_kept and not certain.sign(self.interpreter.value(_as_one(part), bindings).cells[0]):
                raise Undefined(f"{brief(part)} does not hold")

    @cached_property
    def faces(self) -> dict[int, Face]:
        """The linear ones among the scalar constraints, by their places."""
        found, start = dict[int, Face](), 0
        for constraint, node in zip(self.constraints, self.gaps):
            rows, cols = self.size_of(constraint)
            if self.degree(node) <= 1:
                system = LinearSystem.of_equation(self.interpreter.derived, column([node]), self.unknown)
                normals, constants = dense.rows_of(self.at(system.matrix)), self.at(node).cells
                is_equation = constraint.relation == "="
                found.update(enumerate([Face(*pair, is_equation) for pair in zip(normals, constants)], start))
            start += rows * cols
        return found

    def written_limits(self, body: Node) -> tuple[Scalars, list[Node], list[Node]]:
        """As `written_out`, and each scalar constraint as a comparison with zero."""
        scalars, nodes = self.written_out(column([body, *self.gaps]))
        start = len(nodes) - len(self.relations)
        limits = [build.compare(kind, node, build.ZERO) for kind, node in zip(self.relations, nodes[start:])]
        return scalars, nodes[:start], limits

    def written_equations(self) -> tuple[Scalars, list[Node]]:
        scalars, nodes, limits = self.written_limits(self.body)
        scalars.limits = [limit for limit in limits if limit.relation != "="]
        return scalars, nodes

    def within_limits(self, point: Value, directions: Value) -> list[list[Number]] | None:
        inequalities = [own for own, relation in enumerate(self.relations) if relation != "="]
        if not inequalities and not self.tests:
            return None
        if self.tests or not self.faces.keys() >= set(inequalities):
            raise Unsettled("the equations have infinitely many solutions, and the feasible ones can't be listed")
        faces = [self.faces[own] for own in inequalities]
        normals = polyhedra.in_basis(directions, [face.normal for face in faces])
        limits = [Face(normal, face.constant + dot(face.normal, point.cells)) for normal, face in zip(normals, faces)]
        if (found := polyhedra.minimum(None, [ZERO] * directions.cols, limits)) is None:
            return []
        first = dense.add(point, dense.product(directions, Value.of(found.point))).cells
        active = [face.normal for face, slack in zip(faces, found.slacks) if not certain.sign(slack)]
        if direction := polyhedra.free_direction(directions, active, range(self.count)):
            ends = " and ".join(map(format_point, (first, polyhedra.farthest(first, direction, faces, found.slacks))))
            if "<" in self.relations:
                raise Unsettled("the feasible solutions can't be listed: there are infinitely many, or none")
            raise Undefined(f"there are infinitely many feasible solutions: every point between {ends}")
        return [list(first)]


def _as_one(condition: Node) -> Node:
    return build.make("logic", condition, kind="and")
