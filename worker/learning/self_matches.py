"""Further examples for a classifier: each file as if it had matched itself and nothing else.

Otherwise a reference that no other resembles gets no weight, nor does a query that resembles it.
"""

import numpy as np

from worker.encodings.base import Vector
from worker.learning.examples import Example


def self_matches(examples: list[Example], width: int, length: float) -> tuple[list[Example], list[Vector]]:
    """Else a reference that resembles no other gets no weight, nor does a query that resembles it."""
    files = list({(e.group, e.labels): e for e in examples if e.regions and length}.values())
    keys = [np.array(sorted(example.regions), np.int32) for example in files]
    rows = [np.full((len(each), width), length / (len(each) * width) ** 0.5, np.float32) for each in keys]
    return files, list(map(Vector, keys, rows))
