"""What a plot line draws."""

import numpy
import pytest

import derive
from derive.explain.plot_data import figure
from derive.render import figures as drawing
from derive.syntax.checker.plots import DATA, FIELDS


def drawn(text):
    solution = derive.parse(text).solve()
    return figure(solution, solution.sheet.plots[0]), solution.report("key")


def test_each_layer_can_be_drawn():
    assert set(drawing._LAYERS) == {*FIELDS, *DATA, "masses"}


def test_a_field_varies_the_entries_that_are_its_axes_and_holds_the_rest():
    (series,) = drawn("w = [5, 6, 7]\nL = w[1] + 10*w[2] + w[3]^2\nplot L for w[3] in 0..2, w[1] in -1..1")[0].series
    across, up = numpy.meshgrid(*series.data["ticks"])
    assert (across.min(), across.max(), up.min(), up.max()) == (0, 2, -1, 1)
    numpy.testing.assert_allclose(series.data["heights"], up + 60 + across**2)


@pytest.mark.parametrize("curve", ["log(x)", "diff(log(x), x)", "diff(x + sum(log(k*x) for k in 1..2), x, 2)"])
def test_a_curve_has_gaps_where_it_has_no_value(curve):
    (series,) = drawn(f"plot {curve} for x in -1..2")[0].series
    assert (numpy.isnan(series.data["heights"].ravel()) == (series.data["ticks"][0] <= 0)).all()


@pytest.mark.parametrize(
    "line", ["(1 - cos(x))/x^2 for x in 1e-9..2e-9", "sqrt(x^2 + y) - x for x in 1e9..2e9, y in 1..2"]
)
def test_a_figure_that_rounding_would_spoil_is_refused(line):
    with pytest.raises(derive.SheetError, match="loses its digits"):
        drawn(f"plot {line}")


@pytest.mark.parametrize("formula", ["sin(x)^2 + cos(x)^2 - 1", "floor(10*x)", "3", "exp(900*x)"])
def test_noise_jumps_and_overflow_spoil_no_figure(formula):
    (series,) = drawn(f"plot {formula} for x in 0..0.9")[0].series
    assert numpy.isfinite(series.data["heights"]).sum() > 250


def test_a_path_of_one_vector_runs_by_step():
    (series,) = drawn("w = 8\nplot path(iterates(w = w/2 for t in 1..2))")[0].series
    assert series.data["points"].tolist() == [[0, 8], [1, 4], [2, 2]]


@pytest.mark.parametrize("form", ["svg", "pdf", "png"])
def test_a_figure_has_the_same_bytes_each_time(form):
    picture, report = drawn("v = [2, 1]\nplot span(v), arrow(v), arrow(v, [1, 3]), points([1, 3])")
    assert drawing.draw(picture, report, form) == drawing.draw(picture, report, form)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a : real\nplot a*x for x in 0..1", "a has no value"),
        ("plot sum(sin(x*i) for i in 1..10^9) for x in 0..1", "limit"),
        ("plot x for x in 1..0", "upwards"),
        ("plot sqrt(x) for x in -2..-1", "no value anywhere"),
        ("plot points(eye(4))", "2 or 3 coordinates"),
        ("plot [1, 2]", "points, path or heatmap"),
        ("plot points([1, 2]), points([1, 2, 3])", "own plot line"),
    ],
)
def test_what_cannot_be_drawn_is_named(text, words):
    with pytest.raises(derive.SheetError, match=words):
        drawn(text)
