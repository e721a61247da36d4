"""Archives, folders and files that hold more than graphs, and their limits."""

import bz2
import gzip
import io
import lzma
import os
import struct
import tarfile
import zipfile

import h5py
import networkx as nx
import numpy as np
import pytest
import scipy.io
from nibabel import cifti2
from numpy.testing import assert_allclose, assert_array_equal

import jointembed as je
from tests.formats.samples import edge_lines, matrices, read, stack, write

A = stack()


def table(matrix):
    return "".join(" ".join(map(str, row)) + "\n" for row in matrix)


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, f"w:{path.suffix[1:].replace('tar', '')}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content.encode()))
    return path


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz"])
def test_an_archive_is_read_as_its_folder(tmp_path, name):
    files = {f"study/sub-{k}/net.txt": edge_lines(A[at]) for at, k in enumerate((2, 10, 11))}
    files = dict(reversed(files.items())) | {"study/README": "x", "__MACOSX/._net.txt": "\0"}
    graphs = je.import_graphs(pack(tmp_path / name, files))
    assert_array_equal(matrices(graphs), A)
    assert list(graphs.covariates["subject"]) == ["2", "10", "11"]


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_members_land_nowhere(tmp_path, name):
    (tmp_path / "in").mkdir()
    names = "../../out.txt", f"{tmp_path}/absolute.txt"
    path = pack(tmp_path / "in" / name, dict.fromkeys(names, edge_lines(A[0])))
    assert len(je.import_graphs(path, output=tmp_path / "in/g.zarr")) == 2
    assert not list(tmp_path.parent.glob("out.txt")) + list(tmp_path.rglob("*.txt"))


def test_a_fault_in_an_archive_names_its_member(tmp_path):
    path = pack(tmp_path / "a.zip", {"s1.txt": edge_lines(A[0]), "s2.txt": "0 1 x\n" * 2 + "1 2 3"})
    with pytest.raises(je.InputError, match=r"a\.zip/s2\.txt: "):
        je.import_graphs(path)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compression_is_read_within_a_limit(tmp_path, module):
    name = f"g.txt.{ {gzip: 'gz', bz2: 'bz2', lzma: 'xz'}[module] }"
    graphs = je.import_graphs(write(tmp_path, {name: module.compress(table(A[0]).encode())}))
    assert list(graphs.ids) == ["g"]
    assert_array_equal(matrices(graphs), A[:1])
    write(tmp_path, {name: module.compress(b"\n" * 2**20) * 10})
    with pytest.raises(je.InputError, match=r"past the limit.*unpack it first"):
        je.import_graphs(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.RData", gzip.compress(b"RDX3\nX\n", mtime=0), "write.csv"),
        ("g.txt", "dl n=4 format=edgelist1\ndata:\n1 2\n", "UCINET"),
        ("g.txt", "*Vertices 2\n*Edges\n1 2\n", "Pajek"),
        ("g.npy", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "LFS"),
        ("g.tsv", "/annex/objects/MD5E-s1--0.tsv\n", "datalad get"),
    ],
)
def test_an_unread_format_is_named(tmp_path, name, content, message):
    write(tmp_path, {name: content, "a.txt": edge_lines(A[0])})
    for options in (
        {"source": tmp_path},
        {"source": tmp_path / "a.txt", "covariates": tmp_path / name},
    ):
        with pytest.raises(je.InputError, match=message):
            je.import_graphs(**options)


def test_broken_links_and_names_that_are_not_text(tmp_path):
    (tmp_path / "g.tsv").symlink_to(".git/annex/objects/x")
    for source in (tmp_path, tmp_path / "g.tsv"):
        with pytest.raises(je.InputError, match="datalad get"):
            je.import_graphs(source)
    write(tmp_path / "d", {os.fsdecode(b"caf\xe9.txt"): edge_lines(A[0])})
    with pytest.raises(je.InputError, match=r"caf\\xe9.txt: Its name is not UTF-8"):
        je.import_graphs(tmp_path / "d")


def test_a_side_file_is_passed_over_and_a_damaged_graph_is_not(tmp_path):
    files = {f"s{k}_net.txt": table(A[k]) for k in range(3)} | {
        "centres.txt": table(A[0, :, :3] + 0.5)
    }
    assert "centres.txt" in je.info(je.import_graphs(write(tmp_path, files)))
    with pytest.raises(je.InputError, match=r"p1\.txt: It has 2 rows"):
        je.import_graphs([tmp_path, write(tmp_path / "more", {"p1.txt": table(A[1, :2])})])
    write(tmp_path, {"s1_net.txt": table(A[1, :2])}).joinpath("more/p1.txt").unlink()
    with pytest.raises(je.InputError, match=r"s1_net\.txt: It has 2 rows"):
        je.import_graphs(tmp_path)


@pytest.mark.parametrize("writer", [table, edge_lines])
def test_a_region_that_some_subjects_lack(tmp_path, writer):
    values = A.copy()
    values[1, 2] = values[1, :, 2] = 0
    write(tmp_path, {f"{k}.txt": writer(each) for k, each in enumerate(values)})
    assert "in only some graphs: 1 (2)" in je.info(je.import_graphs(tmp_path))
    values[1, 2] = values[1, :, 2] = np.nan
    assert_array_equal(read(tmp_path, empty_vertices="missing"), values)


@pytest.mark.parametrize(
    "content",
    [
        "a\nb\nc\nd\ne\nf\n",
        "index,name\n1,a\n2,b\n4,c\n5,d\n6,e\n7,f\n",
        "name\na\nb\nunknown\nc\nd\ne\nf\nunknown\n",
    ],
)
def test_padding_is_dropped(tmp_path, content):
    np.save(tmp_path / "s.npy", np.insert(np.insert(A, [2, 6], 0, axis=1), [2, 6], 0, axis=2))
    options = {"vertices": write(tmp_path, {"v.csv": content}) / "v.csv", "drop_unlisted": True}
    graphs = je.import_graphs(tmp_path / "s.npy", **options)
    assert_array_equal(matrices(graphs), A)
    assert {*graphs.vertices.index, *graphs.vertices.get("name", [])} >= set("abcdef")


def test_a_lookup_tables_background_and_unlisted_names(tmp_path):
    rows = "".join(f"{k} {name}\n" for k, name in enumerate(["Unknown", *"abcdef"]))
    write(
        tmp_path,
        {"g": table(A[0]), "e": edge_lines(A[0], "abcdef"), "lut": rows, "v": "name\nc\na"},
    )
    assert_array_equal(read(tmp_path / "g", vertices=tmp_path / "lut"), A[:1])
    with pytest.raises(je.InputError, match="--drop-unlisted"):
        read(tmp_path / "e", vertices=tmp_path / "v")
    found = read(tmp_path / "e", vertices=tmp_path / "v", drop_unlisted=True)
    assert_array_equal(found, A[:1, [2, 0]][:, :, [2, 0]])


@pytest.mark.parametrize("writer", [nx.write_graphml, nx.write_gexf])
def test_labels_and_coordinates(tmp_path, writer):
    orders = [np.arange(6), np.array([3, 1, 0, 5, 4, 2]), np.array([5, 4, 3, 2, 1, 0])]
    for k, order in enumerate(orders):
        network = nx.from_numpy_array(A[k][order][:, order])
        for node, vertex in enumerate(order.tolist()):
            network.add_node(
                node, label="abcdef"[vertex], x=float(vertex + k), side="LR"[vertex % 2]
            )
        writer(network, tmp_path / f"{k}.xml")
    graphs = je.import_graphs(tmp_path / "*.xml")
    assert_array_equal(matrices(graphs), A)
    assert graphs.vertices["x"].to_dict() == dict(zip("abcdef", range(1, 7), strict=True))
    assert "".join(graphs.vertices["side"]) == "LRLRLR"
    for k in range(3):
        appended = je.import_graphs(tmp_path / f"{k}.xml", append=True, output=tmp_path / "g.zarr")
    assert_array_equal(matrices(appended), A)


def test_one_id_with_two_labels_is_two_vertices(tmp_path):
    for labels in ("ABC", "ABD"):
        network = nx.path_graph(3)
        nx.set_node_attributes(network, dict(enumerate(labels)), "label")
        nx.write_graphml(network, tmp_path / f"{labels}.graphml")
    with pytest.warns(je.JointEmbedWarning, match="absent"):
        assert list(je.import_graphs(tmp_path).vertices.index) == list("ABCD")


def test_cifti(tmp_path):
    marks = np.eye(6, dtype=bool)
    parcels = [
        (k, cifti2.BrainModelAxis.from_mask(marks[at], "cortex_left"))
        for at, k in enumerate("abcdef")
    ]
    axis = cifti2.ParcelsAxis.from_brain_models(parcels)
    cifti2.Cifti2Image(A[0].astype("f4"), (axis, axis)).to_filename(tmp_path / "s1.pconn.nii")
    graphs = je.import_graphs(tmp_path)
    assert_array_equal(matrices(graphs), A[:1])
    assert [*graphs.ids, *graphs.vertices.index] == ["s1", *"abcdef"]


def matlab_object(name, kind):
    """A v7 variable as MATLAB writes a string or a table: a name, a class and a handle."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def flags(number):
        return element(6, struct.pack("<II", number, 0))

    handle = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"")
    handle += element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    texts = b"".join(element(1, text.encode()) for text in (name, "MCOS", kind))
    return element(14, flags(17) + texts + element(14, handle))


@pytest.mark.parametrize("version", [7, 7.3])
def test_matlab_objects_are_not_data(tmp_path, version):
    values, path = stack(m=6, n=5), tmp_path / "s.mat"
    objects = {"subjects": "string", "when": "datetime"}
    if version == 7:
        scipy.io.savemat(path, {"SC": values})
        path.write_bytes(
            path.read_bytes() + b"".join(map(matlab_object, objects, objects.values()))
        )
    else:
        with h5py.File(path, "w") as file:
            file["SC"] = values
            for name, kind in objects.items():
                file[name] = np.array([[0xDD000000, 2, 3, 4, 5, 6]], "u4")
                file[name].attrs.update(MATLAB_class=np.bytes_(kind), MATLAB_object_decode=3)
    with pytest.warns(je.JointEmbedWarning, match="'subjects', are a MATLAB string.*cellstr"):
        graphs = je.import_graphs(path)
    assert_array_equal(matrices(graphs), values)
    assert (list(graphs.ids), list(graphs.covariates)) == (list(range(6)), [])


def test_vectors_beside_a_stack_are_covariates(tmp_path):
    saved = {"SC": A, "age": [20, 30, 40], "sex": ["f", "m", "f"], "atlas": list("uvwxyz")}
    scipy.io.savemat(tmp_path / "s.mat", saved)
    graphs = je.import_graphs(tmp_path / "s.mat", output=tmp_path / "g.zarr")
    assert graphs.covariates.to_dict("list") == {"age": [20, 30, 40], "sex": ["f", "m", "f"]}
    assert list(graphs.vertices.index) == list("uvwxyz")


@pytest.mark.parametrize("order", "CF")
def test_flattened_arrays(tmp_path, order):
    rows = A[:, *np.triu_indices(6, 1)].copy(order)
    np.save(tmp_path / "rows.npy", rows)
    scipy.io.savemat(tmp_path / "columns.mat", {"fc": rows.T, "age": [1, 2, 3]})
    np.savetxt(tmp_path / "one.txt", rows[0])
    assert_array_equal(read(tmp_path / "rows.npy", flattened="upper"), A)
    assert_array_equal(read(tmp_path / "columns.mat", flattened="upper", graph_axis="last"), A)
    assert_array_equal(read(tmp_path / "one.txt", flattened="upper"), A[:1])


@pytest.mark.parametrize("form", ["%.2f", "%.4f", "%.3e"])
def test_one_unit_of_the_last_digit_is_rounding(tmp_path, form):
    values = A[0] / 101
    unit = {"%.2f": 0.01, "%.4f": 1e-4, "%.3e": 10 ** np.floor(np.log10(values[0, 1]) - 3)}[form]
    values[1, 0] += unit
    np.savetxt(tmp_path / "g.txt", values, form)
    assert_allclose(read(tmp_path)[0], values, atol=0.011)
    values[1, 0] += 2 * unit
    np.savetxt(tmp_path / "g.txt", values, form)
    with pytest.raises(je.InputError, match="directed"):
        read(tmp_path)
