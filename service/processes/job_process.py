"""Long jobs run in a child process, so that they share neither a GIL nor a fate with requests."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from service.settings import Settings

_SUPERVISED = "INSIGNIA_SUPERVISED"
_DRAIN_SECONDS = 10

log = structlog.get_logger(__name__)


@contextmanager
def job_process(settings: Settings, patterns: Sequence[str] = ()) -> Iterator[None]:
    """Keep one `insignia worker --role jobs` running, for these collections or for all."""
    environment = {**os.environ, **settings.environment(), _SUPERVISED: "1", "INSIGNIA_ALIVE_FILE": ""}
    environment["INSIGNIA_ONLY_COLLECTION"] = " ".join(patterns)
    # -P: a worker.py in the current folder must not shadow the package.
    command = [sys.executable, "-P", "-m", "service", "worker", "--role", "jobs"]
    stop = threading.Event()

    def supervise() -> None:
        while not stop.is_set():
            with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE) as child:
                while child.poll() is None and not stop.wait(0.5):
                    pass
                child.terminate()
                try:
                    child.wait(_DRAIN_SECONDS)
                except subprocess.TimeoutExpired:
                    child.kill()  # its job goes on from the last checkpoint after the next start
            if not stop.wait(1) and child.returncode:
                log.warning("the job process died; starting another", status=child.returncode)

    supervisor = threading.Thread(target=supervise, name="supervisor", daemon=True)
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()


def die_with_parent() -> None:
    """In the child: its standard input closes however the parent ends, even by SIGKILL."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=watch, name="parent", daemon=True).start()
