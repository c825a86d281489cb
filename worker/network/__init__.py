"""A neural network's advice in a `sift` collection. Light to import: the runtime loads later."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from insignia.errors import Invalid

if TYPE_CHECKING:
    from index_store.store import Snapshot
    from worker.matching import Excluded
    from worker.media import Pixels
    from worker.network.view import View
    from worker.options import Options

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


def look(snapshot: "Snapshot", options: "Options", pixels: "Pixels", exclude: "Excluded") -> "View | None":
    """None while the model is not ready."""
    check(snapshot.features)
    from worker.network import gallery, model, view

    if not (network := model.ready(options)):
        return None
    return view.View(network, gallery.Gallery(snapshot, network.id, exclude), pixels)
