"""The pruning job: recursive visual patch selection (thesis, chapter 6), and its undoing.

Each round asks about every reference against what is left of the vocabulary, fits a classifier and
drops the atoms that it needs least. The store changes once, at the end.
"""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from index_store.ann.entries import Entries
from index_store.store import Store
from insignia.errors import Conflict
from insignia.models import PruneOptions, PruneResult, PruneRound
from insignia.models.collections import FEWEST_FILES
from worker import features
from worker.jobs.reindexing import describe_again
from worker.learning import training
from worker.learning.examples import gather, trainable
from worker.learning.training import Progress, Report
from worker.options import Options
from worker.pruning import filtering
from worker.pruning.rounds import Trainer
from worker.pruning.vocabulary import Vocabulary, batches, in_memory

if TYPE_CHECKING:
    from worker.jobs.runner import RunningJob

RATIO = 1 / 3  # the least that a round keeps. In the thesis accuracy holds at 0.3, and falls at 0.1.


def run(store: Store, options: Options, job: "RunningJob") -> dict[str, Any]:
    if not job.parameters.get("undo"):
        return prune(store, options, job.collection, PruneOptions(**job.parameters), job.report).model_dump()
    model = store.collections.get(job.collection).model
    if model and model.pruned:
        undo(store, options, job.collection, job.report)
    return PruneResult().model_dump()


def prune(
    store: Store, options: Options, name: str, target: PruneOptions, progress: Progress, ratio: float = RATIO
) -> PruneResult:
    """With a `ratio` of 0 the atoms are chosen in one pass, on the whole vocabulary's representation."""
    snapshot = store.snapshot(name)
    if snapshot.encoding != "snn":
        raise Conflict(
            f"Pruning needs the snn encoding, and {name!r} has {snapshot.encoding}, whose model uses no "
            "patches of the references. Teach them to a collection with the default encoding."
        )
    scheme = features.scheme(snapshot.features, options)
    examples = gather(store, snapshot, scheme, options, training.last_request(store, name).mirror)
    if not trainable(examples):
        raise Conflict(
            f"Pruning keeps the patches that a label's references share, and no label has {FEWEST_FILES} "
            "different references. Teach more of each label first."
        )
    vocabulary = Vocabulary.of(snapshot)
    size = len(vocabulary) if target.atoms else vocabulary.descriptors
    budgets = schedule(size, target.atoms or target.descriptors or size, ratio)
    if not budgets:
        return PruneResult(rounds=[PruneRound(atoms=len(vocabulary), descriptors=vocabulary.descriptors)])

    trainer, rounds = Trainer(scheme, options, examples), []
    for number, budget in enumerate([*budgets, None]):
        message = f"Round {number + 1} of {len(budgets) + 1}: {len(vocabulary):,} atoms"
        start, span = 0.97 * number / (len(budgets) + 1), 0.97 / (len(budgets) + 1)
        fitted = trainer.fit(vocabulary, _part(progress, start, span, message))
        rounds.append(
            PruneRound(
                atoms=len(vocabulary), descriptors=vocabulary.descriptors, top1=fitted.trained.figures["top1"]
            )
        )
        if budget is not None:
            rho = filtering.criterion(vocabulary, fitted.examples, fitted.vectors)
            worth = filtering.worth(vocabulary, rho)
            costs = np.ones_like(vocabulary.sizes) if target.atoms else vocabulary.sizes
            if number == 0:
                filtering.choose(vocabulary, worth, costs, budgets[-1])  # refuse early what cannot be met
            vocabulary = vocabulary.keep(filtering.choose(vocabulary, worth, costs, budget))

    progress(0.97, "Saving the index and the model")
    model = fitted.trained.model(pruned=True, cross_validated=bool(trainer.validation))
    store.rewriter.replace_entries(snapshot.basis, batches(vocabulary.index), model)
    return PruneResult(rounds=rounds, held_out=len(trainer.validation))


def undo(store: Store, options: Options, name: str, progress: Progress) -> None:
    """Describe the originals again, and train on that index in memory. Both are swapped in together."""
    basis, request = store.rewriter.basis(name), training.last_request(store, name)
    parts: dict[str, list[Entries]] = defaultdict(list)
    for batch in describe_again(
        store, options, name, basis, _part(progress, 0, 0.5, "Describing the originals")
    ):
        for channel, entries in batch.items():
            parts[channel].append(entries)
    pruned = store.snapshot(name)
    later = pruned.regions.alive.copy()  # taught or edited meanwhile, and so never pruned
    later[: len(basis.alive)] &= ~basis.alive
    for channel in pruned.channels:
        parts[channel] = [each.take(pruned.regions.alive[each.region]) for each in parts[channel]]
        parts[channel] += [each.take(later[each.region]) for each in pruned.entries(channel)]
    whole = in_memory(pruned, parts.pop)
    model = None
    if trainable(gather(store, whole, features.scheme(whole.features, options), options)):
        trained = training.learn(
            store, whole, options, request, lambda done, step: progress((1 + done) / 2, step)
        )
        model = trained.model(pruned=False, cross_validated=True)
    store.rewriter.replace_entries(whole.basis, batches(whole), model or "drop")


def schedule(size: int, target: int, ratio: float) -> list[int]:
    """What each round keeps: the fewest equal steps down to `target` that each keep `ratio` or more."""
    if target >= size:
        return []
    count = math.ceil(math.log(target / size, ratio)) if ratio else 1
    return [round(budget) for budget in np.geomspace(size, target, count + 1)[1:]]


def _part(progress: Progress, start: float, span: float, message: str) -> Report:
    return lambda share: progress(start + share * span, message)
