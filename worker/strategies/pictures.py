"""What the two strategies for pictures share: regions are boxes, and matches are checked by geometry."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from index_store.records import NewRegion
from index_store.store import Snapshot
from insignia.errors import Invalid
from insignia.models import Annotation, LabelResult, Recognition, RecognizeOptions
from worker import budget, saliency
from worker.features.base import Features, Floats, Scheme
from worker.findings import Finding, probability
from worker.matching import Index, Matches
from worker.media import Pixels, Rectangle, Signal, pictures, strangers
from worker.observation import Observation
from worker.options import Options
from worker.strategies import regions, views
from worker.strategies.base import Description, Query, Strategy
from worker.verification import affine, consistency

_AMPLE_REGIONS = 12  # of one reference: more large ones share the pixels that so many would get
_FEWEST = 3  # keypoints, below which nothing could ever be verified
_WEAK = 25  # keypoints in a region
_COPIED = 0.5  # of a sample, found in place in one region


class Pictures(Strategy):
    longest_side: ClassVar[int]  # beyond which one pass of the scheme shrinks the image anyway

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme

    @abstractmethod
    def subject(self, signal: Signal) -> Rectangle:
        """The region of a label that has no box."""

    @abstractmethod
    def views(self, pixels: Pixels, box: Rectangle, effort: float) -> Iterator[views.View]: ...

    @abstractmethod
    def template(self, pixels: Pixels, box: Rectangle, outline: Floats | None) -> bytes: ...

    def prepared(self, pixels: Pixels) -> Pixels:
        """As the scheme should see them."""
        return pixels

    def decode(self, data: bytes, options: Options, whole: bool = False) -> Signal:
        """`whole` keeps every pixel, for when only a part of the image will be described."""
        return pictures.decode(data, options.max_pixels, None if whole else self.longest_side)

    def read(self, query: Query, data: bytes) -> Signal:
        return pictures.searched(
            self.decode(data, query.options, whole=query.request.region is not None),
            query.request.region,
            query.options.max_search_pixels,
        )

    def study(
        self, data: bytes, options: Options, annotation: Annotation
    ) -> tuple[Signal, list[NewRegion], list[Description]]:
        signal = self.decode(data, options, whole=bool(annotation.boxes))
        divided = regions.divide(signal, annotation, self.subject)
        if self.outlines and not annotation.boxes and regions.is_frieze(signal.width, signal.height):
            ((place, whole),), signal = divided.items(), self.decode(data, options, whole=True)
            divided |= regions.parts(place, whole.labels)
        pixels = self.prepared(signal.values)
        learnt, descriptions, effort = [], [], min(_AMPLE_REGIONS / len(divided), 1)
        for (x, y, width, height), (labels, outline) in divided.items():
            budget.check()
            scaled = x * signal.scale, y * signal.scale, width * signal.scale, height * signal.scale
            description = views.describe(list(self.views(pixels, scaled, effort)), scaled, outline)
            template, count = (
                self.template(pixels, scaled, outline),
                len(description.pose) * len(self.scheme.channels),
            )
            learnt.append(NewRegion(labels, (x, y, width, height), template, count))
            descriptions.append(description)
        if sum(len(description.frames) for description in descriptions) < _FEWEST:
            subject = "boxes are" if annotation.boxes else "image is"
            raise Invalid(
                f"There is nothing to learn from: the {subject} blank, too plain or too small. "
                "Send a picture in which the thing has visible detail."
            )
        return signal, learnt, descriptions

    def weakness(self, name: str, features: int) -> str | None:
        if features >= _WEAK:
            return None
        return (
            f"Weak reference: only {features} features were found for {name}, "
            "so it may be missed. Teach a larger or sharper picture too."
        )

    def copied_region(self, snapshot: Snapshot, sample: Matches) -> int | None:
        found, _ = affine.grow(consistency.verify(sample, snapshot.regions.box), snapshot.regions.label_set)
        sites = len(np.unique(sample.frames[:, :2], axis=0))
        for region, inliers, support in zip(
            found.region, np.diff(found.ends, prepend=0), found.support, strict=True
        ):
            if inliers >= _COPIED * sites and support >= 0.3 * inliers:
                return int(region)
        return None

    def cut(self, data: bytes, options: Options, box: Rectangle | None) -> Signal:
        signal = self.decode(data, options)
        if box is None or (box[2] >= signal.width and box[3] >= signal.height):
            return signal
        if signal.scale < 1:
            signal = self.decode(data, options, whole=True)
        x, y, width, height = (side * signal.scale for side in box)
        part = pictures.crop(signal.values, (x, y, width, height))[0]
        return replace(signal, values=part, width=box[2], height=box[3])

    def stranger(self, seed: int) -> Signal:
        return strangers.picture(seed)

    def weigh(
        self,
        index: Index,
        boxes: NDArray[np.floating],
        signal: Signal,
        features: Features,
        matches: dict[str, Matches],
    ) -> Observation:
        clusters = {name: consistency.verify(found, boxes) for name, found in matches.items()}
        return Observation(signal, features, matches, clusters)

    def depict(self, signal: Signal) -> Pixels:
        return signal.values

    def locate(
        self, signal: Signal, finding: Finding, result: LabelResult, request: RecognizeOptions
    ) -> None:
        accepted = [one for one in finding.detections if probability(one.odds) >= request.threshold]
        shown = replace(finding, detections=accepted)
        result.boxes = saliency.outlined_boxes(signal, shown, request.threshold)
        if request.saliency or not result.boxes:
            grey = saliency.saliency_map(signal, shown)
            result.boxes = result.boxes or saliency.salient_boxes(signal, shown, grey, request.threshold)
            result.saliency = saliency.data_url(grey) if request.saliency else None

    def measure(self, signal: Signal, reply: Recognition) -> None:
        reply.width, reply.height = round(signal.width), round(signal.height)
