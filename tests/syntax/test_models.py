"""`use`, replacement, and the sizes that givens bind."""

import pytest

import derive
from derive.syntax.assembly import MODELS, model_names
from tests.internals import reader, unparse


def shape(sheet, name):
    return tuple(map(sheet.bound_size, sheet.node(name).shape))


@pytest.mark.parametrize("name", model_names())
def test_a_model_is_whole_and_has_a_starter(name):
    assert not reader.load(MODELS / f"{name}.drv").broken
    assert reader.load(MODELS / "starters" / f"{name}.drv").models == (name,)


def test_a_replacement_changes_the_sizes_that_follow():
    sheet = reader.parse("use neuron\nA = [[1, 3], [1, 2]]\nX = A")
    assert shape(sheet, "d") == (2, 1)
    assert [(one.name, one.original) for one in sheet.replacements] == [("X", "X = hcat(A, ones(m))")]


def test_a_value_for_a_defined_name_is_a_given_and_keeps_the_formula():
    sheet = reader.parse("use gram\nM = [[1, 2], [0, 1], [1, 1]]\nK = M*M'")
    assert unparse(sheet.definitions["K"].given) == "M*M'"
    assert sheet.definitions["K"].formula.op == "fold"
    assert (shape(sheet, "G"), sheet.replacements) == ((3, 3), ())


def test_one_file_may_hold_a_formula_and_a_value():
    definition = reader.parse("z = 0.5\nu : real\nz = sigmoid(u)").definitions["z"]
    assert (unparse(definition.formula), unparse(definition.given)) == ("sigmoid(u)", "0.5")


def test_a_sheet_may_take_the_name_of_a_size():
    sheet = reader.parse("use regression\nX = [[1, 2, 3], [1, 1, 1]]\nd = -gradient\nn = cols(X)")
    assert shape(sheet, "d") == (2, 1)
    assert shape(sheet, "y_hat") == (3, 1)


def test_one_observation_makes_a_vector_a_scalar():
    assert shape(reader.parse("use neuron\ny = [1]\ns = z*(1 - z)/r^2"), "s") == (1, 1)


def test_at_binds_sizes_anew():
    sheet = reader.parse("use neuron\nA = [[1, 2]]\nmore = at(z, A = [[1, 2], [3, 4], [5, 6]])")
    assert shape(sheet, "more") == (3, 1)


def test_at_may_give_a_vector_for_a_scalar():
    assert shape(reader.parse("x = 2\np = sigmoid(3*x)\nq = at(p, x = [1, 2, 3])"), "q") == (3, 1)


def test_a_size_defined_from_a_given_follows_it():
    sheet = reader.parse("x = [1, 2]\nn = rows(x)\nv = ones(n)\nq = at(v, x = [1, 2, 3])")
    assert shape(sheet, "q") == (3, 1)


def test_an_unused_definition_is_pointed_out():
    (warning,) = reader.parse("use neuron\nF = nll\nfind w_next").warnings
    assert (warning.place.line, warning.message) == (2, "nothing uses F; did you mean f?")


def test_a_definition_that_a_replacement_breaks_fails_only_when_needed():
    text = "use neuron\nz = sum(u)\nsse = [1, 2]*z\n"
    assert "d" in reader.parse(text + "find u").broken
    with pytest.raises(derive.SheetError, match="scalar"):
        reader.parse(text + "find d")


def test_two_models_that_disagree_are_refused_where_it_matters():
    reader.parse("use regression\nuse kernel_regression\nfind K")
    with pytest.raises(derive.SheetError, match="disagree on y_hat"):
        reader.parse("use regression\nuse kernel_regression\nfind y_hat")


def test_a_model_gives_its_definitions_and_not_its_questions(tmp_path):
    (tmp_path / "mine.drv").write_text("x : real\ny = 2*x\nfind y\nprove y = x")
    sheet = reader.parse('use "mine.drv"\nx = 1', folder=tmp_path)
    assert (sheet.finds, sheet.claims, unparse(sheet.definitions["y"].formula)) == ((), (), "2*x")


def test_a_model_that_uses_itself_is_refused(tmp_path):
    (tmp_path / "a.drv").write_text('use "a.drv"')
    with pytest.raises(derive.SheetError, match="cycle"):
        reader.load(tmp_path / "a.drv")


@pytest.mark.parametrize("line", ['x = read("../secret.csv")', 'x = read("link.csv")', 'use "{secret}"'])
def test_a_sheet_reaches_no_file_outside_its_folder(tmp_path, line):
    secret, folder = tmp_path / "secret.csv", tmp_path / "student"
    secret.write_text("42")
    folder.mkdir()
    (folder / "link.csv").symlink_to(secret)
    with pytest.raises(derive.SheetError, match="outside"):
        reader.parse(line.format(secret=secret), folder=folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_sheet_as_editors_save_it(tmp_path, encoding, ending):
    (tmp_path / "q.drv").write_bytes(ending.join(["title: Größe", "\tη\u00a0= 0.5;", "find eta"]).encode(encoding))
    sheet = reader.load(tmp_path / "q.drv")
    assert (sheet.title, unparse(sheet.definitions["eta"].given), sheet.finds[0].place.line) == ("Größe", "0.5", 3)


def test_a_whole_number_sets_a_models_size_only_if_no_data_do():
    assert shape(reader.parse("use regression\nd = 3"), "w") == (3, 1)
    assert shape(reader.parse("use regression\nX = [[1, 2], [3, 4]]\nd = 3"), "w") == (2, 1)


def test_a_problem_may_take_a_letter_that_its_model_prints():
    assert "gradient" in reader.parse("use regression").notation
    assert "gradient" not in reader.parse("use regression\ng = X*y\nprove $g = X y$").notation


def test_an_update_through_a_model_is_offered_iterate():
    with pytest.raises(derive.SheetError, match=r"cycle .*; use iterate"):
        reader.parse("use regression\nw = w_next")
