"""A section as plain text, for `info` and the commands."""

import pandas as pd

from jointembed.reports.section import Section, Table


def render(section: Section) -> str:
    opening = [section.title] if section.title else []
    findings = [finding for finding in section.findings if not finding.page_only]
    indent = "  " if len(findings) > 1 else ""  # so that each answer stands out from its evidence
    for finding in findings:
        opening.append(finding.answer)
        opening += [indent + sentence for sentence in finding.evidence]
    opening += section.facts

    paragraphs = [opening, *map(_table_lines, section.tables), section.notes + section.hints]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def columns(frame: pd.DataFrame, most_rows: int | None = None) -> str:
    """Aligned columns under their names. Of too many rows, the first and the last are shown."""
    return frame.to_string(index=False, max_rows=most_rows, float_format=_number, na_rep="-")


def _table_lines(table: Table) -> list[str]:
    if table.frame.empty:
        return [f"{table.heading}: none"]
    lines = [f"{table.heading}:"]
    if table.long_cells:
        lines += _cell_lines(table.frame.iloc[: table.terminal_rows])
    else:
        lines.append(columns(table.frame, table.terminal_rows))
    if table.caption:
        lines.append(table.caption)
    return lines


def _cell_lines(frame: pd.DataFrame) -> list[str]:
    """Each row's first cell, and indented under it the others, by name."""
    lines = []
    for first, *others in frame.itertuples(index=False):
        lines.append(str(first))
        for name, value in zip(frame.columns[1:], others, strict=True):
            text = _number(value) if isinstance(value, float) else value
            lines.append(f"  {name}: {text}")
    return lines


def _number(value: float) -> str:
    return f"{value:.4g}"
