"""Made-up pictures that show nothing, so that a classifier has seen strangers though none was taught.

They are dead leaves: overlapping shapes of every size, whose statistics resemble a photo's.
"""

import cv2
import numpy as np

from worker.media import Signal

COUNT = 24
_WIDTH, _HEIGHT = 400, 300


def picture(seed: int) -> Signal:
    """From a few soft shapes to a litter of sharp ones, grey to gaudy, and round to straight."""
    rng = np.random.default_rng(seed)
    count = int(10 ** rng.uniform(0.7, 3.2))
    saturation, straight, stretch = rng.uniform(0, 0.7), rng.random(), rng.uniform(0.2, 1.2)
    colours = rng.uniform(0, 255, (count + 1, 1)) + saturation * rng.normal(0, 110, (count + 1, 3))
    colours = np.clip(colours, 0, 255)
    pixels = np.full((_HEIGHT, _WIDTH, 3), colours[0], np.uint8)
    for rank, colour in enumerate(colours[1:].tolist(), 1):
        x, y = rng.random(2) * (_WIDTH, _HEIGHT)
        width, height = 0.9 * _WIDTH * rank**-0.6 * np.exp(rng.normal(0, stretch, 2))
        if rng.random() < straight:
            corners = (int(x - width / 2), int(y - height / 2)), (int(x + width / 2), int(y + height / 2))
            cv2.rectangle(pixels, *corners, colour, cv2.FILLED)
        else:
            cv2.ellipse(pixels, ((x, y), (width, height), rng.uniform(0, 180)), colour, cv2.FILLED)
    grain = rng.normal(0, rng.uniform(0, 6), (_HEIGHT, _WIDTH, 1))
    values = np.clip(cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 2)) + grain, 0, 255)
    return Signal(values.astype(np.uint8), _WIDTH, _HEIGHT, 1.0, "image/png")
