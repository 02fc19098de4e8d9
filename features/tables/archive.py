"""What calamine does not tell of a zipped workbook: sizes, error cells, formats and the like."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from configs.errors import InputError

MAX_CELL = 131_072  # characters, as in a CSV file
MAX_UNPACKED_BYTES = 2**31

Place = tuple[int, int]
"""A cell's row, from 1, and column, from 0."""

_CELL_TAGS = ("c", "si", "table-cell")  # in a sheet, in the shared strings, in an .ods file
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_SHOWN_OTHERWISE = re.compile(r".*0%|00+")  # a percentage, or an ID with its leading zeros
_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)")
_MOST_SPARSE_CELLS = 10_000_000


@dataclass
class Details:
    formats: dict[Place, str] = field(default_factory=dict)
    errors: dict[Place, str] = field(default_factory=dict)
    unsaved: list[Place] = field(default_factory=list)  # formulas with no result
    merges: list[tuple[int, int, int]] = field(default_factory=list)  # column, first and last row


class Archive:
    """A zipped workbook, whose parts are checked as they stream by, before calamine loads them."""

    def __init__(self, path: Path, zipped: ZipFile) -> None:
        if sum(part.file_size for part in zipped.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 2 GiB, the limit. Save it as CSV.")
        self._path, self._zipped = path, zipped
        self._names = {name.replace("\\", "/").lower(): name for name in zipped.namelist()}
        self._ods = _OdsScanner(path, {}, False)
        for name in self._names:
            if name.endswith("sharedstrings.xml"):
                self._scan(name, _Scanner(path, {}, False))
            elif name == "content.xml":
                self._scan(name, self._ods)

    def details(self, sheet: str) -> Details:
        book = next((name for name in self._names if name.endswith("/workbook.xml")), None)
        if book is None:
            return self._ods.sheets.get(sheet, Details())
        folder, root = posixpath.dirname(book), self._parse(book)
        (entry,) = (each for each in root.iterfind(".//{*}sheet") if each.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = self._parse(f"{folder}/_rels/workbook.xml.rels")
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        # XlsxWriter stores 0 as every formula's result, and asks for them to be worked out.
        uncalculated = root.find("{*}calcPr[@fullCalcOnLoad]") is not None
        scanner = _Scanner(self._path, self._formats(f"{folder}/styles.xml"), uncalculated)
        self._scan(posixpath.normpath(posixpath.join(folder, target)).lstrip("/").lower(), scanner)
        if scanner.rows * scanner.columns > max(_MOST_SPARSE_CELLS, 20 * scanner.filled):
            raise InputError(  # calamine would allocate the whole rectangle
                f"{self._path}, sheet {sheet!r} has {scanner.filled:,} cells spread over "
                f"{scanner.rows:,} rows and {scanner.columns:,} columns. Delete those that lie "
                "far from the table, or save it as CSV."
            )
        return scanner.details

    def _formats(self, name: str) -> dict[str, str]:
        """By a cell's style, the number formats that change how it is read."""
        if name not in self._names:
            return {}
        styles = self._parse(name)
        codes = _BUILT_IN_FORMATS | {
            each.get("numFmtId", ""): each.get("formatCode", "")
            for each in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = (codes.get(xf.get("numFmtId", ""), "") for xf in styles.iterfind("{*}cellXfs/{*}xf"))
        return {str(at): code for at, code in enumerate(used) if _SHOWN_OTHERWISE.fullmatch(code)}

    def _parse(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._zipped.read(self._names[name]))

    def _scan(self, name: str, scanner: "_Scanner") -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = scanner.start, scanner.end
        parser.CharacterDataHandler, parser.buffer_text = scanner.text, True
        with self._zipped.open(self._names[name]) as part:
            parser.ParseFile(part)


class _Scanner:
    def __init__(self, path: Path, formats: dict[str, str], uncalculated: bool) -> None:
        self.details = Details()
        self.rows = self.columns = self.filled = 0  # of the cells that hold something
        self._path, self._formats, self._uncalculated = path, formats, uncalculated
        self._row, self._column, self._length = 0, -1, 0
        self._cell: dict[str, Any] = {}  # its attributes, and the text of each element inside it
        self._tag = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._tag = tag = tag.rpartition(":")[2]
        if tag in _CELL_TAGS:
            self._cell, self._length = attributes | {"<": tag}, 0
            self._column += 1
            if found := _REFERENCE.fullmatch(attributes.get("r", "")):
                self._row, self._column = int(found[2]), -1
                for letter in found[1]:
                    self._column = 26 * (self._column + 1) + ord(letter) - ord("A")
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), -1
        elif tag in ("f", "v", "is"):
            self._cell[f"<{tag}"] = ""

    def text(self, text: str) -> None:
        self._length += len(text)
        if self._length > MAX_CELL:
            raise InputError(
                f"{self._path} has a cell of over {MAX_CELL:,} characters, the limit. Shorten it."
            )
        if self._tag == "v":
            self._cell["<v"] += text

    def end(self, tag: str) -> None:
        self._tag, cell = "", self._cell
        if not cell:
            self._length = 0  # between cells, only one run of text counts
        if tag.rpartition(":")[2] not in _CELL_TAGS:
            return
        self._cell, place, value = {}, (self._row, self._column), cell.get("<v", "")
        if "<v" in cell or "<is" in cell:
            self.rows, self.columns = max(self.rows, place[0]), max(self.columns, place[1] + 1)
            self.filled += 1
        has_result = value or cell.get("t") in ("str", "inlineStr")
        if "<f" in cell and (not has_result or (value == "0" and self._uncalculated)):
            self.details.unsaved.append(place)
        if cell.get("t") == "e":
            self.details.errors[place] = value
        elif value and cell.get("s") in self._formats:
            self.details.formats[place] = self._formats[cell["s"]]


class _OdsScanner(_Scanner):
    """All the sheets of an .ods file lie in one part, whose rows and cells may repeat."""

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self.sheets: dict[str, Details] = {}
        self._top = self._next_row = self._next_column = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        super().start(tag, attributes)
        if tag == "table:table":
            self.details = self.sheets[attributes["table:name"]] = Details()
            self._next_row = 1
        elif tag == "table:table-row":
            self._top, self._next_column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag.endswith("table-cell"):  # or a covered one
            if (span := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                self.details.merges.append((self._next_column, self._top, self._top + span - 1))
            if attributes.get("calcext:value-type") == "error":
                self.details.errors[self._top, self._next_column] = "#ERROR"
            self._next_column += int(attributes.get("table:number-columns-repeated", 1))
