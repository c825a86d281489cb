"""A model's files as the Hugging Face hub keeps them, from there or from a folder. Only data is read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open

from insignia.errors import Unavailable
from worker.transformers import Floats


class Checkpoint:
    """`config` is the model's config.json, and `checkpoint[name]` one tensor, read when it is asked for."""

    def __init__(self, source: str, model_type: str) -> None:
        self.config: dict[str, Any] = json.loads(_file(source, "config.json").read_bytes())
        if (found := self.config.get("model_type")) != model_type:
            raise ValueError(f"Its type is {found!r}, not {model_type!r}.")
        self._tensors = safe_open(_file(source, "model.safetensors"), "numpy")

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._tensors.get_tensor(name), np.float32)  # type: ignore[no-untyped-call]

    def pair(self, module: str) -> tuple[Floats, Floats]:
        return self[f"{module}.weight"], self[f"{module}.bias"]


def _file(source: str, name: str) -> Path:
    return Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))


@contextmanager
def opened(source: str, model_type: str, remedy: str) -> Iterator[Checkpoint]:
    """Whatever is wrong with the files, now or as the block reads them, is told with the remedy."""
    try:
        yield Checkpoint(source, model_type)
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise Unavailable(f"The network '{source}' could not be loaded: {error} {remedy}") from error
