import itertools

import numpy as np
import pytest
from scipy.stats import norm

from ebbtrace.training.metrics import auc, log_losses
from ebbtrace_simulations.baselines.significance import LEAST_LEARNERS, bootstrap, delong, holm


def answers(count, seed=0, partial=False):
    """Scores, and two sets of forecasts with many ties."""
    rng = np.random.default_rng(seed)
    correct = rng.choice([0, 0.3, 0.8, 1] if partial else [0.0, 1.0], count)
    first, second = (norm.cdf(correct * k + rng.normal(size=count)).round(1) for k in (1, 0.7))
    return correct, first, second


def wins(chance):
    return (np.sign(chance[:, None] - chance) + 1) / 2


def test_delong_is_the_formula_over_all_pairs():
    correct, first, second = answers(150)
    pairs = (wins(first) - wins(second))[correct == 1][:, correct == 0]
    error = np.sqrt(sum(pairs.mean(i).var(ddof=1) / pairs.shape[1 - i] for i in (0, 1)))
    interval = norm.interval(0.95, pairs.mean(), error)
    expected = (pairs.mean(), *interval, 2 * norm.sf(abs(pairs.mean()) / error))
    assert delong(correct, first, second) == pytest.approx(expected)


def test_delong_with_partial_credit_agrees_with_the_jackknife():
    correct, first, second = answers(300, partial=True)
    pairs = np.outer(correct, 1 - correct) * (wins(first) - wins(second))
    without = [
        pairs[keep][:, keep].sum() / correct[keep].sum() / (1 - correct[keep]).sum()
        for keep in ~np.eye(300, dtype=bool)
    ]
    found = delong(correct, first, second)
    assert found.difference == pytest.approx(auc(correct, first) - auc(correct, second))
    margin = norm.ppf(0.975) * np.sqrt(299 * np.var(without))
    assert found.high - found.difference == pytest.approx(margin, rel=0.01)


@pytest.mark.parametrize("partial", [False, True])
def test_the_bootstrap_is_that_of_copying_learners_rows(partial):
    correct, first, second = answers(200, partial=partial)
    learner = np.random.default_rng(1).integers(15, size=200)

    def differences(rows):
        y, one, other = correct[rows], first[rows], second[rows]
        return auc(y, one) - auc(y, other), (log_losses(y, one) - log_losses(y, other)).mean()

    rng, rows_of = np.random.default_rng(7), [np.flatnonzero(learner == i) for i in range(15)]
    drawn = [
        differences(np.concatenate([rows_of[i] for i in rng.integers(15, size=15)]))
        for _ in range(99)
    ]
    found = bootstrap(correct, first, second, 3 * learner, seed=7, draws=99)
    for figure, whole, values in zip(
        ("auc", "log_loss"), differences(slice(None)), np.transpose(drawn), strict=True
    ):
        p = 2 * (1 + min(sum(values <= 0), sum(values >= 0))) / 100
        expected = (whole, *np.percentile(values, [2.5, 97.5]), min(p, 1))
        assert found[figure] == pytest.approx(expected)


def test_repeating_each_answer_convinces_delong_but_not_the_bootstrap():
    once = (*answers(60), np.arange(60))
    often = [np.repeat(column, 50) for column in once]
    assert delong(*often[:3]).p < 0.001 < 0.05 < delong(*once[:3]).p
    assert bootstrap(*often, 0, 200)["auc"] == pytest.approx(bootstrap(*once, 0, 200)["auc"])


def test_equal_forecasts_do_not_differ():
    correct, first, _ = answers(40)
    found = [
        delong(correct, first, first),
        *bootstrap(correct, first, first, np.arange(40), 0, 50).values(),
    ]
    assert found == [(0, 0, 0, 1)] * 3


def test_too_little_gives_no_verdict():
    correct, first, second = answers(40)
    assert delong(np.ones(40), first, second) is None
    assert bootstrap(np.ones(40), first, second, np.arange(40), 0, 50)["auc"] is None
    few = np.arange(40) % (LEAST_LEARNERS - 1)
    assert bootstrap(correct, first, second, few, 0) == {"auc": None, "log_loss": None}


def test_draws_without_a_wrong_answer_are_left_out():
    _, first, second = answers(40)
    correct = (np.arange(40) > 0).astype(float)
    assert np.isfinite(bootstrap(correct, first, second, np.arange(40), 0, 50)["auc"]).all()


@pytest.mark.parametrize("p", [[0.04, 0.01, 0.03, 0.011, 0.6], [0.7, 0.6], [0.02, 0.02], [0.3]])
def test_holm_is_closed_testing_with_bonferroni(p):
    groups = [g for n in range(len(p)) for g in itertools.combinations(range(len(p)), n + 1)]
    expected = [
        max(min(1, len(group) * min(p[j] for j in group)) for group in groups if i in group)
        for i in range(len(p))
    ]
    assert holm(p) == pytest.approx(expected)
