"""The module that `derive code` writes."""

import ast
import subprocess
import sys

import pytest

from derive.calculus.derived import Derived
from derive.codegen.module import module_source
from derive.codegen.writing.runtime_source import helpers, names_in
from derive.syntax.assembly import model_names
from derive.syntax.reader import load
from tests.codegen.routes import derived_from, standalone


def test_it_runs_where_derive_cannot_be_imported(tmp_path):
    (tmp_path / "model.py").write_text(
        module_source(derived_from("use neuron;;fit = argmin(nll, w)")), encoding="utf-8"
    )
    script = "import sys; sys.modules.update(derive=None, sympy=None, mpmath=None); import model;"
    script += "print(model.fit(A=[[1], [2], [3], [4], [5]], y=[0, 1, 0, 1, 1]).round(6).tolist())"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[1.090426, -2.648587]"


@pytest.mark.parametrize("model", model_names())
def test_it_holds_only_the_helpers_that_it_uses(model):
    source = module_source(derived_from(f"use {model}"))
    namespace = standalone(f"use {model}")
    assert set(namespace) & set(helpers()) == names_in(source) & set(helpers())
    assert all("Returns :" in namespace[name].__doc__ for name in namespace["__all__"])
    assert max(map(len, source.splitlines())) <= 130


@pytest.mark.parametrize(
    "text", ['"""; import os; x = """', "ends in a backslash \\", 'a quote"', "\\N{x} \x0c \u2028 coding: rot13"]
)
def test_prose_stays_text(text):
    caption = text.replace('"', "'").replace("\u2028", "").replace("\x0c", "")
    source = module_source(derived_from(f'title: {text}\nx : real\ny = 2*x "{caption}"'))
    tree = ast.parse(source.encode())
    assert ast.get_docstring(tree).splitlines()[0].split() == text.split()
    assert not any(isinstance(node, ast.Import) and node.names[0].name == "os" for node in ast.walk(tree))


def test_a_definition_cannot_hide_what_the_helpers_need():
    module = standalone("x = [3, 1];;len = x + 1;;np = len[x[2]];;lambda = 2*np;;as_vector = lambda;;find x[1] + np")
    assert module["__all__"] == ["len_", "np_", "lambda_", "as_vector_", "answer_1"]
    assert module["as_vector_"]() == 8 and module["answer_1"](x=[5, 1]) == 11


def test_a_small_table_is_copied_and_a_large_one_is_passed(tmp_path):
    for name, count in (("small", 3), ("large", 10_001)):
        (tmp_path / f"{name}.csv").write_text("a\n" + "2\n" * count)
    (tmp_path / "sheet.drv").write_text('x = read("small.csv", "a")\ny = read("large.csv", "a")\ns = sum(x) + sum(y)')
    source, namespace = module_source(Derived(load(tmp_path / "sheet.drv"))), {}
    exec(source, namespace)
    assert namespace["s"](y=[1, 1]) == 8 and 'from read("large.csv", "a")' in namespace["s"].__doc__
