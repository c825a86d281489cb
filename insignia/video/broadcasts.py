"""MPEG transport streams (ISO/IEC 13818-1), which people join by putting one file after another."""

import io
from typing import Any, BinaryIO

import numpy as np

PACKET_SIZES = (188, 192)  # Camcorders put a timestamp of 4 bytes before each packet.

_SYNC, _NULL_PID = 0x47, 0x1FFF
_PACKETS_COMPARED = 20_000  # They reach back to the last copy of each table, even at a high bit rate.


class ByteRange(io.RawIOBase):
    """A part of a file, as a file. It leaves the position of the whole alone, which FFmpeg is reading."""

    def __init__(self, whole: BinaryIO, start: int, end: int) -> None:
        self._whole, self._start, self._size, self._at = whole, start, max(end - start, 0), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max((0, self._at, self._size)[whence] + offset, 0)
        return self._at

    def readinto(self, buffer: Any) -> int:
        before = self._whole.tell()
        self._whole.seek(self._start + self._at)
        data = self._whole.read(max(min(len(buffer), self._size - self._at), 0))
        self._whole.seek(before)
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def is_unbroken(file: BinaryIO, first: int, last: int) -> bool:
    """Whether one multiplexer wrote, with no break, the packets from the byte `first` to the one at `last`.

    The clock leaps both where a slide is held and where two recordings are joined. But each stream and table
    counts its packets, modulo 16, and only at a join do those counters skip.
    """
    for size in PACKET_SIZES:
        count = min(last // size, _PACKETS_COMPARED) + 1
        data = ByteRange(file, last - (count - 1) * size, last + size).readall().ljust(count * size)
        head = np.frombuffer(data, np.uint8).reshape(count, size)[:, size - 188 :][:, :6].astype(np.int32)
        news = np.arange(count) >= count - (last - first) // size
        if (head[news, 0] != _SYNC).any():
            continue
        pid, counter = (head[:, 1] & 0x1F) << 8 | head[:, 2], head[:, 3] & 0x0F
        declares_break = (head[:, 3] & 0x20 > 0) & (head[:, 4] > 0) & (head[:, 5] & 0x80 > 0)
        counted = np.flatnonzero((head[:, 0] == _SYNC) & (head[:, 3] & 0x10 > 0) & (pid != _NULL_PID))
        order = counted[np.argsort(pid[counted], kind="stable")]
        skips = (np.diff(pid[order]) == 0) & (np.diff(counter[order]) % 16 != 1)
        return not (news[order[1:]] & skips).any() and not declares_break[news].any()
    return False
