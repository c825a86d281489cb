"""Reading stored files against their checksums, and recording the verdict for every reader."""

import logging
import time
from contextlib import suppress

from sqlalchemy import select, update

from index_store.catalog.connections import Record
from index_store.catalog.schema import files
from index_store.files.file_store import damage
from index_store.read.open_files import stamp
from index_store.write.core import Core
from insignia.errors import NotFound

SCRUB_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


class Scrubbing(Core):
    def scrub(self) -> bool:
        """Verify one file that was touched, or has not been read for a day. False if there is none."""
        with self.catalog.connect() as db:
            rows = db.execute(select(files).where(files.c.collection > 0)).all()
        for row in rows:
            if row.verified < time.time() - SCRUB_SECONDS or stamp(self.root / row.path)[1] != row.modified:
                if cause := self.verify(row):
                    log.error("%s is damaged: %s", row.path, cause)
                return True
        return False

    def verify(self, file: Record) -> str | None:
        """What is wrong with a row of the `files` table. Nothing, if it has been dropped meanwhile."""
        modified = stamp(self.root / file.path)[1]
        cause = damage(self.root / file.path, file.size, file.checksum)
        record = update(files).where(files.c.path == file.path)
        record = record.values(damage=cause, modified=modified, verified=time.time())
        if cause == file.damage or not file.collection:
            with self.catalog.write() as db:
                return cause if db.execute(record).rowcount else None
        with suppress(NotFound), self.change(file.collection) as change:
            change.row.files_version = change.version
            return cause if change.db.execute(record).rowcount else None
        return None
