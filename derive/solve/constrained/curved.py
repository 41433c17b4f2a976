"""The global minimum under constraints, where the problem is not a convex quadratic programme.

A limit is a comparison of a formula with zero. Unless there is only one unknown, a strict one is taken as weak.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import combinations, islice, permutations, product
from typing import NamedTuple

from flint import fmpq

from derive.algebra.simplify.rational_functions import TooBig
from derive.algebra.simplify.terms import write
from derive.core import build
from derive.core.errors import TooLarge, Undefined, Unsettled
from derive.core.names import scratch
from derive.core.steps import Phrase, Step
from derive.core.substitute import transform
from derive.core.tree import Node
from derive.exact.linalg import declarations
from derive.exact.numbers import certain
from derive.exact.numbers.elementary import compare
from derive.exact.numbers.reals import ZERO, Number, Symbolic, are_rational, ball_at
from derive.exact.numbers.value import Value
from derive.solve.constrained.interior import convex_minimiser
from derive.solve.equations.nonlinear import Solver, in_order
from derive.solve.optimise import polyhedra
from derive.solve.optimise.minimum import minimise
from derive.solve.optimise.piecewise import quadratic_parts
from derive.solve.optimise.polynomial_minimum import is_coercive
from derive.solve.outcomes import Explanation, ManyOptima, NoOptimum, Wording
from derive.solve.quoting import about, format_point, plain_text, sentence
from derive.solve.scalarised import MOST_DEGREE, Scalars, degree, places
from derive.syntax.record_formulas import formula

_MOST_ACTIVE_SETS, _MOST_ALGEBRAIC, _MOST_ORDER, _MOST_RAYS, _MOST_LISTED = 150, 6, 4, 243, 12
_FAILURES = (TooBig, TooLarge, Symbolic, Unsettled)
_INFEASIBLE = "the problem is infeasible, as no point satisfies all the constraints"


class Optima(NamedTuple):
    points: list[list[Number]]
    explain: Explanation
    # Whether the problem is convex as it stands, so that the KKT conditions make a point a global optimum.
    is_convex: bool = False
    # The places of constraints that are known to be active at each point.
    active: Collection[int] = ()
    multipliers: list[Number] | None = None
    # In words, a segment of optima to which the one point belongs.
    segment: str = ""


def minimise_within(scalars: Scalars, node: Node, limits: list[Node], unknowns: list[Node], words: Wording) -> Optima:
    if not all(scalars.value(limit) for limit in limits if not scalars.varies(limit)):
        raise NoOptimum(_INFEASIBLE)
    if len(unknowns) == 1 or not any(map(scalars.varies, limits)):
        return _as_unconstrained(scalars, node, limits, unknowns, words)
    problem = Curved(scalars, node, limits, unknowns, words)
    methods = (problem.as_convex, problem.by_candidates, problem.by_elimination, problem.by_relaxing)
    for method in (*methods, problem.in_logarithms):
        with suppress(*_FAILURES):
            if found := method():
                return found
    problem.refuse_infeasible()
    problem.refuse_unbounded()
    raise Unsettled(
        f"no {words.optimiser} could be certified: there may be none. The problem is not evidently convex with a "
        "smooth optimum, nor a small polynomial one on a bounded set, and its equations leave several unknowns"
    )


def unbounded(words: Wording, start: Sequence[Number], direction: Sequence[Number]) -> str:
    ray = f"from {format_point(start)} in the direction {format_point(direction)}"
    return f"it is unbounded, and {words.falls} without bound {ray}"


def _as_unconstrained(scalars: Scalars, node: Node, limits: list[Node], unknowns: list[Node], words: Wording) -> Optima:
    """Wherever these methods come down to one unknown, they keep to the limits on that alone."""

    @contextmanager
    def limited() -> Iterator[None]:
        scalars.limits = list(filter(scalars.varies, limits))
        try:
            yield
        finally:
            scalars.limits = []

    optimum = limited()(minimise)(scalars, node, unknowns, words)
    return Optima([[optimum.point[unknown] for unknown in unknowns]], limited()(lambda: list(optimum.explain())))


class Curved:
    def __init__(self, scalars: Scalars, node: Node, limits: list[Node], unknowns: list[Node], words: Wording) -> None:
        self.scalars, self.unknowns, self.words, self.order = scalars, unknowns, words, places(unknowns)
        self.typed, self.node, self.given = node, self._without_root(node), limits
        self.limits = [build.with_argument(limit, 0, self._squared(limit.args[0])) for limit in limits]
        self.forms = [scalars.affine(limit.args[0], self.order) for limit in self.limits]

    def keeping(self, kept: Sequence[int]) -> Curved:
        return Curved(self.scalars, self.typed, [self.given[own] for own in kept], self.unknowns, self.words)

    def signs(self) -> dict[int, Node]:
        """The unknown that each constraint such as x > 0 or x ≥ 0 bounds, by the constraint's place."""
        negated = [self.scalars.tidy.visit(build.neg(limit.args[0])) for limit in self.limits]
        return {own: x for own, x in enumerate(negated) if x in self.order and self.limits[own].relation != "="}

    def level_edges(self) -> set[int]:
        """Those of the `signs` on whose edge the objective is 0."""
        there = {own: self.scalars.substituted(self.node, {x: build.ZERO}) for own, x in self.signs().items()}
        return {own for own, value in there.items() if value is build.ZERO}

    def _root(self, node: Node) -> tuple[Number, Node, int, Number] | None:
        """a, q, k and b, if the node is a·√q^k + b and q is never negative."""
        summands = self.scalars.summands(node)
        varying = [term for term in summands if term[1]]
        if len(varying) != 1 or len(varying[0][1]) != 1:
            return None
        scale, ((base, power),) = varying[0]
        if base.function != "sqrt" or self.scalars.evident_sign(base.args[0], strict=False) != 1:
            return None
        return scale, base.args[0], power, sum((x for x, factors in summands if not factors), ZERO)

    def _without_root(self, node: Node) -> Node:
        if (root := self._root(node)) is None:
            return node
        return self.scalars.tidy.visit(root[1] if certain.sign(root[0] * root[2]) > 0 else build.neg(root[1]))

    def _squared(self, node: Node) -> Node:
        """A bound on a norm as one on its square, which is smooth."""
        root = self._root(node)
        if root is None or root[2] != 1 or certain.sign(root[0] * root[3]) >= 0:
            return node
        gap = self.scalars.minus(root[1], root[3] * root[3] / (root[0] * root[0]))
        return gap if certain.sign(root[0]) > 0 else self.scalars.tidy.visit(build.neg(gap))

    def _positive(self, is_strict: bool) -> frozenset[Node]:
        """What the linear inequalities keep positive, or keep from being negative."""
        found = set()
        for limit, form in zip(self.limits, self.forms):
            if form is None or limit.relation == "=":
                continue
            if limit.relation == "<" or not is_strict:
                found.add(self.scalars.tidy.visit(build.neg(limit.args[0])))
            read = [place for place, x in enumerate(form[:-1]) if x]
            if len(read) == 1 and certain.sign(form[read[0]]) < 0 < certain.sign(form[-1]):
                found.add(self.unknowns[read[0]])
        return frozenset(found)

    def logarithm(self) -> Node | None:
        """Minus the logarithm of a product that is to be large, if none of its factors can be negative."""
        varying = [term for term in self.scalars.summands(self.node) if term[1]]
        if len(varying) != 1 or certain.sign(varying[0][0]) >= 0:
            return None
        terms, positive = [], self._positive(is_strict=False)
        for factor, exponent in varying[0][1]:
            base, power = factor.args if factor.op == "pow" else (factor, build.ONE)
            if factor.function == "sqrt":
                base, power = factor.args[0], build.div(build.ONE, build.TWO)
            if self.scalars.evident_sign(base, positive) != 1:
                return None
            logarithm = base.args[0] if base.function == "exp" else build.entrywise("log", base)
            terms.append(build.mul(build.mul(build.number(-exponent), power), logarithm))
        return self.scalars.tidy.visit(reduce(build.add, terms))

    def as_convex(self) -> Optima | None:
        positive, words = self._positive(is_strict=False), self.words
        for node in filter(None, (self.node, self.logarithm())):
            if found := convex_minimiser(self.scalars, node, self.limits, self.unknowns, positive):
                break
        else:
            return None
        is_relaxed = any(limit.relation == "=" and form is None for limit, form in zip(self.limits, self.forms))
        first = f"The objective is {words.convex}" + " without its root" * (node is not self.typed)
        if node is not self.node:
            first = (
                "The product's logarithm is concave" if words.sign < 0 else "Minus the product's logarithm is convex"
            )
        is_convex = node is self.typed and not is_relaxed
        point = self._exactly(*found) if self._is_polynomial() else found[0]
        return Optima([point], lambda: [self._by_convexity(first, is_relaxed)] * (not is_convex), is_convex, found[1])

    def _by_convexity(self, first: str, is_relaxed: bool) -> Step:
        best = f"global {self.words.optimiser}"
        if not is_relaxed:
            return sentence(f"{first} and the feasible set is convex, so this is the {best}.")
        return sentence(
            f"{first}, and the multiplier has the sign that makes its Lagrangian {self.words.convex}. "
            f"So this stationary point is the {best}."
        )

    def _exactly(self, point: list[Number], active: list[int], positive: Sequence[Node] = ()) -> list[Number]:
        """An enclosed stationary point in algebraic numbers, if they can be found."""
        if not are_rational(point) and len(point) <= _MOST_ALGEBRAIC:
            with suppress(TooBig, TooLarge, Unsettled, Undefined):
                near = [p for p in self._stationary(active, positive) if is_same(p, point)]
                return near[0] if len(near) == 1 else point
        return point

    def in_logarithms(self) -> Optima | None:
        """A geometric programme: sums of products of powers are convex in the logarithms of positive unknowns."""
        scalars, words = self.scalars, self.words
        signs = {build.compare("<", build.neg(unknown), build.ZERO) for unknown in self.unknowns}
        if not signs < set(self.limits):
            return None

        def logged(node: Node, is_gap: bool = False) -> Node:
            """One product against another is compared by their logarithms, which is linear."""
            terms = []
            for coefficient, factors in scalars.summands(node):
                if any(base not in self.order for base, _ in factors):
                    raise Unsettled("it is no sum of products of powers")
                exponent = reduce(build.add, [build.mul(build.number(k), base) for base, k in factors], build.ZERO)
                terms.append((certain.sign(coefficient), coefficient, exponent))
            if is_gap and sorted(side for side, *_ in terms) == [-1, 1]:
                parts = [formula(f"{s}*(log(c) + u)", c=scalars.constant(s * c), u=u) for s, c, u in terms]
            else:
                parts = [formula("c*exp(u)", c=scalars.constant(c), u=u) for _, c, u in terms]
            return scalars.tidy.visit(reduce(build.add, parts, build.ZERO))

        kept = [own for own, limit in enumerate(self.limits) if limit not in signs]
        limits = [build.with_argument(self.limits[own], 0, logged(self.limits[own].args[0], True)) for own in kept]
        node = logged(self.node)
        if logarithm := self.logarithm():
            node = transform(logarithm, lambda part: part.args[0] if part.function == "log" else part)
        if not (found := convex_minimiser(scalars, node, limits, self.unknowns, frozenset())):
            return None
        point = [scalars.value(build.entrywise("exp", x), {x: u}) for x, u in zip(self.unknowns, found[0])]
        active, loosened = (
            [kept[own] for own in found[1]],
            any(limit.relation == "=" and scalars.affine(limit.args[0], self.order) is None for limit in limits),
        )
        kind = "product's logarithm is linear" if logarithm else f"objective is {words.convex}"
        step = self._by_convexity(f"Take the logarithms of the unknowns as coordinates. The {kind} in them", loosened)
        return Optima([self._exactly(point, active, self.unknowns)], lambda: (step,), active=active)

    def _is_polynomial(self) -> bool:
        parts = (self.node, *[limit.args[0] for limit in self.limits])
        return all(self.scalars.polynomial(part, self.order, MOST_DEGREE) is not None for part in parts)

    def _minors(self, parts: Sequence[Node]) -> list[Node]:
        """They are all zero where the parts' gradients are linearly dependent."""
        if _MOST_ORDER < len(parts) <= len(self.unknowns):
            raise TooBig
        rows = [[self.scalars.derivative(part, unknown) for unknown in self.unknowns] for part in parts]
        return [self.scalars.tidy.visit(_determinant(columns)) for columns in combinations(zip(*rows), len(parts))]

    def is_singular(self, point: Sequence[Number]) -> bool:
        """Whether the gradients of the constraints that are active there are linearly dependent."""
        at = dict(zip(self.unknowns, point))
        active = [limit.args[0] for limit in self.limits if not certain.sign(self.scalars.value(limit.args[0], at))]
        return bool(active) and not any(map(certain.sign, self.scalars.values(self._minors(active), at)))

    def _stationary(self, chosen: Sequence[int], positive: Sequence[Node] = ()) -> list[list[Number]]:
        """The points on these constraints at which their gradients and the objective's are linearly dependent."""
        scalars, active = self.scalars, [self.limits[own].args[0] for own in chosen]
        zeros = [*active, *self._minors([self.node, *active])]
        if positive:
            zeros = [write([scalars.factorised(zero).split(positive)[1]]) for zero in zeros]
        found = Solver(scalars).solutions(zeros, self.unknowns)
        return [[solution[unknown] for unknown in self.unknowns] for solution in found]

    def _grows(self, node: Node) -> list[Node]:
        """The unknowns of a polynomial, if it tends to infinity with them; else none."""
        own = self.scalars.unknowns_in(node)
        polynomial = self.scalars.polynomial(node, places(own), MOST_DEGREE) if own else None
        if polynomial and degree(polynomial) == 2:
            hessian = Value.of(quadratic_parts(polynomial, len(own))[0])
            return [] if declarations.missing_property(hessian, ["positive definite"]) else own
        return own if polynomial and degree(polynomial) > 2 and is_coercive(polynomial, len(own)) else []

    def _is_bounded(self, held: Sequence[Node] = ()) -> bool:
        """Whether the feasible set is bounded, once the `held` unknowns are."""
        count, bounded = len(self.unknowns), list(held)
        for limit in self.limits:
            opposite = self.scalars.tidy.visit(build.neg(limit.args[0]))
            bounded += self._grows(limit.args[0]) or (self._grows(opposite) if limit.relation == "=" else [])
        linear = [(limit.relation, form[:-1]) for limit, form in zip(self.limits, self.forms) if form]
        fixed = [polyhedra.unit(self.order[unknown], count) for unknown in bounded]
        basis = polyhedra.null_basis([*fixed, *[normal for kind, normal in linear if kind == "="]], count)
        return not polyhedra.free_direction(basis, [normal for kind, normal in linear if kind != "="], range(count))

    def why_attained(self, subject: str | Node) -> Phrase:
        """What the feasible set is, so that there is an optimum; nothing if that is not known."""
        if not self._is_polynomial():
            return ()
        if self._is_bounded():
            return ("closed and bounded",)
        far = ("closed, and ", subject, f" {self.words.rises} without bound far out on it")
        return far if self._is_bounded(self._grows(self.node)) else ()

    def candidates(
        self, positive: Sequence[Node] = (), slack: Collection[int] = ()
    ) -> dict[tuple[Number, ...], set[int]]:
        """The feasible points that meet Fritz John's conditions, each with inequalities that are active there."""
        varying = [own for own, limit in enumerate(self.limits) if self.scalars.varies(limit)]
        equal = [own for own in varying if self.limits[own].relation == "="]
        unequal = [own for own in varying if own not in equal and own not in slack]
        sizes = range(max(len(self.unknowns) - len(equal), 0) + 1)
        sets = list(islice((chosen for size in sizes for chosen in combinations(unequal, size)), _MOST_ACTIVE_SETS))
        if len(sets) == _MOST_ACTIVE_SETS:
            raise TooBig
        try:
            found = [(p, chosen) for chosen in sets for p in self._stationary([*equal, *chosen], positive)]
            return {tuple(p): {*chosen} for p, chosen in found if self.allows(p, [*equal, *chosen])}
        except Undefined:
            raise Unsettled("the candidates are infinitely many") from None

    def allows(self, point: Sequence[Number], active: Collection[int] = ()) -> bool:
        """Whether the point meets the inequalities that are not known to be active."""
        others = [g.args[0] for own, g in enumerate(self.limits) if own not in active and g.relation != "="]
        return all(certain.sign(x) <= 0 for x in self.scalars.values(others, dict(zip(self.unknowns, point))))

    def by_candidates(self) -> Optima | None:
        """A minimum that exists is among the candidates."""
        scalars, words = self.scalars, self.words
        if not (why := self.why_attained("the objective")):
            return None
        try:
            found = self.candidates()
        except Unsettled:
            # An edge on which the objective is 0 needs no search if a candidate does better.
            found = self.candidates(slack=self.level_edges())
            if not any(certain.sign(scalars.value(self.node, dict(zip(self.unknowns, p)))) < 0 for p in found):
                raise
        if not (points := in_order(list(map(list, found)))):
            self.refuse_infeasible()
            raise NoOptimum(_INFEASIBLE)
        values = [scalars.value(self.node, dict(zip(self.unknowns, point))) for point in points]
        lowest = min(values, key=certain.BY_VALUE)

        def explain() -> Iterator[Step]:
            yield sentence("The feasible set is ", *why, f", so the {words.optimiser} is the best of the candidates:")
            with suppress(Undefined):
                for point in points[:_MOST_LISTED]:
                    value = words.sign * scalars.value(self.typed, dict(zip(self.unknowns, point)))
                    yield sentence("At ", *about(point), " the objective is ", *about([value]), ".")
                if rest := len(points[_MOST_LISTED:]):
                    yield sentence(f"There are {rest} more.")

        best = [point for point, value in zip(points, values) if not certain.sign(value - lowest)]
        return Optima(best, explain, active=set.intersection(*[found[tuple(point)] for point in best]))

    def by_relaxing(self) -> Optima | None:
        """The best point of a larger set is the best of this one, if it is in it."""
        with suppress(NoOptimum, ManyOptima, Undefined):
            found = _as_unconstrained(self.scalars, self.typed, self.limits, self.unknowns, self.words)
            if all(self.scalars.values(self.limits, dict(zip(self.unknowns, found.points[0])))):
                return found
        return None

    def refuse_infeasible(self) -> None:
        """Raises NoOptimum if the other constraints keep the last curved one from holding."""
        scalars = self.scalars
        for own in [own for own, form in enumerate(self.forms) if form is None][-1:]:
            gap, others = self.limits[own].args[0], [*self.limits[:own], *self.limits[own + 1 :]]
            try:
                point = minimise_within(scalars, gap, others, self.unknowns, self.words).points[0]
            except (*_FAILURES, NoOptimum, ManyOptima):
                return
            if certain.sign(least := scalars.value(gap, dict(zip(self.unknowns, point)))) > 0:
                name = scalars.printed(gap) or f"the excess in constraint {own + 1}"
                why = ("where the others hold, ", name, " is at least ", *about([least]), ", so it is not 0 or less")
                raise NoOptimum(f"{_INFEASIBLE}: {plain_text(why)}")

    def refuse_unbounded(self) -> None:
        """Raises NoOptimum if a polynomial falls for ever along a simple ray that ends up feasible."""
        scalars, count, t = self.scalars, len(self.unknowns), build.local(scratch("t"))
        faces = [polyhedra.Face(f[:-1], f[-1], g.relation == "=") for g, f in zip(self.limits, self.forms) if f]
        start = polyhedra.minimum(None, [ZERO] * count, faces)
        if not start or self.node is not self.typed or not self._is_polynomial():
            return
        for direction in islice(product((0, 1, -1), repeat=count), _MOST_RAYS):
            steps = [build.mul(build.number(move), t) for move in direction]
            ray = dict(zip(self.unknowns, map(build.add, map(scalars.constant, start.point), steps)))
            along = scalars.coefficients(scalars.substituted(self.node, ray), t) or []
            if len(along) < 2 or certain.sign(along[-1]) > 0:
                continue
            gaps = [scalars.coefficients(scalars.substituted(limit.args[0], ray), t) for limit in self.limits]
            if all(g is not None and compare(c.relation, (g or [ZERO])[-1], ZERO) for c, g in zip(self.limits, gaps)):
                raise NoOptimum(unbounded(self.words, start.point, list(map(fmpq, direction))))

    def by_elimination(self) -> Optima | None:
        """An equation that gives one unknown in terms of the others takes that unknown out."""
        scalars, positive = self.scalars, self._positive(is_strict=True)
        choices = [
            (own, unknown, scalars.derivative(limit.args[0], unknown))
            for own, limit in enumerate(self.limits)
            for unknown in reversed(scalars.unknowns_in(limit))
            if limit.relation == "="
        ]
        for own, unknown, slope in sorted(choices, key=lambda choice: scalars.varies(choice[2])):
            gap = self.limits[own].args[0]
            if scalars.affine(gap, {unknown: 0}) is None and not self._is_linear_in(gap, unknown, slope):
                continue
            rest = scalars.substituted(gap, {unknown: build.ZERO})
            if scalars.evident_sign(slope, positive) or scalars.evident_sign(rest, positive):
                return self._without(own, unknown, scalars.tidy.visit(scalars.linear_root(gap, unknown, slope)), slope)
        return None

    def _is_linear_in(self, gap: Node, unknown: Node, slope: Node) -> bool:
        letters = self.scalars.varying_letters(gap)
        return unknown not in slope.free and all(unknown not in letter.free or letter is unknown for letter in letters)

    def _without(self, own: int, unknown: Node, formula: Node, slope: Node) -> Optima:
        scalars, others = self.scalars, [other for other in self.unknowns if other is not unknown]
        gaps = [scalars.substituted(limit.args[0], {unknown: formula}) for limit in self.limits]
        gaps[own] = build.ZERO
        limits = [build.with_argument(limit, 0, gap) for limit, gap in zip(self.limits, gaps)]
        node = scalars.substituted(self.typed, {unknown: formula})
        label, shown = scalars.labels[unknown], scalars.printed(scalars.joined(scalars.summands(formula)))
        put = (build.compare("=", label, shown),) if shown else (label, " in terms of the others")
        try:
            inner = minimise_within(scalars, node, limits, others, self.words._replace(subject="new objective"))
        except (NoOptimum, ManyOptima) as reason:
            # Where the formula has no value, the smaller problem may have a point that this one has not.
            if isinstance(reason, ManyOptima) and scalars.varies(slope) and not self._positive(is_strict=True):
                raise Unsettled("a tie may be at a point that is not feasible") from None
            raise type(reason)(f"with {plain_text(put)}, {reason}") from None
        points = [dict(zip(others, point)) for point in inner.points]
        try:
            points = [{**point, unknown: scalars.value(formula, point)} for point in points]
        except Undefined:
            raise Unsettled("the best point of the smaller problem is not feasible") from None
        step = sentence("The constraint gives ", *put, ", which is put into the objective.")
        found = [[point[each] for each in self.unknowns] for point in points]
        return Optima(found, lambda: (step, *inner.explain()), active=inner.active)


def is_same(first: Sequence[Number], second: Sequence[Number]) -> bool:
    """Whether the points' first enclosures can't tell them apart."""
    return all(ball_at(x).overlaps(ball_at(y)) for x, y in zip(first, second))


def _determinant(rows: Sequence[Sequence[Node]]) -> Node:
    terms = []
    for order in permutations(range(len(rows))):
        is_even = sum(a > b for a, b in combinations(order, 2)) % 2 == 0
        terms.append((is_even, reduce(build.mul, [row[place] for row, place in zip(rows, order)])))
    return build.signed_sum(terms)
