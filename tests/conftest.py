"""Fixtures for every area: a live service, and skips that CI does not allow."""

import os
import uuid
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_limits

from tests.live import Server
from tests.servers import S3, Postgres, program


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    """`.ci/run` installs everything, so under it a skipped test is a failure."""
    if report.skipped and os.environ.get("REQUIRE_ALL_TESTS") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _one_thread_for_blas():
    """As in a worker. Its idle threads spin, on the cores that other tests need."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One ready `insignia serve` without Redis or keys, shared by all tests: use your own `collection`."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running.wait()


@pytest.fixture
def start_server(tmp_path):
    """Starts a server with these flags, for this test alone. It costs seconds: prefer `server`."""
    with ExitStack() as stack:

        def start(*flags, data=tmp_path / "data", until="/readyz", **options):
            return stack.enter_context(Server(data, *flags, **options)).wait(until)

        yield start


@pytest.fixture(scope="session")
def installed():
    """Gives a program's path, or skips the test."""
    return lambda name: program(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def postgres(installed, tmp_path_factory):
    """Shared: use your own `postgres.database()`, and leave it running."""
    pytest.importorskip("psycopg")
    installed("initdb")
    with Postgres(tmp_path_factory.mktemp("postgres"), "fsync=off") as running:
        yield running


@pytest.fixture(scope="session")
def s3(installed, tmp_path_factory):
    """Shared: use your own `s3.prefix()`. Sets the AWS_ variables for this process and its children."""
    pytest.importorskip("obstore")
    installed("minio")
    with S3(tmp_path_factory.mktemp("s3")) as running, pytest.MonkeyPatch.context() as patch:
        for name, value in running.variables.items():
            patch.setenv(name, value)
        yield running


@pytest.fixture
def collection():
    """A name that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"
