"""`insignia`, with faults to order. The first argument picks them; the rest is the command line.

puppet: the engine obeys its file, which reads `pass`, `die`, `toil` (until its budget ends),
        or `hold PATH` (until PATH exists).
full:   the store's writes meet a full disk while a file named `full` lies in the current folder.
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
from tests.live import wait_for
from worker import budget


class Puppet:
    def recognize(self, collection, data, options):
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
    runtime.load_engine = lambda *_: Puppet()
else:
    failpoints.observer = fill_disk
cli.main()
