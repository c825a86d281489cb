"""A recognition that remembers its query, and so can draw itself."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import PrivateAttr

from insignia import drawing
from insignia.models import LabelResult, Recognition


class Result(Recognition):
    _query: bytes = PrivateAttr(b"")

    @property
    def best(self) -> LabelResult | None:
        """The label with the highest score, if any passed the threshold."""
        return self.labels[0] if self.labels else None

    def saliency(self, label: str | None = None) -> NDArray[np.float32]:
        """Where a label was seen (by default, any label), from 0 to 1.

        The shape is the query's (height, width); for a sound it is (steps,), evenly spread over `duration`.
        """
        found = [each for each in self.labels if label in (None, each.label)]
        if label is not None and not found:
            raise KeyError(f"{label!r} is not among the labels found.")
        if any(each.saliency is None for each in found):
            raise ValueError("This result has no saliency maps. Recognise with saliency=True.")
        if self.width and self.height:
            return np.asarray(drawing.heat(found, (self.width, self.height)), np.float32) / np.float32(255)
        steps = max((drawing.open_map(each.saliency).width for each in found if each.saliency), default=1)
        return np.asarray(drawing.heat(found, (steps, 1)), np.float32).ravel() / np.float32(255)

    def draw(self, longest_side: int = drawing.LONGEST_SIDE) -> Image.Image:
        """The query with boxes, names and heat map; for a sound, a timeline."""
        pixels = (self.width or 1) * (self.height or 1)
        return drawing.draw(self._query, self, pixels, longest_side)

    def _repr_png_(self) -> bytes:
        return drawing.png(self.draw(1024))
