"""Chooses a way to find the global minimiser of a function of the unknowns, or makes the problem smaller."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.properties.convexity import CONVEX
from derive.algebra.sign_sets import lies_in
from derive.algebra.simplify.rational_functions import TooBig
from derive.core import build
from derive.core.errors import Unsettled
from derive.core.functions import FUNCTIONS, Monotony
from derive.core.steps import Step
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import Symbolic, are_rational
from derive.solve.logarithms import as_exponentials, expanded_log, normalised
from derive.solve.optimise.composition import Curvature, positive_parts
from derive.solve.optimise.convex import minimise_convex
from derive.solve.optimise.one_unknown import minimise_on_line
from derive.solve.optimise.piecewise import as_program, minimise_piecewise
from derive.solve.optimise.polynomial_minimum import minimise_polynomial
from derive.solve.outcomes import ManyOptima, NoOptimum, Optimum, Wording
from derive.solve.quoting import listed, sentence
from derive.solve.scalarised import Scalars, is_in_domain, product
from derive.solve.splines import with_slacks

# With more slacks, certified digits are given where exact pivoting would take seconds.
_MOST_PIVOTED = 20
_INCREASING = {name for name, f in FUNCTIONS.items() if f.monotony is Monotony.INCREASING and not f.regular}


def minimise(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum:
    """The certified global minimiser. Raises NoOptimum, ManyOptima, or Unsettled where no method can certify one."""
    if len(unknowns) == 1:
        return minimise_on_line(scalars, node, unknowns[0], words)
    methods: tuple = (_by_parts, _by_inner_function, minimise_piecewise, minimise_convex, _by_slacks)
    methods += (_by_elimination, minimise_polynomial)
    for method in methods[:1] if "integer" in scalars.domain else methods:
        try:
            if optimum := method(scalars, node, unknowns, words):
                return optimum
        except (TooBig, Symbolic):
            continue
    if scalars.has_symbols:
        raise Symbolic
    if "integer" in scalars.domain:
        raise Unsettled(f"a {words.optimiser} over several integers can be certified only if each has its own terms")
    raise Unsettled(
        f"no {words.optimiser} could be certified: there may be none, and a local one can't be shown to be global, as "
        f"the objective is not evidently {words.convex} with a smooth optimum; iterate(…) can descend instead"
    )


def _by_parts(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    """A sum of terms in separate unknowns is least where each part is."""
    summands = scalars.summands(node)
    groups = {unknown: [unknown] for unknown in unknowns}
    for _, factors in summands:
        linked = {other for base, _ in factors for unknown in base.free for other in groups.get(unknown, ())}
        if len(linked) == len(unknowns):
            return None
        group = [unknown for unknown in unknowns if unknown in linked]
        groups.update(dict.fromkeys(group, group))
    parts = list({group[0]: group for group in groups.values()}.values())
    optima, ties = [], []
    for group in parts:
        own = [term for term in summands if any(unknown in base.free for base, _ in term[1] for unknown in group)]
        try:
            optimum = minimise(scalars, scalars.joined(own), group, words._replace(subject="part"))
            names = listed([(scalars.labels[unknown],) for unknown in group])
            optima.append(optimum.after(sentence("Take the part in ", *names, ".")))
        except ManyOptima as tie:
            ties.append(tie)
    if ties:
        raise ties[0]

    def explain() -> Iterator[Step]:
        yield sentence(f"The {words.subject} is a sum of parts with no unknown in common, so each part is taken alone.")
        for optimum in optima:
            yield from optimum.explain()

    return Optimum({unknown: x for optimum in optima for unknown, x in optimum.point.items()}, explain)


def _by_slacks(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    """Huber's loss: by Newton's method, or as a quadratic program if its least point is on a kink or a join."""
    widened, slacks = with_slacks(scalars, node, unknowns)
    if not slacks or "positive" in scalars.domain:
        return None
    # The least value over some of the unknowns of a convex function is convex in the others.
    is_convex = Curvature(scalars, widened, [*unknowns, *slacks]).has(widened, CONVEX)
    smooth = minimise_convex(scalars, node, unknowns, words, is_convex=True) if is_convex else None
    if smooth and (len(slacks) > _MOST_PIVOTED or are_rational([*smooth.point.values()])):
        return smooth
    try:
        optimum = minimise_piecewise(scalars, widened, [*unknowns, *slacks], words)
    except ManyOptima:
        raise ManyOptima(f"it is {words.least} all along a segment") from None
    if optimum is None:
        return smooth
    point = {unknown: optimum.point[unknown] for unknown in unknowns}
    return Optimum(point, lambda: as_program("made of linear and quadratic pieces", [*point.values()], words))


def _by_inner_function(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    """Removes an increasing outer function, or takes the logarithm of a product; neither moves a minimiser."""
    varying = [term for term in scalars.summands(node) if term[1]]
    if len(varying) != 1:
        return None
    coefficient, factors = varying[0]
    sign, (base, exponent) = certain.sign(coefficient), factors[0]
    if len(factors) == 1 and exponent == 1 and base.function in _INCREASING:
        # A logarithm or a root cuts the domain off, unless its argument cannot leave it.
        record = FUNCTIONS[base.function]
        if not record.is_total and not lies_in(scalars.signs(base.args[0]), record.domain):
            return None
        inner, reason = base.args[0], f"{base.function} is increasing, so it can be left out."
    elif len(factors) > 1 and _is_positive(scalars, product(factors)):
        inner = expanded_log(scalars, product(factors))
        reason = "The logarithm is increasing, and makes the product a sum."
    else:
        return None
    rest_words = words._replace(subject="new objective")
    try:
        optimum = minimise(scalars, normalised(scalars, build.mul(build.number(sign), inner)), unknowns, rest_words)
    except Unsettled:
        return None
    return optimum.after(sentence(reason))


def _is_positive(scalars: Scalars, node: Node) -> bool:
    term = scalars.tidy.term(node)
    bases = [scalars.in_factors(scalars.tidy.visit(as_exponentials(base))) for base, _ in term.factors]
    return all(scalars.evident_sign(base) == 1 for base in bases)


def _by_elimination(scalars: Scalars, node: Node, unknowns: list[Node], words: Wording) -> Optimum | None:
    """Where the function is a parabola in one unknown that opens upwards, that unknown is put at its vertex."""
    positive, letters = positive_parts(node), scalars.varying_letters(node)
    for unknown in unknowns:
        if any(unknown in letter.free and letter is not unknown for letter in letters):
            continue
        derivative = scalars.derivative(node, unknown)
        second = scalars.in_factors(scalars.derivative(derivative, unknown))
        if unknown in second.free or scalars.evident_sign(second, positive) != 1:
            continue
        vertex = scalars.in_factors(scalars.linear_root(derivative, unknown, second))
        rest = scalars.in_factors(scalars.substituted(node, {unknown: vertex}))
        others = [other for other in unknowns if other is not unknown]
        try:
            inner = minimise(scalars, scalars.tidy.visit(rest), others, words._replace(subject="new objective"))
        except (NoOptimum, ManyOptima):
            if scalars.domain:
                return None
            raise
        except Unsettled:
            return None
        x = scalars.value(vertex, inner.point)
        if not is_in_domain(scalars.domain, x):
            return None
        ending = f". Put that unknown where it is {words.least}, and go on with the rest."
        step = sentence(f"The {words.subject} is quadratic in ", scalars.labels[unknown], ending)
        return inner.after(step, {unknown: x})
    return None
