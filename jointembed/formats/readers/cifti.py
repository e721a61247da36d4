"""CIFTI files of parcels, through nibabel, which comes with the `formats` extra."""

import os
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import InputError, require_extra
from jointembed.formats import parts, text
from jointembed.formats.limits import check_claim, check_size
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.settings import ImportOptions


def read(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    """A .pconn.nii: the connectivity between parcels."""
    remedy = "Make a .pconn.nii, as with wb_command -cifti-parcellate and -cifti-correlation."
    image, axes = _cifti(path, remedy)
    if _kinds(axes) != ["ParcelsAxis"] * 2:
        raise parts.WrongShapeError(f"It is CIFTI, but not parcels by parcels. {remedy}")
    # CIFTI's first axis runs along a row, and so counts the columns.
    cols, rows = ([text.plain_name(str(name)) for name in axis.name] for axis in axes)
    if sorted(rows) != sorted(cols) or len(set(rows)) < len(rows):
        raise InputError("Its rows and columns must be the same parcels, each with its own name.")
    check_size(1, len(rows), dense=True)
    column_of = {name: position for position, name in enumerate(cols)}
    matrix = image.get_fdata()[[column_of[name] for name in rows]].T
    yield replace(parts.one_graph(matrix), names=rows)


def parcel_series(path: str) -> tuple[np.ndarray, list[str]]:
    """The signals (volume, parcel) of a .ptseries.nii, and the parcels' names."""
    remedy = "Make a .ptseries.nii, as with wb_command -cifti-parcellate."
    image, axes = _cifti(path, remedy)
    if _kinds(axes) != ["SeriesAxis", "ParcelsAxis"]:
        raise parts.WrongShapeError(f"It is CIFTI, but no series of parcels. {remedy}")
    return image.get_fdata(), [text.plain_name(str(name)) for name in axes[1].name]


def _cifti(path: str, remedy: str) -> tuple[Any, list[Any]]:
    """The image, and its axes."""
    require_extra("nibabel", "formats", "Reading CIFTI")
    from nibabel import cifti2, imageglobals  # it is optional, and slow to import

    try:
        with imageglobals.LoggingOutputSuppressor():
            files = cifti2.Cifti2Image.make_file_map({"image": path})
            image = cifti2.Cifti2Image.from_file_map(files)
            axes = [image.header.get_axis(dim) for dim in range(image.ndim)]
    except Exception as error:  # nibabel's errors have no common base
        raise InputError(f"It is NIfTI, but not CIFTI ({error}). {remedy}") from None
    check_claim(prod(image.shape) * image.get_data_dtype().itemsize, os.path.getsize(path))
    return image, axes


def _kinds(axes: list[Any]) -> list[str]:
    return [type(axis).__name__ for axis in axes]
