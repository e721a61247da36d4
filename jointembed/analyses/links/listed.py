"""`--test` and `--exclude`: a split that was made elsewhere."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from jointembed.analyses.links.split import ListedSplit, keys_of
from jointembed.errors import InputError, listing
from jointembed.formats import pair_lists
from jointembed.formats.account import count
from jointembed.formats.pair_lists import PairList
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.reduction import Rows

Table: TypeAlias = str | pd.DataFrame
# In a list without labels, so small a share of edges, or of non-edges, looks like a slip.
_LOPSIDED = 0.05


def listed_split(
    collection: Graphs, graphs: Graphs, test: Table, exclude: Table | None, split: ListedSplit
) -> tuple[ListedSplit, list[str]]:
    """The `split` with its lists, and cautions. `graphs` are those of the collection in use."""
    tables = collection.covariates, collection.vertices, collection.directed
    listed, cautions = pair_lists.read(test, *tables), list[str]()
    rows = _rows(listed, collection, graphs, listed.labels())
    if rows.empty:
        raise InputError(f"{listed.name}: It lists no pair of two vertices in these graphs.")
    if rows["label"].isna().all():
        rows, cautions = _with_labels(rows, _in_graphs(rows, graphs), listed.name)
    rows = rows.astype({"label": float}).drop_duplicates()
    if (twice := rows.duplicated(["graph", "pair"])).any():
        raise InputError(
            f"{listed.name}: The pair on line {twice.idxmax()} is listed as both an edge and a "
            "non-edge. If the two directions differ, import the graphs with --directed."
        )
    only_edges = bool(rows["label"].all())
    if exclude is not None:
        rows = pd.concat([rows, _rows(pair_lists.read(exclude, *tables), collection, graphs, None)])
    rows = rows.drop_duplicates(["graph", "pair"]).sort_values(["graph", "pair"])
    cuts = np.searchsorted(rows["graph"], np.arange(1, len(graphs)))
    ids, labels = (np.split(rows[name].to_numpy(), cuts) for name in ("pair", "label"))
    pairs = [Pairs(each, graphs.space) for each in ids]
    lists = dict(zip(keys_of(graphs.ids).tolist(), zip(pairs, labels, strict=True), strict=True))
    return replace(split, lists=lists, only_edges=only_edges), cautions


def _with_labels(
    rows: pd.DataFrame, weights: np.ndarray, name: str
) -> tuple[pd.DataFrame, list[str]]:
    """For a list without labels, given its pairs' `weights` in the collection. Also cautions."""
    if not (weights == 1).any():  # the edges to test were taken out, as 0 or as NaN
        return rows.assign(label=True), []
    cautions, missing = [], np.isnan(weights)
    if missing.any():
        cautions.append(
            f"Not tested, as missing in the collection: {count(missing.sum(), 'pair')} in {name} "
            f"({_lines(rows[missing])}). To test such pairs, add a column 'label'."
        )
    rows = rows.assign(label=weights == 1)[~missing]
    found = rows["label"]
    if found.all():
        return rows, cautions
    edges = f"The collection has an edge at {found.sum():,} of the {len(rows):,} pairs in {name}"
    if min(share := found.mean(), 1 - share) < _LOPSIDED:
        odd = _lines(rows[found]) if share < 0.5 else f"not {_lines(rows[~found])}"
        raise InputError(
            f"{edges} ({odd}), so it is unclear whether all are edges to test. Remove those "
            "lines, or add a column 'label', with 1 for an edge and 0 for a non-edge."
        )
    remedy = "If they are all edges, add a column 'label' of 1s."
    return rows, [*cautions, f"{edges}, so the others are tested as non-edges. {remedy}"]


def _lines(rows: pd.DataFrame) -> str:
    return f"line{'s' * (len(rows) > 1)} {listing(sorted(rows.index), 5)}"


def _rows(
    listed: PairList, collection: Graphs, graphs: Graphs, labels: np.ndarray | None
) -> pd.DataFrame:
    """By line: each graph's position among those in use, the pair's id, and its label."""
    columns = {
        "graph": graphs.ids.get_indexer(collection.ids[listed.graphs]),
        "pair": listed.pairs.ids,
        "label": np.nan if labels is None else labels,
    }
    rows = pd.DataFrame(columns, listed.table.index)
    return rows[(rows["graph"] >= 0) & np.not_equal(*listed.pairs.ends)].sort_values("graph")


def _in_graphs(rows: pd.DataFrame, graphs: Graphs) -> np.ndarray:
    """One pass: the weight of each row's pair."""
    ids = np.empty(len(graphs), object)
    cuts = np.searchsorted(rows["graph"], np.arange(1, len(graphs)))
    for position, own in enumerate(np.split(rows["pair"].to_numpy(), cuts)):
        ids[position] = own
    return graphs.passes(keep=False)(_weights, ids).values


def _weights(block: Block, ids: np.ndarray) -> Rows:
    each = zip(block.single_graphs(), ids, strict=True)
    return Rows(np.hstack([g.at(Pairs(own, g.space)) for g, own in each]))
