"""What an HDF5 file may hold, whether MATLAB, netCDF or another program wrote it."""

from typing import Any

import h5py
import numpy as np

from jointembed.errors import InputError
from jointembed.formats.compression import stored_bytes
from jointembed.formats.limits import Unpacked

_ELSEWHERE = "It keeps data in other files, which are not followed."


def is_hdf5(path: str) -> bool:
    return h5py.is_hdf5(path)


def is_netcdf(path: str) -> bool:
    """Whether it is HDF5 with the attribute by which netCDF-4 signs its files."""
    if not is_hdf5(path):
        return False
    with h5py.File(path, "r") as file:
        return "_NCProperties" in file.attrs


def check_file(path: str) -> None:
    """Refuse a file that refers to others, or unpacks too far, before a library reads it."""
    unpacked = Unpacked(stored_bytes(path))
    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        if any(isinstance(link, h5py.ExternalLink) for link in links.values()):
            raise InputError(_ELSEWHERE)
        for name in links:
            if isinstance(file[name], h5py.Dataset):
                checked(file[name], unpacked)


def checked(dataset: h5py.Dataset, unpacked: Unpacked) -> h5py.Dataset:
    """The dataset, counted in `unpacked`, if it lies in this file."""
    if dataset.external or dataset.is_virtual:
        raise InputError(_ELSEWHERE)
    # A chunk is unpacked whole, and may be larger than its dataset.
    shape = np.maximum(dataset.shape or 0, dataset.chunks or 0, dtype=object)
    unpacked.add_array(np.ravel(shape).tolist(), dataset.dtype.itemsize)
    return dataset
