"""The rules on conditions, independence, events and entropies."""

from __future__ import annotations

from derive.algebra.written import Product, multiplied, product
from derive.core import build
from derive.core.queries import Query, is_event
from derive.core.tree import Node
from derive.probability.general.general_model import Group
from derive.probability.general.linear_rules import LinearRules
from derive.probability.general.moment_forms import CHANCES, COVARIANCES, Rewritten, expected, fixed_by, splits
from derive.probability.model.common_formulas import inclusion_exclusion, negation


class ConditioningRules(LinearRules):
    # The queries of the claim and of the assumptions.
    asked: list[Node]

    def irrelevant(self, query: Query) -> Rewritten:
        """Drops a condition of which the subjects are independent, given the rest."""
        for dropped in query.conditions if query.kind in ("E", *COVARIANCES, *CHANCES, "entropy") else ():
            rest = tuple(part for part in query.conditions if part is not dropped)
            given = tuple(filter(None, (fixed_by(part, self.known.leaves) for part in rest)))
            loose = [part for part in rest if not fixed_by(part, self.known.leaves)]
            if self.known.are_independent((*query.subjects, *loose), (dropped,), given):
                return query._replace(conditions=rest).node, "conditional independence" if rest else "independence"
        return None

    def quotient(self, query: Query) -> Rewritten:
        events = tuple(filter(is_event, query.conditions))
        given = tuple(part for part in query.conditions if part not in events)
        if (
            not events
            or query.kind not in ("E", *CHANCES)
            or not all(part.is_scalar or query.kind != "E" for part in events)
        ):
            return None
        if query.kind == "E":
            above = expected(build.times(multiplied(events), query.subjects[0]), given)
        else:
            above = Query(query.kind, tuple(dict.fromkeys((*query.subjects, *events))), given).node
        below = Query("P" if query.kind == "E" else query.kind, events, given).node
        name = {"E": "expectation", "P": "probability"}.get(query.kind, query.kind)
        return build.div(above, below), f"the definition of conditional {name}"

    def factorised(self, query: Query) -> Rewritten:
        if query.kind not in ("E", *CHANCES) or any(map(is_event, query.conditions)):
            return None
        term = product(query.subjects[0]).merged()
        scalars = [Product(scalars=(pair,)).node() for pair in term.scalars] if query.kind == "E" else query.subjects
        chain = term.chain if query.kind == "E" else ()

        def of(parts: Group) -> Node:
            own = query._replace(subjects=parts).node if query.kind != "E" else None
            return own or expected(multiplied(parts), query.conditions)

        for some, others in splits(scalars) if term.number == 1 else ():
            for cut in range(len(chain) + 1):
                a, b = (*some, *chain[:cut]), (*others, *chain[cut:])
                if a and b and self.known.are_independent(a, b, query.conditions):
                    return build.times(of(a), of(b)), "independence"
        for shared, rest in splits(query.subjects) if query.kind != "E" else ():
            given = [fixed_by(part, self.known.leaves) for part in shared]
            # Only what the sheet conditions on is known to have a probability above 0.
            if shared and all(given) and any({*shared} <= {*Query.of(own).conditions} for own in self.asked):
                for a, b in splits(rest):
                    if a and b and self.known.are_independent(a, b, (*query.conditions, *filter(None, given))):
                        return build.div(
                            build.mul(of((*a, *shared)), of((*b, *shared))), of(shared)
                        ), "conditional independence"
        return None

    def events(self, query: Query) -> Rewritten:
        """Takes `or` and `not` apart, and makes an event and its opposite one."""
        written = {part for node in self.asked for part in node.walk()}
        for event in query.subjects if query.kind == "P" else ():
            rest = [part for part in query.subjects if part is not event]

            def chance(*events: Node, rest: list[Node] = rest) -> Node:
                return query._replace(subjects=(*events, *rest)).node if events or rest else build.ONE

            if event.kind == "and":
                return chance(*event.args), "both events occur"
            if event.kind == "or":
                return inclusion_exclusion(event, chance), "inclusion and exclusion"
            is_opposite = event.is_scalar and event.relation in ("!=", "<", "<=") and negation(event) in written
            if event.kind == "not" or is_opposite:
                other = negation(event) if is_opposite else event.args[0]
                return build.sub(
                    chance(), chance(other)
                ), "probabilities of disjoint events add" if rest else "the complement"
        return None

    def entropies(self, query: Query) -> Rewritten:
        kind, subjects, given, _ = query

        def entropy(*parts: Node, conditions: Group = ()) -> Node:
            return query._replace(kind="entropy", subjects=tuple(dict.fromkeys(parts)), conditions=conditions).node

        if any(map(is_event, given)) or kind not in ("entropy", "information"):
            return None
        if kind == "information":
            if self.known.are_independent(subjects[:1], subjects[1:], given):
                return build.ZERO, "independence"
            line = build.sub(
                entropy(subjects[0], conditions=given), entropy(subjects[0], conditions=(subjects[1], *given))
            )
            return line, "the definition of mutual information"
        if given:
            return build.sub(entropy(*given, *subjects), entropy(*given)), "the chain rule for entropy"
        for place, part in enumerate(subjects):
            # It also keeps volumes, so this holds of differential entropies too.
            for x, y in {"add": (part.args, part.args[::-1]), "sub": (part.args[::-1],)}.get(part.op, ()):
                if x in subjects and y not in subjects and y.shape == part.shape and self.known.leaves(y):
                    shifted = entropy(*subjects[:place], y, *subjects[place + 1 :])
                    return shifted, "a shift by one of the variables is one to one"
        for shared, rest in splits(subjects):
            for a, b in splits(rest):
                if a and b and self.known.are_independent(a, b, shared):
                    line = build.add(entropy(*a, *shared), entropy(*b, *shared))
                    return (
                        (build.sub(line, entropy(*shared)), "conditional independence")
                        if shared
                        else (line, "independence")
                    )
        return None
