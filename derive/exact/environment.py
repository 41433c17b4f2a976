"""Evaluation under bindings. A node is worked out in the outermost environment that binds all that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from flint import fmpq

from derive.core import limits, progress
from derive.core.dependencies import ROOT, Reads
from derive.core.errors import SheetError, TooLarge, Undefined
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.value import RATIONAL, Value

if TYPE_CHECKING:
    from derive.exact.interpreter import Interpreter

Rule = Callable[["Environment", Node], Value]


class Environment:
    """A scope and its cache. `steps` and `terms` multiply up the lengths of the iterations and sums around it."""

    __slots__ = ("interpreter", "rules", "reads", "parent", "values", "bound", "cache", "steps", "terms")

    def __init__(self, parent: Environment, values: Mapping[Node, Value], bound: int) -> None:
        self.interpreter: Interpreter = parent.interpreter
        self.rules: Mapping[str, Rule] = parent.rules
        self.reads: Reads = parent.reads
        self.parent = parent
        self.values = values
        self.bound = bound
        self.cache = {**values}
        self.steps: int = parent.steps
        self.terms: int = parent.terms

    @staticmethod
    def outermost(interpreter: Interpreter, rules: Mapping[str, Rule], reads: Reads) -> Environment:
        env = object.__new__(Environment)
        env.interpreter, env.rules, env.reads, env.steps, env.terms = interpreter, rules, reads, 1, 1
        env.parent, env.values, env.bound, env.cache = env, {}, ROOT, {}
        return env

    def within(self, values: Mapping[Node, Value]) -> Environment:
        return Environment(self, values, self.reads.mask(tuple(values)))

    def get(self, node: Node) -> Value:
        env, mask = self, self.reads[node]
        while not mask & env.bound:
            env = env.parent
        value = env.cache.get(node)
        if value is None:
            try:
                value = env.cache[node] = self.rules[node.op](env, node)
            except SheetError as error:
                _blame(error, node, self.interpreter.sheet)
                raise
        return value

    def bound_value(self, variable: Node) -> Value | None:
        bits, env = self.reads.mask((variable,)) | ROOT, self
        while not env.bound & bits:
            env = env.parent
        for other, value in env.values.items():
            if other.name == variable.name and other.op == variable.op:
                return value
        return None

    def bindings(self) -> dict[Node, Value]:
        """The innermost value of each bound variable, outermost first."""
        pairs, env = list[tuple[Node, Value]](), self
        while env.parent is not env:
            pairs[:0], env = env.values.items(), env.parent
        return dict({variable.key: (variable, value) for variable, value in pairs}.values())

    def read_kind(self, node: Node) -> int:
        """The greatest kind among the bindings that the node reads. From BALL on, it has no exact value here."""
        mask, bit = self.reads[node], self.reads.bit
        return max([value.kind for name, value in self.bindings().items() if mask & bit(name)], default=RATIONAL)

    def whole(self, node: Node, what: str) -> int:
        cells = self.get(node).cells
        if len(cells) != 1:
            raise Undefined(f"{what} must be one number", node=node)
        return elementary.whole_number(cells[0], what)

    def holds(self, node: Node) -> bool:
        return all(map(certain.sign, self.get(node).cells))

    def span(self, node: Node) -> range:
        first, last = (self.whole(end, "the end of a range") for end in node.args)
        return range(first, last + 1)

    def index_values(self, source: Node, skip: int = 0) -> tuple[int, Iterator[Value]]:
        """How many values a loop's index takes, and those after the first `skip`. A range is never written out."""
        if source.op == "span":
            span = self.span(source)
            return max(span.stop - span.start, 0), (Value(1, 1, [fmpq(k)]) for k in span[skip:])
        if source.op == "groups":
            return len(source.args), map(self.get, source.args[skip:])
        if source.op != "batches":
            cells = self.get(source).cells
            return len(cells), (Value(1, 1, [cell]) for cell in cells[skip:])
        order, length = self.get(source.args[0]).cells, self.whole(source.args[1], "the size of a batch")
        if length < 1:
            raise Undefined(f"the size of a batch must be at least 1, not {length}", node=source)
        batches = [order[start : start + length] for start in range(0, len(order), length)]
        return len(batches), (Value(len(batch), 1, batch) for batch in batches[skip:])

    def report(self, what: str, done: int, total: int) -> None:
        """Only an outermost loop shows its progress."""
        if self.terms == self.steps == 1:
            progress.advance(what, done, total)

    def loop(
        self, index: Node, source: Node, condition: Node, is_iteration: bool = False, skip: int = 0
    ) -> Iterator[Environment]:
        """An environment for each value of the index that meets the condition."""
        count, values = self.index_values(source, skip)
        steps, terms = (self.steps * count, self.terms) if is_iteration else (self.steps, self.terms * count)
        if steps > limits.STEPS:
            raise TooLarge(f"too many steps: the limit is {limits.STEPS:,}, with those of nested iterations")
        if terms > limits.ENTRIES or steps * terms > limits.ITERATION_WORK:
            limit = f"{limits.ENTRIES:,}" if terms > limits.ENTRIES else f"{limits.ITERATION_WORK:,} over all steps"
            raise TooLarge(f"too many terms: the limit is {limit}, with those of nested sums and lists")
        bit = self.reads.bit(index)
        is_filtered = condition.op != "number" or not condition.value
        for value in values:
            inner = Environment(self, {index: value}, bit)
            inner.steps, inner.terms = steps, terms
            if not is_filtered or inner.holds(condition):
                yield inner


def _blame(error: SheetError, node: Node, sheet: Sheet) -> None:
    """The innermost expression that stands in the user's own file gets the blame."""

    def is_own(part: Node) -> bool:
        return part in sheet.places and sheet.places[part].file == sheet.file

    if error.node is None or (not is_own(error.node) and is_own(node)):
        error.node = node
