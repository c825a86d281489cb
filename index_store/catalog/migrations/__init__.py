"""Alembic migrations of the catalog, applied when a store is opened."""
