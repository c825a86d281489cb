"""What kind of file some bytes are, judged by their start and never by a name."""

import re
from typing import Self

SIGNATURE_BYTES = 2**16  # of a file's start, which are enough: an SVG may open with a long licence

_XML_PROLOGUE = rb"(\xef\xbb\xbf)?(?>\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(\[.*?\]\s*)?>)*+"
_SIGNATURES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/avif": rb"....ftyp(....){0,6}avi[fs]",
    "image/heic": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "image/svg+xml": _XML_PROLOGUE + rb"<(\w+:)?svg[\s/>]",
    "application/pdf": rb"%PDF-",
    "audio/wav": rb"(RIFF|RF64)....WAVE",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mpeg": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/mp4": rb"....ftypM4[AB] ",
    "video/quicktime": rb"....ftypqt  |\0...(moov|wide|free|skip)|....mdat",
    "video/mp4": rb"....ftyp",
    "video/webm": rb"\x1aE\xdf\xa3.{0,48}webm",
    "video/x-matroska": rb"\x1aE\xdf\xa3",
    "video/x-msvideo": rb"RIFF....AVI ",
    "video/mp2t": rb"(G.{187}){3}|(....G.{187}){3}",
    "video/mpeg": rb"\0\0\x01\xba",
}


class Original(bytes):
    """A stored reference's file. Whatever decodes it keeps the `size` that the reference's boxes refer to.

    A drawing has no pixels, and some are stored with the size at which they were drawn.
    """

    size: tuple[float, float]

    @classmethod
    def of(cls, data: bytes, width: float, height: float) -> Self:
        original = cls(data)
        original.size = width, height
        return original


def media_type(data: bytes) -> str | None:
    """The media type of an image, a sound or a video that the service reads; None for anything else."""
    start = data[:SIGNATURE_BYTES]
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)


def is_sound(data: bytes) -> bool:
    return (media_type(data) or "").startswith("audio/")


def is_image(data: bytes) -> bool:
    return (media_type(data) or "").startswith(("image/", "application/pdf"))


def is_video(data: bytes) -> bool:
    return (media_type(data) or "").startswith("video/")
