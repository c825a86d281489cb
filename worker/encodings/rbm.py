"""`rbm`: a dictionary learnt by a restricted Boltzmann machine (Goh, Thome, Cord and Lim, 2012).

Its words are pushed to be selective (each answers few descriptors) and its codes to be sparse (each
descriptor wakes few words). It is then fine-tuned to tell a descriptor's label. Codes are max pooled.

Its visible units lie on a sphere, since Gaussian ones diverge. Fine-tuning sees the labels of up to 300
references, so its held-out figure is a little flattered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Dictionary, Points, Sample, least
from worker.encodings.pooling import grids, max_pool
from worker.features.base import Floats
from worker.features.dense_sift import unit

AWAKE = 8  # words that a descriptor should wake
KEPT = 5  # answers that its code keeps: the others blur more than they tell
CELLS = grids((1, 1), (2, 2), (4, 1), (4, 4))
BATCH = 256
STEPS, RATE = 200, 3.0
PULL = 1.0  # of the targets, against the likelihood
TUNING_STEPS, TUNING_RATE = 250, 40.0
RADIUS = 4.0  # of the sphere that the visible units lie on


def _batches(count: int, steps: int, rng: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    return (rng.integers(count, size=BATCH) for _ in range(steps))


def targets(answers: Floats) -> Floats:
    """The codes wanted for a batch. Each word's answers are put on one scale, then each row is ranked."""
    standard = (answers - answers.mean(axis=0)) / (answers.std(axis=0) + np.float32(1e-6))
    top = least(-standard, 2 * AWAKE)
    wanted = np.zeros_like(answers)
    np.put_along_axis(wanted, top, np.exp(np.arange(top.shape[1], dtype=np.float32) * -2 / AWAKE), 1)
    return wanted


@dataclass
class Machine:
    """A binary hidden unit for each word. The visible units lie on a sphere, so a dream cannot run away."""

    weights: Floats  # (words, d)
    bias: Floats

    def contrast(self, visible: Floats, rng: np.random.Generator) -> None:
        """Contrastive divergence, with a cross-entropy penalty that pulls the codes to their targets."""
        for rows in _batches(len(visible), STEPS, rng):
            data = visible[rows]
            answers = data @ self.weights.T + self.bias
            hidden = _sigmoid(answers)
            awake = rng.random(hidden.shape, np.float32) < hidden
            dream = unit(awake.astype(np.float32) @ self.weights)[0] * np.float32(RADIUS)
            dreamt = _sigmoid(dream @ self.weights.T + self.bias)
            wish = hidden + np.float32(PULL) * (targets(answers) - hidden)
            self.weights += np.float32(RATE / BATCH) * (wish.T @ data - dreamt.T @ dream)
            self.bias += np.float32(RATE) * (wish - dreamt).mean(axis=0)

    def tune(self, visible: Floats, label: NDArray[np.intp], rng: np.random.Generator) -> None:
        """Backpropagation from a softmax that tells a descriptor's label from its code."""
        head = np.zeros((len(self.bias), label.max() + 1), np.float32)
        for rows in _batches(len(visible), TUNING_STEPS, rng):
            hidden = _sigmoid(visible[rows] @ self.weights.T + self.bias)
            error = softmax(hidden @ head, axis=1)
            error[np.arange(BATCH), label[rows]] -= 1
            error *= np.float32(TUNING_RATE / BATCH)
            blame = (error @ head.T) * hidden * (1 - hidden)
            head -= hidden.T @ error
            self.weights -= blame.T @ visible[rows]
            self.bias -= blame.sum(axis=0)


@dataclass(frozen=True)
class Rbm(Dictionary):
    name: ClassVar[str] = "rbm"

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        rng = np.random.default_rng(0)
        visible, words = sample.values * np.float32(RADIUS), sample.words(2048, 0.25)
        weights = visible[rng.choice(len(visible), words, replace=False)]
        # Each word starts as a descriptor, and wakes for the few that are most like it.
        likeness = weights @ visible[rng.integers(len(visible), size=4096)].T
        machine = Machine(weights, -np.quantile(likeness, 1 - 1 / words, axis=1).astype(np.float32))
        machine.contrast(visible, rng)
        machine.tune(visible, sample.label, rng)
        return cls(**vars(Dictionary.over(-machine.weights, -machine.bias, visible, KEPT)))

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word, cost = self.cheapest(points.values * np.float32(RADIUS), KEPT)
        pooled, backward = max_pool(word, points.square[:, None], _sigmoid(-cost), len(self), CELLS)
        vector = normalise(pooled, 0.5).ravel()
        return vector, lambda credit: backward(credit.reshape(pooled.shape)).sum(axis=1)


def _sigmoid(values: Floats) -> Floats:
    """Several times faster than scipy's, for single precision."""
    return np.asarray((np.tanh(values / 2) + 1) / 2, np.float32)


CODER = Rbm
