"""Annotations as the catalog holds them: with label ids, so that renaming a label changes one row."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from insignia.models import Annotation

Packed = dict[str, Any]
Rectangle = tuple[float, float, float, float]


def pack(annotation: Annotation, ids: dict[str, int]) -> Packed:
    return relabelled(annotation.model_dump(), ids.__getitem__)


def unpack(packed: Packed, names: dict[int, str]) -> Annotation:
    return Annotation.model_validate(relabelled(packed, names.__getitem__))


def relabelled(packed: Packed, rename: Callable[[Any], Any]) -> Packed:
    """Each label replaced by `rename` of it. Where that is None, the label goes, and its boxes too."""
    labels = dict.fromkeys(filter(None, map(rename, packed["labels"])))
    boxes = packed["boxes"]
    if not packed["background"]:
        boxes = [box | {"label": label} for box in boxes if (label := rename(box["label"]))]
    return packed | {"labels": list(labels), "boxes": boxes}


def successors(old: Packed, new: Packed, label: int, region: Rectangle) -> set[int] | None:
    """The labels in `new` of a region that has `label` in `old`. None if only the file could tell.

    Both must have the same `pixels`.
    """
    pairs = zip(old["boxes"], new["boxes"], strict=True)
    boxes = [after for before, after in pairs if before["label"] == label]
    if not boxes:
        return _unboxed(new)
    if len({box["label"] for box in boxes}) > 1:
        boxes = [box for box in boxes if (box["x"], box["y"], box["width"], box["height"]) == region]
    # After a merge, a label can have a region of the whole image beside those of its boxes.
    return {box["label"] for box in boxes} if boxes and label not in old["labels"] else None


def pixels(packed: Packed) -> object:
    """Equal for annotations that divide a file into the same regions."""
    return packed["background"], bool(_unboxed(packed)), [box | {"label": None} for box in packed["boxes"]]


def _unboxed(packed: Packed) -> set[int]:
    return set(packed["labels"]) - {box["label"] for box in packed["boxes"]}


def label_ids(packed: Packed) -> set[int]:
    return {*packed["labels"], *(box["label"] for box in packed["boxes"])} - {None}


def digest(packed: Packed) -> str:
    """Equal for annotations that say the same, in whatever order."""
    boxes = sorted(json.dumps(box, sort_keys=True) for box in packed["boxes"])
    canonical = json.dumps(packed | {"labels": sorted(packed["labels"]), "boxes": boxes}, sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()[:32]


def columns(packed: Packed) -> dict[str, Any]:
    return {
        "annotation": packed,
        "digest": digest(packed),
        "background": packed["background"],
        "external_id": packed.get("external_id"),
    }
