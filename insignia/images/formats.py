"""Opening and loading raster files, with what single formats need beyond Pillow's usual way."""

import functools
import io
import itertools
import re
import struct
import zlib
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from insignia import media
from insignia.errors import TooLarge, UnsupportedMedia
from insignia.images.deep_tiff import DeepTiff
from insignia.models import Truncation

# Their decoders hold whole frames of their own, beside the image's 4 bytes a pixel.
_BYTES_A_PIXEL = {"WEBP": 16, "AVIF": 16, "HEIF": 16, "TIFF": 12}
# A few bytes of these formats can declare any size, so their pixels are limited by the file's length too.
_DEAR, _FREE_PIXELS, _PIXELS_A_BYTE, _DEAR_SHARE = ("WEBP", "AVIF", "HEIF"), 16_000_000, 100, 0.64
_RAW_SIGNATURES = {
    "CR2": rb"II\*\0....CR\x02",
    "CR3": rb"....ftypcrx ",
    "RAF": rb"FUJIFILMCCD-RAW",
    "ORF": rb"IIR[OS]|MMOR",
    "RW2": rb"IIU\0",
}
_MOSAIC = 32803  # a TIFF's photometric interpretation for the samples of a colour filter array
_MOST_PREVIEWS = 16  # pages of a TIFF that are passed over in search of a full image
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


def refuse_raw(data: bytes) -> None:
    """Most camera raw is a TIFF that opens with a thumbnail, which a decoder would take for the photo."""
    name = next((name for name, start in _RAW_SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if not name and media.media_type(data) == "image/tiff":
        first, *others = _tiff_pages(data)
        if "DNGVersion" in first.tags:
            name = "DNG"
        elif first.photometric == _MOSAIC or (first.is_reduced and first.subifds):
            name = "such as NEF, ARW or PEF"
        elif first.is_reduced and not all(page.is_reduced for page in others):
            raise UnsupportedMedia("This TIFF opens with a thumbnail. Save its full image by itself.")
    if name:
        raise UnsupportedMedia(f"This is a camera raw file ({name}). Export it as a JPEG or a TIFF.")


def _tiff_pages(data: bytes) -> list[Any]:
    import tifffile

    return list(itertools.islice(tifffile.TiffFile(io.BytesIO(data)).pages, _MOST_PREVIEWS))


def refuse_dear(image: Image.Image, length: int, max_pixels: int) -> None:
    """Refuse an image of `length` bytes whose decoder would take memory out of all proportion."""
    most = min(_FREE_PIXELS + _PIXELS_A_BYTE * length, _DEAR_SHARE * max_pixels)
    if image.format in _DEAR and image.width * image.height > most:
        raise TooLarge(
            f"The image has {image.width} x {image.height} pixels, more than the limit of {most / 1e6:.0f} "
            f"megapixels for {length:,} bytes of {image.format}. Send a smaller image, a JPEG or a PNG."
        )


def further(image: Image.Image, data: bytes) -> tuple[Truncation, ...]:
    """What the file has beyond its first image. Previews, masks and a JPEG's gain map do not count."""
    if isinstance(image, DeepTiff | TiffImagePlugin.TiffImageFile):
        more = any(not (page.is_reduced or page.is_mask) for page in _tiff_pages(data)[1:])
        return ("pages",) if more else ()
    return ("frames",) if image.format != "MPO" and getattr(image, "is_animated", False) else ()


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
