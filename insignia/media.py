"""What kind of file some bytes are, judged by their start and never by a name."""

import re

_SIGNATURES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/avif": rb"....ftyp(....){0,6}avi[fs]",
    "image/heic": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
    "audio/wav": rb"(RIFF|RF64)....WAVE",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mpeg": rb"ID3|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
}


def media_type(data: bytes) -> str | None:
    """The media type of an image or a sound that the service reads; None for anything else."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def is_sound(data: bytes) -> bool:
    return (media_type(data) or "").startswith("audio/")


def is_image(data: bytes) -> bool:
    return (media_type(data) or "").startswith("image/")
