"""Rewrites of powers, exponentials, logs, sines and cosines."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce

from derive.algebra.written import (
    Product,
    added,
    collected,
    heads_in,
    is_sum,
    joined,
    key,
    product,
    product_of,
    summands,
    terms,
    visible,
)
from derive.core import build
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.syntax.record_formulas import formula

# Of the angle sa + tb, where s and t are signs.
_ANGLE_SUMS = {"sin": "s*sin(a)*cos(b) + t*cos(a)*sin(b)", "cos": "cos(a)*cos(b) - s*t*sin(a)*sin(b)"}


def _log(node: Node) -> Node:
    return build.entrywise("log", node)


def log_of_product(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if inner.op == "fold" and inner.kind == "prod":
        index, source, body, condition = inner.args
        return build.fold("sum", index, source, _log(body), condition)
    whole = product(inner)
    if not inner.is_scalar or inner is build.ONE or whole.number <= 0 or key(node) in aim.keys:
        return None
    numbers = [(build.number(n), k) for n, k in ((whole.number.numerator, 1), (whole.number.denominator, -1)) if n != 1]
    return added([product(_log(base)).scaled(k) for base, k in (*numbers, *whole.scalars)], node)


def log_of_one(node: Node, aim: Aim) -> Node | None:
    return build.ZERO if node.args[0] is build.ONE else None


def at_zero(node: Node, aim: Aim) -> Node | None:
    if not node.is_scalar or product(node.args[0]).number or node.args[1:] not in ((), (build.TWO,)):
        return None
    return build.ONE if node.function == "exp" else build.ZERO


def plain_power(node: Node, aim: Aim) -> Node | None:
    return {build.ZERO: build.ONE, build.ONE: node.args[0]}.get(node.args[1]) if node.is_scalar else None


def log_of_power(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if inner.function == "sqrt":
        return product(_log(inner.args[0])).scaled(Fraction(1, 2)).node()
    return build.mul(inner.args[1], _log(inner.args[0])) if inner.op == "pow" and inner.is_scalar else None


def exp_and_log_cancel(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if {node.function, inner.function} == {"exp", "log"}:
        return inner.args[0]
    number, scalars, chain = product(inner)
    if (
        node.function != "exp"
        or chain
        or number.denominator > 2
        or [(a.function, k) for a, k in scalars] != [("log", 1)]
    ):
        return None
    power = product(scalars[0][0].args[0]).raised(number.numerator).node()
    return power if number.denominator == 1 else build.entrywise("sqrt", power)


def power_of_power(node: Node, aim: Aim) -> Node | None:
    base, outer = node.args
    if not node.is_scalar or (base.op != "pow" and base.function != "exp"):
        return None
    return build.with_argument(base, len(base.args) - 1, product_of([base.args[-1], outer]).node())


def pythagoras(node: Node, aim: Aim) -> Node | None:
    own = terms(node) if "sin" in heads_in(node) else []
    names = [term.signed_key() for term in own]
    for at, term in enumerate(own):
        for sine, k in term.merged().scalars:
            rest = term.times(Product(scalars=((sine, -2),))).merged(cancels=True)
            if sine.function == "sin" and k >= 2:
                other = rest.times(Product(scalars=((build.entrywise("cos", sine.args[0]), 2),))).signed_key()
                if other in names:
                    return added(
                        [rest if i == at else each for i, each in enumerate(own) if i != names.index(other)], node
                    )
    return None


def angle_sum(node: Node, aim: Aim) -> Node | None:
    (angle,) = node.args
    parts = terms(angle) if node.is_scalar else []
    if len(parts) == 1 and parts[0].number == 2:
        parts = [parts[0].scaled(Fraction(1, 2))] * 2
    if len(parts) != 2:
        return None
    a, b = (part._replace(number=abs(part.number)).node() for part in parts)
    s, t = (build.number(1 if part.number > 0 else -1) for part in parts)
    return added(terms(formula(_ANGLE_SUMS[node.function], a=a, b=b, s=s, t=t)), node)


def exp_of_sum(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if inner.op not in ("add", "sub") or key(node) in aim.keys:
        return None
    parts = summands(inner) if is_sum(inner) else list(zip((1, 1 if inner.op == "add" else -1), inner.args))
    return reduce(build.mul, [build.entrywise("exp", joined([part], part[1])) for part in parts])


def _exponents_added(node: Node, of_exp: bool) -> Node | None:
    if ("exp" if of_exp else "pow") not in heads_in(node):
        return None
    whole = product(node)
    groups: dict[Node | None, list[tuple[Node, int]]] = {}
    for factor, k in whole.scalars:
        base = None if factor.function == "exp" else factor.args[0] if factor.op == "pow" else factor
        groups.setdefault(base, []).append((factor, k))
    result = whole._replace(scalars=())
    for base, powers in groups.items():
        is_wanted = base is None if of_exp else any(factor.op == "pow" for factor, _ in powers)
        if is_wanted and (len(powers) > 1 or (of_exp and powers[0][1] != 1)):
            exponents = [(build.ONE if factor is base else factor.args[-1], k) for factor, k in powers]
            parts = collected(term.scaled(k) for own, k in exponents for term in terms(own))
            total = added(sorted(parts, key=lambda part: not part.scalars), build.ONE)
            power = build.power(base, total) if base else build.entrywise("exp", total)
            powers = [] if total is build.ZERO else [(power, 1)]
        result = result.times(Product(scalars=tuple(powers)))
    return result.node()


def product_of_exps(node: Node, aim: Aim) -> Node | None:
    return _exponents_added(node, of_exp=True)


def product_of_powers(node: Node, aim: Aim) -> Node | None:
    return _exponents_added(node, of_exp=False)


def clear_exponential(node: Node, aim: Aim) -> Node | None:
    """Divides the top and the bottom of a fraction by an exponential that is a term of the bottom."""
    top, bottom = node.args
    found = [part for _, part in summands(bottom) if part.function == "exp"]
    if not node.is_scalar or not is_sum(bottom) or not found:
        return None
    scale = product(next((part for part in found if part is top), found[0])).raised(-1)
    scaled = [[product_of_exps(term.times(scale).node(), aim) for term in terms(side)] for side in node.args]
    return build.div(*[joined([(1, part) for part in parts if part], node) for parts in scaled])


def factor_exponential(node: Node, aim: Aim) -> Node | None:
    """1 + exp(−x) as exp(−x)(exp(x) + 1), where that bracket is on either side already."""
    wanted = {*aim.brackets, *map(key, visible(aim.start))} - {key(node)}
    for _, part in summands(node) if node.is_scalar else ():
        if part.function == "exp" and product(part.args[0]).number < 0:
            rest = [product_of_exps(term.times(product(part).raised(-1)).node(), aim) for term in terms(node)]
            bracket = joined([(1, own) for own in rest if own], node)
            if key(bracket) in wanted:
                return build.mul(part, bracket)
    return None


def power_as_exponential(node: Node, aim: Aim) -> Node | None:
    base, power = node.args
    is_wanted = node.is_scalar and power.free and any(part.function == "exp" for part in aim.parts)
    return build.entrywise("exp", build.mul(power, _log(base))) if is_wanted and key(node) not in aim.keys else None
