"""The last two rounds of a private run, which calibrate the shared model's chance."""

from dataclasses import replace

import numpy as np
import pytest

import ebbtrace
from ebbtrace.analysis.next_lesson import next_lesson
from ebbtrace.engine.encoding import encode
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.rounds.calibrating import Calibrating
from ebbtrace.federation.rounds.kind import Learners
from ebbtrace.federation.rounds.progress import Setting
from ebbtrace.federation.rounds.schedule import rounds_of
from ebbtrace.federation.terms import Terms
from ebbtrace.lessons.chances import Chances
from ebbtrace.lessons.cuts import returns
from ebbtrace.model.architecture import Architecture
from ebbtrace.model.file import from_bytes, to_bytes
from ebbtrace.model.readout import Calibration
from ebbtrace.training.fitting import curriculum_for
from ebbtrace_server.training.coordinator import Coordinator, Sum
from ebbtrace_simulations.cohorts.partitions import kept_back
from ebbtrace_simulations.federation.clients import Clients
from ebbtrace_simulations.federation.in_process import federate


def shared_model(source):
    log = ebbtrace.read_log(source)
    names = curriculum_for(log)
    clients = Clients(log, log.learner % 10, kept_back(log, 0))
    terms = Terms.of(names, Architecture(), 10, Budget())
    return from_bytes(to_bytes(federate(clients, names, terms, batched=True)[-1]), "shared"), log


def errors(model, log):
    found = next_lesson(model, log)
    bias = found["mean_chance"] - found["share_right"]
    return abs(bias), found["log_loss"] - found["regression_log_loss"]


@pytest.mark.parametrize("name", ["forget_se", "lkt"])
def test_a_private_models_chance_holds_at_the_next_lesson(name, request):
    bias, loss = errors(*shared_model(request.getfixturevalue(name)))
    assert bias < 0.04
    assert loss < 0.02


def test_it_holds_where_the_odes_own_difficulties_are_far_off():
    model, log = shared_model(ebbtrace.generate_cohort(600, concepts=10, items=30, seed=1).log)
    assert errors(model, log)[0] < 0.03
    assert errors(replace(model, calibration=Calibration()), log)[0] > 0.05


def test_without_returns_noise_makes_no_offset_and_the_eases_still_move_to_the_marks():
    model, log = shared_model(ebbtrace.generate_cohort(600, 6, schools=10, schedule="weekly").log)
    assert model.calibration.offset == 0

    def gap(of):
        eases = Chances.of(of, ()).encode(log).ease
        return abs(np.mean(1 / (1 + np.exp(-eases))) - log.correct.mean())

    assert gap(model) < gap(replace(model, calibration=Calibration()))


def test_a_school_scores_the_very_chance_that_devices_will_show(forgetful, cohort):
    log, names = ebbtrace.read_log(cohort.log), forgetful.curriculum
    model = replace(forgetful, readout=None, calibration=Calibration(ease=-0.7))
    setting = Setting(names, Terms.of(names, model.architecture, 10, Budget()))
    kind, learners = rounds_of(setting)[-1], Learners(encode(log, names, "days"), bytes)
    ((_, arrows),) = kind.values(setting, [model], learners)
    chances = Chances.of(model, ())
    found = returns(chances, log)
    surprise = np.bincount(found.learner, found.correct - chances.chance(found.outlook, found.days))
    np.testing.assert_array_equal(arrows.rows[:, 1].sign(), np.sign(surprise))


def test_calibrating_takes_under_a_fiftieth_of_the_budget_and_old_terms_do_without(model):
    names = model.curriculum
    terms = Terms.of(names, Architecture(), 10, Budget())
    coordinator, shares = Coordinator(names, terms, "0", seed=0), []
    for kind in rounds_of(Setting(names, terms)):
        share = coordinator.plan.share
        shares += [share] * isinstance(kind, Calibrating)
        coordinator.count_release()
        coordinator.apply(Sum(np.zeros(coordinator.update_size), 10, share))
    assert len(shares) == 2
    assert 0.018 < sum(shares) < 0.02
    assert coordinator.model.calibration == Calibration()
    old = rounds_of(Setting(names, terms.model_copy(update={"joint_rounds": 0})))
    assert not any(isinstance(kind, Calibrating) for kind in old)
