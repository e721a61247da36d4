"""Joint Embedding and its baselines."""
