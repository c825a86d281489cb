"""A write happens wholly or not at all, wherever its process dies or its disk fills."""

import errno
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from index_store import failpoints
from index_store.catalog import tail
from index_store.store import Store
from insignia.errors import DiskFull
from tests.store import samples
from tests.store.crashes import WRITES, populate
from tests.store.samples import assert_clean, assert_tidy, content

pytestmark = pytest.mark.usefixtures("small_tail")

INVISIBLE = ("seal", "save_regions", "merge")


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Store(tmp_path_factory.mktemp("template")) as store:
        patch.setattr(tail, "FULL", samples.TAIL)
        populate(store)
        return store.root, content(store)


@pytest.fixture(scope="module")
def wrecks(template, tmp_path_factory):
    output = tmp_path_factory.mktemp("wrecks")
    command = [sys.executable, "-m", "tests.store.crashes", template[0], output]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    yield output
    shutil.rmtree(output)


@pytest.mark.parametrize("write", WRITES)
def test_a_kill_at_every_step(template, wrecks, write):
    before, states = template[1], []
    for folder in sorted((wrecks / write).iterdir(), key=lambda path: int(path.name)):
        with Store(folder) as store:
            states.append(content(store))
            assert_tidy(store)
    after, unchanged = states[-1], states.count(before)
    assert len(states) >= 5
    assert states == [before] * unchanged + [after] * (len(states) - unchanged)
    assert states[0] == before
    assert (after == before) == (write in INVISIBLE)


@pytest.mark.parametrize("write", WRITES)
def test_a_full_disk_at_every_step(template, tmp_path, monkeypatch, write):
    before = template[1]
    with Store(shutil.copytree(template[0], tmp_path / "data")) as store:
        for failing in itertools.count():
            steps = itertools.count()

            def observe(step, steps=steps, failing=failing):
                if step != "committed" and next(steps) >= failing:
                    raise OSError(errno.ENOSPC, "No space left on device")

            monkeypatch.setattr(failpoints, "observer", observe)
            try:
                WRITES[write](store)
                break
            except DiskFull as error:
                assert error.status == 507
            finally:
                failpoints.observer = None
            assert content(store) == before
        assert failing > 0
        assert (content(store) == before) == (write in INVISIBLE)
        assert_tidy(store)


def test_a_nearly_full_disk_refuses_teaching_but_not_deleting(store, monkeypatch):
    id = samples.teach(store, 1)
    usage = shutil.disk_usage(store.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2**20))
    with pytest.raises(DiskFull, match="Free some space"):
        samples.teach(store, 2)
    store.delete_reference("things", id)
    assert not list(store.root.glob("originals/*/*"))


def test_a_catalog_that_cannot_grow_is_a_full_disk(store):
    with store.catalog.connect() as db:  # the pool hands out this connection again
        db.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(DiskFull):
        samples.teach(store, 1, metadata={"long": "x" * 100_000})
    assert store.collection("things").references == 0
    assert_clean(store)
