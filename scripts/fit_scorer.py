"""Fit the scorer on references and pictures made from them, and write `worker/scoring/weights.json`.

    python -m scripts.fit_scorer DATA CACHE [--held-out]

DATA holds the sets of docs/accuracy.md. CACHE keeps the collections and what was found in each photo, so
that a second fit takes minutes and not an hour. Empty it after any change before scoring.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np

from insignia import metrics
from insignia.models import Annotation, LabelledBox, LabelResult, Recognition
from scripts import held_out, trials
from scripts.cases import Case, Cases
from scripts.fitting import Answers, Loss, Settings, fit
from worker import saliency
from worker.findings import probability
from worker.media import Signal
from worker.scoring import instances, model, places, rows
from worker.scoring.instances import Verdict
from worker.scoring.model import Model, Perceptron

_NO_RIVALS = np.empty(0, np.intp), np.empty(0, np.intp)


def _named(case: Case, labels: Sequence[Sequence[int]]) -> np.ndarray:
    wanted = [case.labels, *({label} for label, _ in case.boxes)]
    return np.array([[not own.isdisjoint(each) for each in labels] for own in wanted])


def fit_strength(source: Cases, cases: list[Case], settings: Settings) -> Perceptron:
    photos = []
    for case in cases:
        if case.measured.candidates and not (case.classifier or case.file):
            labels = [source.snapshot(case).labels_of(one.region) for one in case.measured.candidates]
            photos.append(
                Answers.of(
                    case, case.measured.columns, _NO_RIVALS, _named(case, labels), case.measured.outlines
                )
            )
    loss = Loss(photos, settings.false_cost)
    return fit(loss, list(loss.columns), settings)


def described(
    source: Cases, cases: list[Case], strength: Perceptron
) -> Iterator[tuple[Case, rows.Rows | None]]:
    for case in cases:
        found = places.group(snapshot := source.snapshot(case), case.measured, strength)
        yield case, rows.describe(snapshot, found, case.votes, source.advisers(case, snapshot, found))


def outlines(case: Case, table: rows.Rows) -> np.ndarray:
    """NaN for a row with no candidate."""
    own = np.append(case.measured.outlines, np.full((1, 4, 2), np.nan), axis=0)
    return np.asarray(own[[row.candidates[0] if row.candidates else rows.UNMATCHED for row in table.rows]])


def fit_context(tables: list[tuple[Case, rows.Rows | None]], settings: Settings) -> Perceptron:
    photos = [
        Answers.of(
            case,
            table.columns,
            table.rivals,
            _named(case, [[row.label] for row in table.rows]),
            outlines(case, table),
        )
        for case, table in tables
        if table
    ]
    loss = Loss(photos, settings.false_cost)
    return fit(loss, list(loss.columns), settings)


def fit_presence(source: Cases, cases: list[Case]) -> Perceptron:
    """Without the ranges of packs and signs, in which even a perfect match may be of the wrong one."""
    distinct = ("logos", "buildings", "marks", "copies", "collages", "snapshots", "look_alikes", "strangers")
    return fit_strength(source, [case for case in cases if case.trial.startswith(distinct)], Settings())


def fit_model(source: Cases, cases: list[Case]) -> Model:
    strength = fit_strength(source, cases, Settings())
    context = fit_context(list(described(source, cases, strength)), Settings())
    return Model(strength, context, fit_presence(source, cases))


def save(fitted: Model, path: Path = model.WEIGHTS) -> None:
    def listed(values: object) -> object:
        return np.asarray(values, float).round(4).tolist()

    fields = {name: vars(part) for name, part in fitted._asdict().items()}
    path.write_text(json.dumps(fields, default=listed, separators=(",", ":")) + "\n")


def judged(scorer: Model, tables: list[tuple[Case, rows.Rows | None]]) -> str:
    """The figures of docs/accuracy.md for one row of its tables."""
    answers, boxes, anywhere = [], [], []
    for case, table in tables:
        truth, odds = (
            tuple(map(str, case.labels)),
            scorer.odds(table.columns, table.rivals) if table else np.empty(0),
        )
        claims = [(row, float(value)) for row, value in zip(table.rows if table else (), odds, strict=True)]
        best = max(claims, key=lambda claim: claim[1], default=None)
        answers.append(
            metrics.Answer(truth, best and str(best[0].label), probability(best[1]) if best else 0)
        )
        anywhere += [any(row.label in case.labels and value >= 0 for row, value in claims)] if truth else []
        if case.crowded:
            boxes.append(_detections(case, claims))
    accepted = [answer.right for answer in answers if answer.accepted]
    shares = metrics.figures(answers).shares() | {
        "at any rank": float(np.mean(anywhere)) if anywhere else None,
        "precision": float(np.mean(accepted)) if accepted and anywhere else None,
    }
    shares = metrics.box_figures(boxes).shares() if boxes else shares
    return ", ".join(f"{name} {value:.3f}" for name, value in shares.items() if value is not None)


def _detections(case: Case, claims: list[tuple[rows.Row, float]]) -> metrics.Detections:
    size, candidates = case.measured.size, case.measured.candidates
    verdicts = [
        Verdict.of(row.label, odds, [candidates[row.candidates[0]]]) for row, odds in claims if row.candidates
    ]
    signal = Signal(np.empty(0), *size, 1, "")
    labels = [
        LabelResult(label=str(one.label), score=0, boxes=saliency.outlined_boxes(signal, one, 0))
        for one in instances.gather(verdicts, size, 0)
    ]
    truth = [
        LabelledBox(label=str(label), x=x, y=y, width=right - x, height=bottom - y)
        for label, (x, y, right, bottom) in ((label, box.tolist()) for label, box in case.boxes)
    ]
    return metrics.Detections.of(Annotation(boxes=truth), Recognition(method="vote", labels=labels))


def report(source: Cases, scorer: Model, title: str, cases: list[Case]) -> Iterator[str]:
    ways: dict[str, list[tuple[Case, rows.Rows | None]]] = {}
    for case, table in described(source, cases, scorer.strength):
        ways.setdefault(", trained" * bool(case.classifier) + ", network" * bool(case.file), []).append(
            (case, table)
        )
    return (f"{title}{way}: {judged(scorer, tables)}" for way, tables in ways.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--held-out", action="store_true", help="write nothing, and judge the sets")
    arguments = parser.parse_args()
    source, sets = Cases(arguments.cache), trials.Sets(arguments.data)
    cases = source.of(
        (f"{kind}-{n}", trial) for kind in trials.KINDS for n, trial in enumerate(getattr(sets, kind)())
    )
    if not arguments.held_out:
        save(fit_model(source, cases))
        return
    without = cache(lambda name: fit_model(source, [case for case in cases if case.source != name]))
    for title, group in groupby(held_out.trials(arguments.data), key=lambda pair: pair[0]):
        asked = source.of((f"held-{title}-{n}", trial) for n, (_, trial) in enumerate(group))
        for way, scorer in (("", model.load()), (" (held out)", without(asked[0].source))):
            print(*report(source, scorer, title + way, asked), sep="\n", flush=True)


if __name__ == "__main__":
    main()
