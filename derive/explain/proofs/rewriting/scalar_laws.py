"""Rewrites of sums of terms, fractions, powers, exponentials and logs."""

from __future__ import annotations

from collections.abc import Container
from fractions import Fraction
from functools import reduce

from derive.core import build
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.matrix_laws import transposed
from derive.explain.proofs.rewriting.written import (
    Product,
    added,
    collected,
    factors,
    heads_in,
    is_sum,
    joined,
    key,
    multiplied,
    product,
    product_of,
    signed_key,
    summands,
    terms,
    visible,
)
from derive.syntax.record_formulas import formula

MOST_TERMS = 16
# Of the angle sa + tb, where s and t are signs.
_ANGLE_SUMS = {"sin": "s*sin(a)*cos(b) + t*cos(a)*sin(b)", "cos": "cos(a)*cos(b) - s*t*sin(a)*sin(b)"}


def _distributed(node: Node, kept: Container[str]) -> list[Product]:
    """The terms of a node once its brackets are multiplied out, but for those that are `kept`."""
    if node.op == "transpose" and len(inner := _distributed(node.args[0], kept)) > 1:
        return [product(transposed(term.node())) for term in inner]
    if is_sum(node) and signed_key(node)[1] not in kept:
        return [term.scaled(sign) for sign, part in summands(node, kept) for term in _distributed(part, kept)]
    whole = product(node)
    # A node that is its own factor, as a zero matrix is, cannot be taken further apart.
    if node.op != "matmul" and (node in whole.chain or (node, 1) in whole.scalars):
        return [whole]
    result = [Product(whole.number)]
    for base, k in (*whole.scalars, *[(matrix, 1) for matrix in whole.chain]):
        parts = [Product(scalars=((base, k),))]
        if k > 0:
            parts = reduce(_crossed, [_distributed(factor, kept) for factor in factors(base)])
            # A square comes out as a² + 2ab + b².
            parts = collected(reduce(_crossed, [parts] * k)) if k > 1 else parts
        result = _crossed(result, parts)
    return result


def _crossed(first: list[Product], second: list[Product]) -> list[Product]:
    if len(first) * len(second) > MOST_TERMS**2:
        raise OverflowError
    return [a.times(b) for a in first for b in second]


def expanded_terms(node: Node) -> list[Product]:
    return _distributed(node, ())


def _multiplied_out(node: Node, kept: Container[str]) -> Node | None:
    whole = product(node)
    below = tuple(pair for pair in whole.scalars if pair[1] < 0)
    is_fraction = node.is_scalar and any(is_sum(base) for base, _ in below)
    top = whole._replace(scalars=tuple(pair for pair in whole.scalars if pair[1] > 0)).node() if is_fraction else node
    parts = _distributed(top, kept)
    if not 1 < len(parts) <= MOST_TERMS:
        return None
    return (
        build.div(added(parts, node), Product(scalars=below).raised(-1).node()) if is_fraction else added(parts, node)
    )


def multiply_out(node: Node, aim: Aim) -> Node | None:
    return _multiplied_out(node, ())


def multiply_out_around(node: Node, aim: Aim) -> Node | None:
    """Leaves whole the brackets that the target has, and what was added to one of them."""
    kept = {*aim.brackets, *[signed_key(part.args[1])[1] for part in node.walk() if aim.is_split(part)]}
    return _multiplied_out(node, kept) if kept else None


def collect(node: Node, aim: Aim) -> Node | None:
    own = terms(node)
    parts = collected(own)
    return added(parts, node) if len(parts) < len(own) and not aim.is_split(node) else None


def collect_multiples(node: Node, aim: Aim) -> Node | None:
    """(1 + t)c + (1 − t)c as 2c, with the brackets of the other terms left whole."""
    groups: dict[str, list[Product]] = {}
    for term in filter(_has_bracket, terms(node)):
        bare = term._replace(scalars=tuple(pair for pair in term.scalars if not is_sum(pair[0]) or pair[1] < 0))
        if any(base.function for base, _ in bare.scalars):
            groups.setdefault(bare.signed_key()[1], []).append(term)
    for parts in (parts for parts in groups.values() if len(parts) == 2):
        total = collected(own for part in parts for own in expanded_terms(part.node()))
        if len(total) < 2 and len(collected(parts)) == 2:
            return added([*[term for term in terms(node) if term not in parts], *total], node)
    return None


def factor_to_cancel(node: Node, aim: Aim) -> Node | None:
    """A numerator that is multiplied out, as the target times the denominator, where some of that then cancels."""
    top, bottom = node.args
    if not (node.is_scalar and aim.target.op == "div" and is_sum(top)) or node is aim.start:
        return None
    factored = product(aim.target).times(product(bottom)).merged(cancels=True)
    if any(k < 0 for _, k in factored.scalars) or not _has_bracket(factored):
        return None
    is_same = key(added(collected(expanded_terms(factored.node())), top)) == key(top)
    return build.div(factored.node(), bottom) if is_same else None


def _has_bracket(term: Product) -> bool:
    return any(is_sum(base) for base, _ in term.scalars)


def cancel(node: Node, aim: Aim) -> Node | None:
    whole = product(node)
    result = whole.merged(cancels=True)
    return result.node() if result != whole.merged() else None


def square_of_root(node: Node, aim: Aim) -> Node | None:
    if "sqrt" not in heads_in(node):
        return None
    whole = product(node).merged()
    result = whole._replace(scalars=())
    for base, k in whole.scalars:
        is_square = base.function == "sqrt" and k % 2 == 0
        result = result.times(product(base.args[0]).raised(k // 2) if is_square else Product(scalars=((base, k),)))
    return result.node()


def _over_one_denominator(parts: list[Product]) -> Product:
    below: dict[str, tuple[Node, int]] = {}
    for base, k in (pair for part in parts for pair in part.merged().scalars):
        if -k > below.get(signed_key(base)[1], (base, 0))[1]:
            below[signed_key(base)[1]] = base, -k
    common = Product(scalars=tuple(below.values()))
    tops = [part.coefficient.times(common).merged(cancels=True).node() for part in parts]
    top = joined([pair for node in tops for pair in summands(node)], build.ONE)
    return product(top).times(common.raised(-1))._replace(chain=parts[0].chain)


def common_denominator(node: Node, aim: Aim) -> Node | None:
    """Adds up the coefficients of each product of matrices, where one has a sum or the like below."""
    groups: dict[str, list[Product]] = {}
    for term in terms(node):
        groups.setdefault(key(multiplied(term.chain)), []).append(term)
    result = []
    for parts in groups.values():
        is_fraction = len(parts) > 1 and any(k < 0 for part in parts for _, k in part.scalars)
        result += [_over_one_denominator(parts)] if is_fraction else parts
    return added(result, node)


def split_fraction(node: Node, aim: Aim) -> Node | None:
    top, bottom = node.args
    return added([term.times(product(bottom).raised(-1)) for term in terms(top)], node) if _splits(node) else None


def _splits(node: Node) -> bool:
    return is_sum(node.args[0]) and node.args[1].is_scalar and bool(product(node.args[1]).number)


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


def log_of_power(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if inner.function == "sqrt":
        return product(_log(inner.args[0])).scaled(Fraction(1, 2)).node()
    return build.mul(inner.args[1], _log(inner.args[0])) if inner.op == "pow" and inner.is_scalar else None


def undone(node: Node, aim: Aim) -> Node | None:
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


def multiply_out_base(node: Node, aim: Aim) -> Node | None:
    """Inside a power, where that gives a bracket of the target."""
    base = _multiplied_out(node.args[0], ())
    return build.with_argument(node, 0, base) if base and signed_key(base)[1] in aim.brackets else None


def cancel_in_each_term(node: Node, aim: Aim) -> Node | None:
    """(na + nb)/n as a + b."""
    whole = product(node).merged()
    tops = [base for base, k in whole.scalars if k == 1 and is_sum(base)]
    for top, (base, k) in ((top, pair) for top in tops for pair in whole.scalars if pair[1] < 0):
        parts = [term.merged() for term in terms(top)]
        if all(any(own is base and power > 0 for own, power in part.scalars) for part in parts):
            less = added([part.times(Product(scalars=((base, -1),))).merged(cancels=True) for part in parts], top)
            rest = tuple((own, power + (own is base and power == k)) for own, power in whole.scalars if own is not top)
            return whole._replace(scalars=rest).times(product(less)).node()
    return None


def common_factor(node: Node, aim: Aim) -> Node | None:
    """ax − ay as a(x − y), where the target has x − y."""
    parts = [term.merged() for term in terms(node)]
    shared = Product(scalars=tuple(pair for pair in parts[0].scalars if all(pair in part.scalars for part in parts)))
    if not shared.scalars or not is_sum(node):
        return None
    rest = added([part.times(shared.raised(-1)).merged(cancels=True) for part in parts], node)
    return shared.times(product(rest)).node() if signed_key(rest)[1] in aim.brackets else None
