"""The sparse, batched fit against scikit-learn's plain ridge."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from worker.encodings.base import Vector
from worker.learning import ridge

ROWS, WIDTH = 150, 3


def examples(count, labels):
    """Each has three rows of its label, a row that all have, and four by chance."""
    rng, vectors, dense = np.random.default_rng(0), [], np.zeros((count, ROWS, WIDTH), np.float32)
    for number, rows in enumerate(dense):
        own = 1 + 3 * (number % labels) + np.arange(3)
        keys = np.unique([0, *own, *rng.integers(ROWS, size=4)]).astype(np.int32)
        rows[keys] = rng.uniform(0.1, 0.3, (len(keys), WIDTH))
        vectors.append(Vector(keys, rows[keys]))
    truth = np.eye(labels, dtype=int)[np.arange(count) % labels]
    return vectors, dense.reshape(count, -1).astype(float), truth


@pytest.mark.parametrize("columns", [2, 16])
def test_weights_and_held_out_margins_are_those_of_real_fits(monkeypatch, columns):
    monkeypatch.setattr(ridge, "_PENALTIES", (0.3,))
    monkeypatch.setattr(ridge, "_COLUMNS", columns)
    vectors, dense, truth = examples(40, 4)
    groups = np.arange(40) // 2
    fitted = ridge.fit(vectors, sparse.csr_array(truth), groups)

    plain = Ridge(0.3 * dense.var(axis=0).sum(), fit_intercept=False)
    expected = plain.fit(dense, truth).predict(dense)
    margins = fitted.weights.apply(vectors[5])
    np.testing.assert_allclose(margins.margin, expected[5], atol=1e-4)
    assert margins.credit(margins.labels[:1]).sum() == pytest.approx(expected[5, 0], abs=1e-4)
    without = plain.fit(dense[groups != 3], truth[groups != 3]).predict(dense[groups == 3])
    np.testing.assert_allclose(fitted.held_out.toarray()[groups == 3], without, atol=1e-4)


@pytest.mark.parametrize("labels", [2, 30])
def test_many_examples_are_fitted_in_batches(monkeypatch, labels):
    for name, value in ("TOGETHER", 50), ("BATCH", 120), ("_POSITIVES", 40):
        monkeypatch.setattr(ridge, name, value)
    vectors, _, truth = examples(330, labels)
    fitted = ridge.fit(vectors[:300], sparse.csr_array(truth[:300]), np.arange(300))
    assert (fitted.held_out.argmax(axis=1) == truth[:300].argmax(axis=1)).mean() > 0.97
    for vector, wanted in zip(vectors[300:], truth[300:], strict=True):
        margins = fitted.weights.apply(vector)
        assert margins.labels[margins.margin.argmax()] == wanted.argmax()
