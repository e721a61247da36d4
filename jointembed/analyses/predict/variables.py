"""What a regression or a classification predicts for each new graph, and how well.

The scores are named as in the model's own result. They are there if the new graphs have the target.
"""

from jointembed.declarations import Attribute, Variable

_SCORED = "if scored"
_ADJUSTED = "if scored, and adjusted"


def _score(name: str, meaning: str) -> list[Variable]:
    """A score, that of the covariates alone and the gain over it, each with its interval."""
    scores = [
        Variable(name, "", f"{meaning} on the new graphs", when=_SCORED),
        Variable(f"covariates_{name}", "", f"{meaning} from the covariates alone", when=_ADJUSTED),
        Variable(
            f"{name}_gain", "baseline", f"{meaning} less that of the baseline", when=_ADJUSTED
        ),
    ]
    declared = []
    for score in scores:
        dims, meaning = (
            f"{score.dims}, bound".removeprefix(", "),
            f"{score.meaning}: its 95% interval",
        )
        declared += [score, Variable(f"{score.name}_interval", dims, meaning, when=score.when)]
    return declared


DECLARATIONS = (
    Variable("predicted", "graph", "Predicted value or class", csv=True),
    Variable(
        "probability", "graph, class", "Probability of the class", when="for classes", csv=True
    ),
    Variable(
        "cohort_shift",
        "",
        "Distance of the new graphs' mean from the training graphs'",
        note="It is in standard deviations of a pair or a feature, and is NaN for a single graph.",
    ),
    Variable("n_obs", "", "Number of graphs that were scored", when=_SCORED),
    Variable("scored", "graph", "Whether the graph was scored", when=_SCORED),
    *_score("cv_r_squared", "R²"),
    *_score("accuracy", "Accuracy"),
    *_score("balanced_accuracy", "Balanced accuracy"),
    *_score("auroc", "AUROC"),
    Attribute("target", "The covariate that is predicted"),
    Attribute("adjusted", "Covariates that the model adjusts for, as JSON"),
)
