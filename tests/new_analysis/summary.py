import xarray as xr


def summary(result: xr.Dataset) -> str:
    return f"Mean norm: {float(result['norm'].mean()):.4g}"
