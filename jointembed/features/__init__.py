"""What graphs become before a model or a test sees them. Each way is a `FeatureMap`."""
