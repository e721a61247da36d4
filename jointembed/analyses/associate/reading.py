"""What both the narration and the figures read off an association.

A `trait` is one target's part of the result, as `result.sel(target="age")` is.
"""

import numpy as np
import pandas as pd
import xarray as xr

from jointembed.analyses.inference.reading import LEVEL
from jointembed.design.targets import AGAINST_THE_REST


def by_target(result: xr.Dataset) -> list[xr.Dataset]:
    """Each target's part of the result, with the strongest finding first."""
    if "target" not in result.dims:
        return [result]
    order = np.argsort(result["p_value"].values, kind="stable")
    return [result.isel(target=position) for position in order]


def is_found(trait: xr.Dataset) -> bool:
    """Whether the combined test is significant, after allowing for all the targets."""
    return float(trait["family_p_value"]) <= LEVEL


def locating_tests(trait: xr.Dataset) -> list[str]:
    """The tests that may say where the trait lies: the significant ones, if it was found at all."""
    if not is_found(trait):
        return []
    return trait["test"].values[trait["test_p_value"].values <= LEVEL].tolist()


def has_many_classes(trait: xr.Dataset) -> bool:
    """If so, each vertex and each edge has the effect of its own strongest class."""
    contrast = trait["contrast"].item()
    others = np.concatenate([trait["vertex_contrast"].values, trait["edge_contrast"].values])
    return AGAINST_THE_REST in contrast or bool((others != contrast).any())


def component_sides(trait: xr.Dataset) -> dict[str, np.ndarray]:
    """The supervised component's entries (vertex,), by the role of the vertices in them."""
    if "target_component" in trait.data_vars:
        return {"source": trait["component"].values, "target": trait["target_component"].values}
    return {"vertex": trait["component"].values}


def with_directions(trait: xr.Dataset, names: pd.Series) -> pd.Series:
    """The vertices' `names`, each with the direction that its test speaks of, if it has one."""
    if "vertex_direction" not in trait.data_vars:
        return names
    return names + " (" + trait["vertex_direction"].values + ")"
