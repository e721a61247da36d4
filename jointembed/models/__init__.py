"""What is fitted: the factors, the loss, and a fit's way to and from a Dataset."""
