"""Draws mice.png:  python docs/figures/mice.py FOLDER_OF_THE_MICE"""

import sys
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import silhouette_score

import jointembed as je
from jointembed import schema
from jointembed.reports import style

mice = Path(sys.argv[1])
with TemporaryDirectory() as scratch:
    graphs = je.import_graphs(
        mice / "edgelists", covariates=mice / "participants.csv", output=f"{scratch}/graphs.zarr"
    )
    fit = je.embed(graphs, 10, weights="rank", center=True)

genotypes, values = schema.labels(fit, "graph")["genotype"], fit["loadings"].values
x, y = max(combinations(range(10), 2), key=lambda k: silhouette_score(values[:, k], genotypes))

figure, (left, *matrices) = style.panels(3, width=2.9, height=2.9)
for color, name in zip(style.COLORS, sorted(set(genotypes)), strict=False):
    points = values[genotypes == name][:, [x, y]]
    left.scatter(*points.T, color=color, label=name, **style.dots(len(values)))
left.legend(fontsize=8, frameon=False, handletextpad=0)
left.set(xlabel=f"loading {x + 1}", ylabel=f"loading {y + 1}")
style.title(left, "32 mouse connectomes, by genotype")

for ax, k in zip(matrices, (x, y), strict=True):
    h = fit["components"].values[:, k]
    style.heatmap(ax, np.outer(h, h)).set_interpolation("antialiased")
    ax.set_xlabel("332 brain regions")
    style.title(ax, f"Component {k + 1}, as h hᵀ")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
