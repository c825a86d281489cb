"""`insignia backup`, `restore`, `check` and `reindex`, on real pictures."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from index_store.catalog import sqlite, write_buffer
from index_store.catalog.schema import REVISION
from index_store.errors import Damaged
from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from service.cli import main
from tests import pictures
from tests.live import INSIGNIA
from tests.store import samples
from tests.store.crashes import populate
from tests.store.make_format import FORMATS
from tests.store.places import local_only, stored
from worker.engine import Engine
from worker.options import Options


def mark(seed):
    return pictures.encode(pictures.logo(seed, (160, 160)))


def seen(store, seed, name="things"):
    scene = pictures.clutter(seed, (320, 240))
    pictures.paste(scene, pictures.logo(seed, (160, 160)), (150, 120))
    reply = Engine(store, Options()).recognize(name, pictures.encode(scene), RecognizeOptions())
    return [found.label for found in reply.labels]


@pytest.fixture
def insignia(monkeypatch, capsys):
    """Runs a command in this process. Gives whether it succeeded, and what it said."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["insignia", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return not ended.value.code, capsys.readouterr().out + str(ended.value.code or "")

    return run


@pytest.fixture
def store(place, small_write_buffer):
    """With no made-up channels, which have no codebook to be mended from."""
    (opened := place.open()).collections.ensure("things")
    return opened


@pytest.fixture
def ids(store):
    engine = Engine(store, Options())
    return [engine.teach("things", mark(n), Annotation(labels=[f"mark {n}"]))[0].id for n in (1, 2)]


def test_a_backup_made_while_serving_is_restored(server, collection, place, tmp_path, insignia):
    route, done = f"/v1/collections/{collection}/references", Event()

    def teach(seed):
        reply = server.http.post(route, data={"label": f"mark {seed}"}, files={"file": mark(seed)})
        return reply.raise_for_status().json()["id"]

    def churn():
        for seed in count(10):
            server.http.delete(f"{route}/{teach(seed)}").raise_for_status()
            if done.wait(0.1):
                return

    kept, gone = teach(1), teach(2)
    server.http.delete(f"{route}/{gone}").raise_for_status()
    with ThreadPoolExecutor(1) as pool:
        churning = pool.submit(churn)
        command = [*INSIGNIA, "backup", tmp_path / "backup", "--data", server.data]
        backup = subprocess.run(command, capture_output=True, text=True)
        done.set()
        churning.result()
    assert (backup.returncode, backup.stdout[:9]) == (0, "Backed up"), backup.stderr
    assert insignia("restore", tmp_path / "backup", *place.flags())[0]
    assert insignia("check", *place.flags())[0]
    assert insignia("backup", tmp_path / "again", *place.flags())[0]
    with Store(tmp_path / "again") as store:
        assert store.references.original(collection, kept) == mark(1)
        assert [seen(store, seed, collection) for seed in (1, 2)] == [["mark 1"], []]


@pytest.mark.parametrize("part", ["segments", "codebooks", "write buffer"])
def test_check_names_a_damaged_index_and_reindex_mends_it(
    place, store, other, ids, insignia, monkeypatch, part
):
    if part == "write buffer":
        monkeypatch.setattr(write_buffer, "FULL", 2**16)
        ids.append(Engine(store, Options()).teach("things", mark(3), Annotation(labels=["mark 3"]))[0].id)
        with store.catalog.write() as db:
            db.exec_driver_sql("UPDATE tail SET checksum = 1")
    else:
        for name in stored(store, part):
            place.edit(name, samples.flip)
    before = store.collections.get("things").descriptors
    with pytest.raises(Damaged, match=f"{part}.*insignia reindex"):
        seen(other, 1)
    clean, said = insignia("check", *place.flags("c"))
    assert not clean and part in said and "insignia reindex" in said
    said = f"things: {len(ids)} references, {before:,} descriptors.\n"
    assert insignia("reindex", *place.flags("c")) == (True, said)
    assert insignia("check", *place.flags("c"))[0]
    assert [each.id for each in store.references.page("things").items] == ids
    assert seen(store, 1) == seen(other, 1) == ["mark 1"]


def test_reindex_draws_templates_anew(place, store, ids, insignia):
    regions = np.flatnonzero(store.snapshot("things").regions.alive).tolist()
    before = store.snapshot("things").templates(regions)
    store.rewriter.replace_templates("things", dict.fromkeys(regions, b"outdated"))
    assert insignia("reindex", *place.flags())[0]
    assert store.snapshot("things").templates(regions) == before


def test_reindex_stops_at_a_lost_original_unless_told_to_go_on(place, store, ids, insignia):
    place.edit(name := store.references.original_file("things", ids[0]), os.unlink)
    done, said = insignia("reindex", "things", *place.flags())
    assert not done and ids[0] in said and "--skip-unreadable" in said and "Copy it from a backup" in said
    assert seen(store, 1) == ["mark 1"]
    done, said = insignia("reindex", "things", *place.flags(), "--skip-unreadable")
    assert not done and f"left out reference {ids[0]}" in said
    assert [seen(store, seed) for seed in (1, 2)] == [[], ["mark 2"]]
    place.edit(name, lambda path: path.write_bytes(mark(1)))
    assert insignia("reindex", "things", *place.flags())[0]
    assert seen(store, 1) == ["mark 1"]


def test_orphans_are_removed_only_when_asked(place, store, insignia):
    place.edit("models/stray", Path.touch)
    clean, said = insignia("check", *place.flags())
    assert not clean and "models/stray" in said and stored(store, "models")
    assert insignia("check", *place.flags(), "--remove-orphans")[0]
    assert not stored(store, "models")


def test_migrate_makes_a_store_and_may_be_run_again(place, insignia):
    assert not insignia("check", *place.flags())[0]
    for _ in range(2):
        done, said = insignia("migrate", *place.flags())
        assert done and said.endswith(f"has format {REVISION}.\n")
    assert insignia("check", *place.flags())[0]


@local_only
def test_check_reads_a_folder_that_it_may_not_write(store, installed):
    populate(store)
    samples.flip(store.root / (name := min(stored(store, "segments"))))
    store.close()
    subprocess.run(["chmod", "-R", "a-w", store.root], check=True)
    # Root heeds no permissions until it gives that right up.
    bound = [installed("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    before = set(store.root.rglob("*"))
    ended = subprocess.run([*bound, *INSIGNIA, "check", "--data", store.root], capture_output=True, text=True)
    subprocess.run(["chmod", "-R", "u+w", store.root], check=True)
    assert name in ended.stdout and "Faults: 1. Orphans: 0." in ended.stderr, ended.stderr
    assert set(store.root.rglob("*")) == before


def test_check_and_backup_leave_an_earlier_format_as_it_is(tmp_path, insignia):
    shutil.unpack_archive(FORMATS / "0001.zip", tmp_path)
    assert insignia("backup", tmp_path / "backup", "--data", tmp_path / "data")[0]
    assert insignia("check", "--data", tmp_path / "backup")[0]
    assert not any(sqlite.is_current(tmp_path / name) for name in ("data", "backup"))


@local_only
@pytest.mark.parametrize("command", ["backup", "restore", "check", "reindex"])
def test_a_mistyped_folder_or_a_newer_store_is_one_line(store, tmp_path, insignia, command):
    with store.catalog.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    for source, cause in ((tmp_path / "typo", "not a data folder"), (store.root, "newer version")):
        copying = {
            "backup": [tmp_path / "new", "--data", source],
            "restore": [source, "--data", tmp_path / "new"],
        }
        done, said = insignia(command, *copying.get(command, ["--data", source]))
        assert not done and cause in said and "\n" not in said
    assert not (tmp_path / "typo").exists()
