"""The collection of `insignia serve --demo`, and photos to try on it.

The photos are the samples that scikit-image and scikit-learn install. Made-up brands are printed on some.
"""

import io
import zipfile
from typing import TYPE_CHECKING

from PIL import Image

from insignia.models import Annotation, LabelledBox
from service.demo import marks, mural, photos, shelf

if TYPE_CHECKING:
    from worker.engine import Engine

COLLECTION = "demo"


def install(engine: "Engine") -> None:
    """Teach one picture for each label. Teaching them again changes nothing."""
    engine_box = LabelledBox(label="Motorcycle engine", x=325, y=236, width=158, height=140)
    tower_box = LabelledBox(label="Summer Palace", x=62, y=28, width=310, height=365)
    lessons = {
        "northwind.png": (marks.northwind(), Annotation(labels=["Northwind Freight"])),
        "ember.png": (marks.ember(), Annotation(labels=["Ember Coffee"])),
        "motorcycle.jpg": (photos.sample("motorcycle_left.png"), _boxed(engine_box, photos.MIDDLEBURY)),
        "palace.jpg": (photos.palace(), _boxed(tower_box, photos.PALACE)),
    }
    if not photos.HAS_SAMPLES:
        del lessons["motorcycle.jpg"]
    for name, (image, annotation) in lessons.items():
        engine.teach(COLLECTION, _encoded(image), annotation, name)


def samples() -> dict[str, bytes]:
    """Photos by name. The last shows nothing known."""
    scenes = (photos.garage, photos.table, photos.wall, shelf.shelf, mural.worn, photos.launch)
    return {f"{scene.__name__}.jpg": _encoded(scene()) for scene in scenes}


def unlabelled() -> bytes:
    """A zip of photos to learn from, after which the sample `worn.jpg` is recognised."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for year, photo in enumerate(mural.over_the_years(), 1):
            archive.writestr(zipfile.ZipInfo(f"year-{year}.jpg"), _encoded(photo))
    return packed.getvalue()


def _boxed(box: LabelledBox, credit: str) -> Annotation:
    return Annotation(boxes=[box], metadata={"credit": credit})


def _encoded(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, "PNG" if image.mode == "RGBA" else "JPEG", quality=90)
    return encoded.getvalue()
