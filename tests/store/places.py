"""Where a store lies, in either layout, and how a test reaches behind it."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from sqlalchemy import update

from index_store.admin.backup import copy_store, import_store
from index_store.catalog import schema
from index_store.store import Store

LAYOUTS = ("local", "cluster")

local_only = pytest.mark.parametrize("layout", ["local"], indirect=True)
cluster_only = pytest.mark.parametrize("layout", ["cluster"], indirect=True)


class Place(ExitStack):
    """Empty at first. With `servers`, PostgreSQL and S3, each host has a cache folder and shares no other."""

    def __init__(self, parent, servers=None):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.callback(shutil.rmtree, self.folder)
        self.urls = ()
        if servers:
            self.urls = servers[0].database(), servers[1].prefix()
            self.callback(servers[0].drop, self.urls[0])

    def root(self, host="a"):
        return self.folder / (host if self.urls else "data")

    def open(self, host="a", **options):
        return self.enter_context(Store(self.root(host), *self.urls, **options))

    def flags(self, host="a"):
        pairs = zip(("--data", "--catalog-url", "--files-url"), (self.root(host), *self.urls), strict=False)
        return [part for pair in pairs for part in pair]

    def restore(self, backup, **options):
        if self.urls:
            with self.open("restorer") as store:
                copy = import_store(backup, store, **options)
        else:
            copy = copy_store(backup, self.root(), **options)
        assert not copy.problems
        return self

    def edit(self, name, change):
        """Have `change` write, alter or delete a stored file, given as a path, behind the store's back."""
        if not self.urls:
            change(self.root() / name)
            return
        from index_store.files.s3 import Objects

        objects, path = Objects(self.urls[1]), self.folder / "edited"
        if objects.exists(name):
            path.write_bytes(b"".join(objects.blocks(name)))
        change(path)
        objects.put({name: path}) if path.exists() else objects.delete([name])
        path.unlink(missing_ok=True)


def stored(store, folder):
    """The content of each file there, by its name."""
    names = sorted(name for name in store.files.stored() if name.startswith(f"{folder}/"))
    return {name: b"".join(store.files.blocks(name)) for name in names}


def let_time_pass(store):
    """As if every lease, and every dropped file's grace period, had run out."""
    if store.files.has_grace:
        with store.catalog.write() as db:
            db.execute(update(schema.leases).values(ends=0))
            db.execute(update(schema.garbage).values(due=0))


def collect(store):
    """Give back the space of what was dropped. One host does so at once, unasked."""
    while store.files.has_grace:
        let_time_pass(store)
        if not store.sweep():
            return
