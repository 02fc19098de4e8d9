"""Word documents, as Teams, Otter and f4 export them."""

from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from configs.errors import InputError
from features.files import reading

SUFFIXES = (".docx", ".rtf", ".doc", ".odt")  # the others are refused, and so not passed over
RANK = 8
IS_SHARED = True

_MAX_BYTES = 50_000_000  # of XML
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def read(path: Path) -> str:
    """With tracked changes accepted. A table's row becomes a line, with tabs between its cells."""
    try:
        with reading(path), ZipFile(path) as archive, archive.open("word/document.xml") as part:
            return _text(ElementTree.fromstring(part.read(_MAX_BYTES)))
    except (BadZipFile, KeyError, ElementTree.ParseError, RuntimeError):
        raise InputError(f"{path} cannot be read. Save it as plain text or as .docx.") from None


def _text(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag in ("pPr", "del", "moveFrom", "drawing", "pict"):
        return ""
    if tag == "tr":
        return "\t".join(" ".join(_text(cell).split()) for cell in element.iterfind("{*}tc")) + "\n"
    own = (element.text or "") if tag == "t" else _MARKS.get(tag, "")
    return own + "".join(map(_text, element)) + "\n" * (tag == "p")
