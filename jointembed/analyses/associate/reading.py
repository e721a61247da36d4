"""What both the narration and the figures read off an association.

A `trait` is one target's part of the result, as `result.sel(target="age")` is.
"""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.inference.reading import LEVEL
from jointembed.design.targets import AGAINST_THE_REST
from jointembed.errors import InputError
from jointembed.graphs.recorded import recorded_space
from jointembed.reports.wording import side_words, weight_unit

# A cluster that reaches more than this share of the vertices says nothing of where an effect is.
_WIDEST_CLUSTER = 0.5


def by_target(result: xr.Dataset, most: int | None = None) -> list[xr.Dataset]:
    """Each target's part of the result, with the strongest finding first."""
    if "vertex" not in result.dims:
        raise InputError("This association was cut to a single vertex. Give it with all of them.")
    if "target" not in result.dims:
        return [result]
    return [result.isel(target=position) for position in strongest_targets(result)[:most]]


def strongest_targets(result: xr.Dataset) -> np.ndarray:
    """Their positions. Many may have the least p-value, and then the effect size decides."""
    sizes = result.get("effect_size", result["p_value"]).values
    return np.lexsort([-sizes, result["family_p_value"].values, result["p_value"].values])


def is_located(result: xr.Dataset) -> bool:
    """Whether other tests were run than the global ones."""
    return "vertex_p_value" in result.data_vars


def require_places(result: xr.Dataset) -> None:
    if "test" in result.dims and not is_located(result):
        raise InputError(
            "This association has only global tests, which locate nothing. Run `associate` again "
            "without --tests, for the targets that were found."
        )


def is_found(trait: xr.Dataset) -> bool:
    """Whether the combined test is significant, after allowing for all the targets."""
    return float(trait["family_p_value"]) <= LEVEL


def significant_tests(trait: xr.Dataset) -> list[str]:
    """None, unless the trait was found at all."""
    if not is_found(trait):
        return []
    return trait["test"].values[trait["test_p_value"].values <= LEVEL].tolist()


def is_named(trait: xr.Dataset, kind: str) -> np.ndarray:
    """A mask of each "vertex", "group" or "edge" that is significant by its p-value or q-value."""
    p_values = trait[f"{kind}_p_value"]
    least = np.minimum(p_values.values, trait.get(f"{kind}_q_value", p_values).values)
    return (least <= LEVEL) & is_found(trait)


def has_local_cluster(trait: xr.Dataset) -> bool:
    """Whether the largest cluster is significant, and small enough to be a place."""
    is_small = trait["cluster_vertices"].values[0] <= _WIDEST_CLUSTER * trait.sizes["vertex"]
    return "cluster" in significant_tests(trait) and bool(is_small)


def strongest_vertices(trait: xr.Dataset) -> np.ndarray:
    """Their positions, by their p-values and then by their effect sizes."""
    sizes = trait.get("vertex_effect_size", trait["vertex_statistic"]).values
    return np.lexsort([-sizes, trait["vertex_p_value"].values])


def shown_effects(trait: xr.Dataset, kind: str) -> np.ndarray:
    """Those of each "edge" or "cluster", which are shrunk if the result has them so."""
    return trait.get(f"{kind}_shrunk_effect", trait[f"{kind}_effect"]).values


def unit(trait: xr.Dataset) -> str:
    return weight_unit(trait.attrs["weights"])


def wide_weights(trait: xr.Dataset) -> str:
    return trait["wide_weights"].item() if "wide_weights" in trait else trait.attrs["weights"]


def has_many_classes(trait: xr.Dataset) -> bool:
    """If so, each vertex and each edge has the effect of its own strongest class."""
    contrast = trait["contrast"].item()
    others = np.concatenate([trait["vertex_contrast"].values, trait["edge_contrast"].values])
    return AGAINST_THE_REST in contrast or bool((others != contrast).any())


def component_sides(trait: xr.Dataset) -> dict[str, np.ndarray]:
    """The supervised component's entries (vertex,) on each side, by the word for its vertices."""
    space = recorded_space(trait)
    by_role = [trait[name].values for name in ("component", "target_component") if name in trait]
    return dict(zip(side_words(space), space.from_roles(np.array(by_role)), strict=True))


def with_directions(trait: xr.Dataset, names: pd.Series) -> pd.Series:
    """The vertices' `names`, each with the direction that its test speaks of, if it has one."""
    if "vertex_direction" not in trait.data_vars:
        return names
    return names + " (" + trait["vertex_direction"].values + ")"
