"""The scan job: a zip file by file, a video by its frames, or a video by its sound."""

from typing import Any

from threadpoolctl import threadpool_limits

from index_store.store import Store
from insignia import video
from insignia.models import RecognizeOptions
from worker import answers, budget, pipeline
from worker.jobs.runner import RunningJob
from worker.options import Options
from worker.scans import files
from worker.scans.asking import Asker
from worker.scans.progress import Progress


def run(store: Store, options: Options, job: RunningJob) -> dict[str, Any]:
    assert job.input
    job.report(0, "Reading the file")
    request = RecognizeOptions.model_validate(job.parameters["request"])
    snapshot = answers.prepare(store, job.collection, request)
    purpose = pipeline.prepare(
        snapshot, request, options
    ).scheme.purpose  # what it refuses is no file's fault
    progress, cores = Progress(job, snapshot.edition), budget.cpu_count()
    if progress.result is not None:
        return progress.result
    asker = Asker(snapshot, request, options)
    with threadpool_limits(1):
        if job.parameters["archive"]:
            return files.scan(job.input, job.parameters["zip_encoding"], asker, progress, cores)
        video.require()
        from worker.scans import pictures, sounds

        with job.input.open("rb") as file:
            if purpose == "sounds":
                return sounds.scan(file, asker, progress, cores)
            return pictures.scan(file, asker, progress, cores, follow=purpose == "instances")
