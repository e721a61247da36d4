"""What the narrations of associations, regressions and classifications share.

The first part speaks of the sample and the design, and the second of a cross-validated prediction.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.analyses.embed.narration import embedding_sentence
from jointembed.analyses.inference.reading import LEVEL
from jointembed.english import count, in_words
from jointembed.errors import listing
from jointembed.reports import wording
from jointembed.reports.section import Picture, Table

WEAK_EFFECT = "A weak effect may still be there."  # what follows a test that found nothing
# More rows show every site of a larger study, and make the terminal's table longer.
_MOST_PRINTED_SITES = 40
_MOST_SHORT_SITES = 20
_GAIN = "model's gain in "  # begins a column's heading

# The sample and the design


def adjusted_for(result: xr.Dataset) -> str:
    """Such as "age and site", or "" if the analysis adjusts for nothing."""
    return in_words(json.loads(result.attrs["adjusted"]), 20)


def beyond_covariates(target: str, result: xr.Dataset) -> str:
    """Such as "score beyond age", or the target alone."""
    covariates = adjusted_for(result)
    return f"{target} beyond {covariates}" if covariates else target


def resamples(result: xr.Dataset, number: int) -> str:
    """Such as "999 sign flips"."""
    return f"{number:,} {result.attrs['resampling']}"


def significance(result: xr.Dataset, p_value: float, n_resamples: int) -> str:
    """Such as "p = 0.012". It says if so many resamples could not have shown stronger evidence."""
    text = wording.p_value(p_value)
    if n_resamples and np.isclose(p_value, 1 / (n_resamples + 1), atol=0):
        text += f", the least that {resamples(result, n_resamples)} can give"
    return text


def sample_phrase(result: xr.Dataset) -> str:
    """Such as "113 graphs (1 more was dropped)"."""
    phrase = count(int(result["n_obs"]), "graph")
    n_dropped = _n_dropped(result)
    if n_dropped:
        phrase += f" ({n_dropped:,} more {'was' if n_dropped == 1 else 'were'} dropped)"
    return phrase


def design(result: xr.Dataset) -> list[str]:
    """The study's design, and which graphs were joined or dropped."""
    facts = [result.attrs["study_design"]]
    if n_dropped := _n_dropped(result):
        n_used = int(result["n_obs"])
        facts.append(f"Used {n_used:,} of {count(n_used + n_dropped, 'graph')}")
    near_copies = json.loads(result.attrs["near_copies"])
    if near_copies:
        sets = (" ≈ ".join(map(str, ids)) for ids in near_copies)
        facts.append(f"Near copies: {listing(sets, 5)}")
    for reason, ids in json.loads(result.attrs["dropped"]).items():
        facts.append(f"Dropped {len(ids):,} with {reason}: {listing(ids, 5)}")
    return facts


def _n_dropped(result: xr.Dataset) -> int:
    return sum(len(ids) for ids in json.loads(result.attrs["dropped"]).values())


def spread_sentences(result: xr.Dataset, target: str) -> list[str]:
    """What to say if the graphs vary more at some values of the target, which is a single one."""
    p_value = float(result.get("spread_p_value", np.nan))
    if not p_value <= LEVEL:
        return []
    sentences = [
        f"Apart from that, how much the graphs vary goes with {target} "
        f"({wording.p_value(p_value)}), as it would if some scans were shorter or noisier."
    ]
    if tested_on := json.loads(result.attrs.get("tested_on", "[]")):
        sentences.append(
            "The scores may owe something to that, since noise shifts transformed weights. The "
            f"test had to hold on {wording.transforms(*tested_on)}."
        )
    return sentences


def design_sentences(result: xr.Dataset, n_resamples: int) -> list[str]:
    """For the methods: the design, where the p-values come from, and the choice of graphs."""
    settings = schema.settings(result)
    sentences = [result.attrs["study_design"]]
    if n_resamples:
        flipped = "what the covariates left of the target"
        if not adjusted_for(result):
            flipped = "the centred target"
        sentences.append(
            f"P-values came from {resamples(result, n_resamples)} of {flipped} "
            f"(seed {settings['seed']})."
        )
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


def answer(result: xr.Dataset, p_value: float, n_resamples: int) -> str:
    """Whether the target was predicted.

    A significant test shows that there is information, and not that it is of any use.
    """
    target = beyond_covariates(schema.settings(result)["target"], result)
    source = f"embedding's {inputs(result)}" if _is_of_fit(result) else "graphs"
    if np.isnan(p_value):
        return f"Whether the {source} predict {target} was not tested."
    evidence = significance(result, p_value, n_resamples)
    if p_value > LEVEL:
        return f"The {source} were not shown to predict {target} ({evidence})."
    return f"The {source} carry information on {target} ({evidence})."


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


class Gain(NamedTuple):
    """A model's score less a baseline's, and its paired 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.low):
            return f"{self.value:+.2f}"
        return f"{self.value:+.2f}, 95% interval {self.low:+.2f} to {self.high:+.2f}"


def gain(result: xr.Dataset, score: str, prefix: str) -> Gain:
    """Over the baseline with this prefix. The interval is NaN if the result has none."""
    low = high = np.nan
    if f"{score}_gain_interval" in result.data_vars:
        low, high = result[f"{score}_gain_interval"].sel(baseline=prefix.removesuffix("_")).values
    return Gain(float(result[score] - result[prefix + score]), low, high)


def gain_sentence(result: xr.Dataset, score: str, name: str) -> str:
    """The headline of an adjusted analysis, whose score owes much to the covariates."""
    of_covariates = float(result[f"covariates_{score}"])
    over_covariates = gain(result, score, "covariates_")
    sentence = (
        f"In {sample_phrase(result)}, the held-out {name} is {of_covariates:.2f} from the "
        f"covariates alone and {float(result[score]):.2f} with the graphs ({over_covariates})"
    )
    if over_covariates.low <= 0:
        return f"{sentence}, which does not rule out that the graphs add nothing."
    return f"{sentence}."


def against_baselines(result: xr.Dataset, score: str, name: str, is_null: bool) -> list[str]:
    """A sentence on how the model compares with the other ways to use the graphs.

    A result that `is_null` is said to beat none, since it would only have won at guessing.
    """
    by_verdict: dict[str, list[str]] = {}
    for prefix, baseline in baselines(result).items():
        if prefix == "covariates_" or prefix + score not in result.data_vars:
            continue
        difference = gain(result, score, prefix)
        if difference.low > 0 and not is_null:
            verdict = "higher than"
        elif difference.high < 0:
            verdict = "lower than"
        else:
            verdict = "not shown to be higher than"
        by_verdict.setdefault(verdict, []).append(f"from {baseline} ({difference})")
    clauses = [f"{verdict} {in_words(phrases)}" for verdict, phrases in by_verdict.items()]
    return [f"The {name} is {'; it is '.join(clauses)}."] if clauses else []


def prediction_caveats(result: xr.Dataset, p_value: float) -> list[str]:
    caveats = [WEAK_EFFECT] if p_value > LEVEL else []
    caveats += spread_sentences(result, schema.settings(result)["target"])
    if _is_of_fit(result) and not result.attrs.get("refitted"):
        caveats.append("The embedding was not refitted in the folds.")
    return caveats


def weights_fact(result: xr.Dataset, names: Iterable[str]) -> str:
    """Which transforms were used and, if they were chosen, why."""
    fact = f"Weights: {in_words(dict.fromkeys(names))}"
    if kind := result.attrs.get("weights_kind"):
        fact += f", chosen because the graphs hold {kind}"
    return fact


def prediction_facts(
    result: xr.Dataset, learner: str, p_value: float, n_resamples: int
) -> list[str]:
    """What was predicted from what, in which folds, and how it was tested."""
    model = f"Model of {schema.settings(result)['target']}: {learner} on {inputs(result)}"
    weights = (
        [] if _is_of_fit(result) else [weights_fact(result, json.loads(result.attrs["views"]))]
    )
    facts = [model, *weights, f"Cross-validated in {_folds(result)}"]
    if n_resamples:
        facts.append(f"Tested by {resamples(result, n_resamples)}: p = {p_value:.3g}")
    return facts


def _folds(result: xr.Dataset) -> str:
    """Such as "10 folds, without refitting the embedding"."""
    if not _is_of_fit(result):
        how = "with every step learnt inside each"
    elif result.attrs.get("refitted"):
        how = "refitting the embedding in each"
    else:
        how = "without refitting the embedding"
    folds = count(int(result["fold"].max()), "fold")
    if site := schema.settings(result)["hold_out"]:
        folds += f", one for each {site}"
    return f"{folds}, {how}"


def scores_table(result: xr.Dataset, scores: dict[str, str], compared: str) -> Table:
    """A row for the model and for each baseline. `scores` gives the columns, by their headings.

    The last column has the model's gain in the score under the heading `compared`.
    """
    model = f"covariates + {inputs(result)}" if adjusted_for(result) else inputs(result)
    rows = []
    for prefix, predictor in ({"": model} | baselines(result)).items():
        if any(prefix + score in result.data_vars for score in scores.values()):
            cells = {heading: _cell(result, prefix + score) for heading, score in scores.items()}
            if f"{scores[compared]}_gain" in result.data_vars:
                over = gain(result, scores[compared], prefix) if prefix else None
                cells[_GAIN + compared] = _gain_cell(over)
            rows.append({"predictor": predictor, **cells})

    heading = "Beside the baselines, in the same folds"
    if "bound" in result.dims:
        heading += ", with 95% intervals"
    return Table(pd.DataFrame(rows), heading, wide=True)


def short_table(scores: Table, by_site: list[Table], compared: str) -> Table:
    """With only the score that is `compared`: by site if any were held out, or else by model."""
    if by_site:
        return by_site[0].shortened("held out", "graphs", compared, rows=_MOST_SHORT_SITES)
    return scores.shortened("predictor", compared, _GAIN + compared)


def site_tables(result: xr.Dataset, scores: dict[str, str]) -> list[Table]:
    """One, with the model's `scores` at each site, if sites were held out."""
    if "held_out" not in result.dims:
        return []
    site = schema.settings(result)["hold_out"]
    rows = []
    for name in result["held_out"].values:
        at_site = result.sel(held_out=name)
        cells = {heading: _cell(at_site, f"{score}_by_site") for heading, score in scores.items()}
        rows.append({"held out": str(name), "graphs": int(at_site["n_obs_by_site"]), **cells})
    heading = f"At each {site}, from a model of the others, with 95% intervals"
    return [Table(pd.DataFrame(rows), heading, wide=True, terminal_rows=_MOST_PRINTED_SITES)]


def site_pictures(result: xr.Dataset) -> list[Picture]:
    if "held_out" not in result.dims:
        return []
    from jointembed.analyses.inference import figures  # matplotlib is slow to import

    caption = "Bars are 95% intervals, and the line is the score over all sites."
    return [Picture(figures.plot_sites(result), "Scores by site", caption)]


def _gain_cell(difference: Gain | None) -> str:
    if difference is None:
        return ""
    return f"{difference.value:+.3f} [{difference.low:+.3f}, {difference.high:+.3f}]"


def _cell(result: xr.Dataset, score: str) -> str | float:
    """A score with its interval, as text. One without an interval stays a number."""
    if score not in result.data_vars:
        return np.nan
    value = float(result[score])
    low, high = interval(result, score)
    if np.isnan(low):
        return value
    return f"{value:.3f} [{low:.3f}, {high:.3f}]"


def key_numbers(result: xr.Dataset, variables: dict[str, str]) -> dict[str, float]:
    """Those of the `variables` that the result has a value of, by their headings."""
    numbers = {}
    for heading, name in variables.items():
        if name.startswith("covariates_") and not adjusted_for(result):
            continue  # with no covariates, their baseline only guesses
        if name.startswith("total_weight_") and adjusted_for(result):
            heading += " and covariates"
        if name in result.data_vars and not np.isnan(float(result[name])):
            numbers[heading] = float(result[name])
    return numbers


def prediction_methods(result: xr.Dataset, learner: str, n_resamples: int) -> list[str]:
    """The methods of a regression or a classification, but for its intervals."""
    if _is_of_fit(result):
        methods = [embedding_sentence(result)]
        source = f"the embedding's {inputs(result)}"
    else:
        methods = []
        views = wording.transforms(*json.loads(result.attrs["views"]))
        source = f"all pairs of vertices ({views}; standardised and half whitened)"
    prediction = (
        f"In {sample_phrase(result)}, {schema.settings(result)['target']} was predicted from "
        f"{source} by {learner}, and cross-validated in {_folds(result)}."
    )
    # One item, since the page drops an item that another result has already given.
    return [*methods, " ".join([prediction, *design_sentences(result, n_resamples)])]
