"""What the analyses of a trait share: the sample, its shuffles, and cross-validation."""
