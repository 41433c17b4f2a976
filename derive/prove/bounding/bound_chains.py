"""Looks for a chain a ≤ b ≤ c from one side of an inequality to the other, by standard bounds applied from both."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from derive.algebra import sign_sets
from derive.algebra.normal import zero
from derive.algebra.normal.poly import GiveUp, Poly
from derive.algebra.properties import conditions
from derive.algebra.written import is_sigma, is_square, printed_size
from derive.core import build, declared
from derive.core.functions import FUNCTIONS, Monotony
from derive.core.steps import FLIPPED, Link, Phrase
from derive.core.tree import RELATIONS, Node
from derive.core.unparse import unparse
from derive.prove.bounding import reshaping
from derive.prove.bounding.array_bounds import COMPLETED, closing_link
from derive.prove.bounding.bench import Bench, Change
from derive.prove.bounding.bounds import BOUNDS, REWRITINGS
from derive.prove.bounding.classical_bounds import monotony_of
from derive.prove.bounding.evident_signs import against_zero
from derive.prove.bounding.proof_phrases import read_backwards
from derive.prove.bounding.spots import DOWN, UP, Hints, Known, Lines, Rule, Spot
from derive.prove.tactics import probe

# The formulas that one search may visit, the rules on the way to one of them, and the size of one.
MOST_FORMULAS = 70
MOST_RULES = 4
LONGEST_LINE = 80


def known_from(condition: Node, reason: Phrase) -> list[Known]:
    if condition.op != "compare" or condition.relation in ("=", "!="):
        return []
    smaller, larger = map(reshaping.with_indices, condition.args[:: 1 if "<" in condition.relation else -1])
    known = Known(smaller, larger, "=" not in condition.relation, reason)
    found = [known, *(known_from(each, reason) if (each := conditions.of_each_entry(condition)) else ())]
    if smaller.function == "abs":
        inner = smaller.args[0]
        found += [known._replace(smaller=inner), known._replace(smaller=build.neg(larger), larger=inner)]
    return found


def _quotable(bench: Bench) -> list[Known]:
    """The inequalities that the sheet has proved or assumed."""
    proved = [(build.compare(each.kind, *each.sides), each.name) for each in bench.earlier if each.kind in RELATIONS]
    cited = [known for part, name in proved for known in known_from(part, (name,))]
    return cited + [known for part in bench.assumed() for known in known_from(part, ("the assumption ", part))]


def _monotone_parts(spot: Spot) -> Iterator[tuple[int, int, int]]:
    """Each argument with which the node rises (1) or falls (-1), and the signs that the argument must keep."""
    bench, node, loops = spot.bench, spot.node, spot.loops
    args = node.args

    def side(part: Node) -> int:
        return sign_sets.side(bench.signs(part, loops))

    match node.op:
        case "add" | "sub" | "neg":
            for place in range(len(args)):
                yield place, -1 if node.op != "add" and place == len(args) - 1 else 1, sign_sets.ANY
        case "mul":
            yield from ((place, side(args[1 - place]), sign_sets.ANY) for place in (0, 1) if args[place].free)
        case "div":
            yield 0, side(args[1]), sign_sets.ANY
            if args[1].args and bench.is_positive(args[1], loops):
                yield 1, -side(args[0]), sign_sets.POSITIVE
        case "pow" if side(args[0]) == 1 and side(args[1]) == 1:
            yield 0, 1, sign_sets.NONNEGATIVE
        case "fold" if node.kind in ("sum", "max", "min"):
            yield 2, 1, sign_sets.ANY
        case "apply_each" | "apply":
            for direction in declared.directions(bench.properties(node)):
                yield from ((place, direction, sign_sets.ANY) for place, arg in enumerate(args) if arg.is_scalar)
        case "map" if (record := FUNCTIONS[node.function]).monotony is not Monotony.NEITHER and not record.regular:
            if record.domain.low in ("", "0") and not record.domain.high:
                lowest = sign_sets.NONNEGATIVE if record.domain.has_low else sign_sets.POSITIVE
                yield from ((place, 1, lowest if record.domain.low else sign_sets.ANY) for place in range(len(args)))


def _put(node: Node, place: int, part: Node) -> Node:
    whole = build.with_argument(node, place, part)
    if node.op in ("add", "sub") or (node.op == "neg" and part.op in ("neg", "add", "sub")):
        return reshaping.added([whole])
    if is_sigma(node) and part.op == "neg":
        return build.neg(build.with_argument(node, place, part.args[0]))
    if node.op == "div" and part.op == "mul" and node.args[1] in part.args and not place:
        return reshaping.factors(whole).node
    return reshaping.factors(whole).node if node.op == "mul" and part.op in ("neg", "mul") else whole


def _moves(spot: Spot, rules: Sequence[Rule] = (*BOUNDS, *REWRITINGS)) -> Iterator[Lines]:
    """Each way to apply one rule to the node, or to a part with which it rises or falls."""
    bench, node = spot.bench, spot.node
    for rule in rules:
        try:
            yield from rule(spot)
        except GiveUp:
            bench.ctx.spend()
    parts = [part for part in _monotone_parts(spot) if part[1]]
    if node.function == "abs" or (is_square(node) and not parts and spot.loops):
        parts.append((0, 0, sign_sets.ANY))
    for place, direction, allowed in parts:
        loops = (*spot.loops, node) if node.op == "fold" else spot.loops
        # The part's own strictness survives only where nothing flattens it.
        is_steep = node.op in ("add", "sub", "neg") or node.function in ("log", "exp", "sqrt")
        other = node.args[1 - place] if node.op in ("mul", "div") else build.ONE
        is_steep = is_steep or (node.op in ("mul", "div") and not bench.signs(other, loops) & sign_sets.NIL)
        aside = against_zero(bench, other, ">=", loops) if other.op in ("add", "sub") and direction > 0 else None
        for lines in _moves(
            spot._replace(node=node.args[place], side=spot.side * (direction or 1), loops=loops), rules
        ):
            if not direction and any(line.relation != "=" for line in lines):
                continue
            if (
                allowed != sign_sets.ANY
                and spot.side * direction == DOWN
                and bench.signs(lines[-1].node, loops) & ~allowed
            ):
                continue
            wrapped: list[Link] = []
            for before, (relation, part, reason) in zip([node.args[place], *[line.node for line in lines]], lines):
                ends = frozenset((wrapped[-1].node if wrapped else node, _put(node, place, part)))
                if relation == "=" and frozenset((before, part)) in bench.instances:
                    bench.instances[ends] = list
                if relation != "=":
                    bench.changes[ends] = Change(node, place, *(before, part)[:: 1 if "<" in relation else -1])
                    relation = (relation if direction > 0 else FLIPPED[relation])[0] + "=" * (
                        "=" in relation or not is_steep
                    )
                    reason += (", and ", *aside.rule) if aside and aside.rule else ()
                    reason += ("; ", *monotony_of(bench, node, direction)) if bench.properties(node) else ()
                wrapped.append(Link(relation, _put(node, place, part), reason))
            yield tuple(wrapped)


def _is_triangle(smaller: Node, larger: Node) -> bool:
    """Whether these are the sides of the triangle inequality for two variables, or their squares."""
    if is_square(smaller) and is_square(larger):
        smaller, larger = smaller.args[0], larger.args[0]
    names = [part.args[0] for part in larger.args if part.args and part.args[0].op == "name"]
    if len(names) != 2 or larger is not build.add(*map(reshaping.magnitude, names)):
        return False
    return names[0].shape == names[1].shape and smaller is reshaping.magnitude(build.add(*names))


class Path(NamedTuple):
    start: Node
    links: tuple[Link, ...] = ()
    rules: int = 0

    @property
    def end(self) -> Node:
        return self.links[-1].node if self.links else self.start


def backwards(start: Node, links: Sequence[Link]) -> list[Link]:
    """The same chain, from its last line to its first."""
    nodes = [start, *[link.node for link in links]]
    return [Link(FLIPPED[link.relation], node, read_backwards(link.rule)) for link, node in zip(links, nodes)][::-1]


class Search:
    """For a chain from `first` up to `last`, or down."""

    def __init__(self, bench: Bench, first: Node, relation: str, last: Node, known: Sequence[Known] = ()) -> None:
        self.bench, self.is_strict = bench, "=" not in relation
        self.side = UP if "<" in relation else DOWN
        self.ends = {self.side: first, -self.side: last}
        parts = tuple(dict.fromkeys(part for end in (first, last) for part in end.walk()))
        self.hints = Hints(
            (*known, *_quotable(bench)), parts, any(map(_is_triangle, self.ends.values(), (last, first))), (first, last)
        )
        # The first path from each end to each value.
        self.reached: dict[int, dict[Poly, Path]] = {UP: {}, DOWN: {}}

    def chain(self) -> list[Link] | None:
        pending = deque((side, Path(end)) for side, end in self.ends.items())
        seen, near = set(self.ends.items()), None
        for side, path in pending:
            self.reached[side][self.bench.value(path.start)] = path
        root, gap = Path(self.ends[self.side]), self._gap(self.side, self.ends[self.side])
        if found := (not gap and self._met(self.side, root, gap)) or self._with_remainder(self.side, root, gap):
            return found
        count = 0
        while pending and count < MOST_FORMULAS:
            side, path = pending.popleft()
            for lines in _moves(Spot(self.bench, self.hints, path.end, side, ())):
                following = Path(path.start, path.links + lines, path.rules + 1)
                if (side, following.end) in seen or printed_size(following.end) > LONGEST_LINE:
                    continue
                seen.add((side, following.end))
                count += 1
                gap = self._gap(side, following.end)
                if probe.is_false(self.bench.ctx, gap):
                    continue
                if found := self._met(side, following, gap):
                    return found
                near = near or self._with_remainder(side, following, gap)
                if following.rules < MOST_RULES:
                    pending.append((side, following))
            if near and pending and pending[0][1].rules > path.rules:
                break
        return near

    def _gap(self, side: int, node: Node) -> Poly:
        """What is left to cover, which must not be negative."""
        return (self.bench.value(self.ends[-side]) - self.bench.value(node)) * side

    def _met(self, side: int, path: Path, gap: Poly) -> list[Link] | None:
        value = self.bench.value(path.end)
        self.reached[side].setdefault(value, path)
        other = self.reached[-side].get(value)
        if other is None and gap.has_kind("base") and zero.vanishes(self.bench.ctx, gap, 0):
            other = Path(self.ends[-side])
        return other and self._joined(side, path, other)

    def _with_remainder(self, side: int, path: Path, gap: Poly) -> list[Link] | None:
        """The chain, if all that is left is a term that is plainly not negative."""
        bench, goal = self.bench, self.ends[-side]
        if path.links and all(link.relation == "=" for link in path.links):
            return None
        last = None if self.is_strict else closing_link(Spot(bench, self.hints, goal, -side, ()), gap)
        if last and (path.links or last.rule == COMPLETED):
            return self._joined(side, path, Path(goal, (last._replace(node=path.end) if last.node is goal else last,)))
        if not 0 < len(gap.terms) <= 3:
            return None
        if not path.links and goal.free and path.end.free and gap.has_kind("each"):
            return None  # The order of two values of a declared function has a rule of its own.
        with suppress(GiveUp):
            rest = reshaping.with_indices(bench.setting.writer.factored(gap))
            is_plain = printed_size(rest) < 18 and bench.uses_notation_of(rest, path.end, goal)
            relation = ">" if self.is_strict and not _is_strict(path.links) else ">="
            if is_plain and (last := against_zero(bench, rest, relation)):
                spare = reshaping.added([goal, rest if side == DOWN else build.neg(rest)])
                if not (path.end.free and goal.free):
                    spare = path.end
                reason = last.rule or (build.compare(relation, rest, build.ZERO),)
                closing = Link(relation if side == UP else FLIPPED[relation], spare, reason)
                return self._joined(side, path, Path(goal, (closing,)))
        return None

    def _rewriting(self, a: Node, b: Node) -> list[Link]:
        """The line from a to b, if one of the rules only rewrites the one as the other."""
        moves = _moves(Spot(self.bench, self.hints, a, UP, ()), REWRITINGS)
        return next((list(lines) for lines in moves if lines[-1].node is b), [])

    def _joined(self, side: int, path: Path, other: Path) -> list[Link] | None:
        first, second = (path, other) if side == self.side else (other, path)
        if self.is_strict and not _is_strict(first.links + second.links):
            return None
        if unparse(first.end) == unparse(second.end):
            middle = []
        elif any(link.rule == COMPLETED for link in other.links):
            assumed = self.bench.equations_for(first.end, second.end)
            middle = [Link("=", second.end, ("complete the square", *(", with ", *assumed) * bool(assumed)))]
        elif named := self._rewriting(second.end, first.end):
            middle = backwards(second.end, named)
        elif named := self._rewriting(first.end, second.end) or self.bench.rewrites(first.end, second.end):
            middle = named
        elif printed_size(second.end) > printed_size(first.end):
            middle = backwards(second.end, self.bench.equalities(second.end, first.end))
        else:
            middle = self.bench.equalities(first.end, second.end)
        links = [*first.links, *middle, *backwards(second.start, second.links)]
        return links if all(map(self._is_true, [first.start, *[link.node for link in links]], links)) else None

    def _is_true(self, before: Node, link: Link) -> bool:
        """A check of a rule's work: by the normal form for an equality, and at a few points for a bound."""
        gap = self.bench.value(link.node) - self.bench.value(before)
        if link.relation == "=" and frozenset((before, link.node)) in self.bench.instances:
            return not any(probe.is_false(self.bench.ctx, side) for side in (gap, -gap))
        if link.relation == "=":
            return self.bench.same(before, link.node)
        return not probe.is_false(self.bench.ctx, gap if "<" in link.relation else -gap)


def _is_strict(links: Sequence[Link]) -> bool:
    return any(link.relation in ("<", ">") for link in links)
