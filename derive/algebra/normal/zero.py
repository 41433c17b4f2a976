"""Whether a polynomial is zero for all values: by its normal form, by cases, or term by term under a sum."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations, islice, permutations, product

from derive.algebra.normal import completion, factoring, rebuild, reduction, scalars, signs, sums
from derive.algebra.normal.context import Context
from derive.algebra.normal.poly import Atom, Monomial, Poly

Case = tuple[Poly, int]
INDICATORS = ("delta", "above", "order")
MOST_SPLITS = 8
MOST_READINGS = 3


def vanishes(ctx: Context, p: Poly, splits: int = MOST_SPLITS) -> bool:
    """Whether p is shown to be zero for all values, with at most `splits` nested case splits."""
    if not p:
        return True
    if any(parts > 1 for parts in ctx.angle_parts.values()):
        p = rebuild.refresh(ctx, p)
    p = reduction.settle(ctx, p)
    if not p:
        return True
    # Where an indicator is zero, a denominator beside it may be too, so they are settled before it is cleared.
    if indicators := p.nested(*INDICATORS):
        return _in_each(ctx, p, cases(ctx, indicators[0]), splits)
    cleared = factoring.numerator(p)
    if cleared != p:
        ctx.note("put over a common denominator")
        cleared = factoring.numerator(reduction.settle(ctx, cleared))
    if not cleared or not reduction.canonical(ctx, cleared) or signs.holds(ctx, cleared, signs.NIL):
        return True
    if kink := next(iter(kinks(p)), None):
        ctx.note("by cases")
        return _in_each(ctx, p, cases(ctx, kink), splits)
    if splits and (choices := alternatives(ctx, p)):
        ctx.note("each case of the assumption")
        return _in_each(ctx, p, choices, splits)
    has_equations = any(known.general and known.signs == signs.NIL for known in ctx.scope.known)
    if splits and (has_equations or any(_may_cancel(inner) for atom in cleared.atoms for inner in atom.support)):
        for _, body in summands(ctx, cleared, 1):
            if vanishes(ctx, body, max(splits - 3, 0)):
                return True
    if splits >= MOST_SPLITS - 1 and "system" in ctx.scope.memory:
        for doubt in completion.system(ctx).doubts[:1]:
            if not doubt.indices and not signs.holds(ctx, doubt, signs.NONZERO):
                return _in_each(ctx, p, [(doubt, signs.NONZERO), (doubt, signs.NIL)], splits)
    return False


def _may_cancel(atom: Atom) -> bool:
    """Whether, under a sum, the atom may hide a cancellation."""
    return bool(atom.indices) and (atom.kind in ("base", "abs", "sign", "function", "delta", "above", "order"))


def kinks(p: Poly) -> list[Atom]:
    """The atoms that change form at zero, simplest first."""
    found = [atom for atom in p.nested("abs", "sign", "function") if atom.operation in ("abs", "sign", "pinv")]
    return sorted(found, key=lambda atom: len(atom.support))


def alternatives(ctx: Context, p: Poly) -> list[Case]:
    """The cases of an assumed disjunction, or of a product assumed zero, that is relevant to p."""
    found = list(ctx.scope.choices)
    for known in signs.instances(ctx, p):
        if known.signs == signs.NIL:
            found.append([(part, signs.NIL) for part, k in factoring.factor(ctx, known.poly)[1].items() if k > 0])
    for choices in found:
        bears = any(p.mentions(atom) for subject, _ in choices for atom in subject.atoms)
        if len(choices) > 1 and bears and not any(signs.holds(ctx, *case) for case in choices):
            return choices
    return []


def _in_each(ctx: Context, p: Poly, choices: list[Case], splits: int) -> bool:
    if not splits:
        return False
    for case in choices:
        with supposing(ctx, case):
            if not is_impossible(ctx) and not vanishes(ctx, restricted(ctx, p), splits - 1):
                return False
    return True


def cases(ctx: Context, atom: Atom) -> list[Case]:
    """Cases that cover everything, in each of which the atom has a simpler form."""
    p = atom.arg
    if atom.kind == "above":
        return [(p, signs.NONNEGATIVE), (-p - 1, signs.NONNEGATIVE)]
    if atom.kind == "abs":
        return [(p, signs.NONNEGATIVE), (p, signs.NEGATIVE)]
    is_two_way = atom.kind in ("delta", "function")
    choices = [signs.NIL, signs.NONZERO] if is_two_way else [signs.NEGATIVE, signs.NIL, signs.POSITIVE]
    return [(p, choice) for choice in choices if choice & signs.sign(ctx, p)]


@contextmanager
def supposing(ctx: Context, case: Case) -> Iterator[None]:
    """Opens a case in which a polynomial has the given signs."""
    p, allowed = case
    left = signs.sign(ctx, p) & allowed
    with ctx.case():
        if not left or _closes_a_circle(ctx, p, left):
            ctx.scope.known.append(signs.Known(p, 0))
        elif left == signs.NIL:
            ctx.scope.known = [known for known in ctx.scope.known if known.general or known.poly not in (p, -p)]
            reduction.assume_zero(ctx, p)
        else:
            signs.learn(ctx, p, allowed)
            for known in list(signs.instances(ctx, p)):
                if any(atom.arg in (p, -p) for atom in kinks(known.poly)):
                    signs.learn(ctx, rebuild.refresh(ctx, known.poly), known.signs, (), known.reason)
        yield


def _closes_a_circle(ctx: Context, p: Poly, allowed: int) -> bool:
    """Whether the case and two known inequalities add up to 0 > 0, as c > a does with a ≥ b and b ≥ c."""
    sides = {signs.POSITIVE: 1, signs.NONNEGATIVE: 1, signs.NEGATIVE: -1, signs.NONPOSITIVE: -1}
    recent = [known for known in ctx.scope.known[-MOST_SPLITS:] if not known.general and known.signs in sides]
    return allowed in sides and any(
        not (allowed & a.signs & b.signs & signs.NIL)
        and not p * sides[allowed] + a.poly * sides[a.signs] + b.poly * sides[b.signs]
        for a, b in combinations(recent, 2)
    )


def is_impossible(ctx: Context) -> bool:
    """Whether the facts of this case contradict one another."""
    return any(not known.signs for known in ctx.scope.known if not known.general)


def restricted(ctx: Context, p: Poly) -> Poly:
    """p simplified under the facts of the current case."""
    return rebuild.refresh(ctx, reduction.settle(ctx, p))


def summands(ctx: Context, p: Poly, count: int) -> Iterator[tuple[list[Atom], Poly]]:
    """Ways to write p as one sum over `count` indices of one range. Two indices play symmetric parts."""
    sizes = dict.fromkeys(label.arg for atom in p.atoms if atom.kind == "sum" for label in atom.bound)
    found = []
    for size in sizes:
        indices = [ctx.index(size) for _ in range(count)]
        choices = [_readings(ctx, term, indices) for term in p.terms]
        if all(choices):
            found.append((-sum(score for readings in choices for score, _ in readings[:1]), indices, choices))
    for _, indices, choices in sorted(found, key=lambda entry: entry[0]):
        for choice in islice(product(*choices), MOST_READINGS):
            yield indices, Poly.total(body * c for (_, body), c in zip(choice, p.terms.values()))


def _readings(ctx: Context, term: Monomial, indices: list[Atom]) -> list[tuple[int, Poly]]:
    """Summands whose sum over the indices is the term, best first: an index inside a function is the best to free."""
    size = indices[0].arg
    bound, body = sums.flattened(ctx, term)
    fitting = [index for index in bound if index.arg == size]
    missing = max(len(indices) - len(fitting), 0)
    if missing and not signs.holds(ctx, size, signs.POSITIVE):
        return []
    scored = []
    for chosen in combinations(fitting, len(indices) - missing):
        touching = [atom for atom in body.atoms for index in chosen if index in atom.indices]
        scored.append((sum(4 if atom.kind != "entry" else 1 for atom in touching), chosen))
    readings: dict[Poly, int] = {}
    for score, chosen in sorted(scored, key=lambda pair: -pair[0])[: 2 * MOST_READINGS]:
        inner = sums.summed(ctx, [index for index in bound if index not in chosen], body)
        orders = list(permutations(indices))
        parts = [rebuild.substitute(ctx, inner, {a: b.poly for a, b in zip(chosen, order)}) for order in orders]
        readings.setdefault(Poly.total(parts) / len(orders) * scalars.power(ctx, size, -missing), score)
    return [(score, reading) for reading, score in readings.items()]
