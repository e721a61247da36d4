"""A row for each graph that was used, and along `cluster_number` what sets each cluster apart."""

from jointembed.declarations import Attribute, Variable

_SEVERAL = "with two clusters or more"
_TWO_SIDES = f"{_SEVERAL}, if directed or bipartite"
_BY_VERTEX, _BY_EDGE = "cluster_number, vertex_rank", "cluster_number, edge_rank"

DECLARATIONS = (
    Variable("cluster", "graph", "Cluster of the graph, from 0 for the largest", csv=True),
    Variable(
        "stability", "graph", "Share of the resamples in which it stays there", csv=True, score=True
    ),
    Variable("volume", "graph", "Sum of the weights, without their signs", csv=True),
    Variable(
        "position",
        "graph, axis",
        "Place on the map",
        note="The axes are principal ones, in units of the graphs' usual distance from their mean.",
        csv=True,
    ),
    Variable("n_clusters", "", "Number of clusters", score=True),
    Variable(
        "gap",
        "candidate",
        "How much tighter so many clusters are than those of evenly spread graphs",
        when="if the number was chosen",
        note="It is a difference of logarithms.",
    ),
    Variable("top_vertex", _BY_VERTEX, "Vertex that sets the cluster apart", when=_SEVERAL),
    Variable(
        "top_vertex_score",
        _BY_VERTEX,
        "Its strength in the cluster, less that in the other graphs",
        when=_SEVERAL,
        note="Differences are in the weights' own units, with every graph at the median volume.",
    ),
    Variable("top_target_vertex", _BY_VERTEX, "The same among the targets", when=_TWO_SIDES),
    Variable("top_target_vertex_score", _BY_VERTEX, "Score of that target", when=_TWO_SIDES),
    Variable("top_edge_row", _BY_EDGE, "Source of a pair that sets it apart", when=_SEVERAL),
    Variable("top_edge_col", _BY_EDGE, "Target of that pair", when=_SEVERAL),
    Variable(
        "top_edge_score",
        _BY_EDGE,
        "Its weight in the cluster, less that in the other graphs",
        when=_SEVERAL,
        note="Pairs are ranked by their difference in transformed weights.",
    ),
    Attribute("adjusted", "The covariates whose part was taken out, as JSON"),
    Attribute("dropped", "The ids of the graphs that were left out, by reason, as JSON"),
    Attribute("weights", "The transform under which the graphs were compared"),
)
