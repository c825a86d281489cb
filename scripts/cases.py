"""Trials -> Cases: each photo is put to its trial's collection once, and what was found is kept on disk."""

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from index_store.store import Snapshot, Store
from insignia.errors import Invalid
from insignia.models import RecognizeOptions, TrainOptions
from scripts.trials import Photo, Trial, shown
from worker import network, pipeline, strategies
from worker.features.base import Floats
from worker.findings import Finding
from worker.learning import training
from worker.media import Pixels
from worker.network import model
from worker.options import Options
from worker.scoring import places, rows
from worker.scoring.votes import Votes
from worker.strategies import advice, passes
from worker.teaching import reference

OPTIONS = Options()


@dataclass(frozen=True)
class Case:
    """One photo, asked in one way."""

    trial: str
    source: str
    weight: float
    labels: frozenset[int]  # those that it shows and that were taught; none for a stranger
    boxes: list[tuple[int, Floats]]  # a label and its left, top, right and bottom, where those are known
    measured: places.Measured
    votes: list[Votes]
    classifier: rows.Advice | None = None
    file: bytes = b""  # if the network has a say

    @property
    def crowded(self) -> bool:
        """Whether every copy has a box, and counts."""
        return self.source == "shelves" and bool(self.boxes)


class Cases:
    def __init__(self, cache: Path) -> None:
        self._cache, self.store = cache, Store(cache / "store")
        self._snapshots: dict[str, Snapshot] = {}
        (cache / "tokens").mkdir(exist_ok=True)
        self._pass: Callable[[Pixels], Floats] | None = None

    def _load_network(self) -> None:
        """Many trials share their photos, and the network's pass is slow, so that is kept too."""
        if not self._pass:
            loaded = model.load(OPTIONS)
            self._pass, loaded.tokens = loaded.tokens, self._tokens  # type: ignore[method-assign,assignment]

    def _tokens(self, pixels: Pixels) -> Floats:
        path = self._cache / "tokens" / f"{hashlib.sha1(np.ascontiguousarray(pixels).data).hexdigest()}.npy"
        if self._pass and not path.exists():
            np.save(path, self._pass(pixels).astype(np.float16))
        return np.asarray(np.load(path), np.float32)

    def of(self, trials: Iterable[tuple[str, Trial]]) -> list[Case]:
        cases = []
        for name, trial in trials:
            if not (path := self._cache / f"{name}.pickle").exists():
                path.write_bytes(pickle.dumps(list(self._ask(name, trial))))
            cases += [replace(case, weight=trial.weight) for case in pickle.loads(path.read_bytes())]
        return cases

    def _teach(self, trial: Trial) -> str:
        said = repr([(hashlib.sha1(data).digest(), said) for data, said in trial.taught]) + str(
            trial.network > 0
        )
        name, store = hashlib.sha1(said.encode()).hexdigest()[:16], self.store
        if not (done := self._cache / f"{name}.taught").exists():
            if any(each.name == name for each in store.collections.page()):
                store.collections.delete(name)
            store.collections.create(name, "sift", "snn")
            store.collections.configure(name, network=trial.network > 0)
            for start in range(0, len(trial.taught), 64):
                described = []
                for data, annotation in trial.taught[start : start + 64]:
                    with suppress(Invalid):
                        described.append(reference.describe(store, OPTIONS, name, data, annotation))
                store.adder.add(name, described)
            store.settle(name)
            done.touch()
        if trial.trained and not store.snapshot(name).model:
            training.train(store, store.snapshot(name), OPTIONS, TrainOptions())
        return name

    def _ask(self, name: str, trial: Trial) -> Iterator[Case]:
        if trial.network:
            self._load_network()
        snapshot = self.store.snapshot(self._teach(trial))
        for number, photo in enumerate(trial.asked):
            yield from self._examine(name, trial, replace(snapshot, network=False), photo)
            if number < trial.network:
                yield from self._examine(name, trial, snapshot, photo)

    def _examine(self, name: str, trial: Trial, snapshot: Snapshot, photo: Photo) -> Iterator[Case]:
        query = pipeline.prepare(
            snapshot, RecognizeOptions(method="snn" if trial.trained else "vote"), OPTIONS
        )
        signal = strategies.of(query.scheme).read(query, photo[0])
        evidence = passes.examine(query, signal)
        boxes = [
            (
                label,
                np.array([box.x, box.y, box.x + box.width, box.y + box.height], np.float32) * signal.scale,
            )
            for box in photo[1].boxes
            if box.label and (label := snapshot.label_id(box.label))
        ]
        yield (
            case := Case(
                f"{name} {snapshot.name}",
                trial.source,
                trial.weight,
                frozenset(filter(None, map(snapshot.label_id, shown(photo)))),
                boxes,
                places.measure(snapshot, evidence.candidates, evidence.size),
                [Votes.of(snapshot, observation) for observation in evidence.observations],
                file=photo[0] if snapshot.network else b"",
            )
        )
        findings: list[Finding] | None = query.classify(evidence.observations[0]) if trial.trained else None
        if findings:
            yield replace(case, classifier=advice.of_findings(findings))

    def snapshot(self, case: Case) -> Snapshot:
        if (name := case.trial.split()[1]) not in self._snapshots:
            self._snapshots[name] = self.store.snapshot(name)
        return self._snapshots[name]

    def advisers(self, case: Case, snapshot: Snapshot, found: places.Places) -> rows.Advisers:
        count, trained = len(found.members), dict[int, rows.Advice]()
        if case.classifier:
            trained = dict.fromkeys(range(count), replace(case.classifier, proposes=False)) | {
                count: case.classifier
            }
        if not case.file:
            return rows.Advisers(trained)
        self._load_network()
        query = pipeline.prepare(snapshot, RecognizeOptions(), OPTIONS)
        view = network.look(
            snapshot, OPTIONS, strategies.of(query.scheme).read(query, case.file).values, None
        )
        assert view
        return rows.Advisers(trained, *advice.network(query, view, found))
