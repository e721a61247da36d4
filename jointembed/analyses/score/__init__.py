"""`score`: a fit's weight for each of some listed pairs."""
