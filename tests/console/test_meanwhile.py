"""What changes behind an open page: another tab edits, or the service goes away and comes back."""

from playwright.sync_api import expect

from tests.console.driving import photo
from tests.live import wait_for
from tests.pictures import encode, logo


def rename(console, old, new):
    [label] = console.get("/labels", search=old)["items"]
    console.send("PATCH", f"/labels/{label['id']}", json={"name": new})


def test_saving_a_reference_never_brings_an_old_label_back(console):
    page = console.open("references")
    tile = page.locator(".tile", has_text="Acme")
    tile.wait_for()
    rename(console, "Acme", "Acme 2")
    tile.click()
    expect(page.get_by_label("Label", exact=True)).to_have_value("Acme 2")

    rename(console, "Acme", "Acme 3")
    console.button("Save").click()
    expect(tile).to_contain_text("Acme 3")
    expect(tile).to_be_focused()

    tile.click()
    console.button("Add a box").click()
    rename(console, "Acme", "Acme 4")
    console.button("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere, and is now “Acme 4”")
    assert console.labels() == {"Acme 4": 1, "Globex": 1}


def test_teaching_does_not_make_a_deleted_collection_anew(console):
    page = console.open("teach")
    console.hand_over({"a.png": encode(logo(3))})
    page.get_by_label("Label", exact=True).fill("Hooli")
    console.send("DELETE")
    console.button("Teach").click()
    expect(page.get_by_role("alert")).to_have_text(
        f"There is no collection named '{console.collection}'. It may have been deleted."
    )
    assert console.get()["status"] == 404


def test_a_save_that_fails_after_its_dialog_was_closed_is_reported(console):
    page, held = console.open("references"), []
    page.locator(".tile", has_text="Acme").click()
    page.get_by_label("Label", exact=True).fill("x" * 300)
    page.route("**/references/*", lambda route: route.continue_() if held else held.append(route))
    console.button("Save").click()
    console.button("Close").click()
    held[0].continue_()
    expect(page.get_by_role("alert")).to_contain_text("200")


def test_the_notice_of_an_outage_ends_with_it(console):
    page = console.open("recognize")
    page.context.set_offline(True)
    console.hand_over({"photo.png": encode(photo()[0])})
    expect(page.get_by_role("alert")).to_contain_text("The service did not answer")
    page.context.set_offline(False)
    expect(console.found).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_frozen_service_is_given_up_but_a_slow_answer_is_not(console):
    console.page.clock.install()
    page = console.open("recognize")
    page.route("**/recognize?*", lambda _: None)
    with page.expect_request("**/recognize?*"):
        console.hand_over({"photo.png": encode(photo()[0])})
    for _ in range(12):
        with page.expect_event("requestfinished", lambda request: request.url.endswith("/healthz")):
            page.clock.run_for(4000)
    expect(page.get_by_text("Recognising…").first).to_be_visible()

    page.route("**/*", lambda _: None)
    # In steps: the page may still be reading the last reply, and sets its next timer only then.
    wait_for(lambda: page.clock.run_for(10_000) or page.get_by_role("alert").count())
    expect(page.get_by_role("alert")).to_contain_text("The service did not answer")
