"""From files, folders and globs to the list of graph files."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from jointembed.errors import InputError
from jointembed.formats.compression import is_archive
from jointembed.formats.text import natural_key
from jointembed.store.location import absolute, is_remote
from jointembed.store.ownership import own_attributes

# What lies beside graphs in a folder: papers, code, images, and the other tables of BIDS.
_COMPANION = re.compile(
    r"(readme|licen[cs]e)([._-].*)?|(changes|changelog|copying|notes)(\.txt)?|citation\.cff"
    r"|~\$.*|.*~|thumbs\.db|desktop\.ini|icon\r|(slurm-\d+|nohup)\.out"
    r"|.*\.(json|md|rst|pdf|html|docx?|xlsx?|log|toml|ya?ml|py|r|m|sh|ipynb|bak|bib|tex|css|node"
    r"|dta|z?sav|png|jpe?g|tiff?|gif|bmp|eps|fig|svg|(?<!pconn\.)nii|gii|mif|mgz|bval|bvec"
    r"|tck|trk|roidat|niml(\.\w+)?|brik|head)(\.gz)?"
    r"|(covariates|demographics|pheno\w*)\.\w+"
    r"|(subjects?|rois?|regions?|nodes?|labels)([_-]?(list|ids|names|labels))?\.(txt|[ct]sv)"
    r"|(.*_)?(participants|scans|sessions|events|timeseries|regressors|dseg)\.[ct]sv(\.gz)?",
    re.IGNORECASE,
)
# These too, but only beside other files. Archives, CIFTI and netCDF are then copies or results.
_SECONDARY = re.compile(
    r"(.*_)?(motion|outliers|confounds|design|nodeindices)\.[ct]sv(\.gz)?|.*\.pconn\..*|.*\.nc"
    r"|waytotal(\.txt)?|tmpnetmaskfile|(.*_)?(config|layout)\.txt"
    r"|.*_(labels|assignments|lut)\.(txt|[ct]sv)|.*\.(netts|roi\.labs)",
    re.IGNORECASE,
)
# These are companions of graphs, but are what a log of events is often called.
_LOG = re.compile(r"(.*\.log|(.*_)?(events|sessions)\.[ct]sv)(\.gz)?", re.IGNORECASE)
# BIDS names a matrix so. Beside one, a subject's file is no graph unless its last word says so.
_RELMAT = re.compile(r"_relmat\.(?!json)")
_OTHER_BIDS = re.compile(r"sub-.*_(?![^_]*(conn|mat|net|graph|adj|edge)[^_]*$)[^_]*")
# Pipelines name time series so. Beside one, no other file is taken for a scan.
_TIMESERIES = re.compile(
    r"(?!.*(confounds|regressors|motion))"
    r"(.*time_?series[^.]*\.([ct]sv|txt|np[yz]|mat)|.*\.(1d|netts|ptseries\.nii))(\.gz)?",
    re.IGNORECASE,
)
MASK_ENDING = "_outliers.tsv"  # of XCP-D's flags on volumes
TIMESERIES_HINT = "If it holds time series, add --timeseries."


class Wanted(Protocol):
    """The options of an import that say which kind of file it is after."""

    @property
    def every(self) -> str | None: ...  # if given, logs of events

    @property
    def timeseries(self) -> bool: ...


def find_files(
    sources: Sequence[str], tables: Sequence[str], wanted: Wanted
) -> tuple[list[str], list[str]]:
    """The files to read, in order, and those passed over. `tables` are known not to be graphs."""
    matches = [match for source in sources for match in _matches(source)]
    paths = []
    for match in matches:
        paths += sorted(_walk(match), key=natural_key)
    paths = [path for path in dict.fromkeys(paths) if path not in tables]
    is_one_file = len(matches) == 1 and not _is_folder(matches[0])  # which is read by any name
    files = paths if is_one_file else graph_files(paths, wanted)
    chosen = {*files, *_spreadsheets(paths, files, set(map(absolute, sources)), wanted)}
    files = [path for path in paths if path in chosen]
    if not files:
        has_series = any(_TIMESERIES.fullmatch(os.path.basename(path)) for path in paths)
        hint = f" {TIMESERIES_HINT}" if has_series else ""
        raise InputError(f"There are no graph files in {', '.join(sources)}.{hint}")
    require_utf8_names(files)
    return files, sorted(set(paths) - set(files), key=natural_key)


def _spreadsheets(paths: list[str], files: list[str], named: set[str], wanted: Wanted) -> list[str]:
    """Beside other `files`, one is mostly a table of subjects, or else a copy of one of them."""
    stems = {os.path.splitext(path)[0] for path in files}
    patterns = {re.sub(r"\d+", "", stem) for stem in stems}
    found = []
    for path in paths:
        stem, ending = os.path.splitext(path)
        if ending.lower() == ".xlsx" and stem not in stems and graph_files([f"{stem}.csv"], wanted):
            is_named_alike = re.sub(r"\d+", "", stem) in patterns
            if not files or path in named or is_named_alike:
                found.append(path)
    return found


def graph_files(paths: Sequence[str], wanted: Wanted) -> list[str]:
    """Those whose names are not known as those of a pipeline's other files."""
    names = {path: os.path.basename(path) for path in paths}
    kept = [path for path in paths if not _COMPANION.fullmatch(names[path])]
    if wanted.every:
        logs = {*kept, *(path for path in paths if _LOG.fullmatch(names[path]))}
        return [path for path in paths if path in logs]
    series = [path for path in paths if _TIMESERIES.fullmatch(names[path])]
    if wanted.timeseries and series:
        # XCP-D saves each both as a table and as CIFTI.
        return [path for path in series if ".ptseries." not in names[path]] or series
    if any(path.endswith((".netcc", ".grid")) for path in kept):  # AFNI's .1D is then no matrix
        kept = [path for path in kept if not path.endswith(".1D")]
    if any(_RELMAT.search(names[path]) for path in kept):
        kept = [path for path in kept if not _OTHER_BIDS.fullmatch(names[path])]
    primary = [path for path in kept if not (is_archive(path) or _SECONDARY.fullmatch(names[path]))]
    packed = [path for path in kept if is_archive(path) or re.search(r"\.pconn\.|\.nc$", path)]
    return primary or packed or kept


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def require_utf8_names(paths: Iterable[str]) -> None:
    """Names become ids, and are stored."""
    for path in paths:
        if re.search("[\ud800-\udfff]", path):  # how Python keeps bytes that it cannot decode
            shown = os.fsencode(path).decode(errors="backslashreplace")
            raise InputError(f"{shown}: Its name is not UTF-8. Rename it, as with convmv.")


def _matches(source: str) -> list[str]:
    """The paths that a file, a folder or a glob stands for."""
    path = absolute(source)
    if is_remote(path):
        raise InputError(f"Graph files are read from a disk. Copy {source} to one first.")
    if os.path.lexists(path):
        if os.path.isdir(path) and own_attributes(path):
            raise InputError(f"{source} was written by jointembed, and needs no import.")
        return [path]
    # From the working folder, so that brackets in its own name are not taken for a pattern.
    matches = [absolute(match) for match in glob.glob(os.path.expanduser(source), recursive=True)]
    if not matches:  # brackets may be part of a folder's name
        folder, pattern = os.path.split(path)
        matches = glob.glob(glob.escape(folder) + os.sep + pattern)
    if not matches:
        problem = "matches no file" if re.search(r"[*?]", source) else "does not exist"
        raise InputError(f"{source} {problem}.")
    return sorted(matches, key=natural_key)


def _is_folder(path: str) -> bool:
    """A Zarr store counts as one file."""
    roots = (os.path.join(path, name) for name in ("zarr.json", ".zarray", ".zgroup"))
    return os.path.isdir(path) and not any(map(os.path.exists, roots))


def _walk(path: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """The files at or under a path, without hidden ones and without jointembed's own stores."""
    if not _is_folder(path):
        if not (os.path.isdir(path) and own_attributes(path)):
            yield path
        return
    real_path = os.path.realpath(path)
    if real_path in ancestors:  # a link has led back up
        return
    for name in os.listdir(path):
        if not is_hidden(name):
            yield from _walk(os.path.join(path, name), (*ancestors, real_path))
