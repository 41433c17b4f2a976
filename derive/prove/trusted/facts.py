"""Inequalities that have been established, and the rules of logic and arithmetic that give new ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from derive.algebra.normal import matrices, rebuild, scalars, signs, sums, zero
from derive.algebra.normal.context import Context, Knowledge
from derive.algebra.normal.matrices import Matrix
from derive.algebra.normal.poly import Atom, Poly, multiply

SEAL = object()


@dataclass(frozen=True, eq=False)
class Fact:
    """`poly` is positive, or not negative, wherever the facts of `scope` hold."""

    seal: object
    poly: Poly
    is_strict: bool
    rule: str
    scope: Knowledge
    premises: tuple[Fact, ...] = ()
    # What the rule was applied to, for the printed proof.
    details: tuple = ()

    def __post_init__(self) -> None:
        if self.seal is not SEAL:
            raise TypeError("only the rules of the core make facts")


# A search for the fact p ≥ 0, or p > 0 if the flag is set.
Prove = Callable[[Poly, bool], Fact | None]


def sealed(ctx: Context, p: Poly, is_strict: bool, rule: str, premises: Sequence[Fact] = (), *details: object) -> Fact:
    return Fact(SEAL, p, is_strict, rule, ctx.scope, tuple(premises), details)


def _require_in_scope(ctx: Context, *facts: Fact) -> None:
    if not all(any(fact.scope is scope for scope in ctx.scopes) for fact in facts):
        raise TypeError("a fact of one case was used outside it")


def prove_checked(ctx: Context, prove: Prove, p: Poly, is_strict: bool) -> Fact | None:
    """The result of `prove`, after checking that it is the fact asked for and holds in the current case."""
    fact = prove(p, is_strict)
    if fact is None or fact.poly != p or (is_strict and not fact.is_strict):
        return None
    _require_in_scope(ctx, fact)
    return fact


def prove_all(ctx: Context, prove: Prove, polys: Iterable[Poly], is_strict: bool) -> list[Fact] | None:
    """A checked fact for each polynomial; None at the first that has no proof."""
    found = []
    for p in polys:
        if not (fact := prove_checked(ctx, prove, p, is_strict)):
            return None
        found.append(fact)
    return found


def by_signs(ctx: Context, p: Poly, is_strict: bool = False) -> Fact | None:
    """p ≥ 0, or p > 0 if strict, when the signs of its parts show it without a search."""
    if not signs.holds(ctx, p, signs.POSITIVE if is_strict else signs.NONNEGATIVE):
        return None
    return sealed(ctx, p, signs.holds(ctx, p, signs.POSITIVE), "signs")


def square(ctx: Context, p: Poly) -> Fact:
    return sealed(ctx, p * p, signs.holds(ctx, p, signs.NONZERO), "square", (), p)


def product(ctx: Context, facts: Sequence[Fact]) -> Fact:
    _require_in_scope(ctx, *facts)
    return sealed(ctx, multiply(fact.poly for fact in facts), all(fact.is_strict for fact in facts), "product", facts)


def total(ctx: Context, facts: Sequence[Fact]) -> Fact:
    _require_in_scope(ctx, *facts)
    return sealed(ctx, Poly.total(fact.poly for fact in facts), any(fact.is_strict for fact in facts), "total", facts)


def restated(ctx: Context, p: Poly, fact: Fact) -> Fact | None:
    """The same fact about p, if p equals the fact's polynomial."""
    _require_in_scope(ctx, fact)
    if p == fact.poly:
        return fact
    return sealed(ctx, p, fact.is_strict, "restated", [fact]) if zero.vanishes(ctx, p - fact.poly) else None


def special_indices(ctx: Context) -> set[Atom]:
    """The indices that the facts of the current case constrain."""
    special = {index for known in ctx.scope.known for index in known.poly.indices if index not in known.general}
    return special | {index for pair in ctx.scope.replacements for side in pair for index in side.indices}


def summed(ctx: Context, indices: Sequence[Atom], fact: Fact) -> Fact | None:
    """The sum of a fact over the indices; None if the current case constrains one of them."""
    _require_in_scope(ctx, fact)
    if special_indices(ctx).intersection(indices):
        return None
    is_strict = fact.is_strict and all(signs.holds(ctx, index.arg, signs.POSITIVE) for index in indices)
    return sealed(ctx, sums.summed(ctx, indices, fact.poly), is_strict, "summed", [fact], *indices)


def by_cases(
    ctx: Context, p: Poly, is_strict: bool, subject: Poly, choices: Sequence[int], prove: Prove
) -> Fact | None:
    """Proves p in one case for each set of signs in `choices`, which must cover the signs that `subject` can have."""
    if signs.sign(ctx, subject) & ~reduce(or_, choices):
        return None
    return _in_each(ctx, p, is_strict, [(subject, choice) for choice in choices], prove)


def by_alternatives(ctx: Context, p: Poly, is_strict: bool, prove: Prove) -> Fact | None:
    """Proves p in each case of an assumed disjunction."""
    cases = zero.alternatives(ctx, p)
    return _in_each(ctx, p, is_strict, cases, prove) if cases else None


def _in_each(ctx: Context, p: Poly, is_strict: bool, cases: Sequence[zero.Case], prove: Prove) -> Fact | None:
    found = []
    for case in cases:
        with zero.supposing(ctx, case):
            if not zero.is_impossible(ctx):
                fact = prove_checked(ctx, prove, zero.restricted(ctx, p), is_strict)
                if fact is None:
                    return None
                found.append((case, fact))
    return sealed(ctx, p, is_strict, "cases", [fact for _, fact in found], *[case for case, _ in found])


def by_monotonicity(ctx: Context, function: str, a: Poly, b: Poly, is_strict: bool, prove: Prove) -> Fact | None:
    """a ≥ b, because the square, exp or log of a is at least that of b."""
    premises = prove_all(ctx, prove, {"square": [a], "exp": [], "log": [a, b]}[function], function == "log")
    if premises is None:
        return None
    image = {"square": lambda ctx, p: p * p, "exp": scalars.exp, "log": scalars.log}[function]
    fact = prove_checked(ctx, prove, image(ctx, a) - image(ctx, b), is_strict)
    return fact and sealed(ctx, a - b, is_strict, "monotone", [*premises, fact], function, a, b)


def by_discriminant(ctx: Context, a: Poly, b: Poly, c: Poly, x: Poly, prove: Prove) -> Fact | None:
    """ax² + bx + c ≥ 0, because a, c and 4ac − b² are."""
    premises = prove_all(ctx, prove, (a, c, 4 * a * c - b * b), False)
    return sealed(ctx, a * x * x + b * x + c, False, "discriminant", premises, x) if premises else None


def quadratic_form(ctx: Context, m: Matrix, v: Matrix, prove: Prove) -> Fact | None:
    """vᵀMv ≥ 0, because hᵀMh ≥ 0 for every h."""
    h = matrices.view(ctx, matrices.arbitrary(ctx, m.rows))
    fact = prove_checked(ctx, prove, (h.transposed @ m @ h).at(), False)
    return fact and sealed(ctx, (v.transposed @ m @ v).at(), False, "form", [fact], m, v)


def at_maximum(ctx: Context, p: Poly, is_strict: bool, greatest: Atom, prove: Prove) -> Fact | None:
    """A maximum is one of the values, and no other is greater."""
    if greatest.kind != "max":
        return None
    with ctx.case():
        _, best = ctx.opened(greatest)
        others, body = ctx.opened(greatest)
        signs.learn(ctx, best - body, signs.NONNEGATIVE, tuple(others), "the maximum")
        fact = prove_checked(ctx, prove, rebuild.substitute(ctx, p, {greatest: best}), is_strict)
    return fact and sealed(ctx, p, is_strict, "maximum", [fact], greatest, best)
