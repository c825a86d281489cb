"""The service under kills and damaged input."""
