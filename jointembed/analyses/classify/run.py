"""How well does the embedding tell classes apart, on graphs that it was not fitted to?"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from jointembed import progress
from jointembed.analyses.classify.settings import ClassifySettings
from jointembed.analyses.inference import resampling
from jointembed.analyses.inference.analysis import predict
from jointembed.analyses.inference.refitting import Refitter
from jointembed.analyses.inference.sample import Sample
from jointembed.analyses.request import Request, takes
from jointembed.errors import InputError, listing
from jointembed.runner import Runner
from jointembed.store.results import ResultOrPath

# The confusion table, and logistic regression's scores, grow with the classes times the graphs.
_MOST_CLASSES = 1000
_SHUFFLES_IN_TASK = 25
_JITTER = 1e-7


@takes(ClassifySettings)
def classify(fit: ResultOrPath, target: str, *, graphs: Any = None, **options: Any) -> xr.Dataset:
    """Predict the covariate `target` from the features, by cross-validation.

    The result holds `accuracy`, `p_value`, `predicted(graph)` and the table `confusion`. The folds
    refit the embedding on its stored collection. Pass `graphs` if that has moved, or was never
    stored.

    >>> int(je.classify(fit, "kind")["confusion"].sum())
    24
    """
    request = Request(ClassifySettings, {"target": target, **options})
    return predict(request, "classification", _classification, fit, graphs)


def _classification(sample: Sample, settings: ClassifySettings, refitter: Refitter) -> xr.Dataset:
    classes, names = _classes(sample, settings)
    by_subject = resampling.subject_values(classes, sample.subjects)
    folds = resampling.deal_folds(sample.subjects, settings.folds, settings.seed, by_subject)
    shuffles = resampling.Shuffles(classes, sample.subjects, settings.seed, folds)
    classifiers = _Classifiers(classes, folds, shuffles, refitter.runner, settings.seed)
    run = classifiers.logistic if settings.classifier == "logistic" else classifiers.nearest

    predicted, shuffled = run(refitter.features_by_fold(sample, folds), settings.n_permutations)
    by_weight, _ = run([sample.total_weight] * (folds.max() + 1), 0)
    result = xr.Dataset(
        {
            "accuracy": np.mean(predicted == classes),
            "p_value": resampling.permutation_p_value(np.sum(predicted == classes), shuffled),
            "total_weight_accuracy": np.mean(by_weight == classes),
            "majority_accuracy": np.bincount(classes).max() / len(classes),
            "predicted": ("graph", names[predicted]),
            "observed": ("graph", names[classes]),
            "fold": ("graph", folds + 1),
        },
        attrs={"permutations": settings.n_permutations},
    )
    if len(names) <= _MOST_CLASSES:
        counts = np.zeros((len(names), len(names)), int)
        np.add.at(counts, (classes, predicted), 1)
        dims = "observed_class", "predicted_class"
        result["confusion"] = xr.DataArray(counts, dict.fromkeys(dims, names), dims)
    return sample.label(result)


def _classes(sample: Sample, settings: ClassifySettings) -> tuple[np.ndarray, np.ndarray]:
    """Each graph's class as a number, and the classes' names."""
    classes, index = pd.factorize(sample.varying(settings.target), sort=True)
    names = index.to_numpy()
    if names.dtype.kind == "f" and np.all(np.abs(names) < 2**53) and not np.any(names % 1):
        names = names.astype(int)  # whole numbers, which an empty cell had turned into floats
    alone = names[pd.Series(sample.subjects).groupby(classes).nunique() == 1]
    if len(alone):
        unit = f"one {settings.group}" if settings.group else "one graph"
        if names.dtype.kind == "f":
            remedy = "For a measurement, use `jointembed regress`."
        elif settings.group and len(alone) == len(names):
            remedy = "To match a subject's scans, leave out --group."
        else:
            remedy = "Merge such classes, or empty their cells to leave those graphs out."
        raise InputError(
            f"'{settings.target}' has classes of only {unit} ({listing(alone, 4)}), which cannot "
            f"be both learnt and tested. {remedy}"
        )
    if settings.classifier == "logistic" and len(names) > _MOST_CLASSES:
        raise InputError(
            f"'{settings.target}' has {len(names):,} classes, and logistic regression takes up "
            f"to {_MOST_CLASSES:,}. Use --classifier nearest."
        )
    return classes, names


@dataclass(frozen=True)
class _Classifiers:
    """Each classifier gives the held-out predictions, and how many are right in each shuffle."""

    classes: np.ndarray
    folds: np.ndarray
    shuffles: resampling.Shuffles
    runner: Runner
    seed: int

    def nearest(
        self, features_by_fold: Iterable[np.ndarray], n_shuffles: int
    ) -> tuple[np.ndarray, np.ndarray]:
        # Neighbours do not depend on the classes, so one search serves every shuffle.
        neighbours, rng = np.empty_like(self.classes), np.random.default_rng(self.seed)
        for fold, features in enumerate(features_by_fold):
            held_out = self.folds == fold
            centred = features - features.mean(axis=0)
            # Ties, as between edge counts, must not go to whichever graph is stored first.
            centred += _JITTER * (centred.std() or 1) * rng.random(centred.shape)
            search = NearestNeighbors(n_neighbors=1).fit(centred[~held_out])
            found = search.kneighbors(centred[held_out], return_distance=False)[:, 0]
            neighbours[held_out] = np.flatnonzero(~held_out)[found]
        right = np.empty(n_shuffles, int)
        for number in range(n_shuffles):
            progress.report("shuffles", number, n_shuffles)
            shuffled = self.classes[self.shuffles[number]]
            right[number] = np.sum(shuffled[neighbours] == shuffled)
        return self.classes[neighbours], right

    def logistic(
        self, features_by_fold: Iterable[np.ndarray], n_shuffles: int
    ) -> tuple[np.ndarray, np.ndarray]:
        predicted, right = np.empty_like(self.classes), np.zeros(n_shuffles, int)
        starts = range(0, n_shuffles, _SHUFFLES_IN_TASK)
        batches = [range(n_shuffles)[at : at + _SHUFFLES_IN_TASK] for at in starts]
        for fold, features in enumerate(features_by_fold):
            held_out = self.folds == fold
            scaled = StandardScaler().fit(features[~held_out]).transform(features)
            predicted[held_out] = _logistic(scaled, self.classes, held_out)
            count = partial(_count_right, scaled, self.classes, held_out, self.shuffles)
            counts = self.runner.map(count, batches, f"shuffles in fold {fold + 1}")
            right += np.array([number for batch in counts for number in batch], int)
        return predicted, right


def _logistic(features: np.ndarray, classes: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    known = classes[~held_out]
    if known.min() == known.max():
        return np.full(held_out.sum(), known[0])
    model = LogisticRegression(max_iter=1000).fit(features[~held_out], known)
    return model.predict(features[held_out])


def _count_right(
    features: np.ndarray,
    classes: np.ndarray,
    held_out: np.ndarray,
    shuffles: resampling.Shuffles,
    numbers: range,
) -> list[int]:
    shuffled = (classes[shuffles[number]] for number in numbers)
    return [np.sum(_logistic(features, each, held_out) == each[held_out]) for each in shuffled]
