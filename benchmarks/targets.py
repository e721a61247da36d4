"""The targets for speed and memory, in one table."""

import json
import shutil
import sys
from dataclasses import dataclass

import numpy as np

from benchmarks import in_memory, large_sparse, out_of_core, peers, revisions, workloads
from benchmarks.measure import in_new_process, local_workers, run_command

RELEASE = "b51101c"
_EMBED = """
import json, sys, time
from jointembed import embed
embed(sys.argv[1], 10, workers=0, max_passes=2)  # compiles its loops, and fills the page cache
start = time.perf_counter()
fit = embed(sys.argv[1], 10, workers=0)
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "passes": int(fit.passes), "loss": fit.relative_loss}))
"""


@dataclass
class Target:
    case: str
    least: float = -np.inf
    most: float = np.inf

    def row(self, measured, ours, rival=None):
        bound = f"≥ {self.least}" if self.most == np.inf else f"≤ {self.most}"
        met = "met" if self.least <= measured <= self.most else "MISSED"
        own = {name: ours.get(name) for name in ("seconds", "passes", "loss", "peak MB")}
        theirs = {f"its {name}": (rival or {}).get(name) for name in ("seconds", "loss")}
        return {"case": self.case, "target": bound, "measured": measured, "": met, **own, **theirs}

    def speed_up(self, ours, rival):
        return self.row(rival["seconds"] / ours["seconds"], ours, rival)


def targets(setup):
    """Each fit has d = 10 unless stated. "Its" figures are those of what it is compared with."""
    release = revisions.unpack(RELEASE, setup.scratch / "release")
    yield from _large_graphs(setup, release)
    yield from _against_others(setup)
    yield from _many_components(setup, release)
    yield from _out_of_core(setup)
    for row in large_sparse.large_dense(setup):
        yield Target("200 × 2,000: peak / array", most=1.6).row(row["peak / array"], row)
    for row in in_memory.folds(setup):
        target = Target(f"10 folds of {row['collection']}: fits' time", most=3)
        yield target.row(row["fits"], row | {"seconds": row["refits, s"]})


def _large_graphs(setup, release):
    for row in large_sparse.large_passes(setup):
        case = f"{row['graphs']}{', centred' * row['centred']}: passes"
        yield Target(case, most=50 if row["centred"] else 25).row(row["passes"], row)
    ours, theirs = (_embed_sparse(tree, setup.scratch) for tree in (revisions.ROOT, release))
    yield Target(f"100 sparse × 100,000: times {RELEASE}", least=5).speed_up(ours, theirs)


def _embed_sparse(tree, scratch):
    """Each revision stores the same graphs in its own format."""
    path = revisions.make("sparse.zarr", tree, scratch / "sparse.zarr")
    place = "env", f"PYTHONPATH={tree}"
    _, peak, printed = run_command(*place, sys.executable, "-P", "-c", _EMBED, path)
    shutil.rmtree(path)
    return json.loads(printed) | {"peak MB": peak}


def _against_others(setup):
    ours, parafac, pca, *_ = peers.planted(setup)
    yield Target("2,000 × 200: times parafac", least=30).speed_up(ours, parafac)
    yield Target("2,000 × 200: times randomized PCA", least=5).speed_up(ours, pca)
    if setup.data.is_dir():
        ours, parafac, *_ = peers.side_by_side(peers.cohort("mrn114", setup), setup)
        yield Target("mrn114: times parafac", least=3).speed_up(ours, parafac)


def _many_components(setup, release):
    path = setup.scratch / "stack.npy"
    for name in peers.COHORTS if setup.data.is_dir() else ():
        np.save(path, peers.cohort(name, setup))
        many, few = (peers.contend("jointembed", path, d) for d in (40, 10))
        target = Target(f"{name}: d = 40 against d = 10", most=4)
        yield target.row(many["seconds"] / few["seconds"], many, few)
    np.save(path, workloads.planted(2000, 200, 100))
    ours, theirs = (peers.contend("jointembed", path, 100, 2, tree=at) for at in (None, release))
    yield Target(f"2,000 × 200, d = 100: times {RELEASE}", least=5).speed_up(ours, theirs)


def _out_of_core(setup):
    path = out_of_core.stored_large(setup)
    row = in_new_process(out_of_core.fit, path, local_workers, 2)
    ours, reading = row | {"peak MB": row["all MB"]}, {"seconds": row["read only, s"]}
    yield Target("20,000 × 400 out of core: passes", most=2).row(row["passes"], ours)
    target = Target("20,000 × 400 out of core: reads' time", most=3.5)
    yield target.row(row["seconds"] / reading["seconds"], ours, reading)
