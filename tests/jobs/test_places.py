"""Whole jobs: the shipped ones, on S3, and over TLS."""

import fsspec
import pytest
import trustme
import xarray as xr

import jointembed as je
from jointembed.job import Status, claim
from tests.cluster.processes import until
from tests.conftest import ROOT
from tests.jobs.small import SMALL, assert_undisturbed, fit_of, submit_unfinished, write_job


def test_the_demo(cli, tmp_path):
    done = cli("demo", "-o", "demo")
    assert "Warning" not in done.stderr
    assert "Job finished" in done.stdout
    assert xr.open_zarr(tmp_path / "demo/regression.zarr").p_value < 0.01
    assert xr.open_zarr(tmp_path / "demo/association.zarr").p_value < 0.01
    auroc = xr.open_zarr(tmp_path / "demo/links.zarr").auroc.mean(["graph", "rank"])
    assert auroc.sel({"method": "joint"}) > auroc.sel({"method": "truth"}) - 0.01 > 0.8
    assert "<html" in (tmp_path / "demo/report.html").read_text()


def test_creativity_on_113_subjects(data, client, tmp_path):
    (tmp_path / "data").symlink_to(data)
    text = (ROOT / "jobs/mrn114.toml").read_text()
    text = text.replace("[regress]", "[regress]\nrefit = false")  # refits have tests of their own
    text = text.replace('target = "CCI"', 'target = "CCI"\npermutations = 19')
    results = je.submit(write_job(tmp_path, text), client=client).results
    assert je.open_result(results["regress"]).n_obs == 113
    assert je.open_result(results["associate"]).n_obs == 113


def test_a_job_on_s3_resumes_and_holds_no_credentials(site, s3, tmp_path):
    # Each chunk takes several requests, and each component a picture.
    text = SMALL.replace("chunk_size = 26", "chunk_size = 104")
    text = text.replace("[embed]\nn_components = 4", "[embed]\nn_components = 2")
    job, undisturbed = write_job(tmp_path, text, report=True), fit_of(text)
    folder, cluster = f"{s3}/jobs/small", site.cluster(workers=1)
    bucket = fsspec.filesystem("s3", use_listings_cache=False)
    first = submit_unfinished(site, job, "-o", folder, "--scheduler", cluster.address)
    until((site.folder / "held").exists)
    first.kill()
    assert bucket.find(f"{folder}/.job/checkpoints")

    second = site.jointembed(
        "submit", job, "-o", folder, "--scheduler", cluster.address, "--detach"
    )
    assert second.wait() == 0, second.output
    until(lambda: je.status(folder).state != "running", pause=1)  # each look takes requests
    assert_undisturbed(folder, undisturbed)
    stored = b"".join(bucket.cat(bucket.find(folder)).values()).decode(errors="replace")
    assert "<html" in stored
    assert "dummy-" not in stored + "".join(command.output for command in site.commands)


def test_two_drivers_cannot_claim_one_run_on_s3(s3, monkeypatch):
    monkeypatch.setattr(claim, "require_idle", lambda folder: None)  # both looked, and saw nobody
    status = Status(folder=f"{s3}/jobs/race")
    with (
        claim.claimed(status),
        pytest.raises(je.InputError, match="already running"),
        claim.claimed(status),
    ):
        pass


def test_a_job_detaches_over_tls(site, tmp_path, folder, undisturbed):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, issuer in {"own": authority, "stranger": trustme.CA()}.items():
        pem = issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        pem.write_to_path(tmp_path / f"{name}.pem")
    files = ["--tls-ca-file", "ca.pem", "--tls-cert", "own.pem", "--tls-key", "own.pem"]
    cluster = site.cluster(workers=1, options=files)
    assert cluster.address.startswith("tls://")
    table = f"[cluster]\nscheduler = '{cluster.address}'\ntls_ca_file = 'ca.pem'\n"
    job = write_job(tmp_path, SMALL + table + "tls_cert = 'own.pem'\ntls_key = 'own.pem'")

    stranger = ["--tls-cert", "stranger.pem", "--tls-key", "stranger.pem"]
    refused = site.jointembed("submit", job, "-o", "refused", *stranger)
    je.submit(job, detach=True)
    je.status(job, wait=True)
    assert_undisturbed(folder, undisturbed)
    assert refused.wait() == 1
    assert "certificates" in refused.output
    assert not (tmp_path / "refused").exists()
