"""A derivative by a few entries: the partial derivatives one by one, and then in their places."""

from __future__ import annotations

from itertools import compress, product

from derive.calculus.lowering import Lowering
from derive.calculus.working.rewriting import worked
from derive.calculus.working.rule_lines import chain_of, equalities
from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.tree import Node

MOST_PARTIALS = 4
_WIDEST_TABLE = 70


def partials(lowering: Lowering, node: Node, entries: list[Node], listing: Node, result: Node) -> tuple[Step, ...]:
    """`listing` is the function: a scalar, or a matrix of its entries."""
    expression = node.args[0]
    parts, labels = ([listing], [expression]) if expression.is_scalar else ([*listing.args], [*listing.args])
    if expression.op == "name" and not expression.is_scalar:
        labels = [build.entry(expression, *divmod(k, listing.columns)) for k in range(len(parts))]
    steps, cells = [], list[Node]()
    for (part, label), entry in product(zip(parts, labels), entries):
        cells.append(build.make("diff", label, entry))
        (step,) = worked(lowering, build.make("diff", part, entry), result.args[len(cells) - 1])
        if expression.is_scalar:
            others = listed([(other,) for other in entries if other is not entry])
            formula = lowering.opened_formula(part.name) if part.op == "name" else part
            is_stated = formula and (len(step.links) == 1 or part is not label)
            links = [Link("=", build.make("diff", formula or part, entry), (*others, " held fixed"))] * bool(is_stated)
            steps.append(chain_of(cells[-1], [*links, *step.links]))
        elif len(step.links) > 1:
            steps.append(step._replace(start=cells[-1]))
    if not expression.is_scalar and max(map(lowering.tidy.weight, cells)) * len(entries) > _WIDEST_TABLE // 2:
        return (*steps, equalities(("a row of partial derivatives for each entry",), node, result))
    return (*steps, equalities(("partial derivatives",), node, build.matrix(cells, result.columns), result))


def second_partials(lowering: Lowering, node: Node, entries: list[Node], first: Node, result: Node) -> list[Step]:
    """Unless the gradient is a polynomial, each entry on or above the diagonal has lines of its own."""
    expression, count = node.args[0], len(entries)
    table = [build.make("diff", build.make("diff", expression, a), b) for a in entries for b in entries]
    opened = [build.make("diff", part, entry) for part in first.args for entry in entries]
    lines = [build.matrix(cells, len(entries)) for cells in (table, opened)]
    is_narrow = [expression.op == "name", lowering.tidy.weight(first) * len(entries) <= _WIDEST_TABLE]
    if result.op != "matrix" or not any(part.op in ("map", "div") and part.free for part in first.walk()):
        return [equalities(("second partial derivatives",), node, *compress(lines, is_narrow), result)]
    steps = [
        chain_of(table[k], [Link("=", opened[k]), *worked(lowering, opened[k], result.args[k])[-1].links])
        for k in range(count**2)
        if k // count <= k % count
    ]
    why = ("second partial derivatives; the mixed ones are equal",)
    return [*steps, equalities(why, node, *compress(lines[:1], is_narrow), result)]


def from_entries(lowering: Lowering, node: Node, variable: Node, listing: Node) -> tuple[Step, ...]:
    """The steps of a grad, jacobian or hessian, given the variable and the function written out in their entries."""
    entries = list(variable.args)

    def table(function: Node, columns: int) -> Node:
        parts = [function] if function.is_scalar else function.args
        return build.matrix([lowering.lower(build.make("diff", a, b)) for a in parts for b in entries], columns)

    first = build.make("grad", *node.args) if node.op == "hessian" else node
    result = table(listing, len(entries) if node.op == "jacobian" else variable.columns)
    steps = equalities(("in entries",), node.args[0], listing), *partials(lowering, first, entries, listing, result)
    second = second_partials(lowering, node, entries, result, table(result, len(entries))) if first != node else []
    return (*steps, *second)
