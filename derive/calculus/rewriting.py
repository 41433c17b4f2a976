"""A derivative worked as by hand: each line applies one rule to each derivative that the line before left open."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.simplify.as_written import is_rearranged, rebuilt, regrouped, scalars_in_front
from derive.algebra.simplify.final_form import counted
from derive.algebra.simplify.terms import filled
from derive.calculus.chain import ROOT, as_change
from derive.calculus.hand_operator import Operator
from derive.calculus.hand_rules import rule_name
from derive.calculus.lexical import base_variable
from derive.calculus.lowering import Lowering
from derive.calculus.preparation import prepared, with_hyperbolics, with_indices
from derive.calculus.vector_rules import ByColumn, ByVector
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, transform
from derive.core.tree import DIFFERENTIAL, Node, reachable

# Past these, the working is harder to follow than the result.
_MOST_LINES = 9
_LONGEST_LINE = 170
_MOST_REASONS = 5
_LONGEST_UNFOLDED = 24


def equalities(rule: Phrase, start: Node, *lines: Node) -> Step:
    """The step start = line = line …, with the rule on its first link."""
    return chain_of(start, [Link("=", line, () if place else rule) for place, line in enumerate(lines)])


def chain_of(start: Node, links: list[Link]) -> Step:
    """The step with these links. A line that the next only rearranges gives way to it, and hands on its reason."""
    kept: list[Link] = []
    for link in links:
        while any(is_rearranged(earlier.node, link.node) for earlier in kept):
            link = link._replace(rule=kept.pop().rule)
        if link.node is not start:
            kept.append(link)
    return Step((), start, tuple(kept))


class ByScalar(Operator):
    def open(self, node: Node) -> Node:
        return build.make("diff", node, self.variable)


class Differentials(Operator):
    """For a matrix variable X: d(e) is the change in e, to first order, when X changes by dX."""

    def open(self, node: Node) -> Node:
        change = build.local(f"∂{self.variable.name}", self.variable.shape)
        found = self.lowering.chain(node, self.variable).forwards(change, as_change)
        body = found.get(ROOT) or filled("zeros", node)
        return build.make("call", body, build.local("of", node.shape), node, name=DIFFERENTIAL)

    def value(self, node: Node) -> Node:
        if node is self.variable:
            return self.open(node)
        found = self.lowering.chain(node, self.variable).forwards(self.open(self.variable), as_change)
        return found.get(ROOT) or filled("zeros", node)


def worked(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    """The steps from a diff, a grad or a jacobian to its result."""
    expression, variable = map(lowering.lower, node.args)
    if node.op == "jacobian" and (
        expression.is_scalar or not (expression.shape.is_column and variable.shape.is_column)
    ):
        return (equalities(("entry by entry",), node, result),)
    if variable.is_scalar or variable.shape.is_column:
        operator: Operator = (ByScalar if variable.is_scalar else ByVector)(lowering, expression, variable)
        if node.op == "grad" and not variable.is_scalar and (steps := _by_a_typical_entry(operator, node, result)):
            return steps
        return (chain_of(node, _ending(operator, list(_lines(operator, expression)), result)),)
    if not variable.is_variable:
        return (equalities((rule_name(expression, base_variable(variable)),), node, result),)
    operator = Differentials(lowering, expression, variable)
    operator.shows_losses = False
    start, change = operator.open(expression), operator.open(variable)
    links = list(_lines(operator, expression))
    trace = build.make("tr", build.times(_transposed_terms(lowering, result), change))
    why = _why_a_trace(links[-1].node if links else start, change)
    reading = ("the transpose of the factor of ", change)
    return chain_of(start, [*links, Link("=", regrouped(trace), (why,))]), equalities(reading, node, result)


def by_a_column(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    """The steps of one column of a gradient, which is taken by that column directly."""
    expression, whole = map(lowering.lower, node.args[0].args)
    operator = ByColumn(lowering, expression, build.with_argument(node, 0, whole))
    links = _ending(operator, list(_lines(operator, expression)), result := operator.value(expression))
    if (count := counted(lowering.tidy, result)) is not result:
        links.append(Link("=", count, ("the terms that are not 0 are all equal",)))
    return (chain_of(node, links),)


def _by_a_typical_entry(operator: Operator, node: Node, result: Node) -> tuple[Step, ...]:
    """The gradient of a cross-entropy whose terms each read one entry of the variable, by way of entry k."""
    lowering, expression = operator.lowering, operator.chain.expression
    formula = operator.behind(expression)
    logs = [part.args[0] for part in formula.walk() if part.function == "log"]
    if not operator.shows_losses or not operator.variable.is_variable or not any(map(operator.sigmoid_of, logs)):
        return ()
    k = fresh_local("k", node, *operator.chain.formulas.values())
    entry = build.index(operator.variable, k, build.ONE)
    if not any(operator.only_term(part, entry) for part in formula.walk() if not part.reads_locals):
        return ()
    partial = build.make("diff", node.args[0], entry)
    return *worked(lowering, partial, lowering.lower(partial)), equalities(("for every entry ", k), node, result)


def _why_a_trace(line: Node, change: Node) -> str:
    """What it takes to write the line as tr(G dX)."""
    parts = list(reachable([line], lambda part: () if part is change else part.args))
    ends = {part.args[0] for part in parts if part.op == "tr"}
    holders = [part for part in parts if change in part.args and part.op != "tr"]
    is_in_place = all(part in ends and part.op == "matmul" and part.args[0] is not change for part in holders)
    rules = "the trace is linear" if is_in_place else "the trace is linear and cyclic"
    rules = rules if line.contains("tr") else "a scalar is its own trace, and the trace is cyclic"
    return rules + "; tr(Mᵀ) = tr(M)" * any(part.op == "transpose" and change in part.walk() for part in parts)


def _transposed_terms(lowering: Lowering, node: Node) -> Node:
    if node.op in ("add", "sub") and not any(arg.is_scalar for arg in node.args) and node.contains("matmul"):
        return build.rebuild(node, [_transposed_terms(lowering, arg) for arg in node.args])
    return lowering.tidy.visit(build.transpose(node))


def _ending(operator: Operator, links: list[Link], result: Node) -> list[Link]:
    """The lines and the result, with what a reader needs between the last of them and it."""
    if not links or result.op == "matrix":
        return [*links, Link("=", result)]
    for rewrite in (_with_softmaxes, _cancelled):
        links = [*links, *rewrite(operator, links[-1].node)]
    tidy, last = operator.tidy, links[-1].node
    tidied, written = tidy.visit(last), set(last.walk())
    if is_vectorised := last.contains("fold") and not result.contains("fold") and result.contains("matmul"):
        tidied = operator.lowering.canceller.visit(last)
    meanings = {part: operator.definition(part) or operator.defined.get(part) for part in result.walk()}
    new = {part: meaning for part, meaning in meanings.items() if meaning and part not in written}
    symmetric = [(part.args[0],) for part in last.walk() if part.op == "transpose" and tidy.visit(part) is part.args[0]]
    why: Phrase = (
        (*listed(symmetric), " is symmetric" if len(symmetric) == 1 else " are symmetric") if symmetric else ()
    )
    if tidy.terms(build.sub(tidied, result)) and tidy.weight(tidied) + (0 if new else 4) < tidy.weight(last):
        links, why = [*links, Link("=", regrouped(tidied), why)], ()
    if len(new) != 1:
        return [*links, Link("=", result, why or (("in matrix form",) if is_vectorised else ()))]

    def put_in(part: Node) -> Node:
        meaning = new.get(part, part)
        return tidy.visit(part) if part.op == "index" else operator.defined.get(meaning, meaning)

    unfolded = transform(result, put_in)
    is_worth_it = unfolded.is_scalar and tidy.weight(unfolded) <= _LONGEST_UNFOLDED
    return [*links, *[Link("=", unfolded, why)] * is_worth_it, Link("=", result, ("the definition of ", *new))]


def _with_softmaxes(operator: Operator, line: Node) -> Iterator[Link]:
    """The line with each exp(zᵢ)/Σ exp(z) as the softmax that it is."""
    tidy = operator.tidy

    def named(part: Node, total: Node) -> Node:
        if part is total or not part.args:
            return part
        softmax, scores = operator.softmaxes[total]
        if part.function == "exp":
            picks = [pick for inner in part.walk() if inner.op == "index" for pick in inner.args[1:]]
            places = [pick for pick in picks if pick is not build.ALL and pick.is_scalar]
            entries = [(operator.entry(scores, k), build.index(softmax, k)) for k in places]
            for score, share in [(scores, softmax), *entries]:
                if tidy.visit(score) is tidy.visit(part.args[0]):
                    return build.mul(total, share)
        return build.rebuild(part, [named(arg, total) for arg in part.args])

    for total, (softmax, _) in operator.softmaxes.items():
        changed = named(line, total)
        if changed is not line and tidy.visit(total) not in set(tidy.visit(changed).walk()):
            line = tidy.visit(changed)
            yield Link("=", line, ("the definition of ", softmax if softmax.op == "name" else "softmax"))


def _cancelled(operator: Operator, line: Node) -> Iterator[Link]:
    """The line without the sigmoids that a logarithm's derivative divides by, with its terms where they were."""

    def cancelled(part: Node) -> Node:
        is_product = part.op in ("mul", "div") and not any(inner.op == "fold" for inner in part.args)
        return operator.tidy.visit(part) if is_product else rebuilt(part, [cancelled(arg) for arg in part.args])

    def divides(node: Node) -> bool:
        return any(part.op == "div" and operator.sigmoid_of(part.args[1]) for part in node.walk())

    if divides(line) and not divides(changed := cancelled(line)):
        yield Link("=", changed, ("cancel",))


def _lines(operator: Operator, expression: Node) -> Iterator[Link]:
    formula = expression
    while formula.op == "name" and (definition := operator.definition(formula)):
        formula = definition
    formula = with_indices(
        operator, scalars_in_front(with_hyperbolics(operator, operator.lowering.opener.visit(formula)))
    )
    if not any(free in operator.chain.tangents for free in formula.free):
        yield Link("=", operator.value(formula), (expression, " does not change with ", operator.variable))
        return
    for formula, why in prepared(operator, formula):  # noqa: B020
        yield Link("=", operator.open(formula), why)
    if formula.op in ("map", "call") and expression.op == "name":
        operator.names[formula] = expression
    if not operator.varies(formula):
        yield Link("=", operator.value(formula), ("it is locally constant",))
        return
    line = operator.spread(formula)
    opened = operator.opened_in(line)
    is_split = len(opened) > 1 or any(part.reads_locals for part in opened)
    is_tabled = all(map(operator.is_tabled, opened))
    is_polynomial = is_tabled and operator.variable.is_scalar
    if not opened or (is_split and not is_tabled):
        yield Link("=", line, ("term by term" if opened else "linearity",))
    elif len(opened) == 1 and operator.definition(opened[0]) and line not in operator.opened:
        yield Link("=", line, ("chain rule through ", opened[0]))
    for count in range(_MOST_LINES + 1):
        if not operator.opened_in(line):
            return
        following, reasons = _next_line(operator, line, finish=count == _MOST_LINES)
        if operator.length(following) > _LONGEST_LINE:
            following, reasons = _next_line(operator, line, finish=True)
        line = operator.tidy.visit(following) if is_polynomial else following
        yield Link(
            "=", line, listed(reasons, "; ", "; ") if len(reasons) <= _MOST_REASONS else ("the rule for each part",)
        )


def _shared_words(reasons: list[Phrase]) -> list[Phrase]:
    """The reasons, with "derivative of sin" and "derivative of cos" as "derivatives of sin and cos"."""
    for noun in ("derivative", "gradient"):
        alike = [
            reason for reason in reasons if str(reason[0]).startswith(f"{noun} of ") and "rule" not in str(reason[0])
        ]
        if len(alike) > 1:
            joined = (f"{noun}s of ", *listed([(str(reason[0]).partition(" of ")[2],) for reason in alike]))
            reasons = [joined if reason is alike[0] else reason for reason in reasons if reason not in alike[1:]]
    return reasons


def _next_line(operator: Operator, line: Node, finish: bool) -> tuple[Node, list[Phrase]]:
    operator.reasons.clear()
    opened = dict(operator.opened)

    def advanced(part: Node) -> Node:
        if part in opened:
            return operator.looked_up(opened[part]) if finish else operator.rewritten(opened[part])
        return rebuilt(part, [advanced(arg) for arg in part.args]) if part.name != DIFFERENTIAL else part

    following = advanced(line)
    # An inner derivative, which is an equation, comes after the rules that called for it.
    reasons = sorted(operator.reasons, key=lambda reason: len(reason) == 1 and isinstance(reason[0], Node))
    return following, _shared_words(reasons) or [("linearity",)]
