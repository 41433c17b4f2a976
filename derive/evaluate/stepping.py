"""One step of an iteration, on states of any kind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from flint import fmpq

from derive.evaluate import signs
from derive.evaluate.matrices import size
from derive.evaluate.reals import HAS_KINK, Number, Real, ball
from derive.evaluate.scope import Scope
from derive.evaluate.value import FORMULA, Value
from derive.language import build, progress
from derive.language.errors import Undefined
from derive.language.tree import Node

State = tuple[Value, ...]
_SHORT_BITS = 256


class Stepper:
    def __init__(self, scope: Scope, node: Node) -> None:
        self.scope = scope
        self.loops = node.loops
        self.indices = [index for index, _, _ in self.loops]
        self.variables, starts, self.updates = zip(*node.states)
        self.start: State = tuple(map(scope.get, starts))
        self._bound = scope.reads.mask(self.variables)
        reads = 0
        for update in self.updates:
            reads |= scope.reads[update]
        self.read_indices = [index for index in self.indices if reads & scope.reads.bit(index)]
        self.is_autonomous = not self.read_indices
        # The entries that a step works out.
        self.work = 0

    @cached_property
    def count(self) -> int:
        return self._count(self.scope, self.loops)

    def _count(self, scope: Scope, loops: Sequence[tuple[Node, Node, Node]]) -> int:
        (index, source, condition), rest = loops[0], loops[1:]
        inner = scope.loop(index, source, condition, is_iteration=True)
        bit = scope.reads.bit(index)
        if condition is not build.ALWAYS or any(scope.reads[part] & bit for loop in rest for part in loop[1:]):
            return sum(self._count(turn, rest) if rest else 1 for turn in inner)
        first = next(inner, None)
        return 0 if first is None else scope.turns(source)[0] * (self._count(first, rest) if rest else 1)

    def turns(self, scope: Scope | None = None, depth: int = 0) -> Iterator[Scope]:
        """A scope for each step, in which the indices are bound."""
        inner = (scope or self.scope).loop(*self.loops[depth], is_iteration=True)
        if depth + 1 == len(self.loops):
            return inner
        return (turn for outer in inner for turn in self.turns(outer, depth + 1))

    def index_values(self, turn: Scope) -> tuple[Value, ...]:
        return tuple(map(turn.get, self.indices))

    def step(self, turn: Scope, state: State) -> State:
        scope = Scope(turn, dict(zip(self.variables, state)), self._bound)
        following = tuple(map(scope.get, self.updates))
        for variable, old, new in zip(self.variables, state, following):
            if old.rows != new.rows or old.cols != new.cols:
                raise Undefined(f"a step changes the size of {variable.name} from {size(old)} to {size(new)}")
        if not self.work:
            computed = [value for node, value in scope.cache.items() if scope.reads[node] & self._bound]
            self.work = sum(value.rows * value.cols for value in computed) + 1
        return tuple([_without_kinks(value) if value.kind == FORMULA else value for value in following])

    def shortened(self, state: State) -> State:
        """With balls for all but the short rationals."""
        return tuple([Value(value.rows, value.cols, list(map(_short, value.cells))) for value in state])

    def report(self, done: int) -> None:
        if self.scope.steps == 1:
            progress.advance("steps", done, self.count)


def _without_kinks(value: Value) -> Value:
    cells = [signs.determined(x) if type(x) is Real and x.flags & HAS_KINK else x for x in value.cells]
    return Value(value.rows, value.cols, cells)


def _short(x: Number) -> Number:
    kind = type(x)
    return ball(x) if kind is Real or (kind is fmpq and x.height_bits() > _SHORT_BITS) else x


def flattened(state: State) -> list[Number]:
    return [x for value in state for x in value.cells]


def shaped(like: State, cells: Sequence[Number]) -> State:
    entries = iter(cells)
    return tuple(Value(value.rows, value.cols, [next(entries) for _ in value.cells]) for value in like)
