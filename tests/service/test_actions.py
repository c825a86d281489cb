"""Writes that carry an `action` are undone together, in threads and through Redis."""

from insignia import Client
from tests.service.talk import mark, ok, photo, refused


def test_teaching_editing_and_deleting_are_undone_together(shelf):
    one = shelf.learn(1, label="one", external_id="sku")
    two = shelf.learn(2, label="two", metadata={"price": 1})
    before = shelf.get("/references")
    with Client(shelf.api.url, shelf.api.http.headers.get("authorization", "")[7:] or None) as client:
        client.teach(shelf.name, mark(3), "three", external_id="sku", action="a")
        made = [client.teach(shelf.name, mark(seed), "new", action="a").id for seed in (4, 5)]
        client.edit_reference(shelf.name, two, metadata={"price": 2}, action="a")
        client.delete_reference(shelf.name, two, action="a")
        other = shelf.learn(6, label="in no action")
        assert shelf.sees(photo(1, 2)) == []

        assert client.undo(shelf.name, "a", reference=made[0]).removed == made[:1]
        [action] = client.actions(shelf.name)
        assert (action.id, action.added, action.changed, action.deleted) == ("a", 1, 1, 1)
        undone = client.undo(shelf.name, "a")
    assert (undone.removed, sorted(undone.restored)) == (made[1:], [one, two])
    ok(shelf.request("DELETE", f"/references/{other}"), 204)
    assert shelf.get("/references") == before
    assert sorted(shelf.sees(photo(1, 2))) == ["one", "two"]
    refused(shelf.request("DELETE", "/actions/a"), 404, "nothing to undo")
    refused(shelf.request("DELETE", f"/references/{one}", params={"action": "a b"}), 422, "action")
