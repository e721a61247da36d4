"""Object storage, on moto's server."""

import os
import uuid
from datetime import timedelta

import pytest
import xarray as xr

import jointembed as je
from jointembed.errors import StoreError
from jointembed.store import bucket
from jointembed.store.atomic import write_bytes
from jointembed.store.collections import write_collection
from jointembed.store.location import exists, filesystem, names_in, remove
from jointembed.store.results import write_result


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
    ("request_", "key", "survivor"),
    [
        ("rm_file", "fit.zarr/zarr.json", "old"),
        ("cp_file", "fit.zarr/loadings/zarr.json", "new"),
        ("rm_file", "residual/zarr.json", "new"),
    ],
)
def test_an_overwrite_cut_short_gives_one_whole_result(folder, old, new, request_, key, survivor):
    target = f"{folder}/fit.zarr"
    write_result(old, target)
    fs, _ = filesystem(target)
    real = getattr(fs, request_)

    def failing(*arguments, **options):
        if any(str(argument).endswith(key) for argument in arguments):
            raise ConnectionError
        return real(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fs, request_, failing)
        with pytest.raises(StoreError, match="Cannot write"):
            write_result(new, target)
    expected = {"old": old, "new": new}[survivor]
    if exists(f"{target}/zarr.json"):  # even a reader that knows nothing of the journal
        xr.testing.assert_equal(xr.open_zarr(target, chunks=None), expected)
    xr.testing.assert_identical(je.open_result(target), expected)
    if survivor == "old":  # the journal is still there, for the next writer to deal with
        write_result(new, target)
    assert names_in(folder) == ["fit.zarr"]


def test_a_draft_is_cleared_only_after_a_long_silence(folder, monkeypatch):
    draft = f"{folder}/.fit.zarr.0123abcd.partial"
    write_bytes(b"", f"{draft}/loadings/c/0/0")
    with bucket.drafting(f"{folder}/fit.zarr"):
        pass
    assert exists(draft)
    monkeypatch.setattr(bucket, "ABANDONED_AFTER", timedelta(0))
    with bucket.drafting(f"{folder}/fit.zarr"):
        pass
    assert not exists(draft)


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
