"""Image files as a viewer shows them: upright, 8-bit RGB, with transparency flattened."""

import functools
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from insignia import media
from insignia.errors import InsigniaError, Invalid, TooLarge, UnsupportedMedia

MAX_PIXELS = 100_000_000

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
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
        stored = image.size
        if longest_side and max(stored) >= 2 * longest_side:
            scale = longest_side / max(stored)
            image.draft(None, (math.ceil(stored[0] * scale), math.ceil(stored[1] * scale)))
        drafted = image.size != stored
        image.load()
        # Read only now: the TIFF reader applies the orientation itself while loading, and drops the tag.
        orientation = _orientation(image)
        width, height = stored if drafted else image.size
        image = flatten(image)
    if longest_side and (factor := max(image.size) // longest_side) > 1:
        image = image.reduce(factor)
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
        if orientation >= 5:
            width, height = height, width
    image.info = {}  # or a saved copy would be turned a second time
    return Picture(image, width, height, media_type)


def flatten(image: Image.Image) -> Image.Image:
    """An image of any mode as 8-bit RGB, on a ground against which its outline stays visible."""
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image.convert("RGBA")
    flat = Image.new("RGB", image.size, (_ground(image),) * 3)
    flat.paste(image, mask=image)
    return flat


def _open(data: bytes, max_pixels: int) -> Image.Image:
    # Pillow's own limit is global, and must not undercut a higher one of ours.
    if Image.MAX_IMAGE_PIXELS is not None and max_pixels > Image.MAX_IMAGE_PIXELS:
        Image.MAX_IMAGE_PIXELS = max_pixels
    formats = _heic() if media.media_type(data) == "image/heic" else _FORMATS
    remedy = f"the limit of {max_pixels / 1e6:g} megapixels. Send a smaller image, or raise --max-pixels."
    try:
        image = Image.open(io.BytesIO(data), formats=formats)
    except Image.DecompressionBombError:
        raise TooLarge(f"The image has more pixels than {remedy}") from None
    if image.width * image.height > max_pixels:
        raise TooLarge(f"The image has {image.width} x {image.height} pixels, more than {remedy}")
    return image


@functools.cache
def _heic() -> tuple[str, ...]:
    try:
        import pillow_heif
    except ImportError:
        raise UnsupportedMedia(
            "This is a HEIC image, which needs an extra. "
            "In Insignia's folder, run: pip install '.[heic]'. Or send a JPEG."
        ) from None
    pillow_heif.register_heif_opener()
    return ("HEIF",)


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
        unidentified = isinstance(error, UnidentifiedImageError)
        if unidentified and not media.is_image(data):
            raise UnsupportedMedia(
                "The file is not an image in a known format. "
                "Send JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF or HEIC."
            ) from None
        cause = "unreadable header" if unidentified else str(error).strip()
        raise Invalid(f"The image is cut short or damaged ({cause}). Send the whole file.") from None


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show an image with broken EXIF as it is stored
        return 1


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow would clip. Sensors often fill only the low 10 to 14 of 16 bits."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    top = float(values.max())
    bits = max(8, int(top).bit_length())
    white = 1 if image.mode == "F" and top <= 1 else 2 ** (16 if bits == 15 else bits) - 1
    grey = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _ground(image: Image.Image) -> int:
    """White, unless that hides part of the outline; then black, unless that does too; then grey."""
    alpha = np.asarray(image.getchannel("A"))
    solid = np.pad(alpha > alpha.max() // 2, 1, mode="edge")
    inner = solid[:-2, 1:-1] & solid[2:, 1:-1] & solid[1:-1, :-2] & solid[1:-1, 2:]
    grey = np.asarray(image.convert("L"))
    outline, body = grey[solid[1:-1, 1:-1] & ~inner], grey[solid[1:-1, 1:-1]]
    if np.count_nonzero(outline > 205) <= 0.15 * len(outline):
        return 255
    # The body counts too: a dark mark cut out of a white page keeps a white fringe.
    return 128 if max(np.mean(outline < 50), np.mean(body < 50)) > 0.15 else 0
