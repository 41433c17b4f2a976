"""The sheets that a command line names."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from derive.core import limits
from derive.core.errors import Place, SheetError
from derive.core.sheet import Sheet
from derive.loading import parse
from derive.syntax.files import Folders, decode, read_sheet

STDIN = "-"


@dataclass
class Source:
    name: str
    # Where its report goes inside an output folder, without the extension.
    stem: Path
    # The folder of the command line that it was found in.
    root: Path | None = None
    text: str = ""
    inputs: list[Path] = field(default_factory=list)
    is_read: bool = False

    def load(self, allow: Sequence[Path]) -> Sheet:
        place, path = Place(self.name, 1), Path(self.name)
        if self.name == STDIN:
            self.text = decode(sys.stdin.buffer.read(limits.SHEET_BYTES + 1))
        else:
            self.inputs = [path]
            if self.root:
                Folders([self.root, *allow]).find(path.name, path.parent, place)
            if path.is_dir():
                raise SheetError("this folder holds no .drv file", place)
            self.text = read_sheet(path, place)
        sheet = parse(self.text, self.name, folder=path.parent, allow=allow)
        self.inputs += sheet.inputs
        self.is_read = True
        return sheet


def _sort_key(path: Path) -> list[list[int | str]]:
    """Natural order, in which q2 comes before q10."""
    return [[int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", part))] for part in path.parts]


def find_sources(names: Iterable[str]) -> list[Source]:
    sources = []
    for name in names:
        folder = Path(name)
        inside = [path.relative_to(folder) for path in folder.rglob("*.drv")] if name != STDIN else []
        visible = [path for path in inside if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
        visible.sort(key=_sort_key)
        sources += [Source(str(folder / path), path.with_suffix(""), folder) for path in visible]
        if not visible:
            sources.append(Source(name, Path("sheet" if name == STDIN else folder.stem)))
    return sources


def inputs_of(sources: Sequence[Source], targets: Iterable[Path]) -> dict[Path, str]:
    """The files that the sheets read, each with its sheet's name."""
    # A sheet with a fault may not have reached its `read`, so there a mention of a target's name is enough.
    unread = [source for source in sources if not source.is_read]
    mentioned = {target: one.name for target in targets for one in unread if f'{target.name}"' in one.text}
    return mentioned | {path: source.name for source in sources for path in source.inputs}
