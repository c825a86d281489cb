"""A store of every format that was ever released still opens, answers and learns."""

import shutil

import pytest

from index_store.store import Store
from insignia.models import Annotation, RecognizeOptions
from tests.store.make_format import FORMATS
from tests.store.samples import assert_clean, assert_tidy
from worker.engine import Engine
from worker.options import Options


@pytest.mark.parametrize("revision", sorted(path.stem for path in FORMATS.glob("????.zip")))
def test_an_earlier_store_works(tmp_path, revision):
    shutil.unpack_archive(FORMATS / f"{revision}.zip", tmp_path)
    queries = [(tmp_path / f"{seed}.jpg").read_bytes() for seed in (1, 2, 3, 4)]
    with Store(tmp_path / "data") as store:
        engine = Engine(store, Options())

        def answers(method):
            replies = [engine.recognize("marks", file, RecognizeOptions(method=method)) for file in queries]
            return [[found.label for found in reply.labels] for reply in replies]

        assert_clean(store)
        assert {each.layout.split for each in store.snapshot("marks").channels["sift"].sealed} == {
            True,
            False,
        }
        labels = {label.name: label.references for label in store.labels("marks").items}
        assert labels == {"Acme": 3, "Größe": 3, "renamed": 1}
        (late,) = store.references("marks", label="renamed").items
        assert (late.filename, late.metadata, len(late.boxes)) == ("0.jpg", {"view": 0}, 1)
        assert [(job.kind, job.status) for job in store.jobs().items] == [("train", "succeeded")]
        assert answers("vote") == answers("auto") == [["Acme"], ["Größe"], ["renamed"], []]
        assert answers("snn")[:2] == [["Acme"], ["Größe"]]

        engine.teach("marks", queries[3], Annotation(labels=["new"]))
        store.delete_reference("marks", late.id)
        store.seal("marks", fullness=0)
        assert_tidy(store)
        assert answers("vote") == answers("auto") == [["Acme"], ["Größe"], [], ["new"]]
