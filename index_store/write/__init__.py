"""Writing: every change to a collection, and the upkeep that follows it."""
