"""Trains one PyKEEN model on a folder of triples, and prints its filtered MRR as JSON.

It runs in a Python that has PyKEEN, and not jointembed.
"""

import json
import sys
import time

import torch
from pykeen.pipeline import pipeline

folder, model = sys.argv[1:]
torch.set_num_threads(1)
start = time.process_time()
# Each query against all entities, with inverse triples, as Lacroix et al. (2018) train ComplEx.
result = pipeline(
    training=f"{folder}/train.txt",
    validation=f"{folder}/valid.txt",
    testing=f"{folder}/test.txt",
    dataset_kwargs={"create_inverse_triples": True},
    model=model,
    model_kwargs={"embedding_dim": 50},
    training_loop="lcwa",
    loss="crossentropy",
    optimizer_kwargs={"lr": 0.01},
    training_kwargs={"num_epochs": 200, "batch_size": 256, "use_tqdm": False},
    stopper="early",
    stopper_kwargs={"frequency": 5, "patience": 4, "metric": "mrr"},
    evaluation_kwargs={"use_tqdm": False},
    random_seed=0,
    device="cpu",
)
figures = {"MRR": result.get_metric("mrr"), "hits@10": result.get_metric("hits@10")}
print(json.dumps(figures | {"seconds": time.process_time() - start}))
