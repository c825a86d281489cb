"""Fit the weights of `worker/scoring/evidence.py`, and print them.

    python -m scripts.fit_evidence DATA [--held-out]

DATA holds the sets of docs/accuracy.md. References are asked about other references, never about
themselves, and no query has a say. It takes about ten minutes.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from insignia import metrics
from scripts.evidence_trials import MADE_UP, REWORDED, SHARED, Trial, held_out, trials
from scripts.fitting import Loss, Outcome, penalty, questions
from worker import pipeline
from worker.findings import probability
from worker.scoring import evidence, instances
from worker.scoring.evidence import Array, Contest, Weights
from worker.strategies.passes import Passes

_RIDGE = 2e-3
_FREE = 3  # parameters that the ridge leaves alone: backing, rivalry and the bias
_NEVER = {"bias": -20.0}


@dataclass(frozen=True)
class Case(Outcome):
    contest: Contest


def ask(trials: Iterable[Trial]) -> Iterator[Case]:
    for asked in questions(trials):
        snapshot, passes = asked.query.snapshot, pipeline.examine(asked.query, asked.signal)
        if isinstance(passes, Passes) and (found := passes.candidates()):
            right = np.array([not asked.truth.isdisjoint(snapshot.labels_of(one.region)) for one in found])
            contest = instances.contest(snapshot, asked.signal, found)
            yield Case(asked.trial.source, asked.trial.weight, asked.known, right, contest)


def _joined(contests: list[Contest], starts: NDArray[np.intp]) -> Contest:
    offsets = np.repeat(starts, [len(contest.first) for contest in contests])
    first, second, allies, rivals, twins, edge = (
        np.concatenate([getattr(contest, name) for contest in contests])
        for name in ("first", "second", "allies", "rivals", "twins", "edge")
    )
    clues = {
        name: np.concatenate([contest.clues[name] for contest in contests]) for name in contests[0].clues
    }
    return Contest(clues, first + offsets, second + offsets, allies, rivals, twins, edge)


class _Sum:
    """One weighted sum over standardised clues, so that its bias is independent of its weights."""

    def __init__(self, start: dict[str, float], clues: dict[str, Array]) -> None:
        self.names = [name for name in start if name != "bias"]
        values, own = np.array([clues[name] for name in self.names]), [start[name] for name in self.names]
        self.mean, self.scale = values.mean(axis=1), values.std(axis=1) + 1e-6
        self.bias, self.start = start.get("bias", 0) + self.mean @ own, self.scale * own
        self.standardised = (values.T - self.mean) / self.scale

    def weights(self, x: Array, bias: float | None = None, digits: int = 12) -> dict[str, float]:
        own = {} if bias is None else {"bias": bias - x / self.scale @ self.mean}
        own |= zip(self.names, x / self.scale, strict=True)
        return {name: round(float(value), digits) for name, value in own.items()}


def _fit_contest(cases: list[Case], start: Weights) -> Weights:
    of_odds = Loss(cases)
    contest = _joined([case.contest for case in cases], of_odds.starts)
    presence, identity = _Sum(start.presence, contest.clues), _Sum(start.identity, contest.clues)

    def weights(x: Array, digits: int = 12) -> Weights:
        first, second = np.split(x[_FREE:], [len(presence.names)])
        sums = presence.weights(first, x[2], digits), identity.weights(second, None, digits)
        return Weights(*sums, _NEVER, _NEVER, *x[:2].round(digits).tolist())

    def loss(x: Array) -> float:
        odds = evidence.odds(contest, evidence.presence(contest, weights(x)), weights(x))
        return of_odds(odds) + float(_RIDGE * x[_FREE:] @ x[_FREE:])

    first = np.concatenate([[start.backing, start.rivalry, presence.bias], presence.start, identity.start])
    return weights(minimize(loss, first, method="L-BFGS-B", options={"maxiter": 25, "eps": 1e-4}).x, 2)


def _fit_look_alike(
    cases: list[Case], source: str, start: dict[str, float], weights: Weights
) -> dict[str, float]:
    """Tell the look-alikes of `source` from right answers, among the candidates that `weights` accepts."""
    rows, alike = [], []
    for case in cases:
        stranger = case.source == source and not case.known
        odds = evidence.odds(case.contest, evidence.presence(case.contest, weights), weights)
        if (odds := odds * (case.right | stranger)).max() > 0:
            rows.append({name: values[odds.argmax()] for name, values in case.contest.clues.items()})
            alike.append(stranger)
    own = _Sum(start, {name: np.array([row[name] for row in rows]) for name in rows[0]})
    sign, cost = np.where(alike, -1, 1), np.where(alike, 1, 2)  # a user would rather correct than miss

    def loss(x: Array) -> float:
        return float(cost @ penalty(sign * (x[0] + own.standardised @ x[1:]), 6) + 0.15 * x[1:] @ x[1:])

    best = minimize(loss, np.append(own.bias, own.start)).x
    return own.weights(best[1:], best[0], 2)


def fit(cases: list[Case], start: Weights = evidence.WEIGHTS) -> Weights:
    weights = _fit_contest([case for case in cases if case.source not in MADE_UP], start)
    return replace(
        weights,
        reworded=_fit_look_alike(cases, REWORDED, start.reworded, weights),
        shared=_fit_look_alike(cases, SHARED, start.shared, weights),
    )


def judged(cases: list[Case], weights: Weights) -> str:
    answers = []
    for case in cases:
        odds = evidence.odds(case.contest, evidence.presence(case.contest, weights), weights)
        label = "right" if case.right[odds.argmax()] else "wrong"
        answers.append(metrics.Answer(("right",) * case.known, label, probability(odds.max())))
    found = metrics.figures(answers)
    return f"{found.top1:.3f} / {found.r_at_p98:.3f}, false {found.false:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--held-out", action="store_true", help="judge each set by the others' weights")
    arguments = parser.parse_args()
    cases = list(ask(trials(arguments.data)))
    print(weights := fit(cases), flush=True)
    for trial in held_out(arguments.data) if arguments.held_out else ():
        asked, others = list(ask([trial])), fit([case for case in cases if case.source != trial.source])
        print(f"{trial.source}: {judged(asked, weights)}; fitted without it: {judged(asked, others)}")


if __name__ == "__main__":
    main()
