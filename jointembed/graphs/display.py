"""How a notebook shows a collection. No graph is read for it."""

from html import escape

import pandas as pd

_ROWS, _COLUMNS = 10, 12


def collection_html(title: str, path: str | None, **tables: pd.DataFrame) -> str:
    """A heading, and the first and last rows of each table."""
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    if path:
        parts.append(f"<p>Stored at <code>{escape(path)}</code></p>")
    parts += [_section(name, table) for name, table in tables.items()]
    # These classes keep MathJax from taking a user's dollar signs for mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _section(name: str, table: pd.DataFrame) -> str:
    columns = ", ".join(map(str, table.columns[:_COLUMNS])) or "ids only"
    if len(table.columns) > _COLUMNS:
        columns += f" and {len(table.columns) - _COLUMNS:,} more"
    rows = table.to_html(max_rows=_ROWS, max_cols=_COLUMNS, border=0, escape=True)
    return f"<details><summary>{name.title()}: {escape(columns)}</summary>{rows}</details>"
