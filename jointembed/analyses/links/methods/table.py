"""Every method of link prediction. Options, help, runs, summaries and figures all read this table.

To add a method, write its function in a module beside this one, and give it an entry in `_ENTRIES`.
The function takes a `MethodInput` (see `inputs.py`) and gives a `Prediction` (see `prediction.py`).
This one would go in `heuristics.py`:

    def neighbour_count(given: MethodInput) -> Prediction:
        # From `Pairs` to their scores. An edge in either direction makes a neighbour.
        scores = common_neighbours(given.training)
        return Prediction(scores)

Its entry is then:

    Method(
        "common-neighbours",
        "the number of common neighbours",
        predict=_in_module("heuristics:neighbour_count"),
    ),

`heuristics.degree` shows scores that are computed from `pairs.ends`. A method may be asked for all
pairs at once, so it should not copy a row of `given.training.adjacency` for each.

`--help` imports this file, so `_in_module` imports each function only when it is first called.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from jointembed.analyses.links.methods.history import Past, TestedSnapshot
    from jointembed.analyses.links.methods.inputs import MethodInput, TrainingGraphs
    from jointembed.analyses.links.methods.prediction import Prediction
    from jointembed.graphs import Graphs
    from jointembed.graphs.passes import Arrays


class Need(NamedTuple):
    """A condition on the collection, without which a method does not apply."""

    is_met: Callable[[Graphs], bool]
    words: str  # that follow "needs"


class Forecaster(NamedTuple):
    """How a method predicts a whole snapshot from the earlier ones."""

    # From the past, and from what `learn` gave for each recent snapshot, the oldest first.
    predict: Callable[[Past, list[Arrays]], Prediction]
    # What one snapshot teaches, when it is in turn predicted from its own past.
    learn: Callable[[TestedSnapshot], Arrays] | None = None
    description: str = ""  # where the method's own does not describe its forecasts
    needs_cycle: bool = False


@dataclass(frozen=True)
class Method:
    """All that is known of a method. The defaults suit a simple score from one graph."""

    name: str
    description: str  # what a pair's score is, as a phrase that can follow "is"
    _: KW_ONLY

    # How it scores the pairs of one graph. A method without this can only forecast.
    predict: Callable[[MethodInput], Prediction] | None = None
    # A quicker way to do so for several graphs. If that fails, each graph is given to `predict`.
    predict_together: Callable[[list[MethodInput]], list[Prediction]] | None = None
    # What it first learns from all graphs, at a rank. It gives an item for each graph, which
    # `predict` finds as `MethodInput.learnt`.
    learn: Callable[[TrainingGraphs, int], Sequence[Any]] | None = None
    forecaster: Forecaster | None = None

    has_rank: bool = False  # whether it runs once for each of `--ranks`; no forecast does
    builds_on: tuple[str, ...] = ()  # methods, of whose chosen ranks it takes the highest
    default: bool = False  # whether it runs unasked; in a forecast, all that can do so
    options: tuple[str, ...] = ()  # the settings that only it reads. To give one is to ask for it.
    # A finding compares the best method with the best baseline. A reference is never the best.
    role: Literal["baseline", "model", "reference"] = "baseline"
    # The optional fields of `Prediction` that it fills in, for the result to keep.
    gives: tuple[Literal["embedding", "curve", "half_life"], ...] = ()

    needs: tuple[Need, ...] = ()
    needs_edges: bool = False  # whether it fails on a graph that has none to train on
    needs_torch: bool = False

    # A run's rough time for each entry of a graph's matrix. It only sizes the tasks.
    seconds_per_entry: float = 3e-8
    # Whether what it learns lists the edges of all graphs, which is much to send to every task.
    learns_all_edges: bool = False
    # A large graph has too many pairs to score. The top edges of a local method are sought among
    # hubs and near neighbours, and those of others among the vertices with the longest factors.
    local: bool = True


def _in_module(path: str) -> Callable[..., Any]:
    """The function "module:name" of this package, which is imported only when it is called."""

    def call(*arguments: Any) -> Any:
        return resolve_name(f"{__package__}.{path}")(*arguments)

    return call


_SEVERAL_GRAPHS = Need(lambda graphs: len(graphs) > 1, "at least two graphs")
_UNDIRECTED = Need(
    lambda graphs: not graphs.space.directed,
    "undirected graphs, and `bernoulli` does the same for directed ones",
)
_COMMON_NEIGHBOURS = Need(
    lambda graphs: not graphs.space.bipartite,
    "common neighbours, which the two sides of a bipartite graph never have; `katz` counts the "
    "walks of three steps and more between them",
)
_SIMULATED = Need(
    lambda graphs: "true_probabilities" in graphs.truth or "true_loadings" in graphs.truth,
    "simulated graphs, whose true probabilities are known",
)

# In the order in which a result lists them, unless the user names them.
_ENTRIES = (
    Method(
        "svd",
        "the graph's truncated SVD",
        predict=_in_module("factorisations:svd"),
        has_rank=True,
        default=True,
        role="model",
        gives=("embedding",),
        needs_edges=True,
        seconds_per_entry=1e-7,
        local=False,
    ),
    Method(
        "nmf",
        "the graph's non-negative matrix factorisation",
        predict=_in_module("factorisations:nmf"),
        has_rank=True,
        role="model",
        gives=("embedding",),
        needs_edges=True,
        seconds_per_entry=3e-7,
        local=False,
    ),
    Method(
        "sgd",
        "a logistic model of vertex vectors, trained by Adam",
        predict=_in_module("sgd:predict"),
        predict_together=_in_module("sgd:predict_together"),
        has_rank=True,
        options=(
            "loss",
            "vertex_biases",
            "l1",
            "l2",
            "positive_weight",
            "learning_rate",
            "epochs",
            "tolerance",
            "curves",
        ),
        role="model",
        gives=("embedding", "curve"),
        needs=(_UNDIRECTED,),
        needs_edges=True,
        needs_torch=True,
        seconds_per_entry=5e-7,
        local=False,
    ),
    Method("last", "the snapshot before", forecaster=Forecaster(_in_module("history:last"))),
    Method(
        "mean",
        "the mean of the other graphs",
        predict=_in_module("all_graphs:mean"),
        learn=_in_module("all_graphs:learn_mean"),
        forecaster=Forecaster(
            _in_module("history:mean"), description="the mean of the earlier snapshots"
        ),
        default=True,
        needs=(_SEVERAL_GRAPHS,),
        learns_all_edges=True,
        local=False,
    ),
    Method(
        "decay",
        "a mean in which older snapshots count less",
        forecaster=Forecaster(
            predict=_in_module("history:decay"),
            learn=_in_module("history:scores_by_half_life"),
        ),
        gives=("half_life",),
    ),
    Method(
        "seasonal",
        "the mean of the earlier snapshots at the same phase of a cycle",
        forecaster=Forecaster(_in_module("history:seasonal"), needs_cycle=True),
    ),
    Method(
        "joint",
        "the mean graph plus a Joint Embedding of all graphs",
        predict=_in_module("all_graphs:joint"),
        learn=_in_module("all_graphs:learn_joint"),
        has_rank=True,
        role="model",
        gives=("embedding",),
        needs=(_SEVERAL_GRAPHS,),
        learns_all_edges=True,
        local=False,
    ),
    Method(
        "degree",
        "the chance of an edge given its ends' degrees",
        predict=_in_module("heuristics:degree"),
        default=True,
    ),
    Method(
        "adamic-adar",
        "a count of common neighbours in which hubs count less",
        predict=_in_module("heuristics:adamic_adar"),
        needs=(_COMMON_NEIGHBOURS,),
    ),
    Method(
        "katz",
        "a count of walks in which longer ones count less",
        predict=_in_module("heuristics:katz"),
    ),
    Method(
        "bernoulli",
        "a Bernoulli fit to all graphs, with vertex effects",
        predict=_in_module("all_graphs:bernoulli"),
        learn=_in_module("all_graphs:learn_bernoulli"),
        has_rank=True,
        default=True,
        role="model",
        gives=("embedding",),
        seconds_per_entry=2e-6,
    ),
    Method(
        "stack",
        "a logistic regression on several other methods' scores",
        predict=_in_module("stack:predict"),
        learn=_in_module("stack:learn"),
        forecaster=Forecaster(
            predict=_in_module("stack:forecast"),
            learn=_in_module("stack:lesson"),
            description="a regression on the pair's past and its ends' activity",
        ),
        has_rank=True,
        builds_on=("bernoulli", "svd"),
        default=True,
        role="model",
        seconds_per_entry=5e-6,
        learns_all_edges=True,
    ),
    Method(
        "truth",
        "the simulation's true probabilities",
        predict=_in_module("truth:predict"),
        learn=_in_module("truth:learn"),
        default=True,
        role="reference",
        needs=(_SIMULATED,),
        local=False,
    ),
)
METHODS = {method.name: method for method in _ENTRIES}
