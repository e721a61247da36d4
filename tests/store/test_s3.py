"""Object storage, on moto's server."""

import json
import os
import uuid
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import xarray as xr
import zarr

import jointembed as je
from jointembed.errors import StoreError
from jointembed.job.claim import claimed
from jointembed.job.state import Status
from jointembed.store import bucket
from jointembed.store.atomic import check_output, write_bytes
from jointembed.store.collections import write_collection
from jointembed.store.datasets import zarr_store
from jointembed.store.location import files_in, names_in, remove
from jointembed.store.results import write_result
from jointembed.store.root import read_root
from tests.store.server import refusal


@pytest.fixture
def folder(s3):
    return f"{s3}/{uuid.uuid4().hex}"


def test_a_collection_opens_in_plain_xarray_and_holds_no_credentials(folder, graphs):
    stored = write_collection(graphs, f"{folder}/graphs.zarr")
    xr.testing.assert_equal(stored.to_xarray(), graphs.to_xarray())
    attrs = xr.open_zarr(f"{folder}/graphs.zarr").attrs
    assert attrs["kind"] == "collection"
    assert os.environ["AWS_ACCESS_KEY_ID"] not in str(attrs)


def test_a_lost_chunk_is_noticed(folder, old):
    write_result(old, f"{folder}/fit.zarr")
    remove(f"{folder}/fit.zarr/loadings/c/0/0")
    with pytest.raises(StoreError, match="loadings/c/0/0 is missing"):
        je.open_result(f"{folder}/fit.zarr")


def test_another_clients_output_is_seen_at_once(folder):
    import s3fs

    write_bytes(b"", f"{folder}/first")
    assert names_in(folder) == ["first"]
    s3fs.S3FileSystem(skip_instance_cache=True).pipe_file(f"{folder}/second", b"")
    assert sorted(names_in(folder)) == ["first", "second"]


@pytest.mark.parametrize(
    ("method", "key", "survivor"),
    [
        ("PUT", "journal.json", "old"),
        ("PUT", "/fit.zarr/zarr.json", "new"),
        ("PUT", "/fit.zarr/loadings/c/0/0", "new"),
        ("DELETE", "/fit.zarr/residual/zarr.json", "new"),
    ],
)
def test_an_overwrite_cut_short_gives_one_whole_result(
    folder, gateway, old, new, method, key, survivor
):
    target = f"{folder}/fit.zarr"
    write_result(old, target)
    gateway.answer = lambda request, forward: (
        refusal(400, "ExpiredToken")
        if request.method == method and request.path.endswith(key)
        else forward()
    )
    with pytest.raises(StoreError, match="Cannot write"):
        write_result(new, target)
    gateway.answer = None
    with suppress(ValueError):  # a reader that knows nothing of the journal sees no mixture
        xr.testing.assert_equal(xr.open_zarr(target, chunks=None), old)
    xr.testing.assert_identical(je.open_result(target), {"old": old, "new": new}[survivor])
    assert names_in(folder) == ["fit.zarr"]


def test_a_copy_that_the_first_release_left_unfinished_is_finished(folder, old):
    draft = f"{folder}/.fit.zarr.0123abcd.partial"
    write_result(old, draft)
    journal = {"draft": draft, "names": files_in(draft)}
    write_bytes(json.dumps(journal).encode(), f"{folder}/.fit.zarr.journal")
    xr.testing.assert_identical(je.open_result(f"{folder}/fit.zarr"), old)
    assert names_in(folder) == ["fit.zarr"]


def test_a_request_that_is_held_up_past_a_later_write_does_no_harm(folder, gateway, old, new):
    target, held = f"{folder}/fit.zarr", []
    write_result(old, target)

    def record(request, forward):
        if request.method == "DELETE" or "x-amz-copy-source" in request.headers:
            held.append(forward)
        return forward()

    gateway.answer = record
    write_result(new, target)
    gateway.answer = None
    write_result(later := (old + 2).assign_attrs(old.attrs), target)
    assert len(held) > 10
    for forward in held:  # as a process that helped with the first write would send them
        forward()
    xr.testing.assert_identical(je.open_result(target), later)
    state = read_root(target).state
    write_result(later, target)
    assert read_root(target).state != state  # or its journal could be taken for the last one


def test_reading_needs_no_right_to_list(folder, gateway, graphs, old):
    write_collection(graphs, f"{folder}/graphs.zarr")
    for name in ("fit.zarr", "fit.nc"):
        write_result(old, f"{folder}/{name}")

    def only_get(request, forward):
        allowed = request.method in ("GET", "HEAD") and request.path.strip("/") != "bucket"
        response = forward() if allowed else None
        return response if allowed and response.status_code != 404 else refusal(403, "AccessDenied")

    gateway.answer = only_get
    xr.testing.assert_equal(je.open_graphs(f"{folder}/graphs.zarr").to_xarray(), graphs.to_xarray())
    assert "Verified" in je.info(f"{folder}/graphs.zarr", verify=True)
    for name in ("fit.zarr", "fit.nc"):
        xr.testing.assert_identical(je.open_result(f"{folder}/{name}"), old)
    with pytest.raises(StoreError, match="Cannot read"):
        je.open_result(f"{folder}/absent.zarr")


def test_a_conditional_write_whose_answer_is_lost_still_counts(folder, gateway, tmp_path):
    attempts = Counter()

    def lose_the_first_answer(request, forward):
        response = forward()
        attempts[request.path] += (conditional := "If-None-Match" in request.headers)
        return (
            refusal(500, "InternalError")
            if conditional and attempts[request.path] == 1
            else response
        )

    check_output(f"{folder}/g", overwrite=False)  # its probe is made once
    gateway.answer = lose_the_first_answer
    with claimed(Status(folder=f"{folder}/job")):
        for name in "ab":
            np.save(tmp_path / f"{name}.npy", np.ones((2, 3, 3)))
            graphs = je.import_graphs(tmp_path / f"{name}.npy", output=f"{folder}/g", append=True)
    assert len(graphs) == 4
    assert list((+attempts).values()) == [2, 2, 2]


@pytest.mark.parametrize(
    "url", ["s3://id:secret@bucket/a", "s3://id:se/secret@bucket/a", "s3://bucket/a?token=secret"]
)
def test_credentials_in_a_url_are_refused_and_not_repeated(s3, graphs, url):
    with pytest.raises(je.InputError, match="may not hold credentials") as raised:
        je.embed(graphs, 2, output=url)
    assert "secret" not in str(raised.value)


def test_an_absent_bucket_is_refused_before_the_work(s3, graphs):
    with pytest.raises(StoreError, match="NoSuchBucket"):
        je.embed(graphs, 1000, output="s3://absent/fit.zarr")


def test_no_credentials_is_a_short_message(s3, cli_process, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "NoCredentials" in cli_process("info", f"{s3}/fit.zarr", fails=True).stderr


def refusing(header, status, code):
    """A provider that refuses every request with this header."""
    return lambda request, forward: (
        refusal(status, code) if header in request.headers else forward()
    )


def test_a_provider_without_conditional_deletes_can_overwrite(folder, gateway, new):
    target, empty = f"{folder}/fit.zarr", new[[]]
    write_result(new, target)
    gateway.answer = refusing("If-Match", 501, "NotImplemented")
    check_output(target, overwrite=True)
    write_result(empty, target)
    xr.testing.assert_identical(je.open_result(target), empty)
    assert set(files_in(target)) == read_root(target).files


def test_without_conditional_deletes_a_later_file_of_the_same_name_stays(folder, gateway):
    write_bytes(b"earlier", f"{folder}/chunk")
    outdated = bucket.prepare("", folder, {"chunk"})
    write_bytes(b"later", f"{folder}/chunk")
    gateway.answer = refusing("If-Match", 400, "InvalidRequest")
    bucket.delete(outdated, folder, "")
    assert names_in(folder) == ["chunk"]


@pytest.mark.parametrize(
    ("header", "status", "code"),
    [("If-None-Match", 501, "NotImplemented"), ("If-Match", 403, "AccessDenied")],
)
def test_a_provider_that_would_stop_a_write_is_refused_before_the_work(
    folder, gateway, graphs, header, status, code
):
    gateway.answer = refusing(header, status, code)
    with pytest.raises(StoreError, match=rf"refused a conditional request \({code}\)"):
        je.embed(graphs, 1000, output=f"{folder}/fit.zarr")
    assert names_in(folder) == []


def test_a_provider_that_ignores_conditional_writes_gets_a_warning(folder, gateway):
    def ignore_the_condition(request, forward):
        request.environ.pop("HTTP_IF_NONE_MATCH", None)
        return forward()

    gateway.answer = ignore_the_condition
    with pytest.warns(je.JointEmbedWarning, match="ignores conditional writes"):
        check_output(f"{folder}/fit.zarr", overwrite=False)


def denying(ending):
    def answer(request, forward):
        is_denied = request.method == "GET" and request.path.endswith(ending)
        return refusal(403, "AccessDenied") if is_denied else forward()

    return answer


@pytest.mark.parametrize("ending", ["stack.zarr/zarr.json", "/c/0/0/0"])
def test_a_refused_read_of_a_users_array_is_explained(folder, gateway, ending):
    zarr.create_array(zarr_store(f"{folder}/stack.zarr"), data=np.ones((2, 3, 3)))
    gateway.answer = denying(ending)
    with pytest.raises(StoreError, match=r"Cannot read .*stack\.zarr: AccessDenied"):
        je.embed(f"{folder}/stack.zarr", 1)


def test_a_refused_root_is_not_called_damage_or_a_strangers_folder(folder, gateway):
    for name in ("zarr.json", "_manifest/zarr.json"):
        write_bytes(b"{}", f"{folder}/fit.zarr/{name}")
    gateway.answer = denying("fit.zarr/zarr.json")
    with pytest.raises(StoreError, match="AccessDenied"):
        je.open_result(f"{folder}/fit.zarr")
    with pytest.raises(StoreError, match="AccessDenied"):
        check_output(f"{folder}/fit.zarr", overwrite=True)


def test_two_colons_in_a_name_are_no_chain_of_file_systems(folder):
    zarr.create_group(zarr_store(f"{folder}/a::b"))
    assert files_in(folder) == ["a::b/zarr.json"]
