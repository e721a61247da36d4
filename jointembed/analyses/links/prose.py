"""The finding and methods of a link prediction or a forecast, for the page."""

import numpy as np
import xarray as xr

from jointembed import schema
from jointembed.analyses.links import comparison
from jointembed.analyses.links.comparison import Run
from jointembed.formats.account import count
from jointembed.reports import wording
from jointembed.reports.parts import Finding
from jointembed.reports.wording import in_words

_BASELINES = "mean", "degree", "adamic-adar", "katz", "last", "decay"
_TRUTH = (
    "The reference ‘truth’ is the simulation's true probabilities, and is left out of the ranking"
)


def finding(links: xr.Dataset) -> Finding:
    means, best = comparison.metric_table(links), comparison.best_run(links)
    precision = means["average_precision", "mean"].dropna().sort_values(ascending=False)
    if best not in precision.index:
        return Finding("No method gave a result.", _failures(links))
    others = [run for run in precision.index if run != best and run[0] != "truth"]
    forecast, (_, error, _) = comparison.is_forecast(links), means.loc[best, "average_precision"]
    task = "predicted the next snapshot" if forecast else "predicted held-out edges"
    answer = (
        f"The method {_name(links, best)} {task}{' best' * bool(others)}, with an average "
        f"precision of {precision[best]:.3f}"
        + f" (standard error {error:.3f})" * bool(error >= 0)
        + "."
    )
    auroc = means.loc[best, ("auroc", "mean")]
    tested = count(links.sizes["graph"], "snapshot" if forecast else "graph")
    evidence = [f"Over {tested}, its AUROC is {auroc:.3f}, where chance is 0.5."]
    if best[0] == "truth":
        evidence.append(f"{_TRUTH}, but no other method gave a result.")
    elif truth := [run for run in precision.index if run[0] == "truth"]:
        evidence.append(f"{_TRUTH}; its average precision is {precision[truth[0]]:.3f}.")
    simple = best[0] in _BASELINES
    baselines = [run for run in others if run[0] in _BASELINES]
    gaps = comparison.differences(links)["average_precision_difference"]
    for run in dict.fromkeys([*others[:1], *baselines[:1]]):
        role = "The next best," if run == others[0] else f"The best {'other ' * simple}baseline,"
        role += " the baseline" * (run == others[0] and run in baselines)
        lead = _lead(comparison.at(gaps, run).values)
        evidence.append(f"{role} {_name(links, run)}, has {precision[run]:.3f}{lead}.")
    if simple and others:
        evidence.append("The best method is itself a simple baseline.")
    elif not baselines and not simple:
        evidence.append("No simple baseline was run beside it.")
    if others:
        evidence.append("The best was chosen on these same pairs, which flatters it a little.")
    if forecast and np.isfinite(new := means.loc[best, ("new_average_precision", "mean")]):
        evidence.append(
            f"On pairs that were never an edge before, its average precision is {new:.3f}."
        )
    return Finding(answer, [*evidence, *filter(None, [links.attrs["note"]]), *_failures(links)])


def methods(links: xr.Dataset) -> list[str]:
    settings, names = schema.settings(links), links["method"].values.tolist()
    split = f"{100 * settings['holdout']:g}% of each graph's pairs were held out"
    split += f", in each of {settings['repeats']} splits" * (settings["repeats"] > 1)
    if settings.get("test"):
        split = "the pairs in a given list were held out"
    if comparison.is_forecast(links):
        last = count(settings["forecast"], "snapshot")
        split = f"each of the last {last} was forecast from earlier snapshots only"
    ranked = [name for name in names if comparison.has_rank(links, name)]
    ranks = f" ({in_words(ranked, 20)} at rank {in_words(links['rank'].values, 20)})" * bool(ranked)
    binary = " Any nonzero weight was an edge." * (settings["weights"] == "binary")
    return [
        f"For link prediction, {split} (seed {settings['seed']}), and the pairs were scored by "
        f"{in_words(names, 20)}{ranks}.{binary}",
        *[f"{_TRUTH}."] * ("truth" in names),
        "Methods were compared by average precision and AUROC; intervals of their differences, "
        "where given, are paired t intervals.",
        *filter(None, [links.attrs["note"]]),
        *wording.chosen_graphs(settings),
    ]


def _name(links: xr.Dataset, run: Run) -> str:
    """In quotes, since names such as mean and last are also words."""
    return f"‘{run[0]}’" + f" at rank {run[1]}" * comparison.has_rank(links, run[0])


def _lead(gap: np.ndarray) -> str:
    """From a run's mean difference from the best, and its bounds."""
    mean, high, low = -gap
    if np.isnan(low):
        return "; with one split, the difference has no interval"
    interval = f"{mean:.3f} (95% interval {low:.3f} to {high:.3f})"
    return f": lower by {interval}" if low > 0 else f": the difference, {interval}, may be chance"


def _failures(links: xr.Dataset) -> list[str]:
    reasons, total = comparison.failures(links)
    return [f"{reasons.sum():,} of {total:,} runs failed, and are left out."] * (not reasons.empty)
