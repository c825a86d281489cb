"""Colours under an ICC profile -> sRGB. A profile that is damaged or does not fit is ignored."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_MODES = {b"RGB ": "RGB", b"GRAY": "L", b"CMYK": "CMYK"}
_LARGEST = 8 * 2**20  # bytes; those for presses have up to 4 MB
_UNSEEN = 1  # levels by which the many versions of sRGB differ from one another, on average


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Takes L, LA, RGB, RGBA or CMYK, and may change it in place."""
    mode = image.mode.removesuffix("A")
    if not (transform := _transform(profile)) or transform.input_mode != mode:
        return image
    if mode == "L":
        greys = transform.apply(_probe(mode)).convert("L").tobytes()
        return image.point([*greys, *range(256)][: 256 * len(image.mode)])
    if mode == "CMYK":
        return transform.apply(image)
    if image.mode == "RGB" and not image.readonly:
        return transform.apply_in_place(image)
    converted = transform.apply_in_place(image.convert("RGB"))
    if image.mode == "RGBA":
        converted.putalpha(image.getchannel("A"))
    return converted


def matters(profile: object) -> bool:
    return _transform(profile) is not None


def _transform(profile: object) -> ImageCms.ImageCmsTransform | None:
    return _build(profile) if isinstance(profile, bytes) and len(profile) <= _LARGEST else None


@lru_cache(maxsize=8)
def _build(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None too if it would change nothing: most photos carry some sRGB, and converting costs time."""
    if not (mode := _MODES.get(profile[16:20])):
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    probe = _probe(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).mean() > _UNSEEN else None


def _probe(mode: str) -> Image.Image:
    """Every grey, or a grid over all colours."""
    if mode == "L":
        return Image.frombytes(mode, (256, 1), bytes(range(256)))
    grid = (51 * np.indices([6] * len(mode))).reshape(len(mode), -1).T.astype(np.uint8)
    return Image.frombytes(mode, (len(grid), 1), grid.tobytes())
