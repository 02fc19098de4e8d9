"""The README and docs/: Python examples run, shell examples parse, and links lead somewhere."""

import re
import shlex
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pytest

from pipeline import _cli

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *MANUAL]
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<body>.*?)^ *```$", re.M | re.S)
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"|^\[[^\]]+\]: (\S+)""", re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    """Each block, behind enough empty lines that a traceback gives its line in the page."""
    text = text_of(page)
    return [
        "\n" * text.count("\n", 0, match.start("body"))
        + re.sub(f"^{match['indent']}", "", match["body"], flags=re.M)
        for match in FENCE.finditer(text)
        if match["language"] == language
    ]


# Each guide has a test of its own, which runs its commands too.
WITH_PYTHON = [p for p in PAGES if blocks(p, "python") and not p.name.startswith("guide-")]


def shell_commands(page):
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = []
            for word in [*lexer, ";"]:
                if not set(word) <= set(lexer.punctuation_chars):
                    if words or not re.match(r"\w+=", word):  # not a variable set beforehand
                        words.append(word)
                elif words:
                    yield [Path(words[0]).name, *words[1:]]
                    words = []


def check_command(words):
    match words:
        case ["python" | "python3", "-m", module, *rest] if module.startswith("pipeline."):
            check_command(["deepsplit", module.removeprefix("pipeline."), *rest])
        case ["deepsplit", command, *rest] if not command.startswith("-"):
            assert command in _cli.COMMANDS
            declared = import_module(f"pipeline.{command}").Arguments
            if "--help" not in rest:
                flags = _cli._flags(_cli._parser(command, declared), rest)
                if "config" not in flags:  # which may supply what is required
                    declared.model_validate(flags)
        case ["python" | "python3", script, *rest] if script.startswith("benchmarks/"):
            source = text_of(ROOT / script)
            for flag in (word.split("=")[0] for word in rest if word.startswith("--")):
                assert f'"{flag}"' in source, f"{script} has no {flag}"
        case ["make", *targets]:
            for target in (word for word in targets if "=" not in word):
                assert re.search(f"^{target}:", text_of(ROOT / "Makefile"), re.M), target


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", FENCE.sub("", text_of(page)), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text_of(page)))
    for link in map("".join, LINK.findall(prose)):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield link


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@each_page
def test_shell_examples_parse(page):
    for words in shell_commands(page):
        check_command(words)


@each_page
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_readme_links_to_every_page():
    readme = text_of(PAGES[0])
    assert [page.name for page in MANUAL if f"docs/{page.name}" not in readme] == []


@each_page
def test_only_the_changelog_and_the_stored_formats_name_a_commit(page):
    named = re.findall(r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7}\b", text_of(page))
    assert not named or page.name in ("CHANGELOG.md", "formats.md")


def test_these_checks_catch_a_faulty_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`, here\n[a](#a-title-here) [b](#other) [c](absent.md) [d](https://x.example)\n"
        "```sh\ncd x && A=1 .venv/bin/python -m pipeline.uci \\\n  --split 2  # a comment\n```\n"
    )
    assert list(broken_links(page)) == ["#other", "absent.md"]
    *_, command = shell_commands(page)
    with pytest.raises(Exception, match="--split"):
        check_command(command)
