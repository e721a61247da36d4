"""Graph ids, and the covariates that file names carry."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from jointembed.errors import InputError
from jointembed.formats.parts import slice_ids
from jointembed.formats.survey import SurveyedFile
from jointembed.graphs import unnamed

_EXTENSION = re.compile(
    r"(\.(pconn|ptseries)(?=\.nii))?(\.[a-z][a-z0-9]{0,9}|\.1d)?(\.gz|\.bz2|\.xz)?$", re.IGNORECASE
)
_ENTITY = re.compile(r"(?:^|[_/])([a-z]+)-([a-zA-Z0-9+]+)(?=[_/.]|$)")
_LONG_NAMES = {"sub": "subject", "ses": "session"}
# Not 007, which would lose its zeros, nor more digits than a float holds.
_PLAIN_NUMBER = r"-?(0|[1-9]\d{0,14})(\.\d+)?"


def stem(path: str) -> str:
    """A file's name without its extension."""
    return _EXTENSION.sub("", os.path.basename(path))


def entities(name: str) -> dict[str, str]:
    """The key-value pairs of a BIDS name, such as sub-01_ses-2. Other names have none."""
    pairs = {_LONG_NAMES.get(key, key): value for key, value in _ENTITY.findall(name)}
    return pairs if "subject" in pairs else {}


def unpadded(ids: pd.Index) -> pd.Index:
    """The ids as a spreadsheet may leave them: 007 and 7.0 are 7, and sub-07 is sub-7."""
    return ids.astype(str).str.replace(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0$", "", regex=True)


def identify(
    files: Sequence[SurveyedFile], pattern: str | None, fewest_folders: int = 0
) -> pd.DataFrame:
    """A row for each graph, indexed by its id, with the covariates that names give.

    | The files hold                  | A graph's id is                                  |
    |---------------------------------|--------------------------------------------------|
    | One graph each                  | The file's name, or the `pattern`'s match in it  |
    | Graphs with ids, all distinct   | That id                                          |
    | One stack without ids           | Its position                                     |
    | Anything else                   | The file's name, then the graph's id or position |

    Ids made of file names have at least `fewest_folders` in them.
    """
    paths = [file.path for file in files]
    counts = [file.n_graphs for file in files]
    inner_ids = [_inner_ids(file) for file in files]
    if pattern and len(files) == 1 and inner_ids[0] and not re.search(pattern, paths[0]):
        # The pattern must be meant for the ids within the file.
        return _checked_distinct(_from_pattern(inner_ids[0], pattern), paths * counts[0])

    if pattern:
        by_file = _from_pattern(paths, pattern)
    else:
        by_file = _entity_table(paths)
        by_file = by_file.set_index(pd.Index(_file_names(paths, fewest_folders), name="graph"))
    if max(counts) == 1 and not any(inner_ids):
        return _checked_distinct(by_file, paths)

    table = by_file.iloc[np.repeat(np.arange(len(files)), counts)]
    if len(files) == 1 and not inner_ids[0] and not pattern:
        return table.set_index(unnamed(counts[0], "graph").index)
    ids = [id_ for given in inner_ids for id_ in given]
    for path, given in zip(paths, inner_ids, strict=True):
        _check_one_spelling(given, path)
    if len(set(ids)) < len(table):  # some are lacking, or repeated in another file
        ids = []
        for name, given, count in zip(by_file.index, inner_ids, counts, strict=True):
            if count == 1 and not given:
                ids.append(name)
            else:
                ids += [f"{name}_{id_}" for id_ in given or slice_ids(count)]
    table = table.set_index(pd.Index(ids, name="graph"))
    return _checked_distinct(table, np.repeat(np.array(paths, object), counts))


def _inner_ids(file: SurveyedFile) -> list[str]:
    """The ids that the file itself gives to its graphs."""
    return [str(id_) for part in file.parts for id_ in part.ids or ()]


def _check_one_spelling(ids: list[str], path: str) -> None:
    """A table of many graphs that has both 007 and 7 has split one graph in two."""
    if len(ids) < 2:
        return
    distinct = pd.Index(dict.fromkeys(ids).keys())
    plain = unpadded(distinct)
    if plain.has_duplicates:
        one, other, *_ = distinct[plain == plain[plain.duplicated()][0]]
        raise InputError(
            f"{path}: The ids '{one}' and '{other}' differ only in zeros, as when some rows have "
            "been through a spreadsheet. Spell each id in one way."
        )


def _file_names(paths: Sequence[str], fewest_folders: int) -> list[str]:
    """File names, with as many folders as tell them apart, and the extension if none does."""
    folders = [PurePath(path).parts[1:-1] for path in paths]
    most_folders = max(fewest_folders, *map(len, folders))
    for name_of in (stem, os.path.basename):
        for depth in range(fewest_folders, most_folders + 1):
            names = [
                "/".join([*above[max(len(above) - depth, 0) :], name_of(path)])
                for path, above in zip(paths, folders, strict=True)
            ]
            if len(set(names)) == len(names):
                return names
    return list(paths)


def _entity_table(paths: Sequence[str]) -> pd.DataFrame:
    """The BIDS entities in each file's name, and in its subject's and session's folders."""
    rows = []
    for path in paths:
        nearest = PurePath(path).parts[-4:-1]  # as in sub-01/ses-2/func
        folders = [folder for folder in nearest if folder.startswith(("sub-", "ses-"))]
        rows.append(entities("/".join([*folders, stem(path)])))
    return pd.DataFrame(rows, dtype=object)


def _from_pattern(paths: Sequence[str], pattern: str) -> pd.DataFrame:
    """The pattern's group `id`, or its whole match, is the id. Other groups are covariates."""
    matches = [_search(pattern, path) for path in paths]
    table = _entity_table(paths)
    groups = pd.DataFrame([match.groupdict() for match in matches], dtype=object)
    for name, values in groups.items():
        if name != "id":
            are_numbers = values.str.fullmatch(_PLAIN_NUMBER, na=False).all()
            table[name] = pd.to_numeric(values) if are_numbers else values
    ids = [match.groupdict().get("id") or match[0] for match in matches]
    return table.set_index(pd.Index(ids, name="graph"))


def _search(pattern: str, path: str) -> re.Match:
    """In the file's name, or else in its whole path."""
    match = re.search(pattern, os.path.basename(path))
    if not match:
        match = re.search(pattern, PurePath(path).as_posix())
    if not match or not match[0]:
        raise InputError(
            f"{path}: Its name does not match --id-pattern '{pattern}'. "
            "Correct the pattern, or leave the file out."
        )
    return match


def _checked_distinct(table: pd.DataFrame, paths: Sequence[str] | np.ndarray) -> pd.DataFrame:
    """`paths` has the file of each row."""
    if table.index.is_unique:
        return table
    repeated, _ = Counter(table.index).most_common(1)[0]
    one, other = np.flatnonzero(table.index == repeated)[:2]
    raise InputError(
        f"Two graphs have the id '{repeated}', in {paths[one]} and {paths[other]}. "
        "Let --id-pattern match what tells them apart, "
        r"as in 'sub-(?P<subject>\d+)_ses-(?P<session>\d+)'."
    )
