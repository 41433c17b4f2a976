"""Rewrites of sums of terms and of fractions."""

from __future__ import annotations

from collections.abc import Container
from functools import reduce

from derive.algebra.written import (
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
    signed_key,
    summands,
    terms,
)
from derive.core import build
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.matrix_laws import transposed

MOST_TERMS = 16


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
    if not (is_sum(top) and bottom.is_scalar and product(bottom).number):
        return None
    return added([term.times(product(bottom).raised(-1)) for term in terms(top)], node)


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
