"""A finished scan, as the API gives it: results, tables, edits by hand and reports. Light to import."""

from index_store.store import Store
from insignia.errors import Conflict, NotFound
from insignia.models import Job
from worker.scans.reading.files import StoredFiles
from worker.scans.reading.videos import StoredVideo


def opened(store: Store, job: Job) -> StoredFiles | StoredVideo:
    if job.kind != "scan":
        raise NotFound(f"Only a scan has results. This {job.kind} job's outcome is in its `result`.")
    if job.status != "succeeded" or not job.result:
        waiting = f"Wait for it with GET /v1/jobs/{job.id}?wait=30."
        remedy = waiting if job.status in ("queued", "running") else job.error or "Start another."
        raise Conflict(f"The scan has no results, since its status is {job.status}. {remedy}")
    return (StoredVideo if job.result["medium"] == "video" else StoredFiles)(store, job)
