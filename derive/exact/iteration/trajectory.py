"""`iterate`: exact while the states are small, and enclosed from there on."""

from __future__ import annotations

from flint import fmpq

from derive.core import limits
from derive.core.errors import TooLarge
from derive.core.tree import Node
from derive.exact.environment import Environment
from derive.exact.iteration.orbit import Orbit
from derive.exact.iteration.stepping import State, Stepper
from derive.exact.linalg.dense import check_entries
from derive.exact.numbers.reals import ball_at
from derive.exact.numbers.value import BALL, FORMULA, RATIONAL, Value

_EXACT_BITS = 4_096
# An iteration this short keeps its irrational states exact to the end.
_EXACT_STEPS = 12
_EXACT_WORK = 20_000


class Trajectory:
    """The states of an iteration. Step 0 is the start, and `steps` the last. With `first`, only so many are taken."""

    def __init__(self, env: Environment, node: Node, keeps_states: bool = True, first: int | None = None) -> None:
        self._stepper = stepper = Stepper(env, node, first)
        self._keeps_states = keeps_states
        self.steps = stepper.whole_count
        self._exact = {0: stepper.start}
        self._orbit: Orbit | None = None
        self._reads_balls = env.read_kind(node) >= BALL
        self._run()

    def state(self, step: int) -> State:
        """The value of each of the iteration's variables after so many steps."""
        if self._orbit is not None and step > self._orbit.first:
            return self._orbit.state(step)
        return self._exact[min(step, self._last_exact)]

    def indices(self, step: int) -> tuple[Value, ...]:
        """The value of each loop index in a step, counted from 1."""
        return tuple(map(next(self._stepper.environments(step - 1)).get, self._stepper.indices))

    def _run(self) -> None:
        stepper = self._stepper
        state, done = stepper.start, 0
        for step_env in stepper.environments():
            if self._reads_balls:
                state = stepper.shortened(state)
            elif done and self._outgrows_exact(state, done):
                self._orbit = Orbit(stepper, done, state, self._keeps_states)
                # A step that has no value is reported now, not when digits are asked for.
                ball_at(self._orbit.entry(0))
                break
            earlier, state = state, stepper.step(step_env, state)
            done += 1
            if self._keeps_states:
                self._exact[done] = state
            if stepper.is_autonomous and _is_same(earlier, state):
                break
            stepper.report(done)
        self._exact[done], self._last_exact = state, done

    def _outgrows_exact(self, state: State, done: int) -> bool:
        kind = max(value.kind for value in state)
        if kind == FORMULA:
            if self.steps > limits.FORMULA_STEPS:
                raise TooLarge(f"too many steps for a formula in symbols: the limit is {limits.FORMULA_STEPS:,}")
            return False
        is_long = any(type(x) is fmpq and x.height_bits() > _EXACT_BITS for value in state for x in value.cells)
        is_much_work = self._stepper.count > _EXACT_STEPS or done * self._stepper.work > _EXACT_WORK
        return is_long or (kind != RATIONAL and is_much_work)


def _is_same(a: State, b: State) -> bool:
    return all(x.kind == y.kind == RATIONAL and list(x.cells) == list(y.cells) for x, y in zip(a, b))


def last_state(env: Environment, node: Node) -> Value:
    trajectory = Trajectory(env, node, keeps_states=False)
    return trajectory.state(trajectory.steps)[0]


def all_states(env: Environment, node: Node) -> Value:
    trajectory = Trajectory(env, node)
    width = len(trajectory.state(0)[0].cells)
    check_entries(trajectory.steps + 1, width)
    cells = [x for step in range(trajectory.steps + 1) for x in trajectory.state(step)[0].cells]
    return Value(trajectory.steps + 1, width, cells)
