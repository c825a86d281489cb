"""The Learn page."""

from playwright.sync_api import expect

from tests.self_training.test_job import photo


def test_photos_are_learned_from_struck_out_and_undone(console):
    page = console.open("learn")
    expect(page.get_by_text("Nothing learned yet")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        console.button("Choose files").click()
    files = [{"name": f"{a}.jpg", "mimeType": "image/jpeg", "buffer": photo(a, a)} for a in (20, 45, 70)]
    chooser.value.set_files(files)
    expect(page.get_by_text("Learned 3 references of 1 label from 3 photos.")).to_be_visible()
    expect(page.locator(".crops img")).to_have_count(3)

    least_sure = console.get("/learn")["items"][0]["references"][0]["id"]
    console.button("Strike out this crop of Acme").first.click()
    expect(page.locator(".struck")).to_have_count(1)
    left = [each["id"] for each in console.get("/references", learned=True)["items"]]
    assert len(left) == 2 and least_sure not in left

    console.button("Undo all").click()
    console.button("Delete", console.dialog).click()
    expect(page.get_by_text("Nothing learned yet")).to_be_visible()
    assert console.get()["references"] == 2
