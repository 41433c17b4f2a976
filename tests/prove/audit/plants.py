"""Plants a wrong rule in the running engine, by changing the source of one function."""

import gc
import importlib
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

import derive
from derive.core import functions

ROOT = Path(derive.__file__).parent


class Plant(NamedTuple):
    right: str
    wrong: str
    claim: str


def plants():
    lines = [line for line in (Path(__file__).parent / "plants.txt").read_text().splitlines() if line[:1] not in "#"]
    return [Plant(*lines[start : start + 3]) for start in range(0, len(lines), 3)]


@cache
def sources():
    return {path: path.read_text(encoding="utf-8") for path in ROOT.rglob("*.py")}


def codes(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def plant_in_record(monkeypatch, source, right, wrong):
    changed = {"__name__": functions.__name__}
    exec(source.replace(right, wrong), changed)
    for name, record in functions.FUNCTIONS.items():
        for field in ("derivative", "definition", "recurrence"):
            monkeypatch.setitem(vars(record), field, getattr(changed["FUNCTIONS"][name], field))


def plant(monkeypatch, right, wrong):
    (path,) = [path for path, source in sources().items() for _ in range(source.count(right))]
    importlib.import_module(".".join(path.relative_to(ROOT.parent).with_suffix("").parts))
    source = sources()[path]
    if path.name == "functions.py" and path.parent.name == "core":
        plant_in_record(monkeypatch, source, right, wrong)
        return
    before, after = (codes(compile(text, str(path), "exec")) for text in (source, source.replace(right, wrong)))
    changes = {old: new for old, new in zip(before, after, strict=True) if old != new}
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__code__.co_filename == str(path):
            monkeypatch.setattr(function, "__code__", changes.get(function.__code__, function.__code__))
