"""Distributions in numbers that fit a network, and an exact test of independence on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from random import Random

from derive.core import build
from derive.core.errors import Place, Unsettled
from derive.core.idioms import variables_of
from derive.core.queries import Query, is_event, whole
from derive.core.steps import Phrase
from derive.core.tree import Node
from derive.probability.general.general_model import ANYTHING, GeneralModel, Group
from derive.probability.general.separation import Trail
from derive.prove.any_law.outcomes_table import Outcome, Table
from derive.prove.any_law.rulings import exact
from derive.prove.any_law.symbolic_tables import with_wholes

_MOST_OUTCOMES = 1024
_ATTEMPTS = 150
# For each line: the places of the parents whose parity its variable is, and the chance that this is flipped.
Recipe = Mapping[Place | Node, tuple[tuple[int, ...], Fraction]]
_HALF = Fraction(1, 2)


def groups_of(known: GeneralModel, query: Query) -> list[Group]:
    if query.subjects[1:]:
        return [tuple(entry for part in variables_of(group) for entry in _entries(part)) for group in query.subjects]
    x = query.subjects[0]
    return [(build.index(x, build.number(k + 1)),) for k in range(known.sheet.bound_size(x.shape.rows) or 0)]


def _entries(node: Node) -> list[Node]:
    """x[1..3] as its entries, which are nodes of the graph."""
    span = node.args[1] if node.op == "index" and node.args[0].shape.is_column else node
    if span.op != "span" or not all(end.is_integer for end in span.args):
        return [node]
    return [
        build.with_argument(node, 1, build.number(k))
        for k in range(int(span.args[0].value), int(span.args[1].value) + 1)
    ]


class BinaryDistributions:
    """The distributions in which each unknown variable is the parity of some of its parents, perhaps with noise."""

    def __init__(self, known: GeneralModel, nodes: Sequence[Node]) -> None:
        self.known, self.value = known, known.work.evaluator.value
        asked = [*nodes, *[arg for node in known.assumptions for part in node.walk() for arg in (part, *part.args)]]
        above = known.network.ancestors(known.variables(asked))
        drawn = known.work.unrolled.ancestry(*[node for node in above if node is not ANYTHING])
        self.declared = [node for node in known.declared if node in above]
        self.laws = {own.node: own for own in drawn}
        self.variables = [*self.declared, *self.laws]
        self.free = [node for node in self.variables if node in self.declared or self.laws[node].law.node.name == "Any"]
        if any(own.loops for own in drawn) or {known.sheet.bound_size(n) for x in self.variables for n in x.shape} != {
            1
        }:
            raise Unsettled("only numbers are tossed")

    def line(self, node: Node) -> Place | Node:
        return self.laws[node].place if node in self.laws else node

    def parents(self, node: Node) -> Sequence[Node]:
        return self.laws[node].law.node.args if node in self.laws else self.declared[: self.declared.index(node)]

    def recipes(self, trail: Trail, observed: Sequence[Node]) -> Iterator[Recipe]:
        """First, coins are passed along the trail, and from each collider down to what is observed."""
        network, edges = self.known.network, [*pairwise(trail), *pairwise(trail[::-1])]
        for before, node, after in zip(trail, trail[1:], trail[2:]):
            while network.is_collider(before, node, after) and node not in observed:
                child = next(own for own in network.children[node] if own in network.ancestors(observed))
                edges.append((node, child))
                before = after = node
                node = child
        used = {node for edge in edges for node in edge} | {*trail}
        first: dict[Place | Node, tuple[tuple[int, ...], Fraction]] = {}
        for node in self.free:
            places = tuple(
                k
                for k, arg in enumerate(self.parents(node))
                if any((own, node) in edges for own in self.known.sources([arg]))
            )
            if node in used or self.line(node) not in first:
                first[self.line(node)] = places, _HALF if node in used and not places else Fraction(0)
        yield first
        yield {line: (places, noise or Fraction(bool(places), 4)) for line, (places, noise) in first.items()}
        chance = Random(0)
        for _ in range(_ATTEMPTS if len(self.free) < 8 else _ATTEMPTS // 10):
            picked = {
                self.line(n): tuple(k for k in range(len(self.parents(n))) if chance.random() < 0.6) for n in self.free
            }
            yield {
                line: (own, Fraction(chance.choice((0, 0, 1) if own else (0, 2, 2, 2)), 4))
                for line, own in picked.items()
            }

    def table(self, recipe: Recipe) -> Table:
        rows: list[tuple[Node, dict[Node, Node]]] = [(build.ONE, {})]
        for node in self.variables:
            rows = [
                (exact(self.value(build.mul(weight, chance))), {**values, node: own})
                for weight, values in rows
                for own, chance in self._draws(
                    node, recipe, Table([Outcome(build.ONE, with_wholes(self.known, values))])
                )
                if self.known.work.evaluator.holds(build.compare(">", chance, build.ZERO))
            ]
            if len(rows) > _MOST_OUTCOMES:
                raise Unsettled("the table is too long")
        return Table([Outcome(weight, with_wholes(self.known, values)) for weight, values in rows])

    def _draws(self, node: Node, recipe: Recipe, so_far: Table) -> list[tuple[Node, Node]]:
        """Each value that it may take, with its probability."""
        if node in self.free:
            places, noise = recipe[self.line(node)]
            bit = int(sum(sum(self.numbers(so_far.at(self.parents(node)[k]))) for k in places) % 2 >= 1)
            least = 2 * ("positive" in self.known.sheet.properties(whole(node).name))
            return [(build.number(least + own), build.number(1 - noise if own == bit else noise)) for own in (0, 1)]
        law = self.laws[node].law
        law = law._replace(node=so_far.at(law.node))
        low, high = law.support if law.is_discrete else (None, None)
        if not (low and high) or (ends := [*self.numbers(low), *self.numbers(high)])[1] > _MOST_OUTCOMES:
            raise Unsettled("it takes too many values")
        values = dict.fromkeys(self.numbers(law.values)) if law.values else range(int(ends[0]), int(ends[1]) + 1)
        found = [(own, exact(self.value(law.density(own)))) for own in map(build.number, values)]
        if any(chance.free for _, chance in found):
            raise Unsettled("its probabilities are symbols")
        return found

    def numbers(self, node: Node) -> list[Fraction]:
        if (found := [node.value] if node.op == "number" else self.value(node).fractions()) is None:
            raise Unsettled("its value is no fraction")
        return found

    def dependence(self, table: Table, first: Group, second: Group, given: Group) -> list[list[Node]] | None:
        """Events for the three, for which P(a, b, c) P(c) is not P(a, c) P(b, c)."""
        joint: dict[tuple[Group, ...], Fraction] = defaultdict(Fraction)
        events = [part for part in given if is_event(part)]
        sides = first, second, [part for part in given if not is_event(part)]
        for row, outcome in enumerate(table.outcomes):
            if all(all(self.numbers(table.at(event, row))) for event in events):
                own = tuple(
                    tuple(build.scalar_or_matrix(map(build.number, self.numbers(table.at(part, row)))) for part in side)
                    for side in sides
                )
                for kept in (own, (own[0], (), own[2]), ((), *own[1:]), ((), (), own[2])):
                    joint[kept] += self.numbers(outcome.weight)[0]
        if not joint:
            raise Unsettled("the conditions are impossible")
        for a, b, c in [own for own in joint if own[0] and own[1]][::-1]:
            if joint[a, b, c] * joint[(), (), c] != joint[a, (), c] * joint[(), b, c]:
                found = [[build.compare("=", *pair) for pair in zip(side, own)] for side, own in zip(sides, (a, b, c))]
                return [*found[:2], [*found[2], *events]]
        return None

    def meets_assumptions(self, table: Table) -> bool:
        truth = self.known.work.evaluator.truth
        for node in self.known.assumptions:
            if node.name == "independent":
                groups, given = groups_of(self.known, Query.of(node)), Query.of(node).conditions
                if any(self.dependence(table, sum(groups[:k], ()), groups[k], given) for k in range(1, len(groups))):
                    return False
            elif self.known.is_general(node) and not all(truth(table.at(node, k)) for k in range(len(table.outcomes))):
                return False
        return True


def recipe_in_words(coins: BinaryDistributions, node: Node, places: tuple[int, ...], noise: Fraction) -> Phrase:
    low = 2 * ("positive" in coins.known.sheet.properties(whole(node).name))
    parents = [coins.parents(node)[k] for k in places]
    flipped = (", but flipped with probability ", build.number(noise)) if noise else ()
    if not parents:
        if noise in (0, _HALF):
            return (node, f" be a fair coin, {low} or {low + 1}" if noise else f" be {low}")
        return (node, f" be {low + 1} with probability ", build.number(noise), f", and else {low}")
    total = build.signed_sum(
        (True, coins.known.formulas.get(part, part) if part.is_scalar else build.total(part)) for part in parents
    )
    if (
        not low
        and len(parents) == 1
        and parents[0] in coins.free
        and "positive" not in coins.known.sheet.properties(parents[0].name)
    ):
        return (node, " equal ", total, *flipped)
    is_whole = all(part in coins.free for part in parents)
    return (
        node,
        f" be {low + 1} if ",
        total if is_whole else build.entrywise("floor", total),
        f" is odd, and else {low}",
        *flipped,
    )
