"""The layers of a `plot` line that draw a density, a mass function or the network of the `~` lines."""

from __future__ import annotations

from collections.abc import Iterator

from derive.core import build
from derive.core.errors import SheetError
from derive.core.queries import Query, whole
from derive.core.sheet import Layer, Plot, Vertex
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.probability.finite.finite_queries import joint_table
from derive.probability.inference import Inference
from derive.probability.model.variables import Model, Variable

_MOST_VERTICES = 60
# A longer chain is drawn with this many steps, of which the last but one is dots.
_STEPS = 5


def plotted(work: Inference, plot: Plot) -> Plot:
    layers = tuple(work.typed.located(layer.place, _layer, work, plot, layer) for layer in plot.layers)
    ranges = tuple((label, axis, work.lowered(low), work.lowered(high)) for label, axis, low, high in plot.ranges)
    return plot._replace(layers=layers, ranges=ranges)


def _layer(work: Inference, plot: Plot, layer: Layer) -> Layer:
    if layer.kind == "network":
        return layer._replace(parts=(), vertices=tuple(_vertices(work, layer.parts)))
    if layer.kind == "curve":
        layer = _masses(work, plot, layer) or layer
    for part in layer.parts:
        work.refuse_random(part, layer.place)
    return layer._replace(parts=tuple(map(work.lowered, layer.parts)))


def _masses(work: Inference, plot: Plot, layer: Layer) -> Layer | None:
    """The values of a discrete variable and their probabilities, where a curve would miss them."""
    ((label, axis, low, high),), (body,) = plot.ranges, layer.parts
    asked = body.args[0] if body.op == "at" else body
    while asked.op == "name" and (formula := work.typed.formula_or_given(asked.name)):
        asked = formula
    if asked.op != "query" or asked.name not in ("P", "density"):
        return None
    query = Query.of(asked)
    moving = [event for event in query.subjects if event.relation == "=" and {axis, label} & {*event.walk()}]
    if not moving:
        return None
    subject, value = sorted(moving[0].args, key=work.is_random, reverse=True)
    subject = work.opened(subject)
    laws = {whole(variable.node): variable.law for variable in work.model.read_by(subject)}
    if not all(law.is_discrete or law.node.name == "Empirical" for law in laws.values()):
        return None
    has_whole_values = all(law.is_discrete and law.values is None for law in laws.values())
    if value not in (axis, label) or axis in subject.free:
        raise SheetError("a discrete variable is drawn against its own value, as in plot P(k = t) for t in 0..9")
    if has_whole_values and _keeps_whole(subject, set(laws)):
        values = build.span(build.entrywise("ceil", low), build.entrywise("floor", high))
    elif table := joint_table(work, [subject]):
        values = build.matrix(table.values[0])
    else:
        raise SheetError("the values that this takes are not known; plot it with points(values, probabilities)")
    return layer._replace(kind="masses", parts=(values, build.fold("vcat", axis, values, body), low, high))


def _keeps_whole(node: Node, names: set[Node]) -> bool:
    if node.op in ("add", "sub", "neg", "mul") or (node.op == "reduce" and node.kind == "sum"):
        return all(_keeps_whole(arg, names) for arg in node.args)
    return node.is_integer or whole(node) in names


def _vertices(work: Inference, observed: tuple[Node, ...]) -> Iterator[Vertex]:
    if not work.typed.draws or any(draw.law.name == "Empirical" for draw in work.typed.draws):
        raise SheetError("a network is drawn from ~ lines, and Empirical does not say what depends on what")
    for node in observed:
        if whole(node).op != "name" or whole(node).name not in work.random_names:
            raise SheetError("network takes the variables that are observed, as in network(x, y)")
    model, last = _with_chains_unrolled(work)
    if len(model.variables) > _MOST_VERTICES:
        raise SheetError(f"too many variables to draw; the limit is {_MOST_VERTICES}")
    named = {part for own in work.model.variables.values() for part in own.law.node.walk()}
    places = {variable: place for place, variable in enumerate(model.variables.values())}
    for variable in places:
        step, label = _step(variable), variable.node
        parents = [parent for parent in model.parents(variable) if parent is not variable]
        if last and step == _STEPS:
            label = _moved(label, build.number(_STEPS), last)
            # What the last step reads of those just before it lies among the dots.
            parents = [own for own in parents if (_step(own) or step) >= step - 1 or own.node in named]
        yield Vertex(
            None if last and step == _STEPS - 1 else label,
            tuple(map(places.__getitem__, parents)),
            tuple(Node("declared", loop, "∈") for loop in variable.loops),
            variable.node in observed or whole(variable.node) in observed,
            (whole(variable.node).name, step) if step and model is not work.model else None,
        )


def _step(variable: Variable) -> int | None:
    """The position of a variable that is one entry, row or column."""
    node = variable.node
    picks = [pick for pick in node.args[1:] if pick is not build.ALL][: 1 + whole(node).shape.is_matrix]
    return int(picks[0].value) if node.op == "index" and len(picks) == 1 and picks[0].is_integer else None


def _moved(node: Node, old: Node, new: Node) -> Node:
    """The tree with another position wherever an entry, a row or a column is picked at `old`."""

    def rule(part: Node) -> Node:
        picks = [new if pick is old else pick for pick in part.args[1:]]
        return build.rebuild(part, [part.args[0], *picks]) if part.op == "index" else part

    return transform(node, rule)


def _with_chains_unrolled(work: Inference) -> tuple[Model, Node | None]:
    """A plate can't show that one step reads another. Also gives the last step, if some before it are left out."""
    model = work.model
    shifted = {
        (pick, source.args[1])
        for variable in model.variables.values()
        for index, source in variable.loops
        for part in variable.law.node.walk()
        if part.op == "index" and work.is_random(part.args[0])
        for pick in part.args[1:]
        if pick.op in ("add", "sub", "span") and index in pick.free
    }
    if not shifted:
        return model, None
    if not all(pick.op == "sub" and pick.args[0].op == "local" and pick.args[1].is_integer for pick, _ in shifted):
        raise SheetError("a chain is drawn only where each step reads single earlier ones, such as h[t - 1]")
    last, *others = {end for _, end in shifted}
    if (work.whole_number(last) or _STEPS + 2) <= _STEPS + 1 and not others:
        return work.unrolled, None
    laws = [variable.law.node for variable in model.variables.values()]
    trees = Node("roots", (*laws, *model.variables)).walk()
    picks = {pick for part in trees if part.op == "index" and work.is_random(part.args[0]) for pick in part.args[1:]}
    is_hidden = (pick is not last and (pick.value >= _STEPS - 1 or last in pick.free) for pick in picks)
    if others or any(is_hidden) or any(variable.loops[1:] for variable in model.variables.values()):
        if not work.whole_number(last):
            raise SheetError("this chain can be drawn only with its length in numbers")
        return work.unrolled, None
    final = build.number(_STEPS)
    short = [
        own._replace(
            node=_moved(own.node, last, final),
            law=own.law._replace(node=_moved(own.law.node, last, final)),
        )
        for own in model.variables.values()
    ]

    def count(end: Node) -> int | None:
        return _STEPS if end is last else int(end.value) if end.is_integer and end.value < _STEPS - 1 else None

    return Model(short, count).unrolled(), last
