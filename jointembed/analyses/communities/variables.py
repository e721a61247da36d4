"""Each vertex's community, and how each graph ties the communities together.

Communities are numbered from 0 for the largest, and the dimension `community` is in that order.
"""

from jointembed.declarations import Attribute, Variable

DECLARATIONS = (
    Variable(
        "community",
        "vertex",
        "Community of the vertex",
        note="It is −1 for a vertex without any tie. As it has the name of a dimension, xarray "
        "lists it among the coordinates.",
        csv=True,
    ),
    Variable(
        "stability",
        "vertex",
        "Share of the resamples in which it stays there",
        csv=True,
        score=True,
    ),
    Variable("n_communities", "", "Number of communities", score=True),
    Variable(
        "strength",
        "graph, community, other_community",
        "Mean weight of a pair between the two",
        note="It is in the weights' own units, over the observed pairs. If directed, it is from "
        "`community` to `other_community`.",
    ),
    Variable(
        "membership",
        "graph, vertex, community",
        "Share of the vertex's weight that goes to the community",
        when="up to 2²⁸ values",
        note="Only positive weights count. It is NaN where the vertex has none.",
    ),
    Variable(
        "modularity",
        "graph",
        "Share of the weight within communities, less what degrees would give",
        note="It is negative if the graph links the communities more than their members.",
    ),
    Variable(
        "hidden_gain",
        "candidate",
        "Gain in log likelihood on hidden pairs, for each unit of weight",
        when="if the number was chosen",
    ),
    Variable(
        "mean_weight_shown",
        "shown_row, shown_col",
        "Mean weight over the graphs",
        note="It is for the picture, among up to 400 vertices in order of their communities.",
    ),
    Variable("shown_row_vertex", "shown_row", "Id of the vertex in that row"),
    Variable("shown_col_vertex", "shown_col", "Id of the vertex in that column"),
    Attribute("weights", "The transform under which the communities were sought"),
    Attribute("time", "The coordinate that puts the graphs in order of time, or empty"),
)
