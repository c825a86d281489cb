"""Several files at once: each is taught as the user chose, and the user hears how it ended."""

from PIL import Image
from playwright.sync_api import expect

from tests.pictures import encode, logo


def files(*names):
    return {f"{name}.png": encode(logo(seed, (120, 120))) for seed, name in enumerate(names, 3)}


def test_the_batchs_choice_replaces_the_label_that_the_page_gave(console):
    page = console.open("labels")
    page.get_by_role("link", name="Acme").click()
    page.get_by_role("link", name="Teach more").click()
    console.heading("Teach").wait_for()
    console.hand_over(files("Texaco", "Yahoo", "stray"))
    expect(page.locator(".chip small")).to_have_text(["Acme"] * 3)
    console.button("Take out stray.png").click()
    console.button("Named after their files").click()
    expect(page.get_by_text("Taught 2 files.")).to_be_visible()
    expect(page.locator(".chip small")).to_have_text(["Texaco", "Yahoo"])
    assert console.labels() == {"Acme": 1, "Globex": 1, "Texaco": 1, "Yahoo": 1}


def test_a_batch_that_is_undone_is_taught_anew_under_the_new_choice(console):
    page = console.open("teach")
    console.hand_over(files("a", "b", "c"))
    for label in ("DLH", "DHL"):
        page.get_by_label("Label", exact=True).fill(label)
        console.button("With this label").click()
        expect(page.get_by_text("3 files taught.")).to_be_visible()
        assert console.labels() == {"Acme": 1, "Globex": 1, label: 3}
        console.button("Undo all").click()

    page.get_by_role("checkbox", name="Counter-example").check()
    console.button("As counter-examples").click()
    expect(page.get_by_text("3 files taught.")).to_be_visible()
    assert console.labels() == {"Acme": 1, "Globex": 1}
    assert len(console.get("/references", background=True)["items"]) == 3


def test_a_box_takes_the_batchs_label_and_a_typed_label_stays(console):
    page = console.open("teach")
    console.hand_over({"boxed.png": encode(logo(7)), **files("typed", "plain")})
    console.button("Add a box").click()
    page.get_by_title("typed.png", exact=True).click()
    page.get_by_label("Label", exact=True).fill("Hooli")
    page.get_by_title("plain.png", exact=True).click()
    console.button("Named after their files").click()
    expect(page.get_by_text("Taught 3 files.")).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "boxed", "Hooli", "plain"}
    [reference] = console.get("/references", label="boxed")["items"]
    assert (len(reference["boxes"]), reference["whole_labels"]) == (1, [])


def test_a_batch_goes_on_when_its_page_is_left_and_can_still_be_undone(console):
    page, held = console.open("teach"), []
    page.route("**/references?create=false*", lambda route: route.continue_() if held else held.append(route))
    console.hand_over(files("a", "b", "c"))
    console.button("Named after their files").click()
    console.tab("Labels")
    held[0].continue_()
    expect(page.get_by_text("Taught 3 files.")).to_be_visible()
    expect(page.get_by_text(f"5 labels in {console.collection}.")).to_be_visible()
    console.tab("Teach")
    expect(console.button("Undo all")).to_be_visible()
    page.reload()
    console.button("Undo: Teach 3 files").click()
    expect(page.get_by_text("Undone: Teach 3 files.")).to_be_visible()
    assert console.labels() == {"Acme": 1, "Globex": 1}


def test_undo_all_leaves_the_batch_before_and_a_reload_asks_first(console):
    page = console.open("teach")
    batch = list(files("a", "b", "c", "d").items())
    for some in (batch[:2], batch[2:]):
        console.hand_over(dict(some))
        console.button("Named after their files").click()
        expect(page.locator(".chip.success, .chip.warning")).to_have_count(batch.index(some[-1]) + 1)
    console.button("Undo all").click()
    expect(page.get_by_role("button", name="d.png, d: waiting")).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "a", "b"}

    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()
    expect(page.locator(".chip")).to_have_count(4)


def test_a_batch_gives_the_first_boxs_label_and_the_metadata_but_overwrites_nothing_typed(console):
    page = console.open("teach")
    console.hand_over(files("boxed", "typed", "plain"))
    for number, label in enumerate(["Hooli", "Initech"], 1):
        console.button("Add a box").click()
        page.get_by_label(f"Label of box {number}").fill(label)
    page.get_by_text("Your own id and metadata").click()
    page.get_by_label("Metadata", exact=True).fill('{"shop": "north"}')

    def taught():
        expect(page.get_by_text("3 files taught.")).to_be_visible()
        listed = console.get("/references", filter="shop:north")["items"]
        console.button("Undo all").click()
        expect(console.button("With this label")).to_be_visible()
        return [each["labels"] for each in listed]

    console.button("With this label").click()
    assert taught() == [["Hooli", "Initech"], ["Hooli"], ["Hooli"]]
    page.get_by_title("typed.png", exact=True).click()
    page.get_by_label("Label", exact=True).fill("Umbrella")
    console.button("With this label").click()
    assert taught() == [["Hooli", "Initech"], ["Umbrella"], ["Umbrella"]]
    page.get_by_title("boxed.png", exact=True).click()
    page.get_by_label("Label of box 1").wait_for()
    console.button("With this label").click()
    assert taught() == [["Hooli", "Initech"], ["Umbrella"], ["Hooli"]]


def test_a_batch_goes_on_past_a_refused_file(console):
    page = console.open("teach")
    blank = encode(Image.new("RGB", (200, 200), "white"))
    console.hand_over(
        {"Hooli.png": encode(logo(3)), "blank.png": blank, "Umbrella v1.2.png": encode(logo(4))}
    )
    console.button("Named after their files").click()
    expect(page.get_by_text("Taught 2 of 3 files.")).to_be_visible()
    url = f"/v1/collections/{console.collection}/references"
    refusal = console.server.http.post(url, files={"file": blank}, data={"label": "blank"})
    expect(page.get_by_role("alert")).to_have_text(refusal.json()["detail"])
    assert set(console.labels()) == {"Acme", "Globex", "Hooli", "Umbrella v1.2"}
