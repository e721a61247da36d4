import numpy as np
import pytest
import torch

import jointembed as je
from jointembed.analyses.links.methods.sgd import train
from jointembed.analyses.links.methods.sgd_losses import AllPairsLoss, SampledPairsLoss
from jointembed.analyses.links.settings import LinkSettings
from jointembed.analyses.links.splits.split import Split


@pytest.fixture
def trainings():
    block = je.simulate_sbm(graphs=5, vertices=30, blocks=2).source(0, 5)()
    return [
        Split(0.1, 0, 0, False).training(graph, key)
        for key, graph in enumerate(block.single_graphs())
    ]


def naive_loss(logits, labels, loss):
    if loss == "hinge":
        each = torch.relu(1 - (2 * labels - 1) * logits)
    else:
        each = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, labels, reduction="none"
        )
    return (each * (1 + 2 * labels)).sum()  # edges weigh 3


@pytest.mark.parametrize("loss", ["cross-entropy", "hinge"])
@pytest.mark.parametrize("large_sparse", [False, True])
@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize("bipartite", [False, True])
def test_loss_and_gradient_match_autograd(trainings, loss, large_sparse, biases, bipartite):
    settings = LinkSettings(loss=loss, positive_weight=3, vertex_biases=biases)
    cpu = torch.device("cpu")
    training = trainings[0]
    n_left = 12 if bipartite else 0
    if bipartite:
        corner = je.as_graphs(training.graph.to_array()[:, :n_left, n_left:], bipartite=True)
        training = type(training)(corner.source(0, 1)(), training.seed)
    matrix = torch.from_numpy(trainings[0].graph.to_array()[0])
    if large_sparse:
        training = type(training)(training.graph.to_sparse(), training.seed)
        objective = SampledPairsLoss(training, settings, cpu)
        objective._sample = objective._monitored
        rows, cols, _ = objective._monitored
    else:
        objective = AllPairsLoss([training], settings, cpu)
        rows, cols = torch.nonzero(torch.triu(~matrix.isnan(), 1)).T
        if bipartite:
            across = (rows < n_left) & (cols >= n_left)
            rows, cols = rows[across], cols[across]
    vectors = torch.randn(1, 30, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    bias = torch.tensor([-0.5], requires_grad=True)
    terms = vectors[0, rows] * vectors[0, cols]
    if biases:
        terms[:, -1] = vectors[0, rows, -1] + vectors[0, cols, -1]
    logits = terms.sum(dim=1) + bias
    expected = naive_loss(logits, matrix[rows, cols], loss)
    expected.backward()
    with torch.no_grad():
        torch.testing.assert_close(objective.value(vectors, bias)[0], expected)
        gradients = objective.gradient(vectors, bias)
    torch.testing.assert_close(gradients, (vectors.grad, bias.grad), atol=1e-4, rtol=1e-4)


def test_a_graph_trains_and_stops_alike_in_any_batch(trainings):
    together = train(trainings, 3, LinkSettings(), large_sparse=False)
    assert len({np.isfinite(prediction.curve).sum() for prediction in together}) > 1
    for training, batched in zip(trainings, together, strict=True):
        (alone,) = train([training], 3, LinkSettings(), large_sparse=False)
        np.testing.assert_allclose(alone.curve, batched.curve, rtol=1e-5)
        np.testing.assert_allclose(alone.embedding, batched.embedding, atol=1e-3)


def test_options_act_as_described(stack):
    def run(**options):
        keep = {"embeddings": True, "curves": True, "examples": 0, "holdout": 0.2}
        return je.linkpred(stack[:2], methods="sgd", ranks=2, **keep, **options)

    def length(links):
        return abs(links["vertex_embedding"]).mean()

    plain = run()
    assert plain["training_loss"].sel(epoch=200).isnull().all()
    assert run(tolerance=0, epochs=123)["training_loss"].sel(epoch=123).notnull().all()
    assert length(run(l1=3)) < 0.7 * length(plain)
    assert length(run(l2=5)) < 0.7 * length(plain)
    assert (run(positive_weight=5)["recall"] > plain["recall"]).all()
    hinge = run(loss="hinge")
    assert min(hinge["auroc"].min(), hinge["accuracy"].min()) > 0.7


def test_a_very_sparse_graph_is_not_stopped_before_it_starts_to_learn():
    n = 20_000
    graphs = je.simulate_sbm(graphs=1, vertices=n, within=20.4 / n, between=1.2 / n)
    options = {"methods": "sgd", "vertex_biases": False, "ranks": 4, "examples": 0, "top": 0}
    assert je.linkpred(graphs, **options)["auroc"] > 0.72


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_an_error_and_not_a_failed_run(stack):
    with pytest.raises(je.InputError, match="Use --device cpu"):
        je.linkpred(stack, device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_gpu_agrees_with_the_cpu(stack):
    cpu, gpu = (je.linkpred(stack, methods="sgd", device=name)["mse"] for name in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=2e-3)
