"""A frame's colours as an ordinary screen shows them: any matrix, wide gamuts, and HDR mapped down to SDR.

The numbers of the tags are those of ITU-T H.273, which FFmpeg uses too.
"""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from insignia.errors import UnsupportedMedia

Colours = NDArray[np.float64]  # (n, 3)

_PQ, _HLG = 16, 18
_YCGCO, _ICTCP = 8, 14
_KNOWN_TO_FFMPEG = (1, 4, 5, 6, 7, 9)
_UNTAGGED = (0, 2, 3)  # 0 says RGB, which is a mistake on a frame of YCbCr.
_OF_THE_PRIMARIES = (10, 12, 13)  # Constant luminance differs little from the usual matrix.
_HIGH_DEFINITION = 720  # lines from which players take an untagged video for BT.709
_BT2020, _DISPLAY_P3 = 9, 12
# Linear light in wide primaries to linear light in those of BT.709.
_TO_BT709 = {
    _BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    _DISPLAY_P3: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}
_WHITE_NITS = 203  # of paper and graphics in HDR (BT.2408)
_KNEE = 0.6  # of that white. Darker colours are kept, and brighter ones share the rest of the range.
_STEPS = 52  # of the look-up table, on each axis


def convert(stored: av.VideoFrame, size: tuple[int, int], format: str) -> NDArray[np.uint8]:
    """The frame at this size, as "rgb24" or as "gray", which is only its luma."""
    matrix = None if stored.format.is_rgb else stored.colorspace
    ours = matrix if matrix in (_YCGCO, _ICTCP) and format == "rgb24" else None
    told = _told(stored, matrix)
    converted = VideoReformatter().reformat(
        stored,
        *size,
        "yuv444p" if ours else format,
        src_colorspace=told,
        dst_colorspace=told,
        dst_color_range=ColorRange.JPEG if ours else None,
        interpolation="BICUBIC",
        threads=1,
    )
    pixels = np.asarray(converted.to_ndarray(channel_last=bool(ours)), np.uint8)
    if format == "rgb24" and (table := _table(ours, stored.color_trc, stored.color_primaries)):
        return np.array(Image.fromarray(pixels).filter(table))
    return pixels


def _told(stored: av.VideoFrame, matrix: int | None) -> Colorspace | None:
    """The matrix to tell FFmpeg in place of the frame's own, which it would refuse or read otherwise."""
    if matrix is None or matrix in _KNOWN_TO_FFMPEG:
        return None
    if matrix not in (*_UNTAGGED, *_OF_THE_PRIMARIES, _YCGCO, _ICTCP):
        raise UnsupportedMedia(
            f"The video's colour matrix (number {matrix} of H.273) cannot be read. Export it with BT.709."
        )
    if stored.color_primaries == _BT2020 or matrix == 10:
        return Colorspace.BT2020
    is_small = matrix in _UNTAGGED and min(stored.width, stored.height) < _HIGH_DEFINITION
    return Colorspace.ITU601 if is_small else Colorspace.ITU709


@cache
def _table(matrix: int | None, transfer: int, primaries: int) -> ImageFilter.Color3DLUT | None:
    """What is left to do after FFmpeg's conversion, if anything. FFmpeg's own tone mapping fades colours."""
    is_hdr = transfer in (_PQ, _HLG)
    if not (matrix or is_hdr or primaries in _TO_BT709):
        return None
    steps = np.linspace(0, 1, _STEPS)
    signal = np.stack(np.meshgrid(steps, steps, steps, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    centred = signal - (0, 128 / 255, 128 / 255)
    if matrix == _YCGCO:
        signal = centred @ np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]]).T
    light = _of_ictcp(centred, transfer) if matrix == _ICTCP else _linear(signal, transfer)
    if transfer == _HLG:
        # It holds the scene's light, which a screen of 1,000 nits raises to the power 1.2. Doing so to each
        # channel, not to the luminance, gives the saturation that an SDR camera gives.
        light = 1000 / _WHITE_NITS * light**1.2
    gamut = _TO_BT709.get(_BT2020 if is_hdr and primaries == 2 else primaries, np.eye(3))
    light = np.maximum(light @ np.transpose(gamut), 0)
    if is_hdr:  # All three channels are dimmed alike, so that a bright colour keeps its hue.
        peak = np.maximum(light.max(axis=1, keepdims=True), _KNEE)
        light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    # The curve of sRGB, in which references are taught. A plain power would lift the dark side of a colour.
    shown = np.where(light <= 0.0031308, 12.92 * light, 1.055 * np.minimum(light, 1) ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_STEPS, shown.astype(np.float32).ravel())


def _linear(signal: Colours, transfer: int) -> Colours:
    """Light, where 1 is white. For HLG it is the scene's, where 1 is the peak."""
    signal = signal.clip(0, 1)
    if transfer == _PQ:
        root = signal ** (32 / 2523)
        nits = 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        return np.asarray(nits / _WHITE_NITS)
    if transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _of_ictcp(signal: Colours, transfer: int) -> Colours:
    """Linear RGB, through the responses of the eye's cones (BT.2100, table 7)."""
    pq, hlg = [[6610, -13613, 7003], [17933, -17390, -543]], [[3625, -7465, 3840], [9500, -9212, -288]]
    of_cones = np.array([[2048, 2048, 0], *(hlg if transfer == _HLG else pq)]) / 4096
    of_rgb = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
    return np.maximum(_linear(signal @ np.linalg.inv(of_cones).T, transfer) @ np.linalg.inv(of_rgb).T, 0)
