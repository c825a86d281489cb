"""`insignia backup`, `restore`, `check` and `reindex`, on real pictures."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest

from index_store.errors import Damaged
from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from service.cli import main
from tests import pictures
from tests.live import INSIGNIA
from tests.store import samples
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
def ids(store):
    engine = Engine(store, Options())
    return [engine.teach("things", mark(n), Annotation(labels=[f"mark {n}"]))[0].id for n in (1, 2)]


def test_a_backup_made_while_serving_is_restored(server, collection, tmp_path, insignia):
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
    assert insignia("restore", tmp_path / "backup", "--data", tmp_path / "restored")[0]
    assert insignia("check", "--data", tmp_path / "restored")[0]
    with Store(tmp_path / "restored") as store:
        assert store.original(collection, kept) == mark(1)
        assert [seen(store, seed, collection) for seed in (1, 2)] == [["mark 1"], []]


def test_check_names_a_damaged_segment_and_reindex_mends_it(store, ids, insignia):
    before, path = store.collection("things").descriptors, min(store.root.glob("segments/*"))
    samples.flip(path)
    with pytest.raises(Damaged, match=path.name):
        seen(store, 1)
    clean, said = insignia("check", "--data", store.root)
    assert not clean and path.name in said and "insignia reindex" in said
    assert insignia("reindex", "--data", store.root) == (
        True,
        f"things: 2 references, {before:,} descriptors.\n",
    )
    assert insignia("check", "--data", store.root)[0]
    assert [each.id for each in store.references("things").items] == ids
    assert seen(store, 1) == ["mark 1"]


def test_reindex_stops_at_a_lost_original_unless_told_to_go_on(store, ids, insignia):
    (store.root / store.original_file("things", ids[0])).unlink()
    done, said = insignia("reindex", "things", "--data", store.root)
    assert not done and ids[0] in said and "--skip-unreadable" in said
    assert seen(store, 1) == ["mark 1"]
    done, said = insignia("reindex", "things", "--data", store.root, "--skip-unreadable")
    assert not done and f"left out reference {ids[0]}" in said
    assert [seen(store, seed) for seed in (1, 2)] == [[], ["mark 2"]]


def test_orphans_are_removed_only_when_asked(store, insignia):
    (stray := store.root / "models/stray").touch()
    clean, said = insignia("check", "--data", store.root)
    assert not clean and "models/stray" in said and stray.exists()
    assert insignia("check", "--data", store.root, "--remove-orphans")[0]
    assert not stray.exists()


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
