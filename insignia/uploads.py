"""Whatever a caller holds as an image or a sound, as the bytes of a file."""

import io
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from insignia.errors import Invalid

Upload = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_LARGEST_PNG = 24 * 2**20  # a large photo's PNG would pass the service's default limit


def read(file: Upload) -> tuple[bytes, str | None]:
    """The bytes to send, and the file's name if it has one."""
    if isinstance(file, str | os.PathLike):
        return Path(file).read_bytes(), Path(file).name
    if isinstance(file, bytes | bytearray | memoryview):
        return bytes(file), None
    if isinstance(file, Image.Image):
        return _encode(file), None
    if hasattr(file, "__array__"):
        return _encode(_from_array(np.asarray(file))), None
    if hasattr(file, "read") and isinstance(data := file.read(), bytes):
        name = getattr(file, "name", None)
        return data, Path(name).name if isinstance(name, str) else None
    raise TypeError(
        f"Give a path, bytes, a binary file, a Pillow image or an array, not {type(file).__name__}."
    )


def _from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or array.ndim not in (2, 3) or array.shape[2:] not in ((), (3,), (4,)):
        raise Invalid(
            f"An array of shape {array.shape} is not an image. Give height x width, "
            "with 3 (RGB) or 4 (RGBA) channels last, or none. Send a sound as a file."
        )
    if array.dtype == np.uint16:
        return Image.fromarray(array if array.ndim == 2 else (array >> 8).astype(np.uint8))
    if array.dtype != np.uint8:
        # Resampling overshoots a little, so floats just past 1 are still on the scale of 0 to 1.
        white = 1 if array.dtype.kind in "fb" and array.max() <= 1.5 else 255
        if not (array.min() >= -0.25 * white and array.max() <= 1.5 * white):
            raise Invalid(
                f"The array's values run from {array.min():g} to {array.max():g}. "
                "Scale them to 0..255, or as floats to 0..1."
            )
        array = (array * (255 / white)).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(array)


def _encode(image: Image.Image) -> bytes:
    """Losslessly where the size allows, and upright, as the file that it was opened from would be."""
    image = ImageOps.exif_transpose(image)
    encoded = io.BytesIO()
    if image.mode not in _PNG_MODES and image.mode.startswith(("I", "F")):
        image.save(encoded, "TIFF")
        return encoded.getvalue()
    if image.mode not in _PNG_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.save(encoded, "PNG", compress_level=1)
    if encoded.tell() > _LARGEST_PNG and image.mode in ("L", "RGB"):
        encoded = io.BytesIO()
        image.save(encoded, "JPEG", quality=95)
    return encoded.getvalue()
