"""Files that make no sense alone: those beside them show how to read them, or to pass them over."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from jointembed.errors import InputError
from jointembed.formats import merging, sources, symmetry
from jointembed.formats.parts import UnclearAxisError, UnclearTableError, WrongShapeError
from jointembed.formats.settings import ImportOptions
from jointembed.formats.survey import SurveyedFile, read_all
from jointembed.formats.timeseries.signals import shapes_in_words, time_axis_of
from jointembed.runner import Runner


def settled_files(
    paths: Sequence[str],
    options: ImportOptions,
    runner: Runner,
    scratch: str | None,
    follow_halved: bool = False,
) -> list[SurveyedFile]:
    """Read every file, and spool its graphs in the folder `scratch`, or else in memory.

    `follow_halved` is whether the graphs are appended to directed ones whose one-way edges were
    halved by the mean.
    """
    files = read_all(paths, options, runner, scratch)

    def read_again(unclear: list[SurveyedFile], one_way: bool = False, **settled: str) -> None:
        """Replace those `files`, now that some options are `settled`."""
        on_disk = sorted({file.path_on_disk for file in unclear})
        position = {file.path: at for at, file in enumerate(files)}
        members, stated = {file.path for file in unclear}, options.model_copy(update=settled)
        for file in read_all(on_disk, stated, runner, scratch, members, one_way):
            if file.refusal:
                raise file.refusal
            files[position[file.path]] = file

    if scans := [file for file in files if isinstance(file.refusal, UnclearAxisError)]:
        read_again(scans, time_axis=_time_axis(scans))
    _refuse_damaged_graphs(files, "" if options.timeseries else sources.TIMESERIES_HINT)
    unclear = [file for file in files if isinstance(file.refusal, UnclearTableError)]
    formats = {
        "matrix" if part.vertices.complete else "edgelist" for file in files for part in file.parts
    }
    if not formats or (unclear and len(formats) > 1):
        file = next((file for file in unclear + files if file.refusal), files[0])
        raise file.refusal or InputError(f"{file.path_on_disk}: It holds no graphs.")
    if unclear:
        # A small table that may be a matrix or a list of edges is what all the other files are.
        read_again(unclear, format=formats.pop())

    any_halved = follow_halved or any(file.adjustments[symmetry.HALVED] for file in files)
    mirrored = [file for file in files if _may_be_directed_list(file)]
    if options.symmetrize == "mean" and any_halved and mirrored:
        # Among lists of directed graphs, one without any two-way edge is directed too.
        settled = {"format": options.format or "edgelist"} if unclear else {}
        read_again(mirrored, True, **settled)
    return files


def _may_be_directed_list(file: SurveyedFile) -> bool:
    if not file.adjustments[merging.MIRRORED] or file.is_triangle:
        return False
    return not file.parts[0].vertices.complete


def _time_axis(unclear: list[SurveyedFile]) -> str:
    """Time series that do not show which axis is time are told by their lengths."""
    refusals = (file.refusal for file in unclear if isinstance(file.refusal, UnclearAxisError))
    shapes = [shape for refusal in refusals for shape in refusal.shapes]
    time_axis = time_axis_of(shapes)
    if time_axis is None:
        others = f" and {len(unclear) - 1:,} more" if len(unclear) > 1 else ""
        raise InputError(
            f"{unclear[0].path}{others}: With {shapes_in_words(shapes)}, time may run along either "
            "axis. Add --time-axis rows if each row is a volume, or else --time-axis columns."
        )
    return time_axis


def _refuse_damaged_graphs(files: list[SurveyedFile], hint: str) -> None:
    """A file of the wrong shape is a damaged graph, unless its name shows it to be a side file."""
    n_files_with = Counter(_name_pattern(file) for file in files)
    graph_patterns = {_name_pattern(file) for file in files if file.parts}
    graph_endings = {os.path.splitext(pattern)[1] for pattern in graph_patterns}
    graphs_are_numbered = all(n_files_with[pattern] > 1 for pattern in graph_patterns)

    def is_side_file(file: SurveyedFile) -> bool:
        pattern = _name_pattern(file)
        if not graph_patterns or pattern in graph_patterns:
            return False
        has_number = re.search(r"\d", os.path.basename(file.path))
        return (
            (graphs_are_numbered and not has_number)
            or n_files_with[pattern] > 1
            or os.path.splitext(pattern)[1] not in graph_endings
        )

    for file in files:
        if isinstance(file.refusal, WrongShapeError) and not is_side_file(file):
            message = f"{file.refusal} {hint}".strip()
            if len(files) > 1:
                message += " If it is no graph, choose the others with a glob."
            raise InputError(message)


def _name_pattern(file: SurveyedFile) -> str:
    """Its name without numbers and BIDS values, which is the same for every subject's file."""
    return re.sub(r"\d+|(?<=[a-z]-)[a-z0-9]+", "", os.path.basename(file.path).lower())
