"""Fanning a comparison out in batches, and resuming it from those that finished."""

import zlib
from functools import partial

import numpy as np
import xarray as xr

from jointembed.analyses.links import methods
from jointembed.analyses.links.batch import Batch, run_batch
from jointembed.analyses.links.settings import ACROSS_METHODS
from jointembed.analyses.links.split import Split, keys_of
from jointembed.analyses.links.study import Study
from jointembed.graphs.passes import Arrays, Checkpoint
from jointembed.graphs.products import torch_device
from jointembed.runner import Runner

Span = tuple[int, int]


def compare(study: Study, runner: Runner, checkpoint: Checkpoint) -> list[Arrays]:
    """The variables of each repeat."""
    settings = study.settings
    if settings.device != "cpu":
        list(runner.map(_check_device, [settings.device], "checking the device"))
    plan = _Plan(study, runner, checkpoint)
    steps = [
        [plan.step(repeat, span) for span in study.spans] for repeat in range(settings.repeats)
    ]
    parts: dict[str, Arrays] = {}
    waiting: dict[str, Batch] = {}
    for repeat, names in enumerate(steps):
        parts |= {name: saved for name in names if (saved := checkpoint.load(name)) is not None}
        spans = {k: span for k, span in zip(names, study.spans, strict=True) if k not in parts}
        if spans:
            waiting |= zip(spans, plan.batches(repeat, list(spans.values())), strict=True)
    if waiting:
        results = runner.map(run_batch, list(waiting.values()), "predicting links")
        for name, arrays in zip(waiting, results, strict=True):
            checkpoint.save(name, arrays)
            parts[name] = arrays
    return [_joined([parts.pop(name) for name in names]) for names in steps]


class _Plan:
    def __init__(self, study: Study, runner: Runner, checkpoint: Checkpoint) -> None:
        self.study, self.checkpoint = study, checkpoint
        self.graphs = study.binary_graphs().on(runner)
        self.keys = keys_of(self.graphs.ids)
        # Splits follow the ids, which the checkpoint's own name does not cover.
        self._prefix = f"links-{zlib.crc32(self.keys.tobytes()):08x}"

    def step(self, repeat: int, span: Span) -> str:
        return f"{self._prefix}-{repeat}-graphs-{span[0]}-{span[1]}"

    def batches(self, repeat: int, spans: list[Span]) -> list[Batch]:
        """Learn what must be learnt from the whole collection, and give each batch its part."""
        settings = self.study.settings
        split = Split(settings.holdout, settings.seed, repeat, self.study.sampled)
        hidden = split.hidden(self.graphs, self.keys)
        counts = methods.PairCounts.of(hidden) if ACROSS_METHODS & {*settings.methods} else None
        fits = {
            rank: self.checkpoint.remember(
                f"{self._prefix}-{repeat}-joint-{rank}",
                partial(methods.fit_jointly, hidden, rank, settings.seed),
            )
            for rank in (settings.ranks if "joint" in settings.methods else ())
        }
        truth = self.graphs.truth if "truth" in settings.methods else xr.Dataset()
        examples = settings.examples if repeat == 0 else 0
        return [
            Batch(
                variables=self.study.variables,
                split=split,
                load=self.graphs.source(start, stop),
                keys=self.keys[start:stop],
                n_examples=max(0, min(examples, stop) - start),
                truth=truth.isel(graph=slice(start, stop), missing_dims="ignore"),
                counts=counts,
                joint_fits={k: _part_of(fit, slice(start, stop)) for k, fit in fits.items()},
            )
            for start, stop in spans
        ]


def _part_of(fitted: Arrays, graphs: slice) -> Arrays:
    return {k: v[graphs] if k == "loadings" else v for k, v in fitted.items()}


def _check_device(name: str) -> None:
    torch_device(name)


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
