"""A copy of the sheet in which a programme's unknowns are plain symbols, and what working a programme gives."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.errors import Place
from derive.core.programme import conjuncts
from derive.core.sheet import Condition, Definition, Symbol
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import fresh_name, substitute, with_parts
from derive.core.tree import Node, Shape
from derive.solve.by_hand.provisos import NO_UNKNOWN, Stuck
from derive.solve.by_hand.rearranging import Algebra, simplified
from derive.solve.by_hand.write_up import Derivation, rewritten

if TYPE_CHECKING:
    from derive.solve.by_hand.derivations import Derivations

Tests = tuple[Node, ...]


class Worked(NamedTuple):
    """Under the conditions, a programme has these results and no others. Both read unknowns at their values."""

    # Each value reads only the unknowns before it.
    values: dict[Node, Node]
    conditions: Tests
    # As in a `Derivation`.
    doubts: Tests
    steps: tuple[Step, ...]
    # Where the unknowns were sought, if that is less than the programme allows.
    region: Tests = ()
    # By the constraint that each belongs to; a constraint that is missing has no formula for its own.
    multipliers: Mapping[Node, Node] = {}

    @classmethod
    def of(cls, unknown: Node, found: Derivation | None) -> Worked:
        if found is None:
            raise Stuck
        region = reading(found.conditions, [unknown])
        doubts = found.conditions if found.doubts is None else found.doubts
        return cls(
            {unknown: found.answers[0]}, without(found.conditions, region), without(doubts, region), found.steps, region
        )

    def at_values(self, node: Node) -> Node:
        for unknown, value in reversed(self.values.items()):
            node = substitute(node, {unknown: value})
        return node

    def then(self, later: Worked) -> Worked:
        return Worked(
            self.values | later.values,
            tuple(dict.fromkeys(self.conditions + later.conditions)),
            self.doubts + later.doubts,
            self.steps + later.steps,
            self.region + later.region,
            {**self.multipliers, **later.multipliers},
        )

    def changed(self, rule: Callable[[Node], Node], in_steps: Callable[[Node], Node]) -> Worked:
        conditions, doubts, region = (tuple(map(rule, part)) for part in (self.conditions, self.doubts, self.region))
        values, multipliers = ({key: rule(x) for key, x in part.items()} for part in (self.values, self.multipliers))
        steps = tuple(rewritten(step, in_steps) for step in self.steps)
        return Worked(values, conditions, doubts, steps, region, multipliers)

    def without_names(self, meanings: Mapping[Node, Node]) -> Worked:
        """The working keeps a name that the sheet does not have as a letter of its own, and the results lose it."""
        letters = {name: build.local(name.name, name.shape) for name in meanings}
        return self.changed(partial(substitute, values=meanings), partial(with_parts, parts=letters))

    def after(self, *steps: Step) -> Worked:
        return self._replace(steps=(*steps, *self.steps))


NOTHING = Worked({}, (), (), ())


class Workroom:
    def __init__(self, derivations: Derivations) -> None:
        self.derivations, self.sheet = derivations, derivations.sheet
        self.opened = derivations.in_unknowns

    def with_names(self, symbols: Mapping[Node, Iterable[str]], formulas: Mapping[Node, Node] = {}) -> Workroom:
        """With more unknowns, each with its properties, and more definitions. What was said of those names is gone."""
        sheet, outer, place = self.sheet, self.derivations, Place(self.sheet.file, 1)
        names = {symbol.name for symbol in symbols}
        assumed = [
            Condition(test, line)
            for whole, line in sheet.assumptions
            for test in conjuncts(whole)
            if not outer.reads_search(test) and names.isdisjoint(outer.derived.depends_on(test))
        ]
        copy = replace(
            sheet,
            symbols={**sheet.symbols, **{x.name: Symbol(x, place, frozenset(said)) for x, said in symbols.items()}},
            definitions={name: entry for name, entry in sheet.definitions.items() if name not in names}
            | {node.name: Definition(node, place, formula) for node, formula in formulas.items()},
            assumptions=tuple(assumed),
        )
        return Workroom(outer.on(Derived(copy), outer.sought | names))

    def new_name(self, choices: Sequence[str], shape: Shape = build.SCALAR, beside: Iterable[Node] = ()) -> Node:
        sheet = self.sheet
        taken = {*sheet.symbols, *sheet.definitions, *sheet.functions, *[node.name for node in beside]}
        return build.name(next((name for name in choices if name not in taken), fresh_name(choices[0], taken)), shape)

    def algebra(self, known: Iterable[Node], unknown: Node = NO_UNKNOWN) -> Algebra:
        return self.derivations.algebra(unknown, tuple(known))

    def simplified(self, node: Node, known: Iterable[Node]) -> Node:
        return simplified(self.algebra(known).provisos, node)

    def search(self, search: Node, bounds: Iterable[Node], known: Iterable[Node]) -> Worked:
        """A search for one unknown within its bounds. `known` is what holds of the others."""
        found = Worked.of(search.args[0], self.derivations.within(search, tuple(bounds), tuple(known)))
        # A derivative goes by the sheet's names, and one of those may hide another unknown.
        return found.changed(self.opened, lambda node: node)


def reading(tests: Iterable[Node], unknowns: Iterable[Node]) -> Tests:
    wanted = set(unknowns)
    return tuple(test for test in tests if not wanted.isdisjoint(test.free))


def without(nodes: Iterable[Node], dropped: Sequence[Node]) -> Tests:
    return tuple(node for node in nodes if node not in dropped)


def results(caption: Phrase, values: Mapping[Node, Node]) -> Step:
    """Lines that give unknowns their values."""
    lines = [
        Step((), x, (Link("=", value),), supposes=(build.make("logic", build.compare("=", x, value), kind="or"),))
        for x, value in values.items()
    ]
    return Step(caption, substeps=tuple(lines))
