"""Time series, however they were saved, give NumPy's correlations."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_allclose

import jointembed as je

NAMES = ["Thalamus", "V1", "Insula", "Pons", "Cuneus", "Amygdala"]
LENGTHS = [30, 41, 36]
SCANS = [np.random.default_rng(n).normal(size=(n, 6)).round(4) for n in LENGTHS]
EXPECTED = np.array([np.corrcoef(scan.T) for scan in SCANS])


def frame(scan):
    return pd.DataFrame(scan, columns=NAMES)


def afni(path, scan):
    np.savetxt(
        path, scan, delimiter="\t", header="\t".join(f"#{k}" for k in range(10, 22, 2)), comments=""
    )


def roi_stats(path, scan):
    table = pd.DataFrame(scan, columns=[f"Mean_{k} " for k in range(1, 7)])
    table.insert(0, "Sub-brick", [f"{k}[?]" for k in range(len(scan))])
    table.insert(0, "File", "errts+tlrc")
    table.to_csv(path, sep="\t", index=False)


def titled(path, scan):
    path.write_text("Resting state, run 1\n\n" + frame(scan).to_csv(index=False) + ",,,,,\n")


def ptseries(path, scan):
    from nibabel import cifti2

    surface = [cifti2.BrainModelAxis.from_surface([k], 6, "cortex_left") for k in range(6)]
    parcels = cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, surface, strict=True)))
    cifti2.Cifti2Image(scan, (cifti2.SeriesAxis(0, 2, len(scan)), parcels)).to_filename(path)


# By file name: how a scan is saved, and the vertices that it then has.
WRITERS = {
    "plain.txt": (np.savetxt, range(6)),
    "wide.txt": (lambda path, scan: np.savetxt(path, scan.T), range(6)),
    "rois.1D": (afni, range(10, 22, 2)),
    "stats.1D": (roi_stats, [f"Mean_{k}" for k in range(1, 7)]),
    "commented.txt": (lambda path, scan: np.savetxt(path, scan, header=" ".join(NAMES)), NAMES),
    "timeseries.tsv": (lambda path, scan: frame(scan).to_csv(path, sep="\t", index=False), NAMES),
    "indexed.csv": (lambda path, scan: frame(scan).to_csv(path), NAMES),
    "numbered.csv": (lambda path, scan: pd.DataFrame(scan).to_csv(path), range(6)),
    "numbered-wide.csv": (lambda path, scan: pd.DataFrame(scan.T).to_csv(path), range(6)),
    "header.csv": (lambda path, scan: pd.DataFrame(scan).to_csv(path, index=False), range(6)),
    "named-wide.csv": (lambda path, scan: frame(scan).T.to_csv(path), NAMES),
    "german.csv": (lambda path, scan: frame(scan).to_csv(path, sep=";", decimal=","), NAMES),
    "r.txt": (lambda path, scan: frame(scan).to_csv(path, sep=" ", index_label=False), NAMES),
    "clock.csv": (
        lambda path, scan: np.savetxt(
            path, np.c_[0.72 * np.arange(len(scan)), scan], delimiter=","
        ),
        range(6),
    ),
    "trailing.csv": (
        lambda path, scan: np.savetxt(path, scan, delimiter=",", newline=",\n"),
        range(6),
    ),
    "scrubbed.csv": (
        lambda path, scan: np.savetxt(
            path, np.c_[0.8 * np.r_[:5, 8 : len(scan) + 3], scan], delimiter=","
        ),
        range(6),
    ),
    "with-ids.csv": (
        lambda path, scan: (
            frame(scan).assign(subject=7, time=np.arange(len(scan))).to_csv(path, index=False)
        ),
        NAMES,
    ),
    "frames.csv": (
        lambda path, scan: pd.DataFrame(scan.T).add_prefix("timepoint_").to_csv(path, index=False),
        range(6),
    ),
    "titled.csv": (titled, NAMES),
    "packed.tsv.gz": (lambda path, scan: frame(scan).to_csv(path, sep="\t", index=False), NAMES),
    "array.npy": (np.save, range(6)),
    "fortran.npy": (lambda path, scan: np.save(path, scan.T), range(6)),
    "arrays.npz": (lambda path, scan: np.savez(path, data=scan, labels=NAMES, tr=2.0), NAMES),
    "signals.mat": (lambda path, scan: scipy.io.savemat(path, {"ts": scan.T, "TR": 2}), range(6)),
    "bold.ptseries.nii": (ptseries, NAMES),
}


def saved(folder, name, scans=SCANS):
    for number, scan in enumerate(scans, 1):
        WRITERS[name][0](folder / f"sub-0{number}_{name}", scan)
    return folder


def imported(source, **options):
    return je.import_graphs(source, timeseries=True, **options)


@pytest.mark.parametrize("name", WRITERS)
def test_every_way_of_saving_gives_the_same_correlations(tmp_path, name):
    graphs = imported(saved(tmp_path, name))
    assert_allclose(graphs.to_xarray(), EXPECTED, atol=1e-6)
    assert graphs.vertices.index.tolist() == list(WRITERS[name][1])
    assert graphs.covariates["n_volumes"].tolist() == LENGTHS
    assert graphs.ids[0] == f"sub-01_{name.partition('.')[0]}"


@pytest.mark.parametrize("name", WRITERS)
def test_without_the_option_the_message_names_it(tmp_path, name):
    with pytest.raises(je.InputError, match="add --timeseries"):
        je.import_graphs(saved(tmp_path, name))


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("n_regions", [2, 3, 4])
def test_a_narrow_time_series_is_no_list_of_edges(tmp_path, n_regions, header):
    frame(SCANS[0]).iloc[:, :n_regions].to_csv(tmp_path / "scan.txt", index=False, header=header)
    with pytest.raises(je.InputError, match="add --timeseries"):
        je.import_graphs(tmp_path / "scan.txt")


def test_scans_of_one_length_are_a_question(tmp_path):
    saved(tmp_path, "wide.txt", [scan[:30] for scan in SCANS])
    with pytest.raises(je.InputError, match="6 rows and 30 columns, time may run along either"):
        imported(tmp_path)
    assert_allclose(imported(tmp_path, time_axis="columns").to_xarray()[0], EXPECTED[0], atol=1e-6)


def test_a_lost_region_is_not_taken_for_a_shorter_scan(tmp_path):
    scan = np.random.default_rng(0).normal(size=(60, 20))
    saved(tmp_path, "array.npy", [scan, scan[:, 1:]])
    with pytest.raises(je.InputError, match="either axis"):
        imported(tmp_path)


def test_the_option_overrules_the_labels_with_a_warning(tmp_path):
    frame(SCANS[0]).to_csv(tmp_path / "scan.csv", index=False)
    with pytest.warns(
        je.JointEmbedWarning, match="scan.csv: Its labels suggest that time runs along"
    ):
        assert imported(tmp_path, time_axis="columns").n_vertices == 30


def test_zeros_are_censored_among_raw_signals_and_not_among_counts():
    raw = np.insert((10_000 + 50 * SCANS[0]).round(), 4, 0, axis=0)
    counts = np.insert(SCANS[0].clip(min=0).round(), 4, 0, axis=0)
    found = je.as_graphs([raw, counts], timeseries=True)
    assert found.covariates["n_volumes"].tolist() == [30, 31]
    assert_allclose(found.to_xarray()[0], EXPECTED[0], atol=0.01)


def test_a_clock_among_the_regions_of_an_array_is_named():
    with pytest.warns(je.JointEmbedWarning, match="Scan 0: Its first or last region rises like"):
        je.as_graphs([np.c_[2.0 * np.arange(30), SCANS[0]]], timeseries=True)


@pytest.mark.parametrize("mark", [np.nan, 0])
@pytest.mark.parametrize(
    "name", ["plain.txt", "wide.txt", "indexed.csv", "timeseries.tsv", "array.npy"]
)
def test_censored_volumes_are_left_out_and_flat_regions_are_missing(tmp_path, name, mark):
    scans = [np.insert(scan, [0, 5, 5], mark, axis=0) for scan in SCANS]
    scans[1][:, 0], scans[2][:, 5] = mark, mark
    expected = EXPECTED.copy()
    expected[1, 0] = expected[1, :, 0] = expected[2, 5] = expected[2, :, 5] = np.nan
    graphs = imported(saved(tmp_path, name, scans))
    assert_allclose(graphs.to_xarray(), expected, atol=1e-6)
    assert graphs.covariates["n_volumes"].tolist() == LENGTHS


def test_a_region_that_a_file_lacks_is_missing(tmp_path):
    saved(tmp_path, "timeseries.tsv")
    frame(SCANS[1]).drop(columns="V1").to_csv(
        tmp_path / "sub-02_timeseries.tsv", sep="\t", index=False
    )
    matrix = imported(tmp_path).to_xarray().values[1]
    others = np.ix_([0, 2, 3, 4, 5], [0, 2, 3, 4, 5])
    assert np.isnan(matrix[1]).all()
    assert_allclose(matrix[others], EXPECTED[1][others], atol=1e-6)


@pytest.mark.parametrize("is_filled_in", [False, True])
def test_a_folder_of_xcp_d(tmp_path, is_filled_in):
    for number, scan in enumerate(SCANS, 1):
        folder = tmp_path / f"xcp_d/sub-0{number}/func"
        folder.mkdir(parents=True)
        start = f"sub-0{number}_task-rest"
        flags = np.insert(np.zeros(len(scan), int), [3, 3], 1)
        tables = {
            "outliers": pd.DataFrame({"framewise_displacement": flags}),
            "desc-confounds_timeseries": frame(scan[::-1] ** 2),
            "motion": frame(scan**3),
            "seg-Tian_stat-pearsoncorrelation_relmat": frame(scan).corr(),
            "seg-Tian_stat-mean_timeseries": frame(
                np.insert(scan, [3, 3], 9, 0) if is_filled_in else scan
            ),
        }
        for ending, table in tables.items():
            table.to_csv(folder / f"{start}_{ending}.tsv", sep="\t", index=False)
        ptseries(folder / f"{start}_seg-Tian_stat-mean_timeseries.ptseries.nii", scan)
    graphs = imported(tmp_path / "xcp_d")
    assert_allclose(graphs.to_xarray(), EXPECTED, atol=1e-6)
    assert graphs.covariates["subject"].tolist() == ["01", "02", "03"]


def test_many_scans_in_one_file(tmp_path):
    cells = np.empty(3, object)
    cells[:] = SCANS
    scipy.io.savemat(
        tmp_path / "cells.mat", {"ts": cells, "subjects": np.array(["a", "b", "c"], object)}
    )
    graphs = imported(tmp_path / "cells.mat")
    assert graphs.ids.tolist() == ["a", "b", "c"]
    assert_allclose(graphs.to_xarray(), EXPECTED, atol=1e-6)

    np.savez(tmp_path / "arrays.npz", **dict(zip("abc", SCANS, strict=True)))
    with pytest.raises(je.InputError, match="--variable"):
        imported(tmp_path / "arrays.npz")
    assert imported(tmp_path / "arrays.npz", variable="*").ids.tolist() == ["a", "b", "c"]

    scipy.io.savemat(tmp_path / "stack.mat", {"ts": np.dstack([scan[:30] for scan in SCANS])})
    with pytest.raises(je.InputError, match="--graph-axis"):
        imported(tmp_path / "stack.mat")
    stack = imported(tmp_path / "stack.mat", graph_axis="last", time_axis="rows").to_xarray()
    assert_allclose(stack[2], np.corrcoef(SCANS[2][:30].T), atol=1e-6)


def test_an_archive_is_read_on_workers_and_appended_to(tmp_path, client):
    saved(tmp_path, "wide.txt")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for number in (1, 2):
            archive.write(tmp_path / f"sub-0{number}_wide.txt", f"sub-0{number}_wide.txt")
    imported(tmp_path / "two.zip", output=tmp_path / "g.zarr", client=client)
    options = {"time_axis": "columns", "output": tmp_path / "g.zarr", "append": True}
    graphs = imported(tmp_path / "sub-03_wide.txt", **options)
    assert_allclose(graphs.to_xarray(), EXPECTED, atol=1e-6)
    assert graphs.covariates["n_volumes"].tolist() == LENGTHS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,0.5\n0.5,1\n", "symmetric matrix"),
        ("aa,bb\n1.5,2.5\n0.5,oops\n2.5,1.5\n", "line 3, 'oops' is not a number"),
        ("aa,bb,cc\n1.5,2.5,1\n0.5,1\n2.5,1.5,4\n1,1,2\n", "line 3"),
        ("aa,aa\n1.5,2.5\n0.5,1\n2.5,1.5\n", "named twice"),
        ("aa,bb\n1.5,inf\n0.5,1\n2.5,1.5\n", "infinite"),
        ("Nothing here\n", "no table of numbers"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    (tmp_path / "scan.csv").write_text(content)
    with pytest.raises(je.InputError, match=message):
        imported(tmp_path / "scan.csv")


def test_arrays_and_data_frames():
    for scans in (
        SCANS,
        [scan.T for scan in SCANS],
        [frame(scan) for scan in SCANS],
        [frame(scan).T for scan in SCANS],
    ):
        graphs = je.as_graphs(scans, timeseries=True)
        assert_allclose(graphs.to_xarray(), EXPECTED, atol=1e-6)
        assert graphs.covariates["n_volumes"].tolist() == LENGTHS
    lacking = je.as_graphs(
        {"a": frame(SCANS[0]), "b": frame(SCANS[1])[NAMES[:0:-1]]}, timeseries=True
    )
    assert np.isnan(lacking.to_xarray().sel(graph="b", row="Thalamus")).all()
    assert_allclose(lacking.to_xarray()[1, 1:, 1:], EXPECTED[1, 1:, 1:], atol=1e-6)
    with pytest.raises(je.InputError, match="timeseries=True"):
        je.as_graphs(SCANS)


def test_the_published_files_of_abide(data):
    graphs = imported(data / "abide/original")
    signals = np.loadtxt(data / "abide/original/Pitt_0050003_rois_ho.1D")
    assert graphs.n_vertices == 111
    found = graphs.to_xarray().sel(graph="Pitt_0050003_rois_ho")
    assert_allclose(found, np.corrcoef(signals.T), atol=1e-6)
