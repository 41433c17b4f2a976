"""The derivation of each search of a sheet, and formulas with their searches replaced by what those come to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.readback import Writer
from derive.algebra.simplify import Simplifier
from derive.algebra.simplify.log_laws import has_log_law
from derive.algebra.simplify.rational_functions import TooBig
from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, rebound_names
from derive.core.errors import SheetError
from derive.core.operations import ITERATIONS, SEARCHES, SUBSTITUTIONS
from derive.core.steps import Step
from derive.core.substitute import fresh_local, substitute, transform, unfold
from derive.core.tree import Node
from derive.exact.interpreter import Interpreter
from derive.solve.by_hand import small_systems
from derive.solve.by_hand.covariances import best_covariance
from derive.solve.by_hand.equation_solving import solve_equation
from derive.solve.by_hand.plain_conditions import tests_for
from derive.solve.by_hand.plain_ranks import rank_or_null_space
from derive.solve.by_hand.provisos import Background, Provisos, Stuck, needs_of
from derive.solve.by_hand.rearranging import Algebra, with_parts
from derive.solve.by_hand.stationary import Optimisation
from derive.solve.by_hand.textbook_order import in_order
from derive.solve.by_hand.thresholds import thresholded
from derive.solve.by_hand.write_up import Derivation, WriteUp, rewritten

_FAILURES = (Stuck, TooBig, GiveUp, SheetError, ZeroDivisionError)
_LONGEST, _MULTIPLIED_OUT = 400, 6
_SIGNS = {"positive": ">", "nonnegative": ">="}


class ClosedForm(NamedTuple):
    """A formula with no search in it, and the conditions under which it is right."""

    formula: Node
    conditions: tuple[Node, ...]
    # Before it was simplified.
    substituted: Node


class Derivations:
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.derived, self.sheet = interpreter, interpreter.derived, interpreter.sheet
        self._reads = Dependencies(self._meaning)

    @cached_method
    def of(self, search: Node) -> Derivation | None:
        """The derivation of a search, a rank or a null space, in the sheet's names; None if no rule gives one."""
        attempts: list[Callable[[Node], Derivation]] = [self._equation]
        if search.op in ("rank", "nullspace"):
            attempts = [partial(rank_or_null_space, Algebra(Provisos(self._background())))]
        elif search.op not in ("solve", "solutions"):
            attempts = [*[partial(self._optimum, prefers_logarithm=choice) for choice in (True, False)], self._in_turn]
        for attempt in attempts:
            with suppress(*_FAILURES):
                return attempt(search)
        return None

    def algebra(self, unknown: Node) -> Algebra:
        return Algebra(Provisos(self._background(unknown.name), unknown), unknown)

    def _optimum(self, search: Node, prefers_logarithm: bool) -> Derivation:
        work = WriteUp(self.derived, self._background(search.args[0].name), search)
        (objective,), inherited = self._opened(search)
        if prefers_logarithm and not self._is_likelihood(work, objective):
            raise Stuck
        has_inner_search = any(
            part.op in SEARCHES and work.unknown.name in self.derived.depends_on(part)
            for part in self.derived.parts(self.derived.lower(search.args[1]))
        )
        self._inherit(work, inherited, objective)
        if build.entrywise("abs", work.unknown) in objective.walk():
            return thresholded(work, objective)
        if not work.unknown.is_scalar and any(
            part.op == "det" and work.unknown in part.args for part in objective.walk()
        ):
            return best_covariance(work, objective, prefers_logarithm)
        return Optimisation(work, objective, has_inner_search or search.args[1].op in SUBSTITUTIONS).derive(
            prefers_logarithm
        )

    def _in_turn(self, search: Node) -> Derivation:
        """An optimum over a pair: the best first entry for any second one, and then the best second."""
        pair = search.args[0]
        if not pair.shape.is_column or pair.shape.rows.fixed != 2 or search.domain:
            raise Stuck
        (objective,), inherited = self._opened(search)
        entries = small_systems.entries(pair)
        first, second = (fresh_local(f"{pair.name}{place}", objective) for place in (1, 2))
        objective = with_parts(objective, dict(zip(entries, (first, second))))
        inner = None if inherited or pair in objective.free else self.of(build.make(search.op, first, objective))
        if not inner or any(letter in test.free for test in inner.conditions for letter in (first, second)):
            raise Stuck
        profile = substitute(objective, {first: inner.answers[0]})
        profile = (
            Simplifier(self.sheet).visit(profile)
            if inner.answers[0].op == "number" and not needs_of(profile)
            else profile
        )
        if not (outer := self.of(build.make(search.op, second, profile))):
            raise Stuck
        best = outer.answers[0]
        answer = build.matrix([substitute(inner.answers[0], {second: best}), best])
        conditions = [substitute(test, {second: entries[1]}) for test in (*inner.conditions, *outer.conditions)]
        opening = Step(("First hold ", second, " fixed, and find the best ", first, "."))
        joint = Step(("Now put in this ", first, ", and find the best ", second, "."))
        at_answer = build.make("logic", build.compare("=", pair, answer), kind="or")

        def in_entries(node: Node) -> Node:
            return with_parts(node, dict(zip((first, second), entries)))

        steps = [
            rewritten(step, in_entries, (at_answer,) * any(line.supposes for line in step.substeps))
            for step in (opening, *inner.steps, joint, *outer.steps)
        ]
        return Derivation((answer,), tuple(conditions), tuple(steps))

    def _is_likelihood(self, work: WriteUp, objective: Node) -> bool:
        """Whether it is a product for which it is needless, or usual, to look only where each factor is positive."""
        terms = work.algebra.tidy.terms(objective)
        factors = work.algebra.split(terms[0])[1].factors if len(terms) == 1 else ()
        if all(work.provisos.side(base) == 1 for base, _ in factors):
            return any(has_log_law(base) and base.function != "sqrt" for base, _ in factors)
        # With numbers, the certified search shows that nothing outside is better.
        is_in_numbers = any(power > 1 for _, power in factors) and not self.derived.free_symbols(work.search)
        has_powers = any(base.op == "pow" or base.kind == "prod" for base, _ in factors)
        return work.search.op == "argmax" and (has_powers or (is_in_numbers and len(factors) > 1))

    def _equation(self, search: Node) -> Derivation:
        work = WriteUp(self.derived, self._background(search.args[0].name), search)
        (left, right), inherited = self._opened(search)
        self._inherit(work, inherited, left, right)
        return solve_equation(work, left, right)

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
        unknown = search.args[0]
        sides = [self._closed(self.derived.lower(side)) for side in search.args[1:]]
        opened = [self._unfolded(side, {unknown.name}) for side in sides]
        if search.args[1].op == "at" and unknown.op == "local":
            opened = [self._with_entry_in_place(side) for side in opened]
        if any(part.contains(*SEARCHES, *ITERATIONS) or sum(1 for _ in part.walk()) > _LONGEST for part in opened):
            raise Stuck
        needs: list[Node] = []
        # An `at` opens every name that reads what it changes, though outside it, as g in x − t·g, the name holds.
        held = {name for side in sides for name in self._reads.of(side, frozenset([unknown.name]))}
        held = {
            name for name in held if self._meaning(name) and unknown.name not in self._reads.of(self.sheet.node(name))
        }
        names = {self._unfolded(node, {unknown.name}, sides): node for node in map(self.sheet.node, sorted(held))}

        def named(part: Node) -> Node:
            return (
                names[part] if part in names and part.args else build.rebuild(part, [named(arg) for arg in part.args])
            )

        return [self._stripped(named(side), needs, unknown.name) for side in opened], needs

    def _with_entry_in_place(self, node: Node) -> Node:
        """A search for one entry puts it in by a mask, which is worked out here or the search is left."""
        tidy = Simplifier(self.sheet)

        def picked(part: Node) -> Node:
            is_position = part.op == "index" and part.args[0].op == "span" and part.args[0].args[0] is build.ONE
            return part.args[1] if is_position and part.is_scalar else part

        def has_mask(tree: Node) -> bool:
            return any(part.op == "compare" and part.contains("span") for part in tree.walk())

        if has_mask(node) and has_mask(node := tidy.visit(transform(tidy.visit(node), picked))):
            raise Stuck
        return node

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
        if node.op in SEARCHES:
            found = self.of(node) if node.op != "solutions" else None
            return node if found is None else build.make("needs", *found.answers, *found.conditions, build.ONE)
        if node.op in ITERATIONS and self.reads_search(node):
            raise Stuck
        if node.op in ITERATIONS or not node.args:
            return node
        closed = build.rebuild(node, [self._closed(arg) for arg in node.args])
        if node.op not in SUBSTITUTIONS or not self.reads_search(node.args[0]):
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
        return any(part.op in SEARCHES for part in self.derived.parts(self.derived.lower(node)))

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

    def _background(self, unknown: str = "") -> Background:
        def opened(node: Node) -> Node:
            return self._without_definitions(node, unknown)

        # What is assumed of a search's result can't help to derive it.
        assumed = [known.node for known in self.sheet.assumptions if not self.reads_search(known.node)]
        names = partial(self._plain_names, unknown)
        return Background(self.sheet, opened, self._truth_in_numbers, self._exact, names, assumed)

    @cached_method
    def _plain_names(self, unknown: str) -> list[Node]:
        found = []
        for entry in self.sheet.definitions.values():
            with suppress(SheetError):
                is_formula = entry.formula and entry.formula.free and not entry.given
                if (
                    is_formula
                    and not self.reads_search(entry.node)
                    and unknown not in self.derived.depends_on(entry.node)
                ):
                    found.append(entry.node)
        return found

    @cached_method
    def _without_definitions(self, node: Node, unknown: str = "") -> Node:
        def meaning(name: str) -> Node | None:
            formula = None if name == unknown else self._meaning(name)
            return formula if formula and formula.free else None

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
        return None if form is None or form.contains(*SEARCHES, "eigenvalues") else form

    @cached_method
    def closed_form(self, node: Node, in_names: bool) -> ClosedForm | None:
        """The node with no search left. `in_names` keeps the sheet's names where it can, and a search's own form."""
        with suppress(*_FAILURES):
            typed = self.derived.formula_of(node)
            closed = self._closed(self.derived.lower(typed))
            is_search = typed.op in SEARCHES
            if not (in_names and is_search):
                closed = unfold(
                    closed, lambda name: self._meaning(name) if not in_names or self._is_open(name, closed) else None
                )
            needs: list[Node] = []
            formula = substituted = self._stripped(closed, needs)
            if self.reads_search(formula) and self._without_definitions(formula).contains(*SEARCHES):
                return None
            provisos = Provisos(self._background())
            for test in needs:
                for plain in tests_for(Algebra(provisos), test) if not is_search else [test]:
                    provisos.require(plain)
            if not is_search:
                formula = _simplified(provisos, formula)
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


def _simplified(provisos: Provisos, formula: Node) -> Node:
    """The shortest of the formula as it is, tidied, and in normal form."""
    in_names = Provisos(provisos.background._replace(opened=lambda node: node), known=provisos.known)
    algebra = Algebra(provisos)
    forms = [algebra.neat(formula)]
    with suppress(*_FAILURES):
        for test in needs_of(formula):
            in_names.know(test)
        reader = in_names.reader(formula)
        written = Writer(reader.ctx, [free.name for free in formula.free]).matrix(reader.matrix(formula), settled=True)
        if written.shape == formula.shape:
            forms.insert(0, algebra.neat(written))
        # Roots often join under one sign.
        if any(part.function == "sqrt" for part in written.walk()) and in_names.side(formula) > 0:
            square = Writer(reader.ctx).factored(reader.ctx.canonical(reader.scalar(build.power(formula, build.TWO))))
            forms.append(algebra.root(algebra.neat(square)))
    # With matrices, the normal form is the one that is multiplied out, and may be a little longer.
    allowance = _MULTIPLIED_OUT * formula.contains("matmul")
    best = min(forms, key=lambda form: algebra.tidy.weight(form) - allowance * (form is forms[0]))
    return filled("zeros", formula) if best is build.ZERO else best
