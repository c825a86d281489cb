import cv2
import numpy as np
import pytest

from index_store.ann.codebook import Codebook
from worker.features import codebook_path


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def descriptors():
    """RootSIFT of scikit-learn's two sample photos: those to index, and queries from a turned view."""
    from sklearn.datasets import load_sample_images

    def describe(photo, degrees, zoom):
        view = cv2.warpAffine(photo, cv2.getRotationMatrix2D((320, 213), degrees, zoom), (640, 427))
        raw = cv2.SIFT_create(contrastThreshold=0.01).detectAndCompute(view, None)[1]
        return np.sqrt(raw / raw.sum(axis=1, keepdims=True))

    photos = load_sample_images().images
    base = np.concatenate([describe(photo, *view) for photo in photos for view in ((0, 1), (50, 1.4))])
    return base, np.concatenate([describe(photo, 20, 0.8)[::12] for photo in photos])


@pytest.fixture(scope="session")
def shipped():
    """So many buckets that a test's segments list only cells."""
    return Codebook.load(codebook_path("sift"))


@pytest.fixture(scope="session")
def small(descriptors):
    """So few buckets that a segment lists sub-buckets from 4,096 rows."""
    return Codebook.train(descriptors[0][::2], cells=32, sub_buckets=16)


@pytest.fixture(scope="session", params=["shipped", "small"])
def codebook(request):
    return request.getfixturevalue(request.param)
