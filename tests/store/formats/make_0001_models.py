"""Made `0001-models.tar.xz`. It runs on the first release (commit 0c096a8), whose modules it imports:

    PYTHONPATH=path/to/that/checkout python make_0001_models.py FOLDER WIDE_GAMUT.icc

The archive has a data folder with a trained model of every scheme and encoding, a pruned one, and a
reference with a colour profile; and queries, with that release's answers to them. Never make it anew.
Its `deep` features are the same model's, run by ONNX Runtime in place of PyTorch.
"""

import io
import json
import sys
import tarfile
from pathlib import Path
from typing import get_args

from PIL import ImageCms

from index_store.store import Store
from insignia.models import Annotation, Encoding, RecognizeOptions
from tests import pictures
from tests.kinds.specimens import specimen
from tests.pruning.shop import photo
from tests.sounds.made_up import take
from worker.engine import Engine
from worker.jobs import run_next
from worker.options import Options

INKS = {"rings": (200, 30, 30), "crosses": (20, 122, 30)}
SCHEMES = [
    ("sift", "snn"),
    *(("dense-sift", encoding) for encoding in get_args(Encoding)),
    ("color-sift", "snn"),
    ("deep", "snn"),
    ("audio", "snn"),
]


def examples(features, seed):
    if features == "audio":
        return {kind: take(kind, seed, 1.5) for kind in ("warbler", "engine")}
    if features == "sift":
        images = {label: photo(mark, 10 * mark + seed) for mark, label in enumerate(("ash", "birch"), 1)}
    else:
        images = {kind: specimen(kind, seed, ink) for kind, ink in INKS.items()}
    return {label: pictures.encode(image, "JPEG") for label, image in images.items()}


def main(folder, profile):
    store, answers = Store(folder / "data"), {}
    engine = Engine(store, Options())

    def run(kind, name, **parameters):
        job = store.create_job(kind, name, parameters)
        run_next(store, Options())
        assert store.job(job.id).status == "succeeded", store.job(job.id).error

    for features, encoding in [*SCHEMES, ("sift", "pruned")]:
        name = f"{features}.{encoding}".replace("+", "-")
        store.create_collection(name, features, encoding.replace("pruned", "snn"))
        for seed in range(4):
            for label, file in examples(features, seed).items():
                engine.teach(name, file, Annotation(labels=[label]))
        run("prune", name, atoms=300) if encoding == "pruned" else run("train", name)
        answers[name] = {}
        for label, file in examples(features, 9).items():
            (folder / f"{features}.{label}").write_bytes(file)
            reply = engine.recognize(name, file, RecognizeOptions(threshold=0))
            best = reply.labels[0]
            answers[name][f"{features}.{label}"] = [reply.method, best.label, best.score]
        print(name, answers[name], flush=True)

    plain = pictures.logo(1, (160, 160)).convert("RGB")
    wide = ImageCms.profileToProfile(plain, ImageCms.createProfile("sRGB"), io.BytesIO(profile))
    wide.save(file := io.BytesIO(), "PNG", icc_profile=profile)
    store.ensure_collection("profiled")
    engine.teach("profiled", file.getvalue(), Annotation(labels=["wide"]))
    store.close()
    (folder / "answers.json").write_text(json.dumps(answers, indent=1))
    with tarfile.open(Path(__file__).with_name("0001-models.tar.xz"), "w:xz", preset=9) as archive:
        archive.add(folder, ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).read_bytes())
