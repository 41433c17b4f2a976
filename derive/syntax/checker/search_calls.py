"""Checks `argmin`, `argmax`, `solve`, `solutions` and `multipliers`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from derive.core import build
from derive.core.errors import Place, SheetError, TooLarge
from derive.core.idioms import extreme_position
from derive.core.programme import SCALAR_DOMAINS, Programme, conjuncts
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.syntax.checker import operators, truth_conditions
from derive.syntax.checker.binders import entry_replaced, is_new, variable_or_entry
from derive.syntax.checker.checking import Context
from derive.syntax.checker.comprehensions import variable
from derive.syntax.checker.unknowns import reached, shape_by_use
from derive.syntax.parse_tree import Syntax
from derive.syntax.statements import SCALAR_TYPES


class _Typed(NamedTuple):
    """The parts of a search as it was typed."""

    function: str
    place: Place
    # The objective, or the equations.
    subject: Syntax
    unknowns: Sequence[Syntax]
    where: Syntax | None

    @classmethod
    def of(cls, call: Syntax) -> _Typed:
        where = call.args[-1].args[0] if call.args and call.args[-1].kind == "where" else None
        if len(parts := call.args[:-1] if where else call.args) < 2:
            raise SheetError(f"{call.text} needs its unknown, as in {call.text}(…, x)", call.place)
        return cls(call.text, call.place, parts[0], parts[1:], where)

    @property
    def is_solving(self) -> bool:
        return self.function in ("solve", "solutions")


def single(context: Context, call: Syntax) -> Node:
    """A search that stands for one value."""
    if len(call.args) == 1 and call.text in ("argmin", "argmax"):
        return _position(context, call)
    found = results(context, call)
    if len(found) > 1:
        names = ", ".join(f"{unknown.text}_star" for unknown in _Typed.of(call).unknowns)
        cause = f"this {call.text} has {len(found)} results"
        raise SheetError(f"{cause}; name them on a line of their own, as in {names} = {call.text}(…)", call.place)
    return found[0]


def results(context: Context, call: Syntax) -> list[Node]:
    """The value of each unknown; or the one table of `solutions`, or the one vector of `multipliers`."""
    typed = _Typed.of(call)
    context = _with_unknowns(context, typed)
    stated = _equations(context, typed, typed.subject) if typed.is_solving else ()
    objective = build.ZERO if stated else context.scalar(typed.subject, f"the objective of {typed.function}")
    if typed.function == "multipliers" and not typed.where:
        raise SheetError("multipliers needs constraints, as in multipliers(f, w where sum(w) = 1)", call.place)
    assumed = tuple(_assumed_of_results(context, typed))
    is_definite = "positive definite" in _properties(context, build.name(typed.unknowns[0].text))
    is_joint = typed.where or assumed or stated[1:] or typed.subject.kind == "every" or is_definite
    if len(typed.unknowns) == 1 and not is_joint:
        return [_plain(context, typed, *(stated[0].args if stated else [objective]))]
    unknowns = _unknowns(context, typed.unknowns)
    constraints = tuple(_constraints(context, typed.where)) if typed.where else ()
    declared = (*_declared(context, unknowns, typed), *assumed)
    if typed.is_solving:
        programme = Programme(typed.function, unknowns, objective, stated, declared + constraints)
    else:
        goal = "argmax" if typed.function == "argmax" else "argmin"
        programme = Programme(goal, unknowns, objective, constraints, declared)
    if typed.function == "multipliers":
        return [programme.multipliers()]
    return [programme.result(position) for position in range(1 if typed.function == "solutions" else len(unknowns))]


def _position(context: Context, call: Syntax) -> Node:
    """With no unknown, `argmin` is the position of the first least entry."""
    vector = context.check(call.args[0])
    if vector.is_scalar or not (vector.shape.is_column or vector.shape.is_row):
        raise SheetError(f"{call.text} takes an objective and its variable, or one vector", call.place)
    return extreme_position(call.text.removeprefix("arg"), vector if vector.shape.is_column else build.flipped(vector))


def _with_unknowns(context: Context, typed: _Typed) -> Context:
    """The context, with a new variable for each unknown that the sheet has no name for."""
    uses = Syntax("list", typed.place, "", (typed.subject, *filter(None, [typed.where])))
    new = [name for name in typed.unknowns if is_new(context, name, uses)]
    scalars = context.binding(*[build.local(name.text) for name in new])
    if not new or (len(typed.unknowns) == 1 and not typed.where and _fits(scalars, typed)):
        return scalars
    return context.binding(*[build.local(name.text, shape_by_use(context, name, [uses])) for name in new])


def _fits(context: Context, typed: _Typed) -> bool:
    try:
        _equations(context, typed, typed.subject) if typed.is_solving else context.scalar(typed.subject, "")
    except TooLarge:
        raise
    except SheetError:
        return False
    return True


def _assumed_of_results(context: Context, typed: _Typed) -> Iterator[Node]:
    """What the sheet assumes of the unknowns that share the names of their results."""
    shared = {node.name for node in context.reshaped if node.op == "local"} & {name.text for name in typed.unknowns}
    for condition in context.shared.assumed if shared else ():
        for part in _joined_by_and(context, condition):
            if not shared.isdisjoint(reached(context.table.entries, part, shared)):
                yield from conjuncts(truth_conditions.checked(context, part, "assume"))


def _properties(context: Context, unknown: Node) -> frozenset[str]:
    if unknown in context.reshaped and unknown.op == "local":
        declaration = context.table.entries[unknown.name].declaration
        return declaration.properties if declaration else frozenset()
    symbol = context.table.symbols.get(unknown.name) if unknown.op == "name" else None
    return symbol.properties if symbol else frozenset()


def _unknowns(context: Context, names: Sequence[Syntax]) -> tuple[Node, ...]:
    unknowns = [variable(context, syntax) for syntax in names]
    for position, unknown in enumerate(unknowns):
        if unknown in unknowns[:position]:
            raise SheetError(f"{unknown.name} is listed twice", names[position].place)
    return tuple(unknowns)


def _joined_by_and(context: Context, syntax: Syntax) -> Iterator[Syntax]:
    syntax = context.read(syntax)
    if (syntax.kind, syntax.text) == ("binary", "and"):
        for arg in syntax.args:
            yield from _joined_by_and(context, arg)
    else:
        yield syntax


def _equations(context: Context, typed: _Typed, subject: Syntax) -> tuple[Node, ...]:
    if subject.kind == "every":
        stated, *names = subject.args
        new = [name for name in names if is_new(context, name, stated)]
        context = context.binding(*[build.local(name.text, shape_by_use(context, name, [stated])) for name in new])
        variables = _unknowns(context, [*names, *typed.unknowns])[: len(names)]
        return tuple(build.make("every", equation, *variables) for equation in _equations(context, typed, stated))
    found = []
    for part in _joined_by_and(context, subject):
        denied = part.args[0] if (part.kind, part.text) == ("unary", "not") else None
        if denied and (denied.kind, denied.text, len(denied.args)) == ("call", "invertible", 1):
            matrix = context.sizes.square(context.check(denied.args[0]), "invertible", denied.place)
            found.append(build.compare("=", build.make("det", matrix), build.ZERO))
        elif part.kind == "chain" and set(part.text.split()) == {"="}:
            found += operators.comparisons(context, part)
        else:
            example = f"{typed.function}(A*x = b, x); join several with 'and', and put inequalities after 'where'"
            raise SheetError(f"{typed.function} needs an equation, as in {example}", part.place)
    return tuple(found)


def _constraints(context: Context, where: Syntax) -> Iterator[Node]:
    for part in _joined_by_and(context, where):
        if part.kind != "chain" or "!=" in part.text:
            raise SheetError("a constraint is a comparison by =, <=, >=, < or >; join several with 'and'", part.place)
        yield from operators.comparisons(context, part)


def _declared(context: Context, unknowns: Sequence[Node], typed: _Typed) -> Iterator[Node]:
    """The constraints that the unknowns' declarations make."""
    for unknown, syntax in zip(unknowns, typed.unknowns):
        for word in sorted(_properties(context, unknown)):
            if word in SCALAR_DOMAINS:
                yield SCALAR_DOMAINS[word](unknown)
            elif word == "symmetric":
                yield build.compare("=", unknown, build.transpose(unknown))
            elif word in ("positive definite", "positive semidefinite"):
                yield from build.definiteness(unknown, is_strict=word == "positive definite").args
            else:
                raise _not_kept(unknown, word, syntax.place)


def _not_kept(unknown: Node, word: str, place: Place) -> SheetError:
    return SheetError(f"a search can't keep {unknown.name} {word}; declare it without that property", place)


def _domain(context: Context, name: Node, place: Place) -> str:
    properties = _properties(context, name)
    if others := sorted(properties.difference(SCALAR_TYPES)):
        raise _not_kept(name, others[0], place)
    signs = [word for word in ("positive", "nonnegative") if word in properties]
    return " ".join(signs[:1] + ["integer"] * ("integer" in properties))


def _plain(context: Context, search: _Typed, *parts: Node) -> Node:
    """A search with no constraints, over a name, or over one entry of it with the others held."""
    typed = search.unknowns[0]
    if typed.kind != "index":
        name = variable(context, typed)
        return build.make(search.function, name, *parts, domain=_domain(context, name, typed.place))
    entry = context.sizes.scalar(variable_or_entry(context, typed), "the entry to be found", typed.place)
    entry = entry if entry.op == "index" else entry.args[0]
    name = entry.args[0]
    unknown = fresh_local(f"{name.name}_entry", entry, *parts)
    held = [build.at(part, {name: entry_replaced(name, entry, unknown)}) for part in parts]
    return build.make(search.function, unknown, *held, domain=_domain(context, name, typed.place))
