"""The compose file's services as plain processes, with its own commands and environment.

Only what a container would have to itself is replaced: paths, ports and host names.
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.live import Api, Process, free_port, wait_for

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker-compose.yml").read_text())["services"]
KEY, RECOGNIZE_KEY = "the-key-to-everything", "the-key-to-recognising"


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.port, self.redis_port = folder, free_port(), free_port()
        self.containers = {}

    def up(self):
        """All at once on an empty folder, and Redis last."""
        self.api = self._start("api")
        self.workers = [self._start("worker", replica) for replica in (1, 2)]
        self.jobs = self._start("jobs")
        self.api.wait("/healthz")
        self._start("redis")
        for worker in self.workers:
            worker.wait_for_log("taking requests")
        wait_for(lambda: all(self.healthy(name) for name in self.containers))
        return self

    def healthy(self, name):
        process, check = self.containers[name]
        process.check_running()
        return subprocess.run(check, env=process.env, capture_output=True).returncode == 0

    def _start(self, service, replica=1):
        name, definition = f"{service}-{replica}", SERVICES[service]

        def local(text):
            if text.startswith("${INSIGNIA_API_KEY"):
                return KEY
            places = {"/data": self.folder / "data", "/tmp/alive": self.folder / f"{name}.alive"}
            if text in places:
                return str(places[text])
            ports = {"6379": self.redis_port, "8000": self.port}
            text = text.replace("//redis:", "//127.0.0.1:").replace("0.0.0.0", "127.0.0.1").replace("$$", "$")
            return next((text.replace(old, str(new)) for old, new in ports.items() if old in text), text)

        env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        if "env_file" in definition:
            env["INSIGNIA_RECOGNIZE_KEY"] = RECOGNIZE_KEY
        env |= {variable: local(value) for variable, value in definition.get("environment", {}).items()}
        command = [local(part) for part in definition["command"]]
        if service == "redis":
            command += ["--bind", "127.0.0.1"]
        if service == "api":
            process = Api(command, self.folder / "data", self.port, KEY, env=env, cwd=self.folder)
        else:
            process = Process(command, self.folder / f"{name}.log", env, self.folder)
        self.containers[name] = process, [local(part) for part in definition["healthcheck"]["test"][1:]]
        return self.enter_context(process)
