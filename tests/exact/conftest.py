import mpmath
import pytest


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(120):
        yield
