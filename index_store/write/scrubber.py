"""Reading stored files against their checksums, and recording the verdict for every reader."""

import logging
import time
from contextlib import suppress

from sqlalchemy import select, update

from index_store.catalog.connections import Record
from index_store.catalog.schema import files
from index_store.write.writer import Writer
from insignia.errors import NotFound

SCRUB_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


class Scrubber:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._catalog, self._files = writer, writer.catalog, writer.files

    def scrub(self) -> bool:
        """Verify one file that has not been read for a day, or was touched. False if there is none."""
        if not self._files.decays:
            return False
        lasting = select(files).where(~files.c.path.startswith("jobs/"))
        with self._catalog.connect() as db:
            row = db.execute(lasting.where(files.c.verified < time.time() - SCRUB_SECONDS).limit(1)).first()
            rows = [] if row else db.execute(lasting).all()
        row = row or next((each for each in rows if self._files.modified(each) != each.modified), None)
        if row and (cause := self.verify(row)):
            log.error("%s is damaged: %s", row.path, cause)
        return bool(row)

    def verify(self, file: Record) -> str | None:
        """What is wrong with a row of the `files` table. Nothing, if it has been dropped meanwhile."""
        modified = self._files.modified(file)
        cause = self._files.damage(file)
        record = update(files).where(files.c.path == file.path)
        record = record.values(damage=cause, modified=modified, verified=time.time())
        if cause == file.damage or not file.collection:
            with self._catalog.write() as db:
                return cause if db.execute(record).rowcount else None
        with suppress(NotFound), self._writer.change(file.collection) as change:
            change.row.files_version = change.version
            return cause if change.db.execute(record).rowcount else None
        return None
