"""Bringing what earlier releases stored up to date, so that no analysis knows of formats.

Format 2 is today's, and so is format 3, which only bipartite graphs have. Format 1 has the same
arrays, but lacks some attributes and settings, and does not record the order of its dimensions. Two
rules hold for the steps that bring a dataset up to date:

- It goes by what is absent and only adds, so it can be applied twice. A stored variable keeps its
  name and its values. Where its meaning is not today's, an attribute says which it has.
- It invents no figure. A variable that an earlier release did not compute stays absent.

Nothing is written back. Format 1 also lacks the manifest, which `root` and `append` allow for.

Format 2 stored bipartite graphs as square ones, whose vertices were named left_1, right_1 and so
on. Such a collection is opened as bipartite. A result that was made from one is a model of square
graphs and stays that, so it is given the graphs as squares.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from jointembed import layout, schema, sides
from jointembed.english import in_words
from jointembed.errors import StoreError, warn
from jointembed.graphs import Graphs, sources
from jointembed.graphs.blocks import Block, DenseBlock
from jointembed.graphs.space import BipartiteSpace, PairSpace, square_space
from jointembed.graphs.timeline import times_of

# The attributes that format 1 lacks, by kind. An empty `profile` is one that is not known.
_LATER_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "collection": {"directed": 0, "history": "{}"},
    "embedding": {"profile": ""},
    "regression": {"profile": ""},
    "classification": {"profile": ""},
    "interpretation": {"profile": ""},
    "linkpred": {"warnings": "[]"},
}

_OF_TARGETS = ("association", "regression", "classification")

# The settings that were added to each kind, with the values that say how it ran without them.
# These are facts about what is stored, so they must not follow a change of the defaults.
_LATER_TRAIT_SETTINGS: dict[str, Any] = {
    "adjust": [],
    "blocks": None,
    "hold_out": None,
    "missing": [],
    "numbers": [],
    "strata": None,
    "weights": [],
    "where": [],
}
_LATER_SETTINGS: dict[str, dict[str, Any]] = {
    "embedding": {"loss": "squared", "vertex_effects": False, "where": []},
    "regression": _LATER_TRAIT_SETTINGS,
    "classification": _LATER_TRAIT_SETTINGS,
    "interpretation": {"missing": [], "where": []},
    "linkpred": {
        "exclude": None,
        "forecast": None,
        "test": None,
        "vertex_biases": False,
        "where": [],
    },
}

# Format 1's baselines recorded two settings that they ignored. They ran with these values.
_BASELINES = ("mase", "omnibus", "eigenmap", "pca")
_AS_BASELINES_RAN = {"max_passes": None, "tolerance": 1e-5}

# How far from a result its collection is looked for, in folders up and then down. More finds it in
# deeper studies, and takes more requests whenever a result's collection is not near it.
_MOST_FOLDERS_AWAY = 2

# The line of an import's account by which format 2 shows that it named the vertices by their sides.
_READ_AS_BIPARTITE = re.compile(r"Read as (edges|events), .*, bipartite, ")
# The lines of such an account that hold only for square graphs.
_OF_SQUARES = re.compile(r"Mirrored from|If an edge runs only|One-way edges|The edges lie in one")


def with_later_attributes(dataset: xr.Dataset) -> xr.Dataset:
    """A collection's tables, or a result, with the attributes that its kind has today."""
    dataset = _with_timeline(_with_design(dataset))
    if dataset.attrs.get("format_version") != 1:
        return dataset
    later = dict(_LATER_ATTRIBUTES.get(dataset.attrs.get("kind", ""), {}))
    if _has_tables_of_an_effect(dataset):
        # They describe Σ β h hᵀ for the coefficients β, and today's describe the forward pattern.
        later["pattern"] = "coefficients"
    return dataset.assign_attrs({k: v for k, v in later.items() if k not in dataset.attrs})


def _with_design(result: xr.Dataset) -> xr.Dataset:
    """An analysis by shuffles had no design but that of its options, and only straight lines."""
    kind = result.attrs.get("kind")
    if kind not in _OF_TARGETS or "resampling" in result.attrs or "settings" not in result.attrs:
        return result
    settings = json.loads(result.attrs["settings"])
    adjusted = list(settings.get("adjust", []))
    if settings.get("strata") and settings["strata"] not in adjusted:
        adjusted.append(settings["strata"])
    if settings.get("group"):
        sentence = f"Graphs with the same {settings['group']} were kept together"
    elif settings.get("blocks"):
        sentence = f"The graphs were taken as a series, in {settings['blocks']} blocks"
    else:
        sentence = "The graphs were taken as independent"
    if adjusted:
        sentence += f", and the analysis was adjusted for {in_words(adjusted, 20)}"
    result = result.assign_attrs(
        resampling="shuffles",
        study_design=f"{sentence}.",
        adjusted=json.dumps(adjusted),
        near_copies="[]",
    )
    if kind == "association":
        result.attrs["vertices_centred"] = 1  # each was tested against the average vertex
        result.attrs["weights"] = settings["weights"]
    elif "embedding_settings" not in result.attrs:
        views = result["view"].values.tolist() if "view" in result.dims else settings.get("weights")
        result.attrs["views"] = json.dumps(views or ["log", "raw", "rank", "binary"])
    if "predictor_levels" in result.attrs:
        result.attrs["predictor_knots"] = "{}"
        result.attrs["predictor_reciprocals"] = "[]"
    if "f_statistic" in result and "p_value" in result:
        # Its `p_value` is the F-test's, unless the graphs were a series.
        result["f_p_value"] = result["p_value"].where(not settings.get("blocks"))
    return result


def _with_timeline(result: xr.Dataset) -> xr.Dataset:
    """Changes that were sought in a fit's loadings knew no cycle, and no times but `time`."""
    if result.attrs.get("kind") != "changes" or "period" in result.attrs:
        return result
    is_timed = times_of(schema.labels(result, "graph")) is not None
    return result.assign_attrs(
        found_in="loadings",
        time="time" if is_timed else "",
        period=1,
        period_name="",
    )


def _has_tables_of_an_effect(dataset: xr.Dataset) -> bool:
    if dataset.attrs.get("kind") == "regression":
        return "components" in dataset.data_vars or "vertex_score" in dataset.data_vars
    # Only the interpretation of a regression has a target.
    return dataset.attrs.get("kind") == "interpretation" and "target" in dataset.attrs


def with_later_settings(result: xr.Dataset) -> xr.Dataset:
    """A result whose settings, and those of its fit, have all of today's keys.

    This is for analyses. `open_result` shows users the settings as they were recorded. A result of
    format 2 needs it too, if it was made from a fit of format 1.
    """
    kinds = {"settings": result.attrs.get("kind", ""), "embedding_settings": "embedding"}
    completed = {}
    for name, kind in kinds.items():
        if name in result.attrs:
            recorded = json.loads(result.attrs[name])
            if changes := _changes_to_settings(recorded, kind):
                completed[name] = json.dumps(recorded | changes)
    return result.assign_attrs(completed)


def _changes_to_settings(recorded: Mapping[str, Any], kind: str) -> dict[str, Any]:
    later = _LATER_SETTINGS.get(kind, {})
    changes = {name: value for name, value in later.items() if name not in recorded}
    is_of_format_1 = "where" not in recorded
    if kind == "embedding" and is_of_format_1 and recorded.get("method") in _BASELINES:
        changes |= _AS_BASELINES_RAN
    return changes


def with_layout(result: xr.Dataset) -> xr.Dataset:
    """A result that has just been read, with its order recorded before a user can change that."""
    if layout.is_recorded(result):
        return result
    return layout.recorded(_untransposed(result))


def with_layout_of(result: xr.Dataset, stored: xr.Dataset | None) -> xr.Dataset:
    """A result without a layout, which plain xarray opened and its user may have reordered.

    `stored` is the file that it came from, read again, which still has the first order. Without
    that the order of graphs and vertices is not known, and the layout stays unrecorded.
    """
    if stored is None or stored.attrs.get("kind") != result.attrs.get("kind"):
        return _untransposed(result)
    for dim, name in layout.POSITIONS.items():
        if dim in result.indexes and stored.indexes[dim].is_unique:
            positions = stored.indexes[dim].get_indexer(result.indexes[dim]) + 1
            result = result.assign({name: (dim, positions, stored[name].attrs)})
    return result.assign_attrs(layout=stored.attrs["layout"])


def _untransposed(result: xr.Dataset) -> xr.Dataset:
    """Format 1's fits all had graphs or vertices along their rows."""
    if result.attrs.get("kind") != "embedding":
        return result
    return result.transpose("graph", "vertex", "principal_edge", ..., missing_dims="ignore")


def as_bipartite(graphs: Graphs) -> Graphs:
    """A stored collection, as rectangles if it holds bipartite graphs as squares."""
    account = json.loads(graphs.attrs.get("account", "[]"))
    if graphs.bipartite or not any(map(_READ_AS_BIPARTITE.match, account)):
        return graphs
    names = graphs.vertices.index
    if not all(map(sides.side_of, names)):  # a vertex table has added some of neither side
        return graphs

    # A vertex table or an append may have mixed the two sides.
    is_left = np.array([sides.side_of(name) == sides.LEFT for name in names])
    order = sides.left_first(is_left)
    space = BipartiteSpace(int(is_left.sum()), int((~is_left).sum()))
    history = json.loads(graphs.attrs["history"])
    for then in history.values():
        then["n_rows"] = int(is_left[: then["n_vertices"]].sum())
    vertices = sides.with_column(graphs.vertices.iloc[order])
    later = {
        "bipartite": 1,
        "directed": 0,
        "account": json.dumps([line for line in account if not _OF_SQUARES.match(line)]),
        "history": json.dumps(history),
    }
    return replace(
        graphs,
        source=sources.mapped(graphs.source, partial(_as_rectangles, np.argsort(order), space)),
        space=space,
        vertices=vertices,
        attrs=graphs.attrs | later,
    )


def _as_rectangles(positions: np.ndarray, space: PairSpace, block: Block) -> Block:
    if block.space.bipartite:  # an append has rewritten the store since it was opened
        return block
    edges = block.to_sparse()
    is_left = positions < space.shape[0]
    is_across = is_left[edges.rows] != is_left[edges.cols]
    # A missing vertex was stored with NaN at the pairs within its side too.
    if not (is_across | np.isnan(edges.weights)).all():
        raise StoreError(
            "This collection was imported as bipartite, but has edges within a side. Import its "
            "files again."
        )
    rectangles = edges.only(is_across).renumbered(positions, space)
    return rectangles.to_dense() if isinstance(block, DenseBlock) else rectangles


def as_seen_by(result: xr.Dataset, graphs: Graphs) -> Graphs:
    """The graphs, as squares if they are bipartite and the result took its own for squares."""
    if not graphs.bipartite or result.attrs.get("bipartite") or "vertex" not in result.indexes:
        return graphs
    if not all(map(sides.side_of, result.indexes["vertex"])):
        return graphs
    warn(
        "This result took bipartite graphs for square ones, and so also models the pairs within a "
        "side, which cannot have edges. It is used as it is. Make it again for a better one."
    )
    space = square_space(graphs.n_vertices, bool(result.attrs.get("directed")))
    source = sources.mapped(graphs.source, partial(_as_squares, space))
    return replace(graphs, source=source, space=space, attrs=graphs.attrs | {"bipartite": 0})


def _as_squares(space: PairSpace, block: Block) -> Block:
    squares = block.renumbered(np.arange(space.n_vertices), space)
    return squares.to_dense() if isinstance(block, DenseBlock) else squares


def tables_in_settings(attrs: Mapping[str, Any]) -> list[Any]:
    """Format 1 has no attribute `tables`. Its settings have their paths, as they were typed."""
    settings = json.loads(attrs.get("settings", "{}"))
    return [settings.get("covariates"), settings.get("vertices")]


def likely_relative_paths(path: str) -> list[str]:
    """Where a file may lie, seen from the folder of a result that records only its absolute path.

    For /study/data/g.zarr these are g.zarr, data/g.zarr, study/data/g.zarr, ../g.zarr,
    ../data/g.zarr and so on. The nearest come first, so that a copy of a study finds its own.
    """
    names = path.replace("\\", "/").split("/")[1:]
    guesses = []
    for n_up in range(_MOST_FOLDERS_AWAY + 1):
        for n_down in range(min(_MOST_FOLDERS_AWAY + 1, len(names))):
            guesses.append("../" * n_up + "/".join(names[-1 - n_down :]))
    return guesses
