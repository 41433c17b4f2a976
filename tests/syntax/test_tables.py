"""A table as people save it gives the numbers of a clean one, or names the cause."""

import re
from contextlib import chdir
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pytest

import derive

CLEAN = [Decimal(cell) for cell in ("1.5", "1200.25", "-3", "0.1")]


def numbers(folder, content, arguments="", name="t.csv"):
    """The table's cells, which the exact and the floating routes must read alike."""
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with chdir(folder):
        sheet = derive.parse(f'A = read("{name}"{arguments})')
    exact, floating = (sheet.solve(numpy=numpy)["A"] for numpy in (False, True))
    cells = list(map(Decimal, exact.decimal(figures=60)))
    assert floating.shape == exact.shape
    assert list(map(float, floating.decimal(figures=17))) == list(map(float, cells))
    return cells


@pytest.mark.parametrize("arguments", ["", ', "x", "y"'])
@pytest.mark.parametrize(
    "content",
    [
        "x,y\n1.5,1200.25\n-3,0.1",
        "\ufeffx,y\r\n1.5,1200.25\r\n-3,0.1\r\n",
        "x\ty\r\n1.5\t1200.25\r\n-3\t0.1\r\n".encode("utf-16"),
        "x;y\n1,5;1.200,25\n−3;0,1\n",
        "sep=;\nx;y\n1.5;1200.25\n-3;0.1\n",
        'x,y\n"1.5","1,200.25"\n"-3" , "0.1"\n',
        'x,y\n"1,5","1 200,25"\n-3,"0,1"\n',
        "Rents, by area\n\nx,y\n\n1.5,1200.25\n,\n-3,1e-1\n\n",
        "Rents in 2024,,\nx,y,\n1.5,1200.25,\n-3,.1,\nSource: made up for a test,,\n",
        "# made up\n# x,y\n+1.5, 1200.25\n-3, 0.1\n",
        "x y\n1.5   1200.25\n -3 0.1\n",
    ],
)
def test_saved_forms_agree(tmp_path, content, arguments):
    assert numbers(tmp_path, content, arguments) == CLEAN


def test_text_columns_that_are_not_asked_for_do_no_harm(tmp_path):
    content = 'id,Y,note,x\n#1,1200.25,"a, b\nc",1.5\n#2,0.1,Köln,-3\n'.encode("cp1252")
    assert numbers(tmp_path, content, ', "x", "y"') == CLEAN


def test_a_table_needs_no_header(tmp_path):
    assert numbers(tmp_path, "1.5,1200.25\n-3,0.1") == CLEAN


def test_the_decimal_mark_can_be_stated(tmp_path):
    assert numbers(tmp_path, "x;y\n1,234;2", ', "x", decimal = ","') == [Decimal("1.234")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,y\n1,2\n\n3,\n", 'row 4, column "y": the cell is missing'),
        ("x,y\n1,2\n3\n", 'row 3, column "y": the cell is missing'),
        ("x,y\nNA,NA\n1,2\n", 'row 2, column "x": the cell is missing'),
        ("x,y\n#DIV/0!,2\n3,4\n", 'row 2, column "x": the cell is missing'),
        ("x,y\n1,nan\n", "missing"),
        ("x,y\n1,12%\n", '"12%" is not a number'),
        ("x;y\n1,234;2\n", "could be 1234 or 1.234"),
        ("x;y\n1,5;2\n2.5;3\n", "decimal mark"),
        ("x\n1,5\n2,25\n", "decimal commas"),
        ("x,y\n1,5,2\n", "3 cells"),
        (",x\n0,5\n1,6\n", "column"),
        ("k,y\na,1\nb,2\nTotal,3\n", "summary"),
        ('x,y\n1,"2\n3,4\n', "quotation mark"),
        ("", "empty"),
        ("height\n>200\n170\n", 'row 2, column "height": ">200" is not a number'),
        ("5 kg\n4\n", '"5 kg" is not a number'),
        ("height\nabsent\n170\n", '"absent" is not a number'),
        ("x,y\nlow,high\n1,2\n", '"low,high" is not a number'),
        ("x,y\nlow,\n1,2\n", '"low" is not a number'),
        ("0,1\n2.5,3.5\n", "pandas"),
        ("0\n2.5\n", "pandas"),
        ("y\n1\n\n2\n", "row 3: the cell is missing"),
        ("y,\n,\n1,\n2,\n", "row 2: the cell is missing"),
        ('y\n1\n2\n""\n', 'row 4, column "y": the cell is missing'),
        ('x,y\n"1\n2",3\n', "not a number"),
        ("x,y\n1,2\nnot yet measured,\n", "not a number"),
        ("rent\n1 200\n2 300\n", "one number"),
        ("rent\n1,200.5\n2,300.5\n", "one number"),
        ("x\ty\n1.234\t2,5\n", "could be 1.234 or 1234"),
        ("1,2,\n" * 300 + "1,2,3\n", "row 301: a cell stands outside"),
    ],
)
def test_what_is_missing_or_ambiguous_is_named(tmp_path, content, words):
    with pytest.raises(derive.SheetError) as caught:
        numbers(tmp_path, content)
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("content", "header", "words"),
    [
        ("name,y\nAnn,1\nMary Jane Smith,\n", "y", "row 3.*missing"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "y", "row 3: a cell is missing"),
        ("x,y\n1,2\n# 3,4\n", "y", "comment or a row"),
        ("1,2\nx,y\n3,4\n", "y", "above the header"),
        ("y\n1\n\nbelow detection limit\n", "y", "missing"),
        ("5,6\n7,1\n8,9\n", "1", "no header row"),
        ("k,y\na,1\nb,2\nMean,1.5\nMin,1\nMax,2\n", "y", "summary"),
    ],
)
def test_a_column_read_by_name_loses_and_gains_no_row(tmp_path, content, header, words):
    with pytest.raises(derive.SheetError, match=words):
        numbers(tmp_path, content, f', "{header}"')


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        ("0,1\n2,3\n", ', header = "yes"', "2 3"),
        ("0,1\n2,3\n", ', header = "no"', "0 1 2 3"),
        ("0,1\n2,3\n", ', "1"', "3"),
        ("0.0,1.0\n2,3\n", "", "0 1 2 3"),
        ("x\n1,5\n2\n2,25\n", ', decimal = ","', "1.5 2 2.25"),
        ("1,5\n2,25\n", ', decimal = ","', "1.5 2.25"),
        ('1,"2,5"\n3,"4,5"\n', ', decimal = ","', "1 2.5 3 4.5"),
        ("Heights\n\ny\n1\n# checked\n2\n\n", "", "1 2"),
        ('Heights\n""\ny\n1\n', "", "1"),
        ("y\r\r\n1\r\r\n2\r\r\n", "", "1 2"),
        ("name,y\nAnn,1\n\nMeasured in the spring\nby the whole class\n", ', "y"', "1"),
    ],
)
def test_what_is_stated_or_plain_to_see_is_read(tmp_path, content, arguments, expected):
    assert numbers(tmp_path, content, arguments) == [Decimal(cell) for cell in expected.split()]


def workbook(folder, rows, arguments="", **edits):
    """`edits` gives a pattern and its replacement for a part of the file, to save what openpyxl can't."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "plain.xlsx")
    with ZipFile(folder / "plain.xlsx") as plain, ZipFile(folder / "t.xlsx", "w") as edited:
        for name in plain.namelist():
            pattern, replacement = edits.get(name.rpartition("/")[2].removesuffix(".xml"), ("^", ""))
            edited.writestr(name, re.sub(pattern, replacement, plain.read(name).decode()))
    return numbers(folder, None, arguments, "t.xlsx")


@pytest.mark.parametrize("arguments", ["", ', decimal = ","'])
@pytest.mark.parametrize("rows", [[["y"], [1.234], ["2,5"]], [["x", "y"], [1.234, "2,5"]]])
def test_a_workbooks_number_has_no_decimal_mark(tmp_path, rows, arguments):
    assert workbook(tmp_path, rows, arguments) == [Decimal("1.234"), Decimal("2.5")]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([["y"], [1], ["=A2 + 1"], [3]], "row 3.*no saved value"),
        ([["y"], ["=1+1"], [3]], "row 2.*no saved value"),
        ([["x", "y"], [1, 2], ["=A2", "=B2"]], "row 3.*no saved value"),
        ([["y"], [1], [None], [3]], "row 3: the cell is missing"),
        ([["y"], [1.5], ["1,234"]], "could be 1234 or 1.234"),
        ([[0, 1], [2.5, 3.5]], "pandas"),
    ],
)
def test_a_workbook_loses_no_row(tmp_path, rows, words):
    with pytest.raises(derive.SheetError, match=words):
        workbook(tmp_path, rows)


def test_a_formula_counts_once_it_has_been_worked_out(tmp_path):
    rows, calculated = [["y"], [1], ["=A2-1"]], (r'fullCalcOnLoad="1"', "")
    zero, empty_text = (r"</f><v ?/>|</f><v></v>", "</f><v>0</v>"), ("><f>", ' t="str"><f>')
    assert workbook(tmp_path, rows, sheet1=zero, workbook=calculated) == [1, 0]
    assert workbook(tmp_path, rows, sheet1=empty_text, workbook=calculated) == [1]
    with pytest.raises(derive.SheetError, match="no saved value"):
        workbook(tmp_path, rows, sheet1=zero)


def test_an_unknown_header_lists_the_real_ones(tmp_path):
    with pytest.raises(derive.SheetError, match='no column "cost"; its headers are "x", "price"'):
        numbers(tmp_path, "x,price\n1,2", ', "cost"')


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Rents"], [], ["x", "y"], [1.5, "1200.25"], [-3, 0.1]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert numbers(tmp_path, None, name="t.xlsx") == CLEAN
    book.create_sheet("Other").append([7])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(derive.SheetError, match="Sheet, Other"):
        numbers(tmp_path, None, name="t.xlsx")
    assert numbers(tmp_path, None, ', sheet = "Other"', name="t.xlsx") == [7]
    with pytest.raises(derive.SheetError, match="not a workbook"):
        numbers(tmp_path, "x,y", name="t.xlsx")
