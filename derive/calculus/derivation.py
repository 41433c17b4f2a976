"""The steps of a derivative: for each name on the way, the chain rule, and then what it comes to."""

from __future__ import annotations

from derive.calculus.breakdown import Breakdown, equalities, rule_name
from derive.calculus.chain import ROOT, Carry, Chain, as_change, entry_count
from derive.calculus.lowering import Lowering, selected
from derive.calculus.pullback import Share
from derive.core import build
from derive.core.steps import Phrase, Step, listed
from derive.core.tree import Node

_LONGEST_BROKEN_DOWN = 120
_LONGEST_LINE = 300


def derivation(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    """The steps of a derivative node. A step whose result is very long keeps only its first line, the rule."""
    return tuple(
        step._replace(links=step.links[:1]) if lowering.tidy.weight(step.links[-1].node) > _LONGEST_LINE else step
        for step in _steps(lowering, node)
    )


def _steps(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    expression, variable = node.args
    result = lowering.lower(node)
    if node.op == "hessian":
        gradient = build.make("grad", expression, variable)
        second = build.make("jacobian", lowering.lower(gradient), variable)
        *middle, last = derivation(lowering, second)
        closing = equalities(("the Jacobian of the gradient",), node, *[link.node for link in last.links])
        return (*derivation(lowering, gradient), *middle, closing)
    chain = lowering.chain(lowering.lower(expression), lowering.lower(variable))
    if not chain.reread.isdisjoint(chain.formulas):
        return (equalities(("chain rule, with the definitions put in",), node, result),)
    if node.op == "grad" or (node.op == "diff" and expression.is_scalar):
        return _backwards(chain, node, result)
    if node.op == "diff":
        return _forwards(chain, node, result, lowering.direction(lowering.lower(variable)), as_change)
    if not variable.is_scalar and not expression.is_scalar and not lowering.entry_by_entry(expression, variable):
        return _forwards(chain, node, result, build.make("eye", entry_count(variable)), chain.as_jacobian)
    return (equalities(("entry by entry",), node, result),)


def _through(chain: Chain, through: list[str]) -> Phrase:
    return ("chain rule through ", *listed([(chain.node(name),) for name in through]))


def _backwards(chain: Chain, node: Node, result: Node) -> tuple[Step, ...]:
    adjoints, last = chain.adjoints, chain.variable.name
    formulas = [formula for formula in chain.formulas.values() if formula.op != "name"]
    if len(formulas) == 1 and node.args[1].is_variable and chain.tidy.weight(formulas[0]) <= _LONGEST_BROKEN_DOWN:
        is_direct = all(part is chain.variable for part in formulas[0].free if part in chain.tangents)
        if is_direct and chain.variable in formulas[0].free:
            return tuple(Breakdown(chain.lowering, node.op, chain.variable).steps(formulas[0], node, result))

    def by(name: str) -> Node:
        target = chain.node(name)
        return build.make(node.op if target.is_scalar else "grad", node.args[0], target)

    received: dict[str, list[Share]] = {}
    senders: dict[str, list[str]] = {}
    # The names whose gradient is worth a step: it is neither a plain number nor a row of ones.
    shown = {name for name, adjoint in adjoints.items() if any(term.factors for term in chain.tidy.terms(adjoint))}
    products = [name for name, formula in chain.formulas.items() if name in shown and formula.kind == "prod"]
    logged = {name for name in products if chain.divides(adjoints[name], name)}
    shown -= logged
    for name, adjoint in adjoints.items():
        if name != last:
            is_named = adjoint.op == "name" and chain.namer.named_adjoint(name)
            for source, shares in chain.shares(name, by(name) if name in shown and not is_named else adjoint, adjoint):
                received.setdefault(source, []).extend(shares)
                senders.setdefault(source, []).append(name)

    def step(name: str) -> Step:
        through = [sender for sender in senders.get(name, []) if sender in shown]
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
    return tuple(step(name) for name in adjoints if name in needed)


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
