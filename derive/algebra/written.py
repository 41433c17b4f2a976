"""A tree as a reader sees it: a sum of products, whose order and brackets do not matter."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from math import prod
from typing import NamedTuple

from derive.algebra.simplify.terms import filled
from derive.core import build
from derive.core.substitute import fresh_name, substitute
from derive.core.tree import SINGLE, Node

SUMS = ("add", "sub")
PRODUCTS = ("mul", "matmul", "div", "neg")
Chain = tuple[Node, ...]
Powers = tuple[tuple[Node, int], ...]
_remembered = lru_cache(maxsize=20_000)
_LARGEST_POWER = 12


class Product(NamedTuple):
    """A number, times whole powers of scalars, times a chain of matrices. An inner product is one of the scalars."""

    number: Fraction = Fraction(1)
    scalars: Powers = ()
    chain: Chain = ()

    def times(self, other: Product) -> Product:
        scalars, chain = [*self.scalars, *other.scalars], list(self.chain)
        for matrix in other.chain:
            chain.append(matrix)
            rows = [place for place, own in enumerate(chain) if own.shape.rows == SINGLE]
            if rows and matrix.shape.cols == SINGLE:
                scalars.append((multiplied(_without_identities(tuple(chain[rows[-1] :]))), 1))
                del chain[rows[-1] :]
        return Product(self.number * other.number, tuple(scalars), tuple(chain))

    def scaled(self, by: Fraction | int) -> Product:
        return self._replace(number=self.number * by)

    def raised(self, power: int) -> Product:
        return Product(self.number**power, tuple((base, k * power) for base, k in self.scalars))

    def without(self, *bases: Node) -> Product:
        return self._replace(scalars=tuple(pair for pair in self.scalars if pair[0] not in bases))

    def constant_in(self, *variables: Node) -> Product:
        """Without the scalars that read one of the variables."""
        return self.without(*[base for base, _ in self.scalars if not base.free.keys().isdisjoint(variables)])

    @property
    def coefficient(self) -> Product:
        return self._replace(chain=())

    def merged(self, cancels: bool = False) -> Product:
        """Equal factors as one power. Only letters cancel between the top and the bottom, unless `cancels`."""
        number = self.number
        found: dict[tuple[str, bool], tuple[Node, int]] = {}
        for base, k in self.scalars:
            sign, name = signed_key(base)
            place = name, k > 0 or cancels or not base.args
            first, power = found.get(place, (base, 0))
            number *= (sign * signed_key(first)[0]) ** abs(k)
            found[place] = first, power + k
        return Product(number, tuple(pair for pair in found.values() if pair[1]), _without_identities(self.chain))

    def signed_key(self) -> tuple[Fraction, str]:
        """Its number, and what it shares with its like terms."""
        number, scalars, chain = self.merged()
        for base, k in (*scalars, *[(matrix, 1) for matrix in chain]):
            number *= signed_key(base)[0] ** abs(k)
        above = sorted(f"{signed_key(base)[1]}^{k}" for base, k in scalars)
        return number, " ".join([*above, "|", *[signed_key(matrix)[1] for matrix in chain]])

    def node(self) -> Node:
        number, scalars, chain = self.merged()
        if not number:
            return filled("zeros", multiplied(chain)) if chain else build.ZERO
        # A Σ goes last, where it needs no brackets.
        ordered = sorted(scalars, key=lambda pair: (pair[0].op == "fold", bool(pair[0].args)))
        top, bottom = (
            [build.number(whole)] * (whole != 1) + [_power(base, k * side) for base, k in ordered if k * side > 0]
            for whole, side in ((abs(number.numerator), 1), (number.denominator, -1))
        )
        if bottom and (chain or (top and top[-1].op == "fold")):
            rest = chain or (top.pop(),)
            result = build.times(build.div(multiplied(top), multiplied(bottom)), multiplied(rest))
        else:
            result = multiplied([*top, multiplied(chain)] if chain else top)
            result = build.div(result, multiplied(bottom)) if bottom else result
        return build.neg(result) if number < 0 else result


def _power(base: Node, k: int) -> Node:
    return base if k == 1 else build.power(base, build.number(k))


def _without_identities(chain: Chain) -> Chain:
    return tuple(matrix for matrix in chain if matrix.op != "eye") or chain[:1]


def multiplied(factors: Sequence[Node]) -> Node:
    return reduce(build.times, factors) if factors else build.ONE


def product_of(factors: Iterable[Node]) -> Product:
    return reduce(Product.times, map(product, factors), Product())


@_remembered
def product(node: Node) -> Product:
    match node.op, node.args:
        case "number", _:
            return Product(node.value)
        case "zeros", _ if not node.is_scalar:
            return Product(Fraction(0), (), (node,))
        case "neg", (a,):
            return product(a).scaled(-1)
        case "matmul" | "mul", (a, b) if node.op == "matmul" or a.is_scalar or b.is_scalar:
            return product(a).times(product(b))
        case "div", (a, b) if b.is_scalar and product(b).number:
            return product(a).times(product(b).raised(-1))
        case "pow", (a, k) if node.is_scalar and k.is_integer and 0 < abs(k.value) <= _LARGEST_POWER:
            if product(a).number:
                return product(a).raised(int(k.value))
        case "transpose", (a,) if a.is_scalar and a.op != "matmul":
            return product(a)
        case "transpose", (a,) if len(product(a).chain) == 1 and product(a).chain != (a,) and product(a).number:
            return product(a)._replace(chain=(build.flipped(product(a).chain[0]),))
        case "mul", (a, b) if product(a).chain and product(b).chain:
            arrays = [multiplied(product(side).chain) for side in (a, b)]
            return product(a).coefficient.times(product(b).coefficient)._replace(chain=(build.mul(*arrays),))
    return Product(scalars=((node, 1),)) if node.is_scalar else Product(chain=(node,))


def factors(node: Node) -> Chain:
    """The matrices of a product, an inner one too."""
    return (*factors(node.args[0]), *factors(node.args[1])) if node.op == "matmul" else (node,)


def is_sum(node: Node) -> bool:
    """Whether it adds things of one shape, so that a product distributes over it."""
    return node.op in SUMS and node.args[0].shape == node.args[1].shape


def is_sigma(node: Node) -> bool:
    return node.op == "fold" and node.kind == "sum"


def summed(index: Node, like: Node, term: Node) -> Node:
    """The sum of the term over the rows of `like`."""
    return build.fold("sum", index, build.span(build.ONE, build.rows(like)), term)


def is_square(node: Node) -> bool:
    return node.op == "pow" and node.args[1] is build.TWO


def is_entrywise_product(node: Node) -> bool:
    return node.op == "mul" and not any(arg.is_scalar for arg in node.args)


def inside_squared_norm(node: Node) -> Node | None:
    """v, of ‖v‖²."""
    return node.args[0].args[0] if is_square(node) and node.args[0].op == "norm" else None


def is_mean(node: Node) -> bool:
    return node.op == "call" and node.is_built_in and node.name == "mean"


def has_mask(node: Node) -> bool:
    """Whether it picks entries by comparing a range with a number, as the normal form does and no person would."""
    return any(part.op == "compare" and not part.is_scalar and part.contains("span") for part in node.walk())


def body_of(call: Node) -> Node:
    """The body of a call, with its arguments put in."""
    return substitute(call.args[0], dict(call.bindings))


def summands(node: Node, whole: Container[str] = ()) -> list[tuple[int, Node]]:
    """The terms as they are written, with their signs. A bracket whose key is in `whole` is one term."""
    if node.op == "neg":
        return [(-sign, part) for sign, part in summands(node.args[0], whole)]
    if not is_sum(node) or (whole and signed_key(node)[1] in whole):
        return [(1, node)]
    first, second = (summands(arg, whole) for arg in node.args)
    return first + [(sign if node.op == "add" else -sign, part) for sign, part in second]


def terms(node: Node, whole: Container[str] = ()) -> list[Product]:
    return [product(part).scaled(sign) for sign, part in summands(node, whole)]


def joined(parts: Iterable[tuple[int, Node]], like: Node) -> Node:
    """The sum of signed terms, in the shape of `like`."""
    kept = []
    for sign, part in parts:
        if product(part).number < 0:
            sign, part = -sign, part.args[0] if part.op == "neg" else product(part).scaled(-1).node()
        if product(part).number:
            kept.append((sign > 0, part))
    return build.signed_sum(kept) if kept else filled("zeros", like)


def added(parts: Iterable[Product], like: Node) -> Node:
    return joined([(1, part.node()) for part in parts], like)


def collected(parts: Iterable[Product]) -> list[Product]:
    found: dict[str, Product] = {}
    for part in parts:
        number, name = part.signed_key()
        if name in found:
            own = found[name].signed_key()[0]
            part = found[name].scaled((own + number) / own) if own else part
        found[name] = part
    return [part for part in found.values() if part.number]


def key(node: Node) -> str:
    """The same for trees that differ only in order, brackets, signs of brackets and the names of indices."""
    sign, name = signed_key(node)
    return name if sign > 0 else f"-{name}"


@_remembered
def signed_key(node: Node) -> tuple[int, str]:
    parts = [part for part in terms(node) if part.number]
    if not parts:
        return 1, "0"
    if len(parts) == 1 and parts[0] in (Product(scalars=((node, 1),)), Product(chain=(node,))):
        if len(entrywise := _entrywise_factors(node)) > 1:
            signs, names = zip(*map(signed_key, entrywise))
            return prod(signs), f"mul({','.join(sorted(names))})"
        return 1, _key_of_atom(node)
    named = sorted((name, number) for number, name in map(Product.signed_key, parts))
    sign = 1 if named[0][1] > 0 else -1
    if len(parts) == 1 and abs(named[0][1]) == 1:
        _, scalars, chain = parts[0].merged()
        alone = [*scalars, *[(matrix, 1) for matrix in chain]]
        if len(alone) == 1 and alone[0][1] == 1:
            return sign, signed_key(alone[0][0])[1]
    return sign, "{" + "+".join(f"{number * sign} {name}" for name, number in named) + "}"


def _key_of_atom(node: Node) -> str:
    args = factors(node) if node.op == "matmul" else shown_parts(node)
    if node.op == "fold":
        height = sum(part.op == "fold" for part in _occurrences(node))
        renamed = {args[0]: build.local(f"#{height}", args[0].shape)}
        args = (args[1], *[substitute(arg, renamed) for arg in args[2:]])
    return f"{node.op}:{node.detail[0]}:{node.columns or node.subject_count}({','.join(map(key, args))})"


def _entrywise_factors(node: Node) -> Chain:
    if is_square(node) and not node.is_scalar:
        return _entrywise_factors(node.args[0]) * 2
    if is_entrywise_product(node):
        return (*_entrywise_factors(node.args[0]), *_entrywise_factors(node.args[1]))
    return (node,)


def shown_parts(node: Node) -> Chain:
    return node.args[2::2] if node.op == "call" else node.args


@_remembered
def _occurrences(node: Node) -> Chain:
    return (node, *[part for arg in shown_parts(node) for part in _occurrences(arg)])


@_remembered
def length(node: Node) -> int:
    """About how many symbols it prints as."""
    if node.op in ("index", "span", "eye", "ones", "zeros"):
        return 1 + length(node.args[0]) // 2
    return (node.op not in ("mul", "matmul")) + sum(map(length, shown_parts(node)))


@_remembered
def printed_size(node: Node) -> int:
    """The number of nodes that are printed, products and indices too. A sum shows only its term."""
    return 1 + sum(map(printed_size, node.args[2:3] if node.op == "fold" else shown_parts(node)))


@_remembered
def heads_in(node: Node) -> frozenset[str]:
    """The operations and functions that it shows."""
    return frozenset({node.op, node.function}).union(*map(heads_in, shown_parts(node)))


def visible(node: Node) -> Chain:
    """Each part that is printed, once. The bodies of calls are not."""
    return tuple(dict.fromkeys(_occurrences(node)))


def on_chains(node: Node, change: Callable[[Chain], Sequence[Node] | None]) -> Node | None:
    """The product with `change` applied to its matrices and to those of each inner product; None if none changes."""
    whole = product(node)
    inner = [change(factors(base)) if base.op == "matmul" else None for base, _ in whole.scalars]
    outer = change(whole.chain) if whole.chain else None
    if not outer and not any(inner):
        return None
    result = Product(whole.number)
    for (base, k), changed in zip(whole.scalars, inner):
        own = product_of(changed) if changed else Product(scalars=((base, 1),))
        if k < 0 and not own.number:
            return None
        result = result.times(own.raised(k))
    return result.times(product_of(outer or whole.chain)).node()


def unshadowed(node: Node, taken: frozenset[str] = frozenset()) -> Node:
    """The tree with a new letter for each index that an enclosing sum has already."""
    if node.op == "call" or not node.args:
        return node
    if node.op != "fold":
        return build.rebuild(node, [unshadowed(arg, taken) for arg in node.args])
    index, source, *inner = node.args
    if index.name in taken:
        used = taken | {part.name for part in node.walk() if part.is_variable}
        renamed = build.local(fresh_name(index.name, used), index.shape)
        index, inner = renamed, [substitute(arg, {index: renamed}) for arg in inner]
    return build.rebuild(node, [index, source, *[unshadowed(arg, taken | {index.name}) for arg in inner]])
