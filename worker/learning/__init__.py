"""The steps of training: examples -> vectors -> linear weights -> calibration and figures.

Each reference is asked about as a query is, with its own file left out of the index, so training vectors
look like those of requests. Made-up pictures are added as strangers. With very many examples a few labels
are fitted at a time, and only the strongest rows are kept, so memory is bounded for any number of labels.
"""
