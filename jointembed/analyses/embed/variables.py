"""The model that the graphs share, and each graph's place in it. `project` gives the same."""

from jointembed.declarations import Attribute, Variable

_JOINT = "for `joint` and `greedy`"
_WITH_LOSS = "unless `omnibus` or `eigenmap`"
_CENTRED = "if centred"
_BERNOULLI = "for `bernoulli`"
_POISSON = "for `poisson`"
_EFFECTS = "with `vertex_effects`"

# The variables that describe a model. A result that applies one later holds these too.
MODEL = (
    Variable(
        "components",
        "vertex, component",
        "Weight of the vertex in the component",
        when=_JOINT,
        note="Each has unit length, and its largest entry is positive. They are numbered from 1: "
        "strongest first, or for `greedy` in the order found. If bipartite, each has unit length "
        "on the left vertices, which hold h, and again on the right ones, which hold g.",
    ),
    Variable(
        "target_components",
        "vertex, component",
        "Weight of the vertex in the component, as a target",
        when="if directed",
        note="`components` are then of the sources.",
    ),
    Variable("mean_row", "mean_edge", "Row of an edge of the mean graph", when=_CENTRED),
    Variable("mean_col", "mean_edge", "Column of an edge of the mean graph", when=_CENTRED),
    Variable("mean_weight", "mean_edge", "Weight of an edge of the mean graph", when=_CENTRED),
    Variable(
        "pair_intercept",
        "intercept_pair",
        "Log odds that all graphs share at the pair",
        when="for `bernoulli`, on several graphs whose non-edges are not sampled",
        note="Pairs are in row order; if undirected, of the upper triangle with its diagonal.",
    ),
    Variable("loading_penalty", "component", "Precision of the loadings' prior", when=_BERNOULLI),
    Variable("usual_edges", "", "Number of edges for which that precision holds", when=_BERNOULLI),
    Variable("non_edges_sampled", "", "Whether non-edges were sampled", when=_BERNOULLI),
    Variable("vertex_intercept", "side, vertex", "Mean of the vertex's effects", when=_EFFECTS),
    Variable("vertex_penalty", "", "Precision of the vertex effects' prior", when=_EFFECTS),
    Variable("loading_mode", "component", "Mode of the loadings' prior", when=_POISSON),
    Variable("prior_weight", "", "Weight of the loadings' prior", when=_POISSON),
    Variable("subspace", "vertex, axis", "Basis V of the shared subspace", when="for `mase`"),
    Variable("offset", "vertex, axis", "Shared part of the positions", when="for `omnibus`"),
    Variable("slope", "vertex, axis", "Map from a graph to its positions", when="for `omnibus`"),
    Variable("eigenvalue", "axis", "Eigenvalue of the omnibus matrix", when="for `omnibus`"),
    Variable("reference", "vertex, axis", "Eigenmap of the mean graph", when="for `eigenmap`"),
    Variable("principal_row", "principal_edge", "Row of a pair", when="for `pca`"),
    Variable("principal_col", "principal_edge", "Column of a pair", when="for `pca`"),
    Variable(
        "principal_weight",
        "principal_edge, axis",
        "Weight of the pair in a principal graph",
        when="for `pca`",
    ),
)

DECLARATIONS = (
    Variable("loadings", "graph, component", "Loading on the component", when=_JOINT, csv=True),
    Variable(
        "features",
        "graph, feature",
        "Coordinate of the fitted graph",
        note="Distances between features are those between fitted graphs. Components are not "
        "orthogonal, so use these, and not the loadings, for neighbours and clusters.",
        csv=True,
    ),
    Variable(
        "residual",
        "graph",
        "Loss of the graph",
        when=_WITH_LOSS,
        note="It is the squared error, or with another loss the deviance.",
        csv=True,
    ),
    Variable(
        "energy",
        "graph",
        "Loss of the graph without components",
        when=_WITH_LOSS,
        note="It is the sum of squares, or with another loss the deviance of density alone.",
    ),
    Variable("total_weight", "graph", "Sum of the transformed weights"),
    Variable(
        "undetermined",
        "graph",
        "Whether the graph has fewer observed pairs than components",
        when="if any has",
    ),
    Variable(
        "loss_curve",
        "n_components",
        "Relative loss with this many components",
        when="for `greedy` and `auto`",
    ),
    Variable("intercept", "graph", "Log odds that all pairs of the graph share", when=_BERNOULLI),
    Variable(
        "vertex_effect",
        "graph, side, vertex",
        "Log odds that the vertex adds in the graph",
        when=_EFFECTS,
        note="`side` is `both`, or if directed `source` and `target`.",
    ),
    Variable("positions", "graph, vertex, dimension", "Latent position", when="for `omnibus`"),
    *MODEL,
    Attribute("relative_loss", "Total `residual` over total `energy`", when=_WITH_LOSS, score=True),
    Attribute("passes", "Number of passes over the graphs", score=True),
    Attribute("converged", "1 if the fit converged, and otherwise 0", score=True),
    Attribute(
        "component_error",
        "Largest distance between a component and the planted one that it matches",
        when="only in a sweep, on `mreg` graphs",
        score=True,
    ),
    Attribute(
        "component_change",
        "The same distance from the fit at the previous number of graphs",
        when="only in a sweep of `simulate.graphs`",
        score=True,
    ),
    Attribute("method", "The method that was fitted"),
)
