"""Checks a call that has several results, each of which `a, b = call(…)` gives a name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.core.errors import SheetError
from derive.core.tree import Node
from derive.syntax.checker import matrix_calls, search_calls
from derive.syntax.checker.checking import Context
from derive.syntax.checker.unknowns import with_results_hidden
from derive.syntax.parse_tree import Syntax

_RESULTS: dict[str, Callable[[Context, Syntax], Sequence[Node]]] = {
    **dict.fromkeys(("argmin", "argmax", "solve"), search_calls.results),
    "svd": matrix_calls.svd,
}


def result(context: Context, syntax: Syntax) -> Node:
    position, count = map(int, syntax.text.split())
    call = context.read(syntax.args[0])
    if call.kind != "call" or call.text not in _RESULTS or context.table.arity(call.text) is not None:
        cause = f"only {', '.join(_RESULTS)} give several results"
        raise SheetError(f"{cause}; define each name on a line of its own", syntax.place)
    found = _RESULTS[call.text](with_results_hidden(context, call), call)
    if len(found) != count:
        has = f"{len(found)} result{'s' * (len(found) > 1)}"
        raise SheetError(f"this {call.text} has {has}, but {count} names stand before '='", syntax.place)
    return found[position]
