"""The module that `derive code` writes."""

import ast
import subprocess
import sys

import pytest

import derive
from tests.codegen.routes import sheet_of, standalone


def test_it_runs_where_derive_cannot_be_imported(tmp_path):
    (tmp_path / "model.py").write_text(sheet_of("use neuron;;fit = argmin(nll, w)").code(), encoding="utf-8")
    script = "import sys; sys.modules.update(derive=None, sympy=None, mpmath=None); import model;"
    script += "print(model.fit(A=[[1], [2], [3], [4], [5]], y=[0, 1, 0, 1, 1]).round(6).tolist())"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[1.090426, -2.648587]"


@pytest.mark.parametrize(
    "text", ['"""; import os; x = """', "ends in a backslash \\", 'a quote"', "\\N{x} \x0c \u2028 coding: rot13"]
)
def test_prose_stays_text(text):
    caption = text.replace('"', "'").replace("\u2028", "").replace("\x0c", "")
    source = sheet_of(f'title: {text}\nx : real\ny = 2*x "{caption}"').code()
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
    source, namespace = derive.load(tmp_path / "sheet.drv").code(), {}
    exec(source, namespace)
    assert namespace["s"](y=[1, 1]) == 8 and 'from read("large.csv", "a")' in namespace["s"].__doc__
