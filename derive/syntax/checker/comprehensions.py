"""Checks what runs over an index: sums, comprehensions and iterations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from derive.core import build
from derive.core.errors import SheetError
from derive.core.tree import SCALAR, SINGLE, UNKNOWN, Node, Shape
from derive.core.unparse import brief
from derive.syntax.checker import truth_conditions
from derive.syntax.checker.checking import Context
from derive.syntax.checker.masks import is_mask, refuse_changed_masks
from derive.syntax.parse_tree import Syntax

Loop = tuple[Node, Node, Node]


def split_clauses(syntax: Syntax) -> tuple[list[Syntax], list[Syntax]]:
    return [arg for arg in syntax.args if arg.kind != "for"], [arg for arg in syntax.args if arg.kind == "for"]


def loops(context: Context, clauses: Sequence[Syntax]) -> tuple[list[Loop], Context]:
    """The (index, source, condition) of each clause, and the context in which all the indices are seen."""
    found: list[Loop] = []
    for clause in clauses:
        if any(index.name == clause.text for index, _, _ in found):
            raise SheetError(f"the index {clause.text} is used twice in one range", clause.place)
        source, shape = _source(context, clause.args[0])
        index = build.local(clause.text, shape)
        context = context.binding(index).with_masks(index, are_masks=is_mask(context, source))
        if source.op == "span" and index not in source.free:
            context = replace(context, ranges={**context.ranges, index: source})
        condition = build.ALWAYS
        for typed in clause.args[1:]:
            condition = context.sizes.scalar(truth_conditions.checked(context, typed, "if"), "a filter", typed.place)
        found.append((index, source, condition))
    return found, context


def _source(context: Context, syntax: Syntax) -> tuple[Node, Shape]:
    """What an index runs over, and the shape of the index."""
    sizes = context.sizes
    if syntax.kind == "call" and syntax.text == "batches" and context.table.arity("batches") is None:
        if len(syntax.args) != 2:
            raise SheetError("batches takes an order and a size, as in batches(1..n, 2)", syntax.place)
        order, _ = _source(context, syntax.args[0])
        if not sizes.is_vector(order) or order.op in ("groups", "batches"):
            raise SheetError("the order of the batches is a vector of indices", syntax.place)
        return build.make("batches", order, context.scalar(syntax.args[1], "a batch size")), Shape(UNKNOWN, SINGLE)
    if syntax.kind == "list" and all(part.kind == "list" or part.text == ".." for part in syntax.args):
        groups = [context.check(part) for part in syntax.args]
        if all(group.shape.is_column for group in groups):
            return build.make("groups", *groups), Shape(UNKNOWN, SINGLE)
    source = context.check(syntax._replace(text="row") if syntax.kind == "spaced" else syntax)
    if source.is_scalar and syntax.kind != "list" and source.op != "span":
        raise SheetError(f"an index runs over a range or a list; did you mean 1..{brief(source)}?", syntax.place)
    if sizes.is_vector(source):
        return source, SCALAR
    count = sizes.resolve(source.shape.rows).fixed
    if count is None:
        raise SheetError(f"an index runs over a range or a list, but {sizes.describe(source)}", syntax.place)
    groups = [build.transpose(build.index(source, build.number(row + 1), build.ALL)) for row in range(count)]
    return build.make("groups", *groups), Shape(UNKNOWN, SINGLE)


def _nest(kinds: Sequence[str], found: Sequence[Loop], body: Node) -> Node:
    for kind, (index, source, condition) in reversed(list(zip(kinds, found))):
        body = build.fold(kind, index, source, body, condition)
    return body


def _one_body(syntax: Syntax) -> tuple[Syntax, list[Syntax]]:
    bodies, clauses = split_clauses(syntax)
    if len(bodies) != 1:
        raise SheetError("one expression stands before 'for'", syntax.place)
    return bodies[0], clauses


def comprehension(context: Context, syntax: Syntax) -> Node:
    typed, clauses = _one_body(syntax)
    found, inner = loops(context, clauses)
    body = inner.check(typed)
    if len(found) > 2:
        raise SheetError("a vector has one index, and a matrix two", clauses[2].place)
    if len(found) == 1 and typed.kind == "list" and body.shape.is_column:
        return _nest(["vcat"], found, build.transpose(body))
    if len(found) == 2 or not body.shape.is_row:
        hint = "; write hcat(… for …) to set such blocks side by side, or vcat(… for …) to stack them"
        body = context.sizes.scalar(body, "an entry", typed.place, hint)
    return _nest(["vcat", "hcat"], found, body)


def folded(context: Context, syntax: Syntax) -> Node:
    """`sum(e for …)`, and likewise prod, mean, max, min, hcat and vcat."""
    kind = syntax.text
    typed, clauses = _one_body(syntax)
    if kind == "sum" and (infinite := _infinite_sum(context, syntax, typed, clauses)):
        return infinite
    found, inner = loops(context, clauses)
    body = inner.scalar(typed, f"a term of {kind}") if kind in ("prod", "max", "min") else inner.check(typed)
    if kind != "mean":
        return _nest([kind] * len(found), found, body)
    count = _nest(["vcat"] * len(found), found, build.ONE)
    terms = _nest(["sum"] * len(found), found, build.ONE) if count.shape.rows.unknown else build.rows(count)
    return build.div(_nest(["sum"] * len(found), found, body), terms)


def infinite_end(context: Context, syntax: Syntax) -> Node | None:
    """inf or -inf, if the syntax is one of them."""
    syntax = context.read(syntax)
    if syntax.kind == "unary" and syntax.text in ("-", "+") and (end := infinite_end(context, syntax.args[0])):
        return end if syntax.text == "+" else build.neg(end) if end is build.INF else build.INF
    is_word = (syntax.kind, syntax.text) == ("name", "inf") and "inf" not in context.names()
    return build.INF if is_word or syntax.kind == "infinity" else None


def _infinite_sum(context: Context, syntax: Syntax, body: Syntax, clauses: Sequence[Syntax]) -> Node | None:
    """The sum, if one of its ranges runs to inf. Each index then has a sum of its own."""
    sources = [clause.args[0] for clause in clauses]
    is_endless = [source.text == ".." and infinite_end(context, source.args[-1]) is build.INF for source in sources]
    if not any(is_endless):
        return None
    first, *rest = clauses
    body = syntax._replace(args=(body, *rest)) if rest else body
    if not is_endless[0]:
        return folded(context, syntax._replace(args=(body, first)))
    index, low = build.local(first.text), context.scalar(sources[0].args[0], "the start of a range")
    if first.args[1:]:
        raise SheetError("an infinite sum takes no filter; write its terms with if … then … else", first.args[1].place)
    return build.make("series", index, context.binding(index).check(body), low, build.INF)


def assignment(syntax: Syntax, example: str) -> tuple[Syntax, Syntax]:
    """The name and the right side of `w = …`."""
    relations = syntax.text.split()
    if syntax.kind != "chain" or relations[0] != "=" or syntax.args[0].kind not in ("name", "fresh"):
        raise SheetError(f"expected a name, '=' and its value, as in {example}", syntax.place)
    value = syntax._replace(text=" ".join(relations[1:]), args=syntax.args[1:]) if relations[1:] else syntax.args[1]
    return syntax.args[0], value


def variable(context: Context, syntax: Syntax) -> Node:
    """The node of a name that `at`, an iteration or a search varies. Raises if the syntax is not a name."""
    syntax = context.read(syntax)
    reshaped = next((node for node in context.reshaped if node.name == syntax.text), None)
    node = reshaped if reshaped and syntax.text not in context.locals else context.check(syntax)
    if not node.is_variable:
        raise SheetError(f"the variable must be a name, but this is {brief(node)}", syntax.place)
    return node


def hiding(context: Context, variables: Sequence[Node], bodies: Sequence[Node]) -> list[str]:
    """The indices and parameters among the variables that hide a name which the bodies read through definitions.

    To change such a variable is to change that name, as in [at(L, eta = eta) for eta in [0.1, 0.5]].
    """
    names = [node.name for node in variables if node.op == "local" and node.name in context.locals]
    read = {name.name for body in bodies if names for name in context.table.names_read(body)}
    return [name for name in names if name in read]


def iteration(context: Context, syntax: Syntax, unhidden: Sequence[str] = ()) -> Node:
    """`iterate` and `iterates`. `unhidden` is as for `binders.at`."""
    example = f"{syntax.text}(w = w - eta*grad(f, w) for t in 1..10)"
    updates, clauses = split_clauses(syntax)
    if not clauses:
        raise SheetError(f"{syntax.text} needs a range of steps, as in {example}", syntax.place)
    found, inner = loops(context, clauses)
    inner = replace(inner.without(unhidden), ranges={})
    states: list[Node] = []
    for typed in updates:
        target, value = assignment(typed, example)
        state = variable(context.without(unhidden), target)
        start = context.locals[state.name] if state.name in unhidden else state
        if state in states[::3] or any(index.name == state.name for index, _, _ in found):
            raise SheetError(
                f"{state.name} is changed twice in one iteration; give the index another name", typed.place
            )
        update = inner.check(value, state.shape)
        if not context.sizes.fit(state.shape, update.shape):
            raise SheetError(f"an update keeps the shape, but {context.sizes.both(state, update)}", typed.place)
        if not context.sizes.fit(state.shape, start.shape):
            raise SheetError(f"the start has the name's shape, but {context.sizes.both(state, start)}", typed.place)
        states += [state, start, build.only(update) if state.is_scalar else update]
    if hidden := hiding(context, states[::3], states[2::3]):
        return iteration(context, syntax, [*unhidden, *hidden])
    changed = dict(zip(states[::3], states[2::3]))
    refuse_changed_masks(inner, changed, states[2::3], syntax.place)
    return build.make(syntax.text, *states, *[part for loop in found for part in loop], state_count=len(updates))
