import pytest

from index_store import failpoints
from index_store.catalog import write_buffer
from tests.store import samples
from tests.store.places import LAYOUTS, Place


@pytest.fixture
def small_write_buffer(monkeypatch):
    monkeypatch.setattr(write_buffer, "FULL", samples.WRITE_BUFFER)


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return request.param


@pytest.fixture
def new_place(request, layout, tmp_path):
    """Makes an empty place, by default of the test's layout."""

    def make(layout=layout):
        servers = [request.getfixturevalue(name) for name in ("postgres", "s3") if layout == "cluster"]
        place = Place(tmp_path, servers)
        request.addfinalizer(place.close)
        return place

    return make


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
def store(place, small_write_buffer):
    """Has the empty collection "things"."""
    samples.create(opened := place.open())
    return opened


@pytest.fixture
def other(place, store):
    """The same store, as another process has it: on another host, where the layout allows."""
    return place.open("b")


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
