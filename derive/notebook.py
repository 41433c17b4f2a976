"""The `%%derive` cell for Jupyter, which `%load_ext derive` adds."""

from __future__ import annotations

import sys
from typing import Any

from IPython.core import magic_arguments
from IPython.core.error import UsageError

from derive.api import parse
from derive.core.detail import DETAILS


def load_ipython_extension(shell: Any) -> None:
    @magic_arguments.magic_arguments(name="derive")
    @magic_arguments.argument("givens", nargs="*", help="Python variables to pass in: A, or eta=rate to rename one")
    @magic_arguments.argument("--digits", type=int, help="decimal places")
    @magic_arguments.argument("--sig", type=int, help="significant figures")
    @magic_arguments.argument("--numpy", action="store_true", help="use floating point; not certified")
    @magic_arguments.argument("--detail", choices=DETAILS, default="normal", help="how much working to show")
    @magic_arguments.argument("--allow", action="append", default=[], help="let read and use reach under this folder")
    @magic_arguments.argument("--as", dest="name", help="keep the solution in this variable")
    def derive(line: str, cell: str) -> object:
        """Solves the cell as a sheet, and shows the working."""
        options = magic_arguments.parse_argstring(derive, line.replace(",", " "))
        givens = {}
        for word in options.givens:
            name, _, variable = word.partition("=")
            if (variable or name) not in shell.user_ns:
                raise UsageError(f"the notebook has no variable {variable or name}")
            givens[name] = shell.user_ns[variable or name]
        # The blank line stands for %%derive, so that an error's line is the cell's.
        sheet = parse("\n" + cell, allow=[folder.strip("\"'") for folder in options.allow], **givens)
        solution = sheet.solve(digits=options.digits, sig=options.sig, numpy=options.numpy, detail=options.detail)
        for warning in sheet._derived.sheet.warnings:
            print(f"Line {warning.place.line}: warning: {warning.message}", file=sys.stderr)
        if options.name:
            shell.user_ns[options.name] = solution
        return solution

    shell.register_magic_function(derive, "cell")
