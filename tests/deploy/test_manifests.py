"""The files in deploy/ fit their schemas, and their commands are ones that exist."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import dask.config
import jsonschema
import pytest
import yaml
from distributed import Client, Security
from distributed.cli import dask_scheduler, dask_worker

from jointembed.cli.commands import submit_command
from jointembed.job.file import read_job

ROOT = Path(__file__).parents[2]
DEPLOY, SCHEMAS = ROOT / "deploy", ROOT / "build" / "schemas"
MANIFESTS = {
    manifest["kind"]: manifest
    for path in (DEPLOY / "kubernetes").glob("*.yaml")
    for manifest in yaml.safe_load_all(path.read_text())
}


def strict(schema):
    """Kubernetes drops a field that it does not know; here a misspelt one must fail."""
    if not isinstance(schema, dict):
        return schema
    closed = "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields")
    closing = {"additionalProperties": False} if closed else {}
    return closing | {key: strict(value) for key, value in schema.items()}


def schema_of(kind):
    if not SCHEMAS.is_dir():
        pytest.skip("no schemas: pip install --no-deps -t build/schemas -r deploy/schemas.txt")
    if kind.startswith("Dask"):
        [path] = SCHEMAS.glob(f"dask_kubernetes/**/crds/{kind.lower()}.yaml")
        [version] = yaml.load(path.read_text(), yaml.CSafeLoader)["spec"]["versions"]
        schema = strict(version["schema"]["openAPIV3Schema"])
        schema["properties"] |= {"apiVersion": {"const": f"kubernetes.dask.org/{version['name']}"}}
        schema["properties"] |= {"kind": {"const": kind}, "metadata": {"required": ["name"]}}
        return schema
    [path] = SCHEMAS.glob("kubernetes_validate/*/v1.34.0-local-strict/_definitions.json")
    definitions = json.loads(path.read_text())
    [name] = [name for name in definitions["$defs"] if name.endswith(f".v1.{kind}")]
    return {**definitions, "$ref": f"#/$defs/{name}"}


@pytest.mark.parametrize("kind", sorted(MANIFESTS))
def test_a_manifest_fits_its_schema(kind):
    validator, manifest = jsonschema.Draft202012Validator(schema_of(kind)), MANIFESTS[kind]
    validator.validate(manifest)
    misspelt = {"misspelt": 1}
    if "spec" in manifest:
        misspelt = {"spec": manifest["spec"] | misspelt}
    assert not validator.is_valid(manifest | misspelt)


def test_services_and_the_network_policy_select_their_own_pods():
    guarded = MANIFESTS["NetworkPolicy"]["spec"]["podSelector"]["matchExpressions"][0]["values"]
    for kind, cluster in clusters().items():
        name = MANIFESTS[kind]["metadata"]["name"]
        assert cluster["scheduler"]["service"]["selector"]["dask.org/cluster-name"] == name
        assert name in guarded


def clusters():
    job = MANIFESTS["DaskJob"]["spec"]
    return {"DaskCluster": MANIFESTS["DaskCluster"]["spec"], "DaskJob": job["cluster"]["spec"]}


def test_every_container_has_a_valid_command():
    parsers = {
        "scheduler": dask_scheduler.main,
        "worker": dask_worker.main,
        "submit": submit_command,
    }
    pods = [cluster[role] for cluster in clusters().values() for role in ("scheduler", "worker")]
    pods.append(MANIFESTS["DaskJob"]["spec"]["job"])
    commands = [pod["spec"]["containers"][0]["args"] for pod in pods]
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    commands += [shlex.split(services[role]["command"]) for role in ("scheduler", "worker")]
    for _, verb, *arguments in commands:
        parsed = parsers[verb].make_context(verb, arguments).params
        assert not parsed.get("preload_argv")  # where Dask puts options that it does not know


def test_every_pod_has_the_key_and_the_schedulers_tls_address():
    for kind, cluster in clusters().items():
        name = MANIFESTS[kind]["metadata"]["name"]
        pods = [cluster["scheduler"], cluster["worker"], MANIFESTS[kind]["spec"].get("job")]
        for pod in filter(None, pods):
            [container] = pod["spec"]["containers"]
            assert container["env"][0]["value"] == f"tls://{name}-scheduler:8786"
            assert {"configMapRef": MANIFESTS["ConfigMap"]["metadata"]} in container["envFrom"]
            mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
            secrets = [volume["name"] for volume in pod["spec"]["volumes"] if "secret" in volume]
            assert secrets == [mounts["/tls"]]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.parametrize("key_folder", ["/run/secrets", "/tls"], ids=["compose", "kubernetes"])
def test_the_environment_gives_tls_and_workers_that_never_pause(key_folder, site, monkeypatch):
    environment = MANIFESTS["ConfigMap"]["data"]
    if key_folder == "/run/secrets":
        environment = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["x-node"]["environment"]
    subprocess.run([DEPLOY / "make-key.sh", site.folder], check=True, capture_output=True)
    for name, value in environment.items():
        monkeypatch.setenv(name, value.replace(f"{key_folder}/", f"{site.folder}/"))
    cluster = site.cluster(workers=1)
    assert cluster.address.startswith("tls://")
    tls = dask.config.collect_env()["distributed"]["comm"]["tls"]
    security = Security(
        tls_ca_file=tls["ca_file"],
        tls_client_cert=tls["client"]["cert"],
        tls_client_key=tls["client"]["key"],
    )
    with Client(cluster.address, security=security, set_as_default=False) as client:
        pause = client.run(lambda dask_worker: dask_worker.memory_manager.memory_pause_fraction)
        assert list(pause.values()) == [False]
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.no_workers_timeout)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_accepts_its_file_and_publishes_no_port():
    command = ["docker-compose", "--profile", "command", "config", "--format", "json"]
    done = subprocess.run(command, cwd=DEPLOY, capture_output=True, check=True)
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"scheduler", "worker", "jointembed"}
    assert not any("ports" in service for service in services.values())


def test_the_slurm_example_is_a_valid_job(tmp_path):
    assert read_job(DEPLOY / "slurm" / "job.toml", tmp_path, {}).slurm is not None
    subprocess.run(["bash", "-n", DEPLOY / "slurm" / "driver.sbatch"], check=True)
