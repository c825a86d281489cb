"""Warnings for whoever teaches a reference: it is weak, or it looks like another label's."""

import numpy as np

from index_store.records import NewRegion
from index_store.store import Snapshot
from worker import geometry, instances, matching
from worker.features.base import Features, Scheme
from worker.views import Description

_WEAK = 25  # keypoints in a region
_SAMPLE = 96  # features that are looked up: few, so that teaching stays quick in a large index
_REGIONS = 4  # of one reference that are looked up
_COPIED = 0.5  # of the sample, found in place in one region


def _copied_region(snapshot: Snapshot, scheme: Scheme, description: Description) -> int | None:
    rows = np.linspace(0, len(description.frames) - 1, min(_SAMPLE, len(description.frames))).astype(np.intp)
    sample = Features(description.frames, description.descriptors).take(rows)
    matches = matching.match(snapshot, sample, scheme.channels[0], quality=0.3)
    found = instances.grow(geometry.verify(matches, snapshot.regions.box))
    sites = len(np.unique(sample.frames[:, :2], axis=0))
    for region, inliers, support in zip(found.region, found.inliers, found.support, strict=True):
        if len(inliers) >= _COPIED * sites and support >= 0.3 * len(inliers):
            return int(region)
    return None


def warnings(
    snapshot: Snapshot, scheme: Scheme, regions: list[NewRegion], descriptions: list[Description]
) -> list[str]:
    """`snapshot` is from before the reference was added."""
    messages = []
    for ordinal, (region, description) in enumerate(zip(regions, descriptions, strict=True)):
        name = ", ".join(f"'{label}'" for label in region.labels) or "the counter-example"
        if len(description.frames) < _WEAK:
            messages.append(
                f"Weak reference: only {len(description.frames)} features were found for {name}, "
                "so it may be missed. Teach a larger or sharper picture too."
            )
        elif ordinal < _REGIONS and (twin := _copied_region(snapshot, scheme, description)) is not None:
            others = [snapshot.label_name(label) for label in snapshot.labels_of(twin)]
            if set(others) != set(region.labels) and not set(others) & set(region.labels):
                reference = snapshot.reference_id(int(snapshot.regions.reference[twin]))
                shown = ", ".join(f"'{other}'" for other in others) or "a counter-example"
                messages.append(
                    f"Near copy: {name} looks like reference {reference}, which was taught as {shown}. "
                    "The two may be confused: check the labels, or box the parts that differ."
                )
    return list(dict.fromkeys(messages))
