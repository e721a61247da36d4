"""What the analyses of a trait share: the sample, the learners, and cross-validation."""
