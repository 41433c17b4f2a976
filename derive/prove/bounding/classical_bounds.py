"""The bounds with names: Jensen, tangents, Cauchy–Schwarz, the triangle inequality and the means."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import partial

from derive.algebra.properties.sign import constant
from derive.algebra.written import is_square
from derive.calculus.declared_rules import chain_rule
from derive.core import build, declared
from derive.core.functions import FUNCTIONS
from derive.core.steps import Link, Phrase, with_commas
from derive.core.tree import Node
from derive.prove.bounding import reshaping
from derive.prove.bounding.bench import Bench
from derive.prove.bounding.reshaping import Loops, added, factors, magnitude, nest, product, squared, under
from derive.prove.bounding.spots import DOWN, UP, Instances, Lines, Spot
from derive.prove.trusted import theorems
from derive.prove.trusted.facts import Fact
from derive.syntax.record_formulas import formula


def _curvature(spot: Spot, node: Node, loops: Loops) -> tuple[int, Phrase]:
    """Whether the node is a convex function of its first argument (1) or a concave one (-1), and that in words."""
    name: Phrase = ()
    side = 0
    if node.op == "map" and len(node.args) == 1 and not FUNCTIONS[node.function].regular:
        side, name = FUNCTIONS[node.function].curvature, (node.function,)
    elif len(node.args) == 1 and (sides := declared.curvatures(spot.bench.properties(node))):
        side, name = sides[0], (build.local(node.name),)
    elif node.op == "pow" and (exponent := constant(node.args[1])) and exponent > 0 and exponent != 1:
        is_allowed = exponent % 2 == 0 or spot.bench.is_nonnegative(node.args[0], loops)
        side, name = is_allowed * (1 if exponent > 1 else -1), (build.power(spot.bench.fresh("tus"), node.args[1]),)
    return side, (f"Jensen's inequality for the {'convex' if side > 0 else 'concave'} function ", *name)


def _turned(log: Node) -> Node:
    return build.entrywise(log.function, reshaping.reciprocal(log.args[0]))


def _turning(spot: Spot, log: Node) -> Phrase:
    general = build.with_argument(log, 0, spot.bench.fresh("tus"))
    return (build.compare("=", general, build.neg(_turned(general))),)


def jensen(spot: Spot) -> Iterator[Lines]:
    """Σ w f(x) against f(Σ w x). A logarithm that curves the wrong way is first written as −log(1/x)."""
    bench, whole = spot.bench, factors(spot.node)
    sums, term = nest(whole.above[0]) if len(whole.above) == 1 else ((), spot.node)
    if not sums or any(loop.args[3] is not build.ALWAYS for loop in sums):
        return
    inside, parts = (*spot.loops, *sums), factors(term)
    for place, value in enumerate(parts.above):
        curvature, name = _curvature(spot, value, inside)
        if not curvature or all(loop.args[0] not in value.free for loop in sums):
            continue
        sign, before = whole.sign * parts.sign, []
        weight = product(parts.without(place)._replace(sign=1).node, whole._replace(sign=1, above=()).node)
        if curvature * sign == spot.side and value.function.startswith("log"):
            rest = parts.without(place)._replace(sign=1).scaling(_turned(value))
            before = [Link("=", whole._replace(sign=-sign, above=()).scaling(under(sums, rest)), _turning(spot, value))]
            sign, value = -sign, _turned(value)
        total = under(sums, weight)
        if curvature * sign == spot.side or not bench.is_nonnegative(weight, inside):
            continue
        scale: Node = build.ONE
        if not bench.same(total, build.ONE, spot.loops):
            scale = bench.tidy(total)
            if not bench.is_positive(scale, spot.loops):
                continue
            weight = product(weight, reshaping.reciprocal(scale))
        point = value.args[0]
        if any(loop.args[0] in weight.free for loop in sums):
            mean = under(sums, build.mul(weight, point))
        else:
            mean = product(weight, under(sums, point))
        bound = product(build.number(sign), scale, build.with_argument(value, 0, mean))
        yield (*before, spot.to(bound, *name, ", with weights ", weight, " and points ", point))


def jensen_from_the_mean(spot: Spot) -> Iterator[Lines]:
    """f(Σ wx) against Σ w f(x), where the weights add up to 1."""
    bench, node = spot.bench, spot.node
    curvature, name = _curvature(spot, node, spot.loops)
    sums, term = nest(node.args[0]) if curvature == spot.side else ((), node)
    parts = factors(term)
    for place, point in enumerate(parts.above if sums else ()):
        weight = parts.without(place).node
        if bench.is_nonnegative(weight, (*spot.loops, *sums)) and bench.same(
            under(sums, weight), build.ONE, spot.loops
        ):
            bound = under(sums, product(weight, build.with_argument(node, 0, point)))
            yield (spot.to(bound, *name, ", with weights ", weight, " and points ", point),)


def jensen_for_a_few(spot: Spot) -> Iterator[Lines]:
    """a f(x) + b f(y) against f(ax + by), where a + b = 1."""
    bench, whole = spot.bench, factors(spot.node)
    terms = [factors(term) for term in reshaping.summands(whole.above[0])] if len(whole.above) == 1 else []
    if len(terms) < 2 or not all(term.above for term in terms):
        return
    values = [term.above[-1] for term in terms]
    curvature, name = _curvature(spot, values[0], spot.loops)
    if curvature != -spot.side or any(_curvature(spot, value, spot.loops) != (curvature, name) for value in values):
        return
    weights = [whole.without(0).scaling(term.without(len(term.above) - 1).node) for term in terms]
    if all(bench.is_nonnegative(w, spot.loops) for w in weights) and bench.same(added(weights), build.ONE, spot.loops):
        mean = added(product(weight, value.args[0]) for weight, value in zip(weights, values))
        listing = with_commas((weight,) for weight in weights)
        yield (spot.to(build.with_argument(values[0], 0, mean), *name, ", with weights ", *listing),)


def tangents(spot: Spot) -> Iterator[Lines]:
    node, t = spot.node, spot.bench.fresh("tus")

    def instance(relation: str, left: str, right: str, value: Node) -> Link:
        theorem = build.compare(relation, formula(left, t=t), formula(right, t=t))
        bound = added([formula(right, t=value)])
        return Link(relation, bound, (theorem, " with ", build.compare("=", t, value)))

    if node.function == "log" and spot.side == UP:
        yield (instance("<=", "log(t)", "t - 1", node.args[0]),)
    elif node.function == "log":
        bound = instance("<=", "log(t)", "t - 1", _turned(node).args[0])
        yield Link("=", build.neg(_turned(node)), _turning(spot, node)), spot.to(build.neg(bound.node), *bound.rule)
    elif node.function == "exp" and spot.side == DOWN:
        yield (instance(">=", "exp(t)", "1 + t", node.args[0]),)
    elif spot.side == UP and node.op in ("add", "sub") and node.args[0] is build.ONE and spot.hints.has("exp"):
        yield (instance("<=", "1 + t", "exp(t)", added(reshaping.summands(node)[1:])),)


def declared_tangents(spot: Spot) -> Iterator[Lines]:
    """A convex function against its tangent at another point of the claim, and that tangent against it."""
    node, sheet = spot.node, spot.bench.setting.sheet
    sides = declared.curvatures(spot.bench.properties(node)) if node.is_scalar else []
    alike = [part.args for part in spot.hints.parts if declared.split_name(part.name)[0] == node.name] if sides else []
    for args in dict.fromkeys(alike):
        if args == node.args or [arg.shape for arg in args] != [arg.shape for arg in node.args]:
            continue
        other = build.rebuild(node, args)
        # Where the claim needs the other side, the tangent is the one at the node itself.
        start, end = (other, node) if sides[0] == -spot.side else (node, other)
        steps = {a: build.sub(b, a) for a, b in zip(start.args, end.args)}
        if not other.reads_locals and len(steps) == len(args) and (rise := chain_rule(sheet, start, steps.get)):
            bound = build.add(other, rise) if start is other else build.sub(other, rise)
            why = " is convex, so it lies above" if sides[0] > 0 else " is concave, so it lies below"
            yield (spot.to(bound, build.local(node.name), f"{why} its tangent at ", *with_commas(zip(start.args))),)


def declared_chord(spot: Spot) -> Iterator[Lines]:
    """f(ax + by) against a f(x) + b f(y), where a + b = 1."""
    node, bench = spot.node, spot.bench
    if len(node.args) != 1 or not node.is_scalar or spot.side not in declared.curvatures(bench.properties(node)):
        return
    terms = [factors(term) for term in reshaping.summands(node.args[0])]
    if len(terms) != 2 or not all(len(term.matrices) == 1 or term.above[1:] for term in terms):
        return
    points = [(term.matrices or term.above)[-1] for term in terms]
    weights = [term.scaling(build.ONE) if term.matrices else term.without(len(term.above) - 1).node for term in terms]
    are_weights = all(bench.is_nonnegative(weight, spot.loops) for weight in weights)
    if are_weights and all(x.shape == node.args[0].shape for x in points):
        bound = added(product(weight, build.rebuild(node, [x])) for weight, x in zip(weights, points))
        if bench.same(added(weights), build.ONE, spot.loops):
            yield (spot.to(bound, build.local(node.name), " is convex" if spot.side == UP else " is concave"),)


def declared_order(spot: Spot) -> Iterator[Lines]:
    """A value against a maximum that holds it, and a monotone function against its value at another point."""
    node, bench = spot.node, spot.bench
    kind, word = ("max", "most") if spot.side == UP else ("min", "least")
    for extreme in spot.hints.parts if bench.properties(node) else ():
        if extreme.function == kind and node in extreme.args and extreme.is_scalar and not extreme.reads_locals:
            yield (spot.to(extreme, f"each is at {word} the {kind}imum"),)
    has = bench.properties(node) if node.op == "apply_each" and len(node.args) == 1 else frozenset()
    for direction, word in ((1, "increasing"), (-1, "decreasing")):
        alike = [part for part in spot.hints.parts if (part.op, part.name) == (node.op, node.name) and part.is_scalar]
        for other in alike if direction in declared.directions(has) else ():
            low, high = (node.args[0], other.args[0])[:: spot.side * direction]
            if other is not node and not other.reads_locals and bench.is_nonnegative(build.sub(high, low), spot.loops):
                is_strict = word in has and bench.is_positive(build.sub(high, low), spot.loops)
                order = build.compare("<" if is_strict else "<=", low, high)
                yield (spot.to(other, *monotony_of(bench, node, direction), ", and ", order, is_strict=is_strict),)


def monotony_of(bench: Bench, node: Node, direction: int) -> Phrase:
    function, by = declared.split_name(node.name)
    said = declared.described(bench.properties(node), "nondecreasing" if direction > 0 else "nonincreasing")
    cause = (", as ", build.local(function), " is convex" if direction > 0 else " is concave") if by else ()
    return build.local(node.name), f" is {said}", *cause


def inner_product(node: Node) -> tuple[reshaping.Factors, Node, Node] | None:
    """A multiple of uᵀv, as the multiple, u and v."""
    whole = reshaping.matrix_factors(node)
    if node.op != "matmul" or len(whole.matrices) < 2:
        return None
    second = reshaping.Factors(matrices=whole.matrices[1:]).node
    return whole, build.flipped(whole.matrices[0]), second


def cauchy_schwarz(spot: Spot) -> Iterator[Lines]:
    node = spot.node
    is_wrapped = is_square(node) or node.function == "abs"
    found = inner_product(node.args[0] if is_wrapped else node)
    if not found or found[1] is found[2] or not spot.hints.wants_lengths or (is_wrapped and spot.side == DOWN):
        return
    scale, u, v = found
    if spot.bench.is_nonnegative(scale.scaling(build.ONE), spot.loops):
        bound = scale.scaling(build.mul(magnitude(u), magnitude(v)))
        bound = squared(bound) if is_square(node) else bound if spot.side == UP else build.neg(bound)
        yield (spot.to(bound, "Cauchy–Schwarz for ", u, " and ", v, by=inner_products(spot, u, v)),)


def inner_products(spot: Spot, *arrays: Node) -> Instances:
    """Cauchy–Schwarz for two vectors, in the inner product of the matrix that follows them, if one does."""
    bench = spot.bench
    return lambda: [theorems.cauchy_schwarz(bench.ctx, *[bench.matrix(node, spot.loops) for node in arrays])]


def _root(node: Node) -> Node:
    return node.args[0] if is_square(node) else node if node is build.ONE else build.entrywise("sqrt", node)


def _of_two_sums(spot: Spot, sums: Loops, *terms: Node) -> list[Fact | None]:
    bench, inside = spot.bench, (*spot.loops, *sums)
    values = (bench.value(term, inside) for term in terms)
    return [theorems.cauchy_schwarz_for_sums(bench.ctx, bench.index_of(inside), *values)]


def cauchy_schwarz_for_sums(spot: Spot) -> Iterator[Lines]:
    bench, node = spot.bench, spot.node
    sums, term = nest(node.args[0] if is_square(node) else node)
    if (sums or node.op == "mul") and not spot.hints.wants_lengths:
        return
    if spot.side == UP and len(sums) == 1:
        parts = factors(term)
        if term.function == "sqrt":
            parts = factors(term.args[0])
            is_split = not parts.below and all(bench.is_nonnegative(f, (*spot.loops, *sums)) for f in parts.above)
            parts = parts._replace(above=tuple(map(_root, parts.above))) if is_split else factors(term)
        if parts.below or not parts.above:
            return
        a, b = parts.above[0], parts.without(0).node
        totals = [bench.tidy(under(sums, b)) if part is build.ONE else under(sums, squared(part)) for part in (a, b)]
        bound = build.mul(*(totals if is_square(node) else map(_root, totals)))
        instances = partial(_of_two_sums, spot, sums, squared(a), squared(b), build.mul(a, b))
        yield (spot.to(bound, "Cauchy–Schwarz for the vectors with entries ", a, " and ", b, by=instances),)
    elif len(sums) == 1 and node is sums[0] and len((parts := factors(term)).above) == len(parts.below) == 1:
        (top,), (weight,) = parts.above, parts.below
        if is_square(top) and parts.sign > 0 and bench.is_positive(weight, (*spot.loops, *sums)):
            size = magnitude(top.args[0]) if spot.hints.has("abs") else top.args[0]
            bound = build.div(build.power(under(sums, size), build.TWO), under(sums, weight))
            entries = (build.div(size, _root(weight)), " and ", _root(weight))
            instances = partial(_of_two_sums, spot, sums, term, weight, size)
            yield (spot.to(bound, "Cauchy–Schwarz for the vectors with entries ", *entries, by=instances),)
    elif spot.side == DOWN and node.op == "mul":
        (first, f), (second, g) = map(nest, node.args)
        are_alike = len(first) == len(second) == 1 and under(first, g) is node.args[1]
        if are_alike and all(bench.is_nonnegative(part, (*spot.loops, *first)) for part in (f, g)):
            bound = build.power(under(first, build.mul(_root(f), _root(g))), build.TWO)
            yield (spot.to(bound, "Cauchy–Schwarz for the vectors with entries ", _root(f), " and ", _root(g)),)


def size_of(spot: Spot, node: Node, loops: Loops) -> Node:
    """|node| or ‖node‖, with the factors that are not negative outside."""
    _, above, below, matrices = factors(node)
    each = [tuple(f if spot.bench.is_nonnegative(f, loops) else magnitude(f) for f in part) for part in (above, below)]
    return reshaping.Factors(1, each[0] + tuple(map(magnitude, matrices)), each[1]).node


def _of_each_term(spot: Spot, sums: Loops, term: Node) -> list[Fact | None]:
    bench, inside = spot.bench, (*spot.loops, *sums)
    indices = [bench.index_of(inside[: len(spot.loops) + depth + 1]) for depth in range(len(sums))]
    return [theorems.triangle_for_sums(bench.ctx, indices, bench.matrix(term, inside))]


def triangle(spot: Spot) -> Iterator[Lines]:
    node, reason = spot.node, "the triangle inequality"
    if spot.hints.is_triangle:
        return
    if spot.side == UP and (node.op == "norm" or node.function == "abs"):
        (sums, term), terms = nest(node.args[0]), reshaping.summands(node.args[0])
        scale = factors(node.args[0])
        if scale.matrices and (scale.above or scale.below) and (inner := nest(scale.matrices[0]))[0]:
            total = under(inner[0], size_of(spot, inner[1], (*spot.loops, *inner[0])))
            bound = product(size_of(spot, scale.scaling(build.ONE), spot.loops), total)
            yield (spot.to(bound, reason, by=partial(_of_each_term, spot, *inner)),)
        elif sums:
            yield (
                spot.to(
                    under(sums, size_of(spot, term, (*spot.loops, *sums))),
                    reason,
                    by=partial(_of_each_term, spot, sums, term),
                ),
            )
        elif len(terms) > 1 and all(each.shape == term.shape for each in terms):
            yield (spot.to(added(size_of(spot, each, spot.loops) for each in terms), reason),)
    elif spot.side == DOWN and node.op == "add" and all(a.op == "norm" or a.function == "abs" for a in node.args):
        a, b = (arg.args[0] for arg in node.args)
        for join in (build.add, build.sub) if a.shape == b.shape else ():
            yield (
                spot.to(magnitude(join(a, b)), reason, " for ", a, " and ", b if join is build.add else build.neg(b)),
            )


def means(spot: Spot) -> Iterator[Lines]:
    """The arithmetic and geometric means of two numbers."""
    node = spot.node
    if spot.side == DOWN and node.op == "add" and all(spot.bench.is_nonnegative(a, spot.loops) for a in node.args):
        bound = product(build.TWO, build.entrywise("sqrt", build.mul(*node.args)))
        if not any(arg.op == "add" or constant(arg) == Fraction(0) for arg in node.args):
            a, b = node.args
            yield (spot.to(bound, "the arithmetic mean of ", a, " and ", b, " is at least their geometric mean"),)
