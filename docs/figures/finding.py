"""Draws finding.png:  python docs/figures/finding.py FOLDER_OF_THE_MICE"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

import jointembed as je

mice, output = Path(sys.argv[1]), Path(__file__).with_suffix(".png")
with TemporaryDirectory() as scratch:
    graphs = je.import_graphs(
        mice / "edgelists",
        covariates=mice / "participants.csv",
        vertices=mice / "vertices.csv",
        output=f"{scratch}/graphs.zarr",
    )
    found = je.associate(graphs, "genotype", weights="log", by="hemi")
print(je.info(found))
je.plot_network(found).savefig(output, dpi=170)
Image.open(output).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(output)
