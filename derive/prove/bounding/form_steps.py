"""Rewrites the quadratic forms in a formula, a rule at a time, until they are squares or have a declared sign."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from derive.algebra.written import is_sigma, is_square, multiplied, summed
from derive.core import build
from derive.core.steps import Link, Phrase
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.prove.bounding import reshaping
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.evident_signs import cited_form
from derive.prove.bounding.proof_phrases import merged
from derive.prove.bounding.reshaping import (
    Factors,
    Loops,
    added,
    bare_matrices,
    entry,
    magnitude,
    matrix_factors,
    summands,
)

MOST_LINES = 9
PROJECTION = (" is symmetric and equal to its square",)
Rewritten = tuple[Node, Phrase] | None


class Form(NamedTuple):
    """scale · uᵀCu, where C is the product of `centre`, which may be empty."""

    bench: Bench
    loops: Loops
    scale: Factors
    vector: Node
    centre: tuple[Node, ...]
    is_grouped: bool

    @property
    def matrix(self) -> Node:
        return multiplied(self.centre)

    def around(self, matrix: Node, vector: Node | None = None) -> Node:
        return quadratic_form(matrix, vector or self.vector)


def quadratic_form(matrix: Node, vector: Node) -> Node:
    parts = bare_matrices(matrix) if matrix.op == "matmul" and vector.op != "matmul" else ()
    is_flat = parts and not any(part.shape.is_column for part in parts)
    return multiplied((build.flipped(vector), *(parts if is_flat else (matrix,)), vector))


def _as_form(bench: Bench, node: Node, loops: Loops) -> Form | None:
    if node.op != "matmul" or not node.is_scalar:
        return None
    whole = matrix_factors(node)
    parts, depth = whole.matrices, bench.mirrored(whole.matrices, loops)
    if not depth:
        return None
    vector = multiplied(parts[-depth:])
    return Form(bench, loops, whole, vector, parts[depth:-depth], node.args[1] is vector and not vector.is_scalar)


def _both_ways(product: Node) -> Node:
    a, b = product.args
    return build.compare("=", build.times(build.flipped(b), build.flipped(a)), product)


def _regrouped(form: Form) -> Rewritten:
    if form.vector.op != "matmul" or (not form.centre and form.is_grouped):
        return None
    if form.vector.is_scalar:
        return None if form.centre else (build.power(form.vector, build.TWO), (_both_ways(form.vector),))
    node = form.around(form.matrix) if form.centre else build.times(build.transpose(form.vector), form.vector)
    return node, ("regroup",)


def _squared_length(form: Form) -> Rewritten:
    is_plain = all(part.op == "eye" for part in form.centre)
    return (build.power(magnitude(form.vector), build.TWO), ("the definition of the norm",)) if is_plain else None


def is_projection(bench: Bench, matrix: Node, loops: Loops = ()) -> bool:
    if not bench.unfolded(matrix).contains("inv", "pinv", "ones", "div") and not bench.setting.assumptions:
        return False
    # Squaring a Hessian full of exponentials would use up the steps that its own chain needs.
    whole = bench.unfolded(matrix)
    if not whole.contains("inv", "pinv") and any(part.function in ("sigmoid", "exp", "tanh") for part in whole.walk()):
        return False
    return all(bench.same(image, matrix, loops) for image in (build.transpose(matrix), build.times(matrix, matrix)))


def _projected(form: Form) -> Rewritten:
    if len(form.centre) != 1 or not is_projection(form.bench, form.matrix, form.loops):
        return None
    image = build.times(form.matrix, form.vector)
    return build.times(build.transpose(image), image), (form.matrix, *PROJECTION)


def _opened(form: Form) -> Rewritten:
    found = form.bench.opened(form.matrix) if len(form.centre) == 1 else None
    return found and (form.around(found[0]), found[1])


def _distributed(form: Form) -> Rewritten:
    def inside(term: Node) -> Node:
        whole = matrix_factors(term)
        return whole.scaling(form.around(multiplied(whole.matrices)))

    matrix = form.matrix
    if is_sigma(matrix) and matrix.args[0] not in form.vector.free:
        return build.with_argument(matrix, 2, inside(matrix.args[2])), ("term by term",)
    terms = summands(matrix)
    if len(terms) > 1 and not any(term.is_scalar for term in terms) and not form.bench.declared(matrix):
        return added(map(inside, terms)), ("expand",)
    return None


def _diagonal(form: Form) -> Rewritten:
    if form.matrix.op != "diag" or not form.matrix.args[0].shape.is_column:
        return None
    i = fresh_local("i", form.vector, form.matrix, *[loop.args[0] for loop in form.loops])
    term = reshaping.product(entry(form.matrix.args[0], i), build.power(entry(form.vector, i), build.TWO))
    return summed(i, form.vector, term), ("the matrix is diagonal",)


def _inverted(form: Form) -> Rewritten:
    inverse = form.matrix
    if inverse.op not in ("inv", "pinv") or not form.bench.same(build.transpose(inverse), inverse, form.loops):
        return None
    matrix = inverse.args[0]
    identity = build.compare("=", inverse, multiplied((inverse, matrix, inverse)))
    return form.around(matrix, build.times(inverse, form.vector)), (identity, ", which is symmetric")


def _powered(form: Form) -> Rewritten:
    power = form.matrix
    if power.op != "matpow" or not power.args[1].is_integer or not 1 < power.args[1].value < 6:
        return None
    return form.around(multiplied([power.args[0]] * int(power.args[1].value))), ("write out the power",)


def _tabulated(form: Form) -> Rewritten:
    if not reshaping.is_table(form.matrix):
        return None
    i, (j, _, cell, _) = form.matrix.args[0], form.matrix.args[2].args
    if {i, j} & set(form.vector.free):
        return None
    term = reshaping.product(entry(form.vector, i), entry(form.vector, j), cell)
    return summed(i, form.vector, summed(j, form.vector, term)), ("entry by entry",)


def _gathered(bench: Bench, node: Node, loops: Loops) -> Rewritten:
    """Σᵢ Σⱼ cᵢcⱼ aᵢᵀMaⱼ = (Σᵢ cᵢaᵢ)ᵀM(Σᵢ cᵢaᵢ), for vectors or numbers aᵢ, after the steps that bring it to that."""
    sums, term = reshaping.nest(node)
    if len(sums) < 2:
        return None
    if links := bench.with_scalars_opened(term):
        return reshaping.under(sums, links[0].node), links[0].rule
    (i, source, *_), j = sums[-2].args, sums[-1].args[0]
    whole = reshaping.factors(term)
    if len(sums) != 2:
        found = _gathered(bench, sums[-2], (*loops, *sums[:-2]))
        return found and (reshaping.under(sums[:-2], found[0]), found[1])
    for place, part in enumerate(whole.above):
        if part.op == "add" and {i, j} <= set(part.free):
            pieces = [reshaping.product(whole.without(place).node, piece) for piece in summands(part)]
            return added(reshaping.under(sums, piece) for piece in pieces), ("split the sum",)
    parts = [matrix_factors(part) for part in whole.above for part in _copies(part, i, j)]
    fixed = [part for each in parts for part in each.above if not {i, j} & set(part.free)]
    scale = Factors(whole.sign, tuple(fixed), whole.below)
    own = [part for each in parts for part in each.above if i not in part.free and j in part.free]
    chains = [each.matrices for each in parts if each.matrices]
    if len(chains) == 2 and all(len(chain) == 2 for chain in chains):
        return _by_entries(bench, sums, reshaping.product(*own), [chain[1] for chain in chains], scale)
    chain = chains[0] if len(chains) == 1 else ()
    half = reshaping.product(*own, *([multiplied(chain[(len(chain) + 1) // 2 :])] if chain else []))
    if i in half.free or j not in half.free or {i, j} & set(scale.node.free):
        return None
    total = build.fold("sum", i, source, substitute(half, {j: i}))
    square = build.power(total if total.is_scalar else magnitude(total), build.TWO)
    if len(chain) % 2 and not {i, j} & set((centre := chain[len(chain) // 2]).free):
        square = quadratic_form(centre, total)
    return scale.scaling(square), ("the double sum is a product of two equal sums",)


def _copies(part: Node, i: Node, j: Node) -> tuple[Node, ...]:
    return (part.args[0],) * 2 if is_square(part) and {i, j} <= set(part.free) else (part,)


def _by_entries(bench: Bench, sums: Loops, weight: Node, vectors: list[Node], scale: Factors) -> Rewritten:
    """A product of two inner products is one, whose features are the products of their entries."""
    i, j = (loop.args[0] for loop in sums)
    if any(i in vector.free for vector in vectors) or {i, j} & set(scale.node.free):
        return None
    taken = [free.name for free in (i, j, *weight.free, *[x for vector in vectors for x in vector.free])]
    taken += [loop.args[1].args[-1].name for loop in sums if loop.args[1].args[-1].is_variable]
    first = bench.index("mrs", taken)
    picks = (first, bench.index("nst", [*taken, first.name]))
    half = reshaping.product(weight, *map(entry, vectors, picks))
    line = reshaping.under(sums, reshaping.product(substitute(half, {j: i}), half))
    for pick, vector in zip(picks[::-1], vectors[::-1]):
        line = summed(pick, vector, line)
    return scale.scaling(line), ("write out both inner products",)


def in_eigenbasis(bench: Bench, matrix: Node, x: Node) -> list[Link]:
    """The lines from xᵀMx to Σ λᵢ(uᵢᵀx)²."""
    i = bench.fresh("ijk")
    u, value = build.index(build.make("eigenvectors", matrix), build.ALL, i), build.make("eigenvalues", matrix)
    along, value = build.times(build.transpose(u), x), build.index(value, i)

    def total(*parts: Node) -> Node:
        return summed(i, matrix, reduce(build.mul, parts))

    expansion = (build.compare("=", x, total(along, u)), " in an orthonormal basis of eigenvectors")
    image = build.compare("=", build.times(matrix, u), build.mul(value, u))
    return [
        Link("=", build.times(build.transpose(x), total(along, build.times(matrix, u))), expansion),
        Link("=", total(value, build.power(along, build.TWO)), (image,)),
    ]


def _as_forms(bench: Bench, node: Node, loops: Loops) -> Rewritten:
    """A trace as a sum, and an eigenvalue as a quadratic form."""
    whole = node.args[0] if node.op in ("tr", "index") else None
    if whole is None:
        return None
    if node.op == "tr" and whole.op == "matmul" and bench.same(build.transpose(whole.args[0]), whole.args[1], loops):
        squares = build.power(whole.args[1], build.TWO)
        return reshaping.over_entries("sum", squares, [loop.args[0].name for loop in loops]), ("write out the trace",)
    if node.op == "tr" and whole.op == "name":
        i = fresh_local("i", whole, *[loop.args[0] for loop in loops])
        return reshaping.trace_as_sum(whole, i), ("the definition of the trace",)
    if node.op == "index" and whole.op == "eigenvalues":
        v = build.index(build.make("eigenvectors", *whole.args), build.ALL, node.args[1])
        image = build.compare("=", build.times(whole.args[0], v), build.mul(node, v))
        return quadratic_form(whole.args[0], v), (image, " and ", build.compare("=", magnitude(v), build.ONE))
    return None


def _of_form(rule: Callable[[Form], Rewritten], needs_centre: bool = True) -> Callable[..., Rewritten]:
    def applied(bench: Bench, node: Node, loops: Loops) -> Rewritten:
        form = _as_form(bench, node, loops)
        found = rule(form) if form and (form.centre or not needs_centre) else None
        return form and found and (form.scale.scaling(found[0]), found[1])

    return applied


_RULES = (
    _of_form(_regrouped, needs_centre=False),
    _of_form(_squared_length, needs_centre=False),
    *map(_of_form, (_projected, _opened, _distributed, _diagonal, _inverted, _powered, _tabulated)),
    _gathered,
    _as_forms,
)


def _everywhere(bench: Bench, node: Node, loops: Loops, reasons: list[Phrase]) -> Node:
    """The node with the first rule that changes it applied to each form in it."""
    for rule in () if cited_form(bench, node, loops) else _RULES:
        found = rule(bench, node, loops)
        if found and unparse(found[0]) != unparse(node) and bench.same(found[0], node, loops):
            reasons.append(found[1])
            return found[0]
    if is_sigma(node):
        return build.with_argument(node, 2, _everywhere(bench, node.args[2], (*loops, node), reasons))
    if node.op not in ("add", "sub", "neg", "mul", "div"):
        return node
    changed = build.rebuild(node, [_everywhere(bench, arg, loops, reasons) for arg in node.args])
    if changed is node:
        return node
    return added([changed]) if node.op in ("add", "sub") else reshaping.factors(changed).node


def towards_squares(bench: Bench, node: Node) -> list[Link]:
    """The lines that follow the node, each checked to be equal to it."""
    links: list[Link] = []
    for _ in range(MOST_LINES):
        reasons: list[Phrase] = []
        following = _everywhere(bench, node, (), reasons)
        if following is node:
            break
        links.append(Link("=", node := following, merged(reasons)))
    return links
