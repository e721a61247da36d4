"""Fanning a comparison out in batches, and resuming it from those that finished."""

import zlib
from functools import partial

import numpy as np
import xarray as xr

from jointembed.blocks.device import torch_device
from jointembed.checkpoint import Arrays, Checkpoint
from jointembed.links import across
from jointembed.links.batch import Batch, run_batch
from jointembed.links.result import assemble
from jointembed.links.split import Split, keys_of
from jointembed.links.study import ACROSS_METHODS, Study
from jointembed.runner import Runner

Span = tuple[int, int]


def compare(study: Study, runner: Runner, checkpoint: Checkpoint) -> xr.Dataset:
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
    return assemble(study, [_joined([parts.pop(name) for name in names]) for names in steps])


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
        split = Split(settings.holdout, settings.seed, repeat)
        hidden = split.hidden(self.graphs, self.keys)
        census = across.Census.of(hidden) if ACROSS_METHODS & {*settings.methods} else None
        fits = {
            rank: self.checkpoint.remember(
                f"{self._prefix}-{repeat}-joint-{rank}",
                partial(across.fit_jointly, hidden, rank, settings),
            )
            for rank in (settings.ranks if "joint" in settings.methods else ())
        }
        truth = self.graphs.truth if "truth" in settings.methods else xr.Dataset()
        examples = settings.examples if repeat == 0 else 0
        return [
            Batch(
                layout=self.study.layout,
                split=split,
                load=self.graphs.source(start, stop),
                keys=self.keys[start:stop],
                n_examples=max(0, min(examples, stop) - start),
                truth=truth.isel(graph=slice(start, stop), missing_dims="ignore"),
                census=census,
                joint_fits={k: across.part_of(fit, slice(start, stop)) for k, fit in fits.items()},
            )
            for start, stop in spans
        ]


def _check_device(name: str) -> None:
    torch_device(name)


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
