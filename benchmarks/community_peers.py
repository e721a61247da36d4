"""Run by a Python that has graspologic and leidenalg: community_peers.py STACK.npy K LABELS.npz"""

import sys

import igraph
import leidenalg
import numpy as np
from graspologic.embed import MultipleASE
from sklearn.cluster import KMeans

if __name__ == "__main__":
    stack, k = np.sqrt(np.load(sys.argv[1])), int(sys.argv[2])
    stack = [each + each.T for each in stack if each.any()]
    layers = [igraph.Graph.Weighted_Adjacency(each, mode="upper", loops=False) for each in stack]
    for layer in layers:
        layer.vs["id"] = range(layer.vcount())
    leiden, _ = leidenalg.find_partition_multiplex(
        layers, leidenalg.ModularityVertexPartition, weights="weight", seed=0
    )
    positions = MultipleASE(n_components=k, svd_seed=0).fit(stack).latent_left_
    directions = positions / np.linalg.norm(positions, axis=1, keepdims=True).clip(min=1e-12)
    mase = KMeans(k, n_init=20, random_state=0).fit_predict(directions)
    np.savez(sys.argv[3], leiden=leiden, mase=mase)
