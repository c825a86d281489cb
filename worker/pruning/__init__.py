"""Pruning: keep only the atoms of an index that its classifier leans on (thesis, chapter 6).

Rounds search an index in memory, and the store changes once, so a failed job changes nothing. Only weights
that agree with an atom's label count, since the vote uses the same index. Labels share the budget equally,
and some files have no say in the choice, so that the reported accuracy is not flattered.
"""
