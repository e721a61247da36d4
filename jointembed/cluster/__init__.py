"""Everything that touches Dask."""
