"""Whether what the analyses say beside a p-value is right: places, interactions and intervals."""

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import jointembed as je
from benchmarks import cohorts, designs
from benchmarks.series import autoregressive
from jointembed.errors import muted

RUNS = 200
FLIPS = 199
NEW_GRAPHS = 2000


def half_of_the_vertices(setup):
    """The vertices that are named when the pairs among ten of twenty rise by one deviation."""
    marks = np.arange(100) % 2
    for name, weights in (("abide", "auto"), ("abide", "raw"), ("simulated", "auto")):
        source, runs = designs.source(name), []
        pattern = np.zeros_like(source.spread)
        pattern[:10, :10] = source.spread[:10, :10]
        for seed in range(RUNS):
            deviations = source.draw(np.random.default_rng(seed), 100)
            study = designs.study(source, deviations + designs.times(marks, pattern), y=marks)
            named = _associate(study, seed, weights=weights).vertex_p_value.values <= 0.05
            runs.append({"touched": named[:10].mean(), "any untouched": named[10:].any()})
        yield {"graphs": name, "weights": weights, **pd.DataFrame(runs).mean()}


def group_by_visit(setup):
    """The voles in two random arms. In one, five regions' pairs rise after the first visit."""
    stack = np.load(setup.data / "voles/voles.npz")["z"].astype(float)
    scans = pd.read_csv(setup.data / "voles/scans.csv")
    subject, names = pd.factorize(scans["subject"])
    for size in (0, 1, 1.5):
        found = []
        for seed in range(RUNS if size else 1000):
            rng = np.random.default_rng(seed)
            arm = rng.permutation(np.resize(["control", "treated"], len(names)))[subject]
            regions = rng.permutation(stack.shape[1]) < 5
            pattern = size * np.outer(regions, regions) * np.nanstd(stack, axis=0)
            is_affected = (arm == "treated") & (scans["session"] != "1st")
            table = cohorts.table(arm=arm, session=scans["session"], subject=subject)
            graphs = stack + designs.times(is_affected, pattern)
            found.append(_associate(designs.Study(graphs, table, target="arm:session"), seed))
        yield {"deviations": size, "found": np.mean([each.p_value <= 0.05 for each in found])}


def series_power(setup):
    """80 graphs that follow two AR(1) loadings, of which the first explains half of the target."""
    runs = []
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        h, loadings = rng.normal(size=(10, 2)), autoregressive(rng, 0.8, 80, 2)
        noise = rng.normal(size=(80, 10, 10))
        stack = np.einsum("tk,ik,jk->tij", loadings, h, h) + noise + noise.mT
        y = loadings[:, 0] + autoregressive(rng, 0.8, 80)
        study = designs.Study(stack, cohorts.table(y=y, time=np.arange(80)))
        options = {"covariates": study.covariates, "permutations": FLIPS, "seed": seed}
        regression = je.regress(stack, "y", weights="raw", **options)
        runs.append({"associate": _associate(study, seed).p_value, "regress": regression.p_value})
    yield dict((pd.DataFrame(runs).astype(float) <= 0.05).mean())


def effect_sizes(setup):
    """Whether the intervals of effects hold the planted truth, in 50 against 50 graphs."""
    marks = np.arange(100) % 2
    upper = np.triu_indices(designs.VERTICES, 1)
    for name in ("abide", "simulated"):
        source = designs.source(name)
        for size in (0, 0.1, 0.3, 1):
            runs = []
            for seed in range(RUNS):
                rng = np.random.default_rng(seed)
                pattern = size * source.pattern(rng)
                graphs = source.draw(rng, 100) + designs.times(marks, pattern)
                found = _associate(designs.study(source, graphs, y=marks), seed, weights="raw")
                # The target's standard deviation is ½, and a pair's includes the effect.
                moves = (pattern / 2 / source.spread.clip(min=1e-9))[upper] ** 2
                truth = np.sqrt(np.mean(moves / (1 + moves)))
                low, high = found.effect_size_interval.values
                top = found.isel(edge_rank=slice(10))
                planted = pattern[top.edge_row, top.edge_col]
                least, most = top.edge_effect_interval.values.T
                runs.append(
                    {
                        "true": truth**2,
                        "estimate": float(found.mean_squared_effect),
                        "covered": low <= truth <= high,
                        "top edges covered": np.mean((least <= planted) & (planted <= most)),
                    }
                )
            yield {"graphs": name, "size": size, **pd.DataFrame(runs).mean()}


def coverage(setup):
    """How often a 95% interval holds the score that the stored model gets on 2,000 new graphs."""
    cases = {
        "50 against 50, no effect": (0.5, 0),
        "50 against 50": (0.5, 0.15),
        "5 against 95, no effect": (0.05, 0),
        "5 against 95": (0.05, 0.3),
        "a number, no effect": (None, 0),
        "a number": (None, 0.1),
    }
    for name, (share, size) in cases.items():
        runs = [_covers(share, size, seed) for seed in range(RUNS)]
        yield {"study": name, **pd.DataFrame(runs).mean()}


def _covers(share, size, seed):
    """One study of 100 simulated graphs. Its target is a number, unless a `share` is in a class."""
    source, rng = designs.source("simulated"), np.random.default_rng(seed)
    pattern = size * source.pattern(rng)

    def draw(count):
        y = rng.normal(size=count) if share is None else np.arange(count) < share * count
        deviations = source.draw(rng, count) + designs.times(y, pattern)
        return designs.study(source, deviations, y=y, age=y + rng.normal(size=count))

    study, new = draw(100), draw(NEW_GRAPHS)
    verb, name = (je.regress, "cv_r_squared") if share is None else (je.classify, "auroc")
    options = {"covariates": study.covariates, "weights": "raw", "permutations": 0, "seed": seed}
    plain = verb(study.stack, "y", **options)
    adjusted = verb(study.stack, "y", adjust="age", **options)

    def true_score(model, stack):
        with muted():
            found = je.predict(model, stack, covariates=new.covariates)
        if share is None:
            return r2_score(new.covariates["y"], found.predicted)
        return roc_auc_score(new.covariates["y"], found.probability[:, 1])

    # Given the same graph for everybody, a model has only its covariates to go by.
    alike = np.broadcast_to(study.stack.mean(axis=0), new.stack.shape)
    truth = true_score(plain, new.stack)
    gain = true_score(adjusted, new.stack) - true_score(adjusted, alike)
    low, high = plain[f"{name}_interval"].values
    least, most = adjusted[f"{name}_gain_interval"].sel(baseline="covariates").values
    return {
        "true score": truth,
        "estimate": float(plain[name]),
        "covered": low <= truth <= high,
        "true gain": gain,
        "gain covered": least <= gain <= most,
    }


def _associate(study, seed, **options):
    options |= {"covariates": study.covariates, "permutations": FLIPS, "seed": seed}
    with muted():
        return je.associate(study.stack, study.target, **options).isel(target=0)
