"""The demo's large, crowded photo: a shop's shelves, with dozens of copies among things never taught."""

import random
from itertools import cycle

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from service.demo import marks, photos

_SIZE, _ROWS, _PLANK = (3600, 2400), 6, 44
_BAGS, _CARTONS = ("#c9a06a", "#9db58c", "#c77f6b"), ("#f2f0ea", "#dcc39a")


def shelf() -> Image.Image:
    rng = random.Random(1)
    scene, height = Image.new("RGB", _SIZE, "#3d3833"), _SIZE[1] // _ROWS
    bags = [_pack(marks.ember(), (190, 300), colour) for colour in _BAGS]
    cartons = [_pack(marks.northwind(), (230, 250), colour) for colour in _CARTONS]
    books = [_pack(photos.sample(name), (220, 280), "#e8e2d4") for name in ("chelsea.png", "rocket.jpg")]
    kinds = cycle([bags, cartons, bags, books, cartons])
    for floor in range(height - _PLANK, _SIZE[1], height):
        _plank(scene, floor)
        left, run = rng.randint(20, 70), list[Image.Image]()
        while left < _SIZE[0] - 250:
            run = run or [rng.choice(next(kinds))] * rng.randint(2, 5)
            left += _stand(scene, run.pop(), left, floor, rng) + rng.randint(2, 14)
    light = ImageOps.invert(Image.radial_gradient("L")).point(lambda level: 165 + 0.35 * level)
    return ImageChops.multiply(scene, light.resize(_SIZE, Image.Resampling.BILINEAR).convert("RGB"))


def _pack(front: Image.Image, size: tuple[int, int], colour: str) -> Image.Image:
    width, height = size
    pack = Image.new("RGBA", size)
    pen = ImageDraw.Draw(pack)
    pen.rounded_rectangle((0, 0, width - 1, height - 1), 8, colour, "#5a5148", 2)
    pen.line((2, 26, width - 3, 26), "#5a5148", 2)
    front = ImageOps.contain(front.convert("RGBA"), (width - 30, height - 60), Image.Resampling.LANCZOS)
    pack.alpha_composite(front, ((width - front.width) // 2, (height + 26 - front.height) // 2))
    return pack


def _plank(scene: Image.Image, top: int) -> None:
    for offset, colour in (0, "#b08a5a"), (10, "#8a673f"), (_PLANK - 5, "#241f1b"):
        scene.paste(colour, (0, top + offset, scene.width, top + _PLANK))


def _stand(scene: Image.Image, pack: Image.Image, left: int, floor: int, rng: random.Random) -> int:
    """A little turned, leaning and shaded. Gives its width."""
    depth, light = rng.uniform(0.92, 1), rng.uniform(0.85, 1)
    size = round(pack.width * depth * rng.uniform(0.88, 1)), round(pack.height * depth)
    pack = pack.resize(size, Image.Resampling.LANCZOS)
    pack = pack.rotate(rng.gauss(0, 1.3), Image.Resampling.BICUBIC, expand=True)
    top, shadow = floor + 6 - pack.height, ImageOps.expand(pack.getchannel("A"), 16)
    scene.paste("#15120f", (left - 8, top - 22), shadow.filter(ImageFilter.BoxBlur(7)))
    scene.paste(pack.convert("RGB").point(lambda level: light * level), (left, top), pack)
    return pack.width
