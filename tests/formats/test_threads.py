"""Files are read by several threads at once."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

from jointembed.formats import readers
from jointembed.formats.settings import ImportOptions
from jointembed.store.checkpoints import FolderCheckpoint


def test_numpy_headers_survive_a_switch_of_threads_during_garbage_collection(tmp_path):
    np.save(tmp_path / "dense.npy", np.eye(3))
    sp.save_npz(tmp_path / "sparse.npz", sp.csr_array(np.eye(3)))
    checkpoint = FolderCheckpoint(str(tmp_path))
    checkpoint.save("step", {"x": np.eye(3)})

    def read(depth):
        if depth:  # the parser's fault shows only between stacks of different depths
            return read(depth - 1)
        files = (str(tmp_path / name) for name in ("dense.npy", "sparse.npz"))
        dense, sparse = (next(readers.read(path, ImportOptions())) for path in files)
        return dense.values.sum() + sparse.weights.sum() + checkpoint.load("step")["x"].sum()

    read(0)  # the imports
    thresholds = gc.get_threshold()
    gc.callbacks.append(lambda phase, info: time.sleep(0))  # Dask has a callback too
    gc.set_threshold(5, 10**6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(read, range(24))) == [9] * 24
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()
