"""Fit the weights of `worker/scoring/evidence.py`, and print them.

    python -m scripts.fit_evidence DATA [--without SET]

DATA holds the sets of docs/accuracy.md. References are asked about other references, never about
themselves, and no query is read. It takes about five minutes.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from index_store.store import Store
from insignia.errors import Invalid
from insignia.models import RecognizeOptions
from scripts.evidence_trials import Trial, shown, trials
from worker import pipeline, strategies
from worker.options import Options
from worker.scoring import evidence, instances
from worker.scoring.evidence import Array, Contest, Weights
from worker.strategies.passes import Passes
from worker.teaching import reference

OPTIONS = Options()
_STRANGER_COST = 2.0  # of a label on a stranger, against a wrong label on a known photo
_RIDGE = 2e-3
_FREE = 6  # parameters that the ridge leaves alone: backing, rivalry and four biases


@dataclass(frozen=True)
class Case:
    source: str
    weight: float
    contest: Contest
    right: NDArray[np.bool_]  # for each candidate
    known: bool


def ask(store: Store, name: str, trial: Trial) -> Iterator[Case]:
    """Teach a new collection, and look at each photo with its own regions left out."""
    regions = dict[bytes, list[int]]()
    store.create_collection(name, "sift", "snn")
    for data, annotation in trial.taught:
        start = len(store.snapshot(name).regions)
        with suppress(Invalid):
            store.add_references(name, [reference.describe(store, OPTIONS, name, data, annotation)])
            regions[data] = list(range(start, len(store.snapshot(name).regions)))
    store.settle(name)
    snapshot = store.snapshot(name)
    for photo in trial.asked:
        query = pipeline.prepare(snapshot, RecognizeOptions(method="vote"), OPTIONS)
        query.exclude = regions.get(photo[0])
        signal = strategies.of(query.scheme).read(query, photo[0])
        passes = pipeline.examine(query, signal)
        if isinstance(passes, Passes) and (found := passes.candidates()):
            truth = set(filter(None, map(snapshot.label_id, shown(photo))))
            right = np.array([not truth.isdisjoint(snapshot.labels_of(one.region)) for one in found])
            known = any(shown(photo) & shown(other) for other in trial.taught if other[0] != photo[0])
            contest = instances.contest(snapshot, signal, found, instances.overlapping(signal, found))
            yield Case(trial.source, trial.weight, contest, right, known)


def gather(data: Path) -> list[Case]:
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        return [case for n, trial in enumerate(trials(data)) for case in ask(store, f"c{n}", trial)]


def _joined(contests: list[Contest], starts: NDArray[np.intp]) -> Contest:
    offsets = np.repeat(starts, [len(contest.first) for contest in contests])
    first, second, allies, rivals, edge = (
        np.concatenate([getattr(contest, name) for contest in contests])
        for name in ("first", "second", "allies", "rivals", "edge")
    )
    clues = {
        name: np.concatenate([contest.clues[name] for contest in contests]) for name in contests[0].clues
    }
    return Contest(clues, first + offsets, second + offsets, allies, rivals, edge)


def fit(cases: list[Case], start: Weights) -> Weights:
    """The best right candidate should pass 0 and every wrong one, and the best wrong one stay below 0."""
    starts = np.cumsum([0, *(len(case.right) for case in cases)])[:-1]
    contest, right = (
        _joined([case.contest for case in cases], starts),
        np.concatenate([case.right for case in cases]),
    )
    found, share = np.logical_or.reduceat(right, starts), np.array([case.weight for case in cases])
    cost = np.where([case.known for case in cases], 1, _STRANGER_COST)
    sums = [start.presence, start.identity, start.reprint, start.fragment]
    # The search is over standardised clues, so that each sum's bias is independent of its weights.
    names = [[name for name in each if name != "bias"] for each in sums]
    means = [np.array([contest.clues[name].mean() for name in each]) for each in names]
    scales = [np.array([contest.clues[name].std() + 1e-6 for name in each]) for each in names]
    values = [np.array([each[name] for name in own]) for each, own in zip(sums, names, strict=True)]
    biases = [each.get("bias", 0) + values[n] @ means[n] for n, each in enumerate(sums)]
    first = np.concatenate([[start.backing, start.rivalry], biases, *map(np.multiply, values, scales)])

    def weights(x: Array, digits: int = 12) -> Weights:
        fitted = []
        for n, part in enumerate(np.split(x[_FREE:], np.cumsum(list(map(len, names)))[:-1])):
            own = {"bias": x[2 + n] - part / scales[n] @ means[n]} if "bias" in sums[n] else {}
            own |= zip(names[n], part / scales[n], strict=True)
            fitted.append({name: round(float(value), digits) for name, value in own.items()})
        presence, identity, reprint, fragment = fitted
        return Weights(presence, identity, reprint, fragment, *x[:2].round(digits).tolist())

    def penalty(odds: Array, bound: float) -> Array:
        """The logistic loss, levelling off: some photos are hopeless, and some show more than their label."""
        return bound * np.log1p(np.logaddexp(0, odds) / bound)

    def loss(x: Array) -> float:
        odds = evidence.odds(contest, evidence.presence(contest, weights(x)), weights(x))
        best_right, best_wrong = (
            np.maximum.reduceat(np.where(side, odds, -30), starts) for side in (right, ~right)
        )
        missed = found * (penalty(-best_right, 1.5) + penalty(best_wrong - best_right, 3))
        return float(
            np.average(missed + cost * penalty(best_wrong, 6), weights=share) + _RIDGE * x[_FREE:] @ x[_FREE:]
        )

    return weights(minimize(loss, first, method="BFGS", options={"maxiter": 30, "eps": 1e-4}).x, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--without", help="a set whose references are not taught")
    arguments = parser.parse_args()
    print(
        fit([case for case in gather(arguments.data) if case.source != arguments.without], evidence.WEIGHTS)
    )


if __name__ == "__main__":
    main()
