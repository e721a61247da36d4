"""Each target's tests, and the vertices, edges and clusters where it lies.

An effect is a least-squares slope in the units of the transformed weights: the change for each unit
of a number, or a difference between classes. The p-value of a vertex, an edge or a cluster is
family-wise over all of its kind, for that target.
"""

from dataclasses import replace

from jointembed.analyses.inference.variables import SAMPLE, SPREAD
from jointembed.declarations import Attribute, Variable

_BY_VERTEX = "target, vertex"
_BY_EDGE = "target, edge_rank"
_BY_CLUSTER = "target, cluster_rank"
_BY_GROUPS = "target, row_group, col_group"
_DIRECTED = "if directed"
_GROUPED = "with groups of vertices"
_STRONGEST_CLASS = "Of many classes, it is that of the strongest here."

_VERTEX_TEST = (
    Variable("vertex_statistic", _BY_VERTEX, "Statistic of the vertex test", csv=True),
    Variable("vertex_effect", _BY_VERTEX, "Effect summed over the vertex's pairs", csv=True),
    Variable("vertex_p_value", _BY_VERTEX, "Family-wise p-value of the vertex", csv=True),
    Variable("vertex_contrast", _BY_VERTEX, "What the effect compares", note=_STRONGEST_CLASS),
)


def _in_direction(direction: str, pairs: str) -> list[Variable]:
    """The vertex test of one direction: `vertex_out_effect` goes with `vertex_effect`."""
    return [
        replace(
            variable,
            name=variable.name.replace("vertex_", f"vertex_{direction}_"),
            meaning=f"{variable.meaning} ({pairs} pairs)",
            when=_DIRECTED,
            note="",
            csv=False,
        )
        for variable in _VERTEX_TEST
    ]


DECLARATIONS = (
    Variable(
        "p_value",
        "target",
        "P-value of the five tests combined",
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
    replace(SPREAD, dims="target"),
    Variable("test_p_value", "target, test", "P-value of the test alone"),
    Variable("test_statistic", "target, test", "Statistic of the test"),
    *_VERTEX_TEST,
    Variable(
        "vertex_direction",
        _BY_VERTEX,
        "Direction with the larger statistic",
        when=_DIRECTED,
        note="It is `out` or `in`, and the four variables above describe it. Each p-value is "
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
        "sources h of h gᵀ.",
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
    Variable("edge_statistic", _BY_EDGE, "Statistic of the edge test"),
    Variable("edge_effect", _BY_EDGE, "Effect on the edge"),
    Variable("edge_p_value", _BY_EDGE, "Family-wise p-value of the edge"),
    Variable("edge_contrast", _BY_EDGE, "What the effect compares", note=_STRONGEST_CLASS),
    Variable(
        "cluster_edges",
        _BY_CLUSTER,
        "Number of edges in the cluster",
        note="These are the `top` largest clusters.",
    ),
    Variable("cluster_vertices", _BY_CLUSTER, "Number of vertices in the cluster"),
    Variable("cluster_effect", _BY_CLUSTER, "Mean size of the effects on the cluster's edges"),
    Variable("cluster_p_value", _BY_CLUSTER, "Family-wise p-value of the cluster"),
    Variable("edge_cluster", _BY_EDGE, "Rank of the edge's cluster, or 0 for none"),
    Variable("vertex_cluster", _BY_VERTEX, "Rank of the vertex's cluster, or 0 for none"),
    Variable("total_effect", "target", "Effect summed over all pairs"),
    Variable(
        "group_sum",
        _BY_GROUPS,
        "Effect summed over the pairs within or between groups",
        when=_GROUPED,
        note="The groups are those of `by`, and are not tested. If directed, pairs run from "
        "`row_group` to `col_group`.",
    ),
    Variable("group_mean", _BY_GROUPS, "Mean effect on those pairs", when=_GROUPED),
    Variable(
        "contrast",
        "target",
        "What the effects of the component, the total and the groups compare",
        note="Of many classes, it is the one that fits the component best.",
    ),
    *SAMPLE,
    Attribute("by", "Column of the vertex table that has the groups", when=_GROUPED),
)
