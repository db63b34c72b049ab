"""Errors, events, caches, threads, compiled kernels, and jobs run here or on Dask."""
