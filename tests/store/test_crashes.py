"""A write happens wholly or not at all, wherever its process dies or its disk fills."""

import errno
import fcntl
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import pytest
from sqlalchemy import select

from index_store import failpoints
from index_store.catalog import schema, write_buffer
from index_store.store import Store
from insignia.errors import DiskFull
from tests.store import samples
from tests.store.crashes import WRITES, populate
from tests.store.places import collect, let_time_pass, local_only, stored
from tests.store.samples import assert_clean, assert_tidy, content

pytestmark = pytest.mark.usefixtures("small_write_buffer")

INVISIBLE = ("flush", "save_regions", "merge")


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Store(tmp_path_factory.mktemp("backup")) as store:
        patch.setattr(write_buffer, "FULL", samples.WRITE_BUFFER)
        populate(store)
        return store.root, content(store)


@pytest.fixture(scope="module")
def victims():
    """One program for each layout, started once the test has set the variables of its S3."""
    command, started = [sys.executable, "-m", "tests.store.crashes"], {}
    with ExitStack() as stack:

        def kill_at(step, write, place):
            if not (program := started.get(len(place.urls))):
                program = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, cwd=Path(__file__).parents[2])
                started[len(place.urls)] = stack.enter_context(program)
            program.stdin.write(json.dumps([step, write, str(place.root()), *place.urls]).encode() + b"\n")
            program.stdin.flush()
            status = int(program.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return bool(status)

        yield kill_at


def listed(store):
    with store.catalog.connect() as db:
        return set(db.scalars(select(schema.files.c.path)))


@pytest.mark.parametrize("write", WRITES)
def test_a_kill_at_every_step(backup, victims, new_place, write):
    """One host dies again and again, a step later each time. Another looks, and at last writes."""
    before, committed, place = backup[1], [], None
    for step in itertools.count():
        if not place:
            place = new_place().restore(backup[0])
            survivor = place.open("b")
            files = listed(survivor)
        killed = victims(step, write, place)
        let_time_pass(survivor)
        if (found := content(survivor)) == before and listed(survivor) == files:
            assert killed and not committed
            continue
        committed.append(found)
        samples.create(survivor)
        id = samples.teach(survivor, 9)
        restarted = place.open()
        assert id in samples.indexed(restarted.snapshot("things"))
        assert_tidy(restarted)
        place = place.close()
        if not killed:
            break
    assert step >= len(committed) > 1
    assert committed == [committed[-1]] * len(committed)
    assert (committed[-1] == before) == (write in INVISIBLE)


@pytest.mark.parametrize("write", WRITES)
def test_a_full_disk_at_every_step(backup, place, monkeypatch, write):
    before, store = backup[1], place.restore(backup[0]).open()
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


@local_only
@pytest.mark.parametrize("write", ["delete", "delete_label", "delete_collection"])
def test_deleting_works_on_a_disk_that_another_program_filled(backup, place, monkeypatch, write):
    store = place.restore(backup[0]).open()
    before, ballast = len(stored(store, "originals")), store.root / "ballast"

    def observe(step):
        if step == "commit" and ballast.exists():
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(failpoints, "observer", observe)
    assert ballast.stat().st_size >= 2**20
    WRITES[write](store)
    assert len(stored(store, "originals")) < before
    failpoints.observer = None
    assert_tidy(store)
    assert ballast.exists()


def test_a_nearly_full_disk_refuses_teaching_but_not_deleting(store, monkeypatch):
    id = samples.teach(store, 1)
    usage = shutil.disk_usage(store.root)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2**20))
    with pytest.raises(DiskFull, match="Free some space"):
        samples.teach(store, 2)
    store.references.delete("things", id)
    collect(store)
    assert not stored(store, "originals")


@local_only
def test_a_catalog_that_cannot_grow_is_a_full_disk(store):
    with store.catalog.connect() as db:  # the pool hands out this connection again
        db.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(DiskFull):
        samples.teach(store, 1, metadata={"long": "x" * 100_000})
    assert store.collections.get("things").references == 0
    assert_clean(store)


@local_only
def test_macos_is_asked_to_empty_the_drives_cache(store, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda handle, command: asked.append((os.fstat(handle), command)))
    path = store.root / store.references.original_file("things", samples.teach(store, 1))
    assert {(each.stat().st_ino, 51) for each in (path, path.parent)} <= {(s.st_ino, c) for s, c in asked}
    with store.catalog.connect() as db:
        assert db.exec_driver_sql("PRAGMA fullfsync").scalar() == 1
