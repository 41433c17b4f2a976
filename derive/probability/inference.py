"""Answers queries. Each answer is a new definition of the sheet, which prints as its query."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from derive.algebra.simplify import simplify
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.caching import cached_method
from derive.core.dependencies import Dependencies
from derive.core.document import Grid
from derive.core.errors import Place, SheetError, Unsettled
from derive.core.names import query_name
from derive.core.operations import ALL_SEARCHES
from derive.core.queries import Query, as_value, is_event, whole
from derive.core.sheet import Condition, Definition, Sheet, Symbol
from derive.core.steps import Step
from derive.core.substitute import fresh_local, substitute, transform, unfold
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.model.common_formulas import with_positions
from derive.probability.model.mode_searches import as_mode
from derive.probability.model.table_rows import TableRows
from derive.probability.model.variables import Interleaved, Model, Variable
from derive.solve.evaluator import Evaluator

if TYPE_CHECKING:
    from derive.probability.finite.named_tables import Page

# A list or a sum of queries is written out up to this length, so that each has its own working.
_MOST_WRITTEN_OUT = 12
_MOST_SEARCHES = 3
_LONGEST_NAME = 80


class Reduction(NamedTuple):
    """A query as a formula with nothing random in it. It may hold the answers to simpler queries."""

    formula: Node
    # The rule, which heads its step: "Bayes' rule".
    caption: str = ""
    # What the working says before it.
    steps: tuple[Step, ...] = ()
    # What must have a value for the formula to hold, such as a quotient by the probability of a condition.
    guards: tuple[Node, ...] = ()


# A method gives None for a query that is not of its kind. The query has no local and no bare condition, and each
# definition in it that is random has been put in.
Method = Callable[["Inference", Query], Reduction | None]


class _Circular(Exception):
    """A method has asked the very query that it is to answer, so it gives way to the next."""


class Inference:
    """`sheet` grows as queries are answered."""

    def __init__(
        self,
        typed: Sheet,
        methods: Mapping[str, Sequence[Method]],
        finite_page: Callable[[Inference], Page | None] = lambda _: None,
    ) -> None:
        # The model as a finite network, which has a say in the lists of queries that are written out.
        self.finite_page = finite_page
        self.typed, self.methods = typed, methods
        self.definitions, self.symbols = dict(typed.definitions), dict(typed.symbols)
        self.tables = TableRows(typed)
        self.labels = self.tables.labels()
        self.steps: dict[str, tuple[Step, ...]] = {}
        self.quoted: dict[str, tuple[Node, ...]] = {}
        self.guards: dict[str, tuple[Node, ...]] = {}
        self.conditions: dict[Node, tuple[Node, ...]] = {}
        self.grids: dict[Node, Grid] = {}
        self.failures: dict[Node, str] = {}
        self.required: list[Condition] = []
        self.sheet = replace(typed, definitions=self.definitions, symbols=self.symbols, labels=self.labels)
        self.derived = Derived(self.sheet)
        self.evaluator = Evaluator(self.derived)
        # Where the query stands that is being answered.
        self.place = Place(typed.file, 1)
        self.random_names = {whole(part).name for draw in (*typed.draws, *self.tables.draws) for part in draw.targets}
        self.random_names |= {name for name, symbol in typed.symbols.items() if "random" in symbol.properties}
        self._reads = Dependencies(self._meaning)
        self._under_way: set[tuple[int, Node]] = set()
        self._answers: dict[Node, Node] = {}

    @cached_property
    def model(self) -> Model:
        return Model.of(self.tables.draws, self.opened, self.whole_number)

    @cached_property
    def unrolled(self) -> Model:
        return self.model.unrolled()

    @cached_method
    def kept(self, reading: Callable[[Inference], Any]) -> Any:
        """What a method has worked out of this model, made once."""
        return reading(self)

    @cached_method
    def lowered(self, node: Node) -> Node:
        """The node with no query in it, or in the definitions that it names."""
        if node.op == "name":
            self._meaning(node.name)
        if node.op == "fold" and node.contains("query") and (written := self._written_out(node)):
            is_searched = node.args[2].contains(*ALL_SEARCHES) and written.op == "matrix" and not node.reads_locals
            written = self.lowered(written)
            if is_searched and len(written.args) > _MOST_SEARCHES:
                written = self._tabulated(node, written)
            if page := self.finite_page(self):
                page.finish_list(node, written)
            return written
        node_place = self.typed.places.get(node)
        if node.op == "argmax" and (mode := as_mode(self.typed, node)):
            self.place = node_place or self.place
            return self.once(node, lambda: Reduction(self.lowered(mode.node)))
        node = build.rebuild(node, [self.lowered(arg) for arg in node.args])
        if any(map(self.sheet.law_of, node.args)):
            raise SheetError(
                "a named distribution is no number; ask for E, Var, P or density", node_place or self.place
            )
        if node.op == "limit":
            self._refuse_sizes(node, node_place or self.place)
        if node.op != "query":
            return node
        self.place = node_place or self.place
        return self.typed.located(self.place, self.ask, Query.of(node))

    def _refuse_sizes(self, limit: Node, place: Place) -> None:
        """A limit may vary the number of draws only where the answers are formulas in that number."""
        n, body = limit.args[:2]
        if not any(n in self.typed.node(name).shape.atoms for name in self.random_names & self.typed.symbols.keys()):
            return
        read = [self.sheet.node(name) for name in self._reads.of(body)]
        is_open = any(
            n in part.shape.atoms or (part.name in self.typed.labels and part.name in self.symbols) for part in read
        )
        if is_open or self.whole_number(n) is not None:
            raise SheetError(f"{n.name} is the size of an array here, so limit can't vary it", place)

    def _tabulated(self, fold: Node, written: Node) -> Node:
        """A list of like searches, of which two are worked and all are put in a table."""
        index, source, body, _ = fold.args
        names = [self.define(term, term) for term in written.args]
        self.quoted.update((name.name, ()) for name in names[2:])
        items = (
            source.args
            if source.op == "matrix"
            else [build.add(source.args[0], build.number(k)) for k in range(len(names))]
        )
        rows = tuple(((simplify(item),), (name,)) for item, name in zip(items, names))
        listed = build.rebuild(written, names)
        self.grids[listed] = Grid(((index,), (body,)), rows, ("The others are found in the same way",))
        return listed

    @cached_method
    def _meaning(self, name: str) -> Node | None:
        if name in self.tables.columns:
            return self.lowered(self.tables.columns[name])
        definition = self.definitions.get(name)
        if definition and definition.formula:
            self.definitions[name] = definition = definition._replace(formula=self.lowered(definition.formula))
        return definition and definition.formula

    def _written_out(self, fold: Node) -> Node | None:
        index, source, body, condition = fold.args
        items: Sequence[Node] = source.args if source.op == "matrix" else ()
        most = _MOST_WRITTEN_OUT
        if source.op == "span" and (page := self.finite_page(self)) and (steps := page.steps_of(fold)):
            items, most = steps, len(steps)
        elif source.op == "span" and all(end.is_integer for end in source.args):
            first, last = (int(end.value) for end in source.args)
            items = [build.number(k) for k in range(first, min(last, first + _MOST_WRITTEN_OUT) + 1)]
        if not 0 < len(items) <= most or condition is not build.ALWAYS:
            return None
        terms = [substitute(body, {index: item}) for item in items]
        if fold.kind == "sum":
            return build.signed_sum((True, term) for term in terms)
        if fold.kind in ("vcat", "hcat") and body.is_scalar:
            return build.matrix(terms, 1 if fold.kind == "vcat" else len(terms))
        return build.make(fold.kind, *terms) if fold.kind in ("vcat", "hcat") else None

    def is_random(self, node: Node) -> bool:
        return not self.random_names.isdisjoint(self._reads.of(self.lowered(node)))

    def opened(self, node: Node) -> Node:
        """The node with its derivatives taken, and each random definition and function put in."""

        def meaning(name: str) -> Node | None:
            formula = self._meaning(name)
            return self.derived.lower(formula) if formula and self.is_random(formula) else None

        def inside(part: Node) -> Node:
            if not self.is_random(part):
                return part
            if part.op in ("at", "call", "name"):
                return unfold(part, self._with_rebound(part, meaning))
            return build.rebuild(part, [inside(arg) for arg in part.args])

        return with_positions(inside(self.derived.lower(self.lowered(node))))

    def _with_rebound(self, node: Node, meaning: Callable[[str], Node | None]) -> Callable[[str], Node | None]:
        """`meaning`, which also opens the names that an `at` in the node changes."""
        changed = {name.name for part in self.derived.parts(node) if part.op == "at" for name, _ in part.bindings}

        def opening(name: str) -> Node | None:
            formula = self._meaning(name)
            is_changed = formula and not changed.isdisjoint(self._reads.of(formula))
            return self.derived.lower(formula) if formula and is_changed else meaning(name)

        return opening

    def whole_number(self, node: Node) -> int | None:
        """The value of a size or a position, if the givens settle it."""
        return self.sheet.bound_size(build.to_size(node))

    def truth(self, test: Node) -> bool | None:
        with suppress(SheetError):
            return self.evaluator.truth(test)
        return None

    def truth_by_givens(self, test: Node) -> bool | None:
        """None if it reads a symbol."""
        return None if self.derived.free_symbols(test) else self.truth(test)

    def is_all_of_its_name(self, own: Variable) -> bool:
        """Whether it is a name, or a plate with each entry of a vector."""
        name = whole(own.node)
        if len(own.loops) != 1 or own.node is name:
            return own.node is name and not own.loops
        index, source = own.loops[0]
        return name.shape.is_column and own.node.args[1] is index and self.derived.tidy.covers(source, name.shape.rows)

    def ask(self, query: Query) -> Node:
        """The answer: a name, or an `at` of one where the query reads a local or has a bare condition."""
        # density(x = x) is the p(x) of a textbook: the density at the variable's own value.
        for part in query.subjects if query.kind == "density" else ():
            if part.args[0] is part.args[1]:
                value = fresh_local("value", query.node, shape=part.args[0].shape)
                events = tuple(build.compare("=", own.args[0], value) if own is part else own for own in query.subjects)
                return substitute(self.ask(query._replace(subjects=events)), {value: part.args[0]})
        bare = [part for part in query.conditions if not is_event(part)]
        if bare and query.kind not in ("entropy", "information"):
            values = {
                part: fresh_local(f"given{place}", query.node, shape=part.shape) for place, part in enumerate(bare)
            }
            events = tuple(
                build.compare("=", part, values[part]) if part in values else part for part in query.conditions
            )
            return substitute(self.ask(query._replace(conditions=events)), {new: old for old, new in values.items()})
        stand_ins = {free: self._stand_in(free) for free in query.node.free if free.op == "local"}
        answer = self._answer(substitute(query.node, stand_ins))
        return build.at(answer, {name: local for local, name in stand_ins.items()}) if stand_ins else answer

    def expectation(self, subject: Node, conditions: Sequence[Node] = ()) -> Node:
        return self.ask(Query("E", (subject,), tuple(conditions)))

    def probability(self, events: Sequence[Node], conditions: Sequence[Node] = ()) -> Node:
        return self.ask(Query("P", tuple(events), tuple(conditions)))

    @cached_method
    def _stand_in(self, local: Node) -> Node:
        name = self._new_name(local, local)
        self.symbols[name.name] = Symbol(name, self.place)
        return name

    def stand_for(self, node: Node) -> Node:
        """The name of a random variable that prints as the expression."""
        if node.op != "name":
            node = self._stand_in(node)
            self.random_names.add(node.name)
        return node

    def is_stand_in(self, node: Node) -> bool:
        """Whether the node reads a local of the query, and so takes values that the sheet says nothing of."""
        return any(name in self.labels and name not in self.definitions for name in self._reads.of(node))

    def _answer(self, node: Node) -> Node:
        return self.once(node, lambda: self.reduced(node))

    def reduced(self, node: Node) -> Reduction:
        """The formula for a query, by the first method that has one."""
        opened = Query.of(build.rebuild(node, [self.opened(arg) for arg in node.args]))
        pairs = zip(Query.of(node).conditions, opened.conditions)
        opened = opened._replace(conditions=tuple(new if is_event(old) else as_value(new) for old, new in pairs))
        for event in (part for part in opened.node.walk() if part.op == "compare" and not part.reads_locals):
            for sides in zip(*[side.shape for side in event.args if not side.is_scalar]):
                if len(set(sides)) == 2 and all(self.sheet.bound_size(side) for side in sides):
                    self.require(
                        build.compare("=", *map(build.size_node, sides)), f"the sizes in {brief(event)} differ"
                    )
        if (key := (id(self), opened.node)) in self._under_way:
            raise _Circular(key)
        for method in self.methods[opened.kind]:
            self._under_way.add(key)
            try:
                found = method(self, opened)
            except (Interleaved, _Circular) as error:
                if isinstance(error, _Circular) and error.args != (key,):
                    raise
                continue
            finally:
                self._under_way.remove(key)
            if found:
                if self.labels.get(found.formula.name) is opened.node and not any(found[1:]):
                    self.labels[found.formula.name] = node
                return found
        raise Unsettled(f"no method is known for {brief(node, 60)} in this model")

    def as_stated(self, node: Node) -> Node:
        """A label or a line, as the sheet's own model states it."""
        return node

    def once(self, label: Node, reduction: Callable[[], Reduction]) -> Node:
        """The name that prints as the label. It is defined when it is first wanted."""
        label = self.tables.named(label)
        if label not in self._answers:
            found = reduction()
            # A method may have named it already, on the way to another answer.
            is_named = self.tables.named(self.labels.get(found.formula.name, build.ZERO)) is label and not any(
                found[1:]
            )
            # A distribution with no name is asked for as its density.
            is_named |= (label.name, self.labels.get(found.formula.name, label).name) == ("distribution", "density")
            self._answers[label] = found.formula if is_named else self.define(label, *found)
        return self._answers[label]

    def define(
        self, label: Node, formula: Node, caption: str = "", steps: tuple[Step, ...] = (), guards: tuple[Node, ...] = ()
    ) -> Node:
        """A new name for the formula, which prints as the label."""
        name = self._new_name(label, formula)
        self.definitions[name.name] = Definition(name, self.place, formula, caption=caption)
        self.steps[name.name], self.guards[name.name] = steps, guards
        return name

    def _new_name(self, label: Node, like: Node) -> Node:
        name = build.name(query_name(brief(label, _LONGEST_NAME), self.labels), like.shape)
        self.labels[name.name] = label
        return name

    def require(self, test: Node, cause: str, place: Place | None = None) -> None:
        """The givens must pass the test, or `cause` is the error. Symbols are taken to pass it."""
        if test not in self.failures:
            self.failures[test] = cause
            self.required.append(Condition(test, place or self.place))

    def guard(self, test: Node, cause: str) -> tuple[Node, ...]:
        """As `require`, for a `Reduction`'s guards, which are tested under `at` and in generated code too."""
        if any(name not in self.labels for name in self.derived.free_symbols(test)):
            return ()
        return (self.failing_unless(test, cause),)

    def failing_unless(self, test: Node, cause: str) -> Node:
        """A formula that is 0 where the test holds, and elsewhere an error with this cause."""
        self.failures[guard := build.div(build.ZERO, test)] = cause
        return guard

    def conditional(self, joint: Node, evidence: Node, conditions: Sequence[Node]) -> Node:
        """The quotient, whose error says that the conditions are impossible."""
        quotient = build.div(joint, evidence)
        stated = " and ".join(brief(self.tables.named(event)) for event in conditions)
        self.failures[quotient] = f"the condition {stated} is impossible: it has probability 0"
        return quotient

    def _as_asked(self, node: Node) -> Node:
        """E(y | x) for the answer to E(y | x = t), taken at t = x."""
        if node.op != "at" or (label := self.labels.get(node.args[0].name)) is None or label.op != "query":
            return node
        query = Query.of(substitute(label, dict(node.bindings)))
        bare = [part.args[0] if len(part.args) == 2 and len(set(part.args)) == 1 else part for part in query.conditions]
        return query._replace(conditions=tuple(bare)).node

    def refuse_random(self, node: Node, place: Place) -> None:
        if self.is_random(node):
            name = brief(transform(node, self._as_asked))
            raise SheetError(
                f"{name} is random, so it has no one value; ask for E({name}) or distribution({name})", place
            )
