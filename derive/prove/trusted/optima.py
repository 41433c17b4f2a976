"""Claims about an argmin or argmax that has no closed form, restated as claims about its objective."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from derive.algebra.normal import signs, zero
from derive.algebra.normal.poly import GiveUp
from derive.calculus.derived import Derived
from derive.core import build
from derive.core.sheet import Claim
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.prove.setting import Reading, Setting
from derive.prove.trusted.facts import Prove, prove_checked
from derive.prove.trusted.proof import Proof, sealed


def by_objective(derived: Derived, claim: Claim, link: int, prover: Callable[[Setting], Prove]) -> Proof | None:
    if claim.kind != "chain" or claim.relations[link - 1] != "=":
        return None
    sides = claim.parts[link - 1 : link + 1]
    for side, other in (sides, sides[::-1]):
        search, rival = derived.formula_of(side), derived.formula_of(other)
        if search.op not in ("argmin", "argmax") or search.domain or side.shape != other.shape:
            continue
        x, objective = search.args
        assumed = [known.node for known in derived.sheet.assumptions]
        if x.op != "name" or derived.meaning(x.name) or derived.sheet.properties(x.name) - {"real"}:
            continue
        found = None
        with suppress(GiveUp, RecursionError):
            if (rival.op, rival.args[:1]) == (search.op, (x,)) and not rival.domain:
                found = _shifted(derived, claim, search, rival)
            elif x.name not in derived.depends_on(other):
                is_negated = search.op == "argmax"
                parts = (other, build.neg(objective) if is_negated else objective, x)
                least = Claim("minimizes", parts, claim.place, is_negated=is_negated)
                found = _only(setting := Setting(derived, least, 1, Reading()), prover(setting))
        # The search runs over every value of x, so nothing may be asked of that.
        if found and all(x.name not in derived.depends_on(test) for test in (*assumed, *found.conditions)):
            return found
    return None


def _only(setting: Setting, prove: Prove) -> Proof | None:
    """The objective is greater at every other point."""
    point, objective, x = setting.parts
    gap = setting.reader.scalar(build.sub(objective, substitute(objective, {x: point})))
    away = setting.difference(x, point)
    with zero.supposing(
        setting.ctx, (away.at(), signs.NONZERO) if x.is_scalar else (away.squared_norm(), signs.POSITIVE)
    ):
        fact = prove_checked(setting.ctx, prove, gap, True)
    return sealed(setting, "only", fact) if fact else None


def _shifted(derived: Derived, claim: Claim, search: Node, rival: Node) -> Proof | None:
    """The objectives differ by a constant."""
    (x, first), second = search.args, rival.args[1]

    def equation(right: Node) -> Setting:
        return Setting(derived, Claim("chain", (first, right), claim.place, ("=",)), 1, Reading())

    both = equation(second)
    constant = both.writer.scalar(both.ctx.settle(both.difference(*both.parts).at()))
    setting = equation(second if constant is build.ZERO else build.add(second, constant))
    holds = x.name not in derived.depends_on(constant) and setting.difference(*setting.parts).is_zero()
    return sealed(setting, "shifted", search, rival) if holds else None
