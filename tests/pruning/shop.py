"""A collection whose boxes each hold a mark on the left, and on the right clutter that never recurs."""

import numpy as np

from insignia.models import Annotation, LabelledBox, RecognizeOptions
from tests import pictures
from worker.engine import Engine
from worker.jobs import runner
from worker.options import Options

NAME = "shop"
MARKS = {"ash": 1, "birch": 2, "cedar": 3}
LONE = "yew"  # has one reference, so it stays on voting
WIDTH, HEIGHT = 240, 130


def photo(mark, seed):
    scene = pictures.clutter(seed, (WIDTH, HEIGHT))
    pictures.paste(scene, pictures.logo(mark), (62, 65), 0.42 + 0.02 * (seed % 4), 4 * (seed % 3) - 4)
    return scene


class Shop:
    def __init__(self, store):
        self.store, self.engine = store, Engine(store, Options())

    def stock(self):
        for label, mark in MARKS.items():
            for number in range(4):
                self.teach(label, photo(mark, 10 * mark + number))
        self.teach(LONE, photo(4, 40))
        self.store.settle()

    def teach(self, label, image):
        box = LabelledBox(label=label, x=4, y=6, width=WIDTH - 8, height=HEIGHT - 12)
        return self.engine.teach(NAME, pictures.encode(image), Annotation(boxes=[box]))[0]

    def prune(self, **parameters):
        job = self.store.jobs.create("prune", NAME, parameters)
        assert runner.run_next(self.store, Options())
        return self.store.jobs.get(job.id)

    def best(self, mark, method="auto"):
        data, request = pictures.encode(photo(mark, 99)), RecognizeOptions(method=method, threshold=0)
        return self.engine.recognize(NAME, data, request).labels[0].label

    def label_id(self, label):
        return str(self.snapshot.label_id(label))

    def atoms(self, label, limit=12):
        return self.engine.atoms(NAME, self.label_id(label), limit)

    def records(self):
        """The index's contents, whatever their order."""
        data = b"".join(entries.to_bytes() for entries in self.snapshot.entries("sift"))
        return set(np.frombuffer(data, f"V{len(data) // self.collection.descriptors}").tolist())

    @property
    def collection(self):
        return self.store.collections.get(NAME)

    @property
    def snapshot(self):
        return self.store.snapshot(NAME)
