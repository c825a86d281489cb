"""A vision transformer's weights, as a checkpoint has them and as they are run.

Rounded the usual way, with one step for a whole tensor, SigLIP's embeddings keep a cosine of only 0.7
with the true ones, since a few values are huge. So the residual stream is rotated, which leaves the
function as it is and spreads its outliers over all channels (QuaRot, Ashkboos et al., 2024).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from worker.transformers import Floats

Affine = tuple[Floats, Floats]  # a weight (out, in) or a norm's gain, and a bias


@dataclass(frozen=True)
class Block:
    """One layer, with its norms before the attention and the perceptron."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    attention_out: Affine
    perceptron_norm: Affine
    perceptron_in: Affine
    perceptron_out: Affine


@dataclass(frozen=True)
class Architecture:
    width: int
    heads: int
    epsilon: float
    tanh_gelu: bool


class Product(NamedTuple):
    matrix: Floats  # (in, out)
    bias: Floats


class Layer(NamedTuple):
    """A block on the rotated stream. Its products hold the norms' gains, so a norm has only to divide."""

    attention_in: tuple[Product, ...]  # query, key and value
    attention_out: Product
    perceptron_in: Product
    perceptron_out: Product


class Rotation:
    def __init__(self, width: int) -> None:
        noise = np.random.default_rng(0).standard_normal((width, width), np.float32)
        self._matrix = np.linalg.qr(noise)[0]
        # What is written to the stream has its mean taken off, as a norm would do.
        self.into_stream: Floats = self._matrix - self._matrix.mean(axis=0)

    def out_of_stream(self, norm: Affine) -> Floats:
        return np.asarray(self._matrix.T * norm[0])

    def _reading(self, norm: Affine, layer: Affine) -> Product:
        weight, bias = layer
        return Product(self.out_of_stream(norm) @ weight.T, bias + weight @ norm[1])

    def _writing(self, layer: Affine) -> Product:
        return Product(layer[0].T @ self.into_stream, layer[1] @ self.into_stream)

    def layer(self, block: Block) -> Layer:
        return Layer(
            tuple(
                self._reading(block.attention_norm, part) for part in (block.query, block.key, block.value)
            ),
            self._writing(block.attention_out),
            self._reading(block.perceptron_norm, block.perceptron_in),
            self._writing(block.perceptron_out),
        )
