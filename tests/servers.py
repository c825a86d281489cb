"""Real PostgreSQL and S3 servers on loopback, for tests and benchmarks. `.ci/run` installs both."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.live import Process, free_port, wait_for

PASSWORD = "a-password-for-no-log"
_TOOLS = Path(sys.prefix) / "tools" / "bin"


def program(name):
    """Its path, or None. Debian keeps servers off a user's PATH."""
    folders = [os.environ["PATH"], _TOOLS, "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


class Postgres(Process):
    """After `kill` or `stop`, `start` brings it back with its data. With a `primary`, it is its standby."""

    def __init__(self, folder, *settings, primary=None, port=None):
        self.port = port or free_port()
        self.url = f"postgresql://insignia:{PASSWORD}@127.0.0.1:{self.port}"
        # It refuses to run as root, and another user cannot enter root's temporary folders.
        user = "nobody" if os.geteuid() == 0 else None
        self.home = Path(tempfile.mkdtemp(prefix="insignia-postgres-"))
        (self.home / "password").write_text(PASSWORD)
        if user:
            shutil.chown(self.home, user)
        making = [program("initdb"), "-D", "data", "-U", "insignia", "--pwfile", "password", "-A", "md5"]
        making += ["-E", "UTF8", "--locale", "C", "--locale-provider", "icu", "--icu-locale", "en-US", "-N"]
        if primary:
            making = [program("pg_basebackup"), "-D", "data", "-d", primary.url, "-R", "-N", "-c", "fast"]
        subprocess.run(making, cwd=self.home, user=user, check=True, stdout=subprocess.DEVNULL)
        command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", ""]
        command += [part for setting in ("max_connections=300", *settings) for part in ("-c", setting)]
        super().__init__(command, Path(folder) / f"postgres-{self.port}.log", cwd=self.home, user=user)

    def start(self):
        super().start()
        ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "insignia"]
        wait_for(lambda: self.check_running() and subprocess.run(ready).returncode == 0)

    def database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def drop(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def promote(self):
        self.execute("SELECT pg_promote()")

    @contextmanager
    def frozen(self):
        """Its kernel still accepts connections, and acknowledges what they send."""
        os.kill(pid := self.process.pid, signal.SIGSTOP)
        family = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        try:
            _signal(family, signal.SIGSTOP)
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def execute(self, statement):
        import psycopg

        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def kill(self):
        """As a crash, with recovery at the next start. SIGKILL would leave its children running."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.home, ignore_errors=True)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class S3(Process):
    """MinIO. `variables` has the endpoint and the credentials, so that no client looks for any elsewhere."""

    def __init__(self, folder):
        self.port, self.root = free_port(), Path(folder) / "s3"
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.variables = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "insignia",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
        }
        (self.root / "insignia").mkdir(parents=True)  # a folder there is a bucket
        env = {"MINIO_ROOT_USER": "insignia", "MINIO_ROOT_PASSWORD": PASSWORD}
        env |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "on"}
        command = [program("minio"), "server", self.root, "--address", f"127.0.0.1:{self.port}"]
        command += ["--certs-dir", Path(folder) / "s3-certificates", "--quiet"]
        super().__init__(command, Path(folder) / f"s3-{self.port}.log", env)

    def start(self):
        super().start()
        wait_for(lambda: self.check_running() and self._ready())

    def prefix(self):
        """The URL of a new, empty place for files."""
        return f"s3://insignia/{uuid.uuid4().hex[:12]}"

    def _ready(self):
        try:
            return httpx.get(f"{self.endpoint}/minio/health/cluster", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def __exit__(self, *_):
        self.kill()
