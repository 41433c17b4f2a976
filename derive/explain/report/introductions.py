"""The sentence that brings in the symbols: 'Let A ∈ ℝⁿˣⁿ, b ∈ ℝⁿ and λ > 0, where A is symmetric.'"""

from __future__ import annotations

import re
from collections.abc import Iterator

from derive.core import build, declared
from derive.core.document import Block, Paragraph
from derive.core.idioms import split_and
from derive.core.queries import whole
from derive.core.sheet import Sheet, Symbol
from derive.core.steps import Phrase, listed
from derive.core.tree import Node, Shape

_SIGNS = {"positive": ">", "nonnegative": ">="}
_COUNTS_STEPS = r"\b([Ss]tep|[Ii]teration|[Ee]poch) \${0}\$|\${0}\$ (steps|iterations|epochs)"


def declarations(sheet: Sheet, names: list[str], functions: list[str], prose: str = "") -> Iterator[Block]:
    """What `prose` leaves to say of the symbols that have no value, and of the functions that have no formula."""
    unsaid = {*sheet.definitions, *sheet.labels, *[whole(part).name for draw in sheet.draws for part in draw.targets]}
    symbols = [sheet.symbols[name] for name in names if name in sheet.symbols and name not in unsaid]
    ranges = _implied_ranges(sheet) | {index: span for index, (_, span) in index_ranges(sheet).items()}
    alike: dict[tuple[str, Node], list[Node]] = {}
    described: dict[tuple[str, str], list[Node]] = {}
    for symbol in (symbol for symbol in symbols if not symbol.is_size):
        within = ("∈", ranges[symbol.node]) if symbol.node in ranges else _range(sheet, symbol)
        alike.setdefault(within, []).append(symbol.node)
        if words := _properties(symbol):
            described.setdefault(words, []).append(symbol.node)
    parts: list[Phrase] = [(Node("declared", (*nodes, bound), sign),) for (sign, bound), nodes in alike.items()]
    for name in (name for name in functions if name not in sheet.functions):
        signature = sheet.signatures[name]
        spaces = [_space(sheet, shape) for shape in (*signature.parameters, signature.result)]
        parts.append((Node("declared", (build.local(name), Node("mapping", tuple(spaces))), ":"),))
        if words_said := declared.described(signature.properties, *dict.fromkeys(declared.PROPERTIES.values())):
            own = (f"has {words_said} entries", f"have {words_said} entries")
            said = (f"is {words_said}", f"are {words_said}") if signature.result.is_scalar else own
            described.setdefault(said, []).append(build.local(name))
    clauses = [
        (*listed(list(zip(members))), f" {words[len(members) > 1]}")
        for words, members in described.items()
        if not all(_is_said(prose, member.name, words[0]) for member in members)
    ]
    # Commas already part the names that share a space.
    between = "; " if any(len(nodes) > 1 for nodes in alike.values()) else ", "
    if parts:
        yield Paragraph(
            ("Let ", *listed(parts, between), *[", where "] * bool(clauses), *listed(clauses, last=", and "), ".")
        )


def index_ranges(sheet: Sheet) -> dict[Node, tuple[Node, Node]]:
    """For each whole number that is assumed to be at most a size, that assumption and the range that it leaves."""
    ranges = {}
    for condition in assumed_parts(sheet):
        if condition.op == "compare" and condition.relation in ("<=", ">=") and condition.is_scalar:
            index, last = condition.args[:: 1 if condition.relation == "<=" else -1]
            words = sheet.properties(index.name) if index.op == "name" else frozenset()
            is_whole = last.is_integer and last.value > 2 or last.op == "name" and sheet.is_size(last.name)
            if is_whole and "integer" in words and not words.isdisjoint(_SIGNS):
                ranges[index] = condition, build.span(build.number(int("positive" in words)), last)
    return ranges


def assumed_parts(sheet: Sheet) -> list[Node]:
    """The assumptions, with each conjunction taken apart."""
    typed = [each.node for each in sheet.assumptions if each.node not in sheet.failures]
    typed += sheet.random_assumptions
    return [part for node in typed for part in split_and(node, build.definite_matrix)]


def _implied_ranges(sheet: Sheet) -> dict[Node, Node]:
    """The range of each whole number that picks an entry, a row or a column, or that counts steps."""
    trees = [entry.formula for entry in sheet.definitions.values() if entry.formula]
    trees += [find.node for find in sheet.finds] + [part for claim in sheet.claims for part in claim.parts]
    nodes = list(Node("roots", tuple(trees)).walk())
    found: dict[Node, set[Node]] = {}
    for node in nodes:
        # A function's parameter picks on behalf of its argument.
        arguments, body = (dict(node.bindings), node.args[0].walk()) if node.op == "call" else ({}, [node])
        for entry in (part for part in body if part.op == "index"):
            for pick, measure in zip(entry.args[1:], (build.rows, build.cols)):
                pick = arguments.get(pick, pick)
                name = pick.args[0] if pick.op == "index" else pick
                if name.op == "name" and name.shape.is_column and pick.is_scalar:
                    size = measure(arguments.get(entry.args[0], entry.args[0]))
                    span = build.span(build.ONE, size)
                    # Of a list of labels, only a loop reads them all.
                    if name is pick or pick.reads_locals:
                        whole = span if name is pick else Node("space", (span, build.rows(name)), "Z")
                        found.setdefault(name, set()).update([whole] * (not size.reads_locals))
    ranges = {name: spans.pop() for name, spans in found.items() if len(spans) == 1}
    for name in (node for node in nodes if node.op == "name" and sheet.properties(node.name) == {"integer"}):
        if name.is_scalar and re.search(_COUNTS_STEPS.format(name.name), " ".join(sheet.prose)):
            ranges.setdefault(name, Node("space", (), "Z>="))
    return {name: within for name, within in ranges.items() if "integer" in sheet.properties(name.name)}


def _is_said(prose: str, name: str, words: str) -> bool:
    """Whether the prose says in so many words, such as 'is symmetric', what the symbol is."""
    letter, quality = rf"\$\\?{re.escape(name)}\$", words.partition(" ")[2]
    return bool(re.search(rf"(?<![Ii]f ){letter} (is|be|has) (an? )?{quality}\b|\b{quality} (matrix )?{letter}", prose))


def _space(sheet: Sheet, shape: Shape, numbers: str = "R") -> Node:
    sides = () if shape.is_scalar else shape[:1] if shape.is_column else shape
    sizes = [
        build.size_node(side) if (count := sheet.bound_size(side)) is None else build.number(count) for side in sides
    ]
    return Node("space", tuple(sizes), numbers)


def _range(sheet: Sheet, symbol: Symbol) -> tuple[str, Node]:
    """What follows the name: ∈ ℝⁿ, or > 0."""
    is_whole = "integer" in symbol.properties
    sign = next((sign for word, sign in _SIGNS.items() if word in symbol.properties), "")
    if symbol.node.is_scalar and sign and not is_whole:
        return sign, build.ZERO
    return "∈", _space(sheet, symbol.node.shape, "Z" + sign * symbol.node.is_scalar if is_whole else "R")


def _properties(symbol: Symbol) -> tuple[str, str] | None:
    """What its range leaves unsaid, in the singular and in the plural."""
    properties = sorted(symbol.properties - {"integer"})
    signs = [word for word in _SIGNS if word in properties][:1]
    adjectives = [word for word in properties if word not in _SIGNS and not word.endswith("rank")]
    nouns = [word for word in properties if word.endswith("rank")]
    if not symbol.node.is_scalar:
        nouns += [f"{word} entries" for word in signs]
    one, many = (
        " and ".join(f"{verb} {' and '.join(words)}" for verb, words in zip(verbs, (adjectives, nouns)) if words)
        for verbs in (("is", "has"), ("are", "have"))
    )
    return (one, many) if one else None
