"""The product's own processes on loopback, for tests and benchmarks."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

INSIGNIA = [sys.executable, "-P", "-m", "service"]
COMPILING_SECONDS = 900  # for whatever may have to compile kernels, on a slow machine


def free_port():
    """Below those that the kernel gives to clients, so that it stays free while its server restarts."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


class Process:
    """A command whose output goes to a file. It sees none of the caller's INSIGNIA_ variables."""

    def __init__(self, command, log_path, env=None, cwd=None, user=None):
        self.command, self.log_path, self.cwd = [str(part) for part in command], Path(log_path), cwd
        self.user = user
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("INSIGNIA_")}
        self.env = {**inherited, "INSIGNIA_JOB_NICENESS": "0", **(env or {})}
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.env,
                cwd=self.cwd,
                user=self.user,
            )

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_for_log(self, text, count=1):
        wait_for(lambda: self.check_running() and self.log.count(text) >= count, COMPILING_SECONDS)
        return self

    def check_running(self):
        assert self.process.poll() is None, f"{self.command} ended:\n{self.log[-4000:]}"
        return True

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(90)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Api(Process):
    """A command that serves the API. `http` is a client for it, with its key if it has one."""

    def __init__(self, command, data, port, key=None, **options):
        self.data, self.port, self.url = Path(data), port, f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        super().__init__(command, self.data.parent / f"serve-{port}.log", **options)

    def answers(self, path):
        self.check_running()
        assert "failed to load" not in self.log, self.log
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False

    def wait(self, path="/readyz"):
        wait_for(lambda: self.answers(path), COMPILING_SECONDS)
        return self

    def finished(self, job):
        """A job's JSON once it has ended."""

        def ended():
            now = self.http.get(f"/v1/jobs/{job['id']}").json()
            return now if now["status"] not in ("queued", "running") else None

        return wait_for(ended, COMPILING_SECONDS)


class Server(Api):
    """`insignia serve`, on a free port."""

    def __init__(self, data, *flags, program=INSIGNIA, **options):
        port = free_port()
        key = flags[flags.index("--api-key") + 1] if "--api-key" in flags else None
        command = [*program, "serve", "--data", data, "--port", port, *flags]
        super().__init__(command, data, port, key, **options)


class Worker(Process):
    """`insignia worker`."""

    def __init__(self, data, redis_url, *flags, program=INSIGNIA, **options):
        command = [*program, "worker", "--data", data, "--redis-url", redis_url, *flags]
        super().__init__(command, Path(data).parent / f"worker-{time.monotonic_ns()}.log", **options)

    def wait(self):
        return self.wait_for_log("taking requests")


class Redis(Process):
    """A redis-server that keeps nothing on disk."""

    def __init__(self, folder, port=None):
        self.port = port = port or free_port()
        self.url = f"redis://127.0.0.1:{port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        super().__init__(command, Path(folder) / f"redis-{port}.log")
        self.wait_for_log("Ready to accept connections")
