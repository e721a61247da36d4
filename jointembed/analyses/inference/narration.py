"""What the narrations of associations, regressions and classifications share.

The first part speaks of the sample and the design, and the second of a cross-validated prediction.
"""

import json

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.narration import embedding_sentence
from jointembed.analyses.inference.reading import LEVEL
from jointembed.analyses.inference.settings import DEFAULT_VIEWS
from jointembed.english import count, in_words
from jointembed.errors import listing
from jointembed.reports import wording
from jointembed.reports.section import Table

WEAK_EFFECT = "A weak effect may still be there."  # what follows a test that found nothing

# The sample and the design


def adjusted_for(result: xr.Dataset) -> str:
    """Such as "age, site", or "" if the analysis adjusts for nothing."""
    settings = schema.settings(result)
    names = list(settings["adjust"])
    if settings["strata"]:
        names.append(settings["strata"])
    return ", ".join(dict.fromkeys(names))


def beyond_covariates(target: str, result: xr.Dataset) -> str:
    """Such as "score beyond age", or the target alone."""
    covariates = adjusted_for(result)
    return f"{target} beyond {covariates}" if covariates else target


def sample_phrase(result: xr.Dataset) -> str:
    """Such as "113 graphs (1 more was dropped)"."""
    phrase = count(int(result["n_obs"]), "graph")
    n_dropped = _n_dropped(result)
    if n_dropped:
        phrase += f" ({n_dropped:,} more {'was' if n_dropped == 1 else 'were'} dropped)"
    if schema.settings(result)["group"]:
        phrase += f" from {count(int(result['n_subjects']), 'subject')}"
    return phrase


def sample_facts(result: xr.Dataset) -> list[str]:
    """How many graphs were used, and which were dropped for what reason."""
    settings = schema.settings(result)
    n_used = int(result["n_obs"])
    used = f"Used {n_used:,} of {count(n_used + _n_dropped(result), 'graph')}"
    if settings["group"]:
        used += f", from {count(int(result['n_subjects']), 'subject')} by {settings['group']}"
    if settings["blocks"]:
        used += f", in {settings['blocks']:,} blocks of consecutive ones"

    facts = [used]
    for reason, ids in json.loads(result.attrs["dropped"]).items():
        facts.append(f"Dropped {len(ids):,} with {reason}: {listing(ids, 5)}")
    return facts


def _n_dropped(result: xr.Dataset) -> int:
    return sum(len(ids) for ids in json.loads(result.attrs["dropped"]).values())


def design_sentences(result: xr.Dataset, shuffles: int) -> list[str]:
    """For the methods: the covariates, what the shuffles respect, and the choice of graphs."""
    settings = schema.settings(result)
    sentences = []
    if adjusted_for(result):
        sentences.append(f"The analysis was adjusted for {adjusted_for(result)}.")
    if shuffles:
        clauses = [f"P-values came from {count(shuffles, 'permutation')} (seed {settings['seed']})"]
        if settings["strata"]:
            clauses.append(f"kept within each level of {settings['strata']}")
        if settings["group"]:
            clauses.append(f"respecting repeated scans by {settings['group']}")
        if settings["blocks"]:
            clauses.append(f"keeping {settings['blocks']} blocks of consecutive graphs together")
        sentences.append(", ".join(clauses) + ".")
    return sentences + wording.chosen_graphs(settings)


# A cross-validated prediction. A score is named by its variable, such as "auroc". A baseline's
# score has a prefix before that name, and an interval has "_interval" after it.


def _is_of_fit(result: xr.Dataset) -> bool:
    return "embedding_settings" in result.attrs


def inputs(result: xr.Dataset) -> str:
    """What the target was predicted from: "all pairs", "loadings" or "features"."""
    if not _is_of_fit(result):
        return "all pairs"
    if "coefficient" in result.data_vars and "components" in result.data_vars:
        return "loadings"
    return "features"


def answer(result: xr.Dataset, p_value: float, significance: str) -> str:
    """Whether the target was predicted. `significance` is the p-value in words.

    A significant test shows that there is information, and not that it is of any use.
    """
    target = beyond_covariates(schema.settings(result)["target"], result)
    source = f"embedding's {inputs(result)}" if _is_of_fit(result) else "graphs"
    if np.isnan(p_value):
        return f"Whether the {source} predict {target} was not tested."
    if p_value > LEVEL:
        return f"The {source} were not shown to predict {target} ({significance})."
    return f"The {source} carry information on {target} ({significance})."


def interval(result: xr.Dataset, score: str) -> tuple[float, float]:
    """The low and high ends of a score's 95% interval, which are NaN if it has none."""
    if f"{score}_interval" not in result.data_vars:
        return np.nan, np.nan
    low, high = result[f"{score}_interval"].values
    return float(low), float(high)


def score_phrase(result: xr.Dataset, score: str) -> str:
    """Such as "0.83 (95% interval 0.67 to 0.92)"."""
    phrase = f"{float(result[score]):.2f}"
    low, high = interval(result, score)
    if np.isfinite(low) and np.isfinite(high):
        phrase += f" (95% interval {low:.2f} to {high:.2f})"
    return phrase


def baselines(result: xr.Dataset) -> dict[str, str]:
    """The names of the baselines that are worth showing, by the prefix of their variables."""
    names = {"plain_ridge_": "plain ridge", "total_weight_": "total weight"}
    if not adjusted_for(result):
        return names  # with no covariates, their baseline only guesses
    with_covariates = {prefix: f"covariates + {name}" for prefix, name in names.items()}
    return with_covariates | {"covariates_": "covariates alone"}


def against_baselines(result: xr.Dataset, score: str, name: str, is_null: bool) -> list[str]:
    """A sentence on which baselines score lower and which do not, if there is anything to say.

    A result that `is_null` is said to beat none, since it would only have won at guessing.
    """
    model_value = round(float(result[score]), 2)  # a lead must show in the digits that are printed
    beaten, unbeaten = [], []
    for prefix, baseline in baselines(result).items():
        if prefix + score not in result.data_vars:
            continue
        value = round(float(result[prefix + score]), 2)
        if model_value > value:
            beaten.append(f"{baseline} ({value:.2f})")
        else:
            unbeaten.append(f"{baseline} ({value:.2f})")

    clauses = []
    if beaten and not is_null:
        clauses.append(f"higher than from {in_words(beaten)}, though no test compares them")
    if unbeaten:
        clauses.append(f"no higher than from {in_words(unbeaten)}")
    if not clauses:
        return []
    return [f"The {name} is {'; it is '.join(clauses)}."]


def refit_caveat(result: xr.Dataset) -> list[str]:
    if _is_of_fit(result) and not result.attrs.get("refitted"):
        return ["The embedding was not refitted in the folds."]
    return []


def prediction_facts(result: xr.Dataset, learner: str) -> list[str]:
    """What was predicted from what, on which graphs, and in which folds."""
    target = schema.settings(result)["target"]
    model = f"Model of {target}: {learner} on {inputs(result)}"
    if adjusted_for(result):
        model += f", adjusted for {adjusted_for(result)}, so the tests ask what the graphs add"
    return [model, *sample_facts(result), f"Cross-validated in {_folds(result)}"]


def permutation_fact(p_value: float, shuffles: int) -> list[str]:
    return [f"Permutation p = {p_value:.3g} ({count(shuffles, 'shuffle')})"] if shuffles else []


def _folds(result: xr.Dataset) -> str:
    """Such as "10 folds, without refitting the embedding"."""
    if not _is_of_fit(result):
        how = "with every step learnt inside each"
    elif result.attrs.get("refitted"):
        how = "refitting the embedding in each"
    else:
        how = "without refitting the embedding"
    return f"{count(int(result['fold'].max()), 'fold')}, {how}"


def scores_table(result: xr.Dataset, scores: dict[str, str]) -> Table:
    """A row for the model and for each baseline. `scores` gives the columns, by their headings."""
    model = f"covariates + {inputs(result)}" if adjusted_for(result) else inputs(result)
    rows = []
    for prefix, predictor in ({"": model} | baselines(result)).items():
        if any(prefix + score in result.data_vars for score in scores.values()):
            cells = {heading: _cell(result, prefix + score) for heading, score in scores.items()}
            rows.append({"predictor": predictor, **cells})

    heading = "Beside the baselines, in the same folds"
    if "bound" in result.dims:
        heading += ", with 95% intervals"
    return Table(pd.DataFrame(rows), heading, wide=True)


def _cell(result: xr.Dataset, score: str) -> str | float:
    """A score with its interval, as text. One without an interval stays a number."""
    if score not in result.data_vars:
        return np.nan
    value = float(result[score])
    if f"{score}_interval" not in result.data_vars:
        return value
    low, high = interval(result, score)
    return f"{value:.3f} [{low:.3f}, {high:.3f}]"


def key_numbers(result: xr.Dataset, variables: dict[str, str]) -> dict[str, float]:
    """Those of the `variables` that the result has a value of, by their headings."""
    numbers = {}
    for heading, name in variables.items():
        if name in result.data_vars and not np.isnan(float(result[name])):
            numbers[heading] = float(result[name])
    return numbers


def prediction_methods(result: xr.Dataset, learner: str, shuffles: int) -> list[str]:
    """The methods of a regression or a classification, but for its intervals."""
    if _is_of_fit(result):
        methods = [embedding_sentence(result)]
        source = f"the embedding's {inputs(result)}"
    else:
        methods = []
        views = wording.transforms(*_views(result))
        source = f"all pairs of vertices ({views}; standardised and half whitened)"
    prediction = (
        f"In {sample_phrase(result)}, {schema.settings(result)['target']} was predicted from "
        f"{source} by {learner}, and cross-validated in {_folds(result)}."
    )
    # One item, since the page drops an item that another result has already given.
    return [*methods, " ".join([prediction, *design_sentences(result, shuffles)])]


def _views(result: xr.Dataset) -> list[str]:
    """The transforms of the weights that a prediction from all pairs was made from."""
    if "view" in result.dims:
        return result["view"].values.tolist()
    return schema.settings(result)["weights"] or list(DEFAULT_VIEWS)
