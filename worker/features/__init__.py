"""The feature schemes by name. Light to import: a scheme's libraries load when it is first used."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from insignia.errors import Invalid
from worker.features.base import Scheme
from worker.options import Options

_EXTRAS = {"deep": ("huggingface_hub", "onnx", "onnxruntime"), "audio": ("soundfile", "soxr")}


def missing_extra(name: str) -> str | None:
    """What to install before the scheme can be used, if anything."""
    if all(find_spec(module) for module in _EXTRAS.get(name, ())):
        return None
    return (
        f"The '{name}' features need an extra that is not installed. "
        f"In Insignia's folder, run: pip install '.[{name}]'"
    )


@cache
def scheme(name: str, options: Options) -> Scheme:
    """Each scheme's module is named after it, and has a `create(options)`."""
    if message := missing_extra(name):
        raise Invalid(message)
    created: Scheme = import_module(f"{__name__}.{name.replace('-', '_')}").create(options)
    return created


def codebook_path(channel: str) -> Path:
    return Path(__file__).parent / "codebooks" / f"{channel}.safetensors"
