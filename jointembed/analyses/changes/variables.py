"""A row for each graph in order of time, and one for each change or anomaly along `event`."""

from jointembed.declarations import Variable

_DIRECTED = "if directed"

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
        "Sum of the transformed weights",
        note="If some are negative, it is their length.",
        csv=True,
    ),
    Variable("volume_change", "graph", "Whether the level of the volume changes here", csv=True),
    Variable("volume_anomaly", "graph", "Whether the volume is unusual", csv=True),
    Variable(
        "volume_score", "graph", "z-score of the log volume about its running median", csv=True
    ),
    Variable(
        "empty",
        "graph",
        "Whether the graph has no edges, or too few observed pairs",
        note="Such a graph counts for volume only, and its anomaly score is 0.",
    ),
    Variable("sign_score", "graph, sign", "z-score of one sign of unusual structure"),
    Variable("anomaly_threshold", "", "Anomaly score beyond which a graph is flagged"),
    Variable("scaled_loadings", "graph, component", "Loading at the median volume"),
    Variable("event_kind", "event", "Whether the event is a change or an anomaly"),
    Variable("event_graph", "event", "Id of the event's graph"),
    Variable(
        "component_shift",
        "event, component",
        "Shift of the scaled loading",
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
        note="For a change it is the length of the vertex's row in the fitted difference, and for "
        "an anomaly the strength that it gained or lost.",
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
    Variable("top_edge_score", "event, edge_rank", "Difference at that pair"),
)
