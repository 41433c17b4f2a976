"""Substitution respects scopes."""

from derive.core.substitute import unfold
from tests.internals import checked, unparse


def unfolded(text):
    sheet = checked(text)

    def meaning(name):
        definition = sheet.definitions.get(name)
        return definition and (definition.given or definition.formula)

    return unfold(sheet.finds[0].node, meaning)


def test_an_argument_is_not_captured_by_an_index_of_the_body():
    node = unfolded("f(a) = sum(a*i for i in 1..3)\nfind sum(f(i) for i in 1..2)")
    assert unparse(node) == "sum(sum(i*j for j in 1..3) for i in 1..2)"


def test_an_index_is_not_seen_by_a_definition():
    assert unparse(unfolded("t : real\ny = 2*t\nfind sum(y*t for t in 1..3)")) == "sum(2*t*t1 for t1 in 1..3)"


def test_at_reaches_through_definitions_and_changes_all_at_once():
    assert unparse(unfolded("a, b : real\ny = a - b\nfind at(y, a = b, b = a)")) == "b - a"


def test_the_variable_of_a_search_keeps_no_given_value():
    assert unparse(unfolded("w = 5\nc = 2\nf = (w - c)^2\nfind argmin(f, w)")) == "argmin((w - 2)^2, w)"


def test_sizes_follow_the_values():
    node = unfolded("use regression\nfind at(mse, X = [[1, 2, 3]], y = [1, 2, 3], w = 2)")
    assert unparse(node).endswith("/(2*3)")
