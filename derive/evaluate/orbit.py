"""Certified enclosures of the states of a long iteration.

Plain ball arithmetic loses some bits at every step, even where the iteration contracts. If that comes to too many, the
steps are taken in runs: one from the centre of the ball, and one with slopes over the whole ball, which bounds by the
mean value theorem how far the other points can stray. That loses only what the iteration itself loses.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from math import inf

from flint import arb, arb_poly, ctx, fmpq

from derive.evaluate import invariants, relations
from derive.evaluate.balls import Imprecise, magnitude, working_precision
from derive.evaluate.matrices import bits_within
from derive.evaluate.reals import ONE, Block, Number, ball, dot
from derive.evaluate.scope import Scope
from derive.evaluate.slopes import Slope
from derive.evaluate.stepping import State, Stepper, flattened, shaped
from derive.evaluate.value import RATIONAL, Value
from derive.language.errors import Unsettled

_RUN = 32
_SPARE_BITS = 64
_SLOPE_BITS = 320
_MOST_BITS_LOST_IN_A_RUN = 128
_MOST_REPLAYED_BITS = 100_000


class _Lost(Exception):
    """The enclosures grew too wide, by `rate` bits a step."""

    def __init__(self, rate: float) -> None:
        self.rate = rate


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
        # Bits lost in a step by each method, as far as is known.
        self._plain_rate = self._sloped_rate = 0.0
        self._has_slopes = True
        self._states: list[Number] = []

    def state(self, step: int) -> State:
        offset = (step - self.first - 1) * self.width if self.keeps_states else 0
        return shaped(self.start, [self.entry(offset + position) for position in range(self.width)])

    def enclose(self) -> Sequence[arb]:
        wanted = ctx.prec
        while True:
            plain, sloped = (
                wanted + _SPARE_BITS + int(rate * self.length) for rate in (self._plain_rate, self._sloped_rate)
            )
            with_slopes = self._has_slopes and _cost(sloped) + 5 + self.width / 4 < _cost(plain)
            bits = sloped if with_slopes else plain
            if bits > max(self.most_bits, wanted) + 16 * _SPARE_BITS:
                raise Unsettled("the iteration magnifies small errors too fast for its digits to be certified")
            try:
                with working_precision(bits):
                    self._states = self._follow(wanted, with_slopes)
                    return [ball(x) for x in self._states]
            except _Lost as lost:
                if not with_slopes:
                    self._plain_rate = max(lost.rate, 1.5 * self._plain_rate)
                elif lost.rate >= self._plain_rate or self._sloped_rate >= self._plain_rate:
                    self._has_slopes = False
                else:
                    self._sloped_rate = max(lost.rate, 1.5 * self._sloped_rate)

    def _follow(self, wanted: int, with_slopes: bool) -> list[Number]:
        stepper = self.stepper
        length = min(_RUN, max(1, int(_MOST_BITS_LOST_IN_A_RUN / (self._plain_rate + 0.01)))) if with_slopes else _RUN
        turns = islice(stepper.turns(), self.first, None)
        state, done, kept = stepper.shortened(self.start), 0, []
        while run := list(islice(turns, length)):
            try:
                states = self._sloped_run(run, state) if with_slopes else self._plain_run(run, state)
                accuracy = _accuracy(flattened(states[-1]))
            except Imprecise:
                accuracy = -inf
            done += len(run)
            if accuracy < wanted - _SPARE_BITS // 2:
                raise _Lost(1.2 * (ctx.prec - max(accuracy, 0)) / done)
            if self.keeps_states:
                kept += [x for later in states for x in flattened(later)]
            state = states[-1]
            stepper.report(self.first + done)
        return kept or flattened(state)

    def _plain_run(self, run: list[Scope], state: State) -> list[State]:
        states = []
        for turn in run:
            state = self.stepper.shortened(self.stepper.step(turn, state))
            states.append(state)
        return states

    def _sloped_run(self, run: list[Scope], state: State) -> list[State]:
        cells = flattened(state)
        centre = [x.mid() if type(x) is arb else x for x in cells]
        offsets = [x - middle for x, middle in zip(cells, centre)]
        seeds = [Slope(x, arb_poly([0] * k + [1])) if type(x) is arb else x for k, x in enumerate(cells)]
        with working_precision(min(ctx.prec, _SLOPE_BITS)):
            sloped = self._plain_run(run, shaped(state, seeds))
        pairs = list(zip(self._plain_run(run, shaped(state, centre)), sloped))
        return [
            shaped(state, [_mean_value(x, y, offsets) for x, y in zip(flattened(middle), flattened(slopes))])
            for middle, slopes in (pairs if self.keeps_states else pairs[-1:])
        ]

    def expand(self, position: int, thorough: bool) -> Number | None:
        if self._states and type(self._states[position]) is fmpq:
            return self._states[position]
        if thorough and self._replayed:
            return self._replayed[position]
        offset = position - position % self.width
        numbers = [*[self.entry(offset + k) for k in range(self.width)], ONE]
        return relations.solved(self._invariants, numbers).get(position - offset)

    @cached_property
    def _invariants(self) -> Value:
        return invariants.proved_relations(self.stepper, self.first, self.start)

    @cached_property
    def _replayed(self) -> list[Number]:
        """The exact states, where they are rational and can be had with some patience."""
        state, kept = self.start, []
        for turn in islice(self.stepper.turns(), self.first, None):
            if any(value.kind != RATIONAL for value in state):
                return []
            bits = max(x.height_bits() for x in flattened(state))
            if bits > min(_MOST_REPLAYED_BITS, 4 * self.most_bits):
                return []
            state = self.stepper.step(turn, state)
            kept += flattened(state) if self.keeps_states else []
        return kept or flattened(state)


def _cost(bits: int) -> float:
    """Of a step, relative to one at low precision."""
    return 1 + (bits / 600) ** 1.6


def _accuracy(cells: list[Number]) -> float:
    """Correct bits, counted from the largest entry or from 1."""
    enclosures = [x for x in cells if type(x) is arb]
    if not all(x.is_finite() for x in enclosures):
        return -inf
    size = max([magnitude(x.mid()) for x in enclosures] + [0])
    return size - max([magnitude(x.rad()) for x in enclosures], default=-inf)


def _mean_value(middle: Number, sloped: Number, offsets: list[Number]) -> Number:
    return middle + dot(sloped.partials.coeffs(), offsets) if type(sloped) is Slope else middle
