"""The process behind `insignia serve`."""

import signal
import socket
from contextlib import nullcontext

import structlog
import uvicorn

from insignia.errors import InsigniaError
from service import logs, runtime
from service.app import create_app
from service.processes import connections
from service.processes.job_process import job_process
from service.settings import ServeSettings
from worker.budget import cpu_count

log = structlog.get_logger(__name__)


def run(settings: ServeSettings) -> None:
    logs.configure(settings)
    threads = settings.threads or cpu_count()
    if not settings.redis_url:
        runtime.keep_freed_memory(threads)
    runtime.bound_decoding(settings.max_decoding_bytes)
    connections.raise_file_limit()
    listener = _listen(settings)
    store = runtime.open_store(settings)
    config = uvicorn.Config(
        create_app(settings, store, threads),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        http=connections.Connection,
        timeout_keep_alive=connections.KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.request_timeout) + 1,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has drained, which would skip the rest of this function.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    log.info("listening", url=settings.url, data=str(settings.data))
    with nullcontext() if settings.redis_url else job_process(settings):
        server.run([listener])
    store.close()


def _listen(settings: ServeSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InsigniaError(f"Cannot listen: {error.strerror}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not settings.api_key and not listener.getsockname()[0].startswith(("127.", "::1")):
        log.warning("there is no --api-key: anyone who can reach this address can read and delete everything")
    return listener
