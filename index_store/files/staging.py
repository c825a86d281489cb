"""Where files are written aside: each open store has a folder, locked for as long as its process lives."""

import math
import os
import uuid
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path

from index_store.errors import explained
from index_store.locks import locked


class Staging:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.owner = uuid.uuid4().hex
        self.own = root / self.owner
        held = ExitStack()
        self.close = weakref.finalize(self, _leave, self.own, held, os.getpid())
        with explained():
            root.mkdir(exist_ok=True)
            with locked(root, math.inf):
                self.own.mkdir()
                held.enter_context(locked(self.own, math.inf))

    def is_open(self, owner: str) -> bool:
        try:
            with locked(self.root / owner, shared=True) as free:
                return not free
        except FileNotFoundError:
            return False

    def abandoned(self) -> list[Path]:
        """The folders of dead processes."""
        with locked(self.root, math.inf):
            return [path for path in self.root.iterdir() if path.is_dir() and not self.is_open(path.name)]


def _leave(folder: Path, held: ExitStack, pid: int) -> None:
    if os.getpid() == pid:
        with suppress(OSError):  # if it is not empty, the next sweep clears it
            folder.rmdir()
    held.close()
