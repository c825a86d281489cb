"""Keeping a collection in step with its list, from the command line and over HTTP."""

import json
import re
import shlex
import zipfile
from pathlib import Path

import pytest

from insignia import Client, bulk, datasets
from insignia.errors import JobFailed, NotFound
from insignia.models import ImportResult
from tests.client.files import small, write, zipped

HEADER = "path,label,external_id,label_external_id,label_metadata.price,metadata.shop,x,y,width,height\n"
FILES = {f"{seed}.png": small(seed) for seed in range(10)}
FIRST = [f"{seed}.png,Thing {seed},sku-{seed},id-{seed},{seed},north" for seed in range(8)]
SECOND = [
    "0.png,Thing 1,sku-0,id-0,0,north",  # Two labels swap their names.
    "1.png,Thing 0,sku-1,id-1,1,north",
    "2.png,Thing 2,sku-2,id-2,,south",  # The metadata changes, and the label's goes.
    "8.png,Thing 3,sku-3,id-3,3,north",  # The picture changes.
    "4.png,Thing 4,sku-4,id-4,4,north,8,8,48,48",  # It gets a box.
    "5.png,Thing 4,sku-5,id-4,,north",  # It moves to another label, and its own goes.
    "9.png,Thing 9,sku-9,id-9,9,north",  # It is new, and sku-6 has left.
    "renamed.png,Thing 7,sku-7,id-7,7,north",
]


def catalogue(rows):
    return FILES | {"renamed.png": FILES["7.png"], "list.csv": HEADER + "\n".join(rows)}


def contents(client, collection):
    own = {"id", "created_at"}
    references = {each.external_id: each.model_dump(exclude=own) for each in client.references(collection)}
    return references, [(each.name, each.external_id, each.metadata) for each in client.labels(collection)]


@pytest.fixture(params=["command", "HTTP"])
def sync(request, client, insignia, collection, tmp_path):
    """Syncs the collection with these rows, and gives the result or the refusal's text."""

    def by_command(rows, dry_run=False, max_deletions=None):
        flags = ["--dry-run"] * dry_run + ["--max-deletions", max_deletions] * bool(max_deletions)
        run = insignia("import", collection, write(tmp_path, catalogue(rows)), "--sync", "--json", *flags)
        return ImportResult(**json.loads(run.out)) if run.out else run.err

    def by_http(rows, **options):
        job = client.import_archive(collection, zipped(catalogue(rows)), sync=True, **options)
        try:
            return ImportResult(**client.wait(job).result)
        except JobFailed as failure:
            return failure.detail

    return by_command if request.param == "command" else by_http


@pytest.fixture(scope="module")
def fresh(client):
    """What the second list makes of an empty collection."""
    client.wait(client.import_archive("sync-fresh", zipped(catalogue(SECOND))))
    return contents(client, "sync-fresh")


def test_a_sync_does_what_its_dry_run_said_and_ends_equal_to_a_fresh_import(client, collection, sync, fresh):
    sync(FIRST)
    before, preview = contents(client, collection), sync(SECOND, dry_run=True)
    assert contents(client, collection) == before
    assert preview.changes == {
        "add": ["sku-9"],
        "change": ["sku-3", "sku-2", "sku-4", "sku-5", "sku-7"],
        "delete": ["sku-6"],
        "rename": ["Thing 0 to Thing 1", "Thing 1 to Thing 0"],
    }
    for result in preview, sync(SECOND):
        counts = result.imported, result.existing, result.replaced, result.edited, result.deleted
        assert (counts, result.edited_labels) == ((6, 2, 5, 4, 1), 4)
    assert contents(client, collection) == fresh
    again = sync(SECOND)
    assert (again.imported, again.existing, again.deleted, again.edited_labels) == (0, 8, 0, 0)


def test_a_sync_deletes_only_what_has_surely_left(client, collection, sync):
    sync(FIRST)
    client.teach(collection, FILES["0.png"], "A correction")
    before = contents(client, collection)
    assert "would delete 6 of the 8" in sync(FIRST[:2])
    assert "No row has both a file and an external_id" in sync(["0.png,Thing 0"])
    assert "Nothing is deleted" in sync([*FIRST[:6], "6.png"]).warnings[-1]
    failing = [
        FIRST[0].replace("0.png", "gone.png"),
        FIRST[1] + ",n/a,0,9,9",
        FIRST[2].replace("Thing 2", "Thing, 2") + ",,,,9",
        FIRST[3].replace("north", "south") + ",900,900,9,9",
    ]
    result = sync([*failing, *FIRST[4:]])
    assert (len(result.skipped), result.imported, result.deleted) == (4, 0, 0)
    assert contents(client, collection) == before
    assert sync(FIRST[:2], max_deletions=6).deleted == 6
    assert set(contents(client, collection)[0]) == {"sku-0", "sku-1", None}


def test_only_changed_files_are_sent_and_a_broken_off_sync_goes_on(
    client, collection, fresh, tmp_path, monkeypatch
):
    def run(rows):
        with datasets.read(write(tmp_path, catalogue(rows))) as dataset:
            bulk.sync_dataset(client, collection, bulk.compare(client, collection, dataset, sync=True))

    def send(self, name, archive):
        if len(parts) == allowed:
            raise KeyboardInterrupt
        parts.append([path.partition("-")[2] for path in zipfile.ZipFile(archive).namelist()[:-1]])
        archive.seek(0)
        job = import_archive(name, archive)
        client.wait(job)
        return job

    client.create_collection(collection)
    run(FIRST)
    parts, import_archive = [], client.import_archive
    monkeypatch.setattr(bulk, "_PART_FILES", 3)
    monkeypatch.setattr(Client, "import_archive", send)
    for allowed in 1, 2:  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            run(SECOND)
        assert "sku-6" in contents(client, collection)[0]
    allowed = None
    run(SECOND)
    assert contents(client, collection) == fresh
    assert [name for part in parts for name in part] == ["8.png", "9.png"]


def test_the_nightly_recipe(client, insignia, collection, tmp_path):
    recipe = (Path(__file__).parents[2] / "docs/recipes/nightly-sync.md").read_text()
    listed = re.search(r"```csv\n(.*?)```", recipe, re.DOTALL)[1]
    pictures = zip(re.findall(r"^\S+\.png", listed, re.MULTILINE), FILES.values(), strict=False)
    write(tmp_path, {"catalogue.csv": listed, **dict(pictures)})
    commands = re.findall(r"^insignia import range ([^>\n]*)", recipe, re.MULTILINE)
    preview, first, nightly = (insignia("import", collection, *shlex.split(each)).out for each in commands)
    assert "Would add 3, change 0, delete 0" in preview and "3 references of 2 labels" in first
    assert json.loads(nightly)["existing"] == 3
    found = client.recognize(collection, FILES["1.png"]).best
    assert (found.label, found.external_id, found.metadata) == ("Green tea", "4711", {"price": "3.50"})


def test_a_dry_run_creates_no_collection(client, collection):
    with pytest.raises(NotFound):
        client.import_archive(collection, zipped(catalogue(FIRST)), dry_run=True)


def test_a_job_names_only_so_many_skipped_rows_and_counts_the_others(client, collection):
    rows = "path,label\n0.png,A\n" + "".join(f"gone-{number}.png,A\n" for number in range(2500))
    job = client.wait(client.import_archive(collection, zipped({"0.png": small(0), "list.csv": rows})))
    (listed,) = client.jobs(collection)
    counts = [(len(each.result["skipped"]), each.result["more_skipped"]) for each in (job, listed)]
    assert counts == [(2000, 500), (10, 2490)]
