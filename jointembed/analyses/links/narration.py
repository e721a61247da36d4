"""What a link prediction or a forecast says: which method did best, and by how much."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import layout, schema
from jointembed.analyses.links import chance, standings
from jointembed.analyses.links.standings import MethodRun, entry_of
from jointembed.analyses.links.variables import (
    COMPARED_METRICS,
    FORECAST_METRICS,
    PROBABILITY_METRICS,
    RANKING_METRICS,
    WEIGHT_METRICS,
    Metric,
)
from jointembed.english import count, in_words
from jointembed.errors import listing
from jointembed.graphs.space import BipartiteSpace, PairSpace, square_space
from jointembed.reports import wording
from jointembed.reports.section import Finding, Picture, Section, Table

_MOST_REASONS = 5
_MOST_NAMES = 20  # of methods or ranks, in a sentence
_MOST_SHORT_RUNS = 12  # in the short table, which has all the default methods
_BLANK = "-"
_ABBREVIATIONS = {
    "AP": "AP is average precision.",
    "MRR": "MRR is the filtered mean reciprocal rank.",
    "MSE": "MSE is the mean squared error.",
    "NE": "NE is normalised entropy, which is 1 for guessing the density.",
}


def narrate(links: xr.Dataset) -> Section:
    means = standings.metric_table(links)
    best_by_auroc = standings.best_run(links, metric="auroc")
    best_auroc = means["auroc", "mean"][best_by_auroc]
    tables = list(_tables(links, means))
    return Section(
        "Forecast" if standings.is_forecast(links) else "Link prediction",
        _title(links),
        findings=[_finding(links, means)],
        facts=_facts(links),
        design=_design(links),
        tables=tables,
        short_table=_short_table(tables[0], means),
        hints=_hints(links),
        key_numbers={
            "graphs": links.sizes["graph"],
            f"best AUROC: {standings.run_label(links, best_by_auroc)}": best_auroc,
        },
        methods=_methods(links),
        details=lambda page: _details(links),
    )


def _title(links: xr.Dataset) -> str:
    settings = schema.settings(links)
    space = _space(links)
    noun = "graph" if space.symmetric else f"{space.kind} graph"
    if standings.is_forecast(links):
        split = "each forecast from earlier snapshots only"
    elif settings["test"]:
        split = f"tested on {count(links['test_edges'].sum().item(), 'listed edge')}"
    else:
        split = f"{100 * settings['holdout']:g}% of pairs held out"
    if settings["repeats"] > 1:
        split += f", {settings['repeats']} times"
    return (
        f"Link prediction on {count(links.sizes['graph'], noun)} of "
        f"{space.size_in_words} vertices: {split}, threshold {settings['threshold']:g}"
    )


def _space(links: xr.Dataset) -> PairSpace:
    n_vertices = links.attrs["n_vertices"]
    if n_left := links.attrs.get("n_left_vertices"):
        return BipartiteSpace(n_left, n_vertices - n_left)
    return square_space(n_vertices, bool(links.attrs.get("directed")))


def _facts(links: xr.Dataset) -> list[str]:
    """What was sampled or chosen."""
    facts = [f"In all, {count(links['test_edges'].sum().item(), 'edge was', 'edges were')} tested."]
    if "chosen_rank" in links and links["chosen_rank"].any():
        facts.append("Each method's rank was chosen on the training pairs.")
    if "ranked_edges" in links and (links["ranked_edges"] < links["test_edges"]).any():
        ranked = count(links["ranked_edges"].sum().item(), "sampled edge")
        facts.append(f"MRR and hits@10 are of {ranked}.")
    if links.attrs.get("period", 1) > 1:
        facts.append(f"The series has a cycle of {links.attrs['period']:,} steps.")
    if "half_life" in links:
        half_lives = listing(f"{value:g}" for value in np.unique(links["half_life"]))
        facts.append(f"The half-lives that were chosen, in snapshots: {half_lives}.")
    return facts


def _design(links: xr.Dataset) -> list[str]:
    """What counted as an edge, what was left out, and which runs failed."""
    facts = [links.attrs[name] for name in ("left_out", "note") if links.attrs.get(name)]
    if schema.settings(links)["weights"] == "binary":
        facts.append("Any nonzero weight is an edge.")
    if links.attrs.get("partial_bin"):
        facts.append(
            f"The last bin, {links.attrs['partial_bin']}, is only partly filled, and was left out."
        )
    by_reason, n_runs = standings.failures(links)
    if len(by_reason):
        commonest = [f"{reason} ({n:,})" for reason, n in by_reason.head(_MOST_REASONS).items()]
        facts.append(
            f"{by_reason.sum():,} of {n_runs:,} runs failed and are left out (NaN): "
            f"{'; '.join(commonest)}."
        )
    return facts


def _hints(links: xr.Dataset) -> list[str]:
    if "top_score" not in links or not chance.runs_above_chance(links):
        return []
    forecast = standings.is_forecast(links)
    which = "the next snapshot's likeliest" if forecast else "each graph's top-scoring absent"
    return [f"For {which} edges, run `jointembed edges` on this."]


# The finding


def _finding(links: xr.Dataset, means: pd.DataFrame) -> Finding:
    """Whether any run beats chance; if so, which is best, and how it stands against the others."""
    precisions = means["average_precision", "mean"].dropna().sort_values(ascending=False)
    ranked = [MethodRun(*run) for run in precisions.index]  # those that gave a result, best first
    best = standings.best_run(links)
    if best not in ranked and (of_weights := _about_weights(links, means)):
        return Finding(
            of_weights[0], ["No order of the pairs could be judged."], _limitations(links)
        )
    if best not in ranked:
        return Finding("No method gave a result.", details=_limitations(links))
    references = [run for run in ranked if _role(run) == "reference"]
    rivals = [run for run in ranked if run != best and run not in references]
    forecast = standings.is_forecast(links)

    task = "predicted the next snapshot" if forecast else "predicted held-out edges"
    tested = count(links.sizes["graph"], "snapshot" if forecast else "graph")
    above_chance = chance.runs_above_chance(links)
    if not above_chance:
        return _no_better_than_chance(links, task, tested, means)
    if rivals:
        task += " best"
    precision = f"{precisions[best]:.3f}"
    standard_error = means["average_precision", "sem"][best]
    if np.isfinite(standard_error):
        precision += f" (standard error {standard_error:.3f})"
    answer = f"The method {_quoted(links, best)} {task}, with an average precision of {precision}."

    auroc = means["auroc", "mean"][best]
    evidence = [
        f"Over {tested}, its AUROC is {auroc:.3f}, where chance is 0.5 ({_p_value(links, best)})."
    ]
    evidence += _against_rivals(links, best, rivals, precisions)
    caveats, details = [], []
    if best not in above_chance:
        caveats.append(f"That may be luck, but {_quoted(links, above_chance[0])} beats chance.")
    if best in references:
        caveats.append(f"{_as_reference(best.method)}, but no other method gave a result.")
    elif references:
        evidence.append(
            f"{_as_reference(references[0].method)}; its average precision is "
            f"{precisions[references[0]]:.3f}."
        )
    if rivals:
        details.append("The best was chosen on these same pairs, which flatters it a little.")
    if forecast:
        on_new_pairs = means["new_average_precision", "mean"][best]
        if np.isfinite(on_new_pairs):
            evidence.append(
                "On pairs that were never an edge before, its average precision is "
                f"{on_new_pairs:.3f}."
            )
    evidence += _about_weights(links, means)
    return Finding(answer, evidence, details + _limitations(links), caveats)


def _no_better_than_chance(
    links: xr.Dataset, task: str, tested: str, means: pd.DataFrame
) -> Finding:
    """No run is called the best, since one always comes first by luck."""
    highest = standings.best_run(links, metric="auroc")
    auroc = means["auroc", "mean"][highest]
    n_edges = count(links["test_edges"].sum().item(), "tested edge")
    evidence = [
        f"Over {tested}, the highest AUROC is {auroc:.3f}, where chance is 0.5 "
        f"({_p_value(links, highest)}).",
        *_about_weights(links, means),
    ]
    caveat = f"A pattern too weak to show in {n_edges} is not ruled out."
    answer = f"No method {task} better than chance."
    return Finding(answer, evidence, _limitations(links), [caveat])


def _p_value(links: xr.Dataset, run: MethodRun) -> str:
    """The normal approximation does not hold far out in its tail."""
    p = run.select(chance.p_values(links)).item()
    return "p < 0.001" if p < 0.001 else wording.p_value(p)


def _about_weights(links: xr.Dataset, means: pd.DataFrame) -> list[str]:
    if "weight_rmse" not in links:
        return []
    errors = means["weight_rmse", "mean"].dropna().sort_values()
    named = [(_quoted(links, MethodRun(*run)), error) for run, error in errors.head(2).items()]
    if not named:
        return []
    (best, least), *rest = named
    sentence = f"The weights' root mean squared error is least for {best}, at {least:.3g}"
    return [sentence + "".join(f"; {name} has {error:.3g}" for name, error in rest) + "."]


def _against_rivals(
    links: xr.Dataset, best: MethodRun, rivals: list[MethodRun], precisions: pd.Series
) -> list[str]:
    """The best run's lead over the next, and over the best baseline. `rivals` are best first."""
    gaps = standings.differences(links)["average_precision_difference"]
    baselines = [run for run in rivals if _role(run) == "baseline"]
    best_is_baseline = _role(best) == "baseline"

    introductions = {}
    if rivals:
        is_baseline = rivals[0] in baselines
        introductions[rivals[0]] = (
            "The next best, the baseline" if is_baseline else "The next best,"
        )
    if baselines and baselines[0] != rivals[0]:
        introductions[baselines[0]] = (
            "The best other baseline," if best_is_baseline else "The best baseline,"
        )
    sentences = [
        f"{introduction} {_quoted(links, run)}, has an average precision of "
        f"{precisions[run]:.3f}{_lead(run.select(gaps))}."
        for run, introduction in introductions.items()
    ]

    if best_is_baseline and rivals:
        sentences.append("The best method is itself a simple baseline.")
    elif not best_is_baseline and not baselines:
        sentences.append("No simple baseline was run beside it.")
    return sentences


def _lead(gap: xr.DataArray) -> str:
    """From a run's difference from the best (bound,), the end of a sentence on the best's lead."""
    mean, high, low = -gap.values  # negating the interval swaps its ends
    if np.isnan(low):
        return "; with one split, the difference has no interval"
    interval = f"{mean:.3f} (95% interval {low:.3f} to {high:.3f})"
    return f": lower by {interval}" if low > 0 else f": the difference, {interval}, may be chance"


def _limitations(links: xr.Dataset) -> list[str]:
    """What a reader of the finding alone should know. The design has it at more length."""
    sentences = [links.attrs["note"]] if links.attrs["note"] else []
    by_reason, n_runs = standings.failures(links)
    if len(by_reason):
        sentences.append(f"{by_reason.sum():,} of {n_runs:,} runs failed, and are left out.")
    return sentences


def _role(run: MethodRun) -> str:
    return entry_of(run.method).role


def _quoted(links: xr.Dataset, run: MethodRun) -> str:
    """In quotes, since names such as mean and last are also words."""
    if standings.has_rank(links, run.method):
        return f"‘{run.method}’ at rank {standings.rank_text(links, run)}"
    return f"‘{run.method}’"


def _as_reference(name: str) -> str:
    description = entry_of(name).description
    return f"The reference ‘{name}’ is {description}, and is left out of the ranking"


# The methods paragraph


def _methods(links: xr.Dataset) -> list[str]:
    """The methods paragraph: how pairs were held out, scored and compared."""
    settings, names = schema.settings(links), standings.method_names(links)
    if standings.is_forecast(links):
        last = count(settings["forecast"], "snapshot")
        split = f"each of the last {last} was forecast from earlier snapshots only"
    elif settings["test"]:
        split = "the pairs in a given list were held out"
    else:
        split = f"{100 * settings['holdout']:g}% of each graph's pairs were held out"
        if settings["repeats"] > 1:
            split += f", in each of {settings['repeats']} splits"
    sentences = [f"For link prediction, {split} (seed {settings['seed']})."]
    if settings["weights"] == "binary":
        sentences.append("Any nonzero weight was an edge.")

    references = [name for name in names if entry_of(name).role == "reference"]
    scorers = [
        f"{_description(links, name)} (‘{name}’)" for name in names if name not in references
    ]
    if scorers:
        sentences.append(f"The pairs were scored by {'; by '.join(scorers)}.")
    with_rank = [f"‘{name}’" for name in names if standings.has_rank(links, name)]
    if with_rank:
        if "chosen_rank" in links:
            ranks = "the rank that best predicted a further tenth of the training pairs"
        else:
            ranks = f"rank {in_words(links['rank'].values, _MOST_NAMES)}"
        sentences.append(f"Of these, {in_words(with_rank, _MOST_NAMES)} ran at {ranks}.")
    sentences += [f"{_as_reference(name)}." for name in references]
    sentences.append(
        "Each AUROC was compared with chance by a one-sided rank-sum test within graphs, with "
        "Bonferroni's correction. Methods were compared by average precision and AUROC; intervals "
        "of their differences, where given, are paired t intervals."
    )
    if links.attrs["note"]:
        sentences.append(links.attrs["note"])
    return sentences + wording.chosen_graphs(settings)


def _description(links: xr.Dataset, name: str) -> str:
    method = entry_of(name)
    if standings.is_forecast(links) and method.forecaster and method.forecaster.description:
        return method.forecaster.description
    return method.description


# Tables, each with a row for each run


def _tables(links: xr.Dataset, means: pd.DataFrame) -> Iterator[Table]:
    """The means of the metrics and, where they apply, pooled scores and paired differences."""
    several_graphs = links.sizes["graph"] > 1
    if several_graphs:
        spread = ", mean ± standard error over graphs"
    elif "repeat" in links.dims:
        spread = ", mean ± standard error over repeats"
    else:
        spread = ""

    yield _means_table(links, means, RANKING_METRICS, f"Ranking{spread}")
    yield _means_table(links, means, PROBABILITY_METRICS, f"Scores as probabilities{spread}")
    if standings.is_forecast(links):
        heading = f"Pairs that were never an edge, and those that were{spread}"
        yield _means_table(links, means, FORECAST_METRICS, heading)
    if "weight_rmse" in links:
        yield _means_table(links, means, WEIGHT_METRICS, f"Error of the weights{spread}")
    # Pooled figures are of all graphs, and would mislead beside the means of only some.
    if several_graphs and "pooled_auroc" in links and layout.is_whole(links, "graph"):
        yield _pooled_table(links)
    if spread and len(means) > 1:
        yield _differences_table(links)


def _short_table(ranking: Table, means: pd.DataFrame) -> Table:
    """The ranking by its two main metrics, with the best run first."""
    best_first = np.argsort(-means["average_precision", "mean"].to_numpy(), kind="stable")
    frame = ranking.frame.iloc[best_first].rename(columns={"AP": "average precision"})
    columns = ("method", "rank", "AUROC", "average precision")
    return replace(ranking, frame=frame, caption="").shortened(*columns, rows=_MOST_SHORT_RUNS)


def _means_table(
    links: xr.Dataset, means: pd.DataFrame, metrics: Sequence[Metric], heading: str
) -> Table:
    columns = {}
    for metric in metrics:
        if metric.name in links:
            rows = means[metric.name][["mean", "sem"]].values
            form = ".3g" if metric in WEIGHT_METRICS else ".3f"  # weights have any unit
            columns[metric.heading] = [_mean_text(mean, error, form) for mean, error in rows]
    return _run_table(links, standings.distinct_runs(links), columns, heading)


def _pooled_table(links: xr.Dataset) -> Table:
    runs = standings.distinct_runs(links)
    columns = {}
    for metric in RANKING_METRICS:
        pooled = links[f"pooled_{metric.name}"]
        columns[metric.heading] = [_mean_text(run.select(pooled).item()) for run in runs]
    return _run_table(links, runs, columns, "Pooled over all graphs' tested pairs")


def _differences_table(links: xr.Dataset) -> Table:
    differences, best = standings.differences(links), standings.best_run(links)
    runs = [run for run in standings.distinct_runs(links) if run != best]
    columns = {}
    for metric in COMPARED_METRICS:
        gaps = differences[f"{metric.name}_difference"]
        columns[metric.heading] = [_interval_text(*run.select(gaps).values) for run in runs]
    heading = f"Each method minus {standings.run_label(links, best)}, with paired 95% intervals"
    return _run_table(links, runs, columns, heading)


def _run_table(
    links: xr.Dataset, runs: list[MethodRun], columns: dict[str, list[str]], heading: str
) -> Table:
    labels = {
        "method": [run.method for run in runs],
        "rank": [
            standings.rank_text(links, run) if standings.has_rank(links, run.method) else _BLANK
            for run in runs
        ],
    }
    words = " ".join(columns).split()
    caption = " ".join(meaning for short, meaning in _ABBREVIATIONS.items() if short in words)
    return Table(pd.DataFrame(labels | columns), heading, caption, wide=True, terminal_rows=None)


def _mean_text(mean: float, standard_error: float = np.nan, form: str = ".3f") -> str:
    if np.isnan(mean):
        return _BLANK
    if np.isnan(standard_error):
        return f"{mean:{form}}"
    return f"{mean:{form}}±{standard_error:{form}}"


def _interval_text(mean: float, low: float, high: float) -> str:
    return _BLANK if np.isnan(low) else f"{mean:+.3f} [{low:+.3f}, {high:+.3f}]"


# The page's details


def _details(links: xr.Dataset) -> Iterator[Picture | Table]:
    from jointembed.analyses.links import figures  # matplotlib is slow to import

    caption = "A point is a graph, and a line their mean."
    yield Picture(figures.plot_metric(links), "AUROC", caption)
    yield Picture(figures.plot_metric(links, "average_precision"), "Average precision", caption)
    if "example_input" in links:
        yield from _example_pictures(links)
    if "top_score" in links:
        edges = standings.edge_table(links)
        if len(edges):
            yield _likeliest_edges(links, edges)


def _example_pictures(links: xr.Dataset) -> Iterator[Picture]:
    """The figures of the first graph whose scores the result keeps."""
    from jointembed.analyses.links import figures  # matplotlib is slow to import

    graph = f"Graph {links['example'].values[0]}"
    shown = graph
    space = _space(links)
    n_rows, n_cols = links.sizes["shown_row"], links.sizes["shown_col"]
    if (n_rows, n_cols) != space.shape:
        size = f"{n_rows} × {n_cols}" if space.bipartite else n_rows
        shown += f", on {size} of its vertices"

    threshold = links.attrs["threshold"]
    caption = f"{shown}. Dark pairs are edges of the input, or score at least {threshold:g}."
    yield Picture(figures.plot_reconstructions(links), "Reconstructions", caption)
    caption = "The share of held-out pairs at each score. The dashed line is the threshold."
    yield Picture(figures.plot_scores(links), "Scores", f"{graph}. {caption}")
    if standings.methods_that_give(links, "embedding"):
        caption = f"{shown}. A point is a vertex, at its position in one dimension."
        yield Picture(figures.plot_dimensions(links), "Vertex embedding", caption)
    caption = f"{graph}. Where the values level off, a higher rank adds little."
    yield Picture(figures.plot_singular_values(links), "Singular values", caption)
    if "example_training_loss" in links:
        trained = standings.methods_that_give(links, "curve")
        heading = f"Training loss of {in_words(trained)}"
        yield Picture(figures.plot_training_loss(links), heading, f"{graph}.")


def _likeliest_edges(links: xr.Dataset, edges: pd.DataFrame) -> Table:
    edges = edges.sort_values("top_score", ascending=False, kind="stable")
    table = pd.DataFrame()
    one, other = ("left", "right") if links.attrs.get("bipartite") else ("from", "to")
    for heading, column in (("graph", "graph"), (one, "top_source"), (other, "top_target")):
        table[heading] = edges.get(f"{column}_name", edges[column]).astype(str)
    table["score"] = edges["top_score"]
    if "top_weight" in edges:
        table["expected weight"] = edges["top_weight"]
    which = "edges of the next snapshot" if standings.is_forecast(links) else "absent edges"
    best = standings.run_label(links, standings.best_run(links))
    heading = f"Likeliest {which}, by {best}"
    if not chance.runs_above_chance(links):
        heading += ", which did no better than chance"
    return Table(table, heading, wide=True)
