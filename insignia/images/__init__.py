"""Image files as a viewer shows them: upright, 8-bit sRGB, with transparency flattened."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

from PIL import Image, UnidentifiedImageError

from insignia import media
from insignia.errors import InsigniaError, Invalid, TooLarge, UnsupportedMedia
from insignia.images import formats, pixels, profiles, vectors

__all__ = ["MAX_PIXELS", "Picture", "decode", "has_own_colours", "size"]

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
    """`width` and `height` are those of the full upright image; `image` (RGB) may be smaller."""

    image: Image.Image
    width: int
    height: int
    media_type: str


def decode(data: bytes, max_pixels: int = MAX_PIXELS, longest_side: int | None = None) -> Picture:
    """Decode the first frame, reduced where that is cheap, but never to less than `longest_side`."""
    with _explained(data):
        image = _open(data, max_pixels)
        media_type = media.media_type(data) or Image.MIME[str(image.format)]
        width, height = formats.upright_size(image)
        longest_side = longest_side and max(longest_side, _THINNEST * max(image.size) // min(image.size))
        if longest_side and max(image.size) >= 2 * longest_side:
            scale = longest_side / max(image.size)
            image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        factor = max(max(image.size) // longest_side, 1) if longest_side else 1
        finishing = _FINISHING_BYTES * image.width * image.height // factor**2
        with reserve(formats.loading_bytes(image, width * height) + finishing):
            image, orientation = formats.load(image)
            profile = image.info.get("icc_profile")
            # Reduce first, so that the later steps copy few pixels.
            image = pixels.reduce(image, factor)
            image = pixels.flatten(profiles.to_srgb(image, profile))
            if orientation in _UPRIGHT:
                image = image.transpose(_UPRIGHT[orientation])
    image.info = {}  # or a saved copy would be turned, or converted, a second time
    return Picture(image, width, height, media_type)


def size(data: bytes, max_pixels: int = MAX_PIXELS) -> tuple[int, int]:
    """The upright width and height, from the header alone. Only an SVG or a PDF has to be drawn for it."""
    with _explained(data):
        return formats.upright_size(_open(data, max_pixels))


def has_own_colours(data: bytes, max_pixels: int = MAX_PIXELS) -> bool:
    """Whether a colour profile makes the image look otherwise than its plain values would."""
    with _explained(data):
        return profiles.matters(_open(data, max_pixels).info.get("icc_profile"))


def _open(data: bytes, max_pixels: int) -> Image.Image:
    if media.media_type(data) in vectors.NAMES:
        with reserve(vectors.MEMORY):
            data = vectors.draw(data)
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
