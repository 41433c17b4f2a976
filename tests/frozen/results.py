"""The answers and verdicts of problems/ and of the tests' claims. After a change that is meant to alter them, run
`python -m tests.frozen.results` and read the diff."""

import json
from pathlib import Path

import derive

ROOT = Path(__file__).parents[2]
FROZEN = Path(__file__).with_suffix(".jsonl")


def sheets():
    """The path of each problem, and each claim's sheet on one line."""
    yield from sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "problems").rglob("*.drv"))
    files = sorted([*(ROOT / "tests").rglob("*_claims.txt"), *(ROOT / "tests").rglob("traps.txt")])
    lines = [line for path in files for line in path.read_text(encoding="utf-8").splitlines() if line[0] != "#"]
    # Some files mark each line as true or false, with the link that fails.
    yield from sorted({line.split(None, 1)[1] if is_marked(line) else line for line in lines})


def is_marked(line):
    mark, following = line.split()[:2]
    return mark[0] in "TF" and (mark[1:] or "0").isdigit() and following not in (":", "=")


def solved(sheet):
    return (derive.load(ROOT / sheet) if sheet.endswith(".drv") else derive.parse(sheet.replace(" | ", "\n"))).solve()


def result(sheet):
    return {field: value for field, value in solved(sheet).record().items() if value and field != "file"}


def frozen():
    return dict(map(json.loads, FROZEN.read_text(encoding="utf-8").splitlines()))


if __name__ == "__main__":
    lines = [json.dumps([sheet, result(sheet)], ensure_ascii=False) + "\n" for sheet in sheets()]
    FROZEN.write_text("".join(lines), encoding="utf-8")
