"""Reads a sheet: from text or a file to a checked `Sheet`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from derive.core.assumed import with_assumed_constraints
from derive.core.errors import SheetError
from derive.core.names import did_you_mean, not_defined
from derive.core.sheet import Condition, Function, Remark, Sheet
from derive.syntax.assembly import Assembler, Assembly, clean_text, mentioned
from derive.syntax.checker import requests
from derive.syntax.checker.binders import refuse_hidden_variables
from derive.syntax.checker.calls import is_built_in
from derive.syntax.checker.category_use import check_categories
from derive.syntax.checker.checking import Context, Shared
from derive.syntax.checker.name_table import Names
from derive.syntax.checker.plots import plot
from derive.syntax.checker.random_variables import draw
from derive.syntax.checker.syntax_rules import RULES
from derive.syntax.checker.unknowns import declare_shared
from derive.syntax.drawn_names import declare_drawn, tables_drawn_from
from derive.syntax.files import Folders, read_sheet
from derive.syntax.statements import Directive, parse_statements
from derive.syntax.tables.table import Tables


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
    """The checked sheet. `read` and `use` look in `folder`, and may reach under it and under those in `allow`."""
    statements = parse_statements(clean_text(text, file), file)
    assembler = Assembler(Folders([folder, *allow]))
    tables = Tables(assembler.folders, assembler.homes)
    if givens:
        from derive.syntax.python_values import with_values

        statements = with_values(statements, givens, file, tables)
    return _check(assembler.assemble(statements, file, folder), file, tables)


def _check(assembly: Assembly, file: str, tables: Tables) -> Sheet:
    def listed(*keywords: str) -> list[Directive]:
        return [line for line in assembly.directives if line.keyword in keywords]

    def conditions(keyword: str) -> tuple[Condition, ...]:
        parts = [own for line in listed(keyword) for part in line.parts for own in requests.statements_in(part)]
        return tuple(requests.condition(context, part, keyword) for part in parts)

    notation = _notation(listed("show"), assembly, file)
    roots, assumed = assembly.roots(), [part for line in listed("assume") for part in line.parts]
    drawn = declare_drawn(assembly.entries, listed("~"))
    tables.drawn_from = tables_drawn_from(assembly.entries, listed("~"))
    declare_shared(assembly.entries, roots)
    names = Names(assembly, file, lambda syntax, expected: context.check(syntax, expected))
    context: Context = Context(
        Shared(RULES, is_built_in, names, tables, notation, bool(listed("rows")), roots, assumed, drawn)
    )
    names.bind_sizes()
    for name, entry in assembly.entries.items():
        if names.has_value(name) and any(part.place.file == file for part in entry.statements()):
            names.node(name, entry.place)
    for line in listed("show"):
        if "(" not in line.words[0] and not names.has_value(line.words[0]) and line.words[0] not in assembly.entries:
            raise SheetError(not_defined(line.words[0], assembly.entries), line.place)
    if len(titles := listed("title")) > 1:
        raise SheetError(f"the sheet has a title already, on line {titles[0].place.line}", titles[1].place)
    finds = [(label, part) for line in listed("find") for label, part in zip(line.words, line.parts)]
    sheet = Sheet(
        file,
        title=titles[0].words[0] if titles else "",
        precision=requests.precision(listed("digits", "figures")),
        prose=tuple(line.words[0] for line in listed("text")),
        comments=tuple(Remark(line.words[0], line.place) for line in listed("answer")),
        models=tuple(assembly.models),
        finds=tuple(requests.find(context, label, part) for label, part in finds),
        checks=tuple(requests.check(context, line) for line in listed("check", "check in")),
        claims=tuple(requests.claim(context, line) for line in listed("prove", "disprove")),
        assumptions=requests.undeclared(context, conditions("assume")),
        requirements=conditions("require"),
        varies=tuple(requests.vary(context, line) for line in listed("vary")),
        plots=tuple(plot(context, line) for line in listed("plot")),
        draws=tuple(draw(context, line) for line in listed("~")),
        broken=_check_the_rest(names),
        symbols=names.symbols,
        definitions=names.definitions,
        functions=names.functions,
        signatures=names.signatures,
        tables=tables.opened,
        inputs=tuple(tables.folders.opened),
        replacements=tuple(assembly.replacements),
        notation=notation,
        row_gradients=context.shared.row_gradients,
        warnings=_unused(assembly, file),
        places=context.shared.places,
    )
    formulas = [definition.formula for definition in sheet.definitions.values() if definition.formula]
    asked = [find.node for find in sheet.finds] + [side for one in sheet.checks for side in (one.subject, one.stated)]
    refuse_hidden_variables(context, [*formulas, *asked, *(part for claim in sheet.claims for part in claim.parts)])
    if context.shared.has_categories or any(hasattr(table, "holds") for table in tables.opened.values()):
        check_categories(sheet)
    return with_assumed_constraints(sheet)


def _notation(shows: list[Directive], assembly: Assembly, file: str) -> dict[str, str]:
    """The LaTeX for each name with a `show` line, except a model's letter that the sheet uses for something else."""
    taken = assembly.entries.keys() - {line.words[0] for line in shows}
    kept = [line for line in shows if line.place.file == file or line.words[1].strip("$\\") not in taken]
    return {line.words[0]: line.words[1] for line in kept}


def _check_the_rest(names: Names) -> dict[str, SheetError]:
    """Checks the names that nothing has needed, and returns their errors, to be raised if they are asked for."""
    broken = {}
    for name, entry in names.entries.items():
        try:
            if names.has_value(name):
                names.node(name, entry.place)
            elif entry.definition:
                names.functions.setdefault(name, Function(name, entry.place, model=names.model_of(entry.place)))
            elif entry.declaration:
                names.signature(entry.declaration)
        except SheetError as error:
            broken[name] = error
    return broken


def _unused(assembly: Assembly, file: str) -> tuple[Remark, ...]:
    """A warning for each definition that nothing mentions, which is often a misspelt replacement."""
    asked = [part for line in assembly.directives if line.keyword != "use" for part in line.parts]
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
    prose = " ".join(line.words[0] for line in assembly.directives if line.keyword in ("title", "text", "answer"))
    # A call with several results needs a name for each, though only one may be wanted.
    lines = {name: entry.definition.place[:2] for name, entry in assembly.entries.items() if entry.definition}
    in_use = {line for name, line in lines.items() if name in used}
    used |= {name for name, line in lines.items() if line in in_use}
    remarks = []
    for name, entry in assembly.entries.items():
        if entry.definition and name not in used and name not in inherited and f"{{{{{name}}}}}" not in prose:
            remarks.append(Remark(f"nothing uses {name}{did_you_mean(name, inherited)}", entry.definition.place))
    return tuple(remarks)
