"""Writes the archive of what a release stored. It runs with that release's code:

    mkdir /tmp/deb55c1 && git archive deb55c1 jointembed docs | tar -x -C /tmp/deb55c1
    PYTHONPATH=/tmp/deb55c1:. python -P -m tests.released.make deb55c1

Run it to add a case, never to make a failing test pass. All the data are made up.
"""

import contextlib
import hashlib
import inspect
import io
import json
import re
import shutil
import sys
import tarfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import jointembed as je
from jointembed.cli import main
from jointembed.progress import listening
from tests.released import calls, records

# How the SHA-256 digest of each release's source files begins.
SOURCE_DIGESTS = {"b51101c": "07e32c2d6ee644ca", "deb55c1": "308b8e9ce630085a"}
# Results record the absolute path of their source, so they are made where that tells nothing.
FOLDER = Path("/tmp/jointembed-release")
NAMES = ["pole", "arc", "tip", "dune", "rim", "bay", "sill", "cape", "quay", "fen", "moor", "glen"]
IDS = [f"{subject}{scan}" for subject in "kcxamtbqzfhwen" for scan in ("pre", "post")]
# What a question's answer consists of. Its other variables only describe the graphs.
ANSWERS = {"features", "predicted", "probability", "score", "top_source", "top_target", "top_score"}

IMPORT = """[import]
source = "inputs/dense.csv"
format = "multiplex"
covariates = "inputs/traits.csv"
vertices = "inputs/atlas.csv"
"""
FORMAT_1_STAGES = """[embed]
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
"""
FORMAT_2_STAGES = """[score]
pairs = "inputs/pairs.csv"
[predict]
graphs = "later.zarr"
[changes]
[associate]
target = "score"
permutations = 19
"""
CENTRED_FIT = "[embed]\nn_components = 2\ncenter = true\n"
SWEEP = f"""[simulate]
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
"""


def write_cohort(random):
    """Two scans of each of 14 subjects, with two planted patterns. The last four come later."""
    n = len(NAMES)
    patterns = np.zeros((2, n))
    patterns[0, :8] = np.linspace(1.4, 0.5, 8)
    patterns[1, 6:] = np.linspace(0.5, 1.3, 6)
    loadings = random.uniform([2, 1], [9, 5], (14, 2)).repeat(2, 0) + random.normal(0, 0.4, (28, 2))
    traits = {
        "id": IDS,
        "score": (loadings @ [1, -1] + random.normal(0, 2, 28)).round(2),
        "age": random.randint(20, 70, 14).repeat(2),
        "kind": np.where(loadings[::2, 0] > np.median(loadings[:, 0]), "wild", "tame").repeat(2),
        "subject": [id_[0] for id_ in IDS],
        "scanned": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(300, size=28), "D"),
    }
    pd.DataFrame(traits).to_csv("inputs/traits.csv", index=False)
    atlas = {"name": NAMES, "side": ["west"] * 7 + ["east"] * 5}
    pd.DataFrame(atlas).to_csv("inputs/atlas.csv", index=False)

    noise = random.normal(0, 0.3, (28, n, n))
    symmetric = np.einsum("gk,ki,kj->gij", loadings, patterns, patterns)
    directed = np.einsum("gk,ki,kj->gij", loadings, patterns, np.roll(patterns, 3, axis=1))
    correlations = []
    for covariance in symmetric + 4 * np.eye(n):
        series = np.linalg.cholesky(covariance) @ random.normal(size=(n, 60))
        correlations.append(np.corrcoef(series))

    edges = edge_table(np.triu(symmetric + noise).clip(0))
    first = edges[edges["graph"].isin(IDS[:24])]
    tables = {
        "dense": first,
        "sparse": first.query("weight > 1.5 and source != target"),
        "missing": first.assign(weight=first["weight"].mask(random.rand(len(first)) < 0.05)),
        "later": edges.drop(first.index),
        "directed": edge_table((directed + noise).clip(0)[:24]),
        "correlations": edge_table(np.triu(correlations)[:24]),
    }
    for name, table in tables.items():
        table.to_csv(f"inputs/{name}.csv", index=False, na_rep="NaN")
    tables["sparse"].iloc[::9, :3].to_csv("inputs/pairs.csv", index=False)


def edge_table(matrices):
    matrices = matrices.round(2)
    graphs, rows, cols = np.nonzero(matrices)
    columns = {
        "graph": np.array(IDS)[graphs],
        "source": np.array(NAMES)[rows],
        "target": np.array(NAMES)[cols],
        "weight": matrices[graphs, rows, cols],
    }
    return pd.DataFrame(columns)


def write_events(random):
    """Three weeks of messages between neighbours on a ring, who change after ten days."""
    seconds = np.sort(random.randint(21 * 86_400, size=1500))
    sources = random.randint(len(NAMES), size=len(seconds))
    steps = random.randint(1, 3, size=len(seconds)) + np.where(seconds > 10 * 86_400, 3, 0)
    columns = {
        "source": np.array(NAMES)[sources],
        "target": np.array(NAMES)[(sources + steps) % len(NAMES)],
        "time": pd.Timestamp("2021-03-01") + pd.to_timedelta(seconds, "s"),
    }
    events = pd.DataFrame(columns)
    events[:1250].to_csv("inputs/events.csv", index=False)
    events[1250:].to_csv("inputs/later-events.csv", index=False)


def write_bipartite(random):
    graphs, sources, targets = np.nonzero(random.rand(4, 5, 7) < 0.5)
    table = pd.DataFrame({"graph": graphs, "source": sources, "target": targets})
    table.to_csv("inputs/bipartite.csv", index=False)


def run_jobs(release):
    stages = FORMAT_1_STAGES if release == "b51101c" else FORMAT_1_STAGES + FORMAT_2_STAGES
    Path("finished.toml").write_text(IMPORT + stages)
    je.submit("finished.toml", "finished", workers=0)
    Path("finished/report.html").unlink()  # its pictures would be most of the archive

    Path("swept.toml").write_text(SWEEP)
    je.submit("swept.toml", "swept", workers=0)

    Path("interrupted.toml").write_text(IMPORT + CENTRED_FIT)
    with contextlib.suppress(KeyboardInterrupt), listening(interrupt):
        je.submit("interrupted.toml", "interrupted", workers=0)
    assert any(Path("interrupted/.job/checkpoints/embed").rglob("*.npz"))


def interrupt(activity, done, total):
    if activity == "pass 3":
        raise KeyboardInterrupt


def contents(release):
    """What the release finds in each of its stores."""
    stores = {}
    for name in [*calls.outputs(release, (".zarr", ".nc")), "swept/sweep.zarr"]:
        dataset = records.as_dataset(records.opened(name))
        stores[name] = {"variables": records.digests(dataset), "attrs": dataset.attrs}
    return stores


def answers(release):
    answered = {}
    for name, question in calls.questions(release).items():
        dataset = records.as_dataset(question.run())
        names = sorted(ANSWERS & set(dataset.data_vars))
        answered[name] = {variable: dataset[variable].values.tolist() for variable in names}
    return answered


def manual(docs):
    """What the manual in `docs` shows: functions, flags, and the names within each result."""
    pages = [path.read_text(encoding="utf-8") for path in docs.glob("*.md")]
    code = re.findall(r"```.*?```|`[^`\n]*`", "\n".join(pages), re.DOTALL)
    shown = set(re.findall(r"\w+", " ".join(code)))

    functions = {}
    for name in re.findall(r"^### (\w+)$", (docs / "api.md").read_text("utf-8"), re.MULTILINE):
        public = getattr(je, name)
        if inspect.isfunction(public) or name == "JointEmbedding":
            parameters = inspect.signature(public).parameters.values()
            functions[name] = {
                "positional": [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD],
                "keywords": [p.name for p in parameters if p.kind is p.KEYWORD_ONLY],
                "required": records.required_parameters(public),
            }

    # A name is listed for the first result of each function that has it in that shape.
    results = {}
    listed = set()
    for each in calls.CALLS["deb55c1"]:
        if each.output.endswith(".csv") or each.options.get("append"):
            continue
        dataset = records.as_dataset(each.run(output=f"shown/{each.output}"))
        names = {shape for name, shape in records.shapes(dataset).items() if name in shown}
        names |= shown & set(dataset.attrs)
        unlisted = [name for name in sorted(names) if (each.function, name) not in listed]
        listed.update((each.function, name) for name in unlisted)
        if unlisted:
            results[each.output] = unlisted
    shutil.rmtree("shown")
    return {"functions": functions, "commands": records.flags_by_command(main), "results": results}


def write_json(sections, path):
    """With a line for each entry of a section, which keeps the file short."""
    blocks = []
    for section, entries in sections.items():
        lines = [
            f"  {json.dumps(key)}: {json.dumps(value, default=np.generic.item)}"
            for key, value in entries.items()
        ]
        blocks.append(f' "{section}": {{\n' + ",\n".join(lines) + "\n }")
    Path(path).write_text("{\n" + ",\n".join(blocks) + "\n}\n", encoding="utf-8")


def write_archive(path):
    """The working folder's files, without their owners and times."""
    with tarfile.open(path, "w:xz") as archive:
        for file in sorted(filter(Path.is_file, Path().rglob("*"))):
            entry = tarfile.TarInfo(str(file))
            entry.size = file.stat().st_size
            archive.addfile(entry, io.BytesIO(file.read_bytes()))


def make(release):
    Path("inputs").mkdir()
    random = np.random.RandomState(0)  # this generator's stream never changes
    write_cohort(random)
    if release != "b51101c":
        write_events(random)
        write_bipartite(random)
    for each in calls.CALLS[release]:
        each.run()
    run_jobs(release)
    write_json({"contents": contents(release), "answers": answers(release)}, "recorded.json")
    write_archive(records.HERE / f"{release}.tar.xz")
    if release == "deb55c1":
        write_json(manual(Path(je.__file__).parents[1] / "docs"), records.HERE / "manual.json")


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    source = b"".join(path.read_bytes() for path in sorted(Path(je.__file__).parent.rglob("*.py")))
    if not hashlib.sha256(source).hexdigest().startswith(SOURCE_DIGESTS[release]):
        raise SystemExit(f"{je.__file__} is not the code of {release}.")
    warnings.simplefilter("ignore", je.JointEmbedWarning)
    FOLDER.mkdir()
    try:
        with contextlib.chdir(FOLDER), mock.patch("socket.gethostname", return_value="nowhere"):
            make(release)
    finally:
        shutil.rmtree(FOLDER)
