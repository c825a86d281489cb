"""Segments keep what they were given, alone and through a merge."""

import resource
import tracemalloc

import numpy as np
import pytest

from index_store.ann import merge
from index_store.ann import segment as segments
from index_store.ann.entries import Entries
from index_store.ann.segment import Segment, SegmentError, write_segment


def made_up(rng, count, buckets=512):
    return Entries(
        rng.integers(0, buckets, count, np.uint32),
        rng.integers(0, 2**64, (count, 2), np.uint64),
        rng.integers(0, 256, (count, 2), np.uint8),
        rng.integers(0, 50, count, np.uint32),
        rng.integers(0, 2**32, count, np.uint32),
    )


def in_order(entries):
    return entries.take(np.argsort(entries.bucket, kind="stable"))


@pytest.mark.parametrize("count", [0, 1, 16, 17, 4095, 4096, 10_001])
def test_what_is_written_is_read(rng, small, tmp_path, count):
    entries = made_up(rng, count)
    write_segment(tmp_path / "segment", small, entries)
    segment = Segment.open(tmp_path / "segment")
    segment.verify()
    for rows in (slice(0, count), slice(count // 3, count // 2)):
        assert segment.entries(rows.start, rows.stop).to_bytes() == in_order(entries).take(rows).to_bytes()


def test_a_large_segment_takes_under_27_bytes_a_descriptor(rng, small):
    assert Segment.from_entries(small, made_up(rng, 4096)).nbytes < 27 * 4096


def test_any_changed_or_missing_byte_is_noticed(rng, small, tmp_path):
    path = tmp_path / "segment"
    write_segment(path, small, made_up(rng, 20))
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(data)
            with pytest.raises(SegmentError, match="is damaged"):
                Segment.open(path).verify()


@pytest.mark.parametrize("buckets", [2, 512])
def test_a_merge_keeps_all_but_the_dead(rng, small, tmp_path, monkeypatch, buckets):
    monkeypatch.setattr(merge, "BATCH_ROWS", 500)
    parts, dead = [made_up(rng, count, buckets) for count in (5000, 3, 0, 2000)], rng.random(40) < 0.3
    count = merge.merge_segments([Segment.from_entries(small, p) for p in parts], tmp_path / "merged", dead)
    expected = Entries.concatenate(parts)
    expected = in_order(expected.take(~np.isin(expected.region, np.flatnonzero(dead))))
    assert count == len(expected)
    assert Segment.open(tmp_path / "merged").entries().to_bytes() == expected.to_bytes()


def test_a_merge_takes_memory_for_a_batch_and_not_for_its_sources(rng, small, tmp_path, monkeypatch):
    monkeypatch.setattr(merge, "BATCH_ROWS", 2000)
    sources = [Segment.from_entries(small, made_up(rng, 100_000)) for _ in range(2)]
    tracemalloc.start()
    merge.merge_segments(sources, tmp_path / "merged")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sources[0].nbytes / 4


@pytest.mark.parametrize("fits", [True, False])
def test_a_touched_segment_is_read_without_page_faults(rng, small, tmp_path, monkeypatch, fits):
    monkeypatch.setattr(segments, "_TOUCH_BYTES", 0)
    monkeypatch.setattr(segments, "resident_bytes", lambda: 2**30 * fits)
    write_segment(tmp_path / "segment", small, made_up(rng, 300_000))
    segment = Segment.open(tmp_path / "segment")
    segment.touch()
    faults = []
    for owners in (np.array(segment.owners[:9]), segment.owners):  # the first loads numpy's own pages
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        owners[:, 0].max()
        faults.append(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
    assert (faults[1] == 0) == fits
