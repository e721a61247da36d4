"""AFNI's .netcc and .grid files: the regions' names and numbers, and then several matrices."""

import re
from fnmatch import fnmatchcase

import numpy as np

from jointembed.errors import InputError, listing
from jointembed.formats import limits, text
from jointembed.formats.delimited.grids import distinct_names
from jointembed.formats.delimited.lines import Line, stretches
from jointembed.formats.delimited.table import Table
from jointembed.formats.parts import Matrices
from jointembed.formats.settings import ImportOptions


def is_afni(table: Table) -> bool:
    return bool(re.match(r"\d+\s+# Number of network ROIs", "".join(table.comments[:1])))


def read(path: str, options: ImportOptions) -> Matrices:
    """The matrix that `--variable` names."""
    sections: list[tuple[str, list[Line]]] = []  # each comment, and the lines below it
    for stretch in stretches(path):
        for line in stretch.lines():
            if line.text.lstrip().startswith("#"):
                sections.append((line.text.strip("# \t"), []))
            elif sections and line.text.strip():
                sections[-1][1].append(line)
    filled = [section for section in sections if section[1]]
    if len(filled) < 2:
        raise InputError("It begins like a file of AFNI's, but holds no matrix. Save it again.")
    (_, labels), *matrices = filled
    chosen = [each for each in matrices if fnmatchcase(each[0], options.variable or "*")]
    if len(chosen) != 1:
        raise InputError(
            f"It holds the matrices {listing((name for name, _ in matrices), 20)}. Choose one, as "
            f"in --variable {matrices[0][0]}."
        )

    [(name, lines)] = chosen
    top = labels[0].text  # the names if there are any, and else the numbers
    names = distinct_names(text.trimmed(top.split("\t" if "\t" in top else None)))
    limits.check_size(1, len(names), dense=True)
    rows = [text.numbers(line.text.split(), "point", line.number) for line in lines]
    if {len(rows), *map(len, rows)} != {len(names)}:
        raise InputError(f"Its matrix {name} does not fit its {len(names)} regions. Save it again.")
    return Matrices(np.array([rows]), names=names, notes=[f"Read as AFNI's matrix {name}"])
