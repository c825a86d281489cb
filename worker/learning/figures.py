"""Held-out margins -> the figures that a training job reports."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from insignia.models import Confusion, LabelFigures, TrainResult

_CONFUSIONS = 20


def cross_validate(
    held_out: sparse.csr_array, truth: sparse.csr_array, names: Sequence[str], references: Sequence[int]
) -> TrainResult:
    """Each example that shows a label counts by its best label. The arrays are (examples, labels)."""
    best, answered = held_out.argmax(axis=1), held_out.max(axis=1).toarray() > 0
    shown, right, claimed = (np.zeros(len(names), int) for _ in range(3))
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
    return TrainResult(
        top1=round(right.sum() / np.count_nonzero(np.diff(truth.indptr)), 4),
        labels=[
            LabelFigures(label=name, references=count, precision=round(p, 4), recall=round(r, 4))
            for name, count, p, r in sorted(zip(names, references, precision, recall, strict=True))
        ],
        confusions=[
            Confusion(label=names[label], mistaken_for=names[answer], count=count)
            for (label, answer), count in mistakes.most_common(_CONFUSIONS)
        ],
    )
