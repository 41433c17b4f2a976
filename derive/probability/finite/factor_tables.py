"""Tables over finite variables, and variable elimination on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import combinations
from math import prod
from typing import Any, NamedTuple

from flint import fmpq

from derive.core import build, limits
from derive.core.errors import TooLarge
from derive.core.rationals import as_fraction
from derive.core.tree import Node
from derive.probability.finite.specialising import numeral

# An fmpq, or a formula in the givens and symbols.
Entry = Any


class Factor(NamedTuple):
    """It is 0 at the values that its table does not list."""

    scope: tuple[Node, ...]
    table: dict[tuple[Node, ...], Entry]
    # The variable whose law it is, or the event that it indicates. None for the result of an elimination.
    owner: Node | None = None


class Elimination(NamedTuple):
    variable: Node
    used: list[Factor]
    result: Factor


def as_node(entry: Entry, as_decimal: bool = False) -> Node:
    return entry if type(entry) is Node else numeral(as_fraction(entry), as_decimal)


def _times(a: Entry, b: Entry) -> Entry:
    if type(a) is type(b) is fmpq:
        return a * b
    return b if type(a) is fmpq and a == 1 else a if type(b) is fmpq and b == 1 else build.mul(as_node(a), as_node(b))


def _merged(kind: str, a: Entry, b: Entry) -> Entry:
    if type(a) is type(b) is fmpq:
        return a + b if kind == "sum" else max(a, b)
    return build.add(as_node(a), as_node(b)) if kind == "sum" else build.entrywise("max", as_node(a), as_node(b))


def _product(a: Factor, b: Factor) -> Factor:
    shared = [place for place, variable in enumerate(b.scope) if variable in a.scope]
    extra = [place for place in range(len(b.scope)) if place not in shared]
    own = [a.scope.index(b.scope[place]) for place in shared]
    matches = defaultdict(list)
    for key, y in b.table.items():
        matches[tuple([key[place] for place in shared])].append((tuple([key[place] for place in extra]), y))
    table = {
        key + rest: _times(x, y)
        for key, x in a.table.items()
        for rest, y in matches.get(tuple([key[place] for place in own]), ())
    }
    return Factor((*a.scope, *[b.scope[place] for place in extra]), table)


def multiplied(factors: Iterable[Factor]) -> Factor:
    return reduce(_product, sorted(factors, key=lambda factor: len(factor.scope)), Factor((), {(): fmpq(1)}))


def marginal(factor: Factor, scope: Sequence[Node], kind: str = "sum") -> Factor:
    """The sum, or the max, over its other variables."""
    places = [factor.scope.index(variable) for variable in scope]
    table: dict[tuple[Node, ...], Entry] = {}
    for key, x in factor.table.items():
        kept = tuple([key[place] for place in places])
        table[kept] = _merged(kind, table[kept], x) if kept in table else x
    return Factor(tuple(scope), table)


def check_size(entries: int) -> int:
    if entries > limits.FACTOR_ENTRIES:
        count = f"{entries:,}" if entries < 10**12 else f"about 10^{len(str(entries)) - 1}"
        raise TooLarge(
            f"too large for exact inference: it needs a table of {count} entries, "
            f"and the limit is {limits.FACTOR_ENTRIES:,}"
        )
    return entries


def _order(factors: Sequence[Factor], variables: Sequence[Node], size: Callable[[Node], int]) -> list[Node]:
    """Greedily, the variable that joins the fewest new pairs. Too large a table is refused before any is made."""
    near: dict[Node, set[Node]] = defaultdict(set)
    for factor in factors:
        for variable in factor.scope:
            near[variable].update(factor.scope)

    def cost(variable: Node) -> tuple[int, int]:
        entries = prod(map(size, near[variable]))
        if entries > limits.FACTOR_ENTRIES:
            return entries, entries
        return sum(b not in near[a] for a, b in combinations(near[variable], 2)), entries

    costs, order, work = {variable: cost(variable) for variable in variables}, [], 0
    while costs:
        order.append(best := min(costs, key=costs.__getitem__))
        work += check_size(costs.pop(best)[1])
        if work > limits.ELIMINATION_ENTRIES:
            raise TooLarge(f"too large for exact inference: the limit is {limits.ELIMINATION_ENTRIES:,} entries in all")
        joined = near.pop(best) - {best}
        for variable in joined:
            near[variable] = (near[variable] | joined) - {best}
        for variable in costs.keys() & {other for own in joined for other in near[own]}:
            costs[variable] = cost(variable)
    return order


def eliminated(
    factors: Sequence[Factor], variables: Sequence[Node], size: Callable[[Node], int], kind: str = "sum"
) -> tuple[list[Factor], list[Elimination]]:
    """The factors that are left once the variables are summed out, or maximised out, and the steps."""
    left, steps = list(factors), []
    for variable in _order(factors, variables, size):
        used = [factor for factor in left if variable in factor.scope]
        whole = multiplied(used)
        result = marginal(whole, [other for other in whole.scope if other is not variable], kind)
        left = [*[factor for factor in left if variable not in factor.scope], result]
        steps.append(Elimination(variable, used, result))
    return left, steps
