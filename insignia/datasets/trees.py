"""Files by relative path, whether they lie in a folder or in a zip archive."""

import os
import posixpath
import re
import stat
import unicodedata
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from insignia.datasets.samples import WrongEncoding, skip
from insignia.errors import InsigniaError, Invalid, TooLarge
from insignia.models import Skipped

# What systems and tools leave behind. Not every leading dot: ".NET" is a label.
_LITTER = re.compile(
    r"\.[a-z_].*|\.(DS_Store|Trash|Spotlight|Temporary).*|__MACOSX|@eaDir|(?i:(eh)?thumbs\.db|desktop\.ini)|Icon\r"
)
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others with no bound on memory


def is_litter(path: str) -> bool:
    return any(map(_LITTER.fullmatch, path.split("/")))


class Tree(ABC):
    """Paths have forward slashes. `skipped` lists what could not even be listed."""

    def __init__(self) -> None:
        self.skipped: list[Skipped] = []

    @abstractmethod
    def names(self) -> list[str]:
        """Every file but litter, sorted."""

    @abstractmethod
    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    def close(self) -> None:  # noqa: B027
        """Let go of any open file."""

    def find(self, base: str, written: str) -> str | None:
        """The file that a list in the folder `base` means, whichever system the list was written on."""
        for path in dict.fromkeys([written.replace("\\", "/"), written]):
            for form in dict.fromkeys(
                [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
            ):
                name = posixpath.normpath(posixpath.join(base, form))
                if self.size(name) is not None:
                    return name
        return None

    def read(self, name: str, limit: int | None = None) -> bytes:
        """The file, or its first `limit` bytes."""
        size = self.size(name) or 0  # an archive's entry may unpack to more than it declares
        try:
            with self._open(name) as file:
                return file.read(size + 1 if limit is None else limit)
        except MemoryError:
            raise
        except Exception as error:  # a damaged entry raises nearly any built-in type
            cause = getattr(error, "strerror", None) or str(error) or "it is cut short"
            raise Invalid(f"The file cannot be read ({cause}).") from None


class Folder(Tree):
    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root = root

    def names(self) -> list[str]:
        return sorted(self._walk("", frozenset()))

    def files_in(self, folder: str) -> list[str]:
        """Those of one folder alone."""
        with suppress(OSError):
            found = (each.name for each in (self.root / folder).iterdir() if not is_litter(each.name))
            return sorted(posixpath.join(folder, name) for name in found)
        return []

    def _walk(self, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        folder = (self.root / prefix).resolve()
        if folder in above:  # a link back up
            return
        try:
            entries = [entry for entry in os.scandir(folder) if not is_litter(entry.name)]
        except OSError as error:
            self.skipped.append(skip(prefix or ".", f"The folder cannot be read ({error.strerror})."))
            return
        for entry in entries:
            if os.path.isdir(entry):  # noqa: PTH112
                yield from self._walk(f"{prefix}{entry.name}/", above | {folder})
            elif os.path.isfile(entry):  # noqa: PTH113
                yield prefix + entry.name
            else:
                self.skipped.append(skip(prefix + entry.name, "It is a broken link, or not a regular file."))

    def size(self, name: str) -> int | None:
        try:
            status = (self.root / name).stat()
        except (OSError, ValueError):
            return None
        return status.st_size if stat.S_ISREG(status.st_mode) else None

    def _open(self, name: str) -> IO[bytes]:
        return (self.root / name).open("rb")


class Archive(Tree):
    """Read in place: nothing is unpacked to disk, so no entry's name ever becomes a path."""

    def __init__(
        self,
        path: Path,
        encoding: str = "utf-8",
        max_entries: int | None = None,
        max_bytes: int | None = None,
    ) -> None:
        super().__init__()
        with _explained(encoding):
            if max_entries is not None:
                _check_count(_count_entries(path, max_entries), max_entries)
            # The encoding is for names that the archive does not mark as UTF-8. No tool writes them wide.
            self._zip = zipfile.ZipFile(
                path, metadata_encoding="utf-8" if "utf" in encoding.lower() else encoding
            )
        self._entries: dict[str, zipfile.ZipInfo] = {}
        try:
            self._check(max_entries, max_bytes)
        except InsigniaError:
            self.close()
            raise
        for entry in self._zip.infolist():
            name = entry.filename.replace("\\", "/")
            if name.endswith("/") or is_litter(name):
                continue
            if cause := self._objection(name, entry):
                self.skipped.append(skip(name, cause))
            else:
                self._entries[posixpath.normpath(name)] = entry

    def _check(self, max_entries: int | None, max_bytes: int | None) -> None:
        if max_entries is not None:
            _check_count(len(self._zip.infolist()), max_entries)
        unpacked = sum(entry.file_size for entry in self._zip.infolist())
        if max_bytes is not None and unpacked > max_bytes:
            raise TooLarge(
                f"The archive unpacks to {unpacked:,} bytes, more than the limit of {max_bytes:,}. "
                "Split it, or raise --max-unpacked-bytes."
            )

    def _objection(self, name: str, entry: zipfile.ZipInfo) -> str | None:
        if re.match(r"/|[A-Za-z]:/", name) or ".." in name.split("/"):
            return "Its path leads outside the archive. Use relative paths without '..'."
        if stat.S_ISLNK(entry.external_attr >> 16):
            return "It is a link. Put the file itself in the archive."
        if entry.flag_bits & 1:
            return "It is encrypted. Make the archive without a password."
        if entry.compress_type not in _BOUNDED:
            return "Its compression method is not supported. Make the archive with Deflate, the usual one."
        if posixpath.normpath(name) in self._entries:
            return "The archive has an earlier file with the same path."
        return None

    def names(self) -> list[str]:
        return sorted(self._entries)

    def size(self, name: str) -> int | None:
        return self._entries[name].file_size if name in self._entries else None

    def _open(self, name: str) -> IO[bytes]:
        return self._zip.open(self._entries[name])

    def close(self) -> None:
        self._zip.close()


@contextmanager
def _explained(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise WrongEncoding(
            f"A file name in the archive is not {encoding.upper()} text. Name the zip encoding "
            "(`zip_encoding`), such as cp437 for a zip from Windows in the West, or shift_jis.",
            "zip_encoding",
        ) from None
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError) as error:
        raise Invalid(f"The zip archive is damaged or cut short ({error}). Send a whole .zip file.") from None


def _count_entries(path: Path, enough: int) -> int:
    """A lower bound, found without loading the directory, as ZipFile does whatever count it declares."""
    internals: Any = zipfile
    with path.open("rb") as file:
        if not (end := internals._EndRecData(file)):
            return 0
        left, count = end[internals._ECD_SIZE], 0
        file.seek(max(end[internals._ECD_LOCATION] - left, 0))
        while count <= enough and (block := file.read(min(left, 2**20))):
            left, count = left - len(block), count + block.count(b"PK\1\2")
    return count


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise TooLarge(
            f"The archive has more than {limit:,} entries. Split it, or raise --max-archive-entries."
        )
