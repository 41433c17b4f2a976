"""The standard bounds. Each rule puts something no smaller, or no larger, in place of one part of a formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

from derive.algebra.properties.sign import constant
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.steps import Link, Phrase
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.explain.proofs import reshaping
from derive.explain.proofs.evident_signs import against_zero
from derive.explain.proofs.reshaping import Loops, added, factors, is_square, length, nest, product, squared, under
from derive.explain.proofs.workbench import Workbench, replaced
from derive.syntax.record_formulas import formula

UP, DOWN = 1, -1
_ONE_TERM = "no term of the sum is negative, so it is at least any one of them"
# The lines that follow a part. One is an inequality, or they only rewrite the part.
Lines = tuple[Link, ...]


class Known(NamedTuple):
    """An inequality that may be quoted."""

    smaller: Node
    larger: Node
    is_strict: bool
    reason: Phrase


class Hints(NamedTuple):
    known: tuple[Known, ...]
    # The parts of the claim, which say what is worth aiming at.
    parts: tuple[Node, ...]
    # The triangle inequality may not be quoted in its own proof.
    is_triangle: bool

    def has(self, function: str) -> bool:
        return any(part.function == function for part in self.parts)


class Spot(NamedTuple):
    """A scalar part of a formula, and the way in which it may move."""

    bench: Workbench
    hints: Hints
    node: Node
    side: int
    loops: Loops

    def to(self, node: Node, *reason: str | Node, is_strict: bool = False) -> Link:
        return Link(("<" if self.side == UP else ">") + "=" * (not is_strict), node, reason)


def _quoted(spot: Spot) -> Iterator[Lines]:
    for known in spot.hints.known if spot.node.free else ():
        old, new = (known.smaller, known.larger)[:: spot.side]
        if (
            old.is_scalar
            and new.is_scalar
            and old.free
            and spot.bench.value(old) == spot.bench.value(spot.node, spot.loops)
        ):
            yield (spot.to(new, *known.reason, is_strict=known.is_strict),)
        elif spot.node.op == "index" and spot.node.args[0] is old:
            yield (spot.to(reshaping.entry(new, *spot.node.args[1:]), *known.reason, is_strict=known.is_strict),)


def _curvature(spot: Spot, node: Node, loops: Loops) -> tuple[int, Phrase]:
    """Whether the node is a convex function of its first argument (1) or a concave one (-1), and that in words."""
    name: Phrase = ()
    side = 0
    if node.op == "map" and len(node.args) == 1 and not FUNCTIONS[node.function].regular:
        side, name = FUNCTIONS[node.function].curvature, (node.function,)
    elif node.op == "pow" and (exponent := constant(node.args[1])) and exponent > 0 and exponent != 1:
        is_allowed = exponent % 2 == 0 or spot.bench.is_nonnegative(node.args[0], loops)
        side, name = is_allowed * (1 if exponent > 1 else -1), (build.power(spot.bench.fresh("tus"), node.args[1]),)
    return side, (f"Jensen's inequality for the {'convex' if side > 0 else 'concave'} function ", *name)


def _turned(log: Node) -> Node:
    return build.entrywise(log.function, reshaping.reciprocal(log.args[0]))


def _turning(spot: Spot, log: Node) -> Phrase:
    general = build.with_argument(log, 0, spot.bench.fresh("tus"))
    return (build.compare("=", general, build.neg(_turned(general))),)


def _jensen(spot: Spot) -> Iterator[Lines]:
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


def _jensen_for_a_few(spot: Spot) -> Iterator[Lines]:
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
        listing = [word for weight in weights for word in (", ", weight)][1:]
        yield (spot.to(build.with_argument(values[0], 0, mean), *name, ", with weights ", *listing),)


def _tangents(spot: Spot) -> Iterator[Lines]:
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


def _inner_product(node: Node) -> tuple[reshaping.Product, Node, Node] | None:
    """A multiple of uᵀv, as the multiple, u and v."""
    whole = reshaping.matrix_factors(node)
    if node.op != "matmul" or len(whole.matrices) < 2:
        return None
    second = reshaping.Product(matrices=whole.matrices[1:]).node
    return whole, build.flipped(whole.matrices[0]), second


def _cauchy_schwarz(spot: Spot) -> Iterator[Lines]:
    node = spot.node
    is_wrapped = is_square(node) or node.function == "abs"
    found = _inner_product(node.args[0] if is_wrapped else node)
    if not found or found[1] is found[2] or (is_wrapped and spot.side == DOWN):
        return
    scale, u, v = found
    if spot.bench.is_nonnegative(scale.scaling(build.ONE), spot.loops):
        bound = scale.scaling(build.mul(length(u), length(v)))
        bound = squared(bound) if is_square(node) else bound if spot.side == UP else build.neg(bound)
        yield (spot.to(bound, "Cauchy–Schwarz for ", u, " and ", v),)


def _root(node: Node) -> Node:
    return node.args[0] if is_square(node) else node if node is build.ONE else build.entrywise("sqrt", node)


def _cauchy_schwarz_for_sums(spot: Spot) -> Iterator[Lines]:
    bench, node = spot.bench, spot.node
    sums, term = nest(node.args[0] if is_square(node) else node)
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
        yield (spot.to(bound, "Cauchy–Schwarz for the vectors with entries ", a, " and ", b),)
    elif spot.side == DOWN and node.op == "mul":
        (first, f), (second, g) = map(nest, node.args)
        are_alike = len(first) == len(second) == 1 and under(first, g) is node.args[1]
        if are_alike and all(bench.is_nonnegative(part, (*spot.loops, *first)) for part in (f, g)):
            bound = build.power(under(first, build.mul(_root(f), _root(g))), build.TWO)
            yield (spot.to(bound, "Cauchy–Schwarz for the vectors with entries ", _root(f), " and ", _root(g)),)


def _size(spot: Spot, node: Node, loops: Loops) -> Node:
    """|node| or ‖node‖, with the factors that are not negative outside."""
    _, above, below, matrices = factors(node)
    each = [tuple(f if spot.bench.is_nonnegative(f, loops) else length(f) for f in part) for part in (above, below)]
    return reshaping.Product(1, each[0] + tuple(map(length, matrices)), each[1]).node


def _triangle(spot: Spot) -> Iterator[Lines]:
    node, reason = spot.node, "the triangle inequality"
    if spot.hints.is_triangle:
        return
    if spot.side == UP and (node.op == "norm" or node.function == "abs"):
        (sums, term), terms = nest(node.args[0]), reshaping.summands(node.args[0])
        if sums:
            yield (spot.to(under(sums, _size(spot, term, (*spot.loops, *sums))), reason),)
        elif len(terms) > 1 and all(each.shape == term.shape for each in terms):
            yield (spot.to(added(_size(spot, each, spot.loops) for each in terms), reason),)
    elif spot.side == DOWN and node.op == "add" and all(a.op == "norm" or a.function == "abs" for a in node.args):
        a, b = (arg.args[0] for arg in node.args)
        for join in (build.add, build.sub) if a.shape == b.shape else ():
            yield (spot.to(length(join(a, b)), reason, " for ", a, " and ", b if join is build.add else build.neg(b)),)


def _extremes(spot: Spot) -> Iterator[Lines]:
    """An entry against the largest or the smallest, and a sum of terms that are not negative against one of them."""
    node, kind = spot.node, "max" if spot.side == UP else "min"
    sums, term = nest(node)
    for extreme in (part for part in spot.hints.parts if part.op == "fold" and part.kind in ("max", "min")):
        index, source, body, condition = extreme.args
        if (
            any(loop.args[0] in extreme.free for loop in spot.hints.parts if loop.op == "fold")
            or condition is not build.ALWAYS
        ):
            continue
        for loop in spot.loops if extreme.kind == kind else ():
            if loop.args[1] is source and substitute(body, {index: loop.args[0]}) is node:
                yield (spot.to(extreme, f"each is at {'most the largest' if kind == 'max' else 'least the smallest'}"),)
        if spot.side == DOWN and len(sums) == 1 and node.args[1] is source and node.args[3] is build.ALWAYS:
            one = replaced(term, substitute(body, {index: node.args[0]}), extreme)
            if node.args[0] not in one.free and spot.bench.is_nonnegative(term, (*spot.loops, node)):
                yield (spot.to(one, _ONE_TERM),)
    if spot.side == DOWN and len(sums) == 1 and node.args[3] is build.ALWAYS and node.args[1].op == "span":
        places = [(loop.args[0], loop.args[1]) for loop in spot.loops] + spot.bench.free_indices()
        for place, source in places if spot.bench.is_nonnegative(term, (*spot.loops, node)) else ():
            if source is node.args[1]:
                yield (spot.to(substitute(term, {node.args[0]: place}), _ONE_TERM),)
    if node.op == "map" and node.function == ("min" if spot.side == UP else "max"):
        bound = f"a {node.function}imum is at {'most' if spot.side == UP else 'least'} each of its arguments"
        yield from ((spot.to(arg, bound),) for arg in node.args)


def _within_its_sum(spot: Spot) -> Iterator[Lines]:
    """pᵢ ≤ 1, where no entry is negative and they add up to 1."""
    bench, node = spot.bench, spot.node
    if spot.side == UP and node.op == "index" and node.args[0].op == "name":
        whole = node.args[0]
        each = reshaping.over_entries("sum", whole)
        if bench.same(each, build.ONE) and bench.is_nonnegative(nest(each)[1], nest(each)[0]):
            yield (spot.to(build.ONE, build.compare("<=", node, build.ONE), ", as a term of ", build.total(whole)),)


def _dropped(spot: Spot) -> Iterator[Lines]:
    terms = reshaping.summands(spot.node) if spot.node.op in ("add", "sub") else []
    for place, term in enumerate(terms):
        is_subtracted = term.op == "neg"
        if is_subtracted != (spot.side == UP):
            continue
        size = term.args[0] if is_subtracted else term
        if link := against_zero(spot.bench, size, ">=", spot.loops):
            rest, is_strict = added(terms[:place] + terms[place + 1 :]), spot.bench.is_positive(size, spot.loops)
            reason = link.rule if size.free else (f"drop the {'positive ' * is_strict}term ", size)
            yield (spot.to(rest, *reason, is_strict=is_strict),)


def _cross_terms(spot: Spot) -> Iterator[Lines]:
    sums, term = nest(spot.node.args[0]) if is_square(spot.node) and spot.side == DOWN else ((), spot.node)
    if len(sums) == 1 and sums[0].args[3] is build.ALWAYS and spot.bench.is_nonnegative(term, (*spot.loops, *sums)):
        i, source = sums[0].args[:2]
        j = spot.bench.fresh("jklr")
        if j not in term.free and j is not i:
            pairs = build.fold("sum", j, source, build.mul(term, substitute(term, {i: j})), build.compare("!=", j, i))
            own = under(sums, squared(term))
            expanded = Link("=", build.add(own, under(sums, pairs)), ("expand the square",))
            yield expanded, spot.to(own, "the cross terms are not negative")


def _ranges(spot: Spot) -> Iterator[Lines]:
    node = spot.node
    if node.op == "map" and not FUNCTIONS[node.function].branch:
        low, high, has_low, has_high = FUNCTIONS[node.function].range
        end, is_reached = (high, has_high) if spot.side == UP else (low, has_low)
        if end:
            link = spot.to(formula(end), is_strict=not is_reached)
            yield (link._replace(rule=(build.compare(link.relation, node, link.node),)),)
    is_plain = node.op in ("name", "index", "mul") and not node.contains("map")
    if spot.side == UP and is_plain and spot.hints.has("abs") and not spot.bench.is_nonnegative(node, spot.loops):
        yield (spot.to(_size(spot, node, spot.loops), "a number is at most its absolute value"),)


def _spectral(spot: Spot) -> Iterator[Lines]:
    """xᵀSx between the extreme eigenvalues times ‖x‖²."""
    whole = reshaping.matrix_factors(spot.node)
    for values in (part for part in spot.hints.parts if part.op == "eigenvalues" and spot.node.op == "matmul"):
        matrix, x, i = values.args[0], whole.matrices[-1], spot.bench.fresh("ijk")
        along = build.times(build.transpose(build.index(build.make("eigenvectors", matrix), build.ALL, i)), x)
        if x.shape != values.shape:
            continue
        source, square = build.span(build.ONE, build.rows(matrix)), build.power(along, build.TWO)
        spread = build.fold("sum", i, source, build.mul(build.index(values, i), square))
        end = build.index(values, build.ONE if spot.side == UP else build.rows(matrix))
        if spot.bench.same(spread, spot.node, spot.loops):
            reason = f"each eigenvalue is at {'most the first' if spot.side == UP else 'least the last'}"
            yield (
                Link("=", spread, ("the spectral theorem",)),
                spot.to(build.mul(end, build.fold("sum", i, source, square)), reason),
                Link("=", build.mul(end, squared(length(x))), ("the eigenvectors are an orthonormal basis",)),
            )


def _ranks(spot: Spot) -> Iterator[Lines]:
    if spot.node.op != "rank" or spot.side != UP:
        return
    (matrix,) = spot.node.args
    ranks = [build.make("rank", arg) for arg in matrix.args]
    if matrix.op == "matmul":
        for line, factor, rank in zip(("column", "row"), matrix.args, ranks):
            yield (spot.to(rank, f"each {line} of ", matrix, f" is a combination of the {line}s of ", factor),)
    if matrix.op in ("add", "sub") and not any(arg.is_scalar for arg in matrix.args):
        a, b = matrix.args
        yield (spot.to(build.add(*ranks), "the columns of ", a, " and ", b, " together span those of ", matrix),)
    for line, count in (("rows", build.rows(matrix)), ("columns", build.cols(matrix))):
        yield (spot.to(count, f"a rank is at most the number of {line}"),)


def _written_out(spot: Spot) -> Iterator[Lines]:
    """Equalities that bring a part to where a bound applies."""
    node, taken = spot.node, [loop.args[0].name for loop in spot.loops]
    base = node.args[0] if is_square(node) else node
    inner = base.args[0] if base.op == "norm" or base.function == "abs" else base
    if is_square(node) and inner.op in ("add", "sub") and inner.args[0].shape == inner.args[1].shape:
        a, b = inner.args
        if a.shape.is_column:
            cross = product(build.TWO, a, b) if a.is_scalar else product(build.TWO, build.times(build.transpose(a), b))
            first, last = (squared(part if part.is_scalar else length(part)) for part in (a, b))
            yield (Link("=", build.add(build.make(inner.op, first, cross), last), ("expand the square",)),)
    if is_square(node) and base.op == "norm" and not inner.shape.unknown:
        each = build.power(build.entrywise("abs", inner) if spot.hints.has("abs") else inner, build.TWO)
        yield (Link("=", reshaping.over_entries("sum", each, taken), ("the definition of the norm",)),)
    if (found := _inner_product(node)) and not found[1].shape.unknown and found[1].shape.is_column:
        total = reshaping.over_entries("sum", build.mul(*found[1:]), taken)
        yield (Link("=", found[0].scaling(total), ("write out the inner product",)),)
    if node.op == "tr" and inner.args[0].op == "name":
        i = build.local(next(letter for letter in "ijklpq" if letter not in taken))
        total = build.fold("sum", i, build.span(build.ONE, build.rows(node.args[0])), build.index(node.args[0], i, i))
        yield (Link("=", total, ("the definition of the trace",)),)


def _means(spot: Spot) -> Iterator[Lines]:
    """The arithmetic and geometric means of two numbers."""
    node = spot.node
    if spot.side == DOWN and node.op == "add" and all(spot.bench.is_nonnegative(a, spot.loops) for a in node.args):
        bound = product(build.TWO, build.entrywise("sqrt", build.mul(*node.args)))
        if not any(arg.op == "add" or constant(arg) == Fraction(0) for arg in node.args):
            yield (
                spot.to(
                    bound,
                    "the arithmetic mean of ",
                    node.args[0],
                    " and ",
                    node.args[1],
                    " is at least their geometric mean",
                ),
            )


Rule = Callable[[Spot], Iterator[Lines]]
REWRITINGS: tuple[Rule, ...] = (_written_out,)
BOUNDS: tuple[Rule, ...] = (
    *(_quoted, _extremes, _triangle, _cauchy_schwarz, _jensen, _jensen_for_a_few, _tangents, _spectral, _ranks),
    *(_cross_terms, _cauchy_schwarz_for_sums, _within_its_sum, _dropped, _ranges, _means),
)
