"""The value of an integral, an infinite sum or a limit: its closed form if it has one, or else certified digits."""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

from derive.calculus.integrals.closing import Closed
from derive.core import build
from derive.core.errors import SheetError, TooLarge, Undefined, Unsettled
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.exact.interpreter import Bindings, Interpreter
from derive.exact.numbers import certain, closed_form, elementary
from derive.exact.numbers.balls import magnitude
from derive.exact.numbers.reals import ZERO, Number, Real, Symbolic, ball_at
from derive.exact.numbers.value import REAL, Value
from derive.solve.problem import Problem
from derive.solve.quadrature import Quadrature
from derive.solve.scalarised import Scalars

_CHECKED_BITS, _CHECKING_EFFORT = 24, 60
_MOST_NESTED = 4
_LEAST_BITS = 20
_OPPOSITE = {"<": ">", ">": "<"}
# For a sheet's own values, and for the trials of its claims.
_MOST_JOBS = {"closed forms": (60, 4), "quadratures": (500, 24)}


class Taken(NamedTuple):
    value: Value
    # How it came to a closed form, if it did. `is_general` says that the givens are still names in that.
    closed: Closed | None = None
    is_general: bool = False


def taken(interpreter: Interpreter, node: Node, bindings: Bindings) -> Taken:
    """Raises Undefined if it diverges, and Symbolic if it has neither a closed form nor digits."""
    return _Taking(interpreter, node, bindings).result()


class _Taking:
    def __init__(self, interpreter: Interpreter, node: Node, bindings: Bindings) -> None:
        self.interpreter, self.node, self.bindings = interpreter, node, bindings
        self.derived = derived = interpreter.derived
        self.integrals = derived.integrals
        self.read = derived.depends_on(node)
        self.changed = {name for name in self.read if any(bound.key == ("name", name) for bound in bindings)}

    def result(self) -> Taken:
        if self.node.op == "series":
            with suppress(Symbolic):
                elementary.whole_number(self._ends()[0] or ZERO, "the start of a range")
                # A closed form would cancel the 0/0 of k/k.
                index, term, first, _ = self.node.args
                if not first.contains("inf"):
                    self.interpreter.value(substitute(term, {index: first}), self.bindings)
        self._refuse_edge()
        general = self._general()
        if general and general.is_finished:
            holds = [self.interpreter.holds(test, self.bindings) for test in self._tests(general)]
            if all(holds):
                with suppress(Undefined):
                    value = self._value(general.formula, self.bindings)
                    self._compare(general, value)
                    return Taken(value, general, True)
            if False not in holds and None in holds:
                raise Symbolic
            # A trial has no use for a point at which it diverges, and showing that it does is slow.
            needed = [
                test for test, is_needed in general.conditions.items() if is_needed and test.relation in _OPPOSITE
            ]
            opposites = (
                build.compare(_OPPOSITE[test.relation], *test.args) for test in needed if self.interpreter.values
            )
            if any(self.interpreter.holds(test, self.bindings) for test in opposites):
                raise Unsettled(f"{brief(self.node)} has no value here")
        if general and not general.formula.free and all(part.is_scalar for part in general.formula.walk()):
            return self._with_numbers(may_close=general.is_finished)
        return self._with_numbers(may_close=True)

    def _general(self) -> Closed | None:
        """The closed form in the sheet's names. With other values, it is right if `_tests` hold."""
        held = [*self.changed, *self.interpreter.values]
        if any((meaning := self.derived.meaning(name)) and meaning.free for name in held if name in self.read):
            return None
        try:
            return self.integrals.closed(self.integrals.opened(self.node))
        except Undefined as error:
            # It may diverge for most values of a name, but not for the one that it has.
            if (
                held
                or self.node.reads_locals
                or any(own and not own.free for own in map(self.derived.meaning, self.read))
            ):
                return None
            raise Undefined(error.message) from None

    def _tests(self, closed: Closed) -> list[Node]:
        return [*closed.conditions, *self.integrals.background(self.node, self.changed)]

    def _value(self, formula: Node, bindings: Bindings) -> Value:
        value = self.interpreter.value(formula, bindings)
        return Value(value.rows, value.cols, value.cells)

    def _refuse_edge(self) -> None:
        """A derivative need not pass under the sign where the integral only just converges."""
        node, general = self.node, self.integrals.without_givens
        if node in self.derived.sheet.places or node.op == "limit" or not self.integrals.lowering.has_derived_integral:
            return
        with suppress(Undefined):
            for test, is_needed in general.closed(general.opened(node)).conditions.items():
                is_strict = is_needed and test.relation in ("<", ">")
                if is_strict and self.interpreter.holds(build.compare("=", *test.args), self.bindings):
                    raise Unsettled(f"a derivative can be taken under this {node.op} only where {brief(test)}")

    def _ends(self) -> list[Number | None]:
        return [None if end.contains("inf") else self._value(end, self.bindings).cells[0] for end in self.node.args[2:]]

    def _written_out(self) -> tuple[Scalars, list[Node], Value]:
        problem = Problem(self.interpreter, build.make("argmin", *self.node.args[:2]), self.bindings)
        try:
            scalars, entries = problem.written_out(problem.body)
        except Undefined:
            if self.node.op == "integral":
                raise
            raise Symbolic from None  # At whole numbers, a negative number has powers.
        rows, cols = (
            self._value(side(self.node.args[1]), self.bindings).rationals[0] for side in (build.rows, build.cols)
        )
        return scalars, entries, Value(int(rows), int(cols), [])

    def _with_numbers(self, may_close: bool) -> Taken:
        """With the values put in, and each entry written out."""
        node, ends = self.node, self._ends()
        scalars, entries, shape = self._written_out()
        forms = [self._closed(scalars, entry, ends) if may_close else None for entry in entries]
        cells = [
            self._value(form.formula, self._outer_symbols()).cells[0]
            if form
            else self._quadrature(scalars, entry, ends)
            for form, entry in zip(forms, entries)
        ]
        value, closed = Value(shape.rows, shape.cols, cells), [form for form in forms if form]
        if len(closed) < len(forms):
            return Taken(value)
        self._compare(closed[0], value)
        if not closed[1:]:
            return Taken(value, closed[0])
        whole = build.matrix([form.formula for form in closed], shape.cols)
        last = Step((), node, (Link("=", whole, ("entry by entry",)),))
        return Taken(value, Closed(whole, {}, (*[step for form in closed for step in form.steps], last)))

    def _is_afforded(self, job: str, key: Hashable) -> bool:
        """Counts a slow job, unless it has been done before. The trials of a claim would ask for very many."""
        is_trial = bool(self.interpreter.values)
        done = self.integrals.jobs[job, is_trial]
        if len(done) < _MOST_JOBS[job][is_trial]:
            done.add(key)
        return key in done

    def _outer_symbols(self) -> Bindings:
        """The unknowns of the searches and integrals around it, which a closed form may have in it."""
        cells = [cell for value in self.bindings.values() for cell in value.cells]
        symbols = [cell for cell in cells if type(cell) is Real and cell.op == "symbol"]
        return {cell.detail.node: Value(1, 1, [cell]) for cell in symbols if cell.detail.node.op == "local"}

    def _closed(self, scalars: Scalars, entry: Node, ends: list[Number | None]) -> Closed | None:
        node = self.node
        forms = {
            letter: closed_form.closed_form(scalars.constants[letter])
            for letter in entry.free
            if letter in scalars.constants
        }
        limits = [typed if end is None else closed_form.closed_form(end) for typed, end in zip(node.args[2:], ends)]
        if None in (*forms.values(), *limits) or len(scalars.unknowns) > _MOST_NESTED:
            return None
        body = substitute(entry, {letter: form for letter, form in forms.items() if form})
        for place, unknown in reversed(list(enumerate(scalars.unknowns, 1))):
            x = fresh_local(node.args[0].name + str(place) * (len(scalars.unknowns) > 1), body)
            body = Node(node.op, (x, substitute(body, {unknown: x}), *filter(None, limits)), *node.detail)
        if not self._is_afforded("closed forms", body):
            return None
        try:
            closed = self.integrals.closed(body)
        except Undefined as error:
            raise Undefined(error.message) from None
        return closed if closed.is_finished and not closed.conditions else None

    def _block(self, scalars: Scalars, entry: Node, ends: list[Number | None]) -> tuple[Quadrature, int]:
        """The quadrature between the ends in rising order, and the sign that their order gives."""
        has_symbols = scalars.has_symbols or any(end is not None and elementary.is_formula(end) for end in ends)
        if self.node.op == "limit" or has_symbols or scalars.unknowns[1:]:
            raise Symbolic
        low, high = ends
        if low is None or high is None:
            is_turned = self.node.args[2] is build.INF or self.node.args[3] is build.neg(build.INF)
        else:
            is_turned = certain.sign(high - low) < 0
        low, high = (high, low) if is_turned else (low, high)
        return Quadrature(scalars, entry, low, high, self.node.op == "series"), 1 - 2 * is_turned

    def _quadrature(self, scalars: Scalars, entry: Node, ends: list[Number | None]) -> Number:
        block, sign = self._block(scalars, entry, ends)
        numbers = [str(ball_at(x)) for x in (*scalars.constants.values(), *ends) if x is not None]
        if not self._is_afforded("quadratures", (entry, *numbers)):
            limit = _MOST_JOBS["quadratures"][0]
            raise TooLarge(f"too many integrals and sums have no closed form: the limit is {limit}")
        digits = block.entry(0)
        if (
            not magnitude(ball_at(digits).rad())
            < max(magnitude(ball_at(digits)), block.scale - _LEAST_BITS) - _LEAST_BITS
        ):
            raise Symbolic
        return sign * digits

    def _compare(self, closed: Closed, value: Value) -> None:
        """Compares a closed form with quadrature, the first time that it has numbers in it."""
        if value.kind > REAL or closed.formula in self.integrals.compared or self.node.op == "limit":
            return
        self.integrals.compared.add(closed.formula)
        try:
            scalars, entries, _ = self._written_out()
            block, sign = self._block(scalars, entries[0], self._ends())
            agrees = (sign * block.within(_CHECKED_BITS, _CHECKING_EFFORT)).overlaps(ball_at(value.cells[0]))
        except SheetError as error:
            agrees = "diverges" not in error.message
        if not agrees:
            self.integrals.compared.remove(closed.formula)
            raise Unsettled(f"the closed form of {brief(self.node)} fails its check, so derive itself is at fault")
