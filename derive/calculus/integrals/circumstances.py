"""What is known where an integral stands, and the conditions that its closed form has had to ask for."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sympy.polys.polyerrors import BasePolynomialError

from derive.algebra.normal import signs
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.sign_sets import ANY, NEGATIVE, NIL, POSITIVE
from derive.core import build
from derive.core.dependencies import Meaning
from derive.core.errors import SheetError
from derive.core.sheet import Sheet
from derive.core.substitute import unfold
from derive.core.tree import Node

_STEPS = 20_000
_RELATIONS = {POSITIVE: ">", NEGATIVE: "<", NIL: "="}


class Stuck(Exception):
    """No rule takes it further."""


# What ends an attempt. SymPy has many ways to say that it cannot do something.
FAILURES = (Stuck, GiveUp, SheetError, BasePolynomialError, NotImplementedError, ArithmeticError, TypeError, ValueError)


class Diverges(Exception):
    """It certainly has no value. The message says why."""


class Fork(Exception):
    """The result depends on the sign of `gap`. Where that is 0, it is that of either side if it `is_continuous`."""

    def __init__(self, gap: Node, is_continuous: bool) -> None:
        self.gap, self.is_continuous = gap, is_continuous


@dataclass(frozen=True)
class Circumstances:
    sheet: Sheet
    meaning: Meaning
    # What is known of each variable that a binder around it has bound, in place of what the sheet says.
    bound: Mapping[Node, frozenset[str]] = field(default_factory=dict)
    known: tuple[Node, ...] = ()
    # Each condition, and whether there is no value without it. The others pick one case of several.
    asked: dict[Node, bool] = field(default_factory=dict)
    _readers: dict[tuple[bool, int], Translator] = field(default_factory=dict)

    def within(self, variables: Mapping[Node, frozenset[str]], *tests: Node) -> Circumstances:
        kept = [test for test in self.known if variables.keys().isdisjoint(test.free)]
        return replace(self, bound={**self.bound, **variables}, known=(*kept, *tests), _readers={})

    def opened(self, node: Node, with_givens: bool = False) -> Node:
        held = {variable.name for variable in self.bound if variable.op == "name"}

        def meaning(name: str) -> Node | None:
            formula = None if name in held else self.meaning(name)
            return formula if formula and (formula.free or with_givens) else None

        return unfold(node, meaning)

    def reader(self, with_givens: bool = False) -> Translator:
        key = (with_givens, len(self.asked))
        if key not in self._readers:
            reader = self._readers[key] = Translator(self.sheet, Normaliser(steps=_STEPS))
            reader.declared = dict(self.bound)
            assumed = [self.opened(condition.node, with_givens) for condition in self.sheet.assumptions]
            tests = [test for test in assumed if self.bound.keys().isdisjoint(test.free)]
            tests += [self.opened(test, with_givens) for test in (*self.known, *self.asked)]
            with suppress(GiveUp):
                conditions.establish(reader, [], [part for test in tests for part in conditions.conjuncts(test)])
        self._readers[key].ctx.steps = _STEPS
        return self._readers[key]

    def sign(self, node: Node) -> int:
        """The signs that a scalar can have. Where only the givens settle it, that becomes a condition."""
        found = self.plain_sign(node)
        is_settled = found in _RELATIONS or not self.is_outside(node) or self.opened(node, True) is self.opened(node)
        if is_settled or (by_givens := self.plain_sign(node, True)) not in _RELATIONS:
            return found
        self.asked[compared(node, _RELATIONS[by_givens])] = False
        return by_givens

    def plain_sign(self, node: Node, with_givens: bool = False) -> int:
        reader, node = self.reader(with_givens), self.opened(node, with_givens)
        found = conditions.form_sign(reader, node)
        with suppress(GiveUp):
            found &= ANY if found in _RELATIONS else signs.sign(reader.ctx, reader.scalar(node))
        return found or ANY

    def forget(self) -> None:
        """To be called once a condition is withdrawn."""
        self._readers.clear()

    def is_outside(self, node: Node) -> bool:
        return self.bound.keys().isdisjoint(node.free)

    def ask(self, test: Node, is_needed: bool = True) -> None:
        if not self.is_outside(test):
            raise Stuck
        self.asked.setdefault(test, is_needed)


def compared(gap: Node, relation: str) -> Node:
    """gap > 0, or the like, with a difference as two sides."""
    return build.compare(relation, *(gap.args if gap.op == "sub" else (gap, build.ZERO)))
