"""Run by graspologic's own Python: python graspologic_fits.py STACK.npy D FITS.npz"""

import sys

import numpy as np
from graspologic.embed import MultipleASE, OmnibusEmbed

if __name__ == "__main__":
    stack = np.load(sys.argv[1])
    options = {"n_components": int(sys.argv[2]), "diag_aug": False, "algorithm": "full"}
    np.savez(
        sys.argv[3],
        mase=MultipleASE(**options).fit(stack).scores_,
        omnibus=OmnibusEmbed(**options).fit(stack).latent_left_,
    )
