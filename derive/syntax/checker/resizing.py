"""What follows when a name gets a value of another size: its size names change, for all that share them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from derive.core import build
from derive.core.errors import Place, SheetError
from derive.core.operations import DERIVATIVES, ITERATIONS, SEARCHES
from derive.core.substitute import substitute
from derive.core.tree import Node, Shape, Size
from derive.syntax.checker.checking import Context
from derive.syntax.checker.sizes import solve_for


def size_name(context: Context, size: Size) -> Node | None:
    """The size name in a size, if there is just one."""
    symbol = context.table.symbols.get(size.terms[0][0].name) if len(size.terms) == 1 else None
    return symbol.node if symbol and symbol.is_size and size.terms[0][0].op == "name" else None


def new_sizes(context: Context, read: Sequence[Node], values: dict[Node, Node], place: Place) -> dict[Node, Node]:
    """The size bindings that an `at` needs besides those typed. `read` is its body, then the sizes taken in it."""
    sizes, table = context.sizes, context.table
    bound: dict[Node, Node] = {}
    for name, value in values.items():
        for wanted, actual, measure in zip(name.shape, value.shape, (build.rows, build.cols)):
            atom = size_name(context, wanted) if name.op == "name" else None
            if atom is None or atom in values:
                continue
            size = solve_for(atom, wanted, Size(0, ((measure(value), 1),)) if actual.unknown else actual)
            if size is None or not sizes.may_match(build.to_size(bound.setdefault(atom, size)), build.to_size(size)):
                raise SheetError(f"the new values disagree on the size {atom.name}: {sizes.describe(value)}", place)
    bound = {atom: size for atom, size in bound.items() if size is not atom}
    resized = bound | {name: value for name, value in values.items() if name.op == "name" and name.is_scalar}
    if not resized:
        return {}
    for name, value in values.items():
        _require_fit(context, name, value.shape, resized, place)
    for variable in _affected(context, read, values, resized):
        if formula := table.formula(variable):
            _require_fit(context, variable, _new_shape(context, formula.shape, resized), resized, place)
        elif _is_instance(context, variable, values, resized):
            continue
        elif not _require_fit(context, variable, variable.shape, resized, place):
            if variable not in _affected(context, read, values, resized, whole=True):
                continue
            if variable not in table.variables_read(read[0]):
                raise SheetError(f"the size of {variable.name} may change here; give it a new value too", place)
            # Only the values tell whether it still fits, and a sum fails if it does not.
            sides = [_resized(context, side(variable), resized) for side in (build.rows, build.cols)]
            bound[variable] = build.add(variable, build.make("zeros", *sides))
    # The shape of the result may be in names such as n = cols(X), which follow the new sizes.
    for atom in Node("roots", read[0].shape.atoms).free:
        if atom.op == "name" and atom not in resized and (new := _resized(context, atom, resized)) is not atom:
            bound[atom] = new
    return bound


def _affected(
    context: Context,
    read: Sequence[Node],
    values: Mapping[Node, Node],
    resized: Mapping[Node, Node],
    whole: bool = False,
) -> list[Node]:
    """The variables that are read or measured, get no new value, and have a size that changes."""

    def changes(size: Node) -> bool:
        return _resized(context, size, resized) is not size

    found = context.table.variables_read(Node("roots", tuple(read)), values, changes, whole)
    return [variable for variable in found if any(map(changes, variable.shape.atoms))]


def _is_instance(context: Context, symbol: Node, values: Mapping[Node, Node], resized: Mapping[Node, Node]) -> bool:
    """Whether the new values choose a size that was open, as in at(sum(y), n = 3), and don't just cut data down.

    A scalar for a vector is more likely a slip than a choice of 1, and another open size is no choice.
    """
    if symbol.op != "name" or symbol.name in context.table.definitions:
        return False
    if any(value.is_scalar and not name.is_scalar for name, value in values.items()):
        return False
    read = context.table.variables_read(Node("roots", tuple(values.values())))
    in_use = {atom for variable in read for atom in variable.shape.atoms}
    is_open = context.sizes.is_open
    return all(
        atom in values or (is_open(atom) and atom not in in_use and not any(map(is_open, new.free)))
        for atom in symbol.shape.atoms
        if (new := _resized(context, atom, resized)) is not atom
    )


def _require_fit(context: Context, variable: Node, actual: Shape, resized: Mapping[Node, Node], place: Place) -> bool:
    """Whether the variable's value certainly has its new shape. Raises if it certainly has another."""
    sizes, wanted = context.sizes, _new_shape(context, variable.shape, resized)
    if not sizes.fit(actual, wanted):
        has, needs = map(sizes.shape_text, (actual, wanted))
        cause = f"{variable.name} is {has}, but the new values need it to be {needs}"
        raise SheetError(f"{cause}; give {variable.name} a new value too", place)
    return all(old.unknown or sizes.same(old, new) for old, new in zip(actual, wanted))


def varied(node: Node) -> tuple[Sequence[Node], Sequence[Node]]:
    """The variables of an iteration, a search or a derivative, and the expressions in which they vary."""
    if node.op in DERIVATIVES:
        return node.args[1:], node.args[:1]
    if node.op in ITERATIONS:
        variables, _, updates = zip(*node.states)
        return variables, updates
    if node.op == "joint":
        return node.args[3:], node.args[:3]
    return (node.args[:1], node.args[1:]) if node.op in SEARCHES else ((), ())


def refuse_varied_size(context: Context, node: Node, measured: Sequence[Node], place: Place) -> None:
    """Refuses an iteration, a search or a derivative that varies the size of something that it reads."""
    variables, bodies = varied(node)
    for size in (variable for variable in variables if variable.op == "name" and variable.is_scalar):
        for other in _affected(context, [*bodies, *measured], {}, {size: build.add(size, build.ONE)}):
            if other in variables or not context.table.formula(other):
                raise SheetError(f"{node.op} can't vary {size.name}, as it sets the size of {other.name}", place)


def _new_shape(context: Context, shape: Shape, resized: Mapping[Node, Node]) -> Shape:
    return build.resize(shape, lambda atom: _resized(context, atom, resized))


def _resized(context: Context, node: Node, resized: Mapping[Node, Node]) -> Node:
    """The scalar with the new sizes put in, through the definitions that it names."""
    inner = {}
    for name in node.free:
        formula = context.table.formula(name) if name.is_scalar else None
        if name in resized:
            inner[name] = resized[name]
        elif formula and all(free.is_scalar for free in formula.free):
            new = _resized(context, formula, resized)
            inner[name] = name if new is formula else new
    return substitute(node, inner)
