"""Approximate nearest neighbours: the codebook, segments of codes, and the kernels that search them.

A merge cannot move a code to another centre, so the codebook is sized for 500 million descriptors. Under 8
codes a bucket a segment lists only cells, since probing nearly empty buckets costs more than scanning whole
cells. The scan uses byte shuffles and not popcount, which AVX2 lacks. Effort is a number of codes that
grows as a power of the size, and small and large segments each get their own, so what was just taught is
searched well beside a huge index.
"""
