"""The fitted model that scores instances. `scripts/fit_scorer.py` makes its weights.

It has two stages. The first gives each candidate a strength, from its own features. The second gives
each row, a label at a place, a logit. A softmax over the place's labels and "none" turns those into odds.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Columns = Mapping[str, Array]  # features by name
Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]

WEIGHTS = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Perceptron:
    """One hidden layer, beside a direct path from the features to the output."""

    names: list[str]
    low: Array  # features are clipped to the range that the fit saw, and scaled to run from -1 to 1
    high: Array
    direct: Array  # (features + 1,), where the last is the bias
    hidden: Array  # (features + 1, units)
    output: Array  # (units,)

    @classmethod
    def of(cls, fields: dict[str, list[str]]) -> Self:
        arrays = {name: np.array(values, np.float32) for name, values in fields.items() if name != "names"}
        return cls(fields["names"], **arrays)

    def inputs(self, columns: Columns) -> Array:
        values = np.array([columns[name] for name in self.names], np.float32).T
        scaled = (2 * values - self.low - self.high) / (self.high - self.low)
        return np.column_stack([scaled.clip(-1, 1), np.ones(len(values), np.float32)])

    def __call__(self, columns: Columns) -> Array:
        inputs = self.inputs(columns)
        return np.asarray(inputs @ self.direct + np.tanh(inputs @ self.hidden) @ self.output, np.float64)


class Model(NamedTuple):
    strength: Perceptron
    context: Perceptron  # of a row's best candidate, its strength, its rivals and allies, and advice
    presence: Perceptron  # of a candidate, where no rival needs telling apart, as in a search

    def odds(self, rows: Columns, rivals: Pairs) -> Array:
        return against_rivals(self.context(rows), rivals)[0]


def against_rivals(logits: Array, rivals: Pairs) -> tuple[Array, Array]:
    """Each row's log-odds against its rivals and "none", and the share of each pair's second in that."""
    first, second = rivals
    powers = np.exp(np.clip(logits[second], -60, 60))
    against = 1 + np.bincount(first, powers, len(logits))
    return logits - np.log(against), powers / against[first]


@cache
def load(path: Path = WEIGHTS) -> Model:
    return Model(**{name: Perceptron.of(fields) for name, fields in json.loads(path.read_text()).items()})
