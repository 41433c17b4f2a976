"""Rewrite rules for words, from what defines each inverse, and their consequences up to a bounded length."""

from __future__ import annotations

import heapq
from itertools import count
from typing import NamedTuple

from derive.algebra.normal import inverses, matrices, scalars, signs, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Poly

# Overlaps that are looked at after each new matrix, and how much longer than the longest relation they may be.
OVERLAPS = 150
EXTRA_LETTERS = 3
MOST_RULES = 70
_INVERSE, _COMBINED = "the definition of the inverse", "push a factor through an inverse"


class Rule(NamedTuple):
    lead: words.Word
    rest: words.Words
    reasons: tuple[str, ...]

    @property
    def is_level(self) -> bool:
        """Whether it only rearranges letters, as (AA†)ᵀ = AA† does."""
        return any(words.level(word) == words.level(self.lead) for word in self.rest)


def has_relations(atom: Atom) -> bool:
    return (
        atom.kind in ("inv", "pinv")
        or "orthogonal" in atom.properties
        or (atom.kind, atom.name) == ("derived", "matpow")
    )


def system(ctx: Context) -> System:
    if "system" not in ctx.scope.memory:
        made = ctx.scope.memory["system"] = System(ctx)
        for relation in ctx.scope.relations:
            made.assume(relation)
    return ctx.scope.memory["system"]


class System:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.rules: dict[words.Word, Rule] = {}
        # Scalars whose being zero or not decides which way a relation can be used.
        self.doubts: list[Poly] = []
        self._included: set[Atom] = set()
        self._queue: list[tuple[int, int, words.Words, tuple[str, ...]]] = []
        self._ticket = count()
        self._longest = 0

    def assume(self, relation: matrices.Matrix) -> None:
        terms = words.read(relation, settled=False)
        self._include_letters(terms, True)
        self._state(terms, signs.ASSUMED)
        self._complete()

    def include(self, atom: Atom) -> None:
        if atom in self._included or not has_relations(atom):
            return
        self._included.add(atom)
        ctx = self.ctx
        own = words.read(matrices.view(ctx, atom), settled=False)
        unit: words.Words = {(): ONE}
        if atom.kind != "letter":
            other = words.read(matrices.view(ctx, atom.args[2].atoms[0]), settled=False)
            self._include_letters(other, atom.kind == "pinv")
        else:
            other = _transposed(own)
        left, right = words.product(other, own), words.product(own, other)
        if atom.kind == "derived":
            self._state(_minus(left, right), "powers of a matrix commute")
        elif atom.kind != "pinv":
            reason = _INVERSE if atom.kind == "inv" else "orthogonality"
            self._state(_minus(left, unit), reason)
            self._state(_minus(right, unit), reason)
        else:
            for a, b in ((words.product(left, other), other), (words.product(right, own), own)):
                self._state(_minus(a, b), "the Penrose equations")
            for square, wanted in ((left, "full column rank"), (right, "full row rank")):
                self._state(_minus(square, _transposed(square)), "the Penrose equations")
                if wanted in atom.properties:
                    self._state(_minus(square, unit), "full rank")
        self._complete()

    def _include_letters(self, terms: words.Words, cancels: bool) -> None:
        """With `cancels`, an invertible letter brings its inverse, so that it can be cancelled."""
        for own in dict.fromkeys(own for word in terms for own in word):
            if own.atom:
                self.include(own.atom)
                if own.atom.kind == "letter" and own.has("invertible") and cancels:
                    self._include_letters(words.read(inverses.inverse(self.ctx, own.matrix), settled=False), False)

    def _state(self, terms: words.Words, reason: str) -> None:
        self._longest = max([self._longest, *map(len, terms)])
        for relation in (terms, _transposed(terms)):
            heapq.heappush(self._queue, (0, next(self._ticket), relation, (reason,)))

    def _complete(self) -> None:
        overlaps = 0
        while self._queue and (not self._queue[0][0] or (overlaps < OVERLAPS and len(self.rules) < MOST_RULES)):
            length, _, terms, reasons = heapq.heappop(self._queue)
            overlaps += bool(length)
            used = dict.fromkeys(reasons)
            rule = self._oriented(self._reduced(terms, used), tuple(used))
            if rule:
                self._adopt(rule)

    def _reduced(self, terms: words.Words, used: dict[str, None]) -> words.Words:
        pending, done = dict(terms), {}
        while pending:
            self.ctx.spend(1 + len(pending) / 4)
            word = max(pending, key=words.order)
            coefficient = pending.pop(word)
            spans = ((start, end) for end in range(1, len(word) + 1) for start in range(end))
            start, end = next((span for span in spans if word[span[0] : span[1]] in self.rules), (0, 0))
            if end:
                rule = self.rules[word[start:end]]
                used.update(dict.fromkeys(rule.reasons))
                for middle, scale in rule.rest.items():
                    words.add(pending, word[:start] + middle + word[end:], coefficient * scale)
            elif len(coefficient.terms) == 1 or (coefficient := scalars.lowest_terms(self.ctx, coefficient)):
                done[word] = coefficient
        return done

    def _oriented(self, terms: words.Words, reasons: tuple[str, ...]) -> Rule | None:
        lead = max(terms, key=words.order, default=())
        if not lead:
            return None
        if not signs.holds(self.ctx, terms[lead], signs.NONZERO):
            self.doubts.append(terms[lead])
            return None
        scale = -scalars.power(self.ctx, terms[lead], -1)
        return Rule(lead, {word: c * scale for word, c in terms.items() if word != lead}, reasons)

    def _adopt(self, rule: Rule) -> None:
        size = len(rule.lead)
        for lead in [lead for lead in self.rules if any(lead[k : k + size] == rule.lead for k in range(len(lead)))]:
            old = self.rules.pop(lead)
            heapq.heappush(self._queue, (0, next(self._ticket), _minus({lead: ONE}, old.rest), old.reasons))
        self.rules[rule.lead] = rule
        for other in self.rules.values():
            self._overlap(rule, other)
            if other is not rule:
                self._overlap(other, rule)

    def _overlap(self, a: Rule, b: Rule) -> None:
        for shared in range(1, min(len(a.lead), len(b.lead))):
            length = len(a.lead) + len(b.lead) - shared
            if a.lead[-shared:] == b.lead[:shared] and length <= self._longest + EXTRA_LETTERS:
                first = words.product(a.rest, {b.lead[shared:]: ONE})
                second = words.product({a.lead[:-shared]: ONE}, b.rest)
                reasons = tuple(
                    dict.fromkeys(_COMBINED if reason == _INVERSE else reason for reason in a.reasons + b.reasons)
                )
                heapq.heappush(self._queue, (length, next(self._ticket), _minus(first, second), reasons))


def _transposed(terms: words.Words) -> words.Words:
    return {words.transposed(word): coefficient for word, coefficient in terms.items()}


def _minus(a: words.Words, b: words.Words) -> words.Words:
    terms = dict(a)
    for word, coefficient in b.items():
        words.add(terms, word, -coefficient)
    return terms
