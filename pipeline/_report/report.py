"""What a report holds. Every string is plain text: the template escapes it."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self
from urllib.parse import quote

from pipeline._report.numbers import UNKNOWN, number, printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Tone = Literal["good", "neutral", "bad"]

_MOST_ROWS = 200
_LONGEST_CELL = 600
_PIXELS_PER_INCH = 100


class Card(NamedTuple):
    """One row's forecast, and the reasons for it."""

    name: str
    owner: str  # the participant or the time, by which it can be found too
    estimate: str
    truth: str = ""
    visit: str = ""
    flagged: bool = False
    notes: Sequence[str] = ()
    base: str = ""  # leads the parts
    parts: Sequence[tuple[str, str, int]] = ()  # a source, what it adds, and a bar of -100 to 100
    measures: Sequence[str] = ()
    doubts: Sequence[str] = ()


@dataclass
class Section:
    """A heading and what stands under it, in the order added. The methods chain."""

    title: str
    intro: str = ""
    folded: bool = False
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def heading(self, text: str) -> Self:
        return self._add("heading", text=text)

    def text(self, text: str) -> Self:
        return self._add("text", text=text)

    def items(self, lines: Iterable[str]) -> Self:
        lines = list(lines)
        return self._add("items", lines=lines[:_MOST_ROWS], more=len(lines[_MOST_ROWS:]))

    def cards(self, cards: Sequence[Card]) -> Self:
        return self._add("cards", cards=cards)

    def links(self, links: Mapping[str, str]) -> Self:
        """By its text, the path of a file beside the report."""
        return self._add("links", links={text: quote(path) for text, path in links.items()})

    def figure(self, figures: Figure | Sequence[Figure], title: str, how_to_read: str) -> Self:
        """Adds a figure made on `canvas`. Several stand side by side, or stack on a phone."""
        from configs.plot_style import as_svg

        plots = [
            (_encoded(as_svg(figure).encode()), round(figure.get_figwidth() * _PIXELS_PER_INCH))
            for figure in (figures if isinstance(figures, Sequence) else [figures])
        ]
        return self._add("figure", title=title, how_to_read=how_to_read, plots=plots)

    def images(self, images: Iterable[tuple[bytes, str]], title: str, how_to_read: str) -> Self:
        """Adds small JPEG images, each with its caption."""
        shown = [(_encoded(jpeg), caption) for jpeg, caption in images]
        return self._add("images", title=title, how_to_read=how_to_read, images=shown)

    def table(
        self,
        frame: pd.DataFrame,
        title: str,
        how_to_read: str,
        *,
        formats: Mapping[str, str] | None = None,
        highlight: Iterable[int] = (),
        folded: bool = False,
    ) -> Self:
        """Adds a table, without its index.

        `formats` gives a column a format spec such as ".1%". `highlight` lists row positions.
        """
        shown = frame.head(_MOST_ROWS)
        columns = [
            _cells(column, (formats or {}).get(str(name), "")) for name, column in shown.items()
        ]
        return self._add(
            "table",
            title=title,
            how_to_read=how_to_read,
            names=[str(name) for name in frame.columns],
            numeric=[_is_numeric(cells) and position > 0 for position, cells in enumerate(columns)],
            rows=list(zip(*columns, strict=True)),
            highlight=set(highlight),
            folded=folded,
            more=len(frame) - len(shown),
        )

    def _add(self, kind: str, **content: Any) -> Self:
        self.blocks.append({"kind": kind, **content})
        return self


class Report:
    """A page in the making: title, verdict, headline figures, notices, then sections."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self.picture = Section("")
        """Its figure stands beside the verdict."""
        self._folded = False
        self._verdict: list[str] = []
        self._tone: Tone = "neutral"
        self._findings: list[str] = []
        self._stats: list[tuple[str, str, str]] = []
        self._notices: list[str] = []
        self._sections: list[Section] = []

    def verdict(self, headline: str, *sentences: str, tone: Tone = "neutral") -> None:
        self._verdict, self._tone = [headline, *sentences], tone

    def finding(self, *sentences: str) -> None:
        """Adds to the summary for a statistician, which follows the headline figures."""
        self._findings += sentences

    def stat(self, name: str, value: str, note: str = "") -> None:
        """Adds a headline figure."""
        self._stats.append((name, value, note))

    def notice(self, text: str) -> None:
        """Adds a caveat that no reader should miss."""
        self._notices.append(text)

    def section(
        self, title: str, intro: str = "", *, after: str | None = None, folded: bool = False
    ) -> Section:
        """Adds a section: last, or behind the one titled `after` if there is one."""
        titles = [section.title for section in self._sections]
        section = Section(title, intro, folded or self._folded)
        self._sections.insert(titles.index(after) + 1 if after in titles else len(titles), section)
        return section

    def fold(self, title: str) -> None:
        """Folds every later section, the first being the headline figures and the findings."""
        self._folded = True
        self.section(title)._add("summary")

    def figures(self) -> dict[str, bytes]:
        """Each figure as SVG, under a file name made of its number and title."""
        plots = [(b["title"], svg) for b in self._blocks("figure") for svg, _ in b["plots"]]
        return {
            "-".join([f"{number:02}", *re.findall("[a-z0-9]+", title.lower())])[:60]
            + ".svg": base64.b64decode(svg)
            for number, (title, svg) in enumerate(plots, 1)
        }

    def render(self, command: str, warnings: Sequence[str] = (), version: str = "") -> str:
        import jinja2

        files = resources.files(__package__)
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        script = (files / "cards.js").read_text("utf-8") if self._blocks("cards") else ""
        page = environment.from_string((files / "page.html.j2").read_text("utf-8")).render(
            css=(files / "page.css").read_text("utf-8"),
            script=script,
            script_hash=_encoded(hashlib.sha256(script.encode()).digest()),
            title=self.title,
            subtitle=self.subtitle,
            verdict=self._verdict,
            tone=self._tone,
            picture=self.picture,
            folded=self._folded,
            findings=self._findings,
            stats=self._stats,
            notices=self._notices,
            warnings=warnings,
            sections=self._sections,
            command=command,
            version=version,
        )
        return printable(page)

    def _blocks(self, kind: str) -> list[dict[str, Any]]:
        sections = (self.picture, *self._sections)
        return [block for section in sections for block in section.blocks if block["kind"] == kind]


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _cells(column: pd.Series, spec: str) -> list[str]:
    return [
        UNKNOWN if unknown else _cell(value, spec)
        for value, unknown in zip(column.tolist(), column.isna(), strict=True)
    ]


def _cell(value: Any, spec: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return number(float(value), spec or (",.0f" if isinstance(value, Integral) else ""))
    text = str(value)
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def _is_numeric(cells: Sequence[str]) -> bool:
    """Whether to set a column flush right, which also suits text such as "2.1 to 3.0"."""
    return all(len(cell) < 32 and cell[:1] in f"0123456789+-−<∞({UNKNOWN}" for cell in cells)
