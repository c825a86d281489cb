"""Every feature scheme and encoding, through the real store and job worker."""

from typing import get_args

import numpy as np
import pytest
from PIL import Image

from insignia.errors import Invalid, Unavailable
from insignia.models import Encoding
from tests.kinds.specimens import KINDS, SIZE, assert_shown_in_place, specimen
from worker import features
from worker.options import Options

needs_deep = pytest.mark.skipif(bool(features.missing_extra("deep")), reason="needs the 'deep' extra")


@pytest.mark.parametrize("encoding", [name for name in get_args(Encoding) if name != "snn"])
def test_an_encoding_votes_until_trained_and_then_shows_where(shelf, encoding):
    known = shelf("dense-sift", encoding).stock(count=3)
    before = known.ask(specimen("rings", 99))
    assert (before.method, before.labels[0].label) == ("vote", "rings")
    known.trained()
    for kind in KINDS[:3]:
        reply = known.ask(specimen(kind, 99))
        assert (reply.method, [result.label for result in reply.labels]) == (encoding, [kind])
    assert_shown_in_place(known)
    assert known.sees(Image.new("RGB", SIZE), threshold=0) == []


@pytest.mark.parametrize("encoding", ["snn", "vlad"])
def test_colour_tells_apart_what_is_alike_in_grey(shelf, encoding):
    inks, known = {"red": (200, 30, 30), "green": (20, 122, 30)}, shelf("color-sift", encoding)
    for name, ink in inks.items():
        for seed in range(4):
            known.teach(specimen("rings", seed, ink), name)
    known.trained()
    for name, ink in inks.items():
        assert known.sees(specimen("rings", 99, ink)) == [name]


@needs_deep
def test_deep_features_of_the_real_network(shelf, monkeypatch):
    monkeypatch.setattr("worker.media.strangers.COUNT", 3)  # each is a run of the network
    known = shelf("deep").stock(["rings", "crosses"], 3)
    assert known.sees(specimen("crosses", 99)) == ["crosses"]
    known.trained()
    assert known.sees(specimen("rings", 99), method="snn") == ["rings"]
    assert_shown_in_place(known)
    assert known.sees(Image.new("RGB", SIZE), threshold=0) == []


@needs_deep
def test_a_folder_without_the_network_is_named(tmp_path):
    with pytest.raises(Unavailable, match="--deep-model"):
        features.scheme("deep", Options(deep_model=str(tmp_path)))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(features, "find_spec", lambda name: None)
    with pytest.raises(Invalid, match=r"pip install '\.\[deep\]'"):
        features.scheme("deep", Options(deep_model="not yet loaded"))


@pytest.mark.parametrize("name", ["dense-sift", "color-sift"])
@pytest.mark.parametrize("shape", [(2, 3000), (3000, 2), (5, 5), (600, 450)])
def test_any_shape_gives_a_bounded_grid_of_descriptors(name, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    scheme = features.scheme(name, Options())
    found = scheme.extract(pixels)
    assert 0 < len(found) < 2000
    assert ((found.frames[:, :2] > 0) & (found.frames[:, :2] < shape[::-1])).all()
    for channel in scheme.channels:
        np.testing.assert_allclose(np.linalg.norm(found.descriptors[channel], axis=1), 1, atol=0.1)
