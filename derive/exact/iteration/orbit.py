"""Certified enclosures of the states of a long iteration."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import inf

from flint import arb, ctx, fmpq

from derive.core.errors import SheetError, Unsettled
from derive.exact.environment import Environment
from derive.exact.iteration import invariants
from derive.exact.iteration.mean_value import SHARING_BITS, MeanValue
from derive.exact.iteration.stepping import State, Stepper, flattened, shaped, size_in_bits
from derive.exact.linalg import symmetries
from derive.exact.linalg.dense import bits_within
from derive.exact.numbers.balls import Imprecise, magnitude, working_precision
from derive.exact.numbers.reals import ONE, Block, Number, ball
from derive.exact.numbers.value import RATIONAL, Value

_RUN = 32
# Attempts to show that a converged iteration stays where it is.
_TRAPS = 3
_SPARE_BITS = 64
_MOST_BITS_LOST_IN_A_RUN = 64
# The loss past which plain ball arithmetic costs more than the mean value form, if the steps are all alike and if not.
_MOST_PLAIN_LOSS = {True: 400, False: 2_500}
_MOST_REPLAYED_BITS = 40_000


class Orbit(Block):
    """The states after step `first`, whose state is exact. Unless it `keeps_states`, it has only the last."""

    def __init__(self, stepper: Stepper, first: int, start: State, keeps_states: bool) -> None:
        self.stepper = stepper
        self.first = first
        self.start = start
        self.keeps_states = keeps_states
        self.length = stepper.count - first
        self.width = len(flattened(start))
        self.most_bits = bits_within(self.length * stepper.work)
        # What plain ball arithmetic loses in a step, and what the method in use loses in all, as far as is known.
        self._plain_rate = 0.0
        self._loss = 0
        self._mean_value: MeanValue | None = None
        self._states: list[Number] = []

    def state(self, step: int) -> State:
        offset = (step - self.first - 1) * self.width if self.keeps_states else 0
        return shaped(self.start, [self.entry(offset + position) for position in range(self.width)])

    def enclose(self) -> Sequence[arb]:
        wanted = ctx.prec
        while (bits := wanted + _SPARE_BITS + self._loss) <= max(self.most_bits, wanted) + 16 * _SPARE_BITS:
            with working_precision(bits):
                if states := self._enclose_states(wanted):
                    self._states = states
                    return [ball(x) for x in states]
        raise Unsettled("the iteration magnifies small errors too fast for its digits to be certified")

    def _plan_for_loss(self, rate: float) -> None:
        """Prepares the next attempt, after the enclosures grew too wide by `rate` bits a step."""
        expected = int(max(rate * self.length, 1.5 * self._loss + _SPARE_BITS))
        if self._mean_value is not None:
            # Early steps often lose more than later ones, so the estimate grows at most fourfold.
            self._loss = min(expected, 4 * self._loss)
        elif expected <= _MOST_PLAIN_LOSS[self.stepper.is_autonomous]:
            self._loss = expected
        else:
            self._plain_rate, self._mean_value = rate, MeanValue(self.stepper)
            self._loss = _MOST_BITS_LOST_IN_A_RUN + SHARING_BITS

    def _enclose_states(self, wanted: int) -> list[Number] | None:
        stepper = self.stepper
        length = min(_RUN, max(1, int(_MOST_BITS_LOST_IN_A_RUN / (self._plain_rate + 0.01))))
        environments = stepper.environments(self.first)
        state, done, history = stepper.shortened(self.start), 0, []
        accuracy, traps = inf, _TRAPS if stepper.is_autonomous else 0
        while run := list(islice(environments, min(length, self.length - done))):
            # Bits far beyond those that the state still has right would be wasted.
            with working_precision(int(min(ctx.prec, accuracy + 2 * _MOST_BITS_LOST_IN_A_RUN))):
                states = self._run(run, state)
            accuracy = _accuracy(flattened(states[-1])) if states else -inf
            done += len(run)
            if accuracy < wanted - _SPARE_BITS // 2:
                self._plan_for_loss(1.2 * (ctx.prec - max(accuracy, 0)) / done)
                return None
            history += [x for later in states for x in flattened(later)] if self.keeps_states else []
            earlier, state = state, states[-1]
            if traps and self.length - done > 4 * _RUN and _has_converged(earlier, state, wanted):
                traps -= 1
                if cycle := self._trapped_run(run, state, wanted):
                    repeats = (self.length - done) // len(run)
                    done, state, traps = done + repeats * len(run), cycle[-1], 0
                    self._mean_value = self._mean_value or MeanValue(stepper)
                    history += [x for later in cycle for x in flattened(later)] * repeats if self.keeps_states else []
            stepper.report(self.first + done)
        return history or flattened(state)

    def _run(self, environments: list[Environment], state: State) -> list[State]:
        """The state after each step; an empty list if the balls are too wide to go on with."""
        if self._mean_value is not None:
            # The centre is not the true state, so an error there proves nothing.
            with suppress(SheetError):
                return self._mean_value.run(environments, state)
        with suppress(Imprecise):
            return self.stepper.run(environments, state)
        return []

    def _trapped_run(self, run: list[Environment], state: State, wanted: int) -> list[State] | None:
        """The states of a run from a box around the state, if it maps the box into itself: they hold all later runs."""
        cells = flattened(state)
        radius = arb(0, arb(2) ** (size_in_bits(cells) - wanted))
        box = [x + radius if type(x) is arb else x for x in cells]
        with suppress(SheetError), working_precision(wanted + _SPARE_BITS + _MOST_BITS_LOST_IN_A_RUN):
            states = MeanValue(self.stepper).run(run, shaped(state, box))
            pairs = zip(box, flattened(states[-1]))
            if all(x.contains(ball(y)) if type(x) is arb else type(y) is fmpq and x == y for x, y in pairs):
                return states
        return None

    def expand(self, position: int, thorough: bool) -> Number | None:
        if self._states and type(self._states[position]) is fmpq:
            return self._states[position]
        if thorough and self._exact_states:
            return self._exact_states[position]
        offset = position - position % self.width
        numbers: list[Number] = [*[self.entry(offset + k) for k in range(self.width)], ONE]
        return symmetries.solved(self._invariants, numbers).get(position - offset)

    @cached_property
    def _invariants(self) -> Value:
        return invariants.proved_relations(self.stepper, self.first, self.start)

    @cached_property
    def _exact_states(self) -> list[Number]:
        """The exact states, if they are rational and not too long; else an empty list."""
        state, history = self.start, []
        for done, step_env in enumerate(self.stepper.environments(self.first), self.first):
            if any(value.kind != RATIONAL for value in state):
                return []
            bits = max(x.height_bits() for value in state for x in value.rationals)
            if bits * self.stepper.count // done > min(_MOST_REPLAYED_BITS, self.most_bits):
                return []
            state = self.stepper.step(step_env, state)
            history += flattened(state) if self.keeps_states else []
        return history or flattened(state)


def _accuracy(cells: list[Number]) -> float:
    enclosures = [x for x in cells if type(x) is arb]
    if not all(x.is_finite() for x in enclosures):
        return -inf
    return size_in_bits(cells) - max([magnitude(x.rad()) for x in enclosures], default=-inf)


def _has_converged(earlier: State, later: State, wanted: int) -> bool:
    cells = flattened(later)
    tolerance = size_in_bits(cells) - wanted - 8
    return all(magnitude(ball(x - y).mid()) < tolerance for x, y in zip(flattened(earlier), cells))
