import numpy as np
import pytest

from levar import AmbiguousFileError
from levar.io.read.series_file import holds_series, read_series

VALUES = [1.5, -1234.25, 0.125, 7.0, 3.5, -2.0]
PLAIN = ["1.5", "-1234.25", "0.125", "7", "3.5", "-2"]
COMMAS = [cell.replace(".", ",") for cell in PLAIN]


def lines(template, cells=PLAIN, end="\n"):
    return "".join(template.format(cell, day=day) + end for day, cell in enumerate(cells, 1))


DATED = lines("2024-01-0{day},{}")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "series.CSV"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(path, **options)

    return read


SAVED = {
    "bare": lines("{}"),
    "header": "value\n" + lines("{}"),
    "excel": "\N{BYTE ORDER MARK}date,value\r\n" + lines("{day}/1/2024,{}", end="\r\n"),
    "windows letters": ("t;Temp °C\n" + lines("{day};{}", COMMAS)).encode("cp1252"),
    "one column with decimal commas": "Wert\n" + lines("{}", COMMAS),
    "no header, decimal commas": lines("{}", COMMAS),
    "quoted decimal commas": "t,value\n" + lines('{day},"{}"', COMMAS),
    "tabs": "site\tvalue\t\n" + lines("A, B\t{}\t"),
    "sep line": "sep=;\nt;value\n" + lines("{day};{}", COMMAS),
    "pandas": ",0\n" + lines("{day},{}"),
    "thousands": "date,value\n" + DATED.replace("-1234.25", '"-1,234.25"'),
    "thousands points": lines("{day};{}", COMMAS).replace("-1234", "\N{MINUS SIGN}1.234"),
    "around the table": "Log 7\nRate,360\n,\ndate,value\n-,mV\n"
    + DATED
    + ",\nTotal,-1224.125\n,\n",
    "a year in the title": "Report,2024\n,\nmonth,value\n" + lines("Jan-{day},{}"),
    "statistics below": "t,value\n" + lines("day {day},{}") + ",\nMax,7\nStd. dev,500\n",
    "a source below": "value\n" + lines("{}") + "\nSource: our log\n",
    "percentages": "t,value\n" + lines("{day},{}%"),
    "empty rows": "date,value\n" + DATED.replace("7\n", "7\n\n,\n"),
    "double spaced": "value\n\n" + lines("{}", end="\r\r\n"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_column_is_read_as_spreadsheets_save_it(read, name):
    assert read(SAVED[name]).values.tolist() == VALUES


@pytest.mark.parametrize("cell", ["", "n/a", "#DIV/0!", "NaN", "inf", '""'])
@pytest.mark.parametrize("template", ["{}", "{day},{}"])
def test_a_missing_value_is_a_gap_and_is_reported(read, template, cell):
    series = read(lines(template, ["value", *PLAIN[:2], cell, *PLAIN[2:]]).removeprefix("1"))
    np.testing.assert_array_equal(series.values, [*VALUES[:2], np.nan, *VALUES[2:]])
    assert "line 4" in series.notes[-1]


def test_a_figure_beside_the_table_is_no_column(read):
    assert read("value,\n" + lines("{},", PLAIN * 5).replace(",", ",3.2", 1)).column == "value"


def test_a_last_value_that_equals_the_sum_is_kept(read):
    values = [*range(20, 0, -1), 210]
    assert read(lines("{}", values)).values.tolist() == values


@pytest.mark.parametrize("place", [0, 3, 5])
@pytest.mark.parametrize("template", ["{}", "2024-01-0{day},{}"])
def test_a_word_among_the_numbers_is_named_with_its_line(read, template, place):
    cells = [*PLAIN[:place], "about 2.5", *PLAIN[place + 1 :]]
    header = "date,value\n" if "," in template else "value\n"
    with pytest.raises(ValueError, match=rf"line {place + 2}: 'about 2\.5'"):
        read(header + lines(template, cells))


def test_several_columns_are_chosen_by_name_or_place(read):
    text = "t,Left ,right\n,mV,mV\n" + lines("{day},{0},5")
    for wrong in (None, "middle", "mV", 4):
        with pytest.raises(AmbiguousFileError, match="Left mV") as error:
            read(text, column=wrong)
        assert error.value.option == "column"
    assert read(text, column="left").values.tolist() == VALUES
    assert read(text, column=3).values.tolist() == [5] * 6


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("t;x\n1;1.234\n2;12\n3;1.200\n", [1.234, 12, 1.2], [1234, 12, 1200]),
        ("t\tx\n1\t1,234\n2\t12\n3\t1,200\n", [1234, 12, 1200], [1.234, 12, 1.2]),
        ("1,5\n2,25\n3,1\n", [5, 25, 1], [1.5, 2.25, 3.1]),
    ],
)
def test_an_unclear_decimal_mark_is_asked_for(read, text, with_point, with_comma):
    with pytest.raises(AmbiguousFileError) as error:
        read(text)
    assert error.value.option == "decimal"
    assert read(text, decimal=".").values.tolist() == with_point
    assert read(text, decimal=",").values.tolist() == with_comma


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column"),
        (lines("{}").encode("utf-16"), "CSV UTF-8"),
        ("t,price\n" + lines("{day},${}"), "a count or a clock"),
        ("t;x\n1;1.5\n2;0,5\n3;1.25\n", "another decimal mark"),
    ],
)
def test_what_cannot_be_read_is_explained(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_npy_files(tmp_path):
    path = tmp_path / "a.npy"
    for shape in [(6,), (6, 1), (1, 6)]:
        np.save(path, np.reshape(VALUES, shape).astype(">f4"))
        assert read_series(path).values.tolist() == VALUES
    path = tmp_path / "b.npy"
    np.save(path, np.ones((6, 6)))
    assert not holds_series(path)
    np.save(path, np.array([{}, {}]))
    with pytest.raises(ValueError, match="never unpickled"):
        read_series(path)
