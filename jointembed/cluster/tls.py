"""Throwaway TLS for the clusters that we start. Whoever can connect to Dask can run code there."""

from pathlib import Path
from typing import Any

from distributed import Security


def write_new_key(folder: str) -> Security:
    """A new key and certificate for all roles, as files in `folder`, which must be private."""
    in_memory: Any = Security.temporary()
    Path(folder, "cert.pem").write_text(in_memory.tls_ca_file, encoding="ascii")
    Path(folder, "key.pem").write_text(in_memory.tls_worker_key, encoding="ascii")
    return key_in(folder)


def key_in(folder: str) -> Security:
    """What `write_new_key` has written there."""
    cert = str(Path(folder, "cert.pem"))
    key = str(Path(folder, "key.pem"))
    files: dict[str, Any] = {"tls_ca_file": cert}  # it is self-signed
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_cert": cert, f"tls_{role}_key": key}
    return Security(require_encryption=True, **files)
