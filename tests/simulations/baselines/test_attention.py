from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import ebbtrace
from ebbtrace_simulations.baselines import attention
from ebbtrace_simulations.baselines.history import history
from ebbtrace_simulations.baselines.vocabulary import Vocabulary

WINDOW = 8


def table_of(lengths):
    """Timed rows with partial credit, study, several concepts and missing items."""
    rng, rows = np.random.default_rng(0), sum(lengths)
    return pd.DataFrame(
        {
            "learner": np.repeat([f"{each:02}" for each in range(len(lengths))], lengths),
            "time": pd.to_datetime(1.7e9 + rng.permutation(rows) * 600, unit="s"),
            "concept": rng.choice(["a", "b", "a|c"], rows),
            "item": rng.choice([*"ijklm", None], rows),
            "correct": rng.choice(["0", "1", "0.5", "study"], rows, p=[0.4, 0.4, 0.1, 0.1]),
        }
    )


@pytest.fixture
def log(monkeypatch):
    monkeypatch.setattr(attention, "_WINDOW", WINDOW)
    return ebbtrace.read_log(table_of([30, 1, WINDOW, WINDOW + 1, 3, 2 * WINDOW]))


@pytest.fixture
def network(log):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return attention.Attention(Vocabulary(log.concepts, log.items), attention.SETTINGS).eval()


def chances(network, log):
    return network.chances(network.read(log))


def test_no_forecast_depends_on_its_own_answer_or_on_later_rows(network, log):
    whole, rows = chances(network, log), np.arange(len(log))
    for row in np.flatnonzero(log.is_answer & (log.learner == 0)):
        changed = replace(log, correct=np.where(rows >= row, abs(log.correct - 0.9), log.correct))
        np.testing.assert_array_equal(chances(network, changed)[: row + 1], whole[: row + 1])
        cut = chances(network, log.select(rows <= row))
        np.testing.assert_allclose(cut, whole[: row + 1], atol=1e-6)


@pytest.mark.parametrize("training", [True, False])
def test_each_answer_counts_once(network, log, training):
    batches = network.train(training).run(network.read(log))
    counted = torch.cat([steps.place[1:][steps.is_answer[1:]] for steps, _ in batches])
    assert sorted(counted.tolist()) == np.flatnonzero(log.is_answer).tolist()


def test_a_forecast_attends_to_half_a_window_or_more(network, log):
    sequences = network.read(log)
    whole = network.chances(sequences)
    for row in np.flatnonzero(log.is_answer & (log.learner == 0))[:-WINDOW]:
        # The counts stay as they were, so only attention can carry this change.
        sequences.correct[row] += 1
        moved = network.chances(sequences) != whole
        sequences.correct[row] -= 1
        assert moved[row + 1 : row + 2 + WINDOW // 2].all()


def test_every_tensor_is_on_the_networks_device(network, log):
    for training in (True, False):
        for steps, logits in network.to("meta").train(training).run(network.read(log)):
            assert all(each.is_meta for each in (*steps, logits))


def test_history_has_the_counts_and_gaps_before_each_row():
    rows = [("i", "a", "0.25", 0), ("j", "b", "study", 10), ("i", "a|b", "1", 70)]
    table = pd.DataFrame(rows, columns=["item", "concept", "correct", "time"]).assign(learner="x")
    found = history(ebbtrace.read_log(table.assign(time=table["time"] + 1_700_000_000)))

    def past(right, wrong, rows, seconds):
        return np.append(np.log1p([right, wrong, rows, seconds]) / [1, 1, 1, 3], 1)

    on_a, on_b = past(0.25, 0.75, 2, 70), past(0, 0, 1, 60)
    assert not found[0].any()
    assert found[2] == pytest.approx([*(on_a + on_b) / 2, *on_a, *past(0.25, 0.75, 1, 60)])


@pytest.mark.parametrize(
    ("split", "without"), [("learner", ["item"]), ("time", ["time"]), ("question", [])]
)
def test_compare_scores_it_on_every_split(split, without):
    table = table_of([12] * 10).drop(columns=without)
    table.loc[table["learner"] == "09", "correct"] = "study"
    found = ebbtrace.compare(table, models="attention", split=split)
    assert found["models"]["attention"]["answers"] == found["test"]["answers"] > 0
    assert found["models"]["attention"]["log_loss"] == pytest.approx(np.log(2), abs=0.2)
    assert found["models"]["attention"]["chosen"]["epoch"] > 0
