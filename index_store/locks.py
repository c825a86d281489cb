"""Locks between the threads and processes of one host. The kernel frees them when a holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

POLL_SECONDS = 0.002


@contextmanager
def locked(path: Path, patience: float = 0, *, shared: bool = False) -> Iterator[bool]:
    """Lock an existing file or folder, and yield whether that succeeded within `patience` seconds.

    Locking the thing itself leaves no lock files behind and needs no room on the disk.
    """
    handle = os.open(path, os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        while not (held := try_lock(handle, shared)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        yield held
    finally:
        os.close(handle)


def try_lock(handle: int, shared: bool = False) -> bool:
    try:
        fcntl.flock(handle, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
