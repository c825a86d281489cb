"""Pictures as a `Medium`: regions are boxes, matches are checked by geometry, and a query is judged whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from index_store.records import NewRegion
from index_store.store import Snapshot
from insignia import images
from insignia.errors import Invalid
from insignia.models import Annotation, LabelResult, Recognition
from worker import saliency
from worker.features.base import Scheme
from worker.findings import Finding
from worker.learning import strangers
from worker.learning.fitting import PLAIN
from worker.matching import Index, Matches
from worker.media import Judge, Medium, Signal
from worker.observation import Observation
from worker.options import Options
from worker.scoring import categories, fusion
from worker.scoring import instances as voting
from worker.teaching import regions as framing
from worker.teaching.views import Description, Pixels, Rectangle, crop, describe_region
from worker.verification import affine, consistency, template
from worker.verification.consistency import Patches

_LONGEST_SIDE = {"instances": 1500, "kinds": 600}  # beyond these, schemes shrink the image anyway
_FEWEST = 3  # keypoints, below which nothing could ever be verified
_WEAK = 25  # keypoints in a region
_COPIED = 0.5  # of a sample, found in place in one region


class Pictures(Medium):
    fitting = PLAIN

    def decode(self, scheme: Scheme, data: bytes, options: Options, whole: bool = False) -> Signal:
        """`whole` keeps every pixel, for when only a part of the image will be described."""
        picture = images.decode(data, options.max_pixels, None if whole else _LONGEST_SIDE[scheme.purpose])
        scale = max(picture.image.size) / max(picture.width, picture.height)
        return Signal(np.asarray(picture.image), picture.width, picture.height, scale, picture.media_type)

    def study(
        self, scheme: Scheme, data: bytes, options: Options, annotation: Annotation
    ) -> tuple[Signal, list[NewRegion], list[Description]]:
        signal = self.decode(scheme, data, options, whole=bool(annotation.boxes))
        regions, descriptions = [], []
        for (x, y, width, height), labels in framing.divide(scheme, signal, annotation).items():
            scaled = x * signal.scale, y * signal.scale, width * signal.scale, height * signal.scale
            description = describe_region(scheme, signal.values, scaled)
            drawn = template.draw(signal.values, scaled) if scheme.purpose == "instances" else b""
            count = len(description.pose) * len(scheme.channels)
            regions.append(NewRegion(labels, (x, y, width, height), drawn, count))
            descriptions.append(description)
        if sum(len(description.frames) for description in descriptions) < _FEWEST:
            subject = "boxes are" if annotation.boxes else "image is"
            raise Invalid(
                f"There is nothing to learn from: the {subject} blank, too plain or too small. "
                "Send a picture in which the thing has visible detail."
            )
        return signal, regions, descriptions

    def weakness(self, name: str, features: int) -> str | None:
        if features >= _WEAK:
            return None
        return (
            f"Weak reference: only {features} features were found for {name}, "
            "so it may be missed. Teach a larger or sharper picture too."
        )

    def twin(self, snapshot: Snapshot, scheme: Scheme, sample: Matches) -> int | None:
        found = affine.grow(consistency.verify(sample, snapshot.regions.box), snapshot.regions.label_set)
        sites = len(np.unique(sample.frames[:, :2], axis=0))
        for region, inliers, support in zip(found.region, found.inliers, found.support, strict=True):
            if len(inliers) >= _COPIED * sites and support >= 0.3 * len(inliers):
                return int(region)
        return None

    def cut(self, scheme: Scheme, path: Path, options: Options, box: Rectangle | None) -> Signal:
        data = path.read_bytes()
        signal = self.decode(scheme, data, options)
        if box is None or (box[2] >= signal.width and box[3] >= signal.height):
            return signal
        if signal.scale < 1:
            signal = self.decode(scheme, data, options, whole=True)
        x, y, width, height = (side * signal.scale for side in box)
        part = crop(signal.values, (x, y, width, height))[0]
        return replace(signal, values=part, width=box[2], height=box[3])

    def stranger(self, seed: int) -> Signal:
        return strangers.picture(seed)

    def verify(
        self, index: Index, boxes: NDArray[np.floating], matches: dict[str, Matches]
    ) -> tuple[dict[str, Matches], dict[str, Patches]]:
        return matches, {name: consistency.verify(found, boxes) for name, found in matches.items()}

    def vote(
        self, snapshot: Snapshot, scheme: Scheme, observation: Observation, wanted: frozenset[int]
    ) -> list[Finding]:
        return (voting.vote if scheme.purpose == "instances" else categories.elect)(
            snapshot, observation, wanted
        )

    def fuse(
        self, snapshot: Snapshot, scheme: Scheme, votes: list[Finding], trained: list[Finding]
    ) -> list[Finding]:
        return (fusion.fuse_rigid if scheme.purpose == "instances" else fusion.fuse_kinds)(
            snapshot, votes, trained
        )

    def survey(self, snapshot: Snapshot, observation: Observation, judge: Judge) -> list[Finding]:
        return judge(observation)

    def depict(self, signal: Signal) -> Pixels:
        return signal.values

    def locate(self, signal: Signal, finding: Finding, result: LabelResult, salient: bool) -> None:
        result.boxes = saliency.outlined_boxes(signal, finding)
        if salient or not result.boxes:
            grey = saliency.saliency_map(signal, finding)
            result.boxes = result.boxes or saliency.salient_boxes(signal, finding, grey)
            result.saliency = saliency.data_url(grey) if salient else None

    def measure(self, signal: Signal, reply: Recognition) -> None:
        reply.width, reply.height = round(signal.width), round(signal.height)


MEDIUM = Pictures()
