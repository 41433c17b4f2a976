"""A value as it is finally stated: exact where that is short, and rounded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from derive.algebra.simplify.final_form import jump_conditions, where
from derive.answers.found import Answer, open_iteration
from derive.calculus.working.usual_forms import is_by_selectors
from derive.core import build
from derive.core.categories import text_of
from derive.core.document import Block, Paragraph
from derive.core.errors import SheetError
from derive.core.operations import ALL_SEARCHES, SINGULAR, SUBSTITUTIONS
from derive.core.sheet import Sheet
from derive.core.steps import Link, Phrase, Step
from derive.core.tree import Node
from derive.exact.numbers.rounding import Precision
from derive.exact.numbers.value import Formula, Value
from derive.explain.worked import listings
from derive.explain.worked.formulas import from_assumptions, has_givens, simplified, written_out
from derive.explain.worked.numerals import (
    as_rounded,
    by_degree,
    entries_of,
    exact_number,
    fractions_in,
    is_printable,
    is_surd,
    is_unevaluated,
    laid_out,
    printed_height,
    rational,
    tree_size,
    with_common_factor,
    with_common_root,
    with_literals,
    with_roots_below,
)
from derive.explain.worked.scope import Labels, Scope
from derive.explain.worked.stationary_points import tests_at
from derive.explain.worked.worked_derivatives import with_its_point
from derive.explain.worked.worked_eigenvectors import repeated_eigenvalue
from derive.explain.worked.worked_systems import NO_SOLUTION, solution_family

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

# The nodes in an entry and a row of a closed form, and the digits of a number in it: in a box, and in a key.
_ENTRY_SIZE = {False: 9, True: 36}
_ROW_SIZE = {False: 16, True: 48}
_NUMBER_DIGITS = {False: 8, True: 24}
_DIGITS_AMONG_DECIMALS = 5
_LONG_FORMULA = 16
_MOST_EXACT_ENTRIES = 64
_MEASURES = {"rows": "number of rows of ", "cols": "number of columns of ", "length": "length of "}


def answer_step(solution: Solution, answer: Answer, in_full: bool = False) -> Step:
    """An answer as `name = exact ≈ rounded`. `in_full`, for a key, allows longer exact forms than a box does."""
    root = _root(solution)
    label = root.shown(answer.node) if not solution.use_numpy else answer.node
    if answer.law:
        stated, parameters = answer.law
        lines = [answer_step(solution, parameter, in_full).links for parameter in parameters]
        chosen = [links[-1] if parameter.value.is_formula else links[0] for links, parameter in zip(lines, parameters)]
        relation = "=" if all(link.relation == "=" for link in chosen) else "≈"
        return Step((), label, (Link(relation, build.rebuild(stated, [link.node for link in chosen])),))
    if isinstance(answer.value, Formula) and (entry := solution.derived.typical_entry(answer.node)):
        return Step((), entry.start, (Link("=", entry.links[-1].node),))
    label = with_its_point(solution.derived, label)
    if not solution.use_numpy and listings.is_list(solution.derived, answer.node, answer.value):
        return Step((), _as_list(solution, answer, in_full))
    if size := size_in_words(solution.sheet, answer.name):
        label = listings.phrase(*size)
    formula = _solution_set(solution, answer.node)
    columns = listings.columns_of(root, formula.args[0]) if formula else 1
    if formula and (family := solution_family(root, answer.value, root.in_decimals(answer.node), columns)):
        return Step((), label if label.op == "name" else formula.args[0], (Link("=", family),))
    if formula and not answer.value.is_formula and not answer.value.rows:
        return Step((), label, (Link("=", NO_SOLUTION),))
    if formula and not answer.value.is_formula and answer.value.rows == 1 and label.op != "name":
        point = Value(answer.value.cols // columns, columns, answer.value.cells)
        return Step((), formula.args[0], value_links(solution, answer.node, point, in_full))
    links = value_links(solution, answer.node, answer.value, in_full)
    value = answer.value
    return stated_step((), label, links if in_full or value.is_formula else _for_a_box(solution, answer.node, links))


def size_in_words(sheet: Sheet, typed: str) -> Phrase:
    """What `rows(A)` asks for, as the checker has put the size itself in its place. Nothing for any other text."""
    if not (size := re.fullmatch(r"(rows|cols|length)\((\w+)\)", typed)):
        return ()
    is_space = size[1] == "cols" and (sheet.formula_or_given(size[2]) or build.ZERO).op == "nullspace"
    return ("dimension of " if is_space else _MEASURES[size[1]], build.local(size[2]))


def _for_a_box(solution: Solution, node: Node, links: tuple[Link, ...]) -> tuple[Link, ...]:
    if len(links) == 1 or not _is_worth_a_box(exact := links[0].node, _root(solution).in_decimals(node)):
        return links[-1:]
    # A matrix of small fractions is not boxed a second time in decimals.
    is_small = not exact.contains("map", "pow", "pi") and all(part.denominator < 100 for part in fractions_in(exact))
    is_small = is_small or (is_surd(exact, False) and not solution.asks_for_digits)
    return links[:1] if not exact.is_scalar and (is_small or links[-1].relation == "=") else links


def _as_list(solution: Solution, answer: Answer, in_full: bool) -> Node:
    """x = 0 (a local maximum) or x = 4/3 (a local minimum)."""
    derived, root, node, value = solution.derived, _root(solution), answer.node, answer.value
    formula = derived.formula_of(node)
    equation = (build.compare("=", *formula.args[1:]),) if formula.op == "solutions" else ()
    if not value.rows:
        return listings.phrase(*equation, f" has no {formula.domain or 'real'} solution")
    remarks: list[Phrase] = [(f" ({test.kind})",) if test.kind else () for test in tests_at(root, formula, value)]
    if listings.is_tabulation(derived, formula) and (unknown := listings.unknown_of(derived, formula.args[1])):
        points = [value_links(solution, node, point)[:1] for point in root.value(formula.args[1]).entries()]
        remarks = [(" at ", listings.item(unknown, point)) for point in points]
    items = []
    for row, label in enumerate(listings.labels_of(derived, node, value.rows)):
        cells = value.cells[row * value.cols : (row + 1) * value.cols]
        columns = listings.columns_of(root, label)
        links = value_links(solution, node, Value(value.cols // columns, columns, cells), in_full)
        links = links if in_full else _for_a_box(solution, node, links)
        items.append(listings.item(label, links, *(remarks[row] if remarks else ())))
    whole = listings.joined(derived, node, items)
    is_ambiguous = node.op == "solutions" and listings.has_rival(derived, node)
    return listings.phrase(*equation, " for ", whole) if is_ambiguous else whole


def _solution_set(solution: Solution, node: Node) -> Node | None:
    formula = solution.derived.typed(node.name) if node.op == "name" else node
    return formula if formula and formula.op == "solutions" and not formula.args[0].is_scalar else None


def _is_worth_a_box(form: Node, decimals: bool) -> bool:
    """Whether a teacher would box the exact form too: a fraction or a root, but not 1/(1 + e^−3.1) or 0.3272405."""
    parts = list(form.walk())
    if decimals:
        return is_surd(form, decimals) or all(
            part.op != "map" and not part.digits and part.value.denominator < 100 for part in parts
        )
    return form.is_scalar or all(part.op != "map" or part.function == "sqrt" for part in parts)


def stated_step(caption: Phrase, label: Node, links: tuple[Link, ...]) -> Step:
    """The step `label = …`, without a link that would only repeat the label."""
    written = with_literals(label, decimals=False)
    return Step(caption, label, tuple(link for link in links if link.node not in (label, written)) or links)


def value_links(
    solution: Solution, node: Node, value: Value, in_full: bool = False, precision: Precision | None = None
) -> tuple[Link, ...]:
    """What follows the name: `= 1/3 ≈ 0.3333`."""
    if value.is_formula:
        *forms, final = _formulas(solution, node, value)
        conditions = jump_conditions(solution.sheet, value.unsimplified() or final)
        return (*[Link("=", form) for form in forms], Link("=", final, where(conditions)))
    precision = precision or solution.precision
    most = (1000, 1000) if min(value.rows, value.cols) == 1 else (30, 30)
    is_exact = True

    def rounded(i: int, j: int) -> Node:
        nonlocal is_exact
        entry = value.entry(i, j)
        exact = None if solution.use_numpy else rational(entry)
        number = as_rounded(entry, precision, exact)
        is_exact = is_exact and (number.value == exact or bool(text_of(number.value)))
        return number

    digits = laid_out(value.rows, value.cols, rounded, most)
    if is_exact and all(entry.op != "number" or entry.is_integer for entry in entries_of(digits)):
        return (Link("=", laid_out(value.rows, value.cols, lambda i, j: _exact(value.entry(i, j), False), most)),)
    last = Link("=" if is_exact else "≈", digits)
    if solution.use_numpy or value.rows * value.cols > _MOST_EXACT_ENTRIES:
        return (last,)
    decimals = _root(solution).in_decimals(node)
    form = None if is_exact and decimals else _closed_form(value, decimals, in_full)
    form = with_roots_below(form) if form and _root(solution).divides_by_lengths else form
    return (last,) if form is None else (Link("=", form), last)


def basis_remarks(solution: Solution) -> Iterator[Block]:
    """A remark for each answer that rests on eigenvectors of a repeated eigenvalue, which are not unique."""
    parts = solution.derived.parts(*[answer.node for answer in solution.answers])
    for basis in dict.fromkeys(part for part in parts if part.op == "eigenvectors"):
        try:
            remark = repeated_eigenvalue(solution.value_of(build.make("eigenvalues", *basis.args)))
        except SheetError:
            continue  # Inside a loop or a function, the matrix has no one value.
        if remark:
            yield Paragraph(remark)


def _root(solution: Solution) -> Scope:
    return Scope(solution.derived, solution.evaluator, Labels())


def _exact(entry: Value, decimals: bool) -> Node:
    exact = rational(entry)
    assert exact is not None
    return exact_number(exact, decimals)


def _closed_form(value: Value, decimals: bool, in_full: bool) -> Node | None:
    if value.fractions() is None:
        form = value.written(2 * _ENTRY_SIZE[in_full])
        form = form and with_literals(form, decimals)
    else:
        form = laid_out(value.rows, value.cols, lambda i, j: _exact(value.entry(i, j), decimals), (64, 64))
    if form is None or is_unevaluated(form) or tree_size(form) > _ROW_SIZE[in_full] * value.rows:
        return None
    if any(tree_size(entry) > _ENTRY_SIZE[in_full] for entry in entries_of(form)):
        return None
    digits = _NUMBER_DIGITS[in_full] if in_full or not decimals else _DIGITS_AMONG_DECIMALS
    if any(printed_height(part) >= 10**digits for part in fractions_in(form)):
        return None
    return with_common_root(with_common_factor(form))


def _formulas(solution: Solution, node: Node, value: Value) -> list[Node]:
    """Where no number was given, the formula in the sheet's own names is the answer that a course wants."""
    derived = solution.derived
    if chain := from_assumptions(derived, node, value) or simplified(derived, node, value):
        return [chain.links[-1].node]
    form = open_iteration(solution.value_of(node)) if node in [answer.node for answer in solution.answers] else None
    if form and not form.contains(*ALL_SEARCHES):
        from derive.prove.recurrences import without_iterations

        return [with_literals(without_iterations(derived, form)[0], _root(solution).in_decimals(node))]
    own = (derived.meaning(node.name) if node.op == "name" else None) or derived.lower(node)
    if own.op in ("hcat", "vcat") and not is_printable(own) and 0 < value.rows * value.cols <= _MOST_EXACT_ENTRIES:
        # Blocks that are too long together are still stated, entry by entry, in place of their own definition.
        cells = [value.entry(i, j).exact() for i in range(value.rows) for j in range(value.cols)]
        if all(cell and is_printable(cell) for cell in cells):
            return [build.matrix(map(derived.final_form, filter(None, cells)), value.cols)]
    own = own if is_printable(own) else (node.op == "name" and derived.typed(node.name)) or node
    form = value.exact()
    has_numbers = has_givens(derived, node)
    if form is None and own is node and not is_printable(derived.lower(node)):
        return [build.words("a formula too long to print")]
    # The names made on the way to a query's answer are no part of it.
    is_query = any(free.name in solution.sheet.labels for free in own.free)
    is_long = form is None or tree_size(derived.final_form(form)) > _LONG_FORMULA * (1 + (own is node))
    if form is None or (isinstance(value, Formula) and is_long and not (has_numbers or is_query) and own.op != "at"):
        return [derived.final_form(own)]
    is_open = own.contains(*SUBSTITUTIONS, *ALL_SEARCHES, "iterate") or (form.op == "matrix" and is_by_selectors(own))
    form = by_degree(with_literals(derived.final_form(form), _root(solution).in_decimals(node)))
    if has_numbers or is_open or is_query or own is node or (own.op in SINGULAR and form.op == "matrix"):
        return [form]
    if written_out(derived, own, value) is None:
        return [derived.final_form(own)]
    return [derived.final_form(own), form] if any(derived.meaning(free.name) for free in own.free) else [form]
