"""Each target's tests and effect size, and the vertices, groups, edges and clusters where it lies.

An effect is a least-squares slope in the units of the attribute `weights`: the change for each unit
of a number, or a difference between classes. The p-value of a vertex, two groups, an edge or a
cluster is family-wise over all of its kind, for that target. Its q-value is the least false
discovery rate at which it is found. Nothing is *located* if `tests` has only the global ones.
"""

from dataclasses import replace

from jointembed.analyses.inference.variables import SAMPLE, SPREAD, WEIGHTS_KIND
from jointembed.declarations import Attribute, Variable

_BY_VERTEX = "target, vertex"
_BY_EDGE = "target, edge_rank"
_BY_PAIR = "target, pair"
_BY_CLUSTER = "target, cluster_rank"
_BY_GROUPS = "target, row_group, col_group"
_LOCATED = "if located"
_DIRECTED = "if directed"
_GROUPED = "with groups of vertices"
_CORRELATIONS = "of correlations"
_STRONGEST_CLASS = "Of many classes, it is that of the strongest here."

_VERTEX_TEST = (
    Variable("vertex_statistic", _BY_VERTEX, "Statistic of the vertex test", csv=True),
    Variable("vertex_effect", _BY_VERTEX, "Effect summed over the vertex's pairs", csv=True),
    Variable("vertex_p_value", _BY_VERTEX, "Family-wise p-value of the vertex", csv=True),
    Variable("vertex_q_value", _BY_VERTEX, "Q-value of the vertex", csv=True),
    Variable("vertex_effect_size", _BY_VERTEX, "Effect size over the vertex's pairs", csv=True),
    Variable(
        "vertex_correlation_effect",
        _BY_VERTEX,
        "Mean effect on the vertex's correlations",
        when=_CORRELATIONS,
        csv=True,
    ),
    Variable("vertex_contrast", _BY_VERTEX, "What the effect compares", note=_STRONGEST_CLASS),
)
_PAIR_TEST = (
    Variable("pair_statistic", _BY_PAIR, "Statistic of the edge test"),
    Variable("pair_p_value", _BY_PAIR, "Family-wise p-value of the edge"),
    Variable("pair_q_value", _BY_PAIR, "Q-value of the edge"),
    Variable("pair_effect", _BY_PAIR, "Effect on the edge"),
    Variable("pair_standard_error", _BY_PAIR, "Standard error of that effect"),
    Variable(
        "pair_shrunk_effect",
        _BY_PAIR,
        "Effect on the edge that new graphs are expected to show",
        note="Report this for an edge that you chose for its strength.",
    ),
    Variable("pair_effect_interval", f"{_BY_PAIR}, bound", "95% interval about the shrunk effect"),
    Variable("pair_standardized_effect", _BY_PAIR, "Shrunk effect, standardised"),
    Variable(
        "pair_correlation_effect", _BY_PAIR, "Shrunk effect on the correlation", when=_CORRELATIONS
    ),
    Variable("pair_contrast", _BY_PAIR, "What the effect compares", note=_STRONGEST_CLASS),
    Variable("pair_cluster", _BY_PAIR, "Rank of the edge's cluster, or 0 for none"),
)


def _of_listed_edges(variable: Variable) -> Variable:
    """`edge_effect` is `pair_effect` at the edges that are listed."""
    name, dims = variable.name.replace("pair_", "edge_"), variable.dims.replace("pair", "edge_rank")
    return replace(variable, name=name, dims=dims, note="")


def _in_direction(direction: str, pairs: str) -> list[Variable]:
    """The vertex test of one direction: `vertex_out_effect` goes with `vertex_effect`."""
    return [
        replace(
            variable,
            name=variable.name.replace("vertex_", f"vertex_{direction}_"),
            meaning=f"{variable.meaning} ({pairs} pairs)",
            when=f"{variable.when}, {_DIRECTED}".removeprefix(", "),
            note="",
            csv=False,
        )
        for variable in _VERTEX_TEST
    ]


_OF_TARGETS = (
    Variable(
        "p_value",
        "target",
        "P-value of the tests combined",
        note="Report this for one target.",
        csv=True,
        score=True,
    ),
    Variable(
        "family_p_value",
        "target",
        "Combined p-value that allows for all the targets",
        note="Report this for several.",
        csv=True,
    ),
    Variable(
        "q_value",
        "target",
        "Least false discovery rate over the targets at which it is found",
        note="Report this for a screen.",
        csv=True,
    ),
    Variable("n_observed", "target", "Number of graphs that have the target", csv=True),
    Variable(
        "effect_size",
        "target",
        "Root mean square of the pairs' standardised effects",
        note="It is on `wide_weights`, and is 0 where noise accounts for all that was seen.",
        csv=True,
        score=True,
    ),
    Variable("effect_size_interval", "target, bound", "95% interval of the effect size"),
    Variable(
        "mean_squared_effect",
        "target",
        "Unbiased estimate of the squared effect size",
        note="It may be negative. Average this over studies, and not its root.",
    ),
    Variable(
        "wide_weights",
        "target",
        "Transform for the global tests and the component",
    ),
    Variable(
        "also_on_raw",
        "target",
        "Whether the p-value is the larger of those on `weights` and on the raw weights",
        note="It is for weights with a long tail, whose spread goes with the target.",
    ),
    replace(SPREAD, dims="target"),
    Variable("test_p_value", "target, test", "P-value of the test alone"),
    Variable("test_statistic", "target, test", "Statistic of the test"),
)
_OF_PLACES = (
    *_VERTEX_TEST,
    Variable(
        "vertex_direction",
        _BY_VERTEX,
        "Direction with the larger statistic",
        when=_DIRECTED,
        note="It is `out` or `in`, and the variables above describe it. Each p-value is "
        "family-wise over both directions of all vertices.",
        csv=True,
    ),
    *_in_direction("out", "outgoing"),
    *_in_direction("in", "incoming"),
    Variable(
        "component",
        _BY_VERTEX,
        "Entry of the supervised component",
        note="It has unit length, and its largest entry is positive. If directed, it is the "
        "sources h of h gᵀ. If bipartite, the left vertices hold h and the right ones g.",
        csv=True,
    ),
    Variable(
        "target_component",
        _BY_VERTEX,
        "Entry of the supervised component, as a target",
        when=_DIRECTED,
        note="It is the g of h gᵀ, scaled as h is.",
        csv=True,
    ),
    Variable(
        "component_effect",
        "target",
        "Multiple of the component that fits the pairs' effects best",
        note="It has the sign of the effect.",
    ),
    Variable(
        "edge_row",
        _BY_EDGE,
        "Vertex at one end of the edge, or where a directed one starts",
        note="The edges are those that are significant or in a cluster, strongest first: at least "
        "`top`, and at most 100,000.",
    ),
    Variable("edge_col", _BY_EDGE, "Vertex at the other end of the edge"),
    *map(_of_listed_edges, _PAIR_TEST),
    Variable(
        "pair_from",
        "pair",
        "Vertex at one end of the pair, or where a directed one starts",
        note="These are all the pairs that vary.",
    ),
    Variable("pair_to", "pair", "Vertex at the other end of the pair"),
    *_PAIR_TEST,
    Variable(
        "cluster_edges",
        _BY_CLUSTER,
        "Number of edges in the cluster",
        note="These are the `top` largest clusters.",
    ),
    Variable("cluster_vertices", _BY_CLUSTER, "Number of vertices in the cluster"),
    Variable("cluster_effect", _BY_CLUSTER, "Mean size of the effects on the cluster's edges"),
    Variable("cluster_shrunk_effect", _BY_CLUSTER, "Mean size of their shrunk effects"),
    Variable("cluster_p_value", _BY_CLUSTER, "Family-wise p-value of the cluster"),
    Variable("vertex_cluster", _BY_VERTEX, "Rank of the vertex's cluster, or 0 for none"),
    Variable("total_effect", "target", "Effect summed over all pairs"),
    Variable(
        "group_sum",
        _BY_GROUPS,
        "Effect summed over the pairs within or between groups",
        when=_GROUPED,
        note="The groups are those of `by`. If directed, pairs run from "
        "`row_group` to `col_group`.",
    ),
    Variable("group_mean", _BY_GROUPS, "Mean effect on those pairs", when=_GROUPED),
    Variable(
        "group_correlation_effect",
        _BY_GROUPS,
        "Mean effect on their correlations",
        when=f"{_CORRELATIONS}, {_GROUPED}",
    ),
    Variable("group_effect_size", _BY_GROUPS, "Effect size over those pairs", when=_GROUPED),
    Variable("group_statistic", _BY_GROUPS, "Statistic of their test", when=_GROUPED),
    Variable("group_p_value", _BY_GROUPS, "Family-wise p-value of the groups", when=_GROUPED),
    Variable("group_q_value", _BY_GROUPS, "Q-value of the groups", when=_GROUPED),
    Variable(
        "contrast",
        "target",
        "What the effects of the component, the total and the groups compare",
        note="Of many classes, it is the one that fits the component best.",
    ),
)
DECLARATIONS = (
    *_OF_TARGETS,
    *(replace(variable, when=variable.when or _LOCATED) for variable in _OF_PLACES),
    *SAMPLE,
    Attribute("skipped", "Traits of a screen that could not be tested, with the reasons, as JSON"),
    Attribute("weights", "Transform on which edges are tested, and in whose units effects are"),
    replace(WEIGHTS_KIND, when=""),
    Attribute("by", "Column of the vertex table that has the groups", when=_GROUPED),
)
