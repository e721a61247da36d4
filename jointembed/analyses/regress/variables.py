"""The held-out predictions and their scores, and the model that `predict` applies.

A least-squares regression on a fit also has its terms and their tests, and one on loadings has its
forward pattern. The CSV form has the terms if there are any, and otherwise the predictions.
"""

from jointembed.analyses.inference import variables as inference
from jointembed.declarations import Attribute, Variable

_LEAST_SQUARES = "by least squares"
_ON_LOADINGS = "on loadings"

DECLARATIONS = (
    Variable(
        "p_value",
        "",
        "P-value of the graphs beyond the covariates",
        note="It comes from the flips, and is NaN without any.",
        score=True,
    ),
    Variable("permutation_p_value", "", "The same p-value", score=True),
    inference.SPREAD,
    *inference.held_out_score(
        Variable(
            "cv_r_squared",
            "",
            "Held-out R²",
            note="Below 0, the target's mean predicts better.",
            score=True,
        ),
        swept=("plain_ridge_", "total_weight_"),
    ),
    Variable("coefficient", "term", "Coefficient of the term", when=_LEAST_SQUARES, csv=True),
    Variable("standard_error", "term", "Standard error of the term", when=_LEAST_SQUARES, csv=True),
    Variable("t_statistic", "term", "t statistic of the term", when=_LEAST_SQUARES, csv=True),
    Variable(
        "term_p_value",
        "term",
        "P-value of the term",
        when=_LEAST_SQUARES,
        note="It has no correction for testing several.",
        csv=True,
    ),
    Variable("design", "graph, term", "Value of the term for the graph", when=_LEAST_SQUARES),
    Variable(
        "r_squared",
        "",
        "In-sample R² of the whole model",
        when=_LEAST_SQUARES,
        note="With d loadings and m graphs, chance gives about d / m.",
        score=True,
    ),
    Variable("f_statistic", "", "Statistic of the F-test", when=_LEAST_SQUARES, score=True),
    Variable(
        "f_p_value",
        "",
        "P-value of the F-test",
        when=_LEAST_SQUARES,
        note="It assumes errors of one size, and is NaN for a series.",
        score=True,
    ),
    Variable("df_model", "", "Degrees of freedom of the tested terms", when=_LEAST_SQUARES),
    Variable("df_residual", "", "Degrees of freedom of the errors", when=_LEAST_SQUARES),
    Variable(
        "total_weight_r_squared",
        "",
        "In-sample R² from each graph's total weight",
        when=_LEAST_SQUARES,
        note="The total is of the transformed weights, and takes the place of the loadings.",
        score=True,
    ),
    Variable(
        "total_weight_p_value",
        "",
        "P-value of total weight beyond the covariates",
        when=_LEAST_SQUARES,
        score=True,
    ),
    Variable(
        "covariates_r_squared", "", "In-sample R² from the covariates alone", when=_LEAST_SQUARES
    ),
    Variable("predicted", "graph", "Value predicted while the graph was held out", csv=True),
    Variable("observed", "graph", "Observed value of the target", csv=True),
    inference.FOLD,
    inference.N_BY_SITE,
    *inference.pattern_declarations("", when=_ON_LOADINGS),
    *inference.SAMPLE,
    *inference.PREDICTOR,
    inference.REFITTED,
    *inference.WEIGHTS,
    Attribute("by", "Column of the vertex table that has the groups", when="with `group_sum`"),
)
