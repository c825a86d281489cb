"""The files of a store: where they lie, how they are locked, and their formats."""
