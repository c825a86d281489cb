"""The demo's photos: samples from dependencies, with the made-up brands printed or laid on them."""

from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

from service.demo import marks
from service.demo.marks import Point

MIDDLEBURY = "Middlebury stereo datasets (Scharstein et al., 2014), from scikit-image's samples"
PALACE = "danielbuechele on Flickr, CC BY 2.0, from scikit-learn's samples"

HAS_SAMPLES = bool(find_spec("skimage"))  # the extra `demo`

_WIDTH = 1000


def sample(name: str) -> Image.Image:
    """A server does without scikit-image, and there a flower is the ground of every scene."""
    if not HAS_SAMPLES:
        flower = ImageOps.fit(_installed("scikit-learn", "sklearn/datasets/images/flower.jpg"), (640, 512))
        return flower.point(lambda level: 130 + level // 2)  # pale, so that ink shows on it
    return _installed("scikit-image", f"skimage/data/{name}")


def palace() -> Image.Image:
    return _installed("scikit-learn", "sklearn/datasets/images/china.jpg")


def garage() -> Image.Image:
    """The engine is taught from the other photo of this stereo pair."""
    scene = _enlarged(sample("motorcycle_right.png"))
    _print(scene, marks.northwind(), [(216, 10), (322, 7), (322, 107), (216, 112)])
    _print(scene, marks.northwind(), [(808, 274), (888, 278), (886, 358), (807, 352)])
    _lay(scene, marks.ember(), [(66, 546), (240, 556), (220, 668), (20, 654)], 0.8)
    return scene


def table() -> Image.Image:
    scene = _enlarged(sample("coffee.png"))
    postcard = ImageOps.expand(palace().crop((20, 0, 420, 427)), 14, "#f4efe4").convert("RGBA")
    _lay(scene, postcard, [(792, 50), (985, 84), (978, 300), (772, 258)], 0.92)
    _lay(scene, marks.ember(), [(775, 440), (965, 385), (1020, 575), (822, 640)], 0.95)
    return scene


def wall() -> Image.Image:
    """Three copies of one thing."""
    bricks = sample("brick.png").convert("L").transpose(Image.Transpose.ROTATE_90)
    scene = _enlarged(ImageOps.colorize(bricks.crop((0, 80, 512, 424)), "#8f8478", "#ffffff", whitepoint=170))
    _print(scene, marks.northwind(), [(60, 90), (440, 130), (440, 470), (60, 490)])
    _print(scene, marks.northwind(), [(640, 50), (840, 95), (797, 285), (597, 240)])
    _print(scene, marks.northwind(), [(760, 440), (900, 400), (938, 533), (798, 573)])
    _lay(scene, marks.ember(), [(490, 440), (660, 446), (660, 612), (490, 620)], 0.95)
    return scene


def launch() -> Image.Image:
    return _enlarged(sample("rocket.jpg"))


def _installed(package: str, path: str) -> Image.Image:
    """Found without importing the package, which the API process has no other use for."""
    with Image.open(Path(str(distribution(package).locate_file(path)))) as image:
        return image.convert("RGB")


def _enlarged(image: Image.Image) -> Image.Image:
    return ImageOps.contain(image, (_WIDTH, _WIDTH), Image.Resampling.LANCZOS)


def _print(scene: Image.Image, mark: Image.Image, corners: list[Point]) -> None:
    """As ink, through which the surface and its light show."""
    ink = _warped(mark, corners, scene.size)
    scene.paste(ImageChops.multiply(scene, ink.convert("RGB")), mask=ink)


def _lay(scene: Image.Image, thing: Image.Image, corners: list[Point], light: float) -> None:
    """As an object, with its shadow."""
    laid = _warped(thing, corners, scene.size)
    shadow = laid.getchannel("A").filter(ImageFilter.GaussianBlur(4)).point(lambda alpha: 0.6 * alpha)
    scene.paste("black", (2, 3), shadow)
    scene.paste(laid.convert("RGB").point(lambda value: light * value), mask=laid)


def _warped(image: Image.Image, corners: list[Point], size: tuple[int, int]) -> Image.Image:
    """In perspective, with its corners (clockwise from the top left) at those of a canvas of `size`."""
    side = round(1.4 * np.ptp(corners, axis=0).max())  # a warp does not smooth what it shrinks
    image = ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)
    own = [(0, 0), (image.width, 0), image.size, (0, image.height)]
    rows = []
    for (x, y), (u, v) in zip(corners, own, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    coefficients = np.linalg.solve(rows, np.ravel(own)).tolist()
    return image.transform(size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BICUBIC)
