"""What is printed as LaTeX means what the tree means: read back, it has the same value."""

from random import Random

import pytest

import derive
from tests.internals import Derived, Evaluator, reader
from tests.render.random_formulas import GIVENS, formula
from tests.render.samples import Notation, latex, web_latex


def read(text):
    sheet = reader.parse(f"{GIVENS}find {text}")
    node = sheet.finds[0].node
    return node, Evaluator(Derived(sheet)).value(node).floats()


@pytest.mark.parametrize(("spell", "seed"), [(latex, 1), (latex, 2), (web_latex, 3)])
def test_random_formulas_keep_their_values(spell, seed):
    random = Random(seed)
    notation = Notation(within=tuple(definition.node for definition in reader.parse(GIVENS).definitions.values()))
    compared = 0
    for _ in range(120):
        try:
            node, value = read(formula(random, random.choice("SSVM"), random.choice([1, 2, 2, 3])))
        except derive.SheetError:
            continue
        printed = spell(node, notation)
        assert read(f"${printed}$")[1] == pytest.approx(value), printed
        compared += 1
    assert compared > 100
