"""This checkout against another revision, in turn and through the public functions alone.

python -m benchmarks.revisions deb55c1 [CASE ...]
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("JOINTEMBED_DATA", ROOT.parent / "shared" / "data")).resolve()


_STORED = "write_collection(workloads.{}.on(LocalRunner(2)), path)"
# How to make each input that a case names. The other revision does it, so that both can read it.
INPUTS = {
    "planted.npy": "np.save(path, workloads.planted(2000, 200))",
    "few.npy": "np.save(path, workloads.planted(200, 200))",
    "wide.npy": "np.save(path, workloads.planted(100, 1500))",
    "tiny.npy": "np.save(path, workloads.planted(2**18, 20, 3))",
    "missing.npy": "x = workloads.planted(500, 200); x[::3, :5] = x[::3, :, :5] = np.nan; "
    "np.save(path, x)",
    "large.zarr": _STORED.format("weighted(10000, 400)"),
    "sparse.zarr": _STORED.format("sparse(100, 100_000, 1_000_000)"),
    "smaller.zarr": _STORED.format("sparse(40, 20_000, 100_000)"),
    "cohort.zarr": "je.simulate_mreg(graphs=2000, vertices=70, output=path)",
    "blocks.zarr": "je.simulate_sbm(graphs=60, output=path)",
    "network.zarr": "je.simulate_sbm(graphs=4, vertices=10_000, within=0.003, between=0.0002, "
    "output=path)",
    "log.csv": "rng = np.random.default_rng(0); n = 10**6; "
    "events = *rng.zipf(1.3, (2, n)) % 300, np.sort(rng.integers(10**9, 10**9 + 5 * 10**6, n)); "
    "np.savetxt(path, np.transpose(events), '%d', ',', header='source,target,time', comments='')",
    "series.zarr": "je.simulate_sbm(graphs=60, vertices=300, output=path)",
    "traits.zarr": "je.simulate_mreg(graphs=400, vertices=100, output=path)",
    "mrn114.zarr": f"je.import_graphs({str(DATA / 'mrn114' / 'mat')!r}, output=path)",
}
_MAKE = """
import sys
import numpy as np
import jointembed as je
from benchmarks import workloads
from jointembed.runner import LocalRunner
from jointembed.store.collections import write_collection
path = sys.argv[1]
"""
_FIT = "fit = je.embed('cohort.zarr', 3); fit['high'] = fit.trait > 0; fit = fit.set_coords('high')"
_COMMAND = "subprocess.run([sys.executable, '-m', 'jointembed', *{}], check=True, stdout=-3)"
# What to do first, and what to time.
CASES = {
    "planted": ("x = np.load('planted.npy')", "je.embed(x, 10)"),
    "centred": ("x = np.load('planted.npy')", "je.embed(x, 10, center=True)"),
    "greedy": ("x = np.load('planted.npy')", "je.embed(x, 10, method='greedy')"),
    "d-100": ("x = np.load('planted.npy')", "je.embed(x, 100)"),
    "log": ("x = np.load('planted.npy')", "je.embed(x, 10, weights='log')"),
    "bernoulli": ("x = np.load('few.npy')", "je.embed(x, 5, loss='bernoulli')"),
    "poisson": ("x = np.load('few.npy')", "je.embed(x, 5, loss='poisson')"),
    "wide": ("x = np.load('wide.npy')", "je.embed(x, 10)"),
    "tiny": ("x = np.load('tiny.npy')", "je.embed(x, 3)"),
    "missing": ("x = np.load('missing.npy')", "je.embed(x, 10)"),
    "project": ("x = np.load('planted.npy'); fit = je.embed(x, 10)", "je.project(fit, x)"),
    **{
        method: ("x = np.load('few.npy')", f"je.embed(x, 10, method='{method}')")
        for method in ("mase", "omnibus", "eigenmap", "pca")
    },
    "out-of-core": ("", "je.embed('large.zarr', 10, workers=2, memory_limit='1GB')"),
    "sparse": ("", "je.embed('sparse.zarr', 10, workers=0)"),
    "sparse-centred": ("", "je.embed('smaller.zarr', 10, center=True, workers=0)"),
    "mrn114": ("", "je.embed('mrn114.zarr', 10)"),
    "regress": (_FIT, "je.regress(fit, 'trait')"),
    "classify": (_FIT, "je.classify(fit, 'high')"),
    "associate": ("", "je.associate('traits.zarr', 'trait')"),
    "regress-pairs": ("", "je.regress('traits.zarr', 'trait', weights=['log', 'rank'])"),
    "changes": ("fit = je.embed('series.zarr', 4)", "je.changes(fit)"),
    "interpret": (_FIT, "je.interpret(fit)"),
    "report": (_FIT, "je.report(fit, 'page.html', overwrite=True)"),
    "linkpred": ("", "je.linkpred('blocks.zarr', workers=0)"),
    "linkpred-sparse": ("", "je.linkpred('network.zarr', ranks=4, workers=0)"),
    "stack": ("", "je.linkpred('blocks.zarr', methods='stack', ranks=2, workers=0)"),
    "forecast": ("", "je.linkpred('series.zarr', forecast=3, workers=0)"),
    "events": ("", "je.import_graphs('log.csv', time_column='time', every='1d')"),
    "import": ("", f"je.import_graphs({str(DATA / 'mrn114' / 'mat')!r})"),
    "help": ("", _COMMAND.format(["--help"])),
    "command": ("", _COMMAND.format(["embed", "mrn114.zarr", "-o", "fit.zarr", "--overwrite"])),
}
# Quick cases repeat for a few seconds, so that the best time owes nothing to imports.
_PROGRAM = """
import subprocess, sys, time, warnings
import numpy as np
import jointembed as je
warnings.simplefilter("ignore")
{}
times = []
while sum(times) < 5:
    start = time.perf_counter()
    {}
    times.append(time.perf_counter() - start)
print(min(times))
"""


def seconds(case, tree, scratch):
    command = [sys.executable, "-c", _PROGRAM.format(*CASES[case])]
    # An installed package has its bytecode, so compiling is no part of its start.
    environment = os.environ | {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": ""}
    return float(subprocess.check_output(command, cwd=scratch, env=environment))


def make(name, tree, path):
    command = [sys.executable, "-c", _MAKE + INPUTS[name], path]
    subprocess.run(command, check=True, cwd=tree)
    os.sync()  # or the first run would share the machine with the writing
    return path


def unpack(revision, folder):
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.revisions", description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3, help="the best of so many is kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, rows = Path(folder), []
        unpack(options.revision, scratch / "other")
        for case in options.cases or CASES:
            for name in INPUTS:
                if name in "".join(CASES[case]) and not (scratch / name).exists():
                    make(name, scratch / "other", scratch / name)
            trees = scratch / "other", ROOT
            times = [
                [seconds(case, tree, scratch) for tree in trees] for _ in range(options.rounds)
            ]
            other, this = np.min(times, axis=0)
            rows.append(
                {"case": case, options.revision: other, "this": this, "ratio": this / other}
            )
            print(f"{case}: {other:.3f} s, {this:.3f} s, ratio {this / other:.2f}", flush=True)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
