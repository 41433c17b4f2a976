"""The sentence that brings in the symbols: 'Let A ∈ ℝⁿˣⁿ, b ∈ ℝⁿ and λ > 0, where A is symmetric.'"""

from __future__ import annotations

from collections.abc import Iterator

from derive.core import build
from derive.core.document import Block, Paragraph
from derive.core.sheet import Sheet, Symbol
from derive.core.steps import Phrase, listed
from derive.core.tree import Node, Shape

_SIGNS = {"positive": ">", "nonnegative": ">="}


def declarations(sheet: Sheet, names: list[str], functions: list[str]) -> Iterator[Block]:
    """What is known of the symbols that have no value, and of the functions that have no formula."""
    symbols = [sheet.symbols[name] for name in names if name in sheet.symbols and name not in sheet.definitions]
    ranges = _implied_ranges(sheet) | {index: span for index, (_, span) in index_ranges(sheet).items()}
    alike: dict[tuple[str, Node], list[Node]] = {}
    described: dict[tuple[str, str], list[Phrase]] = {}
    for symbol in (symbol for symbol in symbols if not symbol.is_size):
        within = ("∈", ranges[symbol.node]) if symbol.node in ranges else _range(sheet, symbol)
        alike.setdefault(within, []).append(symbol.node)
        if words := _properties(symbol):
            described.setdefault(words, []).append((symbol.node,))
    parts: list[Phrase] = [(Node("declared", (*nodes, bound), sign),) for (sign, bound), nodes in alike.items()]
    for name in (name for name in functions if name not in sheet.functions):
        signature = sheet.signatures[name]
        spaces = [_space(sheet, shape) for shape in (*signature.parameters, signature.result)]
        parts.append((Node("declared", (build.local(name), Node("mapping", tuple(spaces))), ":"),))
    clauses = [(*listed(members), f" {words[len(members) > 1]}") for words, members in described.items()]
    # Commas already part the names that share a space.
    between = "; " if any(len(nodes) > 1 for nodes in alike.values()) else ", "
    if parts:
        yield Paragraph(
            ("Let ", *listed(parts, between), *[", where "] * bool(clauses), *listed(clauses, last=", and "), ".")
        )


def index_ranges(sheet: Sheet) -> dict[Node, tuple[Node, Node]]:
    """For each whole number that is assumed to be at most a size, that assumption and the range that it leaves."""
    ranges = {}
    for condition, _ in sheet.assumptions:
        if condition.op == "compare" and condition.relation in ("<=", ">=") and condition.is_scalar:
            index, last = condition.args[:: 1 if condition.relation == "<=" else -1]
            words = sheet.properties(index.name) if index.op == "name" else frozenset()
            is_whole = last.is_integer and last.value > 2 or last.op == "name" and sheet.is_size(last.name)
            if is_whole and "integer" in words and not words.isdisjoint(_SIGNS):
                ranges[index] = condition, build.span(build.number(int("positive" in words)), last)
    return ranges


def _implied_ranges(sheet: Sheet) -> dict[Node, Node]:
    """The range of each whole number that picks an entry, a row or a column, or that counts an iteration's steps."""
    trees = [entry.formula for entry in sheet.definitions.values() if entry.formula]
    trees += [find.node for find in sheet.finds] + [part for claim in sheet.claims for part in claim.parts]
    found: dict[Node, set[Node]] = {}
    for node in Node("roots", tuple(trees)).walk():
        if node.op == "index":
            for pick, size in zip(node.args[1:], (build.rows(node.args[0]), build.cols(node.args[0]))):
                found.setdefault(pick, set()).add(build.span(build.ONE, size) if pick.op == "name" else pick)
        elif node.op in ("iterate", "iterates"):
            for count in (arg.args[1] for arg in node.args if arg.op == "span" and arg.args[0] is build.ONE):
                if count.op == "name" and sheet.properties(count.name).isdisjoint(_SIGNS):
                    found.setdefault(count, set()).add(Node("space", (), "Z>="))
    return {
        name: spans.pop()
        for name, spans in found.items()
        if name.op == "name" and name.is_scalar and "integer" in sheet.properties(name.name) and len(spans) == 1
    }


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
