"""Approximate nearest neighbours: the codebook, segments of codes, and the kernels that search them."""
