"""The Python client, against a live service. Overload is played by a stand-in transport."""

import asyncio
import io
import re

import httpx
import numpy as np
import pytest
from PIL import Image

from insignia import AsyncClient, Client, Result, errors
from insignia.routes import Routes
from tests.client.files import BOX, HOSTILE, MARKS, photo, small, zipped
from tests.pictures import encode

PHOTO = photo(MARKS[HOSTILE])


def test_every_kind_of_input_gives_the_same_answer(client, marks, tmp_path):
    data, path = encode(PHOTO), tmp_path / "photo.txt"
    path.write_bytes(data)
    forms = [data, path, str(path), io.BytesIO(data), PHOTO, np.asarray(PHOTO), np.asarray(PHOTO) / 255]
    first, *rest = (client.recognize(marks, form, saliency=False).labels for form in forms)
    assert [each.label for each in first] == [HOSTILE]
    assert all(labels == first for labels in rest)
    with pytest.raises(errors.Invalid, match="channels last"):
        client.recognize(marks, np.zeros((3, 50, 50)))


def test_a_result_gives_its_saliency_and_draws_itself(client, marks):
    result = client.recognize(marks, PHOTO)
    saliency, (x, y, width, height) = result.saliency(HOSTILE), BOX
    assert saliency.shape == (PHOTO.height, PHOTO.width) and 0.5 < saliency.max() <= 1
    assert saliency[y : y + height, x : x + width].sum() > 0.6 * saliency.sum()
    changed = np.any(np.asarray(Image.open(io.BytesIO(result._repr_png_()))) != np.asarray(PHOTO), axis=2)
    assert changed[y : y + height, x : x + width].mean() > 0.5 > changed[:, : x // 2].mean()
    with pytest.raises(KeyError):
        result.saliency("Acme")


def test_a_sounds_result_is_drawn_as_a_timeline():
    heard = {"label": "Owl", "score": 0.9, "segments": [{"start": 5, "end": 10, "score": 0.9}]}
    drawn = np.asarray(Result.model_validate({"duration": 10, "method": "snn", "labels": [heard]}).draw())
    framed = (drawn[49] == (52, 235, 170)).all(axis=1).nonzero()[0] / drawn.shape[1]
    assert (framed.min(), framed.max()) == pytest.approx((0.5, 1), abs=0.03)


def test_a_collection_from_its_start_to_its_end(client, collection):
    assert client.create_collection(collection).references == 0
    box = {"label": "B", "x": np.int64(2), "y": np.float32(2), "width": 60, "height": 60}
    ids = [
        client.teach(collection, small(1), ["A", HOSTILE], metadata={"sku": 1}, filename='a"\n.png').id,
        client.teach(collection, small(2), boxes=[box]).id,
        client.teach(collection, small(3), background=True).id,
    ]
    assert sorted(each.id for each in client.references(collection, page_size=1)) == sorted(ids)
    assert [each.id for each in client.references(collection, label=HOSTILE)] == ids[:1]
    assert client.reference_file(collection, ids[1]) == small(2)
    assert Image.open(io.BytesIO(client.thumbnail(collection, ids[1], 32))).size == (32, 32)
    edited = client.edit_reference(collection, ids[0], label="A")
    assert (edited.labels, edited.metadata) == (["A"], {"sku": 1})

    labels = {each.name: each.id for each in client.labels(collection, page_size=1)}
    merged = client.rename_label(collection, labels["B"], "A")
    assert client.label(collection, merged.id).references == 2
    client.delete_label(collection, merged.id)
    client.delete_reference(collection, ids[2])
    assert [each.references for each in client.collections() if each.name == collection] == [0]
    client.delete_collection(collection)
    with pytest.raises(errors.NotFound, match=collection):
        client.collection(collection)


def test_waiting_for_jobs(client, collection):
    seen = []
    job = client.wait(
        client.import_archive(collection, zipped({"A/a.png": small(1)})), on_progress=seen.append
    )
    assert (job.result["imported"], seen[-1].progress) == (1, 1)
    with pytest.raises(errors.JobFailed, match="no files"):
        client.wait(client.import_archive(collection, zipped({".DS_Store": ""})))
    assert [each.status for each in client.jobs(collection)] == ["failed", "succeeded"]


def test_the_async_twin(server, marks):
    async def main():
        async with AsyncClient(server.url, trust_env=False) as client:
            results = await asyncio.gather(*(client.recognize(marks, photo(mark)) for mark in MARKS.values()))
            assert [result.best.label for result in results] == list(MARKS)
            assert {each.name async for each in client.labels(marks, page_size=1)} == set(MARKS)
            with pytest.raises(errors.Conflict):
                await client.recognize(marks, PHOTO, method="snn")

    asyncio.run(main())


def test_every_route_has_a_method(server):
    asked = set()

    def note(request):
        asked.add(f"{request.method} {request.url.path}")
        return httpx.Response(404)

    client = Client("http://stand-in", transport=httpx.MockTransport(note))
    for name in (name for name in dir(Routes) if not name.startswith("_") and name != "url"):
        code = getattr(Routes, name)
        required = code.__code__.co_varnames[1 : code.__code__.co_argcount - len(code.__defaults__ or ())]
        with pytest.raises(errors.NotFound):
            list(getattr(client, name)(*(b"x" if each in ("file", "archive") else "x" for each in required)))
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = {f"{verb.upper()} {re.sub('{.*?}', 'x', path)}" for path in paths for verb in paths[path]}
    assert routes <= asked


def test_a_503_is_tried_again_with_the_same_body(monkeypatch):
    pauses, bodies = [], []
    monkeypatch.setattr("insignia.client.time.sleep", pauses.append)

    def busy(request):
        bodies.append(request.read())
        if len(bodies) == 3:
            return httpx.Response(201, json={"id": "1", "labels": ["A"], "descriptors": 5})
        return httpx.Response(
            503, headers={"Retry-After": "2"}, json={"title": "", "status": 503, "detail": "Busy."}
        )

    client = Client("http://stand-in", transport=httpx.MockTransport(busy), retries=2)
    assert client.teach("logos", io.BytesIO(b"picture"), "A").id == "1"
    assert len(set(bodies)) == 1 and 2 <= pauses[0] < pauses[1]
    with pytest.raises(errors.Unavailable, match="Busy"):
        client.health()
    assert len(bodies) == 6


def test_a_name_stays_one_segment_of_the_path(client, marks):
    with pytest.raises(errors.NotFound):
        client.delete_reference(marks, "..")
    assert client.collection(marks).references == 2


def test_a_service_that_is_down_is_named_without_its_password(nobody):
    with pytest.raises(errors.Unreachable, match=f"No answer from http://{nobody} "):
        Client(f"http://me:secret@{nobody}", trust_env=False).health()
