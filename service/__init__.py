"""The HTTP API, job dispatch, the console and the command line."""
