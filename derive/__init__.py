"""Worked solutions, verified derivations and exact answer keys from a short text sheet.

>>> import derive
>>> derive.parse("z = sigmoid(-2)").solve()["z"].decimal(4)
['0.1192']
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from derive.api import Answer, Sheet, Solution, Verdicts, load, parse
    from derive.core.errors import SheetError
    from derive.notebook import load_ipython_extension

__all__ = ["Answer", "Sheet", "SheetError", "Solution", "Verdicts", "load", "load_ipython_extension", "parse"]
_HOMES = {"SheetError": "derive.core.errors", "load_ipython_extension": "derive.notebook"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'derive' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "derive.api")), name)


def __dir__() -> list[str]:
    return __all__
