"""Pruning: keep only the atoms of an index that its classifier leans on (thesis, chapter 6)."""
