"""Proves one link of a claim by the rules of expectation, and writes the proof as it goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from derive.algebra.written import Product, key, product
from derive.core import build
from derive.core.queries import Query
from derive.core.sheet import Claim
from derive.core.steps import Link, Step, chained, enumerated
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.probability.general.expectation_rules import Rewriter
from derive.probability.general.general_model import GeneralModel
from derive.probability.general.general_sheet import signs_of
from derive.probability.general.moment_forms import SHORTCUTS, deviation, expected, on_queries, queries_in, query_key
from derive.probability.model.common_formulas import at_own_values
from derive.prove.any_law.moment_bounds import BOUNDS, Bound, in_every_outcome, integrand
from derive.prove.any_law.moments_as_symbols import MomentAlgebra, Remainder

Argument = list[Step | Remainder]
_MOST_BOUNDS = 12
_ROUTINE = {"rearrange", "multiply out and collect", "the definition of ", "the definitions of "}


class LinkProof:
    def __init__(self, known: GeneralModel, typed: Claim, is_basic: bool = False) -> None:
        self.known, self.typed = known, typed
        self.claim = typed._replace(parts=tuple(map(known.opened, typed.parts)))
        self.rules = Rewriter(known, self.claim.parts, is_basic, is_central=typed.kind in ("psd", "pd"))
        self.algebra = MomentAlgebra(self.rules)

    def argument(self) -> Argument | None:
        if self.claim.kind != "chain":
            return self._property()
        relation = self.claim.relations[0]
        if relation != "=":
            return self._by_outcomes(relation, False) or self._by_bounds(relation)
        found = self._equation()
        links = [link for step in found or () if isinstance(step, Step) for link in step.links]
        reasons = {link.rule[0] for link in links if link.rule} - _ROUTINE
        if self.rules.is_basic:
            return found
        # A theorem is not proved by citing it.
        if not found or (reasons and reasons <= {*SHORTCUTS}):
            found = LinkProof(self.known, self.typed, is_basic=True).argument() or found
        if not found or reasons == {"inclusion and exclusion"}:
            return self._by_outcomes(relation, False) or found or self._by_outcomes(relation, True)
        return [*(_proof_of_theorem(str(*reasons), self.claim.parts) if len(reasons) == 1 else ()), *found]

    def lines(self, node: Node, is_reduced: bool = True) -> list[Link]:
        """From the node as it was typed. The first link is the node itself."""
        if is_reduced and (lemma := self.known.lemmas.get(node)) and lemma[0] not in self.known.lemmas:
            return [Link("=", node), Link("=", lemma[0], lemma[1:]), *self.lines(lemma[0])[1:]]
        opened = self.known.opened(node)
        names = [
            part
            for part in node.walk()
            if part.op in ("name", "call") and not part.is_built_in and self.known.opened(part) is not part
        ]
        reason = (
            (
                "the definition" + "s" * (len(names) > 1) + " of ",
                *enumerated(part if part.op == "name" else part.name for part in names),
            )
            if names
            else ()
        )
        return [
            Link("=", node),
            *[Link("=", opened, reason)] * bool(names),
            *(self.rules.lines(opened) if is_reduced else ()),
        ]

    def _equation(self) -> Argument | None:
        left, right = map(self.lines, self.typed.parts)
        first: dict[object, Node] = {}

        def ordered(node: Node) -> Node:
            """The order of the events in a probability is no step."""
            return on_queries(node, lambda own: first.setdefault(query_key(own), own) if own.name == "P" else own)

        i, j, meets = _meeting(left, right, lambda node: ordered(self.rules.tidy(node)))
        if not meets and (cancelled := self._by_cancelling(left, right)):
            return cancelled
        found = self.algebra.holds("=", left[i].node, right[j].node)
        if not found:
            return None
        is_same = key(ordered(left[i].node)) == key(ordered(right[j].node))
        bridge = [] if is_same else [Link("=", right[j].node, ("rearrange" if meets else "multiply out and collect",))]
        if not meets and self.algebra.rules.others and found.proof.setting.assumptions:
            bridge = [Link("=", right[j].node, ("algebra, with the assumptions",))]
        if j > 2 and i:
            steps = [_chain(left[: i + 1], "The left side"), _chain(right[: j + 1], "The right side")]
            ending = Step(("These are equal." if is_same else "These are equal, as multiplying out shows.",))
            return [*steps, ending, found._replace(is_shown=False)]
        if j > 2:
            return [_chain([*right[: j + 1], *[link._replace(node=left[0].node) for link in bridge]])]
        links = [*left[: i + 1], *bridge, *_backwards(right[: j + 1])]
        return [
            _chain([*links[:-1], links[-1]._replace(node=right[0].node)] if links[1:] else [*links, right[0]]),
            found._replace(is_shown=False),
        ]

    def _by_cancelling(self, left: list[Link], right: list[Link]) -> Argument | None:
        """From an assumed equation between products and quotients, without the factors that its sides share."""
        for assumed in self.rules.others:
            if assumed.relation != "=" or not all(side.is_scalar and queries_in(side) for side in assumed.args):
                continue
            sides = [self.lines(side) for side in assumed.args]
            a, b = (side[-1].node for side in sides)
            ratio = product(self.rules.tidy(build.div(a, b)))
            above, below = (Product(scalars=tuple((x, s * k) for x, k in ratio.scalars if s * k > 0)) for s in (1, -1))
            plain = build.compare("=", above.scaled(ratio.number).node(), below.node())
            shared = [x for x, k in product(a).scalars if k > 0]
            if not shared or not all(self.algebra.holds(">", x, build.ZERO) for x in shared):
                continue
            if found := self.algebra.holds("=", left[-1].node, right[-1].node, given=[plain]):
                opening = Step(("Write out each side of the assumption ", assumed, "."))
                nonzero = enumerated(build.compare(">", x, build.ZERO) for x in shared)
                ending = Step(("These are equal, and ", *nonzero, ". Cancel and cross-multiply: ", plain, "."))
                steps = [_chain(side) for side in (*sides, left, right) if side[1:]]
                count = sum(bool(side[1:]) for side in sides)
                return [opening, *steps[:count], ending, *steps[count:], found._replace(is_shown=False)]
        return None

    def _by_outcomes(self, relation: str, is_reduced: bool) -> Argument | None:
        """An expectation keeps the order that holds in every outcome."""
        left, right = (self.lines(part, is_reduced) for part in self.typed.parts)
        ends = [self.known.opened(side[-1].node) for side in (left, right)]
        low, high = map(integrand, ends)
        if (
            relation == "!="
            or not (self.known.leaves(low) or self.known.leaves(high))
            or any(map(self.known.leaves, ends))
        ):
            return None
        if not (grounds := in_every_outcome(self.algebra, relation, low, high)):
            return None
        means = [Query("E", (part,)).node if self.known.leaves(part) else part for part in (low, high)]
        reasons = [_why_a_mean(end) for end in ends]
        links = [*left, Link("=", means[0], reasons[0]), Link(relation, means[1], ("take the mean of each side",))]
        return [*grounds, _chain([*links, Link("=", ends[1], reasons[1]), *_backwards(right)], "So")]

    def _by_bounds(self, relation: str) -> Argument | None:
        sides = [self.lines(part) for part in self.typed.parts]
        ends = [self.known.opened(side[-1].node) for side in sides]
        steps = [_chain(side) for side in sides if side[1:]]
        if found := self.algebra.holds(relation, *ends):
            return [*steps, *self._signs_used(ends), *self._conclusion(found, ends)]
        moments = dict.fromkeys(node for node in queries_in(*self.claim.parts, *ends) if not node.reads_locals)
        bounds: dict[Bound, list[list[Link]]] = {}
        for bound in islice(
            (b for rule in BOUNDS for node in moments for b in rule(self.algebra, Query.of(node))), _MOST_BOUNDS
        ):
            bounds[bound] = [self.lines(side) for side in (bound.low, bound.high)]
            if direct := self._directly(relation, sides, bound, bounds[bound]):
                return direct
        if pointwise := self._by_outcomes(relation, True):
            return pointwise
        facts = {bound: build.compare("<=", *[side[-1].node for side in own]) for bound, own in bounds.items()}
        gap = self.rules.tidy(build.sub(*ends[:: 1 if ">" in relation else -1]))
        for bound, fact in facts.items() if relation in ("<=", ">=") and gap.is_scalar else ():
            slack = self.rules.tidy(build.sub(*fact.args[::-1]))
            if self.algebra.holds("=", gap, slack):
                return [*steps, _stated(bound, bounds[bound], steps), Step(("Rearranged, that is the claim.",))]
            if found := self.algebra.holds(">=", gap, slack):
                enough = Step(("So it is enough to show that ", build.compare(">=", gap, slack), "."))
                return [*steps, _stated(bound, bounds[bound], steps), enough, found]
        used = list(facts)
        if not used or not (found := self.algebra.holds(relation, *ends, given=list(facts.values()))):
            return None
        for bound in reversed(facts):
            fewer = [own for own in used if own is not bound]
            if shorter := fewer and self.algebra.holds(relation, *ends, given=[facts[own] for own in fewer]):
                used, found = fewer, shorter
        for bound in used:
            steps.append(_stated(bound, bounds[bound], steps))
        return [*steps, *self._conclusion(found, ends)]

    def _directly(
        self, relation: str, sides: list[list[Link]], bound: Bound, lines: list[list[Link]]
    ) -> Argument | None:
        """One chain, if the bound has a side of the claim as one of its own."""
        if relation not in ("<=", ">="):
            return None
        own = lines if relation == "<=" else lines[::-1]
        joins = [self._joined(*pair) for pair in ((sides[0], own[0]), (own[1], sides[1]))]
        if joins[0] is None or joins[1] is None:
            return None
        links = [sides[0][0], *joins[0], Link(relation, own[1][0].node, bound.reason), *joins[1]]
        return [*bound.grounds * (len(links) < 4), _chain(links, "So" * bool(bound.grounds and len(links) < 4))]

    def _joined(self, first: list[Link], second: list[Link]) -> list[Link] | None:
        """The links from the start of one to the start of the other, if the two are equal."""
        i, j, meets = _meeting(first, second)
        if not meets and not self.algebra.holds("=", first[i].node, second[j].node):
            return None
        bridge = [Link("=", second[j].node, ("simplify",))] * (not meets)
        return [*first[1 : i + 1], *bridge, *_backwards(second[: j + 1])]

    def _conclusion(self, found: Remainder, ends: Sequence[Node]) -> Argument:
        if list(ends) == list(self.typed.parts):
            return [found]
        return [Step(("So it remains to show that ", build.compare(self.claim.relations[0], *ends), ".")), found]

    def _signs_used(self, nodes: Sequence[Node]) -> Iterator[Step]:
        """Why each matrix of second moments is semidefinite."""
        for node in queries_in(*nodes):
            if node.is_scalar or not signs_of(node):
                continue
            u = deviation(node.args[1], Query.of(node).conditions) if node.name == "Var" else node.args[1].args[0]
            v, given = fresh_local("v", node, shape=u.shape), Query.of(node).conditions

            def form(matrix: Node, v: Node = v) -> Node:
                return build.times(build.times(build.transpose(v), matrix), v)

            square = build.times(u, build.transpose(u))
            links = [Link("=", form(node)), Link("=", form(expected(square, given)), ("the definition of covariance",))]
            links.append(
                Link(
                    "=",
                    expected(build.power(build.times(build.transpose(v), u), build.TWO), given),
                    ("linearity of expectation",),
                )
            )
            yield _chain([*links, Link(">=", build.ZERO, ("a square is never negative",))])._replace(
                caption=("For any vector ", v)
            )
            yield Step(("So ", node, ", which is the mean of a symmetric matrix, is positive semidefinite."))

    def _property(self) -> Argument | None:
        lines = [
            self.lines(part) if part.contains("name") and self.known.is_general(part) else [Link("=", part)]
            for part in self.typed.parts
        ]
        ends = tuple(self.known.opened(own[-1].node) for own in lines)
        if self.claim.kind in ("psd", "symmetric") and self.claim.parts[0].name == "Var":
            lines = [lines[0][: 2 - (self.claim.parts[0] is self.typed.parts[0])]]
            return [*[_chain(own) for own in lines if own[1:]], *self._signs_used(self.claim.parts)]
        found = self.algebra.proof(self.claim._replace(parts=ends))
        semidefinite = self._signs_used(ends) if self.claim.kind != "minimizes" else ()
        return found and [*[_chain(own) for own in lines if own[1:]], *semidefinite, found]


def _proof_of_theorem(theorem: str, sides: Sequence[Node]) -> Iterator[Step]:
    """Why a theorem holds, where the claim is no more than that theorem."""
    for kind, (y, *more), given, _ in [Query.of(node) for node in queries_in(*sides) if Query.of(node).conditions][-1:]:
        if theorem == "the law of total expectation" and kind == "E" and len(given) == 1:
            t = fresh_local("t", *sides, shape=given[0].shape)
            event = build.compare("=", given[0], t)
            term = build.times(Query("P", (event,)).node, expected(y, (event,)))
            opening = (
                "For a discrete ",
                given[0],
                ", the mean of ",
                expected(y, given),
                " is the sum over its values ",
            )
            middle = (
                t,
                " of ",
                build.compare("=", term, expected(build.times(event, y))),
                ". The indicators add up to 1",
            )
            ending = (", which leaves ", expected(y), ". In general, the conditional mean is defined by this property.")
            yield Step((*opening, *middle, *ending))
        elif theorem == "the chain rule for entropy":
            a, b = at_own_values(given), at_own_values((y, *more))
            chain = build.compare(
                "=", Query("density", (*a, *b)).node, build.mul(Query("density", a).node, Query("density", b, a).node)
            )
            yield Step(("As ", chain, ", minus the logarithms add, and so do their means, which are the entropies."))


def _why_a_mean(node: Node) -> tuple[str, ...]:
    reasons = {"P": "a probability is the mean of an indicator", "Var": "the definition of variance"}
    said = [reasons[own.name] for own in queries_in(node) if own.name in reasons]
    return ("; ".join(dict.fromkeys([*["linearity of expectation"] * (node.op != "query"), *said])),)


def _stated(bound: Bound, lines: list[list[Link]], earlier: Sequence[Step]) -> Step:
    low, high = lines
    return _chain([low[-1], *_backwards(low), Link("<=", bound.high, bound.reason), *high[1:]], "Also" * bool(earlier))


def _meeting(
    first: Sequence[Link], second: Sequence[Link], tidy: Callable[[Node], Node] = lambda node: node
) -> tuple[int, int, bool]:
    """Where two chains first share a line, or else their last places; and whether they share one."""
    keys = [[key(tidy(link.node)) for link in side] for side in (first, second)]
    shared = [(i + j, i, j) for i, a in enumerate(keys[0]) for j, b in enumerate(keys[1]) if a == b]
    _, i, j = min(shared, default=(0, len(first) - 1, len(second) - 1))
    return i, j, bool(shared)


def _backwards(lines: Sequence[Link]) -> list[Link]:
    return [Link("=", before.node, after.rule) for before, after in zip(lines, lines[1:])][::-1]


def _chain(links: Sequence[Link], caption: str = "") -> Step:
    return chained(links[0].node, links[1:])._replace(caption=(caption,) * bool(caption))
