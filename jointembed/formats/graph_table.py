"""The table of an import's graphs: a row for each, indexed by its id, with its covariates.

Covariates come from the files' names, from arrays in the files, and from the user's table.
"""

from collections.abc import Sequence

import pandas as pd

from jointembed import schema
from jointembed.errors import InputError, listing, warn
from jointembed.formats import covariates, ids
from jointembed.formats.covariates import JoinedTable, TableSource
from jointembed.formats.parts import slice_ids
from jointembed.formats.settings import ImportSettings
from jointembed.formats.survey import SurveyedFile
from jointembed.formats.text import plain_name
from jointembed.graphs import Graphs


def of_files(
    files: Sequence[SurveyedFile],
    settings: ImportSettings,
    old: Graphs | None,
    source: TableSource | None,
) -> tuple[pd.DataFrame, list[str]]:
    """The table of the files' graphs, and what the account says of its join with the `source`.

    Graphs that are to follow an `old` collection get ids of the same form as its own.
    """
    table = ids.identify(files, settings.id_pattern, _fewest_folders(old.ids) if old else 0)
    table = _with_saved_covariates(table, files)
    if source is None:
        return _with_stored_names(table), []
    for file in files:
        if file.unread_ids:
            raise InputError(f"{file.path}: Covariates cannot be joined. {file.unread_ids}.")
    joined = covariates.join(table, source, settings.id_column, settings.missing, settings.decimal)
    return _with_stored_names(_with_joined(table, joined)), joined.notes


def appended(old: Graphs, new: pd.DataFrame, files: Sequence[SurveyedFile]) -> pd.DataFrame:
    """The table of the `old` graphs, followed by that of the `new` ones from these files."""
    if len(old.truth):
        raise InputError(f"{old.path} is simulated, and its truth would not cover other graphs.")
    if old.attrs.get("stack") in [file.path for file in files]:
        raise InputError(f"{old.path} already has the graphs of {old.attrs['stack']}.")
    if isinstance(new.index, pd.RangeIndex):  # a stack without ids
        stem = ids.stem(files[0].path)
        new_ids = [f"{stem}_{id_}" for id_ in slice_ids(len(new))]
        new = new.set_index(pd.Index(new_ids, name="graph"))
    before = old.covariates.set_axis(old.ids.astype(str))
    repeated = before.index[ids.unpadded(before.index).isin(ids.unpadded(new.index))]
    if len(repeated):
        raise InputError(
            f"{old.path} already has the ids {listing(repeated, 5)}. Leave those duplicates out, "
            "or import all the graphs again with --overwrite."
        )
    lacking = [name for name in before if name not in new]
    if lacking:
        warn(f"The new graphs have no {listing(lacking)}. Give --covariates to fill those in.")

    # A column without any value has no type, and must not change that of the other table's.
    names = list(dict.fromkeys([*before, *new]))
    before, new = before.dropna(axis=1, how="all"), new.dropna(axis=1, how="all")
    new = _text_columns_like(_typed_like(new, before, str(old.path)), before)
    return pd.concat([before, new]).reindex(columns=names)


def _fewest_folders(old_ids: pd.Index) -> int:
    """How many folders every one of these ids names."""
    if "/" not in str(old_ids[0]):  # as is usual, and then a long list need not be read
        return 0
    return min(str(id_).count("/") for id_ in old_ids.tolist())


def _with_saved_covariates(table: pd.DataFrame, files: Sequence[SurveyedFile]) -> pd.DataFrame:
    """Add those that the files hold beside their graphs, unless the files' names gave them."""
    parts = [part for file in files for part in file.parts]
    if not any(part.covariates for part in parts):
        return table
    saved = pd.concat([pd.DataFrame(part.covariates, range(len(part.graphs))) for part in parts])
    columns = {str(name): saved[name].to_numpy() for name in saved if name not in table}
    return table.assign(**columns)


def _with_joined(table: pd.DataFrame, joined: JoinedTable) -> pd.DataFrame:
    """Add the user's columns. They replace those of the same name, unless the files know better."""
    given = joined.table
    if joined.id_column:
        row_ids = given[joined.id_column]
        if joined.id_column in table or joined.id_column == "graph":
            given = given.drop(columns=joined.id_column)
        # One row cannot give the session of a subject's several scans: their names do.
        in_both = table[table.columns.intersection(given.columns)]
        varies_within_row = (in_both.groupby(row_ids.to_numpy()).nunique() > 1).any()
        given = given.drop(columns=varies_within_row.index[varies_within_row])
    # Nor does a table take a graph's session away, where it has no row or no value for it.
    lacking = [name for name in ("session", "run") if name in given and given[name].hasnans]
    given = given.drop(columns=table.columns.intersection(lacking))

    table = pd.concat([table.drop(columns=given.columns, errors="ignore"), given], axis=1)
    if joined.in_order and joined.id_column and row_ids.is_unique:
        table = table.set_index(pd.Index(row_ids, name="graph"))  # the graphs had no ids
    return table


def _with_stored_names(table: pd.DataFrame) -> pd.DataFrame:
    """The columns under the names that a stored collection gives them."""
    names: list[str] = []
    for column in table:
        name = schema.coordinate_name(column)
        while name in names:
            name += "_"
        names.append(name)
    return table.set_axis(names, axis=1)


def _typed_like(new: pd.DataFrame, before: pd.DataFrame, location: str) -> pd.DataFrame:
    """A column of numbers or of dates stays one, or the old graphs' values would become text."""
    new = new.copy()
    for name in before.select_dtypes(["number", "datetime"]).columns.intersection(new.columns):
        if before[name].dtype.kind == "M":
            kind, is_odd = "dates", new[name].notna() & (new[name].dtype.kind != "M")
        else:
            cells = new[name] if new[name].dtype.kind in "biuf" else new[name].astype(str)
            numbers = pd.to_numeric(cells, errors="coerce")
            kind, is_odd = "numbers", new[name].notna() & numbers.isna()
        if is_odd.any():
            odd = new[name][is_odd]
            raise InputError(
                f"{name} holds {kind} in {location}, but is '{odd.iat[0]}' for the new graph "
                f"{odd.index[0]}. Correct that, or name it in --missing if it marks a missing "
                "value. To change the column's type, import all the graphs again with --overwrite."
            )
        if kind == "numbers":
            new[name] = numbers
    return new


def _text_columns_like(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Numbers and dates as text, in the columns that the other table has as text.

    A number takes the other table's spelling, so that 1.0 is its '01'.
    """
    table = table.copy()
    for name in table.select_dtypes("number").columns.intersection(other.columns):
        if not pd.api.types.is_numeric_dtype(other[name]):
            spelling = {plain_name(str(word)): word for word in other[name].dropna().unique()}
            plain = table[name].dropna().astype(str).map(plain_name)
            table[name] = plain.map(spelling).astype(object).fillna(plain)
    for name in table.select_dtypes("datetime").columns.intersection(other.columns):
        if not pd.api.types.is_datetime64_any_dtype(other[name]):
            table[name] = table[name].astype(str).where(table[name].notna())
    return table
