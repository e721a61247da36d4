# Written by scripts/stubs.py. Change the settings, and run that again.
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import pandas as pd
import xarray as xr

from jointembed.analyses.associate.figures import plot_association as plot_association
from jointembed.analyses.associate.figures import plot_group_effects as plot_group_effects
from jointembed.analyses.associate.figures import plot_tests as plot_tests
from jointembed.analyses.associate.figures import plot_vertex_effects as plot_vertex_effects
from jointembed.analyses.associate.run import table as table
from jointembed.analyses.changes.figures import plot_timeline as plot_timeline
from jointembed.analyses.classify.figures import plot_calibration as plot_calibration
from jointembed.analyses.classify.figures import plot_confusion as plot_confusion
from jointembed.analyses.clusters.figures import plot_clusters as plot_clusters
from jointembed.analyses.collection.figures import plot_graphs as plot_graphs
from jointembed.analyses.communities.figures import plot_communities as plot_communities
from jointembed.analyses.communities.figures import (
    plot_community_strengths as plot_community_strengths,
)
from jointembed.analyses.communities.figures import plot_flows as plot_flows
from jointembed.analyses.embed.figures import plot_components as plot_components
from jointembed.analyses.embed.figures import plot_loadings as plot_loadings
from jointembed.analyses.embed.figures import plot_loadings_by as plot_loadings_by
from jointembed.analyses.embed.figures import plot_loss as plot_loss
from jointembed.analyses.embed.figures import plot_residuals as plot_residuals
from jointembed.analyses.inference.figures import plot_groups as plot_groups
from jointembed.analyses.inference.figures import plot_sites as plot_sites
from jointembed.analyses.inference.figures import plot_top_vertices as plot_top_vertices
from jointembed.analyses.inspection import info as info
from jointembed.analyses.inspection import open_graphs as open_graphs
from jointembed.analyses.inspection import open_result as open_result
from jointembed.analyses.interpret.figures import plot_stability as plot_stability
from jointembed.analyses.links.figures import plot_dimensions as plot_dimensions
from jointembed.analyses.links.figures import plot_metric as plot_metric
from jointembed.analyses.links.figures import plot_reconstructions as plot_reconstructions
from jointembed.analyses.links.figures import plot_scores as plot_scores
from jointembed.analyses.links.figures import plot_singular_values as plot_singular_values
from jointembed.analyses.links.figures import plot_training_loss as plot_training_loss
from jointembed.analyses.links.run import top_edges as top_edges
from jointembed.analyses.regress.figures import plot_effect as plot_effect
from jointembed.analyses.regress.figures import plot_regression as plot_regression
from jointembed.analyses.report.figures import plot_network as plot_network
from jointembed.analyses.report.run import Reportable
from jointembed.analyses.sweep.figures import plot_sweep as plot_sweep
from jointembed.errors import InputError as InputError
from jointembed.errors import JointEmbedError as JointEmbedError
from jointembed.errors import JointEmbedWarning as JointEmbedWarning
from jointembed.estimators import JointEmbedding as JointEmbedding
from jointembed.formats.objects import as_graphs as as_graphs
from jointembed.graphs.collection import Graphs as Graphs
from jointembed.job.control import cancel as cancel
from jointembed.job.control import status as status
from jointembed.job.control import submit as submit
from jointembed.job.drafting.run import init as init
from jointembed.store.results import ResultOrPath
from jointembed.version import __version__ as __version__

__all__ = [
    "Graphs",
    "InputError",
    "JointEmbedError",
    "JointEmbedWarning",
    "JointEmbedding",
    "__version__",
    "as_graphs",
    "associate",
    "cancel",
    "changes",
    "classify",
    "cluster_graphs",
    "communities",
    "embed",
    "import_graphs",
    "info",
    "init",
    "interpret",
    "linkpred",
    "open_graphs",
    "open_result",
    "plot_association",
    "plot_calibration",
    "plot_clusters",
    "plot_communities",
    "plot_community_strengths",
    "plot_components",
    "plot_confusion",
    "plot_dimensions",
    "plot_effect",
    "plot_flows",
    "plot_graphs",
    "plot_group_effects",
    "plot_groups",
    "plot_loadings",
    "plot_loadings_by",
    "plot_loss",
    "plot_metric",
    "plot_network",
    "plot_reconstructions",
    "plot_regression",
    "plot_residuals",
    "plot_scores",
    "plot_singular_values",
    "plot_sites",
    "plot_stability",
    "plot_sweep",
    "plot_tests",
    "plot_timeline",
    "plot_top_vertices",
    "plot_training_loss",
    "plot_vertex_effects",
    "predict",
    "project",
    "regress",
    "report",
    "score",
    "simulate_mreg",
    "simulate_overlapping_sbm",
    "simulate_sbm",
    "status",
    "submit",
    "table",
    "top_edges",
]

def associate(
    graphs: Any,
    target: str | Sequence[str],
    *,
    adjust: Sequence[str] | str = (),
    group: Sequence[str] | str = (),
    strata: str | None = None,
    blocks: int | None = None,
    classes: Sequence[str] | str = (),
    numbers: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    permutations: int = 999,
    seed: int = 0,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    tests: Sequence[
        Literal["global", "whitened", "component", "vertex", "edge", "cluster", "total"]
    ]
    | str = (),
    reference: Sequence[str] | str = (),
    weights: Literal[
        "auto",
        "raw",
        "log",
        "binary",
        "rank",
        "share",
        "fisher",
        "matrix-log",
        "inverse-fisher",
        "z-matrix-log",
    ] = "auto",
    top: int = 10,
    by: str | None = None,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Test whether each target shows anywhere in the graphs, and find where.

    Two tests add up small changes in all pairs. Five more look for a component, a vertex, an edge,
    a cluster of edges and a change in the total. All are combined on the same flips.

    Parameters
    ----------
    graphs : Graphs, array or path
        The collection: anything that `embed` takes.
    target : str or list of str
        The covariates to test. Each holds numbers or classes, or is an interaction like "dx:sex".
        A pattern like "score_*", or "all", stands for every trait that matches.
    adjust : default ()
        Test over and above this covariate, or total_weight. May be repeated.
    group : default ()
        Graphs that share this covariate, such as a subject or a family, belong together. Columns
        with such names need no option. May be repeated.
    strata : default None
        Adjust for this covariate, as categories.
    blocks : default None
        Take the graphs as a series in time, whose folds are this many stretches.
    classes : default ()
        Take this covariate as categories. May be repeated.
    numbers : default ()
        Take this covariate as a number, with a straight line. May be repeated.
    ignore : default ()
        This covariate is no site, subject or time, though it looks like one. The name order ignores
        the graphs' order, and graph also their near copies. May be repeated.
    permutations : default 999
        Sign flips, which all tests share.
    seed : default 0
        Fixes everything random.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    tests : default ()
        The tests to combine; by default all. With only global or whitened, nothing is located,
        which is far quicker for many targets.
    reference : default ()
        The class that effects are measured from, as in dx=TC; by default one that is named like a
        control. May be repeated.
    weights : default 'auto'
        Transform of the edge weights; auto chooses by the kind of weights.
    top : default 10
        How many vertices and edges to list.
    by : default None
        Sum within and between the groups in this column of the vertex table, or in this result of
        communities. By default, the first text column with 2 to 12 groups.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `p_value(target)`, `q_value(target)`,
        `test_p_value(target, test)`, `effect_size(target)`, the
        supervised `component(target, vertex)`, and tables of vertices, groups, edges and clusters
        with p-values, q-values and effects. Directed graphs also give `target_component`, and
        `vertex_direction`: whether a vertex's pairs "out" or "in" change more.
    """

def changes(
    fit: Any,
    *,
    graphs: Any = None,
    period: int | Literal["auto", "none"] = "auto",
    time: str | None = None,
    ignore: Sequence[str] | str = (),
    weights: Literal[
        "auto",
        "raw",
        "log",
        "binary",
        "rank",
        "share",
        "fisher",
        "matrix-log",
        "inverse-fisher",
        "z-matrix-log",
    ] = "auto",
    penalty: float = 1.0,
    top: int = 10,
    where: Sequence[str] | str = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Find when a series of graphs changed, and its unusual snapshots and vertices.

    Structure, which is who is linked to whom, is reported apart from volume, which is how much.
    A cycle, such as the week in a series of days, is found and taken out.

    Parameters
    ----------
    fit : Graphs, array, Dataset or path
        The graphs, or a fit of them. They are taken in order of their dates, or else as they
        stand. A fit changes no finding, and adds how its components shift at each.
    graphs : Graphs, array or path, optional
        With a fit: the graphs that were embedded, if they have moved or were never stored.
    period : default 'auto'
        Snapshots in one cycle, such as 7 for days; or auto, or none.
    time : default None
        The covariate that orders the graphs. By default, the one with dates.
    ignore : default ()
        This covariate does not order the graphs, though it looks like a time.
    weights : default 'auto'
        Transform of the weights: auto is share, or raw if some are negative.
    penalty : default 1.0
        The log Bayes factor that a change must exceed. Raise it for fewer changes.
    top : default 10
        How many vertices and edges to list.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `change(graph)`, true at the first graph of each new regime, `anomaly(graph)` and
        `vertex_anomaly(graph, vertex)`, each with its score. `volume_change` and `volume_anomaly`
        are about volume. Along `event` are the vertices and edges behind each change and anomaly.
    """

def classify(
    fit: Any,
    target: str,
    *,
    graphs: Any = None,
    adjust: Sequence[str] | str = (),
    group: Sequence[str] | str = (),
    strata: str | None = None,
    blocks: int | None = None,
    classes: Sequence[str] | str = (),
    numbers: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    permutations: int = 999,
    seed: int = 0,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    folds: int = 10,
    hold_out: str | None = None,
    refit: bool = True,
    weights: Sequence[
        Literal[
            "auto",
            "raw",
            "log",
            "binary",
            "rank",
            "share",
            "fisher",
            "matrix-log",
            "inverse-fisher",
            "z-matrix-log",
        ]
    ]
    | str = (),
    classifier: Literal["ridge", "nearest", "logistic"] | None = None,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Predict a class by cross-validation, from a collection or from a fit.

    A collection is classified by a kernel of all its pairs. A fit is classified by its features,
    and its embedding is fitted again in each fold.

    Parameters
    ----------
    fit : Graphs, array, Dataset or path
        A collection, or the result of `embed` or `project`.
    target : str
        The covariate to predict.
    graphs : Graphs, array or path, optional
        For a fit, the graphs that were embedded, if they have moved or were never stored.
    adjust : default ()
        Test over and above this covariate, or total_weight. May be repeated.
    group : default ()
        Graphs that share this covariate, such as a subject or a family, belong together. Columns
        with such names need no option. May be repeated.
    strata : default None
        Adjust for this covariate, as categories.
    blocks : default None
        Take the graphs as a series in time, whose folds are this many stretches.
    classes : default ()
        Take this covariate as categories. May be repeated.
    numbers : default ()
        Take this covariate as a number, with a straight line. May be repeated.
    ignore : default ()
        This covariate is no site, subject or time, though it looks like one. The name order ignores
        the graphs' order, and graph also their near copies. May be repeated.
    permutations : default 999
        Sign flips for the test; 0 skips it.
    seed : default 0
        Fixes everything random.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    folds : default 10
        Cross-validation folds; as many as graphs leaves one out at a time.
    hold_out : default None
        Make one fold of each value of this covariate, such as a site.
    refit : default True
        Given a fit, fit it again inside each fold.
    weights : default ()
        Given a collection, the transforms to predict from. The default, auto, chooses by the kind
        of weights.
    classifier : default None
        By default ridge, or nearest neighbour to match the subjects of a fit.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `accuracy`, `balanced_accuracy`, `auroc`, `p_value`, `predicted(graph)`,
        `probability(graph, class)`, the table `confusion`, and a model for `predict`.
    """

def cluster_graphs(
    graphs: Any,
    n_clusters: int | Literal["auto"] = "auto",
    *,
    adjust: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    classes: Sequence[str] | str = (),
    numbers: Sequence[str] | str = (),
    weights: Literal[
        "auto",
        "raw",
        "log",
        "binary",
        "rank",
        "share",
        "fisher",
        "matrix-log",
        "inverse-fisher",
        "z-matrix-log",
    ] = "auto",
    top: int = 10,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    seed: int = 0,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Group the graphs by their shape, and not by their size.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        Anything that `embed` takes.
    n_clusters : default 'auto'
        Number of clusters, or auto to choose it.
    adjust : default ()
        Take this covariate's part out first. Sites need no option. May be repeated.
    ignore : default ()
        This covariate is no site, though it looks like one. May be repeated.
    classes : default ()
        Take this covariate as categories. May be repeated.
    numbers : default ()
        Take this covariate as a number, with a straight line. May be repeated.
    weights : default 'auto'
        Transform of the weights: auto is share, or raw if some are negative.
    top : default 10
        How many vertices and edges to list.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    seed : default 0
        Fixes everything random.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `cluster(graph)`, `stability(graph)` and the map `position(graph, axis)`. Along
        `cluster_number` are the vertices and edges that set each cluster apart.
    """

def communities(
    graphs: Any,
    n_communities: int | Literal["auto"] = "auto",
    *,
    weights: Literal[
        "auto",
        "raw",
        "log",
        "binary",
        "rank",
        "share",
        "fisher",
        "matrix-log",
        "inverse-fisher",
        "z-matrix-log",
    ] = "auto",
    where: Sequence[str] | str = (),
    seed: int = 0,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Find the groups that the vertices form, from all graphs together.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        Anything that `embed` takes. Only positive weights are ties.
    n_communities : default 'auto'
        Number of communities, or auto to choose it on hidden pairs.
    weights : default 'auto'
        Transform of the weights: auto is share, or raw if some are negative.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    seed : default 0
        Fixes everything random.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `community(vertex)` and `stability(vertex)`, each graph's
        `strength(graph, community, other_community)`, and `membership(graph, vertex, community)`.
        It can be given as `by` to `associate`, `interpret`, `regress` and `report`.
    """

def embed(
    graphs: Any,
    n_components: int | Literal["auto"] = 10,
    *,
    method: Literal["joint", "greedy", "mase", "omnibus", "eigenmap", "pca"] = "joint",
    loss: Literal["squared", "bernoulli", "poisson"] = "squared",
    vertex_effects: bool = False,
    weights: Literal[
        "raw",
        "log",
        "binary",
        "rank",
        "share",
        "fisher",
        "matrix-log",
        "inverse-fisher",
        "z-matrix-log",
    ] = "raw",
    center: bool = False,
    diagonal: Literal["ignore", "fit"] = "ignore",
    debias: bool = False,
    restarts: int = 0,
    max_components: int = 20,
    tolerance: float = 1e-05,
    max_passes: int | None = None,
    where: Sequence[str] | str = (),
    device: Literal["cpu", "cuda"] = "cpu",
    seed: int = 0,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Learn shared components, and each graph's loadings on them.

    Joint Embedding finds the unit vectors h_k and the loadings λ_ik that minimise
    Σ_i ‖A_i − Σ_k λ_ik h_k h_kᵀ‖² over the graphs A_i.

    Parameters
    ----------
    graphs : Graphs, path, array or list
        A collection or its path; an (m, n, n) NumPy, Dask, Zarr or xarray array; or a list of
        SciPy sparse or networkx graphs.
    n_components : default 10
        Number of components, or 'auto' for the elbow of the loss curve.
    method : default 'joint'
        joint and greedy fit a Joint Embedding; the others are baselines.
    loss : default 'squared'
        bernoulli is for binary graphs; poisson for counts, or hubs.
    vertex_effects : default False
        With bernoulli: give each vertex of each graph an intercept.
    weights : default 'raw'
        Transform of the edge weights: log suits counts, and matrix-log correlations.
    center : default False
        Subtract the mean graph.
    diagonal : default 'ignore'
        Leave self-loops out of the loss, or fit them as the paper does.
    debias : default False
        Remove the bias that edge noise causes.
    restarts : default 0
        Further, random starts; the best fit is kept.
    max_components : default 20
        The most components that 'auto' tries.
    tolerance : default 1e-05
        Stop when the loss would fall by less than this share.
    max_passes : default None
        Stop after about this many passes over the data.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    device : default 'cpu'
        Where the arithmetic runs.
    seed : default 0
        Fixes everything random.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        The fit, with `components(vertex, component)`, `loadings(graph, component)`,
        `features(graph, feature)` and `residual(graph)`.
    """

def import_graphs(
    source: str | os.PathLike | Iterable[str | os.PathLike],
    *,
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    id_pattern: str | None = None,
    missing: Sequence[str] | str = (),
    vertices: str | os.PathLike | None = None,
    format: Literal[
        "edgelist",
        "matrix",
        "triangle",
        "strict-triangle",
        "multiplex",
        "extended-multiplex",
        "graphml",
        "gexf",
        "cifti",
        "mtx",
        "npy",
        "npz",
        "mat",
        "netcdf",
        "zarr",
    ]
    | None = None,
    timeseries: bool = False,
    time_axis: Literal["rows", "columns"] | None = None,
    variable: str | None = None,
    symmetrize: Literal["mean", "max", "sum"] | None = None,
    directed: bool = False,
    repeats: Literal["mean", "max", "sum"] | None = None,
    graph_axis: Literal["first", "last"] | None = None,
    flattened: Literal["full", "upper", "lower", "upper-diagonal", "lower-diagonal"] | None = None,
    separator: Literal["comma", "semicolon", "tab", "bar", "space"] | None = None,
    skip_lines: int | None = None,
    comments: Literal["yes", "no"] | bool | None = None,
    header: Literal["yes", "no"] | bool | None = None,
    row_names: Literal["yes", "no"] | bool | None = None,
    bipartite: Literal["yes", "no"] | bool | None = None,
    decimal: Literal["point", "comma"] | None = None,
    graph_column: str | None = None,
    source_column: str | None = None,
    target_column: str | None = None,
    weight_column: str | None = None,
    missing_ends: Literal["drop", "keep"] | None = None,
    time_column: str | None = None,
    every: str | None = None,
    time_unit: Literal["s", "ms", "us", "ns", "serial", "number"] | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    origin: str | None = None,
    max_bins: int | None = None,
    overlap: Literal["drop", "keep"] | None = None,
    name_attribute: str | None = None,
    match_vertices: Literal["exact", "loose", "position"] | None = None,
    allow_mixed: bool = False,
    drop_unlisted: bool = False,
    empty_vertices: Literal["isolated", "missing"] | None = None,
    storage: Literal["auto", "dense", "sparse"] = "auto",
    chunk_size: int | None = None,
    where: Sequence[str] | str = (),
    append: bool = False,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> Graphs:
    """Read graph files into a collection, or with `timeseries` make correlation matrices.

    Parameters
    ----------
    source
        A file, a folder, an archive or a glob, or a list of them. Each file's format is told from
        its content.
    covariates : default None
        A table (CSV, TSV, xlsx, Stata or SPSS) with a row for each subject.
    id_column : default None
        The covariates' column of ids, if unclear; 'none' joins in order.
    id_pattern : default None
        A regular expression to find in each file name. Its group 'id', else the whole match, is the
        graph's id; other named groups become covariates.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    vertices : default None
        A table that declares the vertices: their order, names and attributes.
    format : default None
        By default, told from each file.
    timeseries : default False
        The files hold each region's signal over time: make their correlations.
    time_axis : default None
        Where time runs in those files, if their labels and lengths do not tell.
    variable : default None
        The array to read in a file that has several; * matches several.
    symmetrize : default None
        How to combine the two directions of an edge, and repeated edges.
    directed : default False
        Keep each edge's direction: from row or source, to column or target.
    repeats : default None
        How to combine an edge that is listed several times; sum counts them.
    graph_axis : default None
        The axis that counts graphs in a cubic or bipartite stack, or scans in any.
    flattened : default None
        Each row is one graph: the whole matrix or this triangle, row by row.
    separator : default None
        What stands between the cells of text files.
    skip_lines : default None
        Lines to pass over at a file's top.
    comments : default None
        Whether # and % begin comments, and not names.
    header : default None
        Whether text files start with a row of names.
    row_names : default None
        Whether their first column names the rows.
    bipartite : default None
        Whether sources and targets, or rows and columns, are two sets of vertices.
    decimal : default None
        The decimal mark of the weights, where that is unclear.
    graph_column : default None
        A multiplex table's column of graph ids.
    source_column : default None
        The column of each edge's first vertex.
    target_column : default None
        The column of each edge's second vertex.
    weight_column : default None
        The column or GraphML attribute of weights; 'none' makes them all 1.
    missing_ends : default None
        Leave out rows that lack a source or target, or take NA for a name.
    time_column : default None
        The column of each event's time, in a log. It goes with --every.
    every : default None
        Make a graph for each 1y, 1mo, 1w, 1d, 1h, 15min, 30s, or plain number.
    time_unit : default None
        That of Unix times; 'serial' for a spreadsheet's days; 'number' for no dates.
    time_format : default None
        How dates are written, as in '%d/%m/%Y %H:%M', where that is unclear.
    time_zone : default None
        The zone whose clock the bins follow, as in Europe/Paris; else UTC.
    origin : default None
        A date or number at which some bin begins. Weeks begin on Monday.
    max_bins : default None
        Allow this many bins, even if nearly all are empty.
    overlap : default None
        Count an event that two logs have once, or once for each.
    name_attribute : default None
        The GraphML or GEXF attribute of vertex names; 'none' keeps the ids.
    match_vertices : default None
        Match vertices by their labels as written, in any spelling, or by position.
    allow_mixed : default False
        Import files together that seem to differ in measure, unit or atlas.
    drop_unlisted : default False
        Leave out the vertices that --vertices does not list, such as padding.
    empty_vertices : default None
        What a vertex is in a graph where it has no edge; by default isolated.
    storage : default 'auto'
        Store every pair, or only the edges.
    chunk_size : default None
        Graphs in each stored chunk.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    append : default False
        Add the graphs to the collection at the output.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    Graphs
        With an `output`, the collection that was streamed to it. Without one, the graphs are held
        in memory. `info` tells how the files were read.
    """

def interpret(
    result: ResultOrPath,
    *,
    graphs: Any = None,
    top: int = 10,
    by: str | None = None,
    resamples: int = 20,
    group: str | None = None,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    seed: int = 0,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Find the vertices and edges behind a fit's components, or behind a regression's effect.

    Parameters
    ----------
    result : Dataset or path
        A Joint Embedding, or the result of `regress` on one.
    graphs : Graphs, array or path, optional
        The graphs that were embedded, if they have moved or were never stored. Stability comes
        from refitting on them.
    top : default 10
        How many vertices and edges to list.
    by : default None
        Sum within and between the groups in this column of the vertex table, or in this result of
        communities. By default, the first text column with 2 to 12 groups.
    resamples : default 20
        Refits on resampled graphs, which measure stability.
    group : default None
        The covariate that names each graph's subject, for test-retest reliability.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    seed : default 0
        Fixes everything random.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `vertex_score(vertex)`, `top_edge_score(edge_rank)` and `stability`, each by
        `component` for a fit. A fit also gets `outlier(graph)` and, with a `group`,
        `icc(component)` and `discriminability`. For directed graphs `vertex_score` is of sources,
        and `target_vertex_score` of targets.
    """

def linkpred(
    graphs: Any,
    *,
    methods: Sequence[
        Literal[
            "svd",
            "nmf",
            "sgd",
            "last",
            "mean",
            "decay",
            "seasonal",
            "joint",
            "degree",
            "adamic-adar",
            "katz",
            "bernoulli",
            "stack",
            "truth",
        ]
        | Literal["all"]
    ]
    | str = (),
    ranks: Sequence[int | Literal["auto"]] | int | Literal["auto"] | str = ("auto",),
    weights: Literal["auto", "raw", "binary"] = "auto",
    holdout: float = 0.05,
    test: str | os.PathLike | None = None,
    exclude: str | os.PathLike | None = None,
    forecast: int | None = None,
    period: int | Literal["auto", "none"] = "auto",
    time: str | None = None,
    ignore: Sequence[str] | str = (),
    keep_partial_bin: bool = False,
    repeats: int = 1,
    threshold: float = 0.2,
    loss: Literal["cross-entropy", "hinge"] = "cross-entropy",
    vertex_biases: bool = True,
    l1: float = 0.0,
    l2: float = 1.0,
    positive_weight: float = 1.0,
    learning_rate: float = 0.1,
    epochs: int = 200,
    tolerance: float = 0.0001,
    device: Literal["cpu", "cuda"] = "cpu",
    top: int = 10,
    examples: int = 1,
    embeddings: bool = False,
    curves: bool = False,
    where: Sequence[str] | str = (),
    seed: int = 0,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Hold pairs out of every graph, and compare how well each method predicts them.

    By default the methods are those that predict best, beside simple baselines, each at a rank that
    is chosen on the training pairs. Any nonzero weight is an edge.

    With `forecast`, predict each of the last snapshots from the earlier ones instead: its edges
    and, in weighted graphs, their weights.

    Parameters
    ----------
    graphs : Graphs, array, str or path
        Anything that `embed` takes.
    methods : default ()
        Methods to compare. By default, those of svd, mean, degree, bernoulli, stack and truth that
        apply, or in a forecast last, mean, decay, seasonal and stack. svd: the graph's truncated
        SVD; nmf: the graph's non-negative matrix factorisation; sgd: a logistic model of vertex
        vectors, trained by Adam; last: the snapshot before; mean: the mean of the other graphs;
        decay: a mean in which older snapshots count less; seasonal: the mean of the earlier
        snapshots at the same phase of a cycle; joint: the mean graph plus a Joint Embedding of all
        graphs; degree: the chance of an edge given its ends' degrees; adamic-adar: a count of
        common neighbours in which hubs count less; katz: a count of walks in which longer ones
        count less; bernoulli: a Bernoulli fit to all graphs, with vertex effects; stack: a logistic
        regression on several other methods' scores; truth: the simulation's true probabilities.
    ranks : default ('auto',)
        Ranks to try. auto chooses each method's own, on the training pairs.
    weights : default 'auto'
        binary makes any nonzero weight an edge. raw keeps the weights, which only a forecast can
        predict. auto is raw in a forecast, and otherwise binary.
    holdout : default 0.05
        Share of the pairs to hold out.
    test : default None
        Test on the pairs in this table of graph, source, target and perhaps label.
    exclude : default None
        With test: pairs to use for neither training nor testing.
    forecast : default None
        Predict each of so many last snapshots from earlier ones only.
    period : default 'auto'
        Snapshots in one cycle, such as 7 for days; or auto, or none.
    time : default None
        The covariate that orders the graphs. By default, the one with dates.
    ignore : default ()
        This covariate does not order the graphs, though it looks like a time.
    keep_partial_bin : default False
        In a forecast, keep a last bin that the log fills only in part.
    repeats : default 1
        Splits of each graph to average over.
    threshold : default 0.2
        Score from which a pair counts as a predicted edge.
    loss : default 'cross-entropy'
        Loss of sgd.
    vertex_biases : default True
        sgd: give each vertex a bias, as hubs need.
    l1 : default 0.0
        sgd: L1 penalty, added to the summed loss.
    l2 : default 1.0
        sgd: L2 penalty, added to the summed loss.
    positive_weight : default 1.0
        sgd: weight of edges in the loss.
    learning_rate : default 0.1
        sgd: Adam's step size.
    epochs : default 200
        sgd: the most epochs.
    tolerance : default 0.0001
        sgd: stop once the training loss falls by less than this share; 0 never does.
    device : default 'cpu'
        Where the arithmetic runs.
    top : default 10
        Top-scoring absent edges to keep for each graph.
    examples : default 1
        Graphs to keep the report's pictures for.
    embeddings : default False
        Keep every graph's vertex embeddings.
    curves : default False
        Keep every graph's sgd training curve.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    seed : default 0
        Fixes everything random.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        `auroc(graph, method, rank)` and the other metrics, and the predicted edges, which
        `top_edges` lists.
    """

def predict(
    result: ResultOrPath,
    graphs: Any,
    *,
    extrapolate: bool = False,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Apply the model of a regression or a classification to new graphs.

    Parameters
    ----------
    result : Dataset or path
        The result of `regress` or `classify`.
    graphs : Graphs, array or path
        The new graphs. Their vertices are matched with the model's by name. A covariate that they
        lack, or a site that is new, gets the training mean, given the other covariates.
    extrapolate : default False
        Predict graphs whose weights or density are far from those trained on.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `predicted(graph)` and, for classes, `probability(graph, class)`. If the new graphs
        have the target, it holds the scores too, with their intervals.
    """

def project(
    fit: ResultOrPath,
    graphs: Any,
    *,
    where: Sequence[str] | str = (),
    device: Literal["cpu", "cuda"] = "cpu",
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Embed new graphs with a fit's components and preprocessing.

    Parameters
    ----------
    fit : xarray.Dataset or path
        A result of `embed`.
    graphs : Graphs, path, array or list
        Anything that `embed` takes. Vertices are matched by name, and those of an array by
        position.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    device : default 'cpu'
        Where the arithmetic runs.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        The variables of `embed`, with the new graphs along `graph`.
    """

def regress(
    fit: Any,
    target: str,
    *,
    graphs: Any = None,
    adjust: Sequence[str] | str = (),
    group: Sequence[str] | str = (),
    strata: str | None = None,
    blocks: int | None = None,
    classes: Sequence[str] | str = (),
    numbers: Sequence[str] | str = (),
    ignore: Sequence[str] | str = (),
    permutations: int = 999,
    seed: int = 0,
    where: Sequence[str] | str = (),
    covariates: str | os.PathLike | pd.DataFrame | None = None,
    id_column: str | None = None,
    missing: Sequence[str] | str = (),
    folds: int = 10,
    hold_out: str | None = None,
    refit: bool = True,
    weights: Sequence[
        Literal[
            "auto",
            "raw",
            "log",
            "binary",
            "rank",
            "share",
            "fisher",
            "matrix-log",
            "inverse-fisher",
            "z-matrix-log",
        ]
    ]
    | str = (),
    top: int = 10,
    by: str | None = None,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Predict a number by cross-validation, from a collection or from a fit.

    A collection gets kernel ridge regression on all its pairs. A fit gets least squares on its
    loadings, and its embedding is fitted again in each fold.

    Parameters
    ----------
    fit : Graphs, array, Dataset or path
        A collection, or the result of `embed` or `project`.
    target : str
        The covariate to predict.
    graphs : Graphs, array or path, optional
        For a fit, the graphs that were embedded, if they have moved or were never stored.
    adjust : default ()
        Test over and above this covariate, or total_weight. May be repeated.
    group : default ()
        Graphs that share this covariate, such as a subject or a family, belong together. Columns
        with such names need no option. May be repeated.
    strata : default None
        Adjust for this covariate, as categories.
    blocks : default None
        Take the graphs as a series in time, whose folds are this many stretches.
    classes : default ()
        Take this covariate as categories. May be repeated.
    numbers : default ()
        Take this covariate as a number, with a straight line. May be repeated.
    ignore : default ()
        This covariate is no site, subject or time, though it looks like one. The name order ignores
        the graphs' order, and graph also their near copies. May be repeated.
    permutations : default 999
        Sign flips for the test; 0 skips it.
    seed : default 0
        Fixes everything random.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    covariates : default None
        A table of further covariates, joined by graph id.
    id_column : default None
        Its column of ids, if unclear; 'none' joins in order.
    missing : default ()
        Marks of a missing covariate besides n/a and the like, such as -999.
    folds : default 10
        Cross-validation folds; as many as graphs leaves one out at a time.
    hold_out : default None
        Make one fold of each value of this covariate, such as a site.
    refit : default True
        Given a fit, fit it again inside each fold.
    weights : default ()
        Given a collection, the transforms to predict from. The default, auto, chooses by the kind
        of weights.
    top : default 10
        How many vertices and edges to list.
    by : default None
        Sum within and between the groups in this column of the vertex table, or in this result of
        communities. By default, the first text column with 2 to 12 groups.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        It holds `p_value`, `cv_r_squared`, `predicted(graph)`, and a model for `predict`. A
        regression on loadings also has `r_squared`, `coefficient(term)` and its pattern's
        `vertex_score(vertex)`.
    """

def report(
    results: Reportable | Iterable[Reportable],
    output: str | os.PathLike,
    *,
    title: str = "jointembed report",
    color: Sequence[str] | str = (),
    where: Sequence[str] | str = (),
    by: str | None = None,
    figures: Sequence[Literal["svg", "pdf", "png"]] | str = (),
    glass_brain: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> str:
    """Write collections and results as one self-contained HTML page.

    Parameters
    ----------
    results : collection, result or path, or a list of them
        What to show. A path is that of a collection, a result or a job's folder.
    output : str or path
        The page, such as `report.html`. With `figures="pdf"`, its figures are also saved in
        `report-figures`.
    title : default 'jointembed report'
        The page's heading.
    color : default ()
        Colour the loadings by this covariate; may be repeated.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    by : default None
        Group the vertices of collections and fits by this column of theirs, or by this result of
        communities.
    figures : default ()
        Also save each figure in these formats, in a folder beside the page.
    glass_brain : default False
        Draw networks in a glass brain; x, y and z must be MNI coordinates.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    str
        Where the page is.
    """

def score(
    fit: ResultOrPath,
    pairs: Any,
    *,
    where: Sequence[str] | str = (),
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> xr.Dataset:
    """Give the fitted weight of each listed pair: for a Bernoulli fit, an edge's probability.

    Parameters
    ----------
    fit : xarray.Dataset or path
        A result of `embed` or `project`, by `joint` or `greedy`.
    pairs : pandas.DataFrame or path
        A table with the columns `graph`, `source` and `target`.
    where : default ()
        Use only graphs with NAME=VALUE, or !=, <, <=, >, >=. May be repeated.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    xarray.Dataset
        Those columns and `score` along `pair`, in the same order, with any other columns as
        coordinates.
    """

def simulate_mreg(
    *,
    graphs: int = 100,
    vertices: int = 100,
    chunk_size: int | None = None,
    seed: int = 0,
    directed: bool = False,
    n_components: int = 3,
    components: Sequence[Sequence[float]] | None = None,
    target_components: Sequence[Sequence[float]] | None = None,
    loading_ranges: Sequence[Sequence[float]] | None = None,
    class_loadings: Sequence[Sequence[float]] | None = None,
    self_loops: bool = False,
    edges: Literal["binary", "poisson"] = "binary",
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> Graphs:
    """Binary graphs, or counts, from the model that Joint Embedding fits, with the truth kept.

    In graph i, the pair (s, t) has the expected weight Σ_k λ_ik h_k[s] h_k[t], for shared
    components h_k and the graph's own loadings λ_ik.

    Parameters
    ----------
    graphs : default 100
        Number of graphs.
    vertices : default 100
        Number of vertices.
    chunk_size : default None
        Graphs in each stored chunk.
    seed : default 0
        Fixes everything random.
    directed : default False
        Draw each direction of a pair on its own.
    n_components : default 3
        Number of planted components.
    components : default None
        The components, as [[...], ...]; by default, overlapping communities.
    target_components : default None
        With 'directed', those of the targets; by default, other communities.
    loading_ranges : default None
        A [low, high] for each component's uniform loadings.
    class_loadings : default None
        The loadings of each class; graphs take the classes in turn.
    self_loops : default False
        Draw the diagonal too.
    edges : default 'binary'
        Whether the model gives an edge's probability, or a count's mean.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    Graphs
        Its `truth` holds `true_components` and `true_loadings`, and if it is directed
        `true_target_components`. The covariate `trait` is the first loading plus noise. Without an
        `output`, the collection is lazy and draws its graphs when they are read.
    """

def simulate_overlapping_sbm(
    *,
    graphs: int = 100,
    vertices: int = 400,
    chunk_size: int | None = None,
    seed: int = 0,
    directed: bool = False,
    blocks: int = 5,
    primary: float = 0.6,
    secondary: float = 0.3,
    between: float = 0.1,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> Graphs:
    """Binary graphs whose vertices have a primary and a secondary block.

    The first half of each block also belongs to the previous block, and the rest to the next.

    Parameters
    ----------
    graphs : default 100
        Number of graphs.
    vertices : default 400
        Number of vertices.
    chunk_size : default None
        Graphs in each stored chunk.
    seed : default 0
        Fixes everything random.
    directed : default False
        Draw each direction of a pair on its own.
    blocks : default 5
        Number of blocks, of equal size.
    primary : default 0.6
        Probability when the primary blocks agree.
    secondary : default 0.3
        Probability when one's secondary block is the other's primary.
    between : default 0.1
        Probability of any other edge.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    Graphs
        The vertex table has each vertex's `block` and `secondary_block`, and `truth` holds
        `true_group` and `true_probabilities`. Without an `output`, the collection is lazy.
    """

def simulate_sbm(
    *,
    graphs: int = 100,
    vertices: int = 200,
    chunk_size: int | None = None,
    seed: int = 0,
    directed: bool = False,
    blocks: int = 4,
    within: float = 0.5,
    between: float = 0.05,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    memory_limit: str | None = None,
    scheduler: str | None = None,
    scheduler_file: str | os.PathLike | None = None,
    tls_ca_file: str | os.PathLike | None = None,
    tls_cert: str | os.PathLike | None = None,
    tls_key: str | os.PathLike | None = None,
    client: Any = None,
    checkpoint: Any = None,
) -> Graphs:
    """Binary graphs from a stochastic block model with equal, disjoint blocks.

    Parameters
    ----------
    graphs : default 100
        Number of graphs.
    vertices : default 200
        Number of vertices.
    chunk_size : default None
        Graphs in each stored chunk.
    seed : default 0
        Fixes everything random.
    directed : default False
        Draw each direction of a pair on its own.
    blocks : default 4
        Number of blocks, of equal size.
    within : default 0.5
        Probability of an edge inside a block.
    between : default 0.05
        Probability of an edge between blocks.
    output : default None
        Where to write.
    overwrite : default False
        Replace an output that jointembed wrote.
    workers : default None
        Start this many local worker processes; 0 works in this process.
    memory_limit : default None
        Memory for each local worker, as in 4GB.
    scheduler : default None
        Address of a running Dask scheduler.
    scheduler_file : default None
        The file that `dask scheduler --scheduler-file` wrote.
    tls_ca_file : default None
        For tls://, the CA's certificate.
    tls_cert : default None
        For tls://, this client's certificate.
    tls_key : default None
        For tls://, this client's private key.

    Returns
    -------
    Graphs
        The vertex table has each vertex's `block`, and `truth` holds `true_group` and
        `true_probabilities`. Without an `output`, the collection is lazy.
    """
