"""Readings of "Laplacian Eigenmap" in the paper's classification experiment, in plain NumPy.

docs/validation.md cites its table: python scripts/eigenmap_variants.py
"""

import numpy as np
import pandas as pd

GRAPHS, VERTICES, REPEATS = 200, 100, 20
COMPONENTS = np.array([np.full(VERTICES, 0.1), np.repeat([-0.1, 0.1], VERTICES // 2)])
LOADINGS = np.array([[25, 5], [22.5, 2.5]])
CLASSES = np.arange(GRAPHS) % 2


def draw(rng, loops):
    chances = np.einsum("ik,ks,kt->ist", LOADINGS[CLASSES], COMPONENTS, COMPONENTS)
    upper = np.triu(rng.random(chances.shape) < chances, 0 if loops else 1)
    return (upper | upper.mT).astype(float)


def spectrum(graphs):
    """Of D^(-1/2) A D^(-1/2), largest first. The normalised Laplacian has the same vectors."""
    scales = graphs.sum(axis=-1) ** -0.5
    values, vectors = np.linalg.eigh(graphs * scales[:, :, None] * scales[:, None])
    return values[:, ::-1], vectors[..., ::-1]


def pairwise(maps):
    """Squared Procrustes distances: each pair of maps gets its own rotation."""
    products = np.einsum("iva,jvb->ijab", maps, maps, optimize=True)
    squares = (maps**2).sum(axis=(1, 2))
    return squares[:, None] + squares - 2 * np.linalg.svdvals(products).sum(axis=-1)


def aligned(maps, reference):
    """Squared distances after one rotation of each map, as in `embed --method eigenmap`."""
    left, _, right = np.linalg.svd(maps.mT @ reference)
    points = (maps @ left @ right).reshape(len(maps), -1)
    squares = (points**2).sum(axis=1)
    return squares[:, None] + squares - 2 * points @ points.T


def variants(graphs, with_loops):
    """Each reading's distances between the graphs."""
    values, vectors = spectrum(graphs)
    reference = spectrum(graphs.mean(axis=0, keepdims=True))[1][0, :, :2]
    maps, roots = vectors[..., :2], np.sqrt(graphs.sum(axis=-1, keepdims=True))
    plain = pairwise(maps)
    own_values, own_vectors = np.linalg.eigh(graphs)
    return {
        "ours": aligned(maps, reference),
        "pairwise": plain,
        "self-loops": pairwise(spectrum(with_loops)[1][..., :2]),
        "without the first vector": pairwise(vectors[..., 1:3]),
        "times roots of eigenvalues": pairwise(maps * np.sqrt(values[:, None, :2])),
        "over roots of degrees": pairwise(maps / roots),
        "times roots of degrees": pairwise(maps * roots),
        "adjacency": pairwise(own_vectors[..., -2:] * np.sqrt(own_values[:, None, -2:])),
        "less each neighbour's mean": plain - plain.sum(axis=0) / (GRAPHS - 1),
    }


def scores(distances):
    """Of the nearest neighbour, leaving out a quarter of the graphs or only one."""

    def predicted(folds):
        return CLASSES[np.where(folds[:, None] == folds, np.inf, distances).argmin(axis=1)]

    in_folds, alone = predicted(np.arange(GRAPHS) // 2 % 4), predicted(np.arange(GRAPHS))
    return {
        "4 folds": np.mean(in_folds == CLASSES),
        "one left out": np.mean(alone == CLASSES),
        "called class 1": np.mean(in_folds == 0),
    }


def by_class(graphs):
    """How well the second vector finds the blocks, and how far a class lies from each class."""
    maps = spectrum(graphs)[1][..., :2]
    distances = np.sqrt(pairwise(maps) + np.diag(np.full(GRAPHS, np.nan)))
    columns = {f"to class {k + 1}": np.nanmean(distances[:, k == CLASSES], axis=1) for k in (0, 1)}
    return pd.DataFrame({"cosine": np.abs(maps[..., 1] @ COMPONENTS[1]), **columns}, CLASSES + 1)


if __name__ == "__main__":
    rng, rows, classes = np.random.default_rng(0), [], []
    for _ in range(REPEATS):
        graphs = draw(rng, loops=False)
        found = variants(graphs, draw(rng, loops=True))
        rows += [{"variant": name, **scores(distances)} for name, distances in found.items()]
        classes.append(by_class(graphs))
    table = pd.DataFrame(rows).groupby("variant", sort=False).agg(["mean", "sem"])
    print(table.round(3).to_string())
    print(pd.concat(classes).groupby(level=0).mean().round(2))
