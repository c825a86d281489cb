"""The Python client of Insignia, and the models that it shares with the service."""
