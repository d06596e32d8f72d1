import numpy as np
import pandas as pd
import pytest

import ebbtrace
from ebbtrace.analysis.prediction import chances
from ebbtrace.federation.accounting import Budget, noise_multiplier
from ebbtrace.federation.devices import DeviceTerms, Turnout
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.reading import read
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.model.architecture import Architecture
from ebbtrace.reports.signs import GAIN, bits_for, unrotated
from ebbtrace.training.fitting import curriculum_for
from ebbtrace.training.metrics import score
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_simulations.federation.devices import (
    Crowd,
    Devices,
    federate_devices,
    lone_gateway,
    new_like,
)
from problems import school_of


def table_of(learners):
    return ebbtrace.generate_cohort(learners, 3, 20, seed=2).log


@pytest.fixture(scope="module")
def log():
    return ebbtrace.read_log(table_of(600))


@pytest.fixture(scope="module")
def names(log):
    return curriculum_for(log)


@pytest.fixture(scope="module")
def terms(names):
    return lone_gateway(names, Architecture(), Budget(), rounds=20)


@pytest.fixture(scope="module")
def trained(log, names, terms):
    return federate_devices(log, names, terms)


@pytest.fixture
def sums(monkeypatch):
    seen, apply = [], Coordinator.apply
    monkeypatch.setattr(Coordinator, "apply", lambda *given: (seen.append(given[1]), apply(*given)))
    return seen


def gain(model, log):
    new, own = (score(log.correct, chances(m, log))["log_loss"] for m in (new_like(model), model))
    return new - own


def test_devices_beat_the_new_model_within_their_budgets(trained, log, terms):
    assert gain(trained.model, log) > 0.01
    assert 0.95 < trained.spent.max() <= 1
    assert trained.reports.max() < terms.all_rounds


def test_the_signs_add_up_to_what_a_school_would_send(log, names, terms):
    request, everyone = Coordinator(names, terms, "0", 0).parameters, np.arange(600 + 200)
    devices = Devices(log, names, terms)
    exact = sum(rows.sum(0) for rows in devices.vectors("train", request, everyone))
    errors = []
    for dither in (None, np.random.default_rng(0).standard_normal((800, bits_for(len(exact))))):
        counts = devices.count_signs("train", request, b"turn", everyone, dither)
        heard = unrotated((2.0 * counts - 800) / len(counts) ** 0.5, b"turn", len(exact)) / GAIN
        assert heard @ exact / (exact @ exact) == pytest.approx(1, abs=0.03)
        errors.append(np.linalg.norm(heard - exact))
    # Dither from the pool scatters the sum as much as fresh draws do.
    assert errors[0] == pytest.approx(errors[1], rel=0.08)


def test_a_lone_gateway_and_the_coordinator_each_add_the_whole_noise(log, names, terms, sums):
    federate_devices(log, names, terms, crowd=Crowd(online=0))
    noise = np.concatenate([total.vector * total.share**0.5 for total in sums])
    assert noise.std() == pytest.approx(2**0.5 * noise_multiplier(terms.budget), rel=0.02)


def test_a_few_learners_leave_the_model_as_it_was(log, names, terms, trained):
    few = log.select(log.learner < 4)
    for last, crowd in ((None, Crowd(idle=300)), (trained.model, Crowd())):
        model = federate_devices(few, names, terms, crowd=crowd, last=last).model
        before = last or new_like(model)
        assert np.abs(chances(model, log) - chances(before, log)).mean() < 0.005
        assert not any(part.supported for _, part in model.verdict)


def test_a_run_that_learned_nothing_does_not_slow_the_next(log, names, terms, trained):
    after = federate_devices(log, names, terms, last=new_like(trained.model)).model
    assert gain(after, log) > 0.9 * gain(trained.model, log)


def test_a_liar_moves_each_sum_by_one_report_and_the_model_little(terms, sums):
    def lie(sign):
        return lambda kind, others: sign * others

    # Without items, no round's share depends on the sums, so both runs make the same draws.
    log = ebbtrace.read_log(table_of(600).drop(columns="item"))
    names = curriculum_for(log)
    helped, hindered = (federate_devices(log, names, terms, lie=lie(sign)) for sign in (1, -1))
    assert np.array_equal(helped.reports, hindered.reports)
    assert 0.9 < hindered.spent[0] <= 1
    first = next(
        (one.vector - other.vector, one.share)
        for one, other in zip(sums, sums[terms.all_rounds :], strict=False)
        if not np.array_equal(one.vector, other.vector)
    )
    assert np.linalg.norm(first[0]) == pytest.approx(2 * terms.devices.weight(first[1]), rel=0.01)
    assert 0 < abs(gain(helped.model, log) - gain(hindered.model, log)) < 0.002


def test_schools_and_a_gateway_each_carry_a_run_when_the_other_has_few(log, names, trained):
    terms = Terms.of(names, Architecture(), 3, Budget(), 20, devices=DeviceTerms())
    few, entropy = log.select(log.learner < 4), np.random.default_rng(0).bytes
    for at_schools, on_devices in ((log, few), (few, log)):
        halves = (at_schools.select(at_schools.learner % 2 == half) for half in (0, 1))
        schools = [school_of(half, names, terms, entropy) for half in halves]
        mixed = federate_devices(on_devices, names, terms, schools=schools).model
        assert gain(mixed, log) > 0.8 * gain(trained.model, log)


def test_a_round_counts_for_those_who_came_whatever_the_tickets(names, terms):
    kind, progress = rounds_of(Setting(names, terms))[0], Coordinator(names, terms, "0", 0).progress

    def reading(reports, tickets=1000, members=1):
        turnouts = [Turnout(reports, tickets, tickets)]
        return read(kind, terms.devices, progress, 0.01, turnouts, members)

    for _ in range(30):
        progress = reading(500)[0]
    usual = reading(500)[1]
    assert usual.presence == pytest.approx(1)
    assert reading(500, tickets=100_000)[1] == usual
    assert reading(250)[1].presence == pytest.approx(0.5, abs=0.03)
    assert 0 < reading(0)[1].presence < 0.03
    # Three schools still count when the gateway has nobody, and when it has a rush.
    assert reading(0, members=4)[1].presence > 0.75
    assert reading(50_000, members=4)[1].members == pytest.approx(
        reading(500, members=4)[1].members
    )


def test_simulate_adds_devices_and_says_when_they_are_too_few(run):
    options = "--learners", 40, "--schools", 1, "--rounds", 2, "--classes", 0
    printed = " ".join(run("simulate", "--devices", *options).out.split())
    result = pd.read_json("ebbtrace-simulation/results.json", typ="series")
    assert list(result["findings"]) == ["true", "devices", "central"]
    assert f"Devices {result['devices']['auc']:.4f}" in printed
    assert (result["devices"]["devices"], round(result["devices"]["epsilon"], 3)) == (32, 4)
    assert "too few learners for devices alone" in printed


def test_a_curriculum_too_large_for_a_report_is_refused(names):
    large = names.model_copy(update={"items": tuple(map(str, range(33_000)))})
    with pytest.raises(ebbtrace.InputError, match=r"66,000 entries.*fewer items"):
        lone_gateway(large, Architecture(), Budget())


def test_bench_devices_scores_a_designed_cohort_and_its_liars(run):
    (row,) = run("bench", "devices", "--learners", 24, "--seeds", 1, "--liar", "--json")["sizes"]
    assert row["devices"] == 24
    assert row["devices_auc"] == pytest.approx(row["new_auc"], abs=0.005)
    assert abs(row["auc_lost_to_informed"]) < 0.002
