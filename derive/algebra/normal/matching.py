"""Applies the rules for words inside indexed sums, wherever a run of factors is a matrix product."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.normal import completion, signs, sums, words
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import ONE, Atom, Monomial, Number, Poly, rank

Powers = dict[Atom, Number]
# Rearrangements of one term that are searched for one that a rule shortens.
MOST_REARRANGEMENTS = 16


def reduced(ctx: Context, term: Monomial) -> Poly:
    """The term with the rules applied until none fits."""
    if not may_reduce(ctx, term):
        return Poly({term: 1})
    memory = ctx.scope.memory
    key = ("reduced", term, len(completion.system(ctx).rules))
    if key not in memory:
        memory[key] = Poly({term: 1}), []
        start = len(ctx.rules)
        result = rewritten(ctx, term)
        if result is not None:
            result = Poly.total(reduced(ctx, other) * c for other, c in result.terms.items())
            memory[key] = result, ctx.rules[start:]
    else:
        ctx.rules += dict.fromkeys(memory[key][1])
    return memory[key][0]


def may_reduce(ctx: Context, term: Monomial) -> bool:
    return bool(ctx.scope.relations) or any(_holds_relations(ctx, atom) for atom, _ in term)


def _holds_relations(ctx: Context, atom: Atom) -> bool:
    if ("relations", atom) not in ctx.memory:
        ctx.memory["relations", atom] = atom.kind == "sum" and any(map(completion.has_relations, atom.support))
    return ctx.memory["relations", atom]


def rewritten(ctx: Context, term: Monomial) -> Poly | None:
    """The term after one rule, or None if none makes it simpler."""
    forms: dict[Monomial, tuple[Number, tuple[str, ...]]] = {term: (1, ())}
    pending = [term]
    while pending:
        form = pending.pop(0)
        scale, reasons = forms[form]
        for rule, result in _rewrites(ctx, form):
            if rule.is_level and len(rule.rest) == 1 and len(result.terms) == 1:
                (other,) = result.terms
                if other not in forms and len(forms) < MOST_REARRANGEMENTS:
                    forms[other] = scale * result.lead, reasons + rule.reasons
                    pending.append(other)
            elif not rule.is_level or all(rank(other) < rank(term) for other in result.terms):
                ctx.rules += reasons + rule.reasons
                return result * scale
    best = min(forms, key=rank)
    ctx.rules += forms[best][1]
    return None if best == term else Poly({best: forms[best][0]})


def _rewrites(ctx: Context, term: Monomial) -> Iterator[tuple[completion.Rule, Poly]]:
    system = completion.system(ctx)
    bound, body = sums.flattened(ctx, term)
    if len(body.terms) != 1:
        return
    ((factors, scale),) = body.terms.items()
    present = dict.fromkeys(atom.matrix for atom, _ in factors if atom.kind == "entry")
    for matrix in present:
        system.include(matrix)
    rules = [rule for rule in system.rules.values() if not words.is_broken(rule.lead)]
    reversed_rules = [
        completion.Rule(word, {rule.lead: c}, rule.reasons)
        for rule in rules
        if rule.is_level and len(rule.rest) == 1
        for word, c in rule.rest.items()
        if c in (ONE, -ONE) and not words.is_broken(word)
    ]
    for rule in sorted(rules, key=lambda rule: rule.is_level) + reversed_rules:
        if all(own.atom is None or own.atom in present for own in rule.lead):
            for path, left in _Matcher(ctx, bound).matches(rule.lead, dict(factors)):
                rest = words.as_matrix(ctx, rule.rest, rule.lead[0].rows, rule.lead[-1].cols).at(path[0], path[-1])
                kept = [index for index in bound if index.poly not in _inner(rule.lead, path)]
                yield rule, sums.summed(ctx, kept, Poly.product(left.items(), scale) * rest)


def _inner(word: words.Word, path: list[Poly]) -> list[Poly]:
    """The indices that the product sums over. A diagonal letter has the same index on both sides."""
    return [place for own, place in zip(word, path[1:]) if not own.is_diagonal][:-1]


class _Matcher:
    def __init__(self, ctx: Context, bound: list[Atom]) -> None:
        self.ctx, self.bound = ctx, bound

    def matches(self, word: words.Word, powers: Powers) -> Iterator[tuple[list[Poly], Powers]]:
        """The index before each letter and after the last, and the factors that are left."""
        if all(own.is_diagonal or not own.body.atoms for own in word):
            return
        self.ctx.spend(len(powers) / 4)
        for start in self._places(word[0].rows, powers):
            for path, left in self._extend(word, [start], powers):
                inner = _inner(word, path)
                used = {index for atom in left for index in atom.indices} | {*path[0].indices, *path[-1].indices}
                used.update(index for own in word for index in own.body.indices)
                if len(set(inner)) == len(inner) and all(p.atom in self.bound and p.atom not in used for p in inner):
                    sizes = [own.cols for own in word if not own.is_diagonal]
                    if all(place.atoms[0].arg == size for place, size in zip(inner, sizes)):
                        yield path, left

    def _places(self, size: Poly, powers: Powers) -> list[Poly]:
        if size == ONE:
            return [ONE]
        places = [index.poly for atom in powers for index in atom.indices]
        places += [slot for atom in powers if atom.kind == "entry" for slot in atom.args[1:]]
        return [place for place in dict.fromkeys(places) if signs.within(self.ctx, place, size)]

    def _extend(self, word: words.Word, path: list[Poly], powers: Powers) -> Iterator[tuple[list[Poly], Powers]]:
        if not word:
            yield path, powers
            return
        self.ctx.spend()
        for place in self._next(word[0], path[-1], powers):
            left = _without(powers, word[0].at(path[-1], place))
            if left is not None:
                yield from self._extend(word[1:], [*path, place], left)

    def _next(self, letter: words.Letter, here: Poly, powers: Powers) -> list[Poly]:
        if letter.is_diagonal:
            return [here]
        if letter.atom is None:
            return self._places(letter.cols, powers)
        slots = [atom.args[1:] for atom in powers if atom.kind == "entry" and atom.arg.atom is letter.atom]
        ahead = [b for pair in slots for a, b in (pair, pair[::-1]) if a == here]
        return [place for place in dict.fromkeys(ahead) if signs.within(self.ctx, place, letter.cols)]


def _without(powers: Powers, p: Poly) -> Powers | None:
    """The factors less those of p, if p is a product of some of them."""
    if list(p.terms.values()) != [1]:
        return None
    left = dict(powers)
    for atom, exponent in next(iter(p.terms)):
        if left.get(atom, 0) / exponent < 1:
            return None
        left[atom] -= exponent
    return {atom: exponent for atom, exponent in left.items() if exponent}
