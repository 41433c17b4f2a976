"""A best-first search from both sides of an equation, until a line is reached from each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from derive.core.steps import Link, Phrase
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim, Checker
from derive.explain.proofs.rewriting.laws import IN_ENTRIES, LAWS, Law, Rewriter
from derive.explain.proofs.rewriting.sheet_laws import SheetLaws, indexed
from derive.explain.proofs.rewriting.written import key, length, unshadowed, visible
from derive.prove.setting import Setting

# The symbols in all the lines that one search may rewrite, and in those after it has found a first chain.
MOST_WORK, WORK_TO_IMPROVE = 3_000, 250
LONGEST_LINE = 110
# A line of this many symbols costs the reader as much as one more step.
SYMBOLS_IN_A_STEP = 50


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
        parts = visible(line.node)
        heads = {part.op for part in parts} | {part.function for part in parts}
        is_forced = False
        for rewriter in self.rewriters:
            law = rewriter.law
            if (law.heads and heads.isdisjoint(law.heads)) or (is_forced and (law.heads or law.is_eager)):
                continue
            node = rewriter.applied(line.node)
            if key(node) == key(line.node) or length(node) > LONGEST_LINE:
                continue
            if not law.is_partial or self.aim.checker.keeps_a_value(line.node, node):
                is_forced |= law.is_eager and law not in self.shared
                yield Reached(node, line.cost + law.cost + length(node) / SYMBOLS_IN_A_STEP, law, line)


def _meeting(checker: Checker, left: Node, right: Node, laws: Sequence[Law]) -> tuple[Reached, Reached] | None:
    ordered = sorted(laws, key=lambda law: not law.is_eager)
    sides = [_Side(Aim(checker, left, right), ordered), _Side(Aim(checker, right, left), ordered)]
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
    return best


def _moves(down: Reached, up: Reached) -> list[Move]:
    """The steps down from the left side and back up to the right."""

    def reason(law: Law, is_backwards: bool) -> Phrase:
        words = (is_backwards and law.backwards) or law.reason
        return (words,) if isinstance(words, str) else words

    moves = [Move(line.node, line.law, reason(line.law, False)) for line in down.path() if line.law]
    if moves and not moves[-1].law.substitutes:
        moves[-1] = moves[-1]._replace(node=up.node)
    back = [line for line in up.path()[::-1]]
    return moves + [Move(line.before.node, line.law, reason(line.law, True)) for line in back if line.law and line.before]


def _links(moves: list[Move]) -> list[Link]:
    """A line for each move, but that two small steps, or two definitions, share one."""
    links: list[Link] = []
    last = None
    for move in moves:
        if last and last.reason == move.reason and move.law.is_minor:
            links[-1] = links[-1]._replace(node=move.node)
        elif last and last.law.is_minor and move.law.is_minor:
            links[-1], last = Link("=", move.node, (*last.reason, "; ", *move.reason)), None
        else:
            links.append(Link("=", move.node, move.reason))
            last = move
    return links


def rewrites(setting: Setting, left: Node, right: Node, is_claim: bool = False) -> list[Link] | None:
    """The checked lines from one tree to an equal one; None if no short chain is found.

    With `is_claim`, a law is not cited as the whole proof of itself.
    """
    checker, ends = Checker(setting), (indexed(left), indexed(right))
    if max(map(length, ends)) > LONGEST_LINE:
        return None
    if key(ends[0]) == key(ends[1]):
        return [Link("=", right, ("rearrange",))] if checker.are_equal(left, right) else None
    sheet = SheetLaws(checker, *ends)
    laws = [*sheet.all(), *LAWS, *[IN_ENTRIES] * any(part.op in ("fold", "index") for part in sheet.parts)]
    found = _meeting(checker, *ends, laws)
    moves = _moves(*found) if found else []
    if is_claim and len(moves) == 1 and not moves[0].law.is_basic:
        others = [law for law in laws if law.reason != moves[0].law.reason]
        found = _meeting(checker, *ends, list(dict.fromkeys([*others, IN_ENTRIES])))
        moves = _moves(*found) if found else moves
    if not moves:
        return None
    links = [link._replace(node=unshadowed(link.node)) for link in _links(moves)]
    links[-1] = links[-1]._replace(node=right)
    lines = [left, *[link.node for link in links]]
    return links if all(map(checker.are_equal, lines, lines[1:])) else None
