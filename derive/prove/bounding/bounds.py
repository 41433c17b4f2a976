"""The standard bounds. Each rule puts something no smaller, or no larger, in place of one part of a formula."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.written import is_sigma, is_square
from derive.core import build
from derive.core.functions import FUNCTIONS
from derive.core.steps import Link
from derive.core.substitute import replaced, substitute
from derive.prove.bounding import array_bounds, power_bounds, reshaping
from derive.prove.bounding import classical_bounds as classical
from derive.prove.bounding.array_bounds import is_in_scope, is_same
from derive.prove.bounding.evident_signs import against_zero
from derive.prove.bounding.form_steps import in_eigenbasis
from derive.prove.bounding.norm_bounds import operator_bounds
from derive.prove.bounding.reshaping import added, magnitude, nest, product, squared, under
from derive.prove.bounding.spots import DOWN, UP, Lines, Rule, Spot
from derive.syntax.record_formulas import formula

_ONE_TERM = "no term of the sum is negative, so it is at least any one of them"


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
        elif not old.is_scalar and old.free:
            entries = (part for part in spot.node.walk() if part.op == "index" and part.args[0].shape == old.shape)
            places = [part.args[1:] for part in entries if part.is_scalar and is_in_scope(spot, part)]
            whole = build.span(build.ONE, build.rows(old)) if old.shape.is_column else None
            for picks in dict.fromkeys(
                [*places, *[(i, build.ONE) for i, own, *_ in (x.args for x in spot.loops) if own is whole]]
            ):
                if is_same(spot, reshaping.entry(old, *picks)):
                    yield (spot.to(reshaping.entry(new, *picks), *known.reason, is_strict=known.is_strict),)


def _extremes(spot: Spot) -> Iterator[Lines]:
    """An entry against the largest or the smallest, and a sum of terms that are not negative against one of them."""
    node, kind = spot.node, "max" if spot.side == UP else "min"
    sums, term = nest(node)
    is_bare = any(loop.kind == kind and loop.args[2] is node for loop in spot.loops[-1:])
    for extreme in (part for part in spot.hints.parts if part.op == "fold" and part.kind in ("max", "min")):
        index, source, body, condition = extreme.args
        if not is_in_scope(spot, extreme) or condition is not build.ALWAYS:
            continue
        for loop in spot.loops if extreme.kind == kind and not is_bare else ():
            if loop.args[1] is source and is_same(spot, substitute(body, {index: loop.args[0]})):
                yield (spot.to(extreme, f"each is at {'most the largest' if kind == 'max' else 'least the smallest'}"),)
            elif loop.args[1] is source and spot.side == UP and (is_square(node) or node.op == "mul"):
                one = substitute(body, {index: loop.args[0]})
                if is_same(spot, squared(one)) and spot.bench.is_nonnegative(one, spot.loops):
                    yield (spot.to(build.mul(one, extreme), "one factor of each square is at most the largest"),)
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
        yield (spot.to(classical.size_of(spot, node, spot.loops), "a number is at most its absolute value"),)


def _spectral(spot: Spot) -> Iterator[Lines]:
    """xᵀSx between the extreme eigenvalues times ‖x‖²."""
    whole = reshaping.matrix_factors(spot.node)
    spectra = [part for part in spot.hints.parts if part.op == "eigenvalues" and spot.node.op == "matmul"]
    for values in spectra if len(spectra) == 1 else ():
        matrix, x = values.args[0], whole.matrices[-1]
        if x.shape != values.shape:
            continue
        *_, (_, spread, _) = expansion = in_eigenbasis(spot.bench, matrix, x)
        squares = build.with_argument(spread, 2, spread.args[2].args[1])
        end = build.index(values, build.ONE if spot.side == UP else build.rows(matrix))
        if spot.bench.same(spread, spot.node, spot.loops):
            reason = f"each eigenvalue is at {'most the first' if spot.side == UP else 'least the last'}"
            yield (
                *expansion,
                spot.to(build.mul(end, squares), reason),
                Link("=", build.mul(end, squared(magnitude(x))), ("the eigenvectors are an orthonormal basis",)),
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
            first, last = (squared(part if part.is_scalar else magnitude(part)) for part in (a, b))
            yield (Link("=", build.add(build.make(inner.op, first, cross), last), ("expand the square",)),)
    if is_square(node) and base.op == "norm" and not inner.shape.unknown:
        each = build.power(build.entrywise("abs", inner) if spot.hints.has("abs") else inner, build.TWO)
        yield (Link("=", reshaping.over_entries("sum", each, taken), ("the definition of the norm",)),)
    if (found := classical.inner_product(node)) and not found[1].shape.unknown and found[1].shape.is_column:
        total = reshaping.over_entries("sum", build.mul(*found[1:]), taken)
        yield (Link("=", found[0].scaling(total), ("write out the inner product",)),)
    is_spread = node.function == "abs" and not is_sigma(inner) and not classical.inner_product(inner)
    if is_spread and (one := spot.bench.as_one_sum(inner, spot.loops)):
        yield (Link("=", magnitude(one), ("write as one sum",)),)
    if node.op == "tr" and inner.args[0].op == "name":
        i = build.local(next(letter for letter in "ijklpq" if letter not in taken))
        yield (Link("=", reshaping.trace_as_sum(node.args[0], i), ("the definition of the trace",)),)


def _regrouped(spot: Spot) -> Iterator[Lines]:
    """Sums over one range as one sum, and a double sum in the other order."""
    node = spot.node
    terms = [reshaping.factors(term) for term in reshaping.summands(node)]
    sums = [term.above[-1] for term in terms if term.above and is_sigma(term.above[-1])]
    has_powers = any(part.op == "pow" and part.args[1].free for part in node.walk())
    if has_powers and len(sums) == len(terms) > 1 and all(each.args[1::2] == sums[0].args[1::2] for each in sums):
        i = sums[0].args[0]
        bodies = [substitute(each.args[2], {each.args[0]: i}) for each in sums]
        parts = [reshaping.factors(term.without(len(term.above) - 1).scaling(own)) for term, own in zip(terms, bodies)]
        common = [x for x in parts[0].above if all(x in part.above for part in parts)]
        body = product(*common, added(product(part.node, *map(reshaping.reciprocal, common)) for part in parts))
        yield (Link("=", under(sums[:1], body), ("write as one sum",)),)
    loops, term = nest(node)
    if len(loops) == 2 and spot.hints.has("abs") and all(loops[0].args[0] not in x.free for x in loops[1].args[1::2]):
        whole = reshaping.factors(term)
        fixed = [place for place, part in enumerate(whole.above) if loops[0].args[0] not in part.free]
        for place in fixed[:1]:
            swapped = under(loops[1:], build.mul(whole.above[place], under(loops[:1], whole.without(place).node)))
            yield (Link("=", swapped, ("exchange the order of the sums",)),)


REWRITINGS: tuple[Rule, ...] = (_written_out, _regrouped)
BOUNDS: tuple[Rule, ...] = (
    *(
        _quoted,
        _extremes,
        classical.triangle,
        classical.cauchy_schwarz,
        classical.jensen,
        classical.jensen_for_a_few,
        classical.tangents,
        classical.declared_chord,
        classical.declared_order,
        classical.declared_tangents,
        _spectral,
        operator_bounds,
        _ranks,
    ),
    *(_cross_terms, classical.cauchy_schwarz_for_sums, _within_its_sum, _dropped, _ranges, classical.means),
    *(*array_bounds.RULES, *power_bounds.RULES, classical.jensen_from_the_mean),
)
