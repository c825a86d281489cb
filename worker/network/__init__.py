"""A neural network's second opinion on a `sift` collection. Light to import: the runtime loads later."""

from importlib.util import find_spec

from insignia.errors import Invalid

_EXTRA = ("huggingface_hub", "onnx", "onnxruntime")


def check(features: str) -> None:
    """Refuse to turn the network on for a collection with these features, where it could not work."""
    if features != "sift":
        raise Invalid(f"The network helps only collections with 'sift' features, and this has '{features}'.")
    if not all(map(find_spec, _EXTRA)):
        raise Invalid(
            "The network needs an extra that is not installed. "
            "In Insignia's folder, run: pip install '.[network]'"
        )
