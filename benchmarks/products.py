"""`associate`, and `regress` from all pairs, beside the matrix products that they are made of.

Both sides are processor seconds on one core, and the products are in float32, as ours are.
Each is timed on its own, as a single call of the best shape, and counted as often as it is needed.
A kernel counts as a general product. Eigendecompositions and ridge's own products do not count.
"""

import time

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import jointembed as je
from benchmarks import cohorts, workloads
from benchmarks.measure import in_new_process

CASES = (2000, 200), (200, 500)
SHUFFLES, FOLDS = 1000, 10
LANCZOS_STEPS = 20
MOST_IN_COVARIANCE = 1000


def products(setup):
    """Planted binary graphs in memory: 1,000 shuffles of `associate`, and 10 folds of `regress`."""
    return in_new_process(_on_one_core)


def _on_one_core():
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    return list(_cases())


def _cases():
    for m, n in CASES:
        stack = workloads.planted(m, n)
        trait = stack[:, 0, :20].sum(axis=1) + np.random.default_rng(0).normal(size=m)
        yield from _rows(stack, cohorts.table(y=trait))


def _rows(stack, covariates):
    m, n, _ = stack.shape
    pairs = np.ascontiguousarray(stack[:, *np.triu_indices(n, 1)])
    verbs = {
        "associate": (je.associate, {"permutations": SHUFFLES}, 3, _of_associate),
        "regress": (je.regress, {"folds": FOLDS}, 1, _of_regress),
    }
    for name, (verb, options, repeats, bare) in verbs.items():
        with threadpool_limits(1):
            verb(stack[:40, :20, :20], "y", covariates=covariates[:40])  # loads the libraries
            ours = _seconds(repeats, verb, stack, "y", covariates=covariates, **options)
            theirs = bare(stack, pairs)
        figures = {"seconds": ours, "products": theirs, "ratio": ours / theirs}
        yield {"verb": name, "m": m, "n": n, **figures}


def _of_associate(stack, pairs):
    """The effect graphs, C, and each Lanczos step's two products with T and four with W."""
    (m, n, _), count = stack.shape, SHUFFLES + 1
    mixing, vectors = np.ones((count, m), np.float32), np.ones((count, n), np.float32)
    # An effect graph stays in the cache for all its steps, so one matrix stands for them all.
    with_effects = _seconds(3, np.matmul, stack[0], vectors[..., None])
    step = 2 * with_effects + 4 * _seconds(3, np.matmul, vectors, stack[0])
    return _seconds(3, np.matmul, mixing, pairs) + _covariance(stack) + LANCZOS_STEPS * step


def _of_regress(stack, pairs):
    """In each fold, the whitened kernel and the plain one. Then the first again, of all graphs."""

    def kernel(count):
        return _seconds(2, np.matmul, pairs, pairs[:count].copy().T)

    def whitening(count):
        each = _seconds(2, np.matmul, stack[:count].reshape(-1, stack.shape[1]), stack[0])
        return _covariance(stack[:count]) + 2 * each

    training = len(stack) - len(stack) // FOLDS
    fold = whitening(training) + 2 * kernel(training)
    return FOLDS * fold + whitening(len(stack)) + kernel(len(stack))


def _covariance(stack):
    """C = Σ Z Z, of the even sample of the graphs that the verbs take."""
    count = len(stack) // -(-len(stack) // MOST_IN_COVARIANCE)
    tall = stack[:count].reshape(-1, stack.shape[1])
    return _seconds(3, np.matmul, tall.T, tall)


def _seconds(repeats, function, *arguments, **options):
    """The least processor time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)
