"""Reads the cases environment."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from derive.core.by_cases import tests_in
from derive.core.tree import RELATIONS, Node
from derive.syntax.latex.pieces import Piece, split
from derive.syntax.parse_tree import Syntax

if TYPE_CHECKING:
    from derive.syntax.latex.grammar import Grammar

_OPENINGS = ("if", "for", "when")
_LAST = ("otherwise", "else", "elsewhere", "o.w")
_MOST_GAPS = 6


def by_cases(reader: Grammar, environment: Piece) -> Syntax:
    """The first row whose condition holds gives the value. Where none does there is no value."""
    rows = [[_trimmed(cell) for cell in split(row, "&")] for row in split(environment.parts, "\\\\") if row]
    if len(rows) < 2 or any(len(row) != 2 or not all(row) for row in rows):
        raise reader.error("cases need two rows or more, each with a value, & and a condition", environment)
    place, values, conditions = reader.place(environment), [], []
    for row, (value, condition) in enumerate(rows, 1):
        values.append(reader.whole(value))
        words = condition[0].text.strip(" .,;") if condition[0].kind == "word" else ""
        if row < len(rows) or words not in _LAST or condition[1:]:
            conditions.append(reader.whole(condition[words in _OPENINGS :]))
            if conditions[-1].kind != "chain" and conditions[-1].text not in ("and", "or", "not"):
                raise reader.error("expected a condition, such as x > 0, or \\text{otherwise}", condition[0])
    result = values[-1]
    if len(conditions) == len(values) and not _leave_nothing([reader.node(typed) for typed in conditions]):
        result = Syntax("binary", place, "./", (result, conditions[-1]))
    for pair in reversed(list(zip(conditions, values[:-1]))):
        result = Syntax("cases", place, "", (*pair, result))
    return result


def _trimmed(cell: Sequence[Piece]) -> Sequence[Piece]:
    return cell[:-1] if cell[1:] and cell[-1].text in (",", ".", ";") else cell


def _leave_nothing(conditions: Sequence[Node]) -> bool:
    """Whether one of the conditions holds, whichever way each pair of sides compares."""
    tests = [test for condition in conditions for test in tests_in(condition)]
    pairs = list(dict.fromkeys(frozenset(test.args) for test in tests))
    if len(pairs) > _MOST_GAPS or not all(test.relation for test in tests):
        return False

    def holds(node: Node, signs: Sequence[int]) -> bool:
        if node.op == "logic":
            truths = [holds(part, signs) for part in node.args]
            return all(truths) if node.kind == "and" else any(truths) != (node.kind == "not")
        a, b = node.args
        return RELATIONS[node.relation](signs[pairs.index(frozenset(node.args))] * (1 if a.order < b.order else -1), 0)

    return all(any(holds(node, signs) for node in conditions) for signs in product((-1, 0, 1), repeat=len(pairs)))
