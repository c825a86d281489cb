"""Pictures made from references, for what no set of references holds: hard views, and look-alikes."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Array = NDArray[np.floating]  # BGR pixels from 0 to 255
Design = Callable[[Array], Array]

_VERBS = ["Open", "Undo", "Copy", "Move", "Edit", "Mark", "Load", "Sort", "Share", "Print"]
_NOUNS = ["file", "page", "list", "order", "note", "all"]


def decode(data: bytes) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR), np.float32)


def decode_clear(data: bytes) -> Array:
    """With a fourth channel of opacity."""
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"), np.float32)[..., [2, 1, 0, 3]]


def encode(pixels: Array) -> bytes:
    whole = pixels.clip(0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", whole, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def encode_clear(pixels: Array) -> bytes:
    return cv2.imencode(".png", pixels.clip(0, 255).astype(np.uint8))[1].tobytes()


def _hills(rng: Generator, cells: int, size: tuple[int, int], channels: int = 1) -> Array:
    hills = cv2.resize(rng.normal(size=(cells, cells, channels)), size, interpolation=cv2.INTER_CUBIC)
    return np.asarray(hills, np.float32)


def sized(pixels: Array, width: int, height: int) -> Array:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def _remap(pixels: Array, x: Array, y: Array, beyond: int = 0) -> Array:
    across, down = x.astype(np.float32), y.astype(np.float32)
    return np.asarray(
        cv2.remap(pixels, across, down, cv2.INTER_LINEAR, borderValue=(beyond,) * 3), np.float32
    )


def glimpse(pixels: Array, rng: Generator) -> Array:
    """A part of a photo, slanted, bent and badly lit."""
    (height, width), size = pixels.shape[:2], (640, 480)
    v, u = np.meshgrid(np.linspace(-0.5, 0.5, 480), np.linspace(-0.5, 0.5, 640), indexing="ij")
    depth, zoom = 1 + rng.uniform(-0.9, 0.9) * u, rng.uniform(0.35, 0.9)
    x = rng.uniform(0.1, 0.9) + zoom * rng.uniform(1.5, 3) * u / depth + 0.025 * _hills(rng, 12, size)
    y = rng.uniform(0.3, 0.7) + zoom * (v + rng.uniform(-0.6, 0.6) * u) / depth
    seen = _remap(pixels, x * width, (y + 0.004 * _hills(rng, 12, size)) * height, 128) / 255
    light = rng.uniform(-1.5, 0) + rng.uniform(0, 0.3) * _hills(rng, 2, size, 3)
    light += 0.4 * _hills(rng, 20, size)[..., None]
    return np.asarray(255 * seen ** rng.uniform(0.8, 1.6) * np.exp(light) + rng.normal(0, 4, (480, 640, 1)))


def _ink(artwork: Array) -> Array:
    """From 0 to 1, of clear artwork or of that on white."""
    ink = (255 - artwork[..., :3].min(axis=2)) * artwork[..., 3]
    return np.asarray(np.clip(ink / np.quantile(ink, 0.98), 0, 1))


def printed(artwork: Array, ground: Array, rng: Generator) -> Array:
    """Flat artwork as on cloth: in any colour, turned, slanted and creased, and one time in four flipped."""
    ink, (height, width) = _ink(artwork), ground.shape[:2]
    length = np.exp(rng.uniform(np.log(28), np.log(170)))
    zoom = length / max(ink.shape)
    ink = sized(ink, round(ink.shape[1] * zoom), round(ink.shape[0] * zoom))
    turn, axis = (
        cv2.getRotationMatrix2D((0, 0), by, 1)[:, :2] for by in (rng.normal(0, 30), rng.uniform(0, 180))
    )
    inverse = (
        np.diag([rng.choice([1, 1, 1, -1]), 1]) @ turn @ axis @ np.diag([1, rng.uniform(1, 1.7)]) @ axis.T
    )
    centre = rng.uniform(0.25, 0.75, 2) * (width, height)
    offsets = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) - centre
    creases = rng.uniform(0.005, 0.035) * length * _hills(rng, round(3 * width / length), (width, height), 2)
    x, y = (offsets @ inverse.T + creases + np.array(ink.shape[::-1]) / 2).transpose(2, 0, 1)
    cover = cv2.GaussianBlur(_remap(ink, x, y), (0, 0), rng.uniform(0.4, 1))[..., None]
    cloth = np.clip(
        2.5 - 2.5 * np.linalg.norm(offsets, axis=2, keepdims=True) / length, 0, rng.uniform(0.6, 1)
    )
    light, dark = rng.uniform(130, 255, 3), rng.uniform(0, 130, 3)
    colour, back = (light, dark) if rng.random() < 0.5 else (dark, light)
    seen = (ground * (1 - cloth) + back * cloth) * (1 - cover) + colour * cover
    grain = rng.uniform(0, 10) * _hills(rng, width // 3, (width, height))[..., None]
    return np.asarray(seen * np.exp(0.15 * _hills(rng, 12, (width, height)))[..., None] + grain)


def framed(frame: Array, rng: Generator) -> Design:
    """Cards: each picture in the window of one frame."""
    (left, top), bottom = rng.integers(20, 60, 2), rng.integers(250, 390)

    def design(picture: Array) -> Array:
        card = sized(frame, 320, 440)
        card[top:bottom, left:-left] = sized(picture, 320 - 2 * left, bottom - top)
        return card

    return design


def bannered(banner: Array, rng: Generator) -> Design:
    """Covers: each picture under one banner."""
    strip = sized(banner, 340, int(rng.integers(45, 100)))
    return lambda picture: np.vstack([strip, sized(picture, 340, 380)])


def watermarked(mark: Array, rng: Generator) -> Design:
    """Each picture with one mark in the same place, near its top or its foot."""
    width, height, opacity = int(rng.integers(110, 240)), int(rng.integers(50, 110)), rng.uniform(0.6, 1)
    left, top = rng.integers(480 - width), rng.choice([10, 350 - height])

    def design(picture: Array) -> Array:
        marked = sized(picture, 480, 360)
        under = marked[top : top + height, left : left + width]
        under += opacity * (sized(mark, width, height) - under)
        return marked

    return design


def transplanted(photo: Array, ground: Array, rng: Generator) -> Array:
    """The middle of a photo, turned, slanted and in other light, in front of another."""
    height, width = photo.shape[:2]
    v, u = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 15), rng.uniform(0.8, 1.2))[:, :2]
    places = np.dstack([u, v]) @ linear * (rng.uniform(1, 1.6), 1) + 0.025 * _hills(
        rng, 8, (width, height), 2
    )
    x, y = places.transpose(2, 0, 1)
    cover = np.clip(8 - 8 * np.hypot(x / rng.uniform(0.3, 0.45), y / rng.uniform(0.5, 0.75)), 0, 1)[..., None]
    middle = _remap(photo, (x + 1) * width / 2, (y + 1) * height / 2) * np.exp(
        rng.normal(0, 0.08, 3) + rng.normal(0, 0.15)
    )
    seen = cover * middle + (1 - cover) * sized(ground, width, height)
    return np.asarray(cv2.GaussianBlur(seen, (0, 0), rng.uniform(0.4, 1.4)))


def hung(rng: Generator) -> Design:
    """Paintings: each picture in one frame, on a pale wall."""
    wall, wood, rim = (
        rng.uniform(190, 250) + rng.uniform(-8, 5, 3),
        rng.uniform(20, 130, 3),
        rng.integers(6, 26),
    )
    left, top = rng.integers(20, 70, 2)

    def design(picture: Array) -> Array:
        room = wall + 3 * _hills(rng, 3, (440, 360))[..., None]
        room[top:-top, left:-left] = wood
        x, y = left + rim, top + rim
        room[y:-y, x:-x] = sized(picture, 440 - 2 * x, 360 - 2 * y)
        return np.asarray(room)

    return design


def pages(rng: Generator, count: int) -> list[Array]:
    """Of made-up words, in one typeface and layout."""
    size, made = rng.uniform(12, 22), []
    words = ["".join(rng.choice(list("aaeeeiioounnrrssttlcdhmpgw"), rng.integers(2, 9))) for _ in range(60)]
    for _ in range(count):
        text = "\n".join(" ".join(rng.choice(words, round(120 / size))) for _ in range(round(280 / size)))
        draw = ImageDraw.Draw(image := Image.new("RGB", (480, 400), "white"))
        draw.multiline_text((16, 16), text, "black", ImageFont.load_default(size))
        made.append(np.asarray(image, np.float32))
    return made


def flavours(pack: Array, rng: Generator) -> list[Array]:
    """One design in three colours, each with two different words on a label."""
    pack, made, top = sized(pack, 240, 320), [], int(rng.integers(40, 240))
    grey, words = pack.mean(axis=2, keepdims=True), rng.permutation(_VERBS)[:2]
    for order in ([0, 1, 2], [1, 2, 0], [2, 0, 1]):
        ink = np.array([20, 40, 170])[order]
        coloured = pack[..., order] if (pack - grey).std() > 15 else ink + grey * (1 - ink / 255)
        for word in words:
            draw = ImageDraw.Draw(image := Image.fromarray(coloured.astype(np.uint8)))
            draw.rectangle((30, top, 210, top + 50), "white")
            draw.text((120, top + 25), word, tuple(ink.tolist()), ImageFont.load_default(40), "mm")
            made.append(np.asarray(image, np.float32))
    return made


def edited(picture: Array, rng: Generator) -> Array:
    """A copy that is cropped or captioned, and may be recoloured or flipped."""
    height, width = picture.shape[:2]
    if rng.random() < 0.6:
        across, down = (rng.uniform(0.4, 1, 2) * (width, height)).astype(int)
        picture = picture[rng.integers(height - down + 1) :, rng.integers(width - across + 1) :][
            :down, :across
        ]
    else:
        picture, top = picture.copy(), rng.choice([0, height * 4 // 5])
        picture[top : top + height // 5] = sized(pages(rng, 1)[0][:60], width, height // 5)[: height - top]
    if rng.random() < 0.4:
        picture = 255 * (picture[..., rng.permutation(3)] / 255) ** rng.uniform(0.6, 1.5)
    return picture[:, :: rng.choice([1, 1, 1, -1])]


def signboards(icons: list[Array], rng: Generator) -> list[Array]:
    """Clear artwork: each icon in one of a few frames. Every fourth is the one before it, flipped."""
    made, colours = list[Array](), rng.uniform(0, 230, (3, 3))
    for n, icon in enumerate(icons):
        if n % 4 == 3:
            made.append(made[-1][:, ::-1])
            continue
        kind, board = n // 4 % 3, np.zeros((200, 200, 4), np.float32)
        turns = np.linspace(0, 2 * np.pi, (60, 3, 4)[kind], endpoint=False) + (0, np.pi / 6, np.pi / 4)[kind]
        corners = np.column_stack([np.cos(turns), np.sin(turns)]) * (98, 112, 136)[kind]
        middle, solid = np.array([100, (100, 128, 100)[kind]]), colours[kind].mean() < 100
        for zoom, colour in ((1, [250] * 3), (0.95, colours[kind]), (0.01 if solid else 0.72, [250] * 3)):
            cv2.fillConvexPoly(board, (corners * zoom + middle).astype(np.int32), (*colour, 255))
        half = (52, 36, 62)[kind]
        ink, window = (
            sized(_ink(icon), 2 * half, 2 * half)[..., None],
            board[middle[1] - half :, 100 - half :],
        )
        window[: 2 * half, : 2 * half, :3] += ink * (250 * solid - window[: 2 * half, : 2 * half, :3])
        made.append(board)
    return made


def outdoors(artwork: Array, ground: Array, rng: Generator) -> Array:
    """Clear artwork as made by another hand, and cut from a poor photo: small, soft, and in any light."""
    art, size = sized(artwork, 160, 160), (200, 200)
    stroke = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(rng.choice([1, 3, 3, 5])),) * 2)
    art[..., :3] = (cv2.erode if rng.random() < 0.6 else cv2.dilate)(art[..., :3], stroke)
    offsets = np.dstack(np.meshgrid(np.arange(200), np.arange(200))) - rng.normal(100, 4, 2)
    linear = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), rng.uniform(0.9, 1.15))[:, :2]
    places = offsets @ linear * (1 + abs(rng.normal(0, 0.15)), 1)
    middle = np.exp(-np.square(places).sum(axis=2, keepdims=True) / 4000)
    freedom = rng.uniform(0.2, 1.6)
    places += (
        freedom * middle * ((rng.normal(0, 0.16, 2) + rng.normal(0, 0.12)) * places + rng.normal(0, 3, 2))
    )
    places += 2.5 * freedom * middle * _hills(rng, 12, size, 2)
    laid = _remap(art, *(places + 80).transpose(2, 0, 1))
    cover, paint = laid[..., 3:] / 255, laid[..., :3]
    paint += rng.uniform(0, 0.7) * (paint.mean(axis=2, keepdims=True) - paint)
    top, left = (rng.integers(side // 2) for side in ground.shape[:2])
    behind = sized(ground[top : top + len(ground) // 3, left : left + len(ground) // 3], *size)
    seen = cover * paint * rng.uniform(0.4, 1) + (1 - cover) * behind + rng.uniform(10, 90)
    light = rng.uniform(-2.2, 0.4) + rng.normal(0, 0.08, 3) + 0.12 * _hills(rng, 5, size)[..., None]
    side = round(np.exp(rng.uniform(np.log(56), np.log(170))))
    soft = cv2.GaussianBlur(np.minimum(seen * np.exp(light), 255), (0, 0), rng.uniform(0.8, 4))
    return sized(np.asarray(soft), side, side) + rng.normal(0, 1.2, (side, side, 3))


def shelf(packs: list[Array], rng: Generator) -> tuple[Array, list[tuple[int, float, float, float, float]]]:
    """Three rows of round packs, several of each side by side and each turned away by its own angle.

    Also gives each one's number and box.
    """
    photo, boxes = np.full((1020, 1500, 3), rng.uniform(20, 90), np.float32), []
    for top in range(20, 1020, 340):
        left, number = 10, 0
        while True:
            number = number if left > 10 and rng.random() < 0.6 else int(rng.integers(len(packs)))
            pack, height = packs[number], int(rng.integers(270, 300))
            if left + (width := max(height * pack.shape[1] // len(pack), 40)) > 1500:
                break
            u, v = np.meshgrid(np.linspace(-1, 1, width), np.linspace(0, 1, height))
            turn = np.arcsin(0.95 * u) + rng.normal(0, 0.45)
            v += rng.normal(0, 0.03) * u * u + 0.004 * _hills(rng, 6, (width, height))
            front = _remap(pack, (0.5 + np.sin(turn) / 1.9) * pack.shape[1], v * len(pack))
            back = sized(packs[rng.integers(len(packs))][::-1], width, height)
            seen = np.where(abs(turn[..., None]) < 1.35, front, back - back.mean((0, 1)) + front.mean((0, 1)))
            glare = np.clip(_hills(rng, 5, (width, height))[..., None] - 1, 0, 0.8)
            seen = (seen + glare * (255 - seen)) * np.exp(rng.normal(-0.1, 0.25) + rng.normal(0, 0.07, 3))
            photo[top : top + height, left : left + width] = seen
            boxes.append((number, float(left), float(top), float(width), float(height)))
            left += width + int(rng.integers(0, 14))
        photo[top + rng.integers(235, 295) : top + 320] = rng.uniform(100, 230)
    return np.asarray(cv2.GaussianBlur(photo, (0, 0), rng.uniform(0.6, 1.6))), boxes


def pasted(thing: Array, photo: Array, side: float, rng: Generator) -> tuple[float, float, float, float]:
    """Lay it on the photo at that mean side, and give its box. It may be turned, grey, dark or inverted."""
    zoom, size = side / (thing.shape[0] * thing.shape[1]) ** 0.5, np.array(photo.shape[1::-1])
    thing = sized(thing, max(round(thing.shape[1] * zoom), 8), max(round(len(thing) * zoom), 8))
    thing = [thing, thing.mean(axis=2, keepdims=True) + 0 * thing, 255 - thing, thing / 5][
        rng.choice(4, p=(0.7, 0.1, 0.1, 0.1))
    ]
    middle, turn = (
        np.array(thing.shape[1::-1]) / 2,
        rng.uniform(-180, 180) if rng.random() < 0.5 else rng.normal(0, 10),
    )
    matrix = cv2.getRotationMatrix2D(middle.tolist(), turn, 1)
    matrix[:, 2] += np.clip(rng.uniform(0, 1, 2) * size, side / 3, size - side / 3) - middle
    cv2.warpAffine(thing, matrix, size.tolist(), photo, borderMode=cv2.BORDER_TRANSPARENT)
    corners = np.clip(
        2 * middle * np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ matrix[:, :2].T + matrix[:, 2], 0, size
    )
    (x, y), (width, height) = corners.min(axis=0).tolist(), np.ptp(corners, axis=0).tolist()
    return x, y, width, height


def buttons(rng: Generator, count: int) -> list[Array]:
    """In one style. Every other has the first one's second word."""
    size, dark = (
        (int(rng.integers(220, 340)), int(rng.integers(60, 100))),
        tuple(rng.integers(0, 170, 3).tolist()),
    )
    paper, ink = (dark, (255,) * 3) if rng.random() < 0.6 else ((235,) * 3, dark)
    font, nouns, made = ImageFont.load_default(size[1] * rng.uniform(0.3, 0.45)), rng.permutation(_NOUNS), []
    for n, verb in enumerate(rng.permutation(_VERBS)[:count]):
        draw = ImageDraw.Draw(image := Image.new("RGB", size, "white"))
        draw.rounded_rectangle((4, 4, size[0] - 5, size[1] - 5), size[1] // 5, paper, ink, 3)
        draw.text((size[0] / 2, size[1] / 2), f"{verb} {nouns[n % 2 * n]}", ink, font, "mm")
        made.append(np.asarray(image, np.float32))
    return made


def on_screen(thing: Array, ground: Array, rng: Generator) -> Array:
    zoom, screen = rng.uniform(0.6, 1.05), sized(ground, 640, 500)
    width, height = round(thing.shape[1] * zoom), round(thing.shape[0] * zoom)
    left, top = rng.integers(640 - width), rng.integers(500 - height + 1)
    screen[top : top + height, left : left + width] = sized(thing, width, height)
    return screen


def in_hand(thing: Array, ground: Array, rng: Generator) -> Array:
    """Slanted and blurred. Half of the time each: bent round a bottle, under glare, and behind a hand."""
    (height, width), size = thing.shape[:2], (640, 480)
    offsets = np.dstack(np.meshgrid(np.arange(640), np.arange(480))) - rng.uniform(0.42, 0.58, 2) * size
    turned = offsets @ cv2.getRotationMatrix2D((0, 0), rng.normal(0, 8), 1)[:, :2]
    flat = (
        turned
        / (1 + offsets @ rng.normal(0, 5e-4, 2))[..., None]
        * max(width, height)
        / rng.uniform(220, 440)
    )
    u, v = (flat / (width, height)).transpose(2, 0, 1)
    if rng.random() < 0.5:
        bend = rng.uniform(0.6, 1.2)
        u = np.arcsin(np.clip(2 * u * np.sin(bend), -1, 1)) / (2 * bend)
        v = v + rng.uniform(-0.2, 0.2) * u * u
    inside = ((abs(u) < 0.5) & (abs(v) < 0.5))[..., None]
    seen = np.where(inside, _remap(thing, (u + 0.5) * width, (v + 0.5) * height), sized(ground, *size))

    def blob(x: float, y: float, across: float, down: float) -> Array:
        return np.asarray(np.hypot((u - x) / across, (v - y) / down))[..., None]

    if rng.random() < 0.5:
        glare = np.clip(1.6 - 1.2 * blob(*rng.uniform(-0.3, 0.3, 2), *rng.uniform(0.08, 0.3, 2)), 0, 1)
        seen += (255 - seen) * glare
    if rng.random() < 0.5:
        side, first, reach = rng.choice([-0.55, 0.55]), rng.uniform(-0.3, 0.1), rng.uniform(0.25, 0.5)
        skin = np.array([110, 140, 200]) * rng.uniform(0.4, 1.2) + 6 * _hills(rng, 90, size)[..., None]
        for finger in range(4):
            away = blob(side, first + 0.12 * finger, reach * rng.uniform(0.85, 1), 0.07)
            seen = np.where(away < 1, skin * (1 - 0.4 * np.minimum(away, 1) ** 3), seen)
    lit = seen * np.exp(rng.uniform(-0.6, 0.1) + 0.12 * _hills(rng, 3, size)[..., None])
    return np.asarray(cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.5, 2)) + rng.normal(0, 3, (480, 640, 1)))
