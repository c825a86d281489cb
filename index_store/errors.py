"""What can be wrong with a store."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from insignia.errors import DiskFull, InsigniaError, Unavailable


class Damaged(Unavailable):
    """A stored file does not hold what was written to it."""


class NewerStore(Unavailable):
    """The folder was written by a later version of Insignia."""


class Outage(Unavailable):
    """PostgreSQL or the object store cannot be used for now. Nothing is wrong with the work itself."""


class CacheFull(Outage):
    """A file does not fit on this host's disk."""


class OverQuota(InsigniaError):
    """A key has as much under way as it may."""

    status = 429
    retry_after = 10


class LeaseLost(Unavailable):
    """Work that was leased to this process is no longer its own, so it was not committed."""


def damaged(what: str, cause: str, remedy: str = "Run `insignia reindex`, or restore a backup.") -> Damaged:
    return Damaged(f"{what} is damaged: {cause}. {remedy}")


def disk_full() -> DiskFull:
    return DiskFull(
        "The disk of the data folder is full, and this was not stored. Free some space and retry."
    )


def cache_full(size: int) -> CacheFull:
    return CacheFull(
        f"The disk of this host's cache has no room for a file of {size / 1e6:,.0f} MB. "
        "Enlarge it, or lower --cache-bytes."
    )


@contextmanager
def explained() -> Iterator[None]:
    """Turn what the disk reports into an error that names the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full() from error
        raise
