"""`changes` on series with a known truth, beside what one would otherwise do."""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import spearmanr

import jointembed as je
from benchmarks.series import autoregressive, chances, college, draw

RUNS, SHUFFLES, COLLEGE_RUNS = 100, 199, 6


def _volumes(rng, m, phi):
    return np.exp(0.5 * autoregressive(rng, phi, m)).clip(max=3)


def _wandering(rng, m, phi):
    """Weighted graphs with little noise, so that the loadings' own drift is all there is."""
    h = np.abs(rng.normal(size=(30, 3)))
    noise = rng.normal(0, 0.1, (m, 30, 30))
    return np.einsum("tk,ik,jk->tij", 5 + autoregressive(rng, phi, m, 3), h, h) + noise + noise.mT


def _latent(rng, m, phi):
    """Every vertex wanders in the plane, so that no few components last."""
    places = autoregressive(rng, phi, m, 45, 2)
    return draw(rng, expit(places @ places.mT - 2))


def _counts(rng, volumes, **design):
    return draw(rng, chances(rng, len(volumes), volumes=volumes, **design), counts=True)


def _bursts(rng, m):
    return draw(rng, chances(rng, m) * rng.gamma(0.2, 15, (m, 45, 45)), counts=True)


def _beside_anomaly(rng):
    stack, order = draw(rng, chances(rng, 30, changes=[12])), rng.permutation(45)
    stack[14] = stack[14][order][:, order]
    return stack


# Each name's changes, and how to draw its graphs.
SERIES = {
    "independent": ([], lambda r: draw(r, chances(r, 30))),
    "AR 0.9 loadings": ([], lambda r: draw(r, chances(r, 20, phi=0.9))),
    "AR 0.9 loadings, little noise": ([], lambda r: _wandering(r, 25, 0.9)),
    "edges persist at 0.9": ([], lambda r: draw(r, chances(r, 25), 0.9)),
    "AR 0.8 volume": ([], lambda r: draw(r, chances(r, 30, volumes=_volumes(r, 30, 0.8)))),
    "volume steps by 2.5": ([], lambda r: draw(r, chances(r, 30, volumes=np.repeat([1, 2.5], 15)))),
    "lognormal volume": ([], lambda r: _counts(r, r.lognormal(0, 1.5, 40))),
    "sparse counts": ([], lambda r: _counts(r, np.full(40, 0.1))),
    "bursty counts": ([], lambda r: _bursts(r, 40)),
    "AR 0.6 latent positions": ([], lambda r: _latent(r, 40, 0.6)),
    "AR 0.9 latent positions": ([], lambda r: _latent(r, 40, 0.9)),
    "8 snapshots": ([], lambda r: draw(r, chances(r, 8))),
    "one change": ([12], lambda r: draw(r, chances(r, 30, changes=[12]))),
    "one change, AR 0.9": ([12], lambda r: draw(r, chances(r, 30, changes=[12], phi=0.9))),
    "one change, anomaly beside": ([12], _beside_anomaly),
    "three changes": ([10, 18, 30], lambda r: draw(r, chances(r, 40, changes=[10, 18, 30]))),
    "one faint change": ([12], lambda r: draw(r, chances(r, 30, changes=[12], moved=2))),
    "one change in 10 snapshots": ([5], lambda r: draw(r, chances(r, 10, changes=[5]))),
}


def change_points(setup):
    """The share of 100 runs whose changes are exactly the planted ones, at d = 10 for a true 3."""
    warnings.simplefilter("ignore", je.JointEmbedWarning)
    for name, (truth, make) in SERIES.items():
        runs = []
        for seed in range(RUNS):
            rng = np.random.default_rng([1, seed])
            fit = je.embed(stack := make(rng))
            result = je.changes(fit, graphs=stack)
            found = {"changes": np.flatnonzero(result["change"]).tolist()}
            found |= {"free shuffles": _by_shuffles(fit["features"].values, rng)}
            found |= _by_ruptures(fit["features"].values)
            right = {method: places == truth for method, places in found.items()}
            runs.append(right | {"an anomaly is flagged": bool(result["anomaly"].any())})
        yield {"series": name, **pd.DataFrame(runs).mean()}


def _by_shuffles(values, rng, start=0):
    """Binary segmentation by the largest CUSUM, tested at 5% against free shuffles."""
    m, k = len(values), np.arange(3, len(values) - 2)
    if not len(k):
        return []
    orders = [np.arange(m), *(rng.permutation(m) for _ in range(SHUFFLES))]
    sums = (values - values.mean(axis=0))[orders].cumsum(axis=1)[:, k - 1]
    gains = (sums**2).sum(axis=2) / (k * (m - k))
    if np.mean(gains.max(axis=1) >= gains[0].max()) > 0.05:
        return []
    at = int(k[gains[0].argmax()])
    before, after = (
        _by_shuffles(values[:at], rng, start),
        _by_shuffles(values[at:], rng, start + at),
    )
    return [*before, start + at, *after]


def _by_ruptures(values):
    """PELT with the BIC penalty, in units of the steps, if ruptures is installed."""
    try:
        import ruptures
    except ImportError:
        return {}
    m, d = values.shape
    standard = values / np.diff(values, axis=0).std(axis=0) * np.sqrt(2)
    found = ruptures.Pelt("l2", min_size=3, jump=1).fit_predict(standard, (d + 1) * np.log(m))
    return {"ruptures": found[:-1]}


def anomalies(setup):
    """Relabelled weeks of `college` that outrank all others, and rank correlations with size."""
    warnings.simplefilter("ignore", je.JointEmbedWarning)
    fits = {"default": {}, "log weights": {"weights": "log"}, "poisson": {"loss": "poisson"}}
    for name, options in fits.items():
        runs = []
        for seed in range(100, 100 + COLLEGE_RUNS):
            weeks = np.random.default_rng(seed).choice(28, 3, replace=False)
            graphs = college(setup.data, seed % 2 == 1, weeks, seed)
            scores = _scores(je.embed(graphs, **options), graphs)
            runs.append(
                {k: np.mean(v[weeks] > np.delete(v, weeks).max()) for k, v in scores.items()}
            )
        yield {"figure": f"on top: college, {name}", **pd.DataFrame(runs).mean()}
    for name, counts in (("binary", False), ("counts", True)):
        runs = []
        for seed in range(30):
            rng = np.random.default_rng(seed)
            volumes = _volumes(rng, 100, 0) ** (1 + counts)
            fit = je.embed(stack := draw(rng, chances(rng, 100, volumes=volumes), counts=counts))
            runs.append({k: spearmanr(v, volumes)[0] for k, v in _scores(fit, stack).items()})
        yield {"figure": f"mean correlation: {name}", **pd.DataFrame(runs).mean()}
        yield {"figure": f"largest correlation: {name}", **pd.DataFrame(runs).abs().max()}

    layers = je.import_graphs(setup.data / "euair/EUAirTransportation_multiplex.edges")
    for name in ("raw", "centred"):
        fit = je.embed(layers, center=name == "centred")
        scores = {"interpret": je.interpret(fit, resamples=0)["outlier_score"]}
        scores["residual"] = fit["residual"]
        correlations = {k: spearmanr(v, fit["total_weight"])[0] for k, v in scores.items()}
        yield {"figure": f"correlation: euair, {name}", **correlations}


def _scores(fit, graphs):
    return {
        "changes": je.changes(fit, graphs=graphs)["anomaly_score"].values,
        "without the graphs": je.changes(fit)["anomaly_score"].values,
        "interpret": je.interpret(fit, resamples=0)["outlier_score"].values,
        "residual": fit["residual"].values,
    }


def long_series(setup):
    """CPU seconds of `changes`, with a change every 100 snapshots of 45 vertices."""
    warnings.simplefilter("ignore", je.JointEmbedWarning)
    for m in (1000, 10_000):
        rng, truth = np.random.default_rng(0), np.arange(100, m, 100)
        fit = je.embed(stack := draw(rng, chances(rng, m, changes=truth)))
        start = time.process_time()
        found = np.flatnonzero(je.changes(fit, graphs=stack)["change"])
        row = {"snapshots": m, "seconds": time.process_time() - start, "planted": len(truth)}
        yield row | {"found": len(found), "exact": np.isin(found, truth).sum()}
