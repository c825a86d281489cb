"""The scorer's arithmetic, and the fit that makes its weights."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.special import expit, softmax

from scripts.fitting import Answers, Loss, Settings, fit
from worker.scoring import model

RIVALS = np.array([0, 0, 1, 1, 2, 2]), np.array([1, 2, 0, 2, 0, 1])


def photos(count):
    """Three rivals and a lone row each. The right one is that whose support is above 1."""
    for support in np.random.default_rng(0).normal(size=(count, 4)):
        right, wrong = (
            [(np.flatnonzero(side), 1.0)] if side.any() else [] for side in (support > 1, support <= 1)
        )
        yield Answers({"support": support}, RIVALS, right, wrong)


def test_odds_are_those_of_a_softmax_with_a_none_class():
    logits = np.array([2.0, -1, 0.5, 3])
    expected = [*softmax([*logits[:3], 0])[:3], expit(3)]
    assert expit(model.against_rivals(logits, RIVALS)[0]) == pytest.approx(expected)


def test_the_loss_gives_its_own_gradient():
    loss = Loss(list(photos(20)), 2)
    assert (
        check_grad(lambda x: loss(x)[0], lambda x: loss(x)[1], np.random.default_rng(1).normal(size=80))
        < 1e-5
    )


def test_the_fit_finds_a_rule():
    fitted = fit(Loss(list(photos(200)), 1), ["support"], Settings(units=2))
    assert (fitted({"support": np.array([-1, 0.5, 1.6])}) > 0).tolist() == [False, False, True]
