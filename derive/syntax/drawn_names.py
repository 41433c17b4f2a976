"""Declares the names that `~` lines draw, with the sizes that those lines imply."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from derive.core.errors import Place, SheetError
from derive.core.tree import reachable
from derive.syntax.assembly import Entry
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Declare, Directive


def declare_drawn(entries: dict[str, Entry], lines: Sequence[Directive]) -> frozenset[str]:
    """Returns the names that are random, whether drawn or declared so."""
    sizes: dict[str, list[list[Syntax]]] = {}
    places: dict[str, Place] = {}
    for line in lines:
        law, *rest = line.parts
        clauses = [part for part in rest if part.kind == "for"]
        for target in (part for part in rest if part.kind != "for"):
            name = target.args[0] if target.kind == "index" else target
            if name.kind != "name":
                raise SheetError("before '~' stands a name, or an entry of one", target.place)
            if name.text in entries and (definition := entries[name.text].definition):
                cause = f"{name.text} is drawn here and defined on line {definition.place.line}"
                raise SheetError(f"{cause}; give its observed value a name of its own", line.place)
            sizes.setdefault(name.text, []).append(list(_extent(target, law, clauses)))
            places.setdefault(name.text, line.place)
    for key, extents in sizes.items():
        if key not in entries:
            widest = tuple(max(sides, key=_reach) for sides in zip(*extents))
            entries[key] = Entry(Declare(key, places[key], widest, frozenset(), None, "random"))
    declared = (entry.declaration for entry in entries.values() if entry.declaration)
    return frozenset(sizes).union(line.name for line in declared if "random" in line.properties)


def tables_drawn_from(entries: dict[str, Entry], lines: Sequence[Directive]) -> dict[Place, Sequence[str]]:
    """Where each `read` stands that gives values to a `~` line, with that line's names if it is the whole table."""

    def meaning(part: Syntax) -> Sequence[Syntax]:
        definition = entries[part.text].definition if part.kind == "name" and part.text in entries else None
        return [definition.body] if definition else ()

    found: dict[Place, Sequence[str]] = {}
    for law, *targets in (line.parts for line in lines):
        values = {"Empirical": law.args[:1], "Categorical": law.args[1:]}.get(law.text, ())
        found |= {
            part.place: () for part in reachable(values, lambda part: part.args or meaning(part)) if part.text == "read"
        }
        names = [target.text for target in targets if target.kind == "name"]
        found |= {part.place: names for part in reachable(values, meaning) if part.text == "read"}
    return found


def _extent(target: Syntax, law: Syntax, clauses: list[Syntax]) -> Iterator[Syntax]:
    """The last position that the line draws, along each side."""
    length = Syntax("drawn", law.place, "", (law, *clauses))
    ranges = {clause.text: clause.args[0] for clause in clauses}
    for selector in target.args[1:] if target.kind == "index" else [Syntax("all", target.place)]:
        source = ranges.get(selector.text) if selector.kind == "name" else None
        if source and source.text == "..":
            yield source.args[1]
        elif selector.kind in ("all", "number"):
            yield length if selector.kind == "all" else selector
        else:
            advice = "as in h[t] ~ Categorical(T[:, h[t - 1]]) for t in 2..n"
            raise SheetError(f"the entry that is drawn is a number or the index of a range, {advice}", selector.place)


def _reach(size: Syntax) -> float:
    return float(size.text) if size.kind == "number" else float("inf")
