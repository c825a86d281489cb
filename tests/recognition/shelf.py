"""A collection in a real store, taught and asked with PIL images or files."""

import numpy as np

from insignia.models import Annotation, RecognizeOptions
from tests.pictures import clutter, encode, paste
from worker.engine import Engine
from worker.options import Options


def _file(image, format):
    return image if isinstance(image, bytes) else encode(image, format)


class Shelf:
    def __init__(self, store, **options):
        self.store, self.engine = store, Engine(store, Options(**options))

    def teach(self, image, *labels, **more):
        self.engine.teach("shelf", _file(image, "PNG"), Annotation(labels=list(labels), **more))

    def reply(self, image, **options):
        return self.engine.recognize("shelf", _file(image, "JPEG"), RecognizeOptions(**options))

    def ask(self, image, **options):
        return {result.label: result for result in self.reply(image, **options).labels}


def photo(mark, seed=0, centre=(320, 240), scale=0.8, angle=10):
    scene = clutter(seed)
    paste(scene, mark, centre, scale, angle)
    return scene


def centres(result):
    return np.array(sorted((box.x + box.width / 2, box.y + box.height / 2) for box in result.boxes))
