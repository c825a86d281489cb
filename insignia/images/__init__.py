"""Image files as a viewer shows them: upright, 8-bit sRGB, with transparency flattened."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image, UnidentifiedImageError

from insignia import media
from insignia.errors import InsigniaError, Invalid, TooLarge, UnsupportedMedia
from insignia.images import formats, pixels, profiles, vectors
from insignia.models import Truncation

__all__ = ["MAX_PIXELS", "Picture", "decode", "first_only", "has_own_colours", "header", "size"]

MAX_PIXELS = 100_000_000

# The service replaces this, so that its threads together take only so many bytes for decoding.
reserve: Callable[[int], AbstractContextManager[object]] = nullcontext

_FINISHING_BYTES = 8  # for each pixel that is kept, to convert, flatten and turn it
_THINNEST = 32  # pixels across a strip, below which it is not reduced
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    """Boxes refer to `width` and `height`, those of the full upright image. `image` (RGB) may be smaller,
    and that of a drawing larger. `truncated` says whether the file has further frames or pages.
    """

    image: Image.Image
    width: float
    height: float
    media_type: str
    truncated: tuple[Truncation, ...] = ()


class Header(NamedTuple):
    """What a `Picture` tells besides its pixels."""

    size: tuple[float, float]
    truncated: tuple[Truncation, ...]


def decode(data: bytes, max_pixels: int = MAX_PIXELS, longest_side: int | None = None) -> Picture:
    """Decode the first frame, reduced where that is cheap, but never to less than `longest_side`."""
    with _explained(data):
        image, ((width, height), truncated) = _open(data, max_pixels)
        media_type = media.media_type(data) or Image.MIME[str(image.format)]
        stored_pixels = image.width * image.height
        longest_side = longest_side and max(longest_side, _THINNEST * max(image.size) // min(image.size))
        if longest_side and max(image.size) >= 2 * longest_side:
            scale = longest_side / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        factor = max(max(image.size) // longest_side, 1) if longest_side else 1
        finishing = _FINISHING_BYTES * image.width * image.height // factor**2
        with reserve(formats.loading_bytes(image, stored_pixels) + finishing):
            image, orientation = formats.load(image)
            profile = image.info.get("icc_profile")
            # Reduce first, so that the later steps copy few pixels.
            image = pixels.reduce(image, factor)
            image = pixels.flatten(profiles.to_srgb(image, profile))
            if orientation in _UPRIGHT:
                image = image.transpose(_UPRIGHT[orientation])
    image.info = {}  # or a saved copy would be turned, or converted, a second time
    return Picture(image, width, height, media_type, truncated)


def header(data: bytes, max_pixels: int = MAX_PIXELS) -> Header:
    """Decodes no pixels. Only an SVG or a PDF has to be drawn for it, which is done small."""
    with _explained(data):
        return _open(data, max_pixels, _THINNEST)[1]


def size(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[float, float]:
    """The upright width and height."""
    return header(data, max_pixels).size


def first_only(truncated: Iterable[Truncation]) -> list[str]:
    """The warning for whoever teaches a file that has several frames or pages."""
    return [f"The file has several {parts}, and only the first was taught." for parts in truncated]


def has_own_colours(data: bytes, max_pixels: int = MAX_PIXELS) -> bool:
    """Whether a colour profile makes the image look otherwise than its plain values would."""
    with _explained(data):
        return profiles.matters(_open(data, max_pixels, _THINNEST)[0].info.get("icc_profile"))


def _open(data: bytes, max_pixels: int, side: int = vectors.SIDE) -> tuple[Image.Image, Header]:
    """A drawing is drawn with a longer `side`. A stored file was accepted once, and so stays readable."""
    stored = data.size if isinstance(data, media.Original) else None
    if media.media_type(data) in vectors.NAMES:
        with reserve(vectors.MEMORY):
            drawing = vectors.draw(data, side)
        image = _open_raster(drawing.png, max_pixels)
        if stored and stored != drawing.size:
            image = image.resize([max(round(side * length / max(stored)), 1) for length in stored])
        return image, Header(stored or drawing.size, ("pages",) if drawing.pages > 1 else ())
    if not stored:
        formats.refuse_raw(data)
    image = _open_raster(data, max_pixels)
    if not stored:
        formats.refuse_dear(image, len(data), max(max_pixels, MAX_PIXELS))
    return image, Header(formats.upright_size(image), formats.further(image, data))


def _open_raster(data: bytes, max_pixels: int) -> Image.Image:
    # Pillow's own limit is global, and must not undercut a higher one of ours.
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels
    remedy = f"the limit of {max_pixels / 1e6:g} megapixels. Send a smaller image, or raise --max-pixels."
    try:
        image = formats.open_image(data)
    except Image.DecompressionBombError:
        raise TooLarge(f"The image has more pixels than {remedy}") from None
    if image.width * image.height > max_pixels:
        raise TooLarge(f"The image has {image.width} x {image.height} pixels, more than {remedy}")
    return image


@contextmanager
def _explained(data: bytes) -> Iterator[None]:
    """Turn a decoder's failure into a refusal that names the cause."""
    try:
        yield
    except (InsigniaError, MemoryError):
        raise
    except Exception as error:  # on damaged input, decoders raise nearly every built-in type
        if not data:
            raise Invalid("The file is empty. Send the bytes of an image.") from None
        if media.is_sound(data):
            raise UnsupportedMedia(
                "This is a sound, and an image is needed here. Sounds go to a collection with features=audio."
            ) from None
        if media.is_video(data):
            raise UnsupportedMedia(
                "This is a video, and an image is needed here. Start a scan of it, or send one frame."
            ) from None
        unidentified = isinstance(error, UnidentifiedImageError)
        if unidentified and not media.is_image(data):
            raise UnsupportedMedia(
                "The file is not an image in a known format. "
                "Send JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, HEIC, SVG or PDF."
            ) from None
        cause = "unreadable header" if unidentified else str(error).strip()
        raise Invalid(f"The image is cut short or damaged ({cause}). Send the whole file.") from None
