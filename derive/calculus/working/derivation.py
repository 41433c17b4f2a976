"""The steps of a derivative: for each name on the way, the chain rule, and then what it comes to."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise

from derive.algebra.simplify.final_form import jump_conditions, where, without_jumps
from derive.algebra.simplify.polynomial_forms import with_one_polynomial
from derive.calculus.chain import ROOT, Carry, Chain, as_change, entry_count
from derive.calculus.function_rules import is_activation
from derive.calculus.lowering import Lowering, selected
from derive.calculus.pullback import Share
from derive.calculus.working.by_differential import by_differential
from derive.calculus.working.by_entries import by_entries
from derive.calculus.working.error_signals import Signals, by_one_weight, letters
from derive.calculus.working.hand_rules import rule_name
from derive.calculus.working.partials import MOST_PARTIALS, partials, second_partials
from derive.calculus.working.rewriting import by_a_column, worked
from derive.calculus.working.rule_lines import chain_of, equalities
from derive.calculus.working.usual_forms import with_powers
from derive.calculus.working.vector_rules import ByVector
from derive.core import build
from derive.core.by_cases import has_join
from derive.core.operations import DERIVATIVES, LIMITING
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node

_LONGEST_BROKEN_DOWN = 120
_LONGEST_LINE = 300


def derivation(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    """The steps of a derivative node. A step whose result is very long keeps only its first line, the rule."""
    steps, said = [], list[Node]()
    for step in _with_joins_said(lowering, node, _steps(lowering, node)):
        if step.links and (step := _without_jumps(lowering, step, said)).links:
            if step.start and any(link.node.contains("matmul", "map") for link in step.links):
                links = [link._replace(node=with_powers(lowering.tidy, link.node)) for link in step.links]
                # With numbers to put in, the last line must be the formula that gets them.
                is_given = node.args[1].name in lowering.sheet.definitions
                step = chain_of(step.start, [*links[:-1], (step.links if is_given else links)[-1]])
            is_long = lowering.tidy.weight(step.links[-1].node) > _LONGEST_LINE
            steps.append(step._replace(links=step.links[:1]) if is_long else step)
    return tuple(steps)


def _with_joins_said(lowering: Lowering, node: Node, steps: tuple[Step, ...]) -> Iterator[Step]:
    """The steps, with the reason why a function by cases has a derivative even where its pieces meet, if it has."""
    is_first = node.op not in ("index", "hessian") and node.args[0].op not in DERIVATIVES
    seen: set[Node] = set()
    for step in steps:
        braces = {part for link in step.links[-1:] for part in link.node.walk() if part.op == "cases"} - seen
        seen |= braces
        if is_first and braces and not any(map(has_join, braces)):
            tangents = lowering.chain(*map(lowering.lower, node.args)).tangents
            place = next((k for k, link in enumerate(step.links) if _has_brace_outside(link.node)), None)
            if place is not None and any(free in tangents for part in braces for free in part.args[0].free):
                link = step.links[place]
                why = [link.rule] * bool(link.rule) + [("values and slopes agree where the pieces meet",)]
                link = link._replace(rule=listed(why, "; ", "; "))
                step = step._replace(links=(*step.links[:place], link, *step.links[place + 1 :]))
        yield step


def _has_brace_outside(line: Node) -> bool:
    return line.op == "cases" or (line.op not in DERIVATIVES and any(map(_has_brace_outside, line.args)))


def _without_jumps(lowering: Lowering, step: Step, said: list[Node]) -> Step:
    """The step with no 0/g in it. The conditions for that go beside its first line, unless they are already `said`."""
    conditions = dict.fromkeys(part for link in step.links for part in jump_conditions(lowering.sheet, link.node))
    is_plain = all(without_jumps(lowering.tidy, link.node) is link.node for link in step.links)
    if (is_plain and not conditions) or step.start is None:
        return step
    new = [condition for condition in conditions if condition not in said]
    said += new
    first, *rest = [link._replace(node=without_jumps(lowering.tidy, link.node)) for link in step.links]
    rule = listed([phrase for phrase in (first.rule, where(new)) if phrase], ", ", ", ")
    return chain_of(step.start, [first._replace(rule=rule), *rest])


def _steps(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    if node.op == "index":
        return by_a_column(lowering, node)
    expression, variable = node.args
    result = lowering.lower(node)
    if node.op == "hessian":
        return _hessian(lowering, node, result)
    chain = lowering.chain(lowering.lower(expression), lowering.lower(variable))
    if not chain.reread.isdisjoint(chain.formulas):
        return (equalities(("chain rule, with the definitions put in",), node, result),)
    if expression.op in DERIVATIVES:
        # A higher derivative starts from the result of the one before.
        again = build.with_argument(node, 0, with_one_polynomial(lowering.tidy, lowering.lower(expression)))
        return (*derivation(lowering, expression), *_continued(lowering, node, again, ("the derivative above",)))
    if step := _by_leibniz(chain, node, result):
        return (step,)
    # The names between the two ends.
    between = [name for name in chain.formulas if name and chain.node(name) is not chain.expression]
    between = [name for name in between if chain.formulas[name].op != "name"]
    is_near = not between or (len(between) == 1 and _entries(lowering, variable))
    if result.op == "matrix" and not variable.is_scalar and is_near:
        return _partials(lowering, node, result)
    if between and (_is_graph(chain) or (node.op in ("diff", "grad") and letters(chain))):
        return _backwards(chain, node, result)
    is_symbol = variable.op == "name" and variable.name not in lowering.sheet.definitions
    if node.op != "diff" and not variable.is_scalar and is_symbol:
        if node in lowering.asked and (found := _by_factors(chain, node, result)):
            return found
        if not between and _is_short(chain, []):
            return _in_full(lowering, node, result, node in lowering.asked)
    if _is_short(chain, between) and (len(between) <= 1 or (variable.is_scalar and _are_side_by_side(chain, between))):
        has_matrix = not all(part.shape.is_column for part in (variable, *map(chain.node, between)))
        is_product = not variable.is_scalar and has_matrix and between and not chain.node(between[0]).is_scalar
        if not is_product or _is_fused(chain, between[0]):
            return worked(lowering, node, result)
    if node.op == "grad" or (node.op == "diff" and expression.is_scalar):
        return _backwards(chain, node, result)
    if node.op == "diff":
        return _forwards(chain, node, result, lowering.direction(lowering.lower(variable)), as_change)
    if not variable.is_scalar and not expression.is_scalar and not lowering.entry_by_entry(expression, variable):
        return _forwards(chain, node, result, build.make("eye", entry_count(variable)), chain.as_jacobian)
    return (equalities(("entry by entry",), node, result),)


def _by_leibniz(chain: Chain, node: Node, result: Node) -> Step | None:
    """The step for a derivative that passes through an integral, an infinite sum or a limit."""
    varies = chain.tangents.keys()
    parts = [part for formula in chain.formulas.values() for part in formula.walk() if part.op in LIMITING]
    if not (parts := [part for part in parts if not varies.isdisjoint(part.free)]):
        return None
    whole = chain.formulas.get(chain.expression.name, chain.formulas[ROOT])
    if not all(part.op == "integral" for part in parts) and not result.contains("series"):
        return equalities(("from its closed form",), node, result)
    has_moving_end = any(not varies.isdisjoint(end.free) for part in parts for end in part.args[2:])
    reason = "Leibniz's rule" if parts[0].op == "integral" else "term by term"
    if has_moving_end and all(varies.isdisjoint(part.args[1].free) for part in parts):
        reason = "the fundamental theorem of calculus"
    elif not result.contains(*LIMITING):
        reason = "from its closed form"
    elif whole in parts and not has_moving_end and not whole.args[1].contains("cases"):
        inside = build.with_argument(whole, 1, build.with_argument(node, 0, whole.args[1]))
        return equalities(
            ("differentiate under the integral sign" if whole.op == "integral" else reason,), node, inside, result
        )
    return equalities((reason if whole in parts else f"chain rule; {reason}",), node, result)


def _is_graph(chain: Chain) -> bool:
    """Whether the sheet asks for backpropagation through scalars: the derivatives of one name by several others."""
    is_scalar = chain.variable.is_scalar and all(formula.is_scalar for formula in chain.formulas.values())
    variables = chain.lowering.objectives.get(chain.expression, set())
    is_by_inner = any(chain.lowering.opened_formula(part.name) for part in variables if part.op == "name")
    return is_scalar and chain.expression.op == "name" and len(variables) > 1 and is_by_inner


def _in_full(lowering: Lowering, node: Node, result: Node, is_asked: bool) -> tuple[Step, ...]:
    """By the table of rules, unless that would only quote what is asked for or has no rule for a part."""
    expression, variable = map(lowering.lower, node.args)
    if node.op == "jacobian" and expression.is_scalar and variable.shape.is_column:
        gradient = build.make("grad", *node.args)
        first = _in_full(lowering, gradient, lowering.lower(gradient), is_asked)
        return (*first, equalities(("the gradient as a row",), node, result))
    d = ByVector(lowering, expression, variable)
    formula = lowering.opener.visit(d.behind(expression))
    if is_asked and not formula.contains("call") and (steps := by_entries(d, node, formula, result)):
        return steps
    steps = worked(lowering, node, result)
    if not (variable.shape.is_column and expression.shape.is_column):
        return steps
    rules = {link.rule for link in steps[-1].links if link.rule}
    is_worked = not rules.isdisjoint([("multiply out",), ("quotient rule",), ("chain rule",)])
    is_direct = len(rules - {("term by term",), ("product rule",)}) <= 1 + formula.is_scalar
    is_quoted = is_asked and is_direct and not is_worked and formula.op != "apply"
    has_matrix = any(d.varies(part) and not (part.shape.is_column or part.shape.is_row) for part in formula.walk())
    return ((is_quoted or has_matrix) and by_differential(lowering, node, result)) or steps


def _by_factors(chain: Chain, node: Node, result: Node) -> tuple[Step, ...] | None:
    """The chain rule along names of which each reads only the one before: each factor, its size, and their product."""
    lowering, names = chain.lowering, [name for name in chain.formulas if name]
    if len(names) < 2 or chain.node(names[-1]) is not chain.expression or not _is_short(chain, names):
        return None
    pairs = list(pairwise([chain.variable.name, *names]))
    factors = [factor for inner, outer in reversed(pairs) if (factor := _local_derivative(chain, outer, inner))]
    is_path = all(sum(free in chain.tangents for free in chain.formulas[name].free) == 1 for name in names)
    if len(factors) < len(names) or not is_path or any(_is_fused(chain, name) for name in names if node.op == "grad"):
        return None
    if node.op == "jacobian" and any(factor.op != "jacobian" for factor in factors):
        return None

    def size(derivative: Node) -> Phrase:
        sides = build.rows(derivative), build.cols(derivative)
        down, across = reversed(sides) if derivative.op == "grad" and lowering.sheet.row_gradients else sides
        return "size ", down, " × ", across

    def multiplied(parts: list[Node]) -> Node:
        """A gradient is a column, so the Jacobians act on it transposed."""
        total = parts[0]
        for factor, part in zip(factors[1:], parts[1:]):
            is_backwards = node.op == "grad" and factor.op == "jacobian"
            total = build.times(build.transpose(part), total) if is_backwards else build.times(total, part)
        return total

    steps, values = [], []
    for factor in factors:
        value = lowering.lower(factor)
        (step,) = worked(lowering, factor, value)
        *links, end = step.links
        formula, why = chain.formulas[factor.args[0].name], end.rule
        if factor.op == "jacobian" and formula.op in ("map", "apply_each") and formula.args == factor.args[1:]:
            why = (
                formula.function or build.name(formula.name),
                " acts on each entry alone, so the Jacobian is diagonal",
            )
        steps.append(step._replace(links=(*links, end._replace(rule=(*why, *["; "] * bool(why), *size(factor))))))
        values.append(end.node)
    links = [Link("=", multiplied(factors), ("chain rule; ", *size(node))), Link("=", multiplied(values))]
    return (*steps, chain_of(node, [*links, Link("=", result)]))


def _is_short(chain: Chain, between: list[str]) -> bool:
    """Whether the formulas can be worked in one chain of lines. Gradients that the sheet names have their own."""
    is_named = chain.expression.is_scalar and any(map(chain.namer.named_adjoint, between))
    return not is_named and sum(map(chain.tidy.weight, chain.formulas.values())) <= _LONGEST_BROKEN_DOWN


def _are_side_by_side(chain: Chain, names: list[str]) -> bool:
    """Whether none of the names reads another."""
    return not any(free.name in names for name in names for free in chain.formulas[name].free)


def _is_fused(chain: Chain, name: str) -> bool:
    """Whether the name is a sigmoid or a softmax under a logarithm, whose gradient would only cancel again."""
    formula, tidy = chain.formulas.get(name), chain.tidy
    if formula is None or name not in chain.adjoints or chain.namer.named_adjoint(name):
        return False
    bases = [base for term in tidy.terms(chain.adjoints[name]) for base, power in term.factors if power < 0]
    return is_activation(tidy, formula) and any(chain.node(name) in base.free for base in bases)


def _continued(lowering: Lowering, node: Node, again: Node, why: Phrase) -> tuple[Step, ...]:
    """The steps of `again`, a derivative of an earlier result, as those of the node."""
    *before, last = derivation(lowering, again)
    links = [Link("=", again, why)] * (lowering.tidy.weight(again) <= _LONGEST_BROKEN_DOWN)
    return (*before, chain_of(node, [*links, *last.links, Link("=", lowering.lower(node))]))


def _hessian(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    expression, variable = node.args
    gradient = build.make("grad", expression, variable)
    first, entries = lowering.lower(gradient), _entries(lowering, variable)
    if first.op == result.op == "matrix" and entries:
        return (*derivation(lowering, gradient), *second_partials(lowering, node, entries, first, result))
    again = build.make("diff" if variable.is_scalar else "jacobian", first, variable)
    return (*derivation(lowering, gradient), *_continued(lowering, node, again, ("the Jacobian of the gradient",)))


def _entries(lowering: Lowering, variable: Node) -> list[Node]:
    """The entries of a vector that is short enough for each to have its own partial derivative."""
    count = lowering.tidy.settled(variable.shape.rows).fixed if variable.shape.is_column else None
    is_short = count is not None and 1 < count <= MOST_PARTIALS and variable.is_variable
    return [build.entry(variable, place, 0) for place in range(count or 0)] if is_short else []


def _partials(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    expression, entries = node.args[0], _entries(lowering, node.args[1])
    formula = (expression.op == "name" and lowering.opened_formula(expression.name)) or expression
    if not entries or not (expression.is_scalar or formula.op == "matrix"):
        return (equalities(("partial derivatives",), node, result),)
    return partials(lowering, node, entries, expression if expression.is_scalar else formula, result)


def _through(chain: Chain, through: list[str]) -> Phrase:
    return ("chain rule through ", *listed([(chain.node(name),) for name in through]))


def _local_derivative(chain: Chain, outer: str, inner: str) -> Node | None:
    """The derivative of one name by another that it reads only directly, if that is no more than a matrix."""
    a, b = chain.node(outer), chain.node(inner)
    is_direct = chain.lowering.chain(a, b).formulas.keys() == {outer, ROOT}
    if not is_direct or not b.shape.is_column or not a.shape.is_column or (b.is_scalar and not a.is_scalar):
        return None
    return build.make("diff" if b.is_scalar else "grad" if a.is_scalar else "jacobian", a, b)


def _backwards(chain: Chain, node: Node, result: Node) -> tuple[Step, ...]:
    adjoints, last = chain.adjoints, chain.variable.name

    def by(name: str) -> Node:
        target = chain.node(name)
        return build.make("diff" if target.is_scalar else "grad", node.args[0], target)

    received: dict[str, list[Share]] = {}
    senders: dict[str, list[str]] = {}
    passed: dict[tuple[str, str], Node] = {}
    # The names whose gradient is worth a step: it is neither a plain number nor a row of ones.
    shown = {name for name, adjoint in adjoints.items() if any(term.factors for term in chain.tidy.terms(adjoint))}
    if is_graph := _is_graph(chain):
        shown = adjoints.keys() - {ROOT, chain.expression.name}
    products = [name for name, formula in chain.formulas.items() if name in shown and formula.kind == "prod"]
    logged = {name for name in products if chain.divides(adjoints[name], name)}
    fused = {name for name in shown if name != last and _is_fused(chain, name)}
    shown -= logged | fused
    for name, adjoint in adjoints.items():
        if name != last:
            is_named = adjoint.op == "name" and chain.namer.named_adjoint(name)
            for source, shares in chain.shares(name, by(name) if name in shown and not is_named else adjoint, adjoint):
                received.setdefault(source, []).extend(shares)
                senders.setdefault(source, []).append(name)
                if is_graph:
                    passed[name, source] = chain.namer.named(chain.back.assemble(chain.node(source), shares))

    def steps(name: str) -> tuple[Step, ...]:
        through = [sender for sender in senders.get(name, []) if sender in shown]
        own = node if name == last else by(name)
        if not through and _is_short(chain.lowering.chain(chain.expression, own.args[1]), []):
            return worked(chain.lowering, own, result if name == last else chain.namer.named(adjoints[name]))
        last_step = step(name, through)
        factors = [_local_derivative(chain, sender, name) for sender in through]
        # What the objective's own formula passes back comes first.
        direct = [passed[sender, name] for sender in senders[name] if is_graph and sender == chain.expression.name]
        is_whole = through and len(through) + len(direct) == len(senders[name]) and own.args[1].is_variable
        has_numbers = chain.variable.name in chain.lowering.sheet.definitions
        if not is_whole or not all(factors) or (has_numbers and not chain.variable.is_scalar):
            return (last_step,)
        # With symbols or on a graph of scalars, the chain rule is the point, so its factors are named.
        terms = [
            build.times(*((build.transpose(factor), by(sender)) if factor.op == "jacobian" else (by(sender), factor)))
            for sender, factor in zip(through, filter(None, factors))
        ]
        before = [worked(chain.lowering, factor, chain.lowering.lower(factor))[-1] for factor in filter(None, factors)]
        first, *rest = last_step.links
        links = [
            Link("=", reduce(build.add, [*direct, *terms]), first.rule),
            *[first._replace(rule=())] * (is_graph or has_numbers or not rest or not own.is_scalar),
            *rest,
        ]
        return (*before, chain_of(own, links))

    def step(name: str, through: list[str]) -> Step:
        lines = [chain.namer.named(chain.back.assemble(chain.node(name), received[name]))] if through else []
        direct = chain.formulas[senders.get(name, [ROOT])[0]]
        rule = _through(chain, through) if through else (rule_name(direct, chain.node(name)),)
        if not through and logged.intersection(senders.get(name, [])):
            rule = ("the logarithm of a product is a sum of logarithms",)
        if name != last:
            return equalities(rule, by(name), *lines, chain.namer.named(adjoints[name]))
        return equalities(rule, node, *[chain.tidy.visit(selected(line, node.args[1])) for line in lines], result)

    needed = {last}
    for name in reversed(adjoints):
        # A gradient that the sheet names has its own working.
        sources = senders.get(name, []) if name in needed else []
        needed.update(other for other in sources if other in shown and not chain.namer.named_adjoint(other))
    found, signals = list[Step](), Signals(chain)
    for name in (name for name in adjoints if name in needed):
        *before, own = steps(name)
        is_passed = shown.intersection(senders.get(name, [])) and (name != last or node.args[1].is_variable)
        passed_back = chain.namer.named(chain.back.assemble(chain.node(name), received[name])) if is_passed else None
        if name == last and is_passed and len(senders[name]) == 1:
            (layer,) = senders[name]
            before += by_one_weight(chain, layer, chain.namer.named_adjoint(layer) or signals.known(by(layer)))
        found += [*before, signals.step(name, own, passed_back) if own.links else own]
    return tuple(found)


def _forwards(chain: Chain, node: Node, result: Node, start: Node, carry: Carry) -> tuple[Step, ...]:
    found = chain.forwards(start, carry)
    if ROOT not in found:
        return (equalities((node.args[0], " does not change with ", node.args[1]), node, result),)
    shown = {name: build.make(node.op, chain.node(name), node.args[1]) for name in found}
    shown |= {chain.variable.name: start, ROOT: node}
    # Where the expression is a name, its own step is the last.
    is_named = chain.formulas[ROOT].op == "name" and chain.formulas[ROOT].name in chain.formulas
    steps = []
    for name, formula in chain.formulas.items():
        if name in found and not (name == ROOT and is_named):
            through = [part.name for part in formula.free if part.op == "name" and part.name in found]
            through = [source for source in dict.fromkeys(through) if source in chain.formulas]
            rule = chain.carried(name, shown, carry) if through else None
            lines = [chain.namer.named(chain.tidy.visit(rule))] if rule else []
            why = _through(chain, through) if through else (rule_name(formula, chain.variable),)
            steps.append(equalities(why, shown[name], *lines, chain.namer.named(found[name])))
    return tuple(steps)
