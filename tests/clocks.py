"""A wrong wall clock for one process, for tests and benchmarks."""

import time
from contextlib import suppress


def skew(file):
    """From now on `time.time` is ahead by as many seconds as the file says, whenever it exists."""
    right = time.time

    def wrong():
        with suppress(FileNotFoundError, ValueError):
            return right() + float(file.read_text())
        return right()

    time.time = wrong
