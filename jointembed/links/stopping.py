"""When `sgd` looks at its training loss, which costs more than a step."""

import numpy as np

EPOCHS_BETWEEN_CHECKS = 5


def checked_epochs(epochs: int) -> np.ndarray:
    return np.append(np.arange(0, epochs, EPOCHS_BETWEEN_CHECKS), epochs)
