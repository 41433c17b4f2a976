"""The givens, sizes and definitions as the question states them, and the values that its prose quotes."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from derive.core import build
from derive.core.names import canonical, is_typed
from derive.core.sheet import Sheet
from derive.core.steps import Link, Step, listed, with_commas
from derive.core.tree import Node
from derive.explain.report.results import value_links
from derive.explain.worked.numerals import is_printable, laid_out

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

_QUOTE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MOST_TABLE_ROWS = 30
# A column of such a length is written across, with a transpose.
_LAID_FLAT = range(5, 13)


def given_steps(solution: Solution, names: list[str], with_compared: bool) -> Iterator[Step]:
    sheet = solution.sheet
    definitions = [sheet.definitions[name] for name in names if name in sheet.definitions and not sheet.is_size(name)]
    for definition in sorted(definitions, key=lambda entry: (entry.given_place or entry.place).line):
        if definition.given and (with_compared or definition.node.name not in solution.derived.compared_givens):
            shown = _as_given(solution, definition.given)
            forms = [definition.given, shown] if shown.contains("dots") else [shown]
            if shown.op == "matrix" and shown.columns == 1 and len(shown.args) in _LAID_FLAT:
                forms[-1] = build.transpose(build.matrix(shown.args, len(shown.args)))
            yield Step((), definition.node, tuple(Link("=", form) for form in forms))


def _as_given(solution: Solution, given: Node) -> Node:
    """A given as it was typed; a table from a file shows its numbers, or its first and last ones."""
    if given.op != "table" or solution.use_numpy:
        return given
    value = solution.evaluator.value(given)

    def entry(i: int, j: int) -> Node:
        (exact,) = value.entry(i, j).fractions() or []
        text = str(Decimal(exact.numerator) / Decimal(exact.denominator))
        # A cell is a terminating decimal unless it was typed as a fraction.
        return build.decimal(text) if exact.denominator > 1 and Fraction(text) == exact else build.number(exact)

    return laid_out(value.rows, value.cols, entry, (_MOST_TABLE_ROWS if value.cols > 1 else 12, 8))


def definition_steps(
    solution: Solution, names: list[str], functions: list[str], lowered: Container[str] = ()
) -> Iterator[Step]:
    sheet = solution.sheet
    for function in (sheet.functions[name] for name in functions if name in sheet.functions):
        if function.body:
            pairs = [part for parameter in function.parameters for part in (parameter, parameter)]
            yield Step((), build.make("call", function.body, *pairs, name=function.name), (Link("=", function.body),))
    formulas = {
        name: definition.formula
        for name in names
        if (definition := sheet.definitions.get(name)) and definition.formula
        if not sheet.is_size(name) or sheet.bound_size(build.to_size(definition.node)) is None
    }
    # f = sse and the definition of sse make one chain.
    aliases = {
        name: formula.name for name, formula in formulas.items() if formula.op == "name" and formula.name in formulas
    }
    for name, formula in formulas.items():
        if name in aliases or name not in aliases.values():
            forms = [formula, formulas.get(aliases.get(name, ""))]
            # Beside the working, a derivative is given as it comes out. On a paper, that is for the student to find.
            taken = solution.derived.formula(name) if name in lowered else None
            forms.append(taken if taken and is_printable(taken) else None)
            links = tuple(Link("=", form) for form in dict.fromkeys(forms) if form)
            yield _by_entries(sheet.node(name), links) or Step((), sheet.node(name), links)


def _by_entries(name: Node, links: tuple[Link, ...]) -> Step | None:
    """Kᵢⱼ = … for i, j = 1, …, n, where a vector or a matrix is defined by a rule for its entries."""
    body, ranges = links[0].node, dict[Node, list[Node]]()
    for kind in ("vcat", "hcat"):
        if body.op == "fold" and body.kind == kind and (ranges or kind == "vcat"):
            index, source, body, condition = body.args
            if source.op != "span" or source.args[0] is not build.ONE or condition is not build.ALWAYS:
                return None
            ranges.setdefault(source.args[1], []).append(index)
    indices = [index for group in ranges.values() for index in group]
    if links[1:] or not indices or not body.is_scalar or len(set(indices)) < len(indices):
        return None
    clauses = [
        (*with_commas(zip(group)), " = 1, " + "…, " * (last is not build.TWO), last) for last, group in ranges.items()
    ]
    return Step((), build.index(name, *indices), (Link("=", body, ("for ", *listed(clauses))),))


def size_steps(sheet: Sheet, names: list[str]) -> Iterator[Step]:
    for size in (sheet.node(name) for name in names if sheet.is_size(name) and is_typed(name)):
        if (count := sheet.bound_size(build.to_size(size))) is not None:
            yield Step((), size, (Link("=", build.number(count)),))


def quotes(solution: Solution, with_comments: bool) -> dict[str, Node]:
    """The value of each name that the prose quotes."""
    sheet, values = solution.sheet, {}
    texts = [sheet.title, *sheet.prose, *(plot.caption for plot in sheet.plots)]
    texts += [comment.message for comment in sheet.comments if with_comments]
    for name in dict.fromkeys(name for text in texts for name in _QUOTE.findall(text)):
        if definition := sheet.definitions.get(canonical(name)):
            if definition.given:
                values[name] = _as_given(solution, definition.given)
            else:
                values[name] = value_links(solution, definition.node, solution[name].value)[0].node
    return values
