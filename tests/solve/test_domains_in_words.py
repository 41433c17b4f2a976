"""A search over part of the line says nothing of the rest."""

import pytest

import derive


@pytest.mark.parametrize(
    ("search", "wanted"),
    [
        ("solutions((p + 1)*(p + 2) = 0, p)", "There is no positive solution."),
        ("solve(p^2 = 4, p)", "take the positive root"),
        ("solutions((p^2 - 1)*(p - 3) = 0, p)", "is not zero"),
        ("argmin(p^3 - 3*abs(p), p)", "take the positive root"),
        ("argmin(p^4 + p^3 - 3*abs(p), p)", "The derivative on the positive numbers is zero only at"),
    ],
)
def test_the_working_names_the_domain(search, wanted):
    assert wanted in " ".join(derive.parse(f"p : positive\nfind {search}").solve().markdown().split())


@pytest.mark.parametrize(
    ("search", "wanted"),
    [
        ("argmin((p + 1)^4, p)", "no minimiser that is positive: its derivative is never zero on the positive numbers"),
        ("solve((p^2 - 1)*(p - 3) = 0, p)", "has 2 positive solutions"),
    ],
)
def test_an_error_names_the_domain(search, wanted):
    with pytest.raises(derive.SheetError, match=wanted):
        derive.parse(f"p : positive\nfind {search}").solve().markdown()


@pytest.mark.parametrize(("equation", "is_only"), [("a*x = 0", False), ("2*x = a", True)])
def test_a_solution_has_a_proviso_where_some_value_of_the_symbols_gives_more(equation, is_only):
    report = str(derive.parse(f"x, a : real\nfind solutions({equation}, x)").solve())
    assert ("provided that a ≠ 0" in report) != is_only
