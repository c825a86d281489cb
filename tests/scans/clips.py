"""Short videos, made at run time, in which everything is known."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image, ImageFilter

from insignia import Client
from service.demo import marks, photos

SIZE = 480, 270
RATE = 25
MARKS = {"Ember": marks.ember(), "Northwind": marks.northwind()}


@cache
def ground(name):
    return photos.sample(name).resize((720, 480))


def scene(name="coffee.png", pan=0, things=(), blur=0):
    """`things` are (label, x, y, side)."""
    image = ground(name).crop((pan, 60, pan + SIZE[0], 60 + SIZE[1]))
    for label, x, y, side in things:
        mark = MARKS[label].resize((side, side), Image.Resampling.LANCZOS)
        image.paste("white", (x, y, x + side, y + side))
        image.paste(mark, (x, y), mark)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(blur)) if blur else image)


def encode(
    pictures, format="mp4", codec="libx264", times=None, setup=None, options=None, sound=None, **muxing
):
    """`setup` is given the stream. `sound` is (mono samples, rate)."""
    with tempfile.NamedTemporaryFile() as file:
        # Under root, SVT-AV1 leaves its caller's thread at real-time priority, which starves the machine.
        with av.open(file.name, "w", format, options=muxing) as output, ThreadPoolExecutor(1) as aside:
            aside.submit(_fill, output, pictures, codec, times, setup, options, sound).result()
        return file.read()


def _fill(output, pictures, codec, times, setup, options, sound):
    defaults = {"libx264": {"preset": "veryfast", "crf": "20", "g": "12"}}.get(codec, {})
    stream = None
    if len(pictures):
        stream = output.add_stream(codec, RATE, defaults | (options or {}))
        first = pictures[0]
        stream.width, stream.height = (
            (first.width, first.height) if isinstance(first, av.VideoFrame) else first.shape[1::-1]
        )
        stream.pix_fmt = "yuv420p"
        tick = stream.codec_context.time_base = Fraction(1, 1000 if times else RATE)
        if setup:
            setup(stream)
    if sound:
        samples, rate = sound
        audio = output.add_stream("libopus" if output.format.name == "webm" else "aac", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux(audio.encode(frame) + audio.encode(None))
    for number, picture in enumerate(pictures):
        frame = (
            picture if isinstance(picture, av.VideoFrame) else av.VideoFrame.from_ndarray(picture, "rgb24")
        )
        frame.pts, frame.time_base = round(times[number] * 1000) if times else number, tick
        output.mux(stream.encode(frame))
    if stream:
        output.mux(stream.encode(None))


@cache
def story():
    """Shots of 40, 15 and 35 frames. Ember is in frames 7 to 39 and 55 to 89, Northwind in 62 to 80."""
    first = [scene("coffee.png", 2 * n, [("Ember", 20 + 4 * n, 60, 130)] * (n >= 7)) for n in range(40)]
    second = [scene("rocket.jpg", 3 * n) for n in range(15)]
    third = [
        scene(
            "chelsea.png", n, [("Ember", 40, 30 + n, 110 + n)] + [("Northwind", 300, 80, 150)] * (7 <= n < 26)
        )
        for n in range(35)
    ]
    return encode(first + second + third, movflags="+faststart")


STORY = {"Ember": [(7, 40), (55, 90)], "Northwind": [(62, 81)]}


def spans(scan):
    """Each label's segments, in frames."""
    return {
        label.label: [(round(each.start * RATE), round(each.end * RATE)) for each in label.segments]
        for label in scan.labels
    }


@cache
def long_take(seconds=12):
    """One shot, in which Ember never rests, and Northwind is there in every other two seconds."""
    swings = (abs(n % 100 - 50) for n in range(seconds * RATE))
    return encode(
        [
            scene("coffee.png", at, [("Ember", 20 + 2 * at, 60, 130)] + [("Northwind", 300, 80, 150)] * there)
            for n, at in enumerate(swings)
            for there in [n // (2 * RATE) % 2]
        ],
        options={"preset": "ultrafast"},
    )


def connect(server):
    return Client(server.url, trust_env=False)
