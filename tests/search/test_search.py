"""Search as a whole, over segments that list cells and segments that list sub-buckets."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment
from tests.search import plain

EVERYTHING = 1000  # a quality


@pytest.fixture(scope="module")
def entries(codebook, descriptors):
    return plain.numbered(codebook, descriptors[0])


@pytest.fixture(scope="module")
def whole(codebook, entries):
    return [Segment.from_entries(codebook, entries)]


def recall(found, truth):
    return (found.region[:, :, None] == truth[:, None, :]).any(axis=1).mean()


def test_both_layouts_are_tested(codebook, small, whole):
    assert whole[0].layout.split == (codebook is small)


def test_a_full_scan_agrees_with_the_plain_estimator(codebook, entries, whole, descriptors):
    found = search(codebook, whole, descriptors[1], 20, EVERYTHING)
    estimates = plain.estimates(codebook, entries, descriptors[1]).clip(0)
    assert abs(found.distance - np.take_along_axis(estimates, found.region, axis=1)).mean() < 0.01
    assert recall(found, estimates.argsort(axis=1)[:, :10]) > 0.98
    assert (np.diff(found.distance) >= 0).all() and (found.pose == 7 * found.region).all()


def test_recall_floors(codebook, whole, descriptors):
    base, queries = descriptors
    truth = plain.distances(queries, base).argsort(axis=1)[:, :10]
    low, default, high = (recall(search(codebook, whole, queries, 30, q), truth) for q in (0.25, 1, 8))
    assert low < default < high
    assert default > 0.8 and high > 0.95
    assert recall(search(codebook, whole, queries, 10), truth[:, :1]) > 0.9


def test_several_segments_answer_as_one(codebook, entries, whole, descriptors):
    parts = [slice(0, 0), slice(0, 1), slice(1, 700), slice(700, 5000), slice(5000, None)]
    several = [Segment.from_entries(codebook, entries.take(part)) for part in parts]
    one, many = (search(codebook, each, descriptors[1][:50], 10, EVERYTHING) for each in (whole, several))
    assert many.distance == pytest.approx(one.distance, abs=1e-5)
    assert (many.region == one.region).mean() > 0.98  # but for ties
    assert recall(search(codebook, several, descriptors[1][:50], 10), one.region[:, :1]) > 0.9


def test_dead_and_excluded_regions_give_way_to_the_next(codebook, whole, descriptors):
    queries, dead = descriptors[1][:50], np.arange(5000) % 2 == 0
    every = search(codebook, whole, queries, 100, EVERYTHING)
    excluded = every.region[:, 0]
    found = search(codebook, whole, queries, 5, EVERYTHING, dead, excluded)
    gone = np.isin(every.region, [*np.flatnonzero(dead), *excluded])
    assert (found.distance == np.sort(np.where(gone, np.inf, every.distance))[:, :5]).all()
    assert not np.isin(found.region, every.region[gone]).any()


def test_the_last_few_alive_are_still_found(codebook, entries, whole, descriptors):
    alive = [5, 1000, len(entries) - 1]
    found = search(codebook, whole, descriptors[1][:20], 4, dead=~np.isin(entries.region, alive))
    assert (np.sort(found.region) == [-1, *alive]).all() and np.isinf(found.distance[:, 3]).all()


def test_a_bucket_far_larger_than_the_effort(codebook, entries, descriptors):
    crowd = Segment.from_entries(codebook, entries.take(np.zeros(200_000, int)))
    assert (search(codebook, [crowd], descriptors[0][:1], 10, 0.01).region == 0).all()


def test_nothing_to_search_or_to_search_for(codebook, whole, descriptors):
    assert (search(codebook, [], descriptors[1], 3).region == -1).all()
    assert search(codebook, whole, descriptors[1][:0], 3).region.shape == (0, 3)


@pytest.mark.parametrize("value", [0, 1e-30, -1e9, 1e9])
def test_descriptors_far_from_any_real_one_are_hashed_and_answered(codebook, whole, value):
    vectors = np.full((3, 128), value, np.float32)
    found = search(
        codebook, [*whole, Segment.from_entries(codebook, plain.numbered(codebook, vectors))], vectors, 5
    )
    assert (found.region >= 0).all() and np.isfinite(found.distance).all()


def test_threads_get_the_same_answers(codebook, whole, descriptors):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: search(codebook, whole, descriptors[1], 10).region, range(8)))
    assert (np.array(answers) == answers[0]).all()


def test_mistakes_are_refused(shipped, small, descriptors):
    queries = descriptors[1]
    segments = [Segment.from_entries(small, plain.numbered(small, queries))]
    for codebook, vectors, k, cause in (
        (shipped, queries, 1, "another codebook"),
        (small, queries[:, :64], 1, "shape"),
        (small, queries * np.nan, 1, "finite"),
        (small, queries * 1e30, 1, "at most"),
        (small, queries, 0, "positive"),
    ):
        with pytest.raises(ValueError, match=cause):
            search(codebook, segments, vectors, k)


@pytest.mark.parametrize("dimension", [26, 200])
def test_descriptors_of_any_width_find_themselves(rng, tmp_path, dimension):
    vectors = rng.standard_normal((1000, 20), np.float32) @ rng.standard_normal((20, dimension), np.float32)
    trained = Codebook.train(vectors, 16, 16)
    trained.save(tmp_path / "codebook")
    segment = Segment.from_entries(trained, plain.numbered(trained, vectors))
    found = search(Codebook.load(tmp_path / "codebook"), [segment], vectors, 1)
    assert (found.region[:, 0] == np.arange(1000)).mean() > 0.99
