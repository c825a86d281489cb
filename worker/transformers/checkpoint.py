"""A model's files as the Hugging Face hub keeps them, from there or from a folder. Only data is read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open

from insignia.errors import Unavailable
from worker.transformers import Floats

# A model's main branch may change, and stored descriptors and embeddings would no longer match it.
_COMMITS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}
_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


class Checkpoint:
    """`config` is the model's config.json, and `checkpoint[name]` one tensor, read when it is asked for."""

    def __init__(self, source: str, model_type: str) -> None:
        self.config: dict[str, Any] = json.loads(_file(source, _CONFIG).read_bytes())
        if (found := self.config.get("model_type")) != model_type:
            raise ValueError(f"Its type is {found!r}, not {model_type!r}.")
        self._tensors = safe_open(_file(source, _WEIGHTS), "numpy")

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self._tensors.get_tensor(name), np.float32)  # type: ignore[no-untyped-call]

    def pair(self, module: str) -> tuple[Floats, Floats]:
        return self[f"{module}.weight"], self[f"{module}.bias"]


def _file(source: str, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source, name)
    try:
        return Path(hf_hub_download(source, name, revision=_COMMITS.get(source)))
    except Exception as error:  # the hub lets through those of its HTTP library, which changes
        raise OSError(f"{name} could not be downloaded ({error}).") from error


def is_on_disk(source: str) -> bool:
    """Whether loading it needs no download."""
    with suppress(ValueError):  # no name that the hub allows
        return Path(source).is_dir() or isinstance(
            try_to_load_from_cache(source, _WEIGHTS, revision=_COMMITS.get(source)), str
        )
    return False


@contextmanager
def opened(source: str, model_type: str, remedy: str) -> Iterator[Checkpoint]:
    """Whatever is wrong with the files, now or as the block reads them, is told with the remedy."""
    try:
        yield Checkpoint(source, model_type)
    except (OSError, ValueError, TypeError, SafetensorError) as error:
        raise Unavailable(f"The network '{source}' could not be loaded: {error} {remedy}") from error
