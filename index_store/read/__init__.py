"""Reading: snapshots of a collection, kept current from the catalog."""
