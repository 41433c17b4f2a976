"""Each formula in the reports on problems/ reads back from its LaTeX as the same expression."""

import random
from fractions import Fraction
from pathlib import Path

import pytest

import derive
from derive import loading
from derive.core.build import size_node
from derive.core.categories import text_of
from derive.core.operations import DISPLAY_ONLY
from derive.core.steps import Step
from derive.core.tree import WEIGHTED_LOG, Node
from derive.teaching.solution import Solution
from tests.internals import Derived, Evaluator, Value, reader, unparse
from tests.render.samples import Notation, latex

PROBLEMS = Path(__file__).parents[3] / "problems"


def formulas(block):
    if isinstance(block, Node):
        yield block
    elif isinstance(block, tuple):
        # What a step supposes is for the audit, and is not printed.
        for part in block._replace(supposes=()) if isinstance(block, Step) else block:
            yield from formulas(part)


def is_in_the_sheets_terms(sheet, node):
    """A report also has names of its own, such as an index that a sentence introduces, and elided matrices."""
    names = {*sheet.symbols, *sheet.definitions} - sheet.labels.keys()
    is_whole = not any(part.op in DISPLAY_ONLY or part.op in ("table", "groups") for part in node.walk())
    # One result of several, or the multipliers, is described in words.
    is_whole = is_whole and not any(part.goal == "multipliers" or (part.goal and part.args[4:]) for part in node.walk())
    # A call with no bindings is a letter that the report gives to a formula.
    is_whole = is_whole and not any(part.op == "call" and not part.bindings for part in node.walk())
    # A category on its own is a word, and no formula.
    is_whole = is_whole and not (node.op == "number" and text_of(node.value))
    return is_whole and all(variable.op == "name" and variable.name in names for variable in node.free)


def some_values(sheet):
    generator = random.Random(5)
    free = sorted(sheet.symbols.keys() - sheet.definitions.keys())
    values = {name: Value.of(2 + position % 2) for position, name in enumerate(filter(sheet.is_size, free))}
    sizes = Evaluator(Derived(sheet), dict(values))
    for name in sorted(set(free) - values.keys()):
        rows, cols = (int(sizes.value(size_node(size)).fractions()[0]) for size in sheet.node(name).shape)
        values[name] = Value.of([[Fraction(generator.randint(1, 40), 23) for _ in range(cols)] for _ in range(rows)])
    return values


def mismatches(path):
    sheet = loading.parse(path.read_text(), folder=path.parent)
    report = Solution(Derived(sheet)).report()
    notation, evaluator = Notation(report), Evaluator(Derived(sheet), some_values(sheet))
    nodes = [node for node in dict.fromkeys(formulas(report.blocks)) if is_in_the_sheets_terms(sheet, node)]
    assert nodes
    printed = [latex(node, notation) for node in nodes]
    again = reader.parse("\n".join([path.read_text(), *[f"find ${text}$" for text in printed]]), folder=path.parent)
    for node, text, found in zip(nodes, printed, again.finds[-len(nodes) :]):
        if found.node is not node and not agree(evaluator, node, found.node):
            yield f"{unparse(node)} prints as {text}, which reads as {unparse(found.node)}"


def agree(evaluator, node, read):
    try:
        expected = evaluator.value(node)
        numbers = expected.floats()
    except derive.SheetError:
        return True
    try:
        value = evaluator.value(read)
    except derive.SheetError as error:
        # A report says in words that 0 log 0 counts as 0.
        return error.message.endswith("positive number, not 0") and any(
            part.op == "call" and part.name == WEIGHTED_LOG for part in node.walk()
        )
    return value.rows == expected.rows and value.floats() == pytest.approx(numbers, rel=1e-12, abs=1e-40)


@pytest.mark.parametrize("path", sorted(PROBLEMS.rglob("*.drv")), ids=lambda path: path.stem)
def test_the_formulas_of_a_report_read_back(path):
    assert not list(mismatches(path))
