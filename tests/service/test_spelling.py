"""A field that its route does not have is refused, with the nearest name."""

from tests.service.talk import Shelf, mark, ok, photo, refused


def test_the_nearest_name_is_given_and_nothing_is_done(server, collection):
    shelf = Shelf(server, collection)
    refused(shelf.teach(1, lable="one"), 422, "lable", "Did you mean label?")
    refused(shelf.teach(1, label="one", create="false"), 422, "Put ?create= in the URL")
    refused(shelf.request("GET"), 404)
    shelf.learn(1, label="one", **{"label_metadata.price": "3"})
    for wrong, right in (("treshold", "threshold"), ("filters", "filter"), ("LIMIT", "limit")):
        refused(shelf.ask(photo(1), **{wrong: "1"}), 422, wrong, f"Did you mean {right}?")
    for method in ("PUT", "PATCH"):
        refused(shelf.request(method, json={"treshold": 0.7}), 422, "Did you mean threshold?")
    files = {"file": mark(1)}
    refused(shelf.request("POST", "/references?label=two", files=files), 422, "it is a form field")
    refused(shelf.request("POST", "/recognize", files=files, data={"label": "x"}), 422, "Put ?label=")
    refused(shelf.request("POST", "/search", files={"files": mark(1)}), 422, "Did you mean file?")
    assert ok(shelf.request("POST", "/recognize", files=files))["labels"]


def test_every_route_refuses_unknown_fields(server):
    for template, operations in ok(server.http.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items() if template.startswith("/v1") else ():
            path = template.replace("{", "").replace("}", "")
            is_form = "multipart/form-data" in operation.get("requestBody", {}).get("content", ())
            body = {"files": {"file": b"x"}} if is_form else {}
            refused(server.http.request(method, path, params={"zzz": 1}, **body), 422, "zzz: there is no")
            if is_form:
                refused(server.http.request(method, path, data={"zzz": 1}, **body), 422, "no such form field")
