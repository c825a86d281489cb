"""One recognition of a made-up picture, with no store, which runs every kernel once."""

import cv2
import numpy as np

from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment
from worker import features, matching
from worker.options import Options
from worker.strategies import views
from worker.verification import affine, consistency, inspection, overlap, silhouettes, template, warp
from worker.verification.neighbourhoods import WHOLE

_ARROW = np.array([[10, 50], [70, 50], [60, 10], [120, 64], [60, 118], [70, 78], [30, 78]], np.int32)


def rehearse(options: Options) -> None:
    pixels = np.asarray(cv2.fillPoly(np.zeros((128, 128, 3), np.uint8), [_ARROW], (250, 200, 90)), np.uint8)
    scheme, box = features.scheme("sift", options), (0, 0, 128, 128)
    boxes, codebook = np.array([box], np.float32), Codebook.load(features.codebook_path("sift"))
    taught, asked = views.describe(list(views.simulate(scheme, pixels, box)), box), scheme.extract(pixels)
    entries = codebook.encode(taught.descriptors["sift"], np.zeros(len(taught.pose)), taught.pose)
    found = search(codebook, [Segment.from_entries(codebook, entries)], asked.descriptors["sift"], 4)
    weight = matching.distinctiveness(found.distance)
    matches = matching.Matches(asked.frames, found.distance, found.region, found.pose, weight)
    hypotheses, _ = affine.grow(consistency.verify(matches, boxes), np.zeros(1, np.int32))
    overlap.overlaps(hypotheses.outlines(), 128, 128)
    pyramid, drawn = warp.pyramid(pixels), template.Template(template.draw(pixels, box))
    inspection.inspect(pyramid, hypotheses, 0, drawn)
    silhouettes.propose(pyramid, WHOLE, {0: drawn}, boxes)
