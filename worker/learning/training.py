"""The training job: references -> examples -> vectors -> a classifier and its cross-validated figures.

The steps are plain functions over an `Index`, so pruning can run them on a trial vocabulary.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from index_store.records import NewModel
from index_store.store import Snapshot, Store
from insignia.errors import Conflict, NotFound
from insignia.models import TrainOptions
from insignia.models.collections import FEWEST_FILES
from worker import budget, encodings, features, strategies
from worker.encodings.aggregate import SAMPLE_IMAGES, Aggregate
from worker.encodings.base import Encoding, Vector
from worker.encodings.snn import Snn
from worker.features.base import Floats, Scheme
from worker.learning import palette, ridge
from worker.learning.calibration import calibrate
from worker.learning.classifier import Classifier
from worker.learning.comparison import compare
from worker.learning.examples import Example, gather, trainable
from worker.learning.figures import cross_validate
from worker.learning.normalisation import Normalisation
from worker.learning.palette import Palette
from worker.learning.self_matches import self_matches
from worker.matching import Index
from worker.media import Signal
from worker.options import Options
from worker.strategies.base import Traits

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

Report = Callable[[float], None]  # takes the share of a step that is done, and raises to cancel it
Progress = Callable[[float, str], None]  # the same for a whole job, with a message
_PLAIN = Traits(blocks=())
_MOST_BYTES = 3 * 2**30  # of vectors; only the longest codebook encodings of many references reach it


@dataclass(frozen=True)
class Trained:
    classifier: Classifier
    figures: dict[str, Any]
    held_out: sparse.csr_array  # each example's margins, from a fit without its file

    def model(self, *, pruned: bool, cross_validated: bool) -> NewModel:
        meta, arrays = self.classifier.state()
        meta |= {"pruned": pruned, "figures": self.figures | {"cross_validated": cross_validated}}
        return NewModel(meta, arrays, self.classifier.label_ids.tolist())


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    return train(store, store.snapshot(job.collection), options, TrainOptions(**job.parameters), job.report)


def train(
    store: Store,
    snapshot: Snapshot,
    options: Options,
    request: TrainOptions,
    progress: Callable[[float, str], None] = lambda share, message: None,
) -> dict[str, Any]:
    """Fit a model, swap it in, and give its figures."""
    old = store.collections.get(snapshot.name).model  # from the catalog: the model's file may be damaged
    pruned = bool(old and old.pruned)  # by these very references, which flatters the figures
    trained = learn(store, snapshot, options, request, progress, compared=not pruned)
    model = trained.model(pruned=pruned, cross_validated=not pruned)
    store.models.save(snapshot.name, snapshot, model.meta, model.arrays, model.label_ids)
    new = store.collections.get(snapshot.name).model
    return new.figures.model_dump() if new and new.figures else {}


def last_request(store: Store, name: str) -> TrainOptions:
    """How the collection's model was trained, for jobs that replace it."""
    model = store.collections.get(name).model
    return TrainOptions(mirror=bool(model and model.figures and model.figures.mirror))


def learn(
    store: Store,
    snapshot: Snapshot,
    options: Options,
    request: TrainOptions,
    progress: Progress,
    compared: bool = True,
) -> Trained:
    """A classifier for the snapshot's index. The store does not change.

    It is `compared` with voting, unless the index was pruned for a classifier and is no good without one.
    """

    def step(start: float, end: float, message: str) -> Report:
        return lambda share: progress(start + share * (end - start), message)

    scheme = features.scheme(snapshot.features, options)
    examples = gather(store, snapshot, scheme, options, request.mirror)
    _labels(examples)  # refuse before the slow steps
    encoding = learn_encoding(snapshot, scheme, examples, step(0, 0.1, "Learning the dictionary"))
    boxes, quality = snapshot.regions.box, options.search_quality
    examples, vectors = represent(
        lambda example: vector_of(example, encoding, scheme, snapshot, boxes, quality),
        examples,
        step(0.1, 0.6, "Describing the references"),
    )
    report = step(0.6, 0.7, "Fitting the labels")
    trained = fit(encoding, examples, vectors, report, strategies.of(scheme).traits)
    if compared:
        report, files = step(0.7, 0.98, "Comparing the model with voting"), trainable(examples)
        trained.figures.update(
            compare(snapshot, scheme, options, trained.classifier, examples, trained.held_out, files, report)
        )
    progress(0.98, "Saving the model")
    return trained


def learn_encoding(snapshot: Snapshot, scheme: Scheme, examples: list[Example], report: Report) -> Encoding:
    if snapshot.encoding == "snn":
        return Snn.over(
            snapshot, scheme, strategies.of(scheme).traits.blocks, len(snapshot.regions), len(examples)
        )
    chosen = [example for example in examples if example.labels][:SAMPLE_IMAGES]
    numbers = np.unique([example.labels[0] for example in chosen], return_inverse=True)[1]

    def images() -> Iterator[tuple[Signal, int]]:
        for done, (example, number) in enumerate(zip(chosen, numbers, strict=True)):
            report(done / len(chosen))
            with suppress(NotFound):
                yield example.read(), number

    return Aggregate.learn(encodings.coders(snapshot.encoding), scheme, images(), len(chosen))


def vector_of(
    example: Example,
    encoding: Encoding,
    scheme: Scheme,
    index: Index,
    boxes: NDArray[np.floating],
    quality: float = 1.0,
) -> Vector:
    """Ask about an example as about a query, with its own file left out of the index."""
    signal = example.read()
    if isinstance(encoding, Aggregate):  # which needs no search
        return encoding.code(scheme.extract(signal.values, dense=True), signal).vector
    observation = strategies.of(scheme).observe(
        index, boxes, signal, scheme.extract(signal.values), encoding.k, quality, example.regions
    )
    return encoding.encode(scheme, observation).vector


def represent(
    describe: Callable[[Example], Vector], examples: list[Example], report: Report = lambda share: None
) -> tuple[list[Example], list[Vector]]:
    """The examples that were not deleted meanwhile, as many as fit in memory, and their vectors."""
    kept, vectors, size = [], [], 0
    pool = ThreadPoolExecutor(budget.cpu_count())
    try:
        for done, future in enumerate([pool.submit(describe, example) for example in examples]):
            report(done / len(examples))
            with suppress(NotFound):
                vectors.append(future.result())
                kept.append(examples[done])
                size += vectors[-1].values.nbytes
            if size > _MOST_BYTES:
                break
    finally:
        pool.shutdown(cancel_futures=True)
    return kept, vectors


def fit(
    encoding: Encoding,
    examples: list[Example],
    vectors: list[Vector],
    report: Report = lambda share: None,
    traits: Traits = _PLAIN,
    validation: Collection[int] = (),
) -> Trained:
    """Labels with too few references get no weights, and their examples count against the others.

    The figures are measured on the groups in `validation`, or else on all. Flipped copies do not count.
    """
    files = _labels(examples)
    extra, extra_vectors = self_matches(examples, vectors[0].values.shape[1], traits.self_match)
    shown = [[label for label in example.labels if label in files] for example in examples + extra]
    truth = sparse.csr_array(
        MultiLabelBinarizer(classes=list(files), sparse_output=True).fit_transform(shown)
    )
    fitted = ridge.fit(
        vectors + extra_vectors, truth, np.array([each.group for each in examples + extra]), report
    )
    truth, held_out = truth[: len(examples)], fitted.held_out[: len(examples)]
    normalisation = Normalisation.of(held_out) if traits.normalised else Normalisation.none(len(files))
    held_out = normalisation.table(held_out)
    colours = Palette.none(len(files))
    if traits.rigid:
        groups = np.array([example.group for example in examples])
        colours, share, part = palette.fit(map(_histogram, examples), truth, groups, held_out)
        normalisation, held_out = normalisation.scaled(1 - share), (1 - share) * held_out + part
    rows = [
        at for at, e in enumerate(examples) if not e.mirrored and (e.group in validation or not validation)
    ]
    figures = cross_validate(held_out[rows], truth[rows], files)
    figures["voted_labels"] = len({label for example in examples for label in example.labels}) - len(files)
    figures["mirror"] = any(example.mirrored for example in examples)
    label_ids, calibration = np.array(list(files), np.int64), calibrate(held_out, truth)
    return Trained(
        Classifier(encoding, fitted.weights, label_ids, normalisation, colours, calibration),
        figures,
        sparse.csr_array(held_out),
    )


def _histogram(example: Example) -> Floats:
    try:
        return palette.histogram(example.read().values)
    except NotFound:  # deleted since it was described
        return np.zeros(palette.BINS, np.float32)


def _labels(examples: list[Example]) -> dict[int, int]:
    if files := trainable(examples):
        return files
    raise Conflict(
        f"There is nothing to train: no label has {FEWEST_FILES} different references. Teach more of each "
        "label first. Until then the collection answers by voting, which needs only one."
    )
