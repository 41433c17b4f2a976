"""A reading has a rule for each operation that can reach it, and refuses any other."""

import pytest

import derive
from derive.algebra.normal import named_functions, signs, translate
from derive.algebra.normal.normaliser import Normaliser
from derive.algebra.normal.poly import GiveUp
from derive.algebra.properties import existence
from derive.algebra.properties.degree import is_affine
from derive.algebra.properties.sign import sign
from derive.algebra.simplify import simplify
from derive.calculus import differential
from derive.calculus.derived import Derived
from derive.codegen.generated import numeric_value
from derive.codegen.translate import term_rules
from derive.core import build
from derive.core.operations import DERIVATIVES, DISPLAY_ONLY, OPS, PRIMITIVES, SOLVED, SUBSTITUTIONS, Op
from derive.core.tree import Node
from derive.core.unparse import unparse
from derive.exact import primitives
from derive.explain.worked import entry_by_entry, methods
from derive.refute.points import Point
from derive.render.notation import notation
from derive.solve.evaluator import Evaluator
from derive.sympy_bridge import to_sympy
from derive.sympy_bridge.explicit import reading
from derive.syntax import reader

LOWERED = {*DERIVATIVES, "features", "every"}
SELECTORS = {"all", "groups", "batches"}
# For each reading: what it has rules for, and what never reaches it or is refused by it.
TABLES = {
    "shapes": (
        build._SHAPES.keys() & PRIMITIVES.keys(),
        {"number", "pi", "inf", "name", "local", "table", "all", "apply"},
    ),
    "exact": (primitives.RULES, {"every"}),
    "NumPy": (term_rules.RULES, LOWERED | SELECTORS),
    "SymPy": (to_sympy.RULES, set()),
    "audit": (reading.RULES, set()),
    "derivative": (differential.RULES, LOWERED | {"at"}),
    "notation": (notation.RULES.keys() ^ DISPLAY_ONLY.keys(), set()),
    "working": ({*entry_by_entry.RULES, *methods.METHODS}, SELECTORS | {"name", "local", "every"}),
    "prover": (
        {*named_functions.ARITHMETIC, *translate.OF_MATRICES, *translate.RULES},
        {"inf"} | LOWERED | SELECTORS | SUBSTITUTIONS | SOLVED | {"iterate", "iterates", "table", "nullspace"},
    ),
}
X = build.name("x")


@pytest.mark.parametrize("name", TABLES)
def test_each_table_covers_the_primitives(name):
    rules, left_out = TABLES[name]
    assert set(rules) == PRIMITIVES.keys() - left_out


def test_an_operation_with_no_record_cannot_be_made():
    with pytest.raises(KeyError, match="no record"):
        Node("planted", (X,))


@pytest.fixture
def planted(monkeypatch):
    """An operation on x that has a record and a shape, but no rule in any reading."""
    monkeypatch.setitem(OPS, "planted", Op("planted"))
    monkeypatch.setitem(build._SHAPES, "planted", lambda args, *_: args[0].shape)
    return build.make("planted", X)


READINGS = {
    "exact": lambda derived, node: Evaluator(derived).value(node),
    "NumPy": numeric_value,
    "SymPy": lambda derived, node: to_sympy.Translator(derived.sheet).visit(node),
    "audit": lambda derived, node: reading.Formulas(derived, Point({}, {}), 1000).of(node),
    "derivative": lambda derived, node: derived.lower(build.make("diff", node, X)),
    "prover": lambda derived, node: translate.Translator(derived.sheet, Normaliser()).scalar(node),
}


@pytest.mark.parametrize("name", READINGS)
def test_a_reading_refuses_a_new_operation(name, planted):
    derived = Derived(reader.parse("x = 2\nfind x"))
    READINGS[name](derived, build.neg(X))
    with pytest.raises(GiveUp) if name == "prover" else pytest.raises(KeyError, match="planted"):
        READINGS[name](derived, planted)


@pytest.mark.parametrize("statement", ["x = 2\nfind tr(x)", "x : real\nfind tr(x)", "x : real\nprove tr(x) = x"])
def test_no_page_is_printed_for_a_new_operation(statement, planted, monkeypatch):
    make = build.make
    monkeypatch.setattr(build, "make", lambda op, *args, **fields: make({"tr": "planted"}.get(op, op), *args, **fields))
    with pytest.raises(KeyError, match="planted"):
        str(derive.parse(statement).solve())


def test_the_analyses_assume_nothing_of_a_new_operation(planted):
    assert not is_affine(planted, X)
    assert sign(planted, lambda node: signs.POSITIVE if node is X else None) == signs.ANY
    assert [need.test for need in existence.requirements([planted])] == [existence.has_value(planted)]
    assert simplify(planted) is planted


def test_nothing_is_assumed_of_a_new_kind_of_atom():
    ctx = Normaliser()
    p = ctx.atom("planted", ctx.atom("pi").poly).poly
    assert signs.sign(ctx, p) == signs.ANY
    assert not signs.is_total(ctx, p)


def test_words_and_dots_are_unparsed_as_their_text():
    assert unparse(build.add(build.words("this part"), build.dots())) == "this part + ⋯"
