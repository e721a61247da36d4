import numpy as np
import xarray as xr


def test_simulate_embed_project_and_info(cli, tmp_path):
    cli("simulate", "mreg", "--graphs", 30, "--vertices", 25, "-d", 2, "-o", "graphs.zarr")
    embedded = cli("embed", "graphs.zarr", "-d", 2, "--center", "-o", "fit.zarr")
    cli("project", "fit.zarr", "graphs.zarr", "-o", "again.zarr")

    fit, again = (xr.open_zarr(tmp_path / name) for name in ("fit.zarr", "again.zarr"))
    np.testing.assert_allclose(again.loadings, fit.loadings, atol=1e-4)
    assert f"{fit.relative_loss:.3f}"[:4] in embedded.stdout
    assert cli("info", "fit.zarr").stdout == embedded.stdout

    assert "--overwrite" in cli("embed", "graphs.zarr", "-o", "fit.zarr", fails=True).stderr
    refused = cli("embed", "graphs.zarr", "-d", 99, "-o", "large.zarr", fails=True)
    assert "-d 25 or less" in refused.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "again.zarr",
        "fit.zarr",
        "graphs.zarr",
    ]
