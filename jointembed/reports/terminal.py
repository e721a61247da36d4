"""A section as plain text, for `info` and the commands."""

import pandas as pd

from jointembed.reports.section import Section, Table


def render(section: Section) -> str:
    opening = [section.title]
    for finding in section.findings:
        opening += [finding.answer, *finding.evidence]
    opening += section.facts

    paragraphs = [opening, *map(_table_lines, section.tables), section.notes + section.hints]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def columns(frame: pd.DataFrame, most_rows: int | None = None) -> str:
    """Aligned columns under their names. Of too many rows, the first and the last are shown."""
    return frame.to_string(
        index=False, max_rows=most_rows, float_format="{:.4g}".format, na_rep="-"
    )


def _table_lines(table: Table) -> list[str]:
    if table.frame.empty:
        return [f"{table.heading}: none"]
    lines = [f"{table.heading}:", columns(table.frame, table.terminal_rows)]
    if table.caption:
        lines.append(table.caption)
    return lines
