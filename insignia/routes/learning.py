"""Learning from photos that have no labels."""

import os
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from insignia import media
from insignia.errors import Invalid
from insignia.models import Job, Page
from insignia.models.learning import LearnedLabel, Unlearned
from insignia.protocol import Pages, Protocol, Steps, call, listing
from insignia.routes.arguments import given, in_collection, printable


class LearningRoutes(Protocol):
    @call
    def learn(
        self,
        collection: str,
        file: str | os.PathLike[str] | bytes | IO[bytes] | None = None,
        *,
        zip_encoding: str | None = None,
    ) -> Steps[Job]:
        """Start learning from a zip of photos, a folder or a video; with no file, from the history."""
        path = in_collection(collection, "learn")
        if file is None:
            return (yield from self._fetch(Job, "POST", path))
        name = Path(file).resolve().name if isinstance(file, str | os.PathLike) else "upload"
        with _opened(Path(file)) if isinstance(file, str | os.PathLike) else nullcontext(file) as content:
            form, files = given({"zip_encoding": zip_encoding}), {"file": (printable(name), content)}
            return (yield from self._fetch(Job, "POST", path, data=form, files=files))

    @listing
    def learned(self, collection: str, *, page_size: int | None = None) -> Pages[LearnedLabel]:
        """By label, least sure first. `delete_reference` strikes one out for good."""
        return self._pages(Page[LearnedLabel], in_collection(collection, "learn"), limit=page_size)

    @call
    def undo_learn(self, collection: str, job: Job | str | None = None) -> Steps[Unlearned]:
        """Remove what that job has learned, or all that was learned."""
        params = {"job": job.id if isinstance(job, Job) else job}
        return self._fetch(Unlearned, "DELETE", in_collection(collection, "learn"), params=params)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """A file as it is, or a folder's pictures as one zip, since each round goes over all of them."""
    if not path.is_dir():
        with path.open("rb") as file:
            yield file
        return
    from insignia.datasets.samples import printable as readable
    from insignia.datasets.trees import Folder

    folder = Folder(path)
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for name in folder.names():
                with (path / name).open("rb") as photo:
                    if media.is_image(photo.read(media.SIGNATURE_BYTES)):
                        archive.write(path / name, readable(name))
            if not archive.namelist():
                raise Invalid(f"The folder {path} has no photos. Give each video by itself.")
        file.seek(0)
        yield file
