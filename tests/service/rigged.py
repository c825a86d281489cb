"""`insignia`, with faults to order. The first argument picks them; the rest is the command line.

puppet: the engine obeys its file, which reads `pass`, `die`, `toil` (until its budget ends),
        or `hold PATH` (until PATH exists).
full:   the store's writes meet a full disk while a file named `full` lies in the current folder.

A puppet's clock is ahead by as many seconds as a file named `skew-serve` or `skew-worker` in --data says.
"""

import errno
import os
import signal
import sys
from pathlib import Path

import structlog

from index_store import failpoints
from insignia.models import Recognition
from service import cli, runtime
from tests.clocks import skew
from tests.live import wait_for
from worker import budget


class Puppet:
    def recognize(self, collection, data, *_, **__):
        order, _, argument = data.decode().partition(" ")
        structlog.get_logger("service").info(f"obeying {order} {argument.strip()}")
        if order == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if order == "toil":
            wait_for(budget.check, 600)
        if order == "hold":
            wait_for(Path(argument).exists)
        return Recognition(method=str(os.getpid()), labels=[])


def fill_disk(step):
    if Path("full").exists():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


if sys.argv.pop(1) == "puppet":
    skew(Path(sys.argv[sys.argv.index("--data") + 1]) / f"skew-{sys.argv[1]}")
    runtime.load_engine = lambda *_: Puppet()
else:
    failpoints.observer = fill_disk
cli.main()
