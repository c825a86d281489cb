"""`rbm`: a dictionary learnt by a restricted Boltzmann machine (Goh, Thome, Cord and Lim, 2012).

Its words are pushed to be selective (each answers few descriptors) and its codes to be sparse (each
descriptor wakes few words). It is then fine-tuned to tell a descriptor's label. Codes are max pooled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from worker.encodings.base import Backward, normalise
from worker.encodings.dictionary import Points, Sample, cheapest, least
from worker.encodings.pooling import PYRAMID, max_pool
from worker.features.base import Floats

AWAKE = 8  # answers that a descriptor's code keeps: the others are next to nothing
BATCH = 256
STEPS, RATE = 600, 1.0
PULL = 4.0  # of the targets, against the likelihood
TUNING_STEPS, TUNING_RATE = 400, 1.0
GAIN = 4.0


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
class Rbm:
    name: ClassVar[str] = "rbm"
    scale: Floats  # of each principal axis, into the Gaussian visible units
    weights: Floats  # (words, d)
    bias: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self:
        rng = np.random.default_rng(0)
        scale = (sample.values.var(axis=0) + 1e-4) ** -0.25  # half way to white
        scale *= GAIN / np.sqrt(np.square(sample.values * scale).sum(axis=1).mean() + 1e-9)
        visible = sample.values * scale
        words = sample.words(2048, 0.25)
        machine = cls(
            scale, visible[rng.integers(len(visible), size=words)] / 2, np.full(words, -6, np.float32)
        )
        machine._contrast(visible, rng)
        machine._tune(visible, sample.label, rng)
        return machine

    def _contrast(self, visible: Floats, rng: np.random.Generator) -> None:
        """Contrastive divergence, with a cross-entropy penalty that pulls the codes to their targets."""
        for rows in _batches(len(visible), STEPS, rng):
            data = visible[rows]
            answers = data @ self.weights.T + self.bias
            hidden = _sigmoid(answers)
            dream = (rng.random(hidden.shape, np.float32) < hidden).astype(np.float32) @ self.weights
            dreamt = _sigmoid(dream @ self.weights.T + self.bias)
            wish = hidden + np.float32(PULL) * (targets(answers) - hidden)
            self.weights += np.float32(RATE / BATCH) * (wish.T @ data - dreamt.T @ dream)
            self.bias += np.float32(RATE) * (wish - dreamt).mean(axis=0)

    def _tune(self, visible: Floats, label: NDArray[np.intp], rng: np.random.Generator) -> None:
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

    def code(self, points: Points) -> tuple[Floats, Backward]:
        word, cost = cheapest(points.values * self.scale, -self.weights, -self.bias, AWAKE)
        pooled, backward = max_pool(word, points.square[:, None], _sigmoid(-cost), len(self.bias), PYRAMID)
        return normalise(pooled, 1).ravel(), lambda credit: backward(credit.reshape(pooled.shape)).sum(axis=1)


def _sigmoid(values: Floats) -> Floats:
    """Several times faster than scipy's, for single precision."""
    return (np.tanh(values / 2) + 1) / 2


CODER = Rbm
