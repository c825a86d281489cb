"""Fit the weights of `worker/network/opinion.py`, and print them.

    python -m scripts.fit_network DATA

As `fit_evidence`, whose weights it builds on, it asks references about other references.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from scripts.evidence_trials import MADE_UP, trials
from scripts.fitting import Loss, Outcome, questions
from worker import pipeline
from worker.network.opinion import SILENT, Clues, Opinion

_RIDGE = 4e-3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    real = (trial for trial in trials(parser.parse_args().data) if trial.source not in MADE_UP)
    outcomes, rows = [], []
    for asked in questions(real, network=True):
        findings = pipeline.examine(asked.query, asked.signal).score()
        if claims := [claim for claim in Opinion(asked.query, asked.signal).claims(findings) if claim.clues]:
            right = np.array([claim.part.label in asked.truth for claim in claims])
            outcomes.append(Outcome(asked.trial.source, asked.trial.weight, asked.known, right))
            rows += [claim.clues for claim in claims]
    clues, loss = np.array(rows, float), Loss(outcomes)
    scale = clues.std(axis=0)
    best = minimize(lambda x: loss(clues @ (SILENT + x / scale)) + _RIDGE * x @ x, 0 * scale).x
    print(Clues(*np.round(SILENT + best / scale, 2).tolist()))


if __name__ == "__main__":
    main()
