"""Keys, the demo, the keyboard, phones, themes, and users' text."""

import pytest
from playwright.sync_api import expect

from tests.console.driving import names_are_legible, photo, teach
from tests.live import Server, wait_for
from tests.pictures import encode, logo

MARKUP = '<img src=x onerror="alert(1)"> & [a/b]?#'


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    flags = "--demo", "--api-key", "secret-1", "--recognize-key", "secret-2"
    with Server(tmp_path_factory.mktemp("keyed") / "data", *flags) as running:
        yield running.wait()


def unlock(console, key):
    console.page.get_by_label("API key").fill(key)
    console.page.keyboard.press("Enter")


def test_the_key_is_asked_for_and_then_the_demos_samples_are_recognised(visit, keyed):
    console = visit(keyed, "demo")
    page = console.page
    page.goto(keyed.url)
    unlock(console, "guess")
    expect(page.get_by_role("alert")).to_contain_text("The key is wrong")
    page.keyboard.press("Escape")
    console.button("Enter the key").click()
    unlock(console, "secret-2")
    page.locator(".samples button").nth(2).click()
    expect(page.locator(".outline")).to_have_count(4)
    page.set_viewport_size({"width": 360, "height": 740})
    wait_for(lambda: names_are_legible(page))
    page.locator(".samples button").first.click()
    expect(page.locator(".frame")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Found")).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.locator(".actions")).to_have_count(0)
    assert "$INSIGNIA_API_KEY" in page.locator("pre").inner_text()
    assert "secret" not in page.content()
    page.get_by_title("clip.webm").click()
    console.job_ended()
    expect(page.locator(".lane", has_text="Ember Coffee")).to_be_visible()
    expect(page.get_by_role("navigation", name="Pages").get_by_role("link")).to_have_text(["Recognise"])
    expect(console.button("Teach from this frame")).to_have_count(0)
    page.goto(f"{keyed.url}/#/c/demo/labels")
    expect(console.heading("Not with this key")).to_be_visible()

    console.button("Forget the key").click()
    unlock(console, "secret-1")
    expect(page.locator(".tile img").first).to_be_visible()
    page.reload()
    expect(page.locator(".tile img").first).to_be_visible()


def test_a_key_is_made_offers_only_what_it_may_do_and_is_ended(visit, keyed):
    admin, reader = visit(keyed), visit(keyed, "demo")
    admin.page.goto(f"{keyed.url}/#/keys")
    unlock(admin, "secret-1")
    admin.button("New key").click()
    admin.dialog.get_by_role("textbox", name="Name").fill("Auditor")
    admin.dialog.get_by_role("radio", name="Read").check()
    admin.dialog.get_by_role("textbox", name="Collections").fill("demo, acme-*")
    admin.button("Make the key").click()
    key = admin.dialog.locator("pre").inner_text()
    admin.button("Close").click()

    reader.page.goto(f"{keyed.url}/#/c/demo/references")
    unlock(reader, key)
    reader.page.locator(".tile").first.click()
    expect(reader.dialog.locator(".details .button")).to_have_text(["Download"])
    expect(reader.button("Save")).to_have_count(0)
    reader.button("Close").click()
    expect(reader.page.locator(".tab")).to_have_text(
        ["Recognise", "Scans", "Learn", "Review", "Labels", "References", "Model", "Collections", "Usage"]
    )
    expect(reader.tab("Model").locator("main button")).to_have_count(0)

    admin.button("End Auditor").click()
    admin.button("End the key").click()
    expect(admin.heading("No keys yet")).to_be_visible()
    reader.page.reload()
    reader.button("Cancel").click()
    expect(reader.page.get_by_text("The key is wrong, or it has been ended.")).to_be_visible()


def test_teaching_a_box_needs_only_the_keyboard(console):
    page = console.open("labels")

    def reach(target, key="Tab"):
        target.wait_for()
        for _ in range(30):
            if target.evaluate("(element) => element === document.activeElement"):
                return
            page.keyboard.press(key)
        pytest.fail(f"{key} never reaches {target}")

    reach(page.get_by_role("link", name="Teach", exact=True))
    page.keyboard.press("Enter")
    reach(console.button("Choose files"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": encode(logo(3, (400, 400)))})
    expect(page.get_by_label("Label", exact=True)).to_be_focused()
    page.keyboard.type("Hooli")
    reach(console.button("Add a box"))
    for key in ("Enter", "ArrowRight", "ArrowRight", "Shift+ArrowDown"):
        page.keyboard.press(key)
    reach(console.button("Teach"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Try it")).to_be_focused()
    [reference] = console.get("/references", label="Hooli")["items"]
    assert reference["boxes"] == [{"label": "Hooli", "x": 108, "y": 100, "width": 200, "height": 204}]


def test_long_and_marked_up_names_stay_text_and_fit_a_phone(visit, server, collection):
    label = MARKUP + "W" * 150
    teach(server, collection, logo(1), label, "<b>mark.png")
    teach(server, collection, logo(2), "שלום")
    console = visit(server, collection, viewport={"width": 360, "height": 740}, has_touch=True)

    def check(shown):
        expect(shown.first).to_be_visible()
        assert page.locator('img[src="x"], b').count() == 0
        overflow = "(all) => all.map((each) => each.scrollWidth - each.clientWidth)"
        assert set(page.locator("html, dialog").evaluate_all(overflow)) == {0}

    page = console.recognize_photo("<b>photo.png")
    check(page.get_by_text(label, exact=True))
    check(page.get_by_text("<b>photo.png", exact=True))
    console.button(f"Why: {label}").click()
    check(console.dialog.get_by_text("<b>mark.png", exact=True))
    console.button("Close").click()
    console.tab("Teach")
    console.hand_over({"<b>" + "W" * 100: encode(photo()[0])})
    check(console.button("Add a box"))
    check(console.tab("References").get_by_text("<b>mark.png", exact=True))
    check(console.tab("Model").get_by_text("Not trained yet"))
    console.tab("Labels").get_by_text(label, exact=True).click()
    check(console.heading(label))
    console.button("Delete").click()
    check(console.heading(f"Delete {label}?"))


def test_the_theme_follows_the_system_until_it_is_switched(visit, server):
    console = visit(server, color_scheme="dark")
    page = console.page

    def dark():
        colour = console.settled().evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page.goto(f"{server.url}/#/collections")
    assert dark()
    console.button("Switch between light and dark").click()
    page.reload()
    assert not dark()
