"""Answers E, Var, Cov, P and density by a chain of rules, one a line, where no evidence lies below the subject."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from derive.algebra.normal.poly import GiveUp
from derive.algebra.simplify import Simplifier, simplify
from derive.algebra.simplify.as_written import is_rearranged, rebuilt
from derive.algebra.simplify.rational_functions import TooBig
from derive.core import build
from derive.core.errors import Undefined, Unsettled
from derive.core.operations import LIMITING
from derive.core.queries import Query, is_event
from derive.core.steps import Link, Phrase, Step, enumerated, listed
from derive.core.substitute import replaced, substitute, transform
from derive.core.tree import Node, reachable
from derive.core.unparse import brief
from derive.probability.inference import Inference, Reduction
from derive.probability.model.common_formulas import only_if, settled
from derive.probability.moments import covariance_rules, density_rules, event_rules, mean_rules, univariate_rules
from derive.probability.moments.model_view import Facts, ModelView, Rewrite
from derive.solve.by_hand.provisos import Stuck, needs_of
from derive.solve.by_hand.rearranging import simplified

_MOST_LINES = 60
_MOST_QUERIES = 400
_ARITHMETIC = ("add", "sub", "neg", "mul", "div", "pow")
Rule = Callable[..., Rewrite | None]
_COVARIANCE: Sequence[Rule] = (
    covariance_rules.no_covariance,
    covariance_rules.scaling,
    covariance_rules.of_sums,
    covariance_rules.of_entries,
    covariance_rules.quadratic_form,
    covariance_rules.total_covariance,
    covariance_rules.known_variance,
    covariance_rules.from_moments,
)
# For each kind of query, the first rule that applies is taken.
RULES: dict[str, Sequence[Rule]] = {
    "E": (
        mean_rules.linearity,
        mean_rules.logarithms,
        mean_rules.independent_factors,
        mean_rules.second_moment,
        mean_rules.by_values,
        mean_rules.by_entries,
        mean_rules.tower,
        mean_rules.known_mean,
        mean_rules.exponential,
        mean_rules.polynomial,
        univariate_rules.defining_sum,
    ),
    "Var": _COVARIANCE,
    "Cov": _COVARIANCE,
    "P": (
        event_rules.logic,
        event_rules.joint_probability,
        univariate_rules.of_one_variable,
        event_rules.total_probability,
    ),
    "density": (
        event_rules.joint_density,
        density_rules.known_density,
        density_rules.change_of_variable,
        event_rules.total_density,
    ),
}
# These put in the parameters, so they wait until no other rule has work to do.
_LAST = (
    mean_rules.known_mean,
    covariance_rules.known_variance,
    univariate_rules.defining_sum,
    univariate_rules.of_one_variable,
)
_GIVING_UP = (Stuck, GiveUp, TooBig)


def by_rules(work: Inference, query: Query) -> Reduction | None:
    with suppress(*_GIVING_UP, Unsettled):
        return _Chain(Facts(work), query).reduction()
    return None


def if_direct(work: Inference, query: Query) -> Reduction | None:
    """As `by_rules`, but the methods for tables, and those that integrate a parent out, get their turn first."""
    variables = work.model.ancestry(*query.subjects, *query.conditions)
    parents = [parent for own in variables for parent in work.model.parents(own)]
    is_finite = all(own.law.is_discrete and own.law.support[1] for own in variables)
    is_marginal = (
        query.kind in ("P", "density") and not query.conditions and not all(own.law.is_discrete for own in parents)
    )
    return None if is_marginal or (is_finite and (query.conditions or parents)) else by_rules(work, query)


class _Chain:
    def __init__(self, facts: Facts, query: Query) -> None:
        self.facts, self.work, self.query = facts, facts.work, query
        self.view = cache(lambda conditions: ModelView(facts, conditions))
        self.rewrite = cache(self._rewrite)

    def reduction(self) -> Reduction | None:
        start = line = self.query.node
        links: list[Link] = []
        if first := self._conditioned():
            links.append(Link("=", line := first[0], first[1]))
        while queries := [part for part in line.walk() if part.op == "query" and not _holds_query(part)]:
            if len(links) > _MOST_LINES or len(queries) > _MOST_QUERIES:
                raise Stuck
            found = {part: self.rewrite(part) for part in queries}
            named = {part: value for part, (rule, value, _) in found.items() if rule is None}
            rule = min((own for own, *_ in found.values()), key=lambda own: (own is not None, own in _LAST))
            taken = {part: own for part, own in found.items() if own[0] is rule or (rule in _LAST and own[0] in _LAST)}
            line = _replaced(line, {part: value for part, (_, value, _) in taken.items()})
            if not named:
                links.append(Link("=", line, _joined([reason for *_, reason in taken.values()])))
                if line.contains("query"):
                    line = transform(line, self._with_constants)
                    links += [Link("=", line)] * (not line.contains("query"))
        if (known := self._with_answers(line)) is not line:
            links.append(Link("=", line := known, ("from above",)))
        formula = self._finished(line)
        links.append(links.pop()._replace(node=formula) if is_rearranged(formula, line) else Link("=", formula))
        has_work_left = formula.contains(*LIMITING) or not self.work.derived.free_symbols(formula)
        if has_work_left and not links[1:] and links[0].rule[0] in ("as ", *univariate_rules.BY_DEFINITION):
            return Reduction(formula)
        chain = Step((), start, tuple(links)).with_nodes(self._in_names)
        return Reduction(formula, steps=(chain,))

    def _in_names(self, node: Node) -> Node:
        """With the sheet's names for random formulas, but for a subject whose formula the chain works on."""
        names = {
            part: name
            for part, name in self.facts.names.items()
            if part not in self.query.subjects or part.op == "cases"
        }
        return substitute(node, {part: name for part, name in names.items() if part in node.walk()})

    def _with_answers(self, line: Node) -> Node:
        """The line with the formulas of earlier answers put in, where all are in symbols."""
        work = self.work
        if not work.derived.free_symbols(line) or line.contains(*LIMITING):
            return line
        answers = {
            name: self._in_symbols(name)
            for name in line.free
            if name.name in work.steps and work.labels[name.name].op == "query"
        }
        return line if None in answers.values() else substitute(line, {old: new or old for old, new in answers.items()})

    def _in_symbols(self, answer: Node) -> Node | None:
        """An answer's formula, if it holds without conditions and reads no other answer."""
        formula = self.work.derived.formula_of(answer)
        if formula.contains(*LIMITING):
            integrals = self.work.derived.integrals.without_givens
            with suppress(Undefined):
                closed = integrals.closed(integrals.opened(formula))
                formula = formula if closed.conditions else integrals.neat(closed.formula)
        is_open = formula.contains(*LIMITING) or any(free.name in self.work.steps for free in formula.free)
        return None if is_open else formula

    def _conditioned(self) -> Rewrite | None:
        """Checks the conditions. Those on a range are dealt with here, by the definition."""
        query, plain = self.query, self.view(())

        def is_value(event: Node) -> bool:
            is_drawn = event.relation == "=" and (plain.law(x := event.args[0]) or (x.op == "name" and plain.units(x)))
            return bool(is_drawn) and not self.work.is_random(event.args[1]) and x.shape == event.args[1].shape

        values = tuple(filter(is_value, query.conditions))
        ranges = [event for event in query.conditions if event not in values]
        view = self.view(values)
        if len(view.values) < len(values) or not view.is_closed(*query.subjects, *ranges):
            raise Stuck
        view.require_possible()
        if query.kind == "density" and any(x in part.walk() for x in view.values for part in query.subjects):
            raise Stuck
        if not ranges:
            return None
        laws = [view.typical_law(unit) for event in ranges for unit in view.units(event)]
        if any(part.relation == "=" for event in ranges for part in event.walk()) and not all(
            law.is_discrete for law in laws
        ):
            raise Stuck
        u, v, kept = query.subjects[0], query.subjects[-1], list[Node]()
        if query.kind in ("Var", "Cov"):
            raise Stuck
        if query.kind == "density":
            if u is not v or not all(view.units(view.put_in(event)) == u.args[:1] for event in ranges):
                raise Stuck
            tests = [substitute(event, {u.args[0]: u.args[1]}) for event in ranges]
            kept, joint = [test for test in tests if not self.facts.holds(test)], view.query("density", u)
        elif query.kind == "P":
            joint = view.query("P", *query.subjects, *ranges)
        else:
            joint = view.query(
                "E",
                build.mul(u, ranges[0]) if not ranges[1:] and ranges[0].is_scalar else only_if(ranges, u),
            )
        quotient = self.work.conditional(self.work.ask(Query.of(joint)), self.work.probability(ranges, values), ranges)
        return only_if(kept, quotient), ("the definition of conditioning",)

    def _rewrite(self, node: Node) -> tuple[object, Node, Phrase]:
        """The rule that applies, and what it gives; or no rule, and the answer that has a step of its own."""
        query = Query.of(node)
        view, is_root = self.view(query.conditions), node is self.query.node
        subjects = query.subjects * (2 if query.kind == "Var" else 1)
        if (known := tuple(map(view.put_in, subjects))) != subjects:
            return (
                ModelView.put_in,
                query._replace(subjects=known[: len(query.subjects)]).node,
                ("put in what is given",),
            )
        named = tuple(self.facts.names.get(part, part) for part in query.subjects)
        is_named = named != query.subjects and all(part.op == "name" for part in named) and subjects[0].op != "cases"
        if is_named and not is_root and not query.conditions:
            return None, self.work.ask(query._replace(subjects=named)), ()
        for rule in RULES[query.kind]:
            with suppress(*_GIVING_UP):
                if not (found := rule(view, *subjects)):
                    continue
                is_closed = all(map(is_event, query.conditions))
                if is_root or not is_closed or not found[0].contains(*LIMITING) or found[0].reads_locals:
                    return rule, *found
                # Every draw of the plate gives this integral, so the first stands for all.
                first = {free: build.ONE for free in node.free if free.op == "local"}
                return None, self.work.ask(Query.of(substitute(node, first))), ()
        if is_root or query.kind in ("Var", "Cov") or node.reads_locals or len(view.values) < len(query.conditions):
            raise Stuck
        return None, self.work.ask(query), ()

    def _finished(self, line: Node) -> Node:
        """The last line in its shortest form. Numbers are left for the working to put in."""
        for test in needs_of(*self.query.subjects):
            # They may cancel, as (XᵀX)⁻¹XᵀX does.
            if test.free and self.facts.truth(test) is not None and not self.facts.provisos().holds(test):
                self.work.require(test, f"{brief(self.query.node)} has no value unless {brief(test)}")
        line = settled(transform(line, _counted))
        if self.query.kind == "P":
            line = self._by_cases(line)
        is_plain = not line.free and not line.contains("map", "fold")
        if is_plain or line.contains("cases", *LIMITING):
            return line
        if self.query.kind == "density":
            return line if line.contains("fold", "map") else simplify(line)
        tidy = Simplifier(self.work.sheet, changing := self.facts.changing(False))
        forms = [tidy.visit(line)]
        # The normal form relies on declared signs, which `at` and an integral don't keep to.
        if changing.isdisjoint(self.work.derived.depends_on(line)) or not line.contains("map", "compare"):
            with suppress(*_GIVING_UP):
                forms.append(simplified(self.facts.provisos(), line))

        def is_fit(form: Node) -> bool:
            # An answer that cancels may be one that does not exist; and the normal form writes a power by a logarithm.
            keeps_answers = all(free in form.free for free in line.free if free.name in self.work.labels)
            return keeps_answers and _has_log(form) <= _has_log(line)

        def cost(form: Node) -> int:
            # One fraction is worth a little more length.
            return tidy.weight(form) + 4 * form.contains("fold") - 3 * (form.op == "div")

        return min([*filter(is_fit, forms)] or [line], key=cost)

    def _by_cases(self, line: Node) -> Node:
        """Arithmetic on one formula by cases, done in each case."""
        parts = reachable([line], lambda part: part.args if part.op in _ARITHMETIC else ())
        choice, *others = [part for part in parts if part.op == "cases"] or [line]
        if others or choice is line:
            return line
        tidy = Simplifier(self.work.sheet, self.facts.changing(False))

        def without_powers_of_zero(part: Node) -> Node:
            is_zero = part.op == "pow" and part.args[0] is build.ZERO and self.facts.side(part.args[1]) > 0
            return build.ZERO if is_zero else part

        def each(part: Node) -> Node:
            if part.op == "cases":
                return build.rebuild(part, [part.args[0], *map(each, part.args[1:])])
            found = settled(transform(replaced(line, choice, part), without_powers_of_zero))
            return found if found.contains(*LIMITING) else tidy.visit(found)

        return each(choice)

    def _with_constants(self, part: Node) -> Node:
        """A number for plain arithmetic that comes to one, so that it is not carried from line to line."""
        if part.op == "query" and part.name == "E" and (mean := Query.of(part).subjects[0]).op == "number":
            return mean
        if part.op not in _ARITHMETIC or not part.is_scalar:
            return part
        if part.op == "add" and part.args[0] is build.ZERO:
            return part.args[1]
        is_plain = all(
            not own.digits and own.name not in self.work.labels and own.op in (*_ARITHMETIC, "name", "number")
            for own in part.walk()
        )
        if is_plain and not any(test.free for test in needs_of(part)) and (found := simplify(part)).op == "number":
            return found
        return settled(part)


def _has_log(node: Node) -> bool:
    return any(part.function == "log" for part in node.walk())


def _counted(part: Node) -> Node:
    """A product of like factors as a power."""
    is_like = (part.op, part.kind) == ("fold", "prod") and part.args[0] not in part.args[2].free
    return build.power(part.args[2], build.rows(part.args[1])) if is_like and part.args[3] is build.ALWAYS else part


def _holds_query(query: Node) -> bool:
    return any(arg.contains("query") for arg in query.args)


def _replaced(line: Node, values: dict[Node, Node]) -> Node:
    @cache
    def visit(part: Node) -> Node:
        if part in values:
            return values[part]
        args = [visit(arg) for arg in part.args]
        if part.op == "query" and part.name == "Cov" and args[1] is args[2]:
            return Query("Var", (args[1],), tuple(args[3:])).node
        return rebuilt(part, args) if part.op in ("add", "sub", "neg", "transpose") else build.rebuild(part, args)

    return visit(line)


def _joined(reasons: Sequence[Phrase]) -> Phrase:
    distinct = list(dict.fromkeys(reasons))
    if all(reason[0] == "as " for reason in distinct):
        laws = list(dict.fromkeys(reason[1] for reason in distinct))
        return (
            ("the distribution of each",)
            if laws[2:]
            else ("as ", *enumerated(laws))
            if laws[1:]
            else max(distinct, key=len)
        )
    return listed(distinct, "; ", "; ")
