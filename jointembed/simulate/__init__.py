"""Random graph models, as lazy collections that keep their truth."""
