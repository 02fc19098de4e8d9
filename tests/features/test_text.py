import pytest

from configs.errors import InputError, InputWarning
from features.text import decode, read_text

WESTERN = [
    "não\n",
    "é",
    "Zürich",
    "*PAR:\tl’été… où ça ?\n",
    "*PAR:\tvocê é irmã . \x150_100\x15\n",
    "größe;straße\n1,5;Müller\n",
    "name,€\nÉÀÈ,1\n",
    "a;b\n" + "1,5;2,5\n" * 5000 + "é;1\n" + "1,5;2,5\n" * 5000,
    "a,b\n1,2\0\n",
    "",
]
OTHERS = ["名前,値\n東京,1\n", "имя,знач\nМосква,1\n", "*PAR:\t⌈ʃʌ⌉ ↫b-b↫ ‡ „ ≈ ↗\n", "😀"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_comes_back_however_short(encoding):
    for text in WESTERN + OTHERS * (encoding != "cp1252"):
        assert decode(text.replace("\n", "\r\n").encode(encoding), "a.txt")[0] == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_mark(encoding):
    for text in WESTERN[2:8]:
        assert decode(text.encode(encoding), "a.txt")[0] == text


def test_bytes_that_windows_1252_lacks_are_latin_1():
    assert decode(b"n\xe3o \x81", "a.cha") == ("não \x81", "latin_1")


def test_a_file_in_two_encodings_is_named():
    with pytest.warns(InputWarning, match=r"a\.csv mixes two encodings, so line 3"):
        decode("site\nZürich\n".encode("cp1252") + "Zürich\n".encode(), "a.csv")


def test_what_is_refused(tmp_path):
    (tmp_path / "long").write_text("four")
    (tmp_path / "zeros").write_bytes(bytes(100))
    assert read_text(tmp_path / "long", 4) == "four"
    for name, limit, message in [
        ("long", 3, "over 3 bytes, the limit. Cut it."),
        ("zeros", 100, "not a text file"),
        ("absent", 100, "does not exist"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            read_text(tmp_path / name, limit, "Cut it.")
