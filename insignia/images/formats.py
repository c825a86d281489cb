"""Opening and loading raster files, with what single formats need beyond Pillow's usual way."""

import functools
import io
import re
import struct
import zlib
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from insignia import media
from insignia.errors import UnsupportedMedia
from insignia.images.deep_tiff import DeepTiff

# Their decoders hold whole frames of their own, beside the image's 4 bytes a pixel.
_BYTES_A_PIXEL = {"WEBP": 12, "AVIF": 16, "HEIF": 16, "TIFF": 12}
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
# A text chunk that may hold the orientation, up to its text. The group is there if that is compressed.
_TURNING_TEXT = re.compile(
    rb"tEXt(?:exif|Raw profile type exif|XML:com\.adobe\.xmp)\0|iTXtXML:com\.adobe\.xmp\0\0"
    rb"|(zTXt(?:Raw profile type exif|XML:com\.adobe\.xmp)\0\0"
    rb"|iTXtXML:com\.adobe\.xmp\0\x01\0[^\0]*\0[^\0]*\0)"
)


def open_image(data: bytes) -> Image.Image:
    """Reads the header, and no pixels."""
    kind = media.media_type(data)
    try:
        file = io.BytesIO(_plain_png(data) if kind == "image/png" else data)
        return Image.open(file, formats=_heic() if kind == "image/heic" else _FORMATS)
    except UnidentifiedImageError:
        if kind != "image/tiff":
            raise
    return DeepTiff(data)


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Of an image that is not yet loaded."""
    width, height = image.size
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # whose size is already turned by its own tag
        width, height = image.tag_v2[ExifTags.Base.ImageWidth], image.tag_v2[ExifTags.Base.ImageLength]
    return (height, width) if 5 <= _orientation(image) <= 8 else (width, height)


def loading_bytes(image: Image.Image, stored_pixels: int) -> int:
    """About the most memory that `load` takes. After a `draft`, the file has more pixels than the image."""
    pixels = image.width * image.height
    if isinstance(image, DeepTiff):
        return 2 * image.nbytes + 12 * pixels
    if image.format in ("JPEG", "MPO"):  # a progressive one keeps every coefficient until its last pass
        return 4 * pixels + 2 * len(image.getbands()) * stored_pixels * bool(image.info.get("progressive"))
    return _BYTES_A_PIXEL.get(str(image.format), 4) * pixels


def load(image: Image.Image) -> tuple[Image.Image, int]:
    """The pixels, and the EXIF orientation that is still to be applied to them."""
    if isinstance(image, DeepTiff):
        return image.pixels(), _orientation(image)
    if image.format == "WEBP":
        return _webp_frame(image), _orientation(image)
    image.load()
    # Read only now: the TIFF reader applies the orientation itself while loading, and drops the tag.
    return image, _orientation(image)


def _orientation(image: Image.Image) -> int:
    try:
        # The PNG reader's own method would load the pixels, to look behind them.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show an image with broken EXIF as it is stored
        return 1


def _webp_frame(image: Any) -> Image.Image:
    """Pillow's `load` copies the frame once more, and keeps the decoder's two canvases with the image."""
    mode = "RGBA" if image.mode == "RGBA" else "RGBX"
    frame = Image.frombuffer(mode, image.size, image._get_next()[0], "raw", mode, 0, 1)
    frame.info = image.info
    return frame


def _plain_png(data: bytes) -> bytes:
    """Without the text, of which Pillow refuses much, and with the orientation ahead of the pixels."""
    view, start, at = memoryview(data), 33, 33  # past the signature and the header chunk
    turning: dict[bytes, memoryview] = {}
    rest = []
    while at + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        end = at + 12 + length
        if kind == b"IEND" or end > len(data) or not kind.isalpha():
            break
        if kind in _TEXT or kind == b"eXIf":
            rest += [view[start:at]] if start < at else []
            start = end
            if kind == b"eXIf" or _TURNING_TEXT.match(data, at + 4, end):
                turning[kind if kind == b"eXIf" else data[at + 4 : at + 12]] = view[at:end]  # one of a sort
        at = end
    if start == 33:
        return data
    return b"".join(
        [view[:33], *(each for each in turning.values() if _is_readable(each)), *rest, view[start:]]
    )


def _is_readable(chunk: memoryview) -> bool:
    """Whether Pillow would unpack all of it."""
    found = _TURNING_TEXT.match(chunk[4:])
    if not (found and found[1]):
        return True
    try:
        limit = PngImagePlugin.MAX_TEXT_CHUNK
        return len(zlib.decompressobj().decompress(chunk[4 + found.end() : -4], limit)) < limit
    except zlib.error:
        return False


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
