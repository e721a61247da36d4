"""`changes` on series with a known truth, beside what one would otherwise do."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit, ndtr
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import jointembed as je
from benchmarks.series import (
    HOLIDAYS,
    HURRICANES,
    airports,
    autoregressive,
    bikes,
    chances,
    college,
    draw,
    school,
)

RUNS, SHUFFLES, COLLEGE_RUNS = 200, 199, 6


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


def _bursts(rng, m, **design):
    return draw(rng, chances(rng, m, **design) * rng.gamma(0.2, 15, (m, 45, 45)), counts=True)


def _busy_vertices(rng, m):
    """Each vertex is more or less active in each snapshot."""
    activity = rng.gamma(2, 0.5, (m, 45, 1))
    return draw(rng, 3 * chances(rng, m) * activity * activity.mT, counts=True)


def _hubs(rng, volumes, **design):
    sizes = rng.lognormal(0, 0.8, (45, 1))
    means = chances(rng, len(volumes), volumes=volumes, **design) * sizes * sizes.T
    return draw(rng, means, counts=True)


def _thin_weeks(rng):
    """Seven snapshots have about five edges, and three of those come in a row."""
    volumes = np.full(40, 3.0)
    volumes[[*rng.choice(40, 4), 20, 21, 22]] = 0.035
    return _counts(rng, volumes)


def _weekly(rng, m, bursty=False, **design):
    """Two days in seven are quieter, and have next to no communities."""
    weekends = 0.35 * chances(rng, m, within=0.1, between=0.15, **design)
    means = np.where((np.arange(m) % 7 >= 5)[:, None, None], weekends, chances(rng, m, **design))
    if bursty:
        means = means * rng.gamma(0.5, 2, means.shape)
    return draw(rng, 4 * means, counts=True)


def _with_turnover(rng, stack):
    """Nine vertices join at one time, and nine leave at another."""
    joining, leaving = rng.permutation(45)[:18].reshape(2, 9)
    stack[:8, joining] = stack[:8, :, joining] = np.nan
    stack[20:, leaving] = stack[20:, :, leaving] = np.nan
    return stack


def _lasting(rng, means, phi):
    """Edges that mostly last from one snapshot to the next, but follow a change at once."""
    upper = np.triu(ndtr(autoregressive(rng, phi, *means.shape)) < means, 1)
    return (upper | upper.mT).astype(np.float32)


def _symmetric(stack):
    return np.triu(stack, 1) + np.triu(stack, 1).mT


def _correlations(rng, m):
    """Those of 100 samples, of 30 signals with three sources."""
    mixing = rng.normal(size=(3, 30))
    signals = rng.normal(size=(m, 100, 3)) @ mixing + 2 * rng.normal(size=(m, 100, 30))
    return np.array([np.corrcoef(each.T) for each in signals])


def _beside_anomaly(rng):
    stack, order = draw(rng, chances(rng, 30, changes=[12])), rng.permutation(45)
    stack[14] = stack[14][order][:, order]
    return stack


# How to draw each series. None of these changes.
STEADY = {
    "independent": lambda r: draw(r, chances(r, 30)),
    "AR 0.9 loadings": lambda r: draw(r, chances(r, 20, phi=0.9)),
    "AR 0.9 loadings, little noise": lambda r: _wandering(r, 25, 0.9),
    "edges persist at 0.5": lambda r: draw(r, chances(r, 30), 0.5),
    "edges persist at 0.9": lambda r: draw(r, chances(r, 25), 0.9),
    "AR 0.6 latent positions": lambda r: _latent(r, 40, 0.6),
    "AR 0.9 latent positions": lambda r: _latent(r, 40, 0.9),
    "AR 0.8 volume": lambda r: draw(r, chances(r, 30, volumes=_volumes(r, 30, 0.8))),
    "volume steps by 2.5": lambda r: draw(r, chances(r, 30, volumes=np.repeat([1, 2.5], 15))),
    "hubs, volume steps by 4": lambda r: _hubs(r, np.repeat([2.0, 8], 15)),
    "lognormal volume": lambda r: _counts(r, r.lognormal(0, 1.5, 40)),
    "hubs, lognormal volume": lambda r: _hubs(r, r.lognormal(1, 1, 40)),
    "thin snapshots": _thin_weeks,
    "sparse counts": lambda r: _counts(r, np.full(40, 0.1)),
    "bursty counts": lambda r: _bursts(r, 40),
    "bursty vertices": lambda r: _busy_vertices(r, 40),
    "weekly cycle": lambda r: _weekly(r, 56),
    "weekly cycle, bursty": lambda r: _weekly(r, 35, bursty=True),
    "members come and go": lambda r: _with_turnover(r, _hubs(r, np.full(30, 3.0))),
    "members come and go, drift": lambda r: _with_turnover(r, _latent(r, 30, 0.9)),
    "lognormal weights": lambda r: _symmetric(r.lognormal(0, 1.5, (30, 45, 45)) * chances(r, 30)),
    "correlations": lambda r: _correlations(r, 30),
    "weekly cycle, three weeks": lambda r: _weekly(r, 21),
    "6 snapshots": lambda r: draw(r, chances(r, 6)),
    "8 snapshots": lambda r: draw(r, chances(r, 8)),
    "8 snapshots, bursty": lambda r: _bursts(r, 8),
}
# The changes of each, and how to draw it.
PLANTED = {
    "one change": ([12], lambda r: draw(r, chances(r, 30, changes=[12]))),
    "AR 0.9 loadings": ([12], lambda r: draw(r, chances(r, 30, changes=[12], phi=0.9))),
    "edges persist at 0.9": ([12], lambda r: _lasting(r, chances(r, 30, changes=[12]), 0.9)),
    "bursty counts": ([12], lambda r: _bursts(r, 30, changes=[12])),
    "hubs, volume steps too": ([15], lambda r: _hubs(r, np.repeat([6.0, 2], 15), changes=[15])),
    "weekly cycle": ([30], lambda r: _weekly(r, 56, changes=[30])),
    "members come and go": ([12], lambda r: _with_turnover(r, _counts(r, [3] * 30, changes=[12]))),
    "anomaly beside": ([12], _beside_anomaly),
    "three changes": ([10, 18, 30], lambda r: draw(r, chances(r, 40, changes=[10, 18, 30]))),
    "a regime of three": ([20, 23], lambda r: _counts(r, np.full(40, 3.0), changes=[20, 23])),
    "one faint change": ([12], lambda r: draw(r, chances(r, 30, changes=[12], moved=2))),
    "10 snapshots": ([5], lambda r: draw(r, chances(r, 10, changes=[5]))),
}


def steady_series(setup):
    """The share of steady series with any false finding, beside two segmentations of the graphs."""
    for name, make in STEADY.items():
        runs = []
        for seed in range(RUNS):
            rng = np.random.default_rng([2, seed])
            result = je.changes(stack := make(rng))
            found = {kind: result[kind].any().item() for kind in _FINDINGS}
            found["cycle"] = result.attrs["period"] > 1
            runs.append(found | {peer: bool(at) for peer, at in _by_peers(stack, rng).items()})
        yield {"series": name, **pd.DataFrame(runs).mean()}


_FINDINGS = ("change", "anomaly", "vertex_anomaly")


def change_points(setup):
    """The share of series whose changes are exactly the planted ones."""
    for name, (truth, make) in PLANTED.items():
        runs = []
        for seed in range(RUNS):
            rng = np.random.default_rng([2, seed])
            result = je.changes(stack := make(rng))
            found = {"changes": np.flatnonzero(result["change"]).tolist()} | _by_peers(stack, rng)
            runs.append({method: places == truth for method, places in found.items()})
        yield {"series": name, **pd.DataFrame(runs).mean()}


def intervals(setup):
    """How often the interval has the date, for changes so faint that the date is often wrong."""
    runs = []
    for seed in range(2 * RUNS):
        rng = np.random.default_rng([3, seed])
        result = je.changes(_counts(rng, np.full(48, 0.5), changes=[24], moved=3))
        found = result.isel(event=result["event_kind"] == "change")
        if found.sizes["event"] == 1:
            earliest, latest = found["event_earliest"].item(), found["event_latest"].item()
            exact, covered = found["event_graph"].item() == 24, earliest <= 24 <= latest
            runs.append({"exact": exact, "covered": covered, "width": latest - earliest + 1})
    yield {"found": len(runs) / (2 * RUNS), **pd.DataFrame(runs).mean()}


def _by_peers(stack, rng):
    """Both segment the first five principal axes of the graphs' root shares."""
    weights = np.nan_to_num(stack.reshape(len(stack), -1)).clip(min=0)
    shares = np.sqrt(weights / weights.sum(axis=1, keepdims=True).clip(min=1e-9))
    centred = shares - shares.mean(axis=0)
    values, vectors = np.linalg.eigh(centred @ centred.T)
    scores = vectors[:, -5:] * np.sqrt(values[-5:])
    return {"free shuffles": _by_shuffles(scores, rng)} | _by_ruptures(scores)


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
    """The power for planted anomalies, and whether the score follows a snapshot's size."""
    for name, make in {
        "binary": lambda rng: draw(rng, chances(rng, 30)),
        "bursty counts": lambda rng: _bursts(rng, 30),
        "weekly cycle": lambda rng: _weekly(rng, 56),
    }.items():
        runs = []
        for seed in range(RUNS // 2):
            rng = np.random.default_rng([4, seed])
            stack, order = make(rng), rng.permutation(45)
            stack[9] = stack[9][order][:, order]
            # One vertex gains three times the mean strength, spread over all others.
            gained = rng.poisson(3 * stack[21].mean(), 45) * (np.arange(45) != 20)
            stack[21, 20] += gained
            stack[21, :, 20] += gained
            result = je.changes(stack)
            flags = {"relabelled": result["anomaly"][9], "hub's snapshot": result["anomaly"][21]}
            flags["hub"] = result["vertex_anomaly"][21, 20]
            flags["hub is first"] = result["vertex_anomaly_score"][21].argmax("vertex") == 20
            runs.append({key: flag.item() for key, flag in flags.items()})
        yield {"figure": f"flagged: {name}", **pd.DataFrame(runs).mean()}

    on_top = []
    for seed in range(100, 100 + COLLEGE_RUNS):
        weeks = np.random.default_rng(seed).choice(28, 3, replace=False)
        scores = je.changes(college(setup.data, seed % 2 == 1, weeks, seed))["anomaly_score"].values
        on_top += list(scores[weeks] > np.delete(scores, weeks).max())
    yield {"figure": "on top: college", "relabelled": np.mean(on_top)}

    for name, counts in (("binary", False), ("counts", True)):
        runs = []
        for seed in range(30):
            rng = np.random.default_rng(seed)
            volumes = _volumes(rng, 100, 0) ** (1 + counts)
            fit = je.embed(stack := draw(rng, chances(rng, 100, volumes=volumes), counts=counts))
            scores = _scores_of_fit(fit) | {"changes": je.changes(stack)["anomaly_score"]}
            runs.append({key: spearmanr(values, volumes)[0] for key, values in scores.items()})
        yield {"figure": f"largest correlation: {name}", **pd.DataFrame(runs).abs().max()}
    fit = je.embed(je.import_graphs(setup.data / "euair/EUAirTransportation_multiplex.edges"))
    sizes = fit["total_weight"]
    correlations = {key: spearmanr(values, sizes)[0] for key, values in _scores_of_fit(fit).items()}
    yield {"figure": "correlation: euair", **correlations}


def _scores_of_fit(fit):
    outliers = je.interpret(fit, resamples=0)["outlier_score"]
    return {"interpret": outliers.values, "residual": fit["residual"].values}


def real_series(setup):
    """Known events in `airports`, `bikes` and `school`."""
    graphs = airports(setup.data)
    result = je.changes(graphs)
    yield {"figure": "airports: changes", "value": _dates(result, "change")}
    april = result.isel(event=result["event_graph"] == "2020-04").isel(event=0)
    listed = set(zip(april["top_edge_row"].values, april["top_edge_col"].values, strict=True))
    flights = graphs.to_xarray().load()
    start = graphs.ids.get_loc("2020-04")
    for months in (3, 12):
        after, before = flights[start : start + months], flights[start - months : start]
        sizes = abs(after.mean("graph") - before.mean("graph")).to_series()
        shared = len(listed & set(sizes.nlargest(10).index))
        yield {"figure": f"airports: among the top ten over {months} months", "value": shared}
    scores = result["vertex_anomaly_score"].to_pandas()
    ranks = scores.rank(axis=1, ascending=False)
    for airport, month in HURRICANES:
        is_flagged = result["vertex_anomaly"].sel(graph=month, vertex=airport).item()
        value = f"rank {ranks.loc[month, airport]:.0f}, {'' if is_flagged else 'not '}flagged"
        yield {"figure": f"airports: {airport} in {month}", "value": value}

    result = je.changes(bikes(setup.data))
    days = result["time"].to_index()
    is_holiday, is_weekend = days.isin(HOLIDAYS), days.day_of_week >= 5
    precision = average_precision_score(is_holiday, result["anomaly_score"])
    yield {"figure": "bikes: average precision for holidays", "value": f"{precision:.2f}"}
    for name, mask in {
        "holidays": is_holiday,
        "weekend days": is_weekend,
        "other days": ~is_holiday & ~is_weekend,
    }.items():
        for kind in ("anomaly", "volume_anomaly"):
            yield {
                "figure": f"bikes: {kind}, {name}",
                "value": _dates(result.isel(graph=mask), kind),
            }
    yield {"figure": "bikes: changes", "value": _dates(result, "change")}

    for every in ("1h", "20min"):
        result = je.changes(school(setup.data, every))
        for kind in ("change", "anomaly"):
            yield {"figure": f"school by {every}: {kind}", "value": _dates(result, kind)}


def _dates(result, kind):
    return " ".join(result["graph"].values[result[kind].values])


def long_series(setup):
    """CPU seconds and peak memory of `changes`, as the snapshots and the edges grow."""
    for m in (1000, 10_000):
        rng, truth = np.random.default_rng(0), np.arange(100, m, 100)
        yield _cost(je.as_graphs(draw(rng, chances(rng, m, changes=truth))), truth)
    for n in (10_000, 100_000):
        yield _cost(_large_sparse(np.random.default_rng(0), n), [20])


def _large_sparse(rng, n):
    """40 snapshots with 3 n edges, in three communities. A tenth of the vertices move at 20."""
    graphs = []
    for t in range(40):
        labels = (np.arange(n) + (t >= 20) * (np.arange(n) < n // 10)) % 3
        members = np.argsort(labels, kind="stable")
        sources = rng.integers(n, size=3 * n)
        within = (labels[sources] + rng.random(3 * n)) * (n // 3)
        targets = np.where(rng.random(3 * n) < 0.8, members[within.astype(int)], sources[::-1])
        edges = sp.coo_array((np.ones(3 * n, np.float32), (sources, targets)), (n, n)).tocsr()
        graphs.append(edges + edges.T)
    return je.as_graphs(graphs)


def _cost(graphs, truth):
    start = time.process_time()
    found = np.flatnonzero(je.changes(graphs)["change"])
    seconds = time.process_time() - start
    tracemalloc.start()
    je.changes(graphs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row = {"snapshots": len(graphs), "vertices": graphs.n_vertices, "seconds": seconds}
    row |= {"peak MB": peak / 1e6, "planted": len(truth), "found": len(found)}
    return row | {"exact": np.isin(found, truth).sum()}
