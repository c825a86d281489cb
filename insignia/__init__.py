"""The Python client of Insignia, and the models that it shares with the service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from insignia.errors import InsigniaError

if TYPE_CHECKING:
    from insignia.client import AsyncClient, Client
    from insignia.result import Result

__all__ = ["AsyncClient", "Client", "InsigniaError", "Result"]
_HOMES = {"AsyncClient": "client", "Client": "client", "Result": "result"}


def __getattr__(name: str) -> Any:
    """Import late: workers use this package's models, and have no need of httpx."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
