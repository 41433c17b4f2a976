"""The `derive` command."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

BAD_INPUT = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        # The process is derive's own, and most of what it makes stays alive, so frequent collections only cost time.
        gc.set_threshold(100_000)
    try:
        from derive.cli.options import parse_arguments
        from derive.cli.terminal import print_error
        from derive.core.errors import SheetError

        options = parse_arguments(arguments)
        module, function = options.run
        try:
            return int(getattr(import_module(f"derive.cli.{module}"), function)(options))
        except SheetError as error:
            print_error(error)
            return BAD_INPUT
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
