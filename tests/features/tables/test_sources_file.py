from contextlib import suppress
from random import Random

import pytest

from configs.errors import InputError
from features.tables.sources_file import read_sources


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "sources.yaml").write_bytes(text.encode(encoding))
        return read_sources(tmp_path / "sources.yaml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "café: [no, 007]\n1.10: [on]\n",
        "café:\r\n\t- no\r\n\t- '007'\r\n1.10:\u00a0on",
        "sources:\n  café: no, 007  # typed without brackets\n  1.10: [“on”]\n",
        '```json\n{"café": ["no", "007"], "1.10": ["on"]}\n```\n',
    ],
)
def test_names_stay_as_typed(read, text, encoding):
    assert read(text, encoding) == {"café": ["no", "007"], "1.10": ["on"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [x]\nA: [y]\n", "line 2: source 'A' is listed twice"),
        ("a: [x]\nb:\n", "line 2: a source needs a name and columns"),
        ("a: [[x]]\n", "line 1: expected a name and a list"),
        ("a: [x\nb: [y]\n", "line 2 is not valid YAML"),
        ("a: [*x]\n", r"line 1 .* starts with \* in quotes"),
        ("- x\n- y\n", "lists no sources"),
        ("a: " + "[" * 5000, "nests over 20 deep"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_any_text_gives_sources_or_our_error(read):
    pieces = [*"ab:,[]{}-?*&!|>#%'\"\n\t\0é", ": ", "\n  ", "- ", "---\n", "sources", "a: [x]\n"]
    rng, accepted = Random(0), 0
    for _ in range(600):
        with suppress(InputError):
            sources = read("".join(rng.choices(pieces, k=rng.randrange(9))))
            assert all(name and columns for name, columns in sources.items())
            accepted += 1
    assert accepted > 5


def test_a_source_may_name_its_kind_and_model(tmp_path):
    path = tmp_path / "sources.yaml"
    path.write_text("note: {text: [Title, 007], model: a/b}\nlook:\n  image: front\n")
    assert read_sources(path) == {
        "note": {"text": ["Title", "007"], "model": "a/b"},
        "look": {"image": ["front"]},
    }
