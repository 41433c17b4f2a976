"""The variables of searches and integrals that a sheet does not declare, or that share the name of their result."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.errors import SheetError
from derive.core.tree import SINGLE, Node, Shape, Size, reachable
from derive.syntax.assembly import Entry, mentioned, size_names
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Declare

if TYPE_CHECKING:
    from derive.syntax.checker.checking import Context

SEARCHES = ("argmin", "argmax", "solve", "solutions", "multipliers")
# Which arguments of each function are its variables.
_VARIABLES = dict.fromkeys(SEARCHES, slice(1, None)) | dict.fromkeys(("integral", "limit"), slice(1, 2))


def variables_of(call: Syntax) -> list[Syntax]:
    """The names that a call varies, with those after `for all`."""
    if call.kind != "call" or call.text not in _VARIABLES or not call.args:
        return []
    everywhere = call.args[0].args[1:] if call.args[0].kind == "every" else ()
    return [arg for arg in (*call.args[_VARIABLES[call.text]], *everywhere) if arg.kind == "name"]


def reached(entries: Mapping[str, Entry], syntax: Syntax, held: Collection[str] = ()) -> set[str]:
    """The names that an expression mentions, itself or through the definitions of names other than `held`."""

    def inside(name: str) -> list[str]:
        definition = entries[name].definition if name in entries and name not in held else None
        return list(mentioned(definition.body, frozenset(definition.parameters or ()))) if definition else []

    return set(reachable(mentioned(syntax), inside))


def declare_shared(entries: dict[str, Entry], roots: Sequence[Syntax]) -> None:
    """Declares each variable that has no statement, but that its call reads through a definition."""
    declarations = [entry.declaration for entry in entries.values() if entry.declaration]
    sizes = {name for declaration in declarations for name in size_names(declaration)}
    for call in (
        part for root in roots for part in root.walk() if part.text in _VARIABLES and part.text not in entries
    ):
        for variable in variables_of(call):
            name = variable.text
            if name not in entries and name not in sizes and _is_read_freely(entries, call, name):
                length = Syntax("length", variable.place, name)
                entries[name] = Entry(Declare(name, variable.place, (length,), frozenset(), None, "real"))


def _is_read_freely(entries: Mapping[str, Entry], call: Syntax, name: str) -> bool:
    def has_free(syntax: Syntax) -> bool:
        is_assigned = syntax.text == "at" and any(arg.args[:1] and arg.args[0].text == name for arg in syntax.args[1:])
        own = [*variables_of(syntax), *[arg for arg in syntax.args if arg.kind == "for"]]
        if is_assigned or any(variable.text == name for variable in own):
            return False
        return (syntax.kind, syntax.text) == ("name", name) or any(map(has_free, syntax.args))

    definitions = [entries[other].definition for other in reached(entries, call) if other in entries]
    return any(line and name not in (line.parameters or ()) and has_free(line.body) for line in definitions)


def length(context: Context, syntax: Syntax) -> Node:
    """The size in a declaration that `declare_shared` made."""
    return build.size_node(shape_by_use(context, syntax, context.shared.roots).rows)


def with_results_hidden(context: Context, call: Syntax) -> Context:
    """The context inside `w = argmin(L, w)`, where w is the unknown, also for the definitions that read it."""
    table, hidden = context.table, []
    for variable in variables_of(call):
        entry = table.entries.get(variable.text)
        is_bound = variable.text in context.locals or any(node.name == variable.text for node in context.reshaped)
        if entry and entry.definition and not is_bound and call in entry.definition.body.walk():
            declared = entry.declaration and table.shape(entry.declaration.sizes)
            hidden.append(build.local(variable.text, declared or shape_by_use(context, variable, context.shared.roots)))
    return replace(context.binding(*hidden), reshaped=(*hidden, *context.reshaped)) if hidden else context


def shape_by_use(context: Context, name: Syntax, roots: Sequence[Syntax]) -> Shape:
    """A vector's, if the name stands in a product that only a vector fits; else a scalar's."""
    parts = [part for root in roots for part in root.walk()]
    is_array = any(_treats_as_array(part, name.text) for part in parts)
    indices = [build.local(part.text) for part in parts if part.kind == "for" and part.text not in context.names()]
    for other, side in _partners(parts, name.text, is_array):
        # What holds this or another unknown has no shape yet.
        with suppress(SheetError):
            shape = context.binding(*indices).check(other).shape
            if shape[side] != SINGLE and not shape.unknown and (side or is_array):
                return Shape(shape[side], SINGLE)
    if is_array:
        advice = f"declare it, as in '{name.text} : vector(n)'"
        raise SheetError(f"{name.text} is used as a vector, but nothing tells its size; {advice}", name.place)
    return Shape(Size(1), Size(1))


def _is_name(syntax: Syntax, name: str) -> bool:
    return (syntax.kind, syntax.text) == ("name", name)


def _treats_as_array(part: Syntax, name: str) -> bool:
    takes_array = part.kind == "index" or part.text == "'" or (part.text in ("sum", "norm") and len(part.args) == 1)
    return (takes_array and _is_name(part.args[0], name)) or (
        part.text == "dot" and any(_is_name(arg, name) for arg in part.args)
    )


def _partners(parts: list[Syntax], name: str, is_array: bool) -> Iterator[tuple[Syntax, int]]:
    """What must be as long as the name, along its rows (0) or its columns (1)."""
    for part in (part for part in parts if len(part.args) == 2 and part.kind in ("binary", "call")):
        left, right = part.args
        if part.text == "*" and _is_name(right, name):
            yield left, 1
        elif part.text == "*" and left.text == "'" and _is_name(left.args[0], name):
            yield right, 0
        elif is_array and part.text in ("+", "-", ".*", "./", "dot"):
            yield from ((other, 0) for own, other in (part.args, part.args[::-1]) if _is_name(own, name))
