"""`make bench-NAME` runs the module NAME of one of these folders."""
