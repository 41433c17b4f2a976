"""Gives names to the probabilities and tables on the way, so that the page works each once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.caching import cached_method
from derive.core.queries import Query, whole
from derive.core.steps import Step
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.probability.finite.entries_read import NotFinite
from derive.probability.finite.factor_tables import Entry, Factor, as_node, marginal
from derive.probability.finite.network import FINITE, BayesNet, Events, Problem
from derive.probability.finite.specialising import specialised

if TYPE_CHECKING:
    from derive.probability.finite.chains import Chain
    from derive.probability.inference import Inference, Reduction

_MOST_EVENTS = 8
_MOST_LISTED = 12


class Page(BayesNet):
    def __init__(self, work: Inference) -> None:
        super().__init__(work)
        self._named: dict[tuple[frozenset[Node], frozenset[Node]], Node] = {}
        # The events as they were typed, such as v = data, with the scalar ones that each stands for.
        self._typed: dict[Node, Events] = {}
        self._shared: dict[tuple[Node, Node], Node] = {}
        self.table_count = 0
        # The rest of the model, in each case of a mixture.
        self.models: dict[tuple[object, ...], Inference] = {}
        self.chains: dict[tuple[object, ...], Chain | None] = {}

    def events(self, typed: Iterable[Node]) -> Events:
        found = {event: self.split(event) for event in typed}
        self._typed |= {event: parts for event, parts in found.items() if parts[1:] or parts[0].depth > event.depth + 2}
        return tuple(dict.fromkeys(part for parts in found.values() for part in parts))

    def steps_of(self, fold: Node) -> list[Node]:
        """The values of its index, if that picks variables of a network or lists a few cases: each is a query."""
        index, source, body, _ = fold.args
        model, parts = self.work.model, [part for query in body.walk() if query.op == "query" for part in query.walk()]
        picks = [part for part in parts if part.op == "index" and any(index in pick.free for pick in part.args[1:])]
        is_position = any(whole(part).name in self.work.random_names for part in picks)
        parents = [parent for own in model.variables.values() if own.loops for parent in model.parents(own)]
        if is_position and any(parent.law.node.name in FINITE for parent in parents):
            with suppress(NotFinite):
                return self.entries(build.span(*[build.number(self.whole_number(end)) for end in source.args]))
        # A short list over the classes has each one worked.
        count = self.work.whole_number(build.rows(source)) or 0
        if fold.kind in ("vcat", "hcat") and 0 < count <= _MOST_LISTED and source.free:
            ends = [self.settled(end) for end in source.args]
            return self.entries(build.span(*ends)) if all(end.is_integer for end in ends) else []
        return []

    def finish_list(self, fold: Node, written: Node) -> None:
        """The queries rest on the fold's range. Of many, only the first two are worked."""
        names = [name for name in written.free if name.name in self.work.guards]
        for name in names if fold.args[1].free else ():
            self.guard(name)
        if (self.work.whole_number(build.rows(fold.args[1])) or 0) > _MOST_LISTED < len(names):
            self.work_two_of(names)

    def work_two_of(self, answers: Sequence[Node]) -> None:
        """The later answers, and what was named for them alone, are quoted."""
        labels = list(self.work.labels)
        places = [labels.index(answer.name) for answer in answers if answer.name in self.work.labels]
        for later in labels[max(places[:2], default=0) + 1 : max(places, default=0) + 1]:
            self.work.quoted.setdefault(later, ())

    @cached_property
    def has_decimals(self) -> bool:
        laws = [variable.law.node for variable in self.work.model.variables.values()]
        return any(part.digits for part in self.work.derived.parts(*laws))

    def node(self, entry: Entry) -> Node:
        return as_node(entry, self.has_decimals)

    def laid_out(self, factor: Factor, scope: Sequence[Node]) -> list[Node]:
        """Its marginal on the variables, at each of their cases."""
        table = marginal(factor, scope).table
        return [self.node(table.get(tuple(case.values()), build.ZERO)) for case in self.cases(scope)]

    def shortened(self, events: Events) -> Events:
        for typed, parts in self._typed.items():
            if len(parts) <= len(events) and (inside := set(parts)).issubset(events):
                events = tuple(dict.fromkeys(typed if event in inside else event for event in events))
        return events if len(events) <= _MOST_EVENTS else (*events[:2], build.dots(), *events[-2:])

    def label(self, events: Events, given: Events = ()) -> Node:
        is_discrete = all(self.variables[own].law.is_discrete for own in self.read_by(events))
        return Query("P" if is_discrete else "density", self.shortened(events), self.shortened(given)).node

    def stated(self, variables: Iterable[Node], problem: Problem) -> Events:
        """Each with its value if it is observed. x = x prints as x."""
        return tuple(build.compare("=", variable, problem.observed.get(variable, variable)) for variable in variables)

    def label_of(self, factor: Factor, problem: Problem) -> Node:
        owner = factor.owner
        assert owner
        if owner in self.variables:
            return self.label(self.stated([owner], problem), self.stated(self.parents(owner), problem))
        return self.shortened((owner,))[0]

    def define(self, label: Node, formula: Node, caption: str = "", steps: tuple[Step, ...] = ()) -> Node:
        return self.work.define(label, formula, caption, steps, self.guards())

    def shared(self, label: Node, formula: Node, caption: str = "", steps: tuple[Step, ...] = ()) -> Node:
        """One name for all the queries that need it. With no caption it is quoted."""
        if (label, formula) not in self._shared:
            self._shared[label, formula] = (
                self.define(label, formula, caption, steps) if caption else self.quoted(label, formula)
            )
        return self._shared[label, formula]

    def quoted(self, label: Node, formula: Node, after: Sequence[Node] = ()) -> Node:
        """A name whose value the page takes with no working, once it has worked the names `after` which it comes."""
        name = self.define(label, formula)
        self.work.quoted[name.name] = tuple(after)
        return name

    def guards(self) -> tuple[Node, ...]:
        return (self._pinned(len(self.pins)),) if self.pins else ()

    def guard(self, name: Node) -> None:
        """For a name that may be older than the last pin."""
        self.work.guards[name.name] = tuple(dict.fromkeys((*self.work.guards.get(name.name, ()), *self.guards())))

    @cached_method
    def _pinned(self, _: int) -> Node:
        names = ", ".join(dict.fromkeys(unparse(free) for pin in self.pins for free in pin.free))
        cause = (
            f"the tables of this model were laid out for the sheet's own values of {names}; "
            "to change those, change the sheet or use `given`"
        )
        return self.work.failing_unless(build.make("logic", *self.pins, kind="and"), cause)

    def named(self, events: Events, given: Events, rule: Callable[[], Reduction | Node]) -> Node:
        """The name of P(events | given), which the rule works out or names if it is new."""
        key = frozenset(events), frozenset(given)
        if key not in self._named:
            found = rule()
            self._named[key] = found if isinstance(found, Node) else self.define(self.label(events, given), *found[:3])
        return self._named[key]

    def knows(self, events: Events, given: Events) -> bool:
        return (frozenset(events), frozenset(given)) in self._named

    def table_entry(self, variable: Node, problem: Problem) -> Node:
        """P(x = a | its parents), read from the model."""
        events, given = self.stated([variable], problem), self.stated(self.parents(variable), problem)

        def rule() -> Node:
            law = specialised(self.law(variable), problem.observed)
            formula, label = self.chance(law, variable, problem.observed[variable]), self.label(events, given)
            formula = (
                self.settled(formula) if law.name in ("Bernoulli", "Categorical") and not formula.free else formula
            )
            if all(part.op in ("number", "name", "index", "sub") for part in formula.walk()):
                return self.quoted(label, formula)
            name = law.name.removeprefix("Multivariate")
            return self.define(label, formula, "The density" if name == "Density" else f"{name} distribution")

        return self.named(events, given, rule)
