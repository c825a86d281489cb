"""A scan's progress and checkpoints."""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel

from insignia.models.scans import ScanRecord
from worker.jobs.runner import RunningJob

SAVE_SECONDS = 3.0


class Progress:
    """`state` is the last checkpoint, or empty. `result` is there if the worker died only after the end."""

    def __init__(self, job: RunningJob, edition: Callable[[], str], record: Callable[[], ScanRecord]) -> None:
        """`edition` names the collection's state. It reads much, so a scan that ends soon never asks."""
        self._job, self._edition, self._record = job, cache(edition), record
        saved = job.state or {}
        # Half an answer from each state would be true of neither.
        if "state" in saved and saved["edition"] != self._edition():
            job.forget_results()
            saved = {}
        self.state: dict[str, Any] = saved.get("state", {})
        self.result: dict[str, Any] | None = saved.get("result")
        self.attempt = job.attempt if saved or not job.state else 1
        self._done, self._saved = 0.0, time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._saved + SAVE_SECONDS

    def show(self, done: float, message: str) -> None:
        self._done = done
        self._job.report(done, message)

    def save(self, state: BaseModel, rows: Mapping[str, Any]) -> None:
        self._save({"edition": self._edition(), "state": state.model_dump(mode="json")}, rows)

    def finish(self, totals: BaseModel, rows: Mapping[str, Any]) -> dict[str, Any]:
        result = totals.model_copy(update={"record": self._record()}).model_dump(mode="json")
        self._save({"result": result}, rows)
        return result

    def _save(self, checkpoint: dict[str, Any], rows: Mapping[str, Any]) -> None:
        self._job.report(self._done, state=checkpoint, results=rows)
        self._saved = time.monotonic()
