"""The random-effects yardstick."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import ebbtrace
from ebbtrace_simulations.baselines.random_effects import SPREADS, fit_random_effects


@pytest.fixture(scope="module")
def answers():
    log = ebbtrace.generate_cohort(12, 3, 20, 1).log
    return log.astype({"learner": str, "concept": str, "item": str})


@pytest.mark.parametrize("dropped", [[], ["item"]])
def test_the_chance_is_scikit_learns_mean_forecast_over_the_concepts_answers(answers, dropped):
    answers = answers.drop(columns=dropped)
    named = answers.assign(pair=answers["learner"] + answers["concept"])
    blocks = {
        kind: SPREADS[kind] * pd.get_dummies(named[kind]) for kind in named if kind in SPREADS
    }
    design = pd.concat(blocks, axis=1)
    fitted = LogisticRegression(tol=1e-10, max_iter=1000).fit(design.to_numpy(), named["correct"])
    parts = (design * fitted.coef_).T.groupby(level=0).sum().T
    own = parts["learner"] + parts["pair"]
    ease = fitted.intercept_ + parts.sum(axis=1) - own
    found = fit_random_effects(answers)
    for row in answers.iloc[::17].itertuples():
        expected = expit(own[row.Index] + ease[answers["concept"] == row.concept]).mean()
        assert found.chance(row.learner, row.concept) == pytest.approx(expected, abs=1e-4)


def test_a_partial_score_on_two_concepts_counts_for_both():
    answers = pd.DataFrame(
        {"learner": ["Ann", "Bob"] * 5, "concept": [["a", "b"]] * 10, "correct": [0.9, 0.3] * 5}
    )
    found = fit_random_effects(answers)
    ann, bob = ([found.chance(who, concept) for concept in "ab"] for who in ("Ann", "Bob"))
    np.testing.assert_allclose([ann[0], bob[0]], [ann[1], bob[1]])
    assert 0.3 < bob[0] < found.chance("Cy", "a") < ann[0] < 0.9
