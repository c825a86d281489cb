"""Whether two files are one picture, edited or cropped, and not two pictures of one thing or design.

Two photos of a logo agree on the logo, and two packs of a range on all but some words and colours. So
everything that the two pictures both show is compared, and not only the region that matched.
"""

from contextlib import suppress

import cv2
import numpy as np

from worker.features.base import Floats
from worker.media import Pixels
from worker.verification.photometric import differences, warp
from worker.verification.photometric.differences import BLOCK, SHIFT

_SIDE = 200  # pixels, the mean side at which they are compared
_OF_QUERY, _OF_SOURCE = (
    0.5,
    0.1,
)  # the least that they must share. A logo is no copy of a photo that shows it.
_DETAILED, _AGREES = 0.2, 0.8  # a block's mean square, and its correlation
# The share of the detailed blocks that must agree: as a rule; where the colours follow one mapping, as after
# hard compression; and where those that agree are perfect, as beside a caption.
_ALL, _WORN, _CAPTIONED = 0.9, 0.75, 0.6
_PERFECT, _SAME_COLOUR = 0.995, 6  # a correlation, and grey levels
_MOSTLY, _FEW_COLOURS = 0.8, 6


def _shrunk(pixels: Pixels, zoom: float) -> tuple[Pixels, Floats]:
    size = np.maximum(np.rint(np.array(pixels.shape[1::-1]) * min(zoom, 1)), 2 * BLOCK).astype(int)
    small = cv2.cvtColor(cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2RGBA)
    return np.asarray(small, np.uint8), (size / pixels.shape[1::-1]).astype(np.float32)


def _laid_over(
    query: Pixels, source: Pixels, points: Floats, source_points: Floats
) -> tuple[Pixels, Pixels] | None:
    """The query, small, and the source under it with a margin. None if they share too little.

    A copy is never seen in perspective, so the map between them is affine.
    """
    matrix = cv2.estimateAffine2D(points, source_points, method=cv2.LMEDS)[0] if len(points) > 3 else None
    if matrix is None or not (area := abs(np.linalg.det(matrix[:, :2]))):
        return None
    zoom = min(_SIDE / (query.shape[0] * query.shape[1]) ** 0.5, 1, area**0.5)
    (own, own_zoom), (other, other_zoom) = _shrunk(query, zoom), _shrunk(source, zoom / area**0.5)
    matrix = (other_zoom[:, None] * matrix / np.append(own_zoom, 1)).astype(np.float32)
    matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
    with suppress(cv2.error):  # which it raises where the two are too unlike to converge
        steps = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
        matrix = cv2.findTransformECC(
            warp.levelled(own), warp.levelled(other), matrix.copy(), cv2.MOTION_AFFINE, steps
        )[1]
    matrix[:, 2] -= SHIFT * matrix[:, :2].sum(axis=1)
    size, flags = (own.shape[1] + 2 * SHIFT, len(own) + 2 * SHIFT), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = np.asarray(
        cv2.warpAffine(other, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )
    laid[..., 3] = cv2.warpAffine(other[..., 3], matrix, size, flags=flags) > 127
    shared = np.count_nonzero(laid[SHIFT:-SHIFT, SHIFT:-SHIFT, 3])
    in_source = shared * abs(np.linalg.det(matrix[:, :2]))
    return (
        (own, laid)
        if shared > _OF_QUERY * own[..., 0].size and in_source > _OF_SOURCE * other[..., 0].size
        else None
    )


def _is_artwork(pixels: Pixels) -> bool:
    colours = np.unique((pixels[..., :3] >> 3) @ np.array([1, 32, 1024]), return_counts=True)[1]
    return bool(np.sort(colours)[-_FEW_COLOURS:].sum() > _MOSTLY * colours.sum())


def is_copy(query: Pixels, source: Pixels, points: Floats, source_points: Floats) -> bool:
    """The points are matches, in each one's pixels."""
    if not (pair := _laid_over(query, source, points, source_points)):
        return False
    own, laid = pair
    blocks = differences.correlations(warp.levelled(own), warp.levelled(laid))
    (height, width), top, left = (
        np.array(blocks.shape[:2]) * BLOCK,
        len(own) % BLOCK // 2,
        own.shape[1] % BLOCK // 2,
    )
    ours, theirs = (
        pixels[top + by :, left + by :][:height, :width]
        .reshape(-1, BLOCK, width // BLOCK, BLOCK, 4)
        .mean(axis=(1, 3))
        for pixels, by in ((own, 0), (laid, SHIFT))
    )
    shared = theirs[..., 3] == 1
    correlation = blocks[shared & (blocks[..., 1:].max(axis=2) > _DETAILED), 0]
    if not (agreeing := correlation[correlation > _AGREES]).size:
        return False
    ours, theirs = ours[shared, :3], theirs[shared]
    # Any photo of a logo is its artwork recoloured, so artwork must keep its colours.
    changed = np.quantile(abs(theirs[:, :3] - ours).max(axis=1), _MOSTLY) > _SAME_COLOUR
    if changed and (_is_artwork(own) or _is_artwork(laid)):
        return False
    recoloured = abs(theirs @ np.linalg.lstsq(theirs, ours)[0] - ours).max(axis=1)
    least = _WORN if np.quantile(recoloured, _MOSTLY) <= _SAME_COLOUR else _ALL
    return len(agreeing) > len(correlation) * (_CAPTIONED if np.median(agreeing) > _PERFECT else least)
