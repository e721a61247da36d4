"""Joint Embedding and link prediction for many graphs on the same vertices."""

from importlib import import_module
from typing import Any

from jointembed.errors import InputError, JointEmbedError, JointEmbedWarning
from jointembed.version import __version__

# Loaded on first use, so that `jointembed --help` does not wait for the scientific stack.
_HOMES = {
    "Graphs": "graphs",
    "JointEmbedding": "estimators",
    "open_graphs": "api.inspection",
    "open_result": "api.inspection",
    "info": "api.inspection",
    "import_graphs": "api.importing",
    "simulate_mreg": "api.simulation",
    "simulate_sbm": "api.simulation",
    "simulate_overlapping_sbm": "api.simulation",
    "embed": "api.embedding",
    "project": "api.embedding",
    "regress": "api.prediction",
    "classify": "api.prediction",
    "interpret": "api.interpretation",
    "linkpred": "api.links",
    "top_edges": "api.links",
    "report": "api.reporting",
    "plot_graphs": "reports.collection",
    "plot_loss": "reports.embedding",
    "plot_residuals": "reports.embedding",
    "plot_loadings": "reports.loadings",
    "plot_loadings_by": "reports.loadings",
    "plot_components": "reports.patterns",
    "plot_top_vertices": "reports.patterns",
    "plot_effect": "reports.patterns",
    "plot_groups": "reports.patterns",
    "plot_regression": "reports.inference",
    "plot_confusion": "reports.inference",
    "plot_stability": "reports.inference",
    "plot_sweep": "reports.sweeps",
    "plot_metric": "reports.linkpred",
    "plot_reconstructions": "reports.linkpred",
    "plot_scores": "reports.linkpred",
    "plot_dimensions": "reports.linkpred",
    "plot_singular_values": "reports.linkpred",
    "plot_training_loss": "reports.linkpred",
    "submit": "job",
    "status": "job",
    "cancel": "job",
}

__all__ = ["InputError", "JointEmbedError", "JointEmbedWarning", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jointembed' has no attribute {name!r}")
    return getattr(import_module(f"jointembed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
