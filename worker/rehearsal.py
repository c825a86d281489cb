"""One recognition of a made-up picture, with no store, which runs every kernel once."""

import cv2
import numpy as np

from index_store.ann.codebook import Codebook
from index_store.ann.search import search
from index_store.ann.segment import Segment
from worker import features, matching
from worker.options import Options
from worker.strategies.views import describe, simulate
from worker.verification import affine, consistency, inspection, overlap, template, warp


def rehearse(options: Options) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    pixels = np.asarray(cv2.resize(noise, (128, 128), interpolation=cv2.INTER_CUBIC), np.uint8)
    pixels.flags.writeable = False  # as decoded images are: numba compiles anew for each kind of array
    scheme, box = features.scheme("sift", options), (0, 0, 128, 128)
    codebook = Codebook.load(features.codebook_path("sift"))
    taught, asked = describe(list(simulate(scheme, pixels, box)), box), scheme.extract(pixels)
    entries = codebook.encode(taught.descriptors["sift"], np.zeros(len(taught.pose)), taught.pose)
    found = search(codebook, [Segment.from_entries(codebook, entries)], asked.descriptors["sift"], 4)
    weight = matching.distinctiveness(found.distance)
    matches = matching.Matches(asked.frames, found.distance, found.region, found.pose, weight)
    patches = consistency.verify(matches, np.array([box], np.float32))
    grown = affine.grow(patches, np.zeros(1, np.int32))
    overlap.overlaps(grown.outlines(), 128, 128)
    inspection.inspect(warp.pyramid(pixels), patches, grown, 0, template.read(template.draw(pixels, box)), 1)
