"""`init`."""

import os
import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from jointembed import progress
from jointembed.analyses.inspection import open_graphs
from jointembed.errors import InputError, muted
from jointembed.job.drafting import proposal, reading
from jointembed.job.drafting.text import Part, as_toml
from jointembed.job.examples import STARTER
from jointembed.store.location import absolute, is_remote
from jointembed.store.ownership import own_attributes

PathLike = str | os.PathLike

_OPENING = (
    "Run this with `jointembed submit FILE`. The results and report.html go to results/NAME.",
    "Each table is a command, and its keys are its options: see `jointembed embed --help`.",
    "Paths are relative to this file.",
)


def init(
    *paths: PathLike,
    source: PathLike | Iterable[PathLike] = (),
    target: str | Sequence[str] = (),
    output: PathLike | None = None,
    **import_options: Any,
) -> str:
    """Write a job file for some graph files, which runs as it stands.

    The files are read as `import_graphs` reads them. Time series, events, layers and directions
    are noticed where the data show them. Without any graphs, the job file is one to fill in.

    Parameters
    ----------
    *paths : path
        The graphs, as a file, a folder or a glob, and then perhaps their table of covariates. A
        path that ends in `.toml` names the job file, wherever it stands.
    source : path, or a list of them
        The graphs, if they are not among the `paths`.
    target : str, or a list of them
        The covariates to test. By default, all traits but age, sex and motion, which are adjusted
        for.
    output : path, optional
        The job file, if it is not among the `paths`. By default, `job.toml`. It must be new.
    **import_options
        Those of `import_graphs`, such as `covariates`. They go into the job's `[import]`.

    Returns
    -------
    str
        The job file's name.

    Examples
    --------
    >>> np.save("stack.npy", graphs.to_xarray().values)
    >>> graphs.covariates.to_csv("traits.csv", index=False)
    >>> job = je.init("stack.npy", "traits.csv", target="kind")
    >>> 'target = "kind"' in Path(job).read_text()
    True
    """
    given = [os.fspath(path) for path in paths]
    if len(given) == 1 and re.fullmatch(r"[\w-]+", given[0]) and not os.path.lexists(given[0]):
        raise InputError(
            f"{given[0]} does not exist. Give the graphs' folder, or the name of a job file, as in "
            f"{given[0]}.toml."
        )
    file = _job_file([path for path in given if _is_toml(path)], output)
    data = [path for path in given if not _is_toml(path)]
    sources = [os.fspath(each) for each in ([source] if isinstance(source, PathLike) else source)]
    if data and not sources:
        sources = [data.pop(0)]
    if len(data) > (0 if "covariates" in import_options else 1):
        raise InputError(
            "Give one source of graphs, and then at most one table. For many files, give their "
            "folder or a glob in quotes, or repeat --source. A table of vertices takes --vertices."
        )
    targets = [target] if isinstance(target, str) else list(target)

    if sources:
        text = _drafted(file, sources, data[0] if data else None, targets, import_options)
    elif import_options or targets:
        raise InputError("Give the graphs too, as in: jointembed init FOLDER --covariates FILE")
    else:
        text = STARTER.read_text(encoding="utf-8")
    with open(file, "x", encoding="utf-8") as stream:
        stream.write(text)
    return file


def _is_toml(path: str) -> bool:
    return path.lower().endswith(".toml")


def _job_file(among_paths: list[str], output: PathLike | None) -> str:
    """Its name, which is checked before any graph is read."""
    names = [*among_paths, os.fspath(output)] if output else among_paths
    if len(names) > 1:
        raise InputError(f"Name one job file, and not both {names[0]} and {names[1]}.")
    file = os.path.expanduser(names[0]) if names else "job.toml"
    if not _is_toml(file):  # `status` and `cancel` tell a file from a folder by it
        raise InputError(f"A job file's name ends in .toml, as in {file}.toml.")
    if os.path.lexists(file):
        raise InputError(f"{file} exists already. Give another name that ends in .toml.")
    if not os.path.isdir(os.path.dirname(file) or "."):
        raise InputError(f"There is no folder {os.path.dirname(file)} for the job file.")
    return file


def _drafted(
    file: str, sources: list[str], table: str | None, targets: list[str], options: dict[str, Any]
) -> str:
    """The job's text. `table` is one that was given without an option to say what it lists."""
    folder = os.path.dirname(absolute(file))
    is_alone = len(sources) == 1 and not (table or options)
    # The job will give each warning again, and those of a reading that was only tried mislead.
    with muted(), TemporaryDirectory(prefix=".init-", dir=folder) as scratch:
        if is_alone and own_attributes(absolute(sources[0])):
            graphs = open_graphs(sources[0])
            first = Part("", {"graphs": _as_seen_from(folder, sources[0])})
            guesses = []
        else:
            found = reading.read(sources, table, options, scratch)
            graphs, guesses = found.graphs, found.guesses
            first = _import_part(found, folder)
        parts = proposal.parts_for(graphs, targets)
    for line in [*guesses, *(part.summary for part in parts if part.summary)]:
        progress.note(line)
    return as_toml([Part("", above=_OPENING), first, *parts])


def _import_part(found: reading.Reading, folder: str) -> Part:
    settings = found.settings.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    sources = [_as_seen_from(folder, path) for path in settings.pop("source")]
    for name in settings.keys() & found.settings.path_fields():
        settings[name] = _as_seen_from(folder, settings[name])
    suggestions: dict[str, Any] = {}
    if not (found.settings.covariates or found.settings.every):
        suggestions["covariates"] = "participants.csv"
    if not found.settings.vertices:
        suggestions["vertices"] = "vertices.csv"
    if found.settings.every and not found.settings.directed:
        suggestions["directed"] = True
    return Part(
        "import",
        {"source": sources if len(sources) > 1 else sources[0], **settings},
        above=[*found.guesses, *found.account],
        suggestions=suggestions,
    )


def _as_seen_from(folder: str, path: str) -> str:
    """A relative path stays relative, so that the study can be moved as a whole."""
    if is_remote(path) or os.path.isabs(os.path.expanduser(path)):
        return path
    return os.path.relpath(absolute(path), folder).replace(os.sep, "/")
