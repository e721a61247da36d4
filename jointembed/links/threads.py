"""Tasks already fill the cores, so torch's own threads would only compete with them."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

_lock = Lock()
_users = 0
_original = 1


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last task to leave lifts it."""
    import torch

    global _users, _original
    with _lock:
        if not _users:
            _original = torch.get_num_threads()
        _users += 1
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                torch.set_num_threads(_original)
