"""Rewrites of matrices. Each takes a node and the aim, and gives None where it does not apply."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence

from derive.algebra.written import (
    Chain,
    Product,
    added,
    collected,
    factors,
    heads_in,
    inside_squared_norm,
    is_sum,
    key,
    multiplied,
    on_chains,
    product,
    product_of,
    signed_key,
    terms,
)
from derive.core import build
from derive.core.operations import SINGULAR
from derive.core.tree import SINGLE, Node
from derive.explain.proofs.rewriting.aim import Aim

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
    (inner,) = node.args
    return inner.args[0] if inner.op == node.op else None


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


def penrose(*rules: str) -> Callable[[Node, Aim], Node | None]:
    """Each rule is like "A P A = A", for a matrix A, its pseudo-inverse P, and their transposes A' and P'."""

    def change(chain: Chain) -> Chain | None:
        bare = [matrix.args[0] if matrix.op == "transpose" else matrix for matrix in chain]
        for pseudo, rule in ((matrix, rule) for matrix in bare if matrix.op == "pinv" for rule in rules):
            a = pseudo.args[0]
            letters = {"A": a, "P": pseudo, "A'": transposed(a), "P'": build.transpose(pseudo)}
            old, new = (multiplied([letters[word] for word in side.split()]) for side in rule.split("="))
            if found := replaced(chain, factors(old), new):
                return found
        return None

    return lambda node, aim: on_chains(node, change) if "pinv" in heads_in(node) else None


def annihilated(longer: str) -> Callable[[Node, Aim], Node | None]:
    """A† as a product with Aᵀ at one end, where the rest is to vanish against that."""
    rewrite = penrose(f"P = {longer}")

    def is_wanted(node: Node, aim: Aim) -> bool:
        return not product(aim.target).number and sum(matrix.op == "pinv" for matrix in factors(node)) == 1

    return lambda node, aim: rewrite(node, aim) if is_wanted(node, aim) else None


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
    own = terms(node) if "inv" in heads_in(node) else []
    names = [term.signed_key() for term in own]
    for term in own:
        for *parts, whole in _beside_inverses(term):
            wanted = [part._replace(chain=cancelled(part.chain) or part.chain).signed_key() for part in parts]
            if all(name in names for name in wanted):
                places = sorted(map(names.index, wanted))
                kept = [whole if at == places[0] else each for at, each in enumerate(own) if at not in places[1:]]
                return added(kept, node)
    return None


def common_matrix(node: Node, aim: Aim) -> Node | None:
    """Qx − Qy as Q(x − y), where the target has x − y."""
    parts = terms(node)
    if len(parts) < 2 or any(len(part.chain) < 2 or part.chain[0] is not parts[0].chain[0] for part in parts):
        return None
    rests = [part._replace(chain=part.chain[1:]) for part in parts]
    rest = added(rests, rests[0].node())
    return build.times(parts[0].chain[0], rest) if signed_key(rest)[1] in aim.brackets else None


def complete_beside_inverse(node: Node, aim: Aim) -> Node | None:
    """B(B + C)⁻¹ as (B + C)(B + C)⁻¹ − C(B + C)⁻¹, where the target has that last term."""
    term = product(node)
    wanted = {part.signed_key()[1] for part in terms(aim.target)}
    for *parts, whole in _beside_inverses(term) if "inv" in heads_in(node) else ():
        others = [part.scaled(-1) for part in parts if part.signed_key() != term.signed_key()]
        if all(part.signed_key()[1] in wanted for part in others):
            return added([whole, *others], node)
    return None


def squared_norm(node: Node, aim: Aim | None = None) -> Node | None:
    v = inside_squared_norm(node)
    if not v or v.is_scalar or SINGLE not in v.shape:
        return None
    return build.times(v, build.flipped(v)) if v.shape.is_row else build.times(build.flipped(v), v)


def squared_norms(node: Node, aim: Aim) -> Node | None:
    """Each even power of a norm among the factors of a power."""
    whole = product(node)
    result = whole._replace(scalars=())
    for base, k in whole.scalars:
        square = None if k % 2 else squared_norm(build.power(base, build.TWO), aim)
        result = result.times(Product(scalars=((square, k // 2) if square else (base, k),)))
    return result.node()


def inner_as_norm(node: Node, aim: Aim) -> Node | None:
    """vᵀv as ‖v‖², where it is divided by ‖v‖."""
    whole = product(node)
    norms = [base for base, k in whole.scalars if base.op == "norm" and k == -1]
    squares = {squared_norm(build.power(norm, build.TWO), aim): norm for norm in norms}
    scalars = tuple((squares[base], 2 * k) if base in squares else (base, k) for base, k in whole.scalars)
    return whole._replace(scalars=scalars).node() if scalars != whole.scalars else None


def frobenius_norm(node: Node, aim: Aim) -> Node | None:
    a = inside_squared_norm(node)
    return build.make("tr", build.times(build.flipped(a), a)) if a and SINGLE not in a.shape else None


def norm_as_root(node: Node, aim: Aim) -> Node | None:
    is_side = node is aim.start or (aim.start.op == aim.target.op == "norm")
    square = squared_norm(build.power(node, build.TWO), aim) if is_side else None
    return square and build.entrywise("sqrt", square)


def flipped_chain(chain: Chain, symmetric: Container[Node] = ()) -> Chain:
    def is_kept(matrix: Node) -> bool:
        return (matrix.args[0] if matrix.op == "inv" else matrix) in symmetric

    return tuple(matrix if is_kept(matrix) else transposed(matrix) for matrix in chain[::-1])


def scalar_transposed(node: Node, aim: Aim, symmetric: Container[Node] = ()) -> Node | None:
    """Turns an inner product the way that the target has it, or else one fixed way."""

    def change(chain: Chain) -> Chain | None:
        if not multiplied(chain).is_scalar:
            return None
        flipped = flipped_chain(chain, symmetric)
        old, new = key(multiplied(chain)), key(multiplied(flipped))
        return flipped if old not in aim.keys and (new in aim.keys or new < old) else None

    return on_chains(node, change)


def collect_transposes(node: Node, aim: Aim, symmetric: Container[Node] = ()) -> Node | None:
    """Collects terms that are alike once an inner product is turned round."""
    own = [term.node() for term in terms(node)]
    turned = [scalar_transposed(part, aim, symmetric) or part for part in own]
    if turned == own:
        return None
    names = [product(part).signed_key()[1] for part in turned]
    parts = collected(product(new if names.count(name) > 1 else old) for old, new, name in zip(own, turned, names))
    return added(parts, node) if len(parts) < len(collected(map(product, own))) else None


def written_power(node: Node, aim: Aim | None) -> Node | None:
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


def gather_transposes(node: Node, aim: Aim) -> Node | None:
    """BᵀAᵀ as (AB)ᵀ, where A and B then cancel."""
    chain = tuple(map(build.flipped, factors(node)[::-1]))
    return build.transpose(multiplied(chain)) if cancelled(chain) and not cancelled(factors(node)) else None


def factor_both_ends(node: Node, aim: Aim) -> Node | None:
    """QAQᵀ + cI as Q(A + cI)Qᵀ, and likewise with P and P⁻¹."""
    parts = terms(node)
    framed = [term for term in parts if len(term.chain) > 2]
    units = [term for term in parts if [matrix.op for matrix in term.chain] == ["eye"]]
    ends = {(term.chain[0], term.chain[-1]) for term in framed}
    if len(ends) != 1 or not units or len(framed) + len(units) < len(parts):
        return None
    ((first, last),) = ends
    if first.shape != node.shape or last.shape != node.shape:
        return None
    inner = added([term if term in units else term._replace(chain=term.chain[1:-1]) for term in parts], node)
    is_unit = cancelled((first, last)) or key(build.times(first, last)) in aim.checker.units
    return multiplied([first, inner, last]) if is_unit else None


def inverse_in_basis(node: Node, aim: Aim) -> Node | None:
    """(QDQᵀ + cI)⁻¹ as Q(D + cI)⁻¹Qᵀ, for a square matrix Q of singular vectors."""
    parts = terms(node.args[0])
    framed = [term for term in parts if [matrix.op for matrix in term.chain] != ["eye"]]
    if len(framed) != 1 or len(framed[0].chain) < 3:
        return None
    q, *middle, last = framed[0].chain
    is_singular = aim.checker.setting.derived.formula_of(q).op in SINGULAR
    if not is_singular or last is not build.transpose(q) or key(build.times(q, last)) not in aim.checker.units:
        return None
    unit = build.make("eye", build.cols(q))
    inner = added([term._replace(chain=tuple(middle) if term in framed else (unit,)) for term in parts], unit)
    return multiplied([q, build.make("inv", inner), last])


def norm_of_multiple(node: Node, aim: Aim) -> Node | None:
    whole = product(node.args[0])
    if not whole.chain or whole.coefficient == Product():
        return None
    result = Product(abs(whole.number))
    for base, k in whole.scalars:
        size = (
            base
            if k % 2 == 0 or base.op == "norm" or base.function in ("sqrt", "exp")
            else build.entrywise("abs", base)
        )
        result = result.times(Product(scalars=((size, k),)))
    return result.times(product(build.make("norm", multiplied(whole.chain)))).node()


def pseudo_inverse_of_transpose(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    return build.transpose(build.make("pinv", inner.args[0])) if inner.op == "transpose" else None


def rank_of_transpose(node: Node, aim: Aim) -> Node | None:
    return build.make("rank", node.args[0].args[0]) if node.args[0].op == "transpose" else None
