"""The question: the prose, what is given and defined, and what is asked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from derive.answers.found import open_iteration
from derive.core import build
from derive.core.declared import split_name
from derive.core.dependencies import parts_reached
from derive.core.document import Block, Equations, Heading, Paragraph, Prose
from derive.core.names import split_label
from derive.core.operations import ALL_SEARCHES, APPLICATIONS, DERIVATIVES, SPECTRAL
from derive.core.programme import Programme
from derive.core.sheet import Sheet
from derive.core.steps import Link, Phrase, Step, listed
from derive.core.tree import Node
from derive.explain.phrases import claim_step, in_words
from derive.explain.report.abridging import after_substeps
from derive.explain.report.defining_sentences import defining_sentence
from derive.explain.report.introductions import assumed_parts, declarations, index_ranges
from derive.explain.report.results import size_in_words
from derive.explain.report.sizes_found import sizes_asked
from derive.explain.report.stated_values import definition_steps, given_steps, size_steps
from derive.explain.worked.captions import caption_for, under_shared_captions
from derive.explain.worked.eigen_statements import is_eigenspaces, matrix_of
from derive.explain.worked.programme_names import with_fellow_results

if TYPE_CHECKING:
    from derive.teaching.solution import Solution

_VERBS = (
    "find|compute|calculate|determine|evaluate|estimate|predict|solve|fit|project|derive|obtain|give|write|express|"
    "differentiate|show|prove|verify|minimi[sz]e|maximi[sz]e|work out|carry out|perform|run|"
    r"take \w+ steps?|assign|update|classify"
)
_ASKS = re.compile(rf"\?|(^|[.,;:)$] +|\b(?:and|then|to|hence|now|first) )({_VERBS})\b", re.I)
_END_OF_RUN = Heading(())
_FOUND_IN_WORDS = ("eigenvalues", "eigenvectors", "nullspace", "solutions")


def paper(solution: Solution) -> Iterator[Block]:
    """The question alone: it says nothing of checks, and has every definition that a student needs."""
    sheet = solution.sheet
    yield from map(Prose, sheet.prose)
    yield from setting(solution, _asked(sheet), with_compared=False)
    # A student can't be marked on a number that rests on a condition which the paper leaves out.
    if conditions := [test for answer in solution.answers if answer.digits for test in answer.conditions]:
        from derive.solve.by_hand.write_up import in_words

        yield Paragraph(("Assume that ", *in_words(list(dict.fromkeys(conditions))), "."))
    yield from _request(sheet)
    # The same words for `prove` and `disprove`, which would otherwise give the answer away.
    yield from (claim_step(("Prove or disprove",), claim) for claim in sheet.claims)


def with_working(solution: Solution, runs: list[list[Block]]) -> tuple[list[Block], list[list[Block]]]:
    """The question, and each run of its working. What a model defines is stated where the working first uses it."""
    sheet = solution.sheet
    worked = [block for run in runs for block in (*run, _END_OF_RUN)]
    printed = [_names_in(block, sheet) for block in worked]
    wanted = _asked(sheet) + [outcome.check.subject for outcome in (*solution.checks, *solution.comparisons)]
    wanted += [check.stated for check in sheet.checks] + [condition.node for condition in sheet.assumptions]
    # A definition that has a caption is meant for the page, though nothing uses it.
    unused = {warning.place for warning in sheet.warnings}
    wanted += [entry.node for entry in sheet.definitions.values() if entry.caption and entry.place in unused]
    # A derivative may come out in names that no typed formula leads to.
    names, functions = _mentioned(solution, wanted + [name for found in printed for name in found])
    worked = [block for block in worked if not _restates(block, sheet, wanted[: len(sheet.finds)])]
    printed = [_names_in(block, sheet) for block in worked]
    chains = [block for block in worked if isinstance(block, Step) and block.start]
    # In f = sse = …, both names have their step.
    heads = [node for step in chains for node in (step.start, *[link.node for link in step.links[:-2]])]
    with_steps = {node.name for node in heads if node}
    captions = {block.caption for block in worked if isinstance(block, Step) and not block.start}
    with_steps |= {name for name, entry in sheet.definitions.items() if entry.model and (entry.caption,) in captions}
    # The working of a programme does not restate it.
    with_steps -= {name for name in sheet.definitions if (sheet.formula_or_given(name) or build.ZERO).op == "joint"}
    unneeded: set[str] = set()
    if not sheet.claims:
        functions = [name for name in functions if name not in sheet.functions or not sheet.functions[name].model]
        unneeded = _unneeded(solution, wanted, names)
        names = [name for name in names if name not in unneeded or name in solution.derived.used_givens]
    is_posed = any(map(_ASKS.search, sheet.prose))
    # With no prose to pose it, the question is its definitions, though the working repeats them.
    repeated = {
        name for name in with_steps & sheet.definitions.keys() if not (is_posed or sheet.definitions[name].model)
    }
    last_find = max((find.place.line for find in sheet.finds), default=0)
    early = [part for claim in sheet.claims if claim.place.line < last_find for part in claim.parts]
    repeated |= with_steps.intersection(_mentioned(solution, early)[0])
    # The working finds these in words, under no chain of their own.
    asked = [find.node.name for find in sheet.finds if find.node.op == "name" and is_posed and not early]
    with_steps |= {name for name in asked if (sheet.formula_or_given(name) or build.ZERO).op in _FOUND_IN_WORDS}
    # The working says in words what a loop of any length does.
    for node in (find.node for find in sheet.finds if find.node.op == "name" and not early):
        if (sheet.formula_or_given(node.name) or node).op == "iterate" and open_iteration(solution.value_of(node)):
            unneeded.add(node.name)
    listed_names = [name for name in names if name not in unneeded and name not in with_steps - repeated]
    definitions = list(definition_steps(solution, listed_names, functions, set(listed_names) - repeated))
    definitions = [step if _defined_by(step) in with_steps else _with_caption(sheet, step) for step in definitions]
    # The proofs need every definition, and one that is worked with new values would be there twice.
    remade = {stem for stem, label in (split_label(step.start.name) for step in chains if step.start) if label}
    keep_in_place = sheet.claims or any(step.start and step.start.name in remade for step in definitions)
    body = list(worked if keep_in_place else _interleaved(sheet, worked, printed, definitions))
    used = {name.name for block in (*body, *definitions) for name in _names_in(block, sheet)}
    used |= {free.name for node in wanted for free in node.free}
    sizes = size_steps(sheet, [name for name in names if name in used])
    shown = {free.name for tree in (*wanted, *_trees([*body, *definitions])) for free in tree.free}
    opening = _opening(solution, [name for name in names if name in shown or sheet.claims], functions, is_posed)
    data = _data(sheet, opening, [*given_steps(solution, names, with_compared=True), *sizes], definitions)
    posed = [*map(Prose, sheet.prose), *data, *replacements(sheet), *(() if is_posed else _request(sheet))]
    ends = [at for at, block in enumerate(body) if block is _END_OF_RUN]
    bodies = [body[start + 1 : end] for start, end in pairwise([-1, *ends])]
    return posed, [list(under_shared_captions(map(after_substeps, run))) for run in bodies]


def setting(solution: Solution, wanted: list[Node], with_compared: bool = True) -> Iterator[Block]:
    """The symbols, givens and definitions that the nodes lead to."""
    sheet = solution.sheet
    names, functions = _mentioned(solution, [*wanted, *[condition.node for condition in sheet.assumptions]])
    opening = list(declarations(sheet, names, functions))
    givens = [*given_steps(solution, names, with_compared), *size_steps(sheet, names)]
    yield from _data(sheet, opening, givens, list(definition_steps(solution, names, functions)))


def _opening(solution: Solution, names: list[str], functions: list[str], is_posed: bool) -> list[Block]:
    """The declarations that a worked solution needs."""
    sheet = solution.sheet
    values = [answer.value for answer in solution.answers] + [outcome.value for outcome in solution.checks]
    is_symbolic = bool(sheet.claims) or any(value.is_formula for value in values)
    is_symbolic = is_symbolic or any(answer.is_deduced for answer in solution.answers)
    declared = [name for name in names if sheet.properties(name) or is_symbolic]
    symbols = [name for name in declared if name not in sheet.definitions]
    if is_posed and not sheet.claims and all(sheet.node(n).is_scalar and not sheet.properties(n) for n in symbols):
        declared = []  # That x is a number goes without saying.
    return list(declarations(sheet, declared, functions if is_symbolic else [], " ".join(sheet.prose)))


def _defined_by(step: Step) -> str:
    start = step.start or build.ZERO
    return (start.args[0] if start.op == "index" else start).name


def _with_caption(sheet: Sheet, step: Step) -> Step:
    """A definition with its caption as its reason."""
    entry = sheet.definitions.get(_defined_by(step)) or sheet.functions.get(_defined_by(step))
    if not entry or entry.model or not entry.caption:
        return step
    first, *rest = step.links
    return step._replace(
        links=(first._replace(rule=listed([*filter(None, [first.rule]), (entry.caption,)], last="; ")), *rest)
    )


def _restates(block: Block, sheet: Sheet, asked: list[Node]) -> bool:
    """Whether the block is only a definition of the sheet's own, which belongs with the question."""
    if not isinstance(block, Step) or not block.start or block.substeps or block.start in asked:
        return False
    is_typed = block.start.op == "name" and block.start.name not in sheet.labels
    entry = sheet.definitions.get(block.start.name) if is_typed else None
    return bool(
        entry and not (entry.model or entry.caption) and block.links == (Link("=", entry.formula or block.start),)
    )


def _data(sheet: Sheet, opening: list[Block], givens: list[Step], definitions: list[Step]) -> Iterator[Block]:
    ranges = {part for block in opening for tree in _trees([block]) if tree.op == "declared" for part in tree.args}
    said = {condition for index, (condition, span) in index_ranges(sheet).items() if {index, span} <= ranges}
    conditions = [part for part in assumed_parts(sheet) if part not in said]
    assumed = [Paragraph(("Assume that ", *listed(list(map(in_words, conditions))), "."))] if conditions else []
    # An assumption on the symbols alone goes with them.
    is_early = all(
        part.op not in ("call", "name") or part.name not in {*sheet.definitions, *sheet.functions}
        for each in conditions
        for part in each.walk()
    )
    yield from (*opening, *assumed * is_early)
    sentences = {step: found for step in definitions if (found := defining_sentence(sheet, _defined_by(step)))}
    definitions = [step for step in definitions if step not in sentences]
    model: list[Block] = []
    if sheet.draws:
        from derive.explain.report.stated_model import model_blocks, read_by

        # What the laws read comes before them, and what is asked of them after.
        read = read_by(sheet, sheet.draws)
        later = with_fellow_results(sheet, [step for step in definitions if _defined_by(step) not in read])
        model = [*model_blocks(sheet)]
        if later:
            model += (Paragraph(("Define",)), Equations(tuple(later)))
        definitions = [step for step in definitions if _defined_by(step) in read]
    if others := (*with_fellow_results(sheet, givens), *with_fellow_results(sheet, definitions)):
        yield Paragraph(("Let" if not opening else "Take" if givens else "Define",))
        yield Equations(others)
    yield from model
    yield from map(Paragraph, dict.fromkeys(sentences.values()))
    yield from assumed * (not is_early)


def _asked(sheet: Sheet) -> list[Node]:
    measures = sizes_asked(sheet)
    sought = [measures.get(find.label, find.node) for find in sheet.finds]
    sought += [array for claim in sheet.claims for _, array in claim.measured]
    return [*sought, *[part for claim in sheet.claims for part in claim.parts]]


def _request(sheet: Sheet) -> Iterator[Block]:
    if sheet.finds:
        sizes = {find.label: ("the ", *size) for find in sheet.finds if (size := size_in_words(sheet, find.label))}
        sizes |= {label: ("the size of ", node) for label, node in sizes_asked(sheet).items()}
        sought = dict.fromkeys(sizes.get(find.label) or _sought(find.node) for find in sheet.finds)
        yield Paragraph(("Find ", *listed(list(sought)), "."))


def _sought(node: Node) -> Phrase:
    if node.op in SPECTRAL or is_eigenspaces(node):
        return (f"the {node.name or node.op} of ", matrix_of(node))
    if node.op == "solve" and not node.domain:
        return (node.args[0], " such that ", build.compare("=", *node.args[1:]))
    return (node,)


def _unneeded(solution: Solution, wanted: list[Node], names: list[str]) -> set[str]:
    """Names to leave out: those used only as the variable of a derivative or a search, or cut off by a given."""
    sheet = solution.sheet
    formulas = {name: entry.formula for name in names if (entry := sheet.definitions.get(name)) and entry.formula}
    parts = [part for tree in (*wanted, *formulas.values()) for part in tree.walk()]
    variables = {unknown.name for part in parts if part.op in ALL_SEARCHES for unknown in Programme.of(part).unknowns}
    variables |= {part.args[1].name for part in parts if part.op in DERIVATIVES}
    read = {name for node in wanted for name in solution.derived.depends_on(node)}
    absent = {name for name in names if name not in sheet.definitions} - read - variables
    cut_off = {name for name, formula in formulas.items() if absent & {free.name for free in formula.free}}
    cut_off = cut_off if solution.derived.used_givens else set()
    return {name for name in variables - read if name in sheet.definitions and name not in formulas} | cut_off


def _interleaved(
    sheet: Sheet, worked: Sequence[Block], printed: list[list[Node]], definitions: list[Step]
) -> Iterator[Block]:
    """The working, with each definition that rests on a model moved out of the list to just before its first use."""

    def rests_on_a_model(step: Step) -> bool:
        entries = [sheet.definitions[name.name] for name in _names_in(step, sheet)]
        return any(entry.model and entry.formula and not sheet.is_size(entry.node.name) for entry in entries)

    named = [(step.start.name, step) for step in definitions if step.start and step.start.op == "name"]
    waiting = {name: step for name, step in named if rests_on_a_model(step) and step.lines[-1].op != "joint"}

    # A name's own step gives its definition.
    for block in worked:
        if isinstance(block, Step) and block.start and block.start.name in waiting:
            definitions.remove(waiting.pop(block.start.name))

    def due(names: list[Node]) -> Iterator[Step]:
        for name in names:
            if step := waiting.pop(name.name, None):
                definitions.remove(step)
                yield from due(_names_in(step, sheet))
                definition = sheet.definitions[name.name]
                caption = caption_for(name, definition.formula or name)
                yield step._replace(caption=(definition.caption,) if definition.caption else caption)

    for block, names in zip(worked, printed):
        yield from due(names)
        yield block


def replacements(sheet: Sheet) -> Iterator[Block]:
    for name, model, _, original in sheet.replacements:
        yield Paragraph((f"This sheet replaces the definition of {name} in the model {model}, which is {original}.",))


def _trees(blocks: Sequence[Block]) -> Iterator[Node]:
    """The formulas of steps and paragraphs, in the order in which they are printed."""
    for block in blocks:
        parts = block.text if isinstance(block, Paragraph) else ()
        if isinstance(block, Step):
            yield from _trees(block.substeps)
            parts = (block.start or "", *block.caption, *[link.node for link in block.links])
        yield from (part for part in parts if isinstance(part, Node))


def _names_in(block: Block, sheet: Sheet) -> list[Node]:
    """The sheet's names that a step prints."""
    names = [free for tree in _trees([block]) if isinstance(block, Step) for free in tree.free]
    return [name for name in dict.fromkeys(names) if name.op == "name" and name.name in sheet.definitions]


def _mentioned(solution: Solution, nodes: list[Node]) -> tuple[list[str], list[str]]:
    """The names and the functions that the nodes lead to through typed formulas, in the sheet's order."""
    sheet = solution.sheet
    stated = {name: Node("roots", tuple(filter(None, (d.formula, d.given)))) for name, d in sheet.definitions.items()}
    # A query stands for what it asks, and its own formula belongs to the working.
    roots = (*nodes, *[draw.law for draw in sheet.draws], *sheet.random_assumptions)
    parts = list(parts_reached(Node("roots", roots), {**stated, **sheet.labels}.get))
    names = {part.name for part in parts if part.op == "name" and part.name not in sheet.labels}
    functions = {
        split_name(part.name)[0] for part in parts if part.op in (*APPLICATIONS, "call") and not part.is_built_in
    }
    ordered = dict.fromkeys([*sheet.definitions, *sheet.symbols])
    called = [name for name in (*sheet.functions, *sheet.signatures) if name in functions]
    return [name for name in ordered if name in names], called
