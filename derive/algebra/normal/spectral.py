"""The spectral theorem: where eigenvalues are mentioned, a symmetric matrix is VΛVᵀ with V orthogonal."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from derive.algebra.normal import decompositions, inverses, matrices, reduction, scalars, signs
from derive.algebra.normal.poly import HALF, ONE, GiveUp
from derive.algebra.normal.translate import Translator
from derive.core import build
from derive.core.declared import properties_of
from derive.core.operations import SINGULAR, SPECTRAL
from derive.core.tree import Node

_KINDS = (
    dict.fromkeys(SPECTRAL, "eigen") | dict.fromkeys(SINGULAR, "singular") | {"matroot": "root", "cholesky": "cholesky"}
)
_SYMMETRIC = {"symmetric", "positive definite", "positive semidefinite"}


def decompose(
    reader: Translator, nodes: Sequence[Node], moving: Node | None = None, assumed: Sequence[Node] = ()
) -> None:
    """Every matrix whose eigenvalues or other factors the trees mention, but those that depend on `moving`."""
    parts = [part for node in nodes for part in node.walk() if part.op in _KINDS and moving not in part.free]
    wanted = {(_KINDS[part.op], part.args[0]) for part in parts}
    for test in assumed:
        if matrix := _assumed_hessian(reader, test, moving):
            wanted.discard(("eigen", matrix))
    # The root of a function of one symmetric matrix has that matrix's eigenvectors.
    for kind, source in list(wanted):
        names = [free for free in source.free if free.shape.is_matrix]
        if kind == "root" and len(names) == 1 and reader.properties(names[0]) & _SYMMETRIC:
            wanted.add(("eigen", names[0]))
    for kind, source in sorted(wanted, key=lambda pair: (pair[1].depth, pair[1].order, pair[0])):
        if source.reads_locals:
            raise GiveUp
        if kind == "cholesky":
            decompositions.cholesky(reader, source)
        elif kind == "singular":
            decompositions.singular(reader, source, assumed)
        elif kind == "eigen" or not _has_plain_root(reader, source):
            mirrored = {source, build.transpose(source)}
            is_assumed = any(test.relation == "=" and {*test.args} == mirrored for test in assumed)
            if kind == "eigen" and _is_by_formula(parts, source):
                continue
            if not (is_assumed or reader.matrix(source).is_symmetric()):
                raise GiveUp
            _decompose(reader, source)


def _is_by_formula(parts: Sequence[Node], source: Node) -> bool:
    """Whether only the eigenvalues of a 2×2 matrix are wanted, and the quadratic formula tells more than VΛVᵀ."""
    if source.op != "matrix" or len(source.args) != 4:
        return False
    a, b, c, d = source.args
    return (b is not c or a is d) and all(part.op == "eigenvalues" for part in parts if part.args[0] is source)


def _assumed_hessian(reader: Translator, test: Node, moving: Node | None) -> Node | None:
    """Makes a letter of a declared function's Hessian, if the test assumes it to be definite or semidefinite."""
    if test.relation not in (">", ">=") or test.args[0].op != "eigenvalues" or test.args[1] is not build.ZERO:
        return None
    matrix = test.args[0].args[0]
    if (
        matrix.op != "apply"
        or not (has := properties_of(reader.sheet, matrix)) >= {"symmetric"}
        or moving in matrix.free
    ):
        return None
    word = "positive definite" if test.relation == ">" else "positive semidefinite"
    side = reader.size(matrix.shape.rows)
    letter = matrices.arbitrary(reader.ctx, side, side, has | {word})
    reader.ctx.variables[letter], reader.stand_ins[matrix] = matrix, matrices.view(reader.ctx, letter)
    return matrix


def _has_plain_root(reader: Translator, source: Node) -> bool:
    if build.make("matroot", source) in reader.stand_ins:
        return True
    with suppress(GiveUp):
        return bool(inverses.root(reader.ctx, reader.matrix(source)))
    return False


def _decompose(reader: Translator, source: Node) -> None:
    ctx, m = reader.ctx, reader.matrix(source)
    size, has = m.rows, set()
    if inverses.is_semidefinite(m):
        has = {"positive"} if inverses.is_definite(m) else {"nonnegative"}
    letters = {
        "eigenvalues": matrices.arbitrary(ctx, size, ONE, frozenset({*has, "descending"})),
        "eigenvectors": matrices.arbitrary(ctx, size, size, frozenset({"orthogonal"})),
    }
    for op, letter in letters.items():
        ctx.variables[letter] = build.make(op, source)
        reader.stand_ins[build.make(op, source)] = matrices.view(ctx, letter)
    values, vectors = (matrices.view(ctx, letter) for letter in letters.values())
    whole = vectors @ matrices.diagonal(ctx, size, values.at) @ vectors.transposed
    roots = matrices.diagonal(ctx, size, lambda i: scalars.power(ctx, values.at(i), HALF))
    reader.stand_ins[build.make("matroot", source)] = vectors @ roots @ vectors.transposed
    if has:
        reader.stand_ins[build.make("spectral_norm", source)] = matrices.scalar(ctx, values.at())
    if has and source.op == "matmul" and source.args[0] is build.flipped(source.args[1]):
        for side in source.args:
            root = matrices.scalar(ctx, scalars.power(ctx, values.at(), HALF))
            # The singular values, if they are in use, have named it already.
            gain = reader.stand_ins.setdefault(build.make("spectral_norm", side), root).at()
            if gain != root.at():
                reduction.assume_zero(ctx, values.at() - gain * gain)
                reader.stand_ins[build.index(build.make("eigenvalues", source), build.ONE)] = matrices.scalar(
                    ctx, gain * gain
                )
    ctx.note("the spectral theorem")
    if source.op == "name" and source not in reader.stand_ins and reader.properties(source) <= _SYMMETRIC:
        reader.stand_ins[source] = whole
        ctx.scope.memory.clear()
    else:
        reduction.assume_null(whole - m)
        reduction.assume_null(m @ vectors - vectors @ matrices.diagonal(ctx, size, values.at))
        reduction.assume_zero(ctx, values.total() - m.trace())
    for place in matrices.positions(ctx, size):
        for gap in (values.at(ONE) - values.at(place), values.at(place) - values.at(size)):
            signs.learn(ctx, gap, signs.NONNEGATIVE, place.indices, "the eigenvalues descend")


def rotate(reader: Translator, trees: Sequence[Node], source: Node) -> None:
    """Reads each vector x as Vc, and each symmetric B as VCVᵀ, where V holds the eigenvectors of `source`."""
    vectors = build.make("eigenvectors", source)
    basis = reader.matrix(vectors)
    for x in dict.fromkeys(
        free for tree in trees for free in tree.free if free not in (*source.free, *reader.stand_ins)
    ):
        has = reader.properties(x)
        is_symmetric = x.shape == source.shape and has and has <= _SYMMETRIC
        if is_symmetric or (x.shape.is_column and x.shape.rows == source.shape.rows and not has):
            new, along = build.local(f"{x.name} rotated", x.shape), build.times(build.transpose(vectors), x)
            reader.declared[new] = has
            reader.ctx.variables[reader.atom(new)] = build.times(along, vectors) if is_symmetric else along
            image = basis @ matrices.view(reader.ctx, reader.atom(new))
            reader.stand_ins[x] = image @ basis.transposed if is_symmetric else image
    reader.ctx.scope.memory.clear()
