"""How the model is run, fetched, and done without."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from index_store.store import Store
from insignia.errors import Unavailable
from kernels import linear
from tests.pictures import logo
from tests.recognition.shelf import Shelf
from worker.jobs.runner import run_next
from worker.options import Options

pytest.importorskip("onnxruntime")

from worker.network import model
from worker.network.backlog import Backlog
from worker.transformers import loading
from worker.transformers.avx2_layers import Avx2Layers
from worker.transformers.layers import Architecture, Layer, Product
from worker.transformers.onnx_layers import OnnxLayers


def test_each_way_to_run_layers_in_bytes_is_near_to_floats():
    rng, shape = np.random.default_rng(0), Architecture(128, 2, 1e-6, tanh_gelu=True)

    def product(rows=128, columns=128):
        matrix = rng.standard_normal((rows, columns), np.float32) / rows**0.5
        return Product(matrix, rng.standard_normal(columns, np.float32) / 4)

    layers = [
        Layer((product(), product(), product()), product(), product(128, 256), product(256, 128))
        for _ in range(2)
    ]
    stream = rng.standard_normal((105, 128), np.float32)
    exact, ways = OnnxLayers(shape, layers, quantised=False), [OnnxLayers(shape, layers, quantised=True)]
    if linear.suits_this_cpu():
        ways.append(Avx2Layers(shape, layers))
        # Inputs that are parallel to the weights give the largest sums, and a lone one the largest bytes.
        matrix = np.hstack([np.ones((128, 8)), rng.choice([-1, 1], (128, 8)), np.eye(128, 16)]).astype("f")
        inputs = np.vstack([matrix.T, -matrix.T, np.zeros((1, 128), "f")])
        assert linear.Linear.of(matrix, np.ones(32))(inputs) == pytest.approx(inputs @ matrix + 1, 0.02, 0.02)
    for rounded in ways:
        assert np.std(rounded(stream) - exact(stream)) < 0.03


def test_nobody_waits_for_a_download_and_failures_are_retried_ever_more_rarely(monkeypatch):
    now, starts, arrived = [0], [], threading.Event()
    monkeypatch.setattr(loading, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def make():
        starts.append(now[0])
        arrived.wait()
        if len(starts) < 4:
            raise Unavailable("Cut.")
        return "model"

    loader = loading.Loader(make, is_on_disk=lambda: False)
    assert [loader.ready(), loader.ready()] == [None, None]
    arrived.set()
    for now[0] in range(60):
        loader.ready()
        while any(thread.name == "loading" for thread in threading.enumerate()):
            time.sleep(0.001)
    assert (starts, loader.ready()) == ([0, 5, 15, 35], "model")


def test_what_is_taught_without_the_model_is_embedded_once_it_is_there(tmp_path):
    broken = Options(network_model=str(tmp_path))
    with Store(tmp_path / "data") as store:
        store.collections.ensure("shelf")
        store.collections.configure("shelf", network=True)
        Shelf(store, network_model=broken.network_model).teach(logo(1), "mark")
        Backlog(store, broken).visit()
        assert not run_next(store, broken)
        with pytest.raises(Unavailable, match="--network-model"):
            model.load(broken)

        network, backlog = model.load(Options()), Backlog(store, Options())
        assert len(store.embeddings.missing("shelf", network.id)) == 1
        for is_due in (True, False):
            backlog.visit()
            backlog.visit()
            assert run_next(store, Options()) == is_due
        assert store.embeddings.missing("shelf", network.id) == []


FETCH = """
import os
from insignia.errors import Unavailable
from worker.options import Options
from worker.network import model
print(os.environ["ORT_DISABLE_TELEMETRY"])
try:
    model.load(Options())
except Unavailable as refusal:
    print(refusal.detail)
"""


def test_a_pinned_commit_is_fetched_and_a_cut_download_is_named(tmp_path):
    asked, config = [], json.dumps({"model_type": "siglip"}).encode()

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", len(config) if "config" in self.path else 10**6)
            self.send_header("ETag", f'"{len(self.path)}"')
            self.send_header("X-Repo-Commit", self.path.split("/")[-2])
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(config if "config" in self.path else b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        said = subprocess.check_output([sys.executable, "-c", FETCH], env=os.environ | variables, text=True)
        hub.shutdown()
    assert said.startswith("1\n") and "model.safetensors could not be downloaded" in said
    assert {len(path.split("/")[-2]) for path in asked if "/resolve/" in path} == {40}
