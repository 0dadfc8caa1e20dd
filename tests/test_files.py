"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from thalweg.errors import InputError
from thalweg.fitting.files.read import read_table
from thalweg.fitting.tables import Table

NAN = np.nan
CLEAN = "x,y\n0.5,1200.25\n1.25,-3.5\n2,0.004\n"
X, Y = [0.5, 1.25, 2], [1200.25, -3.5, 0.004]
ROWS = CLEAN.removeprefix("x,y\n")
DECIMAL_COMMAS = CLEAN.replace(",", ";").replace(".", ",")

SPELLINGS = {
    "clean": CLEAN,
    "no final line break": CLEAN.strip(),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "tabs that align": "x\t\ty\n0.5\t\t1200.25\n1.25\t-3.5\n2\t\t\t0.004\n",
    "spaces around cells": CLEAN.replace(",", " , "),
    "separator ends each row": CLEAN.replace("\n", ",\n"),
    "separator ends some rows": CLEAN.replace("-3.5", "-3.5,,"),
    "decimal commas": DECIMAL_COMMAS,
    "decimal commas and tabs": DECIMAL_COMMAS.replace(";", "\t"),
    "decimal commas and spaces": DECIMAL_COMMAS.replace(";", " "),
    "decimal commas, spaces, no header": DECIMAL_COMMAS.replace(";", " ").removeprefix("x y\n"),
    "quoted decimal commas": 'x,y\n"0,5","1200,25"\n"1,25","-3,5"\n2,"0,004"\n',
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands points": DECIMAL_COMMAS.replace("1200", "1.200"),
    "thousands spaces": DECIMAL_COMMAS.replace("1200", "1\u202f200"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "fortran exponent": CLEAN.replace("0.004", "4.0D-3"),
    "no header": ROWS,
    "title, no header": "Results\n\n" + ROWS,
    "header in a comment": "# run 4\n# y x\n1200.25 0.5\n-3.5 1.25\n0.004 2\n",
    "comment that is no header": "# made by the old meter\n" + ROWS,
    "comments": "% start\n" + CLEAN.replace("\n2,", '\n  # a "remark, or two\n2,') + "// end\n",
    "preamble": 'Run 7, "cold\nOperator,Ann\nPoints,3\nGain,2.5\n\n' + CLEAN,
    "numbers in a preamble": "b1 = 500 250 2.7\nData: y x\n1200.25 0.5\n-3.5 1.25\n0.004 2\n",
    "commas in a preamble": "Journal, 62, pp. 819\n" + CLEAN.replace(",", " "),
    "excel's separator line": "sep=;\n" + DECIMAL_COMMAS,
    "empty rows": "\n,\n" + CLEAN.replace("\n", "\n\n,\n  \n"),
    "units": "x,y\ns,mV\n" + ROWS,
    "markdown": "| x | y |\n|---|---|\n| 0.5 | 1200.25 |\n| 1.25 | -3.5 |\n| 2 | 0.004 |\n",
    "text column": 'id,x,y\n"a, b",0.5,1200.25\nc;d,1.25,-3.5\nrun 12,2,0.004\n',
    "text with spaces and tabs": "id\tx\ty\nrun 1\t0.5\t1200.25\nrun 2\t1.25\t-3.5\nrun 3\t2\t0.004\n",
    "line break in a cell": 'x,y,note\n0.5,1200.25,"two\nlines"\n1.25,-3.5,\n2,0.004,fine\n',
    "short rows": "x,y,note\n0.5,1200.25\n1.25,-3.5,odd\n2,0.004\n",
    "total": "id,x,y\na,0.5,1200.25\nb,1.25,-3.5\nc,2,0.004\nTotal,3.75,1196.754\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path)

    return read


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_numbers(read, text):
    table = read(text)
    assert table["x"].tolist() == X
    assert table["y"].tolist() == Y
    assert len(table.lines) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_encodings_keep_the_names(read, encoding):
    table = read("Temp (°C),Größe µm\n" + ROWS, encoding)
    assert {name: column.tolist() for name, column in table.items()} == {"Temp (°C)": X, "Größe µm": Y}


def test_utf8_is_not_mistaken_for_a_windows_encoding(read):
    assert read("x,y\n0.5,1200.25\n1.25,\u22123.5\n2,0.004\n3.75,15000.5\n4.5,7\n6,8.125\n")["y"][1] == -3.5


@settings(deadline=None, max_examples=40)
@given(
    values=st.lists(st.floats(allow_nan=False), min_size=1, max_size=20),
    dialect=st.sampled_from([",.", " .", "\t.", ";,"]),
)
def test_floats_come_back_exactly(tmp_path_factory, values, dialect):
    separator, decimal = dialect
    path = tmp_path_factory.mktemp("floats") / "data.csv"
    rows = "".join(f"{row}{separator}{repr(value).replace('.', decimal)}\n" for row, value in enumerate(values))
    path.write_text(f"x{separator}y\n{rows}")
    assert read_table(path)["y"].tolist() == values


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (" Time , RATE\n1,2\n", ["Time", "RATE"]),
        ("1 2 3\n4 5 6\n", ["col1", "col2", "col3"]),
        ("1\n2\n", ["col1"]),
        ("y\n1\n2\n", ["y"]),
        (",x,y\n0,1,2\n", ["col1", "x", "y"]),
        ("time,400,500\n1,2,3\n4,5,6\n", ["time", "400", "500"]),
        ("time (s) signal (V)\n1 2\n", ["time (s)", "signal (V)"]),
        ("wave length   peak height\n1 2\n", ["wave length", "peak height"]),
        ("# t v\n1,2\n", ["t", "v"]),
        ("Title\nt,V\n1,2\n", ["t", "V"]),
    ],
)
def test_names(read, text, names):
    assert list(read(text)) == names


def test_missing_cells_are_nan_and_their_rows_stay(read):
    table = read("x,y\nNA,NA\n1,\n#N/A,n/a\n3, NaN \n4,-inf\n5,7\n6\n")
    assert_array_equal(table["x"], [NAN, 1, NAN, 3, 4, 5, 6])
    assert_array_equal(table["y"], [NAN, NAN, NAN, NAN, -np.inf, 7, NAN])
    assert table["x"].dtype == np.float64


def test_lines_count_everything_that_was_skipped(read):
    table = read('Title\n\nx,y,note\n# first\n1,2,"a\nb"\n\n3,4,\n,,\n5,6,\n\n')
    assert list(table.lines) == [5, 8, 10]


def test_a_column_is_judged_only_when_it_is_used(read):
    table = read("x,name,v,v\n1,a,2,3\n")
    assert "name" in table
    assert "X" not in table
    assert table.get("z") is None
    assert table["x"].tolist() == [1]
    with pytest.raises(InputError, match="line 2, column 'name': 'a' is not a number"):
        table["name"]
    with pytest.raises(InputError, match="2 columns are named 'v'"):
        table["v"]


def test_a_long_file_is_read_beyond_the_lines_that_set_its_layout(read):
    rows = "".join(f"{row},{row / 4}\n" for row in range(5000))
    table = read(f"x,y\n{rows}# pause\n5000,oops\n")
    assert_array_equal(table["x"], np.arange(5001))
    with pytest.raises(InputError, match="line 5003, column 'y': 'oops'"):
        table["y"]


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-31", "2024-02-01 12:00", "2024-03-01"),
        ("2024-01-31T01:00+01:00", "2024-02-01T12:00Z", "2024-03-01T00:00Z"),
        ("31/01/2024 00:00", "01/02/2024 12:00", "01/03/2024 00:00"),
        ("1/31/24 12:00 AM", "2/1/24 12:00 PM", "3/1/24 12:00 AM"),
        ("31.01.2024 00:00", "01.02.2024 12:00", "01.03.2024 00:00"),
        ("31 Jan 2024 00:00", "1 Feb 2024 12:00", "1 Mar 2024 00:00"),
    ],
)
def test_dates_become_days_from_the_first(tmp_path, dates):
    (path := tmp_path / "days.csv").write_text("day,y\n" + "".join(f"{date},1\n" for date in dates) + ",1\n")
    table = Table(path)
    assert table.reading.notes == []
    assert_array_equal(table.column("day"), [0, 1.5, 30, NAN])
    assert_array_equal(table.column("day"), [0, 1.5, 30, NAN])
    assert table.reading.notes == ["The dates in column 'day' are counted in days from the first, 2024-01-31."]


@pytest.mark.parametrize(
    ("text", "y", "note"),
    [
        ("x;y\n1;1,234\n", [1.234], "1,234 is read as 1.234"),
        ("x;y\n0,5;1.234\n", [1234], "1.234 is read as 1234"),
        ('x,y\n0.5,"1,234"\n', [1234], "1,234 is read as 1234"),
        ("x,y\n#1,2\n3,4\n# 5,6\n", [4], "Line 2 of the file is skipped as a comment, and 1 more"),
        ("x,y\n1,2\nMean,2\n", [2], "Line 3 of the file is skipped as a summary"),
        ("x,y\n(s),(m)\n1,2\n", [2], "Line 2 of the file is taken to hold units"),
        ("Results\n1,2\n", [2], "No header was found above line 2"),
    ],
)
def test_judgements_are_noted(read, text, y, note):
    table = read(text)
    assert table["y"].tolist() == y
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,oops\n2,3\n4,5\n", "line 2, column 'y': 'oops' is not a number"),
        ("x,y\n1,2\nbreak,here\n4,5\n", "line 3, column 'x': 'break' is not a number"),
        ("y,x\nwait\n1,2\n4,5\n", "line 2, column 'y': 'wait' is not a number"),
        ("x,y\n1,2\n#DIV/0!,3\n", "line 3, column 'x': '#DIV/0!' is not a number"),
        ("x,y\n1,True\n2,False\n", "line 2, column 'y': 'True' is not a number"),
        ("x,y\n2024-01-01,n.d.\n2024-01-02,3\n", "line 2, column 'y': 'n.d.' is not a number"),
        ("x;y\n1;0.5\n2;0,5\n3;0.25\n", "line 3, column 'y': '0,5' is not a number"),
        ("x\ty\n1\t1,234\n", "line 2, column 'y': '1,234' may have a decimal mark or a thousands"),
        (
            "x,y\n01/01/2024,1\n01/02/2024,2\n",
            "line 3, column 'x': '01/02/2024' may have the day or the month",
        ),
        ("x,y\n2024-02-01,1\n2024-02-30,2\n", "line 3, column 'x': '2024-02-30' is not a date"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells, but the table has 2 columns"),
        ("x,y\n1,2,5\n3,4\n6,7\n", "line 2 has 3 cells, but the table has 2 columns"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "line 3 has 2 cells, but the table has 3 columns"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "header on line 1 has 2 names, but the rows have 4 cells"),
        ('x,y,z\n1,2,"a\n3,4,b\n5,6,"c\n', "quotation mark on line 2"),
        ('x,y,z\n1,2,a\n3,4,"b\n', "quotation mark on line 3"),
        ("", "the file is empty"),
        (" \n\n", "the file is empty"),
        ("x,y\n", "no rows of numbers"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        dict(read(text))
    assert "data.csv" in str(refusal.value)


@pytest.mark.parametrize("content", [b"PK\x03\x04\x14\x00\x06\x00", np.linspace(0, 1, 50).tobytes()])
def test_a_binary_file_is_refused(tmp_path, content):
    path = tmp_path / "book.xlsx"
    path.write_bytes(content)
    with pytest.raises(InputError, match="as CSV"):
        read_table(path)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_table(str(tmp_path / "absent.csv"))
    with pytest.raises(InputError, match="is a directory"):
        read_table(tmp_path)


@pytest.mark.parametrize("count", [30, 30_000], ids=["short", "long"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "  "])
def test_a_plain_table_reads_as_it_does_with_a_comment_at_its_end(tmp_path, count, separator):
    values = np.random.default_rng(0).normal(size=(count, 3)) * [1e-30, 1, 1e30]
    text = "\n".join(["Title", separator.join("abc"), *(separator.join(map(repr, row)) for row in values.tolist())])
    for ending in ("", "\n# end"):
        (path := tmp_path / "plain.txt").write_text(text + ending)
        table = read_table(path)
        assert np.array_equal([table[name] for name in "abc"], values.T)
        assert table.lines.tolist() == list(range(3, count + 3))


@pytest.mark.parametrize("count", [30, 30_000, 125_001], ids=["short", "long", "at a seam"])
@pytest.mark.parametrize(
    ("row", "words"),
    [("1 2 3", "has 3 cells"), ("1", "has 1 cells"), ("1 True", "not a number"), ("1 +nan", "not a number")],
)
def test_a_late_fault_in_a_plain_table_is_found(tmp_path, count, row, words):
    (path := tmp_path / "plain.txt").write_text("x y\n" + "1.5 2.5\n" * count + f"{row}\n1.5 2.5\n")
    with pytest.raises(InputError, match=f"line {count + 2}.*{words}"):
        read_table(path)["y"]
