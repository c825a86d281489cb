"""The catalog: the database that holds every row, and whose commit is the store's only commit point."""
