"""What a fit or a projection says."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from jointembed import schema
from jointembed.english import count
from jointembed.errors import listing
from jointembed.features.settings import EMBEDDING_METHODS, EmbedSettings
from jointembed.graphs.recorded import recorded_space
from jointembed.models.joint import JointModel
from jointembed.reports import wording
from jointembed.reports.section import Finding, Page, Picture, Section, Table

# More of each show more, and make the page longer and slower to draw.
_MOST_COLORINGS = 2
_MOST_NETWORKS = 4
_PLACES = ("largest", "second", "third", "fourth")  # of a component's entries

_LOSSES = {
    "squared": "least squares",
    "bernoulli": "Bernoulli likelihood with penalties",
    "poisson": "Poisson likelihood with penalties",
}
# Each setting that is on or off: in a word, and as the methods paragraph says it.
_SWITCHES = {
    "center": ("centred", "the mean graph subtracted"),
    "debias": ("debiased", "a correction for the bias from edge noise"),
    "vertex_effects": ("vertex effects", "an intercept for each vertex of each graph"),
}


def narrate(fit: xr.Dataset) -> Section:
    section = Section(
        _heading(fit),
        _title(fit),
        findings=[_finding(fit)],
        facts=[_settings_line(fit), _outcome_line(fit)],
        key_numbers=_key_numbers(fit),
        methods=_methods(fit),
        details=lambda page: _details(fit, page),
    )
    covariates = schema.labels(fit, "graph").columns
    if len(covariates):
        section.facts.append(f"Covariates: {listing(covariates)}")
    if "loadings" in fit.data_vars:
        components = Table(_components(fit), "Components", wide=True)
        section.tables, section.short_table = [components], components.shortened()
    return section


def embedding_sentence(result: xr.Dataset) -> str:
    """The embedding, for the methods: the same for a fit, and for what was made from it."""
    settings = schema.embedding_settings(result)
    method = EMBEDDING_METHODS[settings["method"]]
    has_components = not method.is_baseline

    choices = [wording.transforms(settings["weights"])]
    if has_components:
        choices.append(_LOSSES[_loss(result)])
    if has_components and not result.attrs.get("bipartite"):
        choices.append(f"self-loops {'fitted' if settings['diagonal'] == 'fit' else 'left out'}")
    choices += [phrase for name, (_, phrase) in _SWITCHES.items() if settings.get(name)]
    if settings.get("restarts"):
        choices.append(count(settings["restarts"], "further random start"))
    choices.append(f"seed {settings['seed']}")

    if settings["n_components"] == "auto":
        most = settings["max_components"]
        size = f"a number of components chosen at the loss's elbow, up to {most}"
    else:
        size = count(settings["n_components"], "component" if has_components else "dimension")
    return f"The graphs were embedded by {method.description} with {size} ({'; '.join(choices)})."


def _loss(result: xr.Dataset) -> str:
    return schema.embedding_settings(result)["loss"]


def _axis(fit: xr.Dataset) -> str:
    """The dimension that counts as a fit's size. Baselines have no components."""
    return "component" if "components" in fit.data_vars else "feature"


def _graphs(fit: xr.Dataset) -> str:
    space = recorded_space(fit)
    return count(fit.sizes["graph"], "graph" if space.symmetric else f"{space.kind} graph")


def _heading(fit: xr.Dataset) -> str:
    what = "Projection" if fit.attrs.get("projected") else "Embedding"
    if _loss(fit) == "squared":
        return f"{what} ({fit.attrs['method']})"
    return f"{what} ({fit.attrs['method']}, {_loss(fit).title()} loss)"


def _title(fit: xr.Dataset) -> str:
    vertices = wording.vertex_count(recorded_space(fit))
    size = count(fit.sizes[_axis(fit)], _axis(fit))
    if schema.settings(fit)["n_components"] == "auto":
        size += ", chosen at the elbow"
    return f"Embedding ({fit.attrs['method']}) of {_graphs(fit)} on {vertices}: {size}"


def _settings_line(fit: xr.Dataset) -> str:
    settings = schema.settings(fit)
    choices = [f"{settings['weights']} weights"]
    if _loss(fit) != "squared":
        choices.append(f"{_loss(fit).title()} loss")
    elif not fit.attrs.get("bipartite"):
        choices.append(f"diagonal {settings['diagonal']}")
    choices += [word for name, (word, _) in _SWITCHES.items() if settings.get(name)]
    return f"Settings: {', '.join(choices)}"


def _outcome_line(fit: xr.Dataset) -> str:
    state = "converged" if fit.attrs["converged"] else "NOT converged"
    effort = f"{count(fit.attrs['passes'], 'pass', 'passes')}, {state}"
    if "relative_loss" not in fit.attrs:
        return effort
    return f"Relative loss: {fit.attrs['relative_loss']:.5f} ({effort})"


def _key_numbers(fit: xr.Dataset) -> dict[str, object]:
    numbers: dict[str, object] = {"graphs": fit.sizes["graph"]}
    numbers[f"{_axis(fit)}s"] = fit.sizes[_axis(fit)]
    if "relative_loss" in fit.attrs:
        numbers["relative loss"] = fit.attrs["relative_loss"]
    return numbers | {"passes": fit.attrs["passes"], "converged": bool(fit.attrs["converged"])}


def _finding(fit: xr.Dataset) -> Finding:
    details = []
    if "components" in fit.data_vars:
        first_sides = JointModel.from_dataset(fit, with_mean=False).sides[:, :, 0]
        leaders = wording.leaders_of(fit, first_sides)
        details.append(f"Component {fit['component'].values[0]} is led by {leaders}.")
    details.append("This describes the graphs, and tests nothing.")
    caveats = [] if fit.attrs["converged"] else ["The fit did not converge."]
    return Finding(_share_explained(fit), details=details, caveats=caveats)


def _share_explained(fit: xr.Dataset) -> str:
    # The loss is that of the whole model, even if some components were picked from it.
    size = count(fit.sizes["feature"], _axis(fit))
    if fit.attrs.get("projected"):
        size += " of an earlier fit"
    if "relative_loss" not in fit.attrs:
        return f"{size} were computed for {_graphs(fit)}."

    loss = fit.attrs["relative_loss"]
    if "energy" in fit.data_vars and fit["energy"].sum() > 0:
        loss = float(fit["residual"].sum() / fit["energy"].sum())  # some graphs may be left out
    if _loss(fit) != "squared":
        whole = "the deviance that density alone leaves"
    elif EmbedSettings.build(schema.settings(fit)).centred:
        whole = "the variation about the mean graph"
    else:
        whole = "the sum of squares"

    if loss > 1:
        return f"With {size}, the loss on {_graphs(fit)} is {loss:.3g} times {whole}."
    model = "A Bernoulli model" if _loss(fit) == "bernoulli" else "A model"
    return f"{model} with {size} accounts for {1 - loss:.1%} of {whole} in {_graphs(fit)}."


def _methods(fit: xr.Dataset) -> list[str]:
    sentences = [embedding_sentence(fit), *wording.chosen_graphs(schema.settings(fit))]
    if fit.attrs.get("projected"):
        graphs = count(fit.sizes["graph"], "graph")
        sentences.append(f"The embedding was then held fixed, and applied to {graphs}.")
    return sentences


def _components(fit: xr.Dataset) -> pd.DataFrame:
    """A row for each component: its loadings over the graphs, and its leading vertices."""
    loadings = fit["loadings"].values
    means = loadings.mean(axis=0)
    sds = loadings.std(axis=0)
    means[np.abs(means) < 1e-4 * sds] = 0  # what centring leaves is rounding
    table = pd.DataFrame({"component": fit["component"].values, "mean loading": means, "sd": sds})

    names = schema.vertex_names(fit).to_numpy()
    leaders = JointModel.from_dataset(fit, with_mean=False).leading_vertices(3)
    roles = wording.side_words(recorded_space(fit), plural=True)
    for role, side in zip(roles, leaders, strict=True):
        table[f"top {role}"] = [listing(names[positions]) for positions in side]
    if "loss_curve" in fit.data_vars:
        table["loss"] = fit["loss_curve"].values[: len(table)]
    return table


def _details(fit: xr.Dataset, page: Page) -> Iterator[Picture | Table]:
    from jointembed.analyses.embed import figures  # matplotlib is slow to import

    if figures.has_loss_curve(fit):
        caption = "Squared error over total squares. The orange point is this fit."
        yield Picture(figures.plot_loss(fit), "Loss curve", caption)
    if "energy" in fit.data_vars:
        caption = "A graph far from the others deserves a look."
        yield Picture(figures.plot_residuals(fit), "Fit of each graph", caption)
    yield from _loading_pictures(fit, page)
    if "components" in fit.data_vars:
        yield from _component_details(fit, page)


def _loading_pictures(fit: xr.Dataset, page: Page) -> Iterator[Picture]:
    from jointembed.analyses.embed import figures  # matplotlib is slow to import
    from jointembed.reports import style

    heading = "Loadings" if "loadings" in fit.data_vars else "Features"
    caption = "A point is a graph."
    if fit.sizes["graph"] > style.MOST_POINTS:
        caption = f"A random {style.MOST_POINTS:,} of the graphs."

    covariates = schema.labels(fit, "graph")
    if page.colors:
        colorings = _columns_named(covariates, list(page.colors))
    else:
        wanted = _targets_on(page) + figures.telling_covariates(covariates)
        colorings = _columns_named(covariates, wanted)[:_MOST_COLORINGS]
    if not colorings:
        yield Picture(figures.plot_loadings(fit), heading, caption)
        return
    for name in colorings:
        yield Picture(figures.plot_loadings(fit, name), f"{heading} by {name}", caption)
    first = colorings[0]
    yield Picture(figures.plot_loadings_by(fit, first), f"{heading} against {first}", caption)


def _targets_on(page: Page) -> list[str]:
    """The covariates that the page's other results predict or test."""
    targets: list[str] = []
    for result in page.results:
        target = schema.settings(result).get("target", [])
        targets += [target] if isinstance(target, str) else target or []
    return targets


def _columns_named(covariates: pd.DataFrame, names: list[str]) -> list[str]:
    """The columns that hold these covariates, each once. Unknown names are passed over."""
    stored = [name if name in covariates else schema.coordinate_name(name) for name in names]
    return [name for name in dict.fromkeys(stored) if name in covariates]


def _component_details(fit: xr.Dataset, page: Page) -> Iterator[Picture | Table]:
    from jointembed.analyses.embed import figures  # matplotlib is slow to import
    from jointembed.reports import networks, style

    symmetric = recorded_space(fit).symmetric
    caption = f"Each {'h hᵀ' if symmetric else 'h gᵀ'}, on its own scale. "
    caption += style.matrix_caption(fit)
    if fit.sizes["component"] > style.MOST_PANELS:
        caption += f" These are the first {style.MOST_PANELS}."
    yield Picture(figures.plot_components(fit), "Components", caption)

    caption = f"The largest entries of {'h' if symmetric else 'h and g'}."
    yield Table(_largest_entries(fit), "Top vertices", caption, wide=True)
    if not fit.attrs.get("projected"):  # a projection's components are those of its fit
        for network in figures.component_networks(fit, _MOST_NETWORKS):
            yield from networks.pictures(network, network.title, page)


def _largest_entries(fit: xr.Dataset) -> pd.DataFrame:
    """A row for each component, or each of its sides, with its strongest vertices by name."""
    model = JointModel.from_dataset(fit, with_mean=False)
    names = schema.vertex_names(fit).to_numpy()
    entries = model.sides  # (side, vertex, component)
    leaders = model.leading_vertices(len(_PLACES))  # (side, component, place)
    words = wording.side_words(model.space, plural=True)
    roles = [""] if model.space.symmetric else [f" {word}" for word in words]
    rows = []
    for k, number in enumerate(fit["component"].values):
        for side, role in enumerate(roles):
            cells = [f"{names[v]:.80} ({entries[side, v, k]:.2g})" for v in leaders[side, k]]
            rows.append([f"{number}{role}", *cells])
    return pd.DataFrame(rows, columns=["component", *_PLACES[: len(rows[0]) - 1]])
