"""The smallest sheets of the faults that the fuzzer has found, with their true values."""

import pytest

import derive


def sheet(text):
    return derive.parse(text.replace(";;", "\n"))


@pytest.mark.parametrize(
    "text",
    [
        "w = [0.5, -1];; answer = grad(sum(sin(ceil(w'))), w)",
        "w = [0, 2];; answer = grad(sum(sin(sign([1, 2]*w'))), w)",
    ],
)
def test_no_derivative_at_a_jump(text):
    with pytest.raises(derive.SheetError, match="derivative"):
        sheet(text).solve()["answer"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [("sum(vcat(best, 0.5))", ["7.5"]), ("pinv(best)", ["0.1", "0.2"]), ("hcat(best, best)[2, 2]", ["4.0"])],
)
def test_a_formula_through_a_search_of_any_size(expression, expected):
    symbols = "v, z : vector(n);; best = argmin(norm(z - v)^2, z)"
    (formula,) = sheet(f"{symbols};; answer = {expression}").solve()["answer"].exact_entries()
    assert sheet(f"{symbols};; v = [3, 4];; answer = {formula}").solve()["answer"].decimal(1) == expected
