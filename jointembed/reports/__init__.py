"""Plots of collections and results, and the HTML page that gathers them."""
