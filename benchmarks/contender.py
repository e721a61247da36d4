"""Times one program on a stack of graphs: python contender.py NAME STACK.npy D REPEATS

It needs only NumPy and that program, because graspologic lives in an environment of its own.
"""

import json
import sys
import time

import numpy as np

# Each gives a function that fits, and returns the passes made and the fitted graph by its number.


def jointembed():
    from jointembed import JointEmbedding

    def fit(stack, d):
        model = JointEmbedding(d).fit(stack)
        h = model.components_
        return model.result_.attrs["passes"], lambda i: h.T * model.loadings_[i] @ h

    return fit


def parafac():
    from tensorly.decomposition import parafac

    def fit(stack, d):
        options = {"init": "random", "tol": 1e-7, "random_state": 0, "return_errors": True}
        (weights, (loadings, left, right)), errors = parafac(stack, d, **options)
        # An iteration reads the tensor once for each of its three modes.
        return 3 * len(errors), lambda i: left * (weights * loadings[i]) @ right.T

    return fit


def pca():
    from sklearn.decomposition import PCA

    def fit(stack, d):
        m, n, _ = stack.shape
        above = np.flatnonzero(~np.tri(n, dtype=bool))
        model = PCA(d, svd_solver="randomized", copy=False, random_state=0)
        scores = model.fit_transform(stack.reshape(m, -1).take(above, axis=1))

        def fitted(i):
            graph = np.zeros((n, n))
            graph.flat[above] = model.mean_ + scores[i] @ model.components_
            return graph + graph.T

        return None, fitted

    return fit


def mase():
    from graspologic.embed import MultipleASE

    def fit(stack, d):
        model = MultipleASE(n_components=d, svd_seed=0).fit(stack)
        return None, lambda i: model.latent_left_ @ model.scores_[i] @ model.latent_left_.T

    return fit


def relative_loss(stack, fitted):
    """Off the diagonal, from each program's own fitted graphs."""
    apart = ~np.eye(stack.shape[1], dtype=bool)
    error = sum(((graph - fitted(i))[apart] ** 2).sum(dtype=float) for i, graph in enumerate(stack))
    return error / sum((graph[apart] ** 2).sum(dtype=float) for graph in stack)


def main(name, path, d, repeats):
    stack = np.load(path)
    fit = {"jointembed": jointembed, "parafac": parafac, "pca": pca, "mase": mase}[name]()
    seconds = []
    for _ in range(int(repeats)):
        start = time.perf_counter()
        passes, fitted = fit(stack, int(d))
        seconds.append(time.perf_counter() - start)
    loss = float(relative_loss(stack, fitted))
    print(json.dumps({"seconds": min(seconds), "passes": passes, "loss": loss}))


if __name__ == "__main__":
    main(*sys.argv[1:])
