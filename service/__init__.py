"""The HTTP API, its dispatchers, the console and the command line."""

from importlib.metadata import version

VERSION = version("insignia")
