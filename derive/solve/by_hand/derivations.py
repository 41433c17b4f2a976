"""The derivation of each search of a sheet, and formulas with their searches replaced by what those come to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.log_laws import has_log_law
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, rebound_names
from derive.core.errors import SheetError
from derive.core.names import is_stated
from derive.core.operations import ALL_SEARCHES, ITERATIONS, LIMITING, SUBSTITUTIONS
from derive.core.programme import Programme
from derive.core.steps import Step
from derive.core.substitute import substitute, transform, unfold
from derive.core.tree import Node
from derive.exact.interpreter import Interpreter
from derive.exact.numbers.value import Value
from derive.solve.by_hand.covariances import best_covariance
from derive.solve.by_hand.equation_solving import solve_equation
from derive.solve.by_hand.one_entry import with_entry_in_place
from derive.solve.by_hand.plain_conditions import tests_for
from derive.solve.by_hand.plain_ranks import rank_or_null_space
from derive.solve.by_hand.provisos import FAILURES, Background, Provisos, Stuck
from derive.solve.by_hand.rearranging import Algebra, simplified
from derive.solve.by_hand.stationary import Optimisation
from derive.solve.by_hand.symbolic_programmes import work_out
from derive.solve.by_hand.textbook_order import in_order
from derive.solve.by_hand.workroom import Tests, Worked, Workroom
from derive.solve.by_hand.write_up import Derivation, WriteUp

_LONGEST, _BITS = 400, 200
_SIGNS = {"positive": ">", "nonnegative": ">="}


class ClosedForm(NamedTuple):
    """A formula with no search in it, and the conditions under which it is right."""

    formula: Node
    conditions: tuple[Node, ...]
    # Before it was simplified.
    substituted: Node


class Derivations:
    def __init__(self, interpreter: Interpreter, sought: frozenset[str] = frozenset()) -> None:
        self.interpreter, self.derived, self.sheet = interpreter, interpreter.derived, interpreter.sheet
        # In a `Workroom`: the names of the unknowns, and the conditions of the searches that its formulas read.
        self.sought, self.needs = sought, list[Node]()
        # The workings that stand above an earlier claim.
        self.printed: set[tuple[Step, ...]] = set()
        self._reads = Dependencies(self._meaning)

    def on(self, derived: Derived, sought: frozenset[str]) -> Derivations:
        """The derivations of a copy of the sheet, made for a programme with these unknowns."""
        inner = Derivations(type(self.interpreter)(derived), sought)  # type: ignore[call-arg]
        inner.needs = self.needs if self.sought else []
        return inner

    @cached_method
    def of(self, search: Node) -> Derivation | None:
        """The derivation of a search, a rank or a null space, in the sheet's names; None if no rule gives one."""
        with suppress(*FAILURES):
            if search.op in ("rank", "nullspace"):
                return rank_or_null_space(Algebra(Provisos(self._background())), search)
            is_optimum, unknown = search.op in ("argmin", "argmax"), search.args[0]
            # An optimum is first sought past a closed bound, where the unknown's declaration does not hold.
            is_closed = is_optimum and unknown.op == "name" and "nonnegative" in self.sheet.properties(unknown.name)
            if search.op == "joint" or is_closed:
                return self._result(search)
            found = self.within(search, Programme.of(search).implied, ())
            return found or (self._result(search) if search.op != "solutions" and not unknown.is_scalar else None)
        return None

    @cached_method
    def within(self, search: Node, bounds: Tests, known: Tests) -> Derivation | None:
        """The derivation of a search for one unknown within bounds, where other tests are known to hold."""
        attempts: list[Callable[[WriteUp], Derivation]] = [self._equation]
        if search.op not in ("solve", "solutions"):
            attempts = [partial(self._optimum, prefers_logarithm=choice) for choice in (True, False)]
        for attempt in attempts:
            with suppress(*FAILURES):
                return attempt(WriteUp(self.derived, self._background(search.args[0].name, known), search, bounds))
        return None

    def algebra(self, unknown: Node, known: Tests = ()) -> Algebra:
        return Algebra(Provisos(self._background(unknown.name), unknown, known), unknown)

    def in_unknowns(self, node: Node) -> Node:
        """The node with every name put in that reads a programme's unknowns. Its conditions are added to `needs`."""
        opened = self._unfolded(self._closed(self.derived.lower(node)), set(self.sought))
        if opened.contains(*ALL_SEARCHES, *ITERATIONS):
            raise Stuck
        return self._stripped(opened, self.needs)

    def _optimum(self, work: WriteUp, prefers_logarithm: bool) -> Derivation:
        search = work.search
        (objective,), inherited = self._opened(search)
        if prefers_logarithm and not self._is_likelihood(work, objective):
            raise Stuck
        has_inner_search = any(
            part.op in ALL_SEARCHES and work.unknown.name in self.derived.depends_on(part)
            for part in self.derived.parts(self.derived.lower(search.args[1]))
        )
        self._inherit(work, inherited, objective)
        if not work.unknown.is_scalar and any(
            part.op == "det" and work.unknown in part.args for part in objective.walk()
        ):
            return best_covariance(work, objective, prefers_logarithm)
        is_put_in = has_inner_search or search.args[1].op in SUBSTITUTIONS or self.derived.has_integral(search.args[1])
        return Optimisation(work, objective, is_put_in).derive(prefers_logarithm)

    @cached_method
    def programme(self, programme: Programme) -> Worked | None:
        with suppress(*FAILURES):
            names = [
                name
                for name in self.sheet.definitions
                if (search := self.sheet.formula_or_given(name)) and search.goal == "multipliers"
                if self.asked(self.derived.lower(search)) == programme
            ]
            return work_out(Workroom(self), programme, names)
        return None

    def asked(self, search: Node) -> Programme:
        """A search's programme. The multipliers of −f come from the maximisation of f, if the sheet has that."""
        programme, tidy = Programme.of(search), Simplifier(self.sheet)
        for other in map(Programme.of, self.names) if search.goal == "multipliers" else ():
            is_alike = other._replace(objective=programme.objective) == programme._replace(goal="argmax")
            if is_alike and not tidy.terms(build.add(other.objective, programme.objective)):
                return other
        return programme

    @cached_property
    def names(self) -> dict[Node, Node]:
        """The sheet's name for each search that has one."""
        typed = {entry.formula: entry.node for entry in self.sheet.definitions.values() if not entry.given}
        return {
            self.derived.lower(search): name for search, name in typed.items() if search and search.op in ALL_SEARCHES
        }

    def _result(self, search: Node, in_names: bool = False) -> Derivation:
        """One result of a programme. It reads the other results by their names, if the sheet has those."""
        programme = self.asked(search)
        if (found := self.programme(programme)) is None:
            raise Stuck
        if search.goal != "multipliers":
            answer = found.values[programme.unknowns[search.position]]
        elif set(programme.stated) <= found.multipliers.keys():
            parts = [found.multipliers[test] for test in programme.stated]
            is_list = all(part.is_scalar for part in parts)
            answer = build.scalar_or_matrix(parts) if is_list or not parts[1:] else build.make("vcat", *parts)
        else:
            raise Stuck
        if not self.sheet.may_match(answer.shape, search.shape):
            raise Stuck
        names = self.result_names(programme)
        answer = found.at_values(substitute(answer, names))
        # A result's own conditions can't go by its name, except in print.
        conditions = tuple(found.at_values(substitute(test, names if in_names else {})) for test in found.conditions)
        doubts = tuple(map(found.at_values, found.doubts))
        return Derivation((answer,), found.region + conditions, found.steps, found.region + doubts)

    def at_the_givens(self, search: Node) -> Value | None:
        """A result's formula in numbers, if those solve the equations or make each derivative zero."""
        if search.op != "joint":
            return self._over_a_search(search) if search.op in ("argmin", "argmax") else None
        programme, found = Programme.of(search), self.of(search)
        worked = self.programme(programme) if found and search.goal == programme.goal else None
        if self.derived.free_symbols(search):
            return None
        if not found or not worked or worked.region or (programme.stated and programme.goal != "solve"):
            return None
        point = {unknown: worked.at_values(unknown) for unknown in programme.unknowns}
        slopes = [build.make("grad", programme.objective, unknown) for unknown in point]
        zeros = [build.sub(*equation.args) for equation in programme.stated] or slopes
        tests = [*found.conditions, *[build.at(test, point) for test in programme.implied]]
        with suppress(SheetError):
            gaps = [x for zero in zeros for x in self.interpreter.value(build.at(zero, point)).balls(_BITS)]
            if all(map(self.interpreter.truth, tests)) and all(gap.contains(0) for gap in gaps):
                return self.interpreter.value(found.answers[0])
        return None

    def _over_a_search(self, search: Node) -> Value | None:
        """The best of an inner optimum, by its formula, if the certified inner search finds its neighbours worse."""
        unknown, objective = search.args
        is_nested = unknown.is_scalar and self.reads_search(objective) and not self.derived.free_symbols(search)
        if not is_nested or not (found := self.of(search)) or any(unknown in test.free for test in found.conditions):
            return None
        (best,), worse = found.answers, ">" if search.op == "argmin" else "<"
        with suppress(SheetError):
            step = build.div(build.ONE if best is build.ZERO else best, build.number(64))
            near = [build.at(objective, {unknown: move(best, step)}) for move in (build.add, build.sub)]
            tests = [build.compare(worse, value, build.at(objective, {unknown: best})) for value in near]
            if all(map(self.interpreter.truth, (*found.conditions, *tests))):
                return self.interpreter.value(best)
        return None

    def result_names(self, programme: Programme) -> dict[Node, Node]:
        """The sheet's name for the value of each unknown that has one."""
        own = [search for search in self.names if search.goal != "multipliers" and Programme.of(search) == programme]
        return {programme.unknowns[search.position]: self.names[search] for search in own}

    def _is_likelihood(self, work: WriteUp, objective: Node) -> bool:
        """Whether it is a product for which it is needless, or usual, to look only where each factor is positive."""
        terms = work.algebra.tidy.terms(objective)
        factors = work.algebra.split(terms[0])[1].factors if len(terms) == 1 else ()
        if [(base.kind, power) for base, power in factors] in ([], [("sum", 1)]):
            return False
        if all(work.provisos.side(base) == 1 for base, _ in factors):
            return any(has_log_law(base) and base.function != "sqrt" for base, _ in factors)
        # With numbers, the certified search shows that nothing outside is better.
        is_in_numbers = any(power > 1 for _, power in factors) and not self.derived.free_symbols(work.search)
        has_powers = any(base.op == "pow" or base.kind == "prod" for base, _ in factors)
        return work.search.op == "argmax" and (has_powers or (is_in_numbers and len(factors) > 1))

    def _equation(self, work: WriteUp) -> Derivation:
        sides, inherited = self._opened(work.search)
        left, right = (unfold(side, self._table_entry) for side in sides)
        self._inherit(work, inherited, left, right)
        return solve_equation(work, left, right)

    def _table_entry(self, name: str) -> Node | None:
        """The number that the model states for a probability, which is shorter than its name."""
        formula = self._meaning(name) if name in self.sheet.quoted else None
        return formula if formula and not formula.free else None

    def _inherit(self, work: WriteUp, conditions: list[Node], *formulas: Node) -> None:
        """Takes on the conditions of the searches inside. They may not narrow the search."""
        varying = [test for test in conditions if work.provisos.varies(test)]
        for test in conditions:
            if test not in varying:
                work.provisos.require(test)
        if varying:
            work.admit(*[formula for formula in formulas if formula.op != "norm"])
        if not all(map(work.provisos.holds, varying)):
            raise Stuck

    def _opened(self, search: Node) -> tuple[list[Node], list[Node]]:
        """The search's formulas in terms of its unknown and the names that don't change with it, and what they need."""
        unknown, changing = search.args[0], {search.args[0].name, *self.sought}
        sides = [self._closed(self.derived.lower(side)) for side in search.args[1:]]
        opened = [self._unfolded(side, changing) for side in sides]
        if search.args[1].op == "at" and unknown.op == "local":
            opened = [with_entry_in_place(Simplifier(self.sheet), side, unknown) for side in opened]
        if any(part.contains(*ALL_SEARCHES, *ITERATIONS) or sum(1 for _ in part.walk()) > _LONGEST for part in opened):
            raise Stuck
        needs: list[Node] = []
        # An `at` opens every name that reads what it changes, though outside it, as g in x − t·g, the name holds.
        held = {name for side in sides for name in self._reads.of(side, frozenset([unknown.name]))}
        held = {
            name for name in held if self._meaning(name) and changing.isdisjoint(self._reads.of(self.sheet.node(name)))
        }
        names = {self._unfolded(node, changing, sides): node for node in map(self.sheet.node, sorted(held))}

        def named(part: Node) -> Node:
            return (
                names[part] if part in names and part.args else build.rebuild(part, [named(arg) for arg in part.args])
            )

        return [self._stripped(named(side), needs, unknown.name) for side in opened], needs

    def _unfolded(self, node: Node, changing: set[str], beside: Sequence[Node] = ()) -> Node:
        """The node with the definitions put in that read a name which changes, here or in an `at`."""
        names = [name for tree in (node, *beside) for name in self._reads.of(tree)]
        trees = [node, *beside, *filter(None, map(self._meaning, names))]
        rebound = {name for tree in trees for part in tree.walk() for name in rebound_names(part)}

        def meaning(name: str) -> Node | None:
            formula = None if name in changing else self._meaning(name)
            is_changed = formula and not (changing | rebound).isdisjoint(self._reads.of(formula))
            return formula if is_changed else None

        return unfold(node, meaning)

    @cached_method
    def _meaning(self, name: str) -> Node | None:
        formula = self.derived.meaning(name)
        return formula and self._closed(formula)

    @cached_method
    def _closed(self, node: Node) -> Node:
        """The node with each search that has a derivation replaced by its answer, which carries its conditions."""
        if node.op in ALL_SEARCHES:
            found = self.of(node) if "solutions" not in (node.op, node.goal) else None
            return node if found is None else build.make("needs", *found.answers, *found.conditions, build.ONE)
        if node.op in LIMITING:
            taken = self.derived.integrals.closed(self.derived.integrals.opened(node))
            return build.make("needs", taken.formula, *taken.conditions, build.ONE)
        if node.op in ITERATIONS and self.reads_search(node):
            raise Stuck
        if node.op in ITERATIONS or not node.args:
            return node
        closed = build.rebuild(node, [self._closed(arg) for arg in node.args])
        if node.op not in SUBSTITUTIONS or not (
            self.reads_search(node.args[0]) or self.derived.has_integral(node.args[0])
        ):
            return closed
        # The derivation may have used what the sheet says of a name, which its new value need not have.
        assumed = {name for known in self.sheet.assumptions for name in self.derived.depends_on(known.node)}
        tests = []
        for variable, value in closed.bindings:
            if variable.op == "name" and variable.name in self.derived.depends_on(node.args[0]):
                properties = self.sheet.properties(variable.name)
                if variable.name in assumed or not properties <= _SIGNS.keys():
                    raise Stuck
                tests += [build.compare(_SIGNS[kind], value, build.ZERO) for kind in properties]
        return build.make("needs", closed, *tests, build.ONE)

    def reads_search(self, node: Node) -> bool:
        return any(part.op in ALL_SEARCHES for part in self.derived.parts(self.derived.lower(node)))

    def _stripped(self, node: Node, needs: list[Node], unknown: str = "") -> Node:
        """The node without its conditions. They, and those of the names that it reads, are added to `needs`."""

        def rule(part: Node) -> Node:
            if part.op != "needs":
                return part
            needs.extend(test for test in part.args[1:-1] if test not in needs)
            return part.args[0]

        bare = transform(node, rule)
        for name in self._reads.of(bare, frozenset([unknown])):
            if (formula := self._meaning(name)) and self.reads_search(self.sheet.node(name)):
                transform(self._unfolded(formula, set()), rule)
        if any(free.op == "local" and free not in bare.free for test in needs for free in test.free):
            raise Stuck
        return bare

    def _background(self, unknown: str = "", also: Tests = ()) -> Background:
        def opened(node: Node) -> Node:
            return self._without_definitions(node, unknown)

        # What is assumed of a search's result can't help to derive it.
        assumed = [known.node for known in self.sheet.assumptions if not self.reads_search(known.node)]
        names = partial(self._plain_names, unknown)
        return Background(self.sheet, opened, self._truth_in_numbers, self._exact, names, [*assumed, *also])

    @cached_method
    def _plain_names(self, unknown: str) -> list[Node]:
        found = []
        for entry in self.sheet.definitions.values():
            with suppress(SheetError):
                is_formula = entry.formula and entry.formula.free and not entry.given
                if (
                    is_formula
                    and not self.reads_search(entry.node)
                    and {unknown, *self.sought}.isdisjoint(self.derived.depends_on(entry.node))
                ):
                    found.append(entry.node)
        return found

    @cached_method
    def _without_definitions(self, node: Node, unknown: str = "") -> Node:
        def meaning(name: str) -> Node | None:
            formula = None if name == unknown else self._meaning(name)
            return formula if formula and (formula.free or not is_stated(name)) else None

        opened = unfold(self.derived.lower(node), meaning)
        return transform(opened, lambda part: part.args[0] if part.op == "needs" else part)

    def _truth_in_numbers(self, test: Node) -> bool | None:
        if test.reads_locals or self.derived.free_symbols(test):
            return None
        with suppress(SheetError):
            return self.interpreter.truth(test)
        return None

    def _exact(self, node: Node) -> Node | None:
        form = self.interpreter.value(node).exact()
        return None if form is None or form.contains(*ALL_SEARCHES, "eigenvalues") else form

    @cached_method
    def closed_form(self, node: Node, in_names: bool) -> ClosedForm | None:
        """The node with no search left. `in_names` keeps the sheet's names where it can, and a search's own form."""
        with suppress(*FAILURES):
            typed = self.derived.formula_of(node)
            if in_names and (search := self.derived.lower(typed)).op == typed.op == "joint":
                (answer,), tests, *_ = self._result(search, in_names)
                return ClosedForm(in_order(self.sheet, answer), tests, answer)
            closed = self._closed(self.derived.lower(typed))
            is_search = typed.op in ALL_SEARCHES
            if not (in_names and is_search):
                closed = unfold(
                    closed, lambda name: self._meaning(name) if not in_names or self._is_open(name, closed) else None
                )
            needs: list[Node] = []
            formula = substituted = self._stripped(closed, needs)
            if self.reads_search(formula) and self._without_definitions(formula).contains(*ALL_SEARCHES):
                return None
            provisos = Provisos(self._background())
            if typed.op == "joint" and not any(self._truth_in_numbers(test) is not None for test in needs):
                # A programme's conditions are as plain as they can be made already.
                formula = in_order(self.sheet, Algebra(provisos).tidy.visit(formula))
                return ClosedForm(formula, tuple(needs), formula)
            for test in needs:
                for plain in tests_for(Algebra(provisos), test) if not is_search else [test]:
                    provisos.require(plain)
            if not is_search:
                formula = simplified(provisos, formula)
            elif not in_names:
                formula = Algebra(provisos).tidy.visit(formula)
            return ClosedForm(in_order(self.sheet, formula), provisos.conditions(), in_order(self.sheet, substituted))
        return None

    def _is_open(self, name: str, node: Node) -> bool:
        """Whether the name comes from a search, or has a definition that an `at` in the node changes."""
        formula = self._meaning(name)
        rebound = {other for part in self.derived.parts(node) for other in rebound_names(part)}
        is_changed = formula is not None and not rebound.isdisjoint(self._reads.of(formula))
        return is_changed or self.reads_search(self.sheet.node(name))
