"""Checks what is done with a function itself: a declared one's value, acting entry by entry, and `diff(phi)(z)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from derive.core import build, declared
from derive.core.errors import Place, SheetError
from derive.core.operations import DERIVATIVES, SPREADING
from derive.core.sheet import Signature
from derive.core.substitute import fresh_local, substitute, unfold
from derive.core.tree import Node
from derive.syntax.checker.binders import HIGHEST_DERIVATIVE
from derive.syntax.checker.checking import Context
from derive.syntax.checker.operators import spread
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Declare


def _spread(context: Context, name: str, args: Sequence[Node], place: Place) -> list[Node]:
    fitted = list(args)
    for k in range(len(args)):
        for other in range(k):
            fitted[other], fitted[k] = spread(context.sizes, fitted[other], fitted[k], name, place)
    return fitted


def of_declared(context: Context, declaration: Declare, args: Sequence[Node], place: Place) -> Node:
    name, signature = declaration.name, context.table.signature(declaration)
    if signature.is_entrywise:
        return build.make("apply_each", *_spread(context, name, args, place), name=name)
    for wanted, arg in zip(signature.parameters, args):
        if not context.sizes.fit(wanted, arg.shape):
            raise SheetError(f"{name} is declared as {declaration.typed}, but {context.sizes.describe(arg)}", place)
    return Node("apply", tuple(args), name, shape=signature.result)


def on_each_entry(context: Context, name: str, value: Callable[..., Node], args: Sequence[Node], place: Place) -> Node:
    """A function of numbers, applied to each entry of its arguments. `value` gives its call for numbers."""
    args = _spread(context, name, args, place)
    whole = next((arg for arg in args if not arg.is_scalar), None)
    if whole is None:
        return value(*args)
    call = value(*[build.local(f"t{k}") for k in range(len(args))])
    body, numbers = call.args[0], call.args[1::2]
    arrays = [build.local(number.name, arg.shape) for number, arg in zip(numbers, args)]
    if body.contains(*DERIVATIVES) or not (entries := _as_arrays(body, dict(zip(numbers, arrays)), whole)):
        i = fresh_local("i", body, *numbers)
        j = fresh_local("j", body, i, *numbers)
        shaped = arrays[args.index(whole)]
        loops = [
            (kind, index, side(shaped)) for kind, index, side in (("hcat", j, build.cols), ("vcat", i, build.rows))
        ]
        place_of = [build.ONE if size is build.ONE else index for _, index, size in reversed(loops)]
        picked = {t: array if array.is_scalar else build.index(array, *place_of) for t, array in zip(numbers, arrays)}
        entries = build.rebuild(call, [body, *[node for pair in picked.items() for node in pair]])
        for kind, index, size in loops:
            entries = entries if size is build.ONE else build.fold(kind, index, build.span(build.ONE, size), entries)
    return build.make("call", entries, *[node for pair in zip(arrays, args) for node in pair], name=call.name)


def _as_arrays(body: Node, arrays: dict[Node, Node], whole: Node) -> Node | None:
    """The formula with arrays for its numbers, if all that it does to them is done entry by entry."""
    body = unfold(body, lambda _: None) if not body.contains("at") else body
    moving = [part for part in body.walk() if part.args and not arrays.keys().isdisjoint(part.free)]
    if not all(part.op in SPREADING and part.is_scalar for part in moving):
        return None
    entries = substitute(body, arrays)
    return entries if entries.shape == whole.shape else None


def _order(context: Context, head: Syntax) -> tuple[str, list[tuple[Syntax, int]]]:
    """The function in `diff(grad(f, 2))`, and each operator on it with its argument from 0, innermost first."""
    if head.kind == "name":
        return head.text, []
    if head.kind != "call" or head.text not in DERIVATIVES or len(head.args) not in (1, 2):
        raise SheetError("before the brackets must stand a function or its derivative, as in diff(phi)(z)", head.place)
    name, inner = _order(context, head.args[0])
    count, number = context.table.arity(name) or 1, head.args[-1]
    k = int(number.text) if number.kind == "number" and number.text.isdecimal() and len(number.text) < 3 else 0
    if count == 1 and head.text == "diff" and 1 <= k <= HIGHEST_DERIVATIVE:
        return name, inner + [(head, 0)] * k
    if (head.args[1:] or count > 1) and not 1 <= k <= count:
        wanted = (
            f"{head.text}({name}, 1)(…) is its derivative by the first"
            if count > 1
            else f"write {head.text}({name})(…)"
        )
        raise SheetError(f"{name} has {count} argument{'s' * (count > 1)}; {wanted}", head.place)
    return name, inner + [(head, max(k - 1, 0))] * (1 + (head.text == "hessian"))


def derivative_at(context: Context, syntax: Syntax) -> Node:
    """`diff(phi)(z)`, `grad(ell)(o)` and their kin, for any function."""
    head, *typed = syntax.args
    name, steps = _order(context, head)
    entry = None if context.table.arity(name) is None else context.table.entries[name]
    count = context.table.arity(name) or 1
    if len(typed) < count or len(steps) > HIGHEST_DERIVATIVE:
        raise SheetError(f"{name} takes {count} argument{'s' * (count > 1)}, and so does its derivative", syntax.place)
    args, positions = [context.check(arg) for arg in typed[:count]], list(typed[count:])
    if entry and entry.declaration and not entry.definition:
        signature = context.table.signature(entry.declaration)
        node = of_declared(context, entry.declaration, args, syntax.place)
        for operator, k in steps:
            needed = len(declared.positions_needed(node, signature, k))
            if needed > len(positions):
                hint = "the positions along all but its last two axes follow its arguments"
                raise SheetError(f"this derivative of {name} is more than a matrix; {hint}", operator.place)
            picks = [context.scalar(positions.pop(0), "a position") for _ in range(needed)]
            node = declared.derivative(node, signature, k, picks)
            _refuse_other_operator(node, operator, signature)
    else:
        node = _of_formula(context, name, steps, args, syntax.place)
    if positions:
        raise SheetError(f"{name} takes {count} argument{'s' * (count > 1)}, and so does its derivative", syntax.place)
    return node


def _refuse_other_operator(node: Node, operator: Syntax, signature: Signature) -> None:
    by = declared.split_name(node.name)[1]
    is_number, argument = not declared.axes(signature, by[:-1]), signature.parameters[by[-1]]
    if operator.text == "grad" and not is_number:
        raise SheetError("grad needs a function whose value is a number; did you mean jacobian?", operator.place)
    if operator.text == "jacobian" and is_number and not argument.is_scalar:
        raise SheetError("the value of this function is a number; did you mean grad?", operator.place)


def _of_formula(
    context: Context, name: str, steps: Sequence[tuple[Syntax, int]], args: Sequence[Node], place: Place
) -> Node:
    """The derivative of a defined or a built-in function, as a call of a function that is named for it."""
    entry = context.table.entries.get(name)
    is_of_numbers = not (entry and entry.declaration) or context.table.signature(entry.declaration).is_entrywise
    label = name
    for order, (operator, k) in enumerate(steps):
        if operator.text != "hessian" or not order or steps[order - 1][0] is not operator:
            label = f"{operator.text}({label}{f', {k + 1}' * (len(args) > 1)})"

    def value(*points: Node) -> Node:
        parameters = [build.local(f"t{k + 1}" if points[1:] else "t", p.shape) for k, p in enumerate(points)]
        call = Syntax("call", place, name, tuple(Syntax("name", place, t.name) for t in parameters))
        body = Context(context.shared, reshaped=context.reshaped).binding(*parameters).check(call)
        for operator, k in steps:
            by = parameters[k]
            if not by.is_scalar and not (body.is_scalar or (body.shape.is_column and operator.text != "grad")):
                raise SheetError(f"this derivative of {name} is more than a matrix", operator.place)
            is_row = operator.text == "jacobian" or not body.is_scalar
            body = build.make("diff" if by.is_scalar else "jacobian" if is_row else "grad", body, by)
        return build.make("call", body, *[node for pair in zip(parameters, points) for node in pair], name=label)

    if all(arg.is_scalar for arg in args) or not is_of_numbers or any(op.text != "diff" for op, _ in steps):
        return value(*args)
    if not value(*[build.ONE] * len(args)).is_scalar:
        raise SheetError(f"{name} does not take numbers to a number; did you mean grad or jacobian?", place)
    return on_each_entry(context, name, value, args, place)
