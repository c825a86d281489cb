"""The files of a store: where they lie, and their formats."""
