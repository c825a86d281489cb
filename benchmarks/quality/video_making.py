"""Videos made from labelled photos, so that the truth of every frame is known."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorTrc
from PIL import Image

from insignia import datasets
from insignia.models import LabelledBox
from insignia.video.drawing import Writer
from insignia.video.frames import Pixels

RATE = 25
Size = tuple[int, int]


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    boxes: list[LabelledBox]


def photos(listing: Path, count: int, random: np.random.Generator) -> list[Photo]:
    with datasets.read(listing) as dataset:
        chosen = [dataset.samples[at] for at in random.permutation(len(dataset.samples))[:count]]
        images = [Image.open(io.BytesIO(dataset.read(sample))).convert("RGB") for sample in chosen]
    return [
        Photo(np.asarray(image), each.annotation.boxes) for image, each in zip(images, chosen, strict=True)
    ]


def wall(parts: list[Photo], columns: int, cell: Size) -> Photo:
    """Photos side by side, each at about its own resolution."""
    cells = [cv2.resize(each.pixels, cell, interpolation=cv2.INTER_AREA) for each in parts]
    rows = [np.hstack(cells[at : at + columns]) for at in range(0, len(cells), columns)]
    return Photo(np.vstack(rows).astype(np.uint8), [])


def shot(photo: Photo, size: Size, frames: int, random: np.random.Generator) -> Iterator[Pixels]:
    """The photo drifts, zooms and turns a little, and is blurred for a while. Its centre stays in view."""
    height, width = photo.pixels.shape[:2]
    fit = min(size[0] / width, size[1] / height)
    spread = np.array([0.08 * size[0], 0.08 * size[1], 0.2, 4])
    first, last = random.uniform(-1, 1, (2, 4)) * spread
    blurred, direction = random.uniform(0, frames), random.uniform(0, np.pi)
    for number, (x, y, zoom, angle) in enumerate(np.linspace(first, last, frames).tolist()):
        warp = np.asarray(cv2.getRotationMatrix2D((width / 2, height / 2), angle, 0.9 * fit * np.exp(zoom)))
        warp[:, 2] += (size[0] - width) / 2 + x, (size[1] - height) / 2 + y
        frame = cv2.warpAffine(photo.pixels, warp, size, borderValue=(96, 96, 96))
        if (reach := round(6 - abs(number - blurred))) > 0:  # a streak of up to 13 pixels, over 11 frames
            streak = np.zeros((13, 13), np.float32)
            end = np.rint(reach * np.array([np.cos(direction), np.sin(direction)])).astype(int)
            cv2.line(streak, (6 - end).tolist(), (6 + end).tolist(), (1,))
            frame = cv2.filter2D(frame, -1, streak / streak.sum())
        yield np.asarray(frame, np.uint8)


def write(target: Path, pictures: Iterable[Pixels], size: Size, rate: int = RATE) -> None:
    partial = target.with_suffix(".part")
    with av.open(str(partial), "w", "mp4") as output:
        writer = Writer(output, ".mp4", size, Fraction(rate))
        for number, pixels in enumerate(pictures):
            writer.write(Image.fromarray(pixels), number / rate)
        writer.close()
    partial.rename(target)


def write_uhd(target: Path, pictures: Iterable[Pixels]) -> None:
    """HEVC, tagged as HLG. The colours are left as they are, since only its cost is measured."""
    with av.open(str(target), "w") as output:
        stream = output.add_stream("libx265", 60, {"preset": "ultrafast", "x265-params": "log-level=none"})
        stream.width, stream.height, stream.pix_fmt = 3840, 2160, "yuv420p10le"
        stream.codec_context.color_trc = ColorTrc.ARIB_STD_B67
        for pixels in pictures:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        output.mux(stream.encode(None))


def repeat(source: Path, target: Path, times: int) -> None:
    """Without encoding it again."""
    with av.open(str(source)) as original, av.open(str(target), "w") as output:
        stream = original.streams.video[0]
        copy, length = output.add_stream_from_template(stream), stream.duration or 0
        for turn in range(times):
            original.seek(0)
            for packet in original.demux(stream):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                    packet.stream = copy
                    output.mux(packet)
