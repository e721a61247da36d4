"""Opening a store recovers it, and reads its root, once."""

import uuid
from collections import Counter

import pytest

import jointembed as je
from jointembed.store.collections import write_collection
from jointembed.store.results import write_result


@pytest.mark.parametrize("name", ["graphs.zarr", "fit.zarr"])
def test_no_object_is_asked_for_twice(s3, gateway, graphs, fit, name):
    folder = f"{s3}/{uuid.uuid4().hex}"
    stored = write_collection(graphs, f"{folder}/graphs.zarr")
    origin = {"source": stored.path, "source_fingerprint": stored.attrs["fingerprint"]}
    write_result(fit.assign_attrs(origin), f"{folder}/fit.zarr")
    requests = Counter()

    def count(request, forward):
        requests[request.path.partition(f"/{name}/")[2]] += 1
        return forward()

    gateway.answer = count
    opener = je.open_graphs if name == "graphs.zarr" else je.open_result
    opener(f"{folder}/{name}")
    others = {path: n for path, n in requests.items() if "/c/" not in path}
    (journal,) = (path for path in others if path.endswith("journal.json"))
    assert others == {"zarr.json": 1, journal: 1}
