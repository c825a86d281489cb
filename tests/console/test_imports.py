"""Folders and zips: their labels are shown first, and each job says what became of which file."""

import re

from playwright.sync_api import expect

from tests.console.driving import teach, zipped
from tests.live import wait_for
from tests.pictures import encode, logo


def mark(seed):
    return encode(logo(seed, (120, 120)), "JPEG")


def folder(path, files):
    for name, data in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)
    return path


def test_a_folder_of_label_folders(console, tmp_path):
    files = {"Hooli/a.jpg": mark(3), "株式会社/b.jpg": mark(4), "Hooli/cut.png": b"\x89PNG"}
    page = console.open("teach")
    console.choose("Choose a folder", folder(tmp_path / "brands", files | {"Hooli/.DS_Store": b"0"}))
    expect(page.locator(".made .label")).to_have_text(["Hooli 2", "株式会社 1"])
    console.button("Import").click()
    expect(page.get_by_text("Taught 2 references; skipped 1.")).to_be_visible()
    expect(page.get_by_role("cell", name="Hooli/cut.png").first).to_be_visible()
    assert set(console.labels()) == {"Acme", "Globex", "Hooli", "株式会社"}


def test_one_labels_folder_keeps_its_name_unless_another_is_given(console, tmp_path):
    files = {name: mark(seed) for seed, name in enumerate(["1.jpg", "2.jpg", "3.jpg", "old/3.jpg"], 3)}
    page = console.open("teach")
    for label in ("", "Alphabet"):
        console.choose("Choose a folder", folder(tmp_path / "Google", files))
        expect(page.locator(".made .label")).to_have_text(["Google 4"])
        page.get_by_label("One label for all its files").fill(label)
        console.button("Import").click()
        expect(console.dialog).to_be_hidden()
        expect(page.get_by_text("Taught 4 references.")).to_be_visible()
    assert console.labels() == {"Acme": 1, "Globex": 1, "Google": 4, "Alphabet": 4}


def test_a_zips_names_and_its_list_have_each_their_encoding(console):
    archive = zipped({"list.csv": "path,label\nMüller.jpg,Café\n".encode("cp1252"), "M_ller.jpg": mark(5)})
    page = console.open("teach")
    console.hand_over({"old.zip": archive.replace(b"M_ller", "Müller".encode("cp437"))})
    page.get_by_text("Not in UTF-8?").click()
    page.get_by_label("The list's encoding").select_option("cp1252")
    page.get_by_label("The zip encoding").select_option("cp437")
    console.button("Import").click()
    expect(page.get_by_text("Taught 1 reference.")).to_be_visible()
    assert [each["filename"] for each in console.get("/references", label="Café")["items"]] == ["Müller.jpg"]


def test_each_of_several_zips_is_named_and_a_bad_one_stops_no_other(console):
    page = console.open("teach")
    loose, good = zipped({"a.jpg": mark(3)}), zipped({"Hooli/a.jpg": mark(4)})
    console.hand_over({"cut.zip": good[:100], "loose.zip": loose, "good.zip": good})
    expect(page.get_by_label("loose.zip")).to_contain_text("1 file in no label's folder will be skipped")
    console.button("Import").click()
    expect(page.get_by_text("Not imported: cut.zip.")).to_be_visible()
    expect(page.get_by_label("cut.zip").get_by_role("alert")).to_contain_text("not a zip")
    console.button("Cancel", console.dialog).click()
    expect(page.locator(".card", has_text="Import of good.zip")).to_contain_text("Taught 1 reference.")
    nothing = page.locator(".card", has_text="Import of loose.zip")
    expect(nothing.locator(".badge")).to_have_text("failed")
    expect(nothing.get_by_role("row", name="a.jpg")).to_contain_text("label")
    assert "--" not in nothing.inner_text()


def test_a_cancelled_import_says_what_it_kept_and_goes_with_its_collection(console, tmp_path):
    (tmp_path / "many.zip").write_bytes(zipped(dict.fromkeys((f"{n}/a.jpg" for n in range(3000)), mark(3))))
    page = console.open("teach")
    console.choose("Choose files", tmp_path / "many.zip")
    console.button("Import").click()
    progress = page.get_by_text(re.compile(r"[1-9][\d,]* of 3,000 files")).inner_text()
    console.button("Cancel").click()

    def first_number(text):
        return int(re.search(r"(\d+) (of|ref)", text.replace(",", ""))[1])

    outcome = page.get_by_text("not reached")
    wait_for(lambda: first_number(outcome.inner_text()) == console.get()["references"] - 2)
    assert first_number(progress) <= first_number(outcome.inner_text())

    console.send("DELETE")
    teach(console.server, console.collection, logo(1), "Acme")
    with page.expect_response("**/v1/jobs?*") as listed:
        page.reload()
    assert listed.value.json()["items"] == []
