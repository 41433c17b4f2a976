"""Once an intercept is put in, the data appear less their means. Those get a name, as they do in a textbook."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from derive.algebra.simplify.terms import atom, filled, write
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.steps import Link, Step
from derive.core.substitute import replaced, substitute
from derive.core.tree import Node, Shape
from derive.solve.by_hand.rearranging import Algebra, simplified
from derive.solve.by_hand.workroom import Tests, Workroom, reading


class Profile(NamedTuple):
    """An objective with the best value of one unknown put in."""

    room: Workroom
    objective: Node
    value: Node
    steps: tuple[Step, ...] = ()
    # What each new name stands for.
    meanings: dict[Node, Node] = {}


def profile(room: Workroom, objective: Node, unknown: Node, value: Node, others: Tests) -> Profile:
    if not all(other.is_scalar for other in others):
        if found := next(_by_a_matrix(room, objective, unknown, value), None):
            return found
    elif unknown.is_scalar:
        return _by_means(room, objective, unknown, value, others)
    return Profile(room, build.at(objective, {unknown: value}), value)


def _by_means(room: Workroom, objective: Node, unknown: Node, value: Node, others: Tests) -> Profile:
    """(Σyᵢ − aΣxᵢ)/n as ȳ − a·x̄."""
    algebra, meanings, parts = room.algebra((), others[0]), dict[Node, Node](), []
    for term in algebra.multiplied_out(value):
        for total, power in term.factors:
            array = _entries(algebra, total) if total.kind == "sum" and power == 1 else total
            if total.kind == "sum" and array.op == "name" and array not in others and array.shape.is_column:
                count = build.rows(array)
                mean = build.div(total, count)
                name = _known_as(room, mean) or room.new_name([f"{array.name}_bar"])
                meanings |= {} if name.name in room.sheet.definitions else {name: mean}
                term = term.times(atom(total).raised(-1)).times(atom(name)).times(algebra.tidy.term(count))
        parts.append(term)
    room, named = room.with_names({}, meanings), algebra.tidy.visit(write(parts))
    if named.contains("fold", "reduce") or not room.algebra(()).provisos.same(named, value):
        return Profile(room, build.at(objective, {unknown: value}), value)
    steps = [Step((), name, (Link("=", mean),)) for name, mean in meanings.items()]
    steps[:0] = [Step(("In terms of means,",))] * bool(steps)
    said = Step(("So ", build.compare("=", unknown, named), "."))
    return Profile(room, build.at(objective, {unknown: named}), named, (*steps, said), meanings)


def _entries(algebra: Algebra, total: Node, power: Node | None = None) -> Node:
    """The array whose entries are added up, or are first raised to the power."""
    summand = total.args[2 * (total.op == "fold")]
    summand = summand.args[0] if power else summand

    def stacked(part: Node) -> Node:
        if total.args[0] not in part.free:
            return part
        if part.op in SPREADING:
            return build.rebuild(part, list(map(stacked, part.args)))
        return simplified(algebra.provisos, build.fold("vcat", total.args[0], total.args[1], part, total.args[3]))

    return stacked(summand) if total.op == "fold" and summand.is_scalar else summand


def _known_as(room: Workroom, formula: Node) -> Node | None:
    provisos = room.algebra(()).provisos
    names = (name for name in provisos.background.names() if name.shape == formula.shape)
    return next((name for name in names if provisos.same(name, formula)), None)


def _by_a_matrix(room: Workroom, objective: Node, unknown: Node, value: Node) -> Iterator[Profile]:
    """‖r + b‖² is rᵀCr at its best b. All that is used of C afterwards is that it is semidefinite."""
    algebra, opened = room.algebra(()), room.opened(objective)
    for square in opened.walk():
        if not reading([square], [unknown]) or (whole := _squared_vector(algebra, square)) is None:
            continue
        residual = algebra.tidy.visit(substitute(whole, {unknown: filled("zeros", unknown)}))
        if residual.shape.is_row or residual.shape.unknown or residual.contains("fold") or residual.reads_locals:
            continue
        size, shape = build.rows(residual), Shape(residual.shape.rows, residual.shape.rows)
        centring = build.sub(build.make("eye", size), build.div(build.make("ones", size, size), size))
        known = _known_as(room, centring)
        name = known or room.new_name("CHP", shape)
        form = build.times(build.times(build.transpose(residual), name), residual)
        form = replaced(opened, square, form if form.is_scalar else build.make("tr", form))
        if reading([form], [unknown]) or (known and reading([opened], [known])):
            continue
        if algebra.provisos.same(substitute(whole, {unknown: value}), build.times(centring, residual)):
            said = ("This takes the mean from each row of ", residual, ", as does the centring matrix")
            idempotent = build.compare("=", build.times(build.transpose(name), name), name)
            steps = (
                Step(said, name, (Link("=", centring),)),
                Step(("As ", idempotent, ", the objective is ", form, ", and ", name, " is positive semidefinite.")),
            )
            inside = room.with_names({name: ["positive semidefinite", "symmetric"]})
            yield Profile(inside, form, value, steps, {} if known else {name: centring})


def _squared_vector(algebra: Algebra, node: Node) -> Node | None:
    """v, if the node is ‖v‖² in one of its spellings."""
    if node.op == "pow" and node.args[0].op == "norm" and node.args[1] is build.TWO:
        return node.args[0].args[0]
    if node.op == "matmul" and node.args[0] is build.transpose(node.args[1]):
        return node.args[1]
    summand = node.args[2 * (node.op == "fold")] if node.kind == "sum" else node
    is_square = node.kind == "sum" and summand.op == "pow" and summand.args[1] is build.TWO
    return _entries(algebra, node, build.TWO) if is_square else None
