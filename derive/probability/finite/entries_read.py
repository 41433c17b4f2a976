"""Reads formulas in terms of single random variables, with each loop and each whole vector written out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import rebound_names
from derive.core.errors import SheetError, TooLarge, Undefined
from derive.core.operations import DERIVATIVES
from derive.core.queries import whole
from derive.core.substitute import substitute
from derive.core.tree import Node, reachable
from derive.core.unparse import unparse
from derive.probability.finite.specialising import combined, entry, folded, numeral
from derive.probability.model.variables import MOST_VARIABLES

if TYPE_CHECKING:
    from derive.probability.inference import Inference


class NotFinite(Exception):
    """The query is for another method."""


class Reader:
    def __init__(self, work: Inference) -> None:
        self.work = work
        self.model = work.model
        with suppress(TooLarge):
            self.model = work.unrolled
        self.variables = {node: variable for node, variable in self.model.variables.items() if not variable.loops}
        self.positions = {node: place for place, node in enumerate(self.variables)}
        self.by_name: dict[Node, list[Node]] = defaultdict(list)
        for node in self.variables:
            self.by_name[whole(node)].append(node)
        self.looped = {whole(node) for node, variable in self.model.variables.items() if variable.loops}
        # What the formulas so far take for granted of the givens, such as the length of a chain.
        self.pins: dict[Node, None] = {}

    @cached_property
    def _changed(self) -> set[str]:
        """The givens to which the sheet itself gives other values."""
        sheet = self.work.typed
        names: set[str] = set()
        for node in reachable(sheet.places, lambda part: part.args):
            names.update(rebound_names(node), [whole(node.args[1]).name] if node.op in DERIVATIVES else ())
        return names

    def settled(self, node: Node, always: bool = False) -> Node:
        """The scalar as a number, if it is rational and the givens that it reads stay as they are, or `always`."""
        if node.op == "number" or (not always and self._changed.intersection(self.work.derived.depends_on(node))):
            return node
        with suppress(SheetError):
            if not node.reads_locals and (value := self.work.evaluator.value(node).fractions()):
                trees = self.work.derived.parts(node)
                number = numeral(value[0], value[0].denominator > 1 and any(part.digits for part in trees))
                self.pins.update({build.compare("=", node, number): None} if node.free else {})
                return number
        return node

    @cached_method
    def whole_number(self, node: Node) -> int:
        number = self.settled(node, always=True)
        if not number.is_integer:
            raise NotFinite
        return int(number.value)

    def whole_truth(self, test: Node) -> bool:
        return bool(self.whole_number(test) if test.free else self.whole_number(folded(test)))

    @cached_method
    def entries(self, node: Node) -> list[Node]:
        """Row by row."""
        if node.is_scalar:
            return [node]
        height, width = self.whole_number(build.rows(node)), self.whole_number(build.cols(node))
        if height * width > MOST_VARIABLES:
            raise NotFinite
        picks = [(build.number(i + 1), build.number(j + 1)) for i in range(height) for j in range(width)]
        return [entry(node, *pick) for pick in picks]

    @cached_method
    def written_out(self, node: Node) -> Node:
        if node in self.variables or self.work.random_names.isdisjoint(free.name for free in node.free):
            return node
        if node.op == "name":
            if any(not part.is_scalar for part in self.by_name[node]) or not self.by_name[node]:
                raise NotFinite
            return build.scalar_or_matrix(map(self._drawn, self.entries(node)), self.whole_number(build.cols(node)))
        if node.op == "index" and node.args[0].op == "name" and not any(map(self.work.is_random, node.args[1:])):
            if node.args[0] in self.variables or node.args[0].name not in self.work.random_names:
                return node
            if node.is_scalar or any(not part.is_scalar for part in self.by_name[node.args[0]]):
                return self._drawn(node)
            return build.scalar_or_matrix(map(self._drawn, self.entries(node)), self.whole_number(build.cols(node)))
        if node.op == "fold":
            return self._unrolled(node)
        if None in node.scopes():
            raise NotFinite
        node = build.rebuild(node, [self.written_out(arg) for arg in node.args])
        if node.op == "reduce":
            return combined(node.kind, self.entries(node.args[0]))
        if node.op == "matmul" and node.is_scalar:
            return combined("sum", [build.mul(a, b) for a, b in zip(*map(self.entries, node.args))])
        return folded(node)

    def _drawn(self, node: Node) -> Node:
        """The variable that an entry of a random name is, or is part of."""
        name, *picks = node.args
        picks = [pick if pick is build.ALL else build.number(self.whole_number(pick)) for pick in picks]
        found = build.index(name, *picks)
        if found in self.variables:
            return found
        if any(pick.free for part in self.by_name[name] for pick in part.args[1:]):
            raise NotFinite
        if (
            name in self.looped
            or not found.is_scalar
            or not all(part.is_scalar for part in self.by_name[name] or [name])
        ):
            raise NotFinite
        raise Undefined(f"{unparse(found)} is never drawn: no '~' line gives it a distribution")

    def _unrolled(self, fold: Node) -> Node:
        index, source, body, condition = fold.args
        if not index.is_scalar or self.work.is_random(source) or source.op in ("groups", "batches"):
            raise NotFinite
        if source.op == "span":
            source = build.span(*[build.number(self.whole_number(end)) for end in source.args])
        terms = []
        for item in self.entries(source):
            test, term = (self.written_out(substitute(part, {index: item})) for part in (condition, body))
            if not self.read(test):
                terms += [term] * bool(self.whole_number(test))
            elif fold.kind == "sum" and body.is_scalar:
                terms.append(build.make("cases", test, term, build.ZERO))
            else:
                # As the position of the greatest entry is: it is worked out for each case of what it reads.
                return build.fold(fold.kind, index, source, *[self._with_names_out(part) for part in (body, condition)])
        if fold.kind in ("vcat", "hcat") and terms:
            width = 1 if fold.kind == "vcat" else len(terms)
            return build.scalar_or_matrix(terms, width) if body.is_scalar else build.make(fold.kind, *terms)
        if not terms or not body.is_scalar:
            raise NotFinite
        return combined(fold.kind, terms)

    def _with_names_out(self, node: Node) -> Node:
        if not node.reads_locals or not node.args:
            return self.written_out(node)
        return build.rebuild(node, [self._with_names_out(arg) for arg in node.args])

    @cached_method
    def read(self, node: Node) -> tuple[Node, ...]:
        """The variables in a formula that is written out."""
        if node in self.variables:
            return (node,)
        if node.op == "name" and node.name in self.work.random_names:
            raise NotFinite
        return self.read_by(node.args)

    def read_by(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(variable for node in nodes for variable in self.read(node)))

    @cached_method
    def split(self, event: Node) -> tuple[Node, ...]:
        """Scalar events that together say the same. One that gives a variable its value has it on the left."""
        if event.relation == "=" and not self.work.is_random(event.args[0]):
            event = build.compare("=", *event.args[::-1])
        if event.relation == "=" and not self.work.is_random(value := event.args[1]):
            name = event.args[0]
            if name in self.variables:
                return (build.compare("=", name, folded(value)),)
            if (parts := self.by_name.get(name)) and not parts[0].is_scalar and not value.is_scalar:
                if name in self.looped or sum(len(self.entries(part)) for part in parts) != len(self.entries(name)):
                    raise NotFinite
                return tuple(build.compare("=", part, build.index(value, *part.args[1:])) for part in parts)
        return tuple(self.entries(self.written_out(event)))
