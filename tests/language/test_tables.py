"""A table as people save it gives the numbers of a clean one, or names the cause."""

from decimal import Decimal

import openpyxl
import pytest

from derive.language.errors import SheetError
from derive.language.reader import parse

CLEAN = [Decimal(cell) for cell in ("1.5", "1200.25", "-3", "0.1")]


def numbers(folder, content, arguments="", name="t.csv"):
    if content is not None:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (table,) = parse(f'A = read("{name}"{arguments})', folder=folder).tables.values()
    floats = table.floats()
    exact = [Decimal(cell) for cell in table.cells()]
    assert floats.shape == (table.rows, table.cols)
    assert floats.ravel().tolist() == [float(number) for number in exact]
    return exact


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
    ],
)
def test_what_is_missing_or_ambiguous_is_named(tmp_path, content, words):
    with pytest.raises(SheetError) as caught:
        numbers(tmp_path, content)
    assert words in caught.value.message


def test_an_unknown_header_lists_the_real_ones(tmp_path):
    with pytest.raises(SheetError, match='no column "cost"; its headers are "x", "price"'):
        numbers(tmp_path, "x,price\n1,2", ', "cost"')


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Rents"], [], ["x", "y"], [1.5, "1200.25"], [-3, 0.1]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert numbers(tmp_path, None, name="t.xlsx") == CLEAN
    book.create_sheet("Other").append([7])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(SheetError, match="Sheet, Other"):
        numbers(tmp_path, None, name="t.xlsx")
    assert numbers(tmp_path, None, ', sheet = "Other"', name="t.xlsx") == [7]
    with pytest.raises(SheetError, match="not a workbook"):
        numbers(tmp_path, "x,y", name="t.xlsx")
