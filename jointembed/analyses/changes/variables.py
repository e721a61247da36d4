"""A row for each graph in order of time, and one for each change or anomaly along `event`."""

from jointembed.declarations import Attribute, Variable

_DIRECTED = "if directed or bipartite"
_WITH_FIT = "if a fit was given"

DECLARATIONS = (
    Variable("regime", "graph", "Number of the graph's regime, from 1", csv=True),
    Variable("change", "graph", "Whether a regime starts here", csv=True, score=True),
    Variable("change_score", "graph", "Log Bayes factor of the change", csv=True),
    Variable(
        "anomaly", "graph", "Whether the anomaly score exceeds its threshold", csv=True, score=True
    ),
    Variable(
        "anomaly_score",
        "graph",
        "z-score of unusual structure",
        note="It is the largest `sign_score`.",
        csv=True,
    ),
    Variable("vertices", "graph", "First five vertices of a change or anomaly", csv=True),
    Variable(
        "volume",
        "graph",
        "Sum of the weights",
        note="Negative weights count without their sign.",
        csv=True,
    ),
    Variable("volume_change", "graph", "Whether the level of the volume changes here", csv=True),
    Variable(
        "volume_change_earliest",
        "graph",
        "Id of the first graph at which that change may have come, or empty",
    ),
    Variable("volume_change_latest", "graph", "Id of the last such graph, or empty"),
    Variable(
        "partial",
        "graph",
        "Whether the log fills the bin only in part",
        note="Its volume is then not judged.",
    ),
    Variable("volume_anomaly", "graph", "Whether the volume is unusual", csv=True),
    Variable(
        "volume_score", "graph", "z-score of the log volume about its running median", csv=True
    ),
    Variable(
        "empty",
        "graph",
        "Whether the graph has no edge between two vertices",
        note="Such a graph counts for volume only, and its anomaly score is 0.",
    ),
    Variable("sign_score", "graph, sign", "z-score of one sign of unusual structure"),
    Variable("anomaly_threshold", "", "Anomaly score beyond which a graph is flagged"),
    Variable(
        "vertex_anomaly_score",
        "graph, vertex",
        "How unusual the vertex's strength is",
        note="It is a z-score without its sign, and 0 where the vertex is absent.",
    ),
    Variable("vertex_anomaly", "graph, vertex", "Whether that score exceeds its threshold"),
    Variable("vertex_anomaly_threshold", "", "Score beyond which a vertex is flagged"),
    Variable("vertex_shift", "graph, vertex", "Strength less what was expected"),
    Variable("scaled_loadings", "graph, component", "Loading at the median volume", when=_WITH_FIT),
    Variable("event_kind", "event", "Whether the event is a change or an anomaly"),
    Variable("event_graph", "event", "Id of the event's graph"),
    Variable(
        "event_earliest",
        "event",
        "Id of the first graph at which the change may have come",
        note="With `event_latest` it bounds the date's 95% interval.",
    ),
    Variable("event_latest", "event", "Id of the last such graph"),
    Variable(
        "component_shift",
        "event, component",
        "Shift of the scaled loading",
        when=_WITH_FIT,
        note="It is from the regime before, or from the snapshot's neighbours.",
    ),
    Variable(
        "top_vertex",
        "event, vertex_rank",
        "Vertex behind the event",
        note="In directed graphs these are sources.",
    ),
    Variable(
        "top_vertex_score",
        "event, vertex_rank",
        "Score of that vertex",
        note="For a change it is the weight that moved at equal volume, Σ (√after − √before)² "
        "over the vertex's pairs. For an anomaly it is the strength that it gained or lost.",
    ),
    Variable("top_target_vertex", "event, vertex_rank", "Target behind the event", when=_DIRECTED),
    Variable(
        "top_target_vertex_score", "event, vertex_rank", "Score of that target", when=_DIRECTED
    ),
    Variable(
        "top_edge_row",
        "event, edge_rank",
        "Source of a pair that differs most",
        note="For an anomaly, pairs rank higher if others at their ends differ too.",
    ),
    Variable("top_edge_col", "event, edge_rank", "Target of that pair"),
    Variable("top_edge_score", "event, edge_rank", "Observed difference at that pair"),
    Variable(
        "top_edge_before",
        "event, edge_rank",
        "Weight from which it differs",
        note="That is its mean in the regime before, or in the neighbours at equal volume.",
    ),
    Attribute("time", "The coordinate by which the graphs are ordered, or empty"),
    Attribute("period", "The steps of time in the cycle that was taken out, or 1 for none"),
    Attribute("weights", "The transform under which the graphs were compared"),
)
