"""Expands the random part of an expression, and takes constant factors out of an expectation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from derive.algebra.written import Chain, Product, collected, factors, is_sigma, joined, multiplied, product
from derive.core import build
from derive.core.errors import Unsettled
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import Node
from derive.probability.model.common_formulas import filled_with

_MOST_TERMS = 200
_HIGHEST_POWER = 4
Test = Callable[[Node], object]


class Summand(NamedTuple):
    product: Product
    # The index and the range of each Σ in front of it.
    loops: tuple[tuple[Node, Node], ...] = ()


def summands_of(node: Node, opens: Test, taken: frozenset[str] = frozenset()) -> list[Summand]:
    """The terms, once each part that `opens` is multiplied out. An index has none of the `taken` names."""
    taken |= {free.name for free in node.free}

    def of(part: Node, *loops: tuple[Node, Node]) -> list[Summand]:
        return summands_of(part, opens, taken | {index.name for index, _ in loops})

    def times(a: Node, b: Node) -> list[Summand]:
        found = [Summand(p.times(q), (*own, *more)) for p, own in of(a) for q, more in of(b, *own)]
        if len(found) > _MOST_TERMS:
            raise Unsettled(f"an expectation has more than {_MOST_TERMS} terms once it is multiplied out")
        return found

    def summed(wanted: str, source: Node, body: Callable[[Node], Node]) -> list[Summand]:
        loop = build.local(fresh_name(wanted, taken)), source
        return [Summand(p, (loop, *own)) for p, own in of(body(loop[0]), loop)]

    match node.op if opens(node) else "", node.args:
        case "add" | "sub", (a, b):
            a, b = filled_with(a, node), filled_with(b, node)
            return of(a) + [Summand(p.scaled(1 if node.op == "add" else -1), own) for p, own in of(b)]
        case "neg", (a,):
            return times(build.number(-1), a)
        case "mul" | "matmul", (a, b) if node.op == "matmul" or a.is_scalar or b.is_scalar:
            return times(a, b)
        case "div", (a, b) if b.is_scalar:
            return [Summand(p.times(product(build.div(build.ONE, b))), own) for p, own in of(a)]
        case "pow", (a, build.TWO) if a.op == "norm" and a.args[0].shape.is_column:
            return times(build.flipped(a.args[0]), a.args[0])
        case "pow", (a, build.TWO) if a.function == "abs" and a.is_scalar:
            return times(a.args[0], a.args[0])
        case "pow", (a, k) if node.is_scalar and k.is_integer and 2 <= k.value <= _HIGHEST_POWER:
            return times(a, a if k is build.TWO else build.power(a, build.number(k.value - 1)))
        case "transpose", (a,):
            return [Summand(p._replace(chain=mirrored(p.chain)), own) for p, own in of(a)]
        case "map", (a,) if node.function == "exp" and a.is_scalar and of(a)[1:] and not any(s.loops for s in of(a)):
            return [Summand(product(multiplied([build.entrywise("exp", p.node()) for p, _ in of(a)])))]
        case "reduce", (a,) if node.kind == "sum" and a.shape.is_column and not a.shape.unknown:
            return summed("i", build.span(build.ONE, build.rows(a)), lambda i: build.entry_of_operands(a, i))
        case "fold", (index, source, body, build.ALWAYS) if (
            is_sigma(node) and source.op == "span" and not opens(source)
        ):
            return summed(index.name, source, lambda i: substitute(body, {index: i}))
    return [Summand(product(node))]


def mirrored(chain: Chain) -> Chain:
    return tuple(map(build.flipped, reversed(chain)))


def total(summands: Iterable[Summand], like: Node, written: Callable[[Product], Product] = lambda p: p) -> Node:
    """Their sum, with like terms collected."""
    by_loops: dict[tuple[tuple[Node, Node], ...], list[Product]] = {}
    for own, loops in summands:
        by_loops.setdefault(loops, []).append(written(own))
    return joined([(1, _under(loops, p)) for loops, parts in by_loops.items() for p in collected(parts)], like)


def _under(loops: Sequence[tuple[Node, Node]], term: Product) -> Node:
    if not loops:
        return term.node()
    outside = term.coefficient.constant_in(*[index for index, _ in loops])
    body = term.without(*[base for base, _ in outside.scalars])._replace(number=Product().number).node()
    for index, source in reversed(loops):
        body = build.fold("sum", index, source, body)
    return outside.times(product(body)).node()


def taken_out(term: Product, varies: Test, mean: Callable[[Node], Node]) -> Product:
    """The term with a linear `mean` applied to it, and all that does not vary outside that."""
    number, scalars, chain = term.merged()
    outside = Product(number, tuple(pair for pair in scalars if not varies(pair[0])))
    inside = [(base, 1 if base.op == "compare" and k > 0 else k) for base, k in scalars if varies(base)]
    inner = [factors(base) for base, k in inside if base.op == "matmul" for _ in range(k)]
    rest = [(base, k) for base, k in inside if base.op != "matmul" or k < 0]
    if not any(map(varies, chain)):
        outside, chain = outside._replace(chain=chain), ()
        if not inside:
            return outside
        if not inner and len(rest) == rest[0][1] == 1 and rest[0][0].op == "tr":
            return outside.times(product(build.make("tr", mean(rest[0][0].args[0]))))
    # aᵀx bᵀy is aᵀ(xyᵀ)b.
    turned = [own if varies(own[0]) else mirrored(own) for own in inner if sum(map(bool, map(varies, own))) == 1]
    turned = [own for own in turned if varies(own[0])]
    if len(inner) == 1 and not chain:
        chain = inner[0]
    elif len(inner) == len(turned) == 2 and not chain:
        chain = (*mirrored(turned[0]), *turned[1])
    elif len(inner) == len(turned) == 1 and chain[-1].shape.is_column and varies(chain[-1]):
        chain = (*chain, *turned[0])
    else:
        rest = inside
    places = [place for place, matrix in enumerate(chain) if varies(matrix)] or [0, -1]
    before, core, after = chain[: places[0]], chain[places[0] : places[-1] + 1], chain[places[-1] + 1 :]
    powers = tuple(sorted(rest, key=lambda pair: pair[0].order))

    def of(core: Chain) -> Node:
        if core and [part.order for part in mirrored(core)] < [part.order for part in core]:
            return build.transpose(of(mirrored(core)))
        return mean(Product(scalars=powers, chain=core).node())

    if len(places) == 2 and core and multiplied(core).is_scalar:
        # xᵀAy is tr(Ayxᵀ).
        middle = build.make("tr", multiplied([*core[1:-1], of((core[-1], core[0]))]))
    else:
        middle = of(core)
    return outside.times(product(multiplied([*before, middle, *after])))
