"""A search on numbers with constraints or several unknowns: its Lagrangian, its KKT conditions and their solution."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.terms import write
from derive.calculus.linear_system import LinearSystem
from derive.calculus.programmes import Lagrangian, column, gap
from derive.core import build, detail
from derive.core.errors import SheetError
from derive.core.programme import Programme
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.linalg import dense, elimination
from derive.exact.numbers import certain
from derive.exact.numbers.reals import ZERO, Number
from derive.exact.numbers.value import RATIONAL, Value
from derive.explain.worked.calculation import Task
from derive.explain.worked.duals import dual_steps, problem_lines
from derive.explain.worked.linearity import prepare_constants
from derive.explain.worked.numerals import is_printable
from derive.explain.worked.programme_names import posed, result_names
from derive.explain.worked.quantity import Quantity
from derive.explain.worked.worked_lagrange import by_lagrange
from derive.explain.worked.worked_searches import by_searching
from derive.explain.worked.worked_systems import solve_system
from derive.solve.outcomes import WORDINGS
from derive.solve.problem import entry_labels

if TYPE_CHECKING:
    from derive.explain.worked.planner import Planner
    from derive.solve.constrained.joint_search import JointSearch

_LETTERS = ("lambda", "mu", "nu", "alpha", "beta", "gamma", "eta", "rho", "kappa")
_MOST_EQUATIONS, _MOST_ELIMINATED, _MOST_LISTED, _TALLEST = 12, 5, 40, 3


def by_conditions(planner: Planner, task: Task, result: Quantity) -> None:
    """All the results of a programme share one working."""
    scope, node = task.scope, planner.derived.guarded(task.node)
    if node.op != "joint" or result.value.is_formula:
        return by_searching(planner, task, result)
    if (key := posed(scope, task.node)) not in planner.programmes:
        planner.programmes.add(key)
        prepare_constants(planner, task, list(key.unknowns))
        page = Page(planner, task, scope.evaluator.joint_search(node, scope.values))
        page.write()
        if page.ending:
            return page.conclude(result)
    is_quoted = any(task.label.name in planner.derived.depends_on(x) for x in planner.asked if x is not task.label)
    if task.label not in planner.stated or (is_quoted and not result.stays_exact):
        planner.calculate(task._replace(is_stated=True), result)
    return None


class Page:
    def __init__(self, planner: Planner, task: Task, search: JointSearch) -> None:
        self.planner, self.task, self.scope, self.search = planner, task, task.scope, search
        self.problem, self.programme = search.problem, search.problem.programme
        self.decimals = task.scope.in_decimals(task.node)
        # The value of each unknown and multiplier, and the same as a condition under which the lines hold.
        self.values: dict[Node, Value] = {}
        self.there: tuple[Node, ...] = ()
        # The caption of a last section, which is still to get the results.
        self.ending = ""
        sheet, typed = planner.sheet, posed(self.scope, task.node)
        formulas = {sheet.node(name): sheet.formula_or_given(name) or build.ZERO for name in sheet.definitions}
        self.named = {name: f for name, f in formulas.items() if f.op == "joint" and posed(self.scope, f) == typed}
        results = [*self.named.values(), task.node, *[part for node in planner.asked for part in node.walk()]]
        self.has_multipliers = any(f.goal == "multipliers" and posed(self.scope, f) == typed for f in results)

    def conclude(self, result: Quantity) -> None:
        """States the results that the sheet needs, with the digits that later lines quote."""
        planner, task = self.planner, self.task._replace(caption=(self.ending,), minor=True, is_stated=True)
        needed = {
            name: f for name, f in self.named.items() if name.name in planner.needed_whole and not self.scope.bound
        }
        for name, formula in (needed | {task.label: task.node}).items():
            own = result if name is task.label else planner.new_quantity(name, self.scope.value(name), self.decimals)
            planner.calculate(task._replace(label=name, node=formula, caption=()), own)
            planner.remember(name, own)
        planner.conclude(task._replace(minor=False))

    def suppose(self, name: Node, function: Node, point: Sequence[Number], weights: dict[Node, Number]) -> None:
        """Makes the lines that follow speak of one solution of the conditions."""
        values = self.problem.split(point) | {letter: Value.of([x]) for letter, x in weights.items()}
        there = [build.compare("=", letter, value.exact() or build.dots()) for letter, value in values.items()]
        self.there = (build.make("logic", build.compare("=", name, function), *there, kind="and"),)

    def section(self, caption: str, *steps: Step) -> None:
        def shown(line: Node) -> Node:
            return Node("phrase", tuple(map(shown, line.args))) if line.op == "phrase" else self.scope.shown(line)

        lines = [step.with_lines(shown) for step in steps if all(map(is_printable, step.lines))]
        if lines:
            self.planner.note(Step((caption,), substeps=tuple(lines)), self.task.minor)

    def write(self) -> None:
        search, problem = self.search, self.problem
        is_brief = self.task.minor or self.scope.is_in_loop or any(map(self.scope.binding, self.programme.unknowns))
        if problem.is_solving:
            return None if self._by_elimination(problem.body) else self.section("Solve", *search.whole.explain())
        is_free = problem.is_plain and not search.letters
        point = search.whole.value.cells if is_free else search.optima.points[0]
        reasons = list((search.whole if is_free else search.optima).explain())
        with suppress(SheetError):
            weights = [] if is_free else search.multipliers(point)
            if not is_brief and not problem.domain:
                if not is_free and by_lagrange(self):
                    return None
                return self._in_full(point, weights, reasons)
        if problem.constraints and not problem.domain:
            reasons += self._active_set(problem.constraints, search.active(point))
        return self.section("The optimum", *reasons)

    def _in_full(self, point: Sequence[Number], weights: Sequence[Number], reasons: list[Step]) -> None:
        planner, search, problem = self.planner, self.search, self.problem
        # A strict inequality is never active.
        strict = tuple(test for test in self.programme.stated if "=" not in test.relation and not self.has_multipliers)
        stated = tuple(test for test in self.programme.stated if test not in strict)
        weak = self.programme._replace(stated=stated, implied=(*self.programme.implied, *strict))
        own = Lagrangian.constraints_of(weak)
        lagrangian = Lagrangian(weak, self.letters(len(stated) == (len(own) if all(c.is_scalar for c in own) else 1)))
        blocks = dict(zip(problem.constraints, self._in_blocks(weights)))
        self.values = problem.split(point)
        name = planner.unused_letter("L") if lagrangian.constraints else self.objective_name()
        self._bind(lagrangian, [blocks[constraint] for constraint in lagrangian.constraints], name)
        slopes = {u: build.make("diff" if u.is_scalar else "grad", name, u) for u in self.programme.unknowns}
        function = lagrangian.function if lagrangian.constraints else self.programme.objective
        formulas = {u: self._slope(build.with_argument(slope, 0, function)) for u, slope in slopes.items()}
        stationary = [self._line(slopes[u], Link("=", formulas[u]), Link("=", build.ZERO)) for u in slopes]
        if not lagrangian.constraints:
            self.section("Set each derivative to zero", *stationary)
            is_quadratic = problem.is_plain and problem.degree(problem.body) <= 2
            self.section("The optimum", *reasons)
            if is_quadratic:
                self._by_elimination(problem.derivative("grad", problem.body))
            return
        self.section("Slack variables", *self._lifting())
        self.section("Lagrangian", *self._lagrangian(lagrangian, name))
        self.section(
            "KKT conditions" if lagrangian.inequalities else "Lagrange's conditions",
            *self._conditions(lagrangian, stationary),
        )
        active = search.active(point)
        steps = self._active_set(lagrangian.constraints, active)
        steps += self._system(lagrangian, active) if search.quadratic else []
        steps += [Step(("The conditions are met by",)), *self._solution(lagrangian)]
        self.section("Active set" if lagrangian.inequalities else "Solve the conditions", *steps)
        self.section("Check", *self._check(lagrangian, point, active), *reasons)
        if search.quadratic and search.optima.multipliers is not None:
            with suppress(SheetError):
                self.section("Dual problem", *dual_steps(self, lagrangian, name, formulas))

    def objective_name(self) -> Node:
        typed = Programme.of(self.task.node).objective
        return typed if typed.op == "name" else self.programme.objective

    def letters(self, is_one: bool) -> Iterator[str]:
        """Names for multipliers. The sheet's own name for them comes first, if one letter stands for just those."""
        own = [name.name for name, formula in self.named.items() if formula.goal == "multipliers"]
        yield from own[:1] if is_one and not self.scope.bound else ()
        taken = {unknown.name for unknown in self.programme.unknowns}
        yield from (name for name in _LETTERS if self.planner.unused_letter(name).name == name and name not in taken)
        while True:
            yield self.planner.new_letter("lambda").name

    def _in_blocks(self, numbers: Sequence[Number]) -> list[Value]:
        """A number for each scalar constraint, in the shapes of the constraints."""
        rest, sizes = iter(numbers), map(self.problem.size_of, self.problem.constraints)
        return [Value(rows, cols, list(islice(rest, rows * cols))) for rows, cols in sizes]

    def _bind(self, lagrangian: Lagrangian, blocks: list[Value], name: Node) -> None:
        whole = [Value.of([block.cells[0] for block in blocks])] if len(lagrangian.letters) < len(blocks) else blocks
        self.values.update(zip(lagrangian.letters, whole))
        pairs = zip(self.values.items(), lagrangian.solution())
        there = [build.compare("=", letter, value.exact() or self.scope.shown(node)) for (letter, value), node in pairs]
        defined = [build.compare("=", name, self.scope.shown(lagrangian.function))] * bool(lagrangian.constraints)
        self.there = (build.make("logic", *defined, *there, kind="and"),)

    def value(self, node: Node) -> Value:
        """The node's value at the optimum."""
        return self.scope.evaluator.value(node, {**self.scope.values, **self.values})

    def _slope(self, derivative: Node) -> Node:
        """Raises SheetError unless the derivative has a value at the optimum, as it has not on a kink."""
        derived = self.planner.derived
        if any(map(certain.quick_sign, self.value(derivative).cells)):
            raise SheetError("the optimum is not a stationary point")
        slope = derived.final_form(derived.tidied(transform(derived.lower(derivative), self._if_symmetric)))
        is_level = slope.is_scalar and set(self.programme.unknowns).isdisjoint(slope.free)
        return _multiplied_out(Simplifier(self.planner.sheet), slope) if is_level else slope

    def _if_symmetric(self, part: Node) -> Node:
        """Q for Qᵀ, where the numbers make them equal."""
        if part.op != "transpose" or (matrix := part.args[0]).op != "name" or matrix in self.programme.unknowns:
            return part
        return (
            matrix
            if not matrix.shape.is_column
            and not matrix.shape.is_row
            and self.scope.value(part).equals(self.scope.value(matrix))
            else part
        )

    def _line(self, start: Node, *links: Link) -> Step:
        kept = [link for link, before in zip(links, (start, *[link.node for link in links])) if link.node is not before]
        return Step((), start, tuple(kept), supposes=self.there)

    def stated(self, label: Node, value: Value, *more: Link) -> Step:
        quantity = self.planner.new_quantity(label, value, self.decimals)
        is_exact = all(quantity.quoted(i, j, exactly=True)[1] for i, j in quantity.cells)
        form = quantity.exact_form()
        if value.cols == 1 and value.rows > _TALLEST:
            form = build.transpose(
                build.matrix([build.dots() if x.op == "dots" else x for x in form.args], len(form.args))
            )
        return self._line(label, Link("=" if is_exact else "≈", form), *more)

    def _solution(self, lagrangian: Lagrangian) -> Iterator[Step]:
        """The value of each unknown and multiplier, under the sheet's name for it where it has one."""
        sheet, typed = self.planner.sheet, Programme.of(self.task.node)
        names = {} if self.scope.bound else dict(zip(typed.unknowns, result_names(sheet, typed)))
        names |= {letter: sheet.node(letter.name) for letter in lagrangian.letters if letter.name in sheet.definitions}
        self.planner.stated.update(names.values())
        for letter, value in self.values.items():
            name = names.get(letter, letter)
            step = self.stated(name, value)
            yield step if name.name.startswith(letter.name) else self._line(letter, Link("=", name), *step.links)

    def _lifting(self) -> Iterator[Step]:
        pairs: list[Phrase] = [
            (letter, " for ", self.scope.shown(kink)) for kink, letter in self.search.letters.items()
        ]
        if pairs:
            yield Step(("Write ", *listed(pairs), ". The same optimum is then that of a problem with no kinks:"))
            goal = "maximise" if self.programme.goal == "argmax" else "minimise"
            yield from problem_lines(goal, self.programme.objective, self.problem.constraints)

    def _lagrangian(self, lagrangian: Lagrangian, name: Node) -> Iterator[Step]:
        flipped = "To maximise the objective, minimise its negative. " * (self.programme.goal == "argmax")
        pairs: list[Phrase] = [(weight, " for ", self.scope.shown(part)) for weight, part in lagrangian.pairs]
        is_one = len(pairs) == 1 and lagrangian.letters[0].is_scalar
        yield Step((flipped + ("Take a multiplier " if is_one else "Take multipliers "), *listed(pairs), "."))
        yield self._line(name, Link("=", lagrangian.function))

    def _conditions(self, lagrangian: Lagrangian, stationary: list[Step]) -> Iterator[Step]:
        groups = {
            "Stationarity:": stationary,
            "Feasibility:": [self._line(c.args[0], Link(c.relation, c.args[1])) for c in lagrangian.constraints],
            "Dual feasibility:": [self._line(weight, Link(">=", build.ZERO)) for weight, _ in lagrangian.inequalities],
            "Complementary slackness:": [
                self._line(build.mul(weight, _unsigned(gap(constraint))), Link("=", build.ZERO))
                for weight, constraint in lagrangian.inequalities
            ],
        }
        for caption, lines in groups.items():
            yield from (Step((caption,)), *lines) if lines else ()

    def _active_set(self, shown: Sequence[Node], active: Sequence[int]) -> list[Step]:
        marks = self._in_blocks([ZERO + (own in active) for own in range(len(self.problem.relations))])
        parts: list[Phrase] = []
        blocks = [pair for pair in zip(self.problem.constraints, marks) if pair[0] in shown and pair[0].relation != "="]
        for constraint, mark in blocks:
            places, whole = [(str(k),) for k, x in enumerate(mark.cells, 1) if x], self.scope.shown(constraint)
            entries: Phrase = ("entries " if places[1:] else "entry ", *listed(places), " of ")
            if len(places) > _MOST_LISTED or mark.cols > 1:
                entries = (f"{len(places)} of the {len(mark.cells)} entries of ",)
            if len(places) == len(mark.cells):
                entries = ("every entry of ",) if places[1:] else ()
            parts += [(*entries, whole)] if places else []
        if not parts:
            return [Step(("No inequality is active, so their multipliers are zero.",))] if blocks else []
        rest = " The other inequalities are slack, so their multipliers are zero."
        rest *= any(not all(mark.cells) for _, mark in blocks)
        return [Step(("Equality holds in ", *listed(parts, ", in ", ", and in "), "." + rest))]

    def _system(self, lagrangian: Lagrangian, active: Sequence[int]) -> Iterator[Step]:
        """For a quadratic programme, the linear equations that the active set makes of the conditions."""
        from derive.solve.constrained.joint_search import affine_formula

        search, problem = self.search, self.problem
        if not search.quadratic or search.optima.multipliers is None:
            return
        (hessian, linear), faces = search.quadratic, [problem.faces[own] for own in active]
        weights = dict(zip(lagrangian.constraints, (weight for weight, _ in lagrangian.pairs)))
        letters = [x for c in problem.constraints for x in entry_labels(weights.get(c, c), *problem.size_of(c))]
        labels = [*problem.labels, *[letters[own] for own in active]]
        rows = [([*row, *[face.normal[k] for face in faces]], x) for k, (row, x) in enumerate(zip(hessian, linear))]
        rows += [([*face.normal, *[ZERO] * len(faces)], face.constant) for face in faces]
        lines = []
        for row, constant in rows if len(rows) <= detail.shown(_MOST_EQUATIONS, 60) else ():
            sign = next((certain.sign(x) for x in row if x), 0)
            sides = [([sign * x for x in row], ZERO, labels), ([], -sign * constant, [])] if sign else []
            lines += [[affine_formula(*side, self.decimals) for side in sides]] if sides else []
        if lines and all(left and right for left, right in lines):
            yield Step(("Stationarity and the constraints that hold with equality are then linear equations:",))
            yield from (self._line(left, Link("=", right)) for left, right in lines if left and right)
        else:
            yield Step((f"Stationarity and the constraints that hold with equality are {len(rows)} linear equations.",))

    def _check(self, lagrangian: Lagrangian, point: Sequence[Number], active: Sequence[int]) -> Iterator[Step]:
        problem = self.problem
        gaps = [x for node in problem.gaps for x in problem.at(node, point).cells]
        blocks = dict(
            zip(problem.constraints, self._in_blocks([ZERO if k in active else x for k, x in enumerate(gaps)]))
        )
        for _, constraint in lagrangian.inequalities:
            if any(blocks[constraint].cells) and _unsigned(gap(constraint)) not in self.values:
                yield self.stated(gap(constraint), blocks[constraint], Link("<=", build.ZERO))
        signs = "Every constraint holds, and no multiplier of an inequality is negative." * bool(
            lagrangian.inequalities
        )
        if words := " ".join([signs, *[str(step.caption[0]) for step in self.by_convexity()]]).strip():
            yield Step((words,))

    def by_convexity(self) -> Iterator[Step]:
        if self.search.optima.is_convex:
            words = WORDINGS[self.programme.goal]
            kind = "linear" if self.problem.degree(self.problem.body) <= 1 else words.convex
            yield Step(
                (f"The objective is {kind} and the feasible set is convex, so this is a global {words.optimiser}.",)
            )

    def _by_elimination(self, zero: Node) -> bool:
        """Solves a small linear system in print, if that is what makes the node zero."""
        problem, planner = self.problem, self.planner
        if problem.degree(zero) > 1 or not 1 < problem.count <= _MOST_ELIMINATED or self.programme.goal == "solutions":
            return False
        system = LinearSystem.of_equation(planner.derived, zero, problem.unknown)
        matrix, right = problem.at(system.matrix), problem.at(build.neg(zero))
        if dense.augmented(matrix, right).kind != RATIONAL or elimination.rank(matrix) < problem.count:
            return False
        sides = [planner.new_quantity(zero, side, self.decimals) for side in (matrix, right)]
        if not all(side.is_short_rational and max(side.size) <= _MOST_ELIMINATED + 1 for side in sides):
            return False
        unknowns, (left, constants) = build.matrix(problem.labels), [side.exact_form() for side in sides]
        if not matrix.equals(dense.identity(problem.count)):
            planner.remark("In matrix form, the equations are")
            planner.note(Step((), build.compare("=", build.times(left, unknowns), constants)))
        names = [] if self.scope.bound else result_names(planner.sheet, Programme.of(self.task.node))
        solved = build.times(build.make("inv" if matrix.rows == matrix.cols else "pinv", left), constants)
        whole = planner.new_quantity(unknowns, self.search.whole.value, self.decimals)
        task = Task(
            column(names) if names else solved, solved, self.scope, ("Solve the linear system",), self.task.minor
        )
        solve_system(planner, task._replace(is_stated=True), whole, left, constants, unknowns, stated=True)
        planner.stated.update(names)
        return True


def _multiplied_out(tidy: Simplifier, node: Node) -> Node:
    """A sum without the common factors that tidying takes out of some of its terms."""
    terms = []
    for term in tidy.terms(node):
        is_bracket = len(term.factors) == 1 and term.factors[0][1] == 1 and term.factors[0][0].op in ("add", "sub")
        terms += [part.scaled(term.coefficient) for part in tidy.terms(term.factors[0][0])] if is_bracket else [term]
    return write(terms)


def _unsigned(node: Node) -> Node:
    return node.args[0] if node.op == "neg" else node
