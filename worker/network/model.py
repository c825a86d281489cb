"""The image tower of SigLIP: a picture -> its tokens -> an embedding of all of it, or of any part."""

import hashlib
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from worker.features.base import Floats
from worker.options import Options
from worker.transformers import checkpoint
from worker.transformers.checkpoint import Checkpoint
from worker.transformers.layers import Architecture, Block
from worker.transformers.loading import Loader
from worker.transformers.patches import PatchEmbedding
from worker.transformers.transformer import Transformer

_RECIPE = 1  # raise it when stored embeddings no longer compare with new ones
_REMEDY = (
    "Set --network-model to google/siglip2-base-patch16-224 on the Hugging Face hub, "
    "or to a folder with a copy."
)
# What a config.json leaves out is as in the base model.
_DEFAULTS = {"num_attention_heads": 12, "num_hidden_layers": 12, "layer_norm_eps": 1e-6}


def _block(weights: Checkpoint, layer: str) -> Block:
    modules = ["layer_norm1", *(f"self_attn.{part}_proj" for part in ("q", "k", "v", "out"))]
    modules += ["layer_norm2", "mlp.fc1", "mlp.fc2"]
    return Block(*(weights.pair(f"{layer}.{module}") for module in modules))


class _Head:
    """Attention pooling: one learnt query looks at the tokens, and a perceptron follows."""

    def __init__(self, weights: Checkpoint, shape: Architecture) -> None:
        head, self._epsilon = "vision_model.head", shape.epsilon
        query, key, value = weights[f"{head}.attention.in_proj_weight"].reshape(3, -1, shape.width)
        query_bias, _, self._value_bias = weights[f"{head}.attention.in_proj_bias"].reshape(3, -1)
        asked = (query @ weights[f"{head}.probe"].ravel() + query_bias).reshape(shape.heads, 1, -1)
        self._keys = (asked @ key.reshape(shape.heads, -1, shape.width))[:, 0] / asked.shape[2] ** 0.5
        self._values = value.reshape(shape.heads, -1, shape.width).transpose(0, 2, 1).copy()
        self._out, self._norm, self._first, self._second = (
            weights.pair(f"{head}.{module}")
            for module in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
        )

    def __call__(self, tokens: Floats, masks: Floats) -> Floats:
        logits = (self._keys @ tokens.T).astype(np.float64)
        attention = np.exp(logits - logits.max(axis=1, keepdims=True))[:, None] * masks
        attention = (attention / (attention.sum(axis=2, keepdims=True) + 1e-300)).astype(np.float32)
        x = np.hstack(list(attention @ tokens @ self._values))
        x = (x + self._value_bias) @ self._out[0].T + self._out[1]
        y = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + self._epsilon)
        y = (y * self._norm[0] + self._norm[1]) @ self._first[0].T + self._first[1]
        y *= 0.5 + 0.5 * np.tanh(0.7978846 * y * (1 + 0.044715 * y * y))
        x += y @ self._second[0].T + self._second[1]
        result: Floats = x / np.linalg.norm(x, axis=1, keepdims=True)
        return result


class Model:
    """`id` follows from the weights, so a folder's copy is the same model as the hub's."""

    def __init__(self, source: str, *, quantised: bool = True) -> None:
        with checkpoint.opened(source, "siglip", _REMEDY) as weights:
            config = _DEFAULTS | weights.config.get("vision_config", {})
            kernel, bias = weights.pair("vision_model.embeddings.patch_embedding")
            positions = weights["vision_model.embeddings.position_embedding.weight"]
            self._patches = PatchEmbedding(kernel, bias, positions)
            heads, layers = int(config["num_attention_heads"]), int(config["num_hidden_layers"])
            shape = Architecture(len(kernel), heads, config["layer_norm_eps"], tanh_gelu=True)
            self._head = _Head(weights, shape)
            self._tower = Transformer(
                shape,
                (_block(weights, f"vision_model.encoder.layers.{i}") for i in range(layers)),
                weights.pair("vision_model.post_layernorm"),
                quantised=quantised,
            )
            digest = hashlib.sha256(kernel.tobytes() + weights["vision_model.head.mlp.fc2.weight"].tobytes())
        self.id = f"siglip-{digest.hexdigest()[:12]}-{_RECIPE}"
        self.grid = self._patches.grid

    def tokens(self, pixels: NDArray[np.uint8], grid: int | None = None) -> Floats:
        """One pass: (grid * grid, width). The picture is stretched to a square, as in training."""
        side = (grid or self.grid) * self._patches.side
        for size in ((side, len(pixels)), (side, side)):  # one axis may shrink while the other grows
            shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
            resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
            pixels = np.asarray(resized, np.uint8)
        return self._tower(self._patches(pixels.astype(np.float32) / 127.5 - 1))

    def pool(self, tokens: Floats, masks: Floats | None = None) -> Floats:
        """Unit embeddings (n, width) of the parts that `masks` (n, tokens) cover from 0 to 1, or of all."""
        return self._head(tokens, np.ones((1, len(tokens)), np.float32) if masks is None else masks)


_loaders: dict[str, Loader[Model]] = {}


def _loader(source: str) -> Loader[Model]:
    return _loaders.setdefault(source, Loader(partial(Model, source), partial(checkpoint.is_on_disk, source)))


def ready(options: Options) -> Model | None:
    """For requests, which go on without the model while it is being downloaded or cannot be loaded."""
    return _loader(options.network_model).ready()


def load(options: Options, meanwhile: Callable[[], None] = lambda: None) -> Model:
    """For jobs, which wait for it."""
    return _loader(options.network_model).load(meanwhile)
