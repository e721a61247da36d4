"""Whatever a format's usual library writes comes back with the same bits."""

import gzip
import tempfile
from pathlib import Path

import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jointembed as je
from tests.formats.samples import edge_lines, matrices, stack


def names(matrix):
    return [f"roi {k}, left" for k in range(len(matrix))]


def frame(matrix):
    return pd.DataFrame(matrix, names(matrix), names(matrix))


def network(matrix):
    return nx.from_numpy_array(matrix)


def ragged(path, matrix):
    rows = (map(repr, row[: k + 1]) for k, row in enumerate(matrix.tolist()))
    path.write_text("\n".join(map(" ".join, rows)))


def long_table(path, values):
    tables = [nx.to_pandas_edgelist(network(x)).assign(scan=k) for k, x in enumerate(values)]
    pd.concat(tables).sort_values(["source", "target", "scan"]).to_csv(path, index=False)


def cells(values, kind):
    array = np.empty(len(values), object)
    array[:] = [kind(x) for x in values] if kind is sp.csc_array else list(values)
    return array


def matlab_hdf5(path, values, sparse=False):
    """MATLAB reverses the axes, and keeps a cell array as references."""
    with h5py.File(path, "w", userblock_size=512) as file:
        if not sparse:
            file["C"] = np.moveaxis(values, 0, 2).T
            return
        references = []
        for k, matrix in enumerate(map(sp.csc_array, values)):
            group = file.create_group(f"#refs#/{k}")
            group.attrs["MATLAB_sparse"] = matrix.shape[0]
            group.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
            references.append([group.ref])
        file.create_dataset("C", data=references, dtype=h5py.ref_dtype)


ONE_GRAPH = {
    "bare.txt": lambda p, x: p.write_text(edge_lines(x)),
    "both.csv": lambda p, x: p.write_text(edge_lines(x, range(1, 99), ",", both=True)),
    "networkx.edgelist": lambda p, x: nx.write_edgelist(network(x), p),
    "pandas.csv": lambda p, x: nx.to_pandas_edgelist(network(x)).to_csv(p),
    "edges.tsv.gz": lambda p, x: p.write_bytes(
        gzip.compress(edge_lines(x, names(x), "\t").encode())
    ),
    "savetxt.csv": np.savetxt,
    "upper.txt": lambda p, x: np.savetxt(p, np.triu(x), delimiter=","),
    "ragged.txt": ragged,
    "named.csv": lambda p, x: frame(x).to_csv(p),
    "header.txt": lambda p, x: frame(x).to_csv(p, sep="\t", index=False),
    "numbered.csv": lambda p, x: pd.DataFrame(x).to_csv(p),
    "european.csv": lambda p, x: frame(x).to_csv(p, sep=";", decimal=","),
    "g.graphml": lambda p, x: nx.write_graphml(network(x), p),
    "g.graphml.gz": lambda p, x: nx.write_graphml(network(x), p),
    "sparse.mtx": lambda p, x: scipy.io.mmwrite(p, sp.coo_array(x)),
    "dense.mtx": scipy.io.mmwrite,
    "g.npy": np.save,
    "sparse.npz": lambda p, x: sp.save_npz(p, sp.csr_array(x)),
    "sparse.mat": lambda p, x: scipy.io.savemat(p, {"A": sp.csc_array(x), "n": len(x)}),
}
MANY_GRAPHS = {
    "first.npy": np.save,
    "last.npy": lambda p, x: np.save(p, np.moveaxis(x, 0, 2).copy()),
    "fortran.npy": lambda p, x: np.save(p, np.asfortranarray(x)),
    "stack.npz": lambda p, x: np.savez_compressed(p, graphs=x, age=np.arange(len(x))),
    "first.mat": lambda p, x: scipy.io.savemat(p, {"A": x}),
    "struct.mat": lambda p, x: scipy.io.savemat(p, {"study": {"A": np.moveaxis(x, 0, 2)}}),
    "cells.mat": lambda p, x: scipy.io.savemat(p, {"A": cells(x, np.array)}),
    "sparse_cells.mat": lambda p, x: scipy.io.savemat(p, {"A": cells(x, sp.csc_array)}),
    "v73.mat": matlab_hdf5,
    "v73_cells.mat": lambda p, x: matlab_hdf5(p, x, sparse=True),
    "own.zarr": lambda p, x: zarr.create_array(p, data=x),
    "long.csv": long_table,
}


@st.composite
def collections(draw):
    m, n, seed = draw(st.integers(2, 4)), draw(st.integers(5, 14)), draw(st.integers(0, 999))
    values = stack(m, n, seed, density=draw(st.floats(0, 1)))
    values *= draw(st.sampled_from([1, -1 / 3, 1e-30, 1e17 / 7]))
    values[:, 0, 2] = values[:, 2, 0] = -values[:, 0, 1]
    values[:, range(n), range(n)] = draw(st.sampled_from([0, 1]))
    return values


@pytest.mark.parametrize("name", [*ONE_GRAPH, *MANY_GRAPHS])
@settings(max_examples=6)
@given(values=collections(), storage=st.sampled_from(["dense", "sparse"]))
def test_round_trip(name, values, storage):
    with tempfile.TemporaryDirectory() as folder:
        if name in MANY_GRAPHS:
            MANY_GRAPHS[name](Path(folder, name), values)
        for k, matrix in enumerate(values if name in ONE_GRAPH else []):
            ONE_GRAPH[name](Path(folder, f"{k}_{name}"), matrix)
        graphs = je.import_graphs(folder, storage=storage, chunk_size=3)
    assert_array_equal(matrices(graphs), values)
