"""Collections, results and checkpoints on disk or in object storage."""
