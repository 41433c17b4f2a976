"""Writes a tree in the sheet language, so that it reads back as the same value."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal

from derive.core import build
from derive.core.categories import text_of
from derive.core.programme import Programme
from derive.core.queries import Query
from derive.core.tree import Node

# How tightly each operator of the sheet language binds.
OR, AND, NOT, RELATION, RANGE, SUM, PRODUCT, SIGNED, POWER = range(1, 10)
_ATOM = POWER + 1
_Written = tuple[str, int]


def unparse(node: Node) -> str:
    return _write(node)[0]


def brief(node: Node, width: int = 40) -> str:
    """The expression for a message, cut short if it is long."""
    text = unparse(node) if node.depth < 12 and len(node.args) < 100 else "the expression"
    return text if len(text) <= width else text[: width - 1] + "…"


def _write(node: Node) -> _Written:
    return _RULES[node.op](node) if node.op in _RULES else _call(function_name(node), node.args)


def function_name(node: Node) -> str:
    """The name of the function that the node is written with; '' for an operator or a leaf."""
    if node.op in ("map", "reduce", "apply", "apply_each", "fold"):
        return node.function or node.kind or node.name
    if node.op == "joint":
        return node.goal
    is_function = node.op not in _RULES or node.op in ("ones", "zeros", "at") or None in node.scopes()
    return "diag" if node.op == "diagonal" else node.op if is_function else ""


def _operand(node: Node, weakest: int) -> str:
    text, binding = _write(node)
    return text if binding >= weakest else f"({text})"


def _joined(nodes: Iterable[Node]) -> str:
    return ", ".join([_operand(node, RANGE) for node in nodes])


def _call(name: str, args: Iterable[Node]) -> _Written:
    return f"{name}({_joined(args)})", _ATOM


def _leaf(node: Node) -> _Written:
    # See `query_name`.
    return node.name.rstrip().replace("**", "^") or node.text, _ATOM


def _number(node: Node) -> _Written:
    if category := text_of(node.value):
        return f'"{category}"', _ATOM
    # Decimal writes integers of any length; str refuses long ones.
    text = node.digits or "/".join(str(Decimal(part)) for part in node.value.as_integer_ratio()).removesuffix("/1")
    return text, PRODUCT if "/" in text else SIGNED if text[0] == "-" else _ATOM


def _infix(sign: str, binding: int, node: Node) -> _Written:
    left, right = _operand(node.args[0], binding), _operand(node.args[1], binding + 1)
    return f"{left}{sign}({right})" if right[0] == "-" else f"{left}{sign}{right}", binding


def _sum(node: Node) -> _Written:
    a, b = node.args
    if a.is_scalar != b.is_scalar and not (node.shape.is_column or node.shape.is_row):
        # A square matrix plus a scalar is refused in a sheet.
        matrix = b if a.is_scalar else a
        ones = build.make("ones", build.rows(matrix), build.cols(matrix))
        node = build.rebuild(node, [build.mul(arg, ones) if arg.is_scalar else arg for arg in node.args])
    return _infix(" + " if node.op == "add" else " - ", SUM, node)


def _power(node: Node) -> _Written:
    base, exponent = node.args
    sign = "^" if node.op == "matpow" or node.is_scalar else ".^"
    return f"{_operand(base, _ATOM)}{sign}{_operand(exponent, _ATOM)}", POWER


def _negation(node: Node) -> _Written:
    text, binding = _write(node.args[0])
    return (f"-{text}", min(binding, SIGNED)) if binding >= PRODUCT and text[0] != "-" else (f"-({text})", SIGNED)


def _matrix(node: Node) -> _Written:
    width = node.columns
    if width == 1:
        return f"[{_joined(node.args)}]", _ATOM
    rows = [f"[{_joined(node.args[start : start + width])}]" for start in range(0, len(node.args), width)]
    return f"[{', '.join(rows)}]", _ATOM


def _index(node: Node) -> _Written:
    whole, row, column = node.args
    selectors = [row] if whole.shape.is_column and column is build.ONE else [row, column]
    return f"{_operand(whole, _ATOM)}[{_joined(selectors)}]", _ATOM


def _clause(index: Node, source: Node, condition: Node) -> str:
    typed = f"[{unparse(source)}]" if source.is_scalar and source.op != "span" else _operand(source, RANGE)
    return f"{index.name} in {typed}" + ("" if condition is build.ALWAYS else f" if {unparse(condition)}")


def _group(node: Node) -> str:
    """A mini-batch as a list or a range, since only those are read as one."""
    text = _operand(node, RANGE)
    if node.op in ("matrix", "span"):
        return text
    return f"[{text}]" if node.is_scalar else f"[i for i in {text}]"


def _fold(node: Node) -> _Written:
    index, source, body, condition = node.args
    clauses = _clause(index, source, condition)
    if node.kind == "vcat" and body.op == "fold" and body.kind == "hcat" and body.args[2].is_scalar:
        inner = _clause(body.args[0], body.args[1], body.args[3])
        return f"[{_operand(body.args[2], RANGE)} for {clauses}, {inner}]", _ATOM
    inside = f"{_operand(body, RANGE)} for {clauses}"
    return f"[{inside}]" if node.kind == "vcat" and body.is_scalar else f"{node.kind}({inside})", _ATOM


def _assignments(pairs: Iterable[tuple[Node, Node]]) -> str:
    return ", ".join(f"{unparse(variable)} = {_operand(value, RANGE)}" for variable, value in pairs)


def _iteration(node: Node) -> _Written:
    updates = _assignments((variable, update) for variable, _, update in node.states)
    text = f"{node.op}({updates} for {', '.join(_clause(*loop) for loop in node.loops)})"
    starts = [(variable, start) for variable, start, _ in node.states if start is not variable]
    return f"at({text}, {_assignments(starts)})" if starts else text, _ATOM


def _logic(node: Node) -> _Written:
    if node.kind == "not":
        return f"not {_operand(node.args[0], NOT)}", NOT
    binding = AND if node.kind == "and" else OR
    return f" {node.kind} ".join(_operand(arg, binding + 1) for arg in node.args), binding


def _cases(node: Node) -> _Written:
    condition, then, otherwise = node.args[:3]
    rest = _operand(otherwise, 0 if otherwise.op == "cases" else RANGE)
    return f"if {_operand(condition, OR)} then {_operand(then, RANGE)} else {rest}", 0


def _filled(node: Node) -> _Written:
    return _call(node.op, node.args[:1] if node.args[1] is build.ONE else node.args)


def _equation(node: Node) -> _Written:
    variable, left, right = node.args
    return f"{node.op}({_operand(left, RANGE)} = {_operand(right, RANGE)}, {variable.name})", _ATOM


def _joint(node: Node) -> _Written:
    """The whole call, which has a result for each unknown. The declarations' constraints are left to them."""
    programme = Programme.of(node)
    subject, where = _operand(programme.objective, RANGE), programme.stated
    if node.goal in ("solve", "solutions"):
        subject, where = " and ".join(map(unparse, programme.stated)), programme.implied
    constraints = " where " * bool(where) + " and ".join(map(unparse, where))
    return f"{node.goal}({subject}, {_joined(programme.unknowns)}{constraints})", _ATOM


def _query(node: Node) -> _Written:
    query = Query.of(node)
    subjects, conditions = (", ".join(map(unparse, parts)) for parts in (query.subjects, query.conditions))
    base = f", base = {unparse(query.base)}" if query.base else ""
    return f"{query.kind}({subjects}{' | ' * bool(conditions)}{conditions}{base})", _ATOM


def _features(node: Node) -> _Written:
    kernel = node.args[3]
    return f"features({kernel.name or unparse(kernel)}, {unparse(node.args[0])})", _ATOM


_RULES: dict[str, Callable[[Node], _Written]] = {
    **dict.fromkeys(("name", "local", "table", "dots", "words"), _leaf),
    **dict.fromkeys(("add", "sub"), _sum),
    **dict.fromkeys(("pow", "matpow"), _power),
    **dict.fromkeys(("ones", "zeros"), _filled),
    **dict.fromkeys(("iterate", "iterates"), _iteration),
    **dict.fromkeys(("solve", "solutions"), _equation),
    **dict.fromkeys(("argmin", "argmax"), lambda node: _call(node.op, node.args[::-1])),
    "number": _number,
    **dict.fromkeys(("pi", "inf"), lambda node: (node.op, _ATOM)),
    **dict.fromkeys(("integral", "limit"), lambda node: _call(node.op, (*node.args[1::-1], *node.args[2:]))),
    "series": lambda node: _fold(build.fold("sum", node.args[0], build.span(*node.args[2:]), node.args[1])),
    "all": lambda _: (":", _ATOM),
    "neg": _negation,
    "mul": lambda node: _infix("*" if any(arg.is_scalar for arg in node.args) else " .* ", PRODUCT, node),
    "div": lambda node: _infix("/" if node.args[1].is_scalar else " ./ ", PRODUCT, node),
    "matmul": lambda node: _infix("*", PRODUCT, node),
    "transpose": lambda node: (f"{_operand(node.args[0], _ATOM)}'", _ATOM),
    "matroot": lambda node: (f"{_operand(node.args[0], _ATOM)}^(1/2)", POWER),
    "spectral_norm": lambda node: _call("norm", [*node.args, build.TWO]),
    "only": lambda node: _write(node.args[0]),
    "compare": lambda node: (f" {node.relation} ".join(_operand(arg, RANGE) for arg in node.args), RELATION),
    "logic": _logic,
    "cases": _cases,
    "matrix": _matrix,
    "span": lambda node: ("..".join(_operand(arg, SUM) for arg in node.args), RANGE),
    "index": _index,
    "fold": _fold,
    "groups": lambda node: (f"[{', '.join(map(_group, node.args))}]", _ATOM),
    "call": lambda node: (_operand(node.args[0], _ATOM), _ATOM) if node.is_guard else _call(node.name, node.args[2::2]),
    "at": lambda node: (
        f"at({_operand(node.args[0], RANGE)}, {_assignments(node.bindings[: node.typed_count])})",
        _ATOM,
    ),
    "features": _features,
    "joint": _joint,
    "query": _query,
    "law": lambda node: _call(node.name.removeprefix("Multivariate"), node.args),
    "every": lambda node: (f"{unparse(node.args[0])} for all [{_joined(node.args[1:])}]", OR),
}
