import pytest

from configs.errors import InputError
from features.text import read_text

CHAT = "*PAR:\tvocê não é a irmã dele . \x150_100\x15\n"
TABLE = "größe;straße\n" + "1,5;2,5\n" * 30_000 + "2,5;Müller\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CHAT, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        (TABLE, "cp1252"),
        ("a,b\n" * 60_000 + "Zoë,1\n", "utf-8"),
        ("Бабушка каждое утро печёт хлеб и кормит кур во дворе.\n", "cp1251"),
        ("おばあさんは毎朝パンを焼いて、庭の鶏に餌をやります。\n", "cp932"),
        ("", "utf-8"),
    ],
    ids=lambda value: value[:9],
)
def test_text_comes_back(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "a.txt", 10**6, is_prose=True) == text


@pytest.mark.parametrize("name", ["Temp °C", "price in £", "año", "Größe", "µg/m³"])
def test_one_western_letter_among_numbers_comes_back(tmp_path, name):
    text = f"id,{name}\n" + "".join(f"{n},{n / 7:.3f}\n" for n in range(200))
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert read_text(tmp_path / "a.csv", 10**6) == text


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
