"""Whether directed, Bernoulli and Poisson fits find planted components."""

import itertools

import numpy as np
from scipy.special import expit

import jointembed as je
from jointembed.errors import muted
from jointembed.models.joint import JointModel, matched_cosines


def planted(loss, directed, m=60, n=60, d=3, seed=0):
    """Graphs drawn from the model of this loss, and its components (side, vertex, component)."""
    rng = np.random.default_rng(seed)
    shape = 1 + directed, n, d
    sides = rng.gamma(0.5, size=shape) if loss == "poisson" else rng.normal(size=shape)
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    loadings = n * (rng.gamma(2, 0.5, (m, d)) if loss == "poisson" else rng.normal(0.5, 1, (m, d)))
    means = np.einsum("ik,sk,tk->ist", loadings, sides[0], sides[-1])
    if loss == "poisson":
        stack = rng.poisson(means)
    elif loss == "bernoulli":
        stack = rng.random(means.shape) < expit(means + rng.normal(-1, 0.5, (m, 1, 1)))
    else:
        stack = rng.normal(means)
    stack = stack * (1 - np.eye(n))
    return stack if directed else np.triu(stack) + np.triu(stack).mT, sides


def worst_cosine(fit, sides):
    return matched_cosines(JointModel.from_dataset(fit).sides, sides).min()


def planted_losses(setup, seeds=20):
    """The worst component's cosine with the truth, for 60 graphs on 60 vertices and d = 3."""
    for loss, directed in itertools.product(("squared", "bernoulli", "poisson"), (False, True)):
        cosines, passes = [], []
        for seed in range(seeds):
            stack, sides = planted(loss, directed, seed=seed)
            with muted():
                fit = je.embed(je.as_graphs(stack, directed=directed), 3, loss=loss)
            cosines.append(worst_cosine(fit, sides))
            passes.append(fit.passes)
        found = {"median": np.median(cosines), "lowest": min(cosines), "passes": np.median(passes)}
        yield {"loss": loss, "directed": directed, **found}
