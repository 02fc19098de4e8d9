"""The one report builder: a self-contained page with the verdict first."""

from pipeline._report.numbers import counted, joined, number, printable, span, with_interval
from pipeline._report.report import Card, Report, Section

__all__ = [
    "Card",
    "Report",
    "Section",
    "counted",
    "joined",
    "number",
    "printable",
    "span",
    "with_interval",
]
