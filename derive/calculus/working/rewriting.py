"""A derivative worked as by hand: each line applies one rule to each derivative that the line before left open."""

from __future__ import annotations

from collections.abc import Iterator

from derive.algebra.simplify.as_written import (
    is_rearranged,
    letters_of,
    negative,
    plus,
    product,
    rebuilt,
    regrouped,
    scalars_in_front,
    summands,
)
from derive.algebra.simplify.final_form import counted
from derive.algebra.simplify.terms import filled
from derive.calculus.chain import ROOT, as_change
from derive.calculus.lexical import base_variable
from derive.calculus.lowering import Lowering
from derive.calculus.pullback import Pullback
from derive.calculus.working.hand_operator import Operator
from derive.calculus.working.hand_rules import rule_name
from derive.calculus.working.preparation import prepared, with_indices
from derive.calculus.working.usual_forms import constants_first
from derive.calculus.working.vector_rules import ByColumn, ByVector
from derive.core import build
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.substitute import fresh_local, replaced, substitute, transform
from derive.core.tree import DIFFERENTIAL, Node, reachable

# Past these, the working is harder to follow than the result.
_MOST_LINES = 9
_LONGEST_LINE = 170
_MOST_REASONS = 5
_LONGEST_UNFOLDED = 24
_LONGEST_RESTATED = 6
MOST_TERMS = 6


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
    """For an array X: d(e) is the change in e, to first order, when X changes by dX."""

    is_asked = False

    def open(self, node: Node) -> Node:
        change = build.local(f"∂{self.variable.name}", self.variable.shape)
        found = self.lowering.chain(node, self.variable).forwards(change, as_change)
        body = found.get(ROOT) or filled("zeros", node)
        return build.make("call", body, build.local("of", node.shape), node, name=DIFFERENTIAL)

    def by_rule(self, node: Node, out: Node) -> Node | None:
        """The rules that are quoted for a part are derived where that part is all that is asked for."""
        is_logarithm = node.function == "log"
        determinant = node.args[0] if is_logarithm else node
        if determinant.op == "det" and determinant.args[0] is self.variable and self.is_asked:
            if is_logarithm:
                return self.chained(build.div(build.ONE, determinant), determinant, "chain rule")
            if line := super().by_rule(node, out):
                self.reasons.popitem()
                cofactors = product(node, build.transpose(build.make("inv", self.variable)))
                self.because("in Laplace's expansion the factor of each entry is its cofactor")
                self.because("by Cramer's rule the cofactors are ", cofactors)
            return line
        if node.op == "inv" and node.args[0] is not self.variable:
            self.because("d(M⁻¹) = −M⁻¹ dM M⁻¹")
            return negative(product(node, self.left_open(node.args[0]), node))
        if node.op == "matmul" and len(letters := letters_of(node)) > 2:
            self.because("product rule")
            varying = [place for place, letter in enumerate(letters) if self.varies(letter)]
            return plus(product(*letters[:k], self.later(letters[k]), *letters[k + 1 :]) for k in varying)
        return super().by_rule(node, out)

    def is_affine(self, node: Node) -> bool:
        return self.is_affine(node.args[0]) if node.op == "diag" else super().is_affine(node)

    def value(self, node: Node) -> Node:
        if node is self.variable:
            return self.open(node)
        found = self.lowering.chain(node, self.variable).forwards(self.open(self.variable), as_change)
        return found.get(ROOT) or filled("zeros", node)


def worked(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    """The steps from a diff, a grad or a jacobian to its result."""
    expression, variable = map(lowering.lower, node.args)
    are_columns = expression.shape.is_column and variable.shape.is_column
    if node.op == "jacobian" and (expression.is_scalar or not are_columns):
        return (equalities(("entry by entry",), node, result),)
    if variable.is_scalar or variable.shape.is_column:
        operator: Operator = (ByScalar if variable.is_scalar else ByVector)(lowering, expression, variable)
        if node.op == "grad" and not variable.is_scalar and (steps := _by_a_typical_entry(operator, node, result)):
            return steps
        links = list(lines_of(operator, expression))
        has_arrays = variable.op == "index" or not (variable.is_scalar and expression.is_scalar)
        if has_arrays and len(links) == 1 and "product rule" in links[0].rule:
            # The rule is all the working there is, so its terms are written before they are worked out.
            operator.is_deliberate = True
            links = list(lines_of(operator, expression))
        return (chain_of(node, _ending(operator, links, result)),)
    if not variable.is_variable:
        return (equalities((rule_name(expression, base_variable(variable)),), node, result),)
    operator = Differentials(lowering, expression, variable)
    operator.shows_losses = False
    start, change = operator.open(expression), operator.open(variable)
    operator.is_asked = node in lowering.asked and operator.behind(expression).op in ("det", "map")
    links = list(lines_of(operator, expression))
    trace = build.make("tr", build.times(_transposed_terms(lowering, result), change))
    last = links[-1].node if links else start
    why = "cancel" if last.contains("det") and not result.contains("det") else _why_a_trace(last, change)
    reason: Phrase = (why,)
    if apart := _each_as_a_trace(operator, last):
        links, reason = [*links, Link("=", apart, reason)], ("collect",)
    form = build.make("tr", build.times(build.transpose(node), change))
    return chain_of(start, [*links, Link("=", regrouped(trace), reason)]), reading_off(operator, form, node, result)


def _each_as_a_trace(operator: Differentials, line: Node) -> Node | None:
    """A differential of several terms, with each as tr(G dX)."""
    change = operator.open(operator.variable)
    terms, tangent = linear_terms(line, change), change.args[0]
    if operator.is_stuck or not 1 < len(terms) <= MOST_TERMS or line.contains("fold", "index", "reduce"):
        return None
    back, traces = Pullback(operator.tidy, {tangent: operator.variable}), []
    for term in terms:
        shares = back.shares(replaced(term, change, tangent), build.ONE)
        if tangent not in shares:
            return None
        factor = operator.tidy.visit(build.transpose(back.assemble(operator.variable, shares[tangent])))
        traces.append(rebuilt(build.make("tr", change), [regrouped(product(factor, change))]))
    return plus(traces)


def by_a_column(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    """The steps of one column of a gradient, which is taken by that column directly."""
    expression, whole = map(lowering.lower, node.args[0].args)
    operator = ByColumn(lowering, expression, build.with_argument(node, 0, whole))
    links = _ending(operator, list(lines_of(operator, expression)), result := operator.value(expression))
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


def along_a_line(lowering: Lowering, node: Node, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps of a diff such as that of f(A + tH), up to the last rule: tidying waits until t has its value."""
    (expression, t), (*before, last) = node.args, steps
    formula, slope = lowering.opener.visit(lowering.lower(expression)), lowering.lower(node)
    links = list(last.links)
    while len(links) > 1 and not links[-1].rule:
        links.pop()
    if t not in slope.free and t in formula.free and not formula.contains("map", "compare", "div", "norm", "inv"):
        start = lowering.tidy.visit(substitute(formula, {t: build.ZERO}))
        is_direct = lowering.chain(formula, t).formulas.keys() == {ROOT}
        if is_direct and (line := plus([start, product(t, slope)])):
            links = [
                Link("=", build.make("diff", line, t), ("linearity",)),
                Link("=", slope, ("the factor of ", t)),
            ]
    elif formula.op == "inv" and len(links) == 1:
        inner = formula.args[0]
        terms = [product(build.make("diff", inner, t), formula), product(inner, build.make("diff", formula, t))]
        eye = build.compare("=", product(inner, formula), build.make("eye", build.rows(inner)))
        before.append(equalities(("product rule on ", eye), build.add(*terms), filled("zeros", inner)))
        links[0] = links[0]._replace(rule=("solve the line above",))
    if expression.op == "call" and not expression.is_built_in:
        links.insert(0, Link("=", build.make("diff", formula, t), (f"the definition of {expression.name}",)))
    return (*before, chain_of(node, links))


def linear_terms(node: Node, change: Node) -> list[Node]:
    """The terms, with each bracket that holds the change multiplied out."""
    if node.op in ("add", "sub"):
        return [term for part in summands(node) for term in linear_terms(part, change)]
    if node.op == "neg":
        return [negative(term) for term in linear_terms(node.args[0], change)]
    places = [place for place, arg in enumerate(node.args) if change in arg.walk()]
    if node.op not in ("mul", "matmul", "div", "transpose", "tr") or len(places) != 1:
        return [node]
    (place,) = places
    terms = linear_terms(node.args[place], change)
    if any(term.shape != node.args[place].shape for term in terms):
        return [node]
    return [rebuilt(node, [*node.args[:place], term, *node.args[place + 1 :]]) for term in terms]


def reading_off(operator: Differentials, form: Node, node: Node, result: Node) -> Step:
    """The derivative, from the form that the differential has. That is said in words where it would be long."""
    expression = operator.chain.expression
    why: Phrase = ("since ", build.compare("=", operator.open(expression), form))
    if operator.tidy.weight(expression) > _LONGEST_RESTATED:
        is_matrix = not operator.variable.shape.is_column
        words = "the transpose of the factor of " if is_matrix else "read off from the factor of "
        why = (words, operator.open(operator.variable))
    return equalities(why, node, result)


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
    why = why or ("regroup, to bring out ", *new)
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


def lines_of(operator: Operator, expression: Node) -> Iterator[Link]:
    formula = expression
    while formula.op == "name" and (definition := operator.definition(formula)):
        formula = definition
    formula = with_indices(operator, scalars_in_front(operator.lowering.opener.visit(formula)))
    if not any(free in operator.chain.tangents for free in formula.free):
        yield Link("=", operator.value(formula), (expression, " does not change with ", operator.variable))
        return
    for formula, why in prepared(operator, formula):  # noqa: B020
        yield Link("=", operator.open(formula), why)
    if formula.op in ("map", "call") and expression.op == "name":
        operator.names[formula] = expression
    if not operator.varies(formula):
        yield Link(
            "=",
            operator.value(formula),
            ("it is locally constant",) if formula.contains("compare", "map") else ("a constant",),
        )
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
    yield from lines_from(operator, line, is_polynomial)


def lines_from(operator: Operator, line: Node, is_polynomial: bool = False) -> Iterator[Link]:
    """The lines that follow this one, until no derivative is left open."""
    for count in range(_MOST_LINES + 1):
        if not operator.opened_in(line):
            return
        following, reasons = _next_line(operator, line, finish=count == _MOST_LINES)
        if operator.length(following) > _LONGEST_LINE:
            following, reasons = _next_line(operator, line, finish=True)
        line = operator.tidy.visit(following) if is_polynomial else constants_first(operator, following)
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
