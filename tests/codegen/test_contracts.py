"""The tables of rules and the runtime, below the public interface."""

import numpy as np
import pytest

from derive.codegen.arrays.array_operations import OPERATIONS
from derive.codegen.runtime.blocks import dot_of
from derive.codegen.writing.expressions import EXPRESSIONS
from derive.codegen.writing.function_body import STATEMENTS
from derive.codegen.writing.runtime_source import helpers, names_in
from derive.syntax.assembly import model_names
from tests.codegen.routes import sheet_of, standalone
from tests.internals import progress

pytestmark = pytest.mark.filterwarnings("error")


def test_every_array_operation_can_be_written():
    assert {*EXPRESSIONS, *STATEMENTS, "variable"} == set(OPERATIONS)


@pytest.mark.parametrize("sizes", [(40, 4001, 40), (4001, 30, 10), (10, 30, 4001), (192, 40, 192), (300, 300, 300)])
def test_products_in_pieces(sizes):
    random = np.random.default_rng(0)
    left, right = random.normal(size=sizes[:2]), random.normal(size=sizes[1:])
    for a, b in ((left, right), (np.asfortranarray(left), right[::-1]), (left[:300], left[:300].T)):
        np.testing.assert_allclose(dot_of(a, b), a @ b, 0, 1e-10)


def test_an_iteration_reports_its_progress_and_is_not_repeated():
    solution, reports = sheet_of("x = 1;;a = iterate(x = x/2 for i in 1..3, j in 1..2);;b = 2*a").solve(numpy=True), []
    with progress.listening(lambda *report: reports.append(report[1:])):
        values = [float(*solution[name].decimal(figures=17)) for name in "ab"]
    assert values == [1 / 64, 1 / 32] and reports == [(0, 3), (1, 3), (2, 3)]


@pytest.mark.parametrize("model", model_names())
def test_it_holds_only_the_helpers_that_it_uses(model):
    source = sheet_of(f"use {model}").code()
    namespace = standalone(f"use {model}")
    assert set(namespace) & set(helpers()) == names_in(source) & set(helpers())
    assert all("Returns :" in namespace[name].__doc__ for name in namespace["__all__"])
    assert max(map(len, source.splitlines())) <= 130
