"""Long jobs, and the store's upkeep."""
