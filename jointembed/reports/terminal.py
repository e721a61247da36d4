"""A section as plain text, at three lengths: in a job's summary, short, and with its details."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from jointembed.reports.section import Section, Table

MORE = "For more, add --details here or to `jointembed info`, or run `jointembed report`."
_INDENT = "  "
_EVIDENCE_IN_JOB = 2  # sentences for each finding; with more, a job would not fit on a screen


@dataclass(frozen=True)
class Terminal:
    """Lays out sections. Sentences are wrapped at the `width`, if there is one."""

    width: int | None = None

    def short(self, section: Section) -> str:
        """The findings, the design and one short table."""
        paragraphs = [self._opening(section)]
        if section.short_table:
            paragraphs.append(self._table(section.short_table))
        has_more = section.tables or any(finding.details for finding in section.findings)
        closing = [*section.hints, MORE] if has_more else section.hints
        return _joined([*paragraphs, self._lines(closing)])

    def detailed(self, section: Section) -> str:
        """All that is said of the subject, but for the pictures and the methods."""
        opening = self._opening(section, details=True)
        closing = self._lines(section.notes + section.hints)
        return _joined([opening, *map(self._table, section.tables), closing])

    def in_job(self, section: Section, stage: str) -> str:
        """Each answer with its first evidence and its caveats, and the design."""
        findings = [finding for finding in section.findings if not finding.page_only]
        lines = [] if findings else self._lines([f"[{stage}] {section.title}"])
        for finding in findings:
            lines += self._lines([f"[{stage}] {finding.answer}"])
            lines += self._lines([*finding.evidence[:_EVIDENCE_IN_JOB], *finding.caveats], _INDENT)
        return "\n".join(lines + self._lines(section.design, _INDENT))

    def _opening(self, section: Section, details: bool = False) -> list[str]:
        lines = self._lines([section.title] if section.title else [])
        findings = [finding for finding in section.findings if not finding.page_only]
        for finding in findings:
            sentences = finding.sentences if details else [*finding.evidence, *finding.caveats]
            lines += self._lines([finding.answer]) + self._lines(sentences, _INDENT)
        design = self._lines(section.facts + section.design)
        return [*lines, "", *design] if findings and design else lines + design

    def _table(self, table: Table) -> list[str]:
        if table.frame.empty:
            return [f"{table.heading}: none"]
        shown = table.frame.iloc[: table.terminal_rows]
        rows = self._cell_lines(shown) if table.long_cells else columns(shown).splitlines()
        if len(shown) < len(table.frame):
            rows.append(f"... and {len(table.frame) - len(shown):,} more")
        caption = [table.caption] if table.caption else []
        return [*self._lines([f"{table.heading}:"]), *rows, *self._lines(caption)]

    def _cell_lines(self, frame: pd.DataFrame) -> list[str]:
        """Each row's first cell, and indented under it the others, by name."""
        lines = []
        for first, *others in frame.itertuples(index=False):
            cells = zip(frame.columns[1:], others, strict=True)
            lines += self._lines([str(first)])
            lines += self._lines([f"{name}: {_cell(value)}" for name, value in cells], _INDENT)
        return lines

    def _lines(self, sentences: Iterable[str], indent: str = "") -> list[str]:
        if self.width is None:
            return [indent + sentence for sentence in sentences]
        # Paths, dates and options stay whole, so that they can be copied.
        wrapper = textwrap.TextWrapper(
            self.width, indent, 2 * _INDENT, break_long_words=False, break_on_hyphens=False
        )
        return [wrapper.fill(sentence) for sentence in sentences]


def columns(frame: pd.DataFrame) -> str:
    """Columns under their names, with numbers aligned to the right and text to the left."""
    aligned = []
    for name, column in frame.items():
        cells = [str(name), *map(_cell, column)]
        width = max(map(len, cells))
        align = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
        aligned.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*aligned, strict=True))


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "-"
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def _joined(paragraphs: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
