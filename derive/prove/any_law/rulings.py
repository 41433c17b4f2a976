"""The verdict on one link of a claim about any distribution, and how a table of outcomes is shown."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.document import Block, Grid
from derive.core.queries import Query
from derive.core.steps import Link, Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact.numbers.value import Value
from derive.probability.general.moment_forms import on_queries, queries_in
from derive.prove.any_law.outcomes_table import Outcome, Table
from derive.prove.audit.auditor import Audit
from derive.prove.verdicts import Finding
from derive.refute.shown_values import fits_a_sentence, links_to_value

if TYPE_CHECKING:
    from derive.prove.any_law.moments_as_symbols import Remainder

_MOST_TERMS_SHOWN = 4
Evaluate = Callable[[Node], Value]


class Ruling(Finding):
    """`table` is the counterexample, as the lines of a sheet."""

    def __init__(
        self, word: str, steps: tuple[Block | Remainder, ...], confirmed: int = 0, table: dict[str, Node] | None = None
    ) -> None:
        super().__init__((), audit=Audit(confirmed))
        self.word, self.steps, self.table, self.blame = word, steps, table, ""

    @classmethod
    def at_fault(cls, cause: str) -> Ruling:
        blame = f"The fault is derive's, not the sheet's: {cause}. Please report it."
        ruling = cls("undecided", (Step((blame,)),))
        ruling.blame = blame
        return ruling

    @property
    def verdict(self) -> str:
        return self.word

    @property
    def fault(self) -> str:
        return self.blame


def exact(value: Value) -> Node:
    return value.exact() or links_to_value(value)[0].node


def outcomes_shown(table: Table, variables: Sequence[Node], value: Evaluate) -> tuple[Table, Grid, dict[str, Node]]:
    """The table in numbers, with equal outcomes as one: to compute with, to print, and by columns."""
    weights: dict[tuple[Node, ...], list[Node]] = {}
    for outcome in table.outcomes:
        weights.setdefault(tuple(exact(value(own)) for own in outcome.values.values()), []).append(outcome.weight)
    names = list(table.outcomes[0].values)
    rows = [
        Outcome(exact(value(build.total(build.matrix(own)))), dict(zip(names, row))) for row, own in weights.items()
    ]
    shown = [name for name in names if name in variables or (name.op == "index" and name.args[0] in variables)]
    shown = [name for name in shown if not any(other.op == "index" and other.args[0] is name for other in shown)]
    header: tuple[Phrase, ...] = (*[(name,) for name in shown], ("probability",))
    grid = Grid(header, tuple((*[(row.values[name],) for name in shown], (row.weight,)) for row in rows))
    columns = {unparse(name): [row.values[name] for row in rows] for name in shown}
    lists = {name: build.matrix(own) if own[0].is_scalar else build.make("hcat", *own) for name, own in columns.items()}
    return Table(rows), grid, lists | {"probability": build.matrix([row.weight for row in rows])}


def worked_out(
    caption: str, sides: Sequence[tuple[Node, Node]], table: Table, value: Evaluate, chosen: Mapping[Node, Node]
) -> list[Step]:
    """Each moment, and then each side, which is given as it was typed and opened."""
    steps = []

    def number(query: Node) -> Node:
        return query if query.reads_locals else exact(value(table.at(query)))

    moments = [own for _, side in sides for own in queries_in(side)[::-1] if not own.reads_locals]
    inner = {own for node in moments for own in queries_in(*node.args) if Query.of(own).conditions}
    for node in (node for node in dict.fromkeys(moments) if node not in inner):
        links = links_to_value(value(table.at(node)))
        kind, (u, *_), given, _ = Query.of(node)
        if kind == "E" and not given and u.is_scalar and 1 < len(table.outcomes) <= _MOST_TERMS_SHOWN:
            terms = [(own.weight, exact(value(table.at(u, row)))) for row, own in enumerate(table.outcomes)]
            if all(fits_a_sentence(term) for _, term in terms):
                links.insert(0, Link("=", build.signed_sum((True, build.mul(*term)) for term in terms)))
        # A name for the moment gets a line of its own, below.
        if len(links) == 1 and any(b is node and a.op != "query" for a, b in sides):
            continue
        steps.append(Step((), next((a for a, b in sides if b is node and a.op == "query"), node), tuple(links)))
    for typed, side in (
        pair for pair in sides if pair[0] not in moments and not (pair[1] in moments and pair[0].op == "query")
    ):
        line = transform(on_queries(side, number), lambda part: chosen.get(part, part))
        links = [Link("=", side)] * (side is not typed and side.op == "query")
        links += [Link("=", line)] * (not line.free and fits_a_sentence(line))
        distinct = {unparse(link.node): link for link in (*links, *links_to_value(value(table.at(side))))}
        steps.append(Step((), typed, tuple(distinct.values())))
    return [step._replace(caption=(caption,)) for step in steps[:1]] + steps[1:]
