"""The scan job: a zip file by file, a video by its frames, or a video by its sound."""

import hashlib
import zlib
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from index_store.read.filtering import Filters
from index_store.read.frozen import fingerprint, frozen
from index_store.store import Store
from insignia import video
from insignia.models import RecognizeOptions
from insignia.models.scans import ScanRecord
from worker import budget, pipeline, strategies
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.scans import files
from worker.scans.batch import BatchRecognizer
from worker.scans.progress import Progress
from worker.strategies.base import Query


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    job.report(0, "Reading the file")
    request = RecognizeOptions.model_validate(job.parameters["request"])
    filters = Filters(Options.filter_cache_bytes)
    with (
        frozen(lambda: filters.apply(store.snapshot(job.collection), request.filter)) as snapshot,
        threadpool_limits(1),
    ):
        # What this refuses is no file's fault, and fails the job.
        query = pipeline.prepare(snapshot, request, options)
        progress = Progress(job, lambda: fingerprint(snapshot), lambda: _record(job, query))
        return progress.result or _scan(job, query, progress)


def _scan(job: RunningJob, query: Query, progress: Progress) -> dict[str, Any]:
    assert job.input
    recognizer = BatchRecognizer(query.snapshot, query.request, query.options)
    strategy, cores = strategies.of(query.scheme), budget.cpu_count()
    if job.parameters["archive"]:
        return files.scan(job.input, job.parameters["zip_encoding"], recognizer, progress, cores)
    video.require()
    from worker.scans import pictures, sounds

    with job.input.open("rb") as file:
        if strategy.hears:
            return sounds.scan(file, recognizer, progress, cores)
        return pictures.scan(file, recognizer, progress, cores, follow=strategy.outlines)


def _record(job: RunningJob, query: Query) -> ScanRecord:
    assert job.input
    snapshot, regions = query.snapshot, query.snapshot.regions
    with job.input.open("rb") as file:
        start_crc32 = zlib.crc32(file.read(2**20))
        file.seek(0)
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return ScanRecord(
        date=datetime.now(UTC),
        release=version("insignia"),
        collection=snapshot.name,
        version=snapshot.version,
        labels=snapshot.label_count,
        references=len(np.unique(regions.reference[regions.alive])),
        features=snapshot.features,
        network=snapshot.network,
        method=snapshot.encoding if query.model else "vote",
        threshold=query.request.threshold,
        options=query.request,
        filename=job.parameters.get("filename"),
        bytes=job.input.stat().st_size,
        sha256=sha256,
        start_crc32=start_crc32,
    )
