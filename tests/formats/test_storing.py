"""Writing and appending, in this process, on workers and from the command line."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from jointembed import progress
from jointembed.store.location import names_in
from tests.formats.samples import edge_lines, matrices, stack, write

A = stack(m=6)


@pytest.fixture
def files(tmp_path):
    folder = write(tmp_path / "in", {f"s{k}.txt": edge_lines(x) for k, x in enumerate(A)})
    return sorted(folder.iterdir())


def test_the_command_imports_appends_and_describes(cli, files, tmp_path):
    write(tmp_path, {"t.csv": "id,age\n" + "".join(f"s{k},{20 + k}\n" for k in range(6))})
    je.import_graphs(files[:4], output=tmp_path / "g.zarr", covariates=tmp_path / "t.csv")
    done = cli("import", "in/s[45].txt", "-o", "g.zarr", "--covariates", "t.csv", "--append")
    assert "6 graphs on 6 vertices" in done.stdout
    assert f"Edges: {np.count_nonzero(A) // 2}," in done.stdout
    assert cli("info", "g.zarr").stdout == done.stdout
    stored = xr.open_zarr(tmp_path / "g.zarr")
    assert_array_equal(stored["weights"], A[:, *np.triu_indices(6)])
    assert_array_equal(stored["age"], range(20, 26))


def test_workers_store_the_same_bits(client, files, tmp_path):
    here = je.import_graphs(files, output=tmp_path / "a.zarr", chunk_size=4)
    there = je.import_graphs(files, output=tmp_path / "b.zarr", chunk_size=4, client=client)
    assert here.attrs["fingerprint"] == there.attrs["fingerprint"]
    assert_array_equal(matrices(there), A)


def test_dense_and_sparse_storage_give_the_same_fit(files, tmp_path):
    dense, sparse = (
        je.import_graphs(files, output=tmp_path / kind, storage=kind)
        for kind in ("dense", "sparse")
    )
    assert (dense.sparse, sparse.sparse) == (False, True)
    assert_allclose(je.embed(dense, 1)["loadings"], je.embed(sparse, 1)["loadings"], rtol=1e-3)


def test_float32_is_used_only_while_it_loses_nothing(files, tmp_path):
    output = tmp_path / "g.zarr"
    assert je.import_graphs(files, output=output, append=True).dtype == "float32"
    write(tmp_path, {"third.txt": "0 4 0.1\n"})
    graphs = je.import_graphs(tmp_path / "third.txt", output=output, append=True)
    assert_array_equal(matrices(graphs)[:6], A)
    assert float(matrices(graphs)[6, 4, 0]) == 0.1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s1.txt", edge_lines(A[0]), "already has the ids s1"),
        ("new.txt", edge_lines(A[0], range(1, 7)), "not among the 6"),
        ("new.txt", "0 0 0 0 1\n" + "0 0 0 0 0\n" * 4, "has 5 vertices"),
    ],
)
def test_append_refuses_known_ids_and_other_vertices(files, tmp_path, name, content, message):
    output = tmp_path / "g.zarr"
    je.import_graphs(files, output=output)
    with pytest.raises(je.InputError, match=message):
        je.import_graphs(write(tmp_path, {name: content}) / name, output=output, append=True)
    assert_array_equal(matrices(je.open_graphs(output)), A)


def test_a_stack_without_ids_is_not_appended_twice(tmp_path):
    output = tmp_path / "g.zarr"
    for name, values in (("a.npy", A[:2]), ("b.npy", A[2:])):
        np.save(tmp_path / name, values)
        graphs = je.import_graphs(tmp_path / name, output=output, append=True)
    assert_array_equal(matrices(graphs), A)
    for name in ("a.npy", "b.npy"):
        with pytest.raises(je.InputError, match="already has"):
            je.import_graphs(tmp_path / name, output=output, append=True)


def test_an_interrupted_append_leaves_the_collection_whole(files, tmp_path):
    output = tmp_path / "g.zarr"
    je.import_graphs(files[:3], output=output)

    def interrupt(activity, done, total):
        if activity != "reading" and done == 4:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        je.import_graphs(files[3:], output=output, append=True, chunk_size=1)
    assert_array_equal(matrices(je.open_graphs(output)), A[:3])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["g.zarr", "in"]


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_a_collection_replaced_after_opening_is_not_read_as_the_old(files, tmp_path, storage):
    old = je.import_graphs(files[:3], output=tmp_path / "g.zarr", storage=storage)
    je.import_graphs(files[3:], output=old.path, storage=storage, overwrite=True)
    with pytest.raises(je.JointEmbedError, match="changed since it was opened"):
        matrices(old)


def test_import_and_append_on_s3(s3, files):
    for some in (files[:2], files[2:]):
        graphs = je.import_graphs(some, output=f"{s3}/imported/g.zarr", append=True)
    assert_array_equal(matrices(graphs), A)
    assert names_in(f"{s3}/imported") == ["g.zarr"]
