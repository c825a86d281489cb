"""Scoring: verified matches and a classifier's margins -> each label's log-odds."""
