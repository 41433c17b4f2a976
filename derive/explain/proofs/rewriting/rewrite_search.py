"""A best-first search from both sides of an equation, until a line is reached from each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count, pairwise, starmap
from typing import NamedTuple

from derive.algebra.written import factors, heads_in, key, length, product, terms, unshadowed, visible
from derive.core import build
from derive.core.steps import Link, Phrase, listed
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.eigen_letters import Spectrum
from derive.explain.proofs.rewriting.entry_laws import indexed
from derive.explain.proofs.rewriting.laws import IN_ENTRIES, LAWS, ROUTINE, Law, Rewriter
from derive.explain.proofs.rewriting.matrix_laws import cancel_inverses
from derive.explain.proofs.rewriting.mean_letters import with_means
from derive.explain.proofs.rewriting.sheet_laws import WRITTEN_OUT, SheetLaws
from derive.explain.proofs.rewriting.sum_laws import linearity
from derive.prove.setting import Setting

# The symbols in all the lines that one search may rewrite, and in those after it has found a first chain.
MOST_WORK, WORK_TO_IMPROVE = 2_400, 200
LONGEST_LINE = 110
MOST_ROUTINE_LINES = 14
# The cost of a law that the sheet has proved or assumed.
KNOWN = 0.3
# Past this many, the steps by one law in a row share a line.
FEW_MOVES = 3
# A line of this many symbols costs the reader as much as one more step.
SYMBOLS_IN_A_STEP = 50
MOST_SPLIT = 6
_REGROUP = Law("take the scalars out", (), lambda node, aim: None, "regroup")


class Reached(NamedTuple):
    node: Node
    cost: float = 0
    law: Law | None = None
    before: Reached | None = None

    def path(self) -> list[Reached]:
        return [*self.before.path(), self] if self.before else [self]


class Move(NamedTuple):
    node: Node
    law: Law
    reason: Phrase


class _Side:
    def __init__(self, aim: Aim, laws: Sequence[Law]) -> None:
        self.aim, self.rewriters = aim, [Rewriter(law, aim) for law in laws]
        self.reached = {key(aim.start): Reached(aim.start)}
        # The laws that would only be undone again, as they apply to both ends.
        self.shared = {each.law for each in self.rewriters if each.law.is_eager and self._changes_both(each)}

    def _changes_both(self, rewriter: Rewriter) -> bool:
        common = set(visible(self.aim.start)) & set(self.aim.parts)
        return any(rewriter.applied(part) is not part for part in common if part.args)

    def following(self, line: Reached) -> Iterator[Reached]:
        heads = heads_in(line.node)
        is_forced = False
        for rewriter in self.rewriters:
            law = rewriter.law
            if (law.heads and heads.isdisjoint(law.heads)) or (is_forced and (law.heads or law.is_eager)):
                continue
            node = rewriter.applied(line.node)
            if node is line.node or length(node) > LONGEST_LINE or key(node) == key(line.node):
                continue
            if not law.is_partial or self.aim.checker.keeps_a_value(line.node, node):
                is_forced |= law.is_eager and law not in self.shared
                yield Reached(node, line.cost + law.cost + length(node) / SYMBOLS_IN_A_STEP, law, line)


def _routine_work(side: _Side) -> list[Reached]:
    """The lines got by applying the first routine law that changes anything, until none does."""
    routine = [each for each in side.rewriters if each.law.is_eager or each.law.opens or each.law.rewrite in ROUTINE]
    # What the sheet knows goes before its definitions, and those before multiplying out.
    known = [each for each in side.rewriters if each.law.cost <= KNOWN and each not in routine]
    routine.sort(key=lambda each: (not each.law.is_eager, not each.law.opens, _rank(each.law)))
    lines, seen = [Reached(side.aim.start)], {key(side.aim.start)}
    while len(lines) <= MOST_ROUTINE_LINES:
        line = lines[-1]
        for each in (*known, *routine):
            law, node = each.law, each.applied(line.node)
            if key(node) in seen or length(node) > 2 * LONGEST_LINE:
                continue
            if each in known and not law.heads and length(node) >= length(line.node):
                continue
            if not law.is_partial or side.aim.checker.keeps_a_value(line.node, node):
                lines.append(Reached(node, line.cost + law.cost, law, line))
                seen.add(key(node))
                known = [other for other in known if other is not each or not law.heads]
                break
        else:
            break
    return lines


def routine_lines(setting: Setting, node: Node) -> list[Node]:
    """Where routine work leads from a tree, with no end in view. The lines are not checked."""
    checker, start = Checker(setting), indexed(node)
    sheet = SheetLaws(checker, (start, start), None)
    laws = [law for law in (*sheet.all(), *LAWS) if law.opens not in WRITTEN_OUT]
    side = _Side(Aim(checker, sheet.meanings, start, build.ZERO), laws)
    lines = [line.node for line in _routine_work(side)]
    # A sum is taken apart last, after its squares have been multiplied out, though it need not wait for that.
    (apart,) = (each for each in side.rewriters if each.law.rewrite is linearity)
    return [*lines, *map(apart.applied, lines)]


def _rank(law: Law) -> int:
    return ROUTINE.index(law.rewrite) if law.rewrite in ROUTINE else 0


def _by_routine(sides: list[_Side]) -> tuple[Reached, Reached] | None:
    """The first line that routine work on one side shares with that on the other, or with what the search reached."""
    for side in sides:
        for line in _routine_work(side):
            side.reached.setdefault(key(line.node), line)
    pairs = [(line, sides[1].reached[name]) for name, line in sides[0].reached.items() if name in sides[1].reached]
    return min(pairs, key=lambda pair: pair[0].cost + pair[1].cost, default=None)


def _meeting(sheet: SheetLaws, left: Node, right: Node, laws: Sequence[Law]) -> tuple[Reached, Reached] | None:
    ordered = sorted(laws, key=lambda law: not law.is_eager)
    sides = [_Side(Aim(sheet.checker, sheet.meanings, *ends), ordered) for ends in ((left, right), (right, left))]
    serial = count()
    pending = [(0.0, next(serial), place, Reached(end)) for place, end in enumerate((left, right))]
    best, least, work = None, float("inf"), MOST_WORK
    while pending and work > 0:
        _, _, place, line = heappop(pending)
        own, other = sides[place], sides[1 - place]
        if line.cost > own.reached[key(line.node)].cost or line.cost >= least:
            continue
        work -= length(line.node)
        for found in own.following(line):
            name = key(found.node)
            if name in own.reached and own.reached[name].cost <= found.cost:
                continue
            own.reached[name] = found
            # Short lines are likelier to be near the meeting.
            heappush(pending, (found.cost + length(found.node) / 12, next(serial), place, found))
            if name in other.reached and found.cost + other.reached[name].cost < least:
                least, work = found.cost + other.reached[name].cost, min(work, WORK_TO_IMPROVE)
                best = sides[0].reached[name], sides[1].reached[name]
    return best or _by_routine(sides)


def _shown(path: list[Reached], aim: Aim) -> Iterator[Reached]:
    """The path, with a line put in where what a law cites would not stand in the line before it."""
    for before, line in pairwise(path):
        assert line.law
        if first := line.law.first:
            between = Rewriter(first, aim).applied(before.node)
        elif (line.law.needs and not line.law.opens) or line.law.rewrite is cancel_inverses:
            first, between = _REGROUP, _regrouped(before.node, Rewriter(line.law, aim))
        if first and between is not before.node:
            yield Reached(between, before.cost, first)
        yield line


def _regrouped(node: Node, rewriter: Rewriter) -> Node:
    """With the scalars in front, in each product where they part the factors that the law is about."""

    def visit(part: Node) -> Node:
        inner = factors(part)[1:] if part.op == "matmul" else ()
        is_parted = any(product(factor).scalars and product(factor).chain for factor in inner)
        is_used = is_parted and rewriter.applied(part) is not part
        return product(part).node() if is_used and all(rewriter.applied(f) is f for f in factors(part)) else part

    return transform(node, visit)


def _moves(path: list[Reached], is_backwards: bool) -> list[Move]:
    moves = []
    for before, line in pairwise(path):
        assert line.law
        words = (is_backwards and line.law.backwards) or line.law.reason
        moves.append(
            Move(before.node if is_backwards else line.node, line.law, (words,) if isinstance(words, str) else words)
        )
    return moves[::-1] if is_backwards else moves


def _is_unreadable(node: Node) -> bool:
    """Whether it has a row of columns written out."""
    return any(part.op == "fold" and part.kind == "hcat" and not part.args[2].is_scalar for part in visible(node))


def _links(start: Node, moves: list[Move]) -> list[Link]:
    """A line for each move, but that small steps share one, as do definitions that stand side by side."""
    groups: list[list[Move]] = []
    for move in moves:
        group = groups[-1] if groups else []
        before = groups[-2][-1].node if len(groups) > 1 else start
        shown = {part.name or part.function for node in (before, move.node) for part in visible(node)}
        names = [own.law.opens for own in (*group, move)]
        # One law and then its reverse keep the line between them, where the sides meet.
        is_slight = move.law.is_minor and all(own.law is not move.law for own in group)
        is_shared = bool(group) and (
            _is_unreadable(group[-1].node)
            or (len(moves) > FEW_MOVES and all(own.reason == move.reason for own in group))
            or (len(moves) > FEW_MOVES and len(group) == 1 and group[0].law.is_minor and is_slight)
            or all((name.name if isinstance(name, Node) else name or None) in shown for name in names)
        )
        groups[-1:] = [[*group, move]] if is_shared or not group else [group, [move]]
    links = [Link("=", unshadowed(group[-1].node), _reason(group)) for group in groups]
    # Nobody splits a polynomial into many terms in order to factorise it.
    return [
        link
        for link, following in zip(links, [*links[1:], Link("=", start)])
        if (link.rule, following.rule) != (("split terms",), ("factorise",)) or len(terms(link.node)) <= MOST_SPLIT
    ]


def _reason(moves: list[Move]) -> Phrase:
    names = list(dict.fromkeys(move.law.opens for move in moves))
    if len(names) > 1 and all(names):
        return ("the definitions of ", *listed([(name,) for name in names]))
    return listed(list(dict.fromkeys(move.reason for move in moves)), "; ", "; ")


def _is_commuted(a: Node, b: Node) -> bool:
    """Whether they differ just in the order of scalar factors. Where one law gives both, that is the whole argument."""
    first, second = product(a), product(b)
    return first.scalars != second.scalars and set(first.scalars) == set(second.scalars) and not first.chain


class Route(NamedTuple):
    """The lines from each of two equal trees to one that they share."""

    left: list[Reached]
    right: list[Reached]

    @property
    def reversed(self) -> Route:
        return Route(self.right, self.left)

    @property
    def unmotivated_steps(self) -> int:
        """How many of its steps, read from the left, would bring in something from nowhere."""
        laws = [line.law for line in self.right if line.law]
        return sum(law.erases or (law.is_eager and "transpose" not in law.heads) for law in laws)

    def links(self) -> list[Link]:
        down, up = _moves(self.left, False), _moves(self.right, True)
        if down and up and down[-1].law is up[0].law and _is_commuted(down[-1].node, self.right[-1].node):
            down.append(Move(self.right[-1].node, _REGROUP, ("numbers commute",)))
        elif down and (not up or not down[-1].law.opens):
            down[-1] = down[-1]._replace(node=self.right[-1].node)
        links = _links(self.left[0].node, down + up) or [Link("=", self.right[0].node, ("rearrange",))]
        return [*links[:-1], links[-1]._replace(node=self.right[0].node)]

    def halves(self) -> tuple[Route, Route]:
        """A route from each tree to the shared line."""
        middle = [Reached((self.right if self.right[-1].law and self.right[-1].law.opens else self.left)[-1].node)]
        return Route(self.left, middle), Route(self.right, middle)


def _circular(sheet: SheetLaws, laws: list[Law]) -> set[str | Phrase]:
    """The reasons of the laws that the claim is just a case of."""
    setting = sheet.setting
    if setting.kind == "symmetric":
        sides = build.transpose(setting.stated[0]), setting.stated[0]
    elif setting.relation == "=":
        sides = setting.stated[0], setting.stated[1]
    else:
        return set()
    found = set()
    for start, end in (sides, sides[::-1]) if key(sides[0]) != key(sides[1]) else ():
        aim = Aim(sheet.checker, sheet.meanings, indexed(start), indexed(end))
        heads = {start.op, start.function, *[arg.op for arg in start.args]}
        named = [law for law in laws if not law.is_basic and not heads.isdisjoint(law.heads)]
        found |= {law.reason for law in named if key(Rewriter(law, aim).applied(aim.start)) == key(aim.target)}
    return found


def route(
    setting: Setting,
    left: Node,
    right: Node,
    spectrum: Spectrum | None = None,
    in_entries: bool = False,
    cites: bool = False,
    opens: bool = True,
) -> Route | None:
    """A short chain of named rewrites between two trees, each line of which the normal form has checked.

    It uses no law that the setting's claim is just a case of; or, with `cites`, only those. Without `opens`, it
    puts in no definition.
    """
    checker, ends = Checker(setting), (indexed(with_means(setting, left)), indexed(with_means(setting, right)))
    if max(map(length, ends)) > LONGEST_LINE:
        return None
    if key(ends[0]) == key(ends[1]):
        return Route([Reached(left)], [Reached(right)]) if checker.confirms(left, right) else None
    sheet = SheetLaws(checker, ends, spectrum)
    laws = [*sheet.all(), *LAWS, *[IN_ENTRIES] * (in_entries or any(part.op == "fold" for part in sheet.parts))]
    circular = _circular(sheet, laws)
    laws = [law for law in laws if (law.reason in circular) == cites and (opens or not law.opens)]
    found = _meeting(sheet, *ends, laws) if laws else None
    if not found:
        return None
    aims = [Aim(checker, sheet.meanings, *pair) for pair in (ends, ends[::-1])]
    paths = [[Reached(end), *_shown(last.path(), aim)] for end, last, aim in zip((left, right), found, aims)]
    lines = [line.node for line in (*paths[0], *paths[1][::-1])]
    return Route(*paths) if all(starmap(checker.confirms, pairwise(lines))) else None
