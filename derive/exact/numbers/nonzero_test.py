"""Shows that a formula is not always zero, by finding values of its symbols at which it is not."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from random import Random

from flint import fmpq

from derive.core.errors import SheetError
from derive.exact.numbers import certain, elementary
from derive.exact.numbers.reals import HAS_SYMBOL, Number, Real, Symbolic, Unknown, total

_POINTS = 12
_RULES: dict[str, Callable[..., Number]] = {**elementary.OPERATIONS, "sum": lambda *terms: total(terms)}


def differs_from_zero(x: Number) -> bool:
    if type(x) is not Real or x.flags != HAS_SYMBOL:
        return False
    for seed in range(_POINTS):
        with suppress(SheetError, RecursionError):
            if certain.quick_sign(_at_random_point(x, seed)):
                return True
    return False


def _at_random_point(formula: Real, seed: int) -> Number:
    random, done = Random(seed), dict[Real | Unknown, Number]()
    # Every other point is positive, which keeps it inside the domains of log and sqrt.
    signs = (1, -1) if seed % 2 else (1,)

    def draw(unknown: Unknown) -> fmpq:
        if "tied" in unknown.properties:
            raise Symbolic
        size = fmpq(random.randint(1, 12), 1 if "integer" in unknown.properties else random.choice((7, 13)))
        return size if unknown.properties & {"positive", "nonnegative"} else size * random.choice(signs)

    def value(x: Number) -> Number:
        if type(x) is not Real or not x.flags:
            return x
        key = x.detail if x.op == "symbol" else x
        if key not in done:
            done[key] = draw(x.detail) if x.op == "symbol" else _RULES[x.op](*map(value, x.args))
        return done[key]

    return value(formula)
