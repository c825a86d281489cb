import pytest

from index_store import failpoints
from index_store.catalog import tail
from index_store.store import Store
from tests.store import samples


@pytest.fixture
def small_tail(monkeypatch):
    monkeypatch.setattr(tail, "FULL", samples.TAIL)


@pytest.fixture
def store(tmp_path, small_tail):
    """Has the empty collection "things"."""
    with Store(tmp_path / "data") as opened:
        samples.create(opened)
        yield opened


@pytest.fixture
def other(store):
    """The same folder, as another process has it."""
    with Store(store.root) as opened:
        yield opened


@pytest.fixture
def at_step(monkeypatch):
    """Runs an action once, in the middle of the next write that reaches a step."""

    def arrange(step, action):
        def observe(reached):
            if reached == step:
                failpoints.observer = None
                action()

        monkeypatch.setattr(failpoints, "observer", observe)

    return arrange
