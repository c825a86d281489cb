"""The scan job: a zip file by file, a video by its frames, or a video by its sound."""

from typing import Any

from threadpoolctl import threadpool_limits

from index_store.store import Store
from insignia import video
from insignia.models import RecognizeOptions
from worker import answers, budget, pipeline, strategies
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.scans import files
from worker.scans.batch import BatchRecognizer
from worker.scans.pinning import pinned
from worker.scans.progress import Progress


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    job.report(0, "Reading the file")
    request = RecognizeOptions.model_validate(job.parameters["request"])
    with pinned(answers.prepare(store, job.collection, request)) as snapshot, threadpool_limits(1):
        progress = Progress(job, snapshot.edition)
        return progress.result or _scan(job, BatchRecognizer(snapshot, request, options), progress)


def _scan(job: RunningJob, recognizer: BatchRecognizer, progress: Progress) -> dict[str, Any]:
    assert job.input
    # What this refuses is no file's fault, and fails the job.
    query = pipeline.prepare(recognizer.snapshot, recognizer.request, recognizer.options)
    strategy, cores = strategies.of(query.scheme), budget.cpu_count()
    if job.parameters["archive"]:
        return files.scan(job.input, job.parameters["zip_encoding"], recognizer, progress, cores)
    video.require()
    from worker.scans import pictures, sounds

    with job.input.open("rb") as file:
        if strategy.hears:
            return sounds.scan(file, recognizer, progress, cores)
        return pictures.scan(file, recognizer, progress, cores, follow=strategy.outlines)
