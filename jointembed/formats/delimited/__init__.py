"""Graphs in delimited text, read in three steps: describe the file, parse it, check the result."""

from collections.abc import Callable, Iterator

from jointembed.errors import InputError
from jointembed.formats.delimited import parsing
from jointembed.formats.delimited.layouts import describe
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.settings import ImportOptions


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    found, batches = describe(path, options)
    if options.directed and "triangle" in found.layout:
        raise InputError(
            f"It is only the {found.layout} of a matrix, which has no directions. Leave out "
            "--directed, or save the whole matrix."
        )
    readers: dict[str, Callable] = {"edges": parsing.edges, "flattened": parsing.flattened}
    if found.bipartite:
        readers["matrix"] = parsing.rectangle
    for part in readers.get(found.layout, parsing.matrix)(found, batches, options):
        part.notes, part.warnings = [str(found), *found.notes], found.warnings
        yield part
