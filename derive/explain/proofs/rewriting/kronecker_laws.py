"""Rewrites of Kronecker products and of vec."""

from __future__ import annotations

from derive.algebra.written import Chain, Product, added, is_sum, on_chains, product, product_of, terms
from derive.core import build
from derive.core.tree import Node
from derive.explain.proofs.rewriting.aim import Aim
from derive.explain.proofs.rewriting.matrix_laws import transposed_terms


def _times(*factors: Node) -> Node:
    return product_of(factors).node()


def _neighbours(left: str, right: str, chain: Chain) -> list[tuple[int, Node, Node]]:
    return [(at, a, b) for at, (a, b) in enumerate(zip(chain, chain[1:])) if (a.op, b.op) == (left, right)]


def mixed_product(node: Node, aim: Aim) -> Node | None:
    def change(chain: Chain) -> Chain | None:
        for at, a, b in _neighbours("kron", "kron", chain):
            if all(x.shape.cols == y.shape.rows for x, y in zip(a.args, b.args)):
                return (*chain[:at], build.kron(*map(_times, a.args, b.args)), *chain[at + 2 :])
        return None

    return on_chains(node, change)


def times_vec(node: Node, aim: Aim) -> Node | None:
    def change(chain: Chain) -> Chain | None:
        for at, pair, stacked in _neighbours("kron", "vec", chain):
            (b, a), (x,) = pair.args, stacked.args
            if (a.shape.cols, b.shape.cols) == x.shape:
                return (*chain[:at], build.make("vec", _times(a, x, transposed_terms(b))), *chain[at + 2 :])
        return None

    return on_chains(node, change)


def inner_product(node: Node, aim: Aim) -> Node | None:
    a, b = node.args
    if a.op != "transpose" or (a.args[0].op, b.op) != ("vec", "vec") or a.args[0].args[0].shape != b.args[0].shape:
        return None
    return build.make("tr", _times(transposed_terms(a.args[0].args[0]), b.args[0]))


def of_each_factor(node: Node, aim: Aim) -> Node | None:
    (inner,) = node.args
    if inner.op != "kron" or (
        node.op in ("inv", "tr", "det") and any(x.shape.rows != x.shape.cols for x in inner.args)
    ):
        return None
    a, b = (transposed_terms(x) if node.op == "transpose" else build.make(node.op, x) for x in inner.args)
    if node.op == "det":
        a, b = build.power(a, build.rows(inner.args[1])), build.power(b, build.rows(inner.args[0]))
    return build.kron(a, b)


def linearity(node: Node, aim: Aim) -> Node | None:
    """Sums and scalars come out of vec, and out of either side of ⊗."""
    for place, arg in enumerate(node.args):
        parts = terms(arg)
        if (is_sum(arg) or product(arg).coefficient != Product()) and all(part.chain for part in parts):
            bare = [build.with_argument(node, place, _times(*part.chain)) for part in parts]
            return added([part.coefficient.times(product(own)) for part, own in zip(parts, bare)], node)
    return None


def of_identities(node: Node, aim: Aim) -> Node | None:
    return build.make("eye", build.rows(node)) if all(arg.op == "eye" for arg in node.args) else None
