"""One step of an iteration, on states of any kind."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from flint import arb, fmpq

from derive.core import build, limits
from derive.core.errors import TooLarge, Undefined
from derive.core.operations import OPS
from derive.core.tree import Node
from derive.exact.environment import Environment
from derive.exact.linalg.dense import size
from derive.exact.numbers import certain
from derive.exact.numbers.balls import magnitude
from derive.exact.numbers.reals import HAS_KINK, Number, Real, ball
from derive.exact.numbers.value import FORMULA, Value

State = tuple[Value, ...]
_SHORT_BITS = 256


class Stepper:
    def __init__(self, env: Environment, node: Node, most: int | None = None) -> None:
        self.env = env
        self.loops = node.loops
        self.indices = [index for index, _, _ in self.loops]
        self.variables, starts, self.updates = zip(*node.states)
        self.start: State = tuple(map(env.get, starts))
        self._bound = env.reads.mask(self.variables)
        reads = [env.reads[update] for update in self.updates]
        self.read_indices = [index for index in self.indices if any(mask & env.reads.bit(index) for mask in reads)]
        self.is_autonomous = not self.read_indices
        # The entries that a step works out.
        self.work = 0
        self.whole_count = self._count(env, self.loops)
        self.count = self.whole_count if most is None else min(most, self.whole_count)

    def _count(self, env: Environment, loops: Sequence[tuple[Node, Node, Node]]) -> int:
        (index, source, condition), rest = loops[0], loops[1:]
        inner = env.loop(index, source, condition, is_iteration=True)
        bit = env.reads.bit(index)
        if condition is not build.ALWAYS or any(env.reads[part] & bit for loop in rest for part in loop[1:]):
            return sum(self._count(step_env, rest) if rest else 1 for step_env in inner)
        first = next(inner, None)
        return 0 if first is None else env.index_values(source)[0] * (self._count(first, rest) if rest else 1)

    def environments(self, done: int = 0) -> Iterator[Environment]:
        """An environment for each step after so many, in which the indices are bound."""
        return islice(self._environments(self.env, 0), done, self.count)

    def _environments(self, env: Environment, depth: int) -> Iterator[Environment]:
        inner = env.loop(*self.loops[depth], is_iteration=True)
        if depth + 1 == len(self.loops):
            return inner
        return (step_env for outer in inner for step_env in self._environments(outer, depth + 1))

    def step(self, step_env: Environment, state: State) -> State:
        env = Environment(step_env, dict(zip(self.variables, state)), self._bound)
        following = tuple(map(env.get, self.updates))
        for variable, old, new in zip(self.variables, state, following):
            if old.rows != new.rows or old.cols != new.cols:
                raise Undefined(f"a step changes the size of {variable.name} from {size(old)} to {size(new)}")
        if not self.work:
            self._measure(env)
        return tuple([_without_kinks(value) if value.kind == FORMULA else value for value in following])

    def _measure(self, env: Environment) -> None:
        self.work = 1
        for node, value in list(env.cache.items()):
            per_product = OPS[node.op].cost.per_product
            products = int(env.get(node.args[0]).cols * per_product) if per_product else 0
            self.work += value.rows * value.cols * (1 + products)
        if self.work * self.whole_count * self.env.steps > limits.ITERATION_WORK:
            raise TooLarge(
                f"the iteration is too large: its steps work out more than {limits.ITERATION_WORK:,} entries in all, "
                "which is the limit; --numpy is faster"
            )

    def run(self, environments: Iterable[Environment], state: State) -> list[State]:
        """The state after each step, in balls at the working precision."""
        states = []
        for step_env in environments:
            state = self.shortened(self.step(step_env, state))
            states.append(state)
        return states

    def shortened(self, state: State) -> State:
        """The state with balls in place of all but its short rationals."""
        return tuple([Value(value.rows, value.cols, list(map(_short, value.cells))) for value in state])

    def report(self, done: int) -> None:
        self.env.report("steps", done, self.count)


def _without_kinks(value: Value) -> Value:
    cells = [certain.determined(x) if type(x) is Real and x.flags & HAS_KINK else x for x in value.cells]
    return Value(value.rows, value.cols, cells)


def _short(x: Number) -> Number:
    return ball(x) if type(x) is Real or (type(x) is fmpq and x.height_bits() > _SHORT_BITS) else x


def flattened(state: State) -> list[Number]:
    return [x for value in state for x in value.cells]


def size_in_bits(cells: Iterable[Number]) -> int:
    """The binary exponent of the largest ball, or 0 if that is greater."""
    return int(max([magnitude(x.mid()) for x in cells if type(x) is arb] + [0]))


def shaped(like: State, cells: Sequence[Number]) -> State:
    """The cells, cut into values of the same sizes as those of `like`."""
    entries = iter(cells)
    return tuple(Value(value.rows, value.cols, [next(entries) for _ in value.cells]) for value in like)
