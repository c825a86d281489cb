"""Descriptors at rest: hashing, segments, k-NN kernels, the catalog and the original files."""
