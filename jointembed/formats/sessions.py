"""Which of a subject's rows go with each of its scans.

A scan has *labels*, such as its session or run, from its name. A column of the table may give the
same label for each row. Even a subject's only row may then be that of another scan.
"""

import re
from collections.abc import Sequence

import pandas as pd

from jointembed.errors import InputError
from jointembed.formats import text

Labels = dict[str, str]
# The label for what else tells a subject's scans apart, such as "drug" in S01_drug.
REST = ""

# Other headings of a column of sessions, such as "Visit No." and REDCap's event.
VISIT_HEADING = re.compile(
    r"((study|mri|scan|redcap)[\W_]?)?"
    r"(sess?(ion)?|visit|wave|time[\W_]?point|tp|event(?=_?name)|occasion|assessment)"
    r"[\W_]*(id|n[or]|num(ber)?|name|label|code)?\.?",
    re.IGNORECASE,
)
_COUNTED = r"ses|session|visit|wave|timepoint|tp"
_IN_NAME = re.compile(rf"(?<![^\W_])(?:(run)|{_COUNTED})[-_ ]?(\d+)(?![^\W_])", re.IGNORECASE)
_SESSION_WORD = re.compile(r"([vt]|time|month|week|year)\d\d?|pre|post|baseline|followup")
_NUMBER = re.compile(rf"(?:{_COUNTED}|scan|run|time|[vtsw])?0*(\d+)(?:st|nd|rd|th)?")


def counted_in(name: str) -> Labels:
    """The session and run in a name such as P1_visit2_run1."""
    return {"run" if run else "session": number for run, number in _IN_NAME.findall(name)}


def named_by(words: Sequence[str]) -> Labels:
    """The session among the words of a name that are not its id, as in S01_V2 or S01_post."""
    word = next(filter(_SESSION_WORD.fullmatch, words), None)
    return {"session": word} if word else {}


def plain(value: str, label: str = "session") -> str:
    """What stays of a session or the like, whether it is written 1, ses-01, V1 or 1st."""
    spelt = text.plain_name(value).casefold()
    if text.is_missing(spelt):
        return ""
    spelt = re.sub(rf"^(ses|sub|{re.escape(label.casefold())})[-_ .]", "", spelt)
    # An arm's number stands apart in REDCap's event, and not in a session that is named after it.
    bare = re.sub(r"arm\d+$", "", re.sub(r"[\W_]", "", spelt)) or spelt
    number = _NUMBER.fullmatch(bare)
    return number[1] if number else re.sub(r"(?<!\d)0+(?=\d)", "", bare)


def is_heading_of(label: str, heading: str) -> bool:
    """As `Session_ID` and `ses` are of `session`."""
    word = re.sub(r"[\W_]?id$", "", heading.casefold())
    return label.casefold() in (heading.casefold(), "session" if word == "ses" else word or heading)


def own_rows(
    table: pd.DataFrame, id_column: str, labels: list[Labels], rows: list[list[int]]
) -> list[list[int]]:
    """For each graph, those among its subject's `rows` that agree with its `labels`."""
    ids_repeat = any(len(of_subject) > 1 for of_subject in rows)
    are_shared = len({own[0] for own in rows if own}) < sum(map(bool, rows))
    names = {label for of_graph in labels for label in of_graph}
    of_scans = {"session", "run", "task", REST} if are_shared else {"session", "run", "task"}
    for label in sorted(names if ids_repeat else names & of_scans):
        wanted = [plain(of_graph.get(label, ""), label) for of_graph in labels]
        heading = _column_of(label, set(wanted) - {""}, table, id_column, ids_repeat)
        if heading is not None:
            cells = [plain(cell, label) for cell in table[heading]]
            rows = [_having(*of_graph, cells) for of_graph in zip(wanted, rows, strict=True)]
    return rows


def check_not_shared(
    table: pd.DataFrame, names: list[str], labels: list[Labels], rows: Sequence[tuple[int, ...]]
) -> None:
    """A row that names its session must not go to the graphs of several sessions.

    Where a subject has rows for visits that no graph names, only what they agree on is joined.
    """
    headings = [name for name in table if is_heading_of("session", name)]
    if max(map(len, rows)) == 1:
        headings += _visit_columns(table, ids_repeat=False)
    cells = table[headings[0]].tolist() if headings else []
    first_with: dict[tuple[int, ...], tuple[str, str]] = {}
    for name, of_graph, own in zip(names, labels, rows, strict=True):
        if cells and own and "session" in of_graph and not text.is_missing(cells[own[0]]):
            session = plain(of_graph["session"])
            first_name, first_session = first_with.setdefault(own, (name, session))
            if session != first_session:
                raise InputError(
                    f"Its row for the {headings[0]} '{cells[own[0]]}' would go to both "
                    f"'{first_name}' and '{name}'. Write the sessions as the graphs' names do, or "
                    "remove the column if each row holds for all of a subject's sessions."
                )


def _having(value: str, rows: list[int], cells: list[str]) -> list[int]:
    """A row that leaves the session empty holds for any that has no row of its own."""
    if not value:
        return rows
    return [row for row in rows if cells[row] == value] or [row for row in rows if not cells[row]]


def _column_of(
    label: str, of_graphs: set[str], table: pd.DataFrame, id_column: str, ids_repeat: bool
) -> str | None:
    """The column that has this label, in values that can be compared with the graphs'."""

    def values(heading: str) -> set[str]:
        return {plain(cell, label) for cell in set(table[heading].tolist())} - {""}

    others = [heading for heading in table if heading != id_column]
    if same := [heading for heading in others if is_heading_of(label, heading)]:
        return next((each for each in same if _are_alike(values(each), of_graphs)), None)
    visits = [heading for heading in _visit_columns(table, ids_repeat) if heading != id_column]
    if label == "session" and visits:
        return next((k for k in visits if _are_same_visits(values(k), of_graphs, ids_repeat)), None)
    if label not in ("session", REST):
        return None

    # Any other column must have only the graphs' values, and tell a subject's rows apart.
    for heading in visits or (others if ids_repeat else []):
        fits = table[heading].nunique() <= len(of_graphs) and values(heading) <= of_graphs
        if not fits or table.duplicated([id_column, heading]).any():
            continue
        if not visits and all(map(text.is_number, table[heading])):
            raise InputError(
                f"Its column {heading} may number the graphs' sessions. If it does, head it "
                "'session'. Otherwise keep one row for each id."
            )
        return heading
    return None


def _visit_columns(table: pd.DataFrame, ids_repeat: bool) -> list[str]:
    """Not one that gives every subject another number, which counts the whole study's visits."""
    headings = filter(VISIT_HEADING.fullmatch, table)
    return [name for name in headings if ids_repeat or len(table) < 3 or not table[name].is_unique]


def _are_alike(of_rows: set[str], of_graphs: set[str]) -> bool:
    are_small_numbers = all(re.fullmatch(r"\d\d?", value) for value in of_rows | of_graphs)
    return are_small_numbers or not of_rows.isdisjoint(of_graphs)


def _are_same_visits(of_rows: set[str], of_graphs: set[str], ids_repeat: bool) -> bool:
    """Visits may be counted otherwise than sessions, as from 0, so they must fit more closely."""
    if of_graphs == {"1"} and not ids_repeat:  # an only scan is session 1, at whatever visit
        return False
    has_every_session = of_graphs <= of_rows and "0" not in of_rows - of_graphs
    is_first_visit = of_rows == {"1"} and of_graphs <= set("23456789")
    return of_rows <= of_graphs or has_every_session or is_first_visit
