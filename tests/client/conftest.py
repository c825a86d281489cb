"""A client of the shared server, a small taught collection, and the command line in this process."""

import socket
from dataclasses import dataclass

import pytest

from insignia import Client
from service.cli import command
from tests.client.files import MARKS


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, trust_env=False) as connected:
        yield connected


@pytest.fixture(scope="session")
def marks(client):
    """The name of a collection that knows MARKS. Tests leave it as it is."""
    for label, image in MARKS.items():
        client.teach("client-marks", image, label)
    return "client-marks"


@pytest.fixture
def nobody():
    """An address that refuses connections. The port is held, so that no other program can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def insignia(server, capsys, monkeypatch, tmp_path):
    """Runs a command in `tmp_path`, against the shared server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INSIGNIA_URL", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            command().main([str(each) for each in arguments], prog_name="insignia")
        return Run(end.value.code, *capsys.readouterr())

    return run
