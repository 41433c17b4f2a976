"""The question: the prose, what is given and defined, and what is asked."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from derive.language import build
from derive.language.names import canonical
from derive.language.sheet import Sheet, Symbol
from derive.language.steps import Link, Phrase, Step
from derive.language.tree import Node
from derive.working.document import Block, Equations, Paragraph, Prose
from derive.working.report.phrases import claim_step, listed
from derive.working.report.results import value_links
from derive.working.worked.numbers import has_dots, is_printable, laid_out

if TYPE_CHECKING:
    from derive.working.solution import Solution

_QUOTE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MOST_TABLE_ROWS = 30


def statement(solution: Solution, worked: Sequence[Block] | None = None) -> Iterator[Block]:
    """With no working it is a paper: it says nothing of checks, and has every definition that a student needs."""
    sheet = solution.sheet
    yield from map(Prose, sheet.prose)
    wanted = [*[find.node for find in sheet.finds], *[part for claim in sheet.claims for part in claim.parts]]
    if worked is not None:
        wanted += [outcome.check.subject for outcome in (*solution.checks, *solution.comparisons)]
        wanted += [check.stated for check in sheet.checks]
        # A derivative may come out in names that no typed formula leads to.
        wanted += [name for block in worked if isinstance(block, Step) for name in _names_in(block, sheet)]
    chains = [block for block in worked or () if isinstance(block, Step) and block.start]
    # In f = sse = …, both names have their step.
    with_steps = {
        node.name for step in chains for node in (step.start, *[link.node for link in step.links[:-2]]) if node
    }
    yield from setting(solution, wanted, with_steps, with_compared=worked is not None)
    if worked is not None:
        yield from replacements(sheet)
    if sheet.finds:
        yield Paragraph(("Find ", *listed([(find.node,) for find in sheet.finds]), "."))
    if worked is None:
        # The same words for `prove` and `disprove`, which would otherwise give the answer away.
        yield from (claim_step(("Prove or disprove",), claim) for claim in sheet.claims)


def setting(
    solution: Solution, wanted: list[Node], with_steps: Container[str] = (), with_compared: bool = True
) -> Iterator[Block]:
    """The symbols, givens and definitions that the nodes lead to, but for definitions that get a step of their own."""
    sheet = solution.sheet
    names, functions = _mentioned(solution, [*wanted, *[condition.node for condition in sheet.assumptions]])
    yield from _declarations(solution, names, functions)
    if givens := tuple(_givens(solution, names, with_compared)):
        yield Paragraph(("Given",))
        yield Equations(givens)
    if definitions := tuple(_definitions(solution, names, functions, with_steps)):
        yield Paragraph(("where" if givens else "Let",))
        yield Equations(definitions)
    yield from _sizes(sheet, names, counted_too=not with_steps)
    if sheet.assumptions:
        yield Paragraph(("Assume that ", *listed([(condition.node,) for condition in sheet.assumptions]), "."))


def replacements(sheet: Sheet) -> Iterator[Block]:
    for name, model, _, original in sheet.replacements:
        yield Paragraph((f"This sheet replaces the definition of {name} in the model {model}, which is {original}.",))


def quotes(solution: Solution) -> dict[str, Node]:
    """The value of each name that the prose quotes."""
    sheet, values = solution.sheet, {}
    for name in dict.fromkeys(name for text in (sheet.title, *sheet.prose) for name in _QUOTE.findall(text)):
        if definition := sheet.definitions.get(canonical(name)):
            if definition.given:
                values[name] = _as_given(solution, definition.given)
            else:
                values[name] = value_links(solution, definition.node, solution[name].value)[0].node
    return values


def _names_in(step: Step, sheet: Sheet) -> Iterator[Node]:
    for part in step.substeps:
        yield from _names_in(part, sheet)
    for link in step.links:
        yield from (free for free in link.node.free if free.op == "name" and free.name in sheet.definitions)


def _mentioned(solution: Solution, nodes: list[Node]) -> tuple[list[str], list[str]]:
    """The names and the functions that the nodes lead to through typed formulas, in the sheet's order."""
    sheet, names, functions = solution.sheet, set[str](), set[str]()
    pending = list(nodes)
    while pending:
        for part in pending.pop().walk():
            if part.op == "name" and part.name not in names:
                names.add(part.name)
                definition = sheet.definitions.get(part.name)
                pending += filter(None, (definition.formula, definition.given) if definition else ())
            elif part.op == "apply" or (part.op == "call" and not part.value):
                functions.add(part.name)
    ordered = dict.fromkeys([*sheet.definitions, *sheet.symbols])
    return [name for name in ordered if name in names], [
        name for name in (*sheet.functions, *sheet.signatures) if name in functions
    ]


def _givens(solution: Solution, names: list[str], with_compared: bool) -> Iterator[Step]:
    sheet = solution.sheet
    definitions = [sheet.definitions[name] for name in names if name in sheet.definitions and not sheet.is_size(name)]
    for definition in sorted(definitions, key=lambda entry: (entry.given_place or entry.place).line):
        if definition.given and (with_compared or definition.node.name not in solution.derived.compared_givens):
            shown = _as_given(solution, definition.given)
            forms = [definition.given, shown] if has_dots(shown) else [shown]
            yield Step((), definition.node, tuple(Link("=", form) for form in forms))


def _as_given(solution: Solution, given: Node) -> Node:
    """As it was typed; a table from a file shows its numbers, or its first and last ones."""
    if given.op != "table" or solution.use_numpy:
        return given
    value = solution.evaluator.value(given)

    def entry(i: int, j: int) -> Node:
        (exact,) = value.entry(i, j).fractions() or []
        return _in_full(exact)

    return laid_out(value.rows, value.cols, entry, (_MOST_TABLE_ROWS if value.cols > 1 else 12, 8))


def _in_full(exact: Fraction) -> Node:
    """A table's cell, which is a terminating decimal unless it was typed as a fraction."""
    text = str(Decimal(exact.numerator) / Decimal(exact.denominator))
    return build.decimal(text) if exact.denominator > 1 and Fraction(Decimal(text)) == exact else build.number(exact)


def _definitions(
    solution: Solution, names: list[str], functions: list[str], with_steps: Container[str]
) -> Iterator[Step]:
    sheet = solution.sheet
    for function in (sheet.functions[name] for name in functions if name in sheet.functions):
        if function.body:
            pairs = [part for parameter in function.parameters for part in (parameter, parameter)]
            yield Step((), build.make("call", function.body, *pairs, name=function.name), (Link("=", function.body),))
    formulas = {
        name: definition.formula
        for name in names
        if (definition := sheet.definitions.get(name)) and definition.formula and name not in with_steps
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
            lowered = solution.derived.formula(name) if with_steps else None
            forms.append(lowered if lowered and is_printable(lowered) else None)
            yield Step((), sheet.node(name), tuple(Link("=", form) for form in dict.fromkeys(forms) if form))


def _sizes(sheet: Sheet, names: list[str], counted_too: bool) -> Iterator[Block]:
    """The sizes in the formulas. Beside the working, one that counts a given's rows needs no words."""
    parts: list[Phrase] = []
    for size in (sheet.node(name) for name in names if sheet.is_size(name) and name.isidentifier()):
        count = sheet.bound_size(build.to_size(size))
        owners = [
            (("entries" if symbol.node.shape.is_column else side), symbol.node)
            for name, symbol in sheet.symbols.items()
            for side, extent in zip(("rows", "columns"), symbol.node.shape)
            if extent == build.to_size(size) and name in names and name in sheet.definitions
        ]
        if count is not None and (counted_too or not owners):
            meaning = (f" is the number of {owners[0][0]} of ", owners[0][1]) if owners else ()
            parts.append((build.compare("=", size, build.number(count)), *meaning))
    if parts:
        yield Paragraph(("Here ", *listed(parts), "."))


def _declarations(solution: Solution, names: list[str], functions: list[str]) -> Iterator[Block]:
    """What is known of the symbols that have no value."""
    sheet, kinds = solution.sheet, dict[tuple[Phrase, Phrase], list[Phrase]]()
    for name in names:
        if name in sheet.symbols and not sheet.is_size(name) and name not in sheet.definitions:
            symbol = sheet.symbols[name]
            kinds.setdefault(_kind(sheet, symbol), []).append((symbol.node,))
    parts = [
        (*listed(members), *((" is ", *one) if len(members) == 1 else (" are ", *many)))
        for (one, many), members in kinds.items()
    ]
    parts += [(build.local(name), " is any function") for name in functions if name not in sheet.functions]
    if parts:
        yield Paragraph(("Here ", *listed(parts, "; ", "; "), "."))


def _kind(sheet: Sheet, symbol: Symbol) -> tuple[Phrase, Phrase]:
    """What one such symbol is, and what several are."""
    shape, properties = symbol.node.shape, sorted(symbol.properties)
    if shape.is_scalar:
        adjectives = [word for word in properties if word != "integer"]
        noun = "integer" if "integer" in properties else "number" if adjectives else "real number"
        words = " ".join([*adjectives, noun])
        return (f"{'an' if words[0] == 'i' else 'a'} {words}",), (f"{words}s",)
    rows, cols = (
        build.size_node(side) if (count := sheet.bound_size(side)) is None else build.number(count) for side in shape
    )
    size: Phrase = (" of length ", rows) if shape.is_column else (" of size ", rows, " × ", cols)
    size += (f" ({', '.join(properties)})",) if properties else ()
    one, many = ("a vector", "vectors") if shape.is_column else ("a matrix", "matrices")
    return (one, *size), (many, *size)
