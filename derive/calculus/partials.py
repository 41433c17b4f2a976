"""A derivative by a few entries: the partial derivatives one by one, and then in their places."""

from __future__ import annotations

from itertools import compress, product

from derive.calculus.by_entries import Entries
from derive.calculus.lowering import Lowering
from derive.calculus.rewriting import Differentials, chain_of, equalities, worked
from derive.calculus.usual_forms import is_by_selectors
from derive.core import build
from derive.core.steps import Link, Step, listed
from derive.core.substitute import fresh_local
from derive.core.tree import Node

MOST_PARTIALS = 4
_WIDEST_TABLE = 70


def partials(lowering: Lowering, node: Node, entries: list[Node], listing: Node, result: Node) -> tuple[Step, ...]:
    """`listing` is the function: a scalar, or a matrix of its entries."""
    expression = node.args[0]
    parts = labels = [listing] if expression.is_scalar else list(listing.args)
    if expression.is_scalar:
        labels = [expression]
    elif expression.op == "name":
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


def second_partials(lowering: Lowering, node: Node, entries: list[Node], first: Node, result: Node) -> Step:
    expression = node.args[0]
    table = [build.make("diff", build.make("diff", expression, a), b) for a in entries for b in entries]
    opened = [build.make("diff", part, entry) for part in first.args for entry in entries]
    lines = [build.matrix(cells, len(entries)) for cells in (table, opened)]
    is_narrow = [expression.op == "name", lowering.tidy.weight(first) * len(entries) <= _WIDEST_TABLE]
    return equalities(("second partial derivatives",), node, *compress(lines, is_narrow), result)


def typical_entry(lowering: Lowering, node: Node) -> Step | None:
    """∂fᵢ/∂Wₖₗ, for a column's Jacobian by a matrix that has no formula but a stack of selectors."""
    if node.op != "jacobian" or node.args[1].op != "name" or not node.args[0].shape.is_column:
        return None
    (function, x), sheet = node.args, lowering.sheet
    if function.is_scalar or x.shape.is_column or x.shape.is_row or not is_by_selectors(lowering.lower(node)):
        return None
    taken = [build.local(name) for name in (*sheet.symbols, *sheet.definitions)]
    i, j, k, last = (fresh_local(letter, node, *taken) for letter in "ijkl")
    partial = build.make("diff", build.index(function, i), build.index(x, k, last))
    d, result = Differentials(lowering, lowering.lower(function), x), lowering.lower(partial)
    formula = d.behind(d.chain.expression)
    if d.is_affine(formula) and (written := Entries(d, (j,)).of(formula, i, build.ONE)):
        first = Link("=", build.with_argument(partial, 0, written), ("in entries",))
        return chain_of(partial, [first, Link("=", result, ("all the other terms are 0",))])
    return worked(lowering, partial, result)[-1]


def from_entries(lowering: Lowering, node: Node, variable: Node, listing: Node) -> tuple[Step, ...]:
    """The steps of a grad, jacobian or hessian, given the variable and the function written out in their entries."""
    entries = list(variable.args)

    def table(function: Node, columns: int) -> Node:
        parts = [function] if function.is_scalar else function.args
        return build.matrix([lowering.lower(build.make("diff", a, b)) for a in parts for b in entries], columns)

    first = build.make("grad", *node.args) if node.op == "hessian" else node
    result = table(listing, len(entries) if node.op == "jacobian" else variable.columns)
    steps = equalities(("in entries",), node.args[0], listing), *partials(lowering, first, entries, listing, result)
    if node.op == "hessian":
        return (*steps, second_partials(lowering, node, entries, result, table(result, len(entries))))
    return steps
