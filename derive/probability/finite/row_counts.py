"""Queries on the columns of one table, by counting its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from itertools import product
from math import prod

from derive.core import build
from derive.core.build import ALL, ONE, ZERO
from derive.core.caching import cached_method
from derive.core.errors import SheetError
from derive.core.operations import SPREADING
from derive.core.queries import Query, indicated, is_event
from derive.core.sheet import Definition
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability import by_definition
from derive.probability.finite.factor_tables import check_size
from derive.probability.finite.finite_queries import JointTable
from derive.probability.finite.specialising import entry, numeral
from derive.probability.inference import Inference, Method, Reduction
from derive.probability.model.common_formulas import all_of, negation
from derive.probability.model.table_rows import DrawnRow

# A table with more cells than this lists only the combinations that occur.
_MOST_CELLS = 64
_TRUTHS = (Fraction(0), Fraction(1))


def equal(expressions: Sequence[Node], values: Sequence[Node]) -> tuple[Node, ...]:
    """The events that they have these values. A truth value is its own event, or the opposite one."""

    def event(part: Node, value: Node) -> Node:
        if is_event(test := indicated(part)) and value in (ZERO, ONE):
            return test if value is ONE else negation(test)
        return build.compare("=", part, value)

    return tuple(map(event, expressions, values))


class Counts:
    def __init__(self, work: Inference, drawn: DrawnRow) -> None:
        self.work, self.drawn = work, drawn

    def column(self, node: Node) -> Node:
        """The scalar's value in each row. Whole columns are far quicker than a loop."""
        row, table = self.drawn.row, self.drawn.table

        def spread(part: Node) -> Node | None:
            if row not in part.free:
                return part
            if part.op == "index" and part.args[1] is row and not any(row in arg.free for arg in part.args[::2]):
                return build.with_argument(part, 1, ALL) if part.args[0] is table else None
            inner = [found for arg in part.args if arg.is_scalar and (found := spread(arg))]
            if len(inner) < len(part.args) or part.op not in ("logic", *SPREADING):
                return None
            if part.op != "logic":
                return build.rebuild(part, inner)
            if part.kind == "not":
                return build.compare("=", inner[0], ZERO)
            truths = [build.compare("!=", own, ZERO) for own in inner]
            return reduce(lambda a, b: build.entrywise("min" if part.kind == "and" else "max", a, b), truths)

        return (row in node.free and spread(node)) or self.over_rows("vcat", node)

    def over_rows(self, kind: str, body: Node, conditions: Sequence[Node] = ()) -> Node:
        i, rows = fresh_local("i", body, *conditions), build.span(ONE, build.rows(self.drawn.table))
        test = build.make("logic", *conditions, kind="and") if conditions[1:] else (*conditions, build.ALWAYS)[0]
        return build.fold(kind, i, rows, *[substitute(part, {self.drawn.row: i}) for part in (body, test)])

    def formula(self, events: Sequence[Node]) -> Node:
        tests = [self.column(all_of([event])) for event in events]
        factors = [self.drawn.weights] * self.drawn.is_weighted + tests
        return build.total(reduce(build.mul, factors)) if events else self.drawn.total

    @cached_method
    def count(self, events: tuple[Node, ...]) -> Node:
        """A name that prints as N(events)."""
        name = self.work.define(Query("count", tuple(dict.fromkeys(events))).node, self.formula(events))
        self.work.quoted[name.name] = ()
        return name

    @cached_method
    def figure(self, events: tuple[Node, ...]) -> Node:
        """A count that prints as its value; or where the weights are not whole, a probability."""
        if not self.are_whole:
            share = build.div(self.formula(events), self.drawn.total)
            name = self.work.define(Query("P", tuple(dict.fromkeys(events))).node, share) if events else ONE
            self.work.quoted |= {name.name: ()} if events else {}
            return name
        name = build.name(f"count({len(self.work.labels)})")
        self.work.definitions[name.name] = Definition(name, self.work.place, self.formula(events))
        self.work.labels[name.name] = Query("count", events).node
        return name

    @property
    def are_whole(self) -> bool:
        weights = self.numbers(self.drawn.weights)
        return weights is not None and all(weight.denominator == 1 for weight in weights)

    @cached_method
    def numbers(self, column: Node) -> Sequence[Fraction] | None:
        with suppress(SheetError):
            return self.work.evaluator.value(column).fractions()
        return None

    def possible(self, conditions: tuple[Node, ...]) -> tuple[Node, ...]:
        """The guard that some row meets the conditions."""
        return (self.work.conditional(ZERO, self.formula(conditions), conditions),) if conditions else ()

    def table(self, parts: Sequence[Node], conditions: tuple[Node, ...]) -> tuple[JointTable, tuple[Node, ...]] | None:
        """The count for each choice of values of the scalars, and the guards. None unless the values are numbers."""
        known = [self.numbers(self.column(part)) for part in parts]
        # A test against a function's parameter has no column yet, but its values are known.
        columns = [own or _TRUTHS for own, part in zip(known, parts) if own or is_event(indicated(part))]
        if len(columns) < len(parts) or (None in known and prod(len(set(own)) for own in columns) > _MOST_CELLS):
            return None
        has_decimals = any(part.op == "table" or part.digits for part in self.work.derived.parts(*parts))
        values = [{x: numeral(x, has_decimals) for x in sorted(set(column))} for column in columns]
        is_small = prod(map(len, values)) <= _MOST_CELLS
        rows = list(product(*values)) if is_small else sorted(set(zip(*columns)))
        check_size(len(rows) * len(columns[0]) // _MOST_CELLS)
        keys = [tuple(own[x] for own, x in zip(values, row)) for row in rows]
        cells = {key: self.figure((*equal(parts, key), *conditions)) for key in keys}
        listed = build.total(build.matrix(cells.values()))
        cause = (
            f"the counts were laid out for the values in the sheet's own {brief(self.drawn.table, 30)}; "
            "to have others, change the sheet or use `given`"
        )
        guard = self.work.failing_unless(build.compare("=", listed, self.figure(conditions)), cause)
        return JointTable([list(own.values()) for own in values], cells), (*self.possible(conditions), guard)


def _all_counts(work: Inference) -> dict[Node, Counts]:
    return {row: Counts(work, drawn) for row, drawn in work.tables.rows.items()}


def counts_for(work: Inference, query: Query) -> Counts | None:
    """Where all that is random in the query is the row of one table."""
    read = [free for free in query.node.free if free.name in work.random_names]
    counts = work.kept(_all_counts).get(read[0]) if len(read) == 1 else None
    return counts if counts and read[0] in work.model.variables and not work.is_random(counts.drawn.line.law) else None


def on_a_table(rule: Callable[[Counts, Query], Reduction | None]) -> Method:
    def method(work: Inference, query: Query) -> Reduction | None:
        counts = counts_for(work, query)
        return rule(counts, query) if counts else None

    return method


def scalars(work: Inference, expressions: Sequence[Node]) -> list[Node] | None:
    """Each entry of the columns; None if one has no known length."""
    lengths = [work.whole_number(build.rows(part)) if part.shape.is_column else None for part in expressions]
    if None in lengths:
        return None
    return [entry(part, build.number(k + 1)) for part, length in zip(expressions, lengths) for k in range(length or 0)]


@on_a_table
def probability(counts: Counts, query: Query) -> Reduction:
    if not (counts.are_whole or query.conditions):
        return Reduction(counts.figure(query.subjects), "Add the weights of the rows")
    measure = counts.count if counts.are_whole else counts.figure
    part, total = measure((*query.subjects, *query.conditions)), measure(query.conditions)
    share = counts.work.conditional(part, total, query.conditions) if query.conditions else build.div(part, total)
    return Reduction(share, "Add the weights of the rows" if counts.drawn.is_weighted else "Count the rows")


@on_a_table
def expectation(counts: Counts, query: Query) -> Reduction:
    (subject,), drawn = query.subjects, counts.drawn
    if is_event(subject) and subject.is_scalar:
        return Reduction(counts.work.probability([subject], query.conditions), "The mean of an indicator")
    term = build.mul(build.index(drawn.weights, drawn.row), subject) if drawn.is_weighted else subject
    mean = build.div(counts.over_rows("sum", term, query.conditions), counts.count(query.conditions))
    caption = "Weighted mean over the rows" if drawn.is_weighted else "Mean over the rows"
    return Reduction(mean, caption, guards=counts.possible(query.conditions))


@on_a_table
def covariance(counts: Counts, query: Query) -> Reduction:
    return by_definition.covariance(counts.work, query)._replace(caption="From the moments")
