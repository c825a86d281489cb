"""The photos of a zip, or of a collection's history, as something to learn from."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from index_store.files.file_store import original_name
from index_store.store import Store
from insignia.datasets import Archive
from insignia.datasets.samples import printable
from insignia.errors import FILE_REFUSALS, Invalid, NotFound
from insignia.models import Skipped
from worker import limits, pipeline
from worker.media import pictures
from worker.options import Options
from worker.scans.batch import in_order
from worker.self_training.finding import REQUEST, Find, Finder, Seen
from worker.self_training.parameters import PARAMETERS as P

_FATAL = "Workers died on this file twice. It may be damaged, or need more memory than they have."


class Photos:
    """A position is an index into `names`. Those before `alone_until` are taken one at a time."""

    def __init__(self, names: list[str], read: Callable[[str], bytes]) -> None:
        self.names, self._read = names, read
        self.alone_until = 0
        self.fatal: list[int] = []

    def look(self, finder: Finder, start: float, cores: int) -> Generator[Seen, None, None]:
        """A batch starts only once the one before has been taken in, so cores do not change the result."""
        at = int(start)
        while at < len(self.names):
            end = min(at + 1 if at < self.alone_until else at + P.batch_size, len(self.names))
            with closing(in_order(partial(self._look, finder), range(at, end), cores)) as batch:
                for index, (finds, skipped) in batch:
                    yield Seen(index + 1, (index + 1) / len(self.names), index + 1 == end, finds, skipped)
            at = end

    def _look(self, finder: Finder, at: int) -> tuple[list[Find], Skipped | None]:
        name = printable(self.names[at])
        if at in self.fatal:
            return [], Skipped(path=name, cause=_FATAL)
        try:
            data = self._read(self.names[at])
            if not (sure := finder.sure(pipeline.recognize(finder.snapshot, data, REQUEST, finder.options))):
                return [], None
            pixels, photo = pictures.decode(data, finder.options.max_pixels).values, original_name(data)
        except FILE_REFUSALS as refusal:
            return [], Skipped(path=name, cause=refusal.detail)
        return [find for each in sure if (find := finder.find(pixels, *each, photo, name[-255:]))], None


def of_archive(archive: Archive, options: Options) -> Photos:
    objections = {each.path: each.cause for each in archive.skipped}

    def read(name: str) -> bytes:
        if (size := archive.size(name)) is None:
            raise Invalid(objections[name])
        if size > options.max_bytes:
            raise limits.too_large("file", options.max_bytes, "--max-bytes")
        return archive.read(name)

    if not (names := sorted({*archive.names(), *objections})):
        raise Invalid("The archive has no files. Zip the photos, in any folders.")
    return Photos(names, read)


def of_history(store: Store, collection: str) -> Photos:
    def read(id: str) -> bytes:
        try:
            return store.history.file(collection, id)[0]
        except NotFound:
            raise Invalid("It has left the history meanwhile.") from None

    return Photos(store.history.ids(collection), read)
