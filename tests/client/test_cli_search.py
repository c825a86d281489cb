"""Finding the source of a picture, and a collection's near copies."""

from PIL import ImageOps

from tests.client.files import photo, write
from tests.client.test_cli_catalog import ACME, lines
from tests.pictures import encode


def test_search_and_duplicates(insignia, client, collection, tmp_path):
    first, second, third = (photo(mark, seed) for seed, mark in enumerate([ACME, None, None], 11))
    client.teach(collection, first, "view", external_id="first")
    client.teach(collection, encode(ImageOps.scale(first, 0.7), "JPEG"), "view", external_id="small")
    client.teach(collection, ACME.crop((0, 0, 110, 110)), "view", external_id="part")
    client.teach(collection, second, "cat", external_id="cat")
    client.teach(collection, encode(second, "JPEG"), "dog", external_id="dog")
    client.teach(collection, third, external_id="alone")

    write(tmp_path, {"crop.png": encode(first.crop((100, 20, 340, 240)))})
    (answer,) = lines(insignia("search", collection, "crop.png", "--json"))
    assert {each["external_id"] for each in answer["references"]} == {"first", "small", "part"}
    assert "more references" in insignia("search", collection, "crop.png", "--limit", 1).err

    groups = lines(insignia("duplicates", collection, "--json"))
    assert [
        (group["conflict"], [each["external_id"] for each in group["references"]]) for group in groups
    ] == [
        (True, ["cat", "dog"]),
        (False, ["first", "small", "part"]),
    ]
    shown = insignia("duplicates", collection, "--conflicts").out
    assert shown.startswith("2 near copies, with different labels\n") and "first" not in shown
