"""Importing this loads the whole service and its kernels, so that a fork of the process starts at once."""

import gc
from importlib import import_module

import cv2

from worker.jobs.runner import KINDS
from worker.options import Options
from worker.rehearsal import rehearse

for module in (
    "service.cli",
    "service.processes.server",
    "service.processes.workers",
    "service.dispatch.rq_worker",
    *KINDS.values(),
):
    import_module(module)
cv2.setNumThreads(0)  # a fork would lose its threads
rehearse(Options())
gc.freeze()
