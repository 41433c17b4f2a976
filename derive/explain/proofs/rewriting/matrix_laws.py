"""Rewrites of matrices. Each takes a node and the aim, and gives None where it does not apply."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from derive.core import build
from derive.core.tree import SINGLE, Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.written import (
    Chain,
    Product,
    added,
    collected,
    factors,
    is_sum,
    key,
    multiplied,
    on_chains,
    product,
    product_of,
    terms,
)

_LONGEST_POWER = 4


def transposed(node: Node) -> Node:
    """The transpose, with the mark moved onto the letters of a product."""
    if node.is_scalar or node.op in ("eye", "diag"):
        return node
    if node.op in ("ones", "zeros") and not node.shape.is_column:
        return build.make(node.op, *node.args[::-1])
    whole = product(node)
    if whole.chain == (node,):
        return build.flipped(node)
    return whole.coefficient.times(product_of(map(transposed, whole.chain[::-1]))).node()


def transposed_terms(node: Node) -> Node:
    return added([product(transposed(term.node())) for term in terms(node)], build.transpose(node))


def transpose_of(*ops: str) -> Callable[[Node, Aim], Node | None]:
    def rewrite(node: Node, aim: Aim) -> Node | None:
        (inner,) = node.args
        if inner.op not in ops or inner.is_scalar:
            return None
        if aim.checker.setting.kind == "symmetric" and inner.op == "matmul":
            # Here the transposes are the whole proof, so each is shown.
            return multiplied([build.transpose(matrix) for matrix in factors(inner)[::-1]])
        return build.make("inv", transposed_terms(inner.args[0])) if inner.op == "inv" else transposed_terms(inner)

    return rewrite


def inverse_of_product(node: Node, aim: Aim) -> Node | None:
    whole = product(node.args[0])
    if whole.chain in ((), node.args) or not whole.number:
        return None
    chain = whole.chain if all(m.shape == node.shape for m in whole.chain) else (multiplied(whole.chain),)
    return whole.coefficient.raised(-1).times(product_of(map(inverted, chain[::-1]))).node()


def inverted(matrix: Node) -> Node:
    return matrix.args[0] if matrix.op == "inv" else matrix if matrix.op == "eye" else build.make("inv", matrix)


def inverse_of_inverse(node: Node, aim: Aim) -> Node | None:
    return inverted(node.args[0]) if node.args[0].op in ("inv", "eye") else None


def _place(chain: Chain, wanted: Chain) -> int | None:
    names, sought = list(map(key, chain)), list(map(key, wanted))
    return next((at for at in range(len(names)) if names[at : at + len(sought)] == sought), None)


def replaced(chain: Chain, old: Chain, new: Node) -> Chain | None:
    """The chain with `new` for each run of the matrices `old`."""
    at = _place(chain, old)
    if at is None:
        return None
    rest = chain[at + len(old) :]
    return (*chain[:at], new, *(replaced(rest, old, new) or rest))


def cancelled(chain: Chain) -> Chain | None:
    """The chain without the matrices that stand beside their inverses."""
    for inverse in (matrix for matrix in chain if matrix.op == "inv"):
        inner, unit = factors(inverse.args[0]), build.make("eye", build.rows(inverse))
        if found := replaced(chain, (*inner, inverse), unit) or replaced(chain, (inverse, *inner), unit):
            return Product(chain=found).merged().chain
    return None


def cancel_inverses(node: Node, aim: Aim) -> Node | None:
    return on_chains(node, cancelled)


def penrose(node: Node, aim: Aim) -> Node | None:
    def change(chain: Chain) -> Chain | None:
        for pseudo in (matrix for matrix in chain if matrix.op == "pinv"):
            (matrix,) = pseudo.args
            inner = factors(matrix)
            found = replaced(chain, (*inner, pseudo, *inner), matrix) or replaced(
                chain, (pseudo, *inner, pseudo), pseudo
            )
            if found:
                return found
        return None

    return on_chains(node, change)


def _beside_inverses(term: Product) -> Iterator[list[Product]]:
    """For a term …·B·(B + C)⁻¹·…, or its mirror image: the terms that it is one of, and last what they add up to."""
    for at, inverse in enumerate(term.chain):
        for step in (1, -1) if inverse.op == "inv" and is_sum(inverse.args[0]) else ():
            chain, place = term.chain[::step], at if step > 0 else len(term.chain) - 1 - at
            parts = terms(inverse.args[0])
            for part in parts:
                own = () if part.chain[0].op == "eye" else part.chain[::step]
                start = place - len(own)
                if start >= 0 and list(map(key, chain[start:place])) == list(map(key, own)):
                    scale = term.coefficient.times(part.coefficient.raised(-1)).merged(cancels=True)
                    yield [
                        scale.times(product_of([*chain[:start], middle, *chain[place:]][::step]))
                        for middle in (*[each.node() for each in parts], inverse.args[0])
                    ]


def factor_beside_inverse(node: Node, aim: Aim) -> Node | None:
    own = terms(node)
    names = [term.signed_key() for term in own]
    for term in own:
        for *parts, whole in _beside_inverses(term):
            wanted = [part._replace(chain=cancelled(part.chain) or part.chain).signed_key() for part in parts]
            if all(name in names for name in wanted):
                places = sorted(map(names.index, wanted))
                kept = [whole if at == places[0] else each for at, each in enumerate(own) if at not in places[1:]]
                return added(kept, node)
    return None


def squared_norm(node: Node, aim: Aim) -> Node | None:
    base, power = node.args
    if base.op != "norm" or power is not build.TWO or base.args[0].is_scalar:
        return None
    (v,) = base.args
    if v.shape.is_row or v.shape.is_column:
        return build.times(v, build.flipped(v)) if v.shape.is_row else build.times(build.flipped(v), v)
    return None


def frobenius_norm(node: Node, aim: Aim) -> Node | None:
    base, power = node.args
    if base.op != "norm" or power is not build.TWO or SINGLE in base.args[0].shape:
        return None
    return build.make("tr", build.times(build.flipped(base.args[0]), base.args[0]))


def norm_as_root(node: Node, aim: Aim) -> Node | None:
    square = squared_norm(build.power(node, build.TWO), aim) if node is aim.start else None
    return square and build.entrywise("sqrt", square)


def _flipped_scalar(chain: Chain, aim: Aim) -> Chain:
    flipped = [transposed(matrix) for matrix in chain[::-1]]
    square = [place for place, matrix in enumerate(chain[::-1]) if matrix.shape.rows == matrix.shape.cols]
    for place in square:
        if aim.checker.are_equal(flipped[place], chain[::-1][place]):
            flipped[place] = chain[::-1][place]
    return tuple(flipped)


def _oriented(node: Node, aim: Aim, is_wanted: Callable[[str, str], bool]) -> Node | None:
    def change(chain: Chain) -> Chain | None:
        if not multiplied(chain).is_scalar:
            return None
        flipped = _flipped_scalar(chain, aim)
        return flipped if is_wanted(key(multiplied(chain)), key(multiplied(flipped))) else None

    return on_chains(node, change)


def scalar_transposed(node: Node, aim: Aim) -> Node | None:
    """Turns an inner product the way that the target has it, or else one fixed way."""
    return _oriented(node, aim, lambda old, new: old not in aim.keys and (new in aim.keys or new < old))


def collect_transposes(node: Node, aim: Aim) -> Node | None:
    """Collects terms that are alike once an inner product is turned round."""
    own = [term.node() for term in terms(node)]
    turned = [scalar_transposed(part, aim) or part for part in own]
    names = [product(part).signed_key()[1] for part in turned]
    parts = collected(product(new if names.count(name) > 1 else old) for old, new, name in zip(own, turned, names))
    return added(parts, node) if len(parts) < len(collected(map(product, own))) else None


def written_power(node: Node, aim: Aim) -> Node | None:
    matrix, power = node.args
    return multiplied([matrix] * int(power.value)) if power.is_integer and 0 < power.value <= _LONGEST_POWER else None


def outer_ones(node: Node, aim: Aim) -> Node | None:
    if SINGLE in node.shape:
        return None
    column, row = (build.make("ones", size, build.ONE) for size in node.args)
    return build.times(column, build.transpose(row))


def count_ones(node: Node, aim: Aim) -> Node | None:
    def change(chain: Chain) -> Sequence[Node] | None:
        is_count = len(chain) == 2 and chain[1].op == "ones" and chain[0] is build.transpose(chain[1])
        return [chain[1].args[0]] if is_count and chain[1].shape.is_column else None

    return on_chains(node, change)


def trace(matrix: Node) -> Node:
    return build.make("tr", matrix)


def linear_trace(node: Node, aim: Aim) -> Node | None:
    parts = terms(node.args[0])
    if node.args[0].is_scalar:
        return None
    return added([part.coefficient.times(product(_trace_of_terms(part.chain))) for part in parts], node)


def _trace_of_terms(chain: Chain) -> Node:
    for at, loop in enumerate(chain):
        others = {free.name for matrix in chain for free in matrix.free}
        if loop.op == "fold" and loop.kind == "sum" and loop.args[0].name not in others:
            return build.with_argument(loop, 2, trace(product_of([*chain[:at], loop.args[2], *chain[at + 1 :]]).node()))
    return trace(multiplied(chain))


def trace_of_scalar(node: Node, aim: Aim) -> Node | None:
    return node.args[0] if node.args[0].is_scalar else None


def trace_of_identity(node: Node, aim: Aim) -> Node | None:
    return node.args[0].args[0] if node.args[0].op == "eye" else None


def _rotations(node: Node) -> list[Node]:
    whole = product(node.args[0])
    chain = whole.chain if whole.coefficient == Product() else ()
    return [trace(multiplied(chain[at:] + chain[:at])) for at in range(len(chain))]


def cyclic_trace(node: Node, aim: Aim) -> Node | None:
    """The rotation that the target has; else a scalar, or one in which matrices cancel; else one fixed rotation."""

    def merit(turned: Node) -> tuple[bool, bool, bool]:
        chain = product(turned.args[0]).chain
        pairs = [pair for pair in zip(chain, chain[1:]) if pair[0] is build.flipped(pair[1])]
        units = [(build.times(*pair), build.make("eye", build.rows(pair[0]))) for pair in pairs]
        cancels = bool(cancelled(chain)) or any(aim.checker.are_equal(*unit) for unit in units)
        return key(turned) not in aim.keys, bool(chain), not cancels

    return min(_rotations(node), key=lambda turned: (merit(turned), key(turned)), default=None)


def transposed_trace(node: Node, aim: Aim) -> Node | None:
    chain = product(node.args[0]).chain if _rotations(node) else ()
    flipped = trace(multiplied(_flipped_scalar(chain, aim))) if chain else node
    old, new = (min(map(key, _rotations(each)), default="") for each in (node, flipped))
    is_wanted = any(key(turned) in aim.keys for turned in _rotations(flipped))
    return flipped if new != old and (is_wanted or new < old) else None


def determinant_of_product(node: Node, aim: Aim) -> Node | None:
    whole = product(node.args[0])
    if (
        len(whole.chain) < 2
        or whole.coefficient != Product()
        or any(m.shape != node.args[0].shape for m in whole.chain)
    ):
        return None
    return multiplied([build.make("det", matrix) for matrix in whole.chain])


def determinant_of_multiple(node: Node, aim: Aim) -> Node | None:
    whole = product(node.args[0])
    if not whole.chain or whole.coefficient == Product():
        return None
    scale = build.power(whole.coefficient.node(), build.rows(node.args[0]))
    return build.mul(scale, build.make("det", multiplied(whole.chain)))


def determinant_of(op: str) -> Callable[[Node, Aim], Node | None]:
    def rewrite(node: Node, aim: Aim) -> Node | None:
        if node.args[0].op != op:
            return None
        inner = build.make("det", node.args[0].args[0])
        return build.ONE if op == "eye" else build.div(build.ONE, inner) if op == "inv" else inner

    return rewrite


def factor_in_determinant(node: Node, aim: Aim) -> Node | None:
    """det(A + B) as det(A(I + A⁻¹B)), where the target has det(A)."""
    parts = terms(node.args[0])
    if len(parts) != 2 or node.args[0].is_scalar:
        return None
    for first, second in (parts, parts[::-1]):
        a, unit = first.node(), build.make("eye", build.rows(node.args[0]))
        if key(build.make("det", a)) in aim.keys:
            rest = added([product(unit), product(inverted(a)).times(second)], unit)
            return build.make("det", build.times(a, rest))
    return None


def sylvester(node: Node, aim: Aim) -> Node | None:
    """det(I + UV) as det(I + VU), where that is a scalar or of another size that the target has."""
    parts = sorted(terms(node.args[0]), key=lambda part: len(part.chain))
    if len(parts) != 2 or key(parts[0].node()) != key(build.make("eye", build.rows(node.args[0]))):
        return None
    chain = parts[1].chain
    for turned in (multiplied(chain[at:] + chain[:at]) for at in range(1, len(chain))):
        unit = build.ONE if turned.is_scalar else build.make("eye", build.rows(turned))
        total = added([product(unit), parts[1].coefficient.times(product(turned))], unit)
        if turned.is_scalar or key(build.make("det", total)) in aim.keys:
            return total if turned.is_scalar else build.make("det", total)
    return None


def sherman_morrison(node: Node, aim: Aim) -> Node | None:
    parts = sorted(terms(node.args[0]), key=lambda part: len(part.chain))
    cuts = [at + 1 for at, matrix in enumerate(parts[-1].chain[:-1]) if matrix.shape.is_column]
    if len(parts) != 2 or not cuts or key(node) in aim.keys:
        return None
    inverse, (number, scalars, chain) = inverted(parts[0].node()), parts[1]
    scale, u, v = Product(number, scalars), chain[: cuts[0]], chain[cuts[0] :]
    below = added([Product(), scale.times(product_of([*v, inverse, *u]))], build.ONE)
    update = scale.times(product(below).raised(-1)).times(product_of([inverse, *u, *v, inverse]))
    return added([product(inverse), update.scaled(-1)], node)


def full_rank_formula(node: Node, aim: Aim) -> Node | None:
    (a,) = node.args
    flipped = transposed(a)
    tall, wide = (build.make("inv", product_of(pair).node()) for pair in ((flipped, a), (a, flipped)))
    for inverse, result in ((tall, (tall, flipped)), (wide, (flipped, wide))):
        if not a.is_scalar and not inverse.is_scalar and aim.checker.keeps_a_value(node, inverse):
            return product_of(result).node()
    return None


def symmetric_projection(node: Node, aim: Aim) -> Node | None:
    """(A†)ᵀAᵀ as AA†, and Aᵀ(A†)ᵀ as A†A."""

    def change(chain: Chain) -> Chain | None:
        for pseudo in (matrix.args[0] for matrix in chain if matrix.op == "transpose" and matrix.args[0].op == "pinv"):
            for pair in ((pseudo.args[0], pseudo), (pseudo, pseudo.args[0])):
                if found := replaced(chain, tuple(map(build.flipped, pair[::-1])), multiplied(pair)):
                    return found
        return None

    return on_chains(node, change)


def projection_absorbed(node: Node, aim: Aim) -> Node | None:
    """AᵀAA† as Aᵀ, and A†AAᵀ likewise."""

    def change(chain: Chain) -> Chain | None:
        for pseudo in (matrix for matrix in chain if matrix.op == "pinv"):
            a, flipped = pseudo.args[0], build.flipped(pseudo.args[0])
            if found := replaced(chain, (flipped, a, pseudo), flipped) or replaced(
                chain, (pseudo, a, flipped), flipped
            ):
                return found
        return None

    return on_chains(node, change)


def gather_transposes(node: Node, aim: Aim) -> Node | None:
    """BᵀAᵀ as (AB)ᵀ, where A and B then cancel."""
    chain = tuple(map(build.flipped, factors(node)[::-1]))
    return build.transpose(multiplied(chain)) if cancelled(chain) and not cancelled(factors(node)) else None


def gather_determinants(node: Node, aim: Aim) -> Node | None:
    """det(A) det(B) as det(AB), and det(A)² as det(AᵀA), where that is the determinant of the identity."""
    whole = product(node).merged()
    matrices = [base.args[0] for base, k in whole.scalars if base.op == "det" for _ in range(k)]
    if len(matrices) != 2 or matrices[0].shape != matrices[1].shape:
        return None
    a, b = matrices
    both = build.times(build.flipped(a) if a is b else a, b)
    rest = whole._replace(scalars=tuple((base, k) for base, k in whole.scalars if base.op != "det" or k < 0))
    is_unit = aim.checker.are_equal(both, build.make("eye", build.rows(a)))
    return rest.times(product(build.make("det", both))).node() if is_unit else None
