"""Scoring: candidates, and the advice of a classifier or the network, -> each label's log-odds."""
