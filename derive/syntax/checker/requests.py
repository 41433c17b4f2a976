"""Checks what a sheet asks for: checks, claims and variants."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from derive.core import build, limits
from derive.core.errors import SheetError, TooLarge
from derive.core.sheet import Check, Claim, Condition, Find, Vary
from derive.core.substitute import fresh_name
from derive.core.tree import SINGLE, Node, Shape
from derive.core.unparse import brief, unparse
from derive.syntax.checker import random_variables, truth_conditions
from derive.syntax.checker.calls import PREDICATES, apply_function, kernel_value, labelled_points
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import variable
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import Directive


def check(context: Context, line: Directive) -> Check:
    label, sides = line.words[0], line.parts
    if line.keyword == "check in":
        low, high = context.ends(sides[1:])
        return Check(label, context.check(sides[0]), low, line.place, upper=high)
    if len(sides) == 1:
        chain = context.read(sides[0])
        if chain.kind != "chain" or chain.text != "=":
            raise SheetError("a check is one equation; for more, use prove", chain.place)
        label, sides = "", chain.args
    subject = context.check(sides[0])
    stated = context.check(sides[1], subject.shape)
    if stated.free and not subject.free and any(part.op == "number" and part.digits for part in subject.walk()):
        label, subject, stated = "", stated, subject
    found = Check(label or unparse(subject), subject, stated, line.place)
    if len(line.words) == 1:
        return found
    count = int(line.words[2])
    if count > limits.PRINTED_DIGITS:
        raise TooLarge(f"too many digits; the limit is {limits.PRINTED_DIGITS:,}", line.place)
    if line.words[1] == "figures" and count == 0:
        raise SheetError("a value has at least 1 significant figure", line.place)
    return found._replace(places=count) if line.words[1] == "places" else found._replace(figures=count)


def claim(context: Context, line: Directive) -> Claim:
    syntax = context.read(line.parts[0])
    from_latex = any(part.kind == "latex" for part in line.parts[0].walk())
    stated = Claim("chain", (), line.place, expects_proof=line.keyword == "prove", from_latex=from_latex)
    if syntax.kind == "chain":
        parts, relations = tuple(map(context.check, syntax.args)), tuple(syntax.text.split())
        sizes = [side for side in syntax.args if side.kind == "call" and side.text in ("rows", "cols", "length")]
        if relations == ("=",) and len(sizes) == 2 and all(arg.kind == "name" for side in sizes for arg in side.args):
            stated = stated._replace(measured=tuple((side.text, context.check(side.args[0])) for side in sizes))
        return stated._replace(parts=parts, relations=relations)
    if syntax.kind == "call" and syntax.text == "independent":
        return stated._replace(kind="independent", parts=(random_variables.independence(context, syntax),))
    if syntax.kind == "call" and syntax.text == "kernel" and len(syntax.args) in (1, 2):
        return stated._replace(kind="kernel", parts=_kernel(context, syntax))
    if syntax.kind == "call" and syntax.text in ("convex", "concave") and len(syntax.args) > 2:
        names = [variable(context, arg) for arg in syntax.args[1:]]
        if len(set(names)) < len(names):
            raise SheetError(f"{syntax.text} names one of its variables twice", syntax.place)
        first = claim(context, line._replace(parts=(syntax._replace(args=syntax.args[:2]),)))
        return first._replace(parts=(first.parts[0], build.make("groups", *names)), from_latex=from_latex)
    if syntax.kind != "call" or PREDICATES.get(syntax.text) != len(syntax.args):
        forms = (
            "psd(M), pd(M), symmetric(M), invertible(M), diagonalizable(M), convex(f, w), minimizes(point, f, w), "
            "kernel(k), separable(A, y) or independent(a, b | c)"
        )
        raise SheetError(f"a claim is a chain such as a = b <= c, or {forms}", syntax.place)
    kind, args = syntax.text, syntax.args
    if kind in ("psd", "pd", "symmetric"):
        return stated._replace(kind=kind, parts=(context.sizes.square(context.check(args[0]), kind, syntax.place),))
    if kind in ("invertible", "diagonalizable", "diagonalisable"):
        matrix = context.sizes.square(context.check(args[0]), kind, syntax.place)
        if kind == "invertible":
            sides = (build.make("det", matrix), build.ZERO)
            return stated._replace(parts=sides, relations=("!=",), predicate=(matrix, kind))
        basis = apply_function(replace(context, in_library=True), "eigenspaces", [matrix], syntax.place)
        sides = (build.make("cols", basis), build.rows(matrix))
        return stated._replace(parts=sides, relations=("=",), predicate=(matrix, "diagonalisable"))
    if kind == "separable":
        return stated._replace(kind=kind, parts=labelled_points(context, syntax))
    objective, name = context.scalar(args[-2], "the objective"), variable(context, args[-1])
    if kind in ("concave", "maximizes"):
        objective, stated = build.neg(objective), stated._replace(is_negated=True)
    if kind in ("convex", "concave"):
        return stated._replace(kind="convex", parts=(objective, name))
    point = context.check(args[0], name.shape)
    if point is build.ZERO and not name.is_scalar:
        point = build.make("zeros", build.rows(name), build.cols(name))
    if not context.sizes.fit(point.shape, name.shape):
        raise SheetError(
            f"the point must have the variable's shape, but {context.sizes.both(point, name)}", args[0].place
        )
    return stated._replace(kind="minimizes", parts=(point, objective, name))


def _kernel(context: Context, syntax: Syntax) -> tuple[Node, ...]:
    table, function = context.table, syntax.args[0]
    if len(syntax.args) == 2:
        typed = syntax.args[1]
        if typed.kind == "name" and not table.has_value(typed.text):
            table.add_size(typed.text, typed.place)
        length = build.to_size(context.scalar(typed, "a size"))
        if length.fixed is not None and length.fixed < 1:
            raise SheetError("a size is a whole number from 1 up", typed.place)
        return kernel_value(context, function, Shape(length, SINGLE))
    declared = [build.to_size(symbol.node) for symbol in table.symbols.values() if symbol.is_size]
    every = table.add_size(fresh_name("d", {*table.nodes, *table.entries}), syntax.place)
    try:
        parts = kernel_value(context, function, Shape(every, SINGLE))
        # A kernel that takes its vectors apart, as u[1..p] and u[p + 1..p + q], fixes their length.
        picks = [part.args[1] for part in parts[2].walk() if part.op == "index" and part.args[0].op == "local"]
        ends = [pick.args[1] for pick in picks if pick.op == "span" and pick.args[0] is not build.ONE]
        ends = [end for end in ends if end.free and all(build.to_size(free) in declared for free in end.free)]
        if not ends:
            return parts
        longest = max(ends, key=lambda end: len(end.free))
        return kernel_value(context, function, Shape(build.to_size(longest), SINGLE))
    except SheetError as error:
        # A kernel such as u'*A*v fixes the size of its vectors through the symbols that it names.
        for length in declared:
            with suppress(SheetError):
                return kernel_value(context, function, Shape(length, SINGLE))
        error.message += f"; kernel({function.text}, 1) speaks of scalars"
        raise


def statements_in(syntax: Syntax) -> list[Syntax]:
    """The parts that `and` joins, if one is an independence, as that has no truth value to join."""
    if (syntax.kind, syntax.text) != ("binary", "and"):
        return [syntax]
    left, right = map(statements_in, syntax.args)
    has_one = any((part.kind, part.text) == ("call", "independent") for part in (*left, *right))
    return [*left, *right] if has_one else [syntax]


def condition(context: Context, syntax: Syntax, use: str) -> Condition:
    syntax = context.read(syntax)
    if (syntax.kind, syntax.text, use) == ("call", "independent", "assume") and syntax.text not in context.names():
        return Condition(random_variables.independence(context, syntax), syntax.place)
    node = truth_conditions.checked(context, syntax, use)
    if node.op not in ("compare", "logic"):
        raise SheetError(f"{brief(node)} is not a condition; write a comparison, such as x > 0", syntax.place)
    return Condition(node, syntax.place)


def precision(lines: list[Directive]) -> tuple[int, bool] | None:
    """The count on a `digits:` or `figures:` line, and whether it is of figures."""
    if not lines:
        return None
    if lines[1:]:
        raise SheetError(f"the sheet has a precision already, on line {lines[0].place.line}", lines[1].place)
    (line,), most = lines, limits.PRINTED_DIGITS
    count, in_figures = line.words[0].partition("#")[0].strip(), line.keyword == "figures"
    if not (count.isdecimal() and len(count) < 9 and in_figures <= int(count) <= most):
        raise SheetError(f"{line.keyword}: takes a whole number from {in_figures:d} to {most:,}", line.place)
    return int(count), in_figures


def undeclared(context: Context, assumptions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    """Takes `assume psd(A)` of a plain symbol as part of its declaration, and returns the other assumptions."""
    table, others = context.table, []
    for assumed in assumptions:
        matrix, is_strict = build.definite_matrix(assumed.node) or (assumed.node, False)
        symbol = table.symbols.get(matrix.name) if matrix.op == "name" else None
        if symbol and matrix.name not in table.definitions and symbol.properties <= {"symmetric"}:
            word = "positive definite" if is_strict else "positive semidefinite"
            table.symbols[matrix.name] = symbol._replace(properties=symbol.properties | {word})
        else:
            others.append(assumed)
    return tuple(others)


def vary(context: Context, line: Directive) -> Vary:
    typed, source, *step = line.parts
    target = context.check(typed)
    name = target.args[0] if target.op == "index" else target
    definition = context.table.definitions.get(name.name) if name.op == "name" else None
    if definition is None or definition.given is None or definition.given.free:
        raise SheetError(f"only a given can vary, and {brief(name)} is not a value typed in numbers", typed.place)
    if source.kind == "binary" and source.text == "..":
        low, high = context.ends(source.args)
        return Vary(target, line.place, (), low, high, context.scalar(step[0], "a step") if step else None)
    if source.kind not in ("list", "spaced") or step:
        raise SheetError("a given varies in a range, as in -3..3 or 0..1 by 0.1, or in a list", source.place)
    choices = tuple(context.check(choice, target.shape) for choice in source.args)
    for choice, part in zip(choices, source.args):
        if not (choice.is_scalar or context.sizes.fit(choice.shape, target.shape)):
            raise SheetError(
                f"a choice is a number or a whole value, but {context.sizes.both(target, choice)}", part.place
            )
    return Vary(target, line.place, choices)


def find(context: Context, label: str, syntax: Syntax) -> Find:
    node, is_size = context.check(syntax), syntax.text in ("rows", "cols") and len(syntax.args) == 1
    return Find(label, node, syntax.place, context.check(syntax.args[0]) if is_size else None)
