import io
import re
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
import xlwt

from configs.errors import InputError
from features.tables.notation import Notation
from features.tables.reader import read_table

COLUMNS = {
    "share": [0.12, 0.5, 0.345],
    "tank": ["north", "south", "north"],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1, 6), datetime(2024, 3, 2)],
}
ERROR = '<c r="A3" t="e"><f>1/0</f><v>#DIV/0!</v></c>'
STRICT = r"schemas\.openxmlformats\.org/(spreadsheetml|drawingml|officeDocument)/2006"


def contents(path, like=None):
    table = read_table(path, like)
    return {name: list(table[name].values()) for name in table.names}


@pytest.fixture
def write(tmp_path):
    def write(edit=lambda sheet: None, replacements=None):
        book = openpyxl.Workbook()
        for row in [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
            book.active.append(row)
        edit(book.active)
        book.save(original := io.BytesIO())
        path = tmp_path / "book.xlsx"
        with zipfile.ZipFile(original) as source, zipfile.ZipFile(path, "w") as copy:
            for name in source.namelist():
                text = source.read(name).decode()
                for pattern, replacement in (replacements or {}).items():
                    text = re.sub(pattern, replacement, text)
                copy.writestr(name, text)
        return path

    return write


@pytest.mark.parametrize(
    "replacements",
    [
        {r"<fill><patternFill ?/></fill>": "<fill/>"},
        {STRICT: r"purl.oclc.org/ooxml/\1"},
        {">north<": ">north_x000D_\n<"},
        {r'<(c|row) r="\w+"': r"<\1"},
        {"</sheetData>": '<row r="20000"><c r="XFD20000" s="1"/></row></sheetData>'},
    ],
)
def test_other_programs_workbooks(write, replacements):
    assert contents(write(replacements=replacements)) == COLUMNS


def test_ods_and_xls(tmp_path):
    pd.DataFrame(COLUMNS).to_excel(tmp_path / "book.ods", index=False)
    book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
    sheet = book.add_sheet("data")
    for column, (name, values) in enumerate(COLUMNS.items()):
        for row, value in enumerate([name, *values]):
            sheet.write(row, column, value, *[as_date] * isinstance(value, datetime))
    book.save(tmp_path / "book.xls")
    assert contents(tmp_path / "book.ods") == contents(tmp_path / "book.xls") == COLUMNS


def test_percentages_are_fractions_except_to_a_model_trained_on_per_cent(write):
    def as_percentages(sheet):
        for cell in sheet["A"][1:]:
            cell.number_format = "0.0%"

    path = write(as_percentages)
    assert contents(path) == contents(path, Notation(units={"share": ""})) == COLUMNS
    for name in ("share", "Share"):
        assert contents(path, Notation(units={name: "%"}))["share"] == [12, 50, 34.5]
    assert list(read_table(path)["share"].categories()) == ["12%", "50%", "34.5%"]


def test_an_error_cell_is_not_taken_for_an_empty_one(write):
    with pytest.raises(InputError, match="'share', row 3: '#DIV/0!' is not a number"):
        contents(write(lambda sheet: sheet.cell(3, 1, "=1/0"), {r'<c r="A3".*?</c>': ERROR}))


@pytest.mark.parametrize("stored", ["<v/>", "<v>0</v>"])
def test_formulas_with_no_saved_result_are_refused_where_they_are_read(write, stored):
    path = write(lambda sheet: sheet.cell(3, 1, "=1/2"), {"<v ?/>|<v></v>": stored})
    table = read_table(path)
    assert list(table["tank"].text()) == COLUMNS["tank"]
    with pytest.raises(InputError, match="'share', row 3: the formula has no saved result"):
        table["share"]


def test_what_would_fill_the_memory_is_refused(write):
    runs = "<r><t>" + "x" * 100_000 + "</t></r>"
    for long in ({">north<": f">{'x' * 200_000}<"}, {"<t>north</t>": runs * 2}):
        with pytest.raises(InputError, match="a cell of over 131,072 characters"):
            read_table(write(replacements=long))
    with pytest.raises(InputError, match="spread over 1,000,000 rows and 16,384 columns"):
        read_table(write(lambda sheet: sheet.cell(1_000_000, 16_384, "note")))
