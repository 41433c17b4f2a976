"""Puts a sheet together with the models that it uses: what replaces what, and what is a given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from derive.core import limits
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.names import did_you_mean
from derive.core.sheet import Replacement
from derive.core.substitute import fresh_name
from derive.syntax.files import Folders, read_sheet
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Declare, Define, Directive, Statement, parse_statements

MODELS = Path(__file__).parent.parent / "models"
_ARITHMETIC = re.compile(r"\\(frac|sqrt|cdot|times|left|right)")


class Entry(NamedTuple):
    """The statements that a sheet and its models have for one name."""

    declaration: Declare | None = None
    definition: Define | None = None
    # A value for a name that has a formula too.
    given: Define | None = None
    # Where the definitions and declarations stand that this entry has replaced.
    replaced: frozenset[Place] = frozenset()
    # Two models disagree on the name.
    clash: str = ""

    @property
    def place(self) -> Place:
        return self.statements()[-1].place

    def statements(self) -> list[Declare | Define]:
        return [part for part in (self.declaration, self.definition, self.given) if part]


@dataclass
class Assembly:
    """A sheet merged with its models, before any expression is checked."""

    entries: dict[str, Entry] = field(default_factory=dict)
    directives: list[Directive] = field(default_factory=list)
    replacements: list[Replacement] = field(default_factory=list)
    models: list[str] = field(default_factory=list)

    def roots(self) -> list[Syntax]:
        """Every expression."""
        bodies = [entry.definition.body for entry in self.entries.values() if entry.definition]
        return bodies + [part for line in self.directives for part in line.parts]

    def assigned(self) -> frozenset[str]:
        """The names that stand before '=' in an `at` or an iteration."""
        return frozenset(
            arg.args[0].text
            for root in self.roots()
            for part in root.walk()
            if part.kind == "call" and part.text in ("at", "iterate", "iterates")
            for arg in part.args
            if arg.kind == "chain"
        )


def model_names() -> list[str]:
    return sorted(path.stem for path in MODELS.glob("*.drv"))


def model_path(name: str, place: Place | None = None) -> Path:
    if name not in model_names():
        hint = did_you_mean(name, model_names()) or f"; there are {', '.join(model_names())}"
        raise SheetError(f"there is no built-in model {name}{hint}", place)
    return MODELS / f"{name}.drv"


@cache
def _built_in(name: str) -> list[Statement]:
    return parse_statements((MODELS / f"{name}.drv").read_text(encoding="utf-8"), name)


def clean_text(text: str, file: str) -> str:
    """The text with line feeds alone as line ends. Raises if it is too large or not UTF-8."""
    if len(text) > limits.SHEET_BYTES:
        message = f"the sheet is too large; the limit is {limits.SHEET_BYTES:,} characters, and read() takes a table"
        raise TooLarge(message, Place(file, 1))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if unreadable := re.search("[\ufffd\0\ud800-\udfff]", text):
        before = text[: unreadable.start()]
        place = Place(file, before.count("\n") + 1, len(before) - before.rfind("\n"))
        raise SheetError("the file is not UTF-8 text; save it as plain text with the encoding UTF-8", place)
    return text


def mentioned(syntax: Syntax, hidden: frozenset[str] = frozenset(), calls: bool = True) -> Iterator[str]:
    """The names and functions in an expression, other than its indices and `hidden`. LaTeX with letters gives '$'."""
    pending = [(syntax, hidden)]
    while pending:
        part, bound = pending.pop()
        if (part.kind == "name" and part.text not in bound) or (calls and part.kind == "call"):
            yield part.text
        elif part.kind == "latex" and re.search(r"[^\W\d_]", _ARITHMETIC.sub("", part.text)):
            yield "$"
        if part.args:
            inner = bound.union(arg.text for arg in part.args if arg.kind == "for")
            pending += [(arg, inner) for arg in part.args]


def size_names(declaration: Declare) -> list[str]:
    """The names that a declaration uses as sizes."""
    pending = [*declaration.sizes, *(size for sizes in declaration.parameters or () for size in sizes)]
    names = []
    for size in pending:
        if size.kind == "name":
            names.append(size.text)
        elif size.kind not in ("call", "drawn"):
            pending += size.args
    return names


class Assembler:
    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        # The folder of each file, by the name that its places carry.
        self.homes: dict[str, Path] = {}
        self.done: dict[Path, Assembly] = {}
        self.open: list[Path] = []

    def assemble(self, statements: list[Statement], file: str, folder: Path) -> Assembly:
        self.homes[file] = folder
        result = Assembly()
        directives = [statement for statement in statements if isinstance(statement, Directive)]
        for line in directives:
            if line.keyword == "use":
                _merge(result, self._model(line.parts[0], folder), line.parts[0].text)
        own = _own_entries(statements)
        _rename_clashing_sizes(result, own)
        inherited = dict(result.entries)
        for name, entry in own.items():
            result.entries[name] = _replace(name, entry, own, inherited, result) if name in inherited else entry
        result.directives += directives
        return result

    def _model(self, target: Syntax, folder: Path) -> Assembly:
        built_in, name, place = target.kind == "name", target.text, target.place
        path = model_path(name, place) if built_in else self.folders.find(name, folder, place)
        if path in self.open:
            raise SheetError(f"{name} uses itself, in a cycle", place)
        if len(self.open) >= limits.USE_DEPTH:
            raise TooLarge(f"models use one another too deeply; the limit is {limits.USE_DEPTH}", place)
        if path not in self.done:
            file = name if built_in else str(Path(place.file).parent / name)
            lines = _built_in(name) if built_in else parse_statements(clean_text(read_sheet(path, place), file), file)
            self.open.append(path)
            self.done[path] = self.assemble(lines, file, path.parent)
            self.open.pop()
        return self.done[path]


def _merge(result: Assembly, model: Assembly, name: str) -> None:
    result.models.append(name)
    known = {line.place for line in result.directives}
    inherited = [line for line in model.directives if line.keyword in ("show", "rows", "assume", "~")]
    result.directives += [line for line in inherited if line.place not in known]
    for key, entry in model.entries.items():
        other = result.entries.get(key)
        if other is None or _covers(entry, other):
            result.entries[key] = entry
        elif not _covers(other, entry):
            files = " and ".join(part.place.file for part in (other, entry))
            result.entries[key] = other._replace(clash=f"{files} disagree on {key}; define it in this sheet")


def _covers(entry: Entry, other: Entry) -> bool:
    """Whether `entry` repeats or has replaced every statement of `other`."""
    typed = {part.typed for part in entry.statements()}
    return all(part.typed in typed or part.place in entry.replaced for part in other.statements())


def _own_entries(statements: list[Statement]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for statement in statements:
        if isinstance(statement, Directive):
            continue
        entry = entries.get(statement.name, Entry())
        if isinstance(statement, Declare):
            if entry.declaration:
                earlier = entry.declaration.place.line
                raise SheetError(f"{statement.name} is declared twice, here and on line {earlier}", statement.place)
            entry = entry._replace(declaration=statement)
        elif entry.definition is None:
            entry = entry._replace(definition=statement)
        else:
            pair = sorted((entry.definition, statement), key=is_bare)
            if entry.given or is_bare(pair[0]) or not is_bare(pair[1]) or pair[0].parameters:
                cause = f"{statement.name} is defined twice, here and on line {entry.definition.place.line}"
                raise SheetError(f"{cause}; give the new value a name of its own", statement.place)
            entry = entry._replace(definition=pair[0], given=pair[1])
        entries[statement.name] = entry
    return entries


def is_bare(definition: Define) -> bool:
    """Whether the definition is a value made of numbers alone."""
    return definition.parameters is None and all(name == "pi" for name in mentioned(definition.body, calls=False))


def _is_given(definition: Define, own: Mapping[str, Entry], inherited: Mapping[str, Entry]) -> bool:
    """Whether the definition depends on no symbol and on no name of a model."""
    model_sizes = {name for entry in inherited.values() if entry.declaration for name in size_names(entry.declaration)}
    seen, pending = set(), [definition]
    while pending:
        current = pending.pop()
        for name in mentioned(current.body, frozenset(current.parameters or ())):
            if name == "$" or name in inherited or (name in model_sizes and name not in own):
                return False
            if name in own and name not in seen:
                seen.add(name)
                if (inner := own[name].definition) is None:
                    return False
                pending.append(inner)
    return definition.parameters is None


def _replace(
    name: str, entry: Entry, own: Mapping[str, Entry], inherited: Mapping[str, Entry], result: Assembly
) -> Entry:
    """The entry for a name that both the sheet and a model have. A replaced formula is noted in `result`."""
    old = inherited[name]
    replaced = old.replaced.union(part.place for part in old.statements())
    declaration, new = entry.declaration or old.declaration, entry.definition
    if new is None:
        return old._replace(declaration=declaration, replaced=replaced, clash=old.clash if old.definition else "")
    has_formula = old.definition and old.definition.parameters is None and not is_bare(old.definition)
    if has_formula and not entry.given and _is_given(new, own, inherited):
        return Entry(declaration, old.definition, new, replaced, old.clash)
    if old.definition:
        result.replacements.append(Replacement(name, old.definition.place.file, new.place, old.definition.typed))
        new = new._replace(caption=new.caption or old.definition.caption)
    return Entry(declaration, new, entry.given, replaced, "" if old.definition else old.clash)


def _rename_clashing_sizes(result: Assembly, own: Mapping[str, Entry]) -> None:
    """Renames a model's size where the sheet uses the name for something else, as `d` for a direction or a degree.

    A whole number sets the size only if no data do.
    """
    sizes = {name for entry in result.entries.values() if entry.declaration for name in size_names(entry.declaration)}
    data = [old.declaration for name, old in result.entries.items() if name in own and own[name].definition]
    set_by_data = {name for declaration in data if declaration for name in size_names(declaration)}
    for name in sorted(sizes.intersection(own).difference(result.entries)):
        entry = own[name]
        whole = entry.definition and entry.definition.body.kind == "number" and entry.definition.body.text.isdigit()
        is_integer = not entry.definition and entry.declaration and "integer" in entry.declaration.properties
        if is_integer or (whole and name not in set_by_data):
            continue
        new_name = fresh_name(name, {*sizes, *own, *result.entries})
        result.entries = {key: _renamed_entry(old, name, new_name) for key, old in result.entries.items()}


def _renamed_entry(entry: Entry, old: str, new: str) -> Entry:
    def rename(syntax: Syntax) -> Syntax:
        text = new if syntax.kind in ("name", "for") and syntax.text == old else syntax.text
        return syntax._replace(text=text, args=tuple(map(rename, syntax.args)))

    declaration, definition = entry.declaration, entry.definition
    if declaration:
        parameters = declaration.parameters and tuple(tuple(map(rename, sizes)) for sizes in declaration.parameters)
        declaration = declaration._replace(sizes=tuple(map(rename, declaration.sizes)), parameters=parameters)
    if definition and old not in (definition.parameters or ()):
        definition = definition._replace(body=rename(definition.body))
    return entry._replace(declaration=declaration, definition=definition)
