"""Writing: every change to a collection, and the upkeep that follows it.

A write locks its collection's row, and no more. Long work holds a lease on the database's clock, which each
of its commits checks. A segment is rewritten only when it at least doubles, up to a size that bounds the
free disk which a merge needs.
"""
