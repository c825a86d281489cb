"""Learning through the API and the command line."""

import re

import pytest

from insignia.errors import Conflict, NotFound, UnsupportedMedia
from service.demo import marks, mural
from tests.client.conftest import client, insignia  # noqa: F401
from tests.client.files import write
from tests.client.test_recipes import follow
from tests.live import wait_for
from tests.pictures import encode, logo
from tests.self_training.test_job import photo


def test_a_folder_and_the_history(client, insignia, collection, tmp_path):  # noqa: F811
    own = client.teach(collection, encode(logo(1)), "one", external_id="A-1")
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_bytes(photo(1, 20))
    (tmp_path / "photos/notes.txt").write_text("no photo")
    run = insignia("learn", collection, "photos")
    assert (run.code, run.out.splitlines()[0]) == (
        0,
        "Learned 1 reference of 1 label from 1 photo, in 2 rounds.",
    )
    (first,) = client.references(collection, learned=True)
    assert (first.learned_from, first.filename) == (own.id, "a.jpg")
    matches = client.recognize(collection, photo(1, 20)).labels[0].matches
    assert {match.external_id for match in matches} == {"A-1"}

    with pytest.raises(Conflict, match="history"):
        client.learn(collection)
    with pytest.raises(UnsupportedMedia, match="Zip the photos"):
        client.learn(collection, photo(1, 20))
    client.edit_collection(collection, history_days=1)
    client.recognize(collection, photo(2, -30))
    wait_for(lambda: list(client.queries(collection)))
    second = client.wait(client.learn(collection))
    assert second.result["labels"] == {"one": 1}
    assert [len(each.references) for each in client.learned(collection)] == [2]

    with pytest.raises(NotFound):
        client.undo_learn(collection, "no-such-job")
    assert client.undo_learn(collection, second).removed == 1
    assert insignia("learn", collection, "--undo").out == "Removed 1 reference.\n"
    assert [each.id for each in client.references(collection)] == [own.id]


def test_the_recipe(server, tmp_path):
    files = {
        "artwork/Northwind/logo.png": encode(marks.northwind()),
        "worn.jpg": encode(mural.worn(), "JPEG"),
    }
    files |= {f"photos/{at}.jpg": encode(each, "JPEG") for at, each in enumerate(mural.over_the_years())}
    write(tmp_path, files | {"test.csv": "path,label\nworn.jpg,Northwind\n"})
    before, after, _, undone = follow("better-from-use", server, tmp_path)
    assert re.search(r"recall +0.000", before) and re.search(r"recall +1.000", after)
    assert undone.startswith("Removed")
