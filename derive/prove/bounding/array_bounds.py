"""Bounds that rest on what a sheet declares or assumes: multipliers, definite matrices, eigenvalues and maxima."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import permutations, product

from derive.algebra.normal import factoring, scalars, signs
from derive.algebra.normal.poly import HALF, ONE, ZERO, Monomial, Poly
from derive.algebra.written import is_square, key, multiplied
from derive.core import build
from derive.core.steps import Link, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.prove.bounding import reshaping
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.classical_bounds import inner_product, inner_products
from derive.prove.bounding.form_steps import quadratic_form, towards_squares
from derive.prove.bounding.reshaping import added, magnitude, squared
from derive.prove.bounding.spots import DOWN, UP, Lines, Rule, Spot
from derive.prove.tactics import lemmas, simplex
from derive.prove.tactics.inequalities import InequalityProver
from derive.prove.trusted import facts, theorems
from derive.prove.trusted.facts import Fact

MOST_TERMS = 4
COMPLETED = ("the completed square is not negative",)


def is_in_scope(spot: Spot, part: Node) -> bool:
    """Whether each index that the part reads has a meaning at the spot."""
    bound = {*[loop.args[0] for loop in spot.loops], *spot.bench.setting.writer.locals.values()}
    return all(free in bound or free in spot.node.free for free in part.free if free.op == "local")


def is_same(spot: Spot, other: Node) -> bool:
    return other is spot.node or spot.bench.value(other, spot.loops) == spot.bench.value(spot.node, spot.loops)


def _dot(u: Node, v: Node) -> Node:
    return build.times(build.flipped(u), v)


def _has_no_negative_entry(spot: Spot, v: Node) -> bool:
    return all(signs.holds(spot.bench.ctx, p, signs.NONNEGATIVE) for p in spot.bench.matrix(v, spot.loops).entries())


def _weighted(spot: Spot) -> Iterator[Lines]:
    """uᵀv, where one vector has a bound in each entry and the other has no negative entry."""
    found = inner_product(spot.node)
    for known in spot.hints.known if found else ():
        old, new = (known.smaller, known.larger)[:: spot.side]
        if old.shape.is_column and not old.is_scalar and new.is_scalar and is_same(spot, build.total(old)):
            yield (spot.to(build.mul(build.rows(old), new), *known.reason, ", summed over the entries"),)
    for known, (u, v) in product(spot.hints.known, (found[1:], found[:0:-1])) if found else ():
        old, new = (known.smaller, known.larger)[:: spot.side]
        if old.shape == u.shape == new.shape and is_same(spot, _dot(old, v)) and _has_no_negative_entry(spot, v):
            yield (spot.to(_dot(new, v), *known.reason, ", and ", build.compare(">=", v, build.ZERO)),)


def _lagrangian(spot: Spot) -> Iterator[Lines]:
    """Weak duality: a side, less each constraint of the sheet times a vector of multipliers."""
    if spot.side == UP or spot.loops or not any(spot.node is end for end in spot.hints.ends):
        return
    vectors = [part for part in spot.hints.parts if part.op == "name" and part.shape.is_column and not part.is_scalar]
    terms, reasons = [], []
    for known in spot.hints.known:
        slack = build.sub(known.larger, known.smaller)
        for weights in (v for v in vectors if v.shape == slack.shape and v not in slack.free):
            if _has_no_negative_entry(spot, weights):
                terms.append(build.neg(_dot(weights, slack)))
                reasons.append((build.compare(">=", weights, build.ZERO), " times ", *known.reason))
    if terms:
        yield (spot.to(added([spot.node, *terms]), *listed(reasons)),)


def _shifted(spot: Spot) -> Iterator[Lines]:
    """aᵢ ≤ bᵢ + max |a − b|."""
    for extreme in (part for part in spot.hints.parts if (part.op, part.kind) == ("fold", "max")):
        i, source, body, condition = extreme.args
        if body.function != "abs" or body.args[0].op != "sub" or condition is not build.ALWAYS:
            continue
        for loop in (loop for loop in spot.loops if loop.args[1] is source and is_in_scope(spot, extreme)):
            sides = substitute(body.args[0], {i: loop.args[0]}).args
            if spot.side == UP and spot.node in sides:
                other = sides[sides[0] is spot.node]
                gap = build.compare("<=", build.sub(spot.node, other), extreme)
                yield (spot.to(build.add(other, extreme), gap, " for each ", loop.args[0]),)


def _maxima_apart(spot: Spot) -> Iterator[Lines]:
    """|max a − max b| ≤ max |a − b|, unless that is the claim."""
    bench, node = spot.bench, spot.node
    pair = node.args[0].args if node.function == "abs" and node.args[0].op == "sub" and spot.side == UP else ()
    if not pair or any((part.op, part.kind) != ("fold", "max") or part.args[3] is not build.ALWAYS for part in pair):
        return
    (i, source, a, _), (j, other, b, _) = (part.args for part in pair)
    b = substitute(b, {j: i})
    bound = build.fold("max", i, source, magnitude(build.sub(a, b)))
    inside = (*spot.loops, bound)

    def instances() -> Iterator[Fact | None]:
        # Made directly, as a search would take the maxima apart and go astray in long terms.
        ctx, index, most = bench.ctx, bench.index_of(inside), bench.value(bound, spot.loops)
        greatest = next((atom for atom in most.atoms if atom.kind == "max"), None)
        if greatest is None or not (line := most.linear_in(greatest)):
            return
        parts = [facts.by_signs(ctx, line[0]), theorems.below_maximum(ctx, greatest, index.poly)]
        if None in parts:
            return
        largest, shown = facts.product(ctx, [*filter(None, parts)]), list[Fact]()

        def known(p: Poly, _: bool) -> Fact | None:
            return facts.by_signs(ctx, p) or next(filter(None, (facts.restated(ctx, p, fact) for fact in shown)), None)

        for low, high in ((a, b), (b, a)):
            gap = bench.value(build.sub(build.add(high, bound), low), inside)
            size = InequalityProver(ctx, bench.reader, ()).prove(gap - largest.poly, False)
            each = size and facts.total(ctx, [largest, size])
            shown += filter(None, [each and theorems.of_maxima(ctx, index, bench.value(low, inside), each)])
        apart, gap = bench.value(node.args[0], spot.loops), most - bench.value(node, spot.loops)
        yield from shown
        yield facts.by_cases(ctx, gap, False, apart, [signs.NONNEGATIVE, signs.NEGATIVE], known)

    if other is source and all(key(end) != key(bound) for end in spot.hints.ends):
        yield (spot.to(bound, "two maxima differ by at most the largest difference of their terms", by=instances),)


def _at_eigenvector(spot: Spot) -> Iterator[Lines]:
    """An extreme eigenvalue of a sum, as the form at its eigenvector."""
    for side in (UP, DOWN) if spot.node.op in ("fold", "index") else ():
        for matrix, end in _extreme_eigenvalues(spot, side):
            if matrix.op in ("add", "sub") and is_same(spot, end):
                place = build.ONE if side == UP else build.rows(matrix)
                vector = build.index(build.make("eigenvectors", matrix), build.ALL, place)
                u = build.make("call", vector, name=spot.bench.index("uvz").name)
                form = quadratic_form(matrix, u)
                words = ("for the unit eigenvector ", build.compare("=", u, vector))
                yield Link("=", form, words), *towards_squares(spot.bench, form)


def _extreme_eigenvalues(spot: Spot, side: int) -> Iterator[tuple[Node, Node]]:
    """Each matrix whose spectrum the claim or an assumption speaks of, with its greatest eigenvalue or its least."""
    assumed = [part for known in spot.hints.known for end in known[:2] for part in end.walk()]
    for values in dict.fromkeys(part for part in (*spot.hints.parts, *assumed) if part.op == "eigenvalues"):
        yield values.args[0], reshaping.over_entries("max" if side == UP else "min", values)


def _rayleigh(spot: Spot) -> Iterator[Lines]:
    node, bench = spot.node, spot.bench
    inner = node.args[0].args[0] if is_square(node) and node.args[0].op == "norm" else node
    chain = reshaping.bare_matrices(inner)
    if inner.op != "matmul" or not chain or not chain[-1].shape.is_column:
        return
    x = chain[-1]
    for (matrix, end), (_, other) in zip(*[_extreme_eigenvalues(spot, spot.side * side) for side in (1, -1)]):
        choices = [(matrix, end)]
        if "positive definite" in bench.declared(matrix):
            choices.append((build.make("inv", matrix), build.div(build.ONE, other)))
        for m, value in choices if x.shape.rows == matrix.shape.rows else ():
            if is_same(spot, quadratic_form(m, x)):
                bound = reshaping.product(value, squared(magnitude(x)))
                instances = partial(lemmas.rayleigh, bench.reader, bench.unfolded(matrix), bench.matrix(x, spot.loops))
                yield (spot.to(bound, "Rayleigh's bound for ", m, " at ", x, by=instances),)


def _in_a_metric(spot: Spot) -> Iterator[Lines]:
    """Cauchy–Schwarz in the inner product uᵀMv, where the claim has the form uᵀMu."""
    node, bench = spot.node, spot.bench
    inner = node.args[0] if is_square(node) or node.function == "abs" else node
    chain = reshaping.bare_matrices(inner)
    if spot.side == DOWN or inner.op != "matmul" or len(chain) not in (2, 3):
        return
    ends = build.flipped(chain[0]), chain[-1]
    forms = [reshaping.bare_matrices(part) for part in spot.hints.parts if part.op == "matmul" and part.is_scalar]
    for own in dict.fromkeys(own for own in forms if len(own) == 3 and build.flipped(own[0]) is own[2]):
        _, m, u = own
        if u not in ends or ends[0] is ends[1] or chain[1:-1] not in ((), (m,)):
            continue
        v, is_dual = ends[ends[0] is u], len(chain) == 2
        if ("positive definite" if is_dual else "positive semidefinite") in bench.declared(m):
            inverse = build.make("inv", m)
            sizes = [quadratic_form(m, u), quadratic_form(inverse if is_dual else m, v)]
            bound = build.mul(*(sizes if is_square(node) else [build.entrywise("sqrt", size) for size in sizes]))
            other = build.times(inverse, v) if is_dual else v
            words = ("Cauchy–Schwarz for ", u, " and ", other, ", in the inner product of ", m)
            yield (spot.to(bound, *words, by=inner_products(spot, u, other, m)),)


def _projected(spot: Spot) -> Iterator[Lines]:
    """A length is at least the component along a vector whose length is assumed, or is a divisor in the claim."""
    node = spot.node
    if spot.side == UP or node.op != "norm" or not node.args[0].shape.is_column:
        return
    below = [own for part in spot.hints.parts if part.op == "div" for own in part.args[1].walk() if own.op == "norm"]
    below += [
        side for known in spot.bench.assumed() if known.relation == "=" for side in known.args if side.op == "norm"
    ]
    for length in dict.fromkeys(below):
        (u,), (w,) = node.args, length.args
        if w.shape == u.shape and w is not u and is_in_scope(spot, w) and spot.bench.is_positive(length, spot.loops):
            for top in (_dot(w, u), build.neg(_dot(w, u)), magnitude(_dot(w, u))):
                words = ("Cauchy–Schwarz for ", w, " and ", u)
                yield (spot.to(build.div(top, length), *words, by=inner_products(spot, w, u)),)


def _submultiplied(spot: Spot) -> Iterator[Lines]:
    node, bench = spot.node, spot.bench
    if spot.side == UP and node.op == "norm" and node.args[0].op == "matmul":
        a, b = node.args[0].args

        def instances() -> list[Fact | None]:
            return [theorems.product_bound(bench.ctx, bench.matrix(a, spot.loops), bench.matrix(b, spot.loops))]

        words = ("Cauchy–Schwarz for each row of ", a, " with " + "each column of " * (not b.shape.is_column), b)
        yield (spot.to(build.mul(magnitude(a), magnitude(b)), *words, by=instances),)


def coefficient(p: Poly, value: Poly) -> Poly:
    """The multiple of `value` in p, by one of its terms. Only scalar symbols count as part of the multiple."""

    def split(part: Poly) -> tuple[Monomial, Poly]:
        (term,) = part.terms
        own = tuple(pair for pair in term if pair[0].kind != "symbol")
        return own, Poly({tuple(pair for pair in term if pair not in own): part.lead})

    wanted, scale = split(next(value.parts()))
    return Poly.total(c for own, c in map(split, p.parts()) if own == wanted) if scale == ONE else ZERO


def _completed(goal: Spot, gap: Poly) -> Node | None:
    """The gap as a(u + kv)ᵀM(u + kv), from two of the claim's squared norms or forms."""
    bench, ctx = goal.bench, goal.bench.ctx
    forms: dict[tuple[Node, tuple[Node, ...]], Node] = {}
    for part in (part for part in goal.hints.parts if part.is_scalar and not part.reads_locals):
        chain = reshaping.matrix_factors(part).matrices if part.op == "matmul" else ()
        if part.op == "norm" and part.args[0].shape.is_column:
            forms[part.args[0], ()] = squared(part)
        elif (depth := bench.mirrored(chain, ())) and len(chain) - 2 * depth < 2:
            forms[multiplied(chain[-depth:]), chain[depth:-depth]] = multiplied(chain)
    for ((u, metric), first), ((v, dual), second) in permutations(list(forms.items())[:MOST_TERMS], 2):
        if u.shape != v.shape or dual not in (metric, tuple(build.make("inv", m) for m in metric)):
            continue
        a, c = (coefficient(gap, value) if (value := bench.value(form)) else ZERO for form in (first, second))
        if signs.holds(ctx, a, signs.POSITIVE) and signs.holds(ctx, c, signs.POSITIVE):
            write = bench.setting.writer.factored
            k = write(scalars.power(ctx, scalars.divide(ctx, c, a), HALF))
            for z in (
                join(u, reshaping.product(k, multiplied((*dual * (dual != metric), v))))
                for join in (build.sub, build.add)
            ):
                square = reshaping.product(write(a), quadratic_form(metric[0], z) if metric else squared(magnitude(z)))
                if bench.value(square) == gap and all("positive semidefinite" in bench.declared(m) for m in metric):
                    bench.instances[frozenset((goal.node, _beside(goal, square)))] = partial(_form, bench, z, *metric)
                    return square
    return None


def _form(bench: Bench, z: Node, metric: Node | None = None) -> list[Fact | None]:
    m = bench.matrix(metric or build.make("eye", build.rows(z)))
    return [facts.quadratic_form(bench.ctx, m, bench.matrix(z), partial(facts.by_signs, bench.ctx))]


def _beside(goal: Spot, rest: Node) -> Node:
    return added([goal.node, rest if goal.side == UP else build.neg(rest)])


def closing_link(goal: Spot, gap: Poly) -> Link | None:
    """The line from the far end of a chain that covers the gap: a completed square, or a sum of assumptions."""
    bench, ctx = goal.bench, goal.bench.ctx
    if not (gap and goal.hints.known or any(known.relation == "=" for known in bench.assumed())):
        return None
    if gap and (square := _completed(goal, gap)):
        return goal.to(_beside(goal, square), *COMPLETED)
    known = [each for each in goal.hints.known if each.smaller.is_scalar and each.larger.is_scalar]
    slacks = [bench.value(build.sub(each.larger, each.smaller)) for each in known]
    top = factoring.numerator(gap) if slacks else gap
    weights = simplex.weights(ctx, top, slacks, None) if slacks and top else None
    if weights and signs.holds(ctx, scalars.lowest_terms(ctx, scalars.divide(ctx, gap, top)), signs.POSITIVE):
        return goal.to(goal.node, *listed([known[place].reason for place in weights]))
    return None


RULES: tuple[Rule, ...] = (
    *(_weighted, _lagrangian, _shifted, _maxima_apart, _rayleigh, _at_eigenvector),
    *(_in_a_metric, _projected, _submultiplied),
)
