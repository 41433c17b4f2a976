"""Solutions, candidates and their values are held as columns, but a person lists them: x = 0 or x = 4/3."""

from __future__ import annotations

from collections.abc import Sequence

from derive.calculus.derived import Derived
from derive.core import build
from derive.core.idioms import selecting_mask
from derive.core.steps import Link, Step, listed
from derive.core.substitute import fresh_local
from derive.core.tree import Node
from derive.exact.numbers.value import Value
from derive.explain.worked.calculation import Calculation, Chain
from derive.explain.worked.numerals import laid_out
from derive.explain.worked.scope import Scope

_MOST_LISTED = 8


def unknown_of(derived: Derived, node: Node) -> Node | None:
    """The unknown whose values the node lists: as solutions, with others beside them, or as a choice among those."""
    formula = derived.formula_of(node)
    if formula.op == "solutions":
        return formula.args[0]
    parts = formula.args if formula.op == "vcat" else formula.args[:1] if is_selection(formula) else ()
    return next((found for part in parts if (found := unknown_of(derived, part)) and found.is_scalar), None)


def columns_of(scope: Scope, unknown: Node) -> int:
    """How many columns a solution has. `solutions` holds a matrix in one row, row after row."""
    return 1 if unknown.shape.is_column else scope.integers(build.cols(unknown))[0]


def is_selection(formula: Node) -> bool:
    return formula.op == "index" and formula.shape.is_column and selecting_mask(formula.args[1]) is not None


def is_tabulation(derived: Derived, formula: Node) -> bool:
    """Whether the formula has a number for each of a list of points."""
    is_loop = formula.op == "fold" and formula.kind == "vcat" and formula.args[3] is build.ALWAYS
    return is_loop and formula.args[2].is_scalar and unknown_of(derived, formula.args[1]) is not None


def is_list(derived: Derived, node: Node, value: Value) -> bool:
    formula = derived.formula_of(node)
    if value.is_formula or value.rows > _MOST_LISTED:
        return False
    if formula.op == "solutions":
        return formula.args[0].is_scalar or value.rows > 1
    is_known = unknown_of(derived, formula) or is_tabulation(derived, formula)
    is_known = is_known or (is_selection(formula) and marks_the_best(derived, selecting_mask(formula.args[1])))
    return bool(value.rows and is_known) and (node.op == "name" or unknown_of(derived, formula) is not None)


def marks_the_best(derived: Derived, mask: Node | None) -> bool:
    """v = max(v)."""
    sides = [derived.formula_of(side) for side in mask.args] if mask and mask.relation == "=" else []
    return any(side.op == "reduce" and side.kind in ("max", "min") for side in sides)


def labels_of(derived: Derived, node: Node, count: int) -> list[Node]:
    """What each item is called. Its name is numbered if the sheet numbers it, or if the unknown would not do."""
    formula, unknown = derived.formula_of(node), unknown_of(derived, node)
    if node.op != "name":
        return [unknown or node] * count
    sheet = derived.sheet
    trees = [*[entry.formula for entry in sheet.definitions.values()], *[find.node for find in sheet.finds]]
    trees += [part for claim in sheet.claims for part in claim.parts]
    picks = [part for tree in trees if tree for part in tree.walk() if part.op == "index" and part.args[0] is node]
    if not any(pick.args[1].op == "number" for pick in picks) and not is_tabulation(derived, formula):
        # The unknown of a characteristic equation is only a letter.
        is_named = formula.op == "solutions" and (
            any(part.op == "det" for part in derived.parts(formula)) or has_rival(derived, formula)
        )
        if is_selection(formula) or (is_named and count == 1):
            return [node] * count
        if unknown and not is_named:
            return [unknown] * count
    column = build.ONE if node.shape.is_column else build.ALL
    items = [build.index(node, build.number(row + 1), column) for row in range(count)]
    return [item if item.is_scalar else build.transpose(item) for item in items]


def has_rival(derived: Derived, search: Node) -> bool:
    """Whether the sheet asks for the solutions of another equation in the same unknown."""
    asked = [derived.formula_of(find.node) for find in derived.sheet.finds]
    return any(other.op == "solutions" and other is not search and other.args[0] is search.args[0] for other in asked)


def phrase(*parts: str | Node, name: str = "") -> Node:
    return Node("phrase", tuple(build.words(part) if isinstance(part, str) else part for part in parts), name)


def item(label: Node, links: Sequence[Link], *remark: str | Node) -> Node:
    return phrase(label, *[part for link in links for part in (link.relation, link.node)], *remark)


def joined(derived: Derived, node: Node, items: Sequence[Node]) -> Node:
    """The items as alternatives, or one after another."""
    are_alternatives = len({entry.args[0] for entry in items}) == 1 and derived.formula_of(node).op != "vcat"
    parts = listed([(entry,) for entry in items], last=" or " if are_alternatives else ", ")
    return phrase(*parts, name=node.name if node.op == "name" else "")


def stated_in_symbols(label: Node, answer: Node) -> tuple[Node, Link]:
    """A rank, or a null space that is {0} or that of one row."""
    if answer.op not in ("nullspace", "zeros"):
        return label, Link("=", answer)
    if answer.op == "zeros":
        return label, Link("=", build.words("{0}"))
    row = answer.args[0]
    x = fresh_local("x", row, shape=build.transpose(row).shape)
    return label, Link("=", phrase("{", x, " : ", build.compare("=", build.times(row, x), build.ZERO), "}"))


class Listing(Calculation):
    """The step for a list. It does not repeat the items that the lines above it have given."""

    def step(self) -> Step:
        task, result, derived = self.task, self.result, self.task.scope.derived
        node = task.label if task.label.op == "name" else task.node
        labels, (rows, cols) = labels_of(derived, node, result.size[0]), result.size
        is_given = task.node.op == "solutions" and labels[:1] in ([], [task.node.args[0]])
        is_given = is_given and (result.stays_exact or not result.is_quoted_rounded)
        items = []
        for row in range(0 if is_given or (task.node.op == "fold" and self.recipe) else rows):
            chain = Chain(labels[row])
            if result.has_closed_form and (result.stays_exact or not result.decimals):
                chain.add(True, laid_out(cols, 1, lambda j, _, row=row: result.quoted(row, j, True)[0]))  # type: ignore[misc]
            if not chain.links or (result.is_quoted_rounded and not result.stays_exact):
                is_exact = all(result.is_unrounded(row, j) for j in range(cols))
                chain.add(is_exact, laid_out(cols, 1, lambda j, _, row=row: result.rounded(row, j)))  # type: ignore[misc]
            items.append(item(labels[row], chain.links))
        return Step(task.caption, joined(derived, node, items))
