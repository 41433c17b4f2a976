"""Lagrange's method on numbers, as a calculus course has it: solve the conditions, list the candidates, and compare."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING

from flint import fmpq

from derive.algebra.simplify.terms import write
from derive.calculus.programmes import gap
from derive.core import build
from derive.core.document import Grid
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import substitute
from derive.core.tree import Node
from derive.exact.numbers import certain
from derive.exact.numbers.reals import PI, Number
from derive.solve.by_hand.case_splitting import Cases, pair
from derive.solve.by_hand.provisos import FAILURES, Stuck
from derive.solve.constrained.curved import is_same
from derive.solve.equations.nonlinear import in_order
from derive.solve.quoting import about, short_form, stated

if TYPE_CHECKING:
    from derive.explain.worked.worked_programmes import Page

MOST_UNKNOWNS, _MOST_INEQUALITIES, _MOST_CANDIDATES = 6, 3, 16
Points = list[list[Number]]


def by_lagrange(page: Page) -> bool:
    """Writes the page, with as few of the inequalities as will do; False if the conditions can't be solved in print."""
    if page.search.quadratic or page.search.letters or not 1 < page.problem.count <= MOST_UNKNOWNS:
        return False
    kinds, forms = page.problem.relations, page.search.curved.forms
    count = sum(rows * cols for rows, cols in map(page.problem.size_of, page.programme.stated))
    every = [own for own, limit in enumerate(page.search.curved.limits) if page.search.curved.scalars.varies(limit)]
    fewest = [own for own in every if own >= count or kinds[own] == "="]
    bent = [own for own in every if own in fewest or forms[own] is None]
    ways = [*[(kept, True) for kept in dict.fromkeys(map(tuple, (fewest, bent, every)))], (tuple(every), False)]
    # A convex problem goes by its KKT conditions if its multipliers are asked for, or there would be many cases.
    is_kkt = page.search.optima.is_convex and (page.has_multipliers or len(bent) > len(fewest) + 1)
    for kept, by_comparing in ways[::-1] if is_kkt else ways:
        with suppress(*FAILURES):
            _Method(page, kept, [own for own in every if own not in kept], by_comparing).write()
            return True
    return False


class _Method:
    """The constraints at the places `kept` are solved for, and the `others` only choose among the best points.

    Without `by_comparing`, the reason for optimality is the search's own, such as convexity.
    """

    def __init__(self, page: Page, kept: Sequence[int], others: list[int], by_comparing: bool) -> None:
        self.page, self.by_comparing, self.curved = page, by_comparing, page.search.curved
        curved, problem, self.best = self.curved, page.problem, page.search.optima.points[0]
        self.scalars, self.words, self.unknowns = curved.scalars, curved.words, curved.unknowns
        self.kept, self.others, kinds, active = kept, others, problem.relations, page.search.active(self.best)
        # A product of roots is optimised through its logarithm.
        has_roots = any(x not in self.unknowns for x in self.scalars.varying_letters(curved.node))
        self.node = (has_roots and curved.logarithm()) or curved.node
        self.objective = self.scalars.tidy.visit(build.mul(build.number(self.words.sign), self.node))
        self.objective = substitute(self.objective, dict(self._multiples_of_pi()))
        signs = {own: x for own, x in curved.signs().items() if own in self.kept}
        self.is_level = bool(signs) and signs.keys() <= curved.level_edges()
        # The edges that signs make need no multipliers if they are the ends of a curve, or the objective is 0 on them.
        is_plain = self.is_level or kinds.count("=") + 1 == problem.count
        unweighted = [own for own in self.kept if kinds[own] == "<" or (own in signs and is_plain)]
        self.edges = unweighted if by_comparing else [own for own in self.kept if own not in active]
        self.is_level &= set(self.edges) == set(signs)
        self.positive = list(dict.fromkeys(signs[own] for own in self.edges if own in signs))
        self.weighted = [own for own in self.kept if own not in self.edges]
        self.unequal = [own for own in self.weighted if kinds[own] != "="]
        is_changed = self.node is not curved.typed or curved.limits != curved.given
        if not self.weighted or len(self.unequal) > _MOST_INEQUALITIES or (is_changed and page.has_multipliers):
            raise Stuck
        typed = page.objective_name()
        self.name = typed if typed.op == "name" and self.node is curved.typed else page.planner.unused_letter("f")
        names = page.letters(
            self.weighted == [0] and len(page.programme.stated) == 1 and page.programme.stated[0].is_scalar
        )
        self.multipliers = [build.local(next(names)) for _ in self.weighted]
        # ∇f = λ∇g serves both extremes, but where a multiplier's sign matters it is that of `multipliers`.
        is_signed = page.has_multipliers or (self.unequal and not by_comparing)
        self.join = build.add if is_signed and self.words.sign > 0 else build.sub

    def _multiples_of_pi(self) -> Iterator[tuple[Node, Node]]:
        """The number 4π/3 as two factors, so that fractions can be collected."""
        for letter, x in list(self.scalars.constants.items()):
            if x is not PI and type(ratio := certain.simplified_if_rational(x / PI)) is fmpq:
                yield letter, build.mul(self.scalars.constant(ratio), self.scalars.constant(PI))

    def _shown(self, node: Node) -> Node:
        if (shown := self.scalars.printed(node)) is None:
            raise Stuck
        return shown

    def _limit(self, own: int, relation: str = "") -> Node:
        """A constraint as it was typed, if it was typed for numbers."""
        constraints, limit = self.page.problem.constraints, self.curved.limits[own]
        if len(constraints) == len(self.curved.limits) and limit is self.curved.given[own]:
            return build.compare(relation or constraints[own].relation, *self.page.scope.shown(constraints[own]).args)
        terms = self.scalars.tidy.terms(limit.args[0])
        sides = write([t for t in terms if t.factors]), write([t.scaled(-1) for t in terms if not t.factors])
        return self._shown(build.compare(relation or limit.relation, *sides))

    def write(self) -> None:
        page, scalars, gaps = self.page, self.scalars, [self.curved.limits[own].args[0] for own in self.weighted]
        terms = list(map(build.mul, self.multipliers, gaps))
        lagrangian = reduce(self.join, terms, self.objective)
        slopes = [write(scalars.tidy.terms(scalars.derivative(lagrangian, x))) for x in self.unknowns]
        slack = [own in self.unequal and self.by_comparing for own in self.weighted]
        zeros = [*slopes, *[term if is_slack else gap for term, gap, is_slack in zip(terms, gaps, slack)]]
        steps, points = Cases(scalars, zeros, self.unknowns, self.multipliers, self.positive).solved()
        found = [[point[x] for x in self.unknowns] for point in points]
        if not found:
            raise Stuck
        place = next((own for own, point in enumerate(found) if is_same(point, self.best)), None)
        weights = {x: points[place or 0][x] for x in self.multipliers}
        remarks, candidates, reasons = self._compared(found) if self.by_comparing else self._certified(place, weights)
        name = page.planner.unused_letter("L")
        page.suppose(name, self._shown(lagrangian), found[place or 0], weights)
        conditions = list(self._conditions(name, slopes, slack))
        steps = list(map(self._worded, steps))
        rows = tuple((pair(p), self._value(p)) for p in candidates)
        header = (("(", *listed([(scalars.labels[x],) for x in self.unknowns], last=", "), ")"), (self.name,))
        key = (self._shown(lagrangian), *map(self._limit, [*self.edges, *self.unequal]), self.by_comparing)
        if key not in page.planner.lagrangians:
            page.planner.lagrangians.add(key)
            page.section(
                "KKT conditions" if self.unequal and not self.by_comparing else "Lagrange's conditions", *conditions
            )
            page.section("Solve the conditions", *steps, *map(Step, remarks))
            if rows[1:]:
                page.planner.note(Grid(header, rows, ("The candidates",)), minor=False)
        else:
            reasons = reasons[self.by_comparing :]
        for words in reasons:
            page.planner.note(Step(words))
        page.ending = "The " + self.words.optimiser.replace("iser", "um")

    def _worded(self, step: Step) -> Step:
        return step.with_nodes(self._shown)._replace(substeps=tuple(map(self._worded, step.substeps)))

    def _value(self, point: Sequence[Number]) -> Phrase:
        value = self.scalars.value(self.objective, dict(zip(self.unknowns, point)))
        # Products of nested roots are collected only when they are read again.
        relation, form = short_form([value])
        return about(self.page.scope.value(form).cells if relation == "=" else [value])

    def _conditions(self, name: Node, slopes: list[Node], slack: list[bool]) -> Iterator[Step]:
        there, count = self.page.there, len(slopes)
        if self.name.op != "name":
            how = "Take logarithms. " if self.node is not self.curved.node else "Leave out the root. "
            changed = f"{how}The objective is {self.words.least} where this is:"
            yield Step(("The objective is" if self.node is self.curved.typed else changed,))
            yield Step((), self.name, (Link("=", self._shown(self.objective)),))
        if self.unequal and not self.by_comparing:
            rest = " By complementary slackness, any other inequality has the multiplier 0." * bool(self.edges)
            yield Step(("Try equality in ", *listed([(self._limit(own),) for own in self.unequal]), "." + rest))
        pairs: list[Phrase] = [(x, " for ", self._limit(own)) for x, own in zip(self.multipliers, self.weighted)]
        function, terms = self._shown(self.objective), []
        for x, own in zip(self.multipliers, self.weighted):
            is_negated = (excess := gap(self._limit(own))).op == "neg"
            terms.append(build.mul(x, excess.args[0] if is_negated else excess))
            function = (build.add if (self.join is build.add) != is_negated else build.sub)(function, terms[-1])
        yield Step(("With the multiplier" + "s" * bool(pairs[1:]) + " ", *listed(pairs), ", the Lagrangian is"))
        yield Step((), name, (Link("=", function),), supposes=there)
        why = " An inequality holds with equality, or else its multiplier is zero." * any(slack)
        partials = listed([(build.make("diff", name, self.scalars.labels[x]),) for x in self.unknowns])
        yield Step(("Set ", *partials, " to zero, and keep the constraint" + "s" * bool(pairs[1:]) + "." + why))
        for number, slope in enumerate(slopes, 1):
            yield Step((), self._shown(slope), (Link("=", build.ZERO, (f"equation {number}",)),), supposes=there)
        for number, (own, term, is_slack) in enumerate(zip(self.weighted, terms, slack), count + 1):
            left, right = (term, build.ZERO) if is_slack else self._limit(own).args
            yield Step((), left, (Link("=", right, (f"equation {number}",)),), supposes=there)

    def _compared(self, found: Points) -> tuple[list[Phrase], Points, list[Phrase]]:
        """An optimum exists, so it is the best of the candidates. A Gröbner basis lists them too, as a check."""
        part, scalars, name, least = self.curved.keeping(self.kept), self.scalars, self.name, self.words.least
        if not (why := part.why_attained(name)):
            raise Stuck
        inner = self.curved.keeping(self.weighted).candidates(self.positive) if self.is_level else part.candidates()
        every = [p for p in in_order(list(map(list, inner))) if part.allows(p)]
        new = [p for p in every if not any(is_same(p, q) for q in found)]
        outside = [p for p in found if not any(is_same(p, q) for q in every)]
        gaps = [self.curved.limits[own].args[0] for own in self.edges]
        inside = [p for p in every if all(map(certain.sign, scalars.values(gaps, dict(zip(self.unknowns, p)))))]
        ends, singular = [p for p in new if p not in inside], list(filter(part.is_singular, inside))
        best, *values = (scalars.value(part.node, dict(zip(self.unknowns, p))) for p in (self.best, *every))
        tied = [p for p, x in zip(every, values) if not certain.sign(x - best)]
        is_beaten = any(certain.sign(x - best) < 0 for x in values) or (self.is_level and certain.sign(best) >= 0)
        if (
            is_beaten
            or every[_MOST_CANDIDATES:]
            or any(map(part.allows, outside))
            or any(p not in ends + singular for p in new)
        ):
            raise Stuck
        edge = listed([(self._limit(own, "="),) for own in self.edges], last=" or ")
        flat = (
            "The active constraints' gradients are {}dependent"
            if self.weighted[1:] or self.unequal
            else "The constraint's gradient is {}zero"
        )
        flat = "The active constraint's gradient is {}zero" if self.unequal and not self.weighted[1:] else flat
        remarks: list[tuple[object, Phrase]] = [
            (
                outside,
                ("Leave out ", *_points(outside), ", which " + ("are" if outside[1:] else "is") + " not feasible."),
            ),
            (singular, (flat.format("") + " at ", *_points(singular), ", which must be compared too.")),
            (
                not singular and not self.edges,
                (flat.format("never ") + " at a feasible point, so no candidate is missed.",),
            ),
            (not singular and self.edges, (flat.format("never ") + " at a feasible point off the edge.",)),
            (ends, ("The edge, where ", *edge, ", adds ", *_points(ends), ".")),
            (self.is_level, ("On the edge, where ", *edge, ", ", name, " is 0.")),
        ]
        both = "greatest and a least" if not why[1:] else least
        region = listed([(self._limit(own),) for own in self.kept])
        reasons: list[Phrase] = [
            (
                "With its edge, the" if self.edges else "The",
                " set where ",
                *region,
                " is ",
                *why,
                ". So ",
                name,
                f" has a {both} value there, ",
                "at a candidate" + " or on the edge" * self.is_level + ".",
            ),
            (f"The {least} value is ", *self._value(self.best), ", at ", *_points(tied), "."),
        ]
        if self.others:
            tests = listed([(self._limit(own),) for own in self.others])
            reasons += [("Of these, " if tied[1:] else "The point ", *pair(self.best), " has ", *tests, ".")]
        return [words for is_said, words in remarks if is_said], every, reasons

    def _certified(self, place: int | None, weights: dict[Node, Number]) -> tuple[list[Phrase], Points, list[Phrase]]:
        optima, page = self.page.search.optima, self.page
        if not optima.is_convex and list(optima.explain())[1:]:
            optima = self.curved.in_logarithms() or optima
        signed = [(x, weights[x]) for x, own in zip(self.multipliers, self.weighted) if own in self.unequal]
        if place is None or any(step.lines for step in optima.explain()) or any(certain.sign(x) < 0 for _, x in signed):
            raise Stuck
        values = listed([stated(letter, [x]) for letter, x in weights.items()])
        reasons = [
            (
                "Take ",
                *pair(self.best),
                ", where ",
                *values,
                "." + " No inequality's multiplier is negative." * bool(signed),
            )
        ]
        if slack := [
            (self._limit(own),)
            for own in self.edges
            if self.curved.signs().get(own) not in self.positive or page.has_multipliers
        ]:
            reasons += [("It also has ", *listed(slack), ".")]
        return [], [], [*reasons, *[step.caption for step in (*page.by_convexity(), *optima.explain())]]


def _points(points: Points) -> Phrase:
    return listed(list(map(pair, points)))
