"""Each fast path of the features and encodings against a plain numpy version."""

import cv2
import numpy as np
import pytest

from worker.encodings import fisher, pooling
from worker.encodings.base import normalise
from worker.encodings.dictionary import Dictionary, Points, cheapest
from worker.features import dense_sift


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_orientation_cells_pool_eight_planes(rng):
    plane = rng.uniform(0, 255, (24, 40)).astype(np.float32)
    padded = np.pad(plane, 1, "reflect")
    dx, dy = (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2, (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2
    magnitude, angle = cv2.cartToPolar(dx, dy)
    away = np.abs((angle[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4)
    planes = (magnitude[..., None] * np.maximum(1 - away, 0)).astype(np.float32)
    np.testing.assert_allclose(dense_sift.orientation_cells(plane), dense_sift.pool(planes), atol=1e-3)


@pytest.mark.parametrize(("points", "words", "k"), [(300, 50, 5), (7, 3, 5), (0, 9, 1)])
def test_the_cheapest_words_are_those_of_a_full_sort(rng, points, words, k):
    values, slopes = (rng.standard_normal((count, 8), np.float32) for count in (points, words))
    offsets = rng.standard_normal(words, np.float32)
    word, cost = cheapest(values, slopes, offsets, k)
    table = values @ slopes.T + offsets
    np.testing.assert_array_equal(word, np.argsort(table)[:, :k])
    np.testing.assert_allclose(cost, np.sort(table)[:, :k], atol=1e-5)


def test_shortlists_find_nearly_all_the_nearest_words(rng):
    sample, values = (rng.standard_normal((count, 6), np.float32) for count in (10_000, 500))
    dictionary = Dictionary.clustered(sample, 600, 3)
    distances = np.square(values[:, None] + dictionary.slopes / 2).sum(axis=2)
    word, distance = dictionary.nearest(values, 3)
    assert (word == np.argsort(distances)[:, :3]).mean() > 0.97
    np.testing.assert_allclose(distance, np.take_along_axis(distances, word, 1), atol=1e-4)


@pytest.mark.parametrize(("pool", "reduce"), [(pooling.sum_pool, np.sum), (pooling.max_pool, np.max)])
def test_pooling_and_its_way_back(rng, pool, reduce):
    bins, squares, values = rng.integers(4, size=90), rng.integers(16, size=90), rng.random(90, np.float32)
    pooled, backward = pool(bins, squares, values, 5, pooling.PYRAMID)
    inside = (bins == np.arange(5)[:, None, None]) & pooling.PYRAMID[:, squares]
    np.testing.assert_allclose(pooled, reduce(inside * values, axis=2), rtol=1e-5)
    weights = rng.standard_normal(pooled.shape, np.float32)
    counted = inside if reduce is np.sum else inside & (values == pooled[..., None])
    expected = (counted * values * weights[..., None]).sum(axis=(0, 1))
    np.testing.assert_allclose(backward(weights * pooled), expected, atol=1e-5)


def test_fisher_vectors_are_the_gradients_summed_point_by_point(rng):
    place = rng.random((60, 2), np.float32)
    points = Points(rng.standard_normal((60, 4), np.float32), place, pooling.square(*place.T))
    prior, mean = np.float32([0.2, 0.3, 0.5]), rng.standard_normal((3, 6), np.float32)
    deviation = rng.uniform(1, 2, (3, 6)).astype(np.float32)
    vector, backward = fisher.Fisher(prior, mean, deviation).code(points)

    standard = (fisher.located(points)[:, None] - mean) / deviation
    density = prior * np.exp(-np.square(standard).sum(axis=2) / 2) / deviation.prod(axis=1)
    factor = density / density.sum(axis=1, keepdims=True) / np.sqrt(prior)
    gradients = factor[..., None] * np.concatenate([standard, (standard**2 - 1) / 2**0.5], axis=2)
    parts = np.einsum("cn,nkd->nckd", fisher.CELLS[:, points.square], gradients).reshape(60, -1)
    np.testing.assert_allclose(vector, normalise(parts.sum(axis=0), 0.5), atol=1e-4)
    weights = rng.standard_normal(len(vector), np.float32)
    shares = backward((weights * parts.sum(axis=0)).astype(np.float32))
    np.testing.assert_allclose(shares, parts @ weights, atol=1e-3)
