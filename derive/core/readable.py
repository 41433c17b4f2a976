"""Makes a computed tree one whose text means the same when it is typed back into its sheet."""

from __future__ import annotations

from derive.core import build
from derive.core.operations import APPLICATIONS, ITERATIONS, SEARCHES
from derive.core.sheet import Sheet
from derive.core.substitute import fresh_name, substitute, transform
from derive.core.tree import Node
from derive.core.unparse import function_name


def readable(node: Node, sheet: Sheet) -> Node | None:
    """The tree in a form that reads back; None if the sheet has redefined a built-in name that the tree needs."""
    values, functions = {*sheet.symbols, *sheet.definitions}, {*sheet.functions, *sheet.signatures}
    for part in node.walk():
        if function_name(part) in functions and part.op not in APPLICATIONS or (part is build.PI and "pi" in values):
            return None
    taken = values | functions | {part.name for part in node.walk() if part.is_variable}

    def declared(part: Node) -> Node:
        """The part with its bound variables renamed where, read back, they would be names that the sheet declares."""
        if part.op not in ITERATIONS | SEARCHES:
            return part
        is_iteration = part.op in ITERATIONS
        renamed = {}
        for variable in [state for state, _, _ in part.states] if is_iteration else part.args[:1]:
            if variable.op == "local" and part.domain:
                renamed[variable] = _symbol_like(part, sheet)
            elif variable.op == "local" and variable.name in values | functions:
                renamed[variable] = build.local(fresh_name(variable.name, taken), variable.shape)
                taken.add(renamed[variable].name)
        args = [
            renamed.get(arg, arg) if bound is None else substitute(arg, {v: renamed[v] for v in bound if v in renamed})
            for arg, bound in zip(part.args, part.scopes())
        ]
        part, unknown = build.rebuild(part, args), args[0]
        if is_iteration or unknown.op == "name" or unknown.is_scalar:
            return part
        return build.at(part, {unknown: build.make("zeros", build.rows(unknown), build.cols(unknown))})

    try:
        return transform(node, declared)
    except LookupError:
        return None


def _symbol_like(search: Node, sheet: Sheet) -> Node:
    """A declared symbol with the search's shape and domain that the search does not read, or a LookupError."""
    for symbol in sheet.symbols.values():
        is_alike = symbol.node.shape == search.shape and symbol.properties == set(search.domain.split())
        if is_alike and not symbol.is_size and all(part is not symbol.node for part in search.walk()):
            return symbol.node
    raise LookupError
