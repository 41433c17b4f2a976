"""The spectral theorem: where eigenvalues are mentioned, a symmetric matrix is VΛVᵀ with V orthogonal."""

from __future__ import annotations

from collections.abc import Sequence

from derive.algebra.normal import inverses, matrices, reduction, signs
from derive.algebra.normal.poly import ONE, GiveUp
from derive.algebra.normal.translate import Translator
from derive.core import build
from derive.core.operations import SPECTRAL
from derive.core.tree import Node


def decompose(
    reader: Translator, nodes: Sequence[Node], moving: Node | None = None, assumed: Sequence[Node] = ()
) -> None:
    """Every matrix whose eigenvalues or eigenvectors the trees mention, but those that depend on `moving`."""
    parts = (part for node in nodes for part in node.walk() if part.op in SPECTRAL and moving not in part.free)
    for source in sorted({part.args[0] for part in parts}, key=lambda source: (source.depth, source.order)):
        is_assumed = any(test.relation == "=" and {*test.args} == {source, build.transpose(source)} for test in assumed)
        if source.reads_locals or not (is_assumed or reader.matrix(source).is_symmetric()):
            raise GiveUp
        _decompose(reader, source)


def _decompose(reader: Translator, source: Node) -> None:
    ctx, m = reader.ctx, reader.matrix(source)
    size, has = m.rows, set()
    if inverses.is_semidefinite(m):
        has = {"positive"} if inverses.is_definite(m) else {"nonnegative"}
    letters = {
        "eigenvalues": matrices.arbitrary(ctx, size, ONE, frozenset(has)),
        "eigenvectors": matrices.arbitrary(ctx, size, size, frozenset({"orthogonal"})),
    }
    for op, letter in letters.items():
        ctx.variables[letter] = build.make(op, source)
        reader.stand_ins[build.make(op, source)] = matrices.view(ctx, letter)
    values, vectors = (matrices.view(ctx, letter) for letter in letters.values())
    whole = vectors @ matrices.diagonal(ctx, size, values.at) @ vectors.transposed
    ctx.note("the spectral theorem")
    if source.op == "name" and reader.properties(source) <= {"symmetric", "positive definite", "positive semidefinite"}:
        reader.stand_ins[source] = whole
        ctx.scope.memory.clear()
    else:
        reduction.assume_null(whole - m)
        reduction.assume_null(m @ vectors - vectors @ matrices.diagonal(ctx, size, values.at))
        reduction.assume_zero(ctx, values.total() - m.trace())
    for place in matrices.positions(ctx, size):
        for gap in (values.at(ONE) - values.at(place), values.at(place) - values.at(size)):
            signs.learn(ctx, gap, signs.NONNEGATIVE, place.indices, "the eigenvalues descend")
