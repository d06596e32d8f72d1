"""The model through the Python API."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import spearmanr

import ebbtrace
from ebbtrace.engine.encoding import gaps
from ebbtrace.model.architecture import Architecture
from ebbtrace.training.metrics import score
from problems import random_model


def log_of(*rows, columns=("learner", "concept", "correct")):
    return pd.DataFrame(rows, columns=list(columns))


def forecasts(model, log):
    return ebbtrace.predict(model, log)["p"].to_numpy()


def test_forecasts_follow_the_documented_equations():
    model = random_model(Architecture(bound=0, scheme="exact"), concepts=3)
    raw = {name: block.numpy() for name, block in model.parameters.items()}

    def softplus(x):
        return np.logaddexp(0, x)

    def each(name):
        return raw[name] + raw[f"{name}_by_concept"]

    root_d = np.diag(2 * expit(raw["transfer_scale"]))
    cross = softplus(raw["transfer_to"] @ raw["transfer_from"].T + raw["cross_transfer"])
    a_matrix = root_d @ (cross + np.diag(softplus(each("direct_transfer")))) @ root_d
    g_matrix = raw["evidence_to"] @ raw["evidence_from"].T + raw["cross_evidence"] / 5
    np.fill_diagonal(g_matrix, softplus(each("direct_evidence")))
    late, early, delay = (
        softplus(raw[f"ability_{x}"]) for x in ("late_gain", "early_gain", "delay")
    )

    answers = [([0], 1, 0, 1), ([0, 2], 0.25, 3.5, 2), ([1], 0, 0.01, 0), ([2], 1, 40, 1)]
    k, theta, day, expected, rows = expit(each("start")), 0, 0, [], []
    f, knack, aptitude = np.zeros(3), np.zeros(3), 0
    for n, (concepts, y, gap, u) in enumerate(answers, 1):
        slow = softplus(each("forgetting"))
        lasting, f = (
            (k - f) * np.exp(-slow * gap),
            f * np.exp(-(slow + softplus(raw["passing_rate"])) * gap),
        )
        k = lasting + f
        delta = each("difficulty")[concepts].mean() + raw["item_difficulty"][n - 1]
        p = expit(
            np.exp(raw["item_slope"][n - 1])
            * softplus(each("slope"))[concepts].mean()
            * (k[concepts].mean() - 0.5)
            - delta
            + knack[concepts].mean()
            + aptitude
            + theta
        )
        k, f = (1 + np.tanh(g_matrix[:, concepts].mean(1)) * (1 - k) * (y - p)) * np.array([k, f])
        knack[concepts] += softplus(raw["knack_gain"]) * (y - p) / len(concepts)
        aptitude += softplus(raw["aptitude_gain"]) * (y - p) / (n + softplus(raw["aptitude_delay"]))
        theta = expit(raw["ability_retention"]) * theta + (late + early / (n + delay)) * (y - p)
        a = a_matrix @ (1 - np.exp(-softplus(each("gain")) * u * np.isin(range(3), concepts)))
        rate = a + softplus(each("interference"))
        # From nothing, practice would reach `added`. What was there is worn by interference.
        added = a / rate * (1 - np.exp(-rate))
        f = (np.exp(-rate) + added) * f + expit(raw["passing_share"]) * added * (1 - k)
        k = a / rate + (k - a / rate) * np.exp(-rate)
        day += gap
        expected.append(p)
        names = "|".join(f"c{concept}" for concept in concepts)
        rows.append(("a", names, y, f"q{n - 1}", 1.7e9 + day * 86400, u))
    log = log_of(*rows, columns=("learner", "concept", "correct", "item", "time", "intensity"))
    np.testing.assert_allclose(forecasts(model, log), expected, atol=1e-9)


def test_fit_recovers_a_generated_cohort():
    cohort = ebbtrace.generate_cohort(learners=1000, concepts=5, seed=2, kind="plain")
    found = ebbtrace.inspect(ebbtrace.fit(cohort.log))
    gains, practised = np.nonzero(cohort.transfer * (1 - np.eye(5)))
    edges = {
        (cohort.concepts[j], cohort.concepts[i]) for i, j in zip(gains, practised, strict=True)
    }
    assert set(found["edges"]) == edges
    assert spearmanr(found["forgetting"], cohort.forgetting).statistic > 0.85


def test_a_model_without_a_verdict_supports_nothing(cohort, model, run):
    unjudged = replace(model, vector=model.vector.clone(), verdict=None)
    unjudged.parameters["cross_transfer"].fill_(0)
    assert ebbtrace.inspect(unjudged)["edges"] == []
    ebbtrace.save_model(unjudged, "model.ebb")
    cohort.log.to_csv("log.csv")
    assert "Transfer is not supported" in run("inspect", "model.ebb").out
    shown = run("mastery", "model.ebb", "log.csv", "--out", "mastery.csv", "--json")
    assert not shown["transfer"]["supported"]


def test_the_same_seed_gives_the_same_model_and_the_frame_is_untouched(cohort):
    log = cohort.log.set_axis([0] * len(cohort.log))
    before = log.copy()
    first, again, other = (ebbtrace.fit(log, epochs=5, seed=seed).vector for seed in (3, 3, 4))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    pd.testing.assert_frame_equal(log, before)


def test_shuffled_rows_get_the_same_forecasts_in_their_own_order(cohort, model):
    order = np.random.default_rng(0).permutation(len(cohort.log))
    table = ebbtrace.predict(model, cohort.log.iloc[order])
    assert table["learner"].tolist() == cohort.log["learner"].iloc[order].tolist()
    np.testing.assert_array_equal(table["p"], forecasts(model, cohort.log)[order])


def test_a_learner_alone_and_answer_by_answer_gets_the_same_forecasts(cohort, model):
    together = forecasts(model, cohort.log)[30:40]
    singly = [forecasts(model, cohort.log.iloc[30 : n + 1])[-1] for n in range(30, 40)]
    np.testing.assert_allclose(singly, together, atol=1e-6)


def test_new_names_are_typical_and_change_no_earlier_forecast(cohort):
    # With a readout, the forecast of a new question would lean on the marks as well.
    model = replace(ebbtrace.fit(cohort.log, bound=0, epochs=20), readout=None)
    known = cohort.log.iloc[:10].astype(
        dict.fromkeys(["learner", "school", "concept", "item"], str)
    )
    later = known.iloc[[-1]].assign(concept="unheard of", item="new", school="another")
    chances = forecasts(model, pd.concat([known, later, later.assign(learner="newcomer")]))
    np.testing.assert_allclose(chances[:10], forecasts(model, known), atol=1e-6)
    start, slope, difficulty = (model.parameters[name] for name in ("start", "slope", "difficulty"))
    typical = torch.sigmoid(
        torch.nn.functional.softplus(slope) * (start.sigmoid() - 0.5) - difficulty
    )
    assert chances[-1] == pytest.approx(typical.item(), abs=1e-6)


def test_right_answers_raise_the_forecast_and_ten_years_lower_it(model):
    def after_ten(correct, rest):
        times = [1.7e9 + 60 * n for n in range(10)] + [1.7e9 + 600 + rest]
        return forecasts(model, log_of(*[("a", "concept 1", correct)] * 11).assign(time=times))[-1]

    assert 0 < after_ten(1, rest=10 * 365 * 86400) < after_ten(1, rest=0)
    assert after_ten(0, rest=0) < after_ten(1, rest=0) - 0.1


def test_a_learner_who_is_always_wrong_is_not_forecast_to_be_right(model):
    log = log_of(*[("a", f"new {number // 3}", 0) for number in range(120)])
    assert forecasts(model, log)[30:].max() < 0.5


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    "rows",
    [[("a", "x", 1)], [("a", "x", 0), ("a", "x", 0), ("b", "x", 0), ("b", "y", 1)]],
    ids=["one answer", "a concept with only wrong answers"],
)
def test_tiny_logs_train(rows, preset):
    log = log_of(*rows)
    model = ebbtrace.fit(log, preset=preset)
    chance, right = forecasts(model, log), log["correct"] == 1
    assert chance[~right].max(initial=0) < chance[right].min()
    assert (chance.mean() > 0.5) == (right.mean() > 0.5)
    assert ebbtrace.inspect(model)["forgetting"] is None


def test_prerequisites_mask_transfer(cohort):
    curriculum = pd.DataFrame(
        {"concept": cohort.concepts, "prerequisites": ["", "concept 1", "", ""]}
    )
    found = ebbtrace.inspect(ebbtrace.fit(cohort.log, curriculum=curriculum, epochs=5))
    allowed = np.eye(4, dtype=bool)
    allowed[1, 0] = True
    np.testing.assert_array_equal(np.array(found["transfer"]) > 0, allowed)
    with pytest.raises(ebbtrace.InputError, match="concept 4"):
        ebbtrace.fit(cohort.log, curriculum=curriculum[:3])


def test_the_paper_preset_never_sees_whether_an_answer_was_right(cohort):
    model = ebbtrace.fit(cohort.log, preset="paper", epochs=5)
    assert (model.architecture.scheme, model.architecture.clock) == ("rk4", "answers")
    flipped = cohort.log.assign(correct=1 - cohort.log["correct"])
    np.testing.assert_array_equal(forecasts(model, flipped), forecasts(model, cohort.log))


def test_the_papers_clock_is_a_strictly_increasing_grid():
    hours = np.array([0, 0, 0, np.e**2 - 1, 0, 5])
    log = log_of(*[(name, "x", 1) for name in "aaaabb"]).assign(time=1.7e9 + 3600 * hours)
    assert gaps(ebbtrace.read_log(log), "log-hours").tolist() == [0, 0.25, 0.25, 1.5, 0, 1.75]


def test_metrics_count_partial_credit_as_such():
    whole = score(np.array([1, 1, 1, 0, 1, 0, 0, 0.0]), np.repeat([0.8, 0.35], 4))
    partial = score(np.array([0.75, 0.25]), np.array([0.8, 0.35]))
    assert whole["auc"] == (3 * 3 + (3 + 3) / 2) / 16
    assert whole["ece"] == pytest.approx((0.05 + 0.1) / 2)
    for name in ("auc", "log_loss", "ece"):
        assert partial[name] == pytest.approx(whole[name])
    assert score(np.ones(2), np.array([0.5, 1]))["auc"] is None
