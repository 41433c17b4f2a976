"""Rewrites of traces and determinants."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from derive.algebra.written import (
    Chain,
    Product,
    added,
    is_sigma,
    key,
    multiplied,
    product,
    product_of,
    terms,
)
from derive.core import build
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.matrix_laws import cancelled, flipped_chain, inverted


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
        if is_sigma(loop) and loop.args[0].name not in others:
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
        cancels = bool(cancelled(chain)) or any(key(multiplied(pair)) in aim.checker.units for pair in pairwise(chain))
        return key(turned) not in aim.keys, bool(chain), not cancels

    return min(_rotations(node), key=lambda turned: (merit(turned), key(turned)), default=None)


def transposed_trace(node: Node, aim: Aim) -> Node | None:
    chain = product(node.args[0]).chain if _rotations(node) else ()
    flipped = trace(multiplied(flipped_chain(chain))) if chain else node
    old, new = (min(map(key, _rotations(each)), default="") for each in (node, flipped))
    is_wanted = any(key(turned) in aim.keys for turned in _rotations(flipped))
    return flipped if new != old and (is_wanted or new < old or node is aim.start) else None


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
