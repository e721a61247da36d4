"""`--test` and `--exclude`: a split that was made elsewhere, and is read from lists of pairs."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from jointembed.analyses.links.splits.split import Split, TestedPairs, keys_of
from jointembed.analyses.links.splits.training import Training
from jointembed.english import count
from jointembed.errors import InputError, listing
from jointembed.formats import pair_lists
from jointembed.formats.pair_lists import PairList
from jointembed.graphs import Graphs
from jointembed.graphs.blocks import Block
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import step_name
from jointembed.reduction import Rows

# In a list without labels, a smaller share of edges, or of non-edges, is taken for a slip. A
# larger value catches more slips, and refuses more lists that were meant as they are.
_LEAST_MINORITY = 0.05


class LabelledPairs(NamedTuple):
    pairs: Pairs  # sorted
    labels: np.ndarray  # (pair,): 1 for an edge, 0 for none, and NaN for an excluded pair


@dataclass(frozen=True, eq=False)
class ListedSplit(Split):
    """Listed pairs are non-edges in training, as in published benchmarks.

    Most lists hold only edges, so to mark their pairs as missing would give them away.
    """

    lists: dict[int, LabelledPairs] = field(default_factory=dict)  # by each graph's key
    only_edges: bool = True  # if so, they are tested against the non-edges that are not listed

    @property
    def is_listed(self) -> bool:
        return True

    @property
    def step(self) -> str:
        contents: list = []
        for pairs, labels in self.lists.values():
            contents += [len(pairs), pairs.ids, labels]
        return step_name(f"split-{self.repeat}", *contents)

    def for_graphs(self, keys: np.ndarray) -> Self:
        return replace(self, lists={key: self.lists[key] for key in keys.tolist()})

    def answers(self, graph: Block, key: int) -> Block:
        pairs, labels = self.lists[int(key)]
        return graph.with_weights_at(pairs, labels)

    def training(self, graph: Block, key: int) -> Training:
        listed = self.lists[int(key)].pairs
        return Training(graph.with_weights_at(listed, 0), self._method_seed(key))

    def tested(self, graph: Block, key: int) -> TestedPairs:
        listed, labels = self.lists[int(key)]
        tested = listed[~np.isnan(labels)]
        if not self.only_edges:
            return TestedPairs(tested)
        if self.large_sparse:
            others, rate = self._random_pairs(graph, key, n_edges=len(tested))
        else:
            others, rate = graph.pairs, 1.0
        is_non_edge = self.answers(graph, key).at(others) == 0
        return TestedPairs(tested | others[is_non_edge & ~graph.space.is_loop(*others.ends)], rate)

    def held_out_among(self, pairs: Pairs, key: int) -> Pairs:
        """Listed edges are tested against every non-edge."""
        return pairs


def read_split(
    test: str | pd.DataFrame,
    exclude: str | pd.DataFrame | None,
    collection: Graphs,
    graphs: Graphs,
    blank: ListedSplit,
) -> tuple[ListedSplit, list[str]]:
    """The `blank` split with its lists filled in, and any warnings.

    The tables may name any graph of the `collection`, of which `graphs` are those in use.
    """
    test_list = _read(test, collection)
    rows = _rows(test_list, test_list.labels(), collection, graphs)
    if rows.empty:
        raise InputError(f"{test_list.name}: It lists no pair of two vertices in these graphs.")
    warnings: list[str] = []
    if rows["label"].isna().all():
        rows, warnings = _with_inferred_labels(rows, graphs, test_list.name)

    rows = rows.astype({"label": float}).drop_duplicates()
    contradicts = rows.duplicated(["graph", "pair"])
    if contradicts.any():
        raise InputError(
            f"{test_list.name}: The pair on line {contradicts.idxmax()} is listed as both an edge "
            "and a non-edge. If the two directions differ, import the graphs with --directed."
        )
    only_edges = bool(rows["label"].all())

    if exclude is not None:
        rows = pd.concat([rows, _rows(_read(exclude, collection), None, collection, graphs)])
    # A pair that is in both tables is tested.
    rows = rows.drop_duplicates(["graph", "pair"]).sort_values(["graph", "pair"])
    ids = _by_graph(rows, "pair", len(graphs))
    labels = _by_graph(rows, "label", len(graphs))
    lists = {
        key: LabelledPairs(Pairs(ids[position], graphs.space), labels[position])
        for position, key in enumerate(keys_of(graphs.ids).tolist())
    }
    return replace(blank, lists=lists, only_edges=only_edges), warnings


def _read(table: str | pd.DataFrame, collection: Graphs) -> PairList:
    return pair_lists.read(table, collection.covariates, collection.vertices, collection.space)


def _rows(
    listed: PairList, labels: np.ndarray | None, collection: Graphs, graphs: Graphs
) -> pd.DataFrame:
    """Each line's graph, as a position among those in use, its pair's id and its label.

    The index is the line's number. Self-loops and unused graphs are left out.
    """
    columns = {
        "graph": graphs.ids.get_indexer(collection.ids[listed.graphs]),
        "pair": listed.pairs.ids,
        "label": np.nan if labels is None else labels,
    }
    rows = pd.DataFrame(columns, listed.table.index)
    is_loop = graphs.space.is_loop(*listed.pairs.ends)
    return rows[(rows["graph"] >= 0) & ~is_loop].sort_values("graph")


def _by_graph(rows: pd.DataFrame, column: str, n_graphs: int) -> list[np.ndarray]:
    """A column of rows that are sorted by graph, cut into each graph's part."""
    cuts = np.searchsorted(rows["graph"], np.arange(1, n_graphs))
    return np.split(rows[column].to_numpy(), cuts)


def _with_inferred_labels(
    rows: pd.DataFrame, graphs: Graphs, name: str
) -> tuple[pd.DataFrame, list[str]]:
    """The rows of a list without labels, labelled by what the graphs hold, and any warnings."""
    weights = _weights_in_graphs(rows, graphs)
    if not (weights == 1).any():  # the edges to test were taken out, as 0 or as NaN
        return rows.assign(label=True), []

    warnings = []
    missing = np.isnan(weights)
    if missing.any():
        warnings.append(
            f"Not tested, as missing in the collection: {count(missing.sum(), 'pair')} in {name} "
            f"({_line_numbers(rows[missing])}). To test such pairs, add a column 'label'."
        )
    rows = rows.assign(label=weights == 1)[~missing]
    is_edge = rows["label"]
    if is_edge.all():
        return rows, warnings

    fact = f"The collection has an edge at {is_edge.sum():,} of the {len(rows):,} pairs in {name}"
    edge_share = is_edge.mean()
    if min(edge_share, 1 - edge_share) < _LEAST_MINORITY:
        if edge_share < 0.5:
            exceptions = _line_numbers(rows[is_edge])
        else:
            exceptions = f"not {_line_numbers(rows[~is_edge])}"
        raise InputError(
            f"{fact} ({exceptions}), so it is unclear whether all are edges to test. Remove those "
            "lines, or add a column 'label', with 1 for an edge and 0 for a non-edge."
        )
    warnings.append(
        f"{fact}, so the others are tested as non-edges. "
        "If they are all edges, add a column 'label' of 1s."
    )
    return rows, warnings


def _line_numbers(rows: pd.DataFrame) -> str:
    noun = "line" if len(rows) == 1 else "lines"
    return f"{noun} {listing(sorted(rows.index), 5)}"


def _weights_in_graphs(rows: pd.DataFrame, graphs: Graphs) -> np.ndarray:
    """One pass: the weight of each row's pair."""
    ids_by_graph = np.empty(len(graphs), object)
    for position, ids in enumerate(_by_graph(rows, "pair", len(graphs))):
        ids_by_graph[position] = ids
    return graphs.passes(keep=False)(_weights_in_block, ids_by_graph).values


def _weights_in_block(block: Block, ids_by_graph: np.ndarray) -> Rows:
    weights = [
        graph.at(Pairs(ids, block.space))
        for graph, ids in zip(block.single_graphs(), ids_by_graph, strict=True)
    ]
    return Rows(np.hstack(weights))
