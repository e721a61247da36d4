"""`changes`: when a series of graphs changed, which snapshots are unusual, and who was involved."""
