import csv
import io
from contextlib import suppress
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from configs.errors import InputError, InputWarning
from features.tables import grid
from features.tables.reader import read_table

CLEAN = """\
id,mass,site,day
007,1234.5,Zürich,2024-01-31
010,-0.25,Bern,2024-02-01
123,,Zürich,2024-03-02
"""
EXPECTED = {
    "id": ["007", "010", "123"],
    "mass": [1234.5, -0.25, None],
    "site": ["Zürich", "Bern", "Zürich"],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 2)],
}
GERMAN = CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25")
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "german": GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "padding": CLEAN.replace(",", " ; "),
    "padded quotes": CLEAN.replace("1234.5", ' "1,234.5"'),
    "recased names": CLEAN.replace("id,mass", "ID, Mass "),
    "recased category": CLEAN.replace(",,Zürich", ",,ZU\u0308RICH "),
    "title": "Masses, by site\n\n" + CLEAN,
    "padded title": "Masses,,,\nExported,2024-05-05,,\n,,,\n" + CLEAN,
    "group names": "Sample,,Where and when,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n010", "\n\n   \n,,,\n010") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading separator": "," + CLEAN.replace("\n", "\n,")[:-1],
    "compact dates": CLEAN.replace("2024-0", "20240")
    .replace("-31", "31")
    .replace("-01", "01")
    .replace("-02", "02"),
    "full-width digits": CLEAN.replace("1234.5", "１２３４．５"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": ("Gewichte für die Prüfung\n" + GERMAN).encode("cp1252"),
}
seeded = settings(
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def read(tmp_path):
    def read(content, like=None):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, like)

    return read


def listed(series):
    return [None if pd.isna(value) else value for value in series]


def contents(table):
    return {name.lower(): listed(table[name].values()) for name in table.names}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_result(read, variant):
    assert contents(read(VARIANTS[variant])) == EXPECTED


def test_parquet_gives_the_clean_result(tmp_path):
    frame = pd.DataFrame(EXPECTED, index=[5, 3, 9]).astype({"site": "category"})
    frame.to_parquet(tmp_path / "table.parquet")
    assert contents(read_table(tmp_path / "table.parquet")) == EXPECTED


def test_a_workbook_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in [["Masses"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        sheet.append([None, *row])
    sheet["B4"], sheet["B4"].number_format = 7, "000"
    book.save(tmp_path / "table.xlsx")
    assert contents(read_table(tmp_path / "table.xlsx")) == EXPECTED


def test_of_several_sheets_the_named_one_is_read_or_else_the_first(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        for name, value in (("notes", 1), ("Data", 2)):
            pd.DataFrame({"a": [value], name: [0]}).to_excel(book, sheet_name=name, index=False)
    assert contents(read_table(tmp_path / "table.xlsx", sheet="data"))["a"] == [2]
    with pytest.warns(InputWarning, match="sheets 'notes', 'Data'"):
        assert contents(read_table(tmp_path / "table.xlsx"))["a"] == [1]


def test_sheets_of_the_same_columns_are_not_chosen_between(tmp_path):
    with pd.ExcelWriter(tmp_path / "table.xlsx") as book:
        for name in ("raw", "cleaned"):
            pd.DataFrame({"a": [1], "b": [0]}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="same columns on the sheets 'raw', 'cleaned'"):
        read_table(tmp_path / "table.xlsx")


def test_a_workbooks_numbers_are_never_taken_for_thousands(tmp_path):
    pd.DataFrame({"a": [1.234, 2.345], "b": ["1,5", "2,5"]}).to_excel(tmp_path / "table.xlsx")
    table = read_table(tmp_path / "table.xlsx")
    assert (listed(table["a"].values()), listed(table["b"].values())) == (
        [1.234, 2.345],
        [1.5, 2.5],
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "5,5"], [1234, 5.5]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567.5", "1E3"], [1234567.5, 1000]),
        (["−1.5", "(2.5)", "3.5-", "+4"], [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["TRUE", "false", ""], [1, 0, None]),
        (["1", "NA", "n/a", "NULL", "-", "?", "#N/A", "None", "."], [1] + [None] * 8),
        (["none", "mild", "NA"], ["none", "mild", None]),
        (["NA", "EU", "AS"], ["NA", "EU", "AS"]),
        (["+", "-"], ["+", "-"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_spellings_of_values(read, cells, expected):
    table = read("k|v\n" + "".join(f"k|{cell}\n" for cell in cells))
    assert listed(table["v"].values()) == expected


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T14:05:00Z",
        "2024-01-31 19:35:00.000+05:30",
        "2024/1/31 09:05-0500",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31.01.2024, 14:05",
        "31-Jan-24 14:05",
        "Wednesday, January 31st, 2024 2:05pm",
    ],
)
def test_spellings_of_a_date(read, cell):
    assert listed(read(f"k|v\nk|{cell}\nk|")["v"].values()) == [datetime(2024, 1, 31, 14, 5), None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n\n3,about 4\n5,6\n", "column 'b', row 4: 'about 4' is not a number"),
        ("a,b\n1,2\n3,#DIV/0!\n", "row 3: '#DIV/0!' is not a number"),
        ("a,b\n" + "".join(f"1,0.{n}\n1,<0.1\n1,<0.1\n" for n in range(20)), "'<0.1' is not a"),
        ("a,b\n1,2\n3,-inf\n", "row 3: '-inf' is infinite"),
        ("a;b\n1;1.234\n2;5\n", "decimal mark or a thousands separator"),
        ("a\tb\n1\t1,234\n", "decimal mark or a thousands separator"),
        ("a;b\n1;1.5\n2;2,5\n3;3.5\n", "row 3: '2,5' has another decimal mark"),
        ("a,b\n1,01/02/2024\n", "could be day or month first"),
        ("a,b\n1,13/02/2024\n1,14/02/2024\n1,02/15/2024\n", "row 4.* other way round"),
        ("a,b\n1,2024-02-28\n1,2024-02-30\n", "row 3: '2024-02-30' is not a date"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "row 3 has 3 cells, but the header has 2"),
        ("a,b,c\n1,2,3\n4,5\n", "row 3 has 2 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "row 2: a quote"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "row 2: a quote"),
        ("a,b\nit is all right,1\nit is no good\n", "row 3 has 1 cell, but"),
        ("a,b\nx,kg\ny,2\nz,4\n", "row 2: 'kg' is not a number.* holds units"),
        ("a,b\n1,ND\n1,2\n3,4\n", "row 2: 'ND' is not a number"),
        ("a,b\n1,2\n3,10²\n5,6\n", "row 3: '10²' is not a number"),
        ("a,b\n1,2\nS03\n", "row 3 has 1 cell, but"),
        ("a,a\n1,2\n", "more than one column named 'a'"),
        ("1.5,2\n3,4\n", "Add a row of names"),
        ("a,b\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04broken", "not an Excel workbook"),
        (b"PAR1\x15broken", "not a Parquet file"),
        (bytes(100), "not a text file"),
    ],
)
def test_faults_and_ambiguities_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"table\.txt.*{message}"):
        contents(read(content))


def test_other_columns_settle_an_ambiguous_one(read):
    table = read("a;b;c;d\n1.234;0,5;01/02/2024;13/02/2024\n")
    assert contents(table)["a"] == [1234]
    assert contents(table)["c"] == [datetime(2024, 2, 1)]


def test_an_earlier_file_settles_a_small_one(read):
    earlier = read("a;b\n0,5;13/02/2024\n").notation
    found = contents(read("a;b\n1,234;01/02/2024\n", earlier))
    assert found == {"a": [1.234], "b": [datetime(2024, 2, 1)]}


def test_an_earlier_file_from_another_locale_settles_nothing(read):
    with pytest.raises(InputError, match="thousands separator"):
        contents(read("a;b\n1,234;x\n", read("a,b\n0.5,x\n").notation))


def test_a_changed_unit_is_refused(read):
    earlier = read("a,b\n12%,3 kg\n")
    contents(earlier)
    later = read("a,b\n0.12,3 lb\n", earlier.notation)
    for name in "ab":
        with pytest.raises(InputError, match="Write it the same way"):
            later[name].numbers()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Total,1234.25,,\nMean,617.125,,\n", "row 5 sums up the others.* 1 more"),
        (CLEAN + "\nSource: the weighing room\n", "row 6 is a note"),
        (CLEAN + "Weighed on the old scales,,,\n", "row 5 is a note"),
        (CLEAN.replace("day\n", "day\n,kg/m3,,yyyy-mm-dd\n"), "row 2 holds units"),
        (CLEAN.replace("day\n", "day\n[-],[g],[-],[UTC]\n"), "row 2 holds units"),
        (f"```csv\n{CLEAN}```\n", "row 6 is a note"),
        (CLEAN.replace("\n010", "\n# recalibrated\n010"), "row 3 is a note"),
        (CLEAN.replace("\n010", "\n\ufeffid,mass,site,day\n010"), "row 3 repeats the column"),
    ],
)
def test_rows_that_are_not_data_are_left_out_aloud(read, content, message):
    with pytest.warns(InputWarning, match=message):
        assert contents(read(content)) == EXPECTED


@pytest.mark.parametrize(
    "firsts",
    [
        ["it broke in a week", "would buy it again any day", "Note: runs small", "# of stars: few"],
        ["Anna", "Maria de la Cruz", "Bo", "Ida van der Berg"],
        ["poor", "good", "fair", "average"],
        ["sunny", "#blessed", "*wet*", "dry"],
    ],
)
@pytest.mark.parametrize("blank", [[], [1, 3], [3]])
def test_no_row_of_data_is_taken_for_a_note_or_a_total(read, firsts, blank):
    rows = [f"{first},{'' if n in blank else n * n}" for n, first in enumerate(firsts)]
    assert list(read("\n".join(["text,score", *rows]))["text"].text()) == firsts


def test_notes_and_totals_under_a_column_of_words_are_still_found(read):
    with pytest.warns(InputWarning):
        table = read("site,n\nOld Mill,2\nBay,5\nFord,9\nTotal,16\n\nCounted by hand in May,\n")
    assert list(table["n"].numbers()) == [2, 5, 9]


def test_the_first_row_under_pandas_unnamed_index_is_data(read):
    assert list(read(",text,label\na,good,yes\nb,bad,no\n")["text"].text()) == ["good", "bad"]


def test_a_semicolon_in_the_last_of_a_column_of_texts_is_no_separator(read):
    assert list(read("text\nit fits\nsoft; too long\n")["text"].text())[1] == "soft; too long"


def test_quoted_text_keeps_its_line_ends(read):
    remarks = ["a; b\nc; d\n\ne; f", 'one, two,\n"three", four, five', "fine"]
    table = read(pd.DataFrame({"remark": remarks, "n": [1, 2, 3]}).to_csv(index=False))
    assert (list(table["remark"].text()), list(table.rows)) == (remarks, [2, 6, 8])


def test_real_reviews_are_read_as_pandas_reads_them(shared_data):
    path = shared_data / "reviews" / "test.csv"
    expected = pd.read_csv(path, keep_default_na=False)["Review Text"].str.replace("\r\n", "\n")
    assert list(read_table(path)["Review Text"].text()) == list(expected.str.strip())


def test_a_row_with_only_its_id_is_data(read):
    assert list(read("id,a\n#1,2\n#2,\nS3,\n")["id"].text()) == ["#1", "#2", "S3"]


def test_a_spreadsheets_serial_numbers_are_dates_where_dates_are_expected(read):
    found = read("k,day\nk,45322.5\nk,\n")["day"].dates()
    assert listed(found) == [datetime(2024, 1, 31, 12), None]
    with pytest.raises(InputError, match="'12' is not a date"):
        read("k,day\nk,12\n")["day"].dates()


def test_serial_dates_get_a_note_and_salaries_do_not(read, recwarn):
    table = read("Sample date,salary\n45322,45322\n45330,51000\n")
    assert listed(table["salary"].values()) == [45322, 51000] and not recwarn
    with pytest.warns(InputWarning, match=r"serial dates \(45322 is 2024-01-31\)"):
        assert listed(table["Sample date"].values()) == [45322, 45330]


def test_parquet_keeps_pandas_index_and_periods(tmp_path):
    months = pd.PeriodIndex(["2019-01", None, "2019-03"], freq="M")
    frame = pd.DataFrame({"month": months, "a": 1}, pd.RangeIndex(501, 504, name="sample"))
    frame.to_parquet(tmp_path / "table.parquet")
    table = read_table(tmp_path / "table.parquet")
    assert (table.names, table.index_names) == (["month", "a"], ["sample"])
    assert list(table["sample"].text()) == ["501", "502", "503"]
    assert listed(table["month"].values()) == [datetime(2019, 1, 1), None, datetime(2019, 3, 1)]
    assert listed(table["month"].numbers()) == [588, None, 590]  # as earlier models read them


@pytest.mark.parametrize("name", ["table.xlsx", "table.ods"])
def test_a_merged_cell_belongs_to_every_row_it_spans(tmp_path, name):
    frame = pd.DataFrame({"site": list("aaab"), "run": [1, 2, 3, 1], "mass": [5, 6, 7, 8]})
    frame.set_index(["site", "run"]).to_excel(tmp_path / name, merge_cells=True, startcol=2)
    assert contents(read_table(tmp_path / name)) == frame.to_dict("list")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(grid, limit, 2)
    with pytest.raises(InputError, match=f"over 2 {limit[4:].lower()}, the limit"):
        read(CLEAN)


def test_an_endless_line_is_refused(read):
    with pytest.raises(InputError, match="bytes, the limit"):
        read("a," * 3_000_000)


PIECES = [*',;\t|"\n\r\0 .-+%$(é', "\n", "a", "1", "007", "1,234", "NA", "1/2/24", "3:04", "e999"]


@seeded
@given(st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_input_gives_a_result_or_our_error(read, content):
    for start in (b"", b"a,b\n1,"):
        with suppress(InputError):
            table = read(start + (content.encode() if isinstance(content, str) else content))
            for name in table.names:
                for reading in ("values", "text", "numbers", "dates", "categories"):
                    with suppress(InputError):
                        assert len(getattr(table[name], reading)()) == len(table)


@seeded
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.text('ab,;"é \n', max_size=6)), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([".", ","]),
)
def test_what_the_csv_module_writes_comes_back(read, rows, separator, encoding, decimal):
    rows = [(0.5, "x"), *rows]
    text = io.StringIO()
    written = [(repr(number).replace(".", decimal), word) for number, word in rows]
    csv.writer(text, delimiter=separator).writerows([("number", "word"), *written])
    table = read(text.getvalue().encode(encoding))
    np.testing.assert_array_equal(table["number"].numbers(), [number for number, _ in rows])
    assert list(table["word"].text()) == [word.strip() for _, word in rows]


@pytest.mark.parametrize("writer", ["to_excel", "to_parquet"])
def test_a_damaged_binary_file_gives_a_result_or_our_error(read, writer):
    whole = io.BytesIO()
    getattr(pd.DataFrame(EXPECTED), writer)(whole, index=False)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        content = np.frombuffer(whole.getvalue(), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        try:
            contents(read(content.tobytes()))
        except InputError:
            refused += 1
    assert refused > 5
