"""The held-out predictions and their scores, and the model that `predict` applies.

With over 1,000 classes there are no probabilities, and the only score is the accuracy.
"""

from jointembed.analyses.inference import variables as inference
from jointembed.declarations import Attribute, Variable

_WITH_PROBABILITIES = "unless the classes are very many"
_NEAREST = "for `nearest` on a fit"

DECLARATIONS = (
    Variable(
        "p_value",
        "",
        "P-value of the graphs beyond the covariates",
        note="It comes from the flips, and is NaN without any.",
        score=True,
    ),
    inference.SPREAD,
    *inference.held_out_score(
        Variable("accuracy", "", "Held-out accuracy", score=True), swept=("total_weight_",)
    ),
    Variable("majority_accuracy", "", "Accuracy of always naming the largest class"),
    *inference.held_out_score(
        Variable(
            "balanced_accuracy",
            "",
            "Held-out balanced accuracy",
            when=_WITH_PROBABILITIES,
            note="It is the mean over the classes of the share that was classified correctly.",
            score=True,
        )
    ),
    *inference.held_out_score(
        Variable(
            "auroc",
            "",
            "Held-out AUROC",
            when=_WITH_PROBABILITIES,
            note="With more than two classes, it is the mean of each against the rest. With "
            "`hold_out`, it compares only graphs of the same site.",
            score=True,
        ),
        swept=("plain_ridge_",),
    ),
    Variable(
        "confusion",
        "observed_class, predicted_class",
        "Number of graphs of the one class that were put in the other",
        when=_WITH_PROBABILITIES,
    ),
    Variable("predicted", "graph", "Class predicted while the graph was held out", csv=True),
    Variable("observed", "graph", "Observed class", csv=True),
    Variable(
        "probability",
        "graph, class",
        "Probability of the class while the graph was held out",
        when=_WITH_PROBABILITIES,
        csv=True,
    ),
    inference.FOLD,
    inference.N_BY_SITE,
    *inference.SAMPLE,
    Variable(
        "neighbour_features",
        "graph, feature",
        "Feature of a training graph, less its fit to the covariates",
        when=_NEAREST,
    ),
    Variable("neighbour_vote", "", "Log odds that a neighbour adds to its class", when=_NEAREST),
    Variable(
        "term_feature",
        "predictor_term, feature",
        "Slope of the feature on a covariate's term",
        when=_NEAREST,
    ),
    *inference.PREDICTOR,
    inference.REFITTED,
    *inference.WEIGHTS,
    Attribute("permutations", "Number of flips"),
)
