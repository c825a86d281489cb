"""Made `0002-models.tar.xz`. It runs on the second release (commit 4ae6cba), whose modules it imports:

    cd path/to/that/checkout && PYTHONPATH=. python path/to/make_0002_models.py FOLDER

The archive has a data folder that was filled over HTTP: a model of every scheme and encoding, a pruned one,
embeddings, metadata, a key, a scan, and a job that is still queued. Beside it are queries with that
release's answers to them, and its replies to GET. Never make it anew.
"""

import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import get_args

from index_store.store import Store
from insignia import Client
from insignia.models import Encoding
from tests import pictures
from tests.kinds.specimens import specimen
from tests.live import Server
from tests.pruning.shop import photo
from tests.sounds.made_up import take

INKS = {"rings": (200, 30, 30), "crosses": (20, 122, 30)}
SCHEMES = [("dense-sift", encoding) for encoding in get_args(Encoding)]
SCHEMES += [(features, "snn") for features in ("sift", "color-sift", "deep", "audio")] + [("sift", "pruned")]


def examples(features, seed):
    if features == "audio":
        return {kind: take(kind, seed, 1.5) for kind in ("warbler", "engine")}
    if features == "sift":
        images = {label: photo(mark, 10 * mark + seed) for mark, label in enumerate(("ash", "birch"), 1)}
    else:
        images = {kind: specimen(kind, seed, ink) for kind, ink in INKS.items()}
    return {label: pictures.encode(image, "JPEG") for label, image in images.items()}


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def train_all(client, folder):
    answers = {}
    for features, encoding in SCHEMES:
        name = f"{features}.{encoding}".replace("+", "-")
        client.create_collection(name, features=features, encoding=encoding.replace("pruned", "snn"))
        for seed in range(4):
            for label, file in examples(features, seed).items():
                client.teach(name, file, label=label)
        client.wait(client.prune(name, atoms=300) if encoding == "pruned" else client.train(name))
        answers[name] = {}
        for label, file in examples(features, 9).items():
            (folder / f"{features}.{label}").write_bytes(file)
            reply = client.recognize(name, file, threshold=0)
            answers[name][f"{features}.{label}"] = [reply.method, reply.best.label, reply.best.score]
    (folder / "answers.json").write_text(json.dumps(answers, indent=1))


def fill_shop(client):
    client.create_collection("shop", threshold=0.6, network=True)
    for label, file in examples("sift", 0).items():
        taught = client.teach("shop", file, label=label, external_id=f"sku/{label}", metadata={"aisle": 7})
    client.edit_label("shop", next(client.labels("shop")).id, metadata={"price": "1,50 €"})
    client.edit_reference("shop", taught.id, metadata={"aisle": 8})
    box = {"label": "Größe", "x": 20, "y": 20, "width": 150, "height": 160}
    box["polygon"] = [(20, 20), (170, 30), (160, 180), (25, 170)]
    client.teach("shop", pictures.logo(7, (200, 200)), boxes=[box])
    client.teach("shop", pictures.clutter(0, (256, 224)), background=True)
    client.wait(client.scan("shop", zipped({f"{n}.jpg": file for n, file in examples("sift", 9).items()})))
    return client.create_key(name="till", role="recognize", collections=["sh*"]).key


def replies(client, http):
    paths = ["/v1/keys", "/v1/collections"]
    for job in client.jobs():
        paths += [f"/v1/jobs/{job.id}"] + [f"/v1/jobs/{job.id}/results"] * (job.kind == "scan")
    for each in client.collections():
        paths += [f"/v1/collections/{each.name}/{part}" for part in ("labels", "references")]
    found = {path: http.get(path).raise_for_status().json() for path in paths}
    for each in client.references("shop"):
        path = f"/v1/collections/shop/references/{each.id}/file"
        found[path] = hashlib.sha256(http.get(path).raise_for_status().content).hexdigest()
    return found


def main(folder):
    with Server(folder / "data", "--api-key", "admin") as server:
        client = Client(server.wait().url, "admin", timeout=900)
        train_all(client, folder)
        kept = {"key": fill_shop(client), "replies": replies(client, client._http)}
    with Store(folder / "data") as store:
        store.ensure_collection("late")
        files = zipped({f"{label}/0.jpg": file for label, file in examples("sift", 0).items()})
        parameters = {"encoding": "utf-8", "zip_encoding": None, "label": None, "filename": "late.zip"}
        kept["queued"] = store.create_job("import", "late", parameters, io.BytesIO(files)).id
    (folder / "kept.json").write_text(json.dumps(kept, indent=1))
    with tarfile.open(Path(__file__).with_name("0002-models.tar.xz"), "w:xz", preset=9) as archive:
        # The ballast only reserves disk space, and is made again.
        archive.add(
            folder, ".", filter=lambda each: None if each.name.endswith((".log", "ballast")) else each
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
