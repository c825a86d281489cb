"""The thesis's equations 5.3, 5.4 and 5.6, against plain versions."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from worker.encodings.snn import Snn
from worker.learning.normalisation import Normalisation
from worker.matching import Matches
from worker.strategies.sounds import pooling, stretches, weighting


@pytest.fixture
def matches():
    rng, shape = np.random.default_rng(0), (30, 6)
    pose = stretches.pack(rng.uniform(0, 10, shape).astype(np.float32))
    region, values = rng.integers(-1, 4, shape, np.int32), rng.random(shape, np.float32)
    return Matches(np.zeros((30, 4), np.float32), values, region, pose, values * (region >= 0))


def test_a_stretch_counts_by_its_best_window(matches):
    observation = SimpleNamespace(matches={"audio": matches})
    (landing,) = Snn((), 6, 4, 4)._activate(observation, ("audio",))
    pooled, backward = pooling.windowed(observation, landing)
    time = stretches.seconds(matches.pose)
    windows = [(time >= start) & (time < start + pooling.WINDOW) for start in np.arange(0, 10, 0.25)]
    plain = [
        max(matches.weight[w & (matches.region == region)].sum() for w in windows) for region in range(4)
    ]
    assert pooled[:, 0] == pytest.approx(np.divide(plain, 30), rel=1e-5)
    assert backward(np.ones_like(pooled)).sum() == pytest.approx(4, rel=1e-5)


def test_a_frame_counts_by_the_share_of_its_commonest_label(matches):
    sets = [(1,), (1, 2), (), (3,)]
    snapshot = SimpleNamespace(regions=SimpleNamespace(label_set=np.arange(4)), labels_of=sets.__getitem__)
    plain = [
        np.bincount([label for r in row[row >= 0] for label in sets[r] or [0]]).max() / (row >= 0).sum()
        for row in matches.region
    ]
    assert weighting.coherence(snapshot, matches) == pytest.approx(plain)


def test_normalised_labels_rank_as_their_standard_scores_do():
    margins = np.random.default_rng(0).normal([0.5, 0.1, 0], [0.4, 0.2, 0.15], (200, 3))
    table = sparse.csr_array(margins)
    standard = (margins - margins.mean(axis=0)) / margins.std(axis=0)
    expected = margins.mean() + margins.std(axis=0).mean() * standard
    assert np.allclose(Normalisation.of(table).table(table).toarray(), expected, atol=1e-6)
