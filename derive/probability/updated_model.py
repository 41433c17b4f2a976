"""A model into which evidence has been taken. Its answers print with that evidence among their conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from derive.core.queries import Query
from derive.core.steps import Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.probability.inference import Inference, Reduction
from derive.probability.model.variables import Model, Variable


class Updated(Inference):
    """It adds its definitions to the sheet of `outer`. `variables` have the laws that hold given the evidence."""

    def __init__(self, outer: Inference, variables: Iterable[Variable], evidence: Sequence[Node]) -> None:
        cached = {name for name, member in vars(Inference).items() if isinstance(member, cached_property)}
        vars(self).update({name: value for name, value in vars(outer).items() if name not in cached})
        # The sheet's own queries are not conditional on the evidence.
        vars(self).update({name: getattr(outer, name) for name in ("lowered", "_meaning", "_stand_in")})
        self.model = Model(variables, outer.whole_number)
        self.outer, self.evidence = outer, tuple(evidence)

    def once(self, label: Node, reduction: Callable[[], Reduction]) -> Node:
        return self.outer.once(self._given(label), lambda: self.stated(reduction()))

    def define(self, label: Node, *parts: Any, **named: Any) -> Node:
        return self.outer.define(self._given(label), *self.stated(Reduction(*parts, **named)))

    def stated(self, found: Reduction) -> Reduction:
        """The reduction as the outer model states it."""

        def given(step: Step) -> Step:
            return step.with_nodes(self._given)._replace(substeps=tuple(map(given, step.substeps)))

        return found._replace(steps=tuple(map(given, found.steps)))

    def _given(self, node: Node) -> Node:
        def rule(part: Node) -> Node:
            listed = self.labels.get(part.args[0].name) if part.op == "index" else None
            if listed and listed.op == "matrix" and part.is_scalar and part.args[1].is_integer:
                return listed.args[int(part.args[1].value) - 1]
            if part.op != "query":
                return part
            query = Query.of(part)
            return query._replace(conditions=tuple(dict.fromkeys((*self.evidence, *query.conditions)))).node

        return transform(node, rule)
