"""Structured logs on standard error, the libraries' own included."""

import logging
import re
import sys
from typing import Any

import structlog

from service.settings import Settings

_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)|(\bpassword=)[^\s&]+", re.IGNORECASE)


def without_passwords(text: str) -> str:
    return _PASSWORD.sub(r"\1\2***", text)


def _hide_passwords(_: Any, __: str, event: Any) -> Any:
    """A library's error may quote the URL that it was given."""
    return {
        name: without_passwords(value) if isinstance(value, str) else value for name, value in event.items()
    }


def configure(settings: Settings) -> None:
    text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    fields: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # A plain traceback: the richer kinds print local variables, keys among them.
        structlog.processors.format_exc_info,
        _hide_passwords,
    ]
    renderer: Any = (
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
        if text
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=fields))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("PIL").setLevel(logging.CRITICAL)  # a client's damaged file is no error of the server's
    for package in ("service", "worker", "index_store"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
    structlog.configure(
        processors=[*fields, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        cache_logger_on_first_use=True,
    )
