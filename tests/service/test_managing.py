import pytest

from tests.service.talk import archive, mark, ok, photo, refused


def test_a_collection_is_created_listed_and_removed(shelf):
    settings = {"features": "dense-sift", "encoding": "vlad"}
    created = ok(shelf.request("PUT", json=settings), 201)
    assert created.items() >= settings.items()
    assert ok(shelf.request("PUT", json=settings), 200) == created
    refused(shelf.request("PUT", json={"features": "sift"}), 409, "dense-sift")
    assert created in ok(shelf.api.http.get("/v1/collections", params={"limit": 1000}))["items"]
    ok(shelf.request("DELETE"), 204)
    refused(shelf.request("DELETE"), 404, shelf.name)


def test_a_collection_made_again_has_forgotten_everything(shelf):
    shelf.learn(1, label="old")
    assert shelf.sees(photo(1)) == ["old"]
    ok(shelf.request("DELETE"), 204)
    shelf.learn(2, label="new")
    assert shelf.sees(photo(1, 2)) == ["new"]


def test_mistakes_are_named(shelf):
    refused(shelf.request("PUT", json={"features": "surf"}), 422, "features", "dense-sift")
    refused(shelf.request("PUT", data={"features": "sift"}), 422, "Content-Type")
    refused(shelf.request("PUT", content="{", headers={"Content-Type": "application/json"}), 422, "JSON")
    refused(shelf.api.http.put("/v1/collections/-a b"), 422, "name")
    refused(shelf.request("POST"), 405, "DELETE, GET, PATCH, PUT")
    refused(shelf.request("GET", "/nothing"), 404, "/docs")
    refused(shelf.api.http.get("/v1/jobs/none"), 404, "job")


@pytest.mark.parametrize("path", ["/references", "/labels"])
def test_lists_come_in_pages(known, path):
    first = known.get(path, limit=1)
    second = known.get(path, limit=1, cursor=first["next"])
    assert second["next"] is None
    assert first["items"] + second["items"] == known.get(path)["items"]
    refused(known.request("GET", path, params={"limit": 1001}), 422, "--max-page-size")


def test_labels_are_renamed_merged_and_removed(shelf):
    shelf.learn(1, label="one")
    shelf.learn(2, label="two")
    one = f"/labels/{shelf.label_id('one')}"
    assert ok(shelf.request("PATCH", one, json={"name": "a/b"}))["name"] == "a/b"
    assert shelf.sees(photo(1)) == ["a/b"]
    merged = ok(shelf.request("PATCH", one, json={"name": "two"}))
    assert merged["references"] == 2 and shelf.get("/labels")["items"] == [merged]
    assert shelf.sees(photo(1)) == ["two"]
    ok(shelf.request("DELETE", f"/labels/{merged['id']}"), 204)
    assert shelf.sees(photo(1, 2), threshold=0) == [] and shelf.get()["references"] == 0


def test_an_archive_is_imported_by_a_job(shelf):
    files = {"one/a.png": mark(1), "two/b.png": mark(2), "two/broken.png": mark(3)[:500]}
    job = shelf.api.finished(ok(shelf.send_archive(archive(files)), 202))
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert [skipped["path"] for skipped in job["result"]["skipped"]] == ["two/broken.png"]
    assert sorted(shelf.sees(photo(1, 2))) == ["one", "two"]
    assert ok(shelf.api.http.get("/v1/jobs", params={"collection": shelf.name}))["items"] == [job]
    refused(shelf.send_archive(mark(1)), 415, "zip")


def test_a_job_is_cancelled(shelf):
    files = {f"label {i}/a.png": mark(1) + bytes(i) for i in range(200)}
    job = ok(shelf.send_archive(archive(files)), 202)
    ok(shelf.api.http.delete(f"/v1/jobs/{job['id']}"))
    assert shelf.api.finished(job)["status"] == "cancelled"


def test_a_job_that_cannot_be_done_says_why(shelf):
    refused(shelf.request("POST", "/train"), 404, shelf.name)
    ok(shelf.request("PUT"), 201)
    refused(shelf.request("POST", "/prune", json={}), 422, "atoms")
    job = shelf.api.finished(ok(shelf.request("POST", "/train"), 202))
    assert job["status"] == "failed" and "label" in job["error"]
