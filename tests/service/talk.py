"""Short ways to say things to the API, over plain HTTP so that the wire names are tested too."""

import io
import json
import zipfile
from functools import cache

from tests import pictures

SIDE = 160


@cache
def mark(seed):
    return pictures.encode(pictures.logo(seed, (SIDE, SIDE)))


def scene(*seeds):
    """Clutter with these logos in a row, and their boxes."""
    image = pictures.clutter(0, (200 * max(2, len(seeds)), 260))
    logos = [pictures.logo(seed, (SIDE, SIDE)) for seed in seeds]
    return image, [pictures.paste(image, logo, (100 + 200 * i, 110)) for i, logo in enumerate(logos)]


@cache
def photo(*seeds):
    return pictures.encode(scene(*seeds)[0], "JPEG")


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as writing:
        for name, data in files.items():
            writing.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, *words):
    """Asserts a problem document whose detail has these words."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["title"]
    assert all(word in problem["detail"] for word in words), problem["detail"]


class Shelf:
    """One collection of one server."""

    def __init__(self, api, name):
        self.api, self.name, self.path = api, name, f"/v1/collections/{name}"

    def request(self, method, path="", **options):
        return self.api.http.request(method, self.path + path, **options)

    def get(self, path="", **params):
        return ok(self.request("GET", path, params=params))

    def teach(self, image, filename="mark.png", **fields):
        """`image` is bytes, or the seed of a logo."""
        for name in fields.keys() & {"boxes", "metadata"}:
            if not isinstance(fields[name], str):
                fields[name] = json.dumps(fields[name])
        data = mark(image) if isinstance(image, int) else image
        return self.request("POST", "/references", data=fields, files={"file": (filename, data)})

    def learn(self, image, **fields):
        return ok(self.teach(image, **fields), 201)["id"]

    def ask(self, data, headers=None, **params):
        return self.request("POST", "/recognize", content=data, headers=headers, params=params)

    def sees(self, data, **params):
        return [found["label"] for found in ok(self.ask(data, **params))["labels"]]

    def send_archive(self, data):
        return self.request("POST", "/imports", files={"file": ("all.zip", data)})

    def label_id(self, name):
        return next(label["id"] for label in self.get("/labels")["items"] if label["name"] == name)
