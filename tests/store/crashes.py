"""Every kind of write. As a program, it kills a process at a given step of one."""

import io
import itertools
import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from index_store import failpoints
from index_store.catalog import lookups, write_buffer
from index_store.records import NewModel
from index_store.store import Store
from tests.store import samples
from tests.store.samples import reference


def populate(store):
    """Two segments, a write buffer, a dead region, a saved region table and a model."""
    samples.create(store)
    for seed in (1, 2):
        samples.teach(store, seed, ["a"], ["b"], size=40)
    store.references.delete("things", samples.teach(store, 3, ["gone"]))
    samples.teach(store, 4, ["b"])
    store.flusher.save_regions("things")
    samples.train(store, 1)


def _last(store):
    return store.references.page("things").items[-1].id


def _prune(store):
    snapshot = store.snapshot("things")
    model = NewModel({"pruned": True}, dict(snapshot.model.arrays), [])
    store.rewriter.replace_entries(snapshot.basis, samples.halved(snapshot), model)


WRITES = {
    "teach": lambda store: samples.teach(store, 5, ["c"]),
    "import": lambda store: store.adder.add("things", [reference(n, ["c"], size=40) for n in (5, 6)]),
    "edit": lambda store: store.adder.replace("things", _last(store), reference(4, ["d"], ["a"])),
    "delete": lambda store: store.references.delete("things", _last(store)),
    "delete_label": lambda store: store.labels.delete("things", str(store.snapshot("things").label_id("b"))),
    "delete_collection": lambda store: store.collections.delete("things"),
    "flush": lambda store: store.flusher.flush("things", fullness=0),
    "save_regions": lambda store: store.flusher.save_regions("things"),
    "merge": lambda store: store.merger.merge("things"),
    "train": lambda store: samples.train(store, 2),
    "prune": _prune,
    "create_job": lambda store: store.jobs.create("import", "things", {}, io.BytesIO(b"archive")),
}


def _die_at(number, write, root, *urls):
    steps = itertools.count()

    def observe(_):
        if next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    store = Store(Path(root), *urls)
    failpoints.observer = observe
    WRITES[write](store)


def main():
    """Each line holds the arguments of `_die_at`, and is answered with the exit status of a fork that ran it.

    This process imports all that they need, and starts no thread that a fork would lose.
    """
    write_buffer.FULL = samples.WRITE_BUFFER
    lookups.resalted = lambda salt, first: salt  # so that every restored copy gives a reference the same id
    for name in ("index_store.catalog.postgres", "index_store.files.bucket", "sqlalchemy.dialects.sqlite"):
        with suppress(ModuleNotFoundError):
            import_module(name)
    for line in sys.stdin:
        if not os.fork():
            try:
                _die_at(*json.loads(line))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)


if __name__ == "__main__":
    main()
