"""The three routes to a value, and a comparison of them."""

import mpmath
import numpy as np

import derive
from derive.core.categories import code_of


def sheet_of(text):
    return derive.parse(text.replace(";;", "\n"))


def generated(text, name="answer", backend="numpy"):
    return sheet_of(text).lambdify(name, backend)


def standalone(text):
    namespace = {}
    exec(sheet_of(text).code(), namespace)
    return namespace


def exact_entries(sheet, name):
    """The shape and the entries to 40 places, or None for a formula."""
    answer = sheet.solve()[name]
    entries = answer.decimal(40)
    return None if entries is None else (answer.shape, entries)


def assert_agree(sheet, name, exact, tolerance=1e-9, digits=30):
    shape, entries = exact
    if entries and all(entry.isalpha() for entry in entries):
        # Generated code gives the number that stands for a category.
        assert sheet.solve(numpy=True)[name].decimal() == entries
        for backend in ("numpy", "mpmath"):
            assert list(np.ravel(sheet.lambdify(name, backend)())) == list(map(code_of, entries))
        return
    wanted = np.array(entries, float).reshape(shape)
    scale = 1 + np.abs(wanted).max(initial=0)
    found = sheet.solve(numpy=True)[name]
    assert found.shape == shape
    np.testing.assert_allclose(
        np.array(found.decimal(figures=17), float), wanted.ravel(), rtol=0, atol=tolerance * scale
    )
    np.testing.assert_allclose(np.ravel(sheet.lambdify(name)()), wanted.ravel(), rtol=0, atol=tolerance * scale)
    if digits:
        with mpmath.workdps(45):
            precise = np.ravel(sheet.lambdify(name, "mpmath")())
            assert len(precise) == len(entries)
            for entry, true in zip(precise, entries):
                assert abs(entry - mpmath.mpf(true)) <= scale * mpmath.mpf(10) ** -digits, (entry, true)
