"""Checks that a `Density` is one: it is nowhere negative, and it integrates to 1."""

from __future__ import annotations

from contextlib import suppress

from derive.core import build
from derive.core.errors import SheetError, Undefined, Unsettled
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.core.unparse import brief
from derive.probability.inference import Inference
from derive.probability.model.variables import Variable
from derive.probability.moments.model_view import Facts

# How near to 1 an integral must be that has no closed form.
_NEAR = build.decimal("1e-30")


def check_density(work: Inference, variable: Variable) -> bool:
    """Whether it is shown to be one, for all values of what it reads."""
    facts, law = Facts(work), variable.law
    t, (low, high) = fresh_local("t", law.node), law.support
    density, name = law.density(t), brief(variable.node)

    def area(height: Node) -> Node:
        return build.make("integral", t, height, *law.node.args[1:])

    def refuse(cause: str) -> SheetError:
        return SheetError(f"the density of {name} {cause}", variable.place)

    total, integrals = area(density), work.derived.integrals.without_givens
    try:
        closed = integrals.closed(integrals.opened(work.derived.lower(total)))
        value = integrals.neat(closed.formula) if closed.is_finished else total
    except Undefined:
        raise refuse("must integrate to 1, but its integral diverges") from None
    inside = [build.compare(sign, t, end) for sign, end in ((">", low), ("<", high)) if end]
    provisos = facts.provisos(*inside)
    has_symbols = total.reads_locals or work.derived.free_symbols(total)
    is_signed = provisos.holds(build.compare(">=", density, build.ZERO))
    if not has_symbols and not is_signed:
        # The area below the axis.
        below = build.compare("<", area(build.sub(build.entrywise("abs", density), density)), _NEAR)
        with suppress(Unsettled):
            if work.evaluator.truth(below) is False:
                raise refuse("is negative in places, which a density never is")
            work.require(below, f"the density of {name} is negative in places", variable.place)
    elif provisos.side(density) < 0:
        raise refuse("is negative, which a density never is")
    if value is build.ONE or (value is not total and provisos.same(value, build.ONE)):
        return is_signed or not has_symbols
    if not has_symbols:
        test = build.compare("<", build.entrywise("abs", build.sub(value, build.ONE)), _NEAR)
        if work.evaluator.truth(test):
            work.require(test, f"the density of {name} must integrate to 1", variable.place)
            return True
        value = work.evaluator.value(value).exact() or value
    elif value is total or provisos.same(work.derived.unfold(value), build.ONE):
        return False
    raise refuse(f"must integrate to 1, but its integral is {brief(value, 60)}; divide it by that")
