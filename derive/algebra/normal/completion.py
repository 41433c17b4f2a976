"""Knuth–Bendix completion: rewrite rules for words, from the equations of each inverse, up to a bounded length."""

from __future__ import annotations

import heapq
from itertools import count
from typing import NamedTuple

from derive.algebra.normal import inverses, matrices, scalars, signs, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Poly, add_term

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
    is_power = (atom.kind, atom.name) == ("derived", "matpow")
    return is_power or atom.kind in ("inv", "pinv") or "orthogonal" in atom.properties


def system(ctx: Context) -> System:
    if "system" not in ctx.scope.memory:
        created = ctx.scope.memory["system"] = System(ctx)
        for relation in ctx.scope.relations:
            created.assume(relation)
    return ctx.scope.memory["system"]


class System:
    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.rules: dict[words.Word, Rule] = {}
        # Leading coefficients that may be zero, so that their relations could not be made into rules.
        self.doubts: list[Poly] = []
        self._included: set[Atom] = set()
        self._queue: list[tuple[int, int, words.Words, tuple[str, ...]]] = []
        self._tie_breaker = count()
        self._longest = 0

    def assume(self, relation: matrices.Matrix) -> None:
        values = {old.atom: new for old, new in self.ctx.scope.replacements if old.atom and old.atom.kind == "symbol"}
        terms = words.read(relation.map(lambda p: self.ctx.substitute(p, values)), settled=False)
        self._include_letters(terms, True)
        self._add_relation(terms, signs.ASSUMED)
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
            other = words.transposed_terms(own)
        left, right = words.product(other, own), words.product(own, other)
        if atom.kind == "derived":
            self._add_relation(_minus(left, right), "powers of a matrix commute")
        elif atom.kind != "pinv":
            reason = _INVERSE if atom.kind == "inv" else "orthogonality"
            self._add_relation(_minus(left, unit), reason)
            self._add_relation(_minus(right, unit), reason)
        else:
            for a, b in ((words.product(left, other), other), (words.product(right, own), own)):
                self._add_relation(_minus(a, b), "the Penrose equations")
            for square, wanted in ((left, "full column rank"), (right, "full row rank")):
                self._add_relation(_minus(square, words.transposed_terms(square)), "the Penrose equations")
                if wanted in atom.properties:
                    self._add_relation(_minus(square, unit), "full rank")
        self._complete()

    def _include_letters(self, terms: words.Words, cancels: bool) -> None:
        """With `cancels`, an invertible letter brings its inverse, so that it can be cancelled."""
        for own in dict.fromkeys(own for word in terms for own in word):
            if own.atom:
                self.include(own.atom)
                if own.atom.kind == "letter" and own.has("invertible") and cancels:
                    self._include_letters(words.read(inverses.inverse(self.ctx, own.matrix), settled=False), False)

    def _add_relation(self, terms: words.Words, reason: str) -> None:
        self._longest = max([self._longest, *map(len, terms)])
        for relation in (terms, words.transposed_terms(terms)):
            heapq.heappush(self._queue, (0, next(self._tie_breaker), relation, (reason,)))

    def _complete(self) -> None:
        overlaps = 0
        while self._queue and (not self._queue[0][0] or (overlaps < OVERLAPS and len(self.rules) < MOST_RULES)):
            length, _, terms, reasons = heapq.heappop(self._queue)
            overlaps += bool(length)
            used = dict.fromkeys(reasons)
            rule = self._orient(self._reduce(terms, used), tuple(used))
            if rule:
                self._add_rule(rule)

    def _reduce(self, terms: words.Words, used: dict[str, None]) -> words.Words:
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
                    add_term(pending, word[:start] + middle + word[end:], coefficient * scale)
            elif len(coefficient.terms) == 1 or (coefficient := scalars.lowest_terms(self.ctx, coefficient)):
                done[word] = coefficient
        return done

    def _orient(self, terms: words.Words, reasons: tuple[str, ...]) -> Rule | None:
        lead = max(terms, key=words.order, default=())
        if not lead:
            return None
        if not signs.holds(self.ctx, terms[lead], signs.NONZERO):
            self.doubts.append(terms[lead])
            return None
        scale = -scalars.power(self.ctx, terms[lead], -1)
        return Rule(lead, {word: c * scale for word, c in terms.items() if word != lead}, reasons)

    def _add_rule(self, rule: Rule) -> None:
        size = len(rule.lead)
        for lead in [lead for lead in self.rules if any(lead[k : k + size] == rule.lead for k in range(len(lead)))]:
            old = self.rules.pop(lead)
            heapq.heappush(self._queue, (0, next(self._tie_breaker), _minus({lead: ONE}, old.rest), old.reasons))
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
                reasons = tuple(dict.fromkeys(_COMBINED if why == _INVERSE else why for why in a.reasons + b.reasons))
                heapq.heappush(self._queue, (length, next(self._tie_breaker), _minus(first, second), reasons))


def _minus(a: words.Words, b: words.Words) -> words.Words:
    terms = dict(a)
    for word, coefficient in b.items():
        add_term(terms, word, -coefficient)
    return terms
