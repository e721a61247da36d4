"""Where each component of a fit is large, or the forward pattern of a regression.

Only the interpretation of a fit has the dimension `component`.
"""

from dataclasses import replace

from jointembed.analyses.inference.variables import pattern_declarations
from jointembed.declarations import Attribute, Variable

_OF_FIT = "of a fit"
_REFITTED = "with resamples, if the graphs are at hand"
_REPEATED = "of a fit, with `group`"
_CSV_COLUMNS = ("vertex_score", "target_vertex_score")

DECLARATIONS = (
    *(
        replace(variable, csv=variable.name in _CSV_COLUMNS)
        for variable in pattern_declarations("component?", when="")
    ),
    Variable(
        "resampled_cosine",
        "resample, component?",
        "Cosine between the estimate and its refit on a bootstrap sample",
        when=_REFITTED,
        note="That of a directed component is the lower of those of its h and its g.",
    ),
    Variable("stability", "component?", "Mean cosine with the refits", when=_REFITTED, score=True),
    Variable("residual", "graph", "Loss of the graph in the fit", when=_OF_FIT),
    Variable(
        "outlier_score",
        "graph",
        "Robust z-score of the log residual",
        when=_OF_FIT,
        note="It is taken about a line in the log total weight, so it does not follow size.",
    ),
    Variable("outlier", "graph", "Whether the residual's z-score is beyond ±3.5", when=_OF_FIT),
    Variable(
        "volume_score",
        "graph",
        "Robust z-score of the log total weight",
        when=_OF_FIT,
        note="It finds a graph that is in other units, for example.",
    ),
    Variable(
        "volume_outlier", "graph", "Whether the volume's z-score is beyond ±3.5", when=_OF_FIT
    ),
    Variable("icc", "component", "One-way intraclass correlation of the loadings", when=_REPEATED),
    Variable(
        "discriminability",
        "",
        "How often a subject's other scan is nearer than a scan of someone else",
        when=_REPEATED,
        note="Distances are between features, and chance is 0.5.",
    ),
    Attribute("by", "Column of the vertex table that has the groups", when="with `group_sum`"),
    Attribute("target", "The covariate whose effect this is", when="of a regression"),
)
