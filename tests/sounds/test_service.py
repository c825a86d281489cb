"""Sounds through the routes, jobs and commands that pictures use."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from insignia import Client
from insignia.errors import Invalid, TooLarge, UnsupportedMedia
from tests import pictures
from tests.client.conftest import insignia  # noqa: F401
from tests.client.files import write
from tests.sounds.made_up import TAUGHT, encode, sound, soundfile, take

PICTURE = pictures.encode(pictures.logo(1))


@pytest.fixture
def client(server):
    with Client(server.url, trust_env=False) as connected:
        yield connected


def test_a_folder_of_sounds_is_imported_trained_and_asked(insignia, collection, tmp_path):  # noqa: F811
    write(tmp_path, {f"taught/{kind}/{seed}.wav": take(kind, seed) for kind in TAUGHT for seed in range(3)})
    write(tmp_path, {f"asked/{kind}/new.MP3": encode(sound(9, (kind, 2)), "MP3") for kind in TAUGHT})
    write(tmp_path, {"dawn.ogg": encode(sound(9, (None, 4), ("warbler", 2)), "OGG")})
    assert insignia("import", collection, "taught").code == 0
    assert insignia("train", collection).code == 0
    reply = json.loads(insignia("recognize", collection, "dawn.ogg", "--json", "--draw", "drawn").out)
    ((segment,),) = [found["segments"] for found in reply["labels"]]
    assert (reply["method"], reply["duration"]) == ("snn", 6)
    assert (segment["start"], segment["end"]) == pytest.approx((4, 6), abs=0.3)
    assert len(list((tmp_path / "drawn").iterdir())) == 1
    assert json.loads(insignia("evaluate", collection, "asked", "--json").out)["top1"] == 1


def test_a_sound_is_relabelled_drawn_and_handed_back(server, client, collection):
    client.create_collection(collection, features="audio")
    taught = client.teach(collection, data := take("knock", 0), "door")
    client.edit_reference(collection, taught.id, label="woodpecker")
    assert client.reference_file(collection, taught.id) == data
    assert client.recognize(collection, take("knock", 1)).saliency("woodpecker").max() == 1
    url, headers = f"/v1/collections/{collection}/recognize", {"Accept": "image/png"}
    assert (
        Image.open(io.BytesIO(server.http.post(url, content=data, headers=headers).content)).format == "PNG"
    )


def test_the_wrong_medium_is_named_both_ways(client, collection):
    client.create_collection(collection, features="audio")
    client.teach(seen := f"{collection}-pictures", PICTURE, "mark")
    for name, data, cause in (collection, PICTURE, "is an image"), (seen, take("knock", 0), "is a sound"):
        with pytest.raises(UnsupportedMedia, match=cause):
            client.recognize(name, data)
        with pytest.raises(UnsupportedMedia, match=cause):
            client.teach(name, data, "mark")
    with pytest.raises(Invalid, match="no boxes"):
        box = {"label": "door", "x": 0, "y": 0, "width": 1, "height": 1}
        client.teach(collection, take("knock", 0), boxes=[box])


def test_the_limit_is_thirty_minutes(client, collection):
    client.create_collection(collection, features="audio")
    soundfile.write(file := io.BytesIO(), np.zeros(1801 * 1000, np.int16), 1000, format="FLAC")
    with pytest.raises(TooLarge, match="1800 seconds"):
        client.recognize(collection, file.getvalue())
