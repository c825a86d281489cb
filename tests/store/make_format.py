"""Makes the small store that every later version must open. Run it once for each new format:

    python -m tests.store.make_format

The archive has the data folder, and a query for each label. Never make an old format's archive anew.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from index_store.admin.backup import copy_store
from index_store.ann.codebook import Codebook
from index_store.catalog.schema import REVISION
from index_store.store import Store
from insignia.models import Annotation, LabelledBox
from tests import pictures
from worker.engine import Engine
from worker.features import scheme
from worker.jobs.runner import run_next
from worker.options import Options

FORMATS = Path(__file__).parent / "formats"
SEEDS = {"Acme": 1, "Größe": 2, "late": 3, "deleted": 4}


def shown(label, view):
    """A scene with the label's mark, and the mark's box."""
    scene = pictures.clutter(100 * SEEDS[label] + view, (256, 224))
    mark = pictures.logo(SEEDS[label], (150, 150))
    x, y, width, height = pictures.paste(scene, mark, (128, 112), 1 - 0.04 * view, 4 * view - 10)
    return pictures.encode(scene, "JPEG"), LabelledBox(label=label, x=x, y=y, width=width, height=height)


def populate(store):
    """Two segments, a write buffer, dead regions, a saved region table, a renamed label, a model, a job."""
    engine = Engine(store, Options())
    scenes = [np.asarray(pictures.clutter(seed)) for seed in range(3)]
    vectors = np.concatenate([scheme("sift", Options()).extract(each).descriptors["sift"] for each in scenes])
    # So few buckets that a small store has segments of both layouts.
    Codebook.train(vectors, cells=64, sub_buckets=32).save(store.root.parent / "codebook")
    store.collections.create("marks")
    store.codebooks.get("marks", "sift", store.root.parent / "codebook")

    def teach(label, view):
        file, box = shown(label, view)
        return engine.teach("marks", file, Annotation(boxes=[box], metadata={"view": view}), f"{view}.jpg")[0]

    for view in range(3):
        teach("Acme", view), teach("Größe", view)
    store.flusher.flush("marks", fullness=0)
    engine.teach("marks", pictures.encode(pictures.clutter(0, (256, 224))), Annotation(background=True))
    deleted = teach("deleted", 0)
    store.flusher.flush("marks", fullness=0)
    store.jobs.create("train", "marks", {})
    run_next(store, Options())
    store.flusher.save_regions("marks")
    store.references.delete("marks", deleted.id)
    teach("late", 0)
    store.labels.edit("marks", str(store.snapshot("marks").label_id("late")), "renamed")


def main():
    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch, "live")) as store:
        populate(store)
        copy_store(store.root, Path(scratch, "kept/data"))
        for label, seed in SEEDS.items():
            Path(scratch, f"kept/{seed}.jpg").write_bytes(shown(label, 5)[0])
        print(shutil.make_archive(FORMATS / REVISION, "zip", Path(scratch, "kept")))


if __name__ == "__main__":
    main()
