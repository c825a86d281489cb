"""A sync says what it will do, and does it only when that is confirmed."""

from playwright.sync_api import expect

from tests.console.driving import teach, zipped
from tests.pictures import encode, logo


def test_a_sync_shows_its_plan_first(console):
    teach(console.server, console.collection, logo(3, (120, 120)), "Old", external_id="<b>gone</b>")
    files = {"list.csv": "path,label,external_id\na.png,New,sku-1\n", "a.png": encode(logo(4, (120, 120)))}
    page = console.open("teach")
    console.hand_over({"shop.zip": zipped(files)})
    console.button("Compare with the collection").click()
    expect(console.dialog).to_contain_text("It would add 1, change 0 and delete 0")
    page.get_by_label("Sync: also delete").check()
    console.button("Import").click()
    plan = page.get_by_role("dialog", name="Sync with shop.zip?")
    expect(plan.get_by_text("<b>gone</b>")).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "Old"}
    console.button("Sync", plan).click()
    expect(page.get_by_text("Taught 1 reference; deleted 1.")).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "New"}
