"""Small graphs with known weights, and plain ways to write and read them back."""

import numpy as np

import jointembed as je


def stack(m=3, n=6, seed=0, density=0.7):
    """Symmetric whole weights with an empty diagonal. A ring leaves no vertex isolated."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.integers(1, 50, (m, n, n)) * (rng.random((m, n, n)) < density), 1)
    upper[:, np.arange(n - 1), np.arange(1, n)] += 1
    return (upper + upper.transpose(0, 2, 1)).astype(float)


def edge_lines(matrix, names=None, separator=" ", both=False):
    names = names or range(len(matrix))
    rows, cols = np.nonzero(matrix if both else np.triu(matrix))
    edges = zip(rows, cols, matrix[rows, cols].tolist(), strict=True)
    return "".join(f"{names[i]}{separator}{names[j]}{separator}{w!r}\n" for i, j, w in edges)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def matrices(graphs):
    return np.concatenate([graphs.source(*span)().to_dense().to_array() for span in graphs.spans])


def read(source, **options):
    return matrices(je.import_graphs(source, **options))
