"""Reads a sheet: from text or a file to a checked `Sheet`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from derive.core.errors import SheetError
from derive.core.names import nearest, not_defined
from derive.core.sheet import Find, Function, Remark, Sheet
from derive.syntax.assembly import Assembler, Assembly, clean_text, mentioned
from derive.syntax.checker import requests
from derive.syntax.checker.binders import refuse_hidden_variables
from derive.syntax.checker.calls import is_built_in
from derive.syntax.checker.checking import Context, Shared
from derive.syntax.checker.name_table import Names
from derive.syntax.checker.plots import plot
from derive.syntax.checker.syntax_rules import RULES
from derive.syntax.files import Folders, read_sheet
from derive.syntax.statements import Order, parse_statements
from derive.syntax.tables import Tables


def load(path: str | Path) -> Sheet:
    return parse(read_sheet(Path(path)), str(path), folder=Path(path).parent)


def parse(
    text: str,
    file: str = "<sheet>",
    *,
    folder: Path = Path(),
    givens: Mapping[str, object] | None = None,
    allow: Iterable[Path] = (),
) -> Sheet:
    """`read` and `use` look in `folder`, and may reach under it and those in `allow`."""
    statements = parse_statements(clean_text(text, file), file)
    assembler = Assembler(Folders([folder, *allow]))
    tables = Tables(assembler.folders, assembler.homes)
    if givens:
        from derive.syntax.python_values import with_values

        statements = with_values(statements, givens, file, tables)
    return _check(assembler.assemble(statements, file, folder), file, tables)


def _check(assembly: Assembly, file: str, tables: Tables) -> Sheet:
    def listed(*keywords: str) -> list[Order]:
        return [order for order in assembly.orders if order.keyword in keywords]

    notation = _notation(listed("show"), assembly, file)
    names = Names(assembly, file, lambda syntax, expected: context.check(syntax, expected))
    context: Context = Context(Shared(RULES, is_built_in, names, tables, notation, bool(listed("rows"))))
    names.bind_sizes()
    for name, entry in assembly.entries.items():
        if names.has_value(name) and any(part.place.file == file for part in entry.statements()):
            names.node(name, entry.statements()[-1].place)
    for order in listed("show"):
        if not names.has_value(order.words[0]) and order.words[0] not in assembly.entries:
            raise SheetError(not_defined(order.words[0], assembly.entries), order.place)
    if len(titles := listed("title")) > 1:
        raise SheetError(f"the sheet has a title already, on line {titles[0].place.line}", titles[1].place)
    finds = [(label, part) for order in listed("find") for label, part in zip(order.words, order.parts)]
    sheet = Sheet(
        file,
        title=titles[0].words[0] if titles else "",
        prose=tuple(order.words[0] for order in listed("text")),
        models=tuple(assembly.models),
        finds=tuple(Find(label, context.check(part), part.place) for label, part in finds),
        checks=tuple(requests.check(context, order) for order in listed("check", "check in")),
        claims=tuple(requests.claim(context, order) for order in listed("prove", "disprove")),
        assumptions=tuple(
            requests.condition(context, part, "assume") for order in listed("assume") for part in order.parts
        ),
        requirements=tuple(
            requests.condition(context, part, "require") for order in listed("require") for part in order.parts
        ),
        varies=tuple(requests.vary(context, order) for order in listed("vary")),
        plots=tuple(plot(context, order) for order in listed("plot")),
        broken=_check_the_rest(names),
        symbols=names.symbols,
        definitions=names.definitions,
        functions=names.functions,
        signatures=names.signatures,
        tables=tables.opened,
        inputs=tuple(tables.folders.opened),
        replacements=tuple(assembly.replacements),
        notation=notation,
        row_gradients=context.row_gradients(),
        warnings=_unused(assembly, file),
        places=context.shared.places,
    )
    formulas = [definition.formula for definition in sheet.definitions.values() if definition.formula]
    asked = [
        *(find.node for find in sheet.finds),
        *(side for one in sheet.checks for side in (one.subject, one.stated)),
    ]
    refuse_hidden_variables(context, [*formulas, *asked, *(part for claim in sheet.claims for part in claim.parts)])
    return sheet


def _notation(shows: list[Order], assembly: Assembly, file: str) -> dict[str, str]:
    """The `show` lines, but for a model's letter that the problem has taken for something else."""
    taken = assembly.entries.keys() - {order.words[0] for order in shows}
    kept = [order for order in shows if order.place.file == file or order.words[1].strip("$\\") not in taken]
    return {order.words[0]: order.words[1] for order in kept}


def _check_the_rest(names: Names) -> dict[str, SheetError]:
    """Checks what the sheet has not needed. A fault there is kept for whoever asks for the name."""
    broken = {}
    for name, entry in names.entries.items():
        place = entry.statements()[-1].place
        try:
            if names.has_value(name):
                names.node(name, place)
            elif entry.definition:
                names.functions.setdefault(name, Function(name, place, model=names.model_of(place)))
            elif entry.declaration:
                names.signature(entry.declaration)
        except SheetError as error:
            broken[name] = error
    return broken


def _unused(assembly: Assembly, file: str) -> tuple[Remark, ...]:
    """A definition that nothing mentions is often a misspelt replacement."""
    asked = [part for order in assembly.orders if order.keyword != "use" for part in order.parts]
    used = {name for part in asked for name in mentioned(part)}
    inherited = []
    for name, entry in assembly.entries.items():
        if entry.definition:
            used.update(mentioned(entry.definition.body, frozenset(entry.definition.parameters or ())))
        if entry.given:
            used.update(mentioned(entry.given.body))
        if entry.declaration:
            used.update(other for size in entry.declaration.sizes for other in mentioned(size))
        if entry.replaced or entry.statements()[0].place.file != file:
            inherited.append(name)
    if not asked or "$" in used:
        return ()
    prose = " ".join(order.words[0] for order in assembly.orders if order.keyword in ("title", "text"))
    remarks = []
    for name, entry in assembly.entries.items():
        if entry.definition and name not in used and name not in inherited and f"{{{{{name}}}}}" not in prose:
            hint = nearest(name, inherited)
            mend = f"; did you mean {hint}?" if hint else ""
            remarks.append(Remark(f"nothing uses {name}{mend}", entry.definition.place))
    return tuple(remarks)
