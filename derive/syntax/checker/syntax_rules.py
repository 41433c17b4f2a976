"""The rule for each kind of syntax, and the one for a name."""

from __future__ import annotations

from derive.core import build
from derive.core.errors import SheetError
from derive.core.names import did_you_mean
from derive.core.tree import Node
from derive.syntax.checker import (
    branches,
    calls,
    category_use,
    function_values,
    literals,
    operators,
    random_variables,
    several,
    truth_conditions,
    unknowns,
)
from derive.syntax.checker.checking import Context, Rule
from derive.syntax.parse_tree import Syntax

_NOT_BUILT_IN = {
    "e": "write exp(1), or exp(x) for a power",
    "I": "write eye(n) for the identity",
    "end": "write rows(v) for the last index",
    "inf": "infinity stands only as a limit of integral or limit, or at the end of the range of a sum",
    "nan": "every entry needs a value",
}


def _name(context: Context, syntax: Syntax) -> Node:
    name, table = syntax.text, context.table
    if name in context.locals:
        return context.locals[name]
    if context.in_library or not table.has_value(name):
        if name == "pi":
            return build.PI
        raise SheetError(_unknown_name(context, name), syntax.place)
    sought = {node.name for node in context.reshaped if node.op == "local"}
    if sought and not sought.isdisjoint(unknowns.reached(table.entries, syntax, sought)):
        return _of_unknowns(context, syntax)
    node = table.node(name, syntax.place)
    return _under_new_shapes(context, node) if context.reshaped else node


def _of_unknowns(context: Context, syntax: Syntax) -> Node:
    """Inside `w = argmin(L, w)`, w is the unknown, and L stands for its formula in that unknown."""
    if unknown := next((node for node in context.reshaped if node.name == syntax.text), None):
        return unknown
    key, typed = (syntax.text, context.reshaped), context.table.entries[syntax.text].definition
    if typed and key not in context.shared.bodies:
        context.shared.bodies[key] = Context(context.shared, reshaped=context.reshaped).check(typed.body)
    return context.shared.bodies[key]


def _under_new_shapes(context: Context, node: Node) -> Node:
    """A definition that depends on a reshaped name is checked again, and stands in place of its name."""
    for reshaped in context.reshaped:
        if reshaped.name == node.name:
            return reshaped
    original = context.table.formula(node)
    if original is None or node.name not in context.table.entries:
        return node
    key = (node.name, context.reshaped)
    if key not in context.shared.bodies:
        typed = context.table.entries[node.name].definition
        assert typed
        formula = Context(context.shared, reshaped=context.reshaped).check(typed.body)
        context.shared.bodies[key] = node if formula is original else formula
    return context.shared.bodies[key]


def _unknown_name(context: Context, name: str) -> str:
    if context.table.arity(name) is not None or calls.is_built_in(name):
        return f"{name} is a function, so it needs its arguments: {name}(…)"
    if name in _NOT_BUILT_IN:
        return f"{name} is not defined; {_NOT_BUILT_IN[name]}"
    advice = f"; give it a value, or declare it as a symbol with '{name} : real'"
    return f"{name} is not defined{did_you_mean(name, context.names()) or advice}"


def _misplaced(message: str) -> Rule:
    def refuse(_: Context, syntax: Syntax) -> Node:
        raise SheetError(message, syntax.place)

    return refuse


RULES: dict[str, Rule] = {
    "number": literals.number,
    "name": _name,
    "latex": lambda context, syntax: context.check(context.read(syntax), context.expected),
    "table": lambda context, syntax: context.shared.tables.node(syntax.text),
    "binary": operators.binary,
    "unary": operators.unary,
    "chain": operators.chain,
    "condition": truth_conditions.condition,
    "cases": branches.by_cases,
    "index": operators.index,
    "call": calls.call,
    "derivative": function_values.derivative_at,
    "result": several.result,
    "list": literals.bracketed,
    "rows": literals.rows,
    "spaced": literals.spaced,
    "string": category_use.category,
    "infinity": _misplaced(_NOT_BUILT_IN["inf"]),
    "all": _misplaced("':' stands for a whole row or column inside an index, as in A[i, :]"),
    "drawn": random_variables.drawn_length,
    "given": _misplaced("'|' stands before the conditions of a query, as in P(a = 1 | b = 0); for |x|, write abs(x)"),
    "length": unknowns.length,
    "every": _misplaced("'for all' follows the equation in solve; a claim speaks of all values anyway"),
    "where": _misplaced("'where' follows the unknowns of argmin, argmax, solve, solutions or multipliers"),
    "for": _misplaced("'for' stands inside [ ], or in a function such as sum or iterate"),
}
