"""The second opinion, with the real model."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage import data

from index_store.store import Store
from insignia.models import LabelledBox
from tests.pictures import clutter, logo, paste
from tests.recognition.shelf import Shelf, centres, photo
from worker.jobs.runner import run_next
from worker.options import Options

pytest.importorskip("onnxruntime")

from worker.network import model
from worker.network.gallery import Gallery

THINGS = {
    "cat": lambda: data.chelsea()[:170, 40:240],
    "cup": data.coffee,
    "rocket": data.rocket,
    "astronaut": data.astronaut,
}


def thing(name):
    return Image.fromarray(THINGS[name]())


def unseen():
    """A part of the cat that was not taught, so that no keypoint matches."""
    return Image.fromarray(data.chelsea()[170:, 120:360])


def taught(store, network=True, **options):
    shelf = Shelf(store, **options)
    model.load(Options())
    store.collections.ensure("shelf")
    store.collections.configure("shelf", network=network)
    for name in THINGS:
        shelf.teach(thing(name), name, metadata={"alive": name in ("cat", "astronaut")})
    return shelf


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


@pytest.fixture(scope="module")
def things(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("things")) as store:
        yield taught(store)


def test_bytes_give_nearly_the_embedding_that_floats_give():
    networks = model.load(Options()), model.Model(Options().network_model, quantised=False)
    rounded, exact = (each.pool(each.tokens(data.chelsea()))[0] for each in networks)
    assert rounded @ exact > 0.97


def test_it_names_and_locates_what_keypoints_miss(things):
    scene = Image.new("RGB", (440, 340), "white")
    scene.paste(unseen(), (200, 100))
    reply = things.reply(scene)
    (found,) = reply.labels
    assert (found.label, reply.truncated, len(found.matches)) == ("cat", [], 1)
    assert centres(found)[0, 0] > 220 and not found.boxes[0].polygon and reply.timings_ms["network"] > 0
    saliency = np.asarray(Image.open(io.BytesIO(base64.b64decode(found.saliency.split(",")[1]))))
    assert saliency[:, 80:].mean() > 3 * saliency[:, :80].mean()


def test_outlines_stay_and_strangers_get_no_label(things):
    (box,) = things.ask(photo(thing("cup"), scale=0.5))["cup"].boxes
    assert box.polygon and box.score > 0.9
    for stranger in (clutter(1), logo(3), Image.fromarray(data.brick()), Image.new("RGB", (9, 9))):
        assert things.ask(stranger) == {}


def test_what_a_filter_leaves_out_is_not_proposed(things):
    assert set(things.ask(unseen(), filter={"alive": ["false"]}, threshold=0)) == {"cup", "rocket"}


def test_turning_it_on_is_a_job_and_a_new_reference_counts_at_once(store):
    shelf = taught(store, network=False)
    store.collections.configure("shelf", network=True)
    waiting = shelf.reply(photo(thing("cup"), scale=0.5))
    assert ([each.label for each in waiting.labels], waiting.truncated) == (["cup"], ["network"])
    job = store.jobs.create("embed", "shelf", {})
    run_next(store, Options())
    assert store.jobs.get(job.id).result["embedded"] == len(THINGS)
    shelf.teach(logo(1), "mark")
    assert shelf.reply(logo(1)).truncated == []
    assert len(Gallery(store.snapshot("shelf"), model.load(Options()).id)) == len(THINGS) + 1
    assert not Gallery(store.snapshot("shelf"), "another model").complete


def test_a_correction_stands(store):
    shelf, scene = taught(store), photo(thing("cat"), scale=1, angle=0)
    (box,) = shelf.ask(scene)["cat"].boxes
    shelf.teach(scene, boxes=[LabelledBox(**box.model_dump(exclude={"score", "mirrored"}))], background=True)
    assert shelf.ask(scene) == {}


def test_a_large_photo_gets_crops_within_the_budget(things):
    scene = Image.new("RGB", (2000, 1200), "grey")
    for at in range(3):
        paste(scene, thing("cup").filter(ImageFilter.GaussianBlur(3)), (300 + 600 * at, 600), 0.07, 50)

    def reply(crops):
        return Shelf(things.store, network_crops=crops).reply(scene, threshold=0, labels=["cup"])

    without, cropped = reply(0), reply(48)
    assert (without.truncated, cropped.truncated) == (["network"], [])
    before, after = (sum(box.score for box in each.labels[0].boxes[:3]) for each in (without, cropped))
    assert after > before


def test_without_its_model_the_answer_comes_and_says_so(things, tmp_path):
    reply = Shelf(things.store, network_model=str(tmp_path)).reply(thing("cat"))
    assert ([each.label for each in reply.labels], reply.truncated) == (["cat"], ["network"])
