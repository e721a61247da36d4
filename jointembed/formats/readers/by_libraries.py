"""GEXF through networkx, and CIFTI through nibabel. Both come with the `formats` extra."""

import os
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from jointembed.errors import InputError, require_extra
from jointembed.formats import compression, parts, text
from jointembed.formats.limits import check_claim, check_size
from jointembed.formats.parts import Edges, Matrices
from jointembed.formats.readers import graphml
from jointembed.formats.settings import ImportOptions


def read_gexf(path: str, options: ImportOptions) -> Iterator[Edges]:
    require_extra("networkx", "formats", "Reading GEXF")
    import networkx as nx  # it is optional, and slow to import

    with graphml.without_entities(path), compression.open_bytes(path) as file:
        network = nx.read_gexf(file)
    weight = options.weight_column or "weight"
    if options.weight_column not in (None, "none") and not nx.get_edge_attributes(network, weight):
        raise InputError(f"Its edges have no attribute '{weight}'.")
    nodes = {}
    for node, data in network.nodes.items():
        coordinates = data.get("viz", {}).get("position", {})
        nodes[node] = {
            name: str(value)
            for name, value in (data | coordinates).items()
            if isinstance(value, str | int | float)
        }
    part = parts.from_network(network, weight)
    if network.graph.get("mode") == "dynamic":
        part.warnings.append("The times in a dynamic GEXF file are not read: all its edges count")
    yield graphml.with_vertices(part, nodes, options)


def read_cifti(path: str, options: ImportOptions) -> Iterator[Matrices | Edges]:
    """A .pconn.nii: the connectivity between parcels."""
    remedy = "Make a .pconn.nii, as with wb_command -cifti-parcellate and -cifti-correlation."
    image, axes = _cifti(path, remedy)
    if _kinds(axes) != ["ParcelsAxis"] * 2:
        raise parts.WrongShapeError(f"It is CIFTI, but not parcels by parcels. {remedy}")
    rows = [text.plain_name(str(name)) for name in axes[0].name]
    cols = [text.plain_name(str(name)) for name in axes[1].name]
    if rows != cols or len(set(rows)) < len(rows):
        raise InputError("Its rows and columns must be the same parcels, each with its own name.")
    check_size(1, len(rows), dense=True)
    yield replace(parts.one_graph(image.get_fdata()), names=rows)


def parcel_series(path: str) -> tuple[np.ndarray, list[str]]:
    """The signals (volume, parcel) of a .ptseries.nii, and the parcels' names."""
    remedy = "Make a .ptseries.nii, as with wb_command -cifti-parcellate."
    image, axes = _cifti(path, remedy)
    if _kinds(axes) != ["SeriesAxis", "ParcelsAxis"]:
        raise parts.WrongShapeError(f"It is CIFTI, but no series of parcels. {remedy}")
    check_claim(prod(image.shape), os.path.getsize(path))
    return image.get_fdata(), [text.plain_name(str(name)) for name in axes[1].name]


def _cifti(path: str, remedy: str) -> tuple[Any, list[Any]]:
    """The image, and its axes."""
    require_extra("nibabel", "formats", "Reading CIFTI")
    from nibabel import cifti2, imageglobals  # it is optional, and slow to import

    try:
        with imageglobals.LoggingOutputSuppressor():
            files = cifti2.Cifti2Image.make_file_map({"image": path})
            image = cifti2.Cifti2Image.from_file_map(files)
            return image, [image.header.get_axis(dim) for dim in range(image.ndim)]
    except Exception as error:  # nibabel's errors have no common base
        raise InputError(f"It is NIfTI, but not CIFTI, or is damaged ({error}). {remedy}") from None


def _kinds(axes: list[Any]) -> list[str]:
    return [type(axis).__name__ for axis in axes]
