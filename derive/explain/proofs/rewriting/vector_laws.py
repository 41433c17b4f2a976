"""Rewrites that read a sum over the data as a product of matrices."""

from __future__ import annotations

from functools import reduce

from derive.algebra.written import (
    Product,
    factors,
    heads_in,
    is_entrywise_product,
    key,
    multiplied,
    product,
    product_of,
)
from derive.core import build
from derive.core.operations import SPREADING
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.sum_laws import is_plain


def _columns(vector: Node, i: Node) -> Node | None:
    """The matrix whose column i the vector is, be it written as a column or as a row."""
    picked = vector.args[0] if vector.op == "transpose" else vector
    if picked.op != "index" or i in picked.args[0].free:
        return None
    matrix, *places = picked.args
    return matrix if places == [build.ALL, i] else build.flipped(matrix) if places == [i, build.ALL] else None


def _vector(scalar: Node, i: Node) -> Node | None:
    """The vector whose entry i the scalar is. What does not read i stays a scalar."""
    if i not in scalar.free:
        return scalar
    if scalar.op == "index":
        whole = scalar.args[0]
        return whole if scalar.args[1:] == (i, build.ONE) and whole.shape.is_column and i not in whole.free else None
    if scalar.op == "matmul":
        chain = factors(scalar)
        first, *rest = chain if i in chain[0].free else map(build.flipped, chain[::-1])
        matrix = _columns(first, i)
        is_fixed = all(i not in other.free for other in rest)
        return multiplied([build.flipped(matrix), *rest]) if matrix and is_fixed else None
    parts = [own for arg in scalar.args if arg.is_scalar and (own := _vector(arg, i))]
    sizes = {part.shape for part in parts if not part.is_scalar}
    is_entrywise = scalar.op in SPREADING and len(parts) == len(scalar.args) and len(sizes) == 1
    return build.rebuild(scalar, parts) if is_entrywise else None


def as_vector(node: Node, aim: Aim) -> Node | None:
    """(φ′(z₁), …, φ′(zₘ))ᵀ as φ′(z)."""
    i, source, body, condition = node.args
    if node.kind != "vcat" or condition is not build.ALWAYS or body.op != "apply_each" or not body.is_scalar:
        return None
    vector = _vector(body, i)
    return vector if vector and source is build.span(build.ONE, build.rows(vector)) and not vector.is_scalar else None


def _read(node: Node) -> tuple[Product, list[Node], list[Node]] | None:
    """Of Σ c·uᵢvᵢ⋯aᵢbᵢᵀ: the constant, the vectors and the matrices."""
    i, source, body, _ = node.args
    if not is_plain(node) or source.args[0] is not build.ONE:
        return None
    whole = product(body).merged()
    moving = [pair for pair in whole.scalars if i in pair[0].free]
    # The first power counts apart, so that a square is a vector twice.
    vectors = [
        _vector(own, i)
        for base, k in moving
        for own in ([base] * k if 0 < k < 3 else [Product(scalars=((base, k),)).node()])
    ]
    matrices = [_columns(vector, i) for vector in whole.chain]
    found = [part for part in vectors if part], [part for part in matrices if part]
    sizes = {*[vector.shape.rows for vector in found[0]], *[matrix.shape.cols for matrix in found[1]]}
    if None in (*vectors, *matrices) or sizes != {source.shape.rows} or len(matrices) > 2:
        return None
    if whole.chain and not whole.chain[0].shape.is_column:
        return None
    return whole.constant_in(i).coefficient, *found


def name_entries(node: Node, aim: Aim) -> Node | None:
    """Σ (xᵢᵀw − yᵢ)² as Σ (Xw − y)ᵢ²."""
    i = node.args[0]
    if not as_matrices(node, aim):
        return None
    whole = product(node.args[2])
    scalars = [
        (build.index(vector, i) if i in base.free and (vector := _vector(base, i)) else base, k)
        for base, k in whole.scalars
    ]
    return build.with_argument(node, 2, whole._replace(scalars=tuple(scalars)).node())


def as_matrices(node: Node, aim: Aim) -> Node | None:
    found = None if key(node) in aim.keys else _read(node)
    if not found:
        return None
    constant, vectors, matrices = found
    ones = build.make("ones", build.rows(node.args[1]), build.ONE)
    if len(vectors) == 2 and vectors[0] is vectors[1] and not matrices:
        return constant.times(product(build.power(build.make("norm", vectors[0]), build.TWO))).node()
    # The weights are the vector that is there only once.
    vectors = sorted(vectors, key=vectors.count, reverse=True)
    first = matrices[0] if matrices else build.flipped(vectors.pop(0))
    if (
        len(matrices) == 1
        and vectors
        and "diag" not in heads_in(aim.target)
        and any(map(is_entrywise_product, aim.parts))
    ):
        return constant.times(product_of([first, reduce(build.mul, vectors)])).node()
    last = build.flipped(matrices[1]) if len(matrices) > 1 else vectors.pop(0) if vectors else ones
    weights = [build.make("diag", reduce(build.mul, vectors))] if vectors else []
    return constant.times(product_of([first, *weights, last])).node()
