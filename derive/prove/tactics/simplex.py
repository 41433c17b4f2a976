"""Writes a polynomial as a combination of others with no negative weight, by the simplex method in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from flint import fmpq

from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Monomial, Poly, add_term
from derive.core.rationals import as_fmpq, as_fraction

Row = dict[int, fmpq]
_RIGHT = -1


def weights(
    ctx: Context, goal: Poly, parts: Sequence[Poly], needed: Sequence[int] | None
) -> dict[int, Fraction] | None:
    """Nonnegative weights, by position in `parts`, whose combination is the goal. One of `needed` must be used."""
    ctx.spend(sum(len(p.terms) for p in parts) / 4)
    live = _usable(goal, parts)
    # The goal has a weight of its own, one more than the last unknown, so that "positive" can be "at least 1".
    scale, spare = len(parts), len(parts) + 1
    rows: dict[Monomial | None, Row] = {}
    for column, p in [*[(k, parts[k]) for k in live], (scale, -goal), (_RIGHT, goal)]:
        for term, c in p.terms.items():
            rows.setdefault(term, {})[column] = as_fmpq(c)
    if needed is not None:
        rows[None] = {**{k: fmpq(1) for k in needed if k in live}, spare: fmpq(-1), _RIGHT: fmpq(1)}
    solution = _feasible(ctx, list(rows.values()))
    if solution is None:
        return None
    whole = 1 + solution.get(scale, 0)
    shares = {k: value / whole for k, value in solution.items() if k < scale and value}
    return {k: as_fraction(value) for k, value in sorted(shares.items())}


def _usable(goal: Poly, parts: Sequence[Poly]) -> list[int]:
    """The parts, less those with a term that the goal lacks and that no other part can cancel."""
    live = list(range(len(parts)))
    while True:
        present = {(term, c > 0) for k in live for term, c in parts[k].terms.items()}
        kept = [k for k in live if all(t in goal.terms or (t, c < 0) in present for t, c in parts[k].terms.items())]
        if kept == live:
            return live
        live = kept


def _feasible(ctx: Context, rows: list[Row]) -> dict[int, fmpq] | None:
    """Phase one, with Bland's rule. Each row starts with an artificial unknown of its own, which is never stored."""
    rows = [{k: -c for k, c in row.items()} if row.get(_RIGHT, 0) < 0 else row for row in rows]
    basis: list[int | None] = [None] * len(rows)
    cost: Row = {}
    for row in rows:
        _add_row(cost, row, fmpq(1))
    while cost.get(_RIGHT, 0) > 0:
        column = min((k for k, c in cost.items() if k != _RIGHT and c > 0), default=None)
        if column is None:
            return None
        ctx.spend(1 + sum(map(len, rows)) / 20)
        ratios = [
            (row.get(_RIGHT, 0) / row[column], -1 if basis[place] is None else basis[place], place)
            for place, row in enumerate(rows)
            if row.get(column, 0) > 0
        ]
        place = min(ratios)[2]
        pivot = rows[place] = {k: c / rows[place][column] for k, c in rows[place].items()}
        basis[place] = column
        for row in [*rows, cost]:
            if row is not pivot and column in row:
                _add_row(row, pivot, -row[column])
    return {column: row.get(_RIGHT, fmpq(0)) for column, row in zip(basis, rows) if column is not None}


def _add_row(row: Row, other: Row, times: fmpq) -> None:
    for column, value in other.items():
        add_term(row, column, times * value)
