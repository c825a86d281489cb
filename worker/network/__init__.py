"""A neural network's second opinion on a `sift` collection. Light to import: the runtime loads later."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from insignia.errors import Invalid

if TYPE_CHECKING:
    from worker.findings import Finding
    from worker.media import Signal
    from worker.strategies.base import Query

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


def review(query: "Query", signal: "Signal", findings: list["Finding"]) -> list["Finding"]:
    check(query.snapshot.features)
    from worker.network import opinion

    return opinion.weighed(opinion.Opinion(query, signal).claims(findings))
