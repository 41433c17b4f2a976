"""The model given the values of some ancestors: which variables are still random, and their distributions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import combinations

from derive.algebra.properties.degree import degree
from derive.algebra.simplify.terms import filled
from derive.calculus.lexical import expressions
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies, rebound_names
from derive.core.names import scratch
from derive.core.operations import ALL_SEARCHES, DERIVATIVES, REBINDERS, SPREADING
from derive.core.queries import Query, is_event, whole
from derive.core.steps import Phrase
from derive.core.substitute import fresh_local, substitute, transform, unfold
from derive.core.tree import Node, reachable
from derive.core.unparse import brief
from derive.probability.inference import Inference
from derive.probability.model.common_formulas import are_disjoint, covariance_query, settled, with_positions
from derive.probability.model.stated_laws import Law
from derive.probability.model.variables import Variable
from derive.solve.by_hand.provisos import Background, Provisos, Stuck

MOST_WRITTEN_OUT = 6
# What a rule makes of a query, and why.
Rewrite = tuple[Node, Phrase]


class Facts:
    """What is known of the sheet's parameters and data, and how its variables are drawn."""

    def __init__(self, work: Inference) -> None:
        self.work = work

    @cached_method
    def drawn(self, name: Node) -> list[Variable]:
        """A plate, which fills its name with draws that don't read one another; or else each variable of the name."""
        found = self.work.model.named(name)
        if any(own.loops for own in found) and (found[1:] or not _is_plate(found[0])):
            found = self.work.unrolled.named(name)
            if any(own.loops for own in found):
                raise Stuck
            self.hold_sizes(name)
        if not found or any(not own.law.family and own.law.node.name != "Density" for own in found):
            raise Stuck
        return found

    def hold_sizes(self, node: Node) -> None:
        for size in node.shape.atoms:
            if (value := self.work.whole_number(size)) is not None:
                test = build.compare("=", size, build.number(value))
                self.work.require(test, f"this working is for {brief(test)}; solve the sheet with the new size")

    def plate(self, node: Node) -> Variable | None:
        """The plate that the node is, or is a part of."""
        name = whole(node)
        is_drawn = name.op == "name" and name.name in self.work.random_names
        return own if is_drawn and (own := self.drawn(name)[0]).loops else None

    @cached_property
    def names(self) -> dict[Node, Node]:
        """The sheet's name for each random formula that it has defined without a query."""
        work, typed = self.work, self.work.typed.definitions
        reads = Dependencies(lambda name: typed[name].formula if name in typed else None)
        found = {}
        for own in typed.values():
            formulas = [typed[name].formula for name in reads.of(own.node) if name in typed]
            is_plain = not any(part and part.contains("query", *REBINDERS, *DERIVATIVES) for part in formulas)
            if is_plain and own.formula and own.formula.args and work.is_random(own.node):
                found[work.opened(own.node)] = own.node
        return found

    @cached_method
    def changing(self, with_searches: bool) -> set[str]:
        parts = [part for root in expressions(self.work.typed) for part in root.walk()]
        return {name for part in parts if with_searches or part.op not in ALL_SEARCHES for name in rebound_names(part)}

    def is_fixed(self, node: Node, in_searches: bool = False) -> bool:
        """Whether the node has one value throughout the sheet. A search keeps to what is declared and required."""
        if node.reads_locals or node.contains("query") or self.work.is_random(node) or self.work.is_stand_in(node):
            return False
        return self.changing(in_searches).isdisjoint(self.work.derived.depends_on(node))

    def truth(self, test: Node) -> bool | None:
        return self.work.truth(test) if self.is_fixed(test) else None

    def provisos(self, *known: Node) -> Provisos:
        work = self.work

        def meaning(name: str) -> Node | None:
            own = work.definitions.get(name)
            return work.derived.formula(name) if own and not own.given and not work.typed.is_size(name) else None

        tests = [each.node for each in (*work.required, *work.typed.assumptions)]
        assumed = [test for test in tests if self.is_fixed(test) and self.truth(test) is None]
        background = Background(
            work.sheet, lambda node: unfold(node, meaning), lambda _: None, lambda _: None, list, assumed
        )
        return Provisos(background, known=known)

    def holds(self, test: Node) -> bool:
        """Whether the test is known to hold. Where that rests on the givens, other givens must pass it too."""
        if test.contains("query"):
            return False
        truth = self.truth(test)
        if truth is False or not test.free:
            return bool(truth)
        is_of_data = truth and not all(free.is_scalar for free in test.free)
        is_changed = not self.changing(False).isdisjoint(self.work.derived.depends_on(test))
        if not is_of_data and not is_changed and self.provisos().holds(test):
            return True
        truth = truth and self.is_fixed(test, in_searches=True)
        if truth:
            self.work.require(test, f"this working is for {brief(test)}; solve the sheet with the new values")
        return bool(truth)

    def weight_tests(self, law: Law, x: Node) -> list[Node]:
        """What else an x between the ends of the support must pass to be possible."""
        if law.is_discrete or (not law.family and law.node.contains("cases")):
            return [build.compare(">", law.density(x), build.ZERO)]
        spread = law.node.args[-1]
        if law.node.name != "MultivariateNormal" or not self.truth(
            build.compare("=", build.make("det", spread), build.ZERO)
        ):
            return []
        wider = build.make("hcat", spread, build.sub(x if x.shape.is_column else build.flipped(x), law.node.args[0]))
        return [build.compare("=", build.make("rank", wider), build.make("rank", spread))]

    def side(self, node: Node) -> int:
        """1 if the scalar is known to be positive, -1 if negative, else 0."""
        return next((k for k, sign in ((1, ">"), (-1, "<")) if self.holds(build.compare(sign, node, build.ZERO))), 0)


def _is_plate(variable: Variable) -> bool:
    name, *picks = variable.node.args
    ranges = dict(variable.loops)
    fills = all(
        ranges[pick].args[0] is build.ONE and build.to_size(ranges[pick].args[1]) == size
        if pick in ranges
        else pick is build.ALL or size.fixed == 1
        for pick, size in zip(picks, name.shape)
    )
    read = transform(variable.law.node, lambda part: build.ZERO if part is variable.node else part)
    return fills and sorted(map(picks.count, ranges)) == [1] * len(ranges) and name not in read.free


class ModelView:
    """A *unit* is what has a law of its own, such as x or x[i]; or the name of a plate, for all of its draws."""

    def __init__(self, facts: Facts, conditions: Sequence[Node] = ()) -> None:
        self.facts, self.work, self.conditions = facts, facts.work, tuple(conditions)
        self.values = {part.args[0]: part.args[1] for part in conditions if is_event(part)}
        self.given = {*self.values, *[part for part in conditions if not is_event(part)]}

    def is_closed(self, *subjects: Node) -> bool:
        """Whether the conditions reach the subjects only as values of parameters."""
        return _share_nothing(self.ancestry(*subjects), ModelView(self.facts).ancestry(*self.given))

    def require_possible(self) -> None:
        """Each given value must be one that its variable can take."""
        for event in filter(is_event, self.conditions):
            x, value = event.args
            plate = self.facts.plate(x) if x.op == "name" else None
            others = [other for other in self.conditions if other is not event]
            if not (law := ModelView(self.facts, others).law(plate.node if plate else x)):
                continue
            for test in (*law.within_support(value), *(() if plate else self.facts.weight_tests(law, value))):
                if self.facts.truth(test) is not None and (test.free or not self.facts.truth(test)):
                    self.work.require(test, f"the condition {brief(event)} is impossible: it has probability 0")

    def put_in(self, node: Node) -> Node:
        return node if (known := substitute(node, self.values)) is node else settled(known)

    def _draw(self, node: Node) -> tuple[Node, Law] | None:
        """The one draw that the node is, or is an entry of."""
        name = whole(node)
        if name.op != "name" or name.name not in self.work.random_names:
            return None
        for own in self.facts.drawn(name):
            if own.node is node:
                return node, own.law
            if own.loops and node.op == "index":
                places = {index: node.args[own.node.args.index(index)] for index, _ in own.loops}
                if all(pick.is_scalar and pick is not build.ALL and not self.units(pick) for pick in places.values()):
                    unit = substitute(own.node, places)
                    return unit, Law(with_positions(substitute(own.law.node, places)), unit)
        return None

    @cached_method
    def law(self, node: Node) -> Law | None:
        """Of a node that is one draw, with the observed values put in."""
        found = self._draw(node)
        return Law(self.put_in(found[1].node), node) if found and found[0] is node else None

    @cached_method
    def units(self, node: Node) -> tuple[Node, ...]:
        """Those that the node reads, and that are not given."""
        if node in self.given or not any(free.name in self.work.random_names for free in node.free):
            return ()
        if found := self._draw(node):
            return () if {found[0], whole(node)} & self.given else found[:1]
        if node.op == "name":
            entries = [node] if self.facts.plate(node) else [own.node for own in self.facts.drawn(node)]
            return tuple(entry for entry in entries if entry not in self.given)
        inner = [unit for arg in node.args for unit in self.units(arg)]
        return tuple(dict.fromkeys(unit if unit.free.keys() <= node.free.keys() else whole(unit) for unit in inner))

    @cached_method
    def parents(self, unit: Node) -> tuple[Node, ...]:
        if (plate := self.facts.plate(unit)) and unit.op == "name":
            return tuple(whole(own) if own.reads_locals else own for own in self.parents(plate.node))
        law = self.law(unit)
        return tuple(own for own in self.units(law.node) if own is not unit) if law else ()

    def ancestry(self, *nodes: Node) -> list[Node]:
        return list(reachable([unit for node in nodes for unit in self.units(node)], self.parents))

    def are_independent(self, *nodes: Node) -> bool:
        return all(_share_nothing(a, b) for a, b in combinations(map(self.ancestry, nodes), 2))

    def is_per_draw(self, node: Node, place: Node) -> bool:
        """Whether the node and its ancestors read plates only at this index, so its copies are independent."""
        units = self.ancestry(node)
        plates = [unit.op == "index" and self.facts.plate(unit) for unit in units]
        axes = {(whole(unit), unit.args.index(place)) for unit in units if place in unit.args}
        return all(plates) and all(place in unit.args for unit in units) and len(dict(axes)) == len(axes)

    def conditioning_set(self, *nodes: Node) -> tuple[Node, ...]:
        """What to condition on, so that the last variables that the nodes read have fixed laws."""

        def key(unit: Node) -> Node:
            return whole(unit) if self.facts.plate(unit) else unit

        read = [unit for node in nodes for unit in self.units(node)]
        earlier = set(map(key, self.ancestry(*[parent for unit in read for parent in self.parents(unit)])))
        above = [own for unit in read for own in ([unit] if key(unit) in earlier else self.parents(unit))]
        return tuple(dict.fromkeys(map(key, above)))

    def outcomes(self, units: Sequence[Node]) -> list[Node]:
        """The values of a lone variable that has only a few."""
        law = self.law(units[0]) if len(units) == 1 and not self.parents(units[0]) else None
        low, high = law.support if law and law.is_discrete and law.values is None else (None, None)
        if not (low and high and high.is_integer and high.value <= MOST_WRITTEN_OUT):
            return []
        return [build.number(k) for k in range(int(low.value), int(high.value) + 1)]

    def averaged(self, kind: str, subjects: Sequence[Node], above: Sequence[Node]) -> Node:
        """The mean, over the variables above, of the query given them."""
        events = [build.compare("=", above[0], value) for value in self.outcomes(above)]
        terms = [build.mul(self.query("P", event), self.query(kind, *subjects, given=[event])) for event in events]
        return reduce(build.add, terms) if terms else self.query("E", self.query(kind, *subjects, given=above))

    def typical_law(self, unit: Node) -> Law:
        """The law of a unit, or of any one draw of a plate."""
        plate = self.facts.plate(unit)
        found = self._draw(plate.node if plate else unit)
        assert found
        return Law(self.put_in(found[1].node), found[0])

    def degree(self, node: Node) -> float:
        return degree(
            node, lambda part: 0 if not self.units(part) else 1 if self._draw(part) or not part.args else None
        )

    def has_moments(self, *nodes: Node) -> bool:
        """Whether the nodes are known to have moments of every order."""
        for unit in self.ancestry(*nodes):
            if not (law := self.typical_law(unit)).family:
                return False
            spread = [law.formula(law.family.mean), law.formula(law.family.variance)]
            if self.parents(unit) and max(map(self.degree, spread)) > 8:
                return False
        return all(self.degree(node) <= 8 or is_event(node) for node in nodes)

    def is_surely(self, test: Node) -> bool:
        """Whether the supports of its variables make the test hold."""
        letters = {unit: build.local(scratch("unit", str(k)), unit.shape) for k, unit in enumerate(self.units(test))}
        known = [
            substitute(own, letters) for unit in letters if (law := self.law(unit)) for own in law.within_support(unit)
        ]
        return self.facts.provisos(*known).holds(substitute(test, letters))

    def entries(self, vector: Node) -> tuple[Node, Node, Node] | None:
        """(i, 1..n, the ith entry) of a column that is made from plates entry by entry."""
        i = fresh_local("i", vector, *self.conditions)

        def entry(part: Node) -> Node:
            if part.is_scalar or part.op in ("ones", "zeros"):
                return part if part.is_scalar else filled(part.op, build.ONE)
            if part.op in SPREADING:
                return build.rebuild(part, list(map(entry, part.args)))
            if part.kind == "vcat" and part.args[2].is_scalar and part.args[1:4:2] == (source, build.ALWAYS):
                return substitute(part.args[2], {part.args[0]: i})
            if self.units(part) and not (part.op == "name" and self.facts.plate(part)):
                raise Stuck
            return build.index(part, i)

        source = build.span(build.ONE, build.rows(vector))
        with suppress(Stuck):
            return (i, source, entry(vector)) if vector.shape.is_column and not vector.is_scalar else None
        return None

    def as_fold(self, node: Node) -> Node:
        """sum(x) as Σ xᵢ, and likewise a product, a maximum or a minimum."""
        found = node.op == "reduce" and self.entries(node.args[0])
        return build.fold(node.kind, *found) if found else node

    def query(self, kind: str, *subjects: Node, given: Iterable[Node] = ()) -> Node:
        subjects = subjects if kind == "Cov" else tuple(dict.fromkeys(subjects))
        return Query(kind, subjects, (*given, *self.conditions)).node

    def mean(self, node: Node) -> Node:
        return self.query("E", node) if self.units(node) else self.put_in(node)

    def covariance(self, u: Node, v: Node, *, given: Iterable[Node] = ()) -> Node:
        return covariance_query(u, v, (*given, *self.conditions))


def _share_nothing(first: Sequence[Node], second: Sequence[Node]) -> bool:
    return all(are_disjoint(a, b) for a in first for b in second)
