"""The Helm chart: rendered, shown to a real kube-apiserver, and run as plain processes."""

import json
import os
import ssl
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import yaml

from tests.live import Api, Process, free_port, wait_for
from tests.servers import program

CHART = Path(__file__).parents[2] / "deploy" / "helm" / "insignia"


def helm(*arguments, values, kubeconfig=os.devnull):
    command = [program("helm"), *arguments, CHART, "--values", "-", "--kubeconfig", kubeconfig]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values):
    done = helm("template", "insignia", "--namespace", "vision", values=values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]


class ControlPlane(ExitStack):
    """etcd and kube-apiserver, with no node: objects are validated and kept, and nothing runs."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"

    def up(self):
        folder, port = self.folder, free_port()
        clients, peers, url = (
            *(f"http://127.0.0.1:{free_port()}" for _ in range(2)),
            f"https://127.0.0.1:{port}",
        )
        etcd = [program("etcd"), "--listen-client-urls", clients, "--advertise-client-urls", clients]
        etcd += ["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers]
        etcd += ["--initial-cluster", f"default={peers}"]
        subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
        (folder / "tokens").write_text("token,tester,1,system:masters\n")
        flags = {
            "etcd-servers": clients,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": "tokens",
            "service-account-key-file": "key",
            "service-account-signing-key-file": "key",
            "service-account-issuer": url,
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        apiserver = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())]
        for name, command in (("etcd", etcd), ("apiserver", apiserver)):
            process = Process(command, folder / f"{name}.log", cwd=folder)
            self.callback(process.kill)
        certificate = folder / "apiserver.crt"
        wait_for(lambda: process.check_running() and (folder / "apiserver.key").exists())
        trust, headers = ssl.create_default_context(cafile=certificate), {"Authorization": "Bearer token"}
        self.http = httpx.Client(base_url=url, verify=trust, headers=headers, timeout=60, trust_env=False)
        wait_for(lambda: process.check_running() and self._ready(), 180)
        config = {
            "clusters": [
                {"name": "test", "cluster": {"server": url, "certificate-authority": str(certificate)}}
            ],
            "users": [{"name": "test", "user": {"token": "token"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        return self

    def _ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def validate(self, manifest):
        group = "api" if manifest["apiVersion"] == "v1" else "apis"
        path = f"/{group}/{manifest['apiVersion']}/namespaces/vision/{manifest['kind'].lower()}s"
        return self.http.post(path, json=manifest, params={"dryRun": "All", "fieldValidation": "Strict"})


class Release(ExitStack):
    """One pod of each workload, with its own commands, variables and probes, and a folder as its volume."""

    def __init__(self, folder, manifests):
        super().__init__()
        self.folder, self.port, self.containers = folder, free_port(), {}
        self.manifests = {(each["kind"], each["metadata"]["name"]): each for each in manifests}

    def up(self):
        for kind in ("Job", "Deployment"):
            for (found, name), manifest in self.manifests.items():
                for container in manifest["spec"]["template"]["spec"]["containers"] if found == kind else ():
                    process = self._start(name, container)
                    if kind == "Job":
                        assert process.process.wait(120) == 0, process.log
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            for name in self.containers:
                wait_for(lambda: self.passes(name, probe), 300)  # noqa: B023
        self.api.wait()
        return self

    def passes(self, name, kind):
        process, container = self.containers[name]
        process.check_running()
        if "httpGet" in container[kind]:
            with suppress(httpx.TransportError):  # as the kubelet asks: with no key
                return httpx.get(process.url + container[kind]["httpGet"]["path"], trust_env=False).is_success
            return False
        command = container[kind]["exec"]["command"]
        return subprocess.run(command, env=process.env, capture_output=True).returncode == 0

    def _start(self, pod, container):
        volume = self.folder / pod
        (volume / "tmp").mkdir(parents=True, exist_ok=True)

        def local(text):
            if text.startswith(("/cache/", "/tmp/")):
                return str(volume / text.removeprefix("/cache").lstrip("/"))
            return {"0.0.0.0": "127.0.0.1", "8000": str(self.port)}.get(text, text)

        env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        env |= self._secret(container["envFrom"][0]["secretRef"])
        for each in container["env"]:
            source = each.get("valueFrom", {}).get("secretKeyRef")
            env[each["name"]] = self._secret(source)[source["key"]] if source else local(each["value"])
        command = [local(part) for part in container["command"]]
        if "ports" in container:
            process = self.api = Api(command, volume / "data", self.port, env["INSIGNIA_API_KEY"], env=env)
        else:
            process = Process(command, volume / f"{container['name']}.log", env)
        if "startupProbe" in container:
            self.containers[f"{pod}/{container['name']}"] = process, container
        return self.enter_context(process)

    def _secret(self, reference):
        return self.manifests["Secret", reference["name"]]["stringData"]
