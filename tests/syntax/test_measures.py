"""A length is that of a value that exists, and a size changes only where the sheet says so."""

import pytest

import derive


def answer(text, **options):
    return derive.parse(text.replace(";;", "\n")).solve(**options)["answer"].exact_entries()


@pytest.mark.parametrize("numpy", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("v = [1, 2, 6];;answer = length(v[2..7])", "out of range"),
        ("v = [1, 2, 6];;u = 2*v[0..2];;answer = rows(u)", "out of range"),
        ("answer = length(zeros(-2))", "size cannot be"),
        ("k = 2.5;;answer = cols(eye(k))", "whole number"),
        ("f(a, b) = length(a..b);;answer = f(1, 2.5)", "whole number"),
    ],
)
def test_what_has_no_value_has_no_length(text, message, numpy):
    with pytest.raises(derive.SheetError, match=message):
        answer(text, numpy=numpy)


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("y : vector(n);;y = [1, 2];;answer = at(length(2..n), y = y[y > 9])", "0"),
        ("y : vector(n);;y = [1, 2];;r = length(2..n);;answer = at(r, y = y[y > 9])", "0"),
        ("f(a, b) = length(a..b);;answer = f(1, 3)", "3"),
        ("y : vector(n);;answer = length(y[2..n])", "n - 1"),
    ],
)
def test_lengths(text, length):
    assert answer(text) == [length]


def test_a_scalar_for_a_vector_does_not_shrink_the_other_vectors():
    with pytest.raises(derive.SheetError, match="give w a new value too"):
        answer("t : real;;v, w : vector(n);;f(p) = at(mean(v) + length(w)*mean(w), v = p);;answer = f(t)")
