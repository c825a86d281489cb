"""Local features from a network (thesis 5.2.2): the patch tokens of DINOv2, one for each 14 x 14 patch."""

from typing import Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from transformers import Dinov2Model
from transformers.utils import logging

from insignia.errors import Unavailable
from worker.features.base import Features
from worker.features.dense_sift import unit
from worker.options import Options

TOKENS = 196  # about as many for any shape of image; time grows in step with them
WIDTH = 384  # of dinov2-small, which the shipped codebook fits
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Deep:
    channels = ("deep",)
    purpose: Literal["kinds"] = "kinds"

    def __init__(self, source: str) -> None:
        remedy = (
            "Set --deep-model to facebook/dinov2-small on the Hugging Face hub, or to a folder with a copy."
        )
        logging.disable_progress_bar()
        torch.set_num_threads(1)  # requests and training each bring their own threads
        try:
            self._network = Dinov2Model.from_pretrained(source, use_safetensors=True).eval()
        except (OSError, ValueError, RuntimeError) as error:
            raise Unavailable(f"The network '{source}' could not be loaded: {error} {remedy}") from error
        if (width := self._network.config.hidden_size) != WIDTH:
            raise Unavailable(f"The network '{source}' has tokens of {width} values, not {WIDTH}. {remedy}")

    def extract(self, pixels: NDArray[np.uint8], *, dense: bool = False) -> Features:
        height, width = pixels.shape[:2]
        patch = self._network.config.patch_size
        columns = int(np.clip(round((TOKENS * width / height) ** 0.5), 4, TOKENS // 4))
        rows = round(TOKENS / columns)
        interpolation = cv2.INTER_AREA if width > columns * patch else cv2.INTER_CUBIC
        scaled = cv2.resize(pixels, (columns * patch, rows * patch), interpolation=interpolation)
        if np.ptp(scaled, axis=(0, 1)).max() < 8:  # the network would describe a blank image too
            return Features(np.empty((0, 4), np.float32), {"deep": np.empty((0, WIDTH), np.float32)})

        batch = torch.from_numpy((scaled.astype(np.float32) - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
        with torch.inference_mode():
            tokens = self._network(pixel_values=batch).last_hidden_state[0, 1:].numpy()
        y, x = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
        size = np.full(len(x), 2 * (width / columns * height / rows) ** 0.5)
        frames = np.stack([x * width / columns, y * height / rows, size, np.zeros(len(x))], axis=1)
        return Features(frames.astype(np.float32), {"deep": unit(tokens)[0]})


def create(options: Options) -> Deep:
    return Deep(options.deep_model)
