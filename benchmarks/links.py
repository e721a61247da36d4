"""Link prediction: the speed of `sgd`, how busy workers are, and two ways to score NMF."""

import time

import numpy as np
import torch
from distributed import get_task_stream
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits
from torch.utils.data import DataLoader, TensorDataset

import jointembed as je
from benchmarks.measure import local_workers, timed
from jointembed.analyses.links.evaluation.trial import Trial
from jointembed.analyses.links.methods import factorisations, truth
from jointembed.analyses.links.methods.inputs import MethodInput, TrainingGraphs
from jointembed.analyses.links.methods.prediction import LowRank, Prediction
from jointembed.analyses.links.methods.sgd import train
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.splits.split import Split, keys_of
from jointembed.graphs.pairs import Pairs
from jointembed.graphs.passes import NO_CHECKPOINT

RANK = 4  # the standard case's blocks
SPLIT = Split(holdout=0.05, seed=0, repeat=0, large_sparse=False)  # that of `linkpred` by default
PLAIN = LinkSettings(vertex_biases=False)  # the model of `minibatch_adam`


def trials_of(graphs):
    block = graphs.source(0, len(graphs))()
    for graph, key in zip(block.single_graphs(), keys_of(graphs.ids), strict=True):
        yield Trial.of(graph, SPLIT, key)


def minibatch_adam(training, epochs=150):
    """The same model as it is usually written: shuffled batches of 100 pairs, and autograd."""
    n = training.space.n_vertices
    pairs = Pairs.among(np.arange(n), training.space)
    pairs = pairs[~np.isnan(training.graph.at(pairs))]
    columns = map(torch.from_numpy, (*pairs.ends, training.graph.at(pairs)))
    loader = DataLoader(TensorDataset(*columns), batch_size=100, shuffle=True)
    vectors = torch.nn.Parameter(0.1 * torch.randn(n, RANK))
    bias = torch.nn.Parameter(torch.zeros(()))
    optimiser = torch.optim.Adam([vectors, bias])
    for _ in range(epochs):
        for rows, cols, labels in loader:
            optimiser.zero_grad()
            logits = bias + (vectors[rows] * vectors[cols]).sum(dim=1)
            torch.nn.functional.binary_cross_entropy_with_logits(logits, labels).backward()
            optimiser.step()
    trained = vectors.detach().numpy().astype(float)
    return Prediction(bias.item(), low_rank=LowRank(trained, trained), logistic=True)


def expected_auroc(scores, probabilities):
    """AUROC with each pair counted as an edge by its true probability: no luck of the draw."""
    labels = np.repeat([1, 0], len(scores))
    weights = np.concatenate([probabilities, 1 - probabilities])
    return roc_auc_score(labels, np.tile(scores, 2), sample_weight=weights)


def sgd_speed(setup, n_graphs=5):
    """Processor seconds to train on a standard block model, on one thread, and the AUROCs."""
    graphs = je.simulate_sbm(graphs=n_graphs)
    trials = list(trials_of(graphs))
    trainings = [trial.training for trial in trials]
    chances = truth.learn(TrainingGraphs(graphs, SPLIT, LinkSettings(), NO_CHECKPOINT), 0)[0]
    trainers = {
        "sgd": lambda: train(trainings, RANK, PLAIN, large_sparse=False),
        "minibatch": lambda: [minibatch_adam(training) for training in trainings],
    }
    rows = []
    with threadpool_limits(1):
        train(trainings[:1], RANK, PLAIN, large_sparse=False)  # neither pays for imports
        minibatch_adam(trainings[0], epochs=1)
        torch.manual_seed(0)
        for name, trainer in trainers.items():
            start = time.process_time()
            predictions = trainer()
            seconds = (time.process_time() - start) / n_graphs
            scored = [(t, p.at(t.test)) for t, p in zip(trials, predictions, strict=True)]
            observed = [roc_auc_score(trial.labels, scores) for trial, scores in scored]
            expected = [expected_auroc(scores, chances.at(trial.test)) for trial, scores in scored]
            quality = {"AUROC": np.mean(observed), "expected AUROC": np.mean(expected)}
            rows.append({"training": name, "seconds per graph": seconds, **quality})
    for row in rows:
        yield {**row, "times sgd": row["seconds per graph"] / rows[0]["seconds per graph"]}


def worker_use(setup, n_graphs=1000, workers=2):
    """The share of a whole `linkpred` call, writing included, that workers spend in tasks."""
    graphs = je.simulate_sbm(graphs=n_graphs, output=setup.scratch / "graphs.zarr")
    with local_workers(workers) as client:
        options = {"methods": "svd,nmf,sgd,truth", "ranks": RANK, "client": client}
        # Importing torch would count as being busy.
        je.linkpred(je.simulate_sbm(graphs=8 * workers), **options)
        with get_task_stream(client) as stream:
            seconds, _ = timed(lambda: je.linkpred(graphs, output=setup.scratch / "l", **options))
    spells = [spell for task in stream.data for spell in task["startstops"]]
    busy = sum(spell["stop"] - spell["start"] for spell in spells if spell["action"] == "compute")
    sizes = {"graphs": n_graphs, "workers": workers, "tasks": len(stream.data)}
    yield {**sizes, "seconds": seconds, "busy share": busy / (workers * seconds)}


def nmf_scoring(setup, n_graphs=100):
    """Mean AUROC of the same NMF fits, at rank = blocks, scored as WH and as WWᵀ."""
    cases = {"disjoint": (je.simulate_sbm, 4), "overlapping": (je.simulate_overlapping_sbm, 5)}
    for case, (simulate, rank) in cases.items():
        aurocs = []
        for trial in trials_of(simulate(graphs=n_graphs)):
            fitted = factorisations.nmf(MethodInput(trial.training, rank, LinkSettings()))
            scorings = fitted, Prediction(low_rank=LowRank(fitted.embedding, fitted.embedding))
            aurocs.append([roc_auc_score(trial.labels, s.at(trial.test)) for s in scorings])
        wh, wwt = np.mean(aurocs, axis=0)
        yield {"case": case, "WH": wh, "WWᵀ": wwt}
