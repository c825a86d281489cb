"""A segment: an immutable file of codes in bucket order, which every worker maps read-only.

After the header come four sections, little-endian, each on a 64-byte boundary:

    directory  u32: the first row of each cell, or in a large segment of each sub-bucket, then the count
    blocks     16 rows each, interleaved for the scan: 16 of each byte of bits, 16 offsets, 16 scales
    subs       u8 a row: its sub-bucket; empty in a large segment, whose directory tells
    owners     u32 x 2 a row: region and pose
"""

import io
import mmap
import os
import struct
import threading
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from index_store.ann.codebook import Codebook
from index_store.ann.entries import Entries
from kernels.codes import CODE_BYTES, LANES

FORMAT_VERSION = 1
MAX_ROWS = 2**32 - 1
BLOCK = np.dtype([("bits", "u1", (CODE_BYTES, LANES)), ("correction", "u1", (2, LANES))])

_MAGIC = b"INSIGIDX"
_SECTIONS = ("directory", "blocks", "subs", "owners")
# magic, version, codebook id, cells, sub-buckets, rows, whether split, a CRC-32 for each section
_HEADER = struct.Struct("<8sI16sIIQI4I")
_HEADER_BYTES = 128  # the fields, zeros, and a CRC-32 of both
_ROWS_TO_SPLIT = 8  # rows a sub-bucket from which probing sub-buckets is quicker than scanning whole cells
_SYNC_BYTES = 64 * 2**20  # so much unwritten data does not yet stall the catalog's own syncs
_TOUCH_BYTES = 32 * 2**20  # in a smaller segment, page faults are lost in the time of one request


def resident_bytes() -> int:
    """How much of the index is worth reading ahead: half of the memory that this process may use."""
    memory = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    with suppress(OSError, ValueError):  # no control group, or its limit is "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory // 2


class SegmentError(Exception):
    """A segment file cannot be served. The message names the file and the cause."""


@dataclass(frozen=True)
class Layout:
    codebook_id: str
    cells: int
    sub_buckets: int
    rows: int
    split: bool  # whether the directory lists sub-buckets

    @classmethod
    def plan(cls, codebook_id: str, cells: int, sub_buckets: int, rows: int) -> "Layout":
        if rows > MAX_ROWS:
            raise ValueError(f"a segment holds at most {MAX_ROWS:,} descriptors")
        return cls(codebook_id, cells, sub_buckets, rows, rows >= _ROWS_TO_SPLIT * cells * sub_buckets)

    @property
    def buckets(self) -> int:
        return self.cells * self.sub_buckets

    @property
    def sizes(self) -> list[int]:
        """Bytes of each section with its padding."""
        directory = 4 * ((self.buckets if self.split else self.cells) + 1)
        blocks = -(-self.rows // LANES) * BLOCK.itemsize
        sizes = directory, blocks, 0 if self.split else self.rows, 8 * self.rows
        return [-(-size // 64) * 64 for size in sizes]

    @property
    def offsets(self) -> list[int]:
        """Where each section starts, and where the file ends."""
        return list(accumulate(self.sizes, initial=_HEADER_BYTES))


class Segment:
    """Opening checks the header and the directory, which keep search in bounds; `verify` checks all."""

    def __init__(self, data: NDArray[np.uint8], name: str) -> None:
        self.name = name
        self._data, self._touched = data, len(data) < _TOUCH_BYTES
        self.layout, self._checksums = self._read_header()
        self._sections = np.split(data, self.layout.offsets[:-1])[1:]
        self._check(0)
        layout, (directory, blocks, subs, owners) = self.layout, self._sections
        self.directory = directory.view("<u4")[: (layout.buckets if layout.split else layout.cells) + 1]
        self.blocks = blocks[: len(blocks) - len(blocks) % BLOCK.itemsize].view(BLOCK)
        self.subs = subs[: layout.rows]
        self.owners = owners.view("<u4").reshape(-1, 2)[: layout.rows]
        self.addresses = tuple(section.ctypes.data for section in self._sections)

    @classmethod
    def open(cls, path: Path) -> "Segment":
        """Map a file. Its space is given back once it is deleted and the last reader lets go."""
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < _HEADER_BYTES:
                raise SegmentError(f"segment {path} is damaged: it is cut short")
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if _TOUCH_BYTES <= len(mapped) <= resident_bytes():
            with suppress(AttributeError, OSError):  # a system without huge pages
                mapped.madvise(mmap.MADV_HUGEPAGE)
        return cls(np.frombuffer(mapped, np.uint8), str(path))

    @classmethod
    def from_entries(cls, codebook: Codebook, entries: Entries) -> "Segment":
        """The same layout in memory, for the write buffer."""
        file = io.BytesIO()
        _write(file, _plan(codebook, entries), [by_bucket(entries)])
        return cls(np.frombuffer(file.getvalue(), np.uint8), "in memory")

    def __len__(self) -> int:
        return self.layout.rows

    @property
    def nbytes(self) -> int:
        return len(self._data)

    @property
    def codebook_id(self) -> str:
        return self.layout.codebook_id

    def touch(self, *, wait: bool = True) -> None:
        """Read a byte of each page, once. Else the first searches would fault all over a large segment."""
        if self._touched:
            return
        self._touched = True
        if self.nbytes <= resident_bytes():
            reader = threading.Thread(target=self._data[:: mmap.PAGESIZE].max, name="touching", daemon=True)
            reader.start()
            reader.join(None if wait else 0)

    def verify(self) -> None:
        """Read every byte, and raise `SegmentError` if any differs from what was written."""
        for section in range(len(_SECTIONS)):
            self._check(section)

    @cached_property
    def bucket_starts(self) -> NDArray[np.uint32]:
        """The first row of each bucket, then the count."""
        if self.layout.split:
            return self.directory
        buckets = self._listed(0, len(self)) * self.layout.sub_buckets + self.subs
        return _starts(np.bincount(buckets, minlength=self.layout.buckets))

    def entries(self, start: int = 0, stop: int | None = None) -> Entries:
        """Rows `start` to `stop`, in bucket order."""
        stop = len(self) if stop is None else stop
        bucket = self._listed(start, stop)
        if not self.layout.split:
            bucket = bucket * self.layout.sub_buckets + self.subs[start:stop]
        blocks = self.blocks[start // LANES : -(-stop // LANES)]
        rows = slice(start % LANES, start % LANES + stop - start)
        bits = blocks["bits"].transpose(0, 2, 1).copy().reshape(-1, CODE_BYTES)[rows].view(np.uint64)
        correction = blocks["correction"].transpose(0, 2, 1).reshape(-1, 2)[rows]
        return Entries(bucket, bits, correction, self.owners[start:stop, 0], self.owners[start:stop, 1])

    def _listed(self, start: int, stop: int) -> NDArray[np.uint32]:
        """The place in the directory of each of these rows."""
        first, last = np.searchsorted(self.directory, np.array([start, stop], np.uint32), side="right")
        counts = np.diff(np.clip(self.directory[first - 1 : last + 1], start, stop))
        return np.repeat(np.arange(first - 1, first - 1 + len(counts), dtype=np.uint32), counts)

    def _read_header(self) -> tuple[Layout, list[int]]:
        header = self._data[:_HEADER_BYTES].tobytes()
        magic, version, codebook_id, cells, sub_buckets, rows, split, *checksums = _HEADER.unpack_from(header)
        if magic != _MAGIC or header != _with_checksum(header[:-4]):
            raise SegmentError(f"segment {self.name} is damaged: its header fails its checksum")
        if version > FORMAT_VERSION:
            raise SegmentError(f"segment {self.name} has format {version}: it needs a newer Insignia")
        layout = Layout(codebook_id.decode(), cells, sub_buckets, rows, bool(split))
        if self.nbytes != layout.offsets[-1]:
            raise SegmentError(
                f"segment {self.name} is damaged: it has {self.nbytes} bytes, not {layout.offsets[-1]}"
            )
        return layout, checksums

    def _check(self, section: int) -> None:
        if zlib.crc32(self._sections[section].data) != self._checksums[section]:
            raise SegmentError(f"segment {self.name} is damaged: bad checksum of its {_SECTIONS[section]}")


def by_bucket(entries: Entries) -> Entries:
    # One plain sort of packed keys is stable too, and several times faster than a stable argsort.
    keys = entries.bucket.astype(np.uint64) << np.uint64(32) | np.arange(len(entries), dtype=np.uint64)
    keys.sort()
    return entries.take(keys.astype(np.uint32).astype(np.intp))


def write_segment(path: Path, codebook: Codebook, entries: Entries) -> None:
    write_sorted(path, _plan(codebook, entries), [by_bucket(entries)])


def write_sorted(path: Path, layout: Layout, batches: Iterable[Entries]) -> None:
    """Stream `layout.rows` entries, in bucket order, to a durable file. A failure leaves no file."""
    try:
        with path.open("wb") as file:
            _write(file, layout, _synced(file, batches))
            _sync(file)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _plan(codebook: Codebook, entries: Entries) -> Layout:
    return Layout.plan(codebook.id, len(codebook.cells), len(codebook.subs), len(entries))


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _synced(file: BinaryIO, batches: Iterable[Entries]) -> Iterable[Entries]:
    rows = 0
    for batch in batches:
        if rows * 26 > _SYNC_BYTES:
            _sync(file)
            rows = 0
        rows += len(batch)
        yield batch


def _write(file: BinaryIO, layout: Layout, batches: Iterable[Entries]) -> None:
    ends, checksums = layout.offsets[:-1], [0] * len(_SECTIONS)

    def append(name: str, values: NDArray[np.generic]) -> None:
        section, data = _SECTIONS.index(name), values.reshape(-1).view(np.uint8).data
        file.seek(ends[section])
        file.write(data)
        ends[section] += len(data)
        checksums[section] = zlib.crc32(data, checksums[section])

    counts = np.zeros(layout.buckets if layout.split else layout.cells, np.int64)
    waiting = Entries.empty()  # rows that do not fill a block yet
    for batch in filter(len, batches):
        if batch.bucket[-1] >= layout.buckets:
            raise ValueError("these entries were made by another codebook")
        listed = batch.bucket if layout.split else batch.bucket // layout.sub_buckets
        counts[listed[0] : listed[-1] + 1] += np.bincount(listed - listed[0])
        if not layout.split:
            append("subs", (batch.bucket % layout.sub_buckets).astype(np.uint8))
        append("owners", np.stack([batch.region, batch.pose], axis=1, dtype="<u4"))
        waiting = Entries.concatenate([waiting, batch])
        whole = len(waiting) - len(waiting) % LANES
        append("blocks", _interleaved(waiting.take(slice(whole))))
        waiting = waiting.take(slice(whole, None))
    if counts.sum() != layout.rows:
        raise ValueError(f"expected {layout.rows} entries, got {counts.sum()}")
    if len(waiting):
        append("blocks", _interleaved(waiting.take(np.arange(LANES) % len(waiting))))
    append("directory", _starts(counts))
    for name, end, limit in zip(_SECTIONS, ends, layout.offsets[1:], strict=True):
        append(name, np.zeros(limit - end, np.uint8))
    shape = layout.cells, layout.sub_buckets, layout.rows, layout.split
    header = _HEADER.pack(_MAGIC, FORMAT_VERSION, layout.codebook_id.encode(), *shape, *checksums)
    file.seek(0)
    file.write(_with_checksum(header.ljust(_HEADER_BYTES - 4, b"\0")))


def _interleaved(entries: Entries) -> NDArray[np.void]:
    blocks = np.empty(len(entries) // LANES, BLOCK)
    blocks["bits"] = entries.bits.view(np.uint8).reshape(-1, LANES, CODE_BYTES).transpose(0, 2, 1)
    blocks["correction"] = entries.correction.reshape(-1, LANES, 2).transpose(0, 2, 1)
    return blocks


def _starts(counts: NDArray[np.int64]) -> NDArray[np.uint32]:
    return np.concatenate([[0], np.cumsum(counts)]).astype("<u4")


def _with_checksum(header: bytes) -> bytes:
    return header + zlib.crc32(header).to_bytes(4, "little")
