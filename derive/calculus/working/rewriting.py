"""A derivative worked in one chain of lines, by the rules that suit the shape of its variable."""

from __future__ import annotations

from derive.algebra.simplify.as_written import (
    plus,
    product,
)
from derive.algebra.simplify.final_form import counted
from derive.algebra.simplify.terms import filled
from derive.calculus.chain import ROOT
from derive.calculus.lexical import base_variable
from derive.calculus.lowering import Lowering
from derive.calculus.working.by_differential import by_traces
from derive.calculus.working.hand_operator import ByScalar, Operator
from derive.calculus.working.hand_rules import rule_name
from derive.calculus.working.last_lines import ending
from derive.calculus.working.rule_lines import chain_of, equalities, lines_of
from derive.calculus.working.vector_rules import ByColumn, ByVector
from derive.core import build
from derive.core.steps import Link, Step
from derive.core.substitute import fresh_local, substitute
from derive.core.tree import Node


def worked(lowering: Lowering, node: Node, result: Node) -> tuple[Step, ...]:
    """The steps from a diff, a grad or a jacobian to its result."""
    expression, variable = map(lowering.lower, node.args)
    if variable.shape.is_matrix and (d := ByVector(lowering, expression, variable)).is_declared(d.behind(expression)):
        return (equalities(("the derivative of ", build.local(d.behind(expression).name)), node, result),)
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
        return (chain_of(node, ending(operator, links, result)),)
    if not variable.is_variable:
        return (equalities((rule_name(expression, base_variable(variable)),), node, result),)
    return by_traces(lowering, node, result)


def by_a_column(lowering: Lowering, node: Node) -> tuple[Step, ...]:
    """The steps of one column of a gradient, which is taken by that column directly."""
    expression, whole = map(lowering.lower, node.args[0].args)
    operator = ByColumn(lowering, expression, build.with_argument(node, 0, whole))
    links = ending(operator, list(lines_of(operator, expression)), result := operator.value(expression))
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
