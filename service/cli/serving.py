"""`insignia serve` and `insignia worker`."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import typer

from service.settings import ServeSettings, WorkerSettings


def serve(settings: ServeSettings) -> None:
    """Run the API and the console. Without Redis, it also does the work."""
    if settings.recognize_key and settings.api_key in (None, settings.recognize_key):
        raise typer.BadParameter("it needs a different --api-key beside it", param_hint="--recognize-key")
    from service.processes import server

    server.run(settings)


def worker(settings: WorkerSettings) -> None:
    """Work for an API that was started with --redis-url, on the same store."""
    if settings.role != "jobs" and not settings.redis_url:
        raise typer.BadParameter("a worker takes its requests from Redis", param_hint="--redis-url")
    from service.processes import workers

    workers.run(settings)


def register(app: typer.Typer) -> None:
    app.command(
        "serve",
        epilog="Examples:\n\ninsignia serve --demo\n\n"
        "insignia serve --data /srv/insignia --host 0.0.0.0 --api-key KEY --redis-url redis://localhost",
    )(_with_flags(serve, ServeSettings))
    app.command(
        "worker", epilog="Example:\n\ninsignia worker --data /srv/insignia --redis-url redis://localhost"
    )(_with_flags(worker, WorkerSettings))


def _with_flags(run: Callable[[Any], None], settings: type[Any]) -> Callable[..., None]:
    """A command that has one flag for each field of `settings`."""

    def command(**values: Any) -> None:
        run(settings(**values))

    flags = [
        inspect.Parameter(
            each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default, annotation=each.type
        )
        for each in fields(settings)
    ]
    command.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    command.__doc__ = run.__doc__
    return command
