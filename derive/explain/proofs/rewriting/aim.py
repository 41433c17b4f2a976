"""What a rewrite may consult: the side that it is heading for, and what the proof's setting knows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from operator import attrgetter

from derive.algebra.normal.poly import GiveUp
from derive.algebra.properties import conditions, existence
from derive.algebra.written import is_sum, key, signed_key, visible
from derive.core import build
from derive.core.caching import cached_method
from derive.core.operations import POINT_SEARCHES
from derive.core.tree import Node
from derive.prove.bounding.reshaping import logarithm
from derive.prove.closed_forms import solve_searches
from derive.prove.setting import Setting

STEPS_TO_CHECK, STEPS_FOR_A_HINT = 30_000, 1_500
_shape = attrgetter("shape")


class Checker:
    """Asks the normal form, within one budget of steps. What it cannot settle is taken to be false."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._steps: float = STEPS_TO_CHECK
        # The keys of the products that the sheet makes the identity, such as QᵀQ.
        self.units: set[str] = set()
        # The range of each index, for questions about a term of a sum.
        self.ranges: dict[Node, Node] = {}
        self._answers: dict[tuple[Node, Node, float], bool] = {}

    @contextmanager
    def _asking(self, most: float = STEPS_FOR_A_HINT) -> Iterator[None]:
        ctx, allowed = self.setting.ctx, min(most, self._steps)
        steps, noted, ctx.steps = ctx.steps, len(ctx.rules), allowed
        try:
            with suppress(GiveUp):
                yield
        finally:
            self._steps, ctx.steps = self._steps - allowed + ctx.steps, steps
            del ctx.rules[noted:]

    def confirms(self, a: Node, b: Node) -> bool:
        """As `are_equal`, for a line that is to be printed, which may take longer."""
        if self.are_equal(a, b, STEPS_TO_CHECK):
            return True
        # The normal form can't always gather powers of a bracket, but it can add their logarithms.
        sides = [self.setting.unfolded(side) for side in (a, b)]
        if not a.is_scalar or not any(part.op == "pow" and part.args[1].free for part in sides[0].walk()):
            return False
        logs = [logarithm(side) for side in sides]
        return all(map(self.keeps_a_value, sides, logs)) and self.are_equal(logs[0], logs[1], STEPS_TO_CHECK)

    def are_equal(self, a: Node, b: Node, most: float = STEPS_FOR_A_HINT) -> bool:
        if a is b:
            return True
        is_blocks = a.op in ("vcat", "hcat") and a.op == b.op and [*map(_shape, a.args)] == [*map(_shape, b.args)]
        if is_blocks:
            return all(self.are_equal(*pair, most) for pair in zip(a.args, b.args))
        if (a, b, most) not in self._answers:
            self._answers[a, b, most] = False
            indices = {local: index.poly for index, local in self.setting.writer.locals.items()}
            if a.shape == b.shape or build.ZERO in (a, b):
                with self._asking(most):
                    gap = self.setting.unfolded(build.sub(a, b))
                    if self.setting.solved and gap.contains(*POINT_SEARCHES):
                        gap = solve_searches(self.setting.sheet, gap, self.setting.assumptions, [])
                    for index in (free for free in gap.free if free in self.ranges and free not in indices):
                        source = self.setting.reader.matrix(self.setting.unfolded(self.ranges[index]))
                        indices[index] = source.at(self.setting.ctx.position(source.rows))
                    self._answers[a, b, most] = self.setting.reader.matrix(gap, indices).is_zero()
        return self._answers[a, b, most]

    def keeps_a_value(self, before: Node, after: Node) -> bool:
        """Whether `after` needs nothing more than `before` does to have a value, as log(a) + log(b) may."""
        had, needs = self._requirements(before), self._requirements(after)
        return all(need in had or self._is_evident(need) for need in needs)

    @cached_method
    def _requirements(self, node: Node) -> list[conditions.Requirement]:
        return conditions.requirements([self.setting.unfolded(node)])

    @cached_method
    def _is_evident(self, need: conditions.Requirement) -> bool:
        with self._asking():
            return existence.is_evident(self.setting.reader, need)
        return False

    def grants(self, condition: Node) -> bool:
        return self._is_evident(conditions.Requirement(self.setting.unfolded(condition)))


class Aim:
    def __init__(self, checker: Checker, meanings: dict[Node, Node], start: Node, target: Node) -> None:
        self.checker, self.meanings, self.start, self.target = checker, meanings, start, target
        self.parts = visible(target)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(key, self.parts))

    @cached_property
    def _with_calls(self) -> list[Node]:
        bodies = [self.meanings[part] for part in self.parts if part.op == "call" and part in self.meanings]
        return [*self.parts, *[part for body in bodies for part in visible(body)]]

    @cached_property
    def brackets(self) -> dict[str, Node]:
        """The sums that the target has inside something else, by their keys."""
        inner = [arg for part in self._with_calls if not is_sum(part) for arg in part.args if is_sum(arg)]
        return {signed_key(part)[1]: part for part in inner}

    def is_split(self, node: Node) -> bool:
        """Whether it is (a − m) + (m − c), written so on purpose."""
        return node.op == "add" and all(map(is_sum, node.args)) and signed_key(node.args[0])[1] in self.brackets

    @cached_property
    def ranges(self) -> list[Node]:
        return [part.args[1] for part in self._with_calls if part.op == "fold" and part.args[1].op == "span"]
