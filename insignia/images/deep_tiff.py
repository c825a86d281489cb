"""TIFFs for whose samples Pillow has no mode, such as colour in floats. tifffile reads them."""

import io

import numpy as np
from PIL import ExifTags, Image

from insignia.errors import UnsupportedMedia
from insignia.images.pixels import to_8_bits, white_of

_MOST_SAMPLES = 4  # of a pixel


class DeepTiff(Image.Image):
    """Stands for the first page, as an opened image does: it has a size, a profile and an orientation."""

    def __init__(self, data: bytes) -> None:
        import tifffile

        super().__init__()
        self._file = tifffile.TiffFile(io.BytesIO(data))
        page = self._page = self._file.pages.first
        self._size = page.imagewidth, page.imagelength
        colours: dict[int, int] = {tifffile.PHOTOMETRIC.MINISBLACK: 1, tifffile.PHOTOMETRIC.RGB: 3}
        self._colours = colours.get(page.photometric, 0)
        if not (0 < self._colours <= page.samplesperpixel <= _MOST_SAMPLES and page.imagedepth == 1):
            raise _unsupported("channels are not grey or RGB")
        if page.dtype is None or page.dtype.kind not in "fiu":
            raise _unsupported("samples are not plain numbers")
        self.nbytes = max(page.nbytes, page.dtype.itemsize * int(np.prod(page.chunks, dtype=object)))
        if self.nbytes > max(4 * page.nbytes, 2**26):
            raise _unsupported("tiles are far larger than the image")
        self.info["icc_profile"] = page.iccprofile
        self.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)

    def pixels(self) -> Image.Image:
        """In 8 bits."""
        page = self._page
        try:
            values = page.asarray(maxworkers=1)
        except (ImportError, ValueError) as error:
            if "imagecodecs" not in str(error):
                raise
            raise _unsupported("compression cannot be read with such samples") from None
        values = np.moveaxis(values, page.axes.index("S"), -1) if "S" in page.axes else values[..., None]
        white = white_of([values[..., channel] for channel in range(self._colours)])
        bands = [to_8_bits(values[..., channel], white) for channel in range(self._colours)]
        if values.shape[2] > self._colours and any(page.extrasamples):
            alpha = values[..., self._colours]
            bands.append(to_8_bits(alpha, white_of([alpha])))
        image = Image.merge(("L", "LA", "RGB", "RGBA")[len(bands) - 1], bands)
        image.info = self.info
        return image


def _unsupported(cause: str) -> UnsupportedMedia:
    return UnsupportedMedia(f"This TIFF's {cause}. Save it as grey or RGB, with 8 or 16 bits a channel.")
