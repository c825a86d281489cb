"""Importing this loads the whole service and its kernels, so that a fork of the process starts at once."""

import gc
from importlib import import_module

import cv2

from worker.jobs.runner import KINDS
from worker.options import Options
from worker.warm_up import warm_up

for module in (
    "service.cli",
    "service.processes.server",
    "service.processes.workers",
    "service.dispatch.rq_worker",
    *KINDS.values(),
):
    import_module(module)
cv2.setNumThreads(0)  # a fork would lose its threads
warm_up(Options())
gc.freeze()
