"""Each graph's metrics and top edges, for every method and rank.

The values of a method without a rank repeat along that dimension. Unless `ranks` are given, it has
the one label 0, which stands for each method's `chosen_rank`. In a forecast, `graph` runs over the
predicted snapshots.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from jointembed.declarations import Attribute, Variable


class Metric(NamedTuple):
    name: str
    heading: str  # in a table
    meaning: str


# Those that ask only for the order of the scores.
RANKING_METRICS = (
    Metric("auroc", "AUROC", "Area under the ROC curve"),
    Metric("average_precision", "AP", "Average precision"),
    Metric("mrr", "MRR", "Filtered mean reciprocal rank"),
    Metric("hits_at_10", "hits@10", "Share of the edges with a filtered rank of 10 or better"),
)
# Those that read the scores as probabilities.
PROBABILITY_METRICS = (
    Metric("mse", "MSE", "Mean squared error"),
    Metric("accuracy", "accuracy", "Accuracy at the threshold"),
    Metric("precision", "precision", "Precision at the threshold"),
    Metric("recall", "recall", "Recall at the threshold"),
    Metric("normalized_entropy", "NE", "Cross-entropy, over that of the edge density"),
)
# A forecast also judges apart the pairs that were never an edge, and those that were.
FORECAST_METRICS = (
    Metric("new_auroc", "new: AUROC", "AUROC on new pairs"),
    Metric("new_average_precision", "new: AP", "Average precision on new pairs"),
    Metric("repeated_auroc", "repeated: AUROC", "AUROC on earlier edges"),
    Metric("repeated_average_precision", "repeated: AP", "Average precision on earlier edges"),
)
# And, in weighted graphs, the weights of all pairs.
WEIGHT_METRICS = (
    Metric("weight_rmse", "RMSE", "Root mean squared error of the forecast weights"),
    Metric("weight_mae", "MAE", "Mean absolute error of the forecast weights"),
)
METRICS = {
    metric.name: metric
    for metric in (*RANKING_METRICS, *PROBABILITY_METRICS, *FORECAST_METRICS, *WEIGHT_METRICS)
}
# Those by which every run is compared with the best.
COMPARED_METRICS = (METRICS["auroc"], METRICS["average_precision"])


@dataclass(frozen=True, kw_only=True)
class RecordedVariable(Variable):
    """A variable whose array the workers fill in. The others are made from these."""

    dtype: str = "float32"
    blank: Any = math.nan  # its value where there is nothing to record
    # It is recorded only if...
    option: str = ""  # ...this setting is on,
    given_by_method: str = ""  # ...some method `gives` this,
    of_chosen_ranks: bool = False  # ...if so, the ranks are chosen,
    forecast_only: bool = False  # ...if so, this is a forecast,
    of_weights: bool = False  # ...and, if so, it is one of weighted graphs.

    @property
    def is_detail(self) -> bool:
        """Whether only the first repeat records it."""
        return bool(self.option or self.given_by_method)


_RUN = "graph, method, rank"
_TOP = f"{_RUN}, place"
_EXAMPLE_RUN = "example, method, rank"
_MATRIX = "shown_row, shown_col"
_IN_FORECAST = "in a forecast"
_OF_WEIGHTS = "in a forecast of weighted graphs"
_WITH_TOP = "unless `top` is 0"
_WITH_EXAMPLES = "unless `examples` is 0"
_WITH_NAMES = "and if the vertices have names"


def _metric(metric: Metric, **keywords: Any) -> RecordedVariable:
    return RecordedVariable(
        metric.name, _RUN, metric.meaning, dtype="float64", csv=True, **keywords
    )


def _count(name: str, meaning: str) -> RecordedVariable:
    note = "Summed over the repeats."
    return RecordedVariable(name, "graph", meaning, note=note, dtype="int64", blank=0)


def _top(name: str, meaning: str, when: str = _WITH_TOP, **keywords: Any) -> RecordedVariable:
    return RecordedVariable(name, _TOP, meaning, when=when, option="top", **keywords)


def _example(
    name: str, dims: str, meaning: str, when: str = _WITH_EXAMPLES, **keywords: Any
) -> RecordedVariable:
    return RecordedVariable(name, dims, meaning, when=when, option="examples", **keywords)


def _next(name: str, meaning: str, when: str = _IN_FORECAST) -> Variable:
    return Variable(name, "method, rank, place", meaning, when=when)


DECLARATIONS = (
    *(_metric(metric, score=True) for metric in (*RANKING_METRICS, *PROBABILITY_METRICS)),
    *(_metric(metric, when=_IN_FORECAST, forecast_only=True) for metric in FORECAST_METRICS),
    *(_metric(metric, when=_OF_WEIGHTS, of_weights=True) for metric in WEIGHT_METRICS),
    RecordedVariable(
        "reason", _RUN, "Why the metrics are NaN, or empty", csv=True, dtype="object", blank=""
    ),
    RecordedVariable(
        "chosen_rank",
        "graph, method",
        "Rank that was chosen on the training pairs",
        when="unless `ranks` are given",
        note="It is the same in every graph, and 0 for a method without one. With `repeats`, it is "
        "that of the first split.",
        csv=True,
        dtype="int64",
        blank=0,
        of_chosen_ranks=True,
    ),
    _count("test_pairs", "Number of pairs that were tested"),
    _count("test_edges", "Number of edges among them"),
    _count("ranked_edges", "Number of those that the two rank metrics are of"),
    *(
        Variable(f"pooled_{metric.name}", "method, rank", f"{metric.heading} of all graphs' pairs")
        for metric in RANKING_METRICS
    ),
    Variable(
        "pooled_p_value",
        "method, rank",
        "P-value of the AUROC against chance",
        note="It is one-sided, and allows for the number of runs by Bonferroni's correction.",
    ),
    *(
        Variable(
            f"{metric.name}_difference",
            "method, rank, bound",
            f"{metric.heading} less that of the best run",
            note="The mean, and the bounds of its paired 95% interval.",
        )
        for metric in COMPARED_METRICS
    ),
    *(
        Variable(
            f"{metric.name}_by_repeat",
            f"{_RUN}, repeat",
            f"{metric.heading} of each split",
            when="with `repeats`",
        )
        for metric in (*RANKING_METRICS, *PROBABILITY_METRICS)
    ),
    Variable(
        "chosen_rank_by_repeat",
        "graph, method, repeat",
        "Rank that was chosen in each split",
        when="with `repeats`, unless `ranks` are given",
    ),
    Variable("reason_by_repeat", f"{_RUN}, repeat", "Why a split gave NaN", when="with `repeats`"),
    # Workers record a vertex by its position, and the result has its id.
    _top(
        "top_source", "One end of a top edge: its source, or its left one", dtype="int32", blank=-1
    ),
    _top("top_target", "Its other end", dtype="int32", blank=-1),
    _top(
        "top_score",
        "Score of a top edge",
        note="Top edges are the best-scored absent pairs, or in a forecast the best of all pairs.",
    ),
    _top(
        "top_is_new",
        "Whether the pair was never an edge before",
        when=_IN_FORECAST,
        dtype="bool",
        blank=False,
        forecast_only=True,
    ),
    _top("top_weight", "Weight that was forecast for it", when=_OF_WEIGHTS, of_weights=True),
    Variable("top_source_name", _TOP, "Name of the source", when=f"{_WITH_TOP}, {_WITH_NAMES}"),
    Variable("top_target_name", _TOP, "Name of the target", when=f"{_WITH_TOP}, {_WITH_NAMES}"),
    _next("next_source", "One end of a likely edge of the next, unseen snapshot"),
    _next("next_target", "Its other end"),
    _next("next_score", "Score of a likely edge of the next snapshot"),
    _next("next_weight", "Its expected weight", when=_OF_WEIGHTS),
    _next("next_is_new", "Whether the pair was never an edge before"),
    _next("next_source_name", "Name of the source", when=f"{_IN_FORECAST}, {_WITH_NAMES}"),
    _next("next_target_name", "Name of the target", when=f"{_IN_FORECAST}, {_WITH_NAMES}"),
    RecordedVariable(
        "half_life",
        "graph",
        "Half-life that was chosen, in snapshots",
        when="with `decay`",
        dtype="float64",
        given_by_method="half_life",
    ),
    RecordedVariable(
        "vertex_embedding",
        f"{_RUN}, vertex, dimension",
        "Position of the vertex",
        when="with `embeddings`",
        option="embeddings",
    ),
    RecordedVariable(
        "training_loss",
        "graph, rank, epoch",
        "Training loss for each pair",
        when="with `curves` and `sgd`",
        note="It is NaN after the training has stopped.",
        option="curves",
        given_by_method="curve",
    ),
    _example(
        "example_vertex",
        "example, shown_row",
        "Id of the vertex of a row that the pictures show",
        note="Examples are the first graphs, on at most 200 rows and 200 columns.",
        dtype="int64",
        blank=0,
    ),
    _example(
        "example_col_vertex",
        "example, shown_col",
        "Id of the vertex of such a column",
        note="They differ from those of the rows only in bipartite graphs.",
        dtype="int64",
        blank=0,
    ),
    Variable(
        "example_block",
        "example, shown_row",
        "Block of the vertex",
        when=f"{_WITH_EXAMPLES}, and if the vertices have a `block`",
    ),
    _example("example_input", f"example, {_MATRIX}", "Adjacency matrix"),
    _example(
        "example_tested",
        f"example, {_MATRIX}",
        "Whether the pair was tested",
        dtype="bool",
        blank=False,
    ),
    _example("example_singular_values", "example, order", "Singular value of the training graph"),
    _example("example_scores", f"{_EXAMPLE_RUN}, {_MATRIX}", "Score of the pair"),
    _example(
        "example_histogram",
        f"{_EXAMPLE_RUN}, is_edge, score",
        "Number of tested pairs near this score",
        dtype="int64",
        blank=0,
    ),
    _example(
        "example_embedding", f"{_EXAMPLE_RUN}, shown_row, dimension", "Position of the vertex"
    ),
    _example(
        "example_training_loss",
        "example, rank, epoch",
        "Training loss for each pair",
        when=f"{_WITH_EXAMPLES}, with `sgd`",
        given_by_method="curve",
    ),
    Attribute("non_edges_sampled", "Whether only a sample of the non-edges was tested"),
    Attribute("n_left_vertices", "Number of vertices on the left", when="for bipartite graphs"),
    Attribute("note", "What that sampling means for the metrics, or empty"),
    Attribute("left_out", "Which methods did not run, and what to install", when="without torch"),
    Attribute("next", "Id of the next snapshot", when=_IN_FORECAST),
    Attribute("period", "The steps of time in the cycle, or 1 for none", when=_IN_FORECAST),
    Attribute("partial_bin", "Id of a last bin that was left out, or empty", when=_IN_FORECAST),
)
RECORDED = [entry for entry in DECLARATIONS if isinstance(entry, RecordedVariable)]
