"""Does a job again whenever one of its files is saved."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from derive.cli.sources import STDIN, Source, find_sources
from derive.cli.terminal import print_error
from derive.core.errors import SheetError

_POLL_SECONDS = 0.2


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        # An editor may remove a file for a moment as it saves.
        return 0


def watch(names: Sequence[str], job: Callable[[list[Source]], object]) -> NoReturn:
    if STDIN in names:
        raise SheetError("--watch needs files, not standard input")
    inputs: dict[Path, None] = {}

    def state() -> dict[Path, int]:
        sheets = [Path(source.name) for source in find_sources(names)]
        return {path: _modified(path) for path in (*sheets, *inputs)}

    while True:
        before, sources = state(), find_sources(names)
        try:
            job(sources)
        except SheetError as error:
            print_error(error)
        # Files of earlier runs stay watched: a fault in a table stops the sheet before it lists its inputs.
        inputs.update(dict.fromkeys(path for source in sources for path in source.inputs))
        # A save during the job counts, so the earlier times win.
        seen = state() | before
        print_error(f"{time.strftime('%H:%M:%S')}  Done. Waiting for a change; Ctrl-C stops.")
        while state() == seen:
            time.sleep(_POLL_SECONDS)
