"""Answers to held-out references -> the figures that a training job reports."""

from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from insignia.metrics import Answer

_CONFUSIONS = 20


def cross_validate(
    held_out: sparse.csr_array, truth: sparse.csr_array, references: dict[int, int]
) -> dict[str, Any]:
    """Of the classifier alone. The arrays are (examples, labels), in the order of `references`."""
    ids, margins = list(map(str, references)), held_out.max(axis=1).toarray()
    answers = [
        Answer(tuple(ids[label] for label in labels), ids[best] if margin > 0 else None, margin)
        for labels, best, margin in zip(
            np.split(truth.indices, truth.indptr[1:-1]), held_out.argmax(axis=1), margins, strict=True
        )
    ]
    known = [answer.right for answer in answers if answer.truth]
    return {"top1": round(sum(known) / max(len(known), 1), 4)} | by_label(answers, references)


def by_label(answers: list[Answer], references: dict[int, int]) -> dict[str, Any]:
    """Each example that shows a label counts by its best label. `references` has each label's count of files.

    The figures are a `TrainResult`'s with ids for names, so that they follow a label that is renamed.
    """
    shown, right, claimed, mistakes = (
        Counter[str](),
        Counter[str](),
        Counter[str](),
        Counter[tuple[str, str]](),
    )
    for answer in (each for each in answers if each.truth):
        given = [answer.label] if answer.label else []
        claimed.update(given)
        shown.update(given if answer.right else answer.truth)  # right, whatever else it shows
        right.update(given * answer.right)
        mistakes.update((label, other) for label in answer.truth for other in given if not answer.right)
    asked = {label for answer in answers for label in answer.truth}
    return {
        "labels": [
            {
                "label": id,
                "references": count,
                "precision": round(right[str(id)] / max(claimed[str(id)], 1), 4),
                "recall": round(right[str(id)] / max(shown[str(id)], 1), 4),
            }
            for id, count in references.items()
            if str(id) in asked
        ],
        "confusions": [
            {"label": int(label), "mistaken_for": int(other), "count": count}
            for (label, other), count in mistakes.most_common(_CONFUSIONS)
        ],
    }
