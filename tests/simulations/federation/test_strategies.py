import pytest

import ebbtrace
from ebbtrace.flower.strategies import FedAdam, FedAvg
from ebbtrace_simulations.federation.averaging import by_name
from ebbtrace_simulations.federation.experiment import Experiment
from ebbtrace_simulations.federation.settings import Settings, gather
from ebbtrace_simulations.federation.trial import Trial

# isort: split
# By now Flower has been told not to call home.
from flwr.serverapp.strategy import FedYogi


@pytest.fixture(scope="module")
def log():
    return ebbtrace.generate_cohort(30, 2, 10).log.drop(columns="time")


def test_fedyogi_plugs_in_and_the_private_model_comes_back(log, tmp_path, monkeypatch):
    # Training at each school is most of the time, and no part of what is tested here.
    monkeypatch.setattr(Trial, "forecast_own", lambda trial, _, model, __: trial.forecast(model))
    split = log.assign(split=["test"] * 100 + ["train"] * 200)
    found = ebbtrace.simulate(split, schools=3, rounds=2, strategies=[FedYogi()], classes=0)
    assert found.scores["FedYogi"]["log_loss"] != found.scores["federated"]["log_loss"]
    ebbtrace.save_model(found.private_model, tmp_path / "private.ebb")
    again = ebbtrace.evaluate(tmp_path / "private.ebb", log[:100])
    assert again["log_loss"] == pytest.approx(found.scores["private"]["log_loss"])
    assert found.private_model.privacy.kind != "private"


def test_an_object_trains_as_its_name_does_and_the_same_each_time(log):
    settings = Settings(schools=4, rounds=2)
    run = Experiment(gather(log, settings, None, {})[0], settings)

    def loss(strategy):
        return run.score_strategy("own", strategy)["own"]["log_loss"]

    assert loss(FedAdam(eta=0.05, fraction_evaluate=0)) == loss("fedadam")
    sampling = FedYogi(fraction_train=0.5)
    assert loss(sampling) == loss(sampling) != loss(FedYogi())
    replies = []
    loss(FedAvg(train_metrics_aggr_fn=lambda records, _: replies.extend(records)))
    losses = [reply["metrics"]["train_loss"] for reply in replies]
    assert sum(losses[4:]) < sum(losses[:4])


def test_strategies_are_named_by_class_and_refused_if_they_cannot_run(log):
    assert list(by_name([FedAvg(), "fedavg", FedAvg()])) == ["FedAvg", "fedavg", "FedAvg 2"]
    with pytest.raises(ebbtrace.InputError, match="such as FedYogi"):
        ebbtrace.simulate(log, strategies=[FedYogi])
    with pytest.raises(ebbtrace.InputError, match="waits for 2 schools"):
        ebbtrace.simulate(log, schools=1, strategies=[FedYogi()])
