"""The rules of expectation, which take each query to the moments of the variables themselves, a line at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial

from derive.algebra.simplify import simplify
from derive.algebra.written import joined, length, product, summands
from derive.core import build
from derive.core.errors import SheetError
from derive.core.queries import Query, is_event
from derive.core.steps import Link, Phrase
from derive.core.substitute import substitute, transform
from derive.core.tree import Node
from derive.probability.general.conditioning_rules import ConditioningRules
from derive.probability.general.general_model import GeneralModel, Group
from derive.probability.general.moment_forms import (
    COVARIANCES,
    SHORTCUTS,
    Rewritten,
    covariance,
    expected,
    fixed_by,
    on_queries,
    queries_in,
    query_key,
    untransposed,
)
from derive.probability.model.common_formulas import covariance_by_means, filled_with, outer

_MOST_LINES = 40
_THEN_TIDIED = {"by assumption", "from the assumptions"}
_THEN_TIDIED |= {f"the definition of conditional {name}" for name in ("expectation", "probability", "density")}


class Rewriter(ConditioningRules):
    """`context` is all that is asked, and says which moments to aim for. `is_central` prefers covariances."""

    def __init__(
        self, known: GeneralModel, context: Sequence[Node], is_basic: bool = False, is_central: bool = False
    ) -> None:
        super().__init__(known, is_basic)
        self.is_central = is_central
        self.asked = queries_in(*context, *[node for node in known.assumptions if node.name != "independent"])
        self.values: dict[tuple[object, ...], Node] = {}
        # The assumptions on moments and on the variables that give no moment its value.
        self.others: list[Node] = []
        # The keys of the values that were not assumed as such.
        self.derived: set[tuple[object, ...]] = set()
        for node in (node for node in known.assumptions if node.name != "independent"):
            self._assume(node)

    def _assume(self, assumed: Node) -> None:
        for side, value in (assumed.args, assumed.args[::-1]) if assumed.relation == "=" else ():
            if side.op != "query" or query_key(side) in self.values or side in queries_in(value):
                continue
            # P(a, b | c) = P(a | b, c)P(b) has P(a, b, c) on both sides, so it gives no value to that.
            other = map(query_key, queries_in(self.reduced(value))) if side.name == "P" else ()
            if side.name == "P" and query_key(Query("P", side.args[1:]).node) in other:
                continue
            links = self.lines(side)
            self.values[query_key(side)] = self.tidy(filled_with(value, side))
            # What is assumed of a sum, or of a plate, says something of its terms.
            if links and links[0].rule[0] not in SHORTCUTS:
                end = links[-1].node
                if end.op == "mul" and end.args[1].op in ("ones", "eye") and not end.is_scalar:
                    scale = product(self.values[query_key(side)])
                    end, value = (
                        (end.args[0], scale.coefficient.node()) if scale.chain == end.args[1:] else (end, value)
                    )
                self._assume_solved(
                    *((end.args[0], build.mul(value, end.args[1])) if end.op == "div" else (end, value))
                )
            return
        self.others.append(assumed)
        if assumed.relation == "=" and self.known.leaves(assumed) and not queries_in(assumed):
            self._assume_solved(*map(expected, assumed.args))

    def _assume_solved(self, left: Node, right: Node) -> None:
        """Takes an equation, solved for a moment if one stands alone in it."""
        parts = summands(self.tidy(build.sub(left, self.reduced(right)))) if left.is_scalar else []
        for place, (sign, part) in enumerate(parts if left.op != "query" else ()):
            rest = joined([(-sign * own, other) for own, other in parts[:place] + parts[place + 1 :]], left)
            number, scalars, _ = product(part)
            if (
                [k for _, k in scalars] == [1]
                and (moment := scalars[0][0]).op == "query"
                and moment not in queries_in(rest)
            ):
                left, right = moment, build.div(rest, build.number(number))
                break
        self.derived.add(query_key(left) if left.op == "query" else ())
        self._assume(build.compare("=", left, right))

    def reduced(self, node: Node) -> Node:
        return [node, *[link.node for link in self.lines(node)]][-1]

    def lines(self, node: Node) -> list[Link]:
        """Each line is equal to the one before, wherever the expectations exist."""
        links: list[Link] = []
        seen = {node}
        while len(links) < _MOST_LINES and (link := self._next(node)) and link.node not in seen:
            links.append(link)
            seen.add(node := link.node)
            # Numbers that are put in, and a quotient, are shown before they are worked out.
            if link.rule[0] in _THEN_TIDIED and length(tidied := self.tidy(node)) < length(node):
                links.append(Link("=", node := tidied, ("simplify",) * bool(tidied.free)))
        return links

    def _next(self, node: Node) -> Link | None:
        said: list[str] = []
        if (line := transform(node, partial(self._diagonal, said))) is not node:
            return Link("=", self.tidy(line), (said[0],))
        for reach in (on_queries, _on_inner_queries):
            for rule in _RULES:
                reasons: list[str] = []

                def change(part: Node, rule: Rule = rule, reasons: list[str] = reasons) -> Node:
                    found = rule(self, Query.of(part))
                    reasons += [found[1]] if found and found[0] is not part else []
                    return found[0] if found else part

                line = reach(node, change)
                if reasons:
                    reason: Phrase = ("; ".join(dict.fromkeys(reasons)),)
                    is_verbatim = rule in _VERBATIM or (rule is Rewriter.assumed and not line.free)
                    return Link("=", line if is_verbatim else self.tidy(line), reason)
        return None

    def tidy(self, node: Node) -> Node:
        masks: dict[Node, Node] = {}
        names: dict[tuple[object, ...], Node] = {}

        def masked(query: Node) -> Node:
            indices = tuple(free for free in query.free if free.op == "local")
            label = f"z{len(names):03}#"
            mask = Node("apply", indices, label, 0, query.shape) if indices else build.name(label, query.shape)
            masks.setdefault(mask := names.setdefault(query_key(query), mask), query)
            return mask

        def unmasked(part: Node) -> Node:
            mask = next((own for own in masks if own.name == part.name and own.op == part.op), None)
            return substitute(masks[mask], dict(zip(mask.args, part.args))) if mask else part

        return transform(simplify(on_queries(node, masked), self.known.sheet), unmasked)

    def assumed(self, query: Query) -> Rewritten:
        value = self.values.get(query_key(query.node))
        reason = "from the assumptions" if query_key(query.node) in self.derived else "by assumption"
        return (value, reason) if value else None

    def observed(self, query: Query) -> Rewritten:
        """Uses a condition x = t: x is then t, and what is assumed given x holds at t."""
        values = {e.args[0]: e.args[1] for e in query.conditions if is_event(e) and fixed_by(e, self.known.leaves)}
        if not values or query.kind not in ("E", *COVARIANCES) or any(x.op != "name" for x in values):
            return None
        bare = query._replace(conditions=tuple(fixed_by(e, self.known.leaves) or e for e in query.conditions))
        if (known := self.values.get(query_key(bare.node))) and not queries_in(known):
            return substitute(known, values), "by assumption"
        subjects = tuple(u if queries_in(u) else substitute(u, values) for u in query.subjects)
        return query._replace(subjects=subjects).node, "put in what is given"

    def named(self, query: Query) -> Rewritten:
        """A query that the named distributions answer."""
        if self.known.leaves(query.node) or query.node.reads_locals or not self.known.variables(query.node.args):
            return None
        own = self.known.law_of(query.subjects[0])
        family = own.law.family if own and not self.known.leaves(own.law.node) and not query.conditions else None
        if (
            own
            and family
            and not own.law.values
            and (text := {"E": family.mean, "Var": family.variance}.get(query.kind))
        ):
            return own.law.formula(text), f"the moments of the {own.law.node.name} distribution"
        if self.known.is_general(query.node) or (query.kind == "E" and self._two_factors(query)):
            return None
        with suppress(SheetError):
            work = self.known.work
            formula = work.derived.unfold(work.lowered(query.node), self.known.sheet.definitions)
            # A formula may hold only where a symbol lies in the support, which a claim does not assume.
            needs = [test for test, _ in work.required if work.derived.free_symbols(test)]
            if {*needs} <= {*self.known.assumptions}:
                return formula, "from the stated distributions"
        return None

    def given_parents(self, query: Query) -> Rewritten:
        """Puts its mean given its parents in place of a variable with a named law, or of its square."""
        parts = self._pair(product(query.subjects[0]), query) if query.kind == "E" else []
        for y in dict.fromkeys(map(untransposed, parts)):
            own, others = self.known.law_of(y), [part for part in parts if untransposed(part) is not y]
            if not own or not own.law.family or self.known.descend_from(y, [*others, *query.conditions]):
                continue
            if own.law.values or not self.known.leaves(own.law.node):
                continue
            mean, variance = (own.law.formula(text) for text in (own.law.family.mean, own.law.family.variance))
            square = build.add(variance, outer(mean, mean))
            old, new = (y, mean) if len(parts) == len(others) + 1 else (outer(y, y), square)
            line = _with_factor(query.subjects[0], old, new)
            if len(parts) <= len(others) + 2 and y not in self.known.leaves(line):
                return expected(line, query.conditions), "total expectation, given its parents"
        return None

    def tower(self, query: Query) -> Rewritten:
        if query.kind != "E" or any(map(is_event, query.conditions)):
            return None
        (subject,), given = query.subjects, query.conditions
        if subject.op == "query" and subject.name in ("E", "P"):
            inner = Query.of(subject)
            if not any(map(is_event, inner.conditions)) and not any(
                self.known.leaves(g, inner.conditions) for g in given
            ):
                line = inner._replace(conditions=given).node
                return None if self._is_assumed(subject) else (line, "the law of total expectation")
        for finer in self._conditionings:
            if any(self.known.leaves(part, finer) for part in given) or not self.known.leaves(subject, finer):
                continue
            inner = Query("E", (subject,), finer)
            line = self._linear(subject, inner, expected)
            if {*finer} != {*given} and line.op == "query" and (split := self.factorised(inner)):
                return expected(split[0], given), "total expectation, and conditional independence"
            if {*finer} != {*given} and (line.op != "query" or self._is_assumed(line)):
                return expected(line, given), "total expectation, taking out what is known"
        return None

    def _is_assumed(self, node: Node) -> bool:
        query = Query.of(node)
        pair = self._two_factors(query)
        spread = untransposed(covariance(*pair, query.conditions)) if pair else node
        return query_key(node) in self.values or query_key(spread) in self.values

    @cached_property
    def _conditionings(self) -> list[Group]:
        found = dict.fromkeys(Query.of(node).conditions for node in self.asked)
        return [own for own in found if own and not any(map(is_event, own))]

    def _is_central(self, u: Node, v: Node, conditions: Group) -> bool:
        """Whether their covariance is kept, or else their mean product."""
        spread, known = covariance(u, v, conditions), self.known
        spread = spread.args[0] if spread.op == "transpose" else spread
        if query_key(spread) in self.values or query_key(expected(outer(u, v), conditions)) in self.values:
            return query_key(spread) in self.values
        picks = [known.position(part) for part in (u, v)]
        if self.is_basic or conditions:
            return False
        if all(picks) and picks[0] is not picks[1]:
            return True
        laws = [known.law_of(part) for part in (u, v)]
        if any(own and own.law.family for own in laws):
            return u is v and not known.is_general(u)
        if not all(part in known.leaves(part) for part in (u, v)):
            return False
        return self.is_central or any(picks) or any(node.name in COVARIANCES for node in self.asked)

    def shortcut(self, query: Query) -> Rewritten:
        pair = (query.subjects[0], query.subjects[-1]) if query.kind in COVARIANCES else self._two_factors(query)
        if not pair or self._is_central(*pair, query.conditions) == (query.kind in COVARIANCES):
            return None
        mean = partial(expected, conditions=query.conditions)
        reason = SHORTCUTS[pair[0] is pair[1] and pair[0].is_scalar]
        if query.kind == "E":
            return build.add(covariance(*pair, query.conditions), outer(*map(mean, pair))), reason
        return covariance_by_means(*pair, mean), reason


def _on_inner_queries(node: Node, change: Callable[[Node], Node]) -> Node:
    def inside(query: Node) -> Node:
        changed = build.rebuild(query, [on_queries(arg, change) for arg in query.args])
        return (
            changed
            if changed is not query
            else build.rebuild(query, [_on_inner_queries(arg, change) for arg in query.args])
        )

    return on_queries(node, inside)


def _with_factor(node: Node, old: Node, new: Node) -> Node:
    if node is old:
        return new
    return (
        build.rebuild(node, [_with_factor(arg, old, new) for arg in node.args])
        if node.op in ("mul", "matmul", "transpose")
        else node
    )


Rule = Callable[[Rewriter, Query], Rewritten]
# Their lines are left as they come.
_VERBATIM: tuple[Rule, ...] = (Rewriter.defined, Rewriter.centred, Rewriter.expanded, Rewriter.quotient)
# The first that changes a line makes the next one.
_RULES: tuple[Rule, ...] = (
    *(Rewriter.uncorrelated, Rewriter.assumed, Rewriter.constant, Rewriter.observed, Rewriter.irrelevant),
    *(Rewriter.defined, Rewriter.centred, Rewriter.recognised, Rewriter.expanded, Rewriter.linearity),
    *(Rewriter.quotient, Rewriter.factorised, Rewriter.same_law, Rewriter.named, Rewriter.given_parents),
    *(Rewriter.tower, Rewriter.entries, Rewriter.shortcut, Rewriter.events, Rewriter.entropies),
)
