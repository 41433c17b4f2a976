"""Checks that named categories are only listed, chosen and compared, and that each one compared can occur."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

from derive.core import build, categories
from derive.core.errors import SheetError
from derive.core.queries import Query, whole
from derive.core.sheet import Sheet
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.syntax.checker.checking import Context
from derive.syntax.parse_tree import Syntax

# What each column may hold; a single set serves for all columns. '' stands for any number, and an empty set for
# what is not known, as in the body of a function that nothing calls.
Holds = tuple[frozenset[str], ...]
_NUMBERS: Holds = (frozenset({""}),)
_UNKNOWN: Holds = (frozenset(),)
_MOST_LISTED = 12


def category(context: Context, syntax: Syntax) -> Node:
    if not syntax.text.strip():
        raise SheetError("a category needs a name between its quotation marks", syntax.place)
    context.shared.has_categories = True
    return build.number(categories.code_of(syntax.text))


def check_categories(sheet: Sheet) -> None:
    checker = _Checker(sheet)
    given = [entry.given for entry in sheet.definitions.values() if entry.given]
    for node in (*given, *[line.law for line in sheet.draws]):
        checker.checked(node)
    sheet.mapped(checker.checked)
    for check in sheet.checks:
        sheet.located(check.place, checker.compare, build.compare("=", check.subject, check.stated), {})
    for claim in sheet.claims:
        for part in claim.parts if set(claim.relations) - {"=", "!="} or claim.kind != "chain" else ():
            sheet.located(claim.place, checker.numeric, part, {})


def _merged(*parts: Holds) -> Holds:
    return (frozenset(chain.from_iterable(chain(*parts))),)


def _stacked(*parts: Holds) -> Holds:
    return (
        tuple(frozenset(chain(*column)) for column in zip(*parts)) if len({*map(len, parts)}) == 1 else _merged(*parts)
    )


def _texts(holds: Holds) -> list[str]:
    return sorted(_merged(holds)[0] - {""})


class _Checker:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.known: dict[tuple[Node, tuple], Holds] = {}
        self.drawn = {whole(target).name for line in sheet.draws for target in line.targets}

    def checked(self, node: Node) -> Node:
        self.holds(node, {})
        return node

    def holds(self, node: Node, bound: Mapping[Node, Holds]) -> Holds:
        key = node, tuple((free, bound[free]) for free in node.free if free in bound) if bound else ()
        if key not in self.known:
            self.known[key] = _UNKNOWN  # A chain's law reads its own name.
            try:
                self.known[key] = self._rule(node, bound)
            except SheetError as error:
                error.place = error.place or self.sheet.places.get(node)
                raise
        return self.known[key]

    def numeric(self, node: Node, bound: Mapping[Node, Holds]) -> Holds:
        if texts := _texts(self.holds(node, bound)):
            what = (
                f"{brief(node, 30)} is a category"
                if node.op == "number"
                else f'{brief(node, 30)} holds categories, such as "{texts[0]}"'
            )
            raise SheetError(f"{what}, not a number; a category can only be compared, by = or !=")
        return _NUMBERS

    def _rule(self, node: Node, bound: Mapping[Node, Holds]) -> Holds:
        def each(*nodes: Node) -> list[Holds]:
            return [self.holds(part, bound) for part in nodes]

        match node.op, node.args:
            case "number", _:
                return (frozenset({categories.text_of(node.value) or ""}),)
            case "table", _:
                return getattr(self.sheet.tables[node.name], "holds", _NUMBERS)
            case "local", _:
                return bound.get(node, _UNKNOWN)
            case "name", _:
                return self._name(node.name)
            case "matrix", entries:
                return tuple(_merged(*each(*entries[j :: node.columns]))[0] for j in range(node.columns))
            case "vcat", blocks:
                return _stacked(*each(*blocks))
            case "hcat", blocks:
                widths = [self.sheet.bound_size(block.shape.cols) or 0 for block in blocks]
                columns = [own * (width // len(own)) for own, width in zip(each(*blocks), widths)]
                return tuple(chain(*columns)) if all(columns) else _merged(*each(*blocks))
            case "transpose" | "only" | "vec", parts:
                return _merged(*each(*parts))
            case "rows" | "cols", parts:
                each(*parts)
                return _NUMBERS
            case "index", (array, rows, columns):
                self.numeric(rows, bound), self.numeric(columns, bound)
                return self._columns(self.holds(array, bound), columns)
            case "cases", (test, *branches):
                self.numeric(test, bound)
                return _stacked(*each(*branches))
            case "compare", _ if node.relation in ("=", "!="):
                return self.compare(node, bound)
            case "fold", (index, source, body, test):
                inner = {**bound, index: _merged(self.holds(source, bound))}
                self.numeric(test, inner)
                if node.kind not in ("vcat", "hcat"):
                    return self.numeric(body, inner)
                return self.holds(body, inner) if node.kind == "vcat" else _merged(self.holds(body, inner))
            case "call" | "at", (body, *_):
                for name, value in node.bindings:
                    if name.op == "name" and bool(_texts(self.holds(value, bound))) != bool(
                        _texts(self._name(name.name))
                    ):
                        raise SheetError(f"{name.name} can't change from numbers to categories, or back")
                return self.holds(body, {**bound, **{name: self.holds(value, bound) for name, value in node.bindings}})
            case "law", (first, *rest) if node.name == "Empirical":
                for weights in rest:
                    self.numeric(weights, bound)
                return self.holds(first, bound)
            case "law", (chances, values) if node.name == "Categorical":
                self.numeric(chances, bound)
                return _merged(self.holds(values, bound))
            case "query", (base, *_) if node.name not in ("E", "Var", "Cov"):
                self.numeric(base, bound)
                subjects, _ = each(*Query.of(node).subjects), each(*Query.of(node).conditions)
                if node.name == "distribution":
                    return _merged(*subjects, _NUMBERS) if not node.args[1].is_scalar else subjects[0] + _NUMBERS
                return _merged(*subjects) if node.name == "mode" else _NUMBERS
            case "query", _:
                each(*Query.of(node).conditions)
                return [self.numeric(subject, bound) for subject in Query.of(node).subjects][0]
        for arg in node.args:
            self.numeric(arg, bound)
        return _NUMBERS

    def _name(self, name: str) -> Holds:
        if meaning := self.sheet.formula_or_given(name):
            return self.holds(meaning, {})
        found = []
        for line in self.sheet.draws:
            for place, target in enumerate(line.targets):
                if whole(target).name == name:
                    # Only the values matter here. The probabilities may read the name itself.
                    values = {"Empirical": line.law.args[:1], "Categorical": line.law.args[1:]}.get(line.law.name)
                    own = self.holds(values[0], {}) if values else _NUMBERS
                    found.append(self._columns(own, build.number(place + 1)) if line.targets[1:] else own)
        return _merged(*found) if found else _NUMBERS

    def _columns(self, holds: Holds, selector: Node) -> Holds:
        if selector is build.ALL or not holds[1:]:
            return holds
        places = [self.sheet.bound_size(build.to_size(part)) or 0 for part in selector.args or [selector]]
        if selector.op == "span" and all(places):
            places = list(range(places[0], min(places[1], len(holds) + 1) + 1))
        is_listed = selector.op in ("number", "span", "matrix") and places and all(0 < k <= len(holds) for k in places)
        return tuple(holds[k - 1] for k in places) if is_listed else _merged(holds)

    def _is_random(self, node: Node) -> bool:
        formulas = (self.sheet.formula_or_given(free.name) for free in node.free if free.op == "name")
        return any(free.name in self.drawn for free in node.free) or any(map(self._is_random, filter(None, formulas)))

    def compare(self, node: Node, bound: Mapping[Node, Holds]) -> Holds:
        """What is stated must be something that the other side can hold."""
        holds = {side: _merged(self.holds(side, bound))[0] for side in node.args}
        if not all(holds.values()) or all(own == {""} for own in holds.values()):
            return _NUMBERS
        stated, other = sorted(node.args, key=lambda side: (self._is_random(side), len(holds[side])))
        if not holds[stated] & holds[other] and "" in holds[stated] | holds[other]:
            number, named = (stated, other) if "" in holds[stated] else (other, stated)
            raise SheetError(
                f"{brief(number, 30)} is a number, so it can't be compared with the category {brief(named, 30)}"
            )
        # A given that holds one word may be a setting, which the sheet tests for others.
        is_setting = len(holds[other]) == 1 and not self._is_random(other)
        if not is_setting and not self._is_random(stated):
            for text in sorted(holds[stated] - holds[other] - {""}):
                raise SheetError(f'{brief(other, 30)} is never "{text}"; {_nearest(text, _texts((holds[other],)))}')
        return _NUMBERS


def _nearest(text: str, known: list[str]) -> str:
    from difflib import SequenceMatcher

    known = sorted(known, key=lambda other: -SequenceMatcher(None, text.casefold(), other.casefold()).ratio())
    others = ", ".join(f'"{other}"' for other in known[1:_MOST_LISTED]) + ", …" * (len(known) > _MOST_LISTED)
    return f'the nearest is "{known[0]}"' + f", and it may also be {others}" * bool(others)
