"""Records what the first release wrote and answered. It runs only with that release's code:

    git worktree add /tmp/b51101c b51101c
    PYTHONPATH=/tmp/b51101c:. python -P -m tests.released.make

Run it to add a case, never to make a failing test pass. All the data are made up.
"""

import contextlib
import hashlib
import inspect
import json
import shutil
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr

import jointembed as je
from jointembed import errors
from jointembed.cli import main
from jointembed.job import Status
from jointembed.progress import listening
from tests.released import cases, records

CODE = "07e32c2d6ee644ca"
# Results record the absolute path of their source, so they are made where that tells nothing.
FOLDER = Path("/tmp/jointembed-release")
NAMES = ["pole", "arc", "tip", "dune", "rim", "bay", "sill", "cape", "quay", "fen", "moor", "glen"]
IMPORT = """[import]
source = "inputs/dense.csv"
format = "multiplex"
covariates = "inputs/traits.csv"
vertices = "inputs/atlas.csv"
"""
JOBS = {
    "finished": IMPORT
    + """[embed]
n_components = 2
[regress]
target = "score"
folds = 3
[classify]
target = "kind"
folds = 3
[interpret]
result = "regression"
resamples = 2
[linkpred]
weights = "binary"
methods = ["svd"]
ranks = [2]
holdout = 0.3
examples = 0
""",
    "interrupted": IMPORT + "[embed]\nn_components = 2\ncenter = true\n",
    "sweep": f"""[simulate]
components = {[[1] * 16 + [0] * 14, [0] * 16 + [1] * 14]}
loading_ranges = [[4, 14], [2, 8]]
[embed]
n_components = 2
[regress]
target = "trait"
refit = false
permutations = 19
[sweep]
simulate.graphs = [20, 40]
fit.plain.embed.method = "joint"
fit.paper.embed.method = "greedy"
fit.paper.embed.diagonal = "fit"
repeats = 2
show = ["relative_loss"]
""",
    "stages": """graphs = "sparse.zarr"
[embed]
n_components = 2
[regress]
target = "score"
refit = false
[classify]
target = "kind"
refit = false
[interpret]
resamples = 2
[linkpred]
weights = "binary"
methods = ["mean"]
ranks = [1]
holdout = 0.3
[sweep]
show = ["auroc"]
""",
}


def write_inputs():
    """Two scans of each of 14 subjects, with two planted patterns. The last four come later."""
    random, n = np.random.RandomState(0), len(NAMES)
    Path("inputs/directed").mkdir(parents=True)
    patterns = np.zeros((2, n))
    patterns[0, :8], patterns[1, 6:] = np.linspace(1.4, 0.5, 8), np.linspace(0.5, 1.3, 6)
    loadings = random.uniform([2, 1], [9, 5], (14, 2)).repeat(2, 0) + random.normal(0, 0.4, (28, 2))
    noise = random.normal(0, 0.3, (28, n, n))
    weights = (np.einsum("gk,ki,kj->gij", loadings, patterns, patterns) + noise).clip(0).round(2)
    ids = [f"{subject}{scan}" for subject in "kcxamtbqzfhwen" for scan in ("pre", "post")]
    traits = {
        "id": ids,
        "score": (loadings @ [1, -1] + random.normal(0, 2, 28)).round(2),
        "age": random.randint(20, 70, 14).repeat(2),
        "kind": np.where(loadings[::2, 0] > np.median(loadings[:, 0]), "wild", "tame").repeat(2),
        "subject": [id_[0] for id_ in ids],
    }
    pd.DataFrame(traits).to_csv("inputs/traits.csv", index=False)
    atlas = {"name": NAMES, "side": ["west"] * 7 + ["east"] * 5}
    pd.DataFrame(atlas).to_csv("inputs/atlas.csv", index=False)

    rows = [
        (id_, NAMES[i], NAMES[j], matrix[i, j])
        for id_, matrix in zip(ids, weights, strict=True)
        for i, j in zip(*np.triu_indices(n), strict=True)
    ]
    edges = pd.DataFrame(rows, columns=["graph", "source", "target", "weight"]).query("weight > 0")
    first = edges[edges["graph"].isin(ids[:24])]
    tables = {
        "dense": first,
        "sparse": first.query("weight > 1.5 and source != target"),
        "missing": first.assign(weight=first["weight"].mask(random.rand(len(first)) < 0.05)),
        "later": edges.drop(first.index),
    }
    for name, table in tables.items():
        table.to_csv(f"inputs/{name}.csv", index=False, na_rep="NaN")
    Path("inputs/directed/west_1.txt").write_text("1 2 0.5\n2 1 2\n2 4 1\n4 4 3\n")
    Path("inputs/directed/east_2.txt").write_text("3 1 1.5\n1 3 1\n4 2 7\n5 1 2\n")
    np.save("inputs/stack.npy", weights[:3, :5, :5] + weights[:3, :5, :5].transpose(0, 2, 1))
    for name, text in JOBS.items():
        Path(f"{name}.toml").write_text(text)


def write_outputs():
    for name, case in (cases.COLLECTIONS | cases.FITS | cases.RESULTS | cases.IDLE).items():
        case(output=f"{name}.zarr")
    for name in ("centred", "projection", "regression", "classes", "patterns", "links"):
        cases.CASES[name](output=f"{name}.nc")
    for name in ("joint", "pca", "regression", "classes", "patterns", "links", "edges"):
        cases.CASES[name](output=f"{name}.csv")
    je.submit("finished.toml", "finished", workers=0)
    je.submit("sweep.toml", "swept", workers=0)
    with contextlib.suppress(KeyboardInterrupt), listening(interrupt):
        je.submit("interrupted.toml", "interrupted", workers=0)
    assert len(list(Path("interrupted/.job/checkpoints/embed").rglob("*.npz"))) > 1


def interrupt(activity, done, total):
    if activity == "pass 3":
        raise KeyboardInterrupt


def stored():
    found = {}
    for path in sorted([*Path().glob("*.zarr"), *Path().glob("*.nc"), Path("swept/sweep.zarr")]):
        dataset = records.as_dataset(records.opened(path))
        found[str(path)] = {
            "info": je.info(path).replace(f"{FOLDER}/", "").splitlines(),
            "attrs": dataset.attrs,
            "variables": records.digests(dataset),
        }
        if records.is_collection(path):
            found[str(path)]["arrays"] = records.digests(xr.open_zarr(path))
    return found


def figures(dataset):
    variables = {}
    for name, each in dataset.variables.items():
        values = each.values.ravel().tolist()
        if each.dtype.kind == "f":
            values = [float(f"{value:.6g}") for value in values]
        variables[name] = {"dims": each.dims, "shape": each.shape, "values": values}
    return {"variables": variables, "coords": list(dataset.coords), "attrs": dataset.attrs}


def members(kind, fields):
    names = sorted({*fields, *vars(kind)} - {"model_config"})
    return [name for name in names if not name.startswith("_")]


def job_keys():
    place = "workers memory_limit scheduler scheduler_file tls_ca_file tls_cert tls_key"
    others = {*place.split(), "output", "overwrite", "client", "checkpoint", "fit", "results"}

    def keys(function, *own, without="graphs"):
        return " ".join(sorted(records.parameters(function).keys() - others - {without} | {*own}))

    return {
        "": "output graphs",
        "cluster": place,
        "cluster.slurm": "jobs cores memory processes walltime queue account interface host "
        "directives prologue",
        "import": keys(je.import_graphs),
        "simulate mreg": keys(je.simulate_mreg, "model", without=None),
        "simulate sbm": keys(je.simulate_sbm, without=None),
        "simulate overlapping-sbm": keys(je.simulate_overlapping_sbm, without=None),
        "embed": keys(je.embed),
        "regress": keys(je.regress),
        "classify": keys(je.classify),
        "interpret": keys(je.interpret),
        "linkpred": keys(je.linkpred, "optional"),
        "report": keys(je.report),
        "sweep": "repeats show marks",
    }


def surface():
    classes = {
        "Graphs": (je.Graphs, members(je.Graphs, je.Graphs.__dataclass_fields__)),
        "Status": (Status, members(Status, Status.model_fields)),
        "JointEmbedding": (je.JointEmbedding, members(je.JointEmbedding, ["result_"])),
    }
    functions = {name: getattr(je, name) for name in je.__all__}
    for owner, (kind, names) in classes.items():
        functions |= {f"{owner}.{name}": getattr(kind, name, None) for name in names}
    return {
        "names": je.__all__,
        "functions": {
            name: records.parameters(each)
            for name, each in functions.items()
            if inspect.isfunction(each) or each is je.JointEmbedding
        },
        "members": {owner: names for owner, (_, names) in classes.items()},
        "errors": {
            name: [base.__name__ for base in each.__mro__]
            for name, each in vars(errors).items()
            if inspect.isclass(each) and issubclass(each, Exception)
        },
        "commands": records.commands(main),
        "job": job_keys(),
    }


def as_json(value, depth):
    """Entries below `depth` share a line, which keeps the files short."""
    if not depth or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=np.generic.item)
    lines = (f"{json.dumps(key)}: {as_json(each, depth - 1)}" for key, each in value.items())
    return "{\n " + ",\n".join(lines).replace("\n", "\n ") + "\n}"


def make():
    write_inputs()
    write_outputs()
    kept = {name: figures(records.as_dataset(case())) for name, case in cases.CASES.items()}
    shutil.rmtree("results")
    Path("figures.json").write_text(as_json(kept, 3), encoding="utf-8")
    for name, value in {"stored": stored(), "surface": surface()}.items():
        (records.HERE / f"{name}.json").write_text(as_json(value, 2) + "\n", encoding="utf-8")
    with zipfile.ZipFile(records.HERE / "released.zip", "w") as archive:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            archive.writestr(zipfile.ZipInfo(str(path)), path.read_bytes(), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    sources = sorted(Path(je.__file__).parent.rglob("*.py"))
    if not hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest().startswith(CODE):
        raise SystemExit(f"{je.__file__} is not the code of b51101c.")
    warnings.simplefilter("ignore", je.JointEmbedWarning)
    FOLDER.mkdir()
    try:
        with contextlib.chdir(FOLDER), mock.patch("socket.gethostname", return_value="nowhere"):
            make()
    finally:
        shutil.rmtree(FOLDER)
