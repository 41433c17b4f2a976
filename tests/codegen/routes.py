"""The three routes to a value, and a comparison of them."""

import mpmath
import numpy as np

from derive.calculus.derived import Derived
from derive.codegen.generated import lambdify, numeric_value
from derive.codegen.module import module_source
from derive.exact.numbers.rounding import Precision
from derive.solve.evaluator import Evaluator
from derive.syntax.reader import parse


def derived_from(text):
    return Derived(parse(text.replace(";;", "\n")))


def generated(text, name="answer", backend="numpy"):
    return lambdify(derived_from(text), name, backend)


def standalone(text):
    namespace = {}
    exec(module_source(derived_from(text)), namespace)
    return namespace


def exact_entries(derived, node):
    """The shape and the entries to 40 places, or None for a formula."""
    value = Evaluator(derived).value(node)
    return None if value.is_formula else ((value.rows, value.cols), value.decimal(Precision(40)))


def assert_agree(derived, node, exact, tolerance=1e-9, digits=30):
    shape, entries = exact
    wanted = np.array(entries, float).reshape(shape)
    scale = 1 + np.abs(wanted).max(initial=0)
    found = numeric_value(derived, node)
    assert found.shape == shape
    np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * scale)
    np.testing.assert_allclose(np.ravel(lambdify(derived, node)()), wanted.ravel(), rtol=0, atol=tolerance * scale)
    if digits:
        with mpmath.workdps(45):
            precise = np.ravel(lambdify(derived, node, "mpmath")())
            assert len(precise) == len(entries)
            for entry, true in zip(precise, entries):
                assert abs(entry - mpmath.mpf(true)) <= scale * mpmath.mpf(10) ** -digits, (entry, true)
