"""The part of `benchmarks.chaos` that kills imports, appends and overwrites."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import numpy as np
import xarray as xr

import jointembed as je
from jointembed.store.location import names_in, remove
from tests.formats.samples import matrices, stack
from tests.store.server import Gateway, serving

A = stack(m=30, n=8)
A[20:] /= 3  # these need float64, so that appending one rewrites the collection
OPERATIONS = "import", "append", "two appends", "overwrite graphs", "overwrite result"
ON_S3 = 0.1  # the share of the runs, which take several times as long there


class Run:
    """One command in an empty `folder`, and what may be found at its output afterwards."""

    def __init__(self, operation, folder, sources, rng):
        self.folder, self.rival = folder, None
        self.output = f"{folder}/graphs.zarr"
        chosen = rng.sample(range(20), 12)
        old, new, other = chosen[: rng.randint(1, 7)], chosen[7 : rng.randint(8, 10)], chosen[10:]
        new += [rng.randrange(20, 30)] * (rng.random() < 0.2)
        files = [sources / f"s{k}.npy" for k in range(len(A))]
        layout = {"storage": rng.choice(["dense", "sparse"]), "chunk_size": rng.randint(2, 4)}
        self.command = ["import", *(files[k] for k in new), "-o", self.output]
        self.read, self.before, self.after = self.graphs, [None], [new]
        if operation == "overwrite result":
            self.output = f"{folder}/fit.{rng.choice(['zarr', 'zarr', 'nc'])}"
            je.embed(sources / "all.zarr", 1, output=self.output)
            self.command = ["embed", sources / "all.zarr", "-d2", "-o", self.output, "--overwrite"]
            self.read, self.before, self.after = self.components, [1], [2]
            self.fits = {d: je.embed(sources / "all.zarr", d)["loadings"] for d in (1, 2)}
        elif operation != "import":
            je.import_graphs([files[k] for k in old], output=self.output, **layout)
            self.before = [old]
            self.command.append("--append" if "append" in operation else "--overwrite")
            self.after = [old + new] if "append" in operation else [new]
        if operation == "two appends":
            self.rival = ["import", *(files[k] for k in other), "-o", self.output, "--append"]
            self.before, self.after = [old + other], [old + other + new, old + new + other]

    def graphs(self):
        graphs = je.open_graphs(self.output)
        numbers = [int(id_[1:]) for id_ in graphs.ids]
        return numbers if np.array_equal(matrices(graphs), A[numbers]) else "wrong"

    def components(self):
        loadings = je.open_result(self.output)["loadings"]
        return loadings.shape[1] if loadings.equals(self.fits[loadings.shape[1]]) else "wrong"

    def misleads_xarray(self):
        """Before jointembed has had a chance to mend it. Failing to open is not misleading."""
        with suppress(Exception):
            plain = xr.open_zarr(self.output, chunks=None).load()
            if "loadings" in plain:
                return not np.array_equal(plain["loadings"], self.fits[plain.sizes["component"]])
            expected = A[[int(id_[1:]) for id_ in plain["graph"].values.tolist()]]
            return not np.array_equal(plain["weights"], expected[:, *np.triu_indices(8)])
        return False

    def outcome(self, finished):
        if self.misleads_xarray():
            return "wrong"
        try:
            found = self.read()
            je.info(self.output, verify=True)
        except je.JointEmbedError as error:
            found = None if "does not exist" in str(error) else str(error)
        if found in self.after:
            return "new"
        if found in self.before and not finished:
            return "old"
        print(f"{self.command}: found {found}, and not {self.before} or {self.after}")
        return "wrong" if found == "wrong" else "lost"


def kill_on_disk(writer, folder, seconds, rng):
    """At any moment or, since the commit is a sliver of that time, once the draft is sealed."""
    if rng.random() < 0.4:
        time.sleep(rng.uniform(0, seconds))
    else:
        sealed = f".*-{writer.pid}-*.partial/**/_manifest", f".*.nc.*-{writer.pid}-*.partial"
        while writer.running and not any_match(folder, sealed):
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.015))
    writer.kill()


def any_match(folder, patterns):
    with suppress(OSError):  # it is being renamed
        return any(next(folder.glob(pattern), None) for pattern in patterns)


def kill_on_s3(writer, gateway, requests, rng):
    """Just after one of its requests to change the bucket has been carried out."""
    last, changes = rng.randrange(requests), count()

    def answer(request, forward):
        response = forward()
        if request.method in ("PUT", "DELETE") and next(changes) == last:
            writer.signal(signal.SIGKILL)
        return response

    gateway.answer = answer


def kill_writers(site, n_kills, rng):
    """Returns whether nothing was wrong, lost or left behind."""
    sources, gateway = site.folder / "sources", Gateway()
    sources.mkdir()
    for k, matrix in enumerate(A):
        np.save(sources / f"s{k}.npy", matrix)
    je.import_graphs(sources, output=sources / "all.zarr")
    outcomes, kills, litter, seconds = Counter(), Counter(), 0, {}
    with serving(gateway, site.folder) as bucket:
        for number in count():
            if kills.total() == n_kills:
                break
            operation, on_s3 = rng.choice(OPERATIONS), rng.random() < ON_S3
            folder = f"{bucket if on_s3 else site.folder}/run-{number}"
            run, start = Run(operation, folder, sources, rng), time.monotonic()
            writer = site.jointembed(*run.command)
            rival = run.rival and site.jointembed(*run.rival)
            if on_s3:
                kill_on_s3(writer, gateway, 150 if rival else 80, rng)
            elif operation in seconds:
                kill_on_disk(writer, site.folder / f"run-{number}", seconds[operation], rng)
            code = writer.wait()
            if not (on_s3 or code):
                seconds[operation] = time.monotonic() - start
            failed = code > 0 or (rival and rival.wait())
            gateway.answer = None
            outcome = "lost" if failed else run.outcome(finished=code == 0)
            if failed:
                print(writer.output, rival and rival.output)
            if code < 0:
                kills[operation + " on S3" * on_s3] += 1
            outcomes[outcome if code < 0 or outcome != "new" else "finished first"] += 1
            litter += left_behind(run, sources)
            remove(folder)
            site.commands.clear()
    print(f"{kills.total()} kills of writers: {json.dumps(kills, sort_keys=True)}")
    print(f"Found afterwards: {dict(outcomes)}; {litter} drafts outlived the next write")
    return not (outcomes["wrong"] or outcomes["lost"] or litter)


def left_behind(run, sources):
    if "fit" in os.path.basename(run.output):
        je.embed(sources / "all.zarr", 1, output=run.output, overwrite=True)
    else:
        je.import_graphs(sources / "s0.npy", output=run.output, overwrite=True)
    return len(names_in(run.folder)) - 1
