"""The differentials of the Cholesky factor, the semidefinite root and the singular value decomposition."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

from derive.algebra.simplify.terms import filled
from derive.calculus.parts import added, only_if
from derive.core import build
from derive.core.build import ALL, ONE, TWO, ZERO, add, compare, div, index, make, mul, sub, times, transpose
from derive.core.operations import SINGULAR
from derive.core.tree import Node

if TYPE_CHECKING:
    from derive.calculus.differential import Differential


def _chain(*factors: Node) -> Node:
    return reduce(times, factors)


def _by_rows(vector: Node) -> Node:
    """The square matrix whose entry (i, j) is entry i of the vector."""
    return times(vector, transpose(filled("ones", vector)))


def _symmetric_change(d: Differential, s: Node) -> Node | None:
    change = d.of(s)
    return change and div(add(change, transpose(change)), TWO)


def _cholesky(d: Differential, node: Node, out: Node) -> Node | None:
    """dL = L Φ(L⁻¹ dS L⁻ᵀ), where Φ keeps what is below the diagonal, and half of the diagonal."""
    if (change := _symmetric_change(d, node.args[0])) is None:
        return None
    inverse, place = make("inv", out), _by_rows(build.span(ONE, build.rows(node)))
    mask = add(compare(">", place, transpose(place)), div(make("eye", build.rows(node)), TWO))
    return times(out, mul(mask, _chain(inverse, change, transpose(inverse))))


def _root(d: Differential, node: Node, _: Node) -> Node | None:
    """R dR + dR R = dS, solved in the eigenvectors of S."""
    (s,) = node.args
    if (change := _symmetric_change(d, s)) is None:
        return None
    vectors, roots = make("eigenvectors", s), _by_rows(build.entrywise("sqrt", make("eigenvalues", s)))
    inner = mul(div(ONE, add(roots, transpose(roots))), _chain(transpose(vectors), change, vectors))
    return _chain(vectors, inner, transpose(vectors))


def trace_of_root(d: Differential, root: Node) -> Node | None:
    """d tr(R) = tr(R⁻¹ dS)/2, which needs no eigenvectors."""
    change = d.of(root.args[0])
    return change and div(build.total(mul(make("inv", root), change)), TWO)


def smoothness(node: Node) -> Node | None:
    """Where singular values have the derivatives below. `guards` tests it, so that it stays out of the formula."""
    if node.op not in ("spectral_norm", "singular_values"):
        return None
    s = make("singular_values", *node.args)
    if node is s:
        ties = build.total(compare("=", _by_rows(s), transpose(_by_rows(s))))
        return make("logic", compare("=", ties, build.rows(s)), compare(">", s, ZERO), kind="and")
    return make(
        "logic", compare("=", build.total(compare("=", s, index(s, ONE))), ONE), compare(">", node, ZERO), kind="and"
    )


def _spectral_norm(d: Differential, node: Node, _: Node) -> Node | None:
    change = d.of(node.args[0])
    u, v = (index(make(op, *node.args), ALL, ONE) for op in SINGULAR[::2])
    return change and _chain(transpose(u), change, v)


def _singular(d: Differential, node: Node, _: Node) -> Node | None:
    """From Uᵀ dA V = (Uᵀ dU)Σ + dΣ + Σ(dVᵀ V), in which both brackets are skew-symmetric."""
    if (change := d.of(node.args[0])) is None:
        return None
    u, s, v = (make(op, *node.args) for op in SINGULAR)
    eye, sigma, squares = make("eye", build.rows(s)), make("diag", s), _by_rows(mul(s, s))
    gaps, inner = add(sub(transpose(squares), squares), eye), _chain(transpose(u), change, v)
    if node is s:
        return make("diagonal", inner)
    # A vector whose first entry is 0 may flip its sign.
    is_steady = make("reduce", compare("!=", index(v, ONE, ALL), ZERO), kind="prod")
    image, inner = (times(change, v), inner) if node is u else (times(transpose(change), u), transpose(inner))
    turn = mul(div(sub(ONE, eye), gaps), add(times(inner, sigma), times(sigma, transpose(inner))))
    outside = times(sub(image, times(node, inner)), make("diag", div(ONE, s)))
    return only_if(is_steady, add(times(node, turn), outside))


def _kron(d: Differential, node: Node, _: Node) -> Node | None:
    a, b = node.args
    da, db = d.of(a), d.of(b)
    return added([da and build.kron(da, b), db and build.kron(a, db)])


RULES: dict[str, Callable[[Differential, Node, Node], Node | None]] = {
    "kron": _kron,
    "cholesky": _cholesky,
    "matroot": _root,
    "spectral_norm": _spectral_norm,
    **dict.fromkeys(SINGULAR, _singular),
}
