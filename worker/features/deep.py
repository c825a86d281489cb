"""Local features from a network (thesis 5.2.2): the patch tokens of DINOv2, one for each 14 x 14 patch."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from worker.features.base import Features
from worker.features.dense_sift import unit
from worker.options import Options
from worker.transformers import checkpoint
from worker.transformers.checkpoint import Checkpoint
from worker.transformers.layers import Affine, Architecture, Block
from worker.transformers.patches import PatchEmbedding
from worker.transformers.transformer import Transformer

TOKENS = 196  # about as many for any shape of image; time grows in step with them
WIDTH = 384  # of dinov2-small, which the shipped codebook fits
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_REMEDY = "Set --deep-model to facebook/dinov2-small on the Hugging Face hub, or to a folder with a copy."


def _block(weights: Checkpoint, layer: str) -> Block:
    def scaled(module: str, scale: str) -> Affine:
        (weight, bias), gain = weights.pair(f"{layer}.{module}"), weights[f"{layer}.{scale}.lambda1"]
        return weight * gain[:, None], bias * gain

    return Block(
        attention_norm=weights.pair(f"{layer}.norm1"),
        query=weights.pair(f"{layer}.attention.attention.query"),
        key=weights.pair(f"{layer}.attention.attention.key"),
        value=weights.pair(f"{layer}.attention.attention.value"),
        attention_out=scaled("attention.output.dense", "layer_scale1"),
        perceptron_norm=weights.pair(f"{layer}.norm2"),
        perceptron_in=weights.pair(f"{layer}.mlp.fc1"),
        perceptron_out=scaled("mlp.fc2", "layer_scale2"),
    )


class Deep:
    channels = ("deep",)
    purpose: Literal["kinds"] = "kinds"

    def __init__(self, source: str) -> None:
        with checkpoint.opened(source, "dinov2", _REMEDY) as weights:
            config, positions = weights.config, weights["embeddings.position_embeddings"][0]
            if (width := positions.shape[1]) != WIDTH:
                raise ValueError(f"It has tokens of {width} values, not {WIDTH}.")
            self._class_token = weights["embeddings.cls_token"][0] + positions[:1]
            kernel, bias = weights.pair("embeddings.patch_embeddings.projection")
            self._patches = PatchEmbedding(kernel, bias, positions[1:])
            # In floats: indexes and models that were made earlier must meet the same descriptors.
            self._network = Transformer(
                Architecture(WIDTH, config["num_attention_heads"], config["layer_norm_eps"], tanh_gelu=False),
                (_block(weights, f"encoder.layer.{i}") for i in range(config["num_hidden_layers"])),
                weights.pair("layernorm"),
                quantised=False,
            )

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        height, width = pixels.shape[:2]
        columns = int(np.clip(round((TOKENS * width / height) ** 0.5), 4, TOKENS // 4))
        rows = round(TOKENS / columns)
        scaled = self._patches.fit(pixels, rows, columns)
        if np.ptp(scaled, axis=(0, 1)).max() < 8:  # the network would describe a blank image too
            return Features(np.empty((0, 4), np.float32), {"deep": np.empty((0, WIDTH), np.float32)})

        patches = self._patches((scaled.astype(np.float32) - _MEAN) / _DEVIATION)
        tokens = self._network(np.concatenate([self._class_token, patches]))[1:]
        y, x = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
        size = np.full(len(x), 2 * (width / columns * height / rows) ** 0.5)
        frames = np.stack([x * width / columns, y * height / rows, size, np.zeros(len(x))], axis=1)
        return Features(frames.astype(np.float32), {"deep": unit(tokens)[0]})


def create(options: Options) -> Deep:
    return Deep(options.deep_model)
