"""How a medium wants its classifier fitted."""

from dataclasses import dataclass, replace

import numpy as np

from worker import media
from worker.encodings.base import Vector
from worker.features.base import Scheme
from worker.learning.examples import Example


@dataclass(frozen=True)
class Fitting:
    normalised: bool = False  # all labels' margins are put on one scale (equation 5.6)
    echo: float = 0  # the length of each of the `echoes`; 0 for none
    coloured: bool = False  # a `Palette` gives a second opinion

    @staticmethod
    def of(scheme: Scheme) -> "Fitting":
        return replace(media.of(scheme).fitting, coloured=scheme.purpose == "instances")

    def echoes(self, examples: list[Example], width: int) -> tuple[list[Example], list[Vector]]:
        """Further examples: each file as if it had matched itself and nothing else.

        Without them, a reference that resembles no other gets no weight, nor does a query that resembles it.
        """
        files = list({(e.group, e.labels): e for e in examples if e.regions and self.echo}.values())
        keys = [np.array(sorted(example.regions), np.int32) for example in files]
        rows = [
            np.full((len(each), width), self.echo / (len(each) * width) ** 0.5, np.float32) for each in keys
        ]
        return files, list(map(Vector, keys, rows))


PLAIN = Fitting()
