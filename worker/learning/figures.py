"""Held-out margins -> the figures that a training job reports."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

_CONFUSIONS = 20


def cross_validate(
    held_out: sparse.csr_array, truth: sparse.csr_array, references: dict[int, int]
) -> dict[str, Any]:
    """Each example that shows a label counts by its best label. The arrays are (examples, labels).

    `references` has the labels' ids in that order, and each one's count of files. The figures are those
    of a `TrainResult`, but with ids for names, so that they follow a label that is renamed.
    """
    ids = list(references)
    best, answered = held_out.argmax(axis=1), held_out.max(axis=1).toarray() > 0
    shown, right, claimed = (np.zeros(len(ids), int) for _ in range(3))
    mistakes: Counter[tuple[int, int]] = Counter()
    for example, labels in enumerate(np.split(truth.indices, truth.indptr[1:-1])):
        if not len(labels):
            continue
        answer = int(best[example])
        claimed[answer] += answered[example]
        if answered[example] and answer in labels:  # right, whatever else it shows
            shown[answer] += 1
            right[answer] += 1
            continue
        shown[labels] += 1
        if answered[example]:
            mistakes.update((int(label), answer) for label in labels)
    precision, recall = (right / np.maximum(total, 1) for total in (claimed, shown))
    asked = truth.sum(axis=0) > 0
    return {
        "top1": round(float(right.sum() / max(np.count_nonzero(np.diff(truth.indptr)), 1)), 4),
        "labels": [
            {"label": id, "references": references[id], "precision": round(p, 4), "recall": round(r, 4)}
            for id, p, r, was_asked in zip(ids, precision.tolist(), recall.tolist(), asked, strict=True)
            if was_asked
        ],
        "confusions": [
            {"label": ids[label], "mistaken_for": ids[answer], "count": count}
            for (label, answer), count in mistakes.most_common(_CONFUSIONS)
        ],
    }
