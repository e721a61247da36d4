"""Comparing today's answers with those of the first release."""

import json
from functools import cache
from zipfile import ZipFile

import numpy as np

from tests.released.records import HERE, as_dataset

# Shares of a variable's largest value. Where a search for components stops depends on rounding:
# other instruction sets and seeds moved figures by up to 4e-3, and the loss by 8e-5.
SEARCHED, DIRECT, LOSS, NOISE = 1e-2, 5e-4, 3e-4, 5e-2
# These may lie near 0, or move by one shuffle in 1,000.
LEAST_MARGINS = {"cv_r_squared": 2e-3, "permutation_p_value": 1.5e-3}
# The first release added up a large sparse fit's loss in float32, with an error of 3e-6.
LEAST_MARGINS["relative_loss"] = 5e-6
# These say how an answer was reached or worded, which may change. They must only be there.
FREE = {"passes", "settings", "embedding_settings", "account", "warnings", "source"}
FREE |= {"stack", "simulation", "software_version", "format_version"}
# Corrected since: an effect is the forward pattern, and adjusted shuffles are studentised.
EFFECT = {"vertex_score", "top_vertex", "top_vertex_score", "group_sum", "group_mean"}
EFFECT |= {"top_edge_row", "top_edge_col", "top_edge_score", "stability", "resampled_cosine"}
# So is the outlier score, which now allows for a graph's size.
FREE |= {"outlier_score", "outlier"}


@cache
def figures():
    with ZipFile(HERE / "released.zip") as archive:
        return json.loads(archive.read("figures.json"))


def assert_as_released(thing, case, free=()):
    found, old = as_dataset(thing), figures()[case]
    dims = {name: list(each.dims) for name, each in found.variables.items()}
    assert_includes(dims, {name: each["dims"] for name, each in old["variables"].items()})
    assert set(found.coords) >= set(old["coords"])
    assert set(found.attrs) >= set(old["attrs"])
    if found.attrs.get("pattern") == "forward":
        free = {*free, *EFFECT}
    if json.loads(found.attrs.get("settings", "{}")).get("adjust"):
        free = {*free, "permutation_p_value"}
    share = DIRECT if _is_direct(old["attrs"]) else SEARCHED
    for name in sorted(old["variables"].keys() - FREE - set(free)):
        values, shape = old["variables"][name]["values"], old["variables"][name]["shape"]
        new, values = found[name].values, np.reshape(values, shape)
        if found[name].dims[1:2] == ("method",):
            # `joint` fits the noise of three graphs, where the path decides the optimum.
            joint = found["method"].values == "joint"
            if name.removesuffix("_by_repeat") == "auroc" and joint.any():
                assert_close(new[:, joint], values[:, joint], name, NOISE)
            # Average precision is corrected where scores are tied.
            tied = found["method"].isin(["mean", "truth"]).values
            kept = ~joint & ~(tied & name.startswith("average_precision"))
            new, values = new[:, kept], values[:, kept]
        assert_close(new, values, name, share)
    for name in sorted(old["attrs"].keys() - FREE - set(free)):
        if isinstance(old["attrs"][name], float):
            assert_close(np.array(found.attrs[name]), np.array(old["attrs"][name]), name, share)
        else:
            assert found.attrs[name] == old["attrs"][name], name


def _is_direct(attrs):
    baseline = attrs.get("method") in ("mase", "omnibus", "eigenmap", "pca")
    return baseline or attrs.get("projected") or attrs.get("kind", "collection") == "collection"


def assert_close(found, old, name, share):
    assert found.shape == old.shape, name
    if old.dtype.kind == "f":
        largest = np.abs(old[np.isfinite(old)]).max(initial=0)
        margin = largest * (LOSS if name == "relative_loss" else share)
        margin = max(margin, LEAST_MARGINS.get(name, 0))
        np.testing.assert_allclose(found, old, rtol=0, atol=margin, err_msg=name)
    else:
        assert found.tolist() == old.tolist(), name


def assert_includes(found, old):
    """Later versions may add entries."""
    assert {name: found.get(name, "is missing") for name in old} == old
