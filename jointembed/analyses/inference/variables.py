"""The declarations that the results of several analyses share."""

from dataclasses import replace

from jointembed.analyses.embed.variables import MODEL
from jointembed.declarations import Attribute, Variable

SAMPLE = (
    Variable("n_obs", "", "Number of graphs that were used"),
    Variable(
        "n_subjects", "", "Number of their subjects or families", note="Near copies count once."
    ),
    Variable(
        "unit",
        "graph",
        "Unit whose sign the graph shares in each flip",
        note="It is a subject, a family, a set of near copies, a run of a series, or the graph "
        "alone. They count from 1.",
    ),
    Attribute("study_design", "The design in one sentence"),
    Attribute("adjusted", "Covariates that were adjusted for, as JSON"),
    Attribute(
        "near_copies", "Ids of each set of graphs that were joined for their likeness, as JSON"
    ),
    Attribute("dropped", "Ids of the graphs that were left out, by reason, as JSON"),
)

SPREAD = Variable(
    "spread_p_value",
    "",
    "P-value of a difference in how much the graphs vary",
    note="The other tests allow for such a difference, and do not count it as a finding.",
)
N_BY_SITE = Variable(
    "n_obs_by_site", "held_out", "Number of graphs at the site", when="with `hold_out`"
)
FOLD = Variable("fold", "graph", "Fold in which the graph was held out", note="They count from 1.")
WEIGHTS_KIND = Attribute(
    "weights_kind",
    "What `auto` took the weights for, or empty if they were named",
    when="from a collection",
)
WEIGHTS = (
    Attribute("views", "Transforms that were predicted from, as JSON", when="from a collection"),
    WEIGHTS_KIND,
    Attribute(
        "tested_on",
        "Transforms on each of which the test had to hold, if noise goes with the target, as JSON",
        when="from a collection",
    ),
)
REFITTED = Attribute("refitted", "Whether each fold refitted the embedding", when="from a fit")

# What each baseline predicts from, by the prefix of its scores.
_BASELINES = {
    "plain_ridge_": "plain ridge on the pairs",
    "total_weight_": "each graph's total weight",
    "covariates_": "the covariates alone",
}


def held_out_score(model_score: Variable, swept: tuple[str, ...] = ()) -> list[Variable]:
    """A cross-validated score, the same for each baseline and site, the gains, and all intervals.

    `swept` has the prefixes of the baselines whose scores a sweep keeps.
    """
    scores = [model_score]
    for prefix, baseline in _BASELINES.items():
        scores.append(
            Variable(
                prefix + model_score.name,
                "",
                f"{model_score.meaning} from {baseline}",
                when="from a collection" if prefix == "plain_ridge_" else model_score.when,
                score=prefix in swept,
            )
        )

    name, meaning = model_score.name, model_score.meaning
    gain = Variable(
        f"{name}_gain",
        "baseline",
        f"{meaning} less that of the baseline",
        when=model_score.when,
        note="Its interval is paired.",
    )
    by_site = Variable(f"{name}_by_site", "held_out", f"{meaning} at the site", when=N_BY_SITE.when)
    declared = []
    for score in [*scores, gain, by_site]:
        meaning = f"{score.meaning}: its 95% interval"
        dims = f"{score.dims}, bound" if score.dims else "bound"
        interval = Variable(f"{score.name}_interval", dims, meaning, when=score.when)
        declared += [score, interval]
    return declared


def pattern_declarations(leading_dim: str, when: str) -> list[Variable]:
    """Where a pattern is large. Each has the `leading_dim` too, unless that is empty."""
    if_directed = f"{when}, if directed" if when else "if directed"
    if_two_sides = f"{if_directed} or bipartite"
    with_groups = f"{when}, with groups of vertices" if when else "with groups of vertices"
    variables = [
        Variable(
            "vertex_score",
            "vertex",
            "Score of the vertex",
            when=when,
            note="It is the vertex's entry of a component, or the length of its row of the forward "
            "pattern. If directed, it is the vertex's score as a source.",
        ),
        Variable(
            "target_vertex_score",
            "vertex",
            "Score of the vertex as a target",
            when=if_directed,
            note="It is the vertex's entry of g, or the length of its column of the pattern.",
        ),
        Variable(
            "top_vertex",
            "vertex_rank",
            "Vertex with this rank",
            when=when,
            note="These are the `top` vertices by the size of their scores. If bipartite, they are "
            "the left ones.",
        ),
        Variable("top_vertex_score", "vertex_rank", "Score of that vertex", when=when),
        Variable(
            "top_target_vertex",
            "vertex_rank",
            "Target, or right vertex, with this rank",
            when=if_two_sides,
        ),
        Variable(
            "top_target_vertex_score", "vertex_rank", "Score of that target", when=if_two_sides
        ),
        Variable(
            "top_edge_row",
            "edge_rank",
            "Vertex at one end of the edge with this rank",
            when=when,
            note="These are the `top` pairs by the size of their scores. A directed one runs from "
            "its row to its column.",
        ),
        Variable("top_edge_col", "edge_rank", "Vertex at the other end of that edge", when=when),
        Variable("top_edge_score", "edge_rank", "Entry of the pattern at that edge", when=when),
        Variable(
            "group_sum",
            "row_group, col_group",
            "Sum of the pattern over the pairs within or between groups",
            when=with_groups,
            note="The groups are those of `by`. If directed, pairs run from `row_group` to "
            "`col_group`.",
        ),
        Variable("group_mean", "row_group, col_group", "Mean over those pairs", when=with_groups),
    ]
    if not leading_dim:
        return variables
    return [replace(variable, dims=f"{leading_dim}, {variable.dims}") for variable in variables]


_STORED = "if a model is stored"
_OF_FIT = "in a model from a fit"
_OF_PAIRS = "in a model from a collection"

# The model that `predict` applies, as `inference.predictor` describes it. One that was trained on
# a fit also holds that fit's model, to embed new graphs with.
PREDICTOR = (
    Variable("term_mean", "predictor_term", "Training mean of a covariate's term", when=_STORED),
    Variable(
        "term_covariance", "predictor_term, other_term", "Covariance of two terms", when=_STORED
    ),
    Variable("term_slope", "predictor_term, output", "Slope on a covariate's term", when=_STORED),
    Variable(
        "covariates_slope", "predictor_term, output", "That slope without graphs", when=_STORED
    ),
    Variable(
        "training_weight",
        "graph",
        "Total weight of the graph",
        when=_STORED,
        note="`predict` knows a training graph by it.",
    ),
    Variable("pair_row", "pair", "Row of a pair that varies", when=_OF_PAIRS),
    Variable("pair_col", "pair", "Column of a pair that varies", when=_OF_PAIRS),
    Variable("pair_mean", "view, pair", "Training mean of the pair", when=_OF_PAIRS),
    Variable("pair_scale", "view, pair", "Factor that standardises the pair", when=_OF_PAIRS),
    Variable("pair_slope", "view, output, pair", "Slope on the pair", when=_OF_PAIRS),
    Variable("view_longest", "view", "Length to which a graph is shortened", when=_OF_PAIRS),
    Variable("feature_slope", "feature, output", "Slope on the feature", when=_OF_FIT),
    Variable("feature_mean", "feature", "Training mean of the feature", when=_OF_FIT),
    Variable("feature_spread", "feature", "Its standard deviation in training", when=_OF_FIT),
    *(replace(variable, when=f"from a fit, {variable.when}", note="") for variable in MODEL),
)
