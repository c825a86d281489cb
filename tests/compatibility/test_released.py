"""Programs that were written against a release keep working: see `surface.py` for the records."""

import copy
import json
import pkgutil
from pathlib import Path

import pytest

from tests.compatibility import breaks, surface

RELEASES = sorted((Path(__file__).parent / "released").iterdir())
RECOGNIZE = "/v1/collections/{name}/recognize"
# Differences that no program of that release can notice, each with the reason.
HARMLESS = {
    # It is the collection's, which is 0.5 until it is set.
    f"POST {RECOGNIZE} parameters.threshold changed its default",
    "recognize --threshold changed its default",
    # It is the service's, which is still 10 for a photo.
    "recognize --limit changed its default",
    # One file is still taken.
    "scan 1 changed its many",
}
# Differences that users gain from. Each has an upgrade step in CHANGELOG.md.
ANNOUNCED = (
    ".truncated[] changed its values",
    "scan --limit changed its default",
    "duplicates --threshold changed its default",
    "insignia.duplicates:find changed the default of threshold",
)


def unexplained(found):
    return {each for each in found if not each.endswith(ANNOUNCED)} - HARMLESS


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request):
    return lambda name: json.loads((request.param / f"{name}.json").read_text())


@pytest.fixture(scope="module")
def document():
    return surface.openapi()


def test_the_routes(released, document):
    assert not unexplained(breaks.Documents(released("openapi"), document).breaks())


def test_the_command_line(released):
    assert not unexplained(breaks.of_commands(released("commands"), surface.commands()))


def test_the_package(released):
    found = set()
    for path, old in released("package").items():
        try:
            value = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            found.add(f"{path} is gone")
            continue
        if old is not None:
            found.update(
                f"{path} {each}" for each in breaks.of_signature(old, surface.signature(value) or [])
            )
    assert not unexplained(found)


def models(document):
    return document["components"]["schemas"]


@pytest.mark.parametrize(
    ("harm", "noticed"),
    [
        (lambda new: new["paths"].pop(RECOGNIZE), "recognize is gone"),
        (lambda new: models(new)["Box"]["properties"].pop("polygon"), "boxes[].polygon is gone"),
        (lambda new: models(new)["Box"]["properties"]["x"].update(type="string"), "x may now be string"),
        (lambda new: models(new)["Job"]["properties"]["status"]["enum"].append("x"), "changed its values"),
        (lambda new: models(new)["TrainOptions"].update(required=["mirror"]), "mirror is now required"),
        (
            lambda new: models(new)["LabelEdit"]["properties"]["name"].update(anyOf=[{"type": "null"}]),
            "takes",
        ),
        (
            lambda new: new["paths"]["/v1/jobs/{id}"]["get"]["parameters"][0]["schema"].update(maxLength=9),
            "tight",
        ),
    ],
)
def test_a_break_of_a_route_is_noticed(document, harm, noticed):
    harmed = copy.deepcopy(document)
    harm(harmed)
    assert any(noticed in each for each in breaks.Documents(document, harmed).breaks())


@pytest.mark.parametrize(
    ("new", "noticed"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, []),
        (lambda a, c=2, b=1: 0, ["moved b"]),
        (lambda a, b=2: 0, ["changed the default of b"]),
        (lambda first, b=1: 0, ["lost a", "needs first"]),
    ],
)
def test_a_break_of_a_signature_is_noticed(new, noticed):
    assert list(breaks.of_signature(surface.signature(lambda a, b=1: 0), surface.signature(new))) == noticed
