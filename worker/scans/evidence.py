"""The few pictures that a scan keeps for its report, since the upload is gone when the job ends."""

import base64
import io
from collections.abc import Callable
from typing import Any

from PIL import Image
from pydantic import BaseModel

from insignia.models import LabelResult
from worker.scans import rows

SIDE = 800

_FIRST = 8  # appearances of a label that always get a picture, so that some are left if others are struck out
_BEST, _BETTER = 3, 1.2  # After those, a picture is kept if it beats the third best by this factor.
_MOST = 600  # pictures of a scan


class _Seen(BaseModel):
    appearances: int = 0
    best: list[float] = []


class Evidence(BaseModel):
    """Part of a scan's checkpoint. A picture's number is its file's position, or its frame's millisecond."""

    numbers: list[int] = []
    labels: dict[str, _Seen] = {}
    shown: list[str] = []  # in the key frame before

    def offer(
        self,
        number: int,
        labels: list[LabelResult],
        picture: Callable[[], Image.Image],
        in_video: bool = False,
    ) -> dict[str, Any]:
        """The picture's row to store, if it is worth keeping."""
        if len(self.numbers) >= _MOST or (self.numbers and number <= self.numbers[-1]):
            return {}
        wanted = False
        for found in labels:
            seen = self.labels.setdefault(found.label, _Seen())
            rating = max(
                (box.score * (box.width * box.height) ** 0.5 for box in found.boxes), default=found.score
            )
            seen.appearances += (is_new := found.label not in self.shown)
            is_better = len(seen.best) < _BEST or rating > _BETTER * seen.best[0]
            if is_better or (is_new and seen.appearances <= _FIRST):
                wanted, seen.best = True, sorted([*seen.best, rating])[-_BEST:]
        self.shown = [found.label for found in labels if in_video]
        if not wanted:
            return {}
        self.numbers.append(number)
        image, encoded = picture(), io.BytesIO()
        image.thumbnail((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=1)
        image.save(encoded, "JPEG", quality=80)
        return {rows.picture(number): base64.b64encode(encoded.getvalue()).decode()}

    def index(self) -> dict[str, Any]:
        """The last row to store."""
        return {rows.PICTURES: self.numbers}
