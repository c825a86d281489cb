"""Seeded kinds of things, no two specimens alike, and a collection to teach them to."""

import base64
import io
import math
import random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from insignia.models import Annotation, RecognizeOptions
from tests.pictures import encode
from worker.jobs.runner import run_next

KINDS = ("rings", "stripes", "crosses", "wedges")
SIZE = 200, 150


def specimen(kind, seed, colour=None, box=(0, 0, *SIZE)):
    """The kind's motif, strewn over `box` of a softly mottled ground."""
    rng = random.Random(f"{kind} {seed}")
    mottle = np.frombuffer(rng.randbytes(12 * 9), np.uint8).reshape(9, 12) // 5 + 170
    image = (
        Image.fromarray(mottle).resize((2 * SIZE[0], 2 * SIZE[1]), Image.Resampling.BICUBIC).convert("RGB")
    )
    draw = ImageDraw.Draw(image)
    left, top, width, height = (2 * side for side in box)
    for row in range(top + 25, top + height - 10, 50):
        for column in range(left + 25, left + width - 10, 50):
            x, y, r = column + rng.uniform(-9, 9), row + rng.uniform(-9, 9), rng.uniform(14, 24)
            ink = colour or (rng.randint(0, 90),) * 3
            if kind == "rings":
                draw.ellipse((x - r, y - r, x + r, y + r), outline=ink, width=6)
            elif kind == "stripes":
                for shift in (-r / 2, r / 2):
                    draw.line((x - r + shift, y - r, x + r + shift, y + r), ink, 6)
            elif kind == "crosses":
                draw.line((x - r, y, x + r, y), ink, 7)
                draw.line((x, y - r, x, y + r), ink, 7)
            else:
                draw.regular_polygon((x, y, r), 3, math.degrees(rng.uniform(-0.1, 0.1)), ink)
    return image.reduce(2).filter(ImageFilter.GaussianBlur(0.5))


def saliency(result):
    data = base64.b64decode(result.saliency.partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(data)), float)


def assert_shown_in_place(shelf):
    """Rings on the left and crosses on the right: each one's heat and box lie on its own side."""
    image = specimen("rings", 50)
    image.paste(specimen("crosses", 50).crop((100, 0, *SIZE)), (100, 0))
    found = {result.label: result for result in shelf.ask(image, threshold=0, limit=2).labels}
    for kind, side in ("rings", 0), ("crosses", 1):
        heat = saliency(found[kind])
        halves = heat[:, : heat.shape[1] // 2].sum(), heat[:, heat.shape[1] // 2 :].sum()
        assert halves[side] > 2 * halves[1 - side]
        box = found[kind].boxes[0]
        assert (box.x + box.width / 2) // 100 == side


class Shelf:
    """One collection, worked on by a real engine and job worker."""

    def __init__(self, engine, name, features, encoding="snn"):
        self.engine, self.store, self.name = engine, engine.store, name
        self.store.collections.create(name, features, encoding)

    def teach(self, image, *labels, **annotation):
        annotation = Annotation(labels=list(labels), **annotation)
        return self.engine.teach(self.name, encode(image), annotation)[0]

    def stock(self, kinds=KINDS[:3], count=5):
        for kind in kinds:
            for seed in range(count):
                self.teach(specimen(kind, seed), kind)
        return self

    def train(self, **parameters):
        job = self.store.jobs.create("train", self.name, parameters)
        assert run_next(self.store, self.engine.options)
        return self.store.jobs.get(job.id)

    def trained(self):
        job = self.train()
        assert job.status == "succeeded", job.error
        return self

    def ask(self, image, **options):
        return self.engine.recognize(self.name, encode(image), RecognizeOptions(**options))

    def sees(self, image, **options):
        return [result.label for result in self.ask(image, **options).labels]

    def label_id(self, name):
        return next(label.id for label in self.store.labels.page(self.name).items if label.name == name)
