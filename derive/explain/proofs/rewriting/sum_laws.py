"""Rewrites of Σ and Π."""

from __future__ import annotations

from collections.abc import Callable, Container
from fractions import Fraction

from derive.algebra.simplify import simplify
from derive.algebra.written import (
    Chain,
    Product,
    added,
    collected,
    factors,
    is_sigma,
    joined,
    key,
    on_chains,
    product,
    product_of,
    signed_key,
    summands,
    terms,
    unshadowed,
)
from derive.core import build
from derive.core.substitute import fresh_local, substitute, transform
from derive.core.tree import RELATIONS, Node
from derive.explain.proofs.rewriting.aim import Aim


def is_plain(node: Node) -> bool:
    return is_sigma(node) and node.args[1].op == "span" and node.args[3] is build.ALWAYS


def _summed(term: Product, loop: Node) -> Product:
    """The sum of one term, with all that does not read the index outside."""
    index = loop.args[0]
    inner = tuple(pair for pair in term.scalars if index in pair[0].free)
    outer = term.constant_in(index).coefficient
    chain = term.chain
    products = [pair for pair in inner if pair[0].op == "matmul"]
    if not chain and len(products) == 1 and products[0][1] == 1:
        inner, chain = tuple(pair for pair in inner if pair not in products), factors(products[0][0])
    places = [place for place, matrix in enumerate(chain) if index in matrix.free]
    if not inner and not places and is_plain(loop):
        return product(build.rows(loop.args[1])).times(term)
    first, last = (places[0], places[-1] + 1) if places else (0, 0)
    is_row = last - first == 1 and chain[first].op == "transpose"
    body = Product(scalars=inner).times(product_of(chain[first].args if is_row else chain[first:last])).node()
    total = build.with_argument(loop, 2, body)
    return outer.times(product_of([*chain[:first], build.transpose(total) if is_row else total, *chain[last:]]))


def linearity(node: Node, aim: Aim) -> Node | None:
    """Splits a sum, and takes out constant factors. A bracket that is only a factor stays whole."""
    if not is_sigma(node) or key(node) in aim.keys or node.args[2].shape != node.shape:
        return None
    return added([_summed(term, node) for term in terms(node.args[2])], node)


def linearity_around(node: Node, aim: Aim) -> Node | None:
    """As `linearity`, with the deviations from a mean left whole."""
    return None if deviations(node, aim) else linearity(node, aim)


def sift(node: Node, aim: Aim) -> Node | None:
    """A sum with δᵢⱼ in it has one term."""
    index, whole = node.args[0], product(node.args[2])
    for delta, _ in whole.scalars if is_plain(node) else ():
        others = [arg for arg in delta.args if arg is not index]
        if delta.relation == "=" and len(others) == 1 and _is_within(others[0], node):
            return substitute(whole.without(delta).node(), {index: others[0]})
    return None


def _is_within(place: Node, loop: Node) -> bool:
    """Whether it may be a value of the index. The normal form has the last word."""
    return place.op in ("local", "name") or place in loop.args[1].args


def sift_product(node: Node, aim: Aim) -> Node | None:
    """A product of powers to δᵢⱼ has one factor."""
    index, source, body, condition = node.args
    if node.kind != "prod" or source.op != "span" or condition is not build.ALWAYS or body.op != "pow":
        return None
    others = [arg for arg in body.args[1].args if arg is not index] if body.args[1].relation == "=" else []
    is_one = len(others) == 1 and _is_within(others[0], node)
    return substitute(body.args[0], {index: others[0]}) if is_one else None


def decide(node: Node, aim: Aim) -> Node | None:
    """A comparison of two numbers is 1 or 0, which settles a conjunction or drops out of it."""
    if node.op == "compare":
        values = [arg.value for arg in node.args if arg.op == "number"]
        return build.number(int(RELATIONS[node.relation](*values))) if len(values) == 2 else None
    parts = [decide(arg, aim) or arg if arg.op == "compare" else arg for arg in node.args]
    rest = [part for part in parts if part is not build.ONE]
    if (
        node.kind != "and"
        or len(rest) > 1
        and build.ZERO not in rest
        or any(p.op not in ("compare", "number") for p in rest)
    ):
        return None
    return build.ZERO if build.ZERO in rest else rest[0] if rest else build.ONE


def cancel_in_pairs(node: Node, aim: Aim) -> Node | None:
    """An odd term, summed from −k to k."""
    index, source, body, _ = node.args
    if not is_plain(node) or key(source.args[0]) != key(build.neg(source.args[1])):
        return None
    return added([], node) if key(substitute(body, {index: build.neg(index)})) == key(build.neg(body)) else None


def _upper_bound(node: Node) -> tuple[Node, ...]:
    """(i, m) for the indicator of i ≤ m, where i is an index."""
    sides = {"<=": node.args, ">=": node.args[::-1]}.get(node.relation, ()) if node.is_scalar else ()
    return sides if sides and sides[0].op == "local" and sides[0] not in sides[1].free else ()


def tighter_bound(node: Node, aim: Aim) -> Node | None:
    whole = product(node)
    pairs = [pair for pair in whole.scalars if pair[1] == 1 and _upper_bound(pair[0])]
    if len(pairs) != 2:
        return None
    (i, a), (j, b) = (_upper_bound(base) for base, _ in pairs)
    rest = whole._replace(scalars=tuple(pair for pair in whole.scalars if pair not in pairs))
    return rest.times(product(build.compare("<=", i, build.entrywise("min", a, b)))).node() if i is j else None


def count(node: Node, aim: Aim) -> Node | None:
    bound = _upper_bound(node.args[2]) if is_plain(node) else ()
    return bound[1] if bound and aim.checker.confirms(node, bound[1]) else None


def telescope(node: Node, aim: Aim) -> Node | None:
    index, source, body, _ = node.args
    parts = [term.node() for term in terms(body)] if is_plain(node) and len(summands(body)) == 2 else []

    def at(part: Node, place: Node) -> Node:
        return simplify(substitute(part, {index: place}))

    for earlier, later in (parts, parts[::-1]) if len(parts) == 2 else ():
        if key(at(earlier, moved(index, 1))) == key(build.neg(at(later, index))):
            ends = [(1, at(later, source.args[1])), (1, at(earlier, source.args[0]))]
            return joined(ends if later is parts[0] else ends[::-1], node)
    return None


def product_of_each(node: Node, aim: Aim) -> Node | None:
    """Π of a product, factor by factor: a constant becomes a power, and exponents add up."""
    index, source, body, condition = node.args
    if node.kind != "prod" or source.op != "span" or condition is not build.ALWAYS or not node.is_scalar:
        return None
    whole = product(body)
    constant = whole.constant_in(index)
    result = Product() if constant == Product() else product(build.power(constant.node(), build.rows(source)))
    if constant.number == 1 and [base.function for base, _ in constant.scalars] == ["sqrt"]:
        ((root, k),) = constant.scalars
        result = product(build.power(root.args[0], product(build.rows(source)).scaled(Fraction(k, 2)).node()))
    elif constant.number == 1 and [base.function for base, _ in constant.scalars] == ["exp"]:
        constant, result = Product(), Product()
    for base, k in (pair for pair in whole.scalars if pair not in constant.scalars):
        own = build.with_argument(node, 2, base)
        if base.function == "exp" or (base.op == "pow" and index not in base.args[0].free):
            total = build.fold("sum", index, source, base.args[-1])
            own = build.with_argument(base, len(base.args) - 1, linearity(total, aim) or total)
        result = result.times(Product(scalars=((own, k),)))
    return result.node()


def _into_sum(chain: Chain) -> Chain | None:
    taken = frozenset(free.name for matrix in chain for free in matrix.free)
    for at, matrix in enumerate(chain):
        if is_sigma(matrix) and len(chain) > 1:
            loop = unshadowed(matrix, taken)
            return (build.with_argument(loop, 2, product_of([*chain[:at], loop.args[2], *chain[at + 1 :]]).node()),)
    return None


def factor_in(node: Node, aim: Aim) -> Node | None:
    whole = product(node)
    if inside := on_chains(node, _into_sum):
        return inside
    loops = [base for base, k in whole.scalars if is_sigma(base) and k == 1]
    if not loops or whole.chain or len(whole.scalars) < 2:
        return None
    rest = Product(scalars=whole.without(loops[0]).scalars).node()
    index = fresh_local(loops[0].args[0].name, rest, loops[0])
    source, body, condition = (substitute(arg, {loops[0].args[0]: index}) for arg in loops[0].args[1:])
    inside = build.fold("sum", index, source, product(body).times(product(rest)).node(), condition)
    return product(inside).scaled(whole.number).node()


def swap(node: Node, aim: Aim) -> Node | None:
    index, _, inner, _ = node.args
    if not (is_plain(node) and is_plain(inner)) or index in inner.args[1].free:
        return None
    return build.with_argument(inner, 2, build.with_argument(node, 2, inner.args[2]))


def mirrored(symmetric: Container[Node]) -> Callable[[Node, Aim], Node | None]:
    """Exchanges the two indices of a double sum over symmetric matrices, where that makes it like another term."""

    def flipped(part: Node) -> Node:
        is_entry = part.op == "index" and part.is_scalar and part.args[0] in symmetric
        return build.index(part.args[0], part.args[2], part.args[1]) if is_entry else part

    def rewrite(node: Node, aim: Aim) -> Node | None:
        own = terms(node)
        names = [term.signed_key()[1] for term in own]
        for at, term in enumerate(own):
            loop = term.scalars[0][0] if [k for _, k in term.scalars] == [1] and not term.chain else node
            if is_sigma(loop) and (swapped := swap(loop, aim)):
                swapped = transform(swapped, flipped)
                inner = linearity(swapped.args[2], aim) or swapped.args[2]
                other = product(build.with_argument(swapped, 2, inner)).scaled(term.number)
                if other.signed_key()[1] in names[:at] + names[at + 1 :]:
                    return added([*own[:at], other, *own[at + 1 :]], node)
        return None

    return rewrite


def deviations(node: Node, aim: Aim) -> Node | None:
    """Σ(xᵢ − m) is 0 just if m is the mean."""
    parts = summands(node.args[2]) if is_plain(node) else []
    is_deviation = sorted(node.args[0] in part.free for _, part in parts) == [False, True]
    return added([], node) if is_deviation and aim.checker.are_equal(node, build.ZERO) else None


def add_and_subtract(node: Node, aim: Aim) -> Node | None:
    """xᵢ − c as (xᵢ − m) + (m − c), where the target has xᵢ − m."""
    if node.op != "sub" or signed_key(node)[1] in aim.brackets or node.args[0].op == "number":
        return None
    for bracket in aim.brackets.values():
        first, middle = bracket.args
        if bracket.op == "sub" and first is node.args[0] and middle.shape == node.shape:
            rest = build.sub(middle, node.args[1])
            if signed_key(rest)[1] in aim.brackets or node.args[1].reads_locals:
                return build.add(bracket, rest)
    return None


def moved(node: Node, by: int | Node) -> Node:
    return added(collected([*terms(node), *terms(build.number(by) if isinstance(by, int) else by)]), node)


def split_off(end: int) -> Callable[[Node, Aim], Node | None]:
    """Sets apart the first term (0) or the last (1), if the target has a sum over the rest."""

    def rewrite(node: Node, aim: Aim) -> Node | None:
        if not is_plain(node) or set(aim.ranges) <= {node.args[1]}:
            return None
        index, source, body, _ = node.args
        rest = build.with_argument(source, end, moved(source.args[end], -1 if end else 1))
        wanted = [span for span in aim.ranges if key(build.span(*span.args)) == key(build.span(*rest.args))]
        if not wanted:
            return None
        parts = [
            (1, simplify(substitute(body, {index: source.args[end]}))),
            (1, build.with_argument(node, 1, wanted[0])),
        ]
        return joined(parts[::-1] if end else parts, node)

    return rewrite


def shift(node: Node, aim: Aim) -> Node | None:
    if not is_plain(node):
        return None
    index, source, body, _ = node.args
    for span in (span for span in aim.ranges if span is not source):
        first, last = (moved(own, build.neg(other)) for own, other in zip(source.args, span.args))
        if first is last and first is not build.ZERO:
            return build.fold("sum", index, span, simplify(substitute(body, {index: moved(index, first)})))
    return None
