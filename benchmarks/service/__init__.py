"""The service under load: requests beside imports, several hosts, a sync and the history."""
