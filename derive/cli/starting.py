"""The commands that help a user to start: models, new and --version."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from derive.cli.terminal import write_stdout
from derive.core.errors import SheetError
from derive.core.operations import DERIVATIVES
from derive.core.sheet import Sheet
from derive.core.unparse import unparse
from derive.saving import write_files
from derive.syntax.assembly import MODELS, model_names, model_path
from derive.syntax.reader import load


def version(_: Namespace) -> int:
    from importlib.metadata import version as installed

    print(f"derive {installed('derive-ml')}")
    return 0


def _givens(sheet: Sheet) -> str:
    symbols = [name for name, symbol in sheet.symbols.items() if not symbol.is_size and name not in sheet.definitions]
    return ", ".join([*symbols, *sheet.signatures])


def models(options: Namespace) -> int:
    lines = _model(options.model) if options.model else _catalogue()
    write_stdout("".join(f"{line}\n" for line in lines).encode())
    return 0


def _catalogue() -> list[str]:
    sheets = {name: load(model_path(name)) for name in model_names()}
    lines = [f"{name:<19}{sheet.title}; give it {_givens(sheet)}" for name, sheet in sheets.items()]
    return [*lines, "", "'derive models MODEL' shows one, and 'derive new MODEL' writes a sheet that uses it."]


def _model(name: str) -> list[str]:
    """The model's source, then its definitions with the derivatives taken."""
    from derive.calculus.derived import Derived

    path = model_path(name)
    derived = Derived(load(path))
    lines = path.read_text(encoding="utf-8").splitlines()
    if derived.sheet.models:
        lines += ["", f"# 'derive models {derived.sheet.models[0]}' shows the rest."]
    worked = [
        f"#   {key} = {unparse(derived.lower(definition.formula))}"
        for key, definition in derived.sheet.definitions.items()
        if definition.formula and definition.formula.contains(*DERIVATIVES)
    ]
    return [*lines, "", "# With the derivatives taken:", *worked] if worked else lines


def new(options: Namespace) -> int:
    starter = (MODELS / "starters" / model_path(options.model).name).read_bytes()
    if options.output is None:
        write_stdout(starter)
    elif Path(options.output).exists():
        raise SheetError(f"{options.output} exists already, and is left as it is")
    else:
        write_files({Path(options.output): starter})
    return 0
