"""What a command prints when its work is done."""

import shutil
import sys
from typing import Any

import pandas as pd

from jointembed.analyses.inspection import account, as_subject, narrate
from jointembed.reports.terminal import Terminal
from jointembed.settings import InfoSettings
from jointembed.verbs import Verb

# Of a table that is a command's whole output, such as that of `edges`.
_ROWS = 10
_ROWS_IN_DETAIL = 100
_MOST_COLUMNS = 10
_WIDEST_LINE = 120  # longer lines are hard to read, even where they fit


def of_subject(thing: Any, **options: Any) -> str:
    """Of a collection or a result, with the options of `info`."""
    return account(thing, InfoSettings.build(options), _terminal())


def of_verb(verb: Verb, returned: Any, output: str | None, details: bool) -> str:
    """A verb returns a collection, a result, a table, or the place of the file that it wrote."""
    if isinstance(returned, str):
        return f"Wrote {returned}"
    if isinstance(returned, pd.DataFrame):
        items = "edges" if verb.name == "edges" else "rows"
        return _of_table(returned, items, output, _ROWS_IN_DETAIL if details else _ROWS)
    return of_subject(returned, details=details)


def of_job(folder: str, results: dict[str, str], details: bool) -> str:
    """Of a finished job: each stage's answer, and where the rest is. `results` are by stage."""
    stored = {stage: path for stage, path in results.items() if stage != "report"}
    if details or len(stored) == 1:
        paragraphs = [of_subject(path, details=details) for path in stored.values()]
    else:
        terminal = _terminal()
        sections = {stage: narrate(as_subject(path)) for stage, path in stored.items()}
        paragraphs = [terminal.in_job(section, stage) for stage, section in sections.items()]
    closing = [f"Job finished: {folder}"]
    if "report" in results:
        closing.append(f"Report: {results['report']}")
    if not details and len(stored) > 1:
        closing.append("For more, open the report, or add --details. Nothing is computed again.")
    return "\n\n".join([*paragraphs, "\n".join(closing)])


def _terminal() -> Terminal:
    """In a file or a pipe a sentence stays on one line, where a search can find it."""
    if not sys.stdout.isatty():
        return Terminal()
    return Terminal(min(shutil.get_terminal_size().columns, _WIDEST_LINE))


def _of_table(table: pd.DataFrame, items: str, output: str | None, n_rows: int) -> str:
    """The first rows of a table of `items`, such as edges, and where the rest are."""
    first_rows = table.head(n_rows).to_string(index=False, max_cols=_MOST_COLUMNS)
    text = f"No {items} to list." if table.empty else first_rows
    if output:
        text += f"\nWrote {len(table):,} {items} to {output}"
    elif len(table) > n_rows:
        text += f"\n... and {len(table) - n_rows:,} more. Add -o {items}.csv for all of them."
    return text
