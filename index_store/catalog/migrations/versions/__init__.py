"""One module a revision. Revisions are numbered, so that a newer store can be told from an older."""
