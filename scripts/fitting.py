"""Fitting one perceptron: which of a photo's answers are right, the loss on their odds, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from scripts.cases import Case
from scripts.trials import MADE_UP
from worker.features.base import Floats
from worker.scoring.model import Array, Columns, Pairs, Perceptron, against_rivals

Indices = NDArray[np.intp]

_CELL = 200  # pixels of a crowded photo, whose wrong answers count as one
# What a wrong answer counts for, by set. Their photos often show more than their label, such as another
# brand or the next carton, and a made-up shelf shows its packs more plainly than a real one.
_TRULY_WRONG = {"brands": 0.2, "products": 0.5, "shelves": 0.4}

# The odds may only rise with the first features, and only fall with the second. That keeps the fit from
# learning the accidents of its sets, so it carries over to other kinds of things.
_RISING = """support loose_support unrepeated firsts spread explained silhouette correlation shape bare_shape
    visible size hue_pattern detail central faithful inner_edges core_tones core_edges worst_part
    strength prominence votes agreed allies classifier unboxed_classifier
    network network_around ahead behind"""
_FALLING = """turn mirrored hue_shift hue_distance hue_gap enclosed chance
    upright_rival outshone"""


def _direction(name: str) -> int:
    """A lead has that of its feature."""
    stem = name.rpartition("_")[2] if name.endswith(("_ahead", "_behind")) else name.removesuffix("_lead")
    return (stem in _RISING.split()) - (stem in _FALLING.split())


@dataclass(frozen=True)
class Settings:
    units: int = 12
    decay: float = 2e-4  # of the hidden layer
    direct_decay: float = 1e-5
    false_cost: float = 1.2  # of a wrong answer, against a missed one
    steps: int = 200
    seeds: int = 4  # perceptrons that are averaged, since each fit ends somewhere else


@dataclass(frozen=True)
class Answers:
    """What one photo could be answered: each answer's features, and the groups that it is judged in.

    Of each group in `right` one answer should be accepted, and of those in `wrong` none.
    """

    columns: Columns
    rivals: Pairs
    right: list[tuple[Indices, float]]  # with their weights
    wrong: list[tuple[Indices, float]]

    @classmethod
    def of(
        cls, case: Case, columns: Columns, rivals: Pairs, named: NDArray[np.bool_], outlines: Floats
    ) -> Self:
        """`named` says whose label the photo shows, for each of its boxes or, in one row, for all of it."""
        right, middle = named[0], outlines.mean(axis=1)
        low, high = outlines.min(axis=1), outlines.max(axis=1)
        placed, crowded = [], case.crowded
        for (_, box), own in zip(case.boxes, named[1:], strict=True):
            shared = (np.minimum(high, box[2:]) - np.maximum(low, box[:2])).clip(0).prod(axis=1)
            areas = (high - low).prod(axis=1), (box[2:] - box[:2]).prod()
            placed.append(own & (shared > (0.4 if crowded else 0.15) * np.maximum(*areas)))
        if crowded:
            cell, wrong = (middle // _CELL) @ (1, 1000), ~np.any(placed, axis=0)
            groups = (
                [(each, 1.0) for each in placed],
                [(wrong & (cell == each), 1.0) for each in np.unique(cell)],
            )
        else:  # a right label in another place may be a copy that has no box
            anywhere = np.any(placed, axis=0) | right & np.isnan(middle[:, 0]) if placed else right
            groups = (
                [
                    (anywhere, 1.0),
                    *((each, 1 if case.source == MADE_UP else 0.3 / len(placed)) for each in placed),
                ],
                [(~right, 1.0)],
            )
        trust = 1, _TRULY_WRONG.get(case.source, 1) if case.labels or case.classifier else 1
        kept = [
            [(np.flatnonzero(rows), weight * share * case.weight) for rows, weight in side if rows.any()]
            for side, share in zip(groups, trust, strict=True)
        ]
        return cls(columns, rivals, *kept)


def _penalty(odds: Array, bound: float) -> tuple[Array, Array]:
    """The logistic loss and its slope. It levels off, since some photos are hopeless or mislabelled."""
    plain = np.logaddexp(0, odds) / bound
    return bound * np.log1p(plain), expit(odds) / (1 + plain)


class _Groups:
    def __init__(self, groups: list[tuple[Indices, float]]) -> None:
        self.rows, self.weights = (
            np.concatenate([rows for rows, _ in groups]),
            np.array([weight for _, weight in groups]),
        )
        self.owner = np.repeat(np.arange(len(groups)), [len(rows) for rows, _ in groups])
        self._starts = self.owner.searchsorted(np.arange(len(groups)))

    def greatest(self, odds: Array) -> tuple[Array, Array]:
        """A soft maximum of each group, and the share of each member in it."""
        top = np.maximum.reduceat(own := odds[self.rows], self._starts)
        total = np.add.reduceat(powers := np.exp(2 * (own - top[self.owner])), self._starts)
        return top + np.log(total) / 2, powers / total[self.owner]


class Loss:
    """The best right answer should pass 0 and the best wrong one, which should stay below 0."""

    def __init__(self, photos: Sequence[Answers], false_cost: float) -> None:
        right, wrong = list[tuple[Indices, float]](), list[tuple[Indices, float]]()
        ranked, pairs, start = list[tuple[int, int]](), [], 0
        for photo in photos:
            if photo.right and len(photo.wrong) == 1:
                ranked.append((len(right), len(wrong)))
            right += [(rows + start, weight) for rows, weight in photo.right]
            wrong += [(rows + start, weight) for rows, weight in photo.wrong]
            pairs.append(np.array(photo.rivals) + start)
            start += len(photo.columns["support"])
        self.columns = {
            name: np.concatenate([photo.columns[name] for photo in photos]) for name in photos[0].columns
        }
        self._right, self._wrong, self._ranked = _Groups(right), _Groups(wrong), np.array(ranked).T
        (self._first, self._second), self._cost = np.hstack(pairs), false_cost

    def __call__(self, logits: Array) -> tuple[float, Array]:
        """The loss, and its gradient by the logits."""
        odds, shares = against_rivals(logits, (self._first, self._second))
        (right, right_shares), (wrong, wrong_shares) = self._right.greatest(odds), self._wrong.greatest(odds)
        (i, j), weights, costs = self._ranked, self._right.weights, self._cost * self._wrong.weights
        (missed, up), (false, down) = _penalty(-right, 1.5), _penalty(wrong, 4)
        outranked, apart = _penalty(wrong[j] - right[i], 2)
        up, down = up * weights, down * costs
        up[i] += apart * weights[i]
        down[j] += apart * weights[i]
        slope = np.bincount(self._wrong.rows, down[self._wrong.owner] * wrong_shares, len(odds))
        slope -= np.bincount(self._right.rows, up[self._right.owner] * right_shares, len(odds))
        slope -= np.bincount(self._second, slope[self._first] * shares, len(odds))
        total = missed @ weights + false @ costs + outranked @ weights[i]
        return float(total / len(weights)), slope / len(weights)


def fit(loss: Loss, names: list[str], settings: Settings) -> Perceptron:
    low, high = np.array([_range(loss.columns[name]) for name in names]).T
    empty = Perceptron(names, low, high, *np.zeros((3, 0)))
    inputs = empty.inputs(loss.columns).astype(np.float32)
    mean, size, units = (
        inputs.mean(axis=0) * (np.arange(len(names) + 1) < len(names)),
        len(names) + 1,
        settings.units,
    )
    inputs -= mean  # which makes the bias independent of the weights
    signs = np.array([*map(_direction, names), 0])
    signs = np.concatenate([signs, signs.repeat(units), np.ones(units)])
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    decay = np.repeat([settings.direct_decay, 0, settings.decay], [size - 1, 1, (size + 1) * units])

    def parts(x: Array) -> tuple[Array, Array, Array]:
        direct, hidden, output = np.split(x.astype(np.float32), [size, size + size * units])
        return direct, hidden.reshape(size, units), output

    def objective(x: Array) -> tuple[float, Array]:
        direct, hidden, output = parts(x)
        active = np.tanh(inputs @ hidden)
        value, slope = loss(inputs @ direct + active @ output)
        rows = np.flatnonzero(abs(slope) > 1e-9)
        slope, seen, active = slope[rows].astype(np.float32), inputs[rows], active[rows]
        inner = seen.T @ (slope[:, None] * output * (1 - active**2))
        return value + decay @ x**2, np.concatenate(
            [slope @ seen, inner.ravel(), slope @ active]
        ) + 2 * decay * x

    fitted = []
    for seed in range(settings.seeds):
        first = np.append(np.zeros(size), np.random.default_rng(seed).normal(0, 0.2, (size + 1) * units))
        first = np.where(signs, signs * abs(first), first)
        best = minimize(
            objective,
            first,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"maxiter": settings.steps, "maxcor": 30},
        )
        fitted.append(parts(best.x))
    direct, hidden, output = (np.array(each) for each in zip(*fitted, strict=True))
    joined = np.column_stack([direct.mean(axis=0), *hidden])
    joined[-1] -= mean @ joined
    return replace(empty, direct=joined[:, 0], hidden=joined[:, 1:], output=output.ravel() / settings.seeds)


def _range(values: Array) -> tuple[float, float]:
    """Of all but the outliers. A feature that is mostly 0 is judged by the rest."""
    low, high = np.quantile(values[values != 0], (0.002, 0.998)) if values.any() else (0, 1)
    low, high = (min(low, 0), max(high, 0)) if not values.all() else (low, high)
    return low, max(high, low + 1e-3)
