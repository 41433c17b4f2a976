"""Whether a function has a value on all of a convex domain."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra.normal import signs, spectral
from derive.algebra.normal.poly import GiveUp
from derive.algebra.normal.translate import Translator
from derive.algebra.properties import conditions
from derive.algebra.properties.conditions import Requirement
from derive.algebra.properties.degree import is_affine
from derive.core import build
from derive.core.idioms import variables_of
from derive.core.tree import Node

# The declarations that leave a convex set. With any other, the function is shown convex on a larger set.
_CONVEX_SETS = frozenset(
    {"positive", "nonnegative", "symmetric", "diagonal", "positive definite", "positive semidefinite"}
)


def prepare(reader: Translator, objective: Node, variable: Node, assumptions: Sequence[Node]) -> list[Requirement]:
    """Takes as facts what leaves the variable a convex domain. Gives up unless all of it has a value."""
    variables = {name.name: name for name in variables_of(variable)}
    reader.declared.update({name: reader.properties(name) & _CONVEX_SETS for name in variables.values()})
    reader.ctx.scope.memory.clear()
    if any(variables.get(free.name, free) is not free for free in objective.free):
        raise GiveUp
    if len(variables) == 1:
        spectral.decompose(reader, [objective], moving=variable)
    conditions.establish(reader, [], [known for known in assumptions if _is_convex_set(known, variable)])
    needs = []
    for need in conditions.requirements([objective]):
        if not _reads(need.test, variable):
            needs += conditions.take(reader, [need])
        elif not conditions.is_evident(reader, need) or conditions.take(reader, [need]):
            raise GiveUp
    for power in objective.walk():
        if power.op == "pow" and _reads(power, variable) and conditions.constant(power.args[1]) is None:
            _check_power(reader, *power.args)
    return needs


def _reads(node: Node, variable: Node) -> bool:
    return any(name in node.free for name in variables_of(variable))


def _check_power(reader: Translator, base: Node, exponent: Node) -> None:
    """Gives up unless a power whose exponent is not a number is sure to have a value."""
    if conditions.form_sign(reader, base) != signs.POSITIVE:
        wanted = [(base, signs.POSITIVE)]
        if exponent.is_scalar and signs.holds(reader.ctx, reader.scalar(exponent), signs.POSITIVE):
            wanted = [] if signs.is_integer(reader.scalar(exponent)) else [(base, signs.NONNEGATIVE)]
        if not all(signs.holds(reader.ctx, p, sign) for node, sign in wanted for p in reader.matrix(node).entries()):
            raise GiveUp


def has_convex_domain(reader: Translator, objective: Node, variable: Node, assumptions: Sequence[Node]) -> bool:
    """Whether the points at which the objective has a value, and that the sheet allows, make a convex set."""
    ctx = reader.ctx
    if reader.properties(variable) - _CONVEX_SETS or not all(_is_convex_set(known, variable) for known in assumptions):
        return False
    with ctx.case():
        try:
            prepare(reader, objective, variable, assumptions)
        except GiveUp:
            return False
    return True


def _is_convex_set(condition: Node, variable: Node) -> bool:
    if not _reads(condition, variable):
        return True
    return condition.op == "compare" and condition.relation != "!=" and is_affine(build.sub(*condition.args), variable)
