"""Checks what varies a name: derivatives and `at`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from derive.core import build, declared
from derive.core.errors import Place, SheetError
from derive.core.operations import APPLICATIONS, DERIVATIVES, ITERATIONS
from derive.core.tree import Node, Size
from derive.core.unparse import brief
from derive.syntax.assembly import mentioned
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import assignment, hiding, variable
from derive.syntax.checker.masks import is_mask, refuse_changed_masks
from derive.syntax.checker.resizing import new_sizes, size_name, varied
from derive.syntax.parse_tree import Syntax

HIGHEST_DERIVATIVE = 50


def variable_or_entry(context: Context, syntax: Syntax) -> Node:
    node = context.check(syntax)
    if not (node.is_variable or (node.op == "index" and node.args[0].is_variable)):
        raise SheetError(f"a derivative is taken by a name or an entry of one, but this is {brief(node)}", syntax.place)
    return node


def _of_declared(context: Context, node: Node, by: Node) -> Node | None:
    """∇ℓ(o) for the derivative of ℓ(o) by o, which needs no working."""
    if node.op not in APPLICATIONS or not by.is_variable or by not in node.args or node.position_count:
        return None
    signature, k = context.table.signatures[declared.split_name(node.name)[0]], node.args.index(by)
    others = [*node.args[:k], *node.args[k + 1 :]]
    if any(by.key == read.key for other in others for read in context.table.variables_read(other)):
        return None
    is_spread = node.op == "apply_each" and not node.is_scalar
    return (
        None if is_spread or declared.positions_needed(node, signature, k) else declared.derivative(node, signature, k)
    )


def diff(context: Context, syntax: Syntax) -> Node:
    result, by = context.check(syntax.args[0]), variable_or_entry(context, syntax.args[1])
    if not by.is_scalar:
        other = "grad" if result.is_scalar else "jacobian"
        context.sizes.scalar(by, "the variable of diff", syntax.args[1].place, f"; did you mean {other}?")
        by = build.index(by if by.is_variable else by.args[0], build.ONE, build.ONE)
    order = build.to_size(context.check(syntax.args[2])).fixed if len(syntax.args) > 2 else 1
    if order is None or not 1 <= order <= HIGHEST_DERIVATIVE:
        raise SheetError(f"the order of a derivative is a number from 1 to {HIGHEST_DERIVATIVE}", syntax.args[2].place)
    for _ in range(order):
        result = _of_declared(context, result, by) or build.make("diff", result, by)
    return result


def gradient(context: Context, syntax: Syntax) -> Node:
    """`grad`, `jacobian` and `hessian`."""
    op, by = syntax.text, variable_or_entry(context, syntax.args[1])
    if op == "jacobian":
        target = context.check(syntax.args[0])
        if not context.sizes.is_vector(target):
            advice = "for the derivative of a matrix by a vector, take it by one entry, as in diff(F, x[k])"
            raise SheetError(f"jacobian needs a vector, but {context.sizes.describe(target)}; {advice}", syntax.place)
    else:
        target = context.scalar(syntax.args[0], f"the first argument of {op}", "; did you mean jacobian?")
    own = None if op == "jacobian" and (target.is_scalar or by.is_scalar) else _of_declared(context, target, by)
    if own := own and _of_declared(context, own, by) if op == "hessian" else own:
        return own
    if by.is_variable or by.is_scalar:
        return build.make(op, target, by)
    name, row, column = by.args
    whole = build.make(op, target, name)
    if op == "grad":
        return build.index(whole, row, column)
    if not name.shape.is_column:
        raise SheetError(f"{op} is taken by a whole matrix or by one entry of it", syntax.args[1].place)
    return build.index(whole, build.ALL if op == "jacobian" else row, row)


def refuse_hidden_variables(context: Context, roots: Iterable[Node]) -> None:
    """Refuses [diff(f, t) for t in 1..3]: f can't see the index, so the derivative would silently be zero."""
    for node in Node("roots", tuple(roots)).walk():
        variables, bodies = varied(node) if node.op not in ITERATIONS else ((), ())
        for by in variables:
            by = by.args[0] if by.op == "index" else by
            if hiding(context.binding(by), [by], bodies):
                hint = f"write at({brief(node)}, {by.name} = {by.name})" if node.op in DERIVATIVES else "rename it"
                cause = f"is an index or a parameter, which the definitions that read {by.name} can't see"
                raise SheetError(f"{by.name} here {cause}; {hint}", context.shared.places.get(node))


def at(context: Context, syntax: Syntax, unhidden: Sequence[str] = ()) -> Node:
    """`at(e, x = v, …)`. `unhidden` lists locals to ignore, so that the sheet's names that they hide are changed."""
    inside = context.without(unhidden)
    values: dict[Node, Node] = {}
    parameters: list[Node] = []
    for typed in syntax.args[1:]:
        target, value = assignment(typed, "at(f, w = [1, 2])")
        if is_new(context, target, syntax.args[0]):
            argument = context.check(value)
            name = build.local(target.text, argument.shape)
            parameters.append(name)
        else:
            name = variable(inside, target)
            argument = context.check(value, name.shape)
        if any(other.key == name.key for other in values):
            raise SheetError(f"{name.name} is given two values", typed.place)
        values[name] = argument
    reshaped = {name: _reshaped(context, name, value, syntax.place) for name, value in values.items()}
    changed = [new for old, new in reshaped.items() if new is not old]
    inner = inside.changing(*values).binding(*parameters, *[node for node in changed if node.op == "local"])
    inner = replace(inner, reshaped=(*[node for node in changed if node.op == "name"], *context.reshaped))
    first_measure = len(context.table.measured)
    inner = inner.with_masks(*[parameter for parameter in parameters if is_mask(context, values[parameter])])
    body = inner.check(syntax.args[0])
    if hidden := hiding(context, [name for name in values if name not in parameters], [body]):
        del context.table.measured[first_measure:]
        return at(context, syntax, [*unhidden, *hidden])
    values = {
        reshaped[name]: build.only(value) if reshaped[name].is_scalar else value for name, value in values.items()
    }
    refuse_changed_masks(inner, values, [body], syntax.place)
    sizes = new_sizes(context, [body, *context.table.measured[first_measure:]], values, syntax.place)
    pairs = [node for pair in (values | sizes).items() for node in pair]
    return build.make("at", body, *pairs, typed_count=len(values))


def _reshaped(context: Context, name: Node, value: Node, place: Place) -> Node:
    """The name itself, or a twin of the value's shape where no size name can take up the change."""
    sizes = context.sizes

    def can_follow(wanted: Size, actual: Size) -> bool:
        return sizes.may_match(wanted, actual) or (name.op == "name" and size_name(context, wanted) is not None)

    if all(map(can_follow, name.shape, value.shape)):
        return name
    entry = context.table.entries.get(name.name) if name.op == "name" else None
    if entry and entry.declaration:
        raise SheetError(f"{sizes.both(name, value)}, so one can't stand for the other", place)
    return Node(name.op, label=name.name, shape=value.shape)


def entry_replaced(whole: Node, entry: Node, value: Node) -> Node:
    """The matrix with the value at the position that the `index` node picks."""
    rows, columns = [build.span(build.ONE, count) for count in (build.rows(whole), build.cols(whole))]
    mask = build.compare("=", rows, entry.args[1])
    if not whole.shape.is_column:
        mask = build.times(mask, build.transpose(build.compare("=", columns, entry.args[2])))
    return build.add(build.mul(whole, build.sub(build.ONE, mask)), build.mul(value, mask))


def is_new(context: Context, name: Syntax, expression: Syntax) -> bool:
    """Whether the name is none of the sheet's, but one that the expression uses."""
    if name.kind != "name":
        return name.kind == "fresh"
    return (context.in_library or name.text not in context.names()) and name.text in mentioned(expression)
