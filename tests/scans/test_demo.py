"""The demo's clip and its crowded photo show what they are meant to."""

import pytest

pytest.importorskip("av")

from tests.scans import clips


def test_the_clip_is_scanned_and_the_shelf_is_counted(start_server):
    with clips.connect(start_server("--demo")) as client:
        (name,) = client.demo_videos()
        found = client.scan_results(client.wait(client.scan("demo", client.demo_video(name)), timeout=300))
        shelf = client.recognize("demo", client.demo_photo("shelf.jpg"))
    assert found.cuts == [2.4, 3.4, 5.4] and len(found.labels) == 4
    assert not any(each.start < 3.4 and each.end > 2.4 for label in found.labels for each in label.segments)
    assert {each.label: len(each.boxes) for each in shelf.labels} == {
        "Ember Coffee": 34,
        "Northwind Freight": 47,
    }
