"""Joint Embedding and link prediction for many graphs on the same vertices."""

from importlib import import_module
from typing import Any

from jointembed.errors import InputError, JointEmbedError, JointEmbedWarning
from jointembed.verbs import VERBS as _VERBS
from jointembed.version import __version__

# Loaded on first use, so that `jointembed --help` does not wait for the scientific stack.
# Editors and type checkers read `__init__.pyi` instead, which `scripts/stubs.py` writes.
_MODULES = {
    "Graphs": "graphs",
    "JointEmbedding": "estimators",
    "as_graphs": "formats.objects",
    **dict.fromkeys(("open_graphs", "open_result", "info"), "analyses.inspection"),
    **dict.fromkeys(("submit", "status", "cancel"), "job"),
    "init": "job.drafting.run",
    **{verb.function: f"analyses.{verb.folder}.run" for verb in _VERBS if verb.function},
    **{plot: f"analyses.{verb.folder}.figures" for verb in _VERBS for plot in verb.plots},
}

__all__ = ["InputError", "JointEmbedError", "JointEmbedWarning", "__version__"]
__all__ += list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'jointembed' has no attribute {name!r}")
    return getattr(import_module(f"jointembed.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
