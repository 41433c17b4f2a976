"""Models made from the sheet's own: one case of a mixture, or the model with evidence taken in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from derive.core.queries import Query
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import in_step
from derive.probability.model.variables import Model, Variable


class Submodel(Inference):
    """Answers queries on other variables, and adds its definitions to the sheet of `outer`."""

    def __init__(self, outer: Inference, variables: Iterable[Variable]) -> None:
        cached = {name for name, member in vars(Inference).items() if isinstance(member, cached_property)}
        vars(self).update({name: value for name, value in vars(outer).items() if name not in cached})
        # The sheet's own queries are not conditional on the evidence.
        vars(self).update({name: getattr(outer, name) for name in ("lowered", "_meaning", "_stand_in")})
        self.model = Model(variables, outer.whole_number)
        self._answers = {}


class Updated(Submodel):
    """`variables` have the laws that hold given the evidence. Its answers print with that among their conditions."""

    def __init__(self, outer: Inference, variables: Iterable[Variable], evidence: Sequence[Node]) -> None:
        super().__init__(outer, variables)
        self.outer, self.evidence = outer, tuple(evidence)

    def once(self, label: Node, reduction: Callable[[], Reduction]) -> Node:
        return self.outer.once(self._given(label), lambda: self.stated(reduction()))

    def define(self, label: Node, *parts: Any, **named: Any) -> Node:
        return self.outer.define(self._given(label), *self.stated(Reduction(*parts, **named)))

    def stated(self, found: Reduction) -> Reduction:
        """The reduction as the outer model states it."""
        return found._replace(steps=tuple(in_step(step, self._given) for step in found.steps))

    def as_stated(self, node: Node) -> Node:
        return self.outer.as_stated(self._given(node))

    def _given(self, node: Node) -> Node:
        def rule(part: Node) -> Node:
            listed = self.labels.get(part.args[0].name) if part.op == "index" else None
            if listed and listed.op == "matrix" and part.is_scalar and part.args[1].is_integer:
                return listed.args[int(part.args[1].value) - 1]
            return _with_conditions(part, self.evidence)

        return transform(node, rule)


def with_conditions(node: Node, events: Sequence[Node]) -> Node:
    """With the events first among the conditions of each query in it."""
    return transform(node, lambda part: _with_conditions(part, events))


def _with_conditions(node: Node, events: Sequence[Node]) -> Node:
    if node.op != "query":
        return node
    query = Query.of(node)
    return query._replace(conditions=tuple(dict.fromkeys((*events, *query.conditions)))).node
